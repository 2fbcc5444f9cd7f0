"""The state that a partition's nodes share, and the pending step in which one tag's work is gathered.

Invariant: until the pending step is committed, all that it has done can be undone. So a partition can
promise its output ahead of time, and discard the promise if input comes first.
"""

import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Final, Protocol, TypeAlias

from cotick.kernel.counters import Counters
from cotick.kernel.event_list import Bucket, EventList
from cotick.kernel.failure import ModelFailedError
from cotick.kernel.placement import COORDINATOR, Placement
from cotick.model.base import Model
from cotick.model.metrics import Readings
from cotick.model.network import Network
from cotick.model.ports import Bag, Item, Port
from cotick_protocol.codec import to_json
from cotick_protocol.frames import Change, Counts, OrderKey, Record, Settings
from cotick_protocol.time import BEFORE_START, SECOND, Tag

OUTSIDE: Final = "\0"  # the rank of outside input, which comes before any member's

# The kinds of record that are no part of the digest, and that an observer gets only if it names them.
CHANGE: Final = "change"  # for expectations
CAUSE: Final = "cause"  # of a switch, or of a refusal
FIELDS: Final = "fields"  # for the page
ARRAY: Final = "array"  # likewise
REPORTED: Final = "reported"  # by a foreign host, for a replay
UNRECORDED: Final = frozenset({CHANGE, CAUSE, FIELDS, ARRAY, REPORTED})

# A scenario's say in a network above the entities: called with its path, right after its `build`.
Amendment: TypeAlias = Callable[[str, Network], None]

# Given a model, an override, and how many of its names lead to that model: the new value of the field.
OverrideReader: TypeAlias = Callable[[Model, str, int], Any]

# Given a node, one of its models, and the object on which that model's methods would be called, it returns
# the object on which they are called instead.
Interceptor: TypeAlias = Callable[[Any, Model, Any], Any]


class Parcel:
    """What one partition hands to another: (parcel, order key, path of a node, detail, encoded value).

    These are plain numbers, since looking up a member of an Enum costs as much as delivering an event.
    """

    EVENT: Final = 0  # for the input port `detail`
    TRANSLATE: Final = 1  # for the network's coupling `detail`
    CARRY: Final = 2  # a message for the network's channel
    MESSAGE: Final = 3  # due now, with `detail` of its path still to walk
    OUTPUT: Final = 4  # all that a foreign model emits at this tag, not yet routed
    MESSAGE_IN_FLIGHT: Final = 5  # handed over before it is due at the nanosecond `detail`
    EVENT_IN_FLIGHT: Final = 6  # likewise, on a network's delayed coupling; `detail` is (nanosecond, target)
    ITERATE: Final = 7  # from the output `detail` of a member of one of the network's loops


class Root(Protocol):
    """The top network, where every message's path begins."""

    def receive(self, step: "PendingStep", key: OrderKey, rest: tuple[str, ...], message: Any) -> None: ...


class Auditor(Protocol):
    """Checks the models as they run. It hears of steps only from `PendingStep.audit_at` transitions on."""

    def starting(self, node: Any) -> None: ...
    def reaching(self, tag: Tag, *, is_end: bool = False) -> None: ...
    def stepping(self, entries: Collection[Any]) -> None: ...


class Tracing(Protocol):
    """Follows the fields that measures over time read. It hears of nodes before and after their steps."""

    def before(self, nodes: Iterable[Any]) -> None: ...
    def after(self, step: "PendingStep", nodes: Iterable[Any]) -> None: ...
    def hold(self, step: "PendingStep", node: Any, fields: Mapping[str, Any]) -> None: ...
    def closing(self, root: Any) -> list[Any]: ...


