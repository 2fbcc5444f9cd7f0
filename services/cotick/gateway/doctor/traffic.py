"""What a device sends, and whether a run would understand it. Memory stays bounded in a flood."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Final

from cotick.bus.connection import topic_matches
from cotick.errors import InputError
from cotick.gateway.bridge import MAX_FRAME_BYTES
from cotick.gateway.dialects import Dialect, Frame, FrameError
from cotick.gateway.dialects.registry import dialect_names, find_dialect
from cotick.gateway.dialects.samples import describe
from cotick.gateway.doctor.findings import Examination, Fault

_MOST_SOURCES: Final = 200
_MOST_SPEAKERS: Final = 20  # of one source
_SAMPLE_BYTES: Final = 120


@dataclass
class _Source:
    """A topic, or the sender of datagrams."""

    last: Frame
    subscribed: bool  # a run would receive it
    frames: int = 0
    unread: int = 0
    cause: str | None = None
    value: dict[str, Any] | None = None
    speakers: Counter[tuple[str, int | None]] = field(default_factory=Counter)  # by kind and station id


class Traffic:
    def __init__(
        self, dialect: Dialect | None, station_id: int | None, for_s: float, must_speak: bool
    ) -> None:
        self._dialect = dialect
        self._station_id = station_id
        self._for_s = for_s
        self._must_speak = must_speak
        self._sources: dict[str, _Source] = {}
        self._unlisted = 0
        self._station_heard = False
        self.topics = dialect.subscriptions() if dialect else ()
        if dialect:
            dialect.prepare()

    @contextlib.contextmanager
    def listening(self) -> Iterator[float]:
        """Yields the time at which to stop listening. After Ctrl-C, what was heard is still judged."""
        began = time.monotonic()
        try:
            yield began + self._for_s
        except KeyboardInterrupt:
            self._for_s = time.monotonic() - began

    def add(self, name: str, frame: Frame) -> None:
        if name not in self._sources:
            subscribed = frame.topic is None or any(topic_matches(each, name) for each in self.topics)
            # Other people's topics on a shared broker must not crowd out the device's.
            if len(self._sources) >= _MOST_SOURCES * (1 + subscribed):
                self._unlisted += 1
                return
            self._sources[name] = _Source(frame, subscribed)
        source = self._sources[name]
        source.frames += 1
        source.last = Frame(frame.topic, frame.payload[:MAX_FRAME_BYTES])
        if len(frame.payload) > MAX_FRAME_BYTES:
            source.unread, source.cause = (
                source.unread + 1,
                f"a frame is over the limit of {MAX_FRAME_BYTES} bytes",
            )
        elif self._dialect:
            try:
                self._count(source, self._dialect.decode(frame, time.time()))
            except FrameError as error:
                source.unread, source.cause = source.unread + 1, str(error)

    def _count(self, source: _Source, values: list[Any]) -> None:
        for value in values:
            source.value = fields = describe([value])
            station_id = fields.get("station_id")
            speaker = (
                f"{fields.get('kind', 'value')!s:.40}",
                station_id if isinstance(station_id, int) else None,
            )
            self._station_heard |= source.subscribed and speaker[1] in (None, self._station_id)
            if speaker in source.speakers or len(source.speakers) < _MOST_SPEAKERS:
                source.speakers[speaker] += 1

    def judge(self, examination: Examination) -> None:
        frames = self._unlisted + sum(source.frames for source in self._sources.values())
        if not frames:
            silence = f"nothing came in {self._for_s:.3g} s"
            if self._must_speak:
                raise Fault(
                    "traffic", f"{silence}; is the unit set to send here, and may this user read its topics?"
                )
            examination.note("traffic", "unsure", f"{silence}, but a run takes nothing from this device")
            return
        unlisted = f", of which {self._unlisted} are from too many sources to list" if self._unlisted else ""
        examination.note("traffic", "ok", f"{frames} frames in {self._for_s:.3g} s{unlisted}")
        if self._dialect and self._must_speak:
            self._judge_understanding(self._dialect, examination)

    def _judge_understanding(self, dialect: Dialect, examination: Examination) -> None:
        read = {name: source for name, source in self._sources.items() if source.unread < source.frames}
        subscribed = [source for source in self._sources.values() if source.subscribed]
        if not read or (subscribed and not any(source.subscribed for source in read.values())):
            source = (subscribed or list(self._sources.values()))[0]
            others = [name for name in _readers_of(source.last) if name != dialect.name]
            hint = f"; try the dialect {others[0]}" if others else ""
            raise Fault("dialect", f"{dialect.name} reads none of it: {source.cause}{hint}")
        if unread := sum(source.unread for source in subscribed):
            examination.note(
                "dialect", "unsure", f"a run would set aside {unread} frames; the causes are below"
            )
        else:
            examination.note("dialect", "ok", f"{dialect.name} reads it")
        if not subscribed:
            raise Fault(
                "topic",
                f"it speaks on {next(iter(read)):.120}, but a run listens on {', '.join(self.topics)}; "
                "set the dialect's options to match",
            )
        if self._station_id is not None:
            if not self._station_heard:
                heard = sorted(
                    {
                        station
                        for source in subscribed
                        for _, station in source.speakers
                        if station is not None
                    }
                )
                raise Fault(
                    "station",
                    f"station {self._station_id} is not heard, only {heard[:12]}; check `station_id`",
                )
            examination.note("station", "ok", f"a run would take input from station {self._station_id}")

    def sources(self) -> list[dict[str, Any]]:
        return [
            {
                "source": name,
                "frames": source.frames,
                "rate_hz": round(source.frames / self._for_s, 1),
                "subscribed": source.subscribed if self._dialect else None,
                "messages": [
                    {"kind": kind, "station_id": station_id, "count": count}
                    for (kind, station_id), count in source.speakers.most_common()
                ],
                "unread": source.unread,
                "cause": source.cause,
                "read_by": _readers_of(source.last),
                "sample": _sample(source.last.payload),
                "value": source.value,
            }
            for name, source in sorted(self._sources.items())
        ]


def _readers_of(frame: Frame) -> list[str]:
    readers = []
    for dialect in _usual_dialects():
        with contextlib.suppress(FrameError, InputError):
            dialect.decode(frame, time.time())
            readers.append(dialect.name)
    return readers


@cache
def _usual_dialects() -> list[Dialect]:
    """The dialects with their default options. One that reads any value is tried last."""
    dialects = []
    for name in dialect_names():
        with contextlib.suppress(InputError, TypeError):  # another package's dialect may need options
            dialects.append(find_dialect(name)())
    return sorted(dialects, key=lambda dialect: object in dialect.writes)


def _sample(payload: bytes) -> str:
    start = payload[:_SAMPLE_BYTES]
    text = " ".join(start.decode(errors="replace").split())
    shown = text if text.isprintable() and "\ufffd" not in text[:-1] else start.hex()
    return shown + ("..." if len(payload) > _SAMPLE_BYTES else "")
