"""The lockstep link: a connection to the broker that reconnects, and stays alive during a long step.

- The event loop reads, calls `on_packet` and writes, without passing packets between threads.
- A keepalive thread does what must continue while a model blocks the loop. It connects, reconnects, pings,
  publishes heartbeats, and reads and writes in place of the loop.
- `on_connect` and `on_packet` run on the loop, in order, under no lock. `on_connect` comes before any packet
  of its connection. Neither runs after a failure or `close`.
- `heartbeat` runs on the keepalive thread.
- While `expects_packet` returns True, the link waits for the next packet itself, which is cheaper than a turn
  of the loop. It returns to the loop within 20 ms.
- Delivery is at most once. A caller that needs more must number its packets and resend them.
"""

import asyncio
import contextlib
import contextvars
import logging
import select
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NoReturn

from cotick.bus.address import Broker
from cotick.bus.connection import Counts, MqttConnection, Packet
from cotick.errors import BusError

log = logging.getLogger(__name__)

_REMIND_AFTER_S = 2.0
_FIRST_RETRY_S = 0.05
_LONGEST_RETRY_S = 1.0
_BUSY_TICK_S = 0.01
_IDLE_TICK_S = 0.5
_LONGEST_STAY_S = 0.02
_CLOSE_PATIENCE_S = 10.0
_NAMED_TOPICS = 20


