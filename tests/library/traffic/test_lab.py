"""The crossing with real road users and signals, which scripted input stands for."""

import math
import subprocess
import sys
from collections import Counter
from itertools import pairwise

import pytest

import cotick
from cotick.library.traffic import Car, EndAfter, Lights, Site
from cotick.library.traffic.driver import StopForHazard
from cotick.library.traffic.lab.phases import announced
from tests.library.traffic.lab_rig import FRAME, SITE, Lab, at, cam, cams, spat, switch

REAL = "station:42"
QUIET = {"spat_hz": 0, "map_hz": 0}


def booked(name, at_s=0, **fields):
    return {"name": name, "at_s": at_s, "keeps_lane": True, **fields}


def along(value):
    return FRAME.to_road(value["latitude"], value["longitude"]).along_m


def test_a_real_car_disaggregates_the_road_and_is_followed():
    lab = Lab(14, cams(0.53, 14, -340, 4.0), booked=[booked("a"), booked("b", 2)], site=QUIET)
    assert lab.modes("vehicles") == [(0.53, "v")] and lab.modes("roadside") == [(0.53, "parts")]
    cars = lab.cars(14)
    real = Car(**cars[REAL]).at(14)
    assert real.position_m == pytest.approx(-340 + 4 * 13.47)
    assert Car(**cars["a"]).gap_to(real) == pytest.approx(2 + 4 * 1.2, abs=0.5)
    assert [cars[name]["speed_mps"] for name in "ab"] == pytest.approx([4, 4], abs=0.5)


@pytest.mark.parametrize("fixed_mode", [None, "c"])
def test_no_switch_aggregates_a_real_car_away_until_it_has_left(fixed_mode):
    switches = [switch(1.25, "vehicles", "c"), switch(2, "vehicles", "c")]
    pair = [booked("a"), booked("b", 1.5)]
    lab = Lab(9, cams(0.5, 4, 78), switches, QUIET, booked=pair, fixed_mode=fixed_mode)
    assert lab.modes("vehicles") == [(0.5, "v"), (3 if fixed_mode else 8, "c")]
    assert lab.modes("roadside")[-1][1] == "whole" and REAL not in lab.cars(3)
    assert lab.result.properties["throughput_vph"] == 0 and not lab.events("vehicles", "leaving")


def test_a_twin_drives_through_a_silence_and_obeys_the_lights():
    reds = [spat(n + 0.5, "red", "green") for n in range(14)]
    inputs = [cam(0.2, -50), cam(12.5, -30, speed_mps=0.0), *reds]
    lab = Lab(13, inputs, [switch(5, "vehicles", "c")], {"silence_s": 1, "neighbour_range_m": None, **QUIET})
    assert [second for second in range(14) if lab.traffic(second)["twins"]] == list(range(2, 13))
    assert -3 < lab.cars(12)[REAL]["position_m"] < 0 and lab.cars(12)[REAL]["speed_mps"] < 0.5
    assert lab.cars(13)[REAL]["position_m"] == pytest.approx(-30)
    assert lab.modes("vehicles") == [(0.2, "v")] and not lab.events("vehicles", "broadcast")


def test_a_twin_follows_the_car_ahead_and_is_gone_at_the_end_of_the_road():
    inputs = [
        cam(0.2, 40),
        *cams(0.2, 8, 75, 0.0, station_id=43),
        cam(8.3, 75, 9, station_id=43),
        cam(8.4, 75, 9, station_id=43),
    ]
    lab = Lab(16, inputs, site=QUIET, lanes=1, fixed_mode="c")
    assert 60 < lab.cars(8)[REAL]["position_m"] < 70 and list(lab.cars(9)) == [REAL]
    assert not lab.cars(16) and lab.modes("vehicles")[-1][1] == "c"


