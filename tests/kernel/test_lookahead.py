"""Hosts that run ahead save round trips, and change nothing."""

from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cotick import Atomic, Entity, Network, RunError, resolution
from cotick.host.executor import Executor
from cotick.kernel import lookahead
from cotick.kernel.partition import Partition
from cotick.kernel.time_manager import TimeManager
from cotick_protocol.frames import Settings
from cotick_protocol.time import to_seconds
from tests.kernel.harness import EACH, assert_same, net, simulate
from tests.kernel.parts import Box, Clock, Ports, Probe
from tests.kernel.random_models import Distant, Hive, Shifter
from tests.kernel.test_properties import placements, recipes
from tests.models.phold import Phold


def distant(recipe, hosts=None, **options):
    return simulate(lambda: Distant(recipe=recipe), 3, seed=recipe, hosts=hosts, **options)


@settings(max_examples=8)
@given(recipes, placements, st.booleans())
def test_a_random_system_with_lookahead_gives_what_one_process_gives(recipe, hosts, record):
    assert_same(distant(recipe, hosts, record=record), distant(recipe, record=record))


@pytest.mark.soak
@pytest.mark.parametrize("recipe", range(300))
def test_many_more_systems(recipe):
    oracle = distant(recipe)
    assert_same(distant(recipe, [0, 1]), oracle)
    assert_same(distant(recipe, EACH), oracle)


@pytest.mark.slow
def test_those_systems_do_run_ahead_and_expose_a_lookahead_that_is_too_long(monkeypatch):
    ahead = [recipe for recipe in range(6) if distant(recipe, EACH).windows]
    assert len(ahead) >= 3
    honest = lookahead.lookahead_ns
    monkeypatch.setattr(lookahead, "lookahead_ns", lambda root: 4 * honest(root))
    with pytest.raises((AssertionError, RunError)):
        for recipe in range(40):
            assert_same(distant(recipe, EACH), distant(recipe))


def test_a_transit_time_saves_most_round_trips():
    def phold(hosts):
        return simulate(lambda: Phold(size=200, transit=1), 10, hosts=hosts)

    outcome = phold([0, 1])
    assert_same(outcome, phold(None))
    assert outcome.grants.total() < outcome.counts.transitions / 10


def test_a_host_that_is_alone_at_work_needs_no_lookahead():
    model = net(
        "slow.out probe.into", fast=lambda: Clock(every=0.01), slow=lambda: Clock(every=5), probe=Probe
    )
    outcome = simulate(model, 20, hosts=EACH)
    assert_same(outcome, simulate(model, 20))
    assert outcome.grants["host0"] < 100 < 2000 <= outcome.counts.transitions


class Slow(Network):
    min_transit_time = 2


def test_a_slow_host_does_not_keep_commands_waiting_for_the_whole_lookahead(monkeypatch):
    answer, make, time_slices = Executor.answer, TimeManager.make, [0]

    def answering(executor, grant, _):
        is_slow = executor.partition.state.host == "host1"
        time_slices[-1] += is_slow
        return answer(executor, grant, range(0 if is_slow else 1000))

    def making(time_manager, move):
        time_slices.append(0)
        return make(time_manager, move)

    model = net(base=Slow, a=lambda: Clock(every=0.02), b=lambda: Clock(every=0.03))
    oracle = simulate(model, 8)
    monkeypatch.setattr(Executor, "answer", answering)
    monkeypatch.setattr(TimeManager, "make", making)
    assert_same(simulate(model, 8, hosts=EACH), oracle)
    first, *later = [count for count in time_slices if count > 2]
    assert max(later) < 20 < 60 < first


class Answering(Slow):
    def on_switch(self, notice):
        return ()


PAIR = {"a": Clock, "b": Probe}


