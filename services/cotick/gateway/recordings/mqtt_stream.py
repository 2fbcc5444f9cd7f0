"""The PUBLISH packets of MQTT 3.1.1 in one direction of a TCP connection."""

from collections.abc import Iterator
from typing import Final

from cotick.gateway.dialects import Frame

_PUBLISH: Final = 3
_LONGEST_PACKET_BYTES: Final = 2**20

CONNECT_PACKET: Final = b"\x10\x12\x00\x04MQTT\x04\x02\x00\x00\x00\x06cotick"


def publish_packet(topic: str, payload: bytes) -> bytes:
    body = len(topic.encode()).to_bytes(2) + topic.encode() + payload
    header, left = bytearray([_PUBLISH << 4]), len(body)
    while left >= 0x80:
        header.append(left & 0x7F | 0x80)
        left >>= 7
    return bytes([*header, left]) + body


class MqttStream:
    def __init__(self) -> None:
        self._next: int | None = None  # the sequence number that is expected
        self._unread = b""

    def add(self, sequence: int, data: bytes) -> Iterator[Frame]:
        """Ignores a repeated segment. After a lost segment, it starts again with an empty buffer."""
        seen = 0 if self._next is None else (self._next - sequence) % 2**32
        if seen > _LONGEST_PACKET_BYTES:
            seen, self._unread = 0, b""
        if seen >= len(data):
            return
        self._next, self._unread = (sequence + len(data)) % 2**32, self._unread + data[seen:]
        while packet := self._take_packet():
            first, body = packet
            topic_end = 2 + int.from_bytes(body[:2])
            topic = body[2:topic_end].decode(errors="replace")
            if first >> 4 == _PUBLISH and topic_end <= len(body) and topic and topic.isprintable():
                yield Frame(topic, body[topic_end + (2 if first & 0x06 else 0) :])  # QoS adds a packet id

    def _take_packet(self) -> tuple[int, bytes] | None:
        length = 0
        for place, byte in enumerate(self._unread[1:5]):
            length |= (byte & 0x7F) << 7 * place
            if length > _LONGEST_PACKET_BYTES or (place == 3 and byte >= 0x80):  # this is not MQTT
                self._unread = b""
                return None
            if byte < 0x80:
                start = place + 2
                if start + length > len(self._unread):
                    return None
                packet, self._unread = self._unread[: start + length], self._unread[start + length :]
                return packet[0], packet[start:]
        return None
