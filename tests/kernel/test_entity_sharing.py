"""What an entity and its resolutions share, and what they do not."""

from dataclasses import dataclass, field

import pytest

from cotick import Entity, Resolution, resolution
from tests.kernel.harness import everywhere, net, switch
from tests.kernel.parts import Clock, Ports, Probe, once


class Meddler(Ports, Entity[None]):
    only = resolution(lambda self: Probe())

    def select(self, inputs):
        for items in (*inputs[self.into], *(message.content for message in inputs.messages)):
            items.append("meddled")


@pytest.mark.parametrize("emit", [lambda self: self.out([1]), lambda self: self.send("b", "note", [1])])
def test_select_cannot_change_what_a_resolution_is_given(emit):
    outcome = everywhere(net("a.out b.into", a=once(1, emit), b=Meddler))
    fields = dict(outcome.final)["\1b\0only"]
    assert b"[1]" in fields and b"meddled" not in fields


@dataclass(frozen=True)
class Shelf:
    items: list[int] = field(default_factory=list)


class Scribe(Clock, Resolution[Shelf]):
    lines: list[int] = []

    def internal(self):
        super().internal()
        self.lines.append(int(self.now))


class Diary(Entity[Shelf]):
    lines: list[int] = []

    one = resolution(lambda self: Scribe(lines=self.lines))
    other = resolution(lambda self: Scribe(lines=self.lines))
    prying = resolution(lambda self: Scribe(lines=self.public.items))


def test_an_entity_may_lend_its_own_field_to_its_resolutions():
    assert everywhere(net(a=Diary), 3, inputs=[switch(1.5, "a", "other")]).state["a"]["lines"] == [1, 2]


def test_but_not_a_part_of_the_public_state():
    assert everywhere(net(a=lambda: Diary(mode="prying")), 3).state["a"]["public"] == {"items": []}
