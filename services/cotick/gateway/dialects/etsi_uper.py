"""ETSI messages as they are on the air, with or without the layers around them."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Final

from cotick.gateway.dialects import etsi, etsi_bits, units, wrappers
from cotick.gateway.dialects.asn1 import Notation, Tree, asn1_type, from_uper, to_uper
from cotick.gateway.dialects.base import Dialect, Frame, FrameError
from cotick.gateway.dialects.map_data import KEPT_MAPS, write_map
from cotick.gateway.dialects.topics import check_topic, matching_topic
from cotick.library.v2x import Broadcast, Hazard, IntersectionMap, PersonState, VehicleState
from cotick.library.v2x.geography import is_on_earth

_NOTATION: Final = Notation()
_MESSAGES: Final = {kind: message for kind, message in etsi.MESSAGES.items() if kind != "cpm"}
# By the first two bytes: the protocol version and the message id. VAM version 1 had the id 14, now the CPM's.
_KINDS: Final = {bytes((one.version, one.message_id)): kind for kind, one in _MESSAGES.items()} | {
    bytes(start): "vam" for start in ((1, 14), (1, 16), (2, 16))
}
_UNSUPPORTED: Final = {3: "POI", 7: "EV-RSR", 11: "EVCSN", 12: "SAEM", 13: "RTCMEM", 14: "CPM"}
_HEADER_SIZE: Final = 6
_LONGEST_PREFIX: Final = 128


@dataclass(frozen=True)
class EtsiUper(Dialect):
    name = "etsi-uper"
    transports = ("mqtt", "udp")
    writes = tuple(message.value_class for message in _MESSAGES.values())

    offset: int = 0
    """How many bytes the device puts before each message, other than GeoNetworking, BTP and 1609.2."""
    btp_header: bool = False
    """Whether what we send starts with a BTP-B header, which names the message's port."""
    read_topic: str = "v2x/rx/{kind}"
    write_topic: str = "v2x/tx/{kind}"
    geonetworking: bool = False
    """Whether what we send is a whole GeoNetworking packet, with its BTP header."""

    def __post_init__(self) -> None:
        if self.offset < 0:
            raise ValueError(f"offset is {self.offset}; it counts bytes, from 0")
        check_topic("read_topic", self.read_topic, "kind", wildcards=True)
        check_topic("write_topic", self.write_topic, "kind")

    def subscriptions(self) -> tuple[str, ...]:
        return _for_each_kind(self.read_topic)

    def device_subscriptions(self) -> tuple[str, ...]:
        return _for_each_kind(self.write_topic)

    def prepare(self) -> None:
        for kind in _MESSAGES.keys() - {"vam"}:
            asn1_type(kind.upper())

    def read(self, frame: Frame, utc: float) -> list[Any]:
        return _read(frame.payload, self.offset, utc)

    def write(self, value: Broadcast, utc: float) -> list[Frame]:
        kind, message = etsi.kind_of(value), _write(value, utc)
        if self.geonetworking:
            message = as_packet(message, value, utc)
        elif self.btp_header:
            message = wrappers.btp_header(_MESSAGES[kind].btp_port) + message
        return [Frame(self.write_topic.format(kind=kind), message)]

    def device_read(self, frame: Frame, utc: float) -> list[Any]:
        return _read(frame.payload, 0, utc)

    def device_write(self, value: Any, utc: float, own: bool) -> list[Frame]:
        if not isinstance(value, Broadcast) or not isinstance(value, self.writes):
            return []
        kind, message = etsi.kind_of(value), _write(value, utc)
        prefix = wrappers.btp_header(_MESSAGES[kind].btp_port).ljust(self.offset, b"\0")[: self.offset]
        topic = matching_topic(self.read_topic.format(kind=kind))
        return [Frame(topic, prefix + (as_packet(message, value, utc) if self.geonetworking else message))]


