"""Real cars, cyclists and pedestrians in a city's traffic."""

from itertools import pairwise

import pytest

from tests.library.city import towns
from tests.library.city.lab import labs
from tests.library.city.lab.labs import LANE_Y, STEADY, at, reports

CARS = STEADY + '<flow id="car" from="AB" to="DE" begin="5" number="6" period="2" departSpeed="max"/>'


@pytest.fixture(scope="module")
def parked(tmp_path_factory):
    """It stands 12 m beyond the border at C from 0 s to 45 s. Another station is far from any road."""
    town = towns.write(tmp_path_factory.mktemp("parked"), towns.avenue(signals=""), CARS)
    inputs = reports((312, LANE_Y), 0, 45, length_m=4) + reports((100, 500), 0, 3, station_id=9)
    return labs.run(town, 90, inputs, districts=2, radius_m=200)


@pytest.mark.slow
def test_cars_queue_behind_a_parked_car_across_a_border(parked):
    assert towns.state_at(parked, "d0", 40)["driving"] >= 4
    ways = labs.ways(parked)
    for rank in range(6):
        x, y, speed_mps = at(ways[rank], 46)
        assert (x, y, speed_mps) == pytest.approx((312 - 4 - 2.5 - 7.5 * rank, LANE_Y, 0), abs=0.7)
    assert [parked.properties[name] for name in ("arrived", "collisions", "teleports")] == [6, 0, 0]


def test_its_districts_are_in_sumo_only_while_it_speaks(parked):
    for district in ("d0", "d1"):
        switches = [
            (one["time"], one["new"]) for one in parked.trace("resolution") if one["source"] == district
        ]
        assert switches == [(pytest.approx(3.1), ["sumo"]), (pytest.approx(55.9), ["queues"])]


def test_a_station_that_is_never_on_the_road_is_named(parked):
    reason = "was never on the road: it came no nearer than 501.6 m"
    assert parked.summary["ignored_senders"] == {"station 9": reason}


def test_a_vehicle_keeps_its_station_and_its_path_over_a_border(parked):
    way = labs.ways(parked)[0]
    assert all(0.099 < after[0] - before[0] < 1.001 for before, after in pairwise(way))
    assert all(-0.1 < after[1] - before[1] < 6 for before, after in pairwise(way))
    cam = [
        cam for _, cam in labs.sent(parked, "VehicleState") if cam["station_id"] == 1_000_000 and cam["path"]
    ][-1]
    assert cam["heading_deg"] == pytest.approx(90, abs=0.1) and cam["role"] == "default"
    assert labs.on_network(cam["path"][-1])[0] < 250 < 300 < labs.on_network(cam)[0]


@pytest.fixture(scope="module")
def crossing(tmp_path_factory):
    """A car comes from the minor road every 40 s. Of the first, nobody is in the way."""
    cars = STEADY + '<flow id="car" from="SC" to="CN" begin="0" number="4" period="40" departSpeed="max"/>'
    town = towns.write(tmp_path_factory.mktemp("crossing"), labs.crossing(signals=""), cars)
    inputs = reports((-500, 200), 0, 160, station_id=1)  # only so that the traffic is heard
    inputs += reports((70, 198.4), 40, 65, speed_mps=8, station_id=2)
    inputs += reports((199.5, 100), 82, 105, 0.3, kind="PersonState", station_id=3, station_type="pedestrian")
    inputs += reports((201.6, 40), 120, 150, 4, 0, kind="PersonState", station_id=4, station_type="cyclist")
    return labs.run(town, 150, inputs, switches=[(0, 0, "sumo")], radius_m=1000, step_s=0.5)


@pytest.mark.slow
def test_a_car_gives_way_to_a_real_one(crossing):
    ways = labs.ways(crossing)
    free_s, held_s = (next(time for time, _, y, _ in ways[number] if y > 198) for number in (0, 1))
    real_car_has_passed_s = 40 + (201.6 + 5 - 70) / 8
    assert free_s + 40 < real_car_has_passed_s < held_s
    assert crossing.properties["collisions"] == 0


def test_a_car_waits_for_a_real_pedestrian(crossing):
    way = labs.ways(crossing)[2]
    _, y, speed_mps = at(way, 94)
    assert 94 < y < 100 and speed_mps < 0.1
    assert at(way, 104)[1] > 110


def test_a_car_follows_a_real_cyclist(crossing):
    _, y, speed_mps = at(labs.ways(crossing)[3], 145)
    assert 40 + 4 * 25 - 15 < y < 40 + 4 * 25 - 3 and speed_mps == pytest.approx(4, abs=0.1)


@pytest.mark.soak
def test_a_city_that_is_all_one_sumo_has_a_lab_too(tmp_path):
    town = towns.write(tmp_path, towns.avenue(), CARS, options='<max-depart-delay value="900"/>')
    result = labs.run(town, 30, reports((200, LANE_Y), 0, 30), junctions=["D"], bsm=True)
    way = labs.ways(result)[0]
    assert at(way, 30) == pytest.approx((192.5, LANE_Y, 0), abs=0.2)
    assert len([fix for fix in way if fix[0] > 29]) == 10
    assert result.properties["driving"] == 6


def test_a_unit_on_the_bench_rides_in_a_simulated_vehicle_and_takes_the_detail_along(tmp_path):
    town, bench = (
        towns.write(tmp_path, towns.avenue(signals=""), CARS),
        {"vehicle": "car.1", "station_id": 4242},
    )
    result = labs.run(town, 45, reports((100, LANE_Y), 0, 45), 2, bench=bench, radius_m=45, step_s=0.5)
    fixes = [(time, labs.on_network(state)[0]) for time, state in labs.events(result, "bench")]
    assert fixes[0][1] < 20 and fixes[-1][1] > 450
    assert all(
        after[0] - before[0] == 0.5 and 0 < after[1] - before[1] < 8 for before, after in pairwise(fixes)
    )
    assert labs.ways(result).keys() == {0, 2} and "ignored_senders" not in result.summary
