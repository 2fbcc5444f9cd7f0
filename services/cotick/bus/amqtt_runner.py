"""The private broker, for machines without Mosquitto.

This module runs as a program. Its argument is the descriptor of a listening socket, and the login is in its
environment.

amqtt uses about six tasks for each packet. So a plain PUBLISH (QoS 0, not retained) from a client that has
logged in is passed straight to its subscribers. amqtt handles all other packets. Plain packets keep their
order, and may overtake others.
"""

import asyncio
import hmac
import logging
import os
import socket
import sys
from functools import lru_cache
from typing import Any, Final

from amqtt.adapters import StreamReaderAdapter, StreamWriterAdapter
from amqtt.broker import Broker as AmqttBroker
from amqtt.plugins.base import BaseAuthPlugin
from amqtt.session import Session

_PLAIN_PUBLISH: Final = 0x30  # a packet's first byte
_LISTENER: Final = "default"
_REMEMBERED_TOPICS: Final = 4096
_BACKLOG_LIMIT_BYTES: Final = 256 * 2**20  # for one subscriber that has stopped reading


class OneUser(BaseAuthPlugin):  # type: ignore[misc]
    """Admits the run's user. amqtt's own password file would spend 0.3 s of argon2 on each login."""

    async def authenticate(self, *, session: Session) -> bool:
        offered, expected = session.password or "", os.environ["COTICK_PASSWORD"]
        right_password = hmac.compare_digest(offered.encode(), expected.encode())
        return right_password and session.username == os.environ["COTICK_USERNAME"]


class _Writer(StreamWriterAdapter):  # type: ignore[misc]
    """amqtt's writer for a connection, with the transport and the login state added."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        super().__init__(writer)
        self.transport = writer.transport
        self.logged_in = False

    def offer(self, packet: bytes) -> None:
        transport = self.transport
        if not transport.is_closing() and transport.get_write_buffer_size() < _BACKLOG_LIMIT_BYTES:
            self.write(packet)


class _Broker(AmqttBroker):  # type: ignore[misc]
    def __init__(self) -> None:
        listeners = {_LISTENER: {"type": "external"}}
        super().__init__({"listeners": listeners, "plugins": {f"{__name__}.OneUser": {}}})
        self.subscribers = lru_cache(_REMEMBERED_TOPICS)(self._find_subscribers)

    def _find_subscribers(self, encoded_topic: bytes) -> list[_Writer]:
        topic = encoded_topic.decode()
        if not topic or topic.startswith("$") or "+" in topic or "#" in topic:
            raise ValueError("nobody may publish on this topic")
        handlers = {
            self._get_handler(session)
            for topic_filter, subscriptions in self._subscriptions.items()
            if self._matches(topic, topic_filter)
            for session, _ in subscriptions
        }
        return [handler.writer for handler in handlers if handler and handler.writer.logged_in]

    async def add_subscription(self, subscription: tuple[str, int], session: Session) -> Any:
        granted = await super().add_subscription(subscription, session)
        self.subscribers.cache_clear()
        return granted

    def _del_subscription(self, a_filter: str, session: Session) -> Any:
        self.subscribers.cache_clear()
        return super()._del_subscription(a_filter, session)

    async def _handle_client_session(
        self, reader: Any, writer: _Writer, client_session: Session, handler: Any, *others: Any
    ) -> None:
        answer_login, wait_disconnect = handler.mqtt_connack_authorize, handler.wait_disconnect

        async def note_and_answer_login(is_admitted: bool) -> None:
            writer.logged_in = is_admitted
            self.subscribers.cache_clear()  # a session that has been resumed brings its subscriptions
            await answer_login(is_admitted)

        async def wait_disconnect_and_drain() -> object:
            # amqtt would discard the packets that are still queued when their sender leaves.
            farewell = await wait_disconnect()
            while not client_session.delivered_message_queue.empty():
                await asyncio.sleep(0.001)
            return farewell

        handler.mqtt_connack_authorize = note_and_answer_login
        handler.wait_disconnect = wait_disconnect_and_drain
        try:
            await super()._handle_client_session(reader, writer, client_session, handler, *others)
        finally:
            writer.logged_in = False
            self.subscribers.cache_clear()


class _Connection(asyncio.StreamReaderProtocol):
    """Splits a client's bytes into packets, and passes each to its subscribers or to amqtt."""

    def __init__(self, broker: _Broker) -> None:
        super().__init__(asyncio.StreamReader(), self._serve)
        self._broker = broker
        self._writer: _Writer | None = None
        self._unread = bytearray()

    def connection_made(self, transport: Any) -> None:
        self._transport_to_client: asyncio.Transport = transport
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().connection_made(transport)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = _Writer(writer)
        try:
            await self._broker.external_connected(StreamReaderAdapter(reader), self._writer, _LISTENER)
        finally:
            writer.close()

    def data_received(self, data: bytes) -> None:
        self._unread += data
        try:
            while bounds := _first_packet(self._unread):
                self._take_packet(*bounds)
        except ValueError:  # MQTT requires a broker to disconnect on a malformed packet
            self._transport_to_client.abort()

    def _take_packet(self, body_at: int, end: int) -> None:
        packet = bytes(memoryview(self._unread)[:end])
        del self._unread[:end]
        if not (packet[0] == _PLAIN_PUBLISH and self._writer and self._writer.logged_in):
            super().data_received(packet)
            return
        topic_at = body_at + 2
        topic_end = topic_at + int.from_bytes(packet[body_at:topic_at])
        if topic_end > end:
            raise ValueError("a topic is longer than its packet")
        for subscriber in self._broker.subscribers(packet[topic_at:topic_end]):
            subscriber.offer(packet)


def _first_packet(data: bytearray) -> tuple[int, int] | None:
    """Where the first packet's body begins and ends, or None if it is incomplete."""
    length = 0
    for index, byte in enumerate(data[1:5]):  # each byte holds seven bits of the length
        length |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            body_at = index + 2
            return (body_at, body_at + length) if body_at + length <= len(data) else None
    if len(data) >= 5:
        raise ValueError("a packet's length has more than four bytes")
    return None


async def serve(listener: socket.socket) -> None:
    """Serve until a signal ends the process. There is nothing to save."""
    broker = _Broker()
    await broker.start()
    server = await asyncio.get_running_loop().create_server(
        lambda: _Connection(broker), sock=listener, backlog=socket.SOMAXCONN
    )
    logging.disable()  # nobody reads the log from here on
    print("amqtt running", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(socket.socket(fileno=int(sys.argv[1]))))
