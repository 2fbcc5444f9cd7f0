"""A connection for a client that asks many questions, one at a time, from code that is not asynchronous."""

import queue
import secrets
import socket
from collections.abc import Sequence
from typing import Any, Final

from paho.mqtt.client import Client, MQTTMessage, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion

from cotick.bus.address import Broker
from cotick.errors import BusError

_CONNECT_PATIENCE_S: Final = 5.0
_MOST_UNREAD: Final = 1000


class Conversation:
    """paho's thread keeps the connection, and makes it again if it is lost."""

    def __init__(self, broker: Broker, topics: Sequence[str]) -> None:
        self._heard: queue.Queue[tuple[str, bytes]] = queue.Queue(_MOST_UNREAD)
        refusals: queue.SimpleQueue[str] = queue.SimpleQueue()  # empty text if there is none

        def on_connect(client: Client, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
            if reason.is_failure:
                refusals.put(f"it refuses the login: {reason}")
            elif connection := client.socket():
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # type: ignore[attr-defined]
                client.subscribe([(topic, 0) for topic in topics])

        def on_subscribe(client: Client, userdata: Any, number: int, reasons: Any, properties: Any) -> None:
            refusals.put(
                "its access list refuses this user" if any(one.is_failure for one in reasons) else ""
            )

        self._client = client = Client(
            CallbackAPIVersion.VERSION2, f"cotick{secrets.token_hex(8)}", protocol=MQTTv311
        )
        client.on_connect, client.on_subscribe, client.on_message = on_connect, on_subscribe, self._on_message
        if broker.username:
            client.username_pw_set(broker.username, broker.password)
        if context := broker.ssl_context():
            client.tls_set_context(context)
        try:
            client.connect(broker.host, broker.port)
            client.loop_start()
            refusal = refusals.get(timeout=_CONNECT_PATIENCE_S)
        except (OSError, queue.Empty) as error:
            refusal = str(error) or "it does not answer"
        if refusal:
            self.close()
            raise BusError(f"cannot use the broker at {broker.url}: {refusal}")

    def say(self, topic: str, payload: bytes) -> None:
        self._client.publish(topic, payload)

    def hear(self, timeout_s: float) -> tuple[str, bytes] | None:
        try:
            return self._heard.get(timeout=timeout_s)
        except queue.Empty:
            return None

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _on_message(self, client: Client, userdata: Any, message: MQTTMessage) -> None:
        if message.retain:
            return
        if self._heard.full():  # nobody has listened for a long time, and the newest matters most
            self.hear(0)
        self._heard.put((message.topic, bytes(message.payload)))
