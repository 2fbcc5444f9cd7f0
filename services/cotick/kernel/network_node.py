"""A network while it runs: its routes, its messages, its notices, and the end of an instant.

Invariant: a network above the entities is in every partition, but its own code (`carry`, `translate`,
`on_switch`, `measure`, `operate`) runs in the coordinator's alone. The others post to that one.
"""

from collections.abc import Iterator, Mapping
from operator import itemgetter
from typing import Any, Final

from cotick.errors import ModelError
from cotick.kernel import couplings, messages, notices
from cotick.kernel.counters import Streams
from cotick.kernel.failure import Blaming
from cotick.kernel.iteration import LoopLink
from cotick.kernel.node import Node
from cotick.kernel.routing import Inbox, Post, Route, RouteParts
from cotick.kernel.state import Parcel, PartitionState, PendingStep
from cotick.kernel.structure import ParentNode
from cotick.model.atomic import Atomic
from cotick.model.base import context_of
from cotick.model.entity import Entity
from cotick.model.network import Composite
from cotick.model.ports import Bag, Input, Inputs, Output, Port
from cotick.model.proxy import show
from cotick.model.topology import BOUNDARY, End
from cotick.values import copied, encode, recorded
from cotick_protocol.frames import OrderKey, Sample
from cotick_protocol.messages import Message
from cotick_protocol.time import to_nanoseconds

_NOTICE_INPUTS: Final = ("x_nres", notices.FROM_MEMBERS)