def test_real_cars_on_top_of_simulated_ones_break_nothing():
    plain = Lab(2, booked=[booked("a"), booked("b", lane=1)], site=QUIET, fixed_mode="v").cars(2)
    there = plain["a"]["position_m"]
    inputs = [
        *cams(2, 8, there + 1, 13.0),
        *cams(2, 8, there + 40, -10.0, left_m=3.5, askew_deg=180, station_id=43),
    ]
    lab = Lab(8, inputs, booked=[booked("a"), booked("b", lane=1)], site=QUIET, fixed_mode="v")
    cars = lab.cars(8)
    assert Car(**cars["a"]).gap_to(Car(**cars[REAL]).at(8)) > 10 and cars["a"]["speed_mps"] > 5
    assert min(lab.cars(second)["b"]["speed_mps"] for second in range(2, 8)) < 5
    assert all(map(math.isfinite, lab.result.properties.values()))


def test_nobody_enters_on_top_of_a_real_car_and_the_detectors_count_it():
    lab = Lab(3, cams(0.1, 3, -397, 0.0), booked=[booked("a")], site=QUIET)
    assert [car["name"] for car in lab.traffic(3)["waiting"]] == ["a"]
    assert lab.events("vehicles", "detected")[-1][1]["queued"] == {"main": 1, "cross": 0}


def test_participants_are_on_the_road_while_they_are_reported():
    def rsm(time_s):
        walker = {"participant_id": 1, **at(-350, 0, 90), "speed_mps": 0.0, "participant_type": "pedestrian"}
        car = {"participant_id": 2, **at(-200 + 8 * time_s, 3.5), "speed_mps": 8.0, "length_m": 4.0}
        value = {"station_id": 9, "participants": [walker, car][: 1 + (time_s < 3)]}
        return {"at": time_s, "to": "vehicles.heard", "value": value}

    lab = Lab(11, [rsm(n + 0.2) for n in range(9)], booked=[booked("a")], site=QUIET)
    assert lab.modes("vehicles") == [(0.2, "v")]
    car = Car(**lab.cars(3)["participant:9:2"]).at(3)
    assert (car.lane, car.position_m) == (1, pytest.approx(-200 + 24 + 2))
    assert set(lab.cars(4)) == {"a", "participant:9:1"} and set(lab.cars(10)) == {"a"}
    assert lab.cars(9)["a"]["speed_mps"] < 1 < lab.cars(11)["a"]["speed_mps"]
    assert not lab.events("vehicles", "broadcast")


def test_the_connected_neighbours_send_cams_and_an_emergency_brake_a_denm():
    cars = [booked("near"), booked("mute", 2, connected=False), booked("far", street="cross")]
    site = {"cam_hz": 5, "neighbour_range_m": 100, "first_station_id": 500, **QUIET}
    incident = {"car": "near", "at_s": 3, "lasts_s": 2}
    lab = Lab(6, cams(1.95, 6, -340, left_m=3.5), site=site, booked=cars, incident=incident)
    sent = lab.sent("vehicles", "VehicleState")
    assert [time for time, _ in sent] == pytest.approx([2.1 + n / 5 for n in range(20)])
    assert {value["station_id"] for _, value in sent} == {500}
    truth, (_, value) = Car(**lab.cars(3)["near"] | {"acceleration_mps2": -9}).at(3.1), sent[5]
    assert (along(value), value["speed_mps"]) == pytest.approx((truth.position_m, truth.speed_mps))
    assert (value["heading_deg"], value["acceleration_mps2"]) == pytest.approx((60, -9), abs=0.01)

    hazards = lab.sent("vehicles", "Hazard")
    fields = ("station_id", "cause", "sub_cause", "valid_s")
    assert [(time, *map(value.get, fields)) for time, value in hazards] == [
        (3, 500, 99, 1, 2),
        (4, 500, 99, 1, 1),
    ]
    assert along(hazards[0][1]) == pytest.approx(lab.cars(3)["near"]["position_m"])


