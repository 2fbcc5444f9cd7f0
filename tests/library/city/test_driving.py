"""A city that a program drives: its signals as the actions of an environment, and a branch of it."""

import pytest

from cotick.gym import Environment
from tests.library.city import towns

CARS = '<flow id="cars" begin="0" end="60" period="5" from="CD" to="DE" departSpeed="max"/>'


@pytest.mark.parametrize("mode", ["queues", pytest.param("sumo", marks=pytest.mark.soak)])
def test_an_agent_holds_a_signal_in_either_resolution(tmp_path, mode):
    town = towns.write(tmp_path, towns.avenue(), CARS, towns.program((40, "G"), (3, "y"), (17, "r")))
    scenario = towns.scenario(tmp_path / "town.yaml", town.name, resolution="queues")
    act = {"signals": [{"D": 0}, {"D": 2}]}
    with Environment(
        scenario, observe=["d0.driving"], act=act, reward="d0.arrived", step=10, until=90
    ) as city:
        city.reset(seed=1, options={"resolutions": {"d0": mode}})
        assert [city.step(1)[1] for _ in range(5)] == [0] * 5
        with city.simulation.fork() as still_red:
            assert [city.step(0)[1] for _ in range(4)][-1] == 12
            assert still_red.finish().properties["arrived"] == 0


def test_the_queues_start_a_vehicle_at_any_free_place_anywhere_on_its_edge(tmp_path):
    cars = '<flow id="car" from="AB" to="DE" number="20" period="5" departPos="random_free"/>'
    starts_m = [vehicle.start_m for vehicle in towns.plan(tmp_path, towns.avenue(), cars).vehicles]
    assert 0 <= min(starts_m) < 50 and 100 < max(starts_m) <= 150