class NetworkNode(ParentNode):
    notice_ports = ("x_nres", "y_nres")

    def __init__(self, state: PartitionState, parent: Node | None, name: str, model: Any) -> None:
        super().__init__(state, parent, name, model)
        self.mailbox: Bag = []
        self.next_sample_ns: int | None = None

    def start(self) -> None:
        self.network_hooks.start()
        self._ask_for_sample(self.state.tag[0])

    def retire(self) -> None:
        super().retire()
        self._ask_for_sample(None)
        for event in list(self.in_flight):
            event.cancel()

    def open_streams(self) -> Streams:
        if (message := self.channel.carrying) is None:
            return super().open_streams()
        key = message.sender, message.id, message.send_time, message.receiver
        self.streams = self.streams or self.new_streams(*key)
        return self.streams

    # Events

    def route_in(self, port: str) -> RouteParts:
        if not self.alive:
            return
        if port in _NOTICE_INPUTS:
            if not self.local:
                yield Post(self.host, self.path, port, encode)
                return
            yield Inbox(self.host, self, port, Composite.x_nres.value_type)
        yield couplings.follow(self, (BOUNDARY, port))

    def recorder_of(self, port: str) -> None:
        """The events of its members are recorded where they leave those."""

    def route_from(self, part: Node, port: str) -> RouteParts:
        if part.alive or (self.channel.in_service and not self.alive):
            iterates = part.name in self.loops and port != part.notice_ports[1]
            yield LoopLink(self, (part.name, port)) if iterates else couplings.follow(self, (part.name, port))
        if port == part.notice_ports[1]:
            yield notices.spread(self, part, port)

    def route_of(self, port: Port[Any]) -> Route:
        member = context_of(port.model)
        if member is self and isinstance(port, Output):  # also of the network that a Coupled has just left
            return couplings.route_to(self, (BOUNDARY, port.name))
        if isinstance(port, Input) and isinstance(member, Node) and member.parent is self:
            is_replaced = self.children.get(member.name, member) is not member
            return () if is_replaced else couplings.route_to(self, (member.name, port.name))
        raise ModelError(f"cannot emit on {port!r}: it is no output of the network or input of a member")

    def in_transit(self, target: End) -> list[Any]:
        if not self.entity:
            raise ModelError("only a network inside an entity can see the events in transit")
        events = [event for event in self.in_flight if event.target == target]
        events.sort(key=lambda event: (self.in_flight[event][0], event.key))
        return [event.value for event in events]

    # Messages

    def receive(self, step: PendingStep, key: OrderKey, rest: tuple[str, ...], message: Message) -> None:
        if rest and (member := self.children.get(rest[0]) or self.member(rest[0])):
            # A basic model that is a removed member's heir stands for that member's parts too.
            whole = (
                member.name != rest[0] and isinstance(member.model, Atomic) and rest[1:] != messages.EVERYONE
            )
            member.receive(step, key, () if whole else rest[1:], message)
        elif rest == messages.EVERYONE:
            for member in self.children.values():
                if member.path != message.sender:
                    member.receive(step, key, rest, messages.copy_for(message.receiver, message))
        elif not self.can_take(rest):
            messages.note_undeliverable(step, key, self, message)
        elif not self.local:
            step.post(self.host, (Parcel.MESSAGE, key, self.path, rest, messages.encoded(message)))
        else:
            messages.note_delivery(step, key, self, message)
            step.put(self, (key, rest, message))

    def can_take(self, rest: tuple[str, ...]) -> bool:
        return self.operates and (not rest or self.entity is not None)

    # Notices

    def step(self, step: PendingStep, bag: Bag | None) -> None:
        bag = sorted(bag or (), key=itemgetter(0))
        for item in bag:
            if item[1] == notices.FROM_MEMBERS:
                self.emit(self.network_hooks.on_switch(item[2]) or ())
            elif item[1] != "x_nres":
                self.mailbox.append(item)
                self.ask_to_settle()
        if arrivals := [item for item in bag if item[1] == "x_nres"]:
            self.take_notices(arrivals)
        self.check_fields()

    def take_notices(self, arrivals: Bag) -> None:
        notices.pass_inward(self, arrivals)

    def resolutions(self) -> list[str]:
        return [f"{name}.{own}" for name, child in self.sampled.items() for own in child.resolutions()]

    def answers_to(self, resolution: str, *, trusting: bool) -> bool:
        if resolution in self.network_names or (trusting and self.network_names):
            return True
        return bool(notices.share_out(self, (resolution,), lenient=True, trusting=trusting))

    def check_switch(self, mode: tuple[str, ...]) -> None:
        if set(mode).isdisjoint(self.network_names):  # another network's members are not known yet
            for member, share in notices.share_out(self, mode, lenient=False, trusting=False).items():
                member.check_switch(tuple(share))

    # The end of an instant

    def mode(self) -> tuple[str, ...]:
        return tuple(f"{name}.{own}" for name, child in self.sampled.items() for own in child.mode())

    def sample(self) -> Sample:
        return Sample(self.mode(), self.network.properties)

    def sampled_entities(self) -> Iterator[Node]:
        """Those that its next sample looks at, wherever they run."""
        members = list(self.sampled.values())
        for member in members:  # it grows as it is walked
            if member.placed:
                yield member
            elif isinstance(member, ParentNode):
                members += member.sampled.values()

    def ask_to_settle(self) -> None:
        self.state.settling.bucket_at(self.state.tag[0])[self] = None

    def _ask_for_sample(self, earliest_ns: int | None) -> None:
        if self.next_sample_ns is not None:
            self.state.settling.instants.get(self.next_sample_ns, {}).pop(self, None)
        self.next_sample_ns = None if earliest_ns is None else self.sample_from(earliest_ns)
        if self.next_sample_ns is not None:
            self.state.settling.bucket_at(self.next_sample_ns)[self] = None

    def sample_from(self, earliest_ns: int) -> int | None:
        """Samples fall on multiples of the period, for the networks that have a use for them."""
        if self.network.period is None or not self._uses_samples():
            return None
        return earliest_ns + -earliest_ns % to_nanoseconds(self.network.period)

    @property
    def only_measures(self) -> bool:
        """Its next settling cannot reach a member, so a host need not wait for it."""
        return not self.operates

    def _uses_samples(self) -> bool:
        if self.operates or "measure" in self.overridden:
            return True
        looks = self.channel.carry or "on_switch" in self.overridden or self.topology.translations
        return bool(looks and self.sampled and not self.entity)

    def settle(self, step: PendingStep) -> None:
        if not self.entity:
            self._refresh_proxies()
        is_periodic = self.next_sample_ns == step.tag[0]
        if is_periodic and "measure" in self.overridden:
            period = self.network.period
            self._measure()
            if self.network.period not in (period, None) and self.places_members and not self.operates:
                raise ModelError("`measure` cannot change `period`; do that in `operate`, which runs next")
            self._record_properties(step)
        if self.operates and (is_periodic or self.mailbox):
            self.operate(step)
        if is_periodic:
            self._ask_for_sample(step.tag[0] + 1)
        self.last_ns = step.tag[0]
        self.check_fields()

    def operate(self, step: PendingStep) -> None:
        inputs, self.mailbox = Inputs(self.mailbox), []
        self.announce(step, self.edit(lambda: self.emit(self.network_hooks.operate(inputs) or ())))

    def _refresh_proxies(self) -> None:
        for child in self.sampled.values():
            assert child.proxy is not None
            with Blaming(child.path, self.state.tag):
                mode, public = child.sample()
                if not isinstance(child.model, Entity):
                    show(child.proxy, mode=mode, public=copied(public), properties=copied(public))
                elif public_type := child.description.public_type:
                    show(child.proxy, mode=mode, public=public_type.conform(public))
                else:
                    show(child.proxy, mode=mode)

    def is_between_measurements(self, time_ns: int) -> bool:
        period = self.network.period
        return "measure" in self.overridden and period is not None and time_ns % to_nanoseconds(period) != 0

    def measure_at_end(self) -> None:
        self._refresh_proxies()
        self._measure()

    def _measure(self) -> None:
        measured = self.network_hooks.measure()
        if not isinstance(measured, Mapping):
            raise ModelError(f"`measure` returns the properties by name, not {measured!r:.80}")
        self.network.properties = copied(dict(measured))

    def _record_properties(self, step: PendingStep) -> None:
        for index, (name, value) in enumerate(self.network.properties.items() if step.recording else ()):
            fields = {"name": recorded(name), "value": recorded(value)}
            step.record((*step.tag, self.rank, 0, index), "property", self.path, self.path, fields)
