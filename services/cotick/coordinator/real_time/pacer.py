"""Decides when the next move may be made, and passes committed output to the devices' gateways.

Invariants:

- Time 0 waits for the required devices.
- A device in lockstep steps to each multiple of its period before simulated time passes that multiple.
- A device gets only committed output, and gets nothing twice. The journal notes a tag before its output is
  sent, and the output of a replayed tag is not sent again.
"""

import logging
import math
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final

from cotick.coordinator.real_time.device_link import DeviceLink
from cotick.coordinator.real_time.frame_order import FrameOrder, WaitingFrame
from cotick.coordinator.real_time.load_shedding import LoadShedding
from cotick.coordinator.real_time.paced_clock import PacedClock, Pacing
from cotick.coordinator.real_time.receipts import Receipts, stream_of
from cotick.coordinator.real_time.senders import ignored_senders
from cotick.errors import RunError, printable
from cotick.kernel.outside import OutsideEvent, OutsideInput, find
from cotick.kernel.time_manager import Move
from cotick.runs.folder import Manifest
from cotick.scenario.devices import Device, emitters
from cotick.simulation.commands import Input
from cotick.simulation.limits import Limit
from cotick.simulation.observers import Observer
from cotick.simulation.simulation import Simulation
from cotick.simulation.status import Obstacle, RealTimeStatus
from cotick_protocol.devices import DeviceOrder, DeviceReport
from cotick_protocol.frames import FinalState, Record
from cotick_protocol.messages import Switch

log = logging.getLogger(__name__)

_POLL_S: Final = 0.05
_REPEAT_STEP_S: Final = 0.25
_FIRST_REMINDER_S: Final = 3.0
_REMINDER_S: Final = 15.0
_MAX_WAITING: Final = 20_000
_LISTED: Final = 10
_LAST_WORD_S: Final = 0.2  # for the gateways to send the last output, and to report that they have


