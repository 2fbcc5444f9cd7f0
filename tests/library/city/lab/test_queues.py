"""The districts of a lab that are queues: their cut, and their turns."""

from collections import defaultdict
from itertools import pairwise

import pytest

from cotick.library.city import cut
from cotick.library.city.store import files_of
from tests.library.city import towns
from tests.library.city.lab import labs


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return towns.write(tmp_path_factory.mktemp("town"), towns.grid(), towns.crossing_flows(300, 120))


@pytest.fixture(scope="module")
def staggered(town):
    return labs.run(town, 300, districts=4, step_s=1)


def test_a_lab_cuts_a_city_by_its_size_as_far_as_it_can_be_cut(town, tmp_path, monkeypatch):
    files = files_of(town)
    assert cut.default_districts(files, has_lab=True) == 4
    monkeypatch.setattr(cut, "_LAB_DISTRICT_M", sum(lane.length_m for lane in files.roads.lanes) / 7)
    assert [cut.default_districts(files, has_lab=has_lab) for has_lab in (True, False)] == [7, 4]
    one_street = files_of(towns.write(tmp_path, towns.network({"A": (0, 0), "B": (99, 0)}, ["AB"])))
    assert cut.default_districts(one_street, has_lab=True) == 1


def test_each_district_moves_at_a_moment_of_its_own(staggered):
    sources = defaultdict(set)
    for event in staggered.trace("event"):
        if event["port"] in ("border_out", "trips") and event["time"]:
            sources[event["time"]].add(event["source"])
    assert len(set.union(*sources.values())) == 4
    assert all(len(names) == 1 and time % 1 for time, names in sources.items())


@pytest.mark.parametrize("way", ["ABCDE", "EDCBA"])
def test_a_vehicle_that_crosses_to_an_earlier_or_a_later_turn_takes_as_long(way, tmp_path):
    places = {name: (150 * index, 0) for index, name in enumerate("ABCDE")}
    streets = [start + end for start, end in pairwise(way)]
    cars = f'<flow id="car" from="{streets[0]}" to="{streets[-1]}" number="8" period="9"/>'
    avenue = towns.write(tmp_path, towns.network(places, streets, signals="C"), cars)
    with_lab, without = labs.run(avenue, 250, districts=4, step_s=1), towns.run(avenue, districts=4)
    assert towns.trips(with_lab) == towns.trips(without) and with_lab.properties["arrived"] == 8


def test_a_switch_before_or_after_the_turn_loses_nobody(town, staggered):
    """The turn of `d1` is in the second of each five seconds. In SUMO it steps from 0.29 s to 0.85 s."""
    switches = [(20.2, 1, "sumo"), (28.1, 1, "queues"), (33, 1, "sumo"), (41.5, 1, "queues")]
    switches += [(47, 1, "sumo"), (52.9, 1, "queues")]
    result = labs.run(town, 300, districts=4, switches=switches, step_s=1)
    assert len(list(result.trace("resolution"))) == 6
    assert towns.trips(result).keys() == towns.trips(staggered).keys()
