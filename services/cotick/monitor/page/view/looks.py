"""Answers the watchers. They ask for what is new, so one that is slow or gone is sent nothing."""

from collections.abc import Callable
from typing import Final, NamedTuple

from cotick.monitor.page.view.cache import Audience, View
from cotick_protocol.codec import to_json
from cotick_protocol.envelope import CHUNK_BYTES
from cotick_protocol.outside import Look
from cotick_protocol.topics import Topics

_SHARE: Final = 0.03  # of the wall time, at most, for all the watchers together
_BURST_S: Final = 2.0  # of wall time, whose share may be spent at once
_FORGET_AFTER_S: Final = 10.0
_MAX_WATCHERS: Final = 16


class _Watcher(NamedTuple):
    cursor: str
    looked_at: float


class Looks:
    def __init__(
        self,
        view: View,
        topics: Topics,
        incarnation: str,
        publish: Callable[[str, bytes], None],
        clock: Callable[[], float],
        status: Callable[[], bytes],
    ) -> None:
        self.part_bytes = CHUNK_BYTES
        self._view = view
        self._topics = topics
        self._prefix = f"{incarnation[:8]}-"  # the numbers of an earlier coordinator mean nothing here
        self._publish = publish
        self._clock = clock
        self._status = status
        self._watchers: dict[str, _Watcher] = {}
        self._paid_until = 0.0
        view.set_audience(Audience.POSSIBLE)

    def answer(self, look: Look) -> None:
        """Over its share of the time it says nothing, and the watcher asks again."""
        now = self._clock()
        if self._paid_until > now + _BURST_S:
            return
        self._watchers.pop(look.id, None)
        if len(self._watchers) == _MAX_WATCHERS:
            del self._watchers[next(iter(self._watchers))]
        self._view.set_audience(Audience.PRESENT)
        self._watchers[look.id] = _Watcher(self._send(look.id, look.since), now)
        self._paid_until = max(self._paid_until, now) + (self._clock() - now) / _SHARE

    def tick(self) -> None:
        if self._watchers:
            now = self._clock()
            is_watched = any(now - one.looked_at < _FORGET_AFTER_S for one in self._watchers.values())
            self._view.set_audience(Audience.PRESENT if is_watched else Audience.POSSIBLE)

    def say_last(self) -> None:
        """The run is over, and will not be there for the next look."""
        for watcher, (cursor, _) in self._watchers.items() if self._view.audience is Audience.PRESENT else ():
            self._send(watcher, cursor)

    def _send(self, watcher: str, since: str) -> str:
        number = since.removeprefix(self._prefix)
        known = since.startswith(self._prefix) and number.isdecimal()
        news = self._view.since(int(number) if known else 0)
        cursor = f"{self._prefix}{news.last}"
        heading = to_json({"since": since if known else "", "cursor": cursor, "thinned": news.thinned})
        text = b"\n".join([heading, self._status(), *news.lines])
        starts = range(0, len(text), self.part_bytes)
        for part, start in enumerate(starts):
            self._publish(
                self._topics.view(watcher, part, len(starts)), text[start : start + self.part_bytes]
            )
        return cursor
