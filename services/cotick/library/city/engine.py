"""What the queue model and SUMO have in common: the values that a district gives them and gets back.

Times are on SUMO's clock. As in SUMO, the step at t moves the vehicles on from t, and what departs
or arrives in it does so at t.
"""

from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple, Protocol

from cotick.library.city.lessons import Lesson
from cotick.library.city.numerics import Floats
from cotick.library.city.trips import Departure, Log, Trip

AT_ORIGIN: Final = -1  # for a lane
HORIZON_M: Final = 40  # a queue that ends further than this from a border does not concern the neighbour
_FILLING_MPS: Final = 4  # a queue grows no faster


def horizon_m(span_s: int) -> int:
    """In a long step a queue can come back from further away."""
    return max(HORIZON_M, _FILLING_MPS * span_s)


class Place(NamedTuple):
    """A vehicle between two steps, as it passes from one district or resolution to another."""

    vehicle: int
    time_s: float  # when it is here; at an origin, when it may depart
    leg: int = 0
    lane: int = AT_ORIGIN
    position_m: float = 0.0  # of its front; negative while it crosses the junction before the lane
    speed_mps: float = 0.0
    departure: Departure | None = None
    log: Log = Log()
    stop: int = 0  # the next one of its itinerary
    dwelt_s: float = 0.0  # at that stop
    stage: int = 0  # how many jumps are behind it
    detour: tuple[int, ...] = ()  # its edges, if they are not those of the plan
    is_teleporting: bool = False  # SUMO has taken it off the road, and it needs a gap on this edge


class Ghost(NamedTuple):
    """A vehicle near a border, for the SUMO on the other side."""

    district: int  # that shows it
    time_s: float
    vehicle: int
    edges: tuple[int, ...]  # the part of its route around the border
    lane: str  # SUMO's, which may be an internal one
    position_m: float
    speed_mps: float
    acceleration_mps2: float | None  # None if it may drive as the road allows


class Census(NamedTuple):
    waiting: int = 0  # to depart
    driving: int = 0
    roll: int = 0  # the sum of the vehicles' numbers, which shows if one is swapped for another

    def with_also(self, places: Sequence[Place]) -> "Census":
        if not places:
            return self
        driving = sum([place.departure is not None for place in places])
        roll = sum([place.vehicle for place in places])
        return Census(self.waiting + len(places) - driving, self.driving + driving, self.roll + roll)


class Picture(NamedTuple):
    queued: int  # vehicles that stand in a queue
    loads: tuple[int, ...]  # vehicles on each of the district's edges
    cars: tuple[tuple[int, float, float, int, bool], ...] = ()  # number, x, y, bearing, whether it stands


class Request(NamedTuple):
    begin_s: int
    end_s: int
    entering: Sequence[Place] = ()
    rooms: Mapping[int, float] = {}  # of the lanes beyond the border
    wants_picture: bool = False
    wants_slowness: bool = False
    wants_lessons: bool = False
    phases: Mapping[str, int] = {}  # in which a program holds signals
    neighbours_in_sumo: tuple[int, ...] = ()
    ghosts: tuple[str, ...] = ()  # the latest of each of those


class Step(NamedTuple):
    """All as of the request's end."""

    census: Census
    leaving: tuple[Place, ...] = ()
    trips: tuple[Trip, ...] = ()
    rooms: tuple[
        tuple[int, float], ...
    ] = ()  # metres to the queue's end, on lanes from a border where it is near
    teleports: int = 0
    collisions: int = 0
    picture: Picture | None = None
    slowness: Floats | None = None  # the share of each edge's limit that its traffic loses
    lessons: tuple[Lesson, ...] = ()
    expects_more: bool = False  # it has vehicles of its own to come
    ghosts: str = ""  # for its neighbours in SUMO, which alone read them


class Handover(NamedTuple):
    places: Sequence[Place]  # on each lane and at each origin, the foremost comes first
    phases: Mapping[str, tuple[int, float]]  # each signal's phase, and how long it has lasted
    lessons: tuple[Lesson, ...] = ()  # those that no step has given


class Engine(Protocol):
    def take_over(self, time_s: int, handover: Handover) -> None: ...

    def step(self, request: Request) -> Step: ...

    def hand_over(self, time_s: int) -> Handover: ...
