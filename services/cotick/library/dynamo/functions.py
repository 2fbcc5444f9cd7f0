"""DYNAMO's functions. Those with a memory are written in DYNAMO; `compiler` inlines the simplest."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Final, NamedTuple

NEVER: Final = 1e300

# `$NOW` is TIME+DT/2, and `$NEXT(T,INTERVAL,NOW)` is the first of T, T+INTERVAL... after NOW.
MACROS: Final = """
MACRO SMOOTH(IN,DEL)
L SMOOTH.K=SMOOTH.J+DT*(IN.J-SMOOTH.J)/DEL
N SMOOTH=IN
MEND
MACRO DLINF3(IN,DEL)
A DLINF3.K=SMOOTH(SMOOTH(SMOOTH(IN.K,DEL/3),DEL/3),DEL/3)
MEND
MACRO DELAY1(IN,DEL)
A DELAY1.K=$HELD.K/DEL
L $HELD.K=$HELD.J+DT*(IN.JK-DELAY1.J)
N $HELD=IN*DEL
MEND
MACRO DELAY3(IN,DEL)
A DELAY3.K=DELAY1(DELAY1(DELAY1(IN.JK,DEL/3),DEL/3),DEL/3)
MEND
MACRO DELAYP(IN,DEL,PIPE)
A DELAYP.K=DELAY3(IN.JK,DEL)
L PIPE.K=PIPE.J+DT*(IN.JK-DELAYP.J)
N PIPE=IN*DEL
MEND
MACRO DELAY3P(IN,DEL,PIPE)
A DELAY3P.K=DELAYP(IN.JK,DEL,PIPE.K)
MEND
MACRO PULSE(HEIGHT,FIRST,EVERY)
A PULSE.K=STEP(HEIGHT,FIRST+$WAITED.K)
L $WAITED.K=$NEXT(FIRST+$WAITED.J,EVERY,$NOW)-FIRST
N $WAITED=$NEXT(FIRST,EVERY,$NOW-DT)-FIRST
MEND
MACRO PULSE(HEIGHT,WIDTH,FIRST,EVERY)
A PULSE.K=STEP(HEIGHT,$NEXT(FIRST,EVERY,$NOW-WIDTH))
MEND
MACRO SAMPLE(IN,EVERY,FIRST)
A SAMPLE.K=CLIP(IN.K,$HELD.K,$NOW,$DUE.K)
N SAMPLE=FIRST
L $HELD.K=SAMPLE.J
N $HELD=FIRST
L $DUE.K=$NEXT($DUE.J,EVERY,$NOW)
N $DUE=TIME+EVERY
MEND
"""
DELAY_ORDERS: Final = {"SMOOTH": 1, "DELAY1": 1, "DLINF3": 3, "DELAY3": 3, "DELAYP": 3, "DELAY3P": 3}


class ArgumentError(ValueError):
    pass


def next_time(scheduled: float, interval: float, now: float) -> float:
    if scheduled > now:
        return scheduled
    return scheduled + interval * ((now - scheduled) // interval + 1) if interval > 0 else NEVER


def points(low: float, high: float, step: float) -> int:
    """How many values an axis has."""
    if not (step > 0 and high > low and (high - low) / step < 1e9):
        raise ArgumentError(
            f"a table's range must rise in positive steps; this one is {low:g} to {high:g} by {step:g}"
        )
    steps = (high - low) / step
    if abs(steps - round(steps)) > 0.01 or round(steps) < 1:  # a step such as .333 is meant to fit
        raise ArgumentError(f"steps of {step:g} do not lead from {low:g} to {high:g}")
    return round(steps) + 1


def check_table(function: str, length: int, *axes: float) -> None:
    sizes = [points(*axes[at : at + 3]) for at in range(0, len(axes), 3)]
    needed = math.prod(sizes)
    if length != needed and (function, length) != ("TABPL", 2 * needed):  # padded with room for its spline
        ranges = ", and ".join(
            "from {:g} to {:g} by {:g}".format(*axes[at : at + 3]) for at in range(0, len(axes), 3)
        )
        raise ArgumentError(f"the table has {length} values, but {ranges} needs {needed}")


def held(values: Sequence[float], x: float, low: float, high: float, step: float) -> float:
    if x <= low:
        return values[0]
    position = (x - low) / step
    if position >= len(values) - 1:
        return values[-1]
    below = int(position)
    return values[below] + (values[below + 1] - values[below]) * (position - below)


def extrapolated(values: Sequence[float], x: float, low: float, high: float, step: float) -> float:
    position = (x - low) / step
    below = min(max(math.floor(position), 0), len(values) - 2)
    return values[below] + (values[below + 1] - values[below]) * (position - below)


def splined(values: Sequence[float], x: float, low: float, high: float, step: float) -> float:
    values = tuple(values[: points(low, high, step)])
    position = min(max((x - low) / step, 0.0), len(values) - 1)
    below = min(int(position), len(values) - 2)
    after, before, bends = position - below, below + 1 - position, _bends(values)
    curve = (before**3 - before) * bends[below] + (after**3 - after) * bends[below + 1]
    return before * values[below] + after * values[below + 1] + curve


@lru_cache(maxsize=256)
def _bends(values: tuple[float, ...]) -> list[float]:
    """A sixth of a natural cubic spline's second derivative at each point, by the Thomas algorithm."""
    factors, bends = [0.0], [0.0]
    for before, value, after in zip(values, values[1:], values[2:], strict=False):
        factors.append(1 / (4 - factors[-1]))
        bends.append((before - 2 * value + after - bends[-1]) * factors[-1])
    bends.append(0.0)
    for at in range(len(values) - 2, 0, -1):
        bends[at] -= factors[at] * bends[at + 1]
    return bends


