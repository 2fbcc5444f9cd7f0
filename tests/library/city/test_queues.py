"""The queue model against what can be worked out by hand."""

import re
import subprocess
import sys
from copy import deepcopy
from itertools import accumulate
from random import Random

import numpy as np
import pytest

import cotick
from cotick.library.city import importing
from cotick.library.city.coarse.calibration import Calibration
from cotick.library.city.coarse.queues import QueueModel
from cotick.library.city.engine import Census, Place, Request, Step
from cotick.library.city.reading.signals import Greens, Program
from cotick.library.city.state import Border
from cotick.library.city.steps import longest_step_s
from cotick.library.city.teaching.checked import CheckedLessons
from cotick.library.city.trips import Departure
from tests.library.city import towns
from tests.library.city.towns import avenue, network, program, run, state_at, trips, write

STEADY = '<vType id="DEFAULT_VEHTYPE" speedDev="0" length="5" minGap="2"/>'


def platoon(number, way='from="AB" to="DE"', name="f"):
    return f'<flow id="{name}" {way} begin="0" period="1" number="{number}"/>'


def test_a_lone_car_takes_about_the_free_flow_time_in_any_cut(tmp_path):
    file = write(tmp_path, avenue(signals=""), STEADY + platoon(1))
    whole, cut = (run(file, districts=districts).properties["mean_duration_s"] for districts in (1, 4))
    assert 595 / 13.89 <= whole <= 1.1 * 595 / 13.89 and abs(cut - whole) <= 1


