"""Entities that join a run and leave it: real processes on a real broker."""

import os
import shutil
import signal

import pytest

from tests.commands import MODELS, cotick, started, summary_of
from tests.end_to_end.scenarios import record_of, result, stored_summary, write_scenario
from tests.end_to_end.steering import ask, is_held, paused, step

TAPS = """
import time

from cotick import Atomic, Input
from tank import Tap


class Stuck(Tap):
    def internal(self):
        time.sleep(600)


class Broken(Tap):
    def internal(self):
        raise OSError("the washer has gone")


class Caller(Atomic):
    inflow = Input[float]()

    news: list[str] = []

    def start(self):
        self.hold(1)

    def output(self):
        yield self.send("tap2", "hello", transit_time=0.5)

    def internal(self):
        self.hold(1)

    def external(self, elapsed, inputs):
        self.news += [f"{one.sender} {one.type}" for one in inputs.messages]
"""
OPEN = """
until: 20
open_to: ["tap*"]
joiner_timeout: 2s
entities: {tank: "tank.py:Tank", caller: "taps.py:Caller"}
"""


@pytest.fixture
def open_scenario(tmp_path):
    (tmp_path / "taps.py").write_text(TAPS)
    return write_scenario(tmp_path, OPEN)


def joining(tmp_path, model, name, *flags):
    wires = ("--connect", f"{name}.poured=tank.inflow", "--connect", f"{name}.poured=caller.inflow")
    return started(tmp_path / name, "join", model, name, tmp_path / "out", *wires, *flags, cwd=tmp_path)


def test_an_entity_joins_and_leaves_and_the_run_replays(open_scenario, tmp_path):
    out = tmp_path / "out"
    with paused(tmp_path, open_scenario, "--hosts", 1) as run:
        is_held(run, out)
        step(out, 5)
        with joining(tmp_path, f"{MODELS}/tank.py:Tap", "tap2", "--set", "litres=3") as tap:
            run.reaches(lambda: "tap2 has joined, at 5 s" in run.stderr)
            step(out, 4)
            tap.process.send_signal(signal.SIGINT)
            assert "tap2 has left the run" in tap.wait().stdout
        ask(out, "continue")
        run.wait()
    summary = stored_summary(out)
    assert summary["state"]["tank"]["public"] == {"litres": 12}
    assert summary["state"]["caller"]["news"] == ["tap2 joined", "tap2 left"]
    taken = [one["time"] for one in record_of(out, "message") if one["receiver"] == "tap2"]
    assert taken == [5.5, 6.5, 7.5, 8.5] and summary["messages"]["undeliverable"] == 19 - 4
    assert result(summary_of("replay", out, "--out", tmp_path / "again")) == result(summary)
    fork = ("fork", out, "--at", 6, "--set", "tap2.litres=1", "--out", tmp_path / "branch")
    assert "tap2 is a joiner" in cotick(*fork, status=2).stderr


@pytest.mark.soak
def test_joiners_that_are_refused_or_fail_or_hang_or_die_leave_the_run_unharmed(open_scenario, tmp_path):
    out = tmp_path / "out"
    with paused(tmp_path, open_scenario, "--hosts", 1) as run:
        is_held(run, out)
        for name, wire, reason in [
            ("pipe", "pipe.poured=tank.inflow", "the run is open only to tap*"),
            ("tap1", "tap1.poured=tank.inflw", "tank has no input 'inflw'; did you mean 'inflow'"),
            ("tap1", "tap1.poured=tank.x_res", "float does not fit"),
        ]:
            said = cotick("join", "tank.py:Tap", name, out, "--connect", wire, cwd=tmp_path, status=2).stderr
            assert reason in said
        with (
            joining(tmp_path, "taps.py:Stuck", "tap3"),
            joining(tmp_path, "taps.py:Broken", "tap4") as broken,
            joining(tmp_path, "tank.py:Tap", "tap5") as killed,
        ):
            run.reaches(lambda: run.stderr.count("has joined") == 3)
            killed.process.kill()
            run.reaches(lambda: "tap5 has left" in run.stderr)
            ask(out, "continue")
            run.wait()
            assert "the washer has gone" in broken.wait(1).stderr
    summary = stored_summary(out)
    reasons = {one["sender"]: one["content"] for one in record_of(out, "message") if one["type"] == "left"}
    assert reasons["tap3"] == "it has not answered in 2 s" and "has died" in reasons["tap5"]
    assert result(summary_of("replay", out, "--out", tmp_path / "again")) == result(summary)


@pytest.mark.soak
def test_a_joiner_that_is_started_again_goes_on_in_a_resumed_run(open_scenario, tmp_path):
    out = tmp_path / "out"
    open_scenario.write_text(OPEN.replace("2s", "60s"))
    with paused(tmp_path, open_scenario, "--hosts", 1) as run:
        is_held(run, out)
        with joining(tmp_path, "tank.py:Tap", "tap2"):
            run.reaches(lambda: "tap2 has joined" in run.stderr)
            step(out, 4)
            os.kill(run.process.pid, signal.SIGKILL)
            run.wait(None)
    shutil.rmtree(tmp_path / "tap2")
    (out / "broker.json").unlink()
    with started(tmp_path / "resume", "resume", out) as run:
        run.reaches((out / "broker.json").exists)
        with joining(tmp_path, "tank.py:Tap", "tap2") as tap:
            tap.wait()
        run.wait()
    summary = stored_summary(out)
    assert summary["state"]["tank"]["public"] == {"litres": 20}
    assert result(summary_of("replay", out, "--out", tmp_path / "again")) == result(summary)
