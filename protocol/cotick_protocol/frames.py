"""The frames of the lockstep link. docs/internals/protocol.md says when each is sent."""

import zlib
from enum import IntEnum
from hashlib import blake2b
from typing import Any, Final, Literal, NamedTuple, TypeAlias

import msgspec

from cotick_protocol.codec import pack_frame
from cotick_protocol.time import Tag

# (sending time, microstep, sender's rank, sending order, then one index for each connection or copy)
OrderKey: TypeAlias = tuple[int | str, ...]


class Phase(IntEnum):
    START = 0  # build the models and start them
    PROMISE = 1  # say what will be output at the next tag; nothing changes
    STEP = 2  # commit the promised output, take the input, make the transitions; then run ahead
    SETTLE = 3  # the instant's microsteps are over: sample, measure, operate; then run ahead
    RESTRUCTURE = 4  # the networks above the entities have changed
    FINISH = 5  # give the final state and release the models
    SAVE = 6  # give a checkpoint; nothing changes
    RESTORE = 7  # build the models and load a checkpoint
    EXPORT = 8  # give a checkpoint of the entities that are about to move; nothing changes
    MOVE = 9  # entities go to another host


class Settings(NamedTuple):
    """What every process must agree on, besides the scenario."""

    seed: int = 0
    record: bool = True
    state_period_ns: int = 1_000_000_000
    max_microsteps: int = 100_000
    until_ns: int | None = None  # the run's end time, if it has one
    fields: bool = False  # whether the models' fields are reported too, for the page
    every_field: bool = False  # with `fields`: also those that the live page does not show


class Setup(NamedTuple):
    settings: Settings
    overrides: tuple[str, ...]  # PATH=VALUE, as on the command line
    placement: dict[str, str]  # entity's path -> host


class Change(NamedTuple):
    """One change of a network's structure."""

    network: str
    action: str  # add, remove, connect, disconnect, select or move
    details: dict[str, Any]


class Grant(NamedTuple):
    phase: Phase
    tag: Tag
    horizon: Tag | None = None  # no input will come before it, so the host may take its tags until then
    posts: tuple[bytes, ...] = ()  # the input, as its senders encoded it
    sample: tuple[str, ...] = ()  # the networks that want their entities' mode and public state
    changes: tuple[Change, ...] = ()
    setup: Setup | None = None
    checkpoint: bytes | None = None
    sample_at: int | None = None  # the instant at whose end `sample` is next wanted
    alone: bool = False  # nobody else acts before the horizon, so the host may end its own instants
    lookahead_ns: int = 0  # if any, the host hands over what it has in flight to others within it
    ended: bool = False  # the host's last instant has ended as it promised
    handed_over: tuple[bytes, ...] = ()  # what others had in flight to this host
    whole_arrays: bool = False  # in a SAVE with `sample`: large arrays come with their values


class Order(NamedTuple):
    """A grant, and where the host must be to take it. SAVE and FINISH leave it there."""

    position: int  # 0 with a setup, then `position_after` the order before; for RESTORE, where it arrives
    grant: Grant
    ahead: int | None = None  # in a history: how many tags the host took ahead when it was first given this


_HASHED_BYTES: Final = 4096


def as_history(packed_order: bytes, ahead: int) -> bytes:
    """A new order with `ahead` filled in, so that a replay runs exactly as far ahead as the host did."""
    return packed_order[:-1] + pack_frame(ahead)


def position_after(packed_order: bytes, ahead: int | None = None) -> int:
    """A hash of an order in a history, and so of all before it. A new order needs its `ahead`.

    Different histories must get different hashes. Past its start, a long order is hashed by the faster CRC.
    """
    if ahead is not None and len(packed_order) <= _HASHED_BYTES:
        packed_order, ahead = as_history(packed_order, ahead), None
    position = int.from_bytes(blake2b(packed_order[:_HASHED_BYTES], digest_size=8).digest())
    if len(packed_order) <= _HASHED_BYTES:
        return position
    rest = memoryview(packed_order)[_HASHED_BYTES:]  # `as_history` would copy it
    crc = zlib.crc32(rest) if ahead is None else zlib.crc32(pack_frame(ahead), zlib.crc32(rest[:-1]))
    return position ^ crc


