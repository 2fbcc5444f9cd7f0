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
from cotick.kernel.stage import Batch, Parcel, Stage
from cotick.model.network import Connection, End
from cotick.model.values import SCALARS, ValueType, plain
from cotick_protocol.frames import OrderKey
from cotick_protocol.time import Tag, successor

if TYPE_CHECKING:
    from cotick.kernel.network_node import NetworkNode
    from cotick.kernel.node import Node


class Stop:
    __slots__ = ("index",)

    index: int  # its place in its route

    def accept(self, batch: Batch, key: OrderKey, value: Any, given: ValueType | None) -> None:
        """`given` is the type that the value already has; None for plain data."""
        raise NotImplementedError


# Nodes describe a route lazily, as stops and further legs, so that deep nesting needs no deep stack.
Legs: TypeAlias = Iterator["Stop | Legs"]


Route: TypeAlias = tuple[Stop, ...]


def flatten(legs: Legs) -> Route:
    stops: list[Stop] = []
    unfinished = [legs]
    while unfinished:
        for leg in unfinished[-1]:
            if not isinstance(leg, Stop):
                unfinished.append(leg)
                break
            leg.index = len(stops)
            stops.append(leg)
        else:
            unfinished.pop()
    return tuple(stops)


def dispatch(batch: Batch, stops: Route, key: OrderKey, value: Any, given: ValueType | None) -> None:
    for stop in stops:
        stop.accept(batch, (*key, stop.index), value, given)


def enter(batch: Batch, node: Node, port: str, key: OrderKey, value: Any, given: ValueType | None) -> None:
    """Hands a value to one of a node's input ports."""
    routes = batch.stage.routes
    if (stops := routes.get((node, port))) is None:
        stops = routes[node, port] = flatten(node.route_in(port))
    dispatch(batch, stops, key, value, given)


@dataclass(slots=True)
class Inbox(Stop):
    node: Node
    port: str
    value_type: ValueType

    def accept(self, batch: Batch, key: OrderKey, value: Any, given: ValueType | None) -> None:
        wanted = self.value_type
        if type(value) not in wanted.scalars and (given is not wanted or not wanted.immutable):
            try:
                value = wanted.load(plain(value))
            except ModelError as error:
                raise blame(self.node.path, batch.tag, ModelError(f"port {self.port!r}: {error}")) from None
        if (bag := batch.bags.get(self.node)) is None:
            batch.bags[self.node] = [(key, self.port, value)]
        else:
            bag.append((key, self.port, value))


@dataclass(slots=True)
class Post(Stop):
    """An input port in another process."""

    node: Node
    port: str

    def accept(self, batch: Batch, key: OrderKey, value: Any, given: ValueType | None) -> None:
        node, data = self.node, value if type(value) in SCALARS else plain(value)
        batch.posts.setdefault(node.host, []).append((Parcel.EVENT, key, node.path, self.port, data))


@dataclass(slots=True)
class Tap(Stop):
    """An entity's output port, where the record is taken."""

    path: str
    port: str

    def accept(self, batch: Batch, key: OrderKey, value: Any, given: ValueType | None) -> None:
        batch.record(key, "event", self.path, self.path, {"port": self.port, "value": plain(value)})


@dataclass(slots=True)
class Hop(Stop):
    """A connection that translates or delays. Only the shard that runs its network may translate."""

    network: NetworkNode
    connection: Connection

    def accept(self, batch: Batch, key: OrderKey, value: Any, given: ValueType | None) -> None:
        network, (_, target, delay_ns, translate) = self.network, self.connection
        data = plain(value)
        if translate:
            if not network.local:
                batch.post(Parcel.TRANSLATE, key, network, self.connection, data)
                return
            if (data := self._translated(batch, translate, data)) is None:
                return
        if delay_ns:
            batch.defer(successor(batch.tag, delay_ns), Travelling(network, target, key, data))
        else:
            dispatch(batch, network.stops_at(target), key, data, None)

    def _translated(self, batch: Batch, method: str, data: Any) -> Any:
        network, stage = self.network, batch.stage
        was_pure, stage.pure = stage.pure, True
        try:
            value = network.port_at(self.connection.source).value_type.load(data)
            result = getattr(network.network, method)(value)
            if result is None:
                return None
            return plain(network.port_at(self.connection.target).value_type.conform(result))
        except MODEL_EXCEPTIONS as error:
            raise blame(network.path, batch.tag, error)  # noqa: B904
        finally:
            stage.pure = was_pure


@dataclass(slots=True, eq=False)
class Travelling:
    """An event on a delayed connection. It waits in the shard that put it there."""

    network: NetworkNode
    target: End
    key: OrderKey
    data: Any

    @property
    def path(self) -> str:
        return self.network.path

    def schedule(self, stage: Stage, tag: Tag) -> None:
        if self.network.alive:
            stage.agenda.add(tag, self)
            self.network.travelling[self] = tag

    def fire(self, batch: Batch) -> None:
        batch.arrived.append(self)
        dispatch(batch, self.network.stops_at(self.target), self.key, self.data, None)
