"""The queue model's state: a queue for each lane, and the cars in them.

These are objects with slots, since the model touches one lane at a time, and Python reads a slot several
times faster than an item of an array.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final, NamedTuple, TypeAlias

from cotick.library.city.coarse.driving import headways
from cotick.library.city.engine import AT_ORIGIN, Census, Place
from cotick.library.city.holds import Hold
from cotick.library.city.reading.roads import Lane, Movement
from cotick.library.city.reading.signals import Greens
from cotick.library.city.reading.vehicles import Vehicle
from cotick.library.city.reading.ways import Leg
from cotick.library.city.trips import Departure, Log

Spaces: TypeAlias = dict[
    tuple[int, float], list[float]
]  # by lane and position, when each of a stop's is free

LONG_AGO_S: Final = -1e9


class Halt(NamedTuple):
    """A stop, as one vehicle will make it."""

    position_m: float
    reached_s: float
    begun_s: float  # later, if it has to wait for a space
    ended_s: float
    free_s: float  # from here on it counts as driving freely


@dataclass(slots=True, eq=False)
class Queue:
    """A lane. One beyond the border has no cars, and the room that its district has told."""

    lane: Lane
    number: int
    is_own: bool
    wave_s: float
    room_m: float
    left_s: float = LONG_AGO_S  # when the last car left
    outflow_m: float = 0.0  # in this step
    due_s: float = math.inf  # when the foremost next tries to leave
    cars: list["Car"] = field(default_factory=list)  # the foremost first


@dataclass(slots=True, eq=False)
class Turn:
    """A lane and the way on from it. One without a movement ends the trip."""

    queue: Queue
    movement: Movement | None
    delay_s: float
    crossing_s: float = 0.0
    headway_s: float = 0.0
    greens: Greens | None = None
    gives_way: bool = False  # a measured delay includes the waits for gaps, so this is for the untaught
    overrules: Sequence[int] = ()  # the movements that give way to it


@dataclass(slots=True, eq=False, init=False)
class Car:
    """A vehicle of any kind."""

    vehicle: Vehicle
    legs: tuple[Leg, ...]
    has_stops: bool
    headways: float
    departure: Departure | None
    waits: int
    waiting_s: float
    leg: int
    turn: Turn  # at the end of that leg, once it is on the road
    halts: Sequence[Halt]  # on that leg
    space_m: float  # none if it parks there
    from_m: float  # it drives freely from here
    since_s: float  # and from then,
    ready_s: float  # and so reaches the stop line at this time
    _rest: Place  # for what seldom changes

    def __init__(self, vehicle: Vehicle, place: Place) -> None:
        self.space_m, self.headways = vehicle.type.space_m, headways(vehicle)
        self.halts = ()
        self.put(vehicle, place)

    def put(self, vehicle: Vehicle, place: Place) -> None:
        self.vehicle, self.legs, self.has_stops = (
            vehicle,
            vehicle.itinerary.legs,
            bool(vehicle.itinerary.stops),
        )
        self.leg, self.from_m, self.since_s = place.leg, place.position_m, place.time_s
        self.departure, self.waiting_s, self.waits = place.departure, place.log.waiting_s, place.log.waits
        self._rest = place

    @property
    def log(self) -> Log:
        return Log(self.waiting_s, self.waits, *self._rest.log[2:])

    @property
    def parks_next(self) -> bool:
        return self.vehicle.itinerary.stops[self._rest.stop].parks

    def at(self, time_s: float, lane: int, position_m: float, speed_mps: float = 0.0) -> Place:
        where = time_s, self.leg, lane, position_m, speed_mps
        return Place(self.vehicle.number, *where, self.departure, self.log, *self._rest[8:])

    def joined(self, lane: int = AT_ORIGIN) -> Place:
        """Where and when it began to drive this lane, or to wait at its origin."""
        return self.at(self.since_s, lane, self.from_m)


class SavedCar(NamedTuple):
    joined: Place
    ready_s: float
    space_m: float
    halts: tuple[Halt, ...]


class SavedQueue(NamedTuple):
    lane: int
    room_m: float
    left_s: float
    due_s: float
    cars: tuple[SavedCar, ...]


@dataclass(slots=True)
class Books:
    """The part of the state that is plain values already."""

    agenda: list[tuple[float, int]] = field(
        default_factory=list
    )  # a heap of lanes, and of origins' complements
    gaps: dict[int, list[tuple[int, float]]] = field(default_factory=dict)  # by second: lane, and metres
    gaps_opened_s: int = -1  # up to and with this second
    taken_until_s: dict[int, float] = field(default_factory=dict)  # by movement, by those with priority
    departed_s: dict[int, float] = field(default_factory=dict)  # by origin, when the last car did
    spaces: Spaces = field(default_factory=dict)
    offsets_s: dict[str, float] = field(default_factory=dict)  # of signals
    holds: dict[str, Hold] = field(default_factory=dict)
    waiting: int = 0
    driving: int = 0
    roll: int = 0

    @property
    def census(self) -> Census:
        return Census(self.waiting, self.driving, self.roll)


class Saved(NamedTuple):
    """For a checkpoint."""

    books: Books
    queues: tuple[SavedQueue, ...]
    at_origins: tuple[Place, ...]
