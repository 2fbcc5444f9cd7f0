"""The cars that arrive, and when there is room for them on the road."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import Final

from cotick import ModelError
from cotick.library.traffic.car import LENGTH_M, Car
from cotick.library.traffic.driver import Driver
from cotick.library.traffic.road import Road, Street

_PACES: Final = (0.9, 1.1)  # desired speeds lie evenly between these multiples of the limit
_GENTLE_BRAKING_MPS2: Final = 0.5  # the most that a car needs because of how it entered


@dataclass(frozen=True)
class Arrival:
    """A car at the road's entry.

    It is drawn at random, booked in the scenario, or comes from another road.
    """

    name: str
    at_s: float  # when it arrives
    street: Street = "main"
    lane: int = 0  # 0 is the rightmost; a higher number than the street has wraps round
    pace: float = 1.0  # its desired speed, as a multiple of the limit
    connected: bool = True  # it has a radio
    keeps_lane: bool = False

    def __post_init__(self) -> None:
        if not self.pace > 0:
            raise ModelError(f"the pace of {self.name} must be positive, not {self.pace}")

    @classmethod
    def of(cls, car: Car, road: Road) -> "Arrival":
        """The arrival at the next road of a car that leaves `road`."""
        pace = car.desired_speed_mps / road.speed_limit_mps
        return cls(car.name, car.time_s, car.street, car.lane, pace, car.connected, car.keeps_lane)

    def at_entry(self, road: Road) -> Car:
        """The arriving car, standing at the entry of its street."""
        return Car(
            self.name,
            self.street,
            lane=self.lane % len(road.lanes_of(self.street)),
            position_m=road.entry_m(self.street),
            time_s=self.at_s,
            desired_speed_mps=self.pace * road.speed_limit_mps,
            connected=self.connected,
            keeps_lane=self.keeps_lane,
            arrived_s=self.at_s,
        )


@dataclass(frozen=True)
class Demand:
    """The traffic that arrives: Poisson arrivals on each street, and booked cars."""

    demand_vph: float = 1200.0  # vehicles an hour on the main street
    cross_demand_vph: float = 300.0  # vehicles an hour on the cross street
    connected_share: float = 0.7  # the fraction of cars that have a radio
    booked: tuple[Arrival, ...] = ()  # cars that arrive at given times
    name_prefix: str = "car"  # random cars are named car1, car2 and so on
    cars_at_start: int = 0  # cars that are already on the main street

    def __post_init__(self) -> None:
        bounds = {"demand_vph": 1e5, "cross_demand_vph": 1e5, "connected_share": 1, "cars_at_start": 1e5}
        for name, most in bounds.items():
            if not 0 <= getattr(self, name) <= most:
                raise ModelError(f"{name} must be between 0 and {most:g}, not {getattr(self, name)}")
        if len({arrival.name for arrival in self.booked}) < len(self.booked):
            raise ModelError("two booked cars have the same name")

    def draw(
        self, road: Road, start_s: float, end_s: float, names: Iterator[str], random: Random
    ) -> list[Arrival]:
        """The cars that arrive from `start_s` until just before `end_s`."""
        arrivals = [arrival for arrival in self.booked if start_s <= arrival.at_s < end_s]
        rates: dict[Street, float] = {"main": self.demand_vph, "cross": self.cross_demand_vph}
        for street, rate_vph in rates.items():
            time_s = start_s
            while rate_vph and (time_s := time_s + random.expovariate(rate_vph / 3600)) < end_s:
                lane, pace = random.choice(road.lanes_of(street)), random.uniform(*_PACES)
                connected = random.random() < self.connected_share
                arrivals.append(Arrival(next(names), time_s, street, lane, pace, connected))
        return sorted(arrivals, key=lambda arrival: arrival.at_s)

    def under_way(
        self, road: Road, driver: Driver, now: float, names: Iterator[str], random: Random
    ) -> Iterator[Car]:
        """The `cars_at_start`, spread evenly over the main street's approach, with no delay so far."""
        for number in range(self.cars_at_start):
            spacing_m = road.approach_m / self.cars_at_start
            spare_m = spacing_m * road.lanes - LENGTH_M - driver.standstill_gap_m
            if spare_m < 0:
                raise ModelError(f"{self.cars_at_start} cars_at_start do not fit; raise approach_m or lanes")
            pace, connected = random.uniform(*_PACES), random.random() < self.connected_share
            driven_m, speed = number * spacing_m, pace * road.speed_limit_mps
            car = Arrival(next(names), now - driven_m / speed, "main", number, pace, connected).at_entry(road)
            speed = speed if driver.gap_s * speed <= spare_m else spare_m / driver.gap_s
            yield replace(car, position_m=car.position_m + driven_m, speed_mps=speed, time_s=now)


def admit(waiting: Iterable[Car], cars: list[Car], driver: Driver, now: float) -> tuple[list[Car], list[Car]]:
    """Splits the waiting cars into those that fit behind the `cars` on the road, and those that wait on."""
    last = {(car.street, car.lane): car for car in sorted(cars, key=lambda car: -car.position_m)}
    admitted, held, full = [], [], set()
    for car in waiting:
        lane = car.street, car.lane
        if lane not in full and (entered := _entering(car, last.get(lane), driver, now)):
            admitted.append(entered)
            last[lane] = entered
        else:
            held.append(car)
            full.add(lane)
    return admitted, held


def _entering(car: Car, ahead: Car | None, driver: Driver, now: float) -> Car | None:
    """The car as it enters, at a safe speed and after up to a second of driving. None if there is no room."""
    speed, room_m = car.desired_speed_mps, math.inf
    if ahead:
        spare_m = max(0.0, car.gap_to(ahead) - driver.steady_gap_m(speed))
        speed = min(speed, math.sqrt(ahead.speed_mps**2 + 2 * _GENTLE_BRAKING_MPS2 * spare_m))
        room_m = car.gap_to(ahead) - driver.steady_gap_m(speed)
    if room_m < 0:
        return None
    driven_m = min(room_m, speed * min(1.0, now - car.arrived_s))
    return replace(car, position_m=car.position_m + driven_m, speed_mps=speed, time_s=now)
