"""The checks of an ordinary run: invariants after each instant, shared state at the end, and sampled calls.

The sample has the first calls of each class of model, and later calls at intervals. The intervals are counted
in transitions, so the sample does not depend on the machine's speed. Other calls cost nothing.
"""

import math
from collections.abc import Collection
from itertools import islice
from typing import Any, Final

from cotick.audit.call_sample import sample_calls
from cotick.audit.inspection import RunInspection
from cotick.audit.invariants import breach_of, invariants_at, models_of
from cotick.audit.model_code import ModelCode, code_of
from cotick.audit.state_snapshot import wraps_something
from cotick.audit.suspects import is_suspect
from cotick.audit.uncalled import refuse_uncalled, refuse_unjoined
from cotick.audit.unyielded import refuse_unyielded
from cotick.errors import ModelError
from cotick.kernel.failure import MODEL_EXCEPTIONS, blame
from cotick.kernel.node import Node
from cotick.kernel.partition import Partition
from cotick.model.checks import invariants_of
from cotick_protocol.time import Tag, to_seconds

_FIRST_CALLS: Final = 12
_LATER_CALLS: Final = 3
_LEAST_EFFORT: Final = 50  # the fixed cost of an inspection, counted in values
_FREE_EFFORT: Final = 5000  # a few milliseconds, which is small beside the set-up of any run
_TRANSITIONS_PER_EFFORT: Final = 100  # looking at a value costs about as much as the cheapest transition


def audited(partition: Partition) -> Partition:
    partition.state.auditor = Auditor(partition)
    partition.pending.audit_at = 0
    return partition


class Auditor:
    """Runs these checks on one partition. Under `verify`, it leaves the calls and the invariants to that."""

    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._checked_classes: set[type] = set()
        self._suspects: set[type] = set()  # classes whose every pure call is inspected
        self._whole_run: list[tuple[str, RunInspection]] = []  # each with the path of the first instance
        self._wrappers: list[ModelCode] = []
        self._has_walked = self._has_invariants = False
        self._next_sample = self._samples = self._effort = 0
        self._changed: dict[Node, None] = {}  # in the instant of `_changed_at`
        self._changed_at = partition.state.tag

    def starting(self, node: Node) -> None:
        if self._suspects and type(node.model) in self._suspects:
            sample_calls(node, math.inf, self._schedule_next_sample)
        self._check_new_classes(node)
        if self._has_invariants:
            self._note_changed((node,))

    def reaching(self, tag: Tag, *, is_end: bool = False) -> None:
        if not self._has_walked:
            self._has_walked = True
            if not self._checked_classes:  # restored models have not started here
                for node in self._partition.root.walk():
                    if node.local:
                        self.starting(node)
            self._schedule_next_sample(0)
        if self._changed and (is_end or tag[0] > self._changed_at[0]):
            self._check_invariants(tag)
        for path, inspection in self._whole_run if is_end else ():
            try:
                inspection.check(self._wrappers)
            except ModelError as error:
                raise blame(path, tag, error) from None

    def _check_new_classes(self, node: Node) -> None:
        for model in models_of(node):
            if type(model) in self._checked_classes:
                continue
            self._checked_classes.add(type(model))
            refuse_unyielded(node, model)
            refuse_uncalled(model)
            refuse_unjoined(node)
            if self._partition.state.interceptors:
                continue
            if invariants_of(type(model)):  # type: ignore[arg-type]
                self._has_invariants, self._partition.pending.audit_at = True, 0
            if wraps_something(model):
                self._wrappers.append(code_of(type(model)))  # type: ignore[arg-type]
            else:
                self._whole_run.append((node.path, RunInspection(model)))
                if is_suspect(kind := type(model)):  # type: ignore[arg-type]
                    self._suspects.add(kind)
                sample_calls(
                    node, math.inf if kind in self._suspects else _FIRST_CALLS, self._schedule_next_sample
                )

    def stepping(self, entries: Collection[Any]) -> None:
        if self._has_invariants:
            self._note_changed(entries)
        transitions = self._partition.pending.transitions
        if transitions >= self._next_sample and entries:
            self._samples += 1
            chosen = next(islice(entries, self._samples % len(entries), None))
            sample_calls(chosen, _LATER_CALLS, self._schedule_next_sample)
            self._schedule_next_sample(0)

    def _schedule_next_sample(self, effort: int) -> None:
        step = self._partition.pending
        self._next_sample = max(self._next_sample, step.transitions)
        self._effort += (cost := _LEAST_EFFORT + effort)
        self._next_sample += 1 if self._effort < _FREE_EFFORT else cost * _TRANSITIONS_PER_EFFORT
        step.audit_at = 0 if self._has_invariants or not self._has_walked else self._next_sample

    def _note_changed(self, entries: Collection[Any]) -> None:
        """Notes the nodes and their ancestors, up to the node that is placed on a host."""
        self._changed_at = self._partition.state.tag
        for node in entries:
            while isinstance(node, Node) and node not in self._changed:
                self._changed[node] = None
                node = None if node.placed else node.parent

    def _check_invariants(self, tag: Tag) -> None:
        """An instant is known to be over only when the next one begins, so set the clock back to check."""
        state, changed, self._changed = self._partition.state, self._changed, {}
        present, was_pure, state.pure = state.tag, state.pure, True
        state.set_tag(self._changed_at)
        try:
            for node in changed:
                for model, name in invariants_at(node):
                    if breach := breach_of(model, name):
                        raise ModelError(f"at the end of {to_seconds(self._changed_at[0]):.12g} s, {breach}")
        except MODEL_EXCEPTIONS as error:
            raise blame(node.path, tag, error)  # noqa: B904
        finally:
            state.pure = was_pure
            state.set_tag(present)
