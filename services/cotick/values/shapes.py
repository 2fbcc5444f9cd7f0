"""The types of plain data, which processes that share no classes can agree on.

A shape is the name of a scalar or `any`, a sequence of the one shape that all items have, or a dict of the
shapes of a structure's fields.
"""

from collections.abc import Sequence, Set
from types import NoneType
from typing import Any, Final, TypeAlias, get_args

from typing_extensions import TypedDict  # pydantic takes typing's only from Python 3.12

from cotick.errors import ModelError, suggestion
from cotick.values.annotations import class_of, field_types, is_union, unaliased
from cotick.values.registries import VariantBase

Shape: TypeAlias = Any

_SCALARS: Final = {"float": float, "int": int, "bool": bool, "str": str, "bytes": bytes}
_WIDENINGS: Final = {("int", "float"), ("bool", "int")}
_MAX_DEPTH: Final = 16


def annotation_of(shape: Shape, depth: int = 0) -> Any:
    """Raises ModelError if the shape is invalid."""
    if depth > _MAX_DEPTH:
        raise ModelError(f"a type is nested more than {_MAX_DEPTH} deep")
    match shape:
        case "any":
            return Any
        case str() if shape in _SCALARS:
            return _SCALARS[shape]
        case str():
            raise ModelError(f"{shape!r:.80} is not a type; {suggestion(shape, [*_SCALARS, 'any'])}")
        case [item]:
            return tuple[annotation_of(item, depth + 1), ...]  # type: ignore[misc]
        case dict() if shape and all(isinstance(name, str) for name in shape):
            fields = {name: annotation_of(part, depth + 1) for name, part in shape.items()}
            return TypedDict(spelled(shape), fields)  # type: ignore[operator]
    raise ModelError(
        f"{shape!r:.80} is not a type; write one such as float, [float] or {{x: float, y: float}}"
    )


def shape_of(annotation: Any, within: tuple[type, ...] = ()) -> Shape:
    """The shape of the annotation's values as plain data. It is `any` where no other shape is exact."""
    kind, annotation = class_of(annotation), unaliased(annotation)
    if hasattr(annotation, "__metadata__"):
        return shape_of(annotation.__origin__, within)
    if kind is None or annotation in within or len(within) >= _MAX_DEPTH or issubclass(kind, VariantBase):
        return "any"
    if scalar := next((base for base in kind.__mro__ if base in _SCALARS.values()), None):
        return scalar.__name__
    within = (*within, annotation)
    if issubclass(kind, Sequence | Set):
        items = [shape_of(item, within) for item in get_args(annotation) if item is not ...]
        return (items[0] if items and items.count(items[0]) == len(items) else "any",)
    fields = field_types(annotation) or {}
    return {name: shape_of(part, within) for name, part in fields.items()} or "any"


def fits(source: Shape, target: Shape) -> bool:
    match source, target:
        case ("any", _) | (_, "any"):
            return True
        case str(), str():
            return source == target or (source, target) in _WIDENINGS
        case [item], [wanted]:
            return fits(item, wanted)
        case dict(), dict():
            return source.keys() == target.keys() and all(fits(source[name], target[name]) for name in source)
    return False


def is_of_fitting_shape(source: Any, target: Any) -> bool:
    """Like `fits`, for two annotations. A union has no shape, so its options are compared."""
    source, target = unaliased(source), unaliased(target)
    if source is Any or target is Any:
        return True
    if is_union(source):
        return all(is_of_fitting_shape(option, target) for option in get_args(source))
    if is_union(target):
        return any(is_of_fitting_shape(source, option) for option in get_args(target))
    return NoneType not in (source, target) and fits(shape_of(source), shape_of(target))


def blank(shape: Shape) -> Any:
    """The zero or empty value of a shape."""
    if isinstance(shape, dict):
        return {name: blank(part) for name, part in shape.items()}
    return None if shape == "any" else _SCALARS[shape]() if isinstance(shape, str) else ()


def spelled(shape: Shape) -> str:
    """As a scenario file writes it."""
    if isinstance(shape, dict):
        return "{" + ", ".join(f"{name}: {spelled(part)}" for name, part in shape.items()) + "}"
    return shape if isinstance(shape, str) else f"[{spelled(shape[0])}]"
