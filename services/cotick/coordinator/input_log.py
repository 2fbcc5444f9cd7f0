"""Outside input on its way into a run, and as it is stored.

Invariant: an input is in the journal before it is acknowledged. What an earlier run had comes first.
"""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Final, NamedTuple, Self

from cotick.errors import ModelError
from cotick.kernel.failure import MODEL_EXCEPTIONS
from cotick.kernel.outside import OutsideEvent, OutsideInput, OutsideMessage, OutsideNote, check_receiver
from cotick.kernel.time_manager import Move, TimeManager
from cotick.runs.files import Appender, framed, read_entries
from cotick.runs.folder import RunFolder
from cotick.runs.journal import Entry, Journal
from cotick_protocol.time import Tag

_INPUT_KINDS: Final = (OutsideEvent, OutsideMessage, OutsideNote)


class Submission(NamedTuple):
    outside: OutsideInput
    answer: Callable[[str | None], None]  # told the reason for a refusal, or None
    at_ns: int = 0  # when it arrived, in a run that follows the clock


class PastInput(NamedTuple):
    after: Tag
    at_ns: int
    kind: int
    fields: tuple[Any, ...]

    @classmethod
    def of(cls, outside: OutsideInput, after: Tag, at_ns: int) -> Self:
        return cls(after, at_ns, _INPUT_KINDS.index(type(outside)), tuple(outside))

    def outside(self) -> OutsideInput:
        return _INPUT_KINDS[self.kind](*self.fields)


def stored_inputs(file: Path) -> Iterator[PastInput]:
    return (PastInput(*entry) for entry, _ in read_entries(file))


class InputLog:
    def __init__(self, time_manager: TimeManager, journal: Journal, folder: RunFolder, length: int) -> None:
        self.file = Appender(folder.inputs_file, length)
        self.is_open = False  # not while the journal is gone through
        self.pending: PastInput | None = None  # the next of an earlier run's
        self._time_manager = time_manager
        self._journal = journal
        self._folder = folder

    def take(self, submissions: deque[Submission]) -> None:
        if not self.is_open:
            self._open()
        partition = self._time_manager.partition
        while submissions and not self.pending:
            outside, answer, at_ns = submissions.popleft()
            try:
                if isinstance(outside, OutsideMessage):
                    check_receiver(partition.root, outside.receiver)
                checked = partition.check(outside)
            except MODEL_EXCEPTIONS as error:  # a declared type's own checks may raise anything
                answer(str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}")
            else:
                self._admit(checked, at_ns)
                answer(None)

    def _open(self) -> None:
        given = sum(1 for _ in stored_inputs(self._folder.inputs_file))
        self._earlier = islice(stored_inputs(self._folder.earlier_inputs_file), given, None)
        self.is_open, self.pending = True, next(self._earlier, None)

    def give_pending(self, move: Move | None) -> bool:
        """It comes after the same tag as it did; or, in a run that has been changed, at the same time."""
        past = self.pending
        assert past
        if past.after > self._time_manager.tag and move and move.tag[0] <= past.after[0]:
            return False
        self._admit(past.outside(), max(past.at_ns, past.after[0]))
        self.pending = next(self._earlier, None)
        return True

    def _admit(self, checked: OutsideInput, at_ns: int) -> None:
        past = PastInput.of(checked, self._time_manager.tag, at_ns)
        self._journal.append(Entry.INPUT, past)
        self.submit(past)

    def submit(self, past: PastInput) -> None:
        self.file.write(framed(past))
        self.file.flush()
        self._time_manager.submit(past.outside(), past.at_ns)
