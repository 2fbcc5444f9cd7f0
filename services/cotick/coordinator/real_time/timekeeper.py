"""Decides when the next move may be made, and passes committed output to the devices' gateways.

Invariants: time 0 waits for the required devices. A device in lockstep is taken to each multiple of its
period before time passes it. A device is sent only what is committed, and nothing twice: the journal
notes a tag before anything of it leaves, and a tag that is recalled from the journal is not told again.
"""

import json
import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import Any, Final

from cotick.coordinator.course import Course
from cotick.coordinator.inputs import Submission
from cotick.coordinator.real_time.attachment import Attachment
from cotick.coordinator.real_time.pacer import Pacer, Pacing
from cotick.coordinator.real_time.receipts import Receipts, voice_of
from cotick.coordinator.real_time.relief import Relief
from cotick.errors import RunError
from cotick.kernel.outside import OutsideEvent, OutsideInput, OutsideNote, find
from cotick.scenario.devices import Device
from cotick_protocol.devices import DeviceOrder, DeviceReport
from cotick_protocol.frames import Record
from cotick_protocol.messages import Switch

log = logging.getLogger(__name__)

_POLL_S: Final = 0.05
_REPEAT_STEP_S: Final = 0.25
_FIRST_REMINDER_S: Final = 3.0
_REMINDER_S: Final = 15.0
_MAX_WAITING: Final = 20_000
_MAX_UNRECORDED: Final = 500
_LAST_WORD_S: Final = 0.2  # for the gateways to send the last output, and to report that they have


