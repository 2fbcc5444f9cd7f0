"""The checks of an ordinary run: invariants at the end of each instant, and the rest on a sample of calls.

The sample is the first calls of each class of model, and later ones at intervals that are counted in
transitions. So it does not depend on the machine's speed. A call outside it costs nothing.
"""

from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice
from typing import Any, Final

from cotick.audit.inspection import PURE, Inspection
from cotick.audit.interception import Intercepted, Method
from cotick.audit.state_snapshot import wraps_something
from cotick.audit.unyielded import refuse_unyielded
from cotick.errors import ModelError
from cotick.kernel.atomic_node import AtomicNode
from cotick.kernel.coupled_node import CoupledNode
from cotick.kernel.entity_node import EntityNode
from cotick.kernel.failure import MODEL_EXCEPTIONS, blame
from cotick.kernel.node import Node
from cotick.kernel.partition import Partition
from cotick.model.base import Model
from cotick.model.checks import invariants_of
from cotick.model.entity import Entity
from cotick_protocol.time import Tag, to_seconds

_INSPECTED: Final = (*PURE, "start", "internal", "external", "confluent", "select", "_cycle")
_FIRST_CALLS: Final = 12
_LATER_CALLS: Final = 3
_LEAST_EFFORT: Final = 50  # what an inspection costs besides, in values looked at
_TRANSITIONS_PER_EFFORT: Final = 100  # looking at a value costs about as much as the cheapest transition


def audited(partition: Partition) -> Partition:
    partition.state.auditor = Auditor(partition)
    partition.pending.audit_at = 0
    return partition


class Auditor:
    """It leaves the calls and the invariants to `verify` where that intercepts the run."""

    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self._met: set[type] = set()
        self._has_walked = self._has_invariants = False
        self._next_sample = 0
        self._changed: dict[Node, None] = {}  # in the instant of `_changed_at`
        self._changed_at = partition.state.tag

    def starting(self, node: Node) -> None:
        for model in _models_of(node):
            if type(model) not in self._met:
                self._met.add(type(model))
                refuse_unyielded(model)
                self._sample(node, _FIRST_CALLS)
                self._note_invariants(model)
        if self._has_invariants:
            self._note_changed((node,))

    def reaching(self, tag: Tag, *, is_end: bool = False) -> None:
        if not self._has_walked:
            self._has_walked = True
            for node in () if self._met else self._partition.root.walk():  # restored models have not started
                for model in _models_of(node) if node.local else ():
                    self._note_invariants(model)
            self._put_off(0)
        if self._changed and (is_end or tag[0] > self._changed_at[0]):
            self._check_invariants(tag)

    def stepping(self, entries: Collection[Any]) -> None:
        if self._has_invariants:
            self._note_changed(entries)
        transitions = self._partition.pending.transitions
        if transitions >= self._next_sample and entries:
            self._sample(next(islice(entries, transitions % len(entries), None)), _LATER_CALLS)
            self._put_off(0)

    def _put_off(self, effort: int) -> None:
        step = self._partition.pending
        self._next_sample = max(self._next_sample, step.transitions)
        self._next_sample += (_LEAST_EFFORT + effort) * _TRANSITIONS_PER_EFFORT
        step.audit_at = 0 if self._has_invariants or not self._has_walked else self._next_sample

    def _sample(self, node: Any, calls: int) -> None:
        """Stands between a node and its model for so many calls."""
        if not isinstance(node, AtomicNode | EntityNode) or node.hooks is not node.model:
            return
        if wraps_something(node.model) or self._partition.state.interceptors:
            return
        fault: ModelError | None = None

        def inspected(name: str, method: Method, *arguments: Any) -> Any:
            nonlocal calls, fault
            if fault:  # it was found in a promise that was then discarded
                raise fault
            inspection = Inspection(node.model, name)
            result = inspection.make(partial(method, *arguments))
            if fault := inspection.fault:
                raise fault
            self._put_off(inspection.effort)
            if (calls := calls - 1) <= 0:
                node.hooks = node.model
            return result

        node.hooks = Intercepted(
            node.model,
            lambda name, method: partial(inspected, name, method) if name in _INSPECTED else method,
        )

    def _note_invariants(self, model: Model) -> None:
        if invariants_of(type(model)) and not self._partition.state.interceptors:  # type: ignore[arg-type]
            self._has_invariants, self._partition.pending.audit_at = True, 0

    def _note_changed(self, entries: Collection[Any]) -> None:
        """With what holds them, as far up as is sure to run in the same process."""
        self._changed_at = self._partition.state.tag
        for node in entries:
            while isinstance(node, Node) and node not in self._changed:
                self._changed[node] = None
                node = None if node.placed else node.parent

    def _check_invariants(self, tag: Tag) -> None:
        """An instant is known to be over only when the next begins, so the clock is set back meanwhile."""
        state, changed, self._changed = self._partition.state, self._changed, {}
        present, was_pure, state.pure = state.tag, state.pure, True
        state.set_tag(self._changed_at)
        try:
            for node in changed:
                for model in _models_of(node) if node.alive and node.local else ():
                    _hold_to_invariants(model, to_seconds(self._changed_at[0]))
        except MODEL_EXCEPTIONS as error:
            raise blame(node.path, tag, error)  # noqa: B904
        finally:
            state.pure = was_pure
            state.set_tag(present)


def _models_of(node: Node) -> Iterator[Model]:
    yield node.model
    if isinstance(node, CoupledNode):
        yield node.network


def _hold_to_invariants(model: Model, time: float) -> None:
    for name in invariants_of(type(model)):  # type: ignore[arg-type]
        if not (outcome := getattr(model, name)()):
            state = model.public if isinstance(model, Entity) and model.public else model
            raise ModelError(
                f"the invariant {type(model).__name__}.{name} was {outcome!r} at the end of {time:.12g} s, "
                f"with {state!r:.300}"
            )
