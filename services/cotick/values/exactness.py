"""Tells, without making the trip, that a value would come off the bus just as it went on."""

import dataclasses
from collections.abc import Callable
from operator import attrgetter, call
from types import NoneType, UnionType
from typing import Any, Final, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

SCALARS: Final = frozenset({NoneType, bool, int, float, str, bytes})

Test: TypeAlias = Callable[[Any], bool]


def _never(value: Any) -> bool:
    return False


def exactness(annotation: Any, within: tuple[type, ...] = ()) -> Test:
    """A test that only immutable values of precisely this type pass. It may fail some that are."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is None and isinstance(annotation, type):
        if annotation in SCALARS:
            return lambda value: type(value) is annotation
        return _never if annotation in within else _of_record(annotation, (*within, annotation))
    if origin is Literal and all(type(option) is str for option in parts):
        return lambda value: type(value) is str and value in parts
    # Of two kinds of record in a union, validation may choose the other.
    if origin in (Union, UnionType) and len(parts) == 2 and NoneType in parts:
        test = exactness(parts[parts[0] is NoneType], within)
        return lambda value: value is None or test(value)
    if origin is tuple and parts[1:] == (...,):
        test = exactness(parts[0], within)
        return lambda value: type(value) is tuple and all(map(test, value))
    return _never


def _of_record(kind: type, within: tuple[type, ...]) -> Test:
    if issubclass(kind, tuple):
        names = getattr(kind, "_fields", ())
    elif _is_plain_frozen_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]  # type: ignore[arg-type]
    else:
        return _never
    hints = get_type_hints(kind, include_extras=True)
    if len(names) < 2 or not hints.keys() >= set(names):
        return _never
    fields, types = attrgetter(*names), [hints[name] for name in names]
    if all(isinstance(hint, type) and hint in SCALARS for hint in types):
        return lambda value: type(value) is kind and list(map(type, fields(value))) == types
    tests = [exactness(hint, within) for hint in types]
    return lambda value: type(value) is kind and all(map(call, tests, fields(value)))


def _is_plain_frozen_dataclass(kind: type) -> bool:
    """One that validation would only construct, from the same fields."""
    own_ways = (
        "__post_init__",
        "__get_pydantic_core_schema__",
        "__pydantic_config__",
        "__pydantic_decorators__",
    )
    return (
        dataclasses.is_dataclass(kind)
        and kind.__dataclass_params__.frozen  # type: ignore[attr-defined]
        and kind.__dataclass_params__.init  # type: ignore[attr-defined]
        and all(field.init for field in dataclasses.fields(kind))
        and not any(hasattr(kind, name) for name in own_ways)
    )
