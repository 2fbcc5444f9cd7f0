"""Districts in SUMO: borders, the switch, teaching, and where the detail goes."""

from contextlib import closing
from itertools import permutations
from statistics import fmean

import pytest

import cotick
from cotick.library.city import Lessons
from cotick.library.city.coarse.calibration import Calibration
from cotick.library.city.coarse.queues import QueueModel
from cotick.library.city.engine import Place, Request
from cotick.library.city.fine.process import SumoProcess
from cotick.library.city.plan import plan_of
from tests.library.city import towns
from tests.library.city.towns import avenue, crossing_flows, grid, program, run, state_at, trips, write

FLOW = '<flow id="f" from="AB" to="DE" begin="0" period="2" number="80"/>'
STEADY = '<vType id="DEFAULT_VEHTYPE" sigma="0" speedDev="0"/>'
BUSES = """<vType id="bus" vClass="bus"/>
    <flow id="bus" type="bus" from="left1A1" to="C1right1" end="200" period="25">
      <stop edge="A1B1" endPos="45" duration="20"/>
      <stop edge="B1C1" endPos="45" duration="10" parking="true"/>
    </flow>"""


def modes(result):
    return [(record["source"], *record["new"]) for record in result.trace("resolution")]


@pytest.mark.parametrize(
    ("upstream", "downstream"),
    [
        ("queues", "queues"),
        ("sumo", "sumo"),
        *(pytest.param(*pair, marks=pytest.mark.soak) for pair in permutations(("queues", "sumo"))),
    ],
)
def test_a_queue_spills_back_over_a_border(upstream, downstream, tmp_path):
    file = write(tmp_path, avenue(), FLOW, program((200, "r"), (900, "G")))
    result = run(file, districts=2, overrides=[f"d0.mode={upstream}", f"d1.mode={downstream}"])
    before, beyond = state_at(result, "d0", 190), state_at(result, "d1", 190)
    # CD, which ends at the red light, is the first street beyond the border. A street holds 20 cars,
    # and a few that could no longer stop wait at the border.
    assert beyond["loads"][1] == 0 and 19 <= beyond["driving"] <= 24
    assert all(19 <= load <= 21 for load in before["loads"]) and before["queued"] >= 38
    assert before["waiting"] >= 15
    assert list(trips(result)) == [f"f.{index}" for index in range(80)]
    assert result.properties["collisions"] == result.properties["teleports"] == 0


@pytest.mark.soak
def test_nobody_jumps_a_queue_by_changing_lanes_at_a_border(tmp_path):
    """The left lane beyond the border is full. Those who come in on the right one want it too."""
    places = {name: (200 * index, 0) for index, name in enumerate("ABCDE")} | {"N": (600, 200)}
    streets = ["AB", 'BC numLanes="2"', 'CD numLanes="2"', "DE", "DN"]
    net = towns.network(places, streets, "--default.speed 25", signals="D")
    red, green = ((seconds, state * net.count('tl="D"')) for seconds, state in ((250, "r"), (900, "G")))
    demand = '<vType id="DEFAULT_VEHTYPE" lcStrategic="0.1"/>' + FLOW.replace("DE", "DN")
    result = run(write(tmp_path, net, demand, program(red, green)), districts=2, resolution="sumo")
    beyond = state_at(result, "d1", 240)
    assert beyond["driving"] - len(beyond["cars"]) <= 2


@pytest.mark.soak
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_network_that_windows_has_saved_gives_the_same_trips(encoding, tmp_path):
    file = write(tmp_path, net := avenue(), FLOW.replace("80", "3"))
    wanted = trips(run(file, districts=4, overrides=["d0.mode=sumo"], seed=1))
    (tmp_path / "town.net.xml").write_text(net.replace(' encoding="UTF-8"', ""), encoding)
    made = trips(run(file, districts=4, overrides=["d0.mode=sumo"], seed=1))
    assert [made[name]["duration_s"] for name in wanted] == pytest.approx(
        [trip["duration_s"] for trip in wanted.values()], abs=2
    )


