"""An ordinary run fails where its result would depend on placement or recovery, or something is lost."""

import itertools
import logging
import random
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

from cotick import (
    Agent,
    Atomic,
    Entity,
    Input,
    ModelError,
    Output,
    Resolution,
    RunError,
    invariant,
    resolution,
)
from cotick.kernel.outside import OutsideEvent
from tests.kernel.harness import EACH, everywhere, failure, net, simulate


class Ticking(Atomic):
    out = Output[float]()
    value: float = 0.0

    def start(self):
        self.hold(1)

    def internal(self):
        self.value = self.next_value() or 0.0
        self.hold(1)

    def next_value(self):
        return 1.0


# State outside the fields

IDS = itertools.count()
STREAM = random.Random(1)
GRID = np.zeros(3)
QUEUE = []
TALLY = {}
HEARD = []
SQUARES = {}
WARNED = set()
TABLE = None


def next_id():
    return next(IDS)


class Counting(Ticking):
    made = 0

    def next_value(self):
        Counting.made += 1
        return Counting.made


class Numbering(Ticking):
    def next_value(self):
        return next_id()


class Drawing(Ticking):
    def next_value(self):
        return STREAM.random()


class Heating(Ticking):
    def next_value(self):
        GRID[1] += 1
        return float(GRID.sum())


class Queueing(Ticking):
    def next_value(self):
        QUEUE.append(self.now)
        return len(QUEUE)


class Tallying(Ticking):
    def next_value(self):
        TALLY["calls"] = TALLY.get("calls", 0) + 1
        return TALLY["calls"]


class Gambling(Ticking):
    def next_value(self):
        return random.random()


class GamblingWithNumpy(Ticking):
    def next_value(self):
        return np.random.rand()


class LateGambling(Ticking):
    def next_value(self):
        return random.random() if self.now > 100 else 0.0


class Emptying(Ticking):
    waiting: list[float] = [1.0]

    def output(self):
        yield from map(self.out, self.waiting)
        self.waiting = []


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (Counting, "Counting.internal changes Counting.made"),
        (Numbering, "changes test_auditor.IDS"),
        (Drawing, "changes test_auditor.STREAM"),
        (Heating, "changes test_auditor.GRID"),
        (Queueing, "changes test_auditor.QUEUE"),
        (Tallying, "changes test_auditor.TALLY"),
        (Gambling, "global stream of `random`"),
        (GamblingWithNumpy, "global stream of `numpy.random`"),
        (Emptying, "Emptying.output changes self.waiting"),
    ],
)
@pytest.mark.parametrize("hosts", [None, EACH])
def test_state_outside_a_transitions_fields_fails_the_run(kind, reason, hosts):
    np.random.default_rng()  # numpy imports its streams when they are first used
    with pytest.raises(RunError, match=f"^a failed .*{reason}"):
        simulate(net(a=kind), 5, hosts=hosts)


def test_the_sample_goes_on_through_a_long_run():
    with pytest.raises(RunError, match="global stream"):
        simulate(net(a=LateGambling), 200_000)


@cache
def cube(number):
    return number**3


class Harmless(Ticking):
    calls = 0

    def next_value(self):
        global TABLE
        if TABLE is None:
            TABLE = [1.0, 2.0]
        if self.now not in SQUARES:
            SQUARES[self.now] = self.now**2
        if self.path not in WARNED:
            WARNED.add(self.path)
            logging.getLogger(__name__).warning("for the first time")
        HEARD.append(self.now)
        Harmless.calls += 1
        print(Harmless.calls)
        return SQUARES[self.now] + cube(self.now) + TABLE[0]


class Wrapper(Queueing):
    replay_only = True


def test_logs_caches_and_declared_wrappers_pass():
    assert everywhere(net(a=Harmless, b=Harmless), 3).state["a"]["value"] == 9 + 27 + 1
    assert simulate(net(a=Wrapper), 3).state["a"]["value"] == len(QUEUE)


# Invariants


@dataclass(frozen=True)
class Water:
    litres: float = 0.0


class Dipping(Ticking, Resolution[Water]):
    """It is below empty for one instant, and at another for one microstep."""

    dip_s: float

    def internal(self):
        is_passing = self.now == 2 and self.value == 0
        self.value = -1.0 if is_passing or self.now == self.dip_s else 0.0
        self.hold(0 if is_passing else 1)

    def publish(self, public):
        return Water(self.value)


