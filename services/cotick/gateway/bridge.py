"""One device's gateway as a state machine: frames and orders in, frames and reports out.

Invariants: a bad frame or a flood from a device is only counted, and never ends the gateway. Frames are
stamped with the coordinator's clock.
"""

import contextlib
import json
import time
from collections import deque
from collections.abc import Callable
from dataclasses import MISSING, fields
from functools import partial
from typing import Any, Final, NamedTuple

from cotick.bus.allowance import Allowance
from cotick.errors import ModelError
from cotick.gateway.dialects import Dialect, Frame, FrameError
from cotick.gateway.nmea import sentences
from cotick.library.v2x import Broadcast, VehicleState
from cotick.scenario.devices import Device
from cotick.values import plain, value_type
from cotick_protocol.codec import pack, to_json
from cotick_protocol.devices import DeviceFrame, DeviceOrder, DeviceReport, PlugIn
from cotick_protocol.outside import check_data
from cotick_protocol.time import to_seconds

MAX_FRAME_BYTES: Final = 64 * 1024
MAX_BYTES_PER_S: Final = 4 * 2**20
_EXPLAINED_CAUSES: Final = 20
_CLOCK_READINGS: Final = 40
_USUAL_STATE: Final = {field.name: field.default for field in fields(VehicleState)}


class RunClock(NamedTuple):
    """The simulated time that was due at one reading of this process's clock."""

    moment: float
    time_s: float
    pace: float


