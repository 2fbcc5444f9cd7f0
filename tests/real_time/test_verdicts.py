"""What a lab relies on: frames as they were on the wire, and runs that fail when they prove nothing."""

import re
from dataclasses import replace

import pytest
from pytest import approx

from cotick.launch.verdicts import judge
from cotick.library.v2x import RoadFrame, SignalGroup, SignalStates, VehicleState
from cotick_protocol.devices import PlugIn
from tests.real_time.lab import RIG, Lab, Unit
from tests.real_time.test_devices import lab_with_rig, talk

SLOW_COUNTER = {"counter": {"model": "plant.py:Counter", "params": {"period_s": 0.7}}}
FRAME = RoadFrame(48.0, 11.0)


def delays_s(lab):
    frames = lab.record("device")[:6]
    assert [frame["direction"] for frame in frames] == ["out", "in"] * 3
    return [
        answer["time"] - request["time"] for request, answer in zip(frames[::2], frames[1::2], strict=True)
    ]


@pytest.mark.parametrize("hosts", [False, True])
@pytest.mark.parametrize("delay_s", [0, 0.04, 0.35])
@pytest.mark.parametrize("cost_s", [0, 0.06])
def test_an_answer_follows_its_request_by_the_time_that_it_took(delay_s, cost_s, hosts, tmp_path):
    lab, rig = lab_with_rig(tmp_path, until=3, rig={"required": False}, entities=SLOW_COUNTER, hosts=hosts)
    lab.cost_s = lambda: cost_s
    rig.on_frame = lambda frame: lab.after(delay_s, rig.say, 0)
    summary = lab.finish()
    assert delays_s(lab) == approx([delay_s + 0.001] * 3, abs=1e-5)
    assert lab.replay()["digest"] == summary["digest"]


def test_it_does_so_through_another_device_whose_gateway_is_quicker(tmp_path):
    speaker, listener = ({key: value for key, value in RIG.items() if key != gone} for gone in ("from", "to"))
    lab = Lab(
        tmp_path,
        until=3,
        entities=SLOW_COUNTER,
        devices={"rsu": listener, "obu": speaker | {"required": False}},
    )
    lab.units["rsu"].report_delay_s = 0.05
    lab.units["rsu"].on_frame = lambda frame: lab.after(0.004, lab.units["obu"].say, 0)
    lab.finish()
    assert delays_s(lab) == approx([0.005] * 3, abs=1e-5)


@pytest.mark.parametrize(
    ("delay_s", "report_delay_s", "held"), [(0.29, 0.2, True), (0.32, 0.2, False), (0, 0, True)]
)
def test_a_verdict_goes_by_the_wire_however_late_the_frames_are_reported(
    delay_s, report_delay_s, held, tmp_path
):
    frames = {"after": 'device(direction == "out")', "then": 'device(direction == "in")', "within": "300ms"}
    entities = SLOW_COUNTER | {"busy": {"model": "plant.py:Counter", "params": {"period_s": 0.01}}}
    lab, rig = lab_with_rig(tmp_path, until=3.4, rig={"required": False}, entities=entities, expect=[frames])

    def answer():
        rig.report_delay_s = report_delay_s if held else 0
        rig.say(0)
        rig.report_delay_s = report_delay_s

    lab.run(0.5)
    rig.report_delay_s, rig.on_frame = report_delay_s, lambda frame: lab.after(delay_s, answer)
    [verdict] = judge(lab.scenario.expectations, lab.folder.record_file, lab.finish())
    assert verdict["held"] is held, verdict
    assert any("wire_time" in frame for frame in lab.record("device")) == bool(report_delay_s)


@pytest.mark.parametrize("utc", [float("nan"), 1e300, -1.0])
def test_a_report_with_an_impossible_time_is_set_aside(utc, tmp_path):
    lab, rig = lab_with_rig(tmp_path, rig={"required": False})
    lab.run(1)
    rig.bridge.utc, rig.connected = lambda: utc, False
    rig.say(5)
    assert (
        lab.finish()["state"]["counter"]["bags"] == []
        and lab.coordinator.control_api.refused["malformed"] == 1
    )


