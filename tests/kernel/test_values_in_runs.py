"""A value arrives as it was sent, in every placement."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pytest
from pydantic import BaseModel, field_validator

from cotick import (
    Atomic,
    Entity,
    Input,
    Network,
    Output,
    Resolution,
    message_type,
    resolution,
)
from cotick.kernel.outside import OutsideEvent, OutsideMessage
from tests.kernel.harness import everywhere, net
from tests.kernel.parts import Clock, Probe, once


@dataclass(frozen=True)
class Buy:
    lots: int


@dataclass(frozen=True)
class Sell:
    lots: int


@dataclass(frozen=True)
class SellShort(Sell):
    days: int = 3


@message_type("wait")
@dataclass
class Wait:
    seconds: float  # given in minutes

    def __post_init__(self):
        self.seconds *= 60


class Fee(BaseModel):
    cents: int  # given in whole units

    @field_validator("cents")
    @classmethod
    def in_cents(cls, units):
        return 100 * units


class Reader(Atomic):
    read: tuple[str, ...] = ()

    def external(self, elapsed, inputs):
        values = [*inputs[self.into], *(message.content for message in inputs.messages)]
        self.read += tuple(map(repr, values))


class Wire(Network):
    def passed_on(self, value):
        return value


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        (Buy | Sell, Sell(1)),
        (Sell, SellShort(1)),
        (dict[str, list[Buy | Sell]], {"a": [Sell(1), Buy(1), SellShort(1)]}),
        (tuple[Sell, ...] | None, (SellShort(2, 5),)),
        (float | int | bool, True),
        (list[Wait], [Wait(2.0)]),
        (Fee | Wait, Fee(cents=2)),
        (Any, {Buy(1): (Fee(cents=2), Wait(2.0))}),
    ],
)
def test_a_value_keeps_its_class_and_is_constructed_once_whichever_way_it_goes(declared, value):
    class Writer(Atomic):
        out = Output[declared]()

    class Typed(Reader):
        into = Input[declared]()

    class Ways(Wire):
        def build(self):
            writer = self.add("writer", once(1, lambda m: [m.out(value), m.send("b", "x", value)], Writer)())
            reader = self.add("b", Typed())
            self.connect(writer.out, reader.into)
            self.connect(writer.out, reader.into, delay=1)
            self.connect(writer.out, reader.into, delay=1, translate=self.passed_on)

    assert everywhere(Ways).state["b"]["read"] == [repr(value)] * 4


@dataclass(frozen=True)
class Log:
    coarse: tuple[str, ...] = ()
    fine: tuple[str, ...] = ()


class Waiter(Reader, Resolution[Log]):
    into = Input[Wait]()

    def publish(self, public):
        return Log(self.read, self.read)


class Twice(Entity[Log]):
    into = Input[Wait]()

    mode = ("coarse", "fine")

    @resolution(owns="coarse")
    def coarse(self):
        return Waiter()

    @resolution
    def fine(self):
        return Waiter()


@pytest.mark.parametrize("given", [Wait(2.0), {"seconds": 2}])
def test_outside_input_is_constructed_once_for_all_the_active_resolutions(given):
    inputs = [(1, OutsideEvent("a", "into", given)), (2, OutsideMessage("a", "wait", given))]
    public = everywhere(net(a=Twice), inputs=inputs).state["a"]["public"]
    assert public == {"coarse": ["Wait(seconds=120.0)"], "fine": ["Wait(seconds=120.0)"] * 2}


@dataclass(frozen=True)
class Span:
    metres: float = 1  # given in kilometres
    ticks: int = 0

    def __post_init__(self):
        object.__setattr__(self, "metres", 1000 * self.metres)


class Surveyor(Clock, Resolution[Span]):
    def publish(self, public):
        return Span(2, int(self.now))


class Survey(Entity[Span]):
    mode = ("coarse", "fine")

    @resolution(owns="metres")
    def coarse(self):
        return Surveyor()

    @resolution
    def fine(self):
        return Surveyor()


def test_a_public_state_that_several_resolutions_publish_is_not_constructed_again():
    assert everywhere(net(a=Survey), 3).state["a"]["public"] == {"metres": 2000, "ticks": 3}


@dataclass(frozen=True)
class Count:
    left: int = 0
    right: int = 0
    total: int = 0

    def __post_init__(self):
        object.__setattr__(self, "total", self.left + self.right)


class Counter(Clock, Resolution[Count]):
    side: str

    def publish(self, public):
        return replace(public, **{self.side: int(self.now)})


class Turnstile(Entity[Count]):
    mode = ("coarse", "fine")

    @resolution(owns="left")
    def coarse(self):
        return Counter(side="left")

    @resolution
    def fine(self):
        return Counter(side="right")


def test_a_derived_field_follows_the_fields_of_several_resolutions():
    assert everywhere(net(a=Turnstile), 3).state["a"]["public"] == {"left": 3, "right": 3, "total": 6}


class Census(Clock):
    out = Output[int]()

    ill: int = 0
    share: float = 0.0
    any_ill: bool = False

    def output(self):
        yield self.out(self.ill)

    def internal(self):
        super().internal()
        tests = np.array([True, False, True, False])
        self.ill += tests.sum()
        self.share, self.any_ill = tests.mean(dtype=np.float32), tests.any()


class Settlement(Network):
    kinds = (Census,)

    def operate(self, inputs):
        if self.now == 1:
            self.add("late", Census(ill=np.int8(5)))


def test_numpy_scalars_stand_where_pythons_are_declared():
    outcome = everywhere(net("a.out probe.into", base=Settlement, a=Census, probe=Probe), 3)
    assert outcome.state["a"].items() >= {"ill": 6, "share": 0.5, "any_ill": True}.items()
    assert outcome.state["probe"]["events"] == [[1, 0], [2, 2], [3, 4]]
    assert outcome.state["late"]["ill"] == 9