@pytest.mark.parametrize(
    ("model", "seconds"),
    [
        (net(**PAIR), 0),
        (net(base=Slow, **PAIR), 2),
        (net("a.out b.into 0.5", base=Slow, **PAIR), 0.5),
        (net("a.out b.into 3", base=Slow, **PAIR), 2),
        (net("a.out b.into", base=Slow, **PAIR), 0),
        (net("a.out c.into", base=Slow, **PAIR, c=Probe), 2),  # a and c share a host
        (net(base=Slow, inner=net(**PAIR)), 0),
        (net(base=Slow, a=Hive, b=Hive), 2),
        (net(base=Slow, a=Hive, b=Shifter), 0),  # which listens for notices
        (net(base=Answering, a=Hive, b=Hive), 0),
    ],
)
def test_the_lookahead_is_the_least_delay_between_processes(model, seconds):
    partition = Partition(model(), Settings())
    partition.distribute("", {path: f"host{i % 2}" for i, path in enumerate(partition.entities())})
    assert to_seconds(lookahead.lookahead_ns(partition.root)) == seconds
    assert bool(lookahead.obstacle(partition.root)) == bool(
        partition.root.channel.least_transit_ns and not seconds
    )


class Quiet(Ports, Entity[None]):
    idle = resolution(lambda self: Probe())


class Listener(Quiet):
    listens = True


class Restless(Network):
    """It makes random changes, few of which are quick enough to matter."""

    kinds = (Probe, Quiet, Box, Listener)

    recipe: int = 0
    nested: bool = False

    def build(self):
        for name in "ab":
            self.add(name, Probe())
        if not self.nested:
            self.min_transit_time = 2
            self.add("inner", Restless(nested=True, min_transit_time=(2, 2, 1)[self.recipe % 3]))

    def operate(self, inputs):
        dice = self.random
        for _ in range(dice.randint(1, 2)):
            name, other = dice.choice("cdef"), self.members[dice.choice("ab")]
            if name in self.members:
                self.remove(name)
                continue
            member = self.add(name, dice.choice((*[Probe] * 12, Quiet, Quiet, Quiet, Box, Listener))())
            source, target = dice.sample((member, other), 2)
            self.connect(source.out, target.into, dice.choice((*[2] * 9, 3, 1, 0)))


def test_the_lookahead_after_a_change_is_that_of_the_whole_tree(monkeypatch):
    after, found = lookahead.lookahead_after, []

    def checked(root, before_ns, changes):
        found.append(after(root, before_ns, changes))
        assert found[-1] == lookahead.lookahead_ns(root)
        return found[-1]

    monkeypatch.setattr(lookahead, "lookahead_after", checked)
    for recipe in range(9):
        simulate(partial(Restless, recipe=recipe), 15, seed=recipe, hosts=[0, 1], record=False)
    assert set(map(to_seconds, found)) == {0, 1, 2}


@pytest.mark.parametrize("seconds", [-1, float("inf"), float("nan")])
def test_a_least_transit_time_that_is_no_time(seconds):
    with pytest.raises(RunError, match="min_transit_time is a time of zero or more"):
        simulate(lambda: Slow(min_transit_time=seconds))


class Doomed(Atomic):
    at: float = 7.55

    def start(self):
        self.hold(self.at)

    def internal(self):
        raise ValueError("worn out")


@pytest.mark.parametrize("base", [Network, Slow])
@pytest.mark.parametrize("seed", range(4))
def test_a_failure_ahead_of_the_clock_is_that_of_one_process_and_so_is_the_record(base, seed, monkeypatch):
    def record_of(hosts):
        lines = []
        monkeypatch.setattr(TimeManager, "_commit", noting(lines))
        with pytest.raises(RunError, match=r"doomed failed at 7\.55 s.*worn out"):
            simulate(model, 20, hosts=hosts, seed=seed)
        return lines

    def noting(lines):
        def commit(time_manager, records, reports):
            time_manager.on_records = lines.extend
            real_commit(time_manager, records, reports)

        return commit

    real_commit = TimeManager._commit
    a, b = (lambda: Clock(every=0.1)), (lambda: Clock(every=0.3))
    model = net(base=base, a=a, b=b, doomed=Doomed, later=lambda: Doomed(at=7.6))
    assert record_of([0, 1]) == record_of(EACH) == record_of(None)