@pytest.mark.soak
def test_districts_in_sumo_agree_with_sumo_alone(tmp_path):
    file = write(tmp_path, grid(), crossing_flows(300, 400, turning=False) + BUSES)
    own = towns.plain_sumo(file, "--junction-taz")
    result = run(file, districts=2, resolution="sumo")
    assert trips(result).keys() == own.keys()
    wanted_s = fmean(float(trip["duration"]) for trip in own.values())
    assert result.properties["mean_duration_s"] == pytest.approx(wanted_s, rel=0.07)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        "-L 2 --tls.default-type actuated",
        pytest.param("", marks=pytest.mark.soak),
        pytest.param("--turn-lanes 1 --turn-lanes.length 10 --sidewalks.guess", marks=pytest.mark.soak),
        pytest.param("--no-internal-links", marks=pytest.mark.soak),
    ],
)
def test_switching_in_a_jam_loses_nobody_and_causes_no_collision(options, tmp_path):
    buses = "" if "turn-lanes" in options else BUSES
    file = write(tmp_path, grid(options), crossing_flows(700, 120) + buses)
    switches = [
        (at + district / 2, district, ("sumo", "queues")[turn % 2])
        for district in (0, 1)
        for turn, at in enumerate(range(20, 260, 13 + 4 * district))
    ]
    result = run(file, districts=2, switches=switches)
    assert len(trips(result)) == result.properties["arrived"] == 12 * 24 + 8 * bool(buses)
    assert len(modes(result)) == len(switches) and result.properties["collisions"] == 0


@pytest.mark.soak
def test_a_switch_keeps_each_place_in_the_queue_and_the_signals_phase(tmp_path):
    stop = '<trip id="bus" depart="0" from="DE" to="DE"><stop edge="DE" endPos="90" duration="300"/></trip>'
    file = write(tmp_path, avenue(), FLOW + stop, program((7, "G"), (200, "r"), (30, "G"), offset=3))
    part = plan_of(file, 1, 1).parts[0]
    queues = QueueModel(part, Calibration(part.plan, {}))
    queues.step(Request(0, 180, [Place(number, 0) for number in range(81)]))
    given = queues.hand_over(180)
    with closing(SumoProcess(part)) as sumo:
        sumo.take_over(180, given)
        taken = sumo.hand_over(180)

    def order(handover):
        places = sorted(handover.places, key=lambda place: (-place.leg, place.lane < 0, -place.position_m))
        return [place.vehicle for place in places if not place.dwelt_s]

    assert order(taken) == order(given) == [0, *range(2, 81)]
    assert taken.phases == given.phases == {"D": (1, 170)}
    dwelts_s = [place.dwelt_s for place in (*given.places, *taken.places) if place.vehicle == 1]
    assert dwelts_s == [171, 171]  # it departs a step late, and takes 8 s to its stop


@pytest.mark.soak
def test_sumo_teaches_the_queues_and_the_lessons_carry_to_another_run(tmp_path):
    slow = '<vType id="DEFAULT_VEHTYPE" tau="2.2" accel="1.2"/>'
    file = write(tmp_path, avenue(), slow + FLOW, program((30, "G"), (3, "y"), (27, "r")))
    fine = run(file, resolution="sumo", seed=1, out=tmp_path / "fine")
    lessons = Lessons(fine.state["d0"]["rules"][0]["table"])
    assert 3 < lessons(("headway", "CD_0", "DE")).mean_s < 4

    def error(result):
        ours, sumos = (
            one.properties["mean_duration_s"] + one.properties["mean_depart_delay_s"]
            for one in (result, fine)
        )
        return abs(ours / sumos - 1)

    assert error(run(file, seed=2, rules=tmp_path / "fine")) < 0.1 < 0.3 < error(run(file, seed=2))
    assert error(run(file, seed=2, resolution="sumo", switches=[(150, 0, "queues")])) < 0.1