def test_a_gateway_that_never_reports_holds_the_others_up_only_briefly(tmp_path):
    speaker, listener = ({key: value for key, value in RIG.items() if key != gone} for gone in ("from", "to"))
    lab = Lab(tmp_path, until=3, devices={"rsu": listener, "obu": speaker | {"required": False}})
    lab.after(1, setattr, lab.units["rsu"], "alive", False)
    lab.after(1.5, lab.units["obu"].say, 5)
    [(time_s, bag)] = lab.finish()["state"]["counter"]["bags"]
    assert bag == [5] and 1.4 < time_s < 1.7


@pytest.mark.parametrize(("until", "ends_by_s"), [(600, 4), (1.5, 1.5)])
def test_a_run_that_stays_behind_its_devices_fails(until, ends_by_s, tmp_path):
    lab, rig = lab_with_rig(tmp_path, until=until)
    lab.cost_s = lambda: 0.2
    talk(lab, rig)
    summary = lab.finish()
    assert "more than 100 ms behind the clock" in summary["error"] and summary["end_time"] <= ends_by_s


def test_a_stall_that_it_cannot_make_up_for_is_named(tmp_path):
    lab, rig = lab_with_rig(tmp_path, until=600)
    stalls_s = [30]
    lab.after(2, setattr, lab, "cost_s", lambda: stalls_s.pop() if stalls_s else 0.05)
    talk(lab, rig)
    assert re.search(
        r"a stall before [12]\S* s, such as a host's restart, took (29|30)", lab.finish()["error"]
    )


@pytest.mark.parametrize("accepted", [{"on_lag": "slip"}, {"max_lag": "1min"}])
def test_unless_that_is_accepted(accepted, tmp_path):
    lab, rig = lab_with_rig(tmp_path, until=4, **accepted)
    lab.cost_s = lambda: 0.2
    talk(lab, rig)
    assert lab.finish()["status"] == "completed"


def test_one_stall_is_no_failure_however_long(tmp_path):
    lab, rig = lab_with_rig(tmp_path, until=12)
    stalls = iter([0] * 20 + [8])
    lab.cost_s = lambda: next(stalls, 0.001)
    talk(lab, rig)
    summary = lab.finish()
    assert summary["status"] == "completed" and summary["real_time"]["overruns"] > 50


@pytest.mark.parametrize("noise", [b"{", b'"warm"'])
@pytest.mark.parametrize(("until", "ends_by_s"), [(2, 2), (600, 10)])
def test_a_device_most_of_whose_frames_cannot_be_read_fails_the_run(noise, until, ends_by_s, tmp_path):
    lab, rig = lab_with_rig(tmp_path, until=until)
    talk(lab, rig)
    lab.every(0.1, lambda: rig.say(noise))
    summary = lab.finish()
    assert "frames of device rig could not be read (" in summary["error"] and summary["end_time"] <= ends_by_s


def test_a_few_such_frames_do_not(tmp_path):
    lab, rig = lab_with_rig(tmp_path, until=30)
    talk(lab, rig)
    lab.every(0.25, lambda: rig.say(b"{"))
    assert lab.finish()["status"] == "completed"


def road(folder, to="vehicles.heard", **keys):
    params = {"demand_vph": 0, "cross_demand_vph": 0, "site": {"latitude": 48.0, "longitude": 11.0}}
    unit = {"dialect": "etsi-uper", "address": "udp://127.0.0.1:1", "listen": "udp://127.0.0.1:2", "to": to}
    model = {"model": "cotick.library.traffic:VehicleRoad", "params": params, "entities": {}}
    lab = Lab(folder, until=2, devices={"obu": unit | keys}, **model)
    return lab, lab.units["obu"]


