"""SAE J2735 over UDP: forwarded frames in, and RSU 4.1 immediate-forward requests out."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Final, Literal

from cotick.gateway.dialects import etsi, sae_bits, units, wrappers
from cotick.gateway.dialects.asn1 import Notation, asn1_type, from_uper, to_uper
from cotick.gateway.dialects.base import Dialect, Frame, FrameError
from cotick.gateway.dialects.map_data import KEPT_MAPS, read_map, write_map
from cotick.gateway.dialects.priority import read_requests, read_statuses
from cotick.gateway.dialects.spat import read_spat
from cotick.gateway.dialects.units import Scale
from cotick.library.v2x import (
    Broadcast,
    IntersectionMap,
    PersonState,
    PriorityRequest,
    PriorityStatus,
    SignalStates,
    VehicleState,
)

_CLASSES: Final = {
    "PSM": PersonState,  # before the class that it extends
    "BSM": VehicleState,
    "SPAT": SignalStates,
    "MAP": IntersectionMap,
    "SRM": PriorityRequest,
    "SSM": PriorityStatus,
}
_TYPE_NAMES: Final = {
    "SPAT": "SPAT",
    "MAP": "MapData",
    "SRM": "SignalRequestMessage",
    "SSM": "SignalStatusMessage",
}
_MESSAGE_IDS: Final = {"MAP": 18, "SPAT": 19, "BSM": 20, "SRM": 29, "SSM": 30, "PSM": 32}
_KINDS: Final = {message_id: kind for kind, message_id in _MESSAGE_IDS.items()}
_UNSUPPORTED: Final = {28: "RTCM", 31: "TIM", 41: "SDSM"}
_FRAME_START: Final = re.compile(rb"\x00[\x12-\x20]")
_REQUEST_PAYLOAD: Final = re.compile(rb"^Payload=((?:[0-9A-Fa-f]{2})+)\s*$", re.MULTILINE)
# IEEE 1609.2's unsecured data, which signed data holds too: its length, and then a frame.
_SECURED_FRAME: Final = re.compile(rb"\x03\x80(?:[\x04-\x7f]|\x81.|\x82..)(?=\x00[\x12-\x29])", re.DOTALL)
_LONGEST_BODY: Final = 0x3FFF


class _SaeNotation(Notation):
    """pycrate has ISO's edition of these types, whose longitudes start one step further west."""

    def quantity(self, scale: Scale, value: float | None) -> Any:
        return units.SAE_LONGITUDE.write(value) - 1 if scale is units.LONGITUDE else scale.write(value)

    def read_quantity(self, scale: Scale, item: Any) -> float | None:
        return scale.read(item + 1 if scale is units.LONGITUDE else item)

    def vehicle_id(self, station_id: int) -> Any:
        return "entityID", station_id.to_bytes(4)  # as in its BSMs


class _LaterNotation(_SaeNotation):
    """From 2020 on, the marks just over an hour stand for a leap second."""

    unknown_mark = over_an_hour_mark = 36_111


_NOTATION: Final = _SaeNotation()
_NOTATIONS: Final = {2016: _NOTATION, 2020: _LaterNotation(), 2024: _LaterNotation()}


@dataclass(frozen=True)
class J2735(Dialect):
    name = "j2735"
    transports = ("udp",)
    writes = tuple(_CLASSES.values())

    offset: int | None = None
    """How many bytes the device puts before each frame. None finds the frame that ends the datagram."""
    bsm_psid: int = 0x20
    spat_psid: int = 0x8002
    map_psid: int = 0x8002
    priority: int = 7
    channel: int = 183
    psm_psid: int = 0x27
    srm_psid: int = 0xE000_0016
    ssm_psid: int = 0xE000_0015
    sign: bool = False
    """Whether the unit is asked to sign what it transmits."""
    edition: Literal[2016, 2020, 2024] = 2016
    """The edition whose code for an unknown time is sent. All editions are read."""

    def __post_init__(self) -> None:
        for option in ("offset", "channel", *(f"{kind.lower()}_psid" for kind in _CLASSES)):
            if (getattr(self, option) or 0) < 0:
                raise ValueError(f"{option} cannot be negative")
        if not 0 <= self.priority <= 7:
            raise ValueError(f"priority is {self.priority}; it must be from 0 to 7")

    def prepare(self) -> None:
        asn1_type("SPAT")

    def read(self, frame: Frame, utc: float) -> list[Any]:
        if frame.payload.startswith(b"Version="):
            return self.device_read(frame, utc)
        offset = _find_frame(frame.payload) if self.offset is None else self.offset
        data = frame.payload[offset:]
        return _read(wrappers.secured_content(data) if wrappers.is_secured(data) else data, utc)

    def write(self, value: Broadcast, utc: float) -> list[Frame]:
        kind, message = _write(value, utc, _NOTATIONS[self.edition])
        psid = getattr(self, f"{kind.lower()}_psid")
        request = (
            f"Version=0.7\nType={kind}\nPSID=0x{psid:02X}\nPriority={self.priority}\n"
            f"TxMode=CONT\nTxChannel={self.channel}\nTxInterval=0\nDeliveryStart=\nDeliveryStop=\n"
            f"Signature={self.sign}\nEncryption=False\nPayload={message.hex().upper()}\n"
        )
        return [Frame(None, request.encode())]

    def device_read(self, frame: Frame, utc: float) -> list[Any]:
        if found := _REQUEST_PAYLOAD.search(frame.payload):
            return _read(bytes.fromhex(found[1].decode()), utc)
        raise FrameError("an immediate-forward request needs a line Payload=<hex>")

    def device_write(self, value: Any, utc: float, own: bool) -> list[Frame]:
        if not isinstance(value, Broadcast) or not isinstance(value, self.writes):
            return []
        return [Frame(None, bytes(self.offset or 0) + _write(value, utc, _NOTATIONS[self.edition])[1])]


