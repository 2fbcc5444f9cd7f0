"""Flat rows as a Parquet file. They are read twice, for the columns and then for the values."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any, BinaryIO, Final

from cotick.dates import Calendar
from cotick.extras import import_extra
from cotick.values.arrays import is_array

_ROWS_IN_A_GROUP: Final = 20_000
_LARGEST_EXACT: Final = 2**53  # of the integers that a float holds

# A Parquet column has one type. If a name has several kinds of value, the first listed keeps the name.
_KINDS: Final = ("date", "number", "numbers", "truth", "text", "json")


def write_parquet(
    rows: Callable[[], Iterator[dict[str, Any]]],
    calendar: Calendar | None,
    out: BinaryIO | str | os.PathLike[str],
) -> None:
    arrow, parquet = import_extra("pyarrow"), import_extra("pyarrow.parquet")
    kinds: dict[str, set[str]] = defaultdict(set, time={"number"})
    fractional, count = {"time"}, 0
    for row in rows():
        count += 1
        for name, value in row.items():
            kinds[name].update(() if value is None else [_kind_of(value)])
            if type(value) is float:
                fractional.add(name)
    types = {
        "date": arrow.timestamp("us", calendar.place or _offset(calendar) if calendar else None),
        "numbers": arrow.list_(arrow.float64()),
        "truth": arrow.bool_(),
    }
    columns: dict[tuple[str, str], Any] = {}
    for name, found in kinds.items():
        types["number"] = arrow.float64() if name in fractional else arrow.int64()
        for index, kind in enumerate(sorted(found or ["text"], key=_KINDS.index)):
            title = f"{name} ({kind})" if index else name
            columns[name, kind] = arrow.field(title, types.get(kind, arrow.string()))
    schema = arrow.schema(columns.values())
    with parquet.ParquetWriter(out, schema) as writer:
        unwritten = islice(rows(), count)  # a run that is going on has more by now
        while group := list(islice(unwritten, _ROWS_IN_A_GROUP)):
            cells = [[_cell(row.get(name), kind) for row in group] for name, kind in columns]
            writer.write_table(arrow.table(cells, schema=schema))


def _offset(calendar: Calendar) -> str:
    return calendar.start.isoformat()[-6:].replace("+00:00", "UTC")


def _is_number(value: Any) -> bool:
    return type(value) is float or (type(value) is int and abs(value) <= _LARGEST_EXACT)


def _kind_of(value: Any) -> str:
    if _is_number(value):
        return "number"
    items = value.tolist() if is_array(value) else value
    if type(items) is list and all(map(_is_number, items)):
        return "numbers"
    return {datetime: "date", bool: "truth", str: "text"}.get(type(value), "json")


def _cell(value: Any, kind: str) -> Any:
    if value is None or _kind_of(value) != kind:
        return None
    if kind == "json":
        return json.dumps(value, ensure_ascii=False, default=_plain)
    return value.tolist() if is_array(value) else value


def _plain(part: Any) -> Any:
    return part.tolist() if is_array(part) else str(part)
