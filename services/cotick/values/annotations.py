"""Reads type annotations."""

import builtins
import dataclasses
import sys
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Final,
    Literal,
    NotRequired,
    Required,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import BaseModel

from cotick.values.arrays import is_numpy
from cotick.values.codec import registered
from cotick.values.codecs import is_named_tuple


def unaliased(annotation: Any) -> Any:
    """Strips the outer qualifiers and aliases. A type variable becomes its bound."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is None:
        return NoneType
    if origin in (Final, Required, NotRequired):
        return unaliased(arguments[0])
    if isinstance(annotation, TypeVar):
        return unaliased(annotation.__bound__ or Any)
    if hasattr(origin, "__value__"):
        return unaliased(origin.__value__[arguments])
    for alias_of in ("__supertype__", "__value__"):  # NewType, and the `type` statement
        if hasattr(annotation, alias_of):
            return unaliased(getattr(annotation, alias_of))
    return annotation


def is_union(annotation: Any) -> bool:
    return get_origin(annotation) in (Union, UnionType)


def class_of(annotation: Any) -> Any:
    """The class that an annotation's values are instances of, or None."""
    annotation = unaliased(annotation)
    if get_origin(annotation) is Annotated:
        return class_of(get_args(annotation)[0])
    kind = get_origin(annotation) or annotation
    if is_typed_dict(kind):
        return dict
    return kind if isinstance(kind, type) and kind not in (Any, UnionType) else None


def is_typed_dict(kind: Any) -> bool:
    return isinstance(kind, type) and hasattr(kind, "__required_keys__")


def field_types(annotation: Any) -> dict[str, Any] | None:
    """The field types of a dataclass, named tuple, typed dict or pydantic model. Undefined names are Any."""
    kind: Any = get_origin(annotation) or annotation
    if not isinstance(kind, type) or kind in registered:
        return None
    if issubclass(kind, BaseModel):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    elif is_named_tuple(kind) or is_typed_dict(kind):
        names = getattr(kind, "_fields", None) or list(kind.__annotations__)
    else:
        return None
    try:
        hints = get_type_hints(kind, include_extras=True)
    except NameError:
        hints = _resolved_hints(kind)
    bound = dict(zip(getattr(kind, "__parameters__", ()), get_args(annotation), strict=False))
    return {name: _substituted(hints.get(name, Any), bound) for name in names}


class _AnyName(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        return getattr(builtins, name, Any)


def _resolved_hints(kind: type) -> dict[str, Any]:
    names = _AnyName({**getattr(sys.modules.get(kind.__module__), "__dict__", {}), kind.__name__: kind})
    try:
        return get_type_hints(kind, {}, names, include_extras=True)
    except (NameError, TypeError, AttributeError):
        return {}


def _substituted(hint: Any, bound: dict[Any, Any]) -> Any:
    if isinstance(hint, TypeVar):
        return bound.get(hint, hint)
    variables = getattr(hint, "__parameters__", ()) if bound and get_origin(hint) else ()
    return hint[tuple(bound.get(variable, variable) for variable in variables)] if variables else hint


def array_dtype(annotation: Any) -> Any:
    """The scalar type of an `NDArray[...]`, or None."""
    scalars = [scalar for argument in get_args(annotation)[1:] for scalar in get_args(argument)]
    kind = get_origin(scalars[0]) or scalars[0] if scalars else None
    return kind if is_numpy(kind, "generic") else None


def classes_in(annotation: Any, seen: set[Any] | None = None) -> Iterator[type]:
    """Every class that an annotation names, also in the fields of those classes."""
    seen = set() if seen is None else seen
    annotation = unaliased(annotation)
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from classes_in(inner[0], seen)
        return
    kind = origin or annotation
    if class_of(annotation) and kind not in seen:
        seen.add(kind)
        yield kind
        inner = (*inner, *(field_types(kind) or {}).values())
    is_opaque = is_numpy(kind, "ndarray", "generic") or getattr(kind, "_is_protocol", False)
    if origin is not Literal and not is_opaque and kind not in registered:
        for part in inner:
            if not isinstance(part, list):
                yield from classes_in(part, seen)


def is_assignable(source: Any, target: Any) -> bool:
    source, target = (
        get_args(side)[0] if get_origin(side) is Annotated else side for side in (source, target)
    )
    if source == target or source is Any or target in (Any, object):
        return True
    if is_union(source):
        return all(is_assignable(option, target) for option in get_args(source))
    if get_origin(source) is Literal:
        if get_origin(target) is Literal:
            return set(get_args(source)) <= set(get_args(target))
        return all(is_assignable(type(option), target) for option in get_args(source))
    if is_union(target):
        return any(is_assignable(source, option) for option in get_args(target))
    source_class, target_class = get_origin(source) or source, get_origin(target) or target
    if not (isinstance(source_class, type) and isinstance(target_class, type)):
        return False
    if not (issubclass(source_class, target_class) or (source_class, target_class) == (int, float)):
        return False
    if is_numpy(source_class, "ndarray"):
        given, wanted = array_dtype(source), array_dtype(target)
        return not (given and wanted) or issubclass(given, wanted)
    source_parts, target_parts = get_args(source), get_args(target)
    if not (source_parts and target_parts):
        return True
    if target_parts[-1] is ... or len(target_parts) == 1:
        return all(part is ... or is_assignable(part, target_parts[0]) for part in source_parts)
    return len(source_parts) == len(target_parts) and all(map(is_assignable, source_parts, target_parts))