def as_packet(message: bytes, value: Broadcast, utc: float) -> bytes:
    """The GeoNetworking packet in which the station of this value would transmit its message."""
    latitude, longitude = getattr(value, "latitude", None), getattr(value, "longitude", None)
    source = wrappers.Source(
        value.station_id or 0,
        etsi.STATION_CODES[getattr(value, "station_type", "roadside_unit")],
        units.its_time_ms(utc),
    )
    has_fix = latitude is not None and longitude is not None and is_on_earth(latitude, longitude)
    if has_fix:
        source = source._replace(
            latitude=units.LATITUDE.write(latitude),
            longitude=units.LONGITUDE.write(longitude),
            speed=units.ETSI_SPEED.write(getattr(value, "speed_mps", None) or 0),
            heading=units.ETSI_HEADING.write(getattr(value, "heading_deg", None) or 0) % 3600,
        )
    # Receivers drop a repeated sequence number. A dialect keeps no counter, so use the time.
    sequence = source.its_time_ms + value.event_id if isinstance(value, Hazard) and has_fix else None
    return wrappers.geonetworking(_MESSAGES[etsi.kind_of(value)].btp_port, message, source, sequence)


def find_message(payload: bytes) -> int | None:
    """The offset at which a valid message starts, after an unknown header."""
    for start in range(min(len(payload) - _HEADER_SIZE, _LONGEST_PREFIX)):
        if payload[start : start + 2] in _KINDS:
            with suppress(FrameError):
                _read_message(payload[start:], 0.0)
                return start
    return None


def _for_each_kind(template: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(template.format(kind=kind) for kind in _MESSAGES))


def _read(payload: bytes, offset: int, utc: float) -> list[Any]:
    if (message := wrappers.unwrapped(payload[offset:])) is None:
        return []
    if len(message) <= _HEADER_SIZE:
        raise FrameError(f"{len(payload)} bytes are too few for an ETSI message at offset {offset}")
    if message[:2] not in _KINDS:
        raise FrameError(_what_it_is(message, payload))
    return _read_message(message, utc)


def _read_message(message: bytes, utc: float) -> list[Any]:
    if (kind := _KINDS[message[:2]]) == "vam":
        return [etsi_bits.read_vam(message)]
    tree = from_uper(kind.upper(), message)
    return etsi.read_body(kind, tree[_MESSAGES[kind].body_name], tree["header"]["stationID"], utc, _NOTATION)


def _what_it_is(message: bytes, payload: bytes) -> str:
    version, message_id = message[:2]
    if version == 2:
        name = _UNSUPPORTED.get(message_id, f"message id {message_id}")
        return f"{name} is not supported; etsi-uper reads {', '.join(_MESSAGES).upper()}"
    problem = f"the protocol version is {version}, and only 2 is supported"
    if (start := find_message(payload)) is None:
        return problem
    kind = _KINDS[payload[start : start + 2]].upper()
    return f"{problem}; a {kind} seems to start at byte {start}, so try offset: {start}"


def _write(value: Broadcast, utc: float) -> bytes:
    station_id = units.whole(value.station_id or 0, "station_id", units.MAX_STATION_ID)
    if isinstance(value, PersonState):
        return etsi_bits.write_vam(value.measured_at("centre"), station_id, utc)
    if isinstance(value, VehicleState):
        return etsi_bits.write_cam(value.measured_at("front"), station_id, utc)
    if isinstance(value, IntersectionMap):
        return _write_mapem(value, station_id)
    if isinstance(value, Hazard):
        return _with_header(value, station_id, _write_denm(value, utc))
    return _with_header(value, station_id, etsi.write_infrastructure(value, utc, _NOTATION))


def _with_header(value: Broadcast, station_id: int, body: Tree) -> bytes:
    message = _MESSAGES[kind := etsi.kind_of(value)]
    header = {"protocolVersion": message.version, "messageID": message.message_id, "stationID": station_id}
    return to_uper(kind.upper(), {"header": header, message.body_name: body})


@lru_cache(maxsize=KEPT_MAPS)
def _write_mapem(value: IntersectionMap, station_id: int) -> bytes:
    return _with_header(value, station_id, write_map(value, _NOTATION))


def _write_denm(hazard: Hazard, utc: float) -> Tree:
    denm = etsi.write_denm(hazard, utc, _NOTATION)
    if not hazard.ended:
        denm["location"] = {
            "eventSpeed": {"speedValue": units.ETSI_SPEED.write(hazard.speed_mps), "speedConfidence": 127},
            "eventPositionHeading": {
                "headingValue": units.ETSI_HEADING.write(hazard.heading_deg),
                "headingConfidence": 127,
            },
            "traces": [[]],
        }
    return denm
