"""One call of a model's method, between two looks at what that call must leave alone."""

import random
import sys
from collections.abc import Callable
from typing import Any, Final

from cotick.audit.ambient import numpy_position
from cotick.audit.interception import drained
from cotick.audit.model_code import ModelCode, code_of
from cotick.audit.state_snapshot import StateSnapshot, change, is_data
from cotick.errors import ModelError
from cotick.model.base import Model
from cotick.model.checks import ABSENT
from cotick.values import SCALARS

PURE: Final = ("output", "publish")
_MOST_VALUES: Final = 1000  # of one attribute; of a larger one, only the length is compared


class Inspection:
    """`effort` counts the values that it has looked at, and `fault` is what it has found."""

    def __init__(self, model: Model, method: str) -> None:
        self._model, self._is_pure = model, method in PURE
        self._code: ModelCode = code_of(type(model))  # type: ignore[arg-type]
        written = {"_cycle": "perceive, generate or act", "confluent": "transition"}.get(method)
        self._caller = (
            f"{type(model).__name__}'s {written}" if written else f"{type(model).__name__}.{method}"
        )
        self.effort = 0
        self.fault: ModelError | None = None

    def make(self, call: Callable[[], Any]) -> Any:
        before, streams, modules = self._look(), _global_streams(), len(sys.modules)
        result = drained(call())
        # A library that was imported just now may have drawn for its own ends.
        for name in (name for name, position in _global_streams().items() if position != streams[name]):
            if len(sys.modules) == modules:
                self.fault = ModelError(
                    f"{self._caller} uses the global stream of `{name}`, which all models in a process "
                    "share; draw from `self.random` or `self.rng`"
                )
        after = self._look()
        for place in before | after:
            self.fault = self.fault or self._fault_at(
                *place, before.get(place, ABSENT), after.get(place, ABSENT)
            )
        return result

    def _look(self) -> dict[tuple[str, str], Any]:
        snapshot = StateSnapshot(_MOST_VALUES)
        shared = self._code.shared().items()
        held = {place: snapshot.of_attribute(value) for place, value in shared if is_data(value)}
        if self._is_pure:
            own = snapshot.of_fields(self._model) | snapshot.of_other_attributes(self._model)
            held |= {("self", name): value for name, value in own.items()}
        self.effort += snapshot.size + len(shared)
        return held

    def _fault_at(self, holder: str, name: str, before: Any, after: Any) -> ModelError | None:
        is_field = holder == "self" and name in self._model._fields
        if not change(before, after) or (not is_field and self._is_harmless(name, before, after)):
            return None
        if holder == "self":
            return ModelError(
                f"{self._caller} changes self.{name}, but it may be called early or again, and so must "
                "change nothing; make the change in a transition such as `internal`"
            )
        return ModelError(
            f"{self._caller} changes {holder}.{name}, which each process has for itself and no checkpoint "
            "keeps, so the result would depend on placement and recovery; keep it in a field"
        )

    def _is_harmless(self, name: str, before: Any, after: Any) -> bool:
        """A log, a cache, or something that is loaded when it is first needed."""
        if not change(before, after) or self._code.is_only_written(name):
            return True
        if before is None or before is ABSENT:
            return type(after) not in SCALARS
        if not (isinstance(before, dict) and isinstance(after, dict)):
            return self._code.is_memo(name)
        if self._code.is_memo(name):
            return not any(change(before[key], after[key]) for key in before.keys() & after.keys())
        return before.keys() == after.keys() and all(
            self._is_harmless(key, before[key], after[key]) for key in before
        )


def _global_streams() -> dict[str, Any]:
    return {"random": random.getstate(), "numpy.random": numpy_position()}
