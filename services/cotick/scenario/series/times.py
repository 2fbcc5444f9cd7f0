"""A time series' column of times, as simulated nanoseconds: elapsed times, times of day, or dates."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from typing import Final, TypeAlias

from cotick.dates import (
    Calendar,
    DateOrder,
    Timestamp,
    meanings_of,
    parse_timestamp,
    zone_named,
)
from cotick.errors import InputError
from cotick.scenario.durations import parse_duration, unit_named
from cotick.scenario.series.header import CLOCK, Heading, names_time, words_of
from cotick_protocol.time import SECOND

TimeReader: TypeAlias = Callable[[str], int]  # valid for one pass over a file: it may remember the last row

UNIX: Final = "unix"

_UNIVERSAL: Final = re.compile(r"(?<![a-z])(?:UTC|GMT)(?:\s*[-+][\d:]+)?(?![a-z])", re.IGNORECASE)
_ZONE_ABBREVIATION: Final = re.compile(r"(?<![A-Za-z])(?:[A-Z]{1,2}[SDE]T|ME[SZ]Z?)(?![A-Za-z])")
_NO_UNIT_OF_TIME: Final = re.compile(r"date|datum|week|month|year|step|index", re.IGNORECASE)


def _unit_in(heading: Heading) -> str | None:
    words = words_of(heading.unit or heading.name)
    is_time = names_time(heading.name)  # in any other heading, `m` means metres
    return next(filter(None, (unit_named(word) for word in words if word != "m" or is_time)), None)


def unit_of_numbers(heading: Heading, first: str) -> str:
    """The time unit in the heading. Seconds if the heading names a time but no unit."""
    if unit := _unit_in(heading):
        return unit
    # Spreadsheets count days from 1900, and programs seconds from 1970. Either has five digits or more.
    if re.match(r"[1-9]\d{4}", first):
        raise InputError(
            f"the first time, {first}, may be a date: in a spreadsheet, format it as one; for seconds since "
            "1970, give `time_format: unix`; for simulated seconds, give `time_unit: s`"
        )
    has_other_unit = heading.unit and heading.unit.lower() not in ("unit", "units")  # that row's label
    if has_other_unit or not names_time(heading.name) or _NO_UNIT_OF_TIME.search(heading.name):
        raise InputError(
            f"the times are numbers, and their heading {heading.text!r:.80} gives no unit that cotick knows; "
            "give `time_unit`, such as `s` or `15min`, or name another `time_column`"
        )
    return "s"


def elapsed_times(unit: str, number: Callable[[str], float], zero_ns: int = 0) -> TimeReader:
    if not (unit_ns := parse_duration(f"1 {unit}" if unit.isalpha() else unit)):
        raise InputError("`time_unit` is at least 1 ns")
    return lambda text: (
        parse_duration(text) if text[-1:].isalpha() else zero_ns + _scaled(number(text), unit_ns)
    )


def unix_times(
    heading: Heading, unit: str | None, number: Callable[[str], float], calendar: Calendar
) -> TimeReader:
    zero_ns = calendar.nanoseconds_at(datetime.fromtimestamp(0, UTC))
    return elapsed_times(unit or _unit_in(heading) or "s", number, zero_ns)


def _scaled(number: float, unit_ns: int) -> int:
    return round(Decimal(repr(number)) * unit_ns)  # so that 0.1 s is exact


def clock_times(*, counts_minutes: bool) -> TimeReader:
    """A reader for times such as 14:30. With `counts_minutes`, 01:30 is a minute and a half."""

    def read(text: str) -> int:
        if not CLOCK.fullmatch(text):
            raise InputError(f"{text!r:.80} is not a time such as 14:30 or 14:30:05")
        parts = [Decimal(part) for part in text.lower().rstrip("apm").replace(",", ".").split(":")]
        hours, minutes, seconds = (
            [Decimal(), *parts] if counts_minutes and not parts[2:] else [*parts, Decimal()][:3]
        )
        if text[-1].isalpha():
            hours = hours % 12 + 12 * (text[-2] in "pP")
        return round(((hours * 60 + minutes) * 60 + seconds) * SECOND)

    return read


def zone_in(headings: list[Heading]) -> tzinfo | None:
    """The time zone that a heading such as `time (UTC)` names."""
    text = " ".join(f"{heading.name} {heading.unit or ''}" for heading in headings)
    if found := _UNIVERSAL.search(text):
        return zone_named(found[0].upper())
    if found := _ZONE_ABBREVIATION.search(text):
        raise InputError(
            f"the times are in {found[0]}; give `zone`: a place, such as Europe/Berlin, if the clocks "
            "change in summer, or else an offset, such as +01:00"
        )
    return None


@dataclass
class Dates:
    """In an hour that the clocks repeat, the order of the rows tells the first pass from the second."""

    calendar: Calendar
    zone: tzinfo
    order: DateOrder | None
    pattern: str | None  # for strptime
    _last_ns: int | None = None
    _first_pass: datetime | None = None  # the last row's date, if a second pass is still to come

    def __call__(self, text: str) -> int:
        moments = self._meanings(text)
        times = [*map(self.calendar.nanoseconds_at, moments)]
        is_second_pass = len(times) > 1 and self._last_ns is not None and times[0] <= self._last_ns
        if self._first_pass and len(times) == 1:
            raise InputError(
                f"{self._first_pass:%Y-%m-%d %H:%M} occurs twice in {self.zone}, where the clocks go back, "
                f"but the file has that hour once; {self._advice(self._first_pass)}, or write the offsets"
            )
        if times[is_second_pass] == self._last_ns:
            raise InputError(
                f"{text} is repeated; if the clocks go back then, `zone` must name their place, "
                "such as Europe/Berlin"
            )
        self._first_pass = moments[0] if len(times) > 1 and not is_second_pass else None
        self._last_ns = times[is_second_pass]
        return self._last_ns

    def _meanings(self, text: str) -> list[datetime]:
        stamp = self._by_pattern(text, self.pattern) if self.pattern else parse_timestamp(text, self.order)
        try:
            return meanings_of(stamp, self.zone)
        except InputError as error:
            raise error if stamp.zone else InputError(f"{error}; {self._advice(stamp.wall)}") from None

    @staticmethod
    def _by_pattern(text: str, pattern: str) -> Timestamp:
        try:
            written = datetime.strptime(text, pattern)
        except (ValueError, re.error):
            raise InputError(f"{text!r:.80} does not fit the `time_format` {pattern!r:.80}") from None
        return Timestamp(written.replace(tzinfo=None), f"{written:%z}")

    def _advice(self, wall: datetime) -> str:
        offset = min((wall.replace(tzinfo=self.zone, fold=fold) for fold in (0, 1)), key=datetime.utcoffset)  # type: ignore[arg-type]
        return f'if the file keeps standard time all year, give `zone: "{offset.isoformat()[-6:]}"`'
