"""A fingerprint of a file or folder: a short text that changes when its content does."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import Final

from cotick.runs.folder import DEFAULT_PARENT

MISSING: Final = "missing"
PRESENCE: Final = " (whether it exists)"

_LARGEST_HASHED_BYTES: Final = 64 * 1024 * 1024  # every run would have to hash a larger file again
_MOST_FILES: Final = 20_000
_SIGNS_OF_NO_INPUT: Final = ("sweep.json", "record.jsonl", "pyvenv.cfg")


def state_of(name: str) -> str:
    """The fingerprint of a file.

    For a name that ends in a separator, it covers the folder's listing. For a name that ends in PRESENCE, it
    covers only the type of file.
    """
    try:
        if name.endswith(PRESENCE):
            return stat.filemode(Path(name.removesuffix(PRESENCE)).stat().st_mode)[0]
        if name.endswith(os.sep):
            return _hash(sorted(entry.name for entry in _inputs_in(name)))
        status = Path(name).stat()
        if not stat.S_ISREG(status.st_mode):
            return "no regular file"  # reading a pipe would take its data from the model
        if status.st_size > _LARGEST_HASHED_BYTES:
            return _stamp(status)
        with Path(name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except (OSError, ValueError):
        return MISSING


def state_of_trees(folders: Iterable[Path]) -> str | None:
    """A fingerprint of all files in the folders, by size and time. None if there are too many files."""
    stamps, waiting, logs = [], sorted(map(str, folders)), set()
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            status = os.fstat(descriptor)
            logs.add((status.st_dev, status.st_ino))
    while waiting:
        with contextlib.suppress(OSError):
            for entry in _inputs_in(waiting.pop()):
                with contextlib.suppress(OSError):
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
                    elif ((status := entry.stat()).st_dev, status.st_ino) not in logs:
                        stamps.append(f"{entry.path} {_stamp(status)}")
        if len(stamps) > _MOST_FILES:
            return None
    return _hash(sorted(stamps))


def _inputs_in(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return [entry for entry in entries if not (entry.is_dir() and _holds_no_input(entry))]


def _holds_no_input(folder: os.DirEntry[str]) -> bool:
    """Results are skipped, or a sweep would go out of date by writing its own."""
    return folder.name in (".git", "__pycache__", DEFAULT_PARENT.name) or any(
        os.path.lexists(Path(folder, sign)) for sign in _SIGNS_OF_NO_INPUT
    )


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _hash(texts: list[str]) -> str:
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:16]
