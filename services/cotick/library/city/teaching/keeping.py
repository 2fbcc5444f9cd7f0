"""Keeps a city's own lessons, so that SUMO teaches them once.

Invariant: they follow from the files and from cotick's code alone, and not from a run's seed or cut.
So lessons that are stored and lessons that are made afresh give one digest.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Final
from weakref import WeakKeyDictionary

from cotick.library.city.reading.files import Files
from cotick.library.city.store import cache_entry, code_version, keep
from cotick.library.city.teaching.course import Course, teach
from cotick.library.city.teaching.stretch import Stretch

FORMAT: Final = 1

_known: WeakKeyDictionary[Files, Course] = WeakKeyDictionary()


def course_of(files: Files, beside_scenario: Path) -> Course:
    """From beside the scenario, else from the cache, else from SUMO. It is then kept in both places."""
    if files.is_whole_sumo:
        return Course()
    if files not in _known or not beside_scenario.exists():
        if not (course := _read(beside_scenario, files)):
            with cache_entry("lessons", files.fingerprint) as entry:
                if not (course := _known.get(files) or (_read(entry, files) if entry else None)):
                    keep(entry, _written(course := teach(files), files))
            keep(beside_scenario, _written(course, files))
        _known[files] = course
    return _known[files]


def _checksum(course: Course, files: Files) -> str:
    """It fits only these files, this version of the model, and lessons that nobody has edited."""
    content = files.fingerprint, code_version(), course.table, course.stretch, course.error, course.locks_up
    return hashlib.sha256(repr(content).encode()).hexdigest()


def _written(course: Course, files: Files) -> bytes:
    content: dict[str, object] = {
        "format": FORMAT,
        "checksum": _checksum(course, files),
        "stretch_s": course.stretch,
    }
    content |= {"error": course.error, "locks_up": course.locks_up, "lessons": course.table.splitlines()}
    return json.dumps(content, indent=1).encode()


def _read(file: Path, files: Files) -> Course | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        content = json.loads(file.read_bytes())
        stretch = content["stretch_s"] and Stretch(*content["stretch_s"])
        course = Course("\n".join(content["lessons"]), stretch, content["error"], content["locks_up"])
        if content["checksum"] == _checksum(course, files):
            return course
    return None
