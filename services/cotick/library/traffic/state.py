"""The vehicles' public state. Only this survives a switch, and only this is seen from outside."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from cotick.library.traffic.car import Car
from cotick.library.traffic.road import Lights, Road


@dataclass(frozen=True)
class Tally:
    """Sums over a number of trips."""

    cars: int = 0
    travel_s: float = 0.0
    unhindered_s: float = 0.0  # what the same distances take at the desired speeds
    risk_s2: float = 0.0

    def counting(self, cars: Iterable[Car], road: Road) -> "Tally":
        """The sums with these cars' trips added, as far as each car has come."""
        count, travel_s, unhindered_s, risk_s2 = self.cars, self.travel_s, self.unhindered_s, self.risk_s2
        for car in cars:
            count += 1
            travel_s += car.time_s - car.arrived_s
            unhindered_s += (car.position_m - road.entry_m(car.street)) / car.desired_speed_mps
            risk_s2 += car.risk_s2
        return Tally(count, travel_s, unhindered_s, risk_s2)


@dataclass(frozen=True)
class Traffic:
    """The vehicles' public state.

    The cars are in two fields, so that two resolutions can each own one. Both are sorted by name.
    """

    connected: tuple[Car, ...] = ()  # the cars that have a radio
    unconnected: tuple[Car, ...] = ()
    waiting: tuple[Car, ...] = ()  # at the entries, for room on the road
    finished: Tally = field(default_factory=Tally)  # sums over the trips that have ended
    lights: Lights = field(default_factory=Lights)
    linked_share: float = 0.0  # the fraction of the cars on the road that have a cooperative link
    real: tuple[Car, ...] = ()  # reported by devices; simulated cars see them, but no measure counts them
    twins: tuple[str, ...] = ()  # the names of real cars that are silent, and now have a simulated driver

    @property
    def cars(self) -> tuple[Car, ...]:
        """All simulated cars on the road."""
        return self.connected + self.unconnected

    def car(self, name: str) -> Car | None:
        """The simulated car of this name, or None."""
        return next((car for car in self.cars if car.name == name), None)

    def with_cars(self, cars: Iterable[Car]) -> "Traffic":
        """The same state, with these simulated cars in place of the present ones."""
        ordered = sorted(cars, key=lambda car: car.name)
        return replace(
            self,
            connected=tuple([car for car in ordered if car.connected]),
            unconnected=tuple([car for car in ordered if not car.connected]),
        )
