"""The frames in a pcap or pcapng file: radio packets, UDP datagrams, and MQTT messages."""

import struct
from collections.abc import Iterator
from functools import cache
from typing import IO, Any, Final, NamedTuple

from cotick.errors import InputError
from cotick.extras import import_extra
from cotick.gateway.dialects import Dialect, Frame
from cotick.gateway.dialects.registry import find_dialect
from cotick.gateway.dialects.wrappers import GEONETWORKING_ETHERTYPE
from cotick.gateway.recordings.mqtt_stream import MqttStream

OUR_ADDRESS: Final = bytes.fromhex("02c0711c0000")
"""The MAC address from which a run's own frames come, in the capture that `cotick trace` writes."""

_PCAPNG: Final = bytes.fromhex("0a0d0d0a")
_PCAP: Final = tuple(map(bytes.fromhex, ("a1b2c3d4", "d4c3b2a1", "a1b23c4d", "4d3cb2a1")))
_AIR_DIALECTS: Final = {GEONETWORKING_ETHERTYPE: "etsi-uper", 0x88DC: "j2735"}  # the second is WAVE's
_IPV4, _IPV6 = 0x0800, 0x86DD
_VLAN_TAGS: Final = (0x8100, 0x88A8)
_SNAP: Final = bytes.fromhex("aaaa03000000")

# Link types, as tcpdump.org numbers them.
_ETHERNET, _WLAN, _RADIOTAP = 1, 105, 127
_TYPE_AND_SIZE: Final = {_ETHERNET: (12, 14), 113: (14, 16), 276: (0, 20)}  # where a header has its type
_BEFORE_IP: Final = {0: 4, 108: 4, 12: 0, 101: 0, 228: 0, 229: 0}
_USER_LINKS: Final = range(147, 163)
_MOST_FLOWS: Final = 1000


class Captured(NamedTuple):
    number: int  # of its packet, as Wireshark counts
    utc: float
    frame: Frame
    flow: tuple[Any, ...]  # the same for all frames between two ports, or on one topic
    air_dialect: Dialect | None  # for a radio packet, whose protocol determines the dialect
    is_ours: bool


def is_capture(start: bytes) -> bool:
    return start[:4] in (_PCAPNG, *_PCAP)


def read_capture(stream: IO[bytes], name: str) -> Iterator[Captured]:
    """Yields the frames.

    If the file is damaged, it yields those before the damage, then raises InputError.
    """
    network = _Network()
    for number, (utc, link_type, data) in enumerate(_packets(stream, name), 1):
        is_ours = link_type == _ETHERNET and data[6:12] == OUR_ADDRESS
        if link_type in _USER_LINKS:
            yield Captured(number, utc, Frame(None, data), (), None, is_ours)
            continue
        ethertype, payload = _without_link_header(link_type, data, name)
        if ethertype in _AIR_DIALECTS:
            yield Captured(number, utc, Frame(None, payload), (), _air_dialect(ethertype), is_ours)
        elif ethertype in (_IPV4, _IPV6):
            for flow, frame in network.frames(ethertype, payload):
                yield Captured(number, utc, frame, flow, None, is_ours)


@cache
def _air_dialect(ethertype: int) -> Dialect:
    return find_dialect(_AIR_DIALECTS[ethertype])()


def _packets(stream: IO[bytes], name: str) -> Iterator[tuple[float, int, bytes]]:
    dpkt, pcapng = import_extra("dpkt"), import_extra("pcapng")
    is_pcapng, count = stream.read(4) == _PCAPNG, 0
    stream.seek(0)
    try:
        if is_pcapng:  # dpkt would read it too, but as if all its interfaces were like the first
            for block in pcapng.FileScanner(stream):
                if isinstance(block, pcapng.blocks.EnhancedPacket | pcapng.blocks.ObsoletePacket):
                    yield block.timestamp, block.interface.link_type, block.packet_data
                    count += 1
        else:
            reader = dpkt.pcap.Reader(stream)
            for utc, data in reader:
                yield float(utc), reader.datalink() & 0xFFFF, data
                count += 1
    except (dpkt.Error, pcapng.exceptions.PcapngException, ValueError, LookupError, struct.error) as error:
        raise InputError(f"{name} is cut short or damaged after {count} packets") from error


def _without_link_header(link_type: int, data: bytes, name: str) -> tuple[int, bytes]:
    """The EtherType of the packet's payload, and the payload."""
    if link_type in _TYPE_AND_SIZE:
        at, size = _TYPE_AND_SIZE[link_type]
        while (ethertype := int.from_bytes(data[at : at + 2])) in _VLAN_TAGS:
            at, size = size + 2, size + 4
        return ethertype, data[size:]
    if link_type in _BEFORE_IP:
        data = data[_BEFORE_IP[link_type] :]
        return _IPV6 if data[:1] >= b"\x60" else _IPV4, data
    if link_type not in (_WLAN, _RADIOTAP):
        raise InputError(
            f"{name} has the link type {link_type}; cotick reads Ethernet, 802.11, radiotap, Linux's "
            "cooked captures, loopback, raw IP, and the user types"
        )
    if link_type == _RADIOTAP:
        data = data[int.from_bytes(data[2:4], "little") :]
    if len(data) < 24 or data[0] & 0x0C != 0x08:  # not a data frame
        return 0, b""
    data = data[26 if data[0] & 0x80 else 24 :].removeprefix(_SNAP)  # the header is longer with QoS
    return int.from_bytes(data[:2]), data[2:]


class _Network:
    """The IP layer, with the fragments and TCP streams that span several packets."""

    def __init__(self) -> None:
        self._fragments: dict[tuple[Any, ...], bytes] = {}
        self._streams: dict[tuple[Any, ...], MqttStream] = {}

    def frames(self, ethertype: int, data: bytes) -> Iterator[tuple[tuple[Any, ...], Frame]]:
        dpkt = import_extra("dpkt")
        try:
            packet = dpkt.ip.IP(data) if ethertype == _IPV4 else dpkt.ip6.IP6(data)
            segment = packet.data
            if ethertype == _IPV4 and (packet.mf or packet.offset):  # a MAP may not fit in one
                whole = self._with_fragment(packet, data[4 * packet.hl : packet.len])
                segment = dpkt.udp.UDP(whole) if whole and packet.p == dpkt.ip.IP_PROTO_UDP else None
        except (dpkt.Error, AttributeError, IndexError):
            return
        if isinstance(segment, dpkt.udp.UDP):
            yield (packet.src, packet.dst, segment.dport), Frame(None, bytes(segment.data))
        elif isinstance(segment, dpkt.tcp.TCP) and segment.data:
            connection = packet.src, segment.sport, packet.dst, segment.dport
            self._streams[connection] = stream = self._streams.pop(connection, None) or MqttStream()
            _keep_the_newest(self._streams)
            for frame in stream.add(segment.seq, bytes(segment.data)):
                yield (frame.topic,), frame

    def _with_fragment(self, packet: Any, fragment: bytes) -> bytes | None:
        """The whole datagram, if this is its last fragment. Fragments are assumed to come in order."""
        key = packet.src, packet.dst, packet.id
        so_far = self._fragments.pop(key, b"")
        if len(so_far) != 8 * packet.offset:
            return None
        if not packet.mf:
            return so_far + fragment
        self._fragments[key] = so_far + fragment
        _keep_the_newest(self._fragments)
        return None


def _keep_the_newest(flows: dict[Any, Any]) -> None:
    if len(flows) > _MOST_FLOWS:
        del flows[next(iter(flows))]
