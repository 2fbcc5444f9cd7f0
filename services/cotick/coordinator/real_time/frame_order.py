"""Submits the frames of all devices in the order, and at the times, that they had on the wire.

Invariant: a frame from one device waits while another device's gateway may still report an earlier one. So an
answer is never recorded before its request, whichever gateway reports first.
"""

import math
from collections import deque
from collections.abc import Callable
from operator import attrgetter
from typing import Final, NamedTuple

from cotick.coordinator.real_time.paced_clock import PacedClock
from cotick.kernel.outside import OutsideInput, OutsideNote
from cotick.simulation.commands import Input
from cotick.simulation.simulation import Simulation
from cotick_protocol.devices import DeviceReport
from cotick_protocol.time import to_seconds

_PATIENCE_S: Final = 0.25  # how long to wait for an order's report; either may have been lost
_BURST_S: Final = 0.001  # frames this close, in one direction, share an instant
_EXACT_WITHIN_NS: Final = 100_000


class WaitingFrame(NamedTuple):
    """A frame on its way into the run."""

    utc: float
    inbound: bool
    note: OutsideNote  # its entry in the record
    events: list[OutsideInput]
    at_ns: int | None  # None for the time that it had on the wire


class FrameOrder:
    def __init__(self, simulation: Simulation, clock: Callable[[], float], utc_offset: float) -> None:
        self.waiting: list[WaitingFrame] = []
        self.known_at: dict[int, float] = {}  # for each instant that frames open: see `PacedClock.begin_step`
        self._simulation = simulation
        self._clock = clock
        self._utc_offset = utc_offset
        self._last_ns = 0
        # By device: the times of the orders that have no report yet.
        self._orders: dict[str, deque[float]] = {}
        self._reported_utc: dict[str, float] = {}  # by device: the time of its last frame

    def note_order(self, device: str, utc: float) -> None:
        self._orders.setdefault(device, deque()).append(utc)

    def note_report(self, device: str, report: DeviceReport) -> None:
        orders = self._orders.get(device)
        while orders and orders[0] <= report.obeyed_utc:
            orders.popleft()
        if report.frames:
            self._reported_utc[device] = report.frames[-1].utc

    def submit_ready(self, paced_clock: PacedClock | None) -> bool:
        """Submits the frames that need not wait any longer. Returns whether there were any."""
        bursts = self._release(self._clock() + self._utc_offset)
        for burst in bursts:
            at_ns, wire_ns = burst[0].at_ns, None
            if at_ns is None:
                at_ns, wire_ns = self._instant_for(burst, paced_clock)
            for frame in burst:
                note = frame.note
                if wire_ns is not None and abs(at_ns - wire_ns) > _EXACT_WITHIN_NS:
                    note = note._replace(fields=note.fields | {"wire_time": to_seconds(wire_ns)})
                for outside in (note, *frame.events):
                    self._simulation.submit(Input(outside, at_ns))
        return bool(bursts)

    def _instant_for(
        self, burst: list[WaitingFrame], paced_clock: PacedClock | None
    ) -> tuple[int, int | None]:
        """The first free instant at or after the burst's time on the wire, and that time."""
        simulation, first = self._simulation, burst[0]
        if not paced_clock or paced_clock.anchor is None or simulation.pause:
            return 0, None
        wire_ns = paced_clock.time_at(first.utc - self._utc_offset)
        self._last_ns = at_ns = max(wire_ns, self._last_ns + 1, simulation.now_ns + 1)
        until_ns = simulation.time_manager.until_ns
        if until_ns is not None and at_ns >= until_ns:  # the last step's output leaves after the end
            return at_ns if first.inbound else until_ns, wire_ns
        self.known_at[at_ns] = self._clock() if any(frame.events for frame in burst) else math.inf
        return at_ns, wire_ns

    def _release(self, utc: float) -> list[list[WaitingFrame]]:
        """The frames that no earlier frame can still precede, grouped in bursts. `utc` is the time now."""
        complete_until = math.inf
        for device, orders in self._orders.items():
            while orders and utc - orders[0] > _PATIENCE_S:
                orders.popleft()
            if orders:
                complete_until = min(complete_until, max(orders[0], self._reported_utc.get(device, 0.0)))
        frames, self.waiting = sorted(self.waiting, key=attrgetter("utc")), []
        bursts: list[list[WaitingFrame]] = []
        for frame in frames:
            if frame.at_ns is None and frame.utc > complete_until:
                self.waiting.append(frame)
            elif bursts and _is_in_burst(frame, bursts[-1][0]):
                bursts[-1].append(frame)
            else:
                bursts.append([frame])
        return bursts


def _is_in_burst(frame: WaitingFrame, first: WaitingFrame) -> bool:
    return (frame.inbound, frame.at_ns) == (first.inbound, first.at_ns) and frame.utc - first.utc < _BURST_S