class Bridge:
    def __init__(
        self,
        device: Device,
        dialect: Dialect,
        clock: Callable[[], float],
        transmit: Callable[[Frame], bool],
        feed_position: Callable[[bytes], None],
        plug_in: PlugIn | None = None,
    ) -> None:
        """`transmit` says whether the frame could be handed to the network."""
        self.run_clock: RunClock | None = None  # while simulated time follows the wall clock
        self._device = device
        self._plug_in = plug_in
        self._obeyed_utc = self._stamped_utc = 0.0
        self._owes_report = False
        self._dialect = dialect
        self._clock = clock
        self._transmit = transmit
        self._feed_position = feed_position
        self._utc_offset = time.time() - clock()  # until the coordinator has been heard
        self._offsets: deque[float] = deque(maxlen=_CLOCK_READINGS)
        self._speaks_v2x = all(issubclass(kind, Broadcast) for kind in dialect.writes)
        self._frames: list[DeviceFrame] = []
        self._frame_allowance = Allowance(device.max_rate, clock)
        self._byte_allowance = Allowance(MAX_BYTES_PER_S, clock)
        self._bad = self._dropped = 0
        self._causes: list[str] = []
        self._causes_told = 0
        self._step_ns: int | None = None
        self._reached_ns: int | None = None

    def subscriptions(self) -> list[str]:
        lockstep = self._device.lockstep
        return [*self._dialect.subscriptions(), *([f"{lockstep.topic}/done"] if lockstep else [])]

    def utc(self) -> float:
        """The coordinator's time of day.

        It never decreases, so frames keep their order if the clock is set.
        """
        self._stamped_utc = max(self._stamped_utc, self._clock() + self._utc_offset)
        return self._stamped_utc

    @property
    def has_news(self) -> bool:
        return bool(self._frames) or self._owes_report or self._reached_ns is not None

    def report(self, connected: bool | None, obstacle: str) -> DeviceReport:
        """Reports what has happened since the last report."""
        problem = obstacle
        if self._causes and not obstacle:  # report each cause once, and then repeat the last
            self._causes_told = min(self._causes_told + 1, len(self._causes))
            problem = self._causes[self._causes_told - 1]
        counts = self._bad, self._dropped
        report = DeviceReport(
            connected,
            problem,
            tuple(self._frames),
            *counts,
            self._reached_ns,
            self._obeyed_utc,
            self._plug_in,
        )
        self._frames, self._reached_ns, self._owes_report = [], None, False
        return report

    # From the device

    def receive(self, frame: Frame, read: Callable[[], list[Any]] | None = None) -> None:
        """If `read` is given, it supplies the frame's values in place of the dialect."""
        lockstep, utc, size = self._device.lockstep, self.utc(), len(frame.payload)
        if size > MAX_FRAME_BYTES:
            self._drop(f"a frame is over the limit of {MAX_FRAME_BYTES} bytes")
        elif not self._frame_allowance.spend(1):
            self._drop(f"it sends more than its max_rate of {self._device.max_rate} frames a second")
        elif not self._byte_allowance.spend(size):
            self._drop(f"it sends more than the limit of {MAX_BYTES_PER_S} bytes a second")
        else:
            values: tuple[Any, ...] | None = ()
            if lockstep and frame.topic == f"{lockstep.topic}/done":
                self._take_acknowledgement(frame, lockstep.period_ns)
            else:
                values = self._read(read or partial(self._dialect.decode, frame, utc))
            # A bad frame is recorded too, for diagnosis.
            self._frames.append(
                DeviceFrame(True, utc, frame.topic, frame.payload, values or (), values is None)
            )

    def _read(self, read: Callable[[], list[Any]]) -> tuple[Any, ...] | None:
        try:
            values: tuple[Any, ...] = plain(read())
            check_data(values)
            pack(values)  # JSON can spell half a surrogate pair, which no other encoding can carry
        except (FrameError, ModelError, ValueError, RecursionError) as error:
            self._set_aside(str(error))
            return None
        return values

    def _take_acknowledgement(self, frame: Frame, period_ns: int) -> None:
        try:
            # To the nearest step, since a rig may keep the time in single precision.
            steps = round(float(json.loads(frame.payload)["time"]) / to_seconds(period_ns))
            reached_ns = steps * period_ns
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            reached_ns = -1
        if self._step_ns is not None and 0 <= reached_ns <= self._step_ns:
            self._reached_ns = max(reached_ns, self._reached_ns or 0)
        else:
            self._set_aside(f'{frame.topic} takes {{"time": SECONDS}}, with the time of a step')

    def _drop(self, cause: str) -> None:
        self._dropped += 1
        self._explain(cause)

    def _set_aside(self, cause: str) -> None:
        self._bad += 1
        self._explain(f"set aside a frame: {cause:.300}")

    def _explain(self, cause: str) -> None:
        """Notes each cause once. The list is bounded, because causes that quote a frame can all differ."""
        cause = cause.encode(errors="replace").decode()
        if len(self._causes) < _EXPLAINED_CAUSES and cause not in self._causes:
            self._causes.append(cause)

    # To the device

    def obey(self, order: DeviceOrder) -> None:
        if not self._offsets:
            self._stamped_utc = 0.0  # this machine's own time of day may have been ahead
        self._offsets.append(order.utc - self._clock())
        self._utc_offset = max(self._offsets)  # the reading with the shortest transit time
        moment = order.utc - self._utc_offset
        self.run_clock = None if order.time_s is None else RunClock(moment, order.time_s, order.pace)
        self._obeyed_utc = order.utc
        self._owes_report |= bool(order.values)  # the coordinator holds other devices' frames until then
        for data in order.values:
            try:
                frames = self._dialect.encode(self._typed(data), order.due_utc)
            except (FrameError, ModelError) as error:
                self._set_aside(str(error))
                continue
            for frame in frames:
                self._send(frame, (data,))
        for data in order.positions:
            self._send_position(data, order.due_utc)
        if order.step_to_ns is not None and self._device.lockstep:
            if order.step_to_ns != self._step_ns:  # steps can come far faster than the clock
                self._frame_allowance.refill()
                self._byte_allowance.refill()
            self._step_ns = order.step_to_ns
            self._send(Frame(self._device.lockstep.topic, to_json({"time": to_seconds(self._step_ns)})), ())

    def _typed(self, data: Any) -> Any:
        """Converts plain data to the first of the dialect's classes that it fits."""
        if self._speaks_v2x:
            if isinstance(data, dict) and data.get("kind") == VehicleState.kind:
                # Most values are vehicle states. Dropping the fields that have their defaults saves most of
                # the validation.
                data = {name: item for name, item in data.items() if item != _USUAL_STATE.get(name, MISSING)}
            return value_type(Broadcast).load(data)
        if not isinstance(data, self._dialect.writes):
            for kind in self._dialect.writes:
                with contextlib.suppress(ModelError):
                    return value_type(kind).load(data)
        return data

    def _send(self, frame: Frame, values: tuple[Any, ...]) -> None:
        utc = self.utc()  # first, since the device may answer before `transmit` has returned
        if self._transmit(frame):
            self._frames.append(DeviceFrame(False, utc, frame.topic, frame.payload, values))
        else:
            self._dropped += 1

    def _send_position(self, data: Any, utc: float) -> None:
        assert self._device.nmea
        try:
            state = value_type(Broadcast).load(data)
        except ModelError as error:
            self._set_aside(str(error))
            return
        if isinstance(state, VehicleState) and self._device.nmea.station_id in (None, state.station_id):
            self._feed_position(payload := sentences(state, utc))
            self._frames.append(DeviceFrame(False, self.utc(), "nmea", payload, (data,)))
