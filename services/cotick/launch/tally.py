"""One measure over time, added up instant by instant and interval by interval.

In most intervals nothing moves. Where something does, the interval is halved until each part takes one way
through the expression's comparisons, so a crossing is found to the nanosecond. Simpson's rule does the rest.
"""

import math
from typing import Any, Final, NamedTuple, Protocol

from cotick.scenario.conditions import UNKNOWN, Condition, Measure, Scene, as_number
from cotick.scenario.queries import Names
from cotick_protocol.time import SECOND

_TOLERANCE: Final = 1e-9
_MOST_PARTS: Final = 100_000  # of one interval


class Course(Scene, Protocol):
    time_ns: float

    def moves(self, names: Names) -> bool: ...


class _Point(NamedTuple):
    time_ns: int
    value: float | None  # None while it has none, or does not count
    branches: list[Any]


class _UnmeasurableError(Exception):
    pass


class Tally:
    def __init__(self, measure: Measure, course: Course) -> None:
        self.measure = measure
        self.names = [names for condition in measure.conditions for names in condition.names]
        self._course = course
        self._unseen = dict.fromkeys(self.names)
        self._fault: str | None = None
        self._least, self._peak = math.inf, -math.inf
        self._now_ns = self._duration_ns = 0
        self._area = self._rounding = 0.0  # in the value's unit times nanoseconds
        self._latest: _Point | None = None  # as of the last change

    def see_instant(self) -> None:
        """After something that it reads has changed."""
        try:
            self._latest = None if self._fault else self._point(self._now_ns)
        except _UnmeasurableError as error:
            self._fault = str(error)

    def pass_time_to(self, end_ns: int) -> None:
        start_ns, self._now_ns = self._now_ns, end_ns
        if self._fault or end_ns <= start_ns:
            return
        try:
            first = self._latest or self._point(start_ns)
            if any(map(self._course.moves, self.names)):
                self._integrate(first, self._point(end_ns))
            else:
                self._add(first.value, end_ns - start_ns)
        except _UnmeasurableError as error:
            self._fault = str(error)

    def result(self) -> float | str:
        function = self.measure.function
        if self._fault:
            return self._fault
        if self._unseen:
            return f"{'.'.join(next(iter(self._unseen)))} never has a value"
        if function in ("integral", "time_in"):
            return (self._area + self._rounding) / SECOND
        if self._peak < self._least or (function == "mean" and not self._duration_ns):
            return "there is no time to take it over"
        if function == "mean":  # which rounding must not take outside the values
            return min(max((self._area + self._rounding) / self._duration_ns, self._least), self._peak)
        return self._peak if function == "peak" else self._least

    def _integrate(self, start: _Point, end: _Point) -> None:
        parts = [(start, end)]
        for _ in range(_MOST_PARTS):
            if not parts:
                return
            first, last = parts.pop()
            if last.time_ns - first.time_ns < 4:
                for time_ns in range(first.time_ns, last.time_ns):
                    self._add(self._point(time_ns, 0.5).value, 1)
                continue
            middle = self._halfway(first, last)
            if not (first.branches == middle.branches == last.branches and self._smooth(first, middle, last)):
                parts += [(middle, last), (first, middle)]
        raise _UnmeasurableError(
            f"it changes too often between {start[0] / SECOND:g} s and {end[0] / SECOND:g} s"
        )

    def _halfway(self, first: _Point, last: _Point) -> _Point:
        return self._point((first.time_ns + last.time_ns) // 2)

    def _smooth(self, first: _Point, middle: _Point, last: _Point) -> bool:
        """Adds the part, if twice as many points would change nothing."""
        points = (first, self._halfway(first, middle), middle, self._halfway(middle, last), last)
        values = [point.value for point in points if point.value is not None]
        if any(point.branches != first.branches for point in points) or 0 < len(values) < len(points):
            return False
        if not values:
            return True
        span_ns = last.time_ns - first.time_ns
        rough, fine = _simpson(*points[::2]), _simpson(*points[:3]) + _simpson(*points[2:])
        if abs(fine - rough) > _TOLERANCE * span_ns * max(abs(self._least), abs(self._peak)):
            return False
        self._add(values[0] if len(set(values)) == 1 else fine / span_ns, span_ns)
        for triple in (points[:3], points[2:]):
            if (turn_ns := _turning_point(*triple)) is not None:
                self._point(turn_ns)
        return True

    def _add(self, value: float | None, span_ns: int) -> None:
        if value is not None:
            self._duration_ns += span_ns
            area, total = value * span_ns, self._area + value * span_ns
            self._rounding += math.fsum(
                (self._area, area, -total)
            )  # so that a long run adds up as a short one
            self._area = total

    def _point(self, time_ns: int, fraction: float = 0) -> _Point:
        """Every value that is looked at counts towards the peak and the least."""
        self._course.time_ns = time_ns + fraction
        quantity, *during = self.measure.conditions
        try:
            for names in [names for names in self._unseen if self._course.value(names) is not UNKNOWN]:
                del self._unseen[names]
            counts = all((outcome := self._ask(one)) is not UNKNOWN and outcome for one in during)
            value = self._number(self._ask(quantity)) if counts else None
        except (TypeError, ArithmeticError) as error:
            raise _UnmeasurableError(f"at {time_ns / SECOND:.12g} s, {error}") from None
        if value is not None:
            self._least, self._peak = min(self._least, value), max(self._peak, value)
        asked = self.measure.conditions if counts else during
        return _Point(time_ns, value, [condition.branches for condition in asked])

    def _ask(self, condition: Condition) -> Any:
        outcome = condition(self._course)
        if condition.met_nan:
            raise ArithmeticError(f"{condition.text} meets a NaN")
        return outcome

    def _number(self, outcome: Any) -> float | None:
        text = self.measure.conditions[0].text
        if outcome is UNKNOWN:
            return None
        if self.measure.function == "time_in" and not isinstance(outcome, bool):
            raise TypeError(f'{text} is neither true nor false; write as in time_in(tank.mode == "fine")')
        if not isinstance(number := as_number(outcome), int | float):
            raise TypeError(
                f"{text} is {outcome!r:.80}, not one number; `max`, `min` or `sum` makes one of many"
            )
        if not math.isfinite(number):
            raise ArithmeticError(f"{text} is {number}")
        return float(number)


def _parabola(first: Any, middle: Any, last: Any) -> tuple[float, float]:
    """The slope from the first point to the middle one, and half the second derivative."""
    early = (middle.value - first.value) / (middle.time_ns - first.time_ns)
    late = (last.value - middle.value) / (last.time_ns - middle.time_ns)
    return early, (late - early) / (last.time_ns - first.time_ns)


def _simpson(first: Any, middle: Any, last: Any) -> float:
    """The area under the parabola, whose middle point may be half a nanosecond off centre."""
    span_ns, (_, bend) = last.time_ns - first.time_ns, _parabola(first, middle, last)
    return float(span_ns * ((first.value + last.value) / 2 - bend * span_ns**2 / 6))


def _turning_point(first: _Point, middle: _Point, last: _Point) -> int | None:
    slope, bend = _parabola(first, middle, last)
    offset_ns = (middle.time_ns - first.time_ns - slope / bend) / 2 if bend else 0
    return first.time_ns + round(offset_ns) if 0 < offset_ns < last.time_ns - first.time_ns else None
