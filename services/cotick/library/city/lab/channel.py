"""Carries each frame to the stations in range whose applications hear its kind.

Stations are kept in square cells, so a frame's cost grows with the sender's neighbours. Of the frames that
repeat themselves, a station gets only one from each sender in a cycle.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from random import Random
from typing import Final, TypeAlias

from cotick import Message
from cotick.library.applications import Radio
from cotick.library.city.lab.stations import Station
from cotick.library.v2x import IntersectionMap, SignalStates, VehicleState
from cotick.scene import Point

Cell: TypeAlias = tuple[int, int]

_REPEATED: Final = (VehicleState, SignalStates, IntersectionMap)
_FINE: Final = 4  # the cells that count the load are so many to a range
_DISC: Final = [cell for cell in product(range(-_FINE, _FINE + 1), repeat=2) if math.hypot(*cell) <= _FINE]
_AROUND: Final = list(product((-1, 0, 1), repeat=2))


class RadioChannel:
    def __init__(self, radio: Radio, prefix: str) -> None:
        """`prefix` is what a station's address has before its name."""
        self._radio, self._prefix = radio, prefix
        self._stations: list[Station] = []
        self._listeners: dict[type, dict[Cell, list[Station]]] = {}
        self._step = 0
        self._frames: Counter[Cell] = Counter()  # in this second,
        self._last_frames: Counter[Cell] = Counter()  # and in the last
        self._loads_hz: dict[Cell, int] = {}

    def begin_step(self, step: int, stations: Iterable[Station], *, begins_second: bool) -> None:
        self._step, self._stations, self._listeners = step, list(stations), {}
        if begins_second:
            self._frames, self._last_frames, self._loads_hz = Counter(), self._frames, {}
            for station in self._stations:
                station.repeats = {stream: until for stream, until in station.repeats.items() if until > step}

    def count_frame(self, point: Point, kind: type) -> bool:
        """Counts a frame towards the load. Returns whether anyone at all hears its kind."""
        self._frames[_cell(point, self._radio.range_m / _FINE)] += 1
        if kind not in self._listeners:
            cells = self._listeners[kind] = defaultdict(list)
            for station in self._stations:
                if station.hears(kind):
                    cells[_cell(station.point, self._radio.range_m)].append(station)
        return bool(self._listeners[kind])

    def carry(self, message: Message, point: Point, to: str | None, random: Random) -> Iterator[Message]:
        """The copies of a frame that arrive. It has been counted."""
        radio, cells = self._radio, self._listeners[type(message.content)]
        (column, row), stream = _cell(point, radio.range_m), (message.sender, message.type)
        repeats = isinstance(message.content, _REPEATED)
        for station in (one for right, up in _AROUND for one in cells.get((column + right, row + up), ())):
            cycle_ends = -1
            if repeats:
                if station.repeats.get(stream, -1) > self._step:
                    continue
                cycle_ends = min((self._step // one.steps + 1) * one.steps for one in station.running)
            address, distance_m = self._prefix + station.name, math.dist(point, station.point)
            if distance_m <= radio.range_m and address != message.sender and to in (None, address):
                addressed = message._replace(receiver=f"/{address}")
                for copy in radio.carry(addressed, distance_m, self._load_hz(station.point), random) or ():
                    station.repeats[stream] = cycle_ends
                    yield copy

    def _load_hz(self, point: Point) -> int:
        column, row = cell = _cell(point, self._radio.range_m / _FINE)
        if cell not in self._loads_hz:
            self._loads_hz[cell] = sum(
                self._last_frames.get((column + right, row + up), 0) for right, up in _DISC
            )
        return self._loads_hz[cell]


def _cell(point: Point, size_m: float) -> Cell:
    return int(point[0] // size_m), int(point[1] // size_m)
