"""The runs that a sweep has made, and whether the files that they were made from are still the same.

Invariant: a stored run is reused only if every file that it read is as it was. Where that is not
known, because native code or another program did the reading, nothing in the project may have changed,
and the first such run of each setting must give its digest again.
"""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from cotick.errors import RunError, listing
from cotick.runs.record import read_lines
from cotick.study.file_states import state_of
from cotick.study.plans import Setting
from cotick.study.reads import CHANGED

Entry: TypeAlias = dict[str, Any]  # a line of runs.jsonl


class Run(NamedTuple):
    setting: Setting
    seed: int


def current_runs(results: Path, codes: dict[Setting, str], project: str | None) -> dict[Run, Entry]:
    """The completed runs that are not known to be out of date, oldest first."""
    lines, state_now, cwd = list(read_lines(results)), cache(state_of), str(Path.cwd())
    done: dict[Run, Entry] = {}
    for line in lines:
        # A damaged line is run again. So is one of format 1, which lists no files.
        with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
            entry = json.loads(line)
            run = Run(tuple(entry["set"]), entry["seed"])
            if (
                entry["code"] == codes.get(run.setting)
                and isinstance(entry["measures"], dict)
                and entry["cwd"] == cwd
                and all(state_now(name) == state for name, state in entry["files"].items())
                and ("project" not in entry or (project and entry["project"] == project))
            ):
                done.pop(run, None)
                done[run] = entry
    if results.exists():
        os.truncate(results, sum(map(len, lines)))  # a kill may have cut the last line short
    return done


def is_in_doubt(entry: Entry) -> bool:
    """It may have read files that it does not list."""
    return "project" in entry


def check_unmixed(entries: Iterable[Entry], results: Path) -> None:
    if names := sorted(set(_changed_files(entries))):
        raise RunError(
            f"{listing(names)} changed during the sweep, so its runs cannot be compared; "
            f"the same command repeats the runs in {results} that are out of date. "
            "A model must not rewrite a file that it reads"
        )


def _changed_files(entries: Iterable[Entry]) -> Iterator[str]:
    first: dict[str, str] = {}
    for entry in entries:
        for name, state in entry.get("files", {}).items():
            if state == CHANGED or first.setdefault(name, state) != state:
                yield name
