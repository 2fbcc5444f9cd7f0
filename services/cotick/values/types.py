"""The declared type of a port, a field or a message's content."""

import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from pydantic import TypeAdapter

from cotick.values.annotations import is_assignable
from cotick.values.codec import SCALARS, too_deep
from cotick.values.conformity import Conform, conformer, exact_types
from cotick.values.copying import copied
from cotick.values.loading import adapter_for, check_declared, name_of, validated
from cotick.values.registries import content_types, current_scope
from cotick.values.shapes import Shape, annotation_of, is_of_fitting_shape, spelled

_Class = TypeVar("_Class", bound=type)

_meanings_of, _scope = content_types.meanings.get, current_scope.get


class ValueType:
    """Get one with `value_type`. It compiles what it needs at first use."""

    def __init__(self, annotation: Any) -> None:
        self.annotation = annotation
        self.name = name_of(annotation)
        self.scalars = SCALARS & exact_types(annotation)  # taken as they are
        self._is_checked = False

    @cached_property
    def adapter(self) -> TypeAdapter[Any]:
        return adapter_for(self.annotation)

    @cached_property
    def compiled(self) -> Conform:
        """`conform`, without its refusal of a value that is nested too deeply."""
        return conformer(self.annotation)

    def check_declared(self) -> None:
        """Raises ModelError if the annotation names a class, at any depth, whose values cannot be kept."""
        if not self._is_checked:
            check_declared(self.annotation)
            self._is_checked = True

    def conform(self, value: Any) -> Any:
        """Converts a model's value to this type, sharing nothing mutable. No constructor runs again."""
        try:
            return self.compiled(value)
        except RecursionError:
            raise too_deep(value) from None

    def load(self, data: Any) -> Any:
        """Makes a value from outside data. Constructors and validators run once."""
        return data if type(data) in self.scalars else validated(self.adapter, data, self.name)

    def feeds(self, target: "ValueType") -> bool:
        if isinstance(self, PlainType) or isinstance(target, PlainType):
            return is_of_fitting_shape(self.annotation, target.annotation)
        return self is target or is_assignable(self.annotation, target.annotation)


class PlainType(ValueType):
    """The type of values that travel as plain data. It connects to any type of the same shape."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(annotation_of(shape))
        self.name = spelled(shape)


_value_types: dict[tuple[Any, str], ValueType] = {}


def value_type(annotation: Any) -> ValueType:
    # `int | float` equals `float | int`, but validation can tell them apart; so the key has the spelling.
    key = (annotation, repr(annotation))
    if key not in _value_types:
        _value_types[key] = ValueType(annotation)
    return _value_types[key]


def message_type(name: str) -> Callable[[_Class], _Class]:
    """Declares a dataclass as the content of every `Message` of this type: `@message_type("order")`.

    `send` then checks the content, and content from outside the run is converted to the dataclass.
    """
    module = sys._getframe(1).f_globals.get("__name__", "")  # the class may be another module's

    def declare(content: _Class) -> _Class:
        content_types.declare(name, value_type(content), module)
        return content

    return declare


def message_content(type_name: str, content: Any) -> Any:
    """A private copy of what a model sends, checked if its message type is declared."""
    # This runs for every message, so `content_types.find` and `conform` are inlined.
    meanings = _meanings_of(type_name)
    if meanings is None or not (declared := meanings.get(_scope().files) or content_types.find(type_name)):
        return content if type(content) in SCALARS else copied(content)
    try:
        return declared.compiled(content)
    except RecursionError:
        raise too_deep(content) from None
