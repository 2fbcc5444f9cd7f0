"""A snapshot of all that a model holds, to tell afterwards what one call has changed."""

import dataclasses
import math
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cache
from itertools import count
from operator import length_hint
from random import Random
from types import ModuleType
from typing import Any, Final

from cotick.audit.ambient import is_installed
from cotick.model.base import Model, overrides
from cotick.model.checks import ABSENT, Difference, parts_of
from cotick.model.description import describe, is_declared
from cotick.values import SCALARS, plain
from cotick.values.arrays import LARGEST_RECORDED, content_hash, is_array
from cotick.values.codecs import optional_codecs

_FRAMEWORK: Final = (
    "cotick.model.",
    "cotick.scenario.",
    "cotick.values.",
    "typing",
    "builtins",
    "abc",
    "types",
)
_DEEPEST: Final = 50


def wraps_something(model: Model) -> bool:
    """Whether the model has declared that its fields are not its whole state."""
    return model.replay_only or overrides(model, Model, "saved_state")


class StateSnapshot:
    """Makes comparable copies of values. `size` counts the values that have been copied."""

    def __init__(self, most: float = math.inf) -> None:
        """It copies about `most` values of each attribute. Of a longer collection, it keeps the length."""
        self.size = 0
        self._most = self._end = most
        self._within: set[int] = set()

    def of_fields(self, model: Model, *, only_final: bool = False) -> dict[str, Any]:
        fields = describe(type(model)).fields
        names = (name for name, field in fields.items() if field.final or not only_final)
        return {name: self.of_attribute(getattr(model, name)) for name in names}

    def of_other_attributes(self, model: Model) -> dict[str, Any]:
        if wraps_something(model):
            return {}
        return {
            name: self.of_attribute(value)
            for name, value in vars(model).items()
            if not is_declared(model, name) and is_data(getattr(type(model), name, None))
        }

    def of_shared(self, model: Model) -> dict[str, Any]:
        """The data in the model's classes and their modules. A private dict or set counts as a cache."""
        return {
            f"{label}.{name}": self.of_value(value)
            for label, namespace in (() if wraps_something(model) else _namespaces(type(model)))  # type: ignore[arg-type]
            for name, value in vars(namespace).items()
            if not (name[0] == "_" and (name[:2] == "__" or isinstance(value, dict | set))) and is_data(value)
        }

    def of_attribute(self, value: Any) -> Any:
        if self._most < math.inf:  # each attribute has its own budget
            self._end, self._within = self.size + self._most, set()
        return self.of_value(value)

    def of_value(self, value: Any) -> Any:
        self.size += 1
        if type(value) in SCALARS or isinstance(value, Enum | Model):
            return value
        if isinstance(value, list | tuple | dict | set | frozenset | deque) and (
            self.size + len(value) > self._end
        ):
            return f"{len(value)} items"
        if is_array(value) and value.size > self._most * LARGEST_RECORDED:
            return f"an array of shape {value.shape}"
        if isinstance(value, Iterator):
            return repr(value) if isinstance(value, count) else length_hint(value)
        if isinstance(value, tuple | frozenset) or _is_frozen(value):
            with suppress(TypeError):
                hash(value)  # then nothing within it can change
                self.size += len(value) if isinstance(value, tuple) else 5
                return value
        if id(value) in self._within or len(self._within) > _DEEPEST:
            return None
        self._within.add(id(value))
        try:
            return self._copy_of_mutable(value)
        finally:
            # Other objects stay marked: a graph may have many paths to each.
            if isinstance(value, list | dict | tuple):
                self._within.remove(id(value))

    def _copy_of_mutable(self, value: Any) -> Any:
        if isinstance(value, Random):
            return f"a stream at {hash(value.getstate()[1]):x}"
        if isinstance(value, set):
            return frozenset(value)
        if is_array(value) and value.size > LARGEST_RECORDED and not value.dtype.hasobject:
            self.size += value.size // LARGEST_RECORDED
            return f"an array with the hash {content_hash(value)}"
        if hasattr(type(value), "tolist"):  # an array
            return self.of_value(value.tolist())
        parts = parts_of(value)
        if parts is None and optional_codecs[type(value)]:  # such as a date or a numpy generator
            return self.of_value(plain(value))
        if parts is None and _is_the_modellers(type(value)):  # type: ignore[arg-type]
            parts = getattr(value, "__dict__", None)
        return type(value) if parts is None else {name: self.of_value(part) for name, part in parts.items()}


def change(before: Any, after: Any, path: tuple[str, ...] = ()) -> Difference | None:
    """The first place where two snapshots, or two values, differ."""
    if before is after or before == after or (before != before and after != after):
        return None
    old, new = parts_of(before), parts_of(after)
    if old is None or new is None:
        return Difference(".".join(path), before, after)
    changes = (change(old.get(name, ABSENT), new.get(name, ABSENT), (*path, name)) for name in {**old, **new})
    return next(filter(None, changes), None)


def is_data(value: Any) -> bool:
    return not (callable(value) or isinstance(value, ModuleType) or hasattr(type(value), "__get__"))


def _is_frozen(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and value.__dataclass_params__.frozen  # type: ignore[union-attr]


@cache
def _is_the_modellers(kind: type) -> bool:
    return not is_installed(getattr(sys.modules.get(kind.__module__), "__file__", None) or "<none>")


@cache
def _namespaces(kind: type) -> list[tuple[str, object]]:
    classes = [base for base in kind.__mro__ if not base.__module__.startswith(_FRAMEWORK)]
    return [*((base.__name__, base) for base in classes), *_modules(classes)]


def _modules(classes: list[type]) -> Iterator[tuple[str, object]]:
    for name in dict.fromkeys(base.__module__ for base in classes):
        if name in sys.modules:
            yield name.rpartition(".")[2], sys.modules[name]
