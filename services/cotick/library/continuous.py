"""A basic model defined by differential equations. scipy integrates it, and zero crossings are its events.

A model with crossings integrates each step twice, in the same way. The first pass looks ahead to find when
the step ends. The second pass runs when that time has come. So the fields never hold future values, and input
can end a step at any time.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Final, Literal, NamedTuple, TypeAlias, TypeVar, get_args

import numpy as np
from scipy import integrate

from cotick import ModelError, Stepped, Tolerance
from cotick.errors import suggestion

__all__ = ["Continuous", "crossing"]

Direction: TypeAlias = Literal["up", "down", "either"]
_Method = TypeVar("_Method", bound=Callable[..., Any])
_Solution: TypeAlias = Callable[[float], Any]  # the state, by seconds since the step began

_SECOND: Final = 10**9
_SOLVERS: Final = ("LSODA", "RK45", "RK23", "DOP853", "Radau", "BDF")
_LOOKS_IN_A_SOLVER_STEP: Final = 8  # within one long solver step, a level may cross zero and return
_ACCUMULATING: Final = 8, 1e-4  # this many shrinking gaps, down to this fraction of the first


class _Crossing(NamedTuple):
    level: Callable[[Any], float]
    direction: Direction


def crossing(level: Callable[[Any], float], direction: Direction = "either") -> Callable[[_Method], _Method]:
    """Marks a method of a `Continuous` model that runs when `level(self)` crosses zero.

    `direction` is "up", "down" or "either". The method may change fields, and may yield events and messages.
    """
    if not callable(level) or direction not in get_args(Direction):
        raise ModelError('write `@crossing(lambda self: ..., "up")`, with "up", "down" or "either"')

    def mark(method: Any) -> Any:
        method.crossing = _Crossing(level, direction)
        return method

    return mark


class Continuous(Stepped, hooks="derivative"):
    """A basic model whose fields follow differential equations. Define `derivative`.

    The solver chooses its own steps. `period` only sets how often `output` runs. `output` also runs after
    each `@crossing`.
    """

    solver: ClassVar[str] = "LSODA"  # a solver of scipy.integrate; LSODA detects stiff equations itself
    solver_tolerance: ClassVar[Tolerance] = Tolerance(1e-8, 1e-10)  # the solver's rtol and atol

    crossing_signs: dict[str, int] = {}  # internal: the last sign of each crossing's level
    crossing_gaps: dict[str, tuple[float, float, float, int]] = {}  # internal: when each crossing recurred

    _solver_s = None  # the solver's time, while it runs
    _crossings: ClassVar[dict[str, _Crossing]] = {}

    def __init_subclass__(cls, **keywords: Any) -> None:
        """An override of a crossing's method need not be marked again."""
        super().__init_subclass__(**keywords)
        methods = (item for base in reversed(cls.__mro__) for item in vars(base).items())
        marks = ((name, getattr(method, "crossing", None)) for name, method in methods)
        cls._crossings = {name: mark for name, mark in marks if isinstance(mark, _Crossing)}

    def derivative(self) -> Mapping[str, Any]:
        """Returns rates of change per second, by field: `{"level": -0.1}`. A field may be an array."""
        return {}

    @property
    def now(self) -> float:
        """The simulated time in seconds. Within `derivative`, it is the solver's time."""
        return super().now if self._solver_s is None else self._solver_s

    def _prepare(self) -> None:
        super()._prepare()
        if self.solver not in _SOLVERS:
            raise ModelError(f"scipy has no solver {self.solver!r}; {suggestion(self.solver, _SOLVERS)}")
        if self.period is None and self._crossings:
            raise ModelError(f"{type(self).__name__} needs a period: it looks that far ahead for a crossing")

    def step(self, dt: float) -> None:
        """Integrates over the last `dt` seconds."""
        with self._solving(self.now - dt) as state:
            for end_s, solution in self._solver_steps(state, dt):
                for time_s in state.looks_until(end_s):
                    if time_s < dt:
                        state.load(time_s, solution(time_s))
                        self._crossed()
                if end_s >= dt:
                    state.load(dt, solution(dt))
                    break
            self.derivative()  # it may store intermediate results in fields
            ended = {name: value for name, value in vars(self).items() if name != "_solver_s"}
        vars(self).update(ended)

    def next_step(self, longest: float) -> float:
        """Returns the seconds until the next crossing, or `longest` if none comes before that."""
        if not self._crossings:
            return longest
        if self._crossed():  # by a jump, which input or another crossing has caused
            return 0.0
        with self._solving(self.now) as state:
            before_s = 0.0
            for end_s, solution in self._solver_steps(state, 0.0):
                for time_s in state.looks_until(end_s):
                    state.load(time_s, solution(time_s))
                    if crossed := self._crossed():
                        return self._first_time(crossed, state, solution, before_s, time_s)
                    before_s = time_s
        return longest

    def internal(self) -> None:
        """Runs the methods of the crossings that have happened."""
        for name in self._crossed():
            self._refuse_accumulating(name)
            self.emit(getattr(self, name)() or ())
            self.crossing_signs = {**self.crossing_signs, name: self._sign_of(name)}

    # Integrating

    @contextmanager
    def _solving(self, began_s: float) -> Iterator["_State"]:
        """Restores the model's attributes when the block ends."""
        attributes = dict(vars(self))
        try:
            self._solver_s = began_s
            yield _State(self, began_s)
        finally:
            vars(self).clear()
            vars(self).update(attributes)

    def _solver_steps(self, state: "_State", least_s: float) -> Iterator[tuple[float, _Solution]]:
        """With crossings, the solver always aims at the period's end, so both passes take the same steps."""
        end_s = least_s
        if self.period and state.has_crossings:
            period_ns = round(self.period * _SECOND)
            end_s = max(end_s, (period_ns - round(state.began_s * _SECOND) % period_ns) / _SECOND)
        relative, absolute = self.solver_tolerance.relative, self.solver_tolerance.absolute
        solver = getattr(integrate, self.solver)(
            state.rates, 0.0, state.initial, end_s, rtol=relative, atol=absolute
        )
        while solver.status == "running":
            if failure := solver.step():
                raise ModelError(
                    f"{self.solver} cannot go beyond {state.began_s + solver.t:.12g} s: {failure}"
                )
            if state.has_crossings or solver.status == "finished":
                yield solver.t, solver.dense_output()

    # Crossings

    def _sign_of(self, name: str) -> int:
        level = float(self._crossings[name].level(self))
        if math.isnan(level):
            raise ModelError(f"the level of the crossing {name!r} is NaN at {self.now:.12g} s")
        return (level > 0) - (level < 0)

    def _crossed(self) -> list[str]:
        """Returns the crossings that have happened, and notes the signs of the others."""
        crossed, signs = [], dict(self.crossing_signs)
        for name, (_, direction) in self._crossings.items():
            was, sign = signs.get(name, 0), self._sign_of(name)
            if was and sign != was and direction != ("up" if was > 0 else "down"):
                crossed.append(name)
            else:
                signs[name] = sign
        self.crossing_signs = signs
        return crossed

    def _first_time(
        self, crossed: list[str], state: "_State", solution: _Solution, before_s: float, after_s: float
    ) -> float:
        """The first whole nanosecond at which one of them has happened."""

        def has_crossed(time_ns: int) -> bool:
            state.load(time_ns / _SECOND, solution(time_ns / _SECOND))
            return any(self._sign_of(name) != self.crossing_signs[name] for name in crossed)

        times_ns = range(math.floor(before_s * _SECOND) + 1, math.ceil(after_s * _SECOND))
        return (times_ns.start + bisect_left(times_ns, True, key=has_crossed)) / _SECOND

    def _refuse_accumulating(self, name: str) -> None:
        """Refuses Zeno behaviour: a ball that bounces ever lower would fall through the floor unnoticed."""
        last_s, last_gap_s, first_gap_s, count = self.crossing_gaps.get(name, (self.now, 0.0, 0.0, 0))
        gap_s = self.now - last_s
        first_gap_s, count = (first_gap_s, count + 1) if gap_s < last_gap_s else (gap_s, 0)
        if count >= _ACCUMULATING[0] and gap_s < _ACCUMULATING[1] * first_gap_s:
            raise ModelError(
                f"the crossing {name!r} recurs ever faster (Zeno behaviour), now after {gap_s:.3g} s; "
                "let the model come to rest there, with a derivative that holds it still"
            )
        self.crossing_gaps = {**self.crossing_gaps, name: (self.now, gap_s, first_gap_s, count)}


