"""The envelope around every frame, which also cuts a large one into packets that any broker takes.

The envelope's fields and the Dismissal frame are the same in every version of the protocol.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Any, Final, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError

from cotick_protocol.codec import CodecError, pack, unpack
from cotick_protocol.frames import Beacon, Dismissal, Presence
from cotick_protocol.topics import VERSION

CHUNK_BYTES: Final = 256 * 1024
MAX_PARTS: Final = 224
MAX_FRAME_BYTES: Final = CHUNK_BYTES * MAX_PARTS
MAX_PACKET_BYTES: Final = CHUNK_BYTES + 1024
MAX_BUNDLE_BYTES: Final = 16 * 1024
MAX_TOKEN_LENGTH: Final = 64  # of a run's id or an incarnation, which are remembered and sent back

Frame = TypeVar("Frame")


class Kind(IntEnum):
    PRESENCE = 0
    ORDERS = 1  # one or more packed Orders; only the last is reported on
    REPORT = 2
    OUT_OF_STEP = 3  # the host is not where the first order assumes; no body
    DISMISSAL = 4
    FAREWELL = 5  # a host's last word, and its will; no body
    BEACON = 6
    DEVICE_REPORT = 7
    DEVICE_ORDER = 8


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


_ENVELOPE_TYPES: Final = tuple(Envelope.__annotations__.values())

# These carry no model's values, and are read before their sender is known.
_SIMPLE: Final = frozenset({Presence, Beacon, Dismissal})


class OversizedError(CodecError):
    pass


def packets(
    kind: Kind, run: str, sender: str, addressee: str = "", sequence: int = 0, body: bytes = b""
) -> list[bytes]:
    if len(body) > MAX_FRAME_BYTES:
        raise OversizedError(
            f"a frame of {len(body) / 2**20:.0f} MiB is over the limit of {MAX_FRAME_BYTES >> 20} MiB"
        )
    if len(body) <= CHUNK_BYTES:
        return [pack((VERSION, kind, run, sender, addressee, sequence, 0, 1, body))]
    starts = range(0, len(body), CHUNK_BYTES)
    return [
        pack(
            (VERSION, kind, run, sender, addressee, sequence, part, len(starts), body[at : at + CHUNK_BYTES])
        )
        for part, at in enumerate(starts)
    ]


def share_of(bundle: bytes, incarnation: str) -> bytes:
    """A bundle maps incarnations to their packets. One that is not in it gets b""."""
    if len(bundle) > MAX_BUNDLE_BYTES:
        raise OversizedError(f"a bundle of {len(bundle)} bytes is over the limit of {MAX_BUNDLE_BYTES}")
    shares = unpack(bundle, simple=True)
    if not (isinstance(shares, dict) and isinstance(share := shares.get(incarnation, b""), bytes)):
        raise CodecError("not a bundle")
    return share


def open_envelope(packet: bytes) -> Envelope:
    if len(packet) > MAX_PACKET_BYTES:
        raise OversizedError(f"a packet of {len(packet)} bytes is over the limit of {MAX_PACKET_BYTES}")
    fields = unpack(packet, simple=True)
    if type(fields) is not tuple or tuple(map(type, fields)) != _ENVELOPE_TYPES:
        raise CodecError(f"not an Envelope, which is an array of {', '.join(Envelope._fields)}")
    envelope = Envelope._make(fields)
    if not 0 <= envelope.part < envelope.parts <= MAX_PARTS:
        raise CodecError(f"there is no part {envelope.part} of {envelope.parts}")
    if max(len(envelope.run), len(envelope.sender), len(envelope.addressee)) > MAX_TOKEN_LENGTH:
        raise CodecError(f"a run's id or an incarnation has more than {MAX_TOKEN_LENGTH} characters")
    return envelope


def decode(kind: type[Frame], body: bytes) -> Frame:
    simple = kind in _SIMPLE
    data = unpack(body, simple=simple)
    try:
        frame: Frame = _validator(kind)(data, strict=simple)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise CodecError(f"not a {kind.__name__}: {first['msg']} at {first['loc']!r:.200}") from None
    return frame


@cache
def _validator(kind: type) -> Callable[..., Any]:
    return TypeAdapter(kind).validator.validate_python


class Assembler:
    """Puts one peer's frames together again. Parts may come in any order, and from any repeat."""

    def __init__(self) -> None:
        self._frame: tuple[str, int, int] | None = None
        self._chunks: dict[int, bytes] = {}

    def add(self, envelope: Envelope) -> bytes | None:
        """The frame's body, if this was its last missing part."""
        if envelope.parts == 1:
            return envelope.body
        frame = (envelope.sender, envelope.sequence, envelope.parts)
        if frame != self._frame:
            self._frame, self._chunks = frame, {}
        self._chunks[envelope.part] = envelope.body
        if len(self._chunks) < envelope.parts:
            return None
        chunks, self._chunks = self._chunks, {}
        return b"".join(chunks[part] for part in range(envelope.parts))