class PartitionState:
    root: Root

    def __init__(self, settings: Settings, amend: Amendment | None, node_classes: Mapping[type, Any]) -> None:
        self.settings = settings
        self.amend = amend
        self.read_override: OverrideReader | None = None  # a scenario's, for a change while running
        self.node_classes = node_classes  # which class of node runs which of model
        self.interceptors: list[Interceptor] = []
        self.auditor: Auditor | None = None
        self.tracer: Tracing | None = None
        self.watched: frozenset[tuple[str, str]] = frozenset()  # outputs reported even with no record
        self.followed: Mapping[str, set[str]] = {}  # by entity, the public fields reported at every step
        self.host = COORDINATOR
        self.placement = Placement({})
        self.tag = BEFORE_START
        self.now = 0.0
        self.run_end_s = None if settings.until_ns is None else settings.until_ns / SECOND
        self.pure = False  # set while model code runs that must change nothing
        self.has_entities = False  # until then, no node needs sorting into the entity that steps it
        self.events = EventList()
        self.settling = EventList()  # the nodes that need the end of an instant
        self.iterations: dict[object, Any] = {}  # the loops that have not come to rest in this instant
        self.routes: dict[object, Any] = {}  # those compiled since the structure last changed
        self.routed_ports: list[Port[Any]] = []  # an output port holds its own route, to save a look-up
        self.outside = Counters()
        self.changes: list[Change] = []  # of the networks above the entities, not yet told to the hosts
        self.built: dict[str, Any] = {}  # what those networks' `build` has made, not yet compared
        self.metrics: Readings = {}
        self.foreign: dict[str, Any] = {}  # the foreign nodes, by path; a live one's host has that name too
        self.is_open = False  # members may join the top network from outside
        self.joins_and_leaves: list[Any] = []  # they wait for this instant to settle

    def hooks_of(self, node: object, model: Model) -> Any:
        hooks = model
        for interceptor in self.interceptors:
            hooks = interceptor(node, model, hooks)
        return hooks

    def set_tag(self, tag: Tag) -> None:
        self.tag, self.now = tag, tag[0] / SECOND

    def schedule(self, time: int, entry: object) -> Bucket:
        """For the first microstep of a later instant, or the next microstep of this one."""
        bucket = self.events.bucket_at(time) if time > self.tag[0] else self.events.next_microstep
        bucket[entry] = None
        return bucket

    def ask_for_state_record(self, entity: object) -> int:
        """The entity settles at the next multiple of the state period, which is returned."""
        period_ns = self.settings.state_period_ns
        time = -(-self.tag[0] // period_ns) * period_ns
        self.settling.bucket_at(time)[entity] = None
        return time

    def forget_routes(self) -> None:
        self.routes.clear()
        while self.routed_ports:
            self.routed_ports.pop().compiled_route = None


class Entry:
    """Anything on the event list. When its tag comes it is fired, and later stepped."""

    __slots__ = ()

    entity: Any = None  # the entity that steps it

    def culprit(self) -> str:
        """The path of the model that is named if it fails."""
        raise NotImplementedError

    def fire(self, step: "PendingStep") -> None:
        """Gives its output. It changes nothing but the pending step."""

    def step(self, step: "PendingStep", bag: Bag | None) -> None:
        """Takes its transition."""


class PendingStep:
    """A partition has one, which it uses again for every tag. Its counts are totals."""

    def __init__(self, state: PartitionState) -> None:
        self.state = state
        self.tag = state.tag
        self.recording = state.settings.record
        self.due: Bucket = {}
        self.bags: dict[Any, Any] = {}  # who takes part in the tag, each with its Bag or None
        self.waiting: dict[Any, dict[Any, Bag | None]] = {}  # the same, of each entity's parts
        self.posts: dict[str, list[tuple[Any, ...]]] = {}  # by host
        self.records: list[Record] = []
        self.effects: list[Callable[[], object]] = []  # on the event list, put off until the commit
        self.numbered: list[Counters] = []  # once for each message id that has been given
        self.failure: ModelFailedError | None = None  # raised only if the tag comes
        self.is_committed = True
        self.skips_delays = False  # to find where an earlier input would be by now
        self.transitions = self.delivered = self.dropped = self.undeliverable = self.events = 0
        self.audit_at = sys.maxsize
        self.headed_tag: Tag | None = None
        self.last_heading = b""

    @property
    def counts(self) -> Counts:
        return Counts(self.transitions, self.delivered, self.dropped, self.undeliverable, self.events)

    @counts.setter
    def counts(self, counts: Counts) -> None:
        self.transitions, self.delivered, self.dropped, self.undeliverable, self.events = counts

    def put(self, node: Entry, item: Item) -> None:
        if bag := self.bags.get(node):
            bag.append(item)
        else:
            self.bags[node] = [item]

    def wake(self, node: Entry) -> None:
        self.bags.setdefault(node, None)

    def post(self, host: str, parcel: tuple[int, OrderKey, str, Any, Any]) -> None:
        self.posts.setdefault(host, []).append(parcel)

    def on_commit(self, effect: Callable[[], object]) -> None:
        if self.is_committed:
            effect()
        else:
            self.effects.append(effect)

    def heading(self) -> bytes:
        """How each line of the record begins at this tag."""
        if self.headed_tag is not self.tag:
            self.headed_tag = time, microstep = self.tag
            self.last_heading = b'{"time":%b,"microstep":%d,' % (to_json(time / SECOND), microstep)
        return self.last_heading

    def record(
        self, key: OrderKey, kind: str, source: str, entity: str, fields: dict[str, Any], detail: Any = None
    ) -> None:
        line = self.heading() + to_json({"kind": kind, "source": source, **fields})[1:]
        self.records.append(Record(key, line, kind, entity, detail))

    def take_records(self) -> list[Record]:
        records, self.records = self.records, []
        return records

    def take_posts(self) -> dict[str, list[tuple[Any, ...]]]:
        posts, self.posts = self.posts, {}
        return posts

    def commit(self) -> None:
        """Makes the promise true. The transitions are still to come."""
        self.is_committed = True
        if self.transitions >= self.audit_at and self.state.auditor:
            self.state.auditor.reaching(self.tag)
        if self.failure:
            raise self.failure
        self.state.events.retire(self.due)
        self.numbered.clear()
        if self.effects:
            for effect in self.effects:
                effect()
            self.effects = []

    def discard(self, counts: Counts) -> None:
        """Undoes the promise. `counts` are those before it."""
        for counters in self.numbered:
            counters.last_id -= 1
        self.posts, self.records, self.effects, self.numbered = {}, [], [], []
        self.counts, self.failure, self.is_committed = counts, None, True