class _State:
    """The fields that the derivative names, as the solver's one vector."""

    def __init__(self, model: Continuous, began_s: float) -> None:
        self._model, self.began_s = model, began_s
        self.has_crossings = bool(model._crossings)
        self._looked_s = 0.0
        if not isinstance(rates := model.derivative(), Mapping):
            raise ModelError(
                f'`derivative` returns rates by field, as in {{"level": -0.1}}; not {rates!r:.80}'
            )
        for name in rates:
            if name not in vars(model):
                fields = [field for field in vars(model) if field[0] != "_"]
                raise ModelError(
                    f"`derivative` names {name!r}, which is not a field; {suggestion(name, fields)}"
                )
        self.shapes = {name: np.shape(getattr(model, name)) for name in rates}
        self.initial = self._joined({name: getattr(model, name) for name in rates})

    def load(self, time_s: float, vector: Any) -> None:
        vars(self._model)["_solver_s"], start = self.began_s + time_s, 0
        for name, shape in self.shapes.items():
            part = vector[start : (start := start + math.prod(shape))]
            setattr(self._model, name, part.reshape(shape).copy() if shape else float(part[0]))

    def rates(self, time_s: float, vector: Any) -> Any:
        self.load(time_s, vector)
        rates = self._model.derivative()
        if rates.keys() != self.shapes.keys():
            raise ModelError(
                "`derivative` names other fields within a step; switch equations in a `@crossing`"
            )
        if not np.isfinite(joined := self._joined(rates)).all():
            raise ModelError(f"`derivative` is {rates!r:.200} at {self._model.now:.12g} s")
        return joined

    def looks_until(self, end_s: float) -> list[float]:
        """When to look for crossings within the solver's latest step."""
        start_s, self._looked_s = self._looked_s, end_s
        count = _LOOKS_IN_A_SOLVER_STEP if self.has_crossings else 0
        return [end_s - (end_s - start_s) * left / count for left in reversed(range(count))]

    def _joined(self, values: Mapping[str, Any]) -> Any:
        parts = [np.full(shape, values[name], float).ravel() for name, shape in self.shapes.items()]
        return np.concatenate(parts) if parts else np.zeros(1)  # scipy wants something to integrate
