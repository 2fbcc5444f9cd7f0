"""The expectations that a run has missed so far. They are worked out only when a watcher looks."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Final

from cotick.launch.verdicts import Judgement
from cotick.scenario.expectations import Expectation

_TURN_S: Final = 0.005  # then the run goes on, and the next look takes it further


class Misses:
    def __init__(self, expectations: Sequence[Expectation], record: Path, changes: Path) -> None:
        self._judgement = Judgement(expectations)
        self._files = record, changes
        self._lengths = [0, 0]  # up to which the files have been taken up
        self._unseen: Iterator[list[dict[str, Any]]] | None = None
        self._taken_up_at = self._judged_s = 0.0

    def so_far(self, now_s: float) -> list[dict[str, Any]]:
        """Both files must hold all that has been committed."""
        stop_at = time.monotonic() + _TURN_S
        if self._unseen is None:
            starts = self._lengths
            self._lengths = [file.stat().st_size if file.exists() else 0 for file in self._files]
            self._unseen = self._judgement.moments(*map(_lines_between, self._files, starts, self._lengths))
            self._taken_up_at = now_s
        for records in self._unseen:
            self._judgement.see(records)
            if time.monotonic() >= stop_at:
                break
        else:
            self._unseen, self._judged_s = None, self._taken_up_at
        return self._judgement.misses(self._judged_s)


def _lines_between(path: Path, start: int, end: int) -> Iterator[bytes]:
    if start < end:
        with path.open("rb") as file:
            file.seek(start)
            while start < end and (line := file.readline()):
                start += len(line)
                yield line
