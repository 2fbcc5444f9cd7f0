"""The page's client of the bus: it keeps looking at a run, and passes commands on to it."""

import asyncio
import contextlib
import json
import logging
import secrets
import time
from typing import Any, Final, NoReturn

from cotick.bus.address import Broker
from cotick.bus.link import Link
from cotick.monitor.page.history import History
from cotick_protocol.codec import UNUSABLE_CONTENT, to_json
from cotick_protocol.outside import Command, Look, Reply, Status, is_answer
from cotick_protocol.topics import Topics

log = logging.getLogger(__name__)

_EAGER_S: Final = 0.15  # between looks, while a browser is reading
_IDLE_S: Final = 1.0
_ANSWER_PATIENCE_S: Final = 1.0
_COMMAND_PATIENCE_S: Final = 5.0
_MAX_PARTS: Final = 1024


class Watcher:
    def __init__(self, broker: Broker, topics: Topics) -> None:
        self.run = topics.run
        self._topics = topics
        self._id = secrets.token_hex(8)
        self._link = Link(
            broker,
            client_id=f"cotick{self._id}",
            subscriptions=[topics.status, topics.reply("+"), topics.view(self._id, "+", "+")],
            on_packet=self._on_packet,
            on_connect=self._look,
            heartbeat=lambda: (),
        )
        self._status: dict[str, Any] | None = None
        self._heard_at = time.monotonic()
        self._read_at = -_IDLE_S
        self._cursor = ""
        self._parts: list[bytes] = []
        self._answered = asyncio.Event()
        self._replies: dict[str, asyncio.Future[bytes]] = {}
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._history, self._edition = History(), secrets.token_hex(4)
        self._skipped: set[str] = set()

    @property
    def being_read(self) -> bool:
        return time.monotonic() - self._read_at < 2 * _IDLE_S

    async def follow(self, patience_s: float | None) -> NoReturn:
        """Until it is cancelled, or the broker refuses it."""
        await self._link.open(patience_s)
        failure = asyncio.create_task(self._link.failure())
        try:
            while not failure.done():
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_ANSWER_PATIENCE_S if self._cursor else _EAGER_S):
                        await self._answered.wait()
                await asyncio.sleep(_EAGER_S if self.being_read or not self._cursor else _IDLE_S)
                self._look()
            failure.result()
        finally:
            failure.cancel()
            await self._link.close()

    def news(self, since: str) -> bytes:
        """For a browser, whose last answer had this cursor."""
        self._read_at = now = time.monotonic()
        edition, _, number = since.partition("-")
        known = edition == self._edition and number.isdecimal() and len(number) < 20
        return self._history.as_json(
            int(number) if known else 0,
            afresh=not known,
            cursor=f"{self._edition}-{self._history.last}",
            run=self.run,
            status=self._status,
            silent_s=now - self._heard_at,
            skipped=sorted(self._skipped),
        )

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

    def _look(self) -> None:
        self._answered.clear()
        self._link.publish(self._topics.look, to_json(Look(id=self._id, since=self._cursor)))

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
            self._status, self._heard_at = json.loads(payload), time.monotonic()

    def _take_part(self, part: int, parts: int, payload: bytes) -> None:
        """After a lost part the rest is set aside, and the next look asks for the same again."""
        if part != len(self._parts) or parts > _MAX_PARTS:
            self._parts = []
        if part == len(self._parts):
            self._parts.append(payload)
        if len(self._parts) == parts:
            text, self._parts = b"".join(self._parts), []
            self._take_view(*text.split(b"\n"))

    def _take_view(self, first_line: bytes, status: bytes, *lines: bytes) -> None:
        heading, entries = json.loads(first_line), [json.loads(line.decode()) for line in lines]
        if heading["since"] not in ("", self._cursor):
            return  # a repeat
        if not heading["since"]:
            self._start_afresh()
        self._cursor = Look(id=self._id, since=heading["cursor"]).since
        self._skipped.update(heading["thinned"])
        self._take_status(status)
        for line, entry in zip(lines, entries, strict=True):
            self._history.add(line, entry)
        self._answered.set()
