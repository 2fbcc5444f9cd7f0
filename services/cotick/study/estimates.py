"""A mean, and its 95% confidence interval."""

import math
import statistics
from collections.abc import Sequence
from typing import Final, NamedTuple

CONFIDENCE: Final = 0.95


class Estimate(NamedTuple):
    mean: float
    margin: float | None  # half the interval's width; None if there is only one value


def estimate(values: Sequence[float]) -> Estimate | None:
    if len(values) < 2:
        return Estimate(values[0], None) if values else None
    error = statistics.stdev(values) / math.sqrt(len(values))
    return Estimate(statistics.fmean(values), critical_t(len(values) - 1) * error)


def critical_t(degrees: int) -> float:
    """The two-sided critical value of Student's t, for these degrees of freedom."""
    from scipy.special import stdtrit  # slow to import, and not needed until the runs are done

    return float(stdtrit(degrees, (1 + CONFIDENCE) / 2))
