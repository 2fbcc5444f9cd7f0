"""A value arrives as it was sent and shares nothing, or is refused at once, in every placement."""

import threading
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pytest
from pydantic import BaseModel, field_validator

from cotick import (
    Atomic,
    Entity,
    Input,
    ModelError,
    Network,
    Output,
    Resolution,
    Threshold,
    message_type,
    resolution,
)
from cotick.kernel.outside import OutsideEvent, OutsideMessage
from tests.kernel.harness import everywhere, failure, net, switch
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


# Sharing


@dataclass(frozen=True)
class Shelf:
    books: list[int] = field(default_factory=list)


class Collector(Clock):
    shelves: tuple[Shelf, ...] = (Shelf(),)
    by_name: dict[str, set[float]] = {"times": set()}
    counts: np.ndarray = np.zeros(1, int)

    def internal(self):
        super().internal()
        self.shelves[0].books.append(1)
        self.by_name["times"].add(self.now)
        self.counts += 1


def test_instances_share_neither_a_default_nor_a_value_that_both_were_given():
    given = (Shelf([7]),)
    plain, endowed = Collector, lambda: Collector(shelves=given)
    state = everywhere(net(a=plain, b=plain, c=endowed, d=endowed), 2).state
    assert [state[name]["shelves"][0]["books"] for name in "abcd"] == [[1, 1]] * 2 + [[7, 1, 1]] * 2
    for fields in state.values():
        assert (fields["by_name"], fields["counts"]["values"]) == ({"times": [1, 2]}, [2])
    assert given == (Shelf([7]),)


@dataclass(frozen=True)
class Silo:
    levels: np.ndarray = field(default_factory=lambda: np.zeros(3))
    loads: list[float] = field(default_factory=list)


class Filling(Clock, Resolution[Silo]):
    """It keeps what it adopts, changes that in place, and publishes the same objects."""

    def adopt(self, public):
        self.levels, self.loads = public.levels, public.loads

    def internal(self):
        super().internal()
        self.levels += 1
        self.loads.append(self.now)

    def publish(self, public):
        return Silo(self.levels, self.loads)


class Spilling(Filling):
    def adopt(self, public):
        super().adopt(public)
        self.levels[1] -= 0.25


class Forgetting(Filling):
    def adopt(self, public):
        super().adopt(public)
        self.loads.pop()


class Store(Entity[Silo]):
    public = Silo()

    filling = resolution(lambda self: Filling())
    also_filling = resolution(lambda self: Filling())
    spilling = resolution(lambda self: Spilling())
    forgetting = resolution(lambda self: Forgetting())


def test_entities_do_not_share_their_default_public_state():
    state = everywhere(net(a=Store, b=Store), 2).state
    public = state["a"]["public"]
    assert public == state["b"]["public"]
    assert (public["levels"]["values"], public["loads"]) == ([2, 2, 2], [1, 2])


class Yard(Network, Resolution[Silo]):
    def build(self):
        self.add("store", Store())

    def adopt(self, public):
        self.members["store"].public = public

    def publish(self, public):
        return self.members["store"].public


class Farm(Store):
    yard = resolution(lambda self: Yard())


def test_a_resolution_hands_the_public_state_to_an_entity_that_has_not_started():
    outcome = everywhere(net(a=Farm), 4, inputs=[switch(2.5, "a", "yard")])
    assert outcome.state["a"]["public"]["loads"] == [1, 2, 3.5]


@pytest.mark.parametrize(
    ("mode", "loss"),
    [("spilling", "levels.1 from 2.0 to 1.75"), ("forgetting", "loads.1 from 2.0 to absent")],
)
def test_a_loss_in_place_during_a_switch_is_not_conserved(mode, loss):
    assert loss in failure(net(a=Store), 3, inputs=[switch(2.5, "a", mode)])


def test_a_tolerance_covers_the_elements_of_an_array():
    model = net(a=lambda: Store(tolerances={"levels": 0.2}))
    outcome = everywhere(model, 2.5, inputs=[switch(2.5, "a", "spilling")])
    assert outcome.state["a"]["public"]["levels"]["values"] == [2, 1.75, 2]


def test_a_controller_sees_a_change_that_was_made_in_place():
    policy = Threshold(field="loads", above=2, high="also_filling", low="filling")
    assert everywhere(net(a=lambda: Store(switching=policy)), 5).trace("resolution", "time") == [3]


# Numpy's scalars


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


# What cannot be kept


class Handle:
    pass


HANDLE = f"{__name__}.Handle"


@dataclass(frozen=True)
class Grip:
    handle: Handle | None = None


@pytest.mark.parametrize(
    ("base", "body", "name"),
    [
        (Atomic, {"__annotations__": {"held": dict[str, list[Grip]]}, "held": {}}, "held"),
        (Atomic, {"__annotations__": {"held": Any}, "held": [Handle()]}, "held"),
        (Network, {"grips": Output[Grip | int]()}, "grips"),
    ],
)
def test_a_declaration_that_cannot_be_kept_is_refused_with_its_class(base, body, name):
    with pytest.raises(ModelError, match=rf"{name}.*{HANDLE}"):
        type("Holder", (base,), body)


def test_a_public_state_that_cannot_be_kept_is_refused_with_its_class():
    with pytest.raises(ModelError, match=rf"public state of Holder.*{HANDLE}"):

        class Holder(Entity[Grip]):
            pass


class Hoarder(Clock):
    count: int = 0
    hoard: dict[str, list[Any]] = {"things": []}

    def internal(self):
        super().internal()
        if self.now == 2:
            self.store()


class Nested(Hoarder):
    def store(self):
        self.hoard["things"].append((1, Handle()))


class Mistyped(Hoarder):
    def store(self):
        self.count = Handle()


class Governor(Network):
    hoard: Any = None

    def operate(self, inputs):
        self.hoard = [Handle()] if self.now == 2 else None


class Adder(Network):
    kinds = (Clock,)

    def operate(self, inputs):
        if self.now == 2:
            self.add("late", Clock(says=Handle()))


class Leaking(Clock, Resolution[Shelf]):
    def publish(self, public):
        return replace(public, books=[Handle()] if self.now == 2 else [])


class Library(Entity[Shelf]):
    leaking = resolution(lambda self: Leaking())


class Outer(Entity[None]):
    nested = resolution(lambda self: net(part=Nested)())


@pytest.mark.parametrize(
    ("kind", "where"),
    [
        (Nested, "a failed at 2 s: field 'hoard'"),
        (Mistyped, "a failed at 2 s: field 'count'"),
        (Governor, "a failed at 2 s: field 'hoard'"),
        (Adder, "a failed at 2 s: field 'says'"),
        (Outer, "a/part failed at 2 s: field 'hoard'"),
        (Library, "a failed at 2 s: the public state"),
        (once(2, lambda self: self.out([Handle()])), "a failed at 2 s: port 'out'"),
        (once(2, lambda self: self.send("a", "note", {1: Handle()})), "a failed at 2 s: "),
    ],
)
def test_a_value_that_cannot_be_kept_is_refused_when_it_is_stored(kind, where):
    message = failure(net(a=kind), 9)
    assert message.startswith(where) and HANDLE in message


def test_a_type_of_another_package_is_named_in_full():
    assert "_thread.lock" in failure(net(a=lambda: Clock(says=threading.Lock())), 1)
