"""One MQTT connection, from CONNECT to its end, shared by an event loop and a thread.

- Once established, paho's client is touched only under the lock, and no caller's code runs under it.
- paho holds at most one unsent packet. The rest wait in the backlog, where they can be counted.
- Packets keep their order in each direction. One that would overfill its queue is dropped and counted.
- An ended connection stays ended: nothing queued for it is ever sent on another.
"""

import contextlib
import selectors
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from paho.mqtt.client import MQTT_LOG_ERR, Client, MQTTMessage, topic_matches_sub
from paho.mqtt.reasoncodes import ReasonCode

from cotick.bus.address import Broker
from cotick.bus.client import LeanClient
from cotick.errors import BusError

Packet = tuple[str, bytes]

QUEUE_LIMIT_BYTES = 64 * 2**20
_PACKET_OVERHEAD_BYTES = 256  # Python's own cost, so that empty packets fill a queue too
_READ_BATCH = 256  # packets; a flood must not hold the lock or the event loop for ever
_HANDSHAKE_S = 10.0


class _RefusalError(BusError):
    def __init__(self, text: str, cause: object) -> None:
        super().__init__(text)
        self.cause = str(cause)  # without the advice, which is about the bus


class TlsError(_RefusalError):
    """One side does not accept the other's certificate, or its TLS."""


class LoginError(_RefusalError):
    """The broker does not accept the user or the password."""


class SubscriptionError(BusError):
    """The broker's access list forbids a topic."""


def topic_matches(topic_filter: str, topic: str) -> bool:
    return topic_matches_sub(topic_filter, topic)


@dataclass
class Counts:
    """Counts of the packets that were not delivered."""

    retained: int = 0
    dropped: int = 0


class MqttConnection:
    """`establish` and `finish` block. Everything between them returns at once, in any thread."""

    watched: socket.socket
    """A duplicate of the socket, for the caller to wait on and to close.

    paho closes its own in whichever thread meets an error, which an event loop cannot allow.
    """

    def __init__(self, broker: Broker, client_id: str, counts: Counts, on_end: Callable[[], None]) -> None:
        self.alive = False
        self._broker = broker
        self._counts = counts
        self._on_end = on_end
        self._lock = threading.Lock()
        self._inbox: list[Packet] = []
        self._inbox_bytes = 0
        self._backlog: deque[Packet] = deque()
        self._backlog_bytes = 0
        self._packets_read = 0
        self._attended = False  # `receive` has been called since `keep_alive` was
        self._client = LeanClient(client_id, self._on_message)

    def establish(
        self,
        context: ssl.SSLContext | None,
        subscriptions: Sequence[str],
        will: Packet | None,
        keepalive_s: int,
    ) -> None:
        """Log in and subscribe. Raises OSError if another try may succeed, and BusError if none will."""
        client, broker = self._client, self._broker
        if context:
            client.tls_set_context(context)
        if broker.username:
            client.username_pw_set(broker.username, broker.password)
        if will:
            client.will_set(*will)
        try:
            _Handshake(client, broker).perform(subscriptions, keepalive_s)
            sock = _socket_of(client)
            self.watched = socket.fromfd(sock.fileno(), sock.family, sock.type)
        except BaseException:
            client.disconnect()
            raise
        client.on_socket_close = lambda *_: self._end()
        self.alive = True

    def send(self, topic: str, payload: bytes) -> bool:
        """Write a packet, or queue it behind others. Returns whether anything is left to `flush`."""
        with self._lock:
            if not self.alive:
                return False
            if not self._client.want_write():
                self._client.send(topic, payload)
            elif self._backlog_bytes + _weight(topic, payload) > QUEUE_LIMIT_BYTES:
                self._counts.dropped += 1
            else:
                self._backlog.append((topic, payload))
                self._backlog_bytes += _weight(topic, payload)
            return self._client.want_write()

    def flush(self) -> bool:
        """Write what the socket will take. Returns whether anything is left."""
        with self._lock:
            self._client.loop_write()
            while self.alive and self._backlog and not self._client.want_write():
                topic, payload = self._backlog.popleft()
                self._backlog_bytes -= _weight(topic, payload)
                self._client.send(topic, payload)
            return self._client.socket() is not None and self._client.want_write()

    def receive(self, *, drain: bool = False) -> tuple[list[Packet], bool]:
        """Take packets that have arrived. Also returns whether to call again without waiting.

        Without `drain` it may leave some in the socket, which then stays readable.
        """
        with self._lock:
            self._attended = True
            more = self._read(drain)
            packets, self._inbox, self._inbox_bytes = self._inbox, [], 0
            return packets, more

    def keep_alive(self) -> bool:
        """Pings when it is time. Returns whether there are new packets to `receive`.

        If nobody has called `receive` lately, it also reads, because the ping's answer may be behind other
        packets.
        """
        with self._lock:
            before = self._packets_read
            more = not self._attended and self._read(drain=True)
            self._attended = False
            self._client.loop_misc()
            return more or self._packets_read != before

    def finish(self, patience_s: float) -> None:
        """Send the backlog and DISCONNECT, and wait for the broker to hang up."""
        deadline = time.monotonic() + patience_s
        while self.flush() and _ready(self.watched, selectors.EVENT_WRITE, deadline):
            pass
        with self._lock:
            self._backlog.clear()
            self._client.on_socket_close = None
            self._client.disconnect()
        while self.flush() and _ready(self.watched, selectors.EVENT_WRITE, deadline):
            pass
        # Closing with input unread resets the connection, and the broker could lose our last packets.
        with contextlib.suppress(OSError):
            while _ready(self.watched, selectors.EVENT_READ, deadline) and self.watched.recv(2**16):
                pass
        self._end()

    def _read(self, drain: bool) -> bool:
        """Returns whether it stopped because the batch was full."""
        client = self._client
        drain = drain or self._broker.tls  # one read gives one TLS record, however many have come
        for _ in range(_READ_BATCH):
            before = self._packets_read
            if client.loop_read():  # the connection has ended
                return False
            if not (client.unread_bytes or (drain and self._packets_read != before)):
                return False
        return True

    def _on_message(self, message: MQTTMessage) -> None:
        self._packets_read += 1
        payload = bytes(message.payload)  # paho may hand over its own bytearray
        try:
            topic = message.topic
        except UnicodeDecodeError:  # a broker should have refused it
            self._counts.dropped += 1
            return
        weight = _weight(topic, payload)
        if message.retain:
            self._counts.retained += 1
        elif self._inbox and self._inbox_bytes + weight > QUEUE_LIMIT_BYTES:
            self._counts.dropped += 1
        else:
            self._inbox.append((topic, payload))
            self._inbox_bytes += weight

    def _end(self) -> None:
        self.alive = False
        with contextlib.suppress(OSError):
            self.watched.shutdown(socket.SHUT_RDWR)  # or the duplicate would hold the connection open
        self._on_end()