class Timekeeper:
    def __init__(
        self,
        course: Course,
        pacing: Pacing | None,
        devices: Mapping[str, Device],
        clock: Callable[[], float],
        patience_s: float | None,
    ) -> None:
        """`patience_s` is how long time 0 may wait for the devices."""
        self.send: Callable[[str, str, DeviceOrder], None] = lambda device, gateway, order: None
        self.cost: Callable[[str], float] = lambda entity: sum(
            1 for _ in find(course.shard.root, entity).walk()
        )
        self.clock = clock
        self._course = course
        self._utc_offset = time.time() - clock()
        self.pace = pacing.pace if pacing else 0.0  # as last asked for
        self.pacer = self._last_pacer = Pacer(pacing, clock) if pacing else None
        self._relief: Relief | None = None
        self._receipts = Receipts(
            {device.station_id for device in devices.values() if device.station_id is not None}
        )
        self.attachments = {
            name: Attachment(device, self, self._receipts) for name, device in devices.items()
        }
        self._patience_s = patience_s
        self._waiting_since: float | None = None
        self._remind_at = 0.0
        self._begun = self._paused = False
        self._stepped_at: dict[str, float] = {}
        self._sent: list[Submission] = []
        self._told_at = -math.inf
        self._ticked_at = clock()
        course.timekeeper = self
        self._watched = {port.path for device in devices.values() for port in device.watched_ports}

    # What attachments and the relief need

    def time(self) -> float:
        return self._course.time

    def mode_of(self, entity: str) -> tuple[str, ...]:
        return self._course.modes[entity]

    def check(self, outside: OutsideInput) -> OutsideInput:
        return self._course.shard.check(outside)

    def stamp(self) -> int:
        """The simulated time of input that arrives now."""
        return self.pacer.stamp() if self.pacer and not self._course.paused else 0

    def has_room(self) -> bool:
        return len(self._course.submissions) + len(self._sent) < _MAX_WAITING

    def submit(self, outside: OutsideInput, at_ns: int | None = None) -> None:
        at_ns = self.stamp() if at_ns is None else at_ns
        self._course.submissions.append(Submission(outside, _unanswered, at_ns))

    def submit_at_leisure(self, note: OutsideNote, at_ns: int) -> None:
        self._sent.append(Submission(note, _unanswered, at_ns))

    # Holding time

    def hold(self, next_ns: int | None, *, moving: bool) -> float | None:
        """When to ask again, or None if time may go to `next_ns`: the next move's, or else the end."""
        wake_at = self._held_until(next_ns, moving=moving)
        # Frames that have left are recorded when there is time to spare, not between a step's microsteps.
        if self._sent and (wake_at is not None or not moving or len(self._sent) > _MAX_UNRECORDED):
            self._course.submissions += self._sent
            self._sent = []
            return self.clock()
        self._course.view.hurried = bool(self.pacer and not self.pacer.behind)
        if wake_at is not None:
            self._course.view.store_if_due()
        return wake_at

    def _held_until(self, next_ns: int | None, *, moving: bool) -> float | None:
        course, now = self._course, self.clock()
        if not self._begun:
            if self.attachments and self._devices_missing(now):
                return now + _POLL_S
            self._begin()
            return now  # what the devices said while they waited comes first
        if course.paused != self._paused:
            self._pause_or_go_on(next_ns)
        if self.pace != (self.pacer.pacing.pace if self.pacer else 0):
            self._change_pace(next_ns)
        if self._paused and (next_ns is None or not course.stride.permits(next_ns, course.conductor.tag[0])):
            return now + _POLL_S
        steps = [one.step_ns for one in self.attachments.values() if one.step_ns is not None]
        # A rig's step follows the moves of its instant, and the end time has its step too.
        last_ns = math.inf if next_ns is None else next_ns - 1 if moving else next_ns
        step_ns = min((step for step in steps if step <= last_ns), default=None)
        goal_ns = next_ns if step_ns is None else step_ns
        if goal_ns is None:
            return now + _POLL_S if self.attachments else None
        if self.pacer and not self._paused and (due := self.pacer.due(goal_ns)) > now:
            return due
        if step_ns is not None:
            return self._step_devices(step_ns, now)
        if not moving and now < self._told_at + _LAST_WORD_S:
            return self._told_at + _LAST_WORD_S
        if self.pacer and moving and not self._paused and self.pacer.begin_step(goal_ns) and self._relief:
            self._relief.consider(now, self.time())
        return None

    def obstacles(self) -> dict[str, tuple[str, float]]:
        """The devices that hold time back: why, and for how long."""
        now = self.clock()
        if not self._begun:
            waited_s = 0.0 if self._waiting_since is None else now - self._waiting_since
            return {
                name: (why, waited_s) for name, one in self.attachments.items() if (why := one.obstacle())
            }
        stepping = {name: one.stepping_since for name, one in self.attachments.items()}
        return {name: ("in lockstep", now - since) for name, since in stepping.items() if since is not None}

    def _devices_missing(self, now: float) -> bool:
        if self._waiting_since is None:
            self._waiting_since, self._remind_at = now, now + _FIRST_REMINDER_S
            self._course.first_tag_at = None  # the wait is set-up, however it ends
        missing = "; ".join(f"device {name}: {why}" for name, (why, _) in self.obstacles().items())
        if missing and self._patience_s and now - self._waiting_since > self._patience_s:
            raise RunError(
                f"gave up waiting after {self._patience_s:g} s for {missing}; try `cotick device doctor`"
            )
        if missing and now >= self._remind_at:
            self._remind_at = now + _REMINDER_S
            log.warning("time is waiting for %s", missing)
        return bool(missing)

    def _begin(self) -> None:
        course, time_ns = self._course, self._course.conductor.tag[0]
        self._begun = True
        if self.pacer or self.attachments:  # otherwise it has been called in to a run that is under way
            course.first_tag_at = self.clock()
        if self.pacer:
            self.pacer.set_going(time_ns)
            if self.pacer.pacing.on_lag == "aggregate":
                nodes = (
                    node for node in course.shard.root.walk() if node.path in course.modes and not node.entity
                )
                # The mode of an entity with a twin says whether its device is there.
                spared = {one.device.twin.path for one in self.attachments.values() if one.device.twin}
                resolutions = {node.path: node.resolutions() for node in nodes if node.path not in spared}
                self._relief = Relief(self.pacer, resolutions, lambda: course.modes, self.cost, self._switch)
        for attachment in self.attachments.values():
            attachment.begin(time_ns)

    def _switch(self, entity: str, mode: tuple[str, ...]) -> None:
        self.submit(OutsideEvent(entity, None, Switch(mode)), 0)  # at once, not when the run has caught up

    def _pause_or_go_on(self, next_ns: int | None) -> None:
        self._paused = self._course.paused
        for attachment in self.attachments.values():
            attachment.pause(self._paused)
        if self.pacer and self._paused:
            self.pacer.halt(next_ns)
        elif self.pacer:
            self.pacer.go_on(self._course.conductor.tag[0])

    def ask_for_pace(self, pace: float) -> None:
        """It takes effect before the next move."""
        self.pace = pace
        if pace:
            self._course.timekeeper = self

    def _change_pace(self, next_ns: int | None) -> None:
        if self.pacer:
            self.pacer.halt(next_ns)
        self.pacer = None
        if self.pace:
            manifest = self._course.manifest
            pacer = self._last_pacer or Pacer(
                Pacing(self.pace, manifest.on_lag, manifest.max_lag_s), self.clock
            )
            pacer.change_pace(self.pace)
            if not self._paused:
                pacer.go_on(self._course.conductor.tag[0])
            self.pacer = self._last_pacer = pacer
        elif not self.attachments:
            self._course.timekeeper = None  # which lets the hosts run ahead again

    def _step_devices(self, step_ns: int, now: float) -> float:
        again_at = now
        for name, attachment in self.attachments.items():
            if attachment.step_ns != step_ns:
                continue
            if attachment.stepping_since is None:
                attachment.stepping_since, self._stepped_at[name] = now, -math.inf
            if now - self._stepped_at[name] > _REPEAT_STEP_S:
                self._stepped_at[name] = now
                self._order(attachment, step_ns, step_to_ns=step_ns)
            if attachment.absent:
                attachment.finish_step()
            else:
                again_at = now + _POLL_S
        return again_at

    # The gateways

    def hear(self, attachment: Attachment, gateway: str, report: DeviceReport) -> None:
        attachment.hear(gateway, report)
        if not report.frames:
            self._order(attachment, None)

    def tick(self) -> None:
        """Packets are read between ticks. Those since the last may still wait, if a step has taken long."""
        listened_until, self._ticked_at = self._ticked_at, self.clock()
        for attachment in self.attachments.values():
            attachment.watch(listened_until)

    def tell(self, records: list[Record]) -> None:
        events = [
            json.loads(record.line)
            for record in records
            if record.kind == "event" and record.entity in self._watched
        ]
        time_ns = self._course.conductor.tag[0]
        for name, attachment in self.attachments.items():
            device = attachment.device
            values = _values_on(events, {port[:2] for port in device.sources})
            positions = _values_on(events, {device.nmea.source[:2]}) if device.nmea else ()
            if values or positions:
                self._course.note_told()
                self._told_at = self.clock()
                for value in values:
                    self._receipts.expect(name, value, self._told_at + self._utc_offset)
                self._order(attachment, time_ns, values=values, positions=positions)

    def _order(self, attachment: Attachment, time_ns: int | None, **content: Any) -> None:
        if attachment.gateway:
            now, attachment.sent_ns = self.clock(), time_ns or attachment.sent_ns
            due = self.pacer.due(time_ns) if self.pacer and time_ns is not None else now
            order = DeviceOrder(now + self._utc_offset, due + self._utc_offset, **content)
            self.send(attachment.device.name, attachment.gateway, order)

    @property
    def has_hosts(self) -> bool:
        return bool(self._course.conductor.hosts)

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {}
        if self._last_pacer:
            figures["real_time"] = self._last_pacer.figures(self._utc_offset)
            if self._relief:
                figures["real_time"]["switches"] = list(self._relief.switches)
        if self.attachments:
            figures["devices"] = {name: attachment.figures() for name, attachment in self.attachments.items()}
        return figures


def _unanswered(error: str | None) -> None:
    """What the timekeeper submits is checked already, or is a switch that may be refused."""


def _values_on(events: list[dict[str, Any]], ports: set[tuple[str, str]]) -> tuple[Any, ...]:
    """A tuple of broadcasts on a port is so many messages."""
    values = []
    for event in events:
        if (event["source"], event["port"]) in ports:
            value = event["value"]
            values += value if isinstance(value, list) and value and all(map(voice_of, value)) else [value]
    return tuple(values)