def test_a_signal_lets_one_car_go_every_two_seconds_of_green_in_their_order(tmp_path):
    file = write(tmp_path, avenue(), STEADY + platoon(40), program((100, "r"), (20, "G")))
    made = trips(run(file))
    assert list(made) == [f"f.{index}" for index in range(40)]
    cycles = [(trip["arrival_s"] - 100) // 120 for trip in made.values()]
    assert cycles == [cycle for cycle in range(4) for _ in range(10)]


def test_a_full_street_holds_departures_back(tmp_path):
    file = write(tmp_path, avenue(), STEADY + platoon(100), program((250, "r"), (900, "G")))
    result = run(file)
    state = state_at(result, "d0", 240)
    assert (state["loads"], state["waiting"], state["queued"]) == ([22, 22, 22, 0], 34, 66)
    assert result.properties["arrived"] == 100 and result.properties["mean_depart_delay_s"] > 60


def test_an_edge_under_a_metre_is_no_bottleneck(tmp_path):
    def last_arrival_s(length):
        places = {"A": (0, 0), "B": (100, 0), "C": (200, 0), "D": (300, 0)}
        net = network(places, ["AB", f'BC length="{length}"', "CD"])
        return trips(run(write(tmp_path, net, STEADY + platoon(50, 'from="AB" to="CD"'))))["f.49"][
            "arrival_s"
        ]

    assert last_arrival_s(0.2) < last_arrival_s(100)


def test_a_minor_street_waits_for_gaps(tmp_path):
    places = {"A": (0, 0), "B": (100, 0), "C": (200, 0), "S": (100, -100)}
    net = network(places, ['AB priority="2"', 'BC priority="2"', "SB"])
    side = '<trip id="side" depart="5" from="SB" to="BC"/>'
    alone, crowded = (
        trips(run(write(tmp_path, net, STEADY + main + side)))["side"]["duration_s"]
        for main in ("", platoon(12, 'from="AB" to="BC"'))
    )
    assert crowded > alone + 10


@pytest.mark.parametrize(("lanes", "first"), [(1, "bus"), (2, "car")])
def test_a_bus_dwells_and_is_passed_only_where_there_is_a_second_lane(lanes, first, tmp_path):
    demand = """<vType id="bus" vClass="bus"/>
        <trip id="bus" type="bus" depart="0" from="AB" to="CD"><stop busStop="halt" duration="40"/></trip>
        <trip id="car" depart="5" from="AB" to="CD"/>"""
    stop = '<busStop id="halt" lane="BC_0" startPos="50" endPos="70"/>'
    made = trips(run(write(tmp_path, avenue("", f"--default.lanenumber {lanes}"), demand, stop)))
    assert next(iter(made)) == first and 72 < made["bus"]["duration_s"] < 82


def test_a_vehicle_that_can_never_go_is_moved_on_and_counted(tmp_path):
    file = write(tmp_path, avenue(), platoon(2), program((60, "r")), '<time-to-teleport value="50"/>')
    properties = run(file).properties
    assert (properties["arrived"], properties["teleports"]) == (2, 2)


@pytest.mark.parametrize("states", ["Gyr", "rGy", "GyrG", "GrGr", "G"])
def test_a_green_opens_when_its_seconds_add_up_to_a_headway(states):
    signal = Program(7.0, (20.0, 4.0, 16.0, 8.0)[: len(states)], tuple(states), True)
    random, greens = Random(1), Greens(signal, 0)

    def is_green(time_s):
        phase, spent_s = signal.phase_at(time_s)
        return spent_s < signal.green_s(phase, 0, signal.durations_s[phase])

    for _ in range(200):
        last_s, headway_s = random.randrange(100), random.randrange(30)
        earliest_s, time_s, green_s = last_s + random.randrange(70), last_s, 0
        while not (time_s >= earliest_s and green_s >= headway_s and is_green(time_s)):
            green_s, time_s = green_s + is_green(time_s), time_s + 1
        assert greens.opens(earliest_s, last_s, headway_s) == time_s


def test_saved_queues_go_on_as_they_would_have(tmp_path):
    bus = """<flow id="bus" from="left1A1" to="C1right1" period="40" end="200">
        <stop edge="B1C1" duration="30"/></flow>"""
    part = towns.plan(tmp_path, towns.grid(), towns.crossing_flows(700, 200) + bus).parts[0]
    queues = QueueModel(part, calibration := Calibration(part.plan, {}))
    queues.step(Request(0, 150, [Place(one.number, one.depart_s) for one in part.departures]))
    restored = QueueModel(part, calibration, deepcopy(queues.saved()))
    for end_s in (160, 20_000):
        step = queues.step(request := Request(150, end_s, wants_picture=True))
        assert step.trips and restored.step(request) == step
    assert not any(step.census)


def test_a_restored_district_and_its_queues_keep_one_ledger_through_a_switch(tmp_path):
    file = write(tmp_path, avenue(), platoon(40), program((60, "r"), (60, "G")))
    town = towns.scenario(tmp_path / "town.yaml", file.name, [(95, 1, "sumo")], districts=2)
    with cotick.Simulation(town) as original:
        original.advance(45)
        with original.fork() as restored:
            theirs, ours = original.finish(), restored.finish()
    assert ours.digest == theirs.digest and ours.properties["arrived"] == 40


def test_a_jam_takes_about_as_long_in_any_cut_and_the_longest_steps(tmp_path):
    file = write(tmp_path, towns.grid(), towns.crossing_flows(1000, 300, turning=False))
    whole, cut = (run(file, districts=districts, seed=1).properties for districts in (1, 4))
    assert whole["arrived"] == cut["arrived"] and whole["mean_depart_delay_s"] > 10
    for name in ("mean_duration_s", "mean_depart_delay_s"):
        assert cut[name] == pytest.approx(whole[name], rel=0.03)


def road(lengths_m):
    starts_m = dict(zip("ABCDE", accumulate(lengths_m, initial=0), strict=True))
    return network({name: (x, 0) for name, x in starts_m.items()}, ["AB", "BC", "CD", "DE"], signals="D")


ALONG = '<flow id="f" begin="0" period="2" number="150"><route edges="AB BC CD DE"/></flow>'


@pytest.mark.parametrize(("edge_m", "step_s"), [(60, 10), (250, 20), (500, 30)])
def test_steps_are_as_long_as_the_edges_at_the_borders_allow(edge_m, step_s, tmp_path):
    assert longest_step_s(towns.plan(tmp_path, road([edge_m] * 4), ALONG, districts=4)) == step_s


@pytest.mark.parametrize(("end_s", "state_period_s"), [(300, 20), (2100, 40), (9000, 60)])
def test_an_import_samples_each_step_and_keeps_fewer_pictures_of_a_long_demand(
    end_s, state_period_s, tmp_path, monkeypatch
):
    monkeypatch.setattr(importing, "lessons_of", lambda *_: CheckedLessons())
    monkeypatch.setattr(importing.SumoTrial, "start", lambda _: None)
    file = write(tmp_path, road([250] * 4), ALONG.replace('period="2"', f'end="{end_s}"'))
    importing.import_sumo(file, 4, scenario := tmp_path / "town.yaml")
    assert re.findall(r"period: (\d+)s", scenario.read_text()) == ["20", str(state_period_s)]


def test_long_steps_neither_throttle_a_short_border_edge_nor_go_on_when_it_is_empty(tmp_path):
    file = write(tmp_path, road([5000, 5000, 60, 5000]), STEADY + ALONG, program((50, "G"), (20, "r")))
    whole, cut = (
        cotick.run(towns.scenario(tmp_path / "town.yaml", file, districts=count, period=30), until=5000)
        for count in (1, 4)
    )
    assert cut.state["d0"]["longest_step_s"] == 30 and cut.properties["arrived"] == 150
    assert cut.properties["mean_duration_s"] == pytest.approx(whole.properties["mean_duration_s"], abs=10)
    assert max(state["time"] for state in cut.trace("state")) < 2000


@pytest.mark.parametrize(("length_m", "period_s"), [(16.5, 3.1), (10, 2.3)])
def test_a_full_flow_of_long_vehicles_drives_freely_along_a_motorway_and_over_its_borders(
    length_m, period_s, tmp_path
):
    """SUMO lets each of them depart on time, too."""
    demand = f"""<vType id="DEFAULT_VEHTYPE" speedDev="0" length="{length_m}"/>
        <flow id="f" end="600" period="{period_s}" departSpeed="max"><route edges="AB BC CD DE"/></flow>"""
    places = {name: (1500 * index, 0) for index, name in enumerate("ABCDE")}
    file = write(tmp_path, network(places, ["AB", "BC", "CD", "DE"], "--default.speed 30"), demand)
    properties = run(file, districts=4, period=30).properties
    assert properties["mean_depart_delay_s"] < 1
    assert properties["mean_duration_s"] == pytest.approx(1.05 * 6000 / 30, abs=2)


def test_each_district_gets_its_own_vehicles_exactly_as_they_left(tmp_path):
    plan = towns.plan(tmp_path, towns.grid(), towns.crossing_flows(700, 10), districts=4)
    departure = Departure(0.1 + 0.2, 'Straße "1"', 1, 5.0, 1 / 3)
    leaving = [
        Place(part.number, 10.0, 2, part.lanes[0].number, -7.25, np.float64(13.89), departure, detour=(3, 1))
        for part in plan.parts[1:]
    ]
    border = Border.after(Step(Census(), tuple(leaving)), plan.parts[0], is_in_sumo=False)
    assert [border.vehicles_for(district) for district in range(4)] == [[], *([one] for one in leaving)]


def test_a_switch_within_a_long_step_takes_effect_within_a_second(tmp_path):
    """The neighbour ends its step too, since SUMO cannot take a vehicle in late."""
    file = write(tmp_path, road([500] * 4), STEADY + ALONG, program((60, "G")))
    town = towns.scenario(tmp_path / "town.yaml", file, [(64.5, 1, "sumo")], districts=4, period=30)
    with cotick.Simulation(town) as simulation:
        simulation.advance(64)
        with simulation.fork() as restored:
            theirs, ours = simulation.finish(), restored.finish()
    assert ours.digest == theirs.digest and theirs.state["d0"]["longest_step_s"] == 30
    result = run(file, districts=4, period=30, switches=[(64.5, 1, "sumo")])
    for district in ("d0", "d1"):
        news_s = [event["time"] for event in result.trace("event") if event["source"].startswith(district)]
        assert min(time_s for time_s in news_s if time_s > 60) == 65
    assert len(trips(result)) == 150 and result.properties["collisions"] == 0


def test_a_step_that_ends_early_changes_no_trip(tmp_path):
    """Departures and the ends of jumps that are due later in the step must still happen, and only once."""
    jumper = """<vehicle id="jumper" depart="0"><route edges="AB CD DE"/>
        <stop edge="AB" duration="1" jump="40"/></vehicle>"""
    file = write(tmp_path, road([500] * 4), STEADY + jumper + ALONG, program((60, "G")))
    order = {"at": 63.5, "to": "signals", "value": {"D": None}}
    whole, ended = (run(file, period=30, inputs=inputs, seed=1) for inputs in ([], [order]))
    assert trips(ended) == trips(whole) and len(trips(whole)) == 151


def test_a_vehicle_waits_for_ever_at_a_red_light_if_nobody_is_moved_on(tmp_path):
    options = '<time-to-teleport value="-1"/>'
    part = towns.plan(tmp_path, avenue(), platoon(2), program((60, "r")), options).parts[0]
    queues = QueueModel(part, Calibration(part.plan, {}))
    step = queues.step(Request(0, 10**8, [Place(number, 0) for number in range(2)], wants_picture=True))
    assert (step.census.driving, step.picture.queued, step.teleports) == (2, 2, 0)


def test_a_city_with_routes_runs_without_importing_numpy(tmp_path):
    file = write(tmp_path, avenue(), '<vehicle id="car" depart="0"><route edges="AB BC CD DE"/></vehicle>')
    town = towns.scenario(tmp_path / "town.yaml", file.name, districts=2)
    code = f"""import sys, cotick
print(cotick.run({str(town)!r}).properties["arrived"], "numpy" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60) == "1 False\n"


def test_lessons_written_by_hand_are_used_or_refused(tmp_path):
    file = write(tmp_path, avenue(), STEADY + platoon(10), program((100, "r"), (900, "G")))

    def last_arrival_s(table):
        return trips(run(file, overrides=[f'd0.rules=[{{kind: Lessons, table: "{table}"}}]']))["f.9"][
            "arrival_s"
        ]

    assert last_arrival_s("headway, CD_0, DE, 5, 10000") - last_arrival_s("") == 9 * (5 - 2)
    with pytest.raises(cotick.InputError, match="'headway,CD_0,5' is no lesson"):
        last_arrival_s("headway,CD_0,5")


@pytest.mark.soak
@pytest.mark.skipif(not towns.COLOGNE.exists(), reason="the real cities are not here")
def test_cologne_untaught(tmp_path):
    properties = cotick.run(
        towns.scenario(tmp_path / "c.yaml", towns.COLOGNE, districts=4), record=False
    ).properties
    assert properties["arrived"] == 2046
    assert properties["mean_duration_s"] == pytest.approx(115.68, rel=0.25)
