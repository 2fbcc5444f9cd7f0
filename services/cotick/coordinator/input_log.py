"""Outside input as it is stored: in the run folder for a replay, and in the journal for recovery."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Final, NamedTuple, Self

from cotick.kernel.outside import OutsideEvent, OutsideInput, OutsideMessage, OutsideNote
from cotick.runs.checksums import HashedAppender
from cotick.runs.files import framed, read_entries
from cotick.runs.folder import RunFolder
from cotick.simulation.commands import Admission
from cotick.values import plain
from cotick_protocol.time import Tag

_INPUT_KINDS: Final = (OutsideEvent, OutsideMessage, OutsideNote)


class PastInput(NamedTuple):
    """An admission as plain data."""

    after: Tag
    at_ns: int
    kind: int
    fields: tuple[Any, ...]

    @classmethod
    def of(cls, admission: Admission) -> Self:
        after, at_ns, outside = admission
        return cls(after, at_ns, _INPUT_KINDS.index(type(outside)), plain(outside))

    def outside(self) -> OutsideInput:
        return _INPUT_KINDS[self.kind](*self.fields)

    def admission(self) -> Admission:
        return Admission(self.after, self.at_ns, self.outside())


def stored_inputs(file: Path) -> Iterator[PastInput]:
    return (PastInput(*entry) for entry, _ in read_entries(file))


class InputLog(HashedAppender):
    def __init__(self, folder: RunFolder, length: int) -> None:
        super().__init__(folder.inputs_file, length)
        self._folder = folder

    def add(self, past: PastInput) -> None:
        self.write(framed(past))
        self.flush()

    def still_to_repeat(self) -> Iterator[Admission]:
        """The inputs of an earlier run that this one has not had yet."""
        given = sum(1 for _ in stored_inputs(self._folder.inputs_file))
        earlier = islice(stored_inputs(self._folder.earlier_inputs_file), given, None)
        return (past.admission() for past in earlier)
