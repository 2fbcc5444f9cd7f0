"""The metrics of the whole run, from its coordinator. So one address is enough, in every placement.

Invariant: the run's thread observes, and publishes one immutable reading. A scrape never walks the tree. It
also reads the present tag and a copy of the models' own metrics, so that a stuck step shows where it is.
"""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Final, NamedTuple, TypeAlias

from cotick.kernel.network_node import NetworkNode
from cotick.kernel.remote_node import RemoteNode
from cotick.model.metrics import OTHERS
from cotick.monitor.scrape import MAX_SERIES, Durations, Histogram, Scrape
from cotick.monitor.switches import SwitchCounts
from cotick.simulation.observers import Observer
from cotick.simulation.simulation import Simulation
from cotick.simulation.status import BusStatus, RealTimeStatus, State, Status
from cotick.simulation.throttle import Throttle
from cotick.values import recorded
from cotick_protocol.frames import Record
from cotick_protocol.time import to_seconds

_RUN_STATES: Final = ("joining", "recovering", "running", "paused", "ended")
_HOST_STATES: Final = {
    **dict.fromkeys(("idle", "busy", "catching up"), True),
    **dict.fromkeys(("not joined", "unreachable", "dead"), False),
}
_SPEED_WINDOW_S: Final = 5.0
_LONG_STEP_S: Final = 1.0
_SURVEY_SHARE: Final = 0.005  # of the wall time, for walking the tree

_Series: TypeAlias = tuple[str, float, dict[str, str]]  # name, value and labels
Children: TypeAlias = Callable[[], Iterable[tuple[str, str, int]]]  # the role, name and id of each process


class _Reading(NamedTuple):
    status: Status
    steps: Histogram = Histogram()
    survey: tuple[_Series, ...] = ()  # what a walk of the tree has found
    children: tuple[tuple[str, str, int], ...] = ()


class RunSource(Observer):
    kinds = frozenset({"resolution"})

    def __init__(self, simulation: Simulation, status: Status, children: Children = tuple) -> None:
        self._reading = _Reading(status)
        # The run's thread
        self._simulation = simulation
        self._children = children
        self._steps = Durations()
        self._switches = SwitchCounts((), {})
        self._survey: tuple[_Series, ...] = ()
        self._surveys = Throttle(self._take_survey, _SURVEY_SHARE, time.monotonic)
        # A scrape's thread
        self._marks: deque[tuple[float, float]] = deque()  # wall and simulated time of recent scrapes
        simulation.observers.add(self)

    # On the run's thread

    def on_start(self) -> None:
        census = self._simulation.census
        living, others = census.switches()
        so_far = living | {OTHERS: others} if others else living
        self._switches = SwitchCounts((entity.path for entity in census.entities()), so_far)

    def on_records(self, records: list[Record]) -> None:
        for record in records:
            self._switches.note(record.entity)

    def on_steps(self, durations_s: Sequence[float]) -> None:
        self._steps.extend(durations_s)

    def on_status(self, status: Status) -> None:
        if _state(status) in ("running", "paused"):
            self._surveys.run_if_due(status.taken_at)
        self._reading = _Reading(status, self._steps.histogram(), self._survey, tuple(self._children()))

    def on_end(self) -> None:
        if self._simulation.state is State.COMPLETED:  # a failure may leave a member half built
            self._take_survey()

    def _take_survey(self) -> None:
        switches = (
            ("entity_switches_total", times, {"entity": path}) for path, times in self._switches.items()
        )
        self._survey = (*switches, *_properties(self._simulation), *_modes(self._simulation))

    # On a scrape's thread

    @property
    def ready(self) -> bool:
        status = self._reading.status
        return status.bus.connected if status.bus else status.has_begun or status.recovering

    def read(self, scrape: Scrape) -> None:
        reading, now = self._reading, time.monotonic()
        status, state = reading.status._replace(tag=self._simulation.tag), _state(reading.status)
        for known in _RUN_STATES:
            scrape.add("run_state", known == state, state=known)
        if status.until_ns is not None:
            scrape.add("end_time_seconds", to_seconds(status.until_ns))
        for party, reason, since in status.obstacles_at(now, _LONG_STEP_S):
            # A device's reason may be any text, so it cannot be a label.
            label = reason if reason in _HOST_STATES or reason == "in lockstep" else "not ready"
            scrape.add("waiting_seconds", now - since, party=party, reason=label)
        if status.bus:
            _read_bus(scrape, status.bus)
        scrape.processes += reading.children
        _read_real_time(scrape, status.real_time)
        # While a coordinator replays its journal, its counts are below those already exported.
        if state not in ("joining", "recovering"):
            scrape.steps = reading.steps
            self._read_progress(scrape, status, now)
            for metric in self._simulation.partition.metrics():
                scrape.add_from_model(*metric)
            for name, value, labels in reading.survey:
                scrape.add(name, value, **labels)

    def _read_progress(self, scrape: Scrape, status: Status, now: float) -> None:
        counts, marks = status.counts, self._marks
        scrape.add("simulated_time_seconds", status.time)
        scrape.add("transitions_total", counts.transitions)
        scrape.add("events_total", counts.events)
        for outcome in ("delivered", "dropped", "undeliverable"):
            scrape.add("messages_total", getattr(counts, outcome), outcome=outcome)
        while len(marks) > 1 and now - marks[1][0] >= _SPEED_WINDOW_S:
            marks.popleft()
        if marks and now > marks[0][0]:
            scrape.add("speed_ratio", (status.time - marks[0][1]) / (now - marks[0][0]))
        marks.append((now, status.time))


