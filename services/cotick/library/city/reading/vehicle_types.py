"""Vehicle types, as far as the queue model needs them. SUMO gets each one's whole definition."""

import math
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate
from random import Random
from typing import Final, Generic, NamedTuple, TypeVar

from cotick.library.city.numerics import thousandths
from cotick.library.city.reading.elements import Element

T = TypeVar("T")

ANY_LANE: Final = "ignoring"  # the vehicle class that no permission binds


class ClassDefaults(NamedTuple):
    length_m: float = 5.0
    gap_m: float = 2.5
    top_speed_mps: float = 55.6
    speed_deviation: float = 0.1
    desired_speed_mps: float = math.inf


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
    "bicycle": ClassDefaults(1.6, 0.5, 13.89, desired_speed_mps=5.56),
    "scooter": ClassDefaults(1.2, 0.5, 6.94, desired_speed_mps=5.56),
    "pedestrian": ClassDefaults(0.215, 0.25, 10.44, desired_speed_mps=1.39),
    "wheelchair": ClassDefaults(1.2, 0.5, 8.33, desired_speed_mps=1.39),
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
_CAR_RATES_MPS2: Final = 2.6, 4.5  # acceleration and deceleration
_RATES_MPS2: Final = {
    "truck": (1.3, 4.0),
    "trailer": (1.1, 4.0),
    "bus": (1.2, 4.0),
    "coach": (2.0, 4.0),
    "motorcycle": (6.0, 10.0),
    "moped": (1.1, 7.0),
    "rail": (0.25, 1.3),
    "ship": (0.1, 0.15),
    **dict.fromkeys(("bicycle", "scooter"), (1.2, 3.0)),
    **dict.fromkeys(("pedestrian", "wheelchair"), (1.5, 2.0)),
    **dict.fromkeys(("tram", "rail_urban"), (1.0, 3.0)),
    **dict.fromkeys(("rail_electric", "rail_fast"), (0.5, 1.3)),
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
_DRAWS: Final = 100  # of a speed factor, until one is within its bounds
BUILT_IN: Final = {"DEFAULT_VEHTYPE": "passenger", "DEFAULT_BIKETYPE": "bicycle", "DEFAULT_TAXITYPE": "taxi"}


class Choice(NamedTuple, Generic[T]):
    """A distribution of types or of routes. A lone type or route is one with a single option."""

    options: tuple[T, ...]
    weights: tuple[float, ...] = (1.0,)

    def draw(self, random: Random) -> T:
        if len(self.options) == 1:
            return self.options[0]
        return random.choices(self.options, cum_weights=_accumulated(self.weights))[0]


@lru_cache(maxsize=256)
def _accumulated(weights: tuple[float, ...]) -> list[float]:
    return list(accumulate(weights))


class SpeedFactor(NamedTuple):
    """How much of the speed limit a driver wants: a normal distribution, cut off."""

    mean: float
    deviation: float
    least: float = 0.2
    most: float = 2.0

    def draw(self, random: Random) -> float:
        if not self.deviation:
            return self.mean
        for _ in range(_DRAWS):
            if self.least <= (factor := random.gauss(self.mean, self.deviation)) <= self.most:
                break
        return thousandths(min(max(factor, self.least), self.most))


@dataclass(frozen=True, eq=False, slots=True)
class VehicleType:
    id: str
    vehicle_class: str
    length_m: float
    space_m: float  # in a queue
    top_speed_mps: float
    desired_speed_mps: float  # unlike the top speed, it is multiplied by the speed factor
    acceleration_mps2: float
    deceleration_mps2: float
    speed_factor: SpeedFactor
    weight: float  # in a distribution
    scale: float  # of the number of its vehicles


def read_type(element: Element, speed_deviation: float | None) -> VehicleType:
    """`speed_deviation` replaces that of the type's class."""
    vehicle_class = class_named(element.get("vClass", "passenger"))
    usual = element.look_up(vehicle_class, CLASSES, "vehicle class")
    length_m = element.number("length", usual.length_m, least=0.01)
    top_mps = element.number("maxSpeed", usual.top_speed_mps, least=0.01)
    desired_mps = element.number("desiredMaxSpeed", usual.desired_speed_mps, least=0.01)
    if usual.desired_speed_mps < math.inf:  # SUMO lets either speed of a cyclist stand for the other
        if "desiredMaxSpeed" not in element and "maxSpeed" in element:
            desired_mps, top_mps = top_mps, max(top_mps, usual.top_speed_mps)
        elif "maxSpeed" not in element:
            top_mps = max(top_mps, desired_mps)
    acceleration_mps2, deceleration_mps2 = _RATES_MPS2.get(vehicle_class, _CAR_RATES_MPS2)
    return VehicleType(
        element["id"],
        vehicle_class,
        length_m,
        length_m + element.number("minGap", usual.gap_m, least=0),
        top_mps,
        desired_mps,
        element.number("accel", acceleration_mps2, least=0.001),
        element.number("decel", deceleration_mps2, least=0.001),
        _speed_factor(element, usual.speed_deviation if speed_deviation is None else speed_deviation),
        element.number("probability", 1, least=0),
        element.number("scale", 1, least=0),
    )


def class_named(name: str) -> str:
    return _FORMER_NAMES.get(name, name)


def permitted(element: Element, default: str = "all") -> frozenset[str]:
    """The classes that its `allow` or `disallow` admits."""
    allow, disallow = element.get("allow"), element.get("disallow")
    return _permitted(allow or ("" if disallow else default), disallow)


@cache
def _permitted(allow: str, disallow: str) -> frozenset[str]:
    text = allow or disallow
    named = set(CLASSES) if text == "all" else set(map(class_named, text.split()))
    return frozenset((named if allow else CLASSES.keys() - named) | {ANY_LANE})


def _speed_factor(element: Element, usual_deviation: float) -> SpeedFactor:
    if normal := re.fullmatch(r"\s*normc?\((.*)\)\s*", element.get("speedFactor")):
        try:
            factor = SpeedFactor(*map(float, normal[1].split(",")))
        except (TypeError, ValueError):
            raise element.error(
                "write speedFactor as a number, or as normc(mean,deviation,min,max)"
            ) from None
    else:
        mean = element.number("speedFactor", 1, least=0.01)
        factor = SpeedFactor(mean, usual_deviation, min(0.2, mean), max(2.0, mean))
    deviation = element.number("speedDev", factor.deviation, least=0)
    return factor._replace(deviation=deviation, least=max(factor.least, 0.01))
