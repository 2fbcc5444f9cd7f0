"""One device's gateway as a state machine: frames and orders in, frames and reports out.

Invariants: no frame from a device, however wrong or frequent, gets further than a count. Frames are
stamped with the run's clock, which is the coordinator's.
"""

import json
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Final

from cotick.bus.allowance import Allowance
from cotick.errors import ModelError
from cotick.gateway.dialects import Dialect, Frame, FrameError
from cotick.gateway.nmea import sentences
from cotick.library.v2x import Broadcast, VehicleState
from cotick.scenario.devices import Device
from cotick.values import plain, value_type
from cotick_protocol.codec import pack, to_json
from cotick_protocol.devices import DeviceFrame, DeviceOrder, DeviceReport
from cotick_protocol.outside import check_data
from cotick_protocol.time import to_seconds

MAX_FRAME_BYTES: Final = 64 * 1024
MAX_BYTES_PER_S: Final = 4 * 2**20
_EXPLAINED_CAUSES: Final = 20
_CLOCK_READINGS: Final = 40


class Bridge:
    def __init__(
        self,
        device: Device,
        dialect: Dialect,
        clock: Callable[[], float],
        transmit: Callable[[Frame], bool],
        feed_position: Callable[[bytes], None],
    ) -> None:
        """`transmit` says whether the frame could be handed to the network."""
        self._device = device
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
        return self._clock() + self._utc_offset

    @property
    def has_news(self) -> bool:
        return bool(self._frames) or self._reached_ns is not None

    def report(self, connected: bool | None, obstacle: str) -> DeviceReport:
        """Hands over what has happened since the last one."""
        problem = obstacle
        if self._causes and not obstacle:  # each has its turn, and then the last one stays
            self._causes_told = min(self._causes_told + 1, len(self._causes))
            problem = self._causes[self._causes_told - 1]
        report = DeviceReport(
            connected, problem, tuple(self._frames), self._bad, self._dropped, self._reached_ns
        )
        self._frames, self._reached_ns = [], None
        return report

    # From the device

    def receive(self, frame: Frame) -> None:
        lockstep, utc, size = self._device.lockstep, self.utc(), len(frame.payload)
        if size > MAX_FRAME_BYTES:
            self._drop(f"a frame is over the limit of {MAX_FRAME_BYTES} bytes")
        elif not self._frame_allowance.spend(1):
            self._drop(f"it sends more than its max_rate of {self._device.max_rate} frames a second")
        elif not self._byte_allowance.spend(size):
            self._drop(f"it sends more than the limit of {MAX_BYTES_PER_S} bytes a second")
        else:
            values: tuple[Any, ...] = ()  # a bad frame is recorded too, for whoever must find out why
            if lockstep and frame.topic == f"{lockstep.topic}/done":
                self._take_acknowledgement(frame, lockstep.period_ns)
            else:
                values = self._read(frame, utc)
            self._frames.append(DeviceFrame(True, utc, frame.topic, frame.payload, values))

    def _read(self, frame: Frame, utc: float) -> tuple[Any, ...]:
        try:
            values: tuple[Any, ...] = plain(self._dialect.decode(frame, utc))
            check_data(values)
            pack(values)  # JSON can spell half a surrogate pair, which no other encoding can carry
        except (FrameError, ModelError, ValueError, RecursionError) as error:
            self._set_aside(str(error))
            return ()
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
            self._set_aside(f'{frame.topic} takes {{"time": SECONDS}}, as a step had it')

    def _drop(self, cause: str) -> None:
        self._dropped += 1
        self._explain(cause)

    def _set_aside(self, cause: str) -> None:
        self._bad += 1
        self._explain(f"set aside a frame: {cause:.300}")

    def _explain(self, cause: str) -> None:
        """A cause is reported the first time only; and causes that quote a frame can be endless."""
        cause = cause.encode(errors="replace").decode()
        if len(self._causes) < _EXPLAINED_CAUSES and cause not in self._causes:
            self._causes.append(cause)

    # To the device

    def obey(self, order: DeviceOrder) -> None:
        self._offsets.append(order.utc - self._clock())
        self._utc_offset = max(self._offsets)  # the reading that was the least time on its way
        for data in order.values:
            try:
                value = value_type(Broadcast).load(data) if self._speaks_v2x else data
                frames = self._dialect.encode(value, order.due_utc)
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

    def _send(self, frame: Frame, values: tuple[Any, ...]) -> None:
        if self._transmit(frame):
            self._frames.append(DeviceFrame(False, self.utc(), frame.topic, frame.payload, values))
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