def car(station_id, time_s, left_m=0.0):
    latitude, longitude, heading_deg = FRAME.to_earth(-300 + 10 * time_s, left_m)
    return VehicleState(station_id, latitude, longitude, 10.0, heading_deg, length_m=4.5)


@pytest.mark.parametrize(("required", "status"), [(True, "failed"), (False, "completed")])
def test_a_required_car_that_is_never_on_the_road_fails_the_run(required, status, tmp_path):
    lab, obu = road(tmp_path, required=required)
    lab.every(0.1, lambda: obu.broadcast(car(4242, lab.now, left_m=-11.75)))
    summary, reason = lab.finish(), "was never on the road: it came no nearer than 10 m"
    assert (summary["status"], summary["ignored_senders"]) == (status, {"station 4242": reason})
    assert summary.get("error", reason).endswith(reason)


def test_other_cars_beside_the_road_do_not(tmp_path):
    lab, obu = road(tmp_path)
    lab.every(0.1, lambda: [obu.broadcast(car(number, lab.now, left_m=-20 * number)) for number in (0, 1)])
    assert lab.finish()["status"] == "completed"


@pytest.mark.parametrize(
    ("spat", "reason"),
    [
        (SignalStates(9, 77, (SignalGroup(1, "red"),)), "intersection 77 is not simulated here"),
        (
            SignalStates(9, 1, (SignalGroup(5, "red"),)),
            "intersection 1 never gave a colour to any of the groups 1, 2",
        ),
    ],
)
def test_so_does_a_required_controller_that_drives_nothing(spat, reason, tmp_path):
    lab, unit = road(tmp_path, "roadside.heard")
    lab.every(0.1, lambda: unit.broadcast(spat))
    assert f"device obu is required, but {reason}" in lab.finish()["error"]


def test_a_device_stays_bound_to_its_car_when_the_station_id_changes(tmp_path):
    lab, obu = road(tmp_path, station_id=4242, silence="1s")
    lab.every(0.1, lambda: obu.broadcast(car(4242 if lab.now < 0.8 else 555, lab.now)))
    lab.every(0.1, lambda: obu.broadcast(car(7, lab.now, left_m=3.5)), 0.55)
    summary = lab.finish()
    [real] = summary["state"]["vehicles"]["public"]["real"]
    assert (summary["status"], real["name"], real["lane"]) == ("completed", "station:4242", 0)
    assert real["time_s"] > 1.8 and summary["devices"]["obu"]["other_stations"] > 10


def plugged(lab, name, entry="units"):
    device = replace(lab.scenario.devices["units"].as_unit(name), address=RIG["address"])
    return Unit(lab, device, PlugIn(entry))


def test_a_unit_that_was_not_declared_joins_where_the_scenario_admits_it(tmp_path):
    slot = {key: value for key, value in RIG.items() if key != "address"} | {"admits": 1}
    lab = Lab(tmp_path, until=6, devices={"units": slot})
    first = plugged(lab.run(1), "first")
    lab.after(0.6, first.say, 100)
    crowd, stray, clash = plugged(lab.run(2), "crowd"), plugged(lab, "stray", "rig"), plugged(lab, "units")
    for unit in (first, crowd):
        lab.after(1, setattr, unit, "alive", False)
    second = plugged(lab.run(4.5), "second")
    lab.after(0.6, second.say, 200)
    summary = lab.finish()
    assert [bag for _, bag in summary["state"]["counter"]["bags"]] == [[100], [200]]
    assert summary["status"] == "completed" and list(summary["devices"]) == ["first", "second"]
    assert first.values() and second.values() and not crowd.sent
    reasons = [unit.uplink.dismissal.reason for unit in (crowd, stray, clash)]
    assert all(
        word in why for word, why in zip(("no room", "no device 'rig'", "already"), reasons, strict=True)
    )
    assert lab.replay()["digest"] == summary["digest"]
