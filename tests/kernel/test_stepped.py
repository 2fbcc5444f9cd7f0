"""A stepped model is exact at input and at a switch that fall within a step."""

from dataclasses import dataclass, replace

import pytest

from cotick import (
    Entity,
    Input,
    ModelError,
    Network,
    Output,
    Resolution,
    RunError,
    Signal,
    Stepped,
    resolution,
)
from cotick.kernel.outside import OutsideEvent
from cotick.testing import Bench
from tests.kernel.harness import EACH, Run, assert_same, everywhere, net, simulate, switch


@dataclass(frozen=True)
class Way:
    x: float = 0.0
    mark: int = 0


class Walker(Stepped, Resolution[Way]):
    speed = Signal[float](1.0)
    place = Output[float]()
    covered = Output[float]()

    period = 10
    x: float = 0.0
    steps: list[float] = []

    def adopt(self, public):
        self.x = public.x

    def publish(self, public):
        return replace(public, x=self.x)

    def step(self, dt):
        self.x += self.speed.value * dt
        self.steps.append(dt)
        yield self.covered(self.speed.value * dt)

    def output(self):
        yield self.place(self.x)


class Party(Network, Resolution[Way]):
    speed = Input[float]()

    is_nested: bool = False

    def build(self):
        self.connect(self.speed, self.add("one", Trip() if self.is_nested else Walker()).speed)

    def adopt(self, public):
        setattr(self.members["one"], *(("public", public) if self.is_nested else ("x", public.x)))

    def publish(self, public):
        return Way(self.members["one"].public.x if self.is_nested else self.members["one"].x)


class Trip(Entity[Way]):
    speed = Signal[float](1.0)
    place = Output[float]()
    covered = Output[float]()

    @resolution
    def a(self):
        return Walker()

    @resolution
    def b(self):
        return Walker()

    @resolution
    def party(self):
        return Party()

    @resolution
    def nested(self):
        return Party(is_nested=True)


class Journey(Network):
    def build(self):
        self.add("trip", Trip())


def speed(at, value):
    return at, OutsideEvent("trip", "speed", value)


def events(outcome, port):
    return [
        (time, value) for time, on, value in outcome.trace("event", "time", "port", "value") if on == port
    ]


@pytest.mark.parametrize(("old", "new"), [("a", "b"), ("party", "a"), ("nested", "party"), ("a", "nested")])
def test_a_switch_within_a_step_loses_no_time(old, new):
    bench = Bench(Trip(mode=old))
    bench.advance(27)
    assert bench.public.x == 27
    bench.switch(new)
    bench.advance(10)
    assert bench.public.x == 37


def test_input_and_a_switch_end_a_step_and_do_not_shift_the_period():
    inputs = [speed(4, 2.0), switch(27, "trip", "b"), speed(30, 3.0)]
    outcome = everywhere(Journey, 41, inputs=inputs)
    assert events(outcome, "place") == [(0, 0), (10, 16), (20, 36), (30, 56), (40, 86)]
    assert events(outcome, "covered") == [(4, 4), (10, 12), (20, 20), (27, 14), (30, 6), (40, 30)]
    assert outcome.state["trip"]["public"]["x"] == 89
    moved = Run(Journey, 41, inputs=inputs).advance(5).move_to(EACH).advance(28).move_to(None)
    assert_same(moved.finish(), outcome)


def test_the_final_fields_are_those_of_the_end():
    assert everywhere(net(trip=Walker), 25).state["trip"] == {"period": 10, "x": 25, "steps": [10, 10, 5]}


class Wanderer(Walker):
    def step(self, dt):
        self.x += self.random.random() * dt + self.rng.random()
        self.add_metric("steps")
        self.emit(self.covered(dt))


class Wandering(Trip):
    def a(self):
        return Wanderer()


def test_looking_within_a_step_changes_nothing():
    looked_at, left_alone = Bench(Wandering()), Bench(Wandering())
    for _ in range(10):
        looked_at.advance(3)
        assert looked_at.public == looked_at.public
    left_alone.advance(30)
    assert looked_at.public == left_alone.public
    assert looked_at.outputs("covered") == [10, 10, 10]


def test_what_cannot_be_copied_is_stepped_once_and_exactly_at_a_switch():
    class Odometer:
        x = 0.0

    class Wrapping(Walker):
        def start(self):
            self.odometer = Odometer()

        def step(self, dt):
            self.odometer.x += dt
            self.x = self.odometer.x

    bench = Bench(type("Wrapped", (Trip,), {"a": lambda self: Wrapping()})())
    bench.advance(27)
    assert bench.public.x == 20
    bench.switch("b")
    assert bench.public.x == 27


def test_adopting_within_a_step_keeps_the_part_that_has_passed():
    class Marking(Trip):
        period = 4

        def choose(self, view):
            return "mark"

        def act(self, action, view):
            self.public = replace(self.public, mark=self.public.mark + 1)

    bench = Bench(Marking())
    bench.advance(10)
    assert (bench.public, bench.model.active["a"].steps) == (Way(10, 2), [4, 4, 2])


def test_a_long_period_stays_on_its_multiples():
    outcome = simulate(net(trip=lambda: Walker(period=3e7)), 6e7, inputs=[speed(1e-9, 1.0)])
    assert len(outcome.state["trip"]["steps"]) == 3


@pytest.mark.parametrize(
    ("methods", "error", "reason"),
    [
        ({"period": 0}, ModelError, "period must be positive"),
        ({"confluent": lambda self, inputs: None}, ModelError, "cannot override `confluent`"),
        ({"start": lambda self: self.hold(1)}, RunError, "follows from its `period`"),
        ({"start": lambda self: self.passivate()}, RunError, "set its `period` to None"),
        ({"output": lambda self: self.emit(self.place(1))}, RunError, "cannot `emit` in `output`"),
    ],
)
def test_misuse_is_refused(methods, error, reason):
    with pytest.raises(error, match=reason):
        Bench(type("Wrong", (Walker,), methods)())
