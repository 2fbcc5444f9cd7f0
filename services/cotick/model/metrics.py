"""The metrics that models report, kept for each process.

Invariant: they are saved and replayed with the run's state, but no model can read them and no digest covers
them. Reaching the limit on series is not an error, because that depends on the placement.
"""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Final, TypeAlias

from cotick.errors import ModelError

METRIC_NAME: Final = re.compile(r"[a-z][a-z0-9_]{0,63}")
OTHERS: Final = "(others)"  # the label of whatever is past a limit

# All of a process's series must fit in one heartbeat.
MAX_READINGS: Final = 400
_ROOM_FOR_OTHERS: Final = 50
_LONGEST_PATH: Final = 100

Readings: TypeAlias = dict[tuple[str, str], float]  # by name and entity; a counter's name ends in _total
Note: TypeAlias = Callable[[Readings, str, str, float], None]  # `add` or `put`


def add(readings: Readings, name: str, entity: str, amount: float) -> None:
    if not (isinstance(amount, int | float) and 0 <= amount < math.inf):
        raise ModelError(f"cannot add {amount!r:.80} to metric {name!r}: a counter only rises, by a number")
    key = _checked(name).removesuffix("_total") + "_total", entity[-_LONGEST_PATH:]
    if key not in readings and len(readings) >= MAX_READINGS:
        key = key[0], OTHERS
    if key in readings or len(readings) < MAX_READINGS + _ROOM_FOR_OTHERS:
        readings[key] = readings.get(key, 0.0) + amount


def put(readings: Readings, name: str, entity: str, value: float) -> None:
    if not isinstance(value, int | float):
        raise ModelError(f"metric {name!r} takes a number, not {value!r:.80}")
    if _checked(name).endswith("_total"):
        raise ModelError(f"{name!r} names a counter; use `add_metric`, or leave out `_total`")
    key = name, entity[-_LONGEST_PATH:]
    if key in readings or len(readings) < MAX_READINGS:
        readings[key] = float(value)


def merge(readings: Readings, others: Readings) -> None:
    """Takes over series from another process. Counters add up, and a gauge is replaced."""
    for series, value in others.items():
        readings[series] = value + (readings.get(series, 0.0) if series[0].endswith("_total") else 0.0)


@lru_cache
def _checked(name: str) -> str:
    if not (isinstance(name, str) and METRIC_NAME.fullmatch(name) and len(name.removesuffix("_total")) <= 58):
        raise ModelError(
            f"{name!r:.80} cannot name a metric: begin with a-z, and use up to 58 of a-z, 0-9 and _"
        )
    return name
