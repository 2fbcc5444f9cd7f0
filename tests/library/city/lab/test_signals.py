"""What a junction announces, and a real controller in its place."""

from itertools import groupby

import pytest

from cotick import CotickError
from tests.library.city import towns
from tests.library.city.lab import labs
from tests.library.city.lab.labs import STEADY, at, reports, spats

# The links from the north are 0 to 2, from the east 3 to 5, and so on clockwise.
OWN_GROUPS = {
    "id": "C",
    "intersection_id": 77,
    "groups": {10: [0, 1, 2, 6, 7, 8], 20: [3, 4, 5], 21: [9, 10, 11]},
}
TRAFFIC = (
    STEADY
    + '<vType id="bus" vClass="bus" sigma="0"/><trip id="bus" type="bus" depart="0" from="WC" to="CE"/>'
    + '<flow id="car" from="SC" to="CN" begin="0" number="3" period="3" departSpeed="max"/>'
)
LOOP = '<inductionLoop id="advance" lane="SC_0" pos="-60" period="60" file="loop.xml"/>'


@pytest.mark.slow
@pytest.mark.parametrize("kind", [pytest.param("static", marks=pytest.mark.soak), "actuated"])
def test_each_state_ends_within_the_times_that_were_announced(tmp_path, kind):
    flows = '<flow id="a" from="SC" to="CN" end="25" period="2"/>'
    flows += '<flow id="b" from="WC" to="CE" end="9" period="3"/>'
    options = f"--tls.default-type {kind} --tls.green.time 12 --tls.max-dur 20"
    result = labs.run(towns.write(tmp_path, labs.crossing(options), flows), 70, junctions=["C"], radius_m=1)
    announced = labs.sent(result, "SignalStates")
    assert [time for time, _ in announced] == pytest.approx([step / 10 for step in range(1, 701)])
    assert len(labs.sent(result, "IntersectionMap")) == 70
    greens_s = set()
    for index in range(len(announced[0][1]["groups"])):
        shown = [(time, spat["groups"][index]) for time, spat in announced]
        *ended, _ = (list(run) for _, run in groupby(shown, lambda pair: pair[1]["state"]))
        for run, following in zip(ended, [*ended[1:], None], strict=True):
            end_s = run[-1][0]
            for time, group in run:
                assert time + group["min_end_s"] - 0.01 <= end_s <= time + group["max_end_s"] + 0.01
                assert kind == "actuated" or group["min_end_s"] == group["likely_end_s"] == group["max_end_s"]
                assert not following or group["upcoming"][0]["state"] == following[0][1]["state"]
            greens_s |= {round(end_s - run[0][0] + 0.1)} if "green" in run[0][1]["state"] else set()
    assert greens_s == {12} if kind == "static" else len(greens_s) > 1


@pytest.fixture(scope="module")
def controlled(tmp_path_factory):
    """The junction's own program would hold the cars until 45 s."""
    town = towns.write(tmp_path_factory.mktemp("controlled"), labs.crossing(), TRAFFIC, LOOP)
    inputs = spats(0, 30, {21: "green"}, 77) + spats(30, 45, {10: "permissive_green"}, 77)
    inputs += spats(0, 1, {1: "green"}, 5) + reports((300, 201.6), 20, 40, 10, 270)
    return labs.run(town, 50, inputs, junctions=[OWN_GROUPS])


@pytest.mark.slow
def test_traffic_obeys_a_real_controller(controlled):
    ways = labs.ways(controlled)
    assert at(ways[0], 25)[0] > 220
    assert 185 < at(ways[1], 29)[1] < 195 and at(ways[1], 29)[2] == 0
    assert at(ways[3], 44)[1] > 220


def test_the_junction_speaks_again_when_the_controller_falls_silent(controlled):
    assert labs.sent(controlled, "SignalStates")[0][0] == pytest.approx(46.6)
    assert controlled.summary["ignored_senders"] == {"intersection 5": "is not among the lab's: 77"}


def test_detectors_count_simulated_and_real_vehicles(controlled):
    detections = labs.events(controlled, "detected")
    counts = {one["detector"]: one["count"] for _, one in detections}
    assert counts == {"lane 1": 0, "lane 2": 1, "lane 3": 3, "lane 4": 1, "advance": 3}
    assert [one["occupied"] for time, one in detections if one["detector"] == "lane 3" and time < 30][-1]


def test_a_bus_asks_for_priority_until_it_has_passed(controlled):
    requests = [request for _, request in labs.sent(controlled, "PriorityRequest")]
    assert [action for action, _ in groupby(one["action"] for one in requests)] == [
        "request",
        "update",
        "cancel",
    ]
    first, (_, layout) = requests[0], labs.sent(controlled, "IntersectionMap")[0]
    names = {lane["lane_id"]: lane["name"] for lane in layout["lanes"]}
    assert (names[first["passage"]["lane"]], names[first["passage"]["to_lane"]]) == ("WC_0", "CE_0")
    assert (first["intersection_id"], first["role"]) == (77, "public_transport")


def test_conflicting_greens_fail_the_run(tmp_path):
    inputs = spats(1, 2, {10: "permissive_green", 20: "permissive_green"}, 77)
    with pytest.raises(CotickError, match="conflicting greens: group 10 is permissive_green while group 20"):
        labs.run(towns.write(tmp_path, labs.crossing()), 3, inputs, junctions=[OWN_GROUPS])


@pytest.mark.parametrize(
    ("lab", "reason"),
    [
        ({"junctions": ["c"]}, "no running traffic light 'c'.*C"),
        ({"junctions": [247379907]}, "no running traffic light '247379907'"),
        ({"junctions": ["C", "C"]}, "twice"),
        ({"junctions": [{"id": "C", "groups": {1: [0, 1]}}]}, "link 2 is in 0"),
        ({"junctions": [{"id": "C", "groups": {1: list(range(13))}}]}, "there is no link 12"),
        ({"junctions": [{"id": "C", "intersection_id": 70_000}]}, "intersection_id must be from 0 to 65535"),
        ({"bench": {"vehicle": "buss", "station_id": 1}}, "no vehicle 'buss' for the bench"),
        ({"origin": None}, "no projection; say where it is"),
        ({"step_s": 0.3}, "step_s must be"),
        ({"radius_m": -1}, "radius_m must be"),
        ({"applications": {"a": {"share": 0.5}}}, "share"),
        ({"applications": {"a": {"kind": "SpeedAdvice", "share": 50}}}, "share must be from 0 to 1"),
        (
            {"applications": {"a": {"kind": "SpeedAdvice", "types": ["buss"]}}},
            "no vehicle type or class 'buss'",
        ),
        ({"applications": {"a": {"kind": "SpeedAdvice", "vehicles": ["car.9"]}}}, "no vehicle 'car.9'"),
        ({"applications": {"a": "GrantPriority"}}, "the lab has no junctions"),
    ],
)
def test_a_lab_that_does_not_fit_is_refused(tmp_path, lab, reason):
    with pytest.raises(CotickError, match=reason):
        labs.run(towns.write(tmp_path, labs.crossing(), TRAFFIC), 1, **lab)


def test_a_city_without_a_lab_refuses_what_it_hears(tmp_path):
    with pytest.raises(CotickError, match="the city has no `lab`"):
        towns.run(towns.write(tmp_path, labs.crossing(), TRAFFIC), inputs=spats(1, 2, {1: "green"}))
