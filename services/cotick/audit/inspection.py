"""Checks that model code leaves shared state alone: around one call, and around a whole run."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, Final

from cotick.audit.interception import as_written, drained, is_pure
from cotick.audit.model_code import ModelCode, code_of
from cotick.audit.shared_state import (
    NOT_KEPT,
    SHARED_STREAM,
    Place,
    global_streams,
    is_harmless,
    shared_values,
)
from cotick.audit.state_snapshot import StateSnapshot, change
from cotick.errors import ModelError
from cotick.model.base import Model
from cotick.model.checks import ABSENT
from cotick.model.description import describe

# For each attribute. Above these sizes, only the length is compared.
_MOST_VALUES_IN_A_CALL: Final = 1000
_MOST_VALUES_IN_A_RUN: Final = 50_000


class CallInspection:
    """Inspects one call. `effort` counts the values that were compared, and `fault` is the finding."""

    def __init__(self, model: Model, method: str) -> None:
        self._model, self._is_pure = model, is_pure(model, method)
        self._code: ModelCode = code_of(type(model))  # type: ignore[arg-type]
        self._caller = as_written(model, method)
        self.effort = 0
        self.fault: ModelError | None = None

    def make(self, call: Callable[[], Any]) -> Any:
        before, streams, modules = self._look(), global_streams(), len(sys.modules)
        result = drained(call())
        # A library that this call imported may have drawn random numbers for itself.
        for name in (name for name, position in global_streams().items() if position != streams[name]):
            if len(sys.modules) == modules:
                self.fault = ModelError(f"{self._caller} uses the global stream of `{name}`, {SHARED_STREAM}")
        after = self._look()
        for place in before | after if before != after else ():
            self.fault = self.fault or self._fault_at(
                *place, before.get(place, ABSENT), after.get(place, ABSENT)
            )
        return result

    def _look(self) -> dict[Place, Any]:
        snapshot = StateSnapshot(_MOST_VALUES_IN_A_CALL)
        held = shared_values(self._code, snapshot)
        if self._is_pure:
            own = snapshot.of_fields(self._model) | snapshot.of_other_attributes(self._model)
            held |= {("self", name): value for name, value in own.items()}
        self.effort += snapshot.size + len(held)
        return held

    def _fault_at(self, holder: str, name: str, before: Any, after: Any) -> ModelError | None:
        is_field = holder == "self" and name in describe(type(self._model)).fields
        if not change(before, after) or (not is_field and is_harmless(self._code, name, before, after)):
            return None
        if holder == "self":
            return ModelError(
                f"{self._caller} changes self.{name}, but it may be called early or again, and so must "
                "change nothing; make the change in a transition such as `internal`"
            )
        return ModelError(f"{self._caller} changes {holder}.{name}, {NOT_KEPT}")


class RunInspection:
    """Finds changes that the sampled calls missed: rare ones, and those made by another class."""

    def __init__(self, model: Model) -> None:
        """Call this before the first instance of the model's class starts."""
        self._name = type(model).__name__
        self._code: ModelCode = code_of(type(model))  # type: ignore[arg-type]
        self._before = shared_values(self._code, StateSnapshot(_MOST_VALUES_IN_A_RUN))
        self._named = self._code.streams()  # first: it may import numpy.random, which would look like a draw
        self._streams = global_streams()

    def check(self, wrappers: Sequence[ModelCode]) -> None:
        """State that one of the `wrappers` can reach is exempt: such a model manages it itself."""
        for name, position in global_streams().items():
            has_drawn = position != self._streams[name] and name in self._named
            if has_drawn and not any(name in code.streams() for code in wrappers):
                raise ModelError(f"{self._name} has used the global stream of `{name}`, {SHARED_STREAM}")
        excused = {place for code in wrappers for place in code.shared()}
        for place, after in shared_values(self._code, StateSnapshot(_MOST_VALUES_IN_A_RUN)).items():
            before = self._before.get(place, ABSENT)
            if place not in excused and not is_harmless(self._code, place[1], before, after):
                raise ModelError(
                    f"the run has changed {'.'.join(place)}, which {self._name} reads, and {NOT_KEPT}"
                )