class _Handshake:
    """CONNECT and SUBSCRIBE. It distinguishes a broker that refuses from one that is not up yet."""

    def __init__(self, client: LeanClient, broker: Broker) -> None:
        self._client = client
        self._broker = broker
        self._answers: list[ReasonCode] = []
        self._tls_alert = ""

    def perform(self, subscriptions: Sequence[str], keepalive_s: int) -> None:
        client = self._client
        client.on_socket_open = lambda *_: _socket_of(client).setsockopt(
            socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
        )
        client.on_connect = lambda _client, _data, _flags, code, _properties: self._answers.append(code)
        client.on_subscribe = lambda _client, _data, _id, codes, _properties: self._answers.extend(codes)
        client.on_log = self._on_log
        client.on_socket_close = self._on_socket_close
        self._log_in(keepalive_s)
        if subscriptions:
            client.subscribe([(topic, 0) for topic in subscriptions])
            for topic, code in zip(subscriptions, self._await_answers(), strict=True):
                if code.is_failure:
                    raise SubscriptionError(
                        f"the broker at {self._broker.url} refused the subscription to {topic!r}; "
                        "check its access list"
                    )
        client.on_log = None  # it would format a line for every packet

    def _log_in(self, keepalive_s: int) -> None:
        broker = self._broker
        try:
            self._client.connect(broker.host, broker.port, keepalive_s)
        except (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError):
            raise  # cut off rather than refused
        except ssl.SSLError as error:
            raise self._tls_refusal(str(error)) from error
        [code] = self._await_answers()
        if code == "Server unavailable":
            raise ConnectionError("it says that it is unavailable")
        if code.is_failure:
            who = "the login" if broker.username else "a login without a user"
            raise LoginError(
                f"the broker at {broker.url} refused {who}: {code}; "
                "check COTICK_USERNAME and COTICK_PASSWORD",
                code,
            )

    def _await_answers(self) -> list[ReasonCode]:
        client, deadline = self._client, time.monotonic() + _HANDSHAKE_S
        while not self._answers:
            # TLS 1.3 rejects a client's certificate only after the handshake, with an alert.
            if self._tls_alert:
                raise self._tls_refusal(self._tls_alert)
            sock = _socket_of(client)
            events = selectors.EVENT_READ | (selectors.EVENT_WRITE if client.want_write() else 0)
            if not (client.unread_bytes or _ready(sock, events, deadline)):
                raise TimeoutError(f"it accepted the connection, but gave no answer in {_HANDSHAKE_S:g} s")
            client.loop_write()
            client.loop_read()
        answers, self._answers = self._answers, []
        return answers

    def _on_log(self, _client: Client, _userdata: object, level: int, text: str) -> None:
        if level == MQTT_LOG_ERR:  # paho reports a socket's error only in its log
            self._note(text)

    def _on_socket_close(self, _client: Client, _userdata: object, sock: object) -> None:
        # When the broker hangs up before CONNECT is written, its reason is still unread.
        if isinstance(sock, ssl.SSLSocket):
            try:
                sock.recv(1)
            except OSError as error:
                self._note(str(error))

    def _note(self, socket_error: str) -> None:
        if "alert" in socket_error:
            self._tls_alert = self._tls_alert or socket_error

    def _tls_refusal(self, cause: str) -> TlsError:
        return TlsError(
            f"TLS with the broker at {self._broker.url} failed: {cause}; "
            "check that the port is its TLS port, and COTICK_CA_FILE, COTICK_CERT_FILE and COTICK_KEY_FILE",
            cause,
        )


def _socket_of(client: Client) -> socket.socket:
    sock = client.socket()
    if not isinstance(sock, socket.socket):
        raise ConnectionError("it hung up without an answer, as when mqtt:// and mqtts:// are mixed up")
    return sock


def _ready(sock: socket.socket, events: int, deadline: float) -> bool:
    wait_s = deadline - time.monotonic()
    with selectors.DefaultSelector() as selector:
        selector.register(sock, events)
        return wait_s > 0 and bool(selector.select(wait_s))


def _weight(topic: str, payload: bytes) -> int:
    return len(topic) + len(payload) + _PACKET_OVERHEAD_BYTES
