"""`TimeSeries`: the basic model that sends the columns of a CSV file."""

import dataclasses
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, Final, Literal

from cotick.dates import Calendar, DateOrder
from cotick.errors import InputError, ModelError, suggestion
from cotick.model.ports import Output, Outputs, Port
from cotick.scenario.file_model import FileModel
from cotick.scenario.series import sampling
from cotick.scenario.series.reading import Column, Options, Row, SeriesFile, series_file
from cotick.scenario.series.sampling import Sample
from cotick.scenario.series.text_file import TextFile
from cotick.values.files import current_project
from cotick_protocol.time import to_nanoseconds, to_seconds

_DAY_NS: Final = to_nanoseconds(86_400)
_HOLD_ENDS: Final = "`hold_ends: true` holds the first and the last value, and `repeat_s` repeats the rows"


class TimeSeries(FileModel, derived="_table _samples _outputs"):
    """A model that sends the columns of a CSV file, with one output for each column.

    It reads the file as the run goes on, so the file may be of any length.
    """

    columns: Final[dict[str, str]] = {}  # output -> heading; by default, every column under its heading
    units: Final[dict[str, str]] = {}  # by output; overrides the unit in the file
    types: Final[dict[str, Literal["float", "int", "bool", "str"]]] = {}  # by output
    interpolation: Final[Literal["hold", "linear"]] = "hold"  # between rows; "linear" needs a `period`
    period: Final[float | None] = None  # seconds between samples; by default, it sends at each row
    repeat_s: Final[float | None] = None  # the rows repeat with this period
    hold_ends: Final[bool] = False  # hold the first and last values outside the rows' time span
    origin: Final[str | None] = None  # the date in the file that is time 0; by default, the scenario's start
    time_column: Final[str | tuple[str, ...]] = ()  # a heading, or two for date and time; detected if empty
    time_format: Final[str | None] = None  # "unix", or a pattern for strptime
    time_unit: Final[str | None] = None  # of times that are numbers, such as "h" or "15min"
    date_order: Final[DateOrder | None] = None  # of day, month and year, if the file's dates are ambiguous
    zone: Final[str | None] = None  # the time zone of dates that have none
    decimal: Final[Literal[".", ","] | None] = None  # the decimal mark; by default, it is detected
    missing: Final[tuple[str, ...]] = ()  # cells that count as empty

    @cached_property
    def _table(self) -> SeriesFile:
        headings = (self.time_column,) if isinstance(self.time_column, str) else tuple(self.time_column)
        options = Options(
            columns=tuple(self.columns.items()),
            types=tuple(self.types.items()),
            time_column=headings,
            time_format=self.time_format,
            time_unit=self.time_unit,
            date_order=self.date_order,
            zone=self.zone,
            decimal=self.decimal,
            missing=tuple(self.missing),
        )
        return series_file(TextFile.at(self.location), options)

    def ports(self) -> Mapping[str, Port[Any]]:
        for name, seconds in (("period", self.period), ("repeat_s", self.repeat_s)):
            if seconds is not None and not 1e-9 <= seconds < 1e18:
                raise ModelError(f"{name} must be at least 1 ns, and finite; not {seconds:g}")
        if self.interpolation not in ("hold", "linear"):
            raise ModelError(f"interpolation is 'hold' or 'linear', not {self.interpolation!r:.80}")
        if self.interpolation == "linear" and not self.period:
            raise ModelError("linear interpolation needs a `period`, at which the values are sent")
        ports: dict[str, Port[Any]] = {}
        for column in self._table.columns:
            if not column.port or hasattr(type(self), column.port):
                heading = self._table.header.headings[column.position].text
                raise self._table.header.where.error(
                    f"{heading!r:.80} cannot name an output; choose names with `columns: {{name: heading}}`"
                )
            ports[column.port] = Output[column.kind](unit=self._unit_of(column))  # type: ignore[name-defined]
        for port in (*self.mapping.values(), *self.units):
            if port not in ports:
                raise ModelError(f"{self.file} has no output {port!r}; {suggestion(port, ports)}")
        return ports

    def _unit_of(self, column: Column) -> str:
        return self.units.get(column.port, column.unit or "") if column.kind in (float, int) else ""

    def check_file(self, until_ns: int | None) -> None:
        """Reads the rows that a run will need, and raises InputError for the first that is wrong."""
        rows = self._rows(0, until_ns)
        # In a repeating series, the lead-in and one more repetition cover every row.
        end_ns = until_ns if not self.repeat_s else 2 * to_nanoseconds(self.repeat_s)
        later = (row for row in rows if end_ns is not None and row.time_ns > end_ns)
        next(islice(later, 1, None), None)

    # The run

    def start(self) -> None:
        self._sent: dict[str, Any] = {}
        self._open(now_ns := to_nanoseconds(self.now))
        self._await_next(now_ns)

    def output(self) -> Outputs:
        assert self._due
        pairs = zip(self._outputs, self._due.values, strict=False)
        return [port(value) for port, value in pairs if value is not None]

    def internal(self) -> None:
        assert self._due
        if self.mapping:
            self._sent |= self._named(self._due)
        self._await_next(self._due.time_ns)

    def publish(self, public: Any) -> Any:
        fields = {field: self._sent[port] for field, port in self.mapping.items() if port in self._sent}
        return dataclasses.replace(public, **fields) if fields else public

    def saved_state(self) -> Any:
        return self._sent, self._due and tuple(self._due)

    def restore_state(self, state: Any) -> None:
        self._sent, due = state
        self._due = Sample(*due) if due else None
        if self._due:
            self._open(self._due.time_ns)
            next(self._samples)

    def _named(self, sample: Sample) -> dict[str, Any]:
        pairs = zip(self._outputs, sample.values, strict=False)
        return {port.name: value for port, value in pairs if value is not None}

    def _await_next(self, now_ns: int) -> None:
        self._due = next(self._samples, None)
        if self._due:
            self.hold(to_seconds(self._due.time_ns - now_ns))

    def _open(self, from_ns: int) -> None:
        until_ns = None if self.run_end_s is None else to_nanoseconds(self.run_end_s)
        rows = self._rows(from_ns, until_ns)
        self._outputs = [getattr(self, column.port) for column in self._table.columns]
        if self.period:
            period_ns = to_nanoseconds(self.period)
            self._samples = sampling.at_each_period(rows, from_ns, period_ns, self._linear(), until_ns)
        else:
            self._samples = sampling.at_each_row(rows, from_ns)

    # The rows

    def _linear(self) -> list[int]:
        """Whole numbers, truth values and texts are always held."""
        columns = self._table.columns if self.interpolation == "linear" else ()
        return [at for at, column in enumerate(columns) if column.kind is float]

    def _calendar(self) -> Calendar | None:
        scenarios = project.calendar if (project := current_project()) else None
        if not self.origin:
            return scenarios
        try:
            return Calendar.parse(self.origin, scenarios.zone if scenarios else None)
        except InputError as error:
            raise InputError(f"{self.file}: `origin`: {error}") from None

    def _rows(self, from_ns: int, until_ns: int | None) -> Iterator[Row]:
        table, calendar = self._table, self._calendar()
        by_the_clock = table.has_times_of_day(calendar)
        if self.repeat_s:
            lead_ns = _DAY_NS if by_the_clock else 0  # more than the clocks ever change by
            laps = partial(table.rows, calendar)
            rows = sampling.repeated(laps, to_nanoseconds(self.repeat_s), from_ns - lead_ns)
        else:
            rows = table.rows(calendar)
        if by_the_clock and calendar:
            rows = sampling.on_the_local_clock(rows, calendar)
        if not self.repeat_s:
            rows = self._covering(rows, from_ns, until_ns or 0, calendar if table.has_dates else None)
        return sampling.bridged(rows, linear, table) if (linear := self._linear()) else rows

    def _covering(
        self, rows: Iterator[Row], from_ns: int, until_ns: int, calendar: Calendar | None
    ) -> Iterator[Row]:
        """Checks that the rows cover the run.

        The last row lasts as long as the longest row before it, so 24 hourly rows cover a day.
        """
        first, *second = islice(rows, 2)
        # Times that are numbers may count from 1.
        grace_ns = second[0].time_ns - first.time_ns if second and not calendar else 0
        if first.time_ns > from_ns and self.hold_ends:
            yield Row(from_ns, first.values.copy(), first.line)
        elif first.time_ns > from_ns + grace_ns:
            raise self._table.where(first.line).error(
                f"the rows begin at {_shown(first.time_ns, calendar)}, but are needed from "
                f"{_shown(from_ns, calendar)}; {_HOLD_ENDS}"
            )
        last, longest_ns = first, 0
        for row in chain([first], second, rows):
            longest_ns, last = max(longest_ns, row.time_ns - last.time_ns), row
            yield row
        if longest_ns and last.time_ns + longest_ns < until_ns + (not until_ns) and not self.hold_ends:
            raise self._table.where(last.line).error(
                f"the rows end at {_shown(last.time_ns, calendar)}, but are needed until "
                f"{_shown(until_ns, calendar)}; {_HOLD_ENDS}"
            )


def _shown(time_ns: int, calendar: Calendar | None) -> str:
    if calendar and abs(time_ns) < 365_000 * _DAY_NS:  # far beyond that, there are no dates
        return calendar.date_at(to_seconds(time_ns)).isoformat(" ")
    return f"{to_seconds(time_ns):.12g} s"
