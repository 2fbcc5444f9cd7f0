"""The way of an event from a port to its stops.

Nesting is flattened: a route is the list of stops that an event reaches with no model code and no
delay in between. It is worked out when first used. Each leg adds its index to the event's order
key, so the order of a bag is that of the connections, wherever a process boundary cuts the route.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from cotick.errors import ModelError
from cotick.kernel.failure import MODEL_EXCEPTIONS, blame
from cotick.kernel.state import Parcel, PartitionState, PendingStep
from cotick.model.network import Coupling, End
from cotick.values import SCALARS, ValueType, plain
from cotick_protocol.frames import OrderKey
from cotick_protocol.time import Tag, successor

if TYPE_CHECKING:
    from cotick.kernel.network_node import NetworkNode
    from cotick.kernel.node import Node


class RouteTarget:
    __slots__ = ("index",)

    index: int  # its place in its route

    def accept(self, pending: PendingStep, key: OrderKey, value: Any, given: ValueType | None) -> None:
        """`given` is the type that the value already has; None for plain data."""
        raise NotImplementedError


# Nodes describe a route lazily, as stops and further legs, so that deep nesting needs no deep stack.
RouteParts: TypeAlias = Iterator["RouteTarget | RouteParts"]


Route: TypeAlias = tuple[RouteTarget, ...]


def flatten(legs: RouteParts) -> Route:
    stops: list[RouteTarget] = []
    unfinished = [legs]
    while unfinished:
        for leg in unfinished[-1]:
            if not isinstance(leg, RouteTarget):
                unfinished.append(leg)
                break
            leg.index = len(stops)
            stops.append(leg)
        else:
            unfinished.pop()
    return tuple(stops)


def dispatch(pending: PendingStep, stops: Route, key: OrderKey, value: Any, given: ValueType | None) -> None:
    for stop in stops:
        stop.accept(pending, (*key, stop.index), value, given)


def enter(
    pending: PendingStep, node: Node, port: str, key: OrderKey, value: Any, given: ValueType | None
) -> None:
    """Hands a value to one of a node's input ports."""
    routes = pending.state.routes
    if (stops := routes.get((node, port))) is None:
        stops = routes[node, port] = flatten(node.route_in(port))
    dispatch(pending, stops, key, value, given)


@dataclass(slots=True)
class Inbox(RouteTarget):
    node: Node
    port: str
    value_type: ValueType

    def accept(self, pending: PendingStep, key: OrderKey, value: Any, given: ValueType | None) -> None:
        wanted = self.value_type
        if type(value) not in wanted.scalars and (given is not wanted or not wanted.immutable):
            try:
                value = wanted.load(plain(value))
            except ModelError as error:
                raise blame(self.node.path, pending.tag, ModelError(f"port {self.port!r}: {error}")) from None
        if (bag := pending.bags.get(self.node)) is None:
            pending.bags[self.node] = [(key, self.port, value)]
        else:
            bag.append((key, self.port, value))


@dataclass(slots=True)
class Post(RouteTarget):
    """An input port in another process."""

    node: Node
    port: str

    def accept(self, pending: PendingStep, key: OrderKey, value: Any, given: ValueType | None) -> None:
        node, data = self.node, value if type(value) in SCALARS else plain(value)
        pending.posts.setdefault(node.host, []).append((Parcel.EVENT, key, node.path, self.port, data))


@dataclass(slots=True)
class Recorder(RouteTarget):
    """An entity's output port, where the record is taken."""

    path: str
    port: str

    def accept(self, pending: PendingStep, key: OrderKey, value: Any, given: ValueType | None) -> None:
        pending.record(key, "event", self.path, self.path, {"port": self.port, "value": plain(value)})


@dataclass(slots=True)
class DelayedLink(RouteTarget):
    """A connection that translates or delays. Only the partition that runs its network may translate."""

    network: NetworkNode
    connection: Coupling

    def accept(self, pending: PendingStep, key: OrderKey, value: Any, given: ValueType | None) -> None:
        network, (_, target, delay_ns, translate) = self.network, self.connection
        data = plain(value)
        if translate:
            if not network.local:
                pending.post(Parcel.TRANSLATE, key, network, self.connection, data)
                return
            if (data := self._translated(pending, translate, data)) is None:
                return
        if delay_ns:
            pending.defer(successor(pending.tag, delay_ns), EventInFlight(network, target, key, data))
        else:
            dispatch(pending, network.stops_at(target), key, data, None)

    def _translated(self, pending: PendingStep, method: str, data: Any) -> Any:
        network, state = self.network, pending.state
        was_pure, state.pure = state.pure, True
        try:
            value = network.port_at(self.connection.source).value_type.load(data)
            result = getattr(network.network, method)(value)
            if result is None:
                return None
            return plain(network.port_at(self.connection.target).value_type.conform(result))
        except MODEL_EXCEPTIONS as error:
            raise blame(network.path, pending.tag, error)  # noqa: B904
        finally:
            state.pure = was_pure


@dataclass(slots=True, eq=False)
class EventInFlight:
    """An event on a delayed connection. It waits in the partition that put it there."""

    network: NetworkNode
    target: End
    key: OrderKey
    data: Any

    @property
    def path(self) -> str:
        return self.network.path

    def schedule(self, state: PartitionState, tag: Tag) -> None:
        if self.network.alive:
            state.event_list.add(tag, self)
            self.network.in_flight[self] = tag

    def fire(self, pending: PendingStep) -> None:
        pending.arrived.append(self)
        dispatch(pending, self.network.stops_at(self.target), self.key, self.data, None)
