"""Nothing mutable is shared between members, or between a resolution and the public state."""

from dataclasses import dataclass, field
from functools import partial
from typing import Final

import numpy as np
import pytest

from cotick import (
    Entity,
    Network,
    Resolution,
    Threshold,
    resolution,
)
from tests.kernel.harness import Run, everywhere, failure, net, switch
from tests.kernel.parts import Clock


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


class Diarist(Clock):
    diary: Final[list[float]] = []
    table: Final[np.ndarray] = np.zeros(1)

    def internal(self):
        super().internal()
        self.diary.append(self.now)


def test_a_final_field_is_shared_only_if_it_is_a_read_only_array():
    diary, writable, read_only = [0.5], np.arange(3), np.arange(3)
    view = writable[:]
    view.flags.writeable = read_only.flags.writeable = False
    tables = {"a": writable, "b": view, "c": read_only}
    model = net(**{name: partial(Diarist, diary=diary, table=table) for name, table in tables.items()})
    assert [fields["diary"] for fields in everywhere(model, 2).state.values()] == [[0.5, 1, 2]] * 3
    members = Run(model).partition.root.children
    assert [np.shares_memory(members[name].model.table, tables[name]) for name in "abc"] == [0, 0, 1]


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
