"""A program while it runs.

Invariant: between calls the auxiliaries and the KL rates agree with the levels at TIME.
"""

import math
import traceback
from collections.abc import Callable, Iterator, Mapping
from random import Random
from typing import Any, Final

from cotick.library.dynamo import compiler, functions, integration, stability
from cotick.library.dynamo.faults import MAX_STEPS, Place, SimulationError
from cotick.library.dynamo.integration import EULER, RUNGE_KUTTA, VARIABLE, StepControl
from cotick.library.dynamo.program import Program
from cotick.library.dynamo.terms import DT, LATE, NOW, TIME, Key

LENGTH: Final = Key("LENGTH")


class Simulation:
    def __init__(self, program: Program, random: Callable[[], Random], warn: Callable[[str], None]) -> None:
        """Call `start` or `restore` next."""
        self.program, self.slots = program, program.code.slots
        self.values = list(program.code.numbers)
        self.steps = 0
        self.effort = 0  # steps, counting those of the variable step
        self._random, self._warn = random, warn
        self._overrun: set[int] = set()
        self._first_time = self._substep = 0.0
        self._time, self._now = self.slots[TIME], self.slots[NOW]
        kinds = [(self.slots[key], variable.kind) for key, variable in program.system.variables.items()]
        self._draws = [(slot, kind) for slot, kind in kinds if kind in ("uniform", "normal")]
        self._delays = [(delay, self.slots[delay.time]) for delay in program.system.delays]
        bound = compiler.bind(program.code, self._table)
        self._start, self._compute, self._levels = bound["start"], bound["compute"], bound["levels"]

    def __getitem__(self, key: Key) -> float:
        return self.values[self.slots[key]]

    def __setitem__(self, key: Key, value: float) -> None:
        """Call `compute` afterwards."""
        self.values[self.slots[key]] = float(value)

    @property
    def time(self) -> float:
        return self.values[self._time]

    def is_due(self, time: float) -> bool:
        return self.values[self._now] >= time

    @property
    def is_over(self) -> bool:
        return self.is_due(self[LENGTH])

    def start(self, given: Mapping[Key, float] = {}, late: float = 0.0) -> None:
        """`given` replaces first values. `late` is added to the first TIME."""
        self._draw()
        for key, value in {**given, LATE: late}.items():
            self[key] = value
        self._guarded(self._start, {self.slots[key] for key in given})
        self._first_time = self.time
        self._check_step_control()
        self._substep = min(self[DT], self[Key("DTMAX")])
        self._remember_rates()
        self.compute()
        if not self.is_over and (fault := self._instability()):
            raise fault[0].error(fault[1])

    def saved(self) -> Any:
        return tuple(self.values), self.steps, self._first_time, self._substep, sorted(self._overrun)

    def restore(self, saved: Any) -> None:
        values, self.steps, self._first_time, self._substep, overrun = saved
        self.values, self._overrun = list(values), set(overrun)

    def compute(self) -> None:
        self._guarded(self._compute)
        self._check_finite()

    def _check_finite(self) -> None:
        if not math.isfinite(sum(self.values)):
            for key in self.program.code.order:
                if not math.isfinite(self[key]):
                    variable = self.program.system.variables[key]
                    raise variable.place.failure(f"{variable.label} has overflowed", self.time)

    def advance(self) -> None:
        """Advances by one DT."""
        values, code, dt = self.values, self.program.code, self[DT]
        if fault := self._instability():
            raise fault[0].failure(fault[1], self.time)
        self._shift_trains()
        levels = self._guarded(self._levels)
        if (method := self[Key("METHOD")]) != EULER:
            levels[: code.smooth_levels] = self._integrated(method)
        for slot, level in zip(code.level_slots, levels, strict=True):
            values[slot] = level
        self._remember_rates()
        self.steps += 1
        self.effort += 1
        # Round, so that three steps of .1 give exactly .3, in a CLIP and in the output.
        time = values[self._time] = float(f"{self._first_time + self.steps * dt:.15g}")
        values[self._now] = time + dt * (0.5 + 1e-9)
        self._draw()
        self.compute()

    def part_way(self, fraction: float) -> dict[int, float]:
        """By slot, what each integral gains in a part of the coming DT, at the present rates."""
        code = self.program.code
        ends = zip(code.level_slots[: code.smooth_levels], self._guarded(self._levels), strict=False)
        return {slot: fraction * (end - self.values[slot]) for slot, end in ends}

    def to_the_end(self) -> Iterator[None]:
        """Starts, and yields at each TIME up to LENGTH."""
        self.start()
        length = self.program.system.variables[LENGTH]
        too_long = f"a run may take {MAX_STEPS:,} steps"
        if LENGTH not in self.program.declared:
            raise length.place.error("there is no LENGTH; add a card such as SPEC DT=1/LENGTH=10")
        if length.kind == "C" and (self[LENGTH] - self.time) / self[DT] > MAX_STEPS:
            raise length.place.error(f"{too_long}, which do not reach LENGTH with DT={self[DT]:g}")
        yield
        while not self.is_over:
            if self.effort > MAX_STEPS:
                raise length.place.failure(f"{too_long}, and has not ended", self.time)
            self.advance()
            yield

    def _draw(self) -> None:
        for slot, distribution in self._draws:
            random = self._random()
            self.values[slot] = random.random() - 0.5 if distribution == "uniform" else random.normalvariate()

    def _remember_rates(self) -> None:
        values = self.values
        for coming, past in self.program.code.remembered:
            values[past] = values[coming]

    def _shift_trains(self) -> None:
        for cars, is_cyclic, shifts in self.program.system.trains:
            if self[shifts]:
                loads = [self[car] for car in cars]
                for car, load in zip(cars, [loads[-1] if is_cyclic else 0.0, *loads], strict=False):
                    self[car] = load

    def _control(self) -> StepControl:
        return StepControl(*(self[Key(name.upper())] for name in StepControl._fields))

    def _check_step_control(self) -> None:
        dt, fault = self[DT], None
        if not (0 < dt < math.inf and self.time + dt / 1000 > self.time):
            fault = "DT", f"DT must be above 0, and large enough to move TIME on; it is {dt:g}"
        elif self[Key("METHOD")] not in (EULER, RUNGE_KUTTA, VARIABLE):
            fault = "METHOD", "METHOD is 1 or EULER, 2 or RK4, or 3 or VARIABLE"
        if fault := fault or self._control().fault(dt):
            raise self.program.system.variables[Key(fault[0])].place.error(fault[1])

    def _instability(self) -> tuple[Place, str] | None:
        if not self._delays:
            return None
        delays = [(delay, self.values[slot]) for delay, slot in self._delays]
        return stability.instability(delays, self[DT], self[Key("METHOD")])

    def _integrated(self, method: float) -> list[float]:
        """Timed, random and remembered values keep their present values throughout the DT."""
        code, dt, time, real = self.program.code, self[DT], self.time, self.values
        slots = code.level_slots[: code.smooth_levels]

        def slopes(since: float, levels: list[float]) -> list[float]:
            for slot, level in zip(slots, levels, strict=True):
                self.values[slot] = level
            self.values[self._time] = time + since
            self._guarded(self._compute)
            self.effort += method == VARIABLE
            return [
                (end - level) / dt for level, end in zip(levels, self._guarded(self._levels), strict=False)
            ]

        levels, self.values = [real[slot] for slot in slots], list(real)
        try:
            if method == RUNGE_KUTTA:
                return integration.runge_kutta(slopes, 0.0, levels, dt)
            levels, self._substep = integration.variable_steps(
                slopes, levels, dt, self._substep, self._control()
            )
            return levels
        except integration.TooRoughError as rough:
            level = list(self.program.system.variables.values())[slots[rough.level]]
            cause = f"even with DTMIN, the error of {level.label} is {rough.error:.2g}, above EMAX,"
            raise level.place.failure(cause, self.time) from None
        finally:
            self.values = real

    def _table(self, values: list[float], x: float, low: float, high: float, step: float, site: int) -> float:
        slack = step * 1e-9
        if not low - slack <= x <= high + slack and site not in self._overrun:
            self._overrun.add(site)
            place, _, variable = self.program.code.sites[site - 1]
            self._warn(
                f"{place}: the TABLE of {variable} goes from {low:g} to {high:g}, "
                f"and is held at its end for {x:g} at TIME={self.time:.12g}"
            )
        return functions.held(values, x, low, high, step)

    def _guarded(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(self.values, *arguments)
        except (ArithmeticError, ValueError) as error:
            self._check_finite()  # an overflow raises nothing itself, and may be the true cause
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> SimulationError:
        frames = traceback.walk_tb(error.__traceback__)
        line = next(line for frame, line in frames if frame.f_code.co_filename == compiler.FILE_NAME)
        place, operation, variable = self.program.code.sites[line - 1]
        if isinstance(error, ZeroDivisionError):
            cause = "division by zero"
        elif isinstance(error, functions.ArgumentError):
            cause = f"{operation}: {error},"
        elif isinstance(error, OverflowError):
            cause = f"{operation} gives too large a number"
        else:
            cause = f"{operation} has no value for its argument"
        within = "" if variable.startswith("$") else f" in {variable}"
        return place.failure(cause + within, self.time)


class Schedule:
    """When to print or to plot: at once, and whenever PRTPER or PLTPER has passed, but not while that is 0.

    It is asked at every step, since the period may change at any of them.
    """

    def __init__(self, simulation: Simulation, period: str) -> None:
        self._simulation, self._period = simulation, Key(period)
        self._last: float | None = None  # as scheduled, so that rounding to steps does not add up
        self._previous_period = 0.0

    def is_due(self) -> bool:
        simulation = self._simulation
        present = simulation[self._period]
        # A period that grows just as the old one runs out does not cancel that point.
        period, self._previous_period = min(present, self._previous_period), present
        if present <= 0:
            self._last = None
            return False
        scheduled = simulation.time if self._last is None else self._last + period
        if not simulation.is_due(scheduled):
            return False
        self._last = scheduled + (simulation[NOW] - scheduled) // present * present
        return True
