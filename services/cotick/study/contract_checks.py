"""Checks the models of a run against the rules of the formalism, and against their invariants.

Each method that the kernel calls is intercepted. The first calls of each method of a class are all inspected.
Later calls are inspected less and less often, so a long run costs little more than a short one.
"""

import functools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final

from cotick.audit.ambient import Tripwire
from cotick.audit.interception import SETTING_UP, Intercepted, Method, as_written, drained, is_pure
from cotick.audit.invariants import breach_of, described, invariants_at
from cotick.audit.state_snapshot import StateSnapshot, change, wraps_something
from cotick.kernel.entity_node import EntityNode
from cotick.kernel.failure import MODEL_EXCEPTIONS
from cotick.kernel.node import Node
from cotick.model.base import Model
from cotick.model.checks import Difference, spelled
from cotick.model.description import describe
from cotick.model.ports import Event
from cotick.simulation.observers import Observer
from cotick.simulation.simulation import Simulation
from cotick.study.findings import Check, Fault, Report, shown
from cotick_protocol.messages import Message

_ALLOWANCE: Final = 20_000  # values compared for one method of one class, before calls are skipped


@dataclass
class _Tally:
    calls: int = 0
    effort: int = 0
    next_inspected: int = 0


class ContractChecks(Observer):
    def __init__(self, simulation: Simulation, report: Report) -> None:
        """The simulation must have been built, and not started."""
        self._report = report
        self._tallies: dict[tuple[type, str], _Tally] = defaultdict(_Tally)
        self._touched: dict[Node, None] = {}
        simulation.observers.add(self)
        simulation.partition.intercept(self._intercept)

    @property
    def sampled(self) -> bool:
        return any(tally.effort > _ALLOWANCE for tally in self._tallies.values())

    def _intercept(self, node: Node, model: Model, hooks: object) -> Intercepted:
        return Intercepted(hooks, functools.partial(self._watched, node, model))

    def _watched(self, node: Node, model: Model, name: str, method: Method) -> Method:
        if name == "connect_resolutions":
            return method
        pure = is_pure(model, name)
        tally = self._tallies[type(model), name]

        def watched(*arguments: Any) -> Any:
            tally.calls += 1
            if not pure:
                self._touched[node] = None
            if tally.calls < tally.next_inspected:
                return drained(method(*arguments))
            return self._inspect(node, model, name, lambda: drained(method(*arguments)), pure)

        return watched

    def _inspect(self, node: Node, model: Model, name: str, call: Callable[[], Any], pure: bool) -> Any:
        before, size = self._snapshot(node, model, name, pure)
        tripwire = Tripwire(type(model).__module__.partition(".")[0], may_time_out=wraps_something(model))
        with tripwire:
            result = call()
        after, _ = self._snapshot(node, model, name, pure)
        method = as_written(model, name)
        if found := tripwire.found:
            self._add("outside influence", node, model, found.source, (), f"{method} {found.action}")
        elif changed := change(before, after):
            self._blame_change(node, model, method, changed, pure)
        elif name == "output" and (changed := change(_emitted(result), _emitted(drained(call())))):
            reason = f"{method} gives {shown(changed.one)}, and then {shown(changed.other)} when asked again"
            self._add("purity", node, model, changed.field.partition(".")[2], changed[1:], reason)
        tally = self._tallies[type(model), name]
        tally.effort += size + tripwire.events // 4
        tally.next_inspected = tally.calls + 1 + (tally.effort // _ALLOWANCE) ** 3
        return result

    def _snapshot(self, node: Node, model: Model, name: str, pure: bool) -> tuple[dict[str, Any], int]:
        """A snapshot of all that this call must not change, and its size."""
        snapshot = StateSnapshot()
        held = snapshot.of_shared(model)
        if name not in SETTING_UP:
            held |= snapshot.of_fields(model, only_final=not pure) | snapshot.of_other_attributes(model)
        if pure and node.entity:  # inside an entity, a network can change its members
            for part in node.walk():
                if part is not node:
                    held[part.path.removeprefix(f"{node.path}/")] = snapshot.of_fields(part.model)
        return held, snapshot.size

    def _blame_change(self, node: Node, model: Model, method: str, changed: Difference, pure: bool) -> None:
        field = changed.field
        action = f"{method} changes {field} from {shown(changed.one)} to {shown(changed.other)}"
        if pure:
            self._add("purity", node, model, field, changed[1:], f"{action}, and must change nothing")
        else:
            fault = (
                "is Final" if field.partition(".")[0] in describe(type(model)).fields else "is not a field"
            )
            self._add("hidden state", node, model, field, changed[1:], f"{action}, which {fault}")

    def on_instant(self) -> None:
        self.check_invariants()

    def check_invariants(self) -> None:
        """Checks the models that have changed, and the models that contain them."""
        due: dict[Node, None] = {}
        for touched in self._touched:
            node: Node | None = touched
            while node and node not in due:
                due[node], node = None, node.parent
        self._touched = {}
        for node in due:
            for model, name in invariants_at(node):
                try:
                    reason = breach_of(model, name)
                except MODEL_EXCEPTIONS as error:
                    reason = described(model, name, f"raises {type(error).__name__}: {error}")
                if reason:
                    self._add("invariant", node, model, name, (True, False), reason)

    def _add(
        self, check: Check, node: Node, model: Model, field: str, values: tuple[Any, ...], reason: str
    ) -> None:
        fault = Fault(check, node.path, modes_of(node), field, node.state.now, values, reason)
        self._report.add(fault, about=(type(model), field.partition(".")[0]))


def modes_of(node: Node) -> tuple[str, ...]:
    """The mode of the node's entity, in the form that a `Fault` takes."""
    entity = node if isinstance(node, EntityNode) else node.entity
    return (spelled(entity.mode()),) if entity else ()


def _emitted(outputs: Any) -> dict[str, Any]:
    emissions = [outputs] if isinstance(outputs, Event | Message) else outputs or ()
    return {
        str(index): StateSnapshot().of_value({one.port.name: one.value} if isinstance(one, Event) else one)
        for index, one in enumerate(emissions)
    }
