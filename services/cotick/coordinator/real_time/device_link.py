"""One device, as the coordinator knows it: its gateway, its input, its silence and its steps."""

import logging
import math
from collections.abc import Mapping
from typing import Any, Final, NamedTuple, Protocol

from cotick.coordinator.real_time.frame_order import WaitingFrame
from cotick.coordinator.real_time.receipts import Receipts, stream_of
from cotick.coordinator.real_time.senders import sender_of
from cotick.errors import RunError, printable
from cotick.kernel.failure import MODEL_EXCEPTIONS
from cotick.kernel.outside import OutsideEvent, OutsideInput, OutsideNote
from cotick.scenario.devices import Device
from cotick.values import Variant, value_type
from cotick_protocol.devices import DeviceFrame, DeviceReport
from cotick_protocol.messages import Switch
from cotick_protocol.time import to_seconds

log = logging.getLogger(__name__)

# Four heartbeats; short enough to restart a gateway before its device counts as silent.
GATEWAY_SILENCE_S: Final = 1.0
_MAX_HELD: Final = 10_000
_MAX_COMPLAINTS: Final = 100
_MAX_SENDERS: Final = 100
_FAIR_SAMPLE: Final = 100  # frames that must come before the share of unreadable ones is judged
_COUNTS: Final = ("frames_in", "frames_out", "bad", "dropped", "other_stations")


class Run(Protocol):
    """What a device link needs of the run."""

    def clock(self) -> float: ...
    def time(self) -> float: ...
    def mode_of(self, entity: str) -> tuple[str, ...]: ...
    def stamp(self) -> int: ...
    def check(self, outside: OutsideInput) -> OutsideInput: ...
    def has_room(self) -> bool: ...
    def submit(self, outside: OutsideInput, at_ns: int | None = None) -> None: ...
    def submit_frame(self, frame: WaitingFrame) -> None: ...


class _Reading(NamedTuple):
    """A frame, and the events that it causes."""

    frame: DeviceFrame
    events: list[OutsideInput]
    is_receipt: bool = False