class Pacer(Limit, Observer):
    skips_replay = True

    def __init__(
        self,
        simulation: Simulation,
        manifest: Manifest,
        devices: Mapping[str, Device],
        clock: Callable[[], float],
        patience_s: float | None,
        note_told: Callable[[], None],
    ) -> None:
        """`patience_s` is how long time 0 may wait for the devices. `note_told` journals the present tag."""
        self.send: Callable[[str, str, DeviceOrder], None] = lambda device, gateway, order: None
        self.cost: Callable[[str], float] = lambda entity: sum(
            1 for _ in find(simulation.partition.root, entity).walk()
        )
        self.clock = clock
        self.holds_the_start = bool(manifest.pace or devices)
        self.began_at: float | None = None
        self._simulation = simulation
        self._note_told = note_told
        self._utc_offset = time.time() - clock()
        with_hardware = not all(device.lockstep for device in devices.values())
        self._pacing = Pacing(manifest.pace, manifest.on_lag, manifest.max_lag_s, with_hardware)
        self.paced_clock = self._last_paced_clock = PacedClock(self._pacing, clock) if manifest.pace else None
        self._load_shedding: LoadShedding | None = None
        self._receipts = Receipts(
            {device.station_id for device in devices.values() if device.station_id is not None}
        )
        self.devices = devices
        # By device, the outputs whose values it is sent, and those that give its position.
        self._ports_sent: dict[str, list[set[tuple[str, str]]]] = {}
        self.device_links: dict[str, DeviceLink] = {}
        for device in devices.values():
            if not device.is_vacant:
                self.attach(device)
        self._patience_s = patience_s
        self._waiting_since: float | None = None
        self._remind_at = 0.0
        self._paused = False
        self._stepped_at: dict[str, float] = {}
        self._frames = FrameOrder(simulation, clock, self._utc_offset)
        self._ignored: dict[str, str] = {}
        self._told_at = -math.inf
        self._ticked_at = clock()
        if any(device.watched_ports for device in devices.values()):
            self.kinds = frozenset({"event"})
        simulation.limits.append(self)
        simulation.observers.add(self)

    # What device links and the load shedding need

    def time(self) -> float:
        return self._simulation.time

    def mode_of(self, entity: str) -> tuple[str, ...]:
        return self._simulation.census.mode_at(entity)

    def check(self, outside: OutsideInput) -> OutsideInput:
        return self._simulation.partition.check(outside)

    def stamp(self) -> int:
        """The simulated time of input that arrives now."""
        return self.paced_clock.stamp() if self.paced_clock and not self._simulation.pause else 0

    def has_room(self) -> bool:
        return self._simulation.backlog + len(self._frames.waiting) < _MAX_WAITING

    def submit(self, outside: OutsideInput, at_ns: int | None = None) -> None:
        at_ns = self.stamp() if at_ns is None else at_ns
        self._simulation.submit(Input(outside, at_ns))

    def submit_frame(self, frame: WaitingFrame) -> None:
        self._frames.waiting.append(frame)

    # Holding time

    @property
    def binds(self) -> bool:
        return bool(self._simulation.pace or self.paced_clock or self.devices)

    @property
    def has_slack(self) -> bool:
        return bool(self.paced_clock and not self.paced_clock.behind)

    def hold(self, move: Move | None) -> float | None:
        """If `move` is None, the next time is the end of the advance."""
        next_ns = move.tag[0] if move else self._simulation.time_manager.until_ns
        # Sent frames are recorded between instants, and not between a step's microsteps.
        is_between = not move or next_ns != self._simulation.now_ns
        if self._frames.waiting and is_between and self._frames.submit_ready(self.paced_clock):
            return self.clock()
        return self._held_until(next_ns, moving=move is not None)

    def _held_until(self, next_ns: int | None, *, moving: bool) -> float | None:
        simulation, pause, now = self._simulation, self._simulation.pause, self.clock()
        if self.began_at is None:
            if self.device_links and self._devices_missing(now):
                return now + _POLL_S
            self._begin()
            self._frames.submit_ready(self.paced_clock)
            return now  # first run the input that came before time 0
        if bool(pause) != self._paused:
            self._pause_or_go_on(next_ns)
        if simulation.pace != (self.paced_clock.pacing.pace if self.paced_clock else 0):
            self._change_pace(next_ns)
        if pause and (next_ns is None or not pause.permits(next_ns, simulation.now_ns)):
            return now + _POLL_S
        steps = [one.step_ns for one in self.device_links.values() if one.step_ns is not None]
        # A rig steps after the moves of the same instant, and also at the end time.
        last_ns = math.inf if next_ns is None else next_ns - 1 if moving else next_ns
        step_ns = min((step for step in steps if step <= last_ns), default=None)
        goal_ns = next_ns if step_ns is None else step_ns
        if goal_ns is None:
            return now + _POLL_S if self.devices else None
        if self.paced_clock and not self._paused and (due := self.paced_clock.due(goal_ns)) > now:
            return due
        if step_ns is not None:
            return self._step_devices(step_ns, now)
        if not moving and now < self._told_at + _LAST_WORD_S:
            return self._told_at + _LAST_WORD_S
        if not moving and self._frames.waiting:
            return now + _POLL_S
        known_at = self._frames.known_at.pop(goal_ns, -math.inf)
        if (
            self.paced_clock
            and moving
            and not self._paused
            and self.paced_clock.begin_step(goal_ns, known_at)
            and self._load_shedding
        ):
            self._load_shedding.consider(now, self.time())
        return None

    def obstacles(self) -> list[Obstacle]:
        """The devices that hold time back."""
        links = self.device_links.items()
        if self.began_at is None:
            return [
                Obstacle(name, why, self._ticked_at if self._waiting_since is None else self._waiting_since)
                for name, one in links
                if (why := one.obstacle())
            ]
        return [
            Obstacle(name, "in lockstep", one.stepping_since)
            for name, one in links
            if one.stepping_since is not None
        ]

    def _devices_missing(self, now: float) -> bool:
        if self._waiting_since is None:
            self._waiting_since, self._remind_at = now, now + _FIRST_REMINDER_S
        missing = "; ".join(f"device {name}: {why}" for name, why, _ in self.obstacles())
        if missing and self._patience_s and now - self._waiting_since > self._patience_s:
            raise RunError(
                f"gave up waiting after {self._patience_s:g} s for {missing}; try `cotick device doctor`"
            )
        if missing and now >= self._remind_at:
            self._remind_at = now + _REMINDER_S
            log.warning("time is waiting for %s", missing)
        return bool(missing)

    def _begin(self) -> None:
        census, time_ns = self._simulation.census, self._simulation.now_ns
        self.began_at = self.clock()
        if self.paced_clock:
            self.paced_clock.set_going(time_ns)
            if self.paced_clock.pacing.on_lag == "aggregate":
                # Leave out entities with a twin: their mode shows whether the device is present.
                spared = {one.device.twin.path for one in self.device_links.values() if one.device.twin}
                resolutions = {
                    node.path: node.resolutions() for node in census.entities() if node.path not in spared
                }
                self._load_shedding = LoadShedding(
                    self.paced_clock, resolutions, census.mode_at, self.cost, self._switch
                )
        for device_link in self.device_links.values():
            device_link.begin(time_ns)
        self._tell_time()

    def _tell_time(self) -> None:
        """Tells the gateways that play recordings, at once, when simulated time starts or stops."""
        for device_link in self.device_links.values():
            if device_link.device.plays:
                if not self.paced_clock:
                    raise RunError(f"device {device_link.device.name} plays a recording, which needs a pace")
                self._order(device_link, None)

    def _switch(self, entity: str, mode: tuple[str, ...]) -> None:
        self.submit(OutsideEvent(entity, None, Switch(mode)), 0)  # at once, not when the run has caught up

    def _pause_or_go_on(self, next_ns: int | None) -> None:
        self._paused = bool(self._simulation.pause)
        for device_link in self.device_links.values():
            device_link.pause(self._paused)
        if self.paced_clock and self._paused:
            self.paced_clock.halt(next_ns)
        elif self.paced_clock:
            self.paced_clock.go_on(self._simulation.now_ns)
        self._tell_time()

    def _change_pace(self, next_ns: int | None) -> None:
        if self.paced_clock:
            self.paced_clock.halt(next_ns)
        self.paced_clock = None
        if pace := self._simulation.pace:
            paced_clock = self._last_paced_clock or PacedClock(self._pacing, self.clock)
            paced_clock.change_pace(pace)
            if not self._paused:
                paced_clock.go_on(self._simulation.now_ns)
            self.paced_clock = self._last_paced_clock = paced_clock
        self._tell_time()

    def _step_devices(self, step_ns: int, now: float) -> float:
        again_at = now
        for name, device_link in self.device_links.items():
            if device_link.step_ns != step_ns:
                continue
            if device_link.stepping_since is None:
                device_link.stepping_since, self._stepped_at[name] = now, -math.inf
            if now - self._stepped_at[name] > _REPEAT_STEP_S:
                self._stepped_at[name] = now
                self._order(device_link, step_ns, step_to_ns=step_ns)
            if device_link.absent:
                device_link.finish_step()
                self._frames.submit_ready(self.paced_clock)
            else:
                again_at = now + _POLL_S
        return again_at

    # The gateways

    def attach(self, device: Device) -> DeviceLink:
        self.device_links[device.name] = device_link = DeviceLink(device, self, self._receipts)
        sent = device.sources, [device.nmea.source] if device.nmea else []
        self._ports_sent[device.name] = [emitters(ports, self._simulation.partition.root) for ports in sent]
        if self.began_at is not None:
            device_link.begin(self._simulation.now_ns)
            device_link.pause(self._paused)
        return device_link

    def hear(self, device_link: DeviceLink, gateway: str, report: DeviceReport) -> None:
        device_link.hear(gateway, report)
        self._frames.note_report(device_link.device.name, report)
        if any(frame.inbound or frame.at_ns is not None for frame in self._frames.waiting):
            self._frames.submit_ready(self.paced_clock)
        if not report.frames:
            self._order(device_link, None)

    def tick(self) -> None:
        """Checks for silence up to the previous tick.

        After a long step, later packets may still be unread.
        """
        listened_until, self._ticked_at = self._ticked_at, self.clock()
        for device_link in self.device_links.values():
            device_link.watch(listened_until)

    def on_records(self, records: list[Record]) -> None:
        events = [record for record in records if record.detail is not None]  # those of watched ports
        if not events:
            return
        time_ns = self._simulation.now_ns
        for name, device_link in self.device_links.items():
            values, positions = (_values_on(events, ports) for ports in self._ports_sent[name])
            if values or positions:
                self._note_told()
                self._told_at = self.clock()
                for value in values:
                    self._receipts.expect(name, value, self._told_at + self._utc_offset)
                self._order(device_link, time_ns, values=values, positions=positions)

    def _order(self, device_link: DeviceLink, time_ns: int | None, **content: Any) -> None:
        if device_link.gateway:
            now, device_link.sent_ns = self.clock(), time_ns or device_link.sent_ns
            due = self.paced_clock.due(time_ns) if self.paced_clock and time_ns is not None else now
            order = DeviceOrder(now + self._utc_offset, due + self._utc_offset, **content)
            if self.paced_clock and (anchor := self.paced_clock.anchor) is not None:
                pace = self.paced_clock.pacing.pace
                order = order._replace(time_s=(now - anchor) * pace, pace=pace)
            if order.values and device_link.gateway_alive and not device_link.device.lockstep:
                self._frames.note_order(device_link.device.name, order.utc)
            self.send(device_link.device.name, device_link.gateway, order)

    def judge(self, final: Iterable[FinalState], *, is_whole: bool) -> None:
        """Raises RunError if a finished run cannot be trusted: a device was of no use, or the run lagged."""
        self._ignored = ignored_senders(final)
        for sender, reason in list(self._ignored.items())[:_LISTED]:
            log.warning("%s", printable(f"{sender} {reason}"[:400]))
        if is_whole:
            for device_link in self.device_links.values():
                device_link.judge(self._ignored)
            if self._last_paced_clock:
                self._last_paced_clock.judge()

    @property
    def has_hosts(self) -> bool:
        return bool(self._simulation.time_manager.hosts)

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {}
        if self._last_paced_clock:
            figures["real_time"] = self._last_paced_clock.figures(self._utc_offset)
            if self._load_shedding:
                figures["real_time"]["switches"] = list(self._load_shedding.switches)
        if self.device_links:
            figures["devices"] = {
                name: device_link.figures() for name, device_link in self.device_links.items()
            }
        return figures | ({"ignored_senders": self._ignored} if self._ignored else {})

    def status(self) -> RealTimeStatus:
        lateness_s = self.paced_clock.lateness_s if self.paced_clock else None
        devices_up = {name: device_link.is_up for name, device_link in self.device_links.items()}
        return RealTimeStatus(self.figures(), lateness_s, self._pacing.max_lag_s, devices_up)


def _values_on(events: list[Record], ports: set[tuple[str, str]]) -> tuple[Any, ...]:
    """The values on these ports. Each item in a tuple of broadcasts counts as one value."""
    values: list[Any] = []
    for event in events:
        port, value = event.detail
        if (event.entity, port) in ports:
            is_several = isinstance(value, list | tuple) and value and all(map(stream_of, value))
            values += value if is_several else [value]
    return tuple(values)
