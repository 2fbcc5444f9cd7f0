import math
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.typing import NDArray
from scipy.linalg import expm

from cotick import Entity, ModelError, Network, Output, Resolution, RunError, Signal, resolution
from cotick.kernel.outside import OutsideEvent
from cotick.library.continuous import Continuous, crossing
from cotick.testing import Bench
from tests.kernel.harness import EACH, Run, assert_same, simulate, switch


@dataclass(frozen=True)
class Warmth:
    degrees: float = 10.0


class Air(Continuous, Resolution[Warmth]):
    heating = Signal[float](0.0)
    limit = Signal[float](100.0)
    too_warm = Output[float]()

    period = 10
    degrees: float = 0.0

    def adopt(self, public):
        self.degrees = public.degrees

    def publish(self, public):
        return Warmth(self.degrees)

    def derivative(self):
        return {"degrees": (self.heating.value - self.degrees) / 20}

    @crossing(lambda self: self.degrees - self.limit.value, "up")
    def warn(self):
        yield self.too_warm(self.degrees)


class Room(Entity[Warmth]):
    heating = Signal[float](0.0)
    limit = Signal[float](20.0)
    too_warm = Output[float]()

    @resolution
    def a(self):
        return Air()

    @resolution
    def b(self):
        return Air(period=7)


class House(Network):
    def build(self):
        self.add("room", Room())


def test_it_is_exact_at_input_at_a_switch_and_at_a_crossing_in_any_placement():
    inputs = [(3.5, OutsideEvent("room", "heating", 30.0)), switch(12.25, "room", "b")]
    outcome = simulate(House, 33, inputs=inputs)
    lacking = 30 - 10 * math.exp(-3.5 / 20)
    assert outcome.state["room"]["public"]["degrees"] == pytest.approx(
        30 - lacking * math.exp(-29.5 / 20), 1e-7
    )
    assert outcome.trace("event", "time") == [pytest.approx(3.5 + 20 * math.log(lacking / 10), abs=1e-5)]
    assert_same(
        Run(House, 33, inputs=inputs).advance(5).move_to(EACH).advance(15).move_to(None).finish(), outcome
    )


def test_input_voids_a_crossing_that_was_ahead_and_a_jump_is_one():
    bench = Bench(Room())
    bench.feed(heating=1000)
    bench.advance(0.1)
    bench.feed(heating=0)
    bench.advance(4.9)
    assert bench.timeline("too_warm") == []
    bench.feed(limit=1)
    assert [time for time, _ in bench.timeline("too_warm")] == [5]


class Ball(Continuous):
    bounced = Output[float]()

    period = 100
    height: float = 1.0
    speed: float = 0.0
    rests_below: float = 0.0
    is_resting: bool = False

    def derivative(self):
        return {} if self.is_resting else {"height": self.speed, "speed": -9.81}

    @crossing(lambda self: self.height, "down")
    def bounce(self):
        self.speed *= -0.7
        self.is_resting = self.speed < self.rests_below
        yield self.bounced(self.speed)


@pytest.mark.parametrize("solver", ["LSODA", "RK45"])
def test_a_ball_bounces_when_it_should_and_comes_to_rest(solver):
    bench = Bench(type("Solved", (Ball,), {"solver": solver})(rests_below=0.1))
    bench.advance(200)
    fall_s = math.sqrt(2 / 9.81)
    exact = [fall_s * (1 + 2 * sum(0.7**k for k in range(1, count + 1))) for count in range(11)]
    assert [time for time, _ in bench.timeline("bounced")] == pytest.approx(exact, abs=1e-6)
    assert bench.model.height == pytest.approx(0, abs=1e-8)


def test_a_ball_that_never_rests_does_not_fall_through_the_floor():
    with pytest.raises(RunError, match="the crossing 'bounce' recurs ever faster"):
        Bench(Ball()).advance(5)


def test_every_crossing_within_one_period_is_found_and_now_is_the_solvers_time():
    class Wave(Continuous):
        zero = Output[int]()
        period = 1000
        x: float = 0.0

        def derivative(self):
            return {"x": math.cos(self.now)}

        @crossing(lambda self: self.x)
        def passing(self):
            yield self.zero(round(self.now / math.pi))

    bench = Bench(Wave())
    bench.advance(20)
    assert bench.timeline("zero") == [(pytest.approx(k * math.pi, abs=1e-6), k) for k in range(1, 7)]


def test_a_stiff_system_of_arrays():
    rates = np.array([[-1e6, 1.0], [1.0, -1.0]])

    class Stiff(Continuous):
        x: NDArray[np.float64] = np.ones((2, 3))

        def derivative(self):
            return {"x": rates @ self.x}

    bench = Bench(Stiff())
    bench.advance(2)
    assert bench.model.x == pytest.approx(expm(2 * rates) @ np.ones((2, 3)), rel=1e-6, abs=1e-9)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (
            {"derivative": lambda self: {"hight": 1}},
            "names 'hight', which is not a field; did you mean 'height'",
        ),
        ({"derivative": lambda self: [1]}, "returns rates by field"),
        ({"derivative": lambda self: {"speed": math.nan}}, "`derivative` is {'speed': nan} at 0 s"),
        (
            {"derivative": lambda self: {"speed": 1} if self.speed < 1 else {}},
            "names other fields within a step",
        ),
        ({"height": math.nan}, "the level of the crossing 'bounce' is NaN"),
        ({"solver": "RK4"}, "did you mean 'RK45'"),
        ({"period": None}, "needs a period"),
    ],
)
def test_mistakes_are_named(changes, reason):
    with pytest.raises((ModelError, RunError), match=reason):
        Bench(type("Wrong", (Ball,), changes)()).advance(5)


def test_a_crossing_needs_a_level_and_a_direction():
    with pytest.raises(ModelError, match="write `@crossing"):
        crossing(lambda self: 0, "falling")
