"""The state that a partition's nodes share, and the pending step in which one tag's work is gathered.

Invariant: until a pending step is committed it is the only thing written to. So a partition can promise its
output ahead of time, and throw the promise away if input comes first.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final, Protocol, TypeAlias

from cotick.kernel.event_list import EventList
from cotick.kernel.failure import ModelFailedError
from cotick.kernel.placement import COORDINATOR, Placement
from cotick.model.metrics import Readings
from cotick.model.network import Network
from cotick.model.ports import Bag, Item, Port
from cotick_protocol.codec import to_json
from cotick_protocol.frames import Change, OrderKey, Record, Settings
from cotick_protocol.time import BEFORE_START, Tag, to_seconds

if TYPE_CHECKING:
    from cotick.kernel.network_node import NetworkNode
    from cotick.kernel.node import Node
    from cotick.kernel.routing import EventInFlight, Route

OUTSIDE: Final = "\0"  # the rank of outside input, which comes before any member's

# A scenario's say in a network above the entities: called with its path, right after its `build`.
Amendment: TypeAlias = Callable[[str, Network], None]


class Parcel:
    """What one partition hands to another: (parcel, order key, path of a node, detail, plain value).

    These are plain numbers, since looking up a member of an Enum costs as much as delivering an event.
    """

    EVENT: Final = 0  # for the input port `detail`
    TRANSLATE: Final = 1  # for the network's connection `detail`
    CARRY: Final = 2  # a message for the network's channel
    MESSAGE: Final = 3  # due now, with `detail` of its path still to walk
    OUTPUT: Final = 4  # all that a model in another language emits at this tag, not yet routed
    IN_FLIGHT: Final = 5  # a message, handed over before it is due at the tag `detail`
    TRAVELLING: Final = 6  # likewise an event on a network's delayed connection; `detail` is (tag, target)


class Due(Protocol):
    """An entry of the event list."""

    @property
    def path(self) -> str:
        """The model that is named if firing fails."""

    def fire(self, pending: PendingStep) -> None: ...


class Deferred(Protocol):
    def schedule(self, state: PartitionState, tag: Tag) -> None: ...


class Routes(dict[object, "Route"]):
    """Those worked out since the structure last changed. An output port holds its own, to save a look-up."""

    def __init__(self) -> None:
        self._ports: list[Port[Any]] = []

    def lend(self, port: Port[Any], route: Route) -> None:
        port._route = route
        self._ports.append(port)

    def clear(self) -> None:
        super().clear()
        while self._ports:
            self._ports.pop()._route = None


class PartitionState:
    root: NetworkNode

    def __init__(self, settings: Settings, amend: Amendment | None) -> None:
        self.settings = settings
        self.amend = amend
        self.on_create: Callable[[Node], None] | None = None  # shown each new node, before it is built
        self.watched: frozenset[tuple[str, str]] = frozenset()  # outputs reported even with no record
        self.host = COORDINATOR
        self.placement = Placement({})
        self.tag = BEFORE_START
        self.pure = False  # set while model code runs that must change nothing
        self.has_entities = False  # until then, no node needs sorting into the entity that steps it
        self.event_list: EventList[Due] = EventList()
        self.settling: EventList[Node] = EventList()  # who needs the end of which instant
        self.routes = Routes()
        self.message_ids: dict[str, int] = {}  # the last one given, by sender
        self.streams: dict[str, int] = {}  # how many random streams each rank has had
        self.changes: list[Change] = []  # of the networks above the entities, not yet told to the hosts
        self.transitions = self.delivered = self.dropped = self.undeliverable = self.events = 0
        self.metrics: Readings = {}


class PendingStep:
    __slots__ = (
        "arrived",
        "bags",
        "committed",
        "deferred",
        "delivered",
        "dropped",
        "events",
        "failure",
        "message_ids",
        "posts",
        "records",
        "state",
        "tag",
        "undeliverable",
    )

    def __init__(self, state: PartitionState, tag: Tag) -> None:
        self.state = state
        self.tag = tag
        self.bags: dict[Node, Bag] = {}  # an empty bag wakes a node that has no input
        self.posts: dict[str, list[tuple[Any, ...]]] = {}  # by host
        self.deferred: list[tuple[Tag, Deferred]] = []
        self.arrived: list[EventInFlight] = []  # events that have left a delayed connection
        self.records: list[Record] = []
        self.message_ids: dict[str, int] = {}
        self.delivered = self.dropped = self.undeliverable = self.events = 0
        self.failure: ModelFailedError | None = None  # raised only if the tag comes
        self.committed = False

    def put(self, node: Node, item: Item) -> None:
        self.bags.setdefault(node, []).append(item)

    def wake(self, node: Node) -> None:
        if node not in self.bags:
            self.bags[node] = []

    def post(self, parcel: int, key: OrderKey, node: Node, detail: Any, value: Any) -> None:
        self.posts.setdefault(node.host, []).append((parcel, key, node.path, detail, value))

    def defer(self, tag: Tag, entry: Deferred) -> None:
        if self.committed:
            entry.schedule(self.state, tag)
        else:
            self.deferred.append((tag, entry))

    def next_message_id(self, sender: str) -> int:
        number = (self.message_ids.get(sender) or self.state.message_ids.get(sender, 0)) + 1
        self.message_ids[sender] = number
        return number

    def record(self, key: OrderKey, kind: str, source: str, entity: str, fields: dict[str, Any]) -> None:
        time, microstep = self.tag
        line = to_json(
            {"time": to_seconds(time), "microstep": microstep, "kind": kind, "source": source, **fields}
        )
        detail = None
        if kind == "resolution" or (kind == "event" and (source, fields["port"]) in self.state.watched):
            detail = tuple(fields.values())
        self.records.append(Record(key, line, kind, entity, detail))

    def commit(self) -> None:
        """Makes the promise true. The transitions are still to come."""
        if self.failure:
            raise self.failure
        state = self.state
        state.tag = self.tag
        state.event_list.buckets.pop(self.tag, None)
        if self.message_ids:
            state.message_ids.update(self.message_ids)
        for event in self.arrived:
            del event.network.in_flight[event]
        for tag, entry in self.deferred:
            entry.schedule(state, tag)
        self.committed = True
