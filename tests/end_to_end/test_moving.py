"""Entities that move to another host: real processes on a real broker."""

import json
import os
import signal

import pytest

import cotick as library
from tests.commands import cotick, eventually, started, summary_of
from tests.end_to_end.scenarios import TANK, stored_summary
from tests.end_to_end.steering import ask, is_held, paused, status_of, step
from tests.processes import living


def test_moved_entities_give_the_same_digest_through_a_killed_coordinator(tmp_path):
    out = tmp_path / "out"
    with paused(tmp_path, TANK) as run:
        is_held(run, out)
        step(out, 30)
        before = {host["name"]: host["pid"] for host in status_of(out)["hosts"]}
        assert "tank is on host second from 30 s" in cotick("move", "tank", "second", out).stdout
        eventually(lambda: not living([before["tank"]]))
        assert "did you mean 'tank'" in cotick("move", "tnak", "second", out, status=2).stderr
        step(out, 15)
        os.kill(run.process.pid, signal.SIGKILL)
        run.wait(None)
    summary = summary_of("resume", out)
    assert {host["name"]: host["entities"] for host in summary["hosts"]} == {
        "tap": ["tap"],
        "second": ["tank"],
    }
    assert summary["digest"] == library.run(TANK, out=tmp_path / "calm").digest


@pytest.mark.soak
def test_a_host_is_drained_into_a_spare_one_that_was_started_by_hand(tmp_path):
    out = tmp_path / "out"
    with paused(tmp_path, TANK, "--hosts", 1) as run:
        is_held(run, out)
        contact = json.loads((out / "broker.json").read_text())
        flags = ("--broker", contact["url"], "--run", contact["run"], "--username", contact["username"])
        env = {"COTICK_PASSWORD": contact["password"]}
        with started(tmp_path / "spare", "entity", TANK, "--name", "spare", *flags, env=env) as spare:
            eventually(lambda: len(status_of(out)["hosts"]) == 2)
            cotick("move", "host0", "spare", out)
            ask(out, "continue")
            spare.wait()
        run.wait()
    summary = stored_summary(out)
    assert [(host["pid"], host["entities"]) for host in summary["hosts"]] == [
        (spare.process.pid, ["tap", "tank"])
    ]
    assert summary["digest"] == library.run(TANK, out=tmp_path / "calm").digest
