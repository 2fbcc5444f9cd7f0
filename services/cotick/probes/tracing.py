"""The course of the fields that measures over time read: after every step, and between steps.

Between two steps a field may still move, since `publish` may read the time. It is pure, so just before the
second step the clock is set back, and the field is asked for at as many times as it takes to draw it with
parabolas. A field that stands still is asked for three times.

Invariant: tracing schedules nothing and changes no model, and its records are no part of the digest.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Final, NamedTuple, TypeAlias

from cotick.kernel.atomic_node import AtomicNode
from cotick.kernel.entity_node import EntityNode
from cotick.kernel.failure import Blaming
from cotick.kernel.node import Node
from cotick.kernel.state import CHANGE, PendingStep
from cotick.kernel.stepped_node import SteppedNode, stepped_to_now
from cotick.values import recorded
from cotick_protocol.codec import to_json
from cotick_protocol.frames import FinalState

TOLERANCE: Final = 1e-6  # of a field's largest size between two steps
MOST_PIECES: Final = 10_000  # between two steps
CLOSING: Final = "\0\0trace"  # after a rank, it marks the FinalState that holds a model's last course

_SHORTEST_NS: Final = 4  # of a piece that is still divided
_GOLDEN: Final = (3 - math.sqrt(5)) / 2  # no period fits it, as periods fit halves and quarters


class Knot(NamedTuple):
    time_ns: int
    fields: dict[str, Any]


Piece: TypeAlias = Sequence[Knot]  # one knot, whose fields are held, or the three of a parabola


def value_at(time_ns: float, times: Sequence[int], values: Sequence[Any]) -> Any:
    """On the parabola through three values. Whatever in them is not a number stays as in the first."""
    first = values[0]
    if all(value == first for value in values):
        return first
    if all(type(value) in (int, float) for value in values) and float in map(type, values):
        (start, middle, end), (_, second, third) = times, values
        if time_ns == end:
            return third
        early, late = (second - first) / (middle - start), (third - second) / (end - middle)
        return first + (time_ns - start) * (early + (time_ns - middle) * (late - early) / (end - start))
    if all(type(value) is dict and value.keys() == first.keys() for value in values):
        return {key: value_at(time_ns, times, [value[key] for value in values]) for key in first}
    if all(type(value) in (list, tuple) and len(value) == len(first) for value in values):
        return [value_at(time_ns, times, items) for items in zip(*values, strict=True)]
    return first


def _leaves(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if not isinstance(value, dict | list | tuple):
        yield path, value
        return
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        if key != "hash":  # of a large array, which is known by its least, largest and mean value
            yield from _leaves(part, (*path, key))


class _Course:
    """Of some fields between two steps."""

    def __init__(self, fields_at: Callable[[int], dict[str, Any]]) -> None:
        self._fields_at = fields_at
        self._sizes: dict[tuple[Any, ...], float] = {}

    def pieces(self, start_ns: int, end_ns: int) -> list[Piece] | None:
        """None if there would be too many."""
        first = Knot(start_ns, self._fields_at(start_ns))
        pieces: list[Piece] = [[first]]
        if end_ns - start_ns < _SHORTEST_NS:
            return pieces
        middle, last = self._within(start_ns, end_ns), Knot(end_ns, self._fields_at(end_ns))
        if first.fields == middle.fields == last.fields:
            return pieces
        for knot in (first, middle, last):
            self._note_sizes(knot.fields)
        # A stepped model that takes no notice of `dt` jumps at once, which would take long to close in on.
        if not self._are_close(just_after := self._fields_at(start_ns + 1), first.fields):
            is_gradual = self._are_close(just_after, _on(start_ns + 1, (first, middle, last)))
            first = first if is_gradual else Knot(start_ns, just_after)
        undrawn = [(first, middle, last)]
        while undrawn and len(pieces) <= MOST_PIECES:
            first, middle, last = piece = undrawn.pop()
            if last.time_ns - first.time_ns <= 2 * _SHORTEST_NS:
                pieces.append([first])
                continue
            early, late = self._within(first[0], middle[0]), self._within(middle[0], last[0])
            if all(self._are_close(knot.fields, _on(knot.time_ns, piece)) for knot in (early, late)):
                pieces.append(piece)
            else:
                undrawn += [(middle, late, last), (first, early, middle)]
        return None if undrawn else pieces

    def _within(self, start_ns: int, end_ns: int) -> Knot:
        time_ns = start_ns + round((end_ns - start_ns) * _GOLDEN)
        return Knot(time_ns, self._fields_at(time_ns))

    def _note_sizes(self, fields: dict[str, Any]) -> None:
        for path, value in _leaves(fields):
            if type(value) is float and math.isfinite(value):
                self._sizes[path] = max(self._sizes.get(path, 0.0), abs(value))

    def _are_close(self, actual: dict[str, Any], drawn: dict[str, Any]) -> bool:
        self._note_sizes(actual)
        expected = dict(_leaves(drawn))
        for path, value in _leaves(actual):
            other = expected.get(path)
            if type(value) is float and type(other) in (int, float) and math.isfinite(value):
                if not abs(value - other) <= TOLERANCE * self._sizes[path]:  # type: ignore[operator]
                    return False
            elif value != other and value == value:
                return False
        return True


def _on(time_ns: int, piece: Piece) -> Any:
    return value_at(time_ns, *zip(*piece, strict=True))


def _steps_by_chance(node: Node) -> bool:
    """A part of a step, tried on a copy, would then show values that the run never had. So they are held."""
    parts = node.stepped if isinstance(node, EntityNode) else [node] if isinstance(node, SteppedNode) else []
    return any(part.streams for part in parts)


class Tracer:
    def __init__(self, wanted: Mapping[str, set[str]]) -> None:
        """By a model's path, the names of its fields. Those that no model has are passed over."""
        self._wanted = wanted
        self._leading: dict[Node, list[Piece] | None] = {}  # up to the step that each is about to take
        self._known: dict[str, Node] = {}  # those whose fields it has reported, by path
        self._given_up: set[Node] = set()  # their measures have no value, so more work would be wasted

    def before(self, nodes: Iterable[Any]) -> None:
        for node in nodes:
            if isinstance(node, Node) and self._traces(node := node.outermost) and node not in self._leading:
                self._leading[node] = self._course_of(node)

    def after(self, step: PendingStep, nodes: Iterable[Any]) -> None:
        for node in [node for node in nodes if node in self._leading]:
            leading = self._leading.pop(node)
            if leading and _steps_by_chance(node):  # it has drawn for the first time
                leading = leading[:1]
            trace = leading, self._fields(node)
            step.record((*step.tag, node.rank), CHANGE, node.path, node.path, {"public": {}, "trace": trace})

    def hold(self, step: PendingStep, node: Node, fields: Mapping[str, Any]) -> None:
        """A foreign entity cannot be asked between its reports, so each one holds until the next."""
        if wanted := self._wanted.get(node.path):
            trace: Any = [], {name: recorded(value) for name, value in fields.items() if name in wanted}
            step.record((*step.tag, node.rank), CHANGE, node.path, node.path, {"public": {}, "trace": trace})

    def closing(self, root: Node) -> list[FinalState]:
        """From each model's last step to the end of the run."""
        return [
            FinalState(
                node.rank + CLOSING,
                to_json({"source": node.path, "trace": (self._course_of(node), self._fields(node))}),
                summary_path=None,
                in_digest=False,
            )
            for node in root.walk()
            if node.entity is None and self._traces(node)
        ]

    def _traces(self, node: Node) -> bool:
        return node.path in self._wanted and node.local and isinstance(node, AtomicNode | EntityNode)

    def _course_of(self, node: Node) -> list[Piece] | None:
        state, present = node.state, node.state.tag

        def fields_at(time_ns: int) -> dict[str, Any]:
            state.set_tag((time_ns, 0))
            try:
                return self._fields(node)
            finally:
                state.set_tag(present)

        if node in self._given_up:
            return None
        is_known, self._known[node.path] = self._known.get(node.path) is node, node
        moves = isinstance(node, EntityNode | SteppedNode) and not _steps_by_chance(node)
        end_ns = present[0] if moves else node.last_ns
        if is_known and end_ns == node.last_ns:
            return []
        if (pieces := _Course(fields_at).pieces(node.last_ns, end_ns)) is None:
            self._given_up.add(node)
        return [] if is_known and pieces and len(pieces) == 1 else pieces

    def _fields(self, node: Node) -> dict[str, Any]:
        wanted, description = self._wanted[node.path], node.description
        with Blaming(node.path, node.state.tag):
            with stepped_to_now(None, [node]) if isinstance(node, SteppedNode) else nullcontext():
                fields = {name: getattr(node.model, name) for name in wanted if name in description.fields}
            if isinstance(node, EntityNode) and (names := wanted.intersection(description.public_fields)):
                public = node.sample().public
                fields |= {name: getattr(public, name) for name in names}
            return {name: recorded(value) for name, value in fields.items()}
