"""The queue model's state: a queue for each lane, and the cars in them.

These are objects with slots, and not arrays. A car can pass several short lanes within a step, so arrays
would need a round of numpy calls for each second. In a second only about five of a busy district's cars
pass a junction, and moving those one by one costs less than such a round.
"""

import math
from collections import deque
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
_new: Final = tuple.__new__  # several times quicker than a named tuple's own constructor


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
    wave_s: int  # from a car's leaving to there being room for another
    room_m: float
    limit_mps: float = 0.0  # the lane's
    edge_index: int = 0  # among the district's edges
    left_s: float = LONG_AGO_S  # when the last car left
    outflow_m: float = 0.0  # in this step
    due_s: float = math.inf  # when the foremost next tries to leave
    cars: list["Car"] = field(default_factory=list)  # the foremost first


@dataclass(slots=True, eq=False)
class Origin:
    """The cars that wait to depart from a lane."""

    number: int  # the lane's
    headway_s: float
    left_s: float = LONG_AGO_S  # when the last car departed
    due_s: float = math.inf  # when the foremost next tries to
    cars: deque["Car"] = field(default_factory=deque)


@dataclass(slots=True, eq=False)
class Turn:
    """A lane and the way on from it. One without a movement ends the trip."""

    queue: Queue
    movement: Movement | None
    delay_s: float
    crossing_s: float = 0.0
    headway_s: float = 0.0
    greens: Greens | None = None
    is_conditional: bool = False  # it gives way, or a rerouter may close the way on
    overrules: Sequence[int] = ()  # the movements that give way to it
    limit_mps: float = math.inf  # of the lane, if it is the same for every car at every time
    at_limit_s: float = 0.0  # the time that the lane takes at that speed


@dataclass(slots=True, eq=False, init=False)
class Car:
    """A vehicle of any kind."""

    vehicle: Vehicle
    legs: tuple[Leg, ...]
    has_stops: bool
    headways: float
    speed_factor: float
    keeps_up_to_mps: float  # up to this limit, the limit and the factor alone give its time on a lane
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
        self.speed_factor, self.halts = vehicle.speed_factor, ()
        self.put(vehicle, place)

    def put(self, vehicle: Vehicle, place: Place) -> None:
        itinerary, log = vehicle.itinerary, place.log
        self.vehicle, self.legs, self.has_stops = vehicle, itinerary.legs, bool(itinerary.stops)
        self.keeps_up_to_mps = 0.0 if itinerary.stops else vehicle.top_speed_mps / vehicle.speed_factor
        self.leg, self.from_m, self.since_s = place.leg, place.position_m, place.time_s
        self.departure, self.waiting_s, self.waits = place.departure, log.waiting_s, log.waits
        self._rest = place._replace(is_teleporting=False) if place.is_teleporting else place

    @property
    def log(self) -> Log:
        if (log := self._rest.log).waits == self.waits:  # it has not stood since
            return log
        return _new(Log, (self.waiting_s, self.waits) + log[2:])  # noqa: RUF005

    @property
    def parks_next(self) -> bool:
        return self.vehicle.itinerary.stops[self._rest.stop].parks

    def at(self, time_s: float, lane: int, position_m: float, speed_mps: float = 0.0) -> Place:
        rest = self._rest
        changed = rest.vehicle, time_s, self.leg, lane, position_m, speed_mps, self.departure, self.log
        return _new(Place, changed + rest[8:])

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


class SavedOrigin(NamedTuple):
    lane: int
    left_s: float
    due_s: float
    cars: tuple[Place, ...]


@dataclass(slots=True)
class Books:
    """The part of the state that is plain values already."""

    taken_until_s: dict[int, float] = field(default_factory=dict)  # by movement, by those with priority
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
    origins: tuple[SavedOrigin, ...]
    agenda: dict[int, list[tuple[int, bool]]]  # by second: a lane, and whether it is its origin that is due
    gaps: dict[int, list[tuple[int, float]]]  # by second: a lane, and metres
