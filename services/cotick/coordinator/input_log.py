"""Outside input as it is stored: in the run folder for a replay, and in the journal for recovery.

What foreign hosts report is stored with it, since a replay has no other way to their models.
"""

from collections.abc import Container, Iterable, Iterator
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any, Final, NamedTuple, Self

from cotick.kernel.foreign_node import Reported
from cotick.kernel.joining import Join, Leave
from cotick.kernel.outside import OutsideChange, OutsideEvent, OutsideInput, OutsideMessage, OutsideNote
from cotick.kernel.state import REPORTED
from cotick.runs.checksums import HashedAppender
from cotick.runs.files import framed, read_entries
from cotick.runs.folder import RunFolder
from cotick.simulation.commands import Admission
from cotick.simulation.observers import Observer
from cotick.values import decode, encode, plain
from cotick.values.copying import identical
from cotick_protocol.frames import Phase, Record
from cotick_protocol.messages import Switch
from cotick_protocol.time import Tag

_INPUT_KINDS: Final = (OutsideEvent, OutsideMessage, OutsideNote, OutsideChange, Join, Leave, Reported)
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


def recorded_entities(file: Path) -> set[str]:
    """The foreign models whose reports it has."""
    reports = (past for past in stored_inputs(file) if _INPUT_KINDS[past.kind] is Reported)
    return {Reported(*past.fields).path for past in reports}


def cut_off_at(file: Path) -> Tag | None:
    """The last tag of a recording that breaks off, while a foreign model is still in the run."""
    present: set[str] = set()
    last = None
    for past in stored_inputs(file):
        if _INPUT_KINDS[past.kind] is Leave:
            present.discard(Leave(*past.fields).name)
        elif _INPUT_KINDS[past.kind] is Reported:
            path, phase, last, *_ = past.fields
            if phase == Phase.START:
                present.add(path)
            elif phase == Phase.FINISH:
                return None
    return last if present else None


class InputLog(HashedAppender, Observer):
    kinds = frozenset({REPORTED})

    def __init__(self, folder: RunFolder, length: int) -> None:
        super().__init__(folder.inputs_file, length)
        self._folder = folder

    def add(self, past: PastInput) -> None:
        self.write(framed(past))
        self.flush()

    def on_records(self, records: list[Record]) -> None:
        self.add_reports(record.detail for record in records)

    def add_reports(self, reports: Iterable[Reported]) -> None:
        """Those of one tag."""
        for admission in sorted(map(_admission_of, reports), key=attrgetter("after")):
            self.write(framed(PastInput.of(admission)))

    def still_to_repeat(self, hosted: Container[str]) -> Iterator[Admission]:
        """The inputs of an earlier run that this one has not had yet. `hosted` entities report anew."""

        def repeated(file: Path) -> Iterator[Admission]:
            for admission in map(PastInput.admission, stored_inputs(file)):
                if isinstance(given := admission.outside, Join):
                    yield admission._replace(outside=given._replace(is_recorded=True))
                elif not (isinstance(given, Reported) and given.path in hosted):
                    yield admission

        self.flush()
        had = sum(1 for _ in repeated(self._folder.inputs_file))
        return islice(repeated(self._folder.earlier_inputs_file), had, None)


def _admission_of(reported: Reported) -> Admission:
    """A replay needs a step or a settling just before its tag, and the start and the end just after."""
    time, microstep = tag = reported.tag
    before = (time, microstep - 1) if microstep else (time - 1, 0)
    return Admission(before if reported.phase in (Phase.STEP, Phase.SETTLE) else tag, time, reported)
