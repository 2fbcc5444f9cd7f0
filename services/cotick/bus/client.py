"""paho's client, without the per-packet work that the link does not need. paho still does all of MQTT."""

import io
from collections.abc import Callable
from functools import lru_cache
from typing import Final

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion

from cotick.bus.memory import keep_freed_memory

_READ_AHEAD_BYTES: Final = 2**16  # more than a TLS record, so TLS never keeps decrypted bytes back
_LARGE_PACKET_BYTES: Final = 2**17


class _NoReceipt(MQTTMessageInfo):
    """paho would make a lock for each packet, in case its sender wants to wait until it has left."""

    def _set_as_published(self) -> None:
        pass


class LeanClient(Client):
    def __init__(self, client_id: str, on_message: Callable[[MQTTMessage], None]) -> None:
        super().__init__(
            CallbackAPIVersion.VERSION2, client_id, protocol=MQTTv311, reconnect_on_failure=False
        )
        self.unread_bytes = 0  # already read from the socket, so polling will not report them
        self._read_ahead = io.BytesIO()
        self._deliver = on_message
        self._no_receipt = _NoReceipt(0)

    def send(self, topic: str, payload: bytes) -> None:
        """`publish` at QoS 0."""
        if len(payload) > _LARGE_PACKET_BYTES:
            keep_freed_memory()
        self._send_publish(0, self._encoded(topic), payload, info=self._no_receipt)

    @classmethod
    @lru_cache
    def _encoded(cls, topic: str) -> bytes:
        if not topic:
            raise ValueError("a topic cannot be empty")
        encoded = topic.encode()
        cls._raise_for_invalid_topic(encoded)
        return encoded

    def _handle_on_message(self, message: MQTTMessage) -> None:
        """There is one receiver, so no topic needs matching."""
        if len(message.payload) > _LARGE_PACKET_BYTES:
            keep_freed_memory()
        self._deliver(message)

    def _sock_recv(self, bufsize: int) -> bytes:
        """paho asks for a packet's type, length and body in turn. One system call serves them all."""
        if not self.unread_bytes:
            data = super()._sock_recv(max(bufsize, _READ_AHEAD_BYTES))
            self._read_ahead, self.unread_bytes = io.BytesIO(data), len(data)
        data = self._read_ahead.read(bufsize)
        self.unread_bytes -= len(data)
        return data