class Link:
    """Opened once, and used from the event loop that opened it."""

    _loop: asyncio.AbstractEventLoop

    def __init__(
        self,
        broker: Broker,
        *,
        client_id: str,
        subscriptions: Sequence[str],
        on_packet: Callable[[str, bytes], None],
        on_connect: Callable[[], None],
        heartbeat: Callable[[], Iterable[Packet]],
        expects_packet: Callable[[], bool] = lambda: False,
        will: Packet | None = None,
        heartbeat_s: float = 1.0,
        keepalive_s: int = 15,
    ) -> None:
        self.payload_limit_bytes: int | None = None  # the broker's, where it is known
        self._broker = broker
        self._client_id = client_id
        self._subscriptions = tuple(subscriptions)
        self._on_packet = on_packet
        self._on_connect = on_connect
        self._heartbeat = heartbeat
        self._expects_packet = expects_packet
        self._will = will
        self._heartbeat_s = heartbeat_s
        self._keepalive_s = keepalive_s
        self._counts = Counts()
        self._too_large: set[str] = set()  # the topics that have been warned of
        # Written by the keepalive thread.
        self._connection: MqttConnection | None = None
        self._obstacle = "no answer"
        # Written by the loop. While it is blocked, `_attached` can lag behind `_connection`.
        self._attached: MqttConnection | None = None
        self._readable = select.poll()
        self._awaiting_room = False
        self._delivering = True
        self._error: Exception | None = None
        self._settled = asyncio.Event()
        self._failed = asyncio.Event()
        self._finished = asyncio.Event()
        self._closing = threading.Event()
        self._wake_thread = threading.Event()

    @property
    def connected(self) -> bool:
        """Whether the link is logged in and subscribed, as far as it knows."""
        connection = self._connection
        return connection is not None and connection.alive

    @property
    def retained(self) -> int:
        """How many retained packets were ignored. An old command must never run again."""
        return self._counts.retained

    @property
    def dropped(self) -> int:
        """How many packets met a full queue or the broker's limit, or had a topic that is not text."""
        return self._counts.dropped

    async def open(self, patience_s: float | None) -> None:
        """Connects and subscribes. It waits for a broker that is not up yet, but fails at once if refused."""
        self._loop = asyncio.get_running_loop()
        # Models run in the callbacks, and need the settings of `decimal` and numpy that their modules made.
        self._variables = contextvars.copy_context()
        context = self._broker.ssl_context()
        threading.Thread(target=self._keep, args=(context,), name="cotick-link", daemon=True).start()
        try:
            reminder = self._loop.call_later(_REMIND_AFTER_S, self._remind)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(patience_s):
                    await self._settled.wait()
            reminder.cancel()
            if not self._settled.is_set():
                raise BusError(
                    f"cannot reach the broker at {self._broker.url} after {patience_s:g} s: "
                    f"{self._obstacle}; check that it is running, and its address"
                )
            if self._error and self._connection is None:
                raise self._error
        except BaseException:
            await self.close()
            raise

    def publish(self, topic: str, payload: bytes) -> None:
        """Send at QoS 0, at once if the socket has room. Dropped while the link is down."""
        if self.payload_limit_bytes and not self._fits(topic, payload):
            return
        connection = self._connection
        if connection is not None and connection.send(topic, payload) and not self._awaiting_room:
            self._wake_thread.set()  # the caller may be about to block the loop
            if connection is self._attached:
                self._awaiting_room = True
                self._loop.add_writer(connection.watched, self._flush, connection)

    async def failure(self) -> NoReturn:
        """Waits for a failure, and raises it: a callback's error, or the broker's refusal to reconnect.

        After an error in `on_packet` or `on_connect`, the link can still publish.
        """
        await self._failed.wait()
        assert self._error is not None
        raise self._error

    async def close(self) -> None:
        """Send what is queued and leave cleanly, so that the broker discards the will."""
        self._delivering = False
        self._unwatch()
        self._closing.set()
        self._wake_thread.set()
        # Without a connection, the keepalive thread may be held up in a connect, and has nothing to send.
        if self.connected:
            await self._finished.wait()

    def _fits(self, topic: str, payload: bytes) -> bool:
        """A packet over the broker's limit would end the connection, and lose the packets behind it."""
        if not self.payload_limit_bytes or len(payload) <= self.payload_limit_bytes:
            return True
        self._counts.dropped += 1
        if topic not in self._too_large and len(self._too_large) < _NAMED_TOPICS:
            self._too_large.add(topic)
            log.warning(
                "not publishing %d KiB on %s: the broker at %s is known to take only %d KiB; raise its limit",
                len(payload) >> 10,
                topic,
                self._broker.url,
                self.payload_limit_bytes >> 10,
            )
        return False

    # On the event loop.

    def _remind(self) -> None:
        if not (self.connected or self._closing.is_set()):
            log.warning("waiting for the broker at %s: %s", self._broker.url, self._obstacle)

    def _attach(self, connection: MqttConnection) -> None:
        if self._closing.is_set():
            return
        self._attached = connection
        self._loop.add_reader(connection.watched, self._receive, connection)
        self._readable.register(connection.watched, select.POLLIN)
        self._settled.set()
        try:
            if self._delivering:
                self._on_connect()
        except Exception as error:
            self._fail(error)
        self._receive(connection)

    def _detach(self, connection: MqttConnection) -> None:
        self._receive(connection, drain=True)
        self._unwatch()
        connection.watched.close()
        self._loop.call_later(_REMIND_AFTER_S, self._remind)

    def _unwatch(self) -> None:
        if self._attached is not None:
            self._readable.unregister(self._attached.watched)
            self._loop.remove_reader(self._attached.watched)
            self._loop.remove_writer(self._attached.watched)
        self._attached, self._awaiting_room = None, False

    def _receive(self, connection: MqttConnection, *, drain: bool = False) -> None:
        if connection is not self._attached:
            return
        leave_at = time.monotonic() + _LONGEST_STAY_S
        try:
            while True:
                packets, more = connection.receive(drain=drain)
                if more:
                    self._loop.call_soon(self._receive, connection)
                if not self._delivering:
                    return
                for topic, payload in packets:
                    self._on_packet(topic, payload)
                if more or self._awaiting_room or not (connection.alive and self._expects_packet()):
                    return
                wait_s = leave_at - time.monotonic()
                if wait_s <= 0 or not self._readable.poll(wait_s * 1000):
                    return
        except Exception as error:
            self._fail(error)

    def _flush(self, connection: MqttConnection) -> None:
        try:
            if not connection.flush():
                self._loop.remove_writer(connection.watched)
                self._awaiting_room = False
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        self._error = self._error or error
        self._delivering = False
        self._failed.set()
        self._settled.set()

    # On the keepalive thread.

    def _keep(self, context: ssl.SSLContext | None) -> None:
        try:
            while connection := self._connect(context):
                self._connection = connection
                self._post(self._attach, connection)
                try:
                    self._tend(connection)
                finally:
                    connection.finish(_CLOSE_PATIENCE_S)
                    self._post(self._detach, connection)
                self._closing.wait(_FIRST_RETRY_S)
        except Exception as error:
            self._post(self._fail, error)
        finally:
            self._post(self._finished.set)

    def _connect(self, context: ssl.SSLContext | None) -> MqttConnection | None:
        retry_s = _FIRST_RETRY_S
        while not self._over():
            connection = MqttConnection(self._broker, self._client_id, self._counts, self._wake_thread.set)
            try:
                connection.establish(context, self._subscriptions, self._will, self._keepalive_s)
            except OSError as error:
                self._obstacle = error.strerror or str(error)
                self._closing.wait(retry_s)
                retry_s = min(2 * retry_s, _LONGEST_RETRY_S)
            else:
                return connection
        return None

    def _tend(self, connection: MqttConnection) -> None:
        next_beat = time.monotonic() + self._heartbeat_s
        while connection.alive and not self._over():
            if time.monotonic() >= next_beat:
                next_beat = time.monotonic() + self._heartbeat_s
                for topic, payload in self._heartbeat():
                    if self._fits(topic, payload):
                        connection.send(topic, payload)
            if arrived := connection.keep_alive():
                self._post(self._receive, connection)
            tick_s = _BUSY_TICK_S if connection.flush() or arrived else _IDLE_TICK_S
            self._wake_thread.wait(min(tick_s, next_beat - time.monotonic()))
            self._wake_thread.clear()

    def _over(self) -> bool:
        return self._closing.is_set() or self._loop.is_closed()

    def _post(self, callback: Callable[..., None], *arguments: object) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(callback, *arguments, context=self._variables)