class Tank(Entity[Water]):
    rain = Input[float]()
    dip_s: float = -1.0

    @resolution
    def lumped(self):
        return Dipping(dip_s=self.dip_s)

    @invariant
    def never_below_empty(self):
        return self.public.litres >= 0


@pytest.mark.parametrize("hosts", [None, EACH])
@pytest.mark.parametrize("dip_s", [77, 100])
def test_an_invariant_is_checked_at_the_end_of_every_instant(dip_s, hosts):
    with pytest.raises(RunError, match=f"^a failed .*at the end of {dip_s} s, .*never_below_empty is False"):
        simulate(net(a=lambda: Tank(dip_s=dip_s)), 100, hosts=hosts)


def test_an_invariant_may_be_broken_within_an_instant():
    assert everywhere(net(a=Tank), 5).state["a"]["public"] == {"litres": 0}


# Nothing vanishes


class Unyielded(Ticking):
    def output(self):
        self.out(1.0)


class SentFromATransition(Ticking):
    def next_value(self):
        self.send("b", "hello")


class Returned(Ticking):
    def internal(self):
        return [self.out(1.0)]


class Assigned(Ticking):
    def output(self):
        event = self.out(1.0)  # noqa: F841


class Delegated(Ticking):
    def output(self):
        self.report()

    def report(self):
        yield self.out(1.0)


@pytest.mark.parametrize(
    ("kind", "method", "call"),
    [
        (Unyielded, "output", "self.out(1.0)"),
        (SentFromATransition, "next_value", "self.send('b', 'hello')"),
        (Returned, "internal", "self.out(1.0)"),
        (Assigned, "output", "self.out(1.0)"),
        (Delegated, "output", "self.report()"),
    ],
)
def test_what_is_never_yielded_fails_the_run_at_its_line(kind, method, call):
    line = getattr(kind, method).__code__.co_firstlineno + 1
    assert f"`{call}` (test_auditor.py:{line}) is never yielded" in failure(net(a=kind), 3)


class Roofed(Tank):
    @resolution(ignores="rain")
    def lumped(self):
        return super().lumped()


class Gauged(Tank):
    rainfall: float = 0.0

    def perceive(self, inputs):
        self.rainfall += sum(inputs[self.rain])


class Deaf(Tank):
    def select(self, inputs):
        return None


RAIN = [(1, OutsideEvent("a", "rain", 100.0))]


@pytest.mark.parametrize("kind", [Tank, Deaf])
def test_input_that_the_resolution_has_no_port_for_fails_the_run(kind):
    assert "'rain' would be lost, since the resolution 'lumped'" in failure(net(a=kind), 3, inputs=RAIN)


def test_a_resolution_may_ignore_an_input_and_an_entity_may_read_it():
    assert everywhere(net(a=Roofed), 3, inputs=RAIN).state["a"]["public"] == {"litres": 0}
    assert everywhere(net(a=Gauged), 3, inputs=RAIN).state["a"]["rainfall"] == 100


def test_only_an_input_can_be_ignored():
    with pytest.raises(ModelError, match="ignores 'rian', which is not an input; did you mean 'rain'"):
        type("Odd", (Tank,), {"lumped": resolution(ignores="rian")(lambda self: None)})


class Chooser(Agent):
    period = 1.0
    cycles: int = 0

    def choose(self, view):
        self.cycles += 1


def test_choose_is_called_without_act():
    assert everywhere(net(a=Chooser), 5).state["a"]["cycles"] == 5


class Echo(Atomic):
    into = Input[int]()
    out = Output[int]()
    answers: bool = True

    def start(self):
        self.hold(1 if self.answers else 9)

    def output(self):
        yield self.out(1)

    def external(self, elapsed, inputs):
        if self.answers:
            self.hold(0)


def test_an_endless_instant_does_not_name_a_model_that_only_listens():
    loop = net("echo.out echo.into", "echo.out meter.into", echo=Echo, meter=lambda: Echo(answers=False))
    assert "in the loop are echo. " in failure(loop, 3, max_microsteps=20)


@pytest.mark.parametrize("hosts", [None, EACH])
def test_an_endless_instant_does_not_name_the_relays_downstream_of_it(hosts):
    wires = "ping.out pong.into", "pong.out ping.into", "pong.out relay.into", "relay.out last.into"
    loop = net(*wires, ping=Echo, pong=Echo, relay=Echo, last=Echo)
    with pytest.raises(RunError, match=r"in the loop are ping(,| and) pong\. "):
        simulate(loop, 3, hosts=hosts, max_microsteps=20)
