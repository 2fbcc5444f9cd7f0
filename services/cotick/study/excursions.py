"""Finds the peaks and NaNs of public numbers that evenly spaced samples would miss."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from cotick.simulation.observers import Observer
from cotick.study.replay_harness import ReplayHarness


class Excursions(Observer):
    """Follows the numbers in the public state and in its nested records, but not those in collections."""

    def __init__(self, harness: ReplayHarness) -> None:
        self._harness = harness
        self._sampled: dict[str, list[float]] = defaultdict(list)
        self._least: dict[str, tuple[float, int]] = {}  # by field: the value, and when
        self._most: dict[str, tuple[float, int]] = {}
        self._first_nan: dict[str, int] = {}
        harness.simulation.observers.add(self)

    def on_instant(self) -> None:
        now_ns = self._harness.simulation.now_ns
        for name, value in self._numbers():
            if value != value:
                self._first_nan.setdefault(name, now_ns)
            else:
                self._least[name] = min(self._least.get(name, (value, now_ns)), (value, now_ns))
                self._most[name] = max(self._most.get(name, (value, now_ns)), (value, now_ns))

    def note_sample(self) -> None:
        for name, value in self._numbers():
            self._sampled[name].append(value)

    def times_ns(self, share: float) -> set[int]:
        """The times of NaNs that no sample has, and of extremes more than `share` beyond all samples."""
        times = set()
        for name, values in self._sampled.items():
            if name in self._first_nan and all(value == value for value in values):
                times.add(self._first_nan[name])
            if name in self._least and (finite := [value for value in values if abs(value) < math.inf]):
                margin = share * max(map(abs, finite))
                for value, at_ns in self._least[name], self._most[name]:
                    if not min(finite) - margin <= value <= max(finite) + margin:
                        times.add(at_ns)
        return times

    def _numbers(self) -> Iterable[tuple[str, float]]:
        return _numbers_in(getattr(self._harness.node.model, "public", None), "")


def _numbers_in(record: Any, prefix: str) -> Iterable[tuple[str, float]]:
    for name in getattr(record, "__dataclass_fields__", ()):
        if isinstance(value := getattr(record, name, None), int | float) and not isinstance(value, bool):
            yield prefix + name, value
        else:
            yield from _numbers_in(value, f"{prefix}{name}.")
