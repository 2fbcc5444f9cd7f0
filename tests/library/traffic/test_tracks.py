"""Reports, one at a time, and where they put a car."""

import math

import pytest

from cotick import ModelError
from cotick.library.traffic import Road, Site
from cotick.library.traffic.lab.layout import Layout
from cotick.library.traffic.lab.tracks import placed
from cotick.library.v2x import Participant, Participants, RoadFrame, Tracker, VehicleState
from tests.library.traffic.lab_rig import SITE, at

LAYOUT = Layout(Site(**SITE), Road())
CROSS_M = 4.75  # from the main street's stop line to the middle of the cross street


def report(*where, **fields):
    return VehicleState(**{"station_id": 42, "speed_mps": 10.0, **at(*where), **fields})


def tracks(*reports, step_s=0.1):
    tracker, found = Tracker(), [None]
    for number, one in enumerate(reports):
        moved = tracker.hear(one, number * step_s)
        found.append(placed(moved[0], LAYOUT, found[-1]) if moved else found[-1])
    return found[1:]


@pytest.mark.parametrize(
    ("one", "street", "lane", "position_m", "speed_mps"),
    [
        (report(-200), "main", 0, -200, 10),
        (report(-200, 3.2), "main", 1, -200, 10),
        (report(-200, -3), "main", 0, -200, 10),
        (report(-200, reference="centre", length_m=4), "main", 0, -198, 10),
        (report(-200, reference="centre", heading_deg=None), "main", 0, -197.5, 10),
        (report(-200, length_m=12), "main", 0, -207, 10),
        (report(-200, 0, 180), "main", 0, -200, 0),
        (report(-200, speed_mps=None), "main", 0, -200, 0),
        (report(-200, speed_mps=math.nan, heading_deg=math.inf, length_m=-1), "main", 0, -200, 0),
        (report(CROSS_M, -54.75, 90), "cross", 0, -50, 10),
        (report(CROSS_M, 0, 90), "cross", 0, 4.75, 10),
        (report(CROSS_M, 0, 0), "main", 0, 4.75, 10),
    ],
)
def test_a_report_puts_its_car_in_a_lane(one, street, lane, position_m, speed_mps):
    car = tracks(one)[0].car
    assert (car.street, car.lane) == (street, lane)
    assert (car.position_m, car.speed_mps) == pytest.approx((position_m, speed_mps), abs=1e-3)


@pytest.mark.parametrize(
    "one",
    [
        report(-401),
        report(101),
        report(-200, -3.5),
        report(-200, 7),
        report(-200, latitude=None),
        report(-200, latitude=0.0, longitude=0.0),
        report(-200, longitude=math.nan),
        Participants(9, (Participant(1, **at(-200, -3), participant_type="pedestrian"),)),
    ],
)
def test_off_the_road_or_nowhere_is_no_car(one):
    assert tracks(one) == [None]


def test_units_and_nameless_stations_are_no_road_users():
    unit = Participants(9, (Participant(0, **at(-9), participant_type="roadside_unit"),))
    for one in unit, report(-9, station_type="roadside_unit"), report(-9, station_id=None):
        assert not Tracker().hear(one, 0)


def test_a_report_without_a_position_changes_nothing():
    first, second = tracks(report(-200), report(-199, latitude=None))
    assert second == first


def test_only_a_second_report_confirms_a_jump():
    places = [-200, -100, -198, -100, -99, -98]
    assert [round(track.car.position_m) for track in tracks(*map(report, places))] == [
        -200,
        -200,
        -198,
        -198,
        -99,
        -98,
    ]


def test_noise_about_the_line_between_two_lanes_changes_no_lane():
    lefts = [1.6, 1.9, 2.3, 2.6, 1.6, 0.9]
    assert [track.car.lane for track in tracks(*(report(-200, left) for left in lefts))] == [0, 0, 0, 1, 1, 0]


@pytest.mark.parametrize("step_s", [0.1, 1])
def test_a_missing_speed_is_worked_out_from_the_positions(step_s):
    reports = [report(-390 + 12 * n * step_s, speed_mps=None) for n in range(30)]
    assert tracks(*reports, step_s=step_s)[-1].car.speed_mps == pytest.approx(12, abs=0.05)


def test_only_a_vehicle_that_speaks_and_goes_the_right_way_has_a_twin():
    others = (
        report(-9, 0, 180),
        report(-9, station_type="pedestrian"),
        Participants(9, (Participant(1, **at(-9)),)),
    )
    assert [tracks(one)[0].has_twin for one in (report(-9), *others)] == [True, False, False, False]


def test_a_car_on_the_lanes_of_the_map_is_in_those_lanes():
    plane = RoadFrame(LAYOUT.map.latitude, LAYOUT.map.longitude, bearing_deg=90)
    lanes = {lane.lane_id: lane for lane in LAYOUT.map.lanes}

    def place(node):
        pose = LAYOUT.frame.to_road(*plane.to_earth(*node, None))
        street, lane, position_m, _ = LAYOUT.place(pose, 0, None)
        return street, lane, round(position_m, 1)

    ways = [
        (place(lane.nodes[0]), link.signal_group, place(lanes[link.to_lane].nodes[0]))
        for lane in lanes.values()
        for link in lane.connections
        if lane.ingress and lanes[link.to_lane].egress
    ]
    assert ways == [
        (("main", 0, 0), 1, ("main", 0, 9.5)),
        (("main", 1, 0), 1, ("main", 1, 9.5)),
        (("cross", 0, 0), 2, ("cross", 0, 13)),
    ]
    assert [math.hypot(*node) for node in lanes[1].nodes] == pytest.approx([0, 200, 400], abs=0.01)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"latitude": 91}, "latitude must be between -90 and 90"),
        ({"cam_hz": 20}, "cam_hz must be between 0 and 10"),
        ({"first_station_id": 2**31 - 5}, "first_station_id"),
        ({"cross_group": 1}, "give each its own"),
        ({"bench_station_id": 5}, "needs bench_car"),
    ],
)
def test_an_impossible_site_is_refused(fields, complaint):
    with pytest.raises(ModelError, match=complaint):
        Site(**SITE | fields)
