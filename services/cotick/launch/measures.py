"""Works out the measures over time, once a run has ended, from its record and the traces of its fields.

So they are the same in every placement and after any resume. The files are read as streams.
"""

import heapq
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from cotick.kernel.messages import segments
from cotick.launch.tally import Tally
from cotick.probes.tracing import CLOSING, value_at
from cotick.runs.record import read_lines
from cotick.scenario.conditions import UNKNOWN, Measure, Mode, part_at
from cotick.scenario.expectations import fields_named
from cotick.scenario.queries import Names
from cotick_protocol.codec import to_json
from cotick_protocol.frames import FinalState
from cotick_protocol.time import SECOND, to_nanoseconds


class _Change(NamedTuple):
    tag: tuple[int, float]
    apply: Callable[..., None]
    source: Names
    arguments: tuple[Any, ...] = ()


class _Course:
    """What the measures read, from the latest change until the next. It is a `Scene` at `time_ns`."""

    def __init__(self) -> None:
        self.time_ns: float = 0
        self._pieces: dict[Names, Any] = {}  # by model: its fields' times and values, or why there are none
        self._held: dict[Names, dict[str, Any]] = defaultdict(dict)  # its properties, or its last outputs

    def take_piece(self, source: Names, knots: Sequence[Sequence[Any]] | None) -> None:
        self._pieces[source] = knots and tuple(zip(*knots, strict=True))

    def hold(self, source: Names, name: str, value: Any) -> None:
        self._held[source][name] = value

    def remove(self, member: Names) -> None:
        for known in (self._pieces, self._held):
            for path in [path for path in known if path[: len(member)] == member]:
                del known[path]

    def moves(self, names: Names) -> bool:
        """Whether the value may be another before the next change."""
        pieces = (self._pieces.get(names[:length]) for length in range(1, len(names)))
        return names == ("time",) or any(piece and len(piece[0]) > 1 for piece in pieces)

    def value(self, names: Names) -> Any:
        for length in reversed(range(len(names))):
            path, rest = names[:length], names[length:]
            if path in self._pieces and not self._pieces[path]:
                raise TypeError(f"{'.'.join(path)} changes too often between two of its steps to be followed")
            times, fields = self._pieces.get(path, ((), [{}]))
            name, *inner = rest[1:] if rest[0] == "public" and rest[1:] else rest
            if name in fields[0]:
                value = value_at(self.time_ns, times, [one[name] for one in fields])
                return Mode(value) if name == "mode" and type(value) is list else part_at(value, tuple(inner))
            if rest[0] in self._held.get(path, ()):
                return part_at(self._held[path], rest)
        return self.time_ns / SECOND if names == ("time",) else UNKNOWN

    def records(self, kind: str) -> list[dict[str, Any]]:
        return []


def measured(
    measures: Iterable[Measure], record: Path, changes: Path, final: Iterable[FinalState], end_s: float
) -> dict[str, float | str]:
    """By its text, each measure's number, or the reason why it has none."""
    course, end_ns = _Course(), to_nanoseconds(end_s)
    tallies = [Tally(measure, course) for measure in {one.text: one for one in measures}.values()]
    names = {names for tally in tallies for names in tally.names}
    closing = [json.loads(state.fields) for state in final if state.rank.endswith(CLOSING)]
    streams = [_recorded(course, record, names)]
    for path in fields_named(names):
        last = [one | {"time": end_s, "microstep": math.inf} for one in closing if one["source"] == path]
        streams.append(_traced(course, segments(path), chain(_traces_of(path, changes), last)))
    readers: dict[Names, set[Tally]] = defaultdict(set)
    for tally in tallies:
        for source in (name[:length] for name in tally.names for length in range(len(name))):
            readers[source].add(tally)
    tag_of = attrgetter("tag")
    for (time_ns, _), group in groupby(heapq.merge(*streams, key=tag_of), key=tag_of):
        together = list(group)
        concerned = {tally for change in together for tally in readers[change.source]}
        for tally in concerned:
            tally.pass_time_to(time_ns)
        for change in together:
            change.apply(change.source, *change.arguments)
        for tally in concerned:
            tally.see_instant()
    for tally in tallies:
        tally.pass_time_to(end_ns)
    return {tally.measure.text: tally.result() for tally in tallies}


def _recorded(course: _Course, record: Path, names: set[Names]) -> Iterator[_Change]:
    """The properties and outputs that are named, and the members that leave."""
    words = {word for one in names for word in one}
    signs = [
        b'"change":"remove"',
        *(key + to_json(word) for key in (b'"name":', b'"port":') for word in words),
    ]
    for entry in (json.loads(line) for line in read_lines(record) if any(sign in line for sign in signs)):
        tag, source = (to_nanoseconds(entry["time"]), entry["microstep"]), segments(entry["source"])
        match entry:
            case {"kind": "property", "name": name} | {"kind": "event", "port": name}:
                yield _Change(tag, course.hold, source, (name, entry["value"]))
            case {"kind": "structure", "change": "remove"}:
                yield _Change(tag, course.remove, (*source, entry["member"]))


def _traces_of(path: str, changes: Path) -> Iterator[dict[str, Any]]:
    sign = b'"source":%b,"public":{},"trace":' % to_json(path)
    return (json.loads(line) for line in read_lines(changes) if sign in line)


def _traced(course: _Course, source: Names, entries: Iterable[dict[str, Any]]) -> Iterator[_Change]:
    """An entry tells of the time before its own tag, so each model's are read apart from the others'."""
    last: tuple[int, float] | None = None
    for entry in entries:
        tag, (pieces, fields) = (to_nanoseconds(entry["time"]), entry["microstep"]), entry["trace"]
        if pieces is None:
            yield _Change(last or (0, -1), course.take_piece, source, (None,))
        for knots in pieces or ():
            begins_ns = to_nanoseconds(knots[0][0] / SECOND)  # rounded as the record's times are
            if begins_ns < tag[0] or not last:
                # After every tag of that instant, unless this is how the model started.
                last = begins_ns, math.inf if last else -1
                yield _Change(last, course.take_piece, source, (knots,))
        yield _Change(last := tag, course.take_piece, source, ([(tag[0], fields)],))