@pytest.mark.slow
def test_the_districts_travel_times_add_up_to_the_trips(tmp_path):
    result = run(write(tmp_path, avenue(""), FLOW.replace('period="2"', 'period="3.1"')), districts=4)
    states = [result.state[f"d{number}"]["public"] for number in range(4)]
    travel_s, trips_s = (sum(state[name] for state in states) for name in ("travel_time_s", "durations_s"))
    assert travel_s == pytest.approx(trips_s, rel=0.03)


def test_detail_follows_a_chosen_vehicle(tmp_path):
    result = run(write(tmp_path, avenue(""), FLOW), districts=2, follow="f.5")
    assert modes(result) == [("d0", "sumo"), ("d0", "queues"), ("d1", "sumo"), ("d1", "queues")]
    trip, switches = trips(result)["f.5"], result.trace("resolution")
    assert (switches[0]["time"], switches[-1]["time"]) == (trip["depart_s"], trip["arrival_s"] + 1)
    with pytest.raises(cotick.InputError, match=r"town\.yaml:1: .*'f\.555' to follow; did you mean 'f\.55'"):
        run(tmp_path / "town.sumocfg", follow="f.555")


@pytest.mark.soak
def test_detail_follows_a_real_vehicle_by_latitude_and_longitude(tmp_path):
    places = {name: (7 + 0.003 * index, 51) for index, name in enumerate("ABCDE")}
    file = write(tmp_path, towns.network(places, ["AB", "BC", "CD", "DE"], "--proj.utm"), FLOW)
    heard = [
        {"at": at, "to": "tracked", "value": {"station_id": 7, "latitude": latitude, "longitude": 7.0105}}
        for at, latitude in ((10.5, 51.01), (20.5, 51.0001), (40.5, 51.01))
    ]
    result = run(file, districts=2, follow_tracked=True, inputs=heard)
    assert modes(result) == [("d1", "sumo"), ("d1", "queues")]
    assert [record["time"] for record in result.trace("resolution")] == [20.5, 40.5]
    with pytest.raises(cotick.InputError, match="no projection"):
        run(write(tmp_path, avenue(), FLOW), follow_tracked=True)


@pytest.mark.soak
def test_detail_follows_congestion(tmp_path):
    file = write(tmp_path, avenue(), FLOW.replace("80", "15"), program((100, "r"), (900, "G")))
    jam = {"kind": "Threshold", "field": "queued", "above": 10, "below": 2, "high": "sumo", "low": "queues"}
    assert modes(run(file, districts=2, switching=jam)) == [("d1", "sumo"), ("d1", "queues")]


@pytest.mark.soak
def test_a_vehicle_that_sumo_teleports_over_a_border_arrives(tmp_path):
    red = program((60, "r"), signal="C")
    file = write(tmp_path, avenue("C"), FLOW.replace("80", "5"), red, '<time-to-teleport value="20"/>')
    properties = run(file, districts=2, resolution="sumo").properties
    assert properties["arrived"] == 5 and properties["teleports"] >= 5


@pytest.mark.soak
def test_a_teleport_goes_on_through_the_neighbours_full_streets(tmp_path):
    """A breakdown near the end has filled all streets. SUMO moves one car after another past it."""
    breakdown = (
        '<trip id="x" depart="0" from="DE" to="DE"><stop edge="DE" endPos="20" duration="600"/></trip>'
    )
    file = write(tmp_path, avenue(""), breakdown + FLOW, STEADY, '<time-to-teleport value="20"/>')
    result, own = run(file, districts=4, resolution="sumo"), towns.plain_sumo(file).values()
    assert result.properties["arrived"] == 81 and result.properties["collisions"] == 0
    wanted_s = fmean(float(trip["duration"]) for trip in own)
    assert result.properties["mean_duration_s"] == pytest.approx(wanted_s, rel=0.03)


