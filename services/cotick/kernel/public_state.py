"""An entity's active resolutions, and the public state that they publish and adopt.

Invariants: between tags, each active resolution has adopted every field that it does not own. The public
state shares nothing mutable with any resolution.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from cotick.errors import ModelError, suggestion
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.kernel.state import PartitionState
from cotick.kernel.stepped_node import SteppedNode, catch_up, stepped_to_now
from cotick.model.declaration import naming
from cotick.model.entity import Entity
from cotick.values import copied, equal, with_fields
from cotick_protocol.frames import Sample


class PublicStateNode(Node):
    """The state of an entity. `EntityNode` adds its gate and its switch."""

    model: Entity[Any]

    def __init__(self, state: PartitionState, parent: Node | None, name: str, model: Entity[Any]) -> None:
        super().__init__(state, parent, name, model)
        self.active: dict[str, Node] = {}  # coarse to fine
        self.stepped: dict[SteppedNode, None] = {}  # its parts of that kind, at any depth

    def identity_of(self, part: str) -> tuple[str, str]:
        return self.path, f"{self.rank}\0{part}"

    def entity_of_parts(self) -> Node:
        return self

    def parts(self) -> Iterable[Node]:
        return self.active.values()

    def running_models(self) -> Mapping[str, Any]:
        return {name: part.model for name, part in self.active.items()}

    def knows(self, name: str) -> bool:
        return any(part.knows(name) for part in self.active.values())

    def mode(self) -> tuple[str, ...]:
        return self.model.mode

    def sample(self) -> Sample:
        return Sample(self.model.mode, self._published())

    def check_switch(self, mode: tuple[str, ...]) -> None:
        self.description.checked_mode(mode)

    def resolutions(self) -> list[str]:
        return list(self.description.resolutions)

    def _detach_public(self) -> None:
        with naming("the public state"):
            self.model.public = copied(self.model.public)

    def _owners(self, name: str) -> list[str]:
        claims = self.description.resolutions
        return [resolution for resolution in self.active if name in claims[resolution]]

    def author_of(self, field: str) -> str:
        if field not in (authors := self._authors()):
            raise ModelError(f"{self.path} has no public field {field!r}; {suggestion(field, authors)}")
        return authors[field]

    def _authors(self) -> Mapping[str, str]:
        return self.description.authors_in(tuple(self.active))

    def _published(self) -> Any:
        public, state = self.model.public, self.state
        if not (self.description.public_type and self.active):
            return public
        was_pure, state.pure = state.pure, True
        try:
            if self.stepped:
                with stepped_to_now(self, self.stepped):
                    offered = self._offered()
            else:
                offered = self._offered()
        finally:
            state.pure = was_pure
        try:
            return copied(offered)
        except ModelError as error:
            raise ModelError(f"the public state: {error}") from None

    def _offered(self) -> Any:
        if len(self.active) == 1:
            return self._offer(next(iter(self.active)))
        authors = self._authors()
        offers = {name: self._offer(name) for name in self.active if name in authors.values()}
        fields = {field: getattr(offers[name], field) for field, name in authors.items()}
        return _merged(self.model.public, fields)

    def _offer(self, resolution: str) -> Any:
        offered = self.active[resolution].hooks.publish(self.model.public)
        assert self.description.public_type
        if not isinstance(offered, expected := self.description.public_type.annotation):
            raise ModelError(
                f"`publish` of {resolution!r} must return a {expected.__name__}, not {offered!r:.80}"
            )
        return offered

    def _changed(self, one: Any, other: Any) -> list[str]:
        fields = self.description.public_fields
        return [field for field in fields if not equal(getattr(one, field), getattr(other, field))]

    def readopt(self, before: Any, *, authors: bool) -> None:
        """Tells each resolution of the fields that changed, unless it is their author."""
        if self.model.public is before or not self.active or (authors and len(self.active) == 1):
            return
        changed_by = {self.author_of(field) for field in self._changed(self.model.public, before)}
        for name, part in self.active.items():
            if changed_by - {name} if authors else changed_by:
                self._adopt(part, running=True)

    def _adopt(self, part: Node, *, running: bool) -> None:
        if not self.description.public_type:
            return
        public = copied(self.model.public)
        stepped = self._end_steps(part) if running else ()
        if isinstance(part, NetworkNode):
            nested = {node: node.model.public for node in part.walk() if isinstance(node, PublicStateNode)}
            part.edit(lambda: part.hooks.adopt(public), start=running)
            for node, before in nested.items():  # `adopt` may have replaced their public state
                if node.alive and node.entity is self:
                    node.readopt(before, authors=False)
        else:
            part.hooks.adopt(public)
        part.last_ns = self.state.tag[0]
        for model in stepped:
            if model.alive:
                model.plan()

    def _end_steps(self, part: Node) -> list[SteppedNode]:
        """Steps the stepped models of a resolution up to now, and returns them."""
        stepped = [node for node in part.walk() if isinstance(node, SteppedNode)] if self.stepped else []
        catch_up(self, stepped)
        return stepped


def _merged(public: Any, fields: Mapping[str, Any]) -> Any:
    """With fields from several authors, and with what `__post_init__` derives from them.

    A field that it converts, such as minutes to seconds, has been converted already. Such a field is
    known by changing again at a second construction.
    """
    merged = with_fields(public, fields)
    if hasattr(merged, "__post_init__"):
        with suppress(ValueError, TypeError):  # it needs an InitVar, or refuses what it converted twice
            once = dataclasses.replace(copied(merged))
            twice = dataclasses.replace(copied(once))
            steady = [name for name in fields if equal(getattr(once, name), getattr(twice, name))]
            return with_fields(merged, {name: getattr(once, name) for name in steady})
    return merged
