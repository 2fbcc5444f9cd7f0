"""Durations and times as people write them, as exact nanoseconds."""

import re
from datetime import datetime
from fractions import Fraction
from typing import Final

from cotick.dates import Calendar, is_timestamp
from cotick.errors import InputError, ModelError, suggestion
from cotick.values.files import current_project
from cotick_protocol.time import LAST_SECOND, SECOND

NEEDS_START: Final = (
    "the scenario needs the date and zone of its time 0, as in `start: 2024-06-01 00:00 Europe/Berlin`"
)

_UNITS: Final = {
    "ns": 1,
    "us": 1_000,
    "µs": 1_000,
    "ms": 1_000_000,
    "s": SECOND,
    "min": 60 * SECOND,
    "h": 3_600 * SECOND,
    "d": 86_400 * SECOND,
}

# Suggestions go by meaning. By spelling, `m` would suggest `ms`, and `minutes` nothing.
_SPELLED_OUT: Final = {
    "ns": "nsec nanosecond",
    "us": "usec microsecond",
    "ms": "msec millisecond",
    "s": "sec second",
    "min": "m mn min minute",
    "h": "hr hour",
    "d": "day",
}

_DURATION: Final = re.compile(
    r"(?P<number>[-+]?(?:\d{1,300}(?:\.\d{0,300})?|\.\d{1,300})(?:[eE][-+]?\d{1,3})?)\s*(?P<unit>[^\W\d]*)"
)


def parse_duration(text: str | float) -> int:
    """Nanoseconds. A bare number is seconds; anything finer than a nanosecond is rounded."""
    written = _DURATION.fullmatch(str(text).strip())
    if not written:
        raise InputError(f"{text!r:.80} is not a duration; write a number and a unit, such as 90s or 1.5 min")
    unit = written["unit"].replace("\N{GREEK SMALL LETTER MU}", "\N{MICRO SIGN}") or "s"
    if unit not in _UNITS:
        raise InputError(f"{text!r:.80} has an unknown unit; {suggestion(unit_named(unit) or unit, _UNITS)}")
    nanoseconds = Fraction(written["number"]) * _UNITS[unit]
    if nanoseconds < 0:
        raise InputError(f"a duration cannot be negative, as {text!r:.80} is")
    if nanoseconds >= LAST_SECOND * SECOND:
        raise InputError(f"{text!r:.80} is too long a duration")
    return round(nanoseconds)


def parse_time(text: str, calendar: Calendar | None) -> int:
    """A simulated time in nanoseconds, from a duration or a date."""
    if not is_timestamp(text):
        return parse_duration(text)
    if not calendar:
        raise InputError(f"{text} is a date, so {NEEDS_START}")
    return calendar.time_of(text)


def time_of_flag(flag: str, text: str, calendar: Calendar | None) -> int:
    """As `parse_time`, with errors that name the flag. Without a calendar, the text must be a duration."""
    try:
        return parse_time(text, calendar) if calendar else parse_duration(text)
    except InputError as error:
        raise InputError(f"{flag}: {error}") from None


def date_at(time_s: float) -> datetime:
    """The date of a simulated time, in the zone of the scenario's `start`: `date_at(self.now)`.

    Only a running model can call it, and the scenario must have a `start`.
    """
    if not ((project := current_project()) and project.calendar):
        raise ModelError(f"for `date_at`, {NEEDS_START}")
    return project.calendar.date_at(time_s)


def unit_named(word: str) -> str | None:
    """The unit that a word such as `secs` or `Hours` stands for."""
    if (word := word.lower()) in _UNITS:
        return word
    return next(
        (unit for unit, words in _SPELLED_OUT.items() if word.removesuffix("s") in words.split()), None
    )
