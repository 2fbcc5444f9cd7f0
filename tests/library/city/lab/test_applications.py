"""Applications in a city's vehicles and roadside units, and the radio between them."""

import inspect
from random import Random

import pytest

from cotick import Message
from cotick.library import applications
from cotick.library.applications import Radio
from cotick.library.city.lab.channel import RadioChannel
from cotick.library.city.lab.stations import Running, Station
from tests.library.city import towns
from tests.library.city.lab import labs
from tests.library.city.lab.labs import LANE_Y, STEADY, at, heard, reports

MINE = """
from dataclasses import dataclass

from cotick.library.applications import ChangeLane, Radio, Send, VehicleApplication
from cotick.library.v2x import VehicleState


@dataclass(frozen=True)
class Counter(VehicleApplication):
    hears = (VehicleState, tuple)

    def act(self, view):
        view.memory["cycles"] = view.memory.get("cycles", 0) + 1
        neighbours = sorted({cam.station_id for cam, _ in view.heard(VehicleState)})
        yield Send((view.memory["cycles"], view.drive.edge, view.drive.lane_index, tuple(neighbours)))
        yield ChangeLane(1)


@dataclass(frozen=True)
class Slow(Radio):
    def carry(self, message, distance_m, load_hz, random):
        yield message._replace(transit_time=0.25)
"""


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    """Two cars cross a border at about 25 s. The first district is in queues from 8 s to 14 s."""
    folder = tmp_path_factory.mktemp("counted")
    (folder / "mine.py").write_text(MINE)
    cars = STEADY + '<flow id="car" from="AB" to="DE" number="2" period="3" departSpeed="max"/>'
    town = towns.write(folder, towns.avenue("", "--default.lanenumber 2"), cars)
    switches = [(0, 0, "sumo"), (0, 1, "sumo"), (8.35, 0, "queues"), (14, 0, "sumo")]
    lab = {"applications": {"count": "mine.py:Counter"}, "radio": {"kind": "mine.py:Slow", "range_m": 100}}
    return labs.run(
        town, 50, reports((500, LANE_Y + 20), 30, 40), 2, switches, step_s=0.5, radius_m=30, **lab
    )


def reports_of(result, name):
    return [
        one for one in result.trace("message") if one["type"] == "tuple" and one["sender"] == f"v2x/{name}"
    ]


@pytest.mark.slow
def test_an_application_keeps_its_state_through_a_switch_and_a_border(counted):
    said = reports_of(counted, "car.0")
    cycles = [one["content"][0] for one in said]
    assert cycles == list(range(cycles[0], cycles[-1] + 1)) and said[0]["send_time"] < 8
    assert {one["content"][1] for one in said} >= {"AB", "BC", "CD", "DE"}
    assert not [one for one in said if 9 < one["send_time"] < 14]
    assert counted.properties["arrived"] == 2


def test_its_messages_are_carried_by_the_users_radio(counted):
    said = reports_of(counted, "car.0")
    assert {(one["receiver"], round(one["time"] - one["send_time"], 6)) for one in said} == {
        ("v2x/car.1", 0.25)
    }


def test_it_hears_real_and_simulated_neighbours_alike_and_changes_lane(counted):
    contents = [one["content"] for one in reports_of(counted, "car.0")]
    assert {tuple(content[3]) for content in contents} >= {(1_000_001,), (4242, 1_000_001)}
    assert {lane for _, edge, lane, _ in contents if edge in ("CD", "DE")} == {1}


DETOUR = {"A": (0, 0), "B": (150, 0), "C": (300, 0), "D": (450, 0), "E": (600, 0), "F": (300, 120)}


