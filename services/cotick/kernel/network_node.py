"""A network while it runs: routes, the channel, notices, samples and changes of structure.

Invariants: a network above the entities is in every partition, with the same members and connections,
but its own code (`carry`, `translate`, `on_switch`, `measure`, `operate`) runs in one alone. Its
structure changes only when an instant settles, and reaches the other partitions as `Change`s.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from operator import itemgetter
from random import Random
from typing import Any

from cotick.errors import ModelError
from cotick.kernel import mail, notices, structure, tree
from cotick.kernel.failure import MODEL_EXCEPTIONS, blame
from cotick.kernel.node import AtomicNode, Node
from cotick.kernel.routing import DelayedLink, EventInFlight, Inbox, Post, Route, RouteParts, flatten
from cotick.kernel.state import PartitionState, PendingStep
from cotick.model.base import Model, overrides
from cotick.model.entity import Entity
from cotick.model.network import BOUNDARY, Composite, End, Network
from cotick.model.ports import Bag, Input, Output, Port, inputs_of
from cotick.model.proxy import seal, show
from cotick.values import plain
from cotick_protocol.frames import OrderKey, Sample
from cotick_protocol.messages import Message
from cotick_protocol.time import LAST_SECOND, Tag, to_nanoseconds


class NetworkNode(Node, runs=Network):
    network: Network
    notice_ports = ("x_nres", "y_nres")
    network_names: tuple[str, ...] = ()  # those that a `Switch` may select

    def __init__(self, state: PartitionState, parent: Node | None, name: str, model: Model) -> None:
        super().__init__(state, parent, name, model)
        self.home = self
        self.prefix = f"{self.path}/" if parent else ""
        self.children: dict[str, Node] = {}
        self.listeners: dict[str, Node] = {}
        self.in_flight: dict[EventInFlight, Tag] = {}
        self.mailbox: Bag = []
        self.next_sample: Tag | None = None
        self.in_channel: Message | None = None
        self.channel_stream: Random | None = None
        self.places_members: bool = self.entity is None and (parent is None or parent.home.places_members)

    @property
    def in_service(self) -> bool:
        """A resolution that has left still sees its outboxes off. A removed network is in no partition."""
        return self.alive or self.entity is not None

    def identity_of(self, child: str) -> tuple[str, str]:
        # The separators sort before any character of a name, so nesting does not disturb the order.
        return self.prefix + child, f"{self.rank}\1{child}"

    def parts(self) -> Iterable[Node]:
        return self.children.values()

    def knows(self, name: str) -> bool:
        return name in self.children or name in self.network._forwards

    def member(self, name: str) -> Node | None:
        """The member that answers to a name: its bearer, or the heir of a removed one."""
        while name not in self.children and name in self.network._forwards:
            name = self.network._forwards[name]
        return self.children.get(name)

    # Building

    def build(self) -> None:
        self.build_network()
        for name, model in self.network._members.items():
            self.attach(name, model)

    def make_network(self) -> Network:
        assert isinstance(self.model, Network)
        return self.model

    def build_network(self) -> None:
        network = self.network = self.make_network()
        network._context = self
        self.has_channel = overrides(network, Network, "carry")
        self.operates = overrides(network, Network, "operate", "perceive", "generate", "act")
        # Every partition builds this network, but only one draws from it later. So building has a stream..
        stream = self.stream
        if not self.entity:
            self.stream = self.new_stream("build")
        network.build()
        if not self.entity:
            self.stream = stream
            if self.state.amend:
                self.state.amend(self.path, network)
        network._built = True
        if not 0 <= network.min_transit_time < LAST_SECOND:
            raise ModelError(f"min_transit_time is a time of zero or more, not {network.min_transit_time}")
        # Fixed from here on, because no other partition would learn of a change.
        self.least_transit_ns = to_nanoseconds(network.min_transit_time)
        # Nothing stands between its members: no channel, no promise, and no entity's gate.
        self.delivers_by_hand = self.places_members and not (self.has_channel or self.least_transit_ns)

    def attach(self, name: str, model: Model) -> Node:
        if self.entity:
            node = tree.create(self, name, model)
        else:
            node = tree.create(self, name, seal(model))
            node.proxy, model._context = model, node
            if isinstance(node.model, Entity):
                show(model, mode=node.model.mode, public=node.model.public)
            elif isinstance(node.model, Composite):
                show(model, mode=(), public={}, properties={})
            node.placed = self.places_members and not (isinstance(node, NetworkNode) and node.places_members)
        self.seat(node)
        return node

    def seat(self, node: Node) -> None:
        self.children[node.name] = node
        if node.listens:
            self.listeners[node.name] = node

    def unseat(self, name: str) -> Node:
        self.listeners.pop(name, None)
        return self.children.pop(name)

    def start(self) -> None:
        self.network.start()
        self.ask_for_sample(self.state.tag[0])

    def retire(self) -> None:
        super().retire()
        self.ask_for_sample(None)
        for event, tag in self.in_flight.items():
            self.state.event_list.cancel(tag, event)

    # Events

    def port_at(self, end: End) -> Port[Any]:
        member, port = end
        return (self.children[member].model if member else self.network)._ports[port]

    def route_in(self, port: str) -> RouteParts:
        if not self.alive:
            return
        if not self.local and (self.placed or port in ("x_nres", notices.FROM_MEMBERS)):
            yield Post(self, port)
            return
        if port in ("x_nres", notices.FROM_MEMBERS):
            yield Inbox(self, port, Composite.x_nres.value_type)
        yield self._follow((BOUNDARY, port))

    def route_from(self, child: Node, port: str) -> RouteParts:
        if child.alive or (self.in_service and not self.alive):
            yield self._follow((child.name, port))
        if port == child.notice_ports[1]:
            yield notices.spread(self, child, port)

    def _follow(self, source: End) -> RouteParts:
        for connection in self.network._connections.get(source, ()):
            if connection.delay_ns or connection.translate:
                yield DelayedLink(self, connection)
            else:
                yield self._reach(connection.target)

    def _reach(self, target: End) -> RouteParts:
        name, port = target
        if name == BOUNDARY:
            if isinstance(self.model._ports.get(port), Output):
                yield self.route_out(port)
        elif (member := self.member(name)) and isinstance(member.model._ports.get(port), Input):
            yield member.route_in(port)

    def stops_at(self, target: End) -> Route:
        if (stops := self.state.routes.get((self, target))) is None:
            stops = self.state.routes[self, target] = flatten(self._reach(target))
        return stops

    def stops_of(self, port: Port[Any]) -> Route:
        member: object = getattr(port.model, "_context", None)
        if member is self and isinstance(port, Output):  # also of the network that a Coupled has just left
            return self.stops_at((BOUNDARY, port.name))
        if isinstance(port, Input) and isinstance(member, Node) and member.parent is self:
            replaced = self.children.get(member.name, member) is not member
            return () if replaced else self.stops_at((member.name, port.name))
        raise ModelError(f"cannot emit on {port!r}: it is no output of the network or input of a member")

    def in_transit(self, target: End) -> list[Any]:
        if not self.entity:
            raise ModelError("only a network inside an entity can see the events in transit")
        events = sorted(self.in_flight, key=lambda event: (self.in_flight[event], event.key))
        return [event.data for event in events if event.target == target]

    # Messages

    def receive(self, pending: PendingStep, key: OrderKey, rest: tuple[str, ...], message: Message) -> None:
        if self.placed and not self.local:
            self.post_message(pending, key, rest, message)
        elif rest and (member := self.children.get(rest[0]) or self.member(rest[0])):
            # A basic model that is a removed member's heir stands for that member's parts too.
            whole = member.name != rest[0] and isinstance(member, AtomicNode) and rest[1:] != mail.EVERYONE
            member.receive(pending, key, () if whole else rest[1:], message)
        elif rest == mail.EVERYONE:
            for member in self.children.values():
                if member.path != message.sender:
                    member.receive(pending, key, rest, message)
        elif not self.can_take(rest):
            mail.note_undeliverable(pending, key, self, message)
        elif not self.local:
            self.post_message(pending, key, rest, message)
        else:
            mail.note_delivery(pending, key, self, message)
            pending.put(self, (key, rest, message))

    def can_take(self, rest: tuple[str, ...]) -> bool:
        return self.operates and (not rest or self.entity is not None)

    def through_channel(self, message: Message) -> list[Message]:
        self.in_channel, self.channel_stream = message, None
        try:
            carried = self.network.carry(message)
            copies: list[Message] = [carried] if isinstance(carried, Message) else list(carried or ())
            if not all(isinstance(copy, Message) for copy in copies):
                raise ModelError(f"`carry` yields messages, not {copies!r:.80}")
            return copies
        except MODEL_EXCEPTIONS as error:
            raise blame(self.path, self.state.tag, error)  # noqa: B904
        finally:
            self.in_channel = None

    def random(self) -> Random:
        if (message := self.in_channel) is None:
            return super().random()
        if self.channel_stream is None:
            self.channel_stream = self.new_stream(
                message.sender, message.id, message.send_time, message.receiver
            )
        return self.channel_stream

    # Notices

    def step(self, pending: PendingStep, bag: Bag) -> None:
        bag.sort(key=itemgetter(0))
        for item in bag:
            if item[1] == notices.FROM_MEMBERS:
                self.emit(self.network.on_switch(item[2]) or ())
            elif item[1] != "x_nres":
                self.mailbox.append(item)
                self.ask_to_settle()
        if arrivals := [item for item in bag if item[1] == "x_nres"]:
            self.take_notices(arrivals)

    def take_notices(self, arrivals: Bag) -> None:
        notices.pass_inward(self, arrivals)

    def resolutions(self) -> list[str]:
        return [f"{name}.{own}" for name, child in self.children.items() for own in child.resolutions()]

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
        if self.reported:
            return self.reported.mode
        return tuple(f"{name}.{own}" for name, child in self.children.items() for own in child.mode())

    def sample(self) -> Sample:
        return self.reported or Sample(self.mode(), plain(self.network.properties))

    def ask_to_settle(self) -> None:
        self.state.settling.add((self.state.tag[0], 0), self)

    def ask_for_sample(self, earliest_ns: int | None) -> None:
        """Samples fall on multiples of the period, for the networks that have a use for them."""
        if self.next_sample:
            self.state.settling.cancel(self.next_sample, self)
        self.next_sample = None
        if earliest_ns is not None and self.network.period is not None and self._uses_samples():
            period_ns = to_nanoseconds(self.network.period)
            self.next_sample = (-(-earliest_ns // period_ns) * period_ns, 0)
            self.state.settling.add(self.next_sample, self)

    def _uses_samples(self) -> bool:
        if self.operates or overrides(self.network, Network, "measure"):
            return True
        connections = (connection for group in self.network._connections.values() for connection in group)
        looks = overrides(self.network, Network, "carry", "on_switch") or any(
            c.translate for c in connections
        )
        return looks and not self.entity and any(child.notice_ports[0] for child in self.children.values())

    def settle(self, pending: PendingStep) -> None:
        if not self.entity:
            self._refresh_proxies()
        periodic = self.next_sample == (pending.tag[0], 0)
        if periodic:
            self._measure(pending)
        if self.operates and (periodic or self.mailbox):
            self.operate(pending)
        if periodic:
            self.ask_for_sample(pending.tag[0] + 1)
        self.last_ns = pending.tag[0]

    def operate(self, pending: PendingStep) -> None:
        inputs, self.mailbox = inputs_of(self.mailbox), []
        edits = structure.editing(self, lambda: self.emit(self.network.operate(inputs) or ()))
        structure.announce(pending, self, structure.apply(self, edits))

    def _refresh_proxies(self) -> None:
        for child in self.children.values():
            try:
                if child.proxy and (sample := child.sample()):
                    if isinstance(child.model, Entity):
                        public = child.model._field_type("public").load(sample.public)
                        show(child.proxy, mode=sample.mode, public=public)
                    else:
                        show(child.proxy, mode=sample.mode, public=sample.public, properties=sample.public)
            except MODEL_EXCEPTIONS as error:
                raise blame(child.path, self.state.tag, error)  # noqa: B904

    def _measure(self, pending: PendingStep) -> None:
        if not overrides(self.network, Network, "measure"):
            return
        measured = plain(self.network.measure())
        if not isinstance(measured, Mapping):
            raise ModelError(f"`measure` returns the properties by name, not {measured!r:.80}")
        self.network.properties = dict(measured)
        if self.state.settings.record:
            for index, (name, value) in enumerate(measured.items()):
                key = (*pending.tag, self.rank, 0, index)
                pending.record(key, "property", self.path, self.path, {"name": name, "value": value})