class DeviceLink:
    def __init__(self, device: Device, run: Run, receipts: Receipts) -> None:
        self.device = device
        self.gateway: str | None = None  # its incarnation
        self.gateway_heard_at = -math.inf
        self.report = DeviceReport(None)
        self.step_ns: int | None = None  # in lockstep: the next time that the device must step to
        self.stepping_since: float | None = None
        self.sent_ns = 0  # the time of the last output or step that it was sent
        self._run = run
        self._receipts = receipts
        self._paused = False
        self._heard_at: float | None = None
        self._early: dict[object, _Reading] | None = {}  # before time 0: the last frame of each `Stream`
        self._unwanted = 0  # frames before time 0 that gave no input
        self._held: list[_Reading] = []  # in lockstep: until the step is done
        self._counts = dict.fromkeys(_COUNTS, 0)
        self._absences: list[list[float | None]] = []
        self._own_mode = run.mode_of(device.twin.path) if device.twin else ()
        self._complaints: set[str] = set()
        self._read = self._unread = 0  # frames since time 0
        self._cause = ""  # why the last unreadable frame could not be read
        self._has_given_input = False
        self._senders: dict[str, None] = {}
        self.bind_to(device.station_id)

    def bind_to(self, station_id: int | None) -> None:
        """Accepts only this station's messages as input. With None, it accepts every station's."""
        self._station = None
        if station_id is not None:
            from cotick.coordinator.real_time.own_station import OwnStation  # no other run needs V2X

            self._station = OwnStation(self.device.name, station_id)

    @property
    def gateway_alive(self) -> bool:
        return self._run.clock() - self.gateway_heard_at < GATEWAY_SILENCE_S

    @property
    def absent(self) -> bool:
        return bool(self._absences) and self._absences[-1][1] is None

    @property
    def is_up(self) -> bool:
        return bool(self.gateway_alive and self.report.connected and not self.obstacle() and not self.absent)

    def obstacle(self) -> str | None:
        """Why time 0 must still wait for this device."""
        device, report = self.device, self.report
        if self.gateway is None:
            return "its gateway has not joined"
        if report.connected is None:
            return "its gateway is connecting"
        if device.required and not report.connected:
            return report.problem or "its gateway cannot reach it"
        if not (device.required and device.targets) or device.lockstep or device.plays:
            return None
        if self._heard_at is not None:
            return None
        station = "" if device.station_id is None else f" of station {device.station_id}"
        if report.bad:
            return f"no frame{station} has come from it ({report.bad} could not be read: {report.problem})"
        if self._unwanted:
            return f"none of its {self._unwanted} frames is input{station} that fits {device.targets[0].path}"
        return f"no frame{station} has come from it"

    def begin(self, time_ns: int) -> None:
        """Called at time 0, or at the time where the run resumes."""
        if lockstep := self.device.lockstep:  # a rig acknowledges a repeated step without making it again
            self.step_ns = -(-time_ns // lockstep.period_ns) * lockstep.period_ns
        if (twin := self.device.twin) and self._own_mode != twin.mode == self._run.mode_of(twin.path):
            # The run was interrupted while the twin was active.
            self._absences.append([self._run.time(), None])
        early, self._early, self._heard_at = self._early or {}, None, self._run.clock()
        for reading in early.values():
            self._submit(reading, time_ns)

    def pause(self, paused: bool) -> None:
        """A step that is under way is sent again afterwards, with a new deadline."""
        self._paused, self.stepping_since = paused, None

    # From the gateway

    def hear(self, gateway: str, report: DeviceReport) -> None:
        if gateway != self.gateway:
            self._counts["bad"] += self.report.bad
            self._counts["dropped"] += self.report.dropped
        if report.problem and report.connected:
            self._complain(report.problem)
            self._cause = report.problem
        elif report.problem and report.problem != self.report.problem:
            log.warning("device %s: %s", self.device.name, printable(report.problem[:400]))
        self.gateway, self.gateway_heard_at = gateway, self._run.clock()
        self.report = report._replace(frames=())
        for frame in report.frames:
            if frame.inbound:
                self._take(frame)
            else:
                self._note_sent(frame)
        only_listens = not (self.device.targets or self.device.lockstep)
        if report.reached_ns is not None or (report.connected and only_listens):
            self._note_presence()
        if self.stepping_since is not None and report.reached_ns == self.step_ns:
            self.finish_step()

    def finish_step(self) -> None:
        """Submits the rig's values together, so that their split into packets cannot affect the result."""
        assert self.device.lockstep and self.step_ns is not None
        for reading in self._held:
            self._submit(reading, self.step_ns)
        self._held = []
        self.step_ns, self.stepping_since = self.step_ns + self.device.lockstep.period_ns, None

    def _take(self, frame: DeviceFrame) -> None:
        own = [
            value for value in frame.values if not self._receipts.is_echo(self.device.name, value, frame.utc)
        ]
        misfits = self._counts["bad"]
        events = [event for value in own for event in self._events(value, frame.utc)]
        reading = _Reading(frame, events, len(own) < len(frame.values))
        if self._early is None and (frame.values or frame.unread):
            is_unread = frame.unread or self._counts["bad"] > misfits
            self._read, self._unread = self._read + (not is_unread), self._unread + is_unread
        if events and not self.device.lockstep:
            self._note_presence()
        if self._early is not None:
            if events and len(self._early) < _MAX_HELD:
                self._early[stream_of(own[0])] = reading
            self._unwanted += not events
        elif self.device.lockstep and len(self._held) < _MAX_HELD:
            self._held.append(reading)
        elif self.device.lockstep or self._paused:  # a paused instant would run out of microsteps
            self._counts["dropped"] += 1
        else:
            self._submit(reading, None)

    def _note_sent(self, frame: DeviceFrame) -> None:
        if frame.topic != "nmea":
            self._receipts.note_on_air(self.device.name, frame.values)
        self._submit(_Reading(frame, []), self.sent_ns if self.device.lockstep else None)

    def _submit(self, reading: _Reading, at_ns: int | None) -> None:
        """If `at_ns` is None, the frame gets the time that it had on the wire."""
        if not self._run.has_room():
            self._counts["dropped"] += 1
            return
        frame, direction = reading.frame, "in" if reading.frame.inbound else "out"
        fields: dict[str, Any] = {
            "direction": direction,
            "utc": frame.utc,
            "topic": frame.topic,
            "bytes": frame.payload.hex(),
            "value": frame.values[0] if len(frame.values) == 1 else frame.values or None,
        }
        if reading.is_receipt:
            fields["receipt"] = True
        note = OutsideNote("device", self.device.name, fields)
        self._counts[f"frames_{direction}"] += 1
        self._run.submit_frame(WaitingFrame(frame.utc, frame.inbound, note, reading.events, at_ns))

    def _events(self, value: Any, utc: float) -> list[OutsideInput]:
        """A value goes to each of the device's ports that it fits."""
        names_station = isinstance(value, dict) and value.get("station_id") is not None
        if self._station and names_station and not self._station.says(value, utc):
            self._counts["other_stations"] += 1
            return []
        events, misfit = [], None
        for path, port, _ in self.device.targets:
            try:
                events.append(self._run.check(OutsideEvent(path, port, value)))
            except MODEL_EXCEPTIONS as error:  # a declared type's own checks may raise anything
                misfit = f"{path}.{port} cannot take what it sends", error
        if misfit and not events and not _is_sound_broadcast(value):
            self._counts["bad"] += 1
            self._complain(*misfit)
            self._cause = misfit[0]
        if events:
            self._has_given_input = True
            if len(self._senders) < _MAX_SENDERS and (sender := sender_of(value)):
                self._senders[sender] = None
        return events

    def _complain(self, problem: str, example: object = None) -> None:
        if problem not in self._complaints and len(self._complaints) < _MAX_COMPLAINTS:
            self._complaints.add(problem)
            words = f"{problem}: {example}" if example else problem
            log.warning("device %s: %s", self.device.name, printable(words[:400]))

    # Verdicts

    def judge(self, ignored: Mapping[str, str]) -> None:
        """Raises RunError at the end of the run if the device was of no use.

        `ignored` says why the models ignored each sender that they did.
        """
        device = self.device
        self._judge_readability()
        if device.required and device.plays and not self._has_given_input:
            station = "" if device.station_id is None else f" of station {device.station_id}"
            raise RunError(f"device {device.name} is required, and has played no input{station}")
        if device.required and self._senders and self._senders.keys() <= ignored.keys():
            sender = next(iter(self._senders))
            raise RunError(f"device {device.name} is required, but {sender} {ignored[sender]}")

    def _judge_readability(self) -> None:
        frames = self._read + self._unread
        if self._unread > self.device.max_unreadable * frames:
            raise RunError(
                f"{self._unread} of the {frames} frames of device {self.device.name} could not be read "
                f"({printable(self._cause[:400])}); try `cotick device doctor`, or raise its max_unreadable"
            )

    # Silence

    def _note_presence(self) -> None:
        self._heard_at = self._run.clock()
        if self.absent:
            self._absences[-1][1] = now = self._now()
            log.info("device %s is back at %.12g s", self.device.name, now)
            if twin := self.device.twin:
                self._run.submit(OutsideEvent(twin.path, None, Switch(self._own_mode)), self.step_ns)

    def watch(self, listened_until: float) -> None:
        """Checks for silence, up to `listened_until`. Every packet before that moment has been read."""
        if self._read + self._unread >= _FAIR_SAMPLE:
            self._judge_readability()
        device, since, limit_s = self.device, self._heard_at, to_seconds(self.device.silence_ns)
        if device.lockstep:
            since, limit_s = self.stepping_since, to_seconds(device.lockstep.deadline_ns)
        overdue = since is not None and 0 < limit_s < listened_until - since
        if not overdue or self._early is not None or self.absent:
            return
        fault = "has missed its deadline of" if device.lockstep else "has been silent for"
        news = f"device {device.name} {fault} {limit_s:g} s, at {self._now():.6g} s"
        if listened_until - self.gateway_heard_at > GATEWAY_SILENCE_S:
            news += " (its gateway is gone)"
        elif not self.report.connected and self.report.problem:
            news += f" ({self.report.problem})"
        if device.required and device.on_silence == "fail":
            raise RunError(news)
        log.warning("%s%s", news, "; its twin takes over" if device.on_silence == "twin" else "")
        self._absences.append([self._now(), None])
        if device.twin:
            self._own_mode = self._run.mode_of(device.twin.path)
            self._run.submit(OutsideEvent(device.twin.path, None, Switch(device.twin.mode)), self.step_ns)

    def _now(self) -> float:
        """The present simulated time for this device, even if no model has stepped for a long time."""
        at_ns = self._run.stamp() if self.step_ns is None else self.step_ns
        return max(self._run.time(), to_seconds(at_ns))

    def figures(self) -> dict[str, Any]:
        counts, twinned = self._counts, self.device.on_silence == "twin"
        return {
            **counts,
            "bad": counts["bad"] + self.report.bad,
            "dropped": counts["dropped"] + self.report.dropped,
            **self._receipts.figures(self.device.name),
            "twin_intervals" if twinned else "silent_intervals": [
                {"from": start, "to": max(start or 0.0, self._run.time()) if end is None else end}
                for start, end in list(self._absences)
            ],
        }


def _is_sound_broadcast(value: Any) -> bool:
    """Whether it is a valid broadcast. A radio hears many kinds that no port takes, which is no fault."""
    try:
        return stream_of(value) is not None and value_type(Variant).load(value) is not None
    except MODEL_EXCEPTIONS:
        return False
