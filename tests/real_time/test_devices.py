"""A device's part in a run: the wait for it, its input and output, its silence, and the replay."""

import json

import pytest
from pytest import approx

from cotick.cli.report import print_report
from tests.real_time.lab import COUNTER, RIG, Lab, Unit

TWINNED = {"car": {"model": "plant.py:Detail", "params": {"mode": "fine"}}} | COUNTER
TWIN = {"twin": {"entity": "car", "mode": "coarse"}, "silence": "1s"}


def lab_with_rig(folder, until=2, rig=None, **options):
    lab = Lab(folder, until=until, devices={"rig": RIG | (rig or {})}, **options)
    return lab, lab.units["rig"]


def talk(lab, rig, *spans, value=0):
    for start_s, end_s in spans or [(0.03, 600)]:
        lab.every(0.2, lambda: rig.say(value), start_s, end_s)


def bags(summary):
    return summary["state"]["counter"]["bags"]


def test_time_0_waits_for_the_first_frame_and_that_is_set_up(tmp_path, caplog):
    lab, rig = lab_with_rig(tmp_path)
    lab.after(5, rig.say, 100)
    [waiting] = lab.run(4).status()["waiting_for"]
    assert (waiting["host"], waiting["reason"]) == ("device rig", "no frame has come from it")
    assert "time is waiting for device rig" in caplog.text and not rig.sent
    summary = lab.finish()
    assert bags(summary) == [[0, [100]]] and lab.controller.first_tag_at == approx(5, abs=0.01)
    assert summary["real_time"]["pace"] == 1 and summary["real_time"]["overruns"] == 0


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda rig: None, "no frame has come from it"),
        (lambda rig: rig.say(b"{"), "1 could not be read"),
        (lambda rig: rig.say("warm"), "none of its 1 frames is input that fits counter"),
        (lambda rig: vars(rig).update(connected=False, obstacle="wrong password"), "wrong password"),
    ],
)
def test_the_wait_ends_with_its_cause(fault, reason, tmp_path):
    lab, rig = lab_with_rig(tmp_path)
    lab.after(1, fault, rig)
    error = lab.finish()["error"]
    assert "gave up waiting after 10 s for device rig" in error and reason in error
    assert lab.controller.first_tag_at is None


def test_a_device_that_is_not_required_is_neither_awaited_nor_missed(tmp_path):
    lab, _ = lab_with_rig(tmp_path, until=5, rig={"required": False})
    summary = lab.finish()
    assert summary["status"] == "completed"
    assert summary["devices"]["rig"]["silent_intervals"] == [{"from": approx(3, abs=0.15), "to": 5}]


def test_input_is_tagged_on_arrival_and_every_frame_is_recorded(tmp_path):
    lab, rig = lab_with_rig(tmp_path, until=0.3)
    lab.after(1, rig.say, 0)
    lab.after(1.234, rig.say, 10)
    summary = lab.finish()
    assert bags(summary) == [[0, [0]], [approx(0.234, abs=0.003), [10]]]
    frames = lab.record("device")
    assert [(frame["direction"], frame["topic"], frame["value"], frame["time"]) for frame in frames] == [
        ("in", "device/out", 0, 0),
        ("out", "device/in", 1, approx(0.1, abs=0.003)),
        ("out", "device/in", 2, approx(0.2, abs=0.003)),
        ("in", "device/out", 10, approx(0.234, abs=0.003)),
        ("out", "device/in", 13, 0.3),  # and never the 3 that was promised
    ]
    assert all(json.loads(bytes.fromhex(frame["bytes"])) == frame["value"] for frame in frames)
    epoch = summary["real_time"]["epoch_utc"]
    assert [frame["utc"] - epoch for frame in frames] == approx(
        [frame["time"] for frame in frames], abs=0.003
    )
    assert (summary["devices"]["rig"]["frames_in"], summary["devices"]["rig"]["frames_out"]) == (2, 3)


def test_input_to_a_run_that_is_behind_keeps_its_time(tmp_path):
    lab, rig = lab_with_rig(tmp_path, rig={"silence": 0}, max_lag="1min")
    lab.cost_s = lambda: 0.2
    lab.after(0.03, rig.say, 0)
    lab.after(1.5, rig.say, 10)
    assert bags(lab.finish())[1] == [approx(1.5, abs=0.2), [10]]