def _state(status: Status) -> str:
    if status.state.has_ended:
        return "ended"
    if status.recovering:
        return "recovering"
    return "joining" if not status.has_begun else "paused" if status.state is State.PAUSED else "running"


def _properties(simulation: Simulation) -> Iterator[_Series]:
    for node in simulation.partition.root.walk(into_placed=False):
        if isinstance(network := node.definition, NetworkNode):
            reported = node.reported if isinstance(node, RemoteNode) else None
            measured = recorded(reported.public if reported else network.network.properties)
            for name, value in _numbers(measured):
                yield "network_property", value, {"network": node.path, "property": name}


def _modes(simulation: Simulation) -> Iterator[_Series]:
    active: Counter[str] = Counter()
    for number, entity in enumerate(simulation.census.entities()):
        mode = simulation.census.mode(entity)
        active.update(mode)
        for name in entity.resolutions() if number < MAX_SERIES else ():
            active.setdefault(name, 0)
            yield "entity_resolution_active", name in mode, {"entity": entity.path, "resolution": name}
    for name, count in active.items():
        yield "entities", count, {"resolution": name}


def _numbers(value: Any, name: str = "") -> Iterator[tuple[str, float]]:
    """The numbers in a value. Those in a mapping are named by their path: `queue.north`."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _numbers(item, f"{name}.{key}" if name else str(key))
    elif isinstance(value, float) or (isinstance(value, int) and value.bit_length() < 1000):
        yield name, value


def _read_bus(scrape: Scrape, bus: BusStatus) -> None:
    scrape.add("broker_connected", bus.connected)
    for state in _HOST_STATES:
        scrape.add("hosts", 0, state=state)
    for host in bus.hosts:
        scrape.add("hosts", 1, state=host.state)
        scrape.add("host_up", _HOST_STATES[host.state], host=host.name)
        scrape.add("host_waited_seconds_total", host.waited_s, host=host.name)
        scrape.add("host_restarts_total", host.restarts, host=host.name)
        scrape.add("host_resends_total", host.resends, host=host.name)
        scrape.add("host_refused_packets_total", host.refused, host=host.name)
        for metric in host.metrics:
            scrape.add_from_model(*metric)
    for reason, count in {"malformed": 0, "stale": 0, **bus.refused}.items():
        scrape.add("refused_packets_total", count, reason=reason)


def _read_real_time(scrape: Scrape, real_time: RealTimeStatus) -> None:
    figures = real_time.figures
    if real_time.lateness_s is not None:
        scrape.add("pace_ratio", figures["real_time"]["pace"])
        scrape.add("lateness_seconds", real_time.lateness_s)
        scrape.add("max_lag_seconds", real_time.max_lag_s)
        scrape.add("overruns_total", figures["real_time"]["overruns"])
    for device, is_up in real_time.devices_up.items():
        scrape.add("device_up", is_up, device=device)
        counts = figures["devices"][device]
        for direction in ("in", "out"):
            frames = counts[f"frames_{direction}"]
            scrape.add("device_frames_total", frames, device=device, direction=direction)
        for reason in ("bad", "dropped", "other_stations"):
            scrape.add("device_refused_frames_total", counts[reason], device=device, reason=reason)
        scrape.add("device_receipts_total", counts["receipts"], device=device)
        scrape.add("device_offered_total", counts["offered"], device=device)
        ratio, latency_ms = counts["delivery_ratio"], counts["latency_ms"] or {}
        scrape.add("device_delivery_ratio", math.nan if ratio is None else ratio, device=device)
        for name in ("p50", "p99", "max"):
            latency_s = latency_ms.get(name, math.nan) / 1000
            scrape.add("device_latency_seconds", latency_s, device=device, statistic=name)