def test_a_unit_on_the_bench_is_told_where_its_car_is_and_is_no_second_car():
    site = {"bench_car": "host", "bench_station_id": 42, **QUIET}
    cars = [booked("host", street="cross"), booked("other", 2, street="cross")]
    lab = Lab(4, cams(0.5, 4, -300), [switch(2, "vehicles", "c")], site, booked=cars)
    assert lab.modes("vehicles") == [(1, "v")] and set(lab.cars(4)) == {"host", "other"}
    fed = lab.events("vehicles", "bench")
    assert [time for time, _ in fed] == pytest.approx([1 + n / 10 for n in range(31)])
    last = fed[-1][1]
    pose = FRAME.to_road(last["latitude"], last["longitude"], last["heading_deg"])
    assert pose == pytest.approx((4.75, lab.cars(4)["host"]["position_m"] - 4.75, 90), abs=1e-3)
    assert {value["station_id"] for _, value in lab.sent("vehicles", "VehicleState")} == {1_000_000}


@pytest.mark.parametrize("controller", ["FixedPlan", "Learning"])
def test_every_announced_end_comes_true(controller):
    plan = {"kind": controller, "main_green_s": 13.5, "cross_green_s": 6}
    flips = [switch(1.3 + 3.1 * n, "roadside", ["parts", "whole"][n % 2]) for n in range(18)]
    site = {"spat_hz": 2, "map_hz": 0.5}
    lab = Lab(60, (), flips, site, controller=plan, cross_demand_vph=900, fixed_mode="c")
    shown = [(time, Lights(**lights)) for time, lights in lab.events("roadside", "shown")]
    sent, exact = lab.sent("roadside", "SignalStates"), Counter()
    for time, states in sent:
        assert (states["station_id"], states["intersection_id"]) == (7, 12)
        now = next((lights for at_s, lights in reversed(shown) if at_s < time), Lights())
        for street, group in zip(("main", "cross"), states["groups"], strict=True):
            assert group["state"] == now.facing(street)
            for at_s in [t for t, then in shown if t > time and then.facing(street) != group["state"]][:1]:
                assert group["min_end_s"] <= round(at_s - time, 3) <= group["max_end_s"]
                exact[group["likely_end_s"] == round(at_s - time, 3)] += 1
    assert exact[True] > 50 and bool(exact[False]) == (controller == "Learning")
    assert (len(sent), len(lab.sent("roadside", "IntersectionMap"))) == (120, 30)


def test_a_rule_of_ones_own_promises_no_end():
    rules = (StopForHazard(), EndAfter("main", 30))
    green, red = announced(Lights(), [rules], Site(**SITE), now=4.5).groups
    assert (green.min_end_s, green.max_end_s, red.min_end_s, red.max_end_s) == (0.5, None, 5.5, None)


@pytest.mark.parametrize(("fixed_mode", "own_mode"), [("c", "whole"), ("v", "parts")])
def test_a_real_units_signals_rule_until_they_fall_silent(fixed_mode, own_mode):
    script = [
        spat(0.5, "red", "green", intersection_id=13),
        spat(1.5, "permissive_amber", "red"),
        spat(2.5, "red_amber", "green"),
        spat(3.5, "green", None),
        spat(4.5, "dark", "red"),
        spat(5.5, "amber", "red"),
        *(spat(n + 0.5, None, "caution") for n in range(6, 11)),
    ]
    switches = [switch(0.7, "roadside", "real"), switch(3, "roadside", "whole")]
    lab = Lab(11, script, switches, {"spat_hz": 1}, fixed_mode=fixed_mode)
    assert lab.modes("roadside") == [(1.5, "real"), (7.5, own_mode)]
    assert [(time, lights["turn"], lights["colour"]) for time, lights in lab.events("roadside", "shown")] == [
        (1.5, "main", "amber"),
        (2.5, "cross", "green"),
        (3.5, "main", "green"),
        (4.5, "main", "red"),
        (5.5, "main", "amber"),
        (8.5, "main", "red"),
        (10.5, "cross", "green"),
    ]
    assert lab.traffic(3)["lights"]["turn"] == "cross"
    assert [time for time, _ in lab.sent("roadside", "SignalStates")] == [0.1, 1.1, 8.1, 9.1, 10.1]


