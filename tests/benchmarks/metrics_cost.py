"""What metrics cost of the ring's step rate: python -m tests.benchmarks.metrics_cost [ROUNDS]

A shared machine's speed drifts by far more than that, so one run goes through short windows of three
kinds: without metrics; with its steps timed; and with /metrics scraped over HTTP as well. That gives what
each step pays, and how long a scrape holds the run up, the client's work included.
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice, permutations
from pathlib import Path
from statistics import median
from typing import NamedTuple

from cotick.launch.hosting import Hosting
from cotick.launch.launcher import Launcher
from cotick.launch.manifests import new_manifest
from cotick.monitor.endpoint import Endpoint
from cotick.monitor.exposition import Exposition
from cotick.monitor.run_metrics import RunSource
from cotick.scenario import load_scenario
from cotick.simulation.commands import Stop
from tests.commands import MODELS, eventually
from tests.monitor.scraping import get

CASES = {
    "2 nodes, one process": (2, Hosting(in_process=True)),
    "2 nodes, 2 hosts": (2, Hosting(hosts=2)),
    "8 nodes, 8 hosts": (8, Hosting(hosts=8)),
}
KINDS = ("bare", "timed", "scraped")
WINDOW_S = 0.08
SCRAPE_EVERY_S = 1.0  # for the total
LIMIT = 0.05


class Window(NamedTuple):
    length_s: float
    rate: float


def alternate(controller, url, rounds):
    """For each round, the length and step rate of each kind of window. The ring takes a step a second."""
    observers = controller.simulation.observers
    timing = observers.of_steps

    def window(kind):
        observers.of_steps = [] if kind == "bare" else timing
        began_at, steps_before = time.monotonic(), controller.simulation.time
        if kind == "scraped":
            assert "cotick_step_duration_seconds_count" in get(f"{url}/metrics")[1]
        time.sleep(max(0.0, began_at + WINDOW_S - time.monotonic()))
        length_s = time.monotonic() - began_at
        return Window(length_s, (controller.simulation.time - steps_before) / length_s)

    try:
        eventually(lambda: controller.simulation.time > 500)
        return [
            {kind: window(kind) for kind in order} for order in islice(cycle(permutations(KINDS)), rounds)
        ]
    finally:
        controller.simulation.submit(Stop())


def measure(groups, where, rounds):
    """With no record a step is at its cheapest, and so the share of metrics at its largest."""
    scenario = load_scenario(f"{MODELS}/ring.py:Ring", [f"groups={groups}"])
    launcher = Launcher(scenario, new_manifest(scenario, where, record=False), where, time.monotonic())
    exposition = Exposition("coordinator", "coordinator")
    exposition.source = RunSource(launcher.simulation, launcher.controller.status)
    with (
        Endpoint(exposition, "127.0.0.1", 0) as endpoint,
        tempfile.TemporaryDirectory() as folder,
        ThreadPoolExecutor() as pool,
    ):
        windows = pool.submit(alternate, launcher.controller, endpoint.url, rounds)
        launcher.run(Path(folder))
        endpoint.shutdown()
        return windows.result()


def main(rounds=102):
    worst = 0.0
    for name, (groups, where) in CASES.items():
        measured = measure(groups, where, rounds)
        rate = median(each["bare"].rate for each in measured)
        stepping = median(1 - each["timed"].rate / each["bare"].rate for each in measured)
        scrape_s = median(
            each["scraped"].length_s * (1 - each["scraped"].rate / each["timed"].rate) for each in measured
        )
        cost = stepping + scrape_s / SCRAPE_EVERY_S
        parts = f"timing steps {stepping:.1%}, a scrape {1000 * scrape_s:.1f} ms"
        print(f"{name:22} {rate:6.0f} steps/s; {parts}; with a scrape each second {cost:.1%}")
        worst = max(worst, cost)
    sys.exit(int(worst >= LIMIT))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
