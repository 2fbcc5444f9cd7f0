"""The way of an event from a port to its targets.

Nesting is flattened: a route is the list of targets that an event reaches with no model code and no
delay in between. It is compiled when first used. Each target adds its index to the event's order key,
so the order of a bag is that of the couplings, wherever a process boundary cuts the route.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from cotick.errors import ModelError
from cotick.kernel.failure import blame
from cotick.kernel.state import Entry, Parcel, PendingStep
from cotick.model.ports import Port, conversion_between
from cotick.model.units import Conversion
from cotick.values import SCALARS, ValueType, copied, plain, recorded
from cotick_protocol.codec import to_json
from cotick_protocol.frames import OrderKey, Record


class RouteTarget:
    __slots__ = ("host", "index")

    index: int  # its place in its route
    host: str  # where the event is dealt with

    def accept(self, step: PendingStep, key: OrderKey, value: Any, given: ValueType | None) -> None:
        """`given` is the type that the value is known to have. The value is not this target's to keep."""
        raise NotImplementedError

    def unconverted(self) -> RouteTarget:
        return self


# Nodes describe a route lazily, as targets and further parts, so that deep nesting needs no deep stack.
RouteParts: TypeAlias = Iterator["RouteTarget | RouteParts"]

Route: TypeAlias = tuple[RouteTarget, ...]


def flatten(parts: RouteParts) -> Route:
    targets: list[RouteTarget] = []
    unfinished = [parts]
    while unfinished:
        for part in unfinished[-1]:
            if not isinstance(part, RouteTarget):
                unfinished.append(part)
                break
            part.index = len(targets)
            targets.append(part)
        else:
            unfinished.pop()
    return tuple(targets)


def dispatch(step: PendingStep, route: Route, key: OrderKey, value: Any, given: ValueType | None) -> None:
    for target in route:
        target.accept(step, (*key, target.index), value, given)


class Inbox(RouteTarget):
    """An input port in this process."""

    __slots__ = ("node", "port", "scalars", "value_type")

    def __init__(self, host: str, node: Entry, port: str, value_type: ValueType) -> None:
        self.host, self.node, self.port = host, node, port
        self.value_type, self.scalars = value_type, value_type.scalars

    def accept(self, step: PendingStep, key: OrderKey, value: Any, given: ValueType | None) -> None:
        if type(value) not in self.scalars:
            try:
                value = copied(value) if given is self.value_type else self.value_type.conform(value)
            except ModelError as error:
                raise blame(
                    self.node.culprit(), step.tag, ModelError(f"port {self.port!r}: {error}")
                ) from None
        if bag := step.bags.get(self.node):
            bag.append((key, self.port, value))
        else:
            step.bags[self.node] = [(key, self.port, value)]


class Converted(RouteTarget):
    """A target that is reached through a port with another unit."""

    __slots__ = ("conversion", "culprit", "target")

    def __init__(self, target: RouteTarget, conversion: Conversion, culprit: str) -> None:
        self.host, self.target, self.conversion, self.culprit = target.host, target, conversion, culprit

    def accept(self, step: PendingStep, key: OrderKey, value: Any, given: ValueType | None) -> None:
        try:
            value = self.conversion(value)
        except (ModelError, TypeError) as error:
            raise blame(self.culprit, step.tag, error) from None
        self.target.accept(step, key, value, None)

    def unconverted(self) -> RouteTarget:
        return self.target.unconverted()


def converted(parts: RouteParts, source: Port[Any], target: Port[Any], culprit: str) -> RouteParts:
    """The parts that lie behind `target`, for a value that comes from `source`."""
    if not (source.unit and (conversion := conversion_between(source, target))):
        return parts
    return (Converted(one, conversion, culprit) for one in flatten(parts))


class Post(RouteTarget):
    """An input port in another process."""

    __slots__ = ("encode", "path", "port")

    def __init__(self, host: str, path: str, port: str, encode: Callable[[Any], Any]) -> None:
        self.host, self.path, self.port, self.encode = host, path, port, encode

    def accept(self, step: PendingStep, key: OrderKey, value: Any, given: ValueType | None) -> None:
        encoded = value if type(value) in SCALARS else self.encode(value)
        parcel = (Parcel.EVENT, key, self.path, self.port, encoded)
        if post := step.posts.get(self.host):
            post.append(parcel)
        else:
            step.posts[self.host] = [parcel]


class Recorder(RouteTarget):
    """An entity's output port, where the record is taken."""

    __slots__ = ("_line", "is_watched", "path", "port")

    def __init__(self, host: str, path: str, port: str, *, is_watched: bool) -> None:
        self.host, self.path, self.port, self.is_watched = host, path, port, is_watched
        self._line = to_json({"kind": "event", "source": path, "port": port})[1:-1] + b',"value":'

    def accept(self, step: PendingStep, key: OrderKey, value: Any, given: ValueType | None) -> None:
        heading = step.last_heading if step.headed_tag is step.tag else step.heading()
        if type(value) is int:
            line = b"%b%b%d}" % (heading, self._line, value)
        else:
            line = b"%b%b%b}" % (heading, self._line, to_json(recorded(value)))
        detail = (self.port, plain(value)) if self.is_watched else None
        step.records.append(Record(key, line, "event", self.path, detail))
