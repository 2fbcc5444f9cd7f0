"""Turns the rows of a file into the samples that a time series sends.

Invariant: the sample at a time does not depend on where reading began, except that the first sample has every
column's latest value. So a checkpoint need not store a position in the file.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, time, timedelta
from itertools import count
from typing import Any, Final, NamedTuple

from cotick.dates import Calendar, moments_of
from cotick.scenario.series.reading import Row, SeriesFile

MOST_ROWS_IN_A_GAP: Final = 10_000


class Sample(NamedTuple):
    time_ns: int
    values: list[Any]  # None for a column that sends nothing


def repeated(rows: Callable[[], Iterator[Row]], period_ns: int, from_ns: int) -> Iterator[Row]:
    """Repeats the rows of the first period for ever. It starts one period early, to get the held values."""
    first_ns = next(rows()).time_ns
    for lap in count((from_ns - first_ns) // period_ns - 1):
        for time_ns, values, line in rows():
            if time_ns >= first_ns + period_ns:
                break
            yield Row(time_ns + lap * period_ns, values, line)


def on_the_local_clock(rows: Iterable[Row], calendar: Calendar) -> Iterator[Row]:
    """Converts times of day. A row in a skipped hour is left out, and one in a repeated hour counts once."""
    midnight = datetime.combine(calendar.start.date(), time())
    for row in rows:
        for moment in moments_of(midnight + timedelta(microseconds=row.time_ns // 1000), calendar.zone)[:1]:
            yield row._replace(time_ns=calendar.nanoseconds_at(moment))


def bridged(rows: Iterable[Row], linear: Sequence[int], file: SeriesFile) -> Iterator[Row]:
    """Fills each empty cell of the `linear` columns that lies between two values."""
    waiting: deque[Row] = deque()
    gaps: dict[int, tuple[Row, list[Row]]] = {}  # by column: the row of its last value, and those since
    last = None
    for row in rows:
        waiting.append(row)
        for at in linear if gaps or None in row.values else ():
            if row.values[at] is not None and at in gaps:
                before, empty = gaps.pop(at)
                for one in empty:
                    one.values[at] = _between(before, row, at, one.time_ns)
            elif row.values[at] is None and last and (at in gaps or last.values[at] is not None):
                before, empty = gaps.setdefault(at, (last, []))
                empty.append(row)
                if len(empty) > MOST_ROWS_IN_A_GAP:
                    raise file.where(before.line).error(
                        f"{file.columns[at].port} has no value in the next {MOST_ROWS_IN_A_GAP:,} rows, "
                        "which is too long a gap to interpolate"
                    )
        last, unfilled = row, max((len(empty) for _, empty in gaps.values()), default=0)
        while len(waiting) > unfilled:
            yield waiting.popleft()
    yield from waiting


def _between(before: Row, after: Row, column: int, time_ns: int) -> Any:
    old, new = before.values[column], after.values[column]
    if old is None or new is None or time_ns == before.time_ns:
        return old
    return old + (new - old) * ((time_ns - before.time_ns) / (after.time_ns - before.time_ns))


def _merged(older: list[Any], newer: list[Any]) -> list[Any]:
    if not older or None not in newer:
        return newer
    return [old if new is None else new for old, new in zip(older, newer, strict=True)]


def at_each_row(rows: Iterable[Row], from_ns: int) -> Iterator[Sample]:
    """Rows of one time are one sample, in which the later row wins."""
    time_ns = from_ns
    values: list[Any] = []
    for row in rows:
        if row.time_ns > time_ns:
            if values:
                yield Sample(time_ns, values)
            time_ns, values = row.time_ns, []
        values = _merged(values, row.values)
    yield Sample(time_ns, values)


def at_each_period(
    rows: Iterable[Row], from_ns: int, period_ns: int, linear: Sequence[int], until_ns: int | None
) -> Iterator[Sample]:
    """Samples at `from_ns` and at each later multiple. Without an end, it stops after the last row."""
    time_ns, held = from_ns, Row(from_ns, [], 0)
    for row in rows:
        if not held.values and row.time_ns > time_ns:
            time_ns = -(-row.time_ns // period_ns) * period_ns
        while time_ns < row.time_ns:
            values = held.values.copy()
            for at in linear:
                values[at] = _between(held, row, at, time_ns)
            yield Sample(time_ns, values)
            time_ns += period_ns - time_ns % period_ns
        held = row._replace(values=_merged(held.values, row.values))
    yield Sample(time_ns, held.values)
    while until_ns is not None and (time_ns := time_ns + period_ns - time_ns % period_ns) <= until_ns:
        yield Sample(time_ns, held.values)