@pytest.mark.parametrize("checkpoint_every_s", [None, 0.25])
@pytest.mark.parametrize(("hosts", "victim"), [(False, "coordinator"), (True, "coordinator"), (True, "host")])
def test_nothing_is_sent_again_during_a_recovery(hosts, victim, checkpoint_every_s, tmp_path):
    lab, rig = lab_with_rig(tmp_path, hosts=hosts, checkpoint_every_s=checkpoint_every_s)
    talk(lab, rig, value=100)
    lab.run(1.08)
    before = len(rig.sent)
    getattr(lab, f"start_{victim}")()
    summary = lab.finish()
    assert 0 < before < 20
    assert rig.values() == [entry["value"] for entry in lab.record("event")] and len(rig.sent) == 20
    assert lab.replay()["digest"] == summary["digest"]


@pytest.mark.parametrize("hosts", [False, True])
def test_devices_wait_for_no_checkpoint_that_lacks_a_model(hosts, tmp_path, monkeypatch, caplog):
    lab, rig = lab_with_rig(tmp_path, hosts=hosts, checkpoint_every_s=0.25)
    talk(lab, rig)
    syncs = []
    monkeypatch.setattr("os.fsync", syncs.append)
    lab.run(0.7)
    assert syncs
    monkeypatch.setattr("cotick.Atomic.replay_only", True)
    syncs.clear()
    with caplog.at_level("INFO"):
        lab.run(1.8)
    assert not syncs and "replay_only" not in caplog.text


def test_a_packet_that_the_bus_doubles_counts_once(tmp_path):
    lab, rig = lab_with_rig(tmp_path, hosts=True)
    lab.copies = lambda topic: 2
    lab.after(1, rig.say, 100)
    assert bags(lab.finish()) == [[0, [100]]] and rig.values() == list(range(101, 121))


def test_a_replay_has_the_digest_and_a_changed_one_the_stimulus(tmp_path):
    lab, rig = lab_with_rig(tmp_path, hosts=True)
    talk(lab, rig, value=5)
    summary = lab.finish()
    again = lab.replay()
    assert again["digest"] == summary["digest"] and "real_time" not in again
    changed = lab.replay("counter.gain=2", "counter.period_s=0.5", name="changed")
    assert bags(changed) == bags(summary) and len(bags(summary)) >= 10
    assert changed["state"]["counter"]["total"] == 4 + 2 * 5 * len(bags(summary))


def test_what_is_said_during_a_pause_is_dropped(tmp_path):
    lab, rig = lab_with_rig(tmp_path)
    talk(lab, rig)
    lab.after(1, lab.command, "pause")
    lab.after(6, lab.command, "continue")
    summary = lab.finish()
    assert summary["status"] == "completed" and summary["devices"]["rig"]["dropped"] == 25


def test_a_value_that_its_port_cannot_take_is_counted_and_logged_once(tmp_path, caplog):
    lab, rig = lab_with_rig(
        tmp_path, rig={"to": "x.ratio", "max_unreadable": 1}, entities=COUNTER | {"x": "plant.py:Divider"}
    )
    for number, value in enumerate([{"per": 1}, {"per": 0}, "x\ny", b"{", b"{", {"per": 2}], 1):
        lab.after(number / 10, rig.say, value)
    summary = lab.finish()
    assert (summary["devices"]["rig"]["bad"], summary["transitions"]) == (4, 22)
    assert ["cannot take" in line for line in caplog.messages] == [True, False]
    assert [frame["value"] for frame in lab.record("device") if frame["bytes"] == b"{".hex()] == [None, None]


def test_a_required_device_that_falls_silent_fails_the_run(tmp_path):
    lab, rig = lab_with_rig(tmp_path, until=60)
    talk(lab, rig, (0.03, 1))
    lab.every(0.2, lambda: rig.say(b"noise"))
    summary = lab.finish()
    assert "device rig has been silent for 3 s, at 3.8" in summary["error"]
    assert lab.replay()["end_time"] == summary["end_time"]