@pytest.mark.parametrize(
    "options", ["", pytest.param('<max-depart-delay value="900"/>', marks=pytest.mark.soak)]
)
def test_a_real_hazard_warning_reroutes_the_equipped_only(tmp_path, options):
    net = towns.network(DETOUR, ["AB", "BC", "CD", "DE", "BF", "FD"])
    cars = STEADY + '<route id="r" edges="AB BC CD DE"/><flow id="car" route="r" number="2" period="3"/>'
    denm = {"station_id": 5, "heading_deg": 90, **labs.on_earth(310, LANE_Y)}
    result = labs.run(
        towns.write(tmp_path, net, cars, options=options),
        80,
        [heard(time_s, "Hazard", **denm) for time_s in range(9)],
        switches=[(0, 0, "sumo")],
        step_s=1,
        applications={"avoid": {"kind": "AvoidHazards", "vehicles": ["car.1"]}},
        radio={"range_m": 1000},
    )
    trips = towns.trips(result)
    assert [trips[name]["was_rerouted"] for name in ("car.0", "car.1")] == [False, True]
    assert trips["car.1"]["route_length_m"] > trips["car.0"]["route_length_m"] + 60


@pytest.fixture(scope="module")
def advised(tmp_path_factory):
    """North and south have red until 45 s. A bus comes at 100 s, when it is red again."""
    routes = STEADY + '<vType id="bus" vClass="bus" sigma="0"/>'
    routes += (
        '<trip id="plain" depart="10" from="NC" to="CS"/><trip id="advised" depart="10" from="SC" to="CN"/>'
    )
    routes += '<trip id="bus" type="bus" depart="92" from="SC" to="CN"/>'
    town = towns.write(tmp_path_factory.mktemp("advised"), labs.crossing(), routes)
    used = {"advice": {"kind": "SpeedAdvice", "vehicles": ["advised"]}, "priority": "GrantPriority"}
    return labs.run(town, 135, junctions=["C"], step_s=1, applications=used)


def test_speed_advice_saves_a_stop(advised):
    trips, ways = towns.trips(advised), labs.ways(advised)
    assert (trips["plain"]["waits"], trips["advised"]["waits"]) == (1, 0)
    assert at(ways[1], 45)[1] < 193 < at(ways[1], 50)[1]


def test_priority_brings_the_green_forward_by_way_of_amber(advised):
    assert towns.trips(advised)["bus"]["waits"] == 0
    answers = [status for _, status in labs.sent(advised, "PriorityStatus")]
    assert {(one["answer"], one["requester_id"]) for one in answers} == {("granted", 1_000_002)}
    east = [
        spat["groups"][2]["state"] for time, spat in labs.sent(advised, "SignalStates") if 90 < time < 110
    ]
    assert east[:5] == ["green"] * 5 and east.count("amber") == 3 and east[-1] == "red"


def test_the_radio_loses_more_with_distance_and_load():
    def carried(distance_m, load_hz):
        random, message = Random(1), Message(1, "a", "b", "t", None, 0, 0, 0)
        return [copy for _ in range(1000) for copy in Radio().carry(message, distance_m, load_hz, random)]

    assert [len(carried(metres, 0)) / 1000 for metres in (10, 250, 500)] == pytest.approx(
        [1, 0.76, 0.04], abs=0.03
    )
    assert len(busy := carried(10, 1800)) < 450 and busy[0].transit_time > carried(10, 0)[0].transit_time


def test_a_frame_is_offered_to_its_neighbours_alone():
    asked = []

    class Noting(Radio):
        def carry(self, message, distance_m, load_hz, random):
            asked.append((message.receiver, load_hz))

    running = [Running(applications.AvoidHazards(), 1)]
    stations = [Station(f"s{number}", number, running, (100.0 * number, 0.0)) for number in range(1000)]
    channel, denm = RadioChannel(Noting(range_m=150), "v2x/"), applications.hazard_warning.Hazard(1)
    for step in (0, 1):
        channel.begin_step(step, stations, begins_second=True)
        assert channel.count_frame((5000.0, 0.0), type(denm)) and not channel.count_frame(
            (90_000.0, 0.0), str
        )
    list(channel.carry(Message(1, "v2x/s50", "*", "Hazard", denm, 0, 0, 0), (5000.0, 0.0), None, Random(1)))
    assert asked == [("/v2x/s49", 1), ("/v2x/s51", 1)]


@pytest.mark.parametrize("module", ["speed_advice", "hazard_warning", "bus_priority"])
def test_each_shipped_application_has_under_40_lines(module):
    assert len(inspect.getsource(getattr(applications, module)).splitlines()) < 40
