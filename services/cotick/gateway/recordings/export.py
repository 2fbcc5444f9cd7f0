"""A run's frames as a pcap file, at the times that they had on the wire.

An ETSI message is written as the GeoNetworking packet that carries it on the air, since that is where
Wireshark looks for one. Any other frame is written as the datagram or the MQTT message that it was.
"""

import socket
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, Any, Final, TypeVar

from cotick.errors import ModelError
from cotick.extras import import_extra
from cotick.gateway.dialects import FrameError, etsi, wrappers
from cotick.gateway.dialects.etsi_uper import EtsiUper, as_packet
from cotick.gateway.recordings.capture import OUR_ADDRESS
from cotick.gateway.recordings.mqtt_stream import CONNECT_PACKET, publish_packet
from cotick.library.v2x import Broadcast
from cotick.values import value_type

_End = TypeVar("_End")

_ETSI: Final = EtsiUper(geonetworking=True)
_EVERYONE: Final = b"\xff" * 6
_OUR_UDP_PORT, _UNIT_UDP_PORT = 46_800, 1516  # as J2735 units have them
_OUR_TCP_PORT, _BROKER_PORT = 50_000, 1883
_NMEA_PORT: Final = 10_110
_LONGEST_SEGMENT_BYTES: Final = 32_000


def write_capture(entries: Iterable[dict[str, Any]], out: IO[bytes]) -> int:
    """Writes the device entries of a record as a capture. Returns the number of frames."""
    writer, wire, count = import_extra("dpkt").pcap.Writer(out, snaplen=2**18), _Wire(), 0
    for entry in entries:
        if entry["kind"] == "device":
            count += 1
            for packet in wire.packets(entry):
                writer.writepkt(packet, entry["utc"])
    return count


class _Wire:
    """The run is at 10.0.0.1. Devices follow from 10.1.0.1 on, in the order of their first frames."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._sent_bytes: Counter[tuple[int, bool]] = Counter()  # by device and direction

    def packets(self, entry: dict[str, Any]) -> Iterator[bytes]:
        number = self._numbers.setdefault(entry["source"], len(self._numbers) + 1)
        payload, topic, is_inbound = bytes.fromhex(entry["bytes"]), entry["topic"], entry["direction"] == "in"
        if on_air := _on_the_air(entry, payload):
            sender, _ = _addresses(number, is_inbound)
            header = _EVERYONE + sender + wrappers.GEONETWORKING_ETHERTYPE.to_bytes(2)
            yield from (header + packet for packet in on_air)
        elif topic is None or topic == "nmea":
            source_port, port = _in_turn(_OUR_UDP_PORT, _NMEA_PORT if topic else _UNIT_UDP_PORT, is_inbound)
            datagram = import_extra("dpkt").udp.UDP(
                sport=source_port, dport=port, ulen=8 + len(payload), data=payload
            )
            yield _over_ip(number, is_inbound, socket.IPPROTO_UDP, datagram)
        else:
            if not self._sent_bytes[number, False]:  # Wireshark learns MQTT's version from this
                yield from self._over_tcp(number, False, CONNECT_PACKET)
            yield from self._over_tcp(number, is_inbound, publish_packet(topic, payload))

    def _over_tcp(self, number: int, is_inbound: bool, data: bytes) -> Iterator[bytes]:
        tcp = import_extra("dpkt").tcp
        source_port, port = _in_turn(_OUR_TCP_PORT, _BROKER_PORT, is_inbound)
        for start in range(0, len(data), _LONGEST_SEGMENT_BYTES):
            part, flags = data[start : start + _LONGEST_SEGMENT_BYTES], tcp.TH_PUSH | tcp.TH_ACK
            sent, received = (
                (1 + self._sent_bytes[number, way]) % 2**32 for way in (is_inbound, not is_inbound)
            )
            segment = tcp.TCP(sport=source_port, dport=port, seq=sent, ack=received, flags=flags, data=part)
            yield _over_ip(number, is_inbound, socket.IPPROTO_TCP, segment)
            self._sent_bytes[number, is_inbound] += len(part)


def _in_turn(ours: _End, theirs: _End, is_inbound: bool) -> tuple[_End, _End]:
    """Orders the two as (sender's, receiver's)."""
    return (theirs, ours) if is_inbound else (ours, theirs)


def _addresses(number: int, is_inbound: bool) -> tuple[bytes, bytes]:
    return _in_turn(OUR_ADDRESS, OUR_ADDRESS[:4] + number.to_bytes(2), is_inbound)


def _over_ip(number: int, is_inbound: bool, protocol: int, segment: Any) -> bytes:
    dpkt, (sender, receiver) = import_extra("dpkt"), _addresses(number, is_inbound)
    source, destination = _in_turn(bytes((10, 0, 0, 1)), bytes((10, 1)) + number.to_bytes(2), is_inbound)
    packet = dpkt.ip.IP(src=source, dst=destination, p=protocol, data=segment)
    return bytes(dpkt.ethernet.Ethernet(dst=receiver, src=sender, data=packet))


def _on_the_air(entry: dict[str, Any], payload: bytes) -> list[bytes]:
    """The GeoNetworking packets that a frame stands for; none unless it was read as an ETSI message."""
    with suppress(ModelError, FrameError):
        data = entry["value"] if isinstance(entry["value"], list) else [entry["value"]]
        values = [value_type(Broadcast).load(one) for one in data if isinstance(one, dict) and "kind" in one]
        if not (values and issubclass(type(values[0]), _ETSI.writes)):
            return []
        if "vanetza/" in (entry["topic"] or ""):  # Vanetza's JSON stands for the same message on the air
            return [frame.payload for value in values for frame in _ETSI.encode(value, entry["utc"])]
        if wrappers.is_geonetworking(payload):
            return [payload]
        message = wrappers.unwrapped(payload) or b""
        if (start := _start_of(values[0], message)) is not None:
            return [as_packet(message[start:], values[0], entry["utc"])]
    return []


def _start_of(value: Broadcast, data: bytes) -> int | None:
    """Where the ETSI header of this value's message is, after whatever the unit has put before it."""
    if value.station_id is None or not 0 <= value.station_id < 2**32:
        return None
    message = etsi.MESSAGES[etsi.kind_of(value)]
    start = data.find(bytes((message.version, message.message_id)) + value.station_id.to_bytes(4))
    return start if start >= 0 else None
