"""An emulated unit: it transmits what it is told to, reports what it hears, and follows its script."""

import asyncio
import contextlib
import json
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Final, NoReturn

from cotick.errors import ModelError, RunError
from cotick.gateway.channels import channel_to
from cotick.gateway.dialects import Dialect, Frame, FrameError
from cotick.gateway.emulator.air import on_air
from cotick.gateway.emulator.script import Script
from cotick.gateway.reach import Reach
from cotick.library.v2x import Broadcast
from cotick.values import value_type

log = logging.getLogger(__name__)

_EXPLAINED_CAUSES: Final = 20


class Unit:
    """A state machine. `report` sends to the gateway, and `transmit` to the other units."""

    def __init__(
        self,
        script: Script,
        dialect: Dialect,
        clock: Callable[[], float],
        report: Callable[[Frame], object],
        transmit: Callable[[Any], None],
    ) -> None:
        self._script = script
        self._dialect = dialect
        self._clock = clock
        self._report = report
        self._transmit = transmit
        self._started_at: float | None = None
        self._turn = 0
        self._step_s: float | None = None
        self._causes: set[str] = set()

    def subscriptions(self) -> list[str]:
        return [*self._dialect.device_subscriptions(), *filter(None, [self._script.step_topic])]

    def tick(self) -> None:
        if self._script.starts == "at_once":
            self._start()
        if not self._script.step_topic:
            self._speak()

    def obey(self, frame: Frame) -> None:
        if frame.topic and frame.topic == self._script.step_topic:
            self._step(frame)
            return
        self._start()
        if self._script.is_out(self._time_s()):
            return
        try:
            for value in self._dialect.device_decode(frame, time.time()):
                if self._script.role != "rig":  # a rig has no radio
                    self._transmit(value)
        except FrameError as error:
            self._explain(str(error))

    def hear(self, data: Any) -> None:
        if self._script.role == "rig":
            return
        self._start()
        if not self._script.is_out(self._time_s()):
            with contextlib.suppress(ModelError):  # a radio ignores anything but V2X messages
                self._tell(value_type(Broadcast).load(data), own=False)

    def _start(self) -> None:
        if self._started_at is None:
            self._started_at = self._clock()

    def _time_s(self) -> float:
        if self._script.step_topic:
            return self._step_s or 0.0
        return 0.0 if self._started_at is None else self._clock() - self._started_at

    def _speak(self) -> None:
        if not self._script.is_out(time_s := self._time_s()):
            for value in self._script.says(time_s, self._turn):
                self._tell(value, own=True)
                # Two units that both wait to hear something must not start each other.
                if self._script.role != "rig" and self._started_at is not None:
                    self._transmit(value)
        self._turn += self._started_at is not None

    def _step(self, frame: Frame) -> None:
        try:
            step_s = float(json.loads(frame.payload)["time"])
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            step_s = -1.0
        if not 0 <= step_s < 1e10:
            self._explain(f'{frame.topic} takes {{"time": SECONDS}}')
            return
        self._start()
        if step_s != self._step_s:  # a repeated step is only acknowledged
            self._step_s = step_s
            self._speak()
        if not self._script.is_out(step_s):
            self._report(Frame(f"{frame.topic}/done", frame.payload))

    def _tell(self, value: Any, own: bool) -> None:
        try:
            for frame in self._dialect.device_encode(value, time.time(), own):
                self._report(frame)
        except FrameError as error:
            self._explain(str(error))

    def _explain(self, cause: str) -> None:
        if cause not in self._causes and len(self._causes) < _EXPLAINED_CAUSES:
            self._causes.add(cause)
            log.warning("the emulated %s set a message aside: %s", self._script.role, cause)


async def play(
    script: Script, dialect: Dialect, reach: Reach, air: Path, on_ready: Callable[[], None]
) -> NoReturn:
    """Runs the unit. `reach` is the gateway's: the unit listens on `send_to`, and sends to `listen`."""
    dialect.prepare()
    loop = asyncio.get_running_loop()
    unit = Unit(
        script, dialect, loop.time, lambda frame: channel.transmit(frame), lambda value: transmit(value)
    )
    channel = channel_to(Reach(reach.broker, reach.listen, reach.send_to), unit.subscriptions(), unit.obey)
    with on_air(air, unit.hear) as transmit:
        keeping = asyncio.create_task(channel.keep())
        try:
            while channel.connected is None and not keeping.done():
                await asyncio.sleep(0.01)
            if channel.connected is False:
                raise RunError(channel.obstacle)
            on_ready()
            while not keeping.done():
                unit.tick()
                period_s = 1 / script.rate_hz
                await asyncio.wait([keeping], timeout=period_s - loop.time() % period_s)
            keeping.result()
        finally:
            keeping.cancel()
            await asyncio.wait([keeping])
