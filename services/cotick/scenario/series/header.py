"""Finds a time series' delimiter, header, row of units and column of times from its first rows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Final, NamedTuple

from cotick.dates import is_timestamp
from cotick.errors import suggestion
from cotick.scenario.csv_text import DELIMITERS, rows_of
from cotick.scenario.durations import unit_named
from cotick.scenario.series.text_file import TextFile
from cotick.scenario.source import Where

MOST_ROWS_ABOVE: Final = 100  # titles, the header and the units
CLOCK: Final = re.compile(r"\d{1,9}:[0-5]\d(?::[0-5]\d)?(?:[.,]\d{1,9})?(?:\s*[AaPp][Mm])?")

_TIME_WORDS: Final = frozenset(
    {"time", "timestamp", "date", "datetime", "zeit", "zeitstempel", "datum", "时间"}
)
_NUMERAL: Final = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d")
_NUMBER: Final = re.compile(r"[-+]?[.,]?\d[\d.,]*")
_BRACKETED: Final = re.compile(r"(?P<name>.*?)\s*(?:\((?P<round>.*)\)|\[(?P<square>.*)\])", re.DOTALL)
# Without brackets, a word is taken for a unit only if it can hardly be anything else.
PLAIN_UNIT: Final = re.compile(
    r"[mkMG]?(?:Wh?|VAr?|var|V|Ah?|Hz|Pa|J|Nm?|K|g|m|bar|ph|rpm)|%|°[CF]?|\w{1,3}/\w{1,3}"
)
_SET_OFF: Final = re.compile(rf"(?P<name>.+?)(?:, | in | / )(?P<unit>{PLAIN_UNIT.pattern})")
_NO_UNIT: Final = ("", "-", "\N{EN DASH}")


class Heading(NamedTuple):
    text: str  # as written
    name: str  # without its unit
    unit: str | None


@dataclass(frozen=True)
class Header:
    where: Where
    delimiter: str
    headings: tuple[Heading, ...]
    time_columns: tuple[int, ...]  # a date and a time of day may each have their own
    first_line: int  # of the data

    def index_of(self, name: str) -> int:
        """By its heading, with or without the unit, in any case."""
        for spell in (str.strip, str.lower):
            for index, heading in enumerate(self.headings):
                if spell(name) in (spell(heading.text), spell(heading.name)):
                    return index
        known = [heading.text for heading in self.headings if heading.text]
        raise self.where.error(f"there is no column {name!r:.80}; {suggestion(name, known)}")


def words_of(heading: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-zµ]+|[A-Z]+(?![a-z])|时间", heading)]


def find_header(file: TextFile, time_headings: Sequence[str]) -> Header:
    """The header is the row above the first row with a time, or above a row of units that precedes that."""
    found = [
        header
        for comments in (False, True)  # numpy and gnuplot write the header as a comment
        for delimiter in DELIMITERS
        for header in islice(_candidates(file, delimiter, time_headings, comments=comments), 3)
    ]
    if not found:
        raise Where(str(file.path)).error(
            "a time series needs a header, such as `time,speed`, and below it rows that begin with "
            "a date or with seconds; `time_column` names another column, and `time_format` another form"
        )
    best = max(found, key=lambda candidate: candidate[0])[1]
    header = next(one for _, one in found if one.headings == best.headings)  # it may be repeated
    if time_headings:
        return replace(header, time_columns=tuple(map(header.index_of, time_headings)))
    return header


def _candidates(
    file: TextFile, delimiter: str, time_headings: Sequence[str], *, comments: bool
) -> Iterator[tuple[tuple[bool, bool], Header]]:
    """The possible headers, each with a score: whether its heading names a time, and the next row has one."""
    read = rows_of(file.lines(), str(file.path), delimiter, strict=False, comments=comments)
    rows = [(line, [cells[0].lstrip("# "), *cells[1:]]) for line, cells in islice(read, MOST_ROWS_ABOVE + 2)]
    for index in range(1, len(rows)):
        (line, data), above = rows[index], rows[index - 1]
        if _has_time(above[1], _first_filled(above[1])):  # a row of data, which may be very wide
            continue
        top, units = _headings_among(rows[max(index - 3, 0) : index], time_headings)
        named = _time_column(top[1], time_headings)
        column = _first_filled(data) if named is None else named
        is_data = _has_time(data, column) or (
            named is not None and _has_numbers(data)
        )  # its time may be wrong
        if is_data and not _has_time(above[1], column) and _is_header(top[1], column, named):
            goes_on = all(_has_time(cells, column) for _, cells in rows[index + 1 : index + 2])
            headings = tuple(_heading(text, _cell(units, at)) for at, text in enumerate(top[1]))
            where = Where(str(file.path), top[0])
            yield (
                (named is not None, goes_on),
                Header(where, delimiter, headings, _with_clock(data, column), line),
            )


def _headings_among(
    rows: list[tuple[int, list[str]]], wanted: Sequence[str]
) -> tuple[tuple[int, list[str]], list[str]]:
    """Finds the header and its units in the rows above the data. Some loggers add a row below them."""
    for at, (_, headings) in enumerate(rows[:-1]):
        if all(_are_units(cells, headings, wanted) for _, cells in rows[at + 1 :]):
            return rows[at], rows[at + 1][1]
    return rows[-1], []


def _cell(cells: list[str], index: int) -> str:
    return cells[index] if index < len(cells) else ""


def _first_filled(cells: list[str]) -> int:
    return next((at for at, cell in enumerate(cells) if cell), 0)


def _has_time(cells: list[str], column: int) -> bool:
    cell = _cell(cells, column)
    return bool(_NUMERAL.match(cell)) or is_timestamp(cell)


def _has_numbers(cells: list[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) and cell != "1" for cell in cells)  # 1 is also a unit


def _is_header(cells: list[str], column: int, named: int | None) -> bool:
    """Headings may be numbers, such as house numbers, but then the time column's must name a time."""
    others = [cell for at, cell in enumerate(cells) if cell and at != column]
    is_plain = named is not None or any(not _NUMERAL.match(cell) for cell in others)
    return bool(others) and is_plain and not _has_time(cells, column)