def test_a_long_road_can_start_full():
    lab = Lab(1, approach_m=8000, cars_at_start=100, site=QUIET)
    cars = lab.cars(1).values()
    assert Counter(car["lane"] for car in cars) == {0: 50, 1: 50}
    assert lab.result.properties["traffic_efficiency"] == pytest.approx(1, abs=0.01)
    with pytest.raises(cotick.RunError, match="do not fit"):
        Lab(1, approach_m=300, cars_at_start=100)


def test_without_a_site_there_is_no_projection_and_no_broadcast():
    program = (
        "import cotick, sys; result = cotick.run('vehicle-road', until=3);"
        "print('pyproj' in sys.modules, *{record['port'] for record in result.trace('event')})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [
        "False",
        "detected",
    ]


def test_a_car_that_changes_its_station_id_stays_one_car():
    reports = [*cams(0.1, 3, -300, step_s=0.1), *cams(3.1, 8, -270, step_s=0.1, station_id=777)]
    lab = Lab(8, reports, site=QUIET)
    assert list(lab.cars(8)) == [REAL] and not any(lab.traffic(second)["twins"] for second in range(9))
    assert lab.cars(8)[REAL]["position_m"] == pytest.approx(-221, abs=0.1)


def test_a_unit_on_the_bench_is_no_second_car_under_a_new_id_either():
    site = {"bench_car": "host", "bench_station_id": 42, **QUIET}
    lab = Lab(3, [*cams(0.5, 1.5, -300), *cams(2, 3, -285, station_id=9)], site=site, booked=[booked("host")])
    assert set(lab.cars(3)) == {"host"}


def test_the_run_says_who_was_never_on_the_road(caplog):
    inputs = [*cams(0.5, 2, -300), *cams(0.5, 2, -200, left_m=-6.75, station_id=43)]
    inputs += [cam(1, 0, latitude=None, station_id=44), spat(1, "red", "red", intersection_id=13)]
    Lab(2, inputs, site=QUIET)
    assert sorted(caplog.messages) == [
        "intersection 13 is not simulated here, where 12 is",
        "station 43 was never on the road: it came no nearer than 5 m",
        "station 44 was never on the road: it gave no position",
    ]


@pytest.mark.parametrize("cross", ["green", "permissive_green", "amber"])
def test_a_controller_that_lets_both_streets_go_fails_the_run(cross):
    script = [spat(0.5, "green", "red"), spat(1.5, "green", cross)]
    with pytest.raises(cotick.RunError, match=f"at 1.5 s: .* group 1 is green while group 2 is {cross}"):
        Lab(2, script, site=QUIET)


def test_or_if_the_site_says_so_stops_both():
    lab = Lab(
        2, [spat(0.5, "green", "red"), spat(1.5, "green", "green")], site={"on_conflict": "red", **QUIET}
    )
    assert [lab.traffic(second)["lights"]["colour"] for second in (1, 2)] == ["green", "red"]


def test_without_a_rate_the_neighbours_keep_to_etsis_rules():
    lab = Lab(4, cams(0.05, 4, -380, left_m=3.5), site={"cam_hz": None, **QUIET}, booked=[booked("a")])
    sent = lab.sent("vehicles", "VehicleState")
    assert [later - time for (time, _), (later, _) in pairwise(sent)] == pytest.approx([0.3] * 10)
    assert [value["role"] for _, value in sent[:3]] == ["default", None, "default"]
    assert along(sent[-1][1]["path"][-1]) == pytest.approx(along(sent[0][1]), abs=0.02)
