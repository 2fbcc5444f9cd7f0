"""Entities go to other hosts of a run that goes on, and nothing in its result shows it."""

from random import Random

import pytest

from cotick import Network
from cotick.simulation.census import Census
from tests.kernel.harness import EACH, Run, assert_same, simulate
from tests.kernel.parts import Clock, Probe
from tests.kernel.random_models import Distant, Jumble
from tests.kernel.test_checkpoint import Wrapper, pair
from tests.kernel.test_moving import LATE_INPUT, Counted, Keeper
from tests.models.phold import Phold


def shuffled(make, until, seed=0, **options):
    """Moves entities at random times, to old hosts and new ones, and compares."""
    dice = Random(seed)
    run = Run(make, until, hosts=dice.choice(([0], [0, 1], [2, 0, 0, 1], EACH)), seed=seed, **options)
    for time in sorted(dice.uniform(0, until) for _ in range(8)):
        hosted = Census(run.advance(before=time).partition).by_host()
        source, paths = dice.choice(sorted(hosted.items()))
        target = dice.choice(sorted({*hosted, "host0", "host1", "new"} - {source}))
        assert run.relocate(dice.sample(paths, dice.choice((1, len(paths)))), target) is None
    assert_same(run.finish(), simulate(make, until, seed=seed, **options))


@pytest.mark.parametrize("recipe", [0, *(pytest.param(one, marks=pytest.mark.soak) for one in range(1, 150))])
def test_random_systems(recipe):
    shuffled(lambda: Jumble(recipe=recipe, depth=1, wrapped=recipe % 2 == 1), 4, recipe, inputs=LATE_INPUT)
    shuffled(lambda: Distant(recipe=recipe), 3, recipe, inputs=LATE_INPUT, record=recipe % 4 > 0)


@pytest.mark.parametrize("make", [lambda: Phold(size=12, transit=1), lambda: pair(Wrapper), Keeper])
def test_what_is_in_flight_or_wrapped_or_held_by_a_network(make):
    shuffled(make, 12)


def test_a_host_that_is_left_with_nothing_is_asked_nothing_more():
    run = Run(Counted, 6, hosts=[0, 0, 1])
    run.time_manager.runs_ahead = False
    run.advance(before=3).relocate(["a"], "new")
    assert list(run.time_manager.hosts) == ["host0", "host1", "new"]
    run.relocate(["b"], "host1")
    run.grants.clear()
    run.advance()
    assert {host for host, _ in run.grants} == {"host1", "new"}
    metrics = {host: executor.partition.metrics() for host, executor in run.executors.items()}
    assert metrics == {"host1": (("ticks_total", "b", 6),), "new": (("ticks_total", "a", 6),)}


class Native(Clock):
    replay_only = True


class Wrapping(Network):
    def build(self):
        self.connect(self.add("native", Native()).out, self.add("probe", Probe()).into)


def test_an_entity_that_cannot_be_saved_stays_and_does_not_keep_its_neighbour_from_moving():
    run = Run(Wrapping, 6, hosts=[0])
    run.time_manager.runs_ahead = False
    assert "native cannot be saved: it is marked replay_only" in run.advance(before=2).relocate(
        ["native"], "new"
    )
    assert list(run.time_manager.hosts) == ["host0"]
    assert run.advance(before=4).relocate(["probe"], "new") is None
    outcome = run.finish()
    assert outcome.hosted == {"host0": ["native"], "new": ["probe"]}
    assert_same(outcome, simulate(Wrapping, 6))
