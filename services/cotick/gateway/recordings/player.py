"""A recording in the place of a device. It follows simulated time, so it starts and pauses with the run."""

import asyncio
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Final, NamedTuple, NoReturn

from cotick.bus.connection import topic_matches
from cotick.errors import InputError
from cotick.gateway.bridge import RunClock
from cotick.gateway.dialects import Dialect, Frame, FrameError
from cotick.gateway.recordings.capture import Captured, is_capture, read_capture
from cotick.gateway.recordings.fixes import Drive, read_drive
from cotick.scenario.devices import Device
from cotick_protocol.time import to_seconds

_RATE_HZ: Final = 10
_USUAL_STATION_ID: Final = 100
_TRIES: Final = 20  # unreadable frames, after which a flow counts as other traffic
_POLL_S: Final = 0.02
_STALE_S: Final = 1.0  # a new gateway replays this much, which the previous one may have missed


class Played(NamedTuple):
    time_s: float  # of the run
    frame: Frame
    read: Callable[[], list[Any]]


def recording_of(device: Device, dialect: Dialect) -> Iterator[Played]:
    """Raises InputError at once for a file that has nothing to play."""
    assert device.plays
    (file, from_ns), where = device.plays, device.entries["plays"].where
    try:
        with file.open("rb") as stream:
            start = stream.read(4)
    except OSError as error:
        raise where.error(f"cannot read {file}: {error.strerror}") from None
    if is_capture(start):
        played = _captured(file, dialect, to_seconds(from_ns))
    else:
        station_id = _USUAL_STATION_ID if device.station_id is None else device.station_id
        played = _driven(read_drive(file, where), station_id, dialect, to_seconds(from_ns))
    try:
        return itertools.chain([next(played)], played)
    except FrameError as error:
        raise where.error(str(error)) from None
    except StopIteration:
        after = f" after {to_seconds(from_ns):g} s" if from_ns else ""
        raise where.error(
            f"{file.name} has nothing{after} that {dialect.name} reads; try `cotick device decode`"
        ) from None


def _driven(drive: Drive, station_id: int, dialect: Dialect, from_s: float) -> Iterator[Played]:
    for step in itertools.count():
        time_s = step / _RATE_HZ
        if round(from_s + time_s, 6) > drive.duration_s:
            return
        if state := drive.at(round(from_s + time_s, 6), station_id):
            for frame in dialect.device_encode(state, time_s, own=True):
                yield Played(time_s, frame, partial(dialect.decode, frame, time_s))


def _captured(file: Path, dialect: Dialect, from_s: float) -> Iterator[Played]:
    """Each message is decoded with its capture time, because a SPaT's times count from that."""
    first_utc = None
    with file.open("rb") as stream:
        for captured in _from_devices(read_capture(stream, str(file)), dialect):
            first_utc = captured.utc if first_utc is None else first_utc
            if (time_s := captured.utc - first_utc - from_s) >= 0:
                reader = captured.air_dialect or dialect
                yield Played(time_s, captured.frame, partial(reader.decode, captured.frame, captured.utc))


def _from_devices(frames: Iterator[Captured], dialect: Dialect) -> Iterator[Captured]:
    """A capture holds other traffic too. A flow counts from the first of its frames that can be read."""
    known: set[tuple[Any, ...]] = set()
    failures: Counter[tuple[Any, ...]] = Counter()
    for captured in frames:
        topic, flow = captured.frame.topic, captured.flow
        is_unwanted = topic and not any(topic_matches(wanted, topic) for wanted in dialect.subscriptions())
        if captured.is_ours or is_unwanted:
            continue
        if not (captured.air_dialect or flow in known) and failures[flow] < _TRIES:
            failures[flow] += 1
            with suppress(FrameError):
                dialect.decode(captured.frame, captured.utc)
                known.add(flow)
        if captured.air_dialect or flow in known:
            yield captured


class Player:
    """A gateway's channel to a recording. Frames that are sent to it are discarded."""

    connected = True

    def __init__(
        self,
        recording: Iterator[Played],
        run_clock: Callable[[], RunClock | None],
        on_frame: Callable[[Frame, Callable[[], list[Any]]], None],
    ) -> None:
        self.obstacle = ""
        self._recording = recording
        self._run_clock = run_clock
        self._on_frame = on_frame

    async def keep(self) -> NoReturn:
        loop = asyncio.get_running_loop()
        while not (clock := self._run_clock()):
            await asyncio.sleep(_POLL_S / 10)
        joined_s = clock.time_s
        try:
            for played in self._recording:
                if played.time_s >= joined_s - _STALE_S:
                    await self._reach(played.time_s, loop.time)
                    self._on_frame(played.frame, played.read)
        except InputError as error:  # a capture that was cut off is played as far as it goes
            self.obstacle = str(error)
        while True:
            await loop.create_future()

    async def _reach(self, time_s: float, now: Callable[[], float]) -> None:
        while True:
            clock = self._run_clock()
            left_s = clock.moment + (time_s - clock.time_s) / clock.pace - now() if clock else _POLL_S
            await asyncio.sleep(min(max(left_s, 0), _POLL_S))
            if left_s <= 0:
                return

    def transmit(self, frame: Frame) -> bool:
        return True
