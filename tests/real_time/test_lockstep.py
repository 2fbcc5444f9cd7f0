"""A rig that follows simulated time, and can hold it back."""

import json
import struct

import pytest
from pytest import approx

import cotick
from cotick.launch.branch import Brancher, Fork
from cotick.launch.hosting import Hosting
from cotick.runs.branch_points import nearest
from tests.real_time.lab import RIG, Lab


def lab_with_rig(folder, *, delay_s=lambda time: 0.0, spread_s=0.0, rig=None, **options):
    """At each step the rig says 10 and 20; it answers a repeat without saying them again."""
    device = RIG | {"lockstep": {"period": "200ms", "deadline": "5s"}} | (rig or {})
    lab = Lab(folder, **{"until": 1, "devices": {"rig": device}, **options})
    unit, done_at = lab.units["rig"], {}

    def on_frame(frame):
        if (
            frame.topic != "cotick/step"
            or (wait_s := delay_s(time := json.loads(frame.payload)["time"])) is None
        ):
            return
        if time not in done_at:
            done_at[time] = lab.now + wait_s + 2 * spread_s
            lab.after(wait_s, unit.say, 10)
            lab.after(wait_s + spread_s, unit.say, 20)
        [single] = struct.unpack("f", struct.pack("f", time))
        lab.after(max(0, done_at[time] - lab.now) + 1e-9, unit.say, {"time": single}, "cotick/step/done")

    unit.on_frame = on_frame
    return lab, unit


EVERY_STEP = [[approx(step / 5), [10, 20]] for step in range(6)]


@pytest.mark.parametrize("hosts", [False, True])
@pytest.mark.parametrize("spread_s", [0, 0.4])
def test_its_values_take_effect_at_the_step_however_slow_it_is(hosts, spread_s, tmp_path):
    lab, _ = lab_with_rig(tmp_path, spread_s=spread_s, hosts=hosts)
    summary = lab.finish()
    assert summary["state"]["counter"]["bags"] == EVERY_STEP
    assert "real_time" not in summary and (lab.now > 4.8 if spread_s else lab.now < 1)
    assert lab.replay()["digest"] == summary["digest"]


@pytest.mark.parametrize("checkpoint_every_s", [None, 0.5])
def test_a_branch_has_the_recording_as_its_stimulus(checkpoint_every_s, tmp_path):
    lab, _ = lab_with_rig(tmp_path, spread_s=0.4, hosts=True, checkpoint_every_s=checkpoint_every_s)
    summary = lab.finish()
    assert bool(nearest(lab.folder, 7 * 10**8)) == bool(checkpoint_every_s)
    same, deaf = (
        Brancher(lab.scenario, Fork(lab.folder, 7 * 10**8, changes), Hosting(in_process=True), 0.0).run(
            tmp_path / name
        )
        for name, changes in {"same": [], "deaf": ["counter.gain=0"]}.items()
    )
    assert same["digest"] == summary["digest"]
    assert deaf["state"]["counter"]["bags"] == EVERY_STEP
    assert deaf["state"]["counter"]["total"] == summary["state"]["counter"]["total"] - 2 * 30
    sent = [frame["time"] for frame in cotick.load(tmp_path / "deaf").devices if frame["direction"] == "out"]
    assert 0.5 < max(sent) <= 0.7


def test_a_step_follows_the_values_of_its_instant(tmp_path):
    lab, rig = lab_with_rig(tmp_path, until=0.4)
    lab.finish()
    assert [json.loads(frame.payload) for _, frame in rig.sent] == [
        *({"time": 0}, 31, 32),
        *({"time": 0.2}, 63, 64),
        {"time": 0.4},
    ]


def test_it_is_named_while_it_holds_time_back_and_fails_the_run_at_its_deadline(tmp_path):
    lab, _ = lab_with_rig(tmp_path, delay_s=lambda time: 0 if time < 0.4 else None)
    status = lab.run(3).status()
    assert status["time"] == 0.4
    assert status["waiting_for"] == [
        {"host": "device rig", "reason": "in lockstep", "for_s": approx(3, abs=0.1)}
    ]
    assert lab.finish()["error"] == "device rig has missed its deadline of 5 s, at 0.4 s"


def test_a_step_that_is_lost_is_sent_again(tmp_path):
    ignored = iter([None, None])
    lab, _ = lab_with_rig(tmp_path, delay_s=lambda time: next(ignored, 0))
    assert lab.finish()["state"]["counter"]["bags"] == EVERY_STEP


def test_a_pause_in_a_step_loses_nothing_and_misses_no_deadline(tmp_path):
    lab, _ = lab_with_rig(tmp_path, spread_s=0.4)
    lab.after(1, lab.command, "pause")
    lab.after(20, lab.command, "continue")
    assert lab.finish()["state"]["counter"]["bags"] == EVERY_STEP


def test_a_resumed_run_skips_no_step(tmp_path):
    awake = []
    lab, _ = lab_with_rig(tmp_path, delay_s=lambda time: 0 if time < 0.4 or awake else None)
    lab.run(1).start_coordinator()
    lab.after(1, awake.append, True)
    assert lab.finish()["state"]["counter"]["bags"] == EVERY_STEP


def test_with_a_twin_time_goes_on_without_it_until_it_is_back(tmp_path):
    lab, _ = lab_with_rig(
        tmp_path,
        until=12,
        pace=1,
        rig={"on_silence": "twin"},
        delay_s=lambda time: None if 1 <= time < 9 else 0,
    )
    summary = lab.finish()
    assert summary["devices"]["rig"]["twin_intervals"] == [{"from": 1, "to": approx(9, abs=0.3)}]
    assert summary["state"]["counter"]["bags"][-1] == [12, [10, 20]]
