from collections import Counter
from functools import cache
from pathlib import Path
from statistics import mean, stdev

import pytest

import cotick

SCENARIO = Path(cotick.__file__).parent / "examples/vehicle-road/scenario.yaml"


@cache
def run(*overrides, until=155, seed=1, record=True):
    """By default, long enough for the roadside to aggregate and to disaggregate again."""
    return cotick.run("vehicle-road", until=until, seed=seed, overrides=overrides, record=record)


def changes(result, entity):
    return [
        (record["time"], record["new"]) for record in result.trace("resolution") if record["source"] == entity
    ]


def states(result, entity):
    return {
        record["time"]: record["public"] for record in result.trace("state") if record["source"] == entity
    }


def car(public, name):
    return next(car for car in public["connected"] if car["name"] == name)


@pytest.mark.parametrize("seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.soak) for seed in (3, 4, 5))])
def test_car30_warns_car25_which_is_close_behind(seed):
    result = run(until=63, seed=seed)
    [warning] = [record for record in result.trace("message") if record["receiver"] == "vehicles/car25"]
    fields = ("time", "id", "sender", "type", "content", "send_time", "valid_time", "transit_time")
    assert [warning[name] for name in fields] == [
        63,
        1086,
        "vehicles/car30",
        "car2car",
        "emergency brake",
        60,
        60,
        3,
    ]
    then = states(result, "vehicles")[60]
    assert 0 < car(then, "car30")["position_m"] - car(then, "car25")["position_m"] < 100


def test_car25_brakes_harder_for_the_warning():
    heard, unheard = (
        car(result.state["vehicles"]["public"], "car25")
        for result in (run(until=63, seed=1), run("channel.loss=1", until=63, record=False))
    )
    assert heard["position_m"] == unheard["position_m"]
    assert heard["acceleration_mps2"] < unheard["acceleration_mps2"] - 1


@pytest.mark.slow
def test_the_risk_falls_with_the_transit_time():
    [slowest] = [
        record["value"]
        for record in run().trace("property")
        if (record["time"], record["name"]) == (70, "accident_risk_s2")
    ]
    quicker = [run(f"warning_transit_s={s}", until=70, record=False) for s in (2, 1, 0.1)]
    risks = [result.properties["accident_risk_s2"] for result in quicker]
    assert slowest > risks[0] > risks[1]
    assert risks[2] < slowest


def test_the_seed_decides_the_digest():
    assert (
        cotick.run("vehicle-road", until=63).digest
        == run(until=63, seed=1).digest
        != run(until=63, seed=2).digest
    )


def test_links_lead_through_all_three_modes_and_the_roadside_follows():
    vehicles = changes(run(), "vehicles")
    assert {tuple(mode) for _, mode in vehicles} == {("c",), ("v",), ("c", "v")}
    answers, present = [], ["whole"]
    for time, mode in vehicles:
        if (wanted := ["parts"] if "v" in mode else ["whole"]) != present:
            answers.append((time, present := wanted))
    assert changes(run(), "roadside") == answers
    assert {tuple(mode) for _, mode in changes(run("connected_share=0", until=25), "vehicles")} == {("v",)}


def test_the_centre_keeps_what_it_has_learned_through_aggregation():
    roadside, switches = states(run(), "roadside"), changes(run(), "roadside")
    aggregated = next(time for time, mode in switches if mode == ["whole"])
    back = next(time for time, _ in switches if time > aggregated)
    assert roadside[1]["rules"] != roadside[aggregated - 1]["rules"] == roadside[back]["rules"]


def test_a_command_holds_and_both_roadside_modes_show_the_same_lights(tmp_path):
    def lights(switches):
        scenario = tmp_path / "scenario.yaml"
        scenario.write_text(f"{SCENARIO.read_text()}\nswitches: {switches}\n")
        result = cotick.run(scenario, until=92, overrides=["controller=FixedPlan", "demand_vph=300"])
        return result, [
            (record["time"], record["value"]) for record in result.trace("event") if record["port"] == "shown"
        ]

    _, plain = lights([])
    restless = [
        {"at": 0.3 + 1.7 * n, "entity": "roadside", "mode": [["parts", "whole"][n % 2]]} for n in range(55)
    ]
    result, switched = lights([*restless, {"at": 20.55, "entity": "vehicles", "mode": ["c"]}])
    assert [time for time, _ in plain] == [30, 33, 35, 50, 53, 55, 85, 88, 90]
    assert switched == plain
    assert changes(result, "vehicles")[-1] == (20.55, ["c"])


def test_a_scenario_replaces_all_four_strategies(tmp_path):
    (tmp_path / "own_strategies.py").write_text(
        "from cotick.library.traffic import *\n"
        "class Crawler(Driver):\n"
        "    def follow(self, speed, desired, ahead): return super().follow(speed, 10, ahead)\n"
        "class Loner(Platooning):\n"
        "    def linked(self, ahead, car): return False\n"
        "class Hasty(Controller):\n"
        "    def first_rules(self): return (EndAfter('main', 7),)\n"
        "class Slow(Channel):\n"
        "    def carry(self, message, distance_m, random): yield message._replace(transit_time=4)\n"
    )
    kinds = {"driver": "Crawler", "platooning": "Loner", "controller": "Hasty", "channel": "Slow"}
    overrides = [f"{field}={tmp_path}/own_strategies.py:{kind}" for field, kind in kinds.items()]
    result = run(*overrides, "demand_vph=300", until=65)
    assert car(states(result, "vehicles")[59], "car30")["speed_mps"] == pytest.approx(10, abs=0.1)
    assert {tuple(mode) for _, mode in changes(result, "vehicles")} == {("v",)}
    assert next(record["time"] for record in result.trace("event") if record["port"] == "shown") == 7
    assert {record["time"] for record in result.trace("message")} == {64}


@pytest.mark.slow
def test_the_corridor_hands_on_cars_and_notices_and_changes_its_network():
    result = cotick.run("corridor")
    left = [record for record in result.trace("event") if record["port"] == "leaving"]
    by_road = {
        road: [record["value"]["name"] for record in left if record["source"] == f"{road}/vehicles"]
        for road in ("west", "town", "bypass", "east")
    }
    diverted = {
        record["value"]["name"]
        for record in left
        if record["source"] == "west/vehicles" and record["time"] > 70
    }
    assert by_road["bypass"] and set(by_road["bypass"]) <= diverted
    assert set(by_road["town"]) == set(by_road["west"]) - diverted
    finals = [result.state[f"{road}/vehicles"]["public"] for road in ("town", "bypass", "east")]
    under_way = [
        car["name"]
        for public in finals
        for car in public["connected"] + public["unconnected"] + public["waiting"]
        if car["street"] == "main"
    ]
    assert Counter(under_way + by_road["east"]) == Counter(by_road["west"])
    assert (
        changes(result, "town/roadside")[0][0]
        == changes(result, "west/vehicles")[0][0]
        < changes(result, "town/vehicles")[0][0]
    )
    assert result.state["east/vehicles"]["mode"] == ["v"]


def over_seeds(name, *overrides):
    return [
        cotick.run("vehicle-road", seed=seed, overrides=overrides, record=False).properties[name]
        for seed in range(1, 21)
    ]


@pytest.mark.soak
@pytest.mark.parametrize(("name", "tolerance"), [("throughput_vph", 0.05), ("mean_travel_time_s", 0.1)])
def test_the_cooperative_mode_agrees_with_the_single_vehicle_mode(name, tolerance):
    assert mean(over_seeds(name, "fixed_mode=c")) == pytest.approx(
        mean(over_seeds(name, "fixed_mode=v")), rel=tolerance
    )


@pytest.mark.soak
def test_the_quick_warning_still_shows_in_the_risk_of_the_whole_run():
    quick, slow = (run(f"warning_transit_s={s}", until=None, record=False) for s in (0.1, 3))
    assert quick.properties["accident_risk_s2"] < slow.properties["accident_risk_s2"]


@pytest.mark.soak
def test_the_learning_centre_beats_the_fixed_plan():
    pairs = zip(over_seeds("mean_delay_s", "controller=FixedPlan"), over_seeds("mean_delay_s"), strict=True)
    gains = [fixed - learned for fixed, learned in pairs]
    assert mean(gains) > 2.093 * stdev(gains) / len(gains) ** 0.5  # Student's t at 95%
