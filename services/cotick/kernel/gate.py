"""The ways between an entity's ports and its active resolutions, and those between the resolutions.

Invariant: the gate keeps the last value of each input, so that a resolution's signals have it from the start.
"""

from collections.abc import Iterable
from typing import Any

from cotick.errors import ModelError
from cotick.kernel import messages
from cotick.kernel.node import Node
from cotick.kernel.public_state import PublicStateNode
from cotick.kernel.routing import RouteParts, converted, dispatch, flatten
from cotick.kernel.state import PartitionState, PendingStep
from cotick.model.base import ports_of
from cotick.model.checks import spelled
from cotick.model.declaration import naming
from cotick.model.entity import Entity
from cotick.model.ports import (
    Bag,
    Input,
    Inputs,
    NotedInputs,
    Output,
    Signal,
    conversion_between,
    held_by,
    take_signals,
)
from cotick.values import copied
from cotick_protocol.frames import OrderKey
from cotick_protocol.messages import Message
from cotick_protocol.time import Tag


class GateNode(PublicStateNode):
    """`EntityNode` adds the switch."""

    reads_input: bool

    def __init__(self, state: PartitionState, parent: Node | None, name: str, model: Entity[Any]) -> None:
        super().__init__(state, parent, name, model)
        self.links: dict[tuple[str, str], list[tuple[str, str]]] = {}  # (resolution, port), output to inputs
        self.left: dict[Node, list[str]] = {}  # the last to leave, and the ports left to their outboxes
        # By port: when its last value came (None: before the start), with what order key, and the value.
        self.last_inputs: dict[str, tuple[Tag | None, OrderKey, Any]] = {}
        if self.description.signals:
            self.last_inputs = {port: (None, (), copied(value)) for port, value in held_by(model).items()}

    def _link(self) -> None:
        self.links = {}
        names = {id(part.model): name for name, part in self.active.items()}
        for source, target in self.hooks.connect_resolutions():
            if not (isinstance(source, Output) and isinstance(target, Input)):
                raise ModelError(
                    f"`connect_resolutions` yields (output, input), not ({source!r}, {target!r})"
                )
            if id(source.model) not in names or id(target.model) not in names:
                raise ModelError("`connect_resolutions` joins ports of the models in `self.active`")
            if not source.value_type.feeds(target.value_type):
                raise ModelError(f"cannot connect {source!r} to {target!r}: the types differ")
            with naming(f"cannot connect {source!r} to {target!r}"):
                conversion_between(source, target)
            ends = self.links.setdefault((names[id(source.model)], source.name), [])
            ends.append((names[id(target.model)], target.name))

    def _may_emit(self, resolution: str, port: str) -> bool:
        having = [name for name, part in self.active.items() if port in ports_of(part.model)]
        return resolution in (self._owners(port) or having[-1:])

    def route_in(self, port: str) -> RouteParts:
        """An entity of one resolution that decides nothing has no use for its gate."""
        is_needed = self.reads_input or self.description.signals or self.state.interceptors
        if len(self.description.resolutions) == 1 and not is_needed:
            for part in self.active.values():
                inner, outer = ports_of(part.model).get(port), ports_of(self.model)[port]
                if inner and inner.value_type is outer.value_type and inner.unit == outer.unit:
                    return part.route_in(port)
        return super().route_in(port)

    def route_from(self, part: Node, port: str) -> RouteParts:
        has_stayed = self.active.get(part.name) is part
        for name, target in self.links.get((part.name, port), ()) if has_stayed else ():
            ends = ports_of(part.model)[port], ports_of(self.active[name].model)[target]
            yield converted(self.active[name].route_in(target), *ends, self.path)
        if port in ports_of(self.model) and (
            self._may_emit(part.name, port) if has_stayed else port in self.left.get(part, ())
        ):
            ports = ports_of(self.model)
            yield converted(
                self.route_out(port), ports_of(part.model).get(port, ports[port]), ports[port], self.path
            )

    def receive(self, step: PendingStep, key: OrderKey, rest: tuple[str, ...], message: Message) -> None:
        step.put(self, (key, rest, message))

    def _pass_in(self, step: PendingStep, bag: Bag) -> list[str]:
        """Returns the ports that no active resolution has."""
        routes, last_inputs, untaken = self.state.routes, self.last_inputs, []
        for key, port, value in bag:
            if isinstance(port, str):
                if (route := routes.get((self, port))) is None:
                    route = routes[self, port] = flatten(self._route_inward(port))
                dispatch(step, route, key, value, ports_of(self.model)[port].value_type)
                if port == "x_res":
                    continue
                if (last := last_inputs.get(port)) is None or last[0] != step.tag or last[1] <= key:
                    last_inputs[port] = step.tag, key, value
                if not route and port not in self.description.signals:
                    untaken.append(port)
            else:
                self._pass_message(step, key, port, value)
        return untaken

    def _refuse_dropping(self, ports: Iterable[str], inputs: Inputs) -> None:
        for port in ports:
            if isinstance(inputs, NotedInputs) and port in inputs.looked_for:
                continue
            receivers = self._owners(port) or list(self.active)
            # A network may have the port and connect it to nothing, which is its own choice.
            if not any(
                port in self.description.ignored[name] or port in ports_of(self.active[name].model)
                for name in receivers
            ):
                raise ModelError(
                    f"input on {port!r} would be lost, since the resolution {spelled(receivers)!r} has no "
                    f'such port; give it one, or declare `@resolution(ignores="{port}")`'
                )

    def _route_inward(self, port: str) -> RouteParts:
        return (self._route_to(part, port) for part in self._takers_of(port))

    def _route_to(self, part: Node, port: str) -> RouteParts:
        return converted(
            part.route_in(port), ports_of(self.model)[port], ports_of(part.model)[port], self.path
        )

    def _takers_of(self, port: str) -> list[Node]:
        parts = (self.active[name] for name in self._owners(port) or self.active)
        return [part for part in parts if port in ports_of(part.model)]

    def _pass_message(
        self, step: PendingStep, key: OrderKey, rest: tuple[str, ...], message: Message
    ) -> None:
        if rest == messages.EVERYONE:
            for part in self.active.values():
                part.receive(step, key, rest, message)
            return
        parts = list(reversed(self.active.values()))
        takers = [part for part in parts if rest and part.knows(rest[0])]
        if not takers:
            claimants = [self.active[name] for name in reversed(self._owners("messages"))]
            takers = [part for part in claimants + parts if part.can_take(rest)]
        if takers:
            takers[0].receive(step, key, rest, message)
        elif not rest and self.reads_input:
            messages.note_delivery(step, key, self, message)
        else:
            messages.note_undeliverable(step, key, self, message)

    # Signals

    def _take_signals(self, bag: Bag) -> None:
        signals = self.description.signals
        take_signals(self.model, [(key, to, copied(value)) for key, to, value in bag if to in signals])

    def preset(self, bag: Bag) -> None:
        self.last_inputs |= {str(port): (None, key, value) for key, port, value in bag}
        if self.description.signals:
            self._take_signals(bag)

    def _receivers(self) -> list[tuple[str, Node]]:
        """Each input that has a last value, with each resolution that it goes to now."""
        return [(port, part) for port in self.last_inputs for part in self._takers_of(port)]

    def _preset(self, part: Node, receivers: list[tuple[str, Node]]) -> None:
        """Gives the last inputs to the signals within a resolution, with no transition."""
        ports = [port for port, receiver in receivers if receiver is part]
        if ports and any(node.description.signals or isinstance(node, GateNode) for node in part.walk()):
            self._end_steps(part)
            unseen = PendingStep(self.state)
            unseen.is_committed, unseen.skips_delays = False, True
            for port in ports:
                self._repeat(unseen, port, part)
            for node, bag in unseen.bags.items():
                node.preset(bag)

    def _resend_signals(self, step: PendingStep, receivers: list[tuple[str, Node]]) -> bool:
        """As events, for a plain input or a model that answers a change. Returns whether any went."""
        resent = [
            (port, part)
            for port, part in receivers
            if self.last_inputs[port][0]
            and any(isinstance(ports_of(model)[port], Signal) for model in (self.model, part.model))
        ]
        for port, part in resent:
            self._repeat(step, port, part)
        return bool(resent)

    def _repeat(self, step: PendingStep, port: str, part: Node) -> None:
        _, key, value = self.last_inputs[port]
        dispatch(step, flatten(self._route_to(part, port)), key, value, None)
