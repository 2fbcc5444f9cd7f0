"""A value that cannot be kept is refused with its class, or at the transition that stores it."""

import threading
from array import array
from collections import deque
from dataclasses import dataclass, field, replace
from typing import Any

import pytest

from cotick import (
    Atomic,
    Entity,
    ModelError,
    Network,
    Output,
    Resolution,
    resolution,
)
from tests.kernel.harness import failure, net
from tests.kernel.parts import Clock, once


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


@dataclass(frozen=True)
class Shelf:
    books: list[int] = field(default_factory=list)


class Leaking(Clock, Resolution[Shelf]):
    def publish(self, public):
        return replace(public, books=[Handle()] if self.now == 2 else [])


class Library(Entity[Shelf]):
    leaking = resolution(lambda self: Leaking())


class Lenient(Entity[Shelf]):
    ticking = resolution(lambda self: Leaking())
    period: float | None = 0.5

    def perceive(self, inputs):
        if self.now == 1.5:
            self.tolerances["books"] = Handle()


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
        (Lenient, "a failed at 1.5 s: field 'tolerances'"),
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


@pytest.mark.parametrize("buffer", [memoryview(b"ab"), array("d", [1]), ..., compile("1", "", "eval")])
def test_what_only_looks_like_plain_data_is_refused_in_a_field_of_built_in_types(buffer):
    class Sampler(Clock):
        rows: list[list[float]] = [[1.0]]

        def internal(self):
            super().internal()
            self.rows[0].append(buffer if self.now == 2 else 0.0)

    assert failure(net(a=Sampler), 9).startswith("a failed at 2 s: field 'rows'")


@pytest.mark.parametrize(
    ("large", "store"),
    [
        ([0] * 5000, lambda model: model.hoard.extend([Handle(), 1, 2])),
        ((0,) * 5000, lambda model: setattr(model, "hoard", (*model.hoard, (1, Handle())))),
        (deque([0] * 5000), lambda model: model.hoard.appendleft(Handle())),
        (dict.fromkeys(range(5000)), lambda model: model.hoard.update(new=[Handle()])),
        ({"old": Shelf([0] * 5000), "new": []}, lambda model: model.hoard["old"].books.append(Handle())),
        ([0] * 5000, lambda model: setattr(model, "hoard", Handle())),
    ],
)
def test_what_is_added_to_a_large_field_is_refused_at_once(large, store):
    kind = type("Large", (Hoarder,), {"store": store})
    assert failure(net(a=lambda: kind(hoard=large)), 9).startswith("a failed at 2 s: field 'hoard'")
