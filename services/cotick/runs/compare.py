"""The first difference between two runs."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, Final, NamedTuple

from cotick.errors import InputError
from cotick.runs.damage import check_files
from cotick.runs.folder import RunFolder
from cotick.runs.record import read_lines
from cotick_protocol.codec import to_json

_SHORT_LIST: Final = 2


class Difference(NamedTuple):
    where: str
    first: str
    second: str


def first_difference(first: RunFolder, second: RunFolder) -> Difference | None:
    """If either run kept no record, only their final states are compared."""
    recorded = [folder.read_manifest().record for folder in (first, second)]
    check_files(first)
    check_files(second)
    pairs = (
        zip_longest(read_lines(first.record_file), read_lines(second.record_file)) if all(recorded) else ()
    )
    for number, lines in enumerate(pairs, 1):
        if lines[0] != lines[1]:
            shown = (
                line.decode(errors="replace").rstrip() if line else "(the record has ended)" for line in lines
            )
            return Difference(f"line {number} of the record", *shown)
    summaries = [folder.read_summary() or {"status": "unfinished"} for folder in (first, second)]
    keys = ["end_time", "state", "properties"]
    if summaries[0].get("digest") != summaries[1].get("digest"):
        # The digest comes last: it also covers the fields that the summary does not list.
        keys = ["status", *keys, "digest"] if recorded[0] == recorded[1] else ["status", *keys]
    for key in keys:
        if difference := _compare(key, summaries[0].get(key), summaries[1].get(key)):
            return difference
    return None


def parent_of(branch: RunFolder) -> RunFolder | None:
    """Looks for the parent where it was at the fork, and then beside the branch. None if it is not found."""
    if parent := branch.read_manifest().parent:
        for path in (Path(parent.folder), branch.path.resolve().with_name(Path(parent.folder).name)):
            with suppress(InputError):
                if RunFolder(path).read_manifest().id == parent.id:
                    return RunFolder(path)
    return None


def final_differences(first: RunFolder, second: RunFolder) -> list[tuple[str, Any, Any]]:
    """Each value at the end that differs: its name, as a condition spells it, and the two values."""
    one, other = (dict(_final_values(folder.read_summary() or {})) for folder in (first, second))
    pairs = ((name, one.get(name), other.get(name)) for name in one | other)
    return [row for name, theirs, ours in pairs if theirs != ours for row in _rows(name, theirs, ours)]


def _rows(name: str, theirs: Any, ours: Any) -> Iterator[tuple[str, Any, Any]]:
    """A table cannot show two long lists, so give their lengths and the first item that differs."""
    if not all(isinstance(one, list) and len(one) > _SHORT_LIST for one in (theirs, ours)):
        yield name, theirs, ours
        return
    if len(theirs) != len(ours):
        yield f"len({name})", len(theirs), len(ours)
    items = enumerate(zip(theirs, ours, strict=False))
    yield from islice(((f"{name}[{index}]", *pair) for index, pair in items if pair[0] != pair[1]), 1)


def _final_values(summary: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    yield "time", summary.get("end_time")
    yield from ((f"held: {one['name']}", one["held"]) for one in summary.get("expectations", ()))
    for part in ("measures", "properties", "member_properties", "state"):
        yield from _leaves("", summary.get(part, {}))


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _leaves(f"{name}.{key}" if name else key.replace("/", "."), part)
    else:
        yield name, value


def goes_on_from(later: RunFolder, earlier: RunFolder) -> bool:
    """Whether one record begins with the whole of another."""
    lines = read_lines(later.record_file)
    return all(line == next(lines, None) for line in read_lines(earlier.record_file))


def _compare(where: str, first: Any, second: Any) -> Difference | None:
    if isinstance(first, dict) and isinstance(second, dict):
        found = (_compare(f"{where}.{key}", first.get(key), second.get(key)) for key in {**first, **second})
        return next(filter(None, found), None)
    if first == second:
        return None
    return Difference(f"the summary's {where}", to_json(first).decode(), to_json(second).decode())
