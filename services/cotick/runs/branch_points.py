"""The checkpoints that a run keeps, so that a branch need not begin at time 0.

Invariant: there are at most MOST_KEPT of them, in at most MOST_BYTES, spread evenly over simulated time.
The latest is always among them. They only save time: a branch has the same result without them.
"""

import logging
import sys
from pathlib import Path
from typing import Any, Final, NamedTuple

from cotick.errors import InputError
from cotick.runs.files import framed, read_entries, replace_file
from cotick.runs.folder import RunFolder
from cotick.runs.restoring import restoring
from cotick.version import __version__

log = logging.getLogger(__name__)

MOST_KEPT: Final = 12
MOST_BYTES: Final = 256 * 2**20

# A checkpoint holds the kernel's own objects, and the layout of Python's sets.
_WRITER: Final = f"cotick {__version__} on Python {sys.version_info[0]}.{sys.version_info[1]}"
_REMEDY: Final = "a branch can do without it"


class BranchPoint(NamedTuple):
    time_ns: int
    origin: Any  # the simulation's, as plain data
    record_length: int
    inputs_length: int
    changes_length: int
    checksums: dict[str, Any]

    def write(self, path: Path) -> None:
        replace_file(path, framed((_WRITER, self)))


def read_point(path: Path) -> BranchPoint:
    with restoring(path, _REMEDY, InputError):
        for (writer, fields), _ in read_entries(path, _REMEDY):
            if writer != _WRITER:
                raise InputError(f"{path} was written by {writer}, and this is {_WRITER}")
            return BranchPoint(*fields)
    raise InputError(f"{path} is cut short")


def keep(folder: RunFolder, point: BranchPoint) -> None:
    folder.checkpoints.mkdir(exist_ok=True)
    point.write(folder.checkpoints / f"{point.time_ns}.bin")
    files = folder.kept_checkpoints()
    while len(files) > 1 and (
        len(files) > MOST_KEPT or sum(f.stat().st_size for f in files.values()) > MOST_BYTES
    ):
        files.pop(_least_missed(list(files))).unlink()


def _least_missed(times: list[int]) -> int:
    """The checkpoint whose removal leaves the smallest gap. Time 0 needs no checkpoint."""
    gaps = [later - earlier for earlier, later in zip([0, *times], times[1:], strict=False)]
    return times[gaps.index(min(gaps))]


def nearest(folder: RunFolder, time_ns: int) -> BranchPoint | None:
    """The last usable checkpoint at or before this time."""
    for taken_ns, path in reversed(folder.kept_checkpoints().items()):
        if taken_ns <= time_ns:
            try:
                return read_point(path)
            except InputError as error:
                log.warning("%s; the branch starts from an earlier point", error)
    return None
