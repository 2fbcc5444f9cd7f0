"""`cotick.load`: a stored run as tables."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Final, TypeAlias

from cotick.dates import Calendar
from cotick.errors import InputError
from cotick.kernel.node import Node
from cotick.kernel.state import FIELDS
from cotick.model.base import ports_of
from cotick.model.ports import Output
from cotick.runs.damage import check_files
from cotick.runs.folder import RunFolder
from cotick.runs.parquet import write_parquet
from cotick.runs.record import read_checked
from cotick.runs.selection import Selection
from cotick.values.arrays import is_recorded_array, load_array
from cotick_protocol.codec import number_restored

Table: TypeAlias = list[dict[str, Any]]

_VALUES: Final = frozenset({"value", "public", "content", "valid_time"})  # these hold a model's values


class _OfKind:
    """A table that is read when it is first used, and then kept."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, run: "StoredRun", owner: type) -> Table:
        if run is None:
            return self
        table = vars(run)[self._name] = run.table(self._kind)
        return table


class StoredRun:
    """Each table is a list of rows in tag order, such as `pandas.DataFrame` takes.

    The fields of a dataclass or dict have columns of their own: `public.litres`, `content.at`.
    A small array is a numpy array. A large one has columns for its summary: `public.heat.mean`.
    """

    summary: dict[str, Any] | None  # None while it runs, or if it was killed
    start: datetime | None  # the date of time 0, if the scenario has one; then each row has a `timestamp`

    events = _OfKind("event")
    messages = _OfKind("message")
    undeliverable = _OfKind("undeliverable")
    resolutions = _OfKind("resolution")
    states = _OfKind("state")
    properties = _OfKind("property")
    fields = _OfKind(FIELDS)
    structure = _OfKind("structure")
    devices = _OfKind("device")

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self.summary = folder.read_summary()
        manifest = folder.read_manifest()
        self.calendar, self.units = manifest.calendar, manifest.units
        self._has_fields = manifest.fields
        self.start = self.calendar.start if self.calendar else None

    def table(
        self, kind: str, *, source: str | None = None, start: float = 0.0, end: float = float("inf")
    ) -> Table:
        """One kind of entry, from a source or its parts, between two times in seconds, both included."""
        return list(self._rows_of(kind, source, start, end))

    def to_parquet(self, file: str | os.PathLike[str], kind: str, *, source: str | None = None) -> None:
        """Writes a table, which need not fit in memory. It needs the `parquet` extra."""
        write_parquet(partial(self._rows_of, kind, source, 0.0, math.inf), self.calendar, file)

    def write_parquet(self, selection: Selection, out: BinaryIO | str | os.PathLike[str]) -> None:
        """Like `to_parquet`, for the entries that `cotick trace` selects."""
        write_parquet(partial(self._rows, selection), self.calendar, out)

    def entries(self, selection: Selection) -> Iterator[dict[str, Any]]:
        """As the record has them, with a `timestamp` if the run has a start, and a `unit` if it has any."""
        for _, entry in selection.of(self._folder.record_file):
            time_s = entry["time"]
            if self.units and entry["kind"] == "event":
                entry["unit"] = self.units.get(entry["source"], {}).get(entry["port"])
            yield (
                {"time": time_s, "timestamp": _date_at(self.calendar, time_s), **entry}
                if self.calendar
                else entry
            )

    def _rows_of(self, kind: str, source: str | None, start: float, end: float) -> Iterator[dict[str, Any]]:
        sources = [source] if source else []
        if kind == FIELDS:
            return self._fields(Selection([], sources, start, end))
        return self._rows(Selection([kind], sources, start, end))

    def _rows(self, selection: Selection) -> Iterator[dict[str, Any]]:
        """The rows have a column `kind` only if several kinds are selected."""
        for entry in self.entries(selection):
            yield _row(entry, with_kind=len(selection.kinds) > 1)

    def _fields(self, selection: Selection) -> Iterator[dict[str, Any]]:
        """Fields are in view.jsonl, not the record. A resumed run has written some entries twice."""
        if not self._has_fields:
            raise InputError("this run has not recorded fields; use --record fields, or record='fields'")
        latest: dict[str, tuple[float, int]] = {}
        entries = (entry for _, entry in read_checked(self._folder.view_file) if entry["kind"] == FIELDS)
        for entry in sorted(filter(selection.takes, entries), key=_tag_of):
            if latest.get(source := entry["source"]) != (tag := _tag_of(entry)):
                latest[source] = tag
                date = {"timestamp": _date_at(self.calendar, tag[0])} if self.calendar else {}
                row = {"time": tag[0], **date, "source": source}
                for name, value in entry["fields"].items():
                    row.update(
                        _columns(f"fields.{name}" if name in ("time", "source", *date) else name, value)
                    )
                yield row

    def __repr__(self) -> str:
        return f"<StoredRun in {self._folder.path}>"


def load(folder: str | os.PathLike[str]) -> StoredRun:
    """Opens a run folder, to read its record as tables. Raises InputError if the folder holds no run."""
    stored = RunFolder.existing(Path(folder))
    check_files(stored)
    return StoredRun(stored)


def output_units(root: Node) -> dict[str, dict[str, str]]:
    """By path and port, for the `unit` column of the events."""
    units: dict[str, dict[str, str]] = {}
    for node in root.walk(into_placed=False):
        for name, port in ports_of(node.model).items():
            if port.unit and isinstance(port, Output):
                units.setdefault(node.path, {})[name] = str(port.unit)
    return units


def _tag_of(entry: dict[str, Any]) -> tuple[float, int]:
    return entry["time"], entry.get("microstep", -1)


def _date_at(calendar: Calendar, time_s: float) -> datetime | None:
    try:
        return calendar.date_at(time_s)
    except OverflowError:  # after the year 9999
        return None


def _row(entry: dict[str, Any], *, with_kind: bool) -> dict[str, Any]:
    if not with_kind:
        del entry["kind"]
    for mode in entry.keys() & {"mode", "old", "new"}:
        entry[mode] = "+".join(entry[mode])  # pandas cannot group by a list
    row: dict[str, Any] = {}
    for name, value in entry.items():
        row.update(_columns(name, value) if name in _VALUES else {name: value})
    return row


def _columns(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and not _is_whole_array(value):
        for field, inner in value.items():
            yield from _columns(f"{name}.{field}", inner)
    else:
        yield name, number_restored(with_arrays(value))


def _is_whole_array(value: Any) -> bool:
    return is_recorded_array(value) and "values" in value


def with_arrays(value: Any) -> Any:
    if _is_whole_array(value):
        with suppress(TypeError, ValueError):  # a model's own dict may have the same keys
            return load_array(value)
    if isinstance(value, dict):
        return {name: with_arrays(item) for name, item in value.items()}
    return [*map(with_arrays, value)] if isinstance(value, list) else value
