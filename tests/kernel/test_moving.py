"""The checkpoints of one moment are restored into another placement, and the run goes on undisturbed."""

from random import Random

import pytest

from cotick import Network
from cotick.kernel.outside import OutsideMessage
from tests.kernel.harness import EACH, Run, assert_same, simulate
from tests.kernel.parts import Clock, Probe
from tests.kernel.random_models import Distant, Jumble, Shifter
from tests.kernel.test_checkpoint import Wrapper, pair
from tests.models.phold import Phold

# One process to hosts, to other hosts, back to one process, and so on.
TOUR = (None, [0, 1], [2, 0, 0, 1], None, EACH, [0], [1, 0])
LATE_INPUT = [(1.25, OutsideMessage("a", "hello", transit_time=1)), (2.25, OutsideMessage("b", "again"))]


def toured(make, until, seed=0, **options):
    """Moves at random times, and compares. Returns how often something was in no partition then."""
    dice, handed_over = Random(seed), 0
    first, *others = TOUR[seed % len(TOUR) :] + TOUR[: seed % len(TOUR)]
    run = Run(make, until, hosts=first, seed=seed, **options)
    for time, hosts in zip(sorted(dice.uniform(0, until) for _ in others), others, strict=True):
        handed_over += bool(run.advance(before=time).time_manager.handed_over)
        run.move_to(hosts)
    assert_same(run.finish(), simulate(make, until, seed=seed, **options))
    return handed_over


def jumble(recipe, depth):
    toured(lambda: Jumble(recipe=recipe, depth=depth, wrapped=recipe % 2 == 1), 3, recipe, inputs=LATE_INPUT)


def distant(recipe):
    toured(lambda: Distant(recipe=recipe), 3, recipe, inputs=LATE_INPUT, record=recipe % 4 > 0)


@pytest.mark.parametrize("recipe", [0])
def test_random_systems(recipe):
    jumble(recipe, depth=1)
    distant(recipe)


@pytest.mark.soak
@pytest.mark.parametrize("recipe", range(1, 150))
def test_many_more_systems(recipe):
    jumble(recipe, depth=1 + (recipe % 3 == 0))
    distant(recipe)


def test_what_has_been_handed_over_and_is_in_no_partition_arrives():
    assert toured(lambda: Phold(size=12, transit=1), 20)


def test_a_model_that_wraps_something_makes_it_again_where_it_goes():
    toured(lambda: pair(Wrapper), 12)


class Keeper(Network):
    """It holds on to a member that `add` gave it."""

    def build(self):
        self.shifter = self.add("inner", Shifter(salt=3))
        self.connect(self.add("clock", Clock(every=0.5, says=0)).out, self.shifter.into)

    def measure(self):
        assert self.shifter is self.members["inner"]
        return {"left": self.shifter.public.left}


def test_a_network_keeps_the_proxies_that_it_holds():
    toured(Keeper, 12)


class Counting(Clock):
    def internal(self):
        super().internal()
        self.add_metric("ticks")


class Counted(Network):
    def build(self):
        for name, kind in {"a": Counting, "b": Counting, "probe": Probe}.items():
            self.add(name, kind())


def test_a_metric_goes_with_its_entity():
    run = Run(Counted, 6, hosts=[0])
    run.time_manager.runs_ahead = False
    run.advance(before=3).move_to(EACH).advance()
    found = [partition.metrics() for partition in run.partitions]
    assert found == [(), (("ticks_total", "a", 6),), (("ticks_total", "b", 6),), ()]
