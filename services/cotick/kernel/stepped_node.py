"""A stepped model while it runs. Its fields lag behind the clock, by the part of a step that has passed.

Invariant: before anything changes the model or its signals, it has been stepped up to now. To be looked at,
it is stepped on a copy of its fields, so that looking changes nothing.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from cotick.errors import ModelError
from cotick.kernel.counters import Streams
from cotick.kernel.node import Node, listed
from cotick.kernel.signal_node import SignalNode
from cotick.kernel.state import PartitionState, PendingStep
from cotick.model.metrics import Note
from cotick.model.ports import Bag, Inputs, Outputs, take_signals
from cotick.model.stepped import Stepped
from cotick.values import copied
from cotick_protocol.time import BEFORE_START, successor, to_nanoseconds, to_seconds


class SteppedNode(SignalNode):
    model: Stepped
    _trial_streams: Streams | None = None  # while it is stepped on a copy

    def __init__(self, state: PartitionState, parent: Node | None, name: str, model: Stepped) -> None:
        super().__init__(state, parent, name, model)
        for entity in _entities_around(self):
            entity.stepped[self] = None

    def start(self) -> None:
        self.hooks.start()
        if self.state.tag == BEFORE_START:
            self.hold(0)
        else:
            self.plan()

    def retire(self) -> None:
        super().retire()
        for entity in _entities_around(self):
            del entity.stepped[self]

    def fire(self, step: PendingStep) -> None:
        """Its output follows its step."""

    def step(self, step: PendingStep, bag: Bag | None) -> None:
        self.catch_up()
        if self.deadline is step.due:
            self.deadline = None
            if step.tag != successor(BEFORE_START):
                self.hooks.internal()
            self.emit(self._output())
        if bag:
            take_signals(self.model, bag)
            self.hooks.external(0.0, Inputs(bag))
        self.plan()
        self.end_transition(step)

    def catch_up(self) -> None:
        if dt := self.elapsed():
            self.emit(self.hooks.step(dt) or ())
            self.last_ns = self.state.tag[0]

    def plan(self) -> None:
        """Periods are counted from time 0, so that a switch does not shift them."""
        now, period = self.state.tag[0], self.model.period
        rest_ns = None if period is None else -now % to_nanoseconds(period) or to_nanoseconds(period)
        longest = math.inf if rest_ns is None else to_seconds(rest_ns)
        duration = self.hooks.next_step(longest)
        if rest_ns is None or not duration >= longest:
            self.hold(duration)
        else:  # in nanoseconds, since seconds are too coarse for a long period
            self.hold(math.inf)
            self.deadline = self.state.schedule(now + rest_ns, self)

    def _output(self) -> list[Any]:
        self.state.pure = True
        try:
            return listed(self.hooks.output() or ())
        finally:
            self.state.pure = False

    # On a copy

    def try_step(self, undo: ExitStack) -> None:
        """A model that holds something which cannot be copied stays as it was at its last step."""
        model, description = self.model, self.description
        if model.replay_only or "saved_state" in description.overridden:
            return
        constants = description.fields.keys() - description.variables
        try:
            attributes = description.attributes(model, fields_only=False)
            copies = {name: copied(value) for name, value in attributes.items() if name not in constants}
        except ModelError:
            return
        undo.callback(self._roll_back, dict(vars(model)), self.last_ns)
        vars(model).update(copies)
        self._trial_streams = self.new_streams("trial", self.last_ns)
        listed(model.step(self.elapsed()) or ())
        self.last_ns, self._trial_streams = self.state.tag[0], None

    def _roll_back(self, attributes: dict[str, Any], last_ns: int) -> None:
        vars(self.model).clear()
        vars(self.model).update(attributes)
        self.last_ns, self._trial_streams = last_ns, None

    def open_streams(self) -> Streams:
        return self._trial_streams or super().open_streams()

    def emit(self, outputs: Outputs) -> None:
        if not self._trial_streams:
            if self.state.pure:
                raise ModelError("cannot `emit` in `output` or `publish`; in `output`, yield it")
            super().emit(outputs)

    def note_metric(self, note: Note, name: str, value: float) -> None:
        if not self._trial_streams:
            super().note_metric(note, name, value)

    def final_fields(self) -> dict[str, Any]:
        with stepped_to_now(self.entity, [self]):
            return super().final_fields()


def _entities_around(node: Node, within: Node | None = None) -> Iterator[Any]:
    while node.entity and node.entity is not within:
        yield (node := node.entity)


def _nested_entities(entity: Node | None, nodes: Iterable[SteppedNode]) -> list[Node]:
    """Those between an entity and some of its parts, the deepest first."""
    nested = dict.fromkeys(around for node in nodes for around in _entities_around(node, entity))
    return sorted(nested, key=lambda node: -node.depth)


@contextmanager
def stepped_to_now(entity: Node | None, nodes: Iterable[SteppedNode]) -> Iterator[None]:
    """Meanwhile, these parts of an entity are as they would be if their steps ended now."""
    behind = [node for node in nodes if node.elapsed()]
    with ExitStack() as undo:
        for node in behind:
            undo.callback(setattr, node.state, "pure", node.state.pure)
            node.state.pure = True
            node.try_step(undo)
        for nested in _nested_entities(entity, behind):
            undo.callback(setattr, nested.model, "public", nested.model.public)
            nested.model.public = nested.sample().public
        yield


def catch_up(entity: Node, nodes: Collection[SteppedNode]) -> None:
    """Ends the steps of these parts of an entity now."""
    behind = [node for node in nodes if node.elapsed()]
    for node in behind:
        node.catch_up()
    for nested in _nested_entities(entity, behind):
        nested.model.public = nested.sample().public
