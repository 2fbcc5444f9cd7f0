"""Echoes: one device hears what another transmits for a simulated station.

An echo is never input. It counts as a receipt, which gives the radio link's delivery ratio and latency.
"""

from collections import Counter, deque
from typing import Any, Final, NamedTuple, TypeAlias

from cotick.coordinator.real_time.figures import Delays

_REMEMBERED_SENDS: Final = 30  # of one station: three seconds at 10 Hz
_REMEMBERED_STATIONS: Final = 20_000


Stream: TypeAlias = tuple[str, int | None]  # a kind of broadcast, and a station


class _Sent(NamedTuple):
    utc: float
    value: dict[str, Any]
    heard_by: set[str]


def stream_of(value: Any) -> Stream | None:
    """The kind of a broadcast, and its station. None for any other data."""
    if isinstance(value, dict) and isinstance(value.get("kind"), str) and "station_id" in value:
        return value["kind"], value["station_id"] if isinstance(value["station_id"], int) else None
    return None


class Receipts:
    def __init__(self, real_stations: set[int]) -> None:
        self._real_stations = real_stations
        self._sends: dict[Stream, deque[_Sent]] = {}  # the least recently sent first
        # By kind and intersection: the stream that it is sent with, and the device that sends it.
        self._intersections: dict[tuple[str, int | None], tuple[Stream, str]] = {}
        self._on_air: Counter[str] = Counter()  # by the device that transmitted
        self._latencies: dict[str, Delays] = {}  # by the device that heard

    def expect(self, device: str, value: Any, utc: float) -> None:
        """Called before the value leaves for the gateway, so that no echo can overtake it."""
        if stream := stream_of(value):
            if (intersection := _intersection_of(value)) is not None:
                self._intersections[stream[0], intersection] = stream, device
            sends = self._sends[stream] = self._sends.pop(stream, deque(maxlen=_REMEMBERED_SENDS))
            sends.append(_Sent(utc, value, {device}))
            if len(self._sends) > _REMEMBERED_STATIONS:
                del self._sends[next(iter(self._sends))]

    def note_on_air(self, device: str, values: tuple[Any, ...]) -> None:
        """Counts the values that a gateway has sent.

        Only the gateway knows which ones its dialect carries.
        """
        self._on_air[device] += sum(stream_of(value) is not None for value in values)

    def is_echo(self, device: str, value: Any, utc: float) -> bool:
        stream = stream_of(value)
        if stream and stream[1] is None:
            # A J2735 SPaT or MAP names no station. If it comes from the unit that we send to, it is no echo.
            stream, sender = self._intersections.get((stream[0], _intersection_of(value)), (None, device))
            stream = None if sender == device else stream
        if stream is None or stream not in self._sends or stream[1] in self._real_stations:
            return False
        # Encoding rounds every number, so match an echo to the nearest position, and the latest among equals.
        earlier = [sent for sent in self._sends[stream] if device not in sent.heard_by]
        if earlier:
            sent = min(reversed(earlier), key=lambda sent: _apart(sent.value, value))
            sent.heard_by.add(device)
            self._latencies.setdefault(device, Delays()).add(max(0.0, utc - sent.utc))
        return True

    def figures(self, device: str) -> dict[str, Any]:
        """How much this device heard of all that the other devices transmitted."""
        latencies = self._latencies.get(device, Delays())
        on_air = self._on_air.total() - self._on_air[device]
        return {
            "receipts": latencies.count,
            "offered": on_air,
            "delivery_ratio": round(min(1.0, latencies.count / on_air), 4) if on_air else None,
            "latency_ms": latencies.in_milliseconds(),
        }


def _intersection_of(value: dict[str, Any]) -> int | None:
    return number if isinstance(number := value.get("intersection_id"), int) else None


def _apart(sent: dict[str, Any], heard: dict[str, Any]) -> float:
    pairs = [(sent.get(axis), heard.get(axis)) for axis in ("latitude", "longitude")]
    return sum(abs(a - b) for a, b in pairs if isinstance(a, float) and isinstance(b, float))
