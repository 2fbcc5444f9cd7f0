"""The envelope around every frame, which also cuts a large one into packets that the broker takes.

The envelope's fields and the Dismissal frame are the same in every version of the protocol.
"""

from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any, Final, NamedTuple, TypeVar, get_args, get_type_hints

import msgspec

from cotick_protocol.codec import CodecError, pack_frame, unpack
from cotick_protocol.frames import Beacon, Dismissal, Presence
from cotick_protocol.topics import VERSION

CHUNK_BYTES: Final = 256 * 1024
# Each is at most half of the one before. So two cuts of one frame differ in `parts`, and are never mixed.
PART_SIZES: Final = (CHUNK_BYTES, 120 * 1024, 60 * 1024, 30 * 1024)
HEADER_BYTES: Final = 1024  # room for the envelope's other fields
MAX_FRAME_BYTES: Final = 56 * 2**20
MAX_PARTS: Final = -(-MAX_FRAME_BYTES // PART_SIZES[-1])
MAX_PACKET_BYTES: Final = CHUNK_BYTES + HEADER_BYTES
MAX_BUNDLE_BYTES: Final = 16 * 1024
MAX_TOKEN_LENGTH: Final = 64  # of a run's id or an incarnation, which are remembered and sent back

_SMALL_FRAME_BYTES: Final = 1024
_UNREADABLE: Final = (ValueError, OverflowError, RecursionError, msgspec.DecodeError)

Frame = TypeVar("Frame")


class Kind(IntEnum):
    PRESENCE = 0
    ORDERS = 1  # one or more packed Orders; only the last is reported on
    REPORT = 2
    OUT_OF_STEP = 3  # the host is not where the first order assumes; no body
    DISMISSAL = 4
    FAREWELL = 5  # a host's last packet, and its MQTT will; no body
    BEACON = 6
    DEVICE_REPORT = 7
    DEVICE_ORDER = 8
    PART_SIZE = 9  # one of PART_SIZES, to which the host must cut its frames
    PROBE = 10  # padding, with which a coordinator tries the broker's limit


class Envelope(NamedTuple):
    version: int
    kind: int
    run: str  # the run's id, which outlives a coordinator; empty from a host that has none yet
    sender: str  # an incarnation: a token that is new with each process
    addressee: str  # an incarnation, or empty
    sequence: int
    part: int
    parts: int
    body: bytes


_read_envelope: Final = msgspec.msgpack.Decoder(Envelope).decode

# These carry no model's values, and are read before their sender is known.
_SIMPLE: Final = frozenset({Presence, Beacon, Dismissal})


class OversizedError(CodecError):
    pass


def packets(
    kind: Kind,
    run: str,
    sender: str,
    addressee: str = "",
    sequence: int = 0,
    body: bytes = b"",
    part_bytes: int | None = None,
) -> list[bytes]:
    part_bytes = part_bytes or CHUNK_BYTES
    if len(body) > MAX_FRAME_BYTES:
        raise OversizedError(
            f"a frame of {len(body) / 2**20:.0f} MiB is over the limit of {MAX_FRAME_BYTES >> 20} MiB"
        )
    if len(body) <= part_bytes:
        return [pack_frame((VERSION, kind, run, sender, addressee, sequence, 0, 1, body))]
    view = memoryview(body)
    chunks = [view[at : at + part_bytes] for at in range(0, len(body), part_bytes)]
    return [
        pack_frame((VERSION, kind, run, sender, addressee, sequence, part, len(chunks), chunk))
        for part, chunk in enumerate(chunks)
    ]


def share_of(bundle: bytes, incarnation: str) -> bytes:
    """A bundle maps incarnations to their packets. One that is not in it gets b""."""
    if len(bundle) > MAX_BUNDLE_BYTES:
        raise OversizedError(f"a bundle of {len(bundle)} bytes is over the limit of {MAX_BUNDLE_BYTES}")
    try:
        share: bytes = _share_reader(incarnation)(bundle).share
    except _UNREADABLE:
        raise CodecError("not a bundle") from None
    return share


@lru_cache
def _share_reader(incarnation: str) -> Callable[[bytes], Any]:
    """It skips the other hosts' shares without copying them."""
    bundle = msgspec.defstruct("Bundle", [("share", bytes, b"")], rename={"share": incarnation})
    return msgspec.msgpack.Decoder(bundle).decode


def open_envelope(packet: bytes) -> Envelope:
    if len(packet) > MAX_PACKET_BYTES:
        raise OversizedError(f"a packet of {len(packet)} bytes is over the limit of {MAX_PACKET_BYTES}")
    try:
        envelope = _read_envelope(packet)
    except _UNREADABLE:
        raise CodecError(f"not an Envelope, which is an array of {', '.join(Envelope._fields)}") from None
    _, _, run, sender, addressee, _, part, parts, _ = envelope
    if not 0 <= part < parts <= MAX_PARTS:
        raise CodecError(f"there is no part {part} of {parts}")
    if len(run) > MAX_TOKEN_LENGTH or len(sender) > MAX_TOKEN_LENGTH or len(addressee) > MAX_TOKEN_LENGTH:
        raise CodecError(f"a run's id or an incarnation has more than {MAX_TOKEN_LENGTH} characters")
    return envelope


def decode(kind: type[Frame], body: bytes) -> Frame:
    """Where a frame's type says `Any`, arrays come back as tuples, as from `unpack`."""
    frame: Frame
    if len(body) <= _SMALL_FRAME_BYTES:
        # Most frames are read in one pass. That knows no big integers, and gives lists for `Any`.
        read, untyped_fields = _direct_reader(kind)  # type: ignore[arg-type]
        try:
            frame = read(body)
        except _UNREADABLE:
            pass
        else:
            for field in untyped_fields:
                if field(frame):
                    break
            else:
                return frame
    simple = kind in _SIMPLE
    data = unpack(body, simple=simple)
    try:
        try:
            return msgspec.convert(data, kind, builtin_types=(bytes,))
        except msgspec.ValidationError:
            if simple:
                raise
            return msgspec.convert(_with_integers(data), kind, builtin_types=(bytes,))
    except _UNREADABLE as error:
        raise CodecError(f"not a {kind.__name__}: {error!s:.200}") from None


@cache
def _direct_reader(kind: type) -> tuple[Callable[[bytes], Any], list[Callable[[Any], Any]]]:
    return msgspec.msgpack.Decoder(kind).decode, [attrgetter(path) for path in _untyped_paths(kind)]


def _untyped_paths(frame: type) -> Iterator[str]:
    """The dotted names of the fields that may hold something of type `Any`."""
    for name, hint in _fields(frame).items():
        if _fields(hint):
            yield from (f"{name}.{path}" for path in _untyped_paths(hint))
        elif _mentions_any(hint):
            yield name


def _fields(hint: Any) -> dict[str, Any]:
    return get_type_hints(hint) if isinstance(hint, type) else {}


def _mentions_any(hint: Any) -> bool:
    return hint is Any or any(map(_mentions_any, (*get_args(hint), *_fields(hint).values())))


def _with_integers(data: Any) -> Any:
    """Whole floats as integers. JavaScript has one type of number, and sends a late time as a float."""
    if type(data) is tuple:
        return tuple(map(_with_integers, data))
    return int(data) if type(data) is float and data.is_integer() else data


class Assembler:
    """Puts one peer's frames together again. Parts may come in any order, and from any repeat."""

    def __init__(self) -> None:
        self._frame: tuple[str, int, int] | None = None
        self._chunks: dict[int, bytes] = {}
        self._bytes = 0

    def add(self, envelope: Envelope) -> bytes | None:
        """The frame's body, if this was its last missing part."""
        if envelope.parts == 1:
            return envelope.body
        frame = (envelope.sender, envelope.sequence, envelope.parts)
        if frame != self._frame:
            self._frame, self._chunks, self._bytes = frame, {}, 0
        self._bytes += len(envelope.body) - len(self._chunks.get(envelope.part, b""))
        if self._bytes > MAX_FRAME_BYTES:
            self._chunks, self._bytes = {}, 0
            raise OversizedError(f"a frame's parts are over the limit of {MAX_FRAME_BYTES >> 20} MiB")
        self._chunks[envelope.part] = envelope.body
        if len(self._chunks) < envelope.parts:
            return None
        chunks, self._chunks, self._bytes = self._chunks, {}, 0
        return b"".join(chunks[part] for part in range(envelope.parts))