class Record(msgspec.Struct, array_like=True, frozen=True, order=True, gc=False):
    """On the wire it is an array, like the other frames. A named tuple takes four times as long to make."""

    key: OrderKey
    line: bytes  # one JSON object
    kind: str
    entity: str  # on whose topic it may be published
    # For those who act on it: a switch's (old, new), or the (port, plain value) of an event that is watched.
    detail: Any = None


# A tag that a host has taken ahead of the coordinator, its records, and its posts, each after its receiver.
Step: TypeAlias = tuple[Tag, tuple[Record, ...], tuple[tuple[str, bytes], ...]]


class Sample(NamedTuple):
    mode: tuple[str, ...]
    public: Any


class End(NamedTuple):
    """What a host would report if its instant settled at this tag."""

    tag: Tag
    records: tuple[Record, ...]
    samples: dict[str, Sample]
    settle_at: int | None


# The nanosecond at which the first of some parcels is due, and the parcels.
HandedOver: TypeAlias = tuple[int, bytes]


class Failure(NamedTuple):
    model: str
    tag: Tag
    error: str
    traceback: str


class Counts(NamedTuple):
    transitions: int = 0
    delivered: int = 0
    dropped: int = 0
    undeliverable: int = 0
    events: int = 0


class FinalState(NamedTuple):
    rank: str
    fields: bytes  # one JSON object
    summary_path: str | None  # set for the models that the summary lists
    in_digest: bool = True


# In a long instant: the path of a model that has acted, or those of a sender and its receiver.
Involvement: TypeAlias = str | tuple[str, str]


class Report(NamedTuple):
    next_tag: Tag | None = None
    promise: dict[str, bytes] | None = None  # host -> what it is sent at next_tag; None if withheld
    settle_at: int | None = None
    records: tuple[Record, ...] = ()
    samples: dict[str, Sample] | None = None
    counts: Counts = Counts()
    looping: tuple[Involvement, ...] = ()  # who took part, once an instant nears its limit of microsteps
    final: tuple[FinalState, ...] = ()
    failure: Failure | None = None
    checkpoint: bytes | None = None
    unsaved: str | None = None  # why there is no checkpoint, unless the modeller has chosen to have none
    ahead: tuple[Step, ...] = ()
    handed_over: dict[str, HandedOver] | None = None  # by host
    horizon: Tag | None = None  # before it, nothing that the host has kept in flight can reach another
    end: End | None = None
    built: dict[str, tuple[int, int, tuple[int, ...]]] | None = None  # checksums, by network


class Declaration(NamedTuple):
    """All that a run knows of a model whose code only its host has.

    A shape is `float`, `int`, `bool`, `str`, `bytes` or `any`; an array of one shape; or a map of shapes.
    """

    inputs: dict[str, Any]  # the shape of each port
    outputs: dict[str, Any]
    units: dict[str, str]  # of the ports that have one
    resolutions: tuple[str, ...]  # coarse to fine; none for a basic model
    public: dict[str, Any]  # the shape of each public field
    listens: bool  # it hears the notices of its network's other members


class Presence(NamedTuple):
    """A host's request to join, and from then on its heartbeat."""

    pid: int
    claims: tuple[str, ...]  # entities, networks of them, or hosts of the coordinator's plan
    fingerprint: dict[str, str]  # file name -> hash
    busy_with: int | None = None  # the sequence number of the request that it is working on
    refused: int = 0  # packets that it has set aside
    metrics: tuple[tuple[str, str, float], ...] = ()  # its models' own: name, entity and value
    takes_bundles: bool = False  # it listens on the topic of all hosts
    whereabouts: str = ""  # in a long step: the model that it is running, and the line
    declaration: Declaration | None = None  # of its one model, if only this host has the code
    connections: tuple[tuple[str, str], ...] | None = None  # a joiner's: from `member.port`, to `member.port`
    leaving: bool = False  # a joiner asks to be taken out of the run


class Beacon(NamedTuple):
    """The coordinator's heartbeat. Of two coordinators with one run's name, the younger one must stop."""

    age_s: float


class Dismissal(NamedTuple):
    status: Literal["completed", "failed", "interrupted", "refused"]
    reason: str = ""
