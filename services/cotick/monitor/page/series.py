"""Every number that a run has shown, over time, in a bounded number of points.

Invariant: a series is thinned only to the least, the greatest and the last point of each interval, and its
first gap. So no peak is lost, and no point is made up.
"""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from statistics import fmean
from typing import Any, Final, NamedTuple, TypeAlias

from cotick.values.arrays import is_recorded_array

MOST_POINTS: Final = 300_000
_MOST_SERIES: Final = 20_000
_MOST_SERIES_OF_ITEMS: Final = 5_000  # named items come and go, and must not crowd out the rest
_MOST_PARTS: Final = 1000  # of one value, outermost first
_MOST_ELEMENTS: Final = 8  # a longer array is shown by its minimum, mean and maximum
_KEPT_OF_AN_INTERVAL: Final = 4

_Point: TypeAlias = tuple[int, float, float | None]  # its entry's number, its time, and None for a gap


class Contents(NamedTuple):
    """The numbers and arrays in a value, by names such as `heat.edge[1]` and `cars[car30].speed`."""

    numbers: dict[str, float]
    arrays: dict[str, list[Any]]  # of one dimension or two


def contents_of(name: str, value: Any) -> Contents:
    found = Contents({}, {})
    waiting = deque([(name, value)])
    for _ in range(_MOST_PARTS):
        if not waiting:
            break
        name, value = waiting.popleft()
        if isinstance(value, int | float):
            found.numbers[name] = int(value) if isinstance(value, bool) else value
        elif isinstance(value, list):
            waiting += _parts_of_list(name, value, found, is_array=False)
        elif is_recorded_array(value) and isinstance(value.get("values"), list):
            waiting += _parts_of_list(name, value["values"], found, is_array=True)
        elif is_recorded_array(value):
            waiting += ((f"{name}.{key}", value.get(key)) for key in ("min", "mean", "max"))
        elif isinstance(value, dict) and value.keys() != {"dtype", "shape"}:
            waiting += ((f"{name}.{key}" if name else key, part) for key, part in value.items())
    return found


def _parts_of_list(
    name: str, items: list[Any], found: Contents, *, is_array: bool
) -> Iterator[tuple[str, Any]]:
    if not is_array:
        found.numbers[f"{name}.count"] = len(items)
    is_table = bool(items) and all(isinstance(row, list) and len(row) == len(items[0]) for row in items)
    cells = [cell for row in items for cell in row] if is_table else items
    if (is_array or len(cells) > _MOST_ELEMENTS) and len(cells) > 2 and all(map(_is_cell, cells)):
        found.arrays[name] = items
        numbers = [cell for cell in cells if isinstance(cell, int | float) and abs(cell) < 1e300]
        if numbers and len(cells) > _MOST_ELEMENTS:
            yield from {
                f"{name}.min": min(numbers),
                f"{name}.mean": fmean(numbers),
                f"{name}.max": max(numbers),
            }.items()
            return
    for index, item in enumerate(items[:_MOST_PARTS]):
        label = item.get("name", item.get("id")) if isinstance(item, dict) else None
        if isinstance(label, str | int):
            yield f"{name}[{label}]", item
        elif len(items) <= _MOST_ELEMENTS:
            yield f"{name}[{index}]", item


def _is_cell(value: Any) -> bool:
    return isinstance(value, int | float | None) or value in ("NaN", "Infinity", "-Infinity")


class _Series:
    __slots__ = ("interval_s", "points")

    def __init__(self) -> None:
        self.points: list[_Point] = []
        self.interval_s = 0.0  # to which it has been thinned

    def thin(self, most: int) -> None:
        """Intervals are powers of two, so that each thinning joins whole intervals of the last."""
        first, *points = self.points
        span_s = max(points[-1][1] - first[1], 1e-9)
        self.interval_s = interval_s = 2.0 ** math.ceil(math.log2(span_s * _KEPT_OF_AN_INTERVAL / most))
        self.points = [first]
        for _, group in groupby(points, key=lambda point: point[1] // interval_s):
            interval = list(group)
            numbers = [point for point in interval if point[2] is not None] or interval[-1:]
            gap = next((point for point in interval if point[2] is None), interval[-1])
            kept = {min(numbers, key=itemgetter(2)), max(numbers, key=itemgetter(2)), gap, interval[-1]}
            self.points += sorted(kept, key=itemgetter(0))


class Numbers:
    def __init__(self) -> None:
        self.is_complete = True  # False once a series has had no room
        self._series: dict[tuple[str, str, str], _Series] = {}  # by kind, source and name
        self._present: dict[tuple[str, str, str], list[str]] = {}  # the names that each value last had
        self._points = 0

    def add(self, number: int, time: float, origin: tuple[str, str, str], values: dict[str, float]) -> None:
        """`origin` is the kind, the source and the name of a whole value, and `values` are its numbers."""
        kind, source, _ = origin
        are_levels = kind != "event"  # a level holds its value, so only changes are kept
        points: dict[str, float | None] = dict.fromkeys(self._present.get(origin, ())) | values
        present = []
        for name, value in points.items():
            if not (series := self._series.get((kind, source, name)) or self._begin(kind, source, name)):
                continue
            if not (are_levels and series.points and series.points[-1][2] == value):
                series.points.append((number, time, value))
                self._points += 1
            if are_levels and value is not None:
                present.append(name)
        if present or origin in self._present:
            self._present[origin] = present
        if self._points > MOST_POINTS:
            self._thin()

    def _begin(self, kind: str, source: str, name: str) -> _Series | None:
        if len(self._series) >= (_MOST_SERIES_OF_ITEMS if "[" in name else _MOST_SERIES):
            self.is_complete = False
            return None
        return self._series.setdefault((kind, source, name), _Series())

    def _thin(self) -> None:
        """Short series stay whole, and the others share the room that is left."""
        room, everyone = MOST_POINTS // 2, sorted(self._series.values(), key=lambda one: len(one.points))
        for index, series in enumerate(everyone):
            share = max(_KEPT_OF_AN_INTERVAL, room // (len(everyone) - index))
            if len(series.points) > share:
                series.thin(share)
            room -= len(series.points)
        self._points = MOST_POINTS // 2 - room

    def since(self, number: int) -> list[dict[str, Any]]:
        """The series that have points from later entries, each with those points."""
        news = []
        for (kind, source, name), series in self._series.items():
            if series.points[-1][0] > number:
                _, times, values = zip(
                    *series.points[bisect_right(series.points, number, key=itemgetter(0)) :], strict=True
                )
                known = {"kind": kind, "source": source, "name": name, "interval": series.interval_s}
                news.append(known | {"times": times, "values": values})
        return news
