"""Runs that end badly: each says why, and leaves a readable folder and no process."""

import json
import os
import signal

import pytest

from tests.commands import cotick, started, summary_of
from tests.end_to_end.scenarios import PLANT, TANK, record_of, stored_summary, write_scenario
from tests.processes import descendants_of, living

IN_A_MEMBER = ("press.fails_at=3", "press failed at 3 s: ZeroDivisionError", "self.hold(1 / (")
IN_THE_NETWORK = ("fails_at=3", "/ failed at 3 s: KeyError", 'return {True: "fine"}')


@pytest.mark.parametrize(
    ("placement", "override", "error", "line"),
    [("--in-process", *IN_A_MEMBER), ("--hosts=1", *IN_A_MEMBER), ("--hosts=1", *IN_THE_NETWORK)],
    ids=["in-process", "on a host", "in the coordinator"],
)
def test_an_exception_in_a_model(placement, override, error, line, tmp_path):
    flags = (placement, "--set", override, "--until", 9, "--out", tmp_path, "--json")
    done = cotick("run", f"{PLANT}:Workshop", *flags, status=1)
    assert f"error: {error}" in done.stderr and line in done.stderr
    assert done.stderr.count("error: ") == 1
    assert done.stderr.count('File "') == done.stderr.count(f'File "{PLANT}"') == 1
    summary = json.loads(done.stdout)
    assert summary["status"] == "failed" and error in summary["error"] and line in summary["traceback"]
    assert [event["time"] for event in record_of(tmp_path, "event")] == [1, 2]
    assert not living(host["pid"] for host in summary["hosts"])


def test_a_host_that_dies_ends_the_run_under_abort(tmp_path):
    scenario = write_scenario(tmp_path, 'entities: {tap: "tank.py:Tap", sleeper: "plant.py:Sleeper"}')
    flags = ("--on-failure", "abort", "--out", "out")
    with started(tmp_path / "logs", "run", scenario, *flags, cwd=tmp_path) as run:
        run.reaches((tmp_path / "asleep").exists)
        status, children = summary_of("status", "out", cwd=tmp_path), descendants_of(run.process.pid)
        assert ("sleeper", "busy") in [(wait["host"], wait["reason"]) for wait in status["waiting_for"]]
        [pid] = [host["pid"] for host in status["hosts"] if host["name"] == "sleeper"]
        os.kill(pid, signal.SIGKILL)
        assert "error: host sleeper died of signal 9" in run.wait(1).stderr
    assert pid in children and not living(children)
    assert stored_summary(tmp_path / "out")["status"] == "failed"


MOMENTS = {
    "while joining": ("plant.py:Pacer", lambda folder: (folder / "out/broker.json").exists()),
    "in a start": (
        "{model: plant.py:Sleeper, params: {in_start: true}}",
        lambda folder: (folder / "asleep").exists(),
    ),
    "between steps": ("plant.py:Pacer", lambda folder: record_of(folder / "out", "event")),
    "in a long step": ("plant.py:Sleeper", lambda folder: (folder / "asleep").exists()),
}


@pytest.mark.parametrize(
    ("moment", "placement", "number"),
    [
        *((moment, "--hosts=1", signal.SIGINT) for moment in MOMENTS),
        ("in a long step", "--in-process", signal.SIGINT),
        ("between steps", "--in-process", signal.SIGTERM),
    ],
)
def test_an_interruption(moment, placement, number, tmp_path):
    model, has_come = MOMENTS[moment]
    scenario = write_scenario(tmp_path, f"entities:\n  tap: tank.py:Tap\n  other: {model}")
    with started(
        tmp_path / "logs", "run", scenario, placement, "--out", "out", "--json", cwd=tmp_path
    ) as run:
        run.reaches(lambda: has_come(tmp_path))
        children = descendants_of(run.process.pid)
        os.killpg(run.process.pid, number)  # as a terminal does
        assert "Traceback" not in run.wait(130).stderr
    assert bool(children) == (placement != "--in-process") and not living(children)
    summary = stored_summary(tmp_path / "out")
    assert summary == json.loads(run.stdout) and summary["status"] == "interrupted"
    assert not (tmp_path / "out/broker.json").exists()
    if moment == "in a long step":
        assert [event["time"] for event in record_of(tmp_path / "out", "event")] == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (("run", TANK, "--until", "5 parsecs"), "--until"),
        (("run", TANK, "--set", "tank.cell=3"), "did you mean 'cells'?"),
        (("run", TANK, "--hosts", 0), "--hosts"),
        (("run", TANK, "--hosts", 2, "--in-process"), "contradict"),
        (("run", TANK, "--run", "a/b"), "cannot name a run"),
        (("run", TANK, "--broker", "http://127.0.0.1"), "mqtt://"),
        (("trace", "."), "is not a run folder"),
        (("pause",), "no run is going on"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_bad_input_is_refused_before_anything_is_written(arguments, error, tmp_path):
    done = cotick(*arguments, cwd=tmp_path, status=2)
    assert error in done.stderr and done.stderr.startswith("error: ") and done.stdout == ""
    assert not list(tmp_path.iterdir())
