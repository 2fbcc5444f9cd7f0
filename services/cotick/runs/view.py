"""Entries for the page: those of the record, and those of view.jsonl, which have the same form."""

import re
from pathlib import Path
from typing import Any, Final, NamedTuple

from cotick.runs.folder import RunFolder
from cotick_protocol.codec import to_json

_BULKY_FIELDS: Final = ("content", "value", "public", "rules", "bytes", "fields")
_KEPT_BYTES: Final = 1000
_TIME: Final = re.compile(rb'\{"time":(\d+(?:\.\d+)?(?:e[-+]?\d+)?),')


def entry_line(time: float, kind: str, source: str, **fields: Any) -> bytes:
    return to_json({"time": time, "kind": kind, "source": source, **fields})


def abridged(entry: dict[str, Any]) -> bytes:
    """The entry's line, with each long value replaced by the beginning of its JSON."""
    texts = {name: to_json(entry[name]) for name in _BULKY_FIELDS if name in entry}
    beginnings = {
        name: f"{text[:_KEPT_BYTES].decode(errors='ignore')}… ({len(text)} bytes in the record)"
        for name, text in texts.items()
        if len(text) > _KEPT_BYTES
    }
    return to_json(entry | beginnings)


class Position(NamedTuple):
    """How many bytes of each file have been read."""

    view: int = 0
    record: int = 0


class Portion(NamedTuple):
    lines: list[bytes]
    position: Position  # after them
    behind: float | None  # the time that the reading has reached, if there is more to read


def read_on(folder: RunFolder, position: Position, most_bytes: int) -> Portion:
    """The next whole lines of the view and of the record: about so many bytes of each."""
    lines, ends, reached = [], [], []
    for path, start in zip((folder.view_file, folder.record_file), position, strict=True):
        read = lines_from(path, start, most_bytes)
        lines += read
        ends.append(end := start + sum(map(len, read)))
        if end - start >= most_bytes:
            time = _TIME.match(read[-1])
            reached.append(float(time[1]) if time else 0.0)
    return Portion(lines, Position(*ends), min(reached, default=None))


def lines_from(path: Path, start: int, most_bytes: int) -> list[bytes]:
    """A line that is still being written is left for the next time."""
    try:
        with path.open("rb") as file:
            file.seek(start)
            return [line for line in file.readlines(most_bytes) if line.endswith(b"\n")]
    except FileNotFoundError:
        return []
