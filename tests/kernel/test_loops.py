"""A loop without delay iterates within an instant, and others see only where it ends."""

import math

import pytest

from cotick import Atomic, Entity, Input, ModelError, Network, Output, Tolerance, resolution
from tests.kernel.harness import EACH, Run, assert_same, everywhere, failure, net
from tests.kernel.parts import Box, Clock, Probe, heard

DOTTIE = 0.7390851332151607  # the cosine of itself


class Relay(Atomic):
    """Answers each value with `gain * cos(value)`, or with the value itself, `lag` microsteps later."""

    into = Input[float]()
    kick = Input[str]()
    out = Output[float]()

    gain: float = 0.0
    lag: int = 0
    value: float = 0.0
    waited: int = 0
    answers: int = 0

    def external(self, elapsed, inputs):
        given = inputs[self.into][-1] if self.into in inputs else 0.0
        self.value, self.waited = self.gain * math.cos(given) if self.gain else given, 0
        self.answers += 1
        self.hold(0)

    def output(self):
        if self.waited == self.lag:
            yield self.out(self.value)

    def internal(self):
        self.waited += 1
        if self.waited <= self.lag:
            self.hold(0)


class Solver(Box):
    gain: float = 1.0
    lag: int = 0
    limit: int = 100

    def build(self):
        clock, probe = self.add("clock", Clock()), self.add("probe", Probe())
        a, b = self.add("a", Relay(gain=self.gain)), self.add("b", Relay(lag=self.lag))
        self.connect(clock.out, a.kick)
        self.connect(a.out, b.into)
        self.connect(b.out, a.into)
        self.connect(b.out, probe.into)
        self.connect(b.out, self.out, delay=0.5)
        self.loop(a, b, tolerance=Tolerance(0, 1e-4), limit=self.limit)


@pytest.mark.parametrize("lag", [0, 3])
def test_a_listener_and_the_record_get_the_converged_value_once_an_instant(lag):
    outcome = everywhere(lambda: Solver(lag=lag), 2)
    assert heard(outcome) == [(time, pytest.approx(DOTTIE, abs=1e-4)) for time in (1, 2)]
    assert sorted(outcome.trace("event", "source")) == ["a", "a", "b", "b", "clock", "clock"]
    assert outcome.state["a"]["answers"] > 40


def test_it_goes_on_from_a_checkpoint_in_another_placement():
    assert_same(
        Run(Solver, 3).advance(2).move_to(EACH).advance(3).move_to([0]).finish(), Run(Solver, 3).finish()
    )


def test_a_loop_within_an_entity():
    class Solving(Entity[None]):
        out = Output[float]()

        @resolution
        def only(self):
            return Solver()

    outcome = everywhere(net("one.out probe.into", one=Solving, probe=Probe), 2)
    assert heard(outcome) == [(1.5, pytest.approx(DOTTIE, abs=1e-4))]


def test_a_sample_waits_for_what_the_converged_value_causes():
    class Counting(Entity[None]):
        into = Input[float]()

        @resolution
        def before(self):
            return Probe()

        @resolution
        def after(self):
            return Probe()

        def select(self, inputs):
            return "after" if self.into in inputs else None

    class Measured(Solver):
        def build(self):
            super().build()
            self.connect(self.members["a"].out, self.add("meter", Counting()).into)

        def measure(self):
            return {"mode": self.members["meter"].mode[0]}

    assert everywhere(Measured, 1).trace("property", "time", "value") == [(0, "before"), (1, "after")]


def test_an_outer_loop_waits_for_the_loop_within_it():
    class Inner(Box):
        def build(self):
            relay = self.add("relay", Relay(gain=1))
            self.connect(self.into, relay.into)
            self.connect(relay.out, self.out)
            self.loop(relay)

    class Outer(Network):
        def build(self):
            clock, probe = self.add("clock", Clock()), self.add("probe", Probe())
            inner, relay = self.add("inner", Inner()), self.add("relay", Relay())
            self.connect(clock.out, relay.kick)
            self.connect(relay.out, inner.into)
            self.connect(inner.out, relay.into)
            self.connect(relay.out, probe.into)
            self.loop(inner, relay, tolerance=1e-3)

    assert heard(everywhere(Outer, 1)) == [(1, pytest.approx(DOTTIE, abs=1e-3))]


def test_the_limit_names_the_members_and_no_listener():
    message = failure(lambda: Solver(gain=2, limit=20), 1)
    assert (
        "failed at 1 s: the loop of a, b has not converged in 20 iterations: a.out still moves from"
        in message
    )
    assert "probe" not in message


def test_a_loop_that_reaches_no_number_has_not_converged():
    assert "the loop of a, b has diverged: a.out is nan" in failure(lambda: Solver(gain=math.nan), 1)


def test_wrong_declarations():
    top = Network()
    top.add("a", Relay())
    top.loop("a")
    for members, options, reason in [
        (["a"], {}, "in a loop already"),
        (["b"], {}, "no member 'b'"),
        ([], {}, "needs members"),
        (["a"], {"limit": 0}, "a limit of one"),
    ]:
        with pytest.raises(ModelError, match=reason):
            top.loop(*members, **options)

    class Late(Solver):
        def operate(self, inputs):
            self.loop("probe")

    assert "declares its loops in `build`" in failure(Late, 1)