def names_time(heading: str) -> bool:
    words = words_of(_heading(heading, "").name)
    return words[:1] == ["t"] or (not _TIME_WORDS.isdisjoint(words) and "zone" not in words)


def _time_column(cells: list[str], wanted: Sequence[str]) -> int | None:
    """`travel time` is a signal, so beyond the first column only a plain `time` or the like counts."""
    names = [_heading(cell, "").name.lower() for cell in cells]
    for at, (name, cell) in enumerate(zip(names, cells, strict=True)):
        if wanted and wanted[0].lower() in (name, cell.lower()):
            return at
    if names_time(cells[0]):
        return 0
    return next((at for at, name in enumerate(names) if _is_plainly_time(name)), None)


def _is_plainly_time(name: str) -> bool:
    rest = [word for word in words_of(name) if word not in ("utc", "local", "stamp") and not unit_named(word)]
    return bool(rest) and _TIME_WORDS.issuperset(rest)


def _are_units(cells: list[str], headings: list[str], wanted: Sequence[str]) -> bool:
    """Whether `cells` are units. If not, `cells` are the headings, and `headings` is a title."""
    named = _time_column(headings, wanted)
    own = _cell(cells, named or 0).strip("([])")
    if len(headings) < 2 or sum(map(bool, cells)) > sum(map(bool, headings)) + (not headings[0]):
        return False
    if _time_column(cells, wanted) is not None or _has_time(cells, named or 0) or _has_numbers(cells):
        return False
    return named is not None or (len(own) <= 3 and bool(unit_named(own)))


def _heading(text: str, unit: str) -> Heading:
    name = text
    if len(text) < 500 and (parts := _BRACKETED.fullmatch(text)) and parts["name"]:
        name, unit = parts["name"], unit or parts["round"] or parts["square"] or ""
    elif len(text) < 500 and (parts := _SET_OFF.fullmatch(text)):
        name, unit = parts["name"], unit or parts["unit"]
    if unit[:1] + unit[-1:] in ("()", "[]"):
        unit = unit[1:-1]
    return Heading(text, name, None if unit.strip() in _NO_UNIT else unit.strip())


def _with_clock(data: list[str], column: int) -> tuple[int, ...]:
    """A date alone takes its time of day from the column beside it."""
    for day, clock in ((column, column + 1), (column - 1, column), (column + 1, column)):
        is_day = day >= 0 and is_timestamp(_cell(data, day)) and ":" not in data[day]
        if is_day and CLOCK.match(_cell(data, clock)):
            return day, clock
    return (column,)