def test_a_device_that_only_listens_is_silent_when_it_cannot_be_reached(tmp_path):
    listener = {key: value for key, value in RIG.items() if key != "to"}
    lab = Lab(tmp_path, until=60, devices={"rig": listener | {"required": True}})
    lab.after(5, lambda: vars(lab.units["rig"]).update(connected=False, obstacle="the cable is out"))
    summary = lab.finish()
    assert "(the cable is out)" in summary["error"] and summary["devices"]["rig"]["dropped"] > 20


@pytest.mark.parametrize(("speaks_until_s", "status"), [(600, "completed"), (5, "failed")])
def test_long_steps_neither_feign_silence_nor_hide_it(speaks_until_s, status, tmp_path):
    lab, rig = lab_with_rig(tmp_path, until=1, rig={"silence": "1s"}, max_lag="1min")
    lab.cost_s = lambda: 2.5
    talk(lab, rig, (0.03, speaks_until_s))
    assert lab.finish()["status"] == status


def test_a_twin_stands_in_until_the_device_is_back(tmp_path):
    lab, rig = lab_with_rig(tmp_path, until=8, rig=TWIN, entities=TWINNED)
    talk(lab, rig, (0.03, 1), (4.03, 6))
    summary = lab.finish()
    first, second = summary["devices"]["rig"]["twin_intervals"]
    assert [*first.values(), *second.values()] == approx([1.9, 4, 6.9, 8], abs=0.06)
    assert [(entry["time"], *entry["new"]) for entry in lab.record("resolution")] == [
        (first["from"], "coarse"),
        (first["to"], "fine"),
        (second["from"], "coarse"),
    ]
    assert lab.replay()["digest"] == summary["digest"]


def test_the_printed_summary_has_lateness_faults_and_twins(tmp_path, capsys):
    lab, rig = lab_with_rig(tmp_path, until=6, rig=TWIN, entities=TWINNED)
    talk(lab, rig, (0.03, 1), (4.03, 6))
    lab.after(0.5, rig.say, b"{")
    summary = lab.finish()
    print_report({"hosts": [], "wall_s": 0, "setup_s": 0, **summary}, lab.folder)
    printed, [span] = capsys.readouterr().out, summary["devices"]["rig"]["twin_intervals"]
    assert "overruns 0\n  lateness p50 0.0 ms" in printed and "rig: frames in 16, out 60, bad 1\n" in printed
    assert f"rig: its twin stood in from {span['from']:.6g} s to {span['to']:.6g} s" in printed


def test_a_run_that_is_resumed_takes_the_device_back_from_its_twin(tmp_path):
    lab, rig = lab_with_rig(tmp_path, until=5, rig=TWIN, entities=TWINNED)
    talk(lab, rig, (0.03, 1), (4.03, 600))
    lab.run(3).start_coordinator()
    assert lab.finish()["state"]["car"]["mode"] == ["fine"] and len(lab.record("resolution")) == 2


def test_a_gateway_that_is_started_again_is_in_time(tmp_path):
    lab, rig = lab_with_rig(tmp_path, until=8)
    lab.every(0.2, lambda: lab.units["rig"].say(0), 0.03)
    rig.say(b"{")
    lab.run(2)
    rig.alive = False
    lab.run(3.5).units["rig"] = successor = Unit(lab, lab.scenario.devices["rig"])
    summary = lab.finish()
    assert summary["status"] == "completed" and summary["devices"]["rig"]["bad"] == 1
    assert successor.values()[0] > rig.values()[-1] and successor.values()[-1] == 80


def test_a_gateway_that_is_gone_is_named(tmp_path):
    lab, rig = lab_with_rig(tmp_path, until=60)
    talk(lab, rig)
    lab.after(1, setattr, rig, "alive", False)
    assert "(its gateway is gone)" in lab.finish()["error"]


def test_a_second_gateway_for_one_device_is_refused(tmp_path):
    lab, rig = lab_with_rig(tmp_path, until=4)
    talk(lab, rig)
    rival = Unit(lab.run(1), lab.scenario.devices["rig"])
    lab.finish()
    assert rival.uplink.dismissal == ("refused", "device rig has a gateway already, which is alive")
    assert not rival.sent and len(rig.sent) == 40
