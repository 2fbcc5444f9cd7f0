"""Which of many lines pass near a point."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cotick.scene import Point


class Foot(NamedTuple):
    """The point of a line that is nearest."""

    line: int
    distance_m: float
    point: Point
    bearing_deg: float


class Lines:
    def __init__(self, lines: Iterable[Sequence[Point]]) -> None:
        segments = [
            (number, *start, *end)
            for number, line in enumerate(lines)
            for start, end in pairwise(line)
            if start != end
        ]
        table = np.array(segments, float).reshape(-1, 5)
        self._numbers, self._starts = table[:, 0].astype(int), table[:, 1:3]
        self._spans = table[:, 3:] - self._starts
        self._middle_x, self._middle_y = np.ascontiguousarray((self._starts + self._spans / 2).T)
        self._reach_x, self._reach_y = np.ascontiguousarray(np.abs(self._spans / 2).T)

    def near(self, point: Point, radius_m: float) -> list[Foot]:
        """One for each line within the radius, the nearest first."""
        rows, feet, distances_m = self._feet(point, radius_m)
        found: dict[int, Foot] = {}
        for rank in np.argsort(distances_m, kind="stable").tolist():
            number = int(self._numbers[rows[rank]])
            if distances_m[rank] <= radius_m and number not in found:
                bearing_deg = math.degrees(math.atan2(*self._spans[rows[rank]])) % 360
                found[number] = Foot(
                    number, float(distances_m[rank]), tuple(feet[rank].tolist()), bearing_deg
                )
        return list(found.values())

    def within(self, point: Point, radius_m: float) -> list[int]:
        """The numbers of the same lines, in order."""
        rows, _, distances_m = self._feet(point, radius_m)
        return sorted(set(self._numbers[rows[distances_m <= radius_m]].tolist()))

    def distance_m(self, point: Point) -> float:
        return float(self._feet(point, math.inf)[2].min())

    def _feet(self, point: Point, radius_m: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = np.flatnonzero(
            (np.abs(self._middle_x - point[0]) - self._reach_x <= radius_m)
            & (np.abs(self._middle_y - point[1]) - self._reach_y <= radius_m)
        )
        starts, spans = self._starts[rows], self._spans[rows]
        shares = np.clip(((point - starts) * spans).sum(1) / (spans**2).sum(1), 0, 1)
        feet = starts + spans * shares[:, None]
        return rows, feet, np.hypot(*(feet - point).T)
