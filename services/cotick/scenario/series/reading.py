"""A time series' file as rows of values. The same checks are made before a run and as it goes."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import chain, islice
from operator import itemgetter
from typing import Any, Final, NamedTuple

from cotick.dates import Calendar, DateOrder, is_timestamp, order_shown_by, zone_named
from cotick.errors import InputError, suggestion
from cotick.scenario.csv_text import REMARKS, rows_of, stray_cell
from cotick.scenario.durations import NEEDS_START
from cotick.scenario.series import times
from cotick.scenario.series.header import CLOCK, PLAIN_UNIT, Heading, find_header
from cotick.scenario.series.numbers import Numbers
from cotick.scenario.series.text_file import TextFile
from cotick.scenario.source import Where

TYPES: Final = {"float": float, "int": int, "bool": bool, "str": str}

_ROWS_THAT_SHOW_TYPES: Final = 200
_TRUTHS: Final = {"true": True, "false": False, "1": True, "0": False}
# With whatever a spreadsheet may show around a number, so that such a column is not taken for text.
_LIKE_A_NUMBER: Final = re.compile(
    r"[-+\N{MINUS SIGN}($€£\s]{0,3}[.,]?\d[\d.,\s'’]*(?:[eE][-+]?\d+)?[^\d:]{0,8}"
    r"|(?i:nan|n/?a|null|none|-?inf|[-?]+|#.*)"
)


class Options(NamedTuple):
    """What the user has said about the file. `TimeSeries` describes each."""

    columns: tuple[tuple[str, str], ...] = ()
    types: tuple[tuple[str, str], ...] = ()
    time_column: tuple[str, ...] = ()
    time_format: str | None = None
    time_unit: str | None = None
    date_order: DateOrder | None = None
    zone: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()


class Column(NamedTuple):
    port: str
    position: int
    kind: type
    unit: str | None


class Row(NamedTuple):
    time_ns: int
    values: list[Any]  # for each column, or None where its cell is empty
    line: int


class SeriesFile:
    def __init__(self, file: TextFile, options: Options) -> None:
        self._file, self._options = file, options
        self.header = find_header(file, options.time_column)
        self._time_headings = [self.header.headings[at] for at in self.header.time_columns]
        sample = [cells for _, cells in islice(self._cells(), _ROWS_THAT_SHOW_TYPES)]
        self.columns = self._columns(sample)
        self._numbers = Numbers(options.decimal, self.header.delimiter, self._numeric_cells)
        texts = (self._time_text(cells) for cells in sample)
        self._first_time = next((text for text in texts if any(map(str.isdigit, text))), "")

    def where(self, line: int) -> Where:
        return self.header.where._replace(line=line)

    @contextmanager
    def _blaming(self, line: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise self.where(line).error(str(error)) from None

    def _cells(self) -> Iterator[tuple[int, list[str]]]:
        """Each row of data, as wide as the header."""
        header = self.header
        titles = [heading.text for heading in header.headings]
        unheaded = [
            at for at, title in enumerate(titles) if at and not title and at not in header.time_columns
        ]
        for line, cells in rows_of(self._file.lines(), header.where.file, header.delimiter):
            if line >= header.first_line and cells != titles:  # files that were joined repeat their header
                cells += [""] * (len(titles) - len(cells))
                for at in chain(unheaded, range(len(titles), len(cells))):
                    if cells[at]:
                        raise self.where(line).error(stray_cell(cells[at], at, header.delimiter))
                yield line, cells

    def _time_text(self, cells: list[str]) -> str:
        return " ".join([cells[at] for at in self.header.time_columns])

    # Columns

    def _columns(self, sample: list[list[str]]) -> list[Column]:
        header, types = self.header, dict(self._options.types)
        chosen = [
            (port, header.index_of(name)) for port, name in self._options.columns
        ] or self._all_signals()
        ports = Counter(port for port, _ in chosen)
        if not ports:
            raise header.where.error("there is no column besides the time")
        for port in (port for port, count in ports.items() if count > 1):
            raise header.where.error(f"the column {port!r} is repeated")
        for port in sorted(types.keys() - ports.keys()):
            raise header.where.error(f"`types`: there is no output {port!r:.80}; {suggestion(port, ports)}")
        return [
            Column(
                port,
                at,
                TYPES.get(types.get(port, "")) or self._kind(sample, at),
                self._unit(header.headings[at]),
            )
            for port, at in chosen
        ]

    def _all_signals(self) -> list[tuple[str, int]]:
        return [
            (_port_name(heading.text if self._is_namesake(heading) else heading.name), at)
            for at, heading in enumerate(self.header.headings)
            if heading.text
            and at not in self.header.time_columns
            and heading.name.lower().removesuffix("s") not in REMARKS
        ]

    @cached_property
    def _names(self) -> Counter[str]:
        return Counter(heading.name for heading in self.header.headings)

    def _is_namesake(self, heading: Heading) -> bool:
        """Whether another column has the same name, as with `load (north)` and `load (south)`."""
        return self._names[heading.name] > 1

    def _unit(self, heading: Heading) -> str | None:
        is_label = self._is_namesake(heading) and not PLAIN_UNIT.fullmatch(heading.unit or "")
        return None if is_label and f"{heading.unit}" in heading.text else heading.unit

    def _kind(self, sample: list[list[str]], at: int) -> type:
        cells = {cells[at] for cells in sample} - {"", *self._options.missing}
        if cells and all(cell.lower() in ("true", "false") for cell in cells):
            return bool
        is_numeric = [bool(len(cell) < 500 and _LIKE_A_NUMBER.fullmatch(cell)) for cell in cells]
        return float if 2 * sum(is_numeric) >= len(cells) and not any(map(is_timestamp, cells)) else str

    # Values

    def _numeric_cells(self) -> Iterator[str]:
        numeric = [column.position for column in self.columns if column.kind in (float, int)]
        numeric += self.header.time_columns if self._has_numbers_for_times else ()
        return (cells[at] for _, cells in self._cells() for at in numeric)

    def _value(self, column: Column, cell: str) -> Any:
        if not cell or cell in self._options.missing:
            return None
        if column.kind is str:
            return cell
        try:
            return self._truth(cell) if column.kind is bool else self._of_kind(column.kind, cell)
        except InputError as error:
            is_marker = cell.startswith("#") or not any(map(str.isdigit, cell))
            advice = f"; if it marks a missing value, give `missing: [{cell!r:.80}]`" if is_marker else ""
            raise InputError(f"{column.port}: {error}{advice}") from None

    @staticmethod
    def _truth(cell: str) -> bool:
        if cell.lower() not in _TRUTHS:
            raise InputError(f"{cell!r:.80} is neither true nor false")
        return _TRUTHS[cell.lower()]

    def _of_kind(self, kind: type, cell: str) -> float:
        number = self._numbers.read(cell)
        if kind is int and not (number.is_integer() and abs(number) <= 2**53):
            raise InputError(f"{cell!r:.80} is not a whole number of at most 15 digits")
        return int(number) if kind is int else number

    # Times

    @property
    def has_dates(self) -> bool:
        return bool(self._options.time_format) or is_timestamp(self._first_time)

    @property
    def _has_numbers_for_times(self) -> bool:
        return not (self.has_dates or CLOCK.fullmatch(self._first_time))

    def has_times_of_day(self, calendar: Calendar | None) -> bool:
        """Whether the rows' times are local times of day, counted from midnight."""
        is_clock = not self.has_dates and CLOCK.fullmatch(self._first_time)
        return bool(calendar and is_clock and not self._counts_minutes)

    @property
    def _time_title(self) -> str:
        heading = self._time_headings[0]
        return f"{heading.text} {heading.unit}".lower()

    @property
    def _counts_minutes(self) -> bool:
        has_fraction = self._first_time.count(":") == 1 and re.search("[.,]", self._first_time)
        return bool(has_fraction or re.search(r"(?<![:\w])(?:mm?|min):s", self._time_title))

    @cached_property
    def _date_order(self) -> DateOrder | None:
        if self._options.date_order or self._options.time_format:
            return self._options.date_order
        try:
            return order_shown_by(self._time_text(cells) for _, cells in self._cells())
        except InputError as error:
            is_placed = str(error).startswith(self.header.where.file)
            raise error if is_placed else self.where(self.header.first_line).error(str(error)) from None

    def _time_reader(self, calendar: Calendar | None) -> times.TimeReader:
        options, first, heading = self._options, self._first_time, self._time_headings[0]
        order = self._date_order if self.has_dates else None
        with self._blaming(self.header.first_line):
            if self._has_numbers_for_times:
                unit = options.time_unit or times.unit_of_numbers(heading, first)
                return times.elapsed_times(unit, self._numbers.read)
            if not self.has_dates:
                is_clear = (
                    calendar or first.count(":") > 1 or first[-1].isalpha() or "h:m" in self._time_title
                )
                if not (is_clear or self._counts_minutes):
                    raise InputError(
                        f"{first} may be hours or minutes; head the column `time (h:mm)` or `time (mm:ss)`, "
                        "or, for times of day, give the scenario a `start`"
                    )
                return times.clock_times(counts_minutes=self._counts_minutes)
            if not calendar:
                raise InputError(f"the times are dates, so {NEEDS_START}")
            if options.time_format == times.UNIX:
                return times.unix_times(heading, options.time_unit, self._numbers.read, calendar)
            zone = zone_named(options.zone) if options.zone else times.zone_in(self._time_headings)
            return times.Dates(calendar, zone or calendar.zone, order, options.time_format)

    # Rows

    def rows(self, calendar: Calendar | None) -> Iterator[Row]:
        time_of, last_ns = self._time_reader(calendar), -math.inf
        values_of = self._value_reader()
        for line, cells in self._cells():
            try:
                if not (text := self._time_text(cells)).strip():
                    raise InputError("this row has no time")
                if (time_ns := time_of(text)) < last_ns:
                    raise InputError(self._out_of_order(text))
                values, last_ns = values_of(cells), time_ns
            except InputError as error:
                raise self.where(line).error(str(error)) from None
            yield Row(time_ns, values, line)

    def _out_of_order(self, text: str) -> str:
        reason = f"{text} is earlier than the row above; sort the rows by time, the oldest first"
        return reason + ", or, if the clocks go back then, give their place as `zone`" * self.has_dates

    def _value_reader(self) -> Callable[[list[str]], list[Any]]:
        columns = self.columns
        # With one position, itemgetter would give no tuple.
        picked = itemgetter(*(column.position for column in columns), 0)
        are_floats = all(column.kind is float for column in columns)
        markers = frozenset(self._options.missing)

        def values_of(cells: list[str]) -> list[Any]:
            own = picked(cells)[:-1]
            plain = are_floats and not (markers and markers.intersection(own)) and self._numbers.plain(own)
            return plain or [*map(self._value, columns, own)]

        return values_of


@lru_cache(maxsize=128)
def series_file(file: TextFile, options: Options) -> SeriesFile:
    """Cached, so that the first rows are analysed once however many models read the file."""
    return SeriesFile(file, options)


def _port_name(heading: str) -> str:
    return re.sub(r"\W+", "_", heading).strip("_")
