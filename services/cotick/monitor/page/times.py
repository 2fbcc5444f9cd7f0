"""Simulated times as the page writes them. `duration` in assets/words.js has the same rule."""

import math
from typing import Final

from cotick.dates import Calendar

_SMALL: Final = ((1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
_LARGE: Final = ((86400, "d"), (3600, "h"), (60, "min"))
_MOST_IN_SECONDS: Final = 600
_ROUND_STEPS: Final = (15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200)


def readable(time_s: float) -> str:
    """Such as `150 s`, `12 min 30 s` or `3 d 6 h`."""
    if 0 < time_s < 0.1:
        size, unit = next((pair for pair in _SMALL if time_s >= pair[0]), _SMALL[-1])
        return f"{time_s / size:.9g} {unit}"
    if time_s < _MOST_IN_SECONDS:
        return f"{time_s:.12g} s"
    parts, rest = [], round(time_s, 3 if time_s < 86400 else 0)
    for size, unit in _LARGE:
        count, rest = divmod(rest, size)
        parts += [f"{count:.0f} {unit}"] if count else []
    return " ".join([*parts, *([f"{round(rest, 3):g} s"] if rest else [])])


def moment(time_s: float, calendar: Calendar | None) -> str:
    """A time of the run: its date, if the scenario has a start."""
    if not calendar:
        return readable(time_s)
    date = calendar.date_at(round(time_s, 3)).replace(tzinfo=None)
    return date.isoformat(
        " ", "milliseconds" if date.microsecond else "seconds" if date.second else "minutes"
    )


def round_step(least_s: float) -> float:
    """Between the ticks of an axis of time."""
    if 10 < least_s <= _ROUND_STEPS[-1]:
        return next(step for step in _ROUND_STEPS if step >= least_s)
    unit = 86400 if least_s > 10 else 1
    decade = 10.0 ** math.floor(math.log10(least_s / unit))
    return unit * next(step * decade for step in (1, 2, 5, 10) if step * decade * unit >= least_s)
