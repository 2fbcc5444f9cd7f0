"""The long trials: `pytest -m soak -s tests/end_to_end/test_endurance.py` prints their figures."""

import contextlib
import os
import select
import socket
import socketserver
import threading
import time
from pathlib import Path

import pytest

from tests.commands import MODELS, eventually, started
from tests.end_to_end.mishaps import OwnBroker, ask, children
from tests.system import require

pytestmark = pytest.mark.soak

OUTAGE_S = 30
STEPS = int(os.environ.get("COTICK_SOAK_STEPS", "1000000"))


class Cable(socketserver.ThreadingTCPServer):
    """A TCP proxy on loopback. While it is cut nothing passes, and nobody is told."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.whole = threading.Event()
        self.whole.set()
        self.url = f"mqtt://127.0.0.1:{self.server_address[1]}"
        self._port = port

    def finish_request(self, near, address):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while ready := select.select([near, far], [], [])[0]:
                self.whole.wait()
                if not (data := ready[0].recv(65536)):
                    return
                (far if ready[0] is near else near).sendall(data)


def finish_after_outage(lab, run, mend):
    lab.release("step10")
    time.sleep(OUTAGE_S)
    assert run.process.poll() is None
    mend()
    mended_at = time.monotonic()
    run.wait()
    print(f"\nthe run ended {time.monotonic() - mended_at:.1f} s after the outage")
    lab.assert_undisturbed()
    assert lab.restarts() == {"victim": 0, "witness": 0}


def test_the_broker_is_away_for_30_s(lab):
    broker = OwnBroker(lab)
    run = lab.run("wait:step10", "--broker", broker.url)
    lab.reach("step10")
    broker.kill()
    finish_after_outage(lab, run, broker.start)


def test_the_network_is_cut_for_30_s(lab):
    cable = lab.exits.enter_context(Cable(OwnBroker(lab).port))
    threading.Thread(target=cable.serve_forever, daemon=True).start()
    lab.exits.callback(cable.shutdown)
    run = lab.run("wait:step10", "--broker", cable.url)
    lab.reach("step10")
    cable.whole.clear()
    finish_after_outage(lab, run, cable.whole.set)


def test_a_step_of_over_60_s_is_busy_not_dead(lab):
    run = lab.run("wait:step10")
    lab.reach("step10")
    time.sleep(65)
    (wait,) = lab.ask("status")["waiting_for"]
    assert (wait["host"], wait["reason"]) == ("victim", "busy") and wait["for_s"] > 60
    lab.release("step10")
    run.wait()
    lab.assert_undisturbed()
    assert lab.restarts() == {"victim": 0, "witness": 0}


def resident_mib(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def test_memory_and_journal_are_flat_over_many_steps(tmp_path):
    require("mosquitto")
    out, samples = tmp_path / "out", []
    flags = ("--hosts", 2, "--until", 10**7, "--checkpoint-every", "5s", "--out", out)
    with started(tmp_path / "logs", "run", f"{MODELS}/ring.py:Ring", *flags) as run:
        eventually((out / "broker.json").exists)
        for steps in range(min(STEPS // 2, 100_000), STEPS + 1, STEPS // 10):
            while ask(out, "status")["time"] < steps:
                time.sleep(1)
            ask(out, "pause")
            processes = {run.process.pid: "coordinator", **dict(sorted(children(run.process.pid).items()))}
            samples.append([resident_mib(pid) for pid in processes])
            journal = [path.stat().st_size / 2**20 for path in out.glob("recovery/journal-*")]
            memory = ", ".join(
                f"{name} {mib:.1f}" for name, mib in zip(processes.values(), samples[-1], strict=True)
            )
            print(f"{steps:>9,} steps, in MiB: {memory}; journal {sum(journal):.1f}", flush=True)
            assert len(journal) <= 2 and not (out / "recovery/journal-0").exists()
            ask(out, "continue")
    assert all(last < first + 2 for first, last in zip(samples[0], samples[-1], strict=True))
