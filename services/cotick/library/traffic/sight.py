"""What can be seen from a car: its neighbours, the lane beside it, and the lights."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from typing import Final, NamedTuple

from cotick.library.traffic.car import HARDEST_BRAKING_MPS2, NOBODY, Car, Neighbour
from cotick.library.traffic.road import Lights, Road, Street

# A car stops for a light if that takes no harder braking than this. Otherwise it drives through.
_BRAKING_FOR_MPS2: Final = {"green": -math.inf, "amber": 3.0, "red": HARDEST_BRAKING_MPS2}


class Opening(NamedTuple):
    """The place that a car, or a platoon, would take in the next lane."""

    lane: int
    ahead: Neighbour
    behind: Neighbour


class Sight(NamedTuple):
    """What a driver sees: the car ahead, a stop line to stop at, and a gap in the next lane."""

    ahead: Neighbour = NOBODY
    stop_line_m: float = math.inf  # the distance to it, or infinity if the car need not stop
    opening: Opening | None = None  # only when the car may change lanes


class Surroundings:
    """All the cars at one time, by lane, from the front to the back."""

    def __init__(self, road: Road, lights: Lights, cars: Iterable[Car], now: float) -> None:
        self.road = road
        self.lights = lights
        self.lanes: defaultdict[tuple[Street, int], list[Car]] = defaultdict(list)
        for car in sorted([car.at(now) for car in cars], key=_rearwards):
            self.lanes[car.street, car.lane].append(car)
        # Lanes change on whole seconds, to the left and to the right in turn. So two cars that
        # decide at once, even in different resolutions, never enter one gap from both sides.
        self.sideways = 0 if now % 1 else -1 if now % 2 else 1

    def sight(self, head: Car, ahead: Car | None, tail: Car | None = None) -> Sight:
        """The sight from a car, or from the head of a platoon that ends with `tail`."""
        opening = self._opening(head, tail or head) if self.sideways else None
        return Sight(seen_ahead(head, ahead), self.stop_line_m(head), opening)

    def stop_line_m(self, car: Car) -> float:
        distance = -car.position_m
        braking = _BRAKING_FOR_MPS2[self.lights.facing(car.street)]
        return distance if distance > 0 and car.speed_mps**2 <= 2 * braking * distance else math.inf

    def _opening(self, head: Car, tail: Car) -> Opening | None:
        lane = head.lane + self.sideways
        if head.keeps_lane or lane not in self.road.lanes_of(head.street):
            return None
        cars = self.lanes.get((head.street, lane), [])
        place = bisect_left(cars, _rearwards(head), key=_rearwards)
        ahead = seen_ahead(head, cars[place - 1] if place else None)
        behind = Neighbour(cars[place].gap_to(tail), cars[place].speed_mps) if place < len(cars) else NOBODY
        return Opening(lane, ahead, behind) if ahead.gap_m > 0 and behind.gap_m > 0 else None


def seen_ahead(car: Car, ahead: Car | None) -> Neighbour:
    return Neighbour(car.gap_to(ahead), ahead.speed_mps) if ahead else NOBODY


def _rearwards(car: Car) -> float:
    return -car.position_m
