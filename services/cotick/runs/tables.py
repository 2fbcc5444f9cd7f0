"""`cotick.load`: a stored run as tables."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Final, TypeAlias

from cotick.runs.damage import check_files
from cotick.runs.folder import RunFolder
from cotick.runs.selection import Selection
from cotick.values.arrays import is_recorded_array, load_array
from cotick_protocol.codec import number_restored

Table: TypeAlias = list[dict[str, Any]]

_VALUES: Final = frozenset({"value", "public", "content", "valid_time"})  # not names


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

    events = _OfKind("event")
    messages = _OfKind("message")
    undeliverable = _OfKind("undeliverable")
    resolutions = _OfKind("resolution")
    states = _OfKind("state")
    properties = _OfKind("property")
    structure = _OfKind("structure")
    devices = _OfKind("device")

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self.summary = folder.read_summary()

    def table(
        self, kind: str, *, source: str | None = None, start: float = 0.0, end: float = float("inf")
    ) -> Table:
        """One kind of entry, from a source or its parts, between two times in seconds, both included."""
        selection = Selection([kind], [source] if source else [], start, end)
        return [_row(entry) for _, entry in selection.of(self._folder.record_file)]

    def __repr__(self) -> str:
        return f"<StoredRun in {self._folder.path}>"


def load(folder: str | os.PathLike[str]) -> StoredRun:
    """The run in a folder. Raises InputError if there is none."""
    stored = RunFolder.existing(Path(folder))
    check_files(stored)
    return StoredRun(stored)


def _row(entry: dict[str, Any]) -> dict[str, Any]:
    del entry["kind"]
    for mode in entry.keys() & {"mode", "old", "new"}:
        entry[mode] = "+".join(entry[mode])  # a list could not be grouped by
    row: dict[str, Any] = {}
    for name, value in entry.items():
        row.update(_columns(name, value) if name in _VALUES else {name: value})
    return row


def _columns(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and not _is_whole_array(value):
        for field, inner in value.items():
            yield from _columns(f"{name}.{field}", inner)
    else:
        yield name, number_restored(_with_arrays(value))


def _is_whole_array(value: Any) -> bool:
    return is_recorded_array(value) and "values" in value


def _with_arrays(value: Any) -> Any:
    if _is_whole_array(value):
        with suppress(TypeError, ValueError):  # a model's own dict may have the same keys
            return load_array(value)
    if isinstance(value, dict):
        return {name: _with_arrays(item) for name, item in value.items()}
    return [*map(_with_arrays, value)] if isinstance(value, list) else value
