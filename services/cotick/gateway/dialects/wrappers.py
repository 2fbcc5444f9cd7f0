"""The layers around a message on the air: IEEE 1609.2, GeoNetworking (ETSI EN 302 636-4-1) and BTP.

Signatures are skipped, and never checked.
"""

import struct
from typing import Final, NamedTuple

from cotick.gateway.dialects.base import FrameError

GEONETWORKING_ETHERTYPE: Final = 0x8947
BTP_SIZE: Final = 4

_UNSECURED: Final = b"\x03\x80"
_SIGNED: Final = b"\x03\x81"
_ENCRYPTED: Final = b"\x03\x82"
_HAS_DATA: Final = 0x40  # in the preamble of signed data, which may hold a hash in its place

_BASIC_SIZE: Final = 4
_COMMON_SIZE: Final = 8
_ETHERNET_SIZE: Final = 14
# By header type: unicast, anycast, broadcast to an area, and broadcast by hops.
_EXTENDED_SIZES: Final = {2: 48, 3: 44, 4: 44, 5: 28}
_WITHOUT_MESSAGE: Final = (1, 6)  # a beacon, and the location service
_BTP_PORTS: Final = range(2001, 2020)
_AREA_RADIUS_M: Final = 1000
_ROADSIDE_UNIT: Final = 15


class Source(NamedTuple):
    """The sender as GeoNetworking gives it, in ETSI's integer units."""

    station_id: int
    station_type: int
    its_time_ms: int
    latitude: int = 0
    longitude: int = 0
    speed: int = 0
    heading: int = 0


def is_secured(data: bytes) -> bool:
    return data[:2] in (_UNSECURED, _SIGNED, _ENCRYPTED)


def secured_content(data: bytes) -> bytes:
    """What an Ieee1609Dot2Data holds."""
    if data[:2] == _SIGNED:
        if not int.from_bytes(data[3:4]) & _HAS_DATA:
            raise FrameError("the signed data holds no message")
        data = data[4:]
    if data[:2] == _ENCRYPTED:
        raise FrameError("the message is encrypted; have the unit forward it decrypted")
    if data[:2] != _UNSECURED or len(data) < 3:
        raise FrameError("the security header is damaged, or is not IEEE 1609.2's version 3")
    start, length = 3, data[2]
    if length >= 0x80:
        start += length & 0x7F
        length = int.from_bytes(data[3:start])
    if start + length > len(data):
        raise FrameError(f"the secured message is cut short: it has {len(data)} of {start + length} bytes")
    return data[start : start + length]


def is_geonetworking(data: bytes) -> bool:
    """Checks the version, the next header, and a reserved byte where a bare message would have its id."""
    return len(data) > _BASIC_SIZE and data[0] in (0x01, 0x02, 0x11, 0x12) and data[1] == 0


def unwrapped(data: bytes) -> bytes | None:
    """The ETSI message inside any of these layers. None if the packet carries no message."""
    is_ethernet = data[12:_ETHERNET_SIZE] == GEONETWORKING_ETHERTYPE.to_bytes(2) and data[:6] == b"\xff" * 6
    if is_ethernet:
        data = data[_ETHERNET_SIZE:]
    if is_geonetworking(data):
        rest = data[_BASIC_SIZE:]
        return _after_common_header(secured_content(rest) if data[0] & 0x0F == 2 else rest)
    if int.from_bytes(data[:2]) in _BTP_PORTS:
        data = data[BTP_SIZE:]
    if is_secured(data):
        data = secured_content(data)
        # What was signed for GeoNetworking starts with its common header, and not with a version.
        return _after_common_header(data) if data[:1] >= b"\x10" else data
    return data


def _after_common_header(data: bytes) -> bytes | None:
    if len(data) < _COMMON_SIZE:
        raise FrameError("the GeoNetworking packet is cut short")
    transport, header_type, length = data[0] >> 4, data[1] >> 4, int.from_bytes(data[4:6])
    if header_type in _WITHOUT_MESSAGE:
        return None
    if header_type not in _EXTENDED_SIZES or transport not in (1, 2):
        raise FrameError(f"GeoNetworking of header type {header_type} and next header {transport} has no BTP")
    start = _COMMON_SIZE + _EXTENDED_SIZES[header_type]
    if start + length > len(data):
        raise FrameError(
            f"the GeoNetworking packet is cut short: {start + length - len(data)} bytes are missing"
        )
    return data[start + BTP_SIZE : start + length]


def btp_header(port: int) -> bytes:
    return port.to_bytes(2) + bytes(2)


def geonetworking(port: int, message: bytes, source: Source, sequence: int | None = None) -> bytes:
    """An unsecured packet with BTP-B: for one hop, or with a sequence number for the area around it."""
    payload, is_mobile = btp_header(port) + message, source.station_type != _ROADSIDE_UNIT
    position = struct.pack(
        ">HHIIiiHH",
        # FlexStack refuses the standard's code for a roadside unit, and every stack takes "unknown".
        (source.station_type if is_mobile else 0) << 10,
        0x0200,  # with the station id, a locally administered MAC address
        source.station_id,
        source.its_time_ms % 2**32,
        source.latitude,
        source.longitude,
        source.speed,
        source.heading,
    )
    if sequence is None:
        header_type, lifetime, traffic_class, hops, extended = 0x50, 0x05, 2, 1, position + bytes(4)  # 1 s
    else:
        area = struct.pack(">iiHHHH", source.latitude, source.longitude, _AREA_RADIUS_M, 0, 0, 0)
        extended = struct.pack(">HH", sequence % 2**16, 0) + position + area
        header_type, lifetime, traffic_class, hops = 0x40, 0x1A, 1, 10  # a circle, for 60 s
    basic = bytes((0x11, 0, lifetime, hops))
    common = struct.pack(">BBBBHBB", 0x20, header_type, traffic_class, is_mobile << 7, len(payload), hops, 0)
    return basic + common + extended + payload
