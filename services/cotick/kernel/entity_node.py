"""An entity while it runs: the gate to its resolutions, the switch, and the public state.

Invariants: all input passes the gate, so `select` sees it first and the resolution entered gets it.
A switch happens only when every active resolution has finished the tag and published, and at most
once a tag. Between tags, each active resolution has adopted every field that it does not own.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from types import NoneType
from typing import Any

from cotick.errors import ModelError, suggestion
from cotick.kernel import mail, structure, tree
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node, step_all
from cotick.kernel.routing import RouteParts, enter
from cotick.kernel.state import PartitionState, PendingStep
from cotick.kernel.switch_controller import SwitchController
from cotick.model.agent import Deliberating
from cotick.model.base import Model, check_ports_join, overrides
from cotick.model.checks import NotConservedError, first_difference, leaves
from cotick.model.entity import Entity, Resolution
from cotick.model.ports import NO_INPUTS, Bag, Input, Inputs, Output, inputs_of
from cotick.values import plain
from cotick_protocol.frames import OrderKey, Sample
from cotick_protocol.messages import Message, Switched
from cotick_protocol.time import Tag, successor


class EntityNode(Node, runs=Entity):
    model: Entity[Any]
    notice_ports = ("x_res", "y_res")

    def __init__(self, state: PartitionState, parent: Node | None, name: str, model: Model) -> None:
        super().__init__(state, parent, name, model)
        state.has_entities = True
        self.active: dict[str, Node] = {}  # coarse to fine
        self.waiting: dict[Node, Bag] = {}  # its parts that take part in this tag
        self.links: dict[tuple[Node, str], list[tuple[Node, str]]] = {}
        self.left: dict[Node, list[str]] = {}  # the last to leave, and the ports left to their outboxes
        self.switched_at: Tag | None = None
        self.select_at: Tag | None = None  # a `select` that had to wait for the next microstep
        self.controller = SwitchController(self) if self.model.switching else None
        self.selects = overrides(model, Entity, "select") or bool(self.controller)
        self.deliberates = overrides(model, Deliberating, "perceive", "generate", "act")

    @property
    def listens(self) -> bool:
        if self.model.switching and self.model.switching.leader:
            return True
        return overrides(self.model, Entity, "select") if self.model.listens is None else self.model.listens

    def identity_of(self, child: str) -> tuple[str, str]:
        return self.path, f"{self.rank}\0{child}"

    def entity_of_children(self) -> EntityNode:
        return self

    def parts(self) -> Iterable[Node]:
        return self.active.values()

    def knows(self, name: str) -> bool:
        return any(part.knows(name) for part in self.active.values())

    def mode(self) -> tuple[str, ...]:
        return self.reported.mode if self.reported else self.model.mode

    def sample(self) -> Sample:
        return self.reported or Sample(self.model.mode, plain(self._published()))

    def check_switch(self, mode: tuple[str, ...]) -> None:
        self.model._checked_mode(mode)

    def resolutions(self) -> list[str]:
        return list(self.model._resolutions)

    def saved_fields(self) -> dict[str, Any]:
        fields = {**super().saved_fields(), "public": self.sample().public}
        del fields["tolerances"], fields["stray_limits"]  # they judge a run, and are no part of its result
        if not self.model.switching:
            del fields["switching"]
        return fields

    def build(self) -> None:
        if self.controller and self.model.switching:
            self.controller.meet_leader(self.model.switching)

    # One tag

    def start(self) -> None:
        self.model.start()
        self._activate(self.model._checked_mode(self.model.mode))
        if self.deliberates and self.model.period is not None:
            self.hold(self.model.period)
        if self.controller:
            self.select_again(successor(self.state.tag))
        self._ask_for_state_record()

    def step(self, pending: PendingStep, bag: Bag) -> None:
        inputs = inputs_of(bag) if bag else NO_INPUTS
        before = self.model.public
        if bag or self.select_at == pending.tag:
            self._follow_selection(pending, inputs)
        self._pass_in(pending, bag)
        self._finish_parts(pending)
        if self.deliberates and (bag or self.deadline == pending.tag):
            self._deliberate(pending, inputs)
        if self.selects and self.model.public != before:
            if self.switched_at == pending.tag:
                self.select_again(successor(pending.tag))
            else:
                self._follow_selection(pending, NO_INPUTS)
        self.last_ns = pending.tag[0]
        self._ask_for_state_record()

    def _finish_parts(self, pending: PendingStep) -> None:
        step_all(pending, self)
        before, self.model.public = self.model.public, self._published()
        self._readopt(before, authors=True)

    def _deliberate(self, pending: PendingStep, inputs: Inputs) -> None:
        if self.deadline == pending.tag and self.model.period is not None:
            self.hold(self.model.period)
        before = self.model.public
        self.model._cycle(inputs)
        self._present_mode()
        self._readopt(before, authors=False)

    # The public state

    def _owners(self, name: str) -> list[str]:
        claims = self.model._resolutions
        return [resolution for resolution in self.active if name in claims[resolution]]

    def _author(self, field: str) -> str:
        return (self._owners(field) or list(self.active))[-1]

    def is_author(self, resolution: str, field: str) -> bool:
        if field not in (fields := self.model._public_fields()):
            raise ModelError(f"{self.path} has no public field {field!r}; {suggestion(field, fields)}")
        return self._author(field) == resolution

    def _published(self) -> Any:
        public = self.model.public
        if self.model._public_type is NoneType or not self.active:
            return public
        was_pure, self.state.pure = self.state.pure, True
        try:
            if len(self.active) == 1:
                return self._offer(next(iter(self.active)))
            authors = {field: self._author(field) for field in self.model._public_fields()}
            offers = {name: self._offer(name) for name in self.active if name in authors.values()}
            return dataclasses.replace(
                public, **{field: getattr(offers[name], field) for field, name in authors.items()}
            )
        finally:
            self.state.pure = was_pure

    def _offer(self, resolution: str) -> Any:
        offered = self.model._active[resolution].publish(self.model.public)
        if not isinstance(offered, self.model._public_type):
            expected = self.model._public_type.__name__
            raise ModelError(f"`publish` of {resolution!r} must return a {expected}, not {offered!r:.80}")
        return offered

    def _readopt(self, before: Any, *, authors: bool) -> None:
        """Tells each resolution of the fields that changed, unless it is their author."""
        public = self.model.public
        if public is before or (authors and len(self.active) == 1):
            return
        changed = [
            field for field in self.model._public_fields() if getattr(public, field) != getattr(before, field)
        ]
        for name, part in self.active.items():
            if any(not authors or self._author(field) != name for field in changed):
                self._adopt(part, running=True)

    def _adopt(self, part: Node, *, running: bool) -> None:
        if self.model._public_type is NoneType:
            return
        assert isinstance(part.model, Resolution)
        adopt = part.model.adopt
        if isinstance(part, NetworkNode):
            nested = {node: node.model.public for node in part.walk() if isinstance(node, EntityNode)}
            structure.apply(part, structure.editing(part, lambda: adopt(self.model.public)), start=running)
            for node, before in nested.items():  # `adopt` may have replaced their public state
                if node.alive and node.entity is self:
                    node._readopt(before, authors=False)
        else:
            adopt(self.model.public)
        part.last_ns = self.state.tag[0]

    def _ask_for_state_record(self) -> None:
        settings = self.state.settings
        if settings.record and self.entity is None:
            periods = -(-self.state.tag[0] // settings.state_period_ns)
            self.state.settling.add((periods * settings.state_period_ns, 0), self)

    def settle(self, pending: PendingStep) -> None:
        state = self.sample()._asdict()
        holders = [*self.model._active.values(), self.model]  # in the order in which rules are tried
        if rules := [rule for one in holders if isinstance(one, Deliberating) for rule in one.rules]:
            state["rules"] = plain(rules)
        pending.record((*pending.tag, self.rank), "state", self.path, self.path, state)

    # The switch

    def _present_mode(self) -> tuple[str, ...]:
        if self.model.mode != tuple(self.active):
            raise ModelError("`mode` cannot be assigned while running; return the mode wanted from `select`")
        return self.model.mode

    def select_again(self, tag: Tag) -> None:
        if self.select_at != tag:
            self.select_at = tag
            self.state.event_list.add(tag, _Reselect(self))

    def _follow_selection(self, pending: PendingStep, inputs: Inputs) -> None:
        if self.controller and self.model.switching:
            inputs = self.controller.with_command(self.model.switching, inputs)
        wanted = self.model.select(inputs)
        old = self._present_mode()
        if wanted is not None and (new := self.model._checked_mode(wanted)) != old:
            self.switch(pending, new)

    def switch(self, pending: PendingStep, new: tuple[str, ...]) -> None:
        old = self.model.mode
        self._finish_parts(pending)
        self._empty_mailboxes(pending, [part for name, part in self.active.items() if name not in new])
        self.switched_at = pending.tag
        self.left = {
            part: [port for port in self.model._ports if self._may_emit(name, port)]
            for name, part in self.active.items()
            if name not in new
        }
        for part in self.left:
            tree.tear_down(part)
        self._activate(new)
        pending.record(
            (*pending.tag, self.rank), "resolution", self.path, self.path, {"old": old, "new": new}
        )
        self.emit([self.model.y_res(Switched(self.path, old, new))])
        self._conserve(old, new)

    def _conserve(self, old: tuple[str, ...], new: tuple[str, ...]) -> None:
        before, after = self.model.public, self._published()
        if after == before:
            return
        # One that stays may have moved on while the fields that it now takes over stood still.
        fields = self.model._public_fields()
        moved = [field for field in fields if getattr(after, field) != getattr(before, field)]
        for name in old:
            if name in map(self._author, moved):
                self._adopt(self.active[name], running=True)
        if lost := first_difference(leaves(before), leaves(self._published()), self.model.tolerances):
            raise NotConservedError(old, new, lost)

    def _empty_mailboxes(self, pending: PendingStep, leaving: list[Node]) -> None:
        """A network reads its messages when the instant settles, which one that leaves will not see."""
        unread = [
            node for part in leaving for node in part.walk() if isinstance(node, NetworkNode) and node.mailbox
        ]
        for network in reversed(unread):
            if network.alive and network.entity:
                network.operate(pending)
                if network.entity is not self:
                    pending.wake(network.entity)
                self._finish_parts(pending)

    def _activate(self, mode: tuple[str, ...]) -> None:
        self.model.mode = mode
        staying = self.active
        self.active = {name: staying.get(name) or self._build(name) for name in mode}
        self.model._active = {name: part.model for name, part in self.active.items()}
        for name, part in self.active.items():
            if name not in staying:
                self._adopt(part, running=False)
                tree.start(part)
        self._link()
        self.state.routes.clear()

    def _build(self, name: str) -> Node:
        model = getattr(self.model, name)()
        if not isinstance(model, Model) or isinstance(model, Entity) or model._is_taken:
            raise ModelError(f"{name!r} must return a new Atomic, Network or Coupled, not {model!r:.80}")
        if self.model._public_type is not NoneType and not isinstance(model, Resolution):
            public = self.model._public_type.__name__
            raise ModelError(f"{type(model).__name__} must also be a Resolution[{public}]")
        check_ports_join(self.model, model)
        part = tree.create(self, name, model)
        tree.build(part)
        return part

    def _link(self) -> None:
        self.links = {}
        parts = {id(part.model): part for part in self.active.values()}
        for source, target in self.model.connect_resolutions():
            if not (isinstance(source, Output) and isinstance(target, Input)):
                raise ModelError(
                    f"`connect_resolutions` yields (output, input), not ({source!r}, {target!r})"
                )
            if id(source.model) not in parts or id(target.model) not in parts:
                raise ModelError("`connect_resolutions` joins ports of the models in `self.active`")
            if not source.value_type.feeds(target.value_type):
                raise ModelError(f"cannot connect {source!r} to {target!r}: the types differ")
            ends = self.links.setdefault((parts[id(source.model)], source.name), [])
            ends.append((parts[id(target.model)], target.name))

    # The gate

    def _may_emit(self, resolution: str, port: str) -> bool:
        having = [name for name, part in self.active.items() if port in part.model._ports]
        return resolution in (self._owners(port) or having[-1:])

    def route_from(self, child: Node, port: str) -> RouteParts:
        for part, target in self.links.get((child, port), ()):
            yield part.route_in(target)
        if port in self.model._ports:
            stayed = self.active.get(child.name) is child
            if self._may_emit(child.name, port) if stayed else port in self.left.get(child, ()):
                yield self.route_out(port)

    def receive(self, pending: PendingStep, key: OrderKey, rest: tuple[str, ...], message: Message) -> None:
        if self.local:
            pending.put(self, (key, rest, message))
        else:
            self.post_message(pending, key, rest, message)

    def _pass_in(self, pending: PendingStep, bag: Bag) -> None:
        for key, port, value in bag:
            if isinstance(port, str):
                given = self.model._ports[port].value_type
                for name in self._owners(port) or self.active:
                    if port in self.active[name].model._ports:
                        enter(pending, self.active[name], port, key, value, given)
            else:
                self._pass_message(pending, key, port, value)

    def _pass_message(
        self, pending: PendingStep, key: OrderKey, rest: tuple[str, ...], message: Message
    ) -> None:
        if rest == mail.EVERYONE:
            for part in self.active.values():
                part.receive(pending, key, rest, message)
            return
        parts = list(reversed(self.active.values()))
        takers = [part for part in parts if rest and part.knows(rest[0])]
        if not takers:
            claimants = [self.active[name] for name in reversed(self._owners("messages"))]
            takers = [part for part in claimants + parts if part.can_take(rest)]
        if takers:
            takers[0].receive(pending, key, rest, message)
        elif not rest and (self.selects or self.deliberates):
            mail.note_delivery(pending, key, self, message)
        else:
            mail.note_undeliverable(pending, key, self, message)


@dataclasses.dataclass(eq=False)
class _Reselect:
    entity: EntityNode

    @property
    def path(self) -> str:
        return self.entity.path

    def fire(self, pending: PendingStep) -> None:
        if self.entity.alive:
            pending.wake(self.entity)
