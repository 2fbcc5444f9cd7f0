"""The detectors before the stop lines: all that the roadside learns of the traffic."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final

from cotick.library.traffic.car import Car
from cotick.library.traffic.road import STREETS, Street

_NEAR_M: Final = 50.0
_CRAWLING_MPS: Final = 3.0


@dataclass(frozen=True)
class Detection:
    """The detectors' counts, by street."""

    near: dict[Street, int]  # cars about to reach the line, moving or not
    queued: dict[Street, int]  # cars anywhere on the approach that stand or crawl


def detect(cars: Iterable[Car]) -> Detection:
    near, queued = dict.fromkeys(STREETS, 0), dict.fromkeys(STREETS, 0)
    for car in cars:
        if car.position_m < 0:
            near[car.street] += car.position_m > -_NEAR_M
            queued[car.street] += car.speed_mps < _CRAWLING_MPS
    return Detection(near, queued)
