"""`cotick.gym`, held to Gymnasium's own checker and run by its vector environments."""

import runpy
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

from cotick import InputError
from cotick.gym import NO_INPUT, Environment
from cotick.scenario import examples
from tests.drive.plant import Close, Plant

TRAINING = examples()["vehicle-road"].folder / "train.py"


@pytest.fixture
def filling(tank):
    return {
        "scenario": tank,
        "observe": {"tank.litres": (0, 60), "tank.mode == 'row'": (0, 1)},
        "act": {"tank.inflow": (-1, 1)},
        "reward": "-abs(tank.litres - 55)",
        "step": "1s",
        "until": 3,
    }


@pytest.fixture(scope="module")
def training():
    return runpy.run_path(str(TRAINING))


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checks(filling):
    with gymnasium.make("cotick/Scenario-v0", **filling) as environment:
        check_env(environment.unwrapped)


def test_an_episode_feeds_clips_and_ends(filling):
    with Environment(**filling, done="tank.litres > 58") as environment:
        assert environment.reset(options={"resolutions": {"tank": "row"}})[0].tolist() == [50, 1]
        steps = [environment.step(np.array([action], np.float32)) for action in (9, -1, 0)]
        assert [(seen[0], *rest[:3]) for seen, *rest in steps] == [
            (53, -2, False, False),
            (54, -1, False, False),
            (56, -1, False, True),
        ]
        with pytest.raises(InputError, match="call `reset`"):
            environment.step([0])
        assert environment.reset(options={"overrides": {"tap.litres": 20}})[0].tolist() == [50, 0]
        seen, _, terminated, truncated, _ = environment.step([0])
        assert (seen[0], terminated, truncated) == (60, True, False)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_it_runs_vectorised_and_starts_episodes_anew(filling, mode):
    context = {"vector_kwargs": {"context": "fork"}} if mode == "async" else {}
    environments = gymnasium.make_vec("cotick/Scenario-v0", 2, mode, **context, **filling)
    environments.reset(seed=1)
    litres = [environments.step(np.array([[0], [1]], np.float32))[0][:, 0].tolist() for _ in range(4)]
    environments.close()
    assert litres == [[52, 53], [54, 56], [56, 59], [50, 50]]


@pytest.mark.parametrize(
    ("act", "space", "action", "seen"),
    [
        ({"desk.command": [NO_INPUT, Close(1)]}, spaces.Discrete, np.int64(0), []),
        (
            {"desk.command": [Close(1)], "desk.anything": ["a", "b"]},
            spaces.MultiDiscrete,
            [0, 1],
            ["'b'", "Close(valve=1)"],
        ),
        (
            {"desk.anything": (0, 2), "desk.bomb": [NO_INPUT]},
            spaces.Dict,
            {"desk.anything": [1.5], "desk.bomb": 0},
            ["1.5"],
        ),
        ({"desk.anything": spaces.Discrete(3, start=5)}, spaces.Discrete, np.int64(6), ["6"]),
    ],
)
def test_actions_become_values(act, space, action, seen):
    dice = [lambda sim: sim.state["dice"]["noise"], "works.public"]
    with Environment(Plant(), observe=dice, act=act, reward="made", step=1, until=5) as environment:
        assert (type(environment.action_space), environment.observation_space.shape) == (space, (2,))
        environment.reset(seed=1)
        first = environment.step(action)[0]
        assert environment.simulation.read("desk.seen") == [f"0.0 {text}" for text in seen]
        environment.reset()
        assert environment.step(action)[0][0] != first[0]


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"observe": ["tank.liters"]}, "did you mean 'tank.litres'"),
        ({"observe": ["tank.mode"]}, "must give numbers"),
        ({"reward": "[1, 2]"}, "one number"),
        ({"act": {"tank.inflow": (1, 0)}}, "a list of choices"),
        ({"reward": "tank.liters"}, "did you mean 'tank.litres'"),
        ({"reward": 0}, "as text, or a function"),
        ({"act": ["tank.inflow"]}, "a dict of ports"),
        ({"act": {"tank.inflow": (2, 2)}}, r"tank.inflow acts by .* not \(2, 2\)"),
        ({"observe": {"tank.litres": (5, 0)}}, "the bounds of tank.litres"),
        ({"step": 0}, "longer than 0"),
        ({"resolutions": {"tank": "rows"}}, "did you mean 'row'"),
    ],
)
def test_a_wrong_environment_is_refused_when_it_is_made(filling, wrong, words):
    with pytest.raises(InputError, match=words):
        Environment(**filling | wrong)


def test_a_reward_needs_no_value_before_the_first_step(filling):
    with Environment(**filling | {"reward": "1 / time", "step": 2}) as environment:
        environment.reset()
        assert environment.step(environment.action_space.sample())[1] == 0.5


@pytest.mark.parametrize("mode", ["c", "v"])
def test_the_crossings_lights_follow_the_actions_in_each_resolution(training, mode):
    with training["crossing"]() as environment:
        environment.reset(seed=1, options={"resolutions": {"vehicles": mode}, "until": 60})
        turns = [environment.step(action)[0][-1] for action in (0,) * 8 + (1, 1, 0)]
        assert turns == [0] * 8 + [1, 1, 0]
        assert environment.simulation.read("vehicles.mode") == mode


@pytest.mark.soak
def test_what_is_learned_with_platoons_shortens_the_queues_of_single_cars(training):
    with training["crossing"]() as environment:
        queue = partial(training["episode"], environment, seed=1000, resolutions=training["FINE"])
        assert queue(training["train"](environment, 4)) < queue(np.zeros(6)) * 0.7
