"""Answers the watchers' polls, called looks, from the run's files. Nothing is queued for a watcher."""

import re
from collections.abc import Callable
from typing import Final, NamedTuple, Protocol, Self

from cotick.monitor.page.view.writer import View
from cotick.runs.folder import RunFolder
from cotick.runs.view import Position, read_on
from cotick_protocol.codec import to_json
from cotick_protocol.envelope import CHUNK_BYTES
from cotick_protocol.outside import Look
from cotick_protocol.topics import Topics

_SHARE: Final = 0.03  # of the wall time, at most, for all the watchers together
_BURST_S: Final = 2.0  # of wall time, whose share may be spent at once
_FORGET_AFTER_S: Final = 10.0
_MAX_WATCHERS: Final = 16
_ANSWER_BYTES: Final = 2**19  # of each file
_LAST_ANSWER_BYTES: Final = 2**22
_CURSOR: Final = re.compile(r"(\w{1,8})-(\d{1,15})-(\d{1,15})-(\d{1,15})", re.ASCII)


class Watched(Protocol):
    view: View
    folder: RunFolder

    def prepare_for_look(self) -> None:
        """Brings the files and the verdicts up to date."""


class Cursor(NamedTuple):
    """What a watcher has been sent."""

    coordinator: str = ""  # a new coordinator may have cut the record back to a checkpoint
    position: Position = Position()
    frame: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _CURSOR.fullmatch(text)):
            return cls()
        return cls(match[1], Position(int(match[2]), int(match[3])), int(match[4]))

    def __str__(self) -> str:
        return "-".join(map(str, (self.coordinator, *self.position, self.frame)))


class _Watcher(NamedTuple):
    cursor: str
    looked_at: float


class Looks:
    def __init__(
        self,
        run: Watched,
        topics: Topics,
        incarnation: str,
        publish: Callable[[str, bytes], None],
        clock: Callable[[], float],
        status: Callable[[], bytes],
    ) -> None:
        self.part_bytes = CHUNK_BYTES
        self._run = run
        self._topics = topics
        self._start = Cursor(incarnation[:8])
        self._publish = publish
        self._clock = clock
        self._status = status
        self._watchers: dict[str, _Watcher] = {}
        self._paid_until = 0.0

    @property
    def watchers(self) -> list[str]:
        """The watchers that have looked recently."""
        now = self._clock()
        return [name for name, one in self._watchers.items() if now - one.looked_at < _FORGET_AFTER_S]

    def answer(self, look: Look) -> None:
        """If the time budget is used up, it does not answer, and the watcher asks again."""
        now = self._clock()
        if self._paid_until > now + _BURST_S:
            return
        self._watchers.pop(look.id, None)
        if len(self._watchers) == _MAX_WATCHERS:
            del self._watchers[next(iter(self._watchers))]
        self._watchers[look.id] = _Watcher(self._send(look.id, look.since, _ANSWER_BYTES), now)
        self._paid_until = max(self._paid_until, now) + (self._clock() - now) / _SHARE

    def say_last(self) -> None:
        """Sends each watcher the rest unasked, because the run will be gone before the next look."""
        for watcher in self.watchers:
            self._send(watcher, self._watchers[watcher].cursor, _LAST_ANSWER_BYTES)

    def _send(self, watcher: str, since: str, most_bytes: int) -> str:
        if (cursor := Cursor.parse(since)).coordinator != self._start.coordinator:
            cursor, since = self._start, ""
        self._run.prepare_for_look()
        lines, position, behind = read_on(self._run.folder, cursor.position, most_bytes)
        frames, frame = self._run.view.present(cursor.frame) if behind is None else ([], cursor.frame)
        onward = str(Cursor(cursor.coordinator, position, frame))
        heading = to_json({"since": since, "cursor": onward, "behind": behind})
        text = b"\n".join([heading, self._status(), *b"".join(lines).splitlines(), *frames])
        starts = range(0, len(text), self.part_bytes)
        for part, start in enumerate(starts):
            self._publish(
                self._topics.view(watcher, part, len(starts)), text[start : start + self.part_bytes]
            )
        return onward
