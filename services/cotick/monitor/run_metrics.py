"""The whole run, as its coordinator knows it. So one address is enough, in every placement."""

from __future__ import annotations

import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Final

from cotick.kernel.entity_node import EntityNode
from cotick.kernel.network_node import NetworkNode
from cotick.monitor.scrape import MAX_SERIES, Durations, Scrape
from cotick_protocol.time import to_seconds

if TYPE_CHECKING:
    from cotick.coordinator.machine import Coordinator
    from cotick.coordinator.real_time.pacer import Pacer
    from cotick.launch.launcher import Launcher

_RUN_STATES: Final = ("joining", "recovering", "running", "paused", "ended")
_HOST_STATES: Final = {
    **dict.fromkeys(("idle", "busy", "catching up"), True),
    **dict.fromkeys(("not joined", "unreachable", "dead"), False),
}
_SPEED_WINDOW_S: Final = 5.0
_LONG_STEP_S: Final = 1.0


class RunSource:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._controller = launcher.controller
        self._steps = Durations()
        self._marks: deque[tuple[float, float]] = deque()  # wall and simulated time of recent scrapes
        self._controller.on_steps = self._steps.extend

    @property
    def ready(self) -> bool:
        if service := self._launcher.service:
            return service.connected
        return self._controller.first_tag_at is not None

    def read(self, scrape: Scrape) -> None:
        launcher, state = self._launcher, self._state()
        for known in _RUN_STATES:
            scrape.add("run_state", known == state, state=known)
        if (until_ns := self._controller.manifest.until_ns) is not None:
            scrape.add("end_time_seconds", to_seconds(until_ns))
        machine = launcher.service.machine if launcher.service else None
        self._read_obstacles(scrape, machine)
        if machine:
            scrape.add("broker_connected", self.ready)
            self._read_hosts(scrape, machine)
        if pacer := machine.pacer if machine else launcher.pacer:
            _read_real_time(scrape, pacer)
        # A coordinator that goes through its journal has less than its predecessor exported.
        if state not in ("joining", "recovering"):
            self._read_progress(scrape)
            self._read_models(scrape)

    def _state(self) -> str:
        controller = self._controller
        if controller.last_tag_at is not None or controller.closed:
            return "ended"
        if controller.first_tag_at is None:
            return "joining"
        return "recovering" if controller.replaying else "paused" if controller.paused else "running"

    def _read_obstacles(self, scrape: Scrape, machine: Coordinator | None) -> None:
        for wait in machine.waiting_for() if machine else ():
            reason = wait["reason"]
            if reason not in _HOST_STATES and reason != "in lockstep":
                reason = "not ready"  # a device's own words could be anything
            scrape.add("waiting_seconds", wait["for_s"], party=wait["host"], reason=reason)
        began_at = None if machine else self._controller.step_began_at
        if began_at and (busy_s := time.monotonic() - began_at) > _LONG_STEP_S:
            scrape.add("waiting_seconds", busy_s, party="the coordinator", reason="busy")

    def _read_hosts(self, scrape: Scrape, machine: Coordinator) -> None:
        for state in _HOST_STATES:
            scrape.add("hosts", 0, state=state)
        for name, handle in machine.membership.handles.copy().items():
            state, presence = machine.membership.condition(handle), handle.presence
            scrape.add("hosts", 1, state=state)
            scrape.add("host_up", _HOST_STATES[state], host=name)
            scrape.add("host_waited_seconds_total", handle.waited_s, host=name)
            scrape.add("host_restarts_total", handle.restarts, host=name)
            scrape.add("host_resends_total", handle.resends, host=name)
            scrape.add("host_refused_packets_total", handle.refused, host=name)
            for reading in presence.metrics if presence else ():
                scrape.add_from_model(*reading)
        for reason, count in {"malformed": 0, "stale": 0, **machine.control_api.refused}.items():
            scrape.add("refused_packets_total", count, reason=reason)
        if processes := self._launcher.processes:
            scrape.processes += processes.running()

    def _read_progress(self, scrape: Scrape) -> None:
        counts, simulated_s = self._controller.time_manager.counts, self._controller.time
        scrape.steps = self._steps.histogram()
        scrape.add("simulated_time_seconds", simulated_s)
        scrape.add("transitions_total", counts.transitions)
        scrape.add("events_total", counts.events)
        for outcome in ("delivered", "dropped", "undeliverable"):
            scrape.add("messages_total", getattr(counts, outcome), outcome=outcome)
        now, marks = time.monotonic(), self._marks
        while len(marks) > 1 and now - marks[1][0] >= _SPEED_WINDOW_S:
            marks.popleft()
        if marks and now > marks[0][0]:
            scrape.add("speed_ratio", (simulated_s - marks[0][1]) / (now - marks[0][0]))
        marks.append((now, simulated_s))

    def _read_models(self, scrape: Scrape) -> None:
        controller = self._controller
        for reading in controller.partition.metrics():
            scrape.add_from_model(*reading)
        for entity, count in controller.switches.copy().items():
            scrape.add("entity_switches_total", count, entity=entity)
        active: Counter[str] = Counter()
        entities = 0
        for node in controller.partition.root.walk(into_placed=False):
            if isinstance(node, NetworkNode) and hasattr(node, "network"):  # else it is just being added
                measured = node.reported.public if node.reported else node.network.properties
                for name, value in _numbers(measured):
                    scrape.add("network_property", value, network=node.path, property=name)
            for entity_node in _entities_in(node):
                mode = controller.modes.get(entity_node.path) or entity_node.mode()
                active.update(mode)
                if (entities := entities + 1) <= MAX_SERIES:
                    _read_mode(scrape, entity_node, mode)
        for resolution, count in active.items():
            scrape.add("entities", count, resolution=resolution)


