"""What recovery needs: each party's last checkpoint, and every exchange since the oldest of them.

Invariants: an entry reaches the operating system before anyone acts on it. A segment of the journal
begins at each checkpoint, and is deleted only when no party's checkpoint precedes its end. A party
that could not be saved keeps its earlier checkpoint, or none, and so simply replays more.
"""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from cotick.errors import InputError
from cotick.runs.files import Appender, framed, read_entries, replace_file
from cotick.runs.restoring import REPLAY, restoring


class Entry(IntEnum):
    INPUT = 0  # outside input, and the tag after which it was submitted
    EXCHANGE = 1  # by host: an order, its report, and the host's position after it
    TOLD = 2  # a tag whose output was sent to a device
    BOUNDS = 3  # a tag, and how far moves may go after it
    MOVE = 4  # a tag, and the entities that go to another host after it


class Saved(NamedTuple):
    segment: int = 0  # the first one that comes after it
    state: Any = None


class Journal:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._checkpoint = folder / "checkpoint"
        self._segment = max((saved.segment for saved in self._checkpoints().values()), default=0)
        ends = (end for _, end in read_entries(self._path(self._segment), REPLAY))
        self._file = Appender(self._path(self._segment), max(ends, default=0))

    @property
    def length(self) -> int:
        """The bytes since the last checkpoint."""
        return self._file.length

    def saved(self, party: str) -> Saved:
        return self._checkpoints().get(party, Saved())

    def since(self, segment: int) -> Iterator[tuple[Entry, Any]]:
        self._file.flush()
        for number in range(segment, self._segment + 1):
            for (kind, content), _ in read_entries(self._path(number), REPLAY):
                yield Entry(kind), content

    def append(self, kind: Entry, content: Any) -> None:
        self._file.write_entry((kind, content))
        self._file.flush()

    def sync(self) -> None:
        self._file.sync()

    def checkpoint(self, states: Mapping[str, Any]) -> None:
        """Takes the state of every party, with None for those that could not be saved."""
        if any(state is None for state in states.values()):  # otherwise this segment is about to go
            self._file.sync()
        earlier, segment = self._checkpoints(), self._segment + 1
        checkpoints = {
            party: earlier.get(party, Saved()) if state is None else Saved(segment, state)
            for party, state in states.items()
        }
        if all(state is None for state in states.values()):
            return
        replace_file(self._checkpoint, framed(checkpoints))
        self._file.close()
        self._segment, self._file = segment, Appender(self._path(segment), 0)
        oldest_needed = min(saved.segment for saved in checkpoints.values())
        for path in self._folder.glob("journal-*"):
            if int(path.name.removeprefix("journal-")) < oldest_needed:
                path.unlink()

    def close(self) -> None:
        self._file.close()

    def _path(self, segment: int) -> Path:
        return self._folder / f"journal-{segment}"

    def _checkpoints(self) -> dict[str, Saved]:
        if not self._checkpoint.exists():
            return {}
        for checkpoints, _ in read_entries(self._checkpoint, REPLAY):
            with restoring(self._checkpoint, failure=InputError):
                return {party: Saved(*saved) for party, saved in checkpoints.items()}
        raise InputError(f"{self._checkpoint} is damaged; {REPLAY}")
