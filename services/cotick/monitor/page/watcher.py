"""The page's client on the bus. It polls a run for a feed, and passes commands to the run.

Invariant: if the run's folder is available, it polls only while a browser is reading. Otherwise it always
polls, because it cannot fetch anything after the run has ended.
"""

import asyncio
import contextlib
import json
import logging
import math
import secrets
import time
from typing import Final, NoReturn

from cotick.bus.address import Broker
from cotick.bus.link import Link
from cotick.monitor.page.feed import Feed
from cotick.monitor.page.view.looks import Cursor
from cotick_protocol.codec import UNUSABLE_CONTENT, to_json
from cotick_protocol.outside import Command, Look, Reply, Status, is_answer
from cotick_protocol.topics import Topics

log = logging.getLogger(__name__)

_EAGER_S: Final = 0.15  # between looks, while a browser is reading
_BEHIND_S: Final = 0.05
_IDLE_S: Final = 1.0
_ANSWER_PATIENCE_S: Final = 0.5
_COMMAND_PATIENCE_S: Final = 5.0
_MAX_PARTS: Final = 1024


class Watcher:
    def __init__(self, broker: Broker, topics: Topics, feed: Feed) -> None:
        self._feed = feed
        self._topics = topics
        self._id = secrets.token_hex(8)
        self._link = Link(
            broker,
            client_id=f"cotick{self._id}",
            subscriptions=[topics.status, topics.reply("+"), topics.view(self._id, "+", "+")],
            on_packet=self._on_packet,
            on_connect=lambda: None,
            heartbeat=lambda: (),
        )
        self._read_at = -math.inf
        self._read = asyncio.Event()
        self._cursor = ""
        self._parts: list[bytes] = []
        self._answered = asyncio.Event()
        self._replies: dict[str, asyncio.Future[bytes]] = {}

    def note_reader(self) -> None:
        self._read_at = time.monotonic()
        self._read.set()

    async def follow(self, patience_s: float | None) -> NoReturn:
        """Until it is cancelled, or the broker refuses it."""
        await self._link.open(patience_s)
        looking = asyncio.create_task(self._keep_looking())
        try:
            await self._link.failure()
        finally:
            looking.cancel()
            await self._link.close()

    async def _keep_looking(self) -> None:
        while self._feed.is_on_the_bus:
            is_read = time.monotonic() - self._read_at < _IDLE_S
            if self._feed.folder and not is_read:
                self._read.clear()
                await self._read.wait()
                continue
            self._answered.clear()
            self._link.publish(self._topics.look, to_json(Look(id=self._id, since=self._cursor)))
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_ANSWER_PATIENCE_S):
                    await self._answered.wait()
            await asyncio.sleep(_BEHIND_S if self._feed.is_behind else _EAGER_S if is_read else _IDLE_S)
        await self._link.close()  # a private broker ends with its run

    async def command(self, command: Command) -> bytes:
        """The coordinator's reply. Raises TimeoutError if there is none."""
        request_id = secrets.token_hex(8)
        topic = self._topics.reply(request_id)
        reply = self._replies[topic] = asyncio.Future[bytes]()
        try:
            self._link.publish(self._topics.control, to_json(command.model_copy(update={"id": request_id})))
            return await asyncio.wait_for(reply, _COMMAND_PATIENCE_S)
        finally:
            del self._replies[topic]

    def _on_packet(self, topic: str, payload: bytes) -> None:
        try:
            if topic == self._topics.status:
                self._take_status(payload)
            elif topic.startswith(self._topics.reply("")):
                if (reply := self._replies.get(topic)) and not reply.done() and is_answer(Reply, payload):
                    reply.set_result(payload)
            else:
                *_, part, parts = topic.split("/")
                self._take_part(int(part), int(parts), payload)
        except (*UNUSABLE_CONTENT, RecursionError) as error:
            log.debug("set aside a packet on %.200r: %.200r", topic, error)

    def _take_status(self, payload: bytes) -> None:
        if is_answer(Status, payload):
            self._feed.take_status(json.loads(payload))

    def _take_part(self, part: int, parts: int, payload: bytes) -> None:
        """After a lost part, the rest is discarded, and the next look asks for the same data again."""
        if part != len(self._parts) or parts > _MAX_PARTS:
            self._parts = []
        if part == len(self._parts):
            self._parts.append(payload)
        if len(self._parts) == parts:
            text, self._parts = b"".join(self._parts), []
            self._take_view(*text.split(b"\n"))

    def _take_view(self, first_line: bytes, status: bytes, *lines: bytes) -> None:
        heading = json.loads(first_line)
        if heading["since"] not in ("", self._cursor) or not self._feed.is_on_the_bus:
            return  # a repeat
        cursor, behind = Cursor.parse(heading["cursor"]), heading["behind"]
        if not heading["since"]:
            if cursor.coordinator == Cursor.parse(self._cursor).coordinator:
                return  # a second answer to the first look
            self._feed.start_afresh()
        self._cursor = str(cursor)
        self._take_status(status)
        self._feed.take(lines, cursor.position, None if behind is None else float(behind))
        self._answered.set()