def _body_span(data: bytes, start: int) -> tuple[int, int]:
    """Where the body of a frame would begin and end: after two bytes of id, and one or two of length."""
    length = int.from_bytes(data[start + 2 : start + 3])
    if length < 0x80:
        return start + 3, start + 3 + length
    return start + 4, start + 4 + (int.from_bytes(data[start + 2 : start + 4]) & 0x7FFF)


def _find_frame(datagram: bytes) -> int:
    if int.from_bytes(datagram[:2]) in _KINDS and _body_span(datagram, 0)[1] <= len(datagram):
        return 0
    for secured in _SECURED_FRAME.finditer(datagram):
        with suppress(FrameError):
            content = wrappers.secured_content(datagram[secured.start() :])
            if _body_span(content, 0)[1] == len(content):
                return secured.end()
    for candidate in _FRAME_START.finditer(datagram):
        if _body_span(datagram, candidate.start())[1] == len(datagram):
            return candidate.start()
    if not (_FRAME_START.match(datagram) or wrappers.is_secured(datagram)):
        raise FrameError(
            f"no J2735 frame starts or ends these {len(datagram)} bytes ({datagram[:8].hex(' ')} ...); "
            "if bytes come both before and after it, set offset"
        )
    return 0


def _read(message: bytes, utc: float) -> list[Any]:
    message_id = int.from_bytes(message[:2])
    if message_id not in _KINDS:
        name = _UNSUPPORTED.get(message_id, f"message id {message_id}")
        raise FrameError(f"{name} is not supported; j2735 reads {', '.join(_CLASSES)}")
    kind = _KINDS[message_id]
    start, end = _body_span(message, 0)
    if end > len(message):
        raise FrameError(f"the {kind} is cut short: it has {len(message)} of {end} bytes")
    body = message[start:end]
    match kind:
        case "BSM":
            return [sae_bits.read_bsm(body)]
        case "PSM":
            return [sae_bits.read_psm(body)]
    tree = from_uper(_TYPE_NAMES[kind], body)
    match kind:
        case "SPAT":
            return read_spat(tree, None, utc, _NOTATION)
        case "SRM":
            return read_requests(tree, utc, _NOTATION)
        case "SSM":
            return read_statuses(tree, None, utc, _NOTATION)
    return read_map(tree, None, _NOTATION)


def _write(value: Broadcast, utc: float, notation: Notation) -> tuple[str, bytes]:
    kind = next(kind for kind, value_class in _CLASSES.items() if isinstance(value, value_class))
    if isinstance(value, VehicleState):
        body = (sae_bits.write_psm if kind == "PSM" else sae_bits.write_bsm)(value.measured_at("centre"), utc)
    elif isinstance(value, IntersectionMap):
        body = _map_body(value, notation)
    else:
        body = to_uper(_TYPE_NAMES[kind], etsi.write_infrastructure(value, utc, notation))
    if len(body) > _LONGEST_BODY:
        raise FrameError(f"the {kind} would take {len(body)} bytes, and a frame holds {_LONGEST_BODY}")
    length = len(body).to_bytes(1) if len(body) < 0x80 else (0x8000 | len(body)).to_bytes(2)
    return kind, _MESSAGE_IDS[kind].to_bytes(2) + length + body


@lru_cache(maxsize=KEPT_MAPS)
def _map_body(value: IntersectionMap, notation: Notation) -> bytes:
    return to_uper(_TYPE_NAMES["MAP"], write_map(value, notation))
