"""What a district shows, and what it tells others."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cotick.library.city.engine import Place


@dataclass(frozen=True)
class DistrictState:
    """Counts, and no list of vehicles: this is published at every step. A switch changes none of it."""

    waiting: int = 0  # to depart
    driving: int = 0
    roll: int = 0  # the sum of the numbers of both, which shows if one is swapped for another
    arrived: int = 0
    durations_s: int | float = 0  # summed over those that have arrived
    depart_delays_s: float = 0.0
    teleports: int = 0
    collisions: int = 0
    followed: int = 0  # of the vehicles that detail follows, how many are here

    # As of the last sample
    queued: int = 0
    loads: tuple[int, ...] = ()  # vehicles on each of its edges
    cars: tuple[tuple[int, float, float, int, bool], ...] = ()  # in SUMO: number, x, y, bearing, standing


class Border(NamedTuple):
    """What a district tells the others after a step. Each takes what concerns it."""

    district: int
    is_in_sumo: bool
    vehicles: tuple[Place, ...]
    rooms: tuple[tuple[int, int], ...]  # lane, and metres to the end of its queue; where that is near
    slowness: NDArray[np.float64] | None  # of its edges, for routing
