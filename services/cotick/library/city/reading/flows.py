"""When the vehicles of a flow depart."""

import math
import re
from collections.abc import Iterator
from itertools import count, islice, takewhile
from random import Random
from typing import NamedTuple

from cotick.library.city.reading.elements import Element


class Departures(NamedTuple):
    begin_s: float
    end_s: float = math.inf
    number: int | None = 1
    period_s: float = 0.0  # on average, if the spacing is random
    spacing: str = "even"  # or "exponential", or "each second"

    @property
    def expected(self) -> float:
        fitting = (self.end_s - self.begin_s) / self.period_s if self.period_s else math.inf
        return max(min(fitting, math.inf if self.number is None else self.number), 0)

    def scaled(self, factor: float) -> "Departures":
        """So many times as dense, over the same span."""
        if factor == 1:
            return self
        if not factor:
            return self._replace(number=0)
        number = self.number and int(self.number * factor)
        is_too_dense = self.spacing == "each second" and self.period_s <= factor
        return Departures(
            self.begin_s,
            self.end_s,
            number,
            self.period_s / factor,
            "exponential" if is_too_dense else self.spacing,
        )

    def draw(self, random: Random) -> Iterator[float]:
        in_time = takewhile(lambda time_s: time_s < self.end_s, self._endless(random))
        return islice(in_time, self.number)

    def lag_s(self, index: int) -> float:
        """How far behind the first vehicle's timetable this one's is. A random flow has one for all."""
        return index * self.period_s if self.spacing == "even" else 0.0

    def _endless(self, random: Random) -> Iterator[float]:
        if self.spacing == "even":
            yield from (round(self.begin_s + index * self.period_s, 3) for index in count())
        time_s = self.begin_s - (self.spacing == "each second")
        while True:
            if self.spacing == "exponential":
                time_s += random.expovariate(1 / self.period_s)
            else:  # the number of tosses until the next success
                time_s += 1 + int(random.expovariate(-math.log1p(-1 / self.period_s)))
            yield round(time_s, 3)


def read_flow(flow: Element, begin_s: float, end_s: float) -> Departures:
    """`begin_s` and `end_s` are for a flow that does not give its own."""
    begin_s = flow.seconds("begin", begin_s)
    number = int(flow.number("number", least=0)) if "number" in flow else None
    period_s, spacing = _rate(flow)
    if period_s is None:
        if number is None:
            raise flow.error("it needs one of number, period, vehsPerHour and probability")
        lasts_s = max(flow.seconds("end", end_s) - begin_s, 0)
        return Departures(begin_s, math.inf, number, lasts_s / max(number, 1))
    if period_s == math.inf:
        return Departures(begin_s, number=0)
    end_s = flow.seconds("end", end_s if number is None else math.inf)
    return Departures(begin_s, end_s, number, period_s, spacing)


def _rate(flow: Element) -> tuple[float | None, str]:
    if exponential := re.fullmatch(r"exp\((.*)\)", flow.get("period")):
        flow.attributes["rate"] = exponential[1]
        return _inverse(flow.number("rate", least=0)), "exponential"
    if "period" in flow:
        return flow.seconds("period", least=0.001), "even"
    if "probability" in flow:
        chance = flow.number("probability", least=0)
        return (_inverse(chance), "each second") if chance < 1 else (1.0, "even")
    for name in ("vehsPerHour", "perHour"):
        if name in flow:
            return 3600 * _inverse(flow.number(name, least=0)), "even"
    return None, "even"


def _inverse(rate: float) -> float:
    return 1 / rate if rate else math.inf
