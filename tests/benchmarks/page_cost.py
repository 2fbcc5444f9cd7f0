"""What the live page and the scenes cost a run: python -m tests.benchmarks.page_cost [ROUNDS]

A shared machine's speed drifts, so one run of the ring goes through short windows in which the page's
process is frozen, has a browser that keeps up, and has one that asks for everything and never reads.
"""

import contextlib
import json
import os
import signal
import socket
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch
from urllib.request import urlopen

import cotick
from cotick.launch.hosting import Hosting
from cotick.launch.launcher import Launcher
from cotick.launch.manifests import new_manifest
from cotick.monitor.page.listener import HttpListener
from cotick.monitor.page.view.writer import View
from cotick.scenario import load_scenario
from cotick.simulation.commands import Stop
from tests.commands import MODELS, eventually

WINDOW_S = 0.6
POLL_S = 0.15  # as the page does


def page_process():
    children = (
        pid for file in Path("/proc/self/task").glob("*/children") for pid in file.read_text().split()
    )
    return next(int(pid) for pid in children if b"monitor.page" in Path(f"/proc/{pid}/cmdline").read_bytes())


class Windows:
    def __init__(self, controller, listener):
        self.controller, self.cursor = controller, ""
        self.address, self.token = listener.socket.getsockname(), listener.token

    def nobody_watches(self):
        os.kill(pid := page_process(), signal.SIGSTOP)
        time.sleep(WINDOW_S)
        os.kill(pid, signal.SIGCONT)

    def a_browser_keeps_up(self):
        for _ in range(round(WINDOW_S / POLL_S)):
            url = "http://{}:{}/news?since={}&token={}".format(*self.address, self.cursor, self.token)
            with urlopen(url) as response:
                opening = response.read().partition(b',"series"')[0]  # a browser has its own processor
            self.cursor = json.loads(opening + b"}")["cursor"]
            time.sleep(POLL_S)

    def a_browser_hangs(self):
        with socket.create_connection(self.address) as connection:
            connection.sendall(f"GET /news?token={self.token} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            time.sleep(WINDOW_S)

    def step_rates(self, rounds):
        """The ring takes a step a second."""
        kinds, rates = [self.nobody_watches, self.a_browser_keeps_up, self.a_browser_hangs], []
        try:
            eventually(lambda: self.controller.simulation.time > 3000)
            for _ in range(rounds):
                rates.append({})
                for window in (kinds := kinds[1:] + kinds[:1]):
                    began_at, steps = time.monotonic(), self.controller.simulation.time
                    window()
                    rates[-1][window.__name__] = (self.controller.simulation.time - steps) / (
                        time.monotonic() - began_at
                    )
            return rates
        finally:
            self.controller.simulation.submit(Stop())


def ring(rounds):
    scenario, where = load_scenario(f"{MODELS}/ring.py:Ring", ()), Hosting(hosts=2)
    launcher = Launcher(scenario, new_manifest(scenario, where), where, time.monotonic())
    launcher.listener = HttpListener.open("127.0.0.1", 0)
    windows = Windows(launcher.controller, launcher.listener)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        measuring = pool.submit(windows.step_rates, rounds)
        launcher.run(Path(folder))
        rates = measuring.result()
    print(
        f"ring on 2 hosts, unwatched: {statistics.median(one['nobody_watches'] for one in rates):.0f} steps/s"
    )
    for name in ("a_browser_keeps_up", "a_browser_hangs"):
        low, cost, high = statistics.quantiles(1 - one[name] / one["nobody_watches"] for one in rates)
        print(f"{name.replace('_', ' ')}: costs {cost:.1%} (quartiles {low:.1%} to {high:.1%})")


@contextlib.contextmanager
def timed(owner, method):
    durations, untimed = [], getattr(owner, method)

    def timing(*arguments):
        began_at = time.perf_counter()
        untimed(*arguments)
        durations.append(time.perf_counter() - began_at)

    with patch.object(owner, method, timing):
        yield durations


def unwatched(scenario, until):
    with timed(View, "on_records") as durations:
        wall_s = cotick.run(scenario, until=until).summary["wall_s"]
    print(f"{scenario} for {until}, in one process: storing its scenes takes {sum(durations) / wall_s:.1%}")


if __name__ == "__main__":
    ring(*map(int, sys.argv[1:] or [30]))
    unwatched("vehicle-road", "4min")
