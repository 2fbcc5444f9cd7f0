"""Keeps a city's own lessons, so that SUMO teaches them once.

Invariant: they follow from the files and from cotick's code alone, and not from a run's seed or cut.
So lessons that are stored and lessons that are made afresh give one digest.
"""

import hashlib
import json
from contextlib import closing, suppress
from pathlib import Path
from typing import Final
from weakref import WeakKeyDictionary

from cotick.library.city.reading.files import Files
from cotick.library.city.store import cache_entry, code_version, keep
from cotick.library.city.teaching.checked import CheckedLessons, Stretch
from cotick.library.city.teaching.trial import SumoTrial

FORMAT: Final = 2

_known: WeakKeyDictionary[Files, CheckedLessons] = WeakKeyDictionary()


def lessons_of(files: Files, beside_scenario: Path, sumo: SumoTrial | None = None) -> CheckedLessons:
    """From beside the scenario, else from the cache, else from SUMO. It is then kept in both places.

    `sumo` is one that the caller has started early.
    """
    if files.is_whole_sumo:
        return CheckedLessons()
    if files not in _known or not beside_scenario.exists():
        if not (taught := _read(beside_scenario, files)):
            with cache_entry("lessons", files.fingerprint) as entry:
                if not (taught := _known.get(files) or (_read(entry, files) if entry else None)):
                    from cotick.library.city.teaching.teach import teach  # it imports numpy

                    with closing(sumo or SumoTrial()) as trial:
                        keep(entry, _written(taught := teach(files, trial), files))
            keep(beside_scenario, _written(taught, files))
        _known[files] = taught
    return _known[files]


def _checksum(taught: CheckedLessons, files: Files) -> str:
    """It fits only these files, this version of the model, and lessons that nobody has edited."""
    content = files.fingerprint, code_version(), taught.table, taught.stretch, taught.error, taught.gridlocks
    return hashlib.sha256(repr(content).encode()).hexdigest()


def _written(taught: CheckedLessons, files: Files) -> bytes:
    content: dict[str, object] = {
        "format": FORMAT,
        "checksum": _checksum(taught, files),
        "stretch_s": taught.stretch,
    }
    content |= {"error": taught.error, "gridlocks": taught.gridlocks, "lessons": taught.table.splitlines()}
    return json.dumps(content, indent=1).encode()


def _read(file: Path, files: Files) -> CheckedLessons | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        content = json.loads(file.read_bytes())
        stretch = content["stretch_s"] and Stretch(*content["stretch_s"])
        taught = CheckedLessons(
            "\n".join(content["lessons"]), stretch, content["error"], content["gridlocks"]
        )
        if content["checksum"] == _checksum(taught, files):
            return taught
    return None
