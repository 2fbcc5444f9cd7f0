"""The record: one JSON object a line, in tag order. The digest is its hash, with the final state's."""

import contextlib
import csv
import json
import re
from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any, Final, TextIO

from cotick.errors import InputError
from cotick.runs.checksums import HashedAppender
from cotick.simulation.observers import Observer
from cotick_protocol.frames import FinalState, Record

_COLUMNS: Final = (
    *("time", "timestamp", "microstep", "kind", "source", "port", "name", "value", "unit"),
    *("old", "new", "mode", "public"),
    *("id", "sender", "receiver", "type", "content", "send_time", "valid_time", "transit_time"),
    *("change", "member", "model", "forward_to", "network", "from", "to"),
    *("direction", "utc", "topic", "bytes", "receipt", "wire_time", "rules"),
)
_FEWEST_LINES: Final = 256  # in a block, unless it is flushed
_MOST_LINES: Final = 4096  # so that one block of a large tag is hashed while the next is written
_line_of: Final = attrgetter("line")
_FORMULA: Final = re.compile(r"[\t\r]|\s*[=+\-@]")


class RecordWriter(HashedAppender, Observer):
    """Lines are joined, hashed and written in blocks, since most tags have only a few."""

    kinds = None

    def __init__(self, path: Path, length: int) -> None:
        super().__init__(path, length)
        self._block: list[bytes] = []

    def on_records(self, records: list[Record]) -> None:
        self._block += map(_line_of, records)
        if len(self._block) >= _FEWEST_LINES:
            self._write_block()

    def _write_block(self) -> None:
        lines, self._block = self._block, []
        for start in range(0, len(lines), _MOST_LINES):
            self.write(b"\n".join([*lines[start : start + _MOST_LINES], b""]))

    def flush(self) -> None:
        self._write_block()
        super().flush()

    def sync(self) -> None:
        self._write_block()
        super().sync()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._write_block()
        super().close()

    def digest(self, final: Iterable[FinalState]) -> str:
        self._write_block()
        whole = self.hashed().copy()
        for state in final:
            if state.in_digest:
                whole.update(b"%b\n%b\n" % (state.rank.encode(), state.fields))
        return whole.hexdigest()


def read_lines(path: Path) -> Iterator[bytes]:
    """The whole lines. One that is still being written, or was cut short by a kill, is not in the record."""
    if path.exists():
        with path.open("rb") as file:
            yield from (line for line in file if line.endswith(b"\n"))


def read_checked(path: Path) -> Iterator[tuple[bytes, dict[str, Any]]]:
    """Each line of a record or a view, and its entry, which is sure to have a time, a kind and a source."""
    for number, line in enumerate(read_lines(path), 1):
        try:
            entry = json.loads(line.decode())
        except (ValueError, RecursionError):
            entry = None
        match entry:
            case {"time": int() | float(), "kind": str(), "source": str()}:
                yield line, entry
            case _:
                raise InputError(f"{path}:{number}: this line of the record is damaged")


def read_records(path: Path) -> Iterator[dict[str, Any]]:
    return (entry for _, entry in read_checked(path))


def write_csv(
    records: Iterable[dict[str, Any]], out: TextIO, *, has_dates: bool = False, has_units: bool = False
) -> None:
    is_wanted = {"timestamp": has_dates, "unit": has_units}
    writer = csv.DictWriter(out, [column for column in _COLUMNS if is_wanted.get(column, True)])
    writer.writeheader()
    writer.writerows({column: csv_cell(value) for column, value in record.items()} for record in records)


def csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value  # a spreadsheet would take it for a formula
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list | bool) else value
