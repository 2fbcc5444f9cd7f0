"""The longest DT at which a delay or a smooth follows its input.

A delay is a chain of stages, each with an equal share of the delay time. With Euler's method a stage
overshoots once DT exceeds its share, and the swings grow without bound from twice that.
"""

import math
from collections.abc import Iterable
from decimal import ROUND_DOWN, Context
from typing import Final

from cotick.library.dynamo.faults import Place
from cotick.library.dynamo.integration import RUNGE_KUTTA, VARIABLE
from cotick.library.dynamo.terms import Delay

# With Runge-Kutta, a single stage does not overshoot until it diverges, at 2.785. A chain of stages does.
_RUNGE_KUTTA_REACH: Final = 2.78
_ROUNDING: Final = 1 + 1e-9  # so that DT=.1 suits a DELAY3 of .3


def instability(delays: Iterable[tuple[Delay, float]], dt: float, method: float) -> tuple[Place, str] | None:
    """Finds the delay that needs the smallest DT at its present delay time, and describes the fault."""
    worst, limit = None, dt / _ROUNDING
    for delay, time in delays:
        # A delay time of 0 is reported as the division by zero that it causes.
        if time and (longest := _longest_dt(delay, time, method)) < limit:
            worst, limit = (delay, time), longest
    if worst is None:
        return None
    delay, time = worst
    if time < 0:
        return delay.place, f"{delay.function} needs a delay time above 0, not {time:g}"
    advised = float(Context(prec=4, rounding=ROUND_DOWN).create_decimal(limit * _ROUNDING))
    return delay.place, (
        f"{delay.function} is unstable with DT={dt:g}; "
        f"set DT to at most {advised:g}, or METHOD=3, for its delay time of {time:g}"
    )


def _longest_dt(delay: Delay, time: float, method: float) -> float:
    if method == VARIABLE and time > 0:  # it shortens its own steps
        return math.inf
    return time * _RUNGE_KUTTA_REACH if method == RUNGE_KUTTA and delay.order == 1 else time / delay.order
