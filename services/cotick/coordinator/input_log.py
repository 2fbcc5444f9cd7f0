"""Outside input as it is stored: in the run folder for a replay, and in the journal for recovery."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Final, NamedTuple, Self

from cotick.kernel.outside import OutsideChange, OutsideEvent, OutsideInput, OutsideMessage, OutsideNote
from cotick.runs.checksums import HashedAppender
from cotick.runs.files import framed, read_entries
from cotick.runs.folder import RunFolder
from cotick.simulation.commands import Admission
from cotick.values import decode, encode, plain
from cotick.values.copying import identical
from cotick_protocol.messages import Switch
from cotick_protocol.time import Tag

_INPUT_KINDS: Final = (OutsideEvent, OutsideMessage, OutsideNote, OutsideChange)
_VALUE: Final = 2  # the place of an event's value, and of a message's content


class PastInput(NamedTuple):
    """An admission as plain data."""

    after: Tag
    at_ns: int
    kind: int
    fields: tuple[Any, ...]
    encoded: Any = None  # in place of a value that plain data would not give back as it was

    @classmethod
    def of(cls, admission: Admission) -> Self:
        after, at_ns, outside = admission
        kind, fields = _INPUT_KINDS.index(type(outside)), plain(outside)
        if isinstance(outside, OutsideEvent | OutsideMessage):
            value = outside[_VALUE]
            if not (isinstance(value, Switch) or identical(value, fields[_VALUE])):
                return cls(after, at_ns, kind, _with_value(fields, None), encode(value))
        return cls(after, at_ns, kind, fields)

    @property
    def is_frame_sent(self) -> bool:
        """Whether it is the note of a frame that went to a device."""
        is_note = _INPUT_KINDS[self.kind] is OutsideNote
        return is_note and OutsideNote(*self.fields).fields.get("direction") == "out"

    @property
    def new_seed(self) -> int | None:
        return OutsideChange(*self.fields).seed if _INPUT_KINDS[self.kind] is OutsideChange else None

    def outside(self) -> OutsideInput:
        fields = self.fields if self.encoded is None else _with_value(self.fields, decode(self.encoded))
        return _INPUT_KINDS[self.kind](*fields)

    def admission(self) -> Admission:
        return Admission(self.after, self.at_ns, self.outside())


def _with_value(fields: tuple[Any, ...], value: Any) -> tuple[Any, ...]:
    return *fields[:_VALUE], value, *fields[_VALUE + 1 :]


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
