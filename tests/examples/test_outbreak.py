from statistics import fmean, stdev

import pytest

import cotick
from tests.benchmarks import outbreak_objects
from tests.examples.helpers import assert_one_digest_with_a_killed_host, module_of

HOUR_S = 3600


def country(**fields):
    outbreak = module_of("outbreak", "outbreak")
    return outbreak.Country(world=outbreak.World(width=20, height=25), regions=4, people=2000, **fields)


def test_regions_go_into_detail_as_the_ill_come_and_nobody_is_lost_on_the_way():
    result = cotick.run(country(), until="8d", seed=1)
    in_detail = [entry["value"] for entry in result.trace("property") if entry["name"] == "in_detail"]
    assert in_detail[0] == 1 < in_detail[-1]
    sent = [(event["time"], event["value"]["y"]["shape"][0]) for event in result.trace("event")]
    on_the_road = sum(count for time, count in sent if time > (8 * 24 - 12) * HOUR_S)
    assert on_the_road > 50
    assert sum(region["public"]["people"] for region in result.state.values()) == 2000 - on_the_road


@pytest.mark.soak
def test_arrays_counts_objects_and_mesa_have_the_same_outbreak():
    from tests.benchmarks.peers import outbreak_mesa

    def in_arrays(seed, aggregates):
        result = cotick.run(
            country(aggregates=aggregates, first_cases=40), until="6d", seed=seed, record=False
        )
        censuses = [region["public"] for region in result.state.values()]
        return sum(one["ill"] + one["immune"] for one in censuses) / sum(one["people"] for one in censuses)

    def as_objects(seed):
        model = outbreak_objects.Country(width=20, height=25, regions=4, people=2000, first_cases=40)
        people = cotick.run(model, until="6d", seed=seed, record=False).state.values()
        return fmean(person["health"] > 0 for person in people if "health" in person)

    def in_mesa(seed):
        model = outbreak_mesa.Country(country().world, 4, 2000, 40, seed)
        for _ in range(6 * 24):
            model.step()
        return fmean(person.health > 0 for person in model.agents if person.cell is not None)

    reference = [in_mesa(seed) for seed in range(6)]
    assert 0.15 < fmean(reference) < 0.7
    for share in (as_objects, lambda seed: in_arrays(seed, False), lambda seed: in_arrays(seed, True)):
        assert fmean(map(share, range(6))) == pytest.approx(fmean(reference), abs=2 * stdev(reference))


@pytest.mark.soak
def test_one_digest_across_placements_and_a_killed_host(tmp_path):
    assert_one_digest_with_a_killed_host("outbreak", "region0", 15 * 24 * HOUR_S, tmp_path)