def multilinear(values: Sequence[float], *axes: float) -> float:
    """Each axis is four arguments, as in TABHL. The first runs fastest through the values."""
    if len(axes) == 4:
        return held(values, *axes)
    x, low, high, step = axes[-4:]
    planes = points(low, high, step)
    position, size = min(max((x - low) / step, 0.0), planes - 1), len(values) // planes
    below = min(int(position), planes - 2)
    lower, upper = (multilinear(values[at * size : (at + 1) * size], *axes[:-4]) for at in (below, below + 1))
    return lower + (upper - lower) * (position - below)


def _entries(values: Sequence[float], first: float, last: float) -> Sequence[float]:
    if not (first == int(first) and last == int(last) and 1 <= first <= last + 1 <= len(values) + 1):
        raise ArgumentError(f"there are no entries {first:g} to {last:g} among {len(values)}")
    return values[int(first) - 1 : int(last)]


def sum_of_products(count: float, *tables: Sequence[float]) -> float:
    return math.fsum(map(math.prod, zip(*(_entries(table, 1, count) for table in tables), strict=True)))


def sum_between(values: Sequence[float], first: float, last: float) -> float:
    return math.fsum(_entries(values, first, last))


def scalar_product(
    left: Sequence[float], first: float, last: float, right: Sequence[float], start: float
) -> float:
    count = last - first + 1
    return sum_of_products(count, _entries(left, first, last), _entries(right, start, start + count - 1))


class Function(NamedTuple):
    parameters: str  # a letter each: `t` for a table, `x` for a number
    python: Callable[..., float] | None = None  # None if the compiler or the expansion spells it out


FUNCTIONS: Final = {
    "ABS": Function("x", abs),
    "EXP": Function("x", math.exp),
    "SQRT": Function("x", math.sqrt),
    "LOGN": Function("x", math.log),
    "SIN": Function("x", math.sin),
    "COS": Function("x", math.cos),
    "MAX": Function("xx", max),
    "MIN": Function("xx", min),
    **dict.fromkeys(("CLIP", "FIFGE"), Function("xxxx")),
    **dict.fromkeys(("SWITCH", "FIFZE"), Function("xxx")),
    **dict.fromkeys(("STEP", "RAMP", "NORMRN"), Function("xx")),
    "NOISE": Function(""),
    "TABLE": Function("txxxx"),
    "TABHL": Function("txxxx", held),
    "TABXT": Function("txxxx", extrapolated),
    "TABPL": Function("txxxx", splined),
    "TABTW": Function("t" + "xxxx" * 2, multilinear),
    "TABTH": Function("t" + "xxxx" * 3, multilinear),
    **{f"SUM{count}": Function("x" + "t" * count, sum_of_products) for count in (1, 2, 3)},
    # Of the dialects with arrays
    "SUM": Function("t", math.fsum),
    "SUMV": Function("txx", sum_between),
    "SCLPRD": Function("txxtx", scalar_product),
    # Of GMD's DYNAMO
    "LN": Function("x", math.log),
    "LOG2": Function("x", math.log2),
    "LOG10": Function("x", math.log10),
    "TAN": Function("x", math.tan),
    "ARCTAN": Function("x", math.atan),
    "FLOOR": Function("x", lambda x: x // 1),
    "POWER": Function("xx", math.pow),
    "$NEXT": Function("xxx", next_time),
}
TRAIN_FUNCTIONS: Final = ("BOXLIN", "BOXCYC", "BOXLOAD")
NAMES: Final = frozenset(
    {
        *FUNCTIONS,
        *TRAIN_FUNCTIONS,
        *(line[6:].partition("(")[0] for line in MACROS.splitlines() if "MACRO" in line),
    }
    - {"$NEXT"}
)
