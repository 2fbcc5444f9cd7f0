"""Tracking, speaking and signals, apart from any road."""

import math
from dataclasses import replace
from itertools import pairwise

import pytest
from pytest import approx

from cotick import ModelError
from cotick.library.v2x import (
    Phase,
    RealController,
    RoadFrame,
    Sender,
    SignalGroup,
    SignalStates,
    Stage,
    Tracker,
    VehicleState,
    timed_groups,
)
from cotick.library.v2x.geography import displaced, offset_m

ROAD = RoadFrame(50.0, 7.0, bearing_deg=30)


def car(station_id, along_m, left_m=0.0, speed_mps=10.0, askew_deg=0.0, **fields):
    latitude, longitude, heading_deg = ROAD.to_earth(along_m, left_m, askew_deg)
    return VehicleState(
        station_id, latitude, longitude, speed_mps, heading_deg, **{"length_m": 4.5, **fields}
    )


def names(*reports):
    """For reports with their times: the track of each."""
    tracker = Tracker()
    return [next((track.name for track in tracker.hear(report, now)), None) for now, report in reports]


def test_the_flat_earth_agrees_with_the_round_one_nearby():
    there = RoadFrame(50, 179.999, 90).to_earth(200, -150)[:2]
    assert offset_m(50, 179.999, *there) == approx((200, -150), abs=0.01)
    assert displaced(50, 179.999, 200, -150) == approx(there, abs=2e-7)


@pytest.mark.parametrize(
    ("after_s", "report", "is_the_same"),
    [
        (0.1, car(2, 1), True),
        (0.1, car(2, 1.8, 0.7), True),
        (1.0, car(2, 9, speed_mps=8), True),
        (8.0, car(2, 60), True),
        (20.0, car(2, 200), False),
        (0.1, car(2, 1, 3.2), False),
        (0.1, car(2, -6), False),
        (0.1, car(2, 1, askew_deg=180), False),
        (0.1, car(2, 1, length_m=12), False),
    ],
)
def test_a_new_id_continues_a_track_that_it_fits(after_s, report, is_the_same):
    assert names((0, car(1, 0)), (after_s, report))[1] == ("station:1" if is_the_same else "station:2")


def test_two_cars_side_by_side_change_their_ids_together():
    reports = [(0, car(1, 0)), (0, car(2, 0, 3.2)), (2, car(4, 20, 3.2)), (2, car(3, 20))]
    assert names(*reports) == ["station:1", "station:2", "station:2", "station:1"]


def test_a_late_message_with_the_old_id_makes_no_second_car():
    assert names((0, car(1, 0)), (0.2, car(2, 2)), (0.21, car(1, 1)), (0.3, car(2, 3)))[2:] == [
        None,
        "station:1",
    ]


def test_two_cars_that_were_taken_for_one_are_parted():
    reports = [(step / 10, car(station_id, step)) for step in range(8) for station_id in (1, 2)]
    assert names(*reports)[-2:] == ["station:1", "station:2"]


