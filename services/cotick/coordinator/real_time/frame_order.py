"""Puts the frames of all devices into the run in the order, and at the times, that they had on the wire.

Invariant: a frame from one device waits while another's gateway may still report one that left before it.
So an answer is never recorded before its request, whichever gateway reports first.
"""

import math
from collections import deque
from operator import attrgetter
from typing import Final, NamedTuple

from cotick.kernel.outside import OutsideInput, OutsideNote
from cotick_protocol.devices import DeviceReport

_PATIENCE_S: Final = 0.25  # for the report of an order; one of the two may have been lost
_BURST_S: Final = 0.001  # frames this close, in one direction, share an instant


class WaitingFrame(NamedTuple):
    """A frame on its way into the run."""

    utc: float
    inbound: bool
    note: OutsideNote  # its entry in the record
    events: list[OutsideInput]
    at_ns: int | None  # None for the time that it had on the wire


class FrameOrder:
    def __init__(self) -> None:
        self.waiting: list[WaitingFrame] = []
        self._orders: dict[str, deque[float]] = {}  # by device: when those were given that are not reported
        self._reported_utc: dict[str, float] = {}  # by device: its last frame

    def note_order(self, device: str, utc: float) -> None:
        self._orders.setdefault(device, deque()).append(utc)

    def note_report(self, device: str, report: DeviceReport) -> None:
        orders = self._orders.get(device)
        while orders and orders[0] <= report.obeyed_utc:
            orders.popleft()
        if report.frames:
            self._reported_utc[device] = report.frames[-1].utc

    def release(self, utc: float) -> list[list[WaitingFrame]]:
        """The frames that nothing can come before any more, in bursts. `utc` is the time now."""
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
