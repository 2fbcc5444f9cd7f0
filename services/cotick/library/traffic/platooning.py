"""Platoons: which cars have a cooperative link, and how a platoon follows, changes lane and splits."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from cotick import Variant
from cotick.library.traffic.car import Car
from cotick.library.traffic.sight import Sight


@dataclass(frozen=True)
class Platooning(Variant):
    """How platoons form and drive. The road's `Driver` drives each head, and this class the followers."""

    gap_s: float = 1.2  # the time headway within a platoon
    standstill_gap_m: float = 2.0
    link_range_m: float = 40.0  # the largest gap over which two cars link
    link_speed_difference_mps: float = 3.0  # the largest difference in speed at which they link
    most_cars: int = 6  # in one platoon

    def linked(self, ahead: Car, car: Car) -> bool:
        """Whether a car has a cooperative link with the one just ahead of it."""
        return (
            ahead.connected
            and car.connected
            and not (ahead.alarm or car.alarm)
            and car.gap_to(ahead) <= self.link_range_m
            and abs(ahead.speed_mps - car.speed_mps) <= self.link_speed_difference_mps
        )

    def platoons(self, lane: Sequence[Car]) -> Iterator[list[Car]]:
        """Cuts a lane's cars, front to back, into platoons. A car without a link is a platoon of one."""
        platoon: list[Car] = []
        for car in lane:
            if platoon and not (len(platoon) < self.most_cars and self.linked(platoon[-1], car)):
                yield platoon
                platoon = []
            platoon.append(car)
        if platoon:
            yield platoon

    def follow(self, car: Car, ahead: Car, step_s: float) -> float:
        """The following model: the acceleration that gives the desired gap at the end of the step.

        Through the link, the car knows the next acceleration of the car ahead.
        """
        gap_if_coasting = car.gap_to(ahead.at(car.time_s + step_s)) - car.speed_mps * step_s
        surplus = gap_if_coasting - self.standstill_gap_m - car.speed_mps * self.gap_s
        return surplus / (step_s * (self.gap_s + step_s / 2))

    def may_change_lane(self, platoon: Sequence[Car], sight: Sight) -> bool:
        """The lane-changing model: a platoon changes as a whole, into an opening that is long enough."""
        return sight.opening is not None and not any(car.keeps_lane for car in platoon)

    def split(self, platoon: list[Car], stop_line_m: Callable[[Car], float]) -> list[list[Car]]:
        """The intersection model: the first car that must stop for the lights heads a new platoon."""
        first = next((place for place, car in enumerate(platoon) if stop_line_m(car) < math.inf), 0)
        return [platoon[:first], platoon[first:]] if first else [platoon]