def _entities_in(node: object) -> list[EntityNode]:
    """The node, if it is an entity; or those that it hides, if it is a wrapped coupled model."""
    if isinstance(node, NetworkNode) and node.placed:
        return [part for part in node.walk() if isinstance(part, EntityNode) and not part.entity]
    return [node] if isinstance(node, EntityNode) else []


def _read_mode(scrape: Scrape, entity: EntityNode, mode: tuple[str, ...]) -> None:
    for name in entity.resolutions():
        scrape.add("entity_resolution_active", name in mode, entity=entity.path, resolution=name)
        scrape.add("entities", 0, resolution=name)


def _numbers(value: Any, name: str = "") -> Iterator[tuple[str, float]]:
    """Those within a map are named by their path: `queue.north`."""
    if isinstance(value, Mapping):
        for key, item in list(value.items()):
            yield from _numbers(item, f"{name}.{key}" if name else str(key))
    elif isinstance(value, float) or (isinstance(value, int) and value.bit_length() < 1000):
        yield name, value


def _read_real_time(scrape: Scrape, pacer: Pacer) -> None:
    figures = pacer.figures()
    if paced_clock := pacer.paced_clock:
        scrape.add("pace_ratio", paced_clock.pacing.pace)
        scrape.add("lateness_seconds", paced_clock.lateness_s)
        scrape.add("max_lag_seconds", paced_clock.pacing.max_lag_s)
        scrape.add("overruns_total", figures["real_time"]["overruns"])
    for device, device_link in pacer.device_links.items():
        reached = device_link.gateway_alive and device_link.report.connected and not device_link.obstacle()
        scrape.add("device_up", bool(reached) and not device_link.absent, device=device)
        counts = figures["devices"][device]
        for direction in ("in", "out"):
            frames = counts[f"frames_{direction}"]
            scrape.add("device_frames_total", frames, device=device, direction=direction)
        for reason in ("bad", "dropped", "other_stations"):
            scrape.add("device_refused_frames_total", counts[reason], device=device, reason=reason)