def test_ids_may_come_round_again():
    assert set(names(*((now, car((1, 2, 1, 2)[now // 5], 10 * now)) for now in range(20)))) == {"station:1"}


def test_a_flood_of_ids_takes_bounded_memory():
    tracker = Tracker()
    for number in range(1100):
        tracker.hear(VehicleState(number, 50 + number / 1000, 7.0), 20.0 * number)
    assert len(tracker.tracks) == len(tracker.names) == len(tracker.senders()) == 1000
    tracker.forget(1e6, keep=["station:500"])
    assert list(tracker.names) == [500]


@pytest.mark.parametrize("true_mps2", [-4, -0.1, 0.05, 1.5])
@pytest.mark.parametrize("factor", [1, 100])
@pytest.mark.parametrize("step_s", [0.1, 1])
def test_an_acceleration_is_believed_only_if_the_speeds_bear_it_out(true_mps2, factor, step_s):
    tracker, claim = Tracker(), min(max(true_mps2 * factor, -16), 16)
    for now in (0, step_s, 2 * step_s):
        report = car(1, 12 * now, speed_mps=12 + true_mps2 * now, acceleration_mps2=claim)
        [track] = tracker.hear(report, now)
        assert abs(track.state.acceleration_mps2) <= abs(true_mps2) + 1e-9
    assert track.state.acceleration_mps2 == approx(true_mps2)


def test_a_track_runs_on_between_reports_and_stops_rather_than_reverse():
    tracker = Tracker()
    tracker.hear(car(1, 0, speed_mps=10.5, acceleration_mps2=-5), 0)
    [track] = tracker.hear(car(1, 1, acceleration_mps2=-5), 0.1)
    states = [track.at(now) for now in (1.1, 9)]
    assert [ROAD.to_road(one.latitude, one.longitude).along_m for one in states] == approx(
        [8.5, 11], abs=0.01
    )
    assert [one.speed_mps for one in states] == approx([5, 0])


def said(states, **rules):
    sender = Sender(**rules)
    messages = ((step / 10, sender.say(state, step / 10)) for step, state in enumerate(states))
    return [(now, message) for now, message in messages if message]


def intervals(messages):
    return [round(later - now, 1) for (now, _), (later, _) in pairwise(messages)]


@pytest.mark.parametrize(
    ("state", "interval_s"),
    [
        (lambda now: car(1, 0, speed_mps=0), 1),
        (lambda now: car(1, 9 * now, speed_mps=9), 0.5),
        (lambda now: car(1, 45 * now, speed_mps=45), 0.1),
        (lambda now: car(1, 0, speed_mps=2 * now), 0.3),
        (lambda now: car(1, 0, speed_mps=1, askew_deg=7 * now), 0.6),
    ],
)
def test_cams_follow_the_motion(state, interval_s):
    assert set(intervals(said(state(step / 10) for step in range(60)))) == {interval_s}


@pytest.mark.parametrize(
    ("rules", "sent", "whole"), [({"bsm": True}, 20, 20), ({"rate_hz": 10}, 20, 4), ({"rate_hz": 2}, 4, 4)]
)
def test_a_fixed_rate_takes_no_notice_of_the_motion(rules, sent, whole):
    messages = [message for _, message in said([car(1, 0, speed_mps=0, lights=("left",))] * 20, **rules)]
    assert (len(messages), sum(message.lights == ("left",) for message in messages)) == (sent, whole)


def test_a_car_that_has_stopped_keeps_its_last_interval_for_three_cams():
    messages = said(car(1, 2.5 * min(step, 6)) for step in range(35))
    assert intervals(messages) == [0.2] * 6 + [1, 1]
    assert [now for now, message in messages if message.lights is not None] == [0, 0.6, 1.2, 2.2, 3.2]


@pytest.mark.parametrize(("bsm", "error_m"), [(False, 0.47), (True, 1.0)])
def test_the_path_keeps_to_a_bend_and_covers_200_m(bsm, error_m):
    radius_m, plane = 90, RoadFrame(50.0, 7.0, 90)
    angles = [step * 1.2 / radius_m for step in range(400)]
    poses = (
        plane.to_earth(radius_m * math.cos(a), radius_m * math.sin(a), math.degrees(a) + 90) for a in angles
    )
    states = (VehicleState(1, latitude, longitude, 12.0, heading) for latitude, longitude, heading in poses)
    last = [message for _, message in said(states, bsm=bsm) if message.path][-1]
    points = [complex(*plane.to_road(one.latitude, one.longitude)[:2]) for one in (last, *last.path)]
    assert error_m / 2 < max(radius_m - abs(a + b) / 2 for a, b in pairwise(points)) <= error_m + 0.02
    assert 200 <= 12 * last.path[-1].age_s < 230


def test_a_group_ends_when_its_state_does_however_many_stages_that_takes():
    stages = [
        Stage({1: "green", 2: "green", 9: "caution"}, 2, 10, likely_s=4),
        Stage({1: "green", 2: "amber", 9: "caution"}, 3, 3),
        Stage({1: "amber", 9: "caution"}, 3, 3),
        Stage({3: "green", 9: "caution"}, 5, math.inf),
        Stage({3: "amber", 9: "caution"}, 3, 3),
    ]
    assert timed_groups((1, 2, 3, 9), stages) == (
        SignalGroup(1, "green", 5, 7, 13, (Phase("amber", 8, 10, 16),)),
        SignalGroup(2, "green", 2, 4, 10, (Phase("amber", 5, 7, 13),)),
        SignalGroup(3, "red", 8, 10, 16, (Phase("green", 13, None, None),)),
        SignalGroup(9, "caution"),
    )


def spat(**states):
    return SignalStates(None, 5, tuple(SignalGroup(int(name[1:]), state) for name, state in states.items()))


JUNCTION = {
    "intersection_id": 5,
    "group_ids": tuple(range(1, 41)),
    "conflicts": ((1, 40),),
    "give_way": ((1, 2),),
}


def test_a_real_controller_rules_any_number_of_groups_until_it_falls_silent():
    controller = RealController(**JUNCTION)
    assert controller.hear(spat(g1="green", g2="permissive_green", g3="dark", g77="green"), 3)
    assert controller.states == dict.fromkeys(range(1, 41), "red") | {1: "green", 2: "permissive_green"}
    assert not controller.hear(replace(spat(g1="red"), intersection_id=6), 4)
    assert [controller.is_in_control(now) for now in (4.5, 4.6)] == [True, False]
    assert controller.senders() == {
        "intersection 5": None,
        "intersection 6": "is not simulated here, where 5 is",
    }


@pytest.mark.parametrize("states", [{"g2": "green"}, {"g2": "amber"}, {"g40": "permissive_amber"}])
def test_conflicting_greens(states):
    with pytest.raises(ModelError, match="conflicting greens: group 1 is green while group"):
        RealController(**JUNCTION).hear(spat(g1="green", **states), 0)
    controller = RealController(**JUNCTION, on_conflict="red")
    controller.hear(spat(g1="green", g7="green", **states), 0)
    assert [group for group, state in controller.states.items() if state != "red"] == [7]
