"""The queue model's state. What changes at every junction is in arrays; a vehicle is a row of them."""

from dataclasses import dataclass, field
from typing import Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cotick.library.city.coarse.driving import storage_m
from cotick.library.city.engine import Place
from cotick.library.city.plan import Part

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

LONG_AGO_S: Final = -1e9
OFF_ROAD: Final = -1  # for a lane


class Halt(NamedTuple):
    """A stop, as one vehicle will make it."""

    position_m: float
    reached_s: float
    begun_s: float  # later, if it has to wait for a space
    ended_s: float
    free_s: float  # from here on it counts as driving freely


@dataclass(slots=True)
class Traffic:
    # By lane
    room_m: Floats
    left_s: Floats  # when the last vehicle left
    outflow_m: Floats  # in this step
    due_s: Floats  # when the foremost next tries to leave
    queues: dict[int, list[int]]  # the rows, foremost first

    taken_until_s: Floats  # by movement, by those with priority

    # By row
    lane: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    leg: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    waits: Integers = field(default_factory=lambda: np.zeros(0, np.int64))  # in this district
    waiting_s: Floats = field(default_factory=lambda: np.zeros(0))
    from_m: Floats = field(default_factory=lambda: np.zeros(0))  # it drives freely from here
    since_s: Floats = field(default_factory=lambda: np.zeros(0))  # and from then,
    ready_s: Floats = field(default_factory=lambda: np.zeros(0))  # and so reaches the stop line at this time
    space_m: Floats = field(default_factory=lambda: np.zeros(0))  # that it takes on its lane
    places: list[Place | None] = field(default_factory=list)  # the rest, as of when that last changed
    halts: dict[int, list[Halt]] = field(default_factory=dict)  # on its present leg
    spare_rows: list[int] = field(default_factory=list)

    origins: dict[int, list[int]] = field(default_factory=dict)  # the rows that wait to depart, by lane
    departed_s: dict[int, float] = field(default_factory=dict)  # when the last of each did
    spaces: dict[tuple[int, float], list[float]] = field(
        default_factory=dict
    )  # when each of a stop's is free
    agenda: list[tuple[float, int]] = field(
        default_factory=list
    )  # a heap of lanes; an origin by its complement
    gaps: list[tuple[float, int, float]] = field(default_factory=list)  # a heap: when, on which lane, metres
    offsets_s: dict[str, float] = field(default_factory=dict)  # of signals
    waiting: int = 0
    driving: int = 0
    roll: int = 0

    @classmethod
    def empty(cls, part: Part) -> "Traffic":
        roads = part.plan.roads
        room_m, never_s = np.zeros(len(roads.lanes)), np.full(len(roads.lanes), LONG_AGO_S)
        room_m[[lane.number for lane in part.lanes]] = [storage_m(lane) for lane in part.lanes]
        queues: dict[int, list[int]] = {lane.number: [] for lane in part.lanes}
        return cls(
            room_m, never_s, np.zeros_like(room_m), never_s.copy(), queues, np.zeros(len(roads.movements))
        )

    def make_room_for(self, vehicles: int) -> bool:
        """Returns whether the arrays had to be replaced by longer ones."""
        if vehicles <= len(self.spare_rows):
            return False
        rows, more = len(self.places), max(vehicles, len(self.places), 64)
        self.lane = np.pad(self.lane, (0, more), constant_values=OFF_ROAD)
        for name in ("leg", "waits", "waiting_s", "from_m", "since_s", "ready_s", "space_m"):
            setattr(self, name, np.pad(getattr(self, name), (0, more)))
        self.places += [None] * more
        self.spare_rows[:0] = reversed(range(rows, rows + more))
        return True
