"""Vehicle types, as far as the queue model needs them. SUMO gets each one's whole definition."""

import re
from dataclasses import dataclass
from random import Random
from typing import Final, Generic, NamedTuple, TypeVar

from cotick.library.city.reading.elements import Element

T = TypeVar("T")


class ClassDefaults(NamedTuple):
    length_m: float = 5.0
    gap_m: float = 2.5
    top_speed_mps: float = 55.6
    speed_deviation: float = 0.1


CLASSES: Final = {
    **dict.fromkeys(
        ("passenger", "private", "vip", "hov", "evehicle", "custom1", "custom2"), ClassDefaults()
    ),
    **dict.fromkeys(("ignoring", "army", "authority", "cable_car"), ClassDefaults(speed_deviation=0)),
    "taxi": ClassDefaults(speed_deviation=0.05),
    "emergency": ClassDefaults(6.5, speed_deviation=0),
    "delivery": ClassDefaults(6.5, speed_deviation=0.05),
    "truck": ClassDefaults(7.1, 2.5, 36.1, 0.05),
    "trailer": ClassDefaults(16.5, 2.5, 36.1, 0.05),
    "bus": ClassDefaults(12, 2.5, 27.8, 0),
    "coach": ClassDefaults(14, 2.5, 27.8, 0.05),
    "motorcycle": ClassDefaults(2.2),
    "moped": ClassDefaults(2.1, 2.5, 16.7),
    "bicycle": ClassDefaults(1.6, 0.5, 5.6),
    "scooter": ClassDefaults(1.2, 0.5, 5.6),
    "pedestrian": ClassDefaults(0.215, 0.25, 1.4),
    "wheelchair": ClassDefaults(1.2, 0.5, 1.4),
    "tram": ClassDefaults(22, 2.5, 22.2, 0),
    **dict.fromkeys(("rail_urban", "subway"), ClassDefaults(109.5, 5, 27.8, 0)),
    "rail": ClassDefaults(135, 5, 44.4, 0),
    "rail_electric": ClassDefaults(200, 5, 61.1, 0),
    "rail_fast": ClassDefaults(200, 5, 91.7, 0),
    "ship": ClassDefaults(17, 2.5, 4.12),
    "container": ClassDefaults(6.096, speed_deviation=0),
    "aircraft": ClassDefaults(72.7, speed_deviation=0),
    "drone": ClassDefaults(0.5, speed_deviation=0),
}
_FORMER_NAMES: Final = {
    "public_transport": "bus",
    "public_emergency": "emergency",
    "public_authority": "authority",
    "public_army": "army",
    "transport": "truck",
    "lightrail": "tram",
    "cityrail": "rail_urban",
    "rail_slow": "rail",
}
BUILT_IN: Final = {"DEFAULT_VEHTYPE": "passenger", "DEFAULT_BIKETYPE": "bicycle", "DEFAULT_TAXITYPE": "taxi"}


class Choice(NamedTuple, Generic[T]):
    """A distribution of types or of routes. A lone type or route is one with a single option."""

    options: tuple[T, ...]
    weights: tuple[float, ...] = (1.0,)

    def draw(self, random: Random) -> T:
        return random.choices(self.options, self.weights)[0] if self.options[1:] else self.options[0]


class SpeedFactor(NamedTuple):
    """How much of the speed limit a driver wants: a normal distribution, cut off."""

    mean: float
    deviation: float
    least: float = 0.2
    most: float = 2.0

    def draw(self, random: Random) -> float:
        if not self.deviation:
            return self.mean
        return round(min(max(random.gauss(self.mean, self.deviation), self.least), self.most), 3)


@dataclass(frozen=True, eq=False, slots=True)
class VehicleType:
    id: str
    vehicle_class: str
    length_m: float
    space_m: float  # in a queue
    top_speed_mps: float
    speed_factor: SpeedFactor
    weight: float  # in a distribution


def read_type(element: Element) -> VehicleType:
    vehicle_class = element.get("vClass", "passenger")
    vehicle_class = _FORMER_NAMES.get(vehicle_class, vehicle_class)
    usual = element.look_up(vehicle_class, CLASSES, "vehicle class")
    length_m = element.number("length", usual.length_m, least=0.01)
    top_speed_mps = element.number("maxSpeed", usual.top_speed_mps, least=0.01)
    return VehicleType(
        element["id"],
        vehicle_class,
        length_m,
        length_m + element.number("minGap", usual.gap_m, least=0),
        min(top_speed_mps, element.number("desiredMaxSpeed", top_speed_mps, least=0.01)),
        _speed_factor(element, usual.speed_deviation),
        element.number("probability", 1, least=0),
    )


def _speed_factor(element: Element, usual_deviation: float) -> SpeedFactor:
    if not (normal := re.fullmatch(r"\s*normc?\((.*)\)\s*", element.get("speedFactor"))):
        mean = element.number("speedFactor", 1, least=0.01)
        deviation = element.number("speedDev", usual_deviation, least=0)
        return SpeedFactor(mean, deviation, min(0.2, mean), max(2.0, mean))
    try:
        factor = SpeedFactor(*map(float, normal[1].split(",")))
    except (TypeError, ValueError):
        raise element.error("write speedFactor as a number, or as normc(mean,deviation,min,max)") from None
    return factor._replace(least=max(factor.least, 0.01))
