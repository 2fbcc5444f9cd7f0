"""The rules that drive a car: stop for a hazard, heed a warning, and otherwise IDM+ and MOBIL."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from cotick import Rule
from cotick.library.traffic.car import HARDEST_BRAKING_MPS2, Car, Neighbour
from cotick.library.traffic.sight import Opening, Sight


class View(NamedTuple):
    """What a driving rule gets: the car, and what its driver sees."""

    car: Car
    sight: Sight


class Manoeuvre(NamedTuple):
    """What a driving rule returns: the acceleration and the lane for the next step."""

    acceleration_mps2: float
    lane: int


@dataclass(frozen=True)
class Driver(Rule):
    """The usual driving rule: IDM+ for following, and MOBIL for changing lanes.

    To drive in another way, subclass it and override `follow`, `wants` or `__call__`.
    """

    gap_s: float = 1.2  # the desired time headway
    standstill_gap_m: float = 2.0
    acceleration_mps2: float = 1.5  # the most that it accelerates
    comfortable_braking_mps2: float = 2.0
    politeness: float = 0.3  # the weight of another driver's loss, against this driver's gain
    least_gain_mps2: float = 0.2  # the smallest gain in acceleration that is worth a lane change

    def __call__(self, view: View) -> Manoeuvre:
        car, sight = view
        ahead, lane = sight.ahead, car.lane
        if sight.opening and self.wants(sight.opening, view):
            ahead, lane = sight.opening.ahead, sight.opening.lane
        acceleration = self.follow(car.speed_mps, car.desired_speed_mps, ahead)
        if sight.stop_line_m < math.inf:
            line = Neighbour(sight.stop_line_m, 0.0)
            acceleration = min(acceleration, self.follow(car.speed_mps, car.desired_speed_mps, line))
        return Manoeuvre(acceleration, lane)

    def steady_gap_m(self, speed_mps: float) -> float:
        """The gap that the driver keeps at a constant speed."""
        return self.standstill_gap_m + speed_mps * self.gap_s

    def follow(self, speed_mps: float, desired_speed_mps: float, ahead: Neighbour) -> float:
        """IDM+: the lesser of the accelerations that the free road and the car ahead allow."""
        if ahead.gap_m <= 0:
            return -HARDEST_BRAKING_MPS2
        agility = 2 * math.sqrt(self.acceleration_mps2 * self.comfortable_braking_mps2)
        braking_gap = speed_mps * (speed_mps - ahead.speed_mps) / agility
        wanted_gap = max(self.standstill_gap_m, self.steady_gap_m(speed_mps) + braking_gap)
        restraint = max((speed_mps / desired_speed_mps) ** 4, (wanted_gap / ahead.gap_m) ** 2)
        return self.acceleration_mps2 * (1 - restraint)

    def wants(self, opening: Opening, view: View) -> bool:
        """MOBIL: change lanes if nobody must brake hard, and the gain outweighs the new follower's loss."""
        speed, desired = view.car.speed_mps, view.car.desired_speed_mps
        there = self.follow(speed, desired, opening.ahead)
        gain = there - self.follow(speed, desired, view.sight.ahead)
        behind = opening.behind
        imposed = min(0.0, self.follow(behind.speed_mps, math.inf, Neighbour(behind.gap_m, speed)))
        safe = min(there, imposed) > -self.comfortable_braking_mps2
        return safe and gain + self.politeness * imposed > self.least_gain_mps2


@dataclass(frozen=True)
class StopForHazard(Rule):
    def __call__(self, view: View) -> Manoeuvre | None:
        return Manoeuvre(-HARDEST_BRAKING_MPS2, view.car.lane) if view.car.in_emergency else None


@dataclass(frozen=True)
class HeedWarning(Rule):
    """A warned driver stays in lane, and drives as if the car ahead were nearer than it is."""

    driver: Driver
    trusted_share_of_gap: float = 0.6

    def __call__(self, view: View) -> Manoeuvre | None:
        car, (ahead, stop_line_m, _) = view
        if car.alarm != "warned":
            return None
        nearer = ahead._replace(gap_m=ahead.gap_m * self.trusted_share_of_gap)
        return self.driver(View(car, Sight(nearer, stop_line_m)))


def rules_of(driver: Driver) -> tuple[Rule, ...]:
    """A car's rule base. The first rule that applies decides, and the driver always applies."""
    return StopForHazard(), HeedWarning(driver), driver