@pytest.mark.soak
def test_a_signal_before_a_border_lets_as_many_through_as_in_one_sumo(tmp_path):
    file = write(tmp_path, avenue("C"), FLOW, STEADY + program((20, "G"), (3, "y"), (37, "r"), signal="C"))
    made = trips(run(file, districts=4, resolution="sumo"))
    own = {name: float(trip["arrival"]) for name, trip in towns.plain_sumo(file).items()}
    assert {name: trip["arrival_s"] for name, trip in made.items()} == pytest.approx(own, abs=1)


def flow(origin, destination, period_s, begin_s):
    ends = f'from="{origin}" to="{destination}"'
    return f'<flow id="{origin}" {ends} begin="{begin_s}" period="{period_s}" number="40"/>'


LINE = {name: (120 * index, 0) for index, name in enumerate("ABCDE")}
MAIN_ROAD = [f'{street} priority="3"' for street in ("AB", "BC", "CD", "DE")]
SIDE_ROAD = {"N": (240, 120), "S": (240, -120)}, ["NC", "CS"]
BORDER_CASES = {
    "departing past it": ({}, [], "", flow("AB", "DE", 2.3, 0) + flow("CD", "DE", 4, 0.2)),
    "departing into a jam": (*SIDE_ROAD, "D", flow("AB", "DE", 3, 0) + flow("CD", "DE", 5, 0.2)),
    "merging into a jam": (*SIDE_ROAD, "D", flow("AB", "DE", 4, 0) + flow("NC", "DE", 6, 0.2)),
    "crossing a jam": (*SIDE_ROAD, "D", flow("AB", "DE", 3, 0) + flow("NC", "CS", 5, 0.2)),
    "giving way past it": (
        {"D": (295, 0), "N": (295, 120), "S": (295, -120)},
        ["ND", "DS"],
        "",
        flow("AB", "DE", 5.3, 0) + flow("ND", "DS", 4, 0.2),
    ),
}


@pytest.mark.soak
@pytest.mark.parametrize("case", BORDER_CASES)
def test_steady_drivers_arrive_as_if_there_were_no_border(case, tmp_path):
    places, streets, signals, demand = BORDER_CASES[case]
    net = towns.network(LINE | places, MAIN_ROAD + streets, signals=signals)
    file = write(tmp_path, net, STEADY + demand, program((15, "G"), (3, "y"), (42, "r")) * bool(signals))
    plan = plan_of(file, 3, 1)
    assert len({plan.owners[plan.roads.edge_by_id[name].number] for name in ("BC", "CD")}) == 2
    result = run(file, districts=3, resolution="sumo")
    own = {name: float(trip["arrival"]) for name, trip in towns.plain_sumo(file).items()}
    assert {name: trip["arrival_s"] for name, trip in trips(result).items()} == pytest.approx(own, abs=1)
    assert result.properties["collisions"] == 0


@pytest.mark.soak
def test_an_actuated_signal_keeps_its_own_detector_and_teaches_its_phases(tmp_path):
    signal = """<inductionLoop id="loop" lane="CD_0" pos="120" file="loop.xml"/>
        <tlLogic id="D" programID="mine" type="actuated"><param key="CD_0" value="loop"/>
          <phase duration="5" minDur="5" maxDur="40" state="G"/><phase duration="3" state="y"/>
          <phase duration="20" state="r"/></tlLogic>"""
    result = run(write(tmp_path, avenue(), FLOW, signal), resolution="sumo")
    assert (
        Lessons(result.state["d0"]["rules"][0]["table"])(("phase", "D", "0")).mean_s > 7
    )  # not the nominal 5
    assert not (tmp_path / "loop.xml").exists()


@pytest.mark.soak
def test_what_sumo_refuses_fails_the_run_with_the_vehicles_name(tmp_path):
    file = write(tmp_path, avenue(), '<trip id="rocket" depart="0" departSpeed="99" from="AB" to="DE"/>')
    with pytest.raises(cotick.RunError, match="rocket"):
        run(file, resolution="sumo")
