"""Letting time pass, and looking: what a `Simulation` and a `Bench` have in common."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Self

from cotick.drive.runs import Clock
from cotick.errors import InputError
from cotick.launch.verdicts import World
from cotick.scenario.conditions import UNKNOWN, Condition
from cotick.scenario.durations import parse_duration
from cotick.scenario.recorded_arrays import RecordedArray, SummaryOnlyError
from cotick.scenario.source import Where
from cotick.simulation.requests import Names
from cotick.values.plain_data import whole_arrays_kept
from cotick_protocol.time import to_seconds

_parsed_duration = lru_cache(64)(parse_duration)  # a loop gives the same one again and again


class UndecidedError(InputError):
    """An expression has no value yet, as the largest of no items has none."""


class Driver:
    """The base of `Simulation` and `Bench`."""

    _run: Clock

    @property
    def now(self) -> float:
        """The simulated time in seconds. All that is due by then has happened."""
        return to_seconds(self._run.now_ns)

    @property
    def until(self) -> float | None:
        """The end time in seconds, or None if there is none."""
        return None if self._run.until_ns is None else to_seconds(self._run.until_ns)

    def advance(self, duration: float | str) -> None:
        """Lets time pass: seconds, or a text such as "500ms". What is due at the end happens too.

        It goes no further than the end time. Once it is there, going on raises InputError.
        """
        duration_ns, now_ns = _duration_ns(duration), self._run.now_ns
        if duration_ns and now_ns == self._run.until_ns:
            raise InputError(f"the simulation is at its end time, {self.now:.12g} s; give it a later `until`")
        self._advance_to(now_ns + duration_ns)

    def wait_for(
        self,
        condition: str | Callable[[Self], object],
        *,
        within: float | str | None = None,
        every: float | str | None = None,
    ) -> bool:
        """Advances until a condition holds, such as "tank.litres > 60" or a function of this object.

        It is tried now, and then after each instant at which something happens, or else `every` so long.
        Returns False if it has not held `within` so long, by the end time, or when nothing more is due.
        """
        holds = condition if callable(condition) else lambda _: self._is_true(condition)
        limits = [self._run.until_ns, None if within is None else self._run.now_ns + _duration_ns(within)]
        last_ns = min((limit for limit in limits if limit is not None), default=None)
        if (period_ns := None if every is None else _duration_ns(every)) == 0:
            raise InputError("`every` must be longer than 0")
        while not holds(self):
            now_ns = self._run.now_ns
            if last_ns is not None and now_ns >= last_ns:
                return False
            if period_ns and (last_ns is not None or self._run.next_instant() is not None):
                next_ns: int | None = now_ns + period_ns
            else:
                next_ns = self._run.next_instant()
            if not (times := [time_ns for time_ns in (next_ns, last_ns) if time_ns is not None]):
                return False
            self._advance_to(min(times))
        return True

    @property
    def state(self) -> dict[str, dict[str, Any]]:
        """Each entity's fields now, by its path, as the summary has them at the end."""
        return self._run.look([()])[0]

    def read(self, expression: str, *others: str) -> Any:
        """The value now of a name such as "tank.litres", or of an expression as in `expect`.

        Several give a list. Only the entities that they name are asked, so it can be quicker than `state`.
        An array comes as a numpy array, however large it is.
        """
        conditions = [_parsed(text) for text in (expression, *others)]
        values = self._values(conditions)
        for condition, value in zip(conditions, values, strict=True):
            if value is UNKNOWN:
                raise UndecidedError(f"{condition.text}: {self._world([()]).lack(condition)}")
        return values if others else values[0]

    def _advance_to(self, time_ns: int) -> None:
        self._run.advance(time_ns)

    def _is_true(self, text: str) -> bool:
        """A value that cannot be worked out yet, such as the largest of none, is not true."""
        (value,) = self._values([_parsed(text)])
        return value is not UNKNOWN and bool(value)

    def _values(self, conditions: Sequence[Condition], *, whole_arrays: bool = False) -> list[Any]:
        """Large arrays are slow to fetch, so that is done only once their summaries have not been enough."""
        wanted = list(dict.fromkeys(names for one in conditions for names in one.names))
        world = self._world(wanted, whole_arrays=whole_arrays)
        for names in wanted:
            if not world.has(names):
                raise InputError(self._lack_of(names, conditions))
        values = []
        for condition in conditions:
            try:
                value = condition(world)
                values.append(value.array() if isinstance(value, RecordedArray) else value)
            except (TypeError, ArithmeticError) as error:
                if isinstance(error, SummaryOnlyError) and not whole_arrays:
                    with whole_arrays_kept():  # a row of an array may be large too
                        return self._values(conditions, whole_arrays=True)
                raise InputError(f"{condition.text}: {error}") from None
        return values

    def _lack_of(self, names: Names, conditions: Sequence[Condition]) -> str:
        name = ".".join(names)
        if any(f"{name}/" in condition.text for condition in conditions):
            return f"{name} has no value; `/` divides here, so write a member's path with dots"
        return self._world([(), names]).lack_of(names)

    def _world(self, wanted: Sequence[Names], *, whole_arrays: bool = False) -> World:
        (state, properties), world = self._run.look(wanted, whole_arrays=whole_arrays), World()
        top = properties.pop("/", {})
        world.end({"end_time": self.now, "properties": top, "state": properties | state})
        return world


def _duration_ns(duration: float | str) -> int:
    return _parsed_duration(str(duration))


def _parsed(text: str) -> Condition:
    if not isinstance(text, str):
        raise InputError(f"give an expression as text, such as 'tank.litres > 60'; not {text!r:.80}")
    return _condition(text)


@lru_cache(256)
def _condition(text: str) -> Condition:
    condition = Condition(text, Where(f"{text!r:.120}", None))
    if condition.kinds or condition.measures:
        raise condition.where.error("this asks about the past; for what a port has emitted, use `outputs`")
    return condition
