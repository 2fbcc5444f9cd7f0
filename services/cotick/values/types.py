"""Values, and the plain data that stands for them on the bus and in the record.

Invariant: whatever a model receives went through `plain` and back, or cannot be told from a value
that did. So no model can notice whether its sender shares its process.
"""

import dataclasses
import sys
from collections.abc import Callable, Mapping
from enum import Enum
from functools import cache, cached_property
from pathlib import Path
from types import GenericAlias, UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import PydanticSchemaGenerationError, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError, core_schema, to_jsonable_python

from cotick.errors import ModelError, suggestion
from cotick.values.exactness import SCALARS as SCALARS
from cotick.values.exactness import Test, exactness

_Class = TypeVar("_Class", bound=type)


def plain(value: Any) -> Any:
    """A copy of the value made of scalars, tuples and dicts alone."""
    kind: type = type(value)
    if kind in SCALARS:
        return value
    if isinstance(value, tuple | list):
        return tuple([item if type(item) in SCALARS else plain(item) for item in value])
    if (names := _field_names(kind)) is not None:
        data = {
            name: item if type(item := getattr(value, name)) in SCALARS else plain(item) for name in names
        }
        return {"kind": value.kind, **data} if isinstance(value, Variant) else data
    if isinstance(value, Mapping):
        return {key if type(key) in SCALARS else _plain_key(key): plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return _in_order([plain(item) for item in value])
    if isinstance(value, Enum):
        return plain(value.value)
    for base in kind.__mro__:
        if base in SCALARS:
            return base(value)
    try:
        return plain(to_jsonable_python(value))
    except PydanticSerializationError:
        raise ModelError(
            f"a value of type {kind.__name__} cannot be sent or saved; "
            "use numbers, text, tuples, dicts and dataclasses"
        ) from None


def _plain_key(key: Any) -> Any:
    data = plain(key)
    try:
        hash(data)
    except TypeError:
        raise ModelError(f"{key!r:.80} cannot be a key; use numbers, text, enums or tuples of them") from None
    return data


@cache
def _field_names(kind: type) -> tuple[str, ...] | None:
    return tuple(field.name for field in dataclasses.fields(kind)) if dataclasses.is_dataclass(kind) else None


def _in_order(items: list[Any]) -> tuple[Any, ...]:
    try:
        return tuple(sorted(items))
    except TypeError:
        return tuple(sorted(items, key=repr))


class ValueType:
    """The type of a port, a field or a message's content. Get one with `value_type`."""

    def __init__(self, annotation: Any) -> None:
        self.annotation = annotation
        self.name = (
            annotation.__name__ if isinstance(annotation, type) else str(annotation).replace("typing.", "")
        )
        options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
        self.scalars = frozenset(scalar for scalar in SCALARS if scalar in options)  # taken as they are
        self._adapter: TypeAdapter[Any] | None = None

    @cached_property
    def immutable(self) -> bool:
        # Not sooner: a dataclass may name classes that are defined after the port that carries it.
        return _is_immutable(self.annotation, seen=())

    @cached_property
    def is_exact(self) -> Test:
        return exactness(self.annotation)

    @property
    def adapter(self) -> TypeAdapter[Any]:
        if self._adapter is None:
            try:
                self._adapter = TypeAdapter(self.annotation)
            except PydanticSchemaGenerationError:
                raise ModelError(f"values of type {self.name} cannot be sent or saved") from None
        return self._adapter

    def load(self, data: Any) -> Any:
        """The value that some plain data stands for."""
        if type(data) is self.annotation and self.immutable:
            return data
        try:
            return self.adapter.validate_python(data)
        except ValidationError as error:
            first = error.errors()[0]
            where = "".join(f"{part}: " for part in first["loc"])
            raise ModelError(f"{data!r:.80} is not a valid {self.name} ({where}{first['msg']})") from None

    def conform(self, value: Any) -> Any:
        """The value as it would come off the bus."""
        if self.is_exact(value):
            return value
        loaded = self.load(plain(value))
        if type(loaded) is not type(value) and all(map(dataclasses.is_dataclass, (value, loaded))):
            raise ModelError(
                f"a {type(value).__name__} would arrive as a {type(loaded).__name__}; "
                "declare its own type, or derive both from Variant"
            )
        return loaded

    def feeds(self, target: "ValueType") -> bool:
        return self is target or _is_assignable(self.annotation, target.annotation)


_value_types: dict[tuple[Any, str], ValueType] = {}


def value_type(annotation: Any) -> ValueType:
    # `int | float` equals `float | int`, but validation can tell them apart; so the key has the spelling.
    key = (annotation, repr(annotation))
    if key not in _value_types:
        _value_types[key] = ValueType(annotation)
    return _value_types[key]


def _is_immutable(annotation: Any, seen: tuple[type, ...]) -> bool:
    origin = get_origin(annotation)
    if origin in (tuple, Union, UnionType):  # not frozenset, whose order depends on how it was filled
        return all(part is ... or _is_immutable(part, seen) for part in get_args(annotation))
    if origin is Literal or annotation in SCALARS or annotation in seen:
        return True
    # A variant's subclasses may have any fields.
    if isinstance(annotation, type) and issubclass(annotation, Variant):
        return False
    if not isinstance(annotation, type):
        return False
    is_frozen = dataclasses.is_dataclass(annotation) and annotation.__dataclass_params__.frozen  # type: ignore[attr-defined]
    is_named_tuple = issubclass(annotation, tuple) and bool(getattr(annotation, "__annotations__", None))
    return (is_frozen or is_named_tuple) and all(
        _is_immutable(hint, (*seen, annotation)) for hint in get_type_hints(annotation).values()
    )


def _is_assignable(source: Any, target: Any) -> bool:
    source, target = (
        get_args(side)[0] if get_origin(side) is Annotated else side for side in (source, target)
    )
    if source == target or source is Any or target in (Any, object):
        return True
    if get_origin(source) in (Union, UnionType):
        return all(_is_assignable(option, target) for option in get_args(source))
    if get_origin(source) is Literal:
        if get_origin(target) is Literal:
            return set(get_args(source)) <= set(get_args(target))
        return all(_is_assignable(type(option), target) for option in get_args(source))
    if get_origin(target) in (Union, UnionType):
        return any(_is_assignable(source, option) for option in get_args(target))
    source_class, target_class = get_origin(source) or source, get_origin(target) or target
    if not (isinstance(source_class, type) and isinstance(target_class, type)):
        return False
    if not (issubclass(source_class, target_class) or (source_class, target_class) == (int, float)):
        return False
    source_parts, target_parts = get_args(source), get_args(target)
    if not (source_parts and target_parts):
        return True
    if target_parts[-1] is ... or len(target_parts) == 1:
        return all(part is ... or _is_assignable(part, target_parts[0]) for part in source_parts)
    return len(source_parts) == len(target_parts) and all(map(_is_assignable, source_parts, target_parts))


@dataclasses.dataclass(frozen=True)
class Variant:
    """A frozen dataclass that is saved with the name of its class, so a field can hold any subclass.

    Rules are variants, and so is a strategy that a scenario may replace with the user's own:
    `driver: mine.py:Calm`, or with fields, `driver: {kind: mine.py:Calm, gap_s: 2}`.
    """

    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        """Give a `kind` if other programs read it, so that it does not depend on the file's name."""
        if "kind" in cls.__annotations__:
            raise ModelError(f"{cls.__name__} cannot have a field called 'kind': that names its class")
        # The file's name, not the module's: a script is `__main__` in only one of a run's processes.
        file = getattr(sys.modules.get(cls.__module__), "__file__", None)
        cls.kind = kind or f"{Path(file).stem if file else cls.__module__}.{cls.__name__}"
        _variants[cls.kind] = cls

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(cls._load)

    @classmethod
    def _load(cls, data: Any, info: core_schema.ValidationInfo) -> "Variant":
        if isinstance(data, cls):
            return data
        if not isinstance(data, str | Mapping):
            raise ValueError(f"expected the name of a {cls.__name__}, or its fields")
        fields = {"kind": data} if isinstance(data, str) else dict(data)
        chosen = cls._subclass(str(fields.pop("kind")), info.context) if "kind" in fields else cls
        known = _field_types(chosen)  # type: ignore[arg-type]
        for name in fields.keys() - known:
            raise ValueError(f"{chosen.__name__} has no field {name!r}; {suggestion(str(name), known)}")
        for name, item in fields.items():
            if type(item) not in known[name].scalars:
                fields[name] = _by_name(known[name]).validate_python({name: item}, context=info.context)[name]
        try:
            return chosen(**fields)
        except TypeError as error:
            raise ValueError(str(error)) from None

    @classmethod
    def _subclass(cls, name: str, find_class: Callable[[str], type] | None) -> "type[Variant]":
        """Only a scenario's reader passes `find_class`: a name that came off the bus imports nothing."""
        if name in _variants and issubclass(_variants[name], cls):
            return _variants[name]
        known = {kind: variant for kind, variant in _variants.items() if issubclass(variant, cls)}
        if ":" in name and find_class:
            matches = [find_class(name)]
        else:
            matches = [variant for kind, variant in known.items() if name in (kind, variant.__name__)]
        if len(matches) > 1:
            raise ValueError(f"several classes are called {name!r}; {suggestion('', known)}")
        if not matches:
            names = [variant.__name__ for variant in known.values()]
            raise ValueError(f"there is no {cls.__name__} called {name!r}; {suggestion(name, names)}")
        if not issubclass(matches[0], cls):
            raise ValueError(f"{name} is not a subclass of {cls.__name__}")
        return matches[0]


@cache
def _field_types(variant: type[Variant]) -> dict[str, ValueType]:
    hints = get_type_hints(variant, include_extras=True)
    return {field.name: value_type(hints[field.name]) for field in dataclasses.fields(variant)}


@cache
def _by_name(kind: ValueType) -> TypeAdapter[Any]:
    """Validates a value under a key, which is then part of any error's location."""
    return value_type(GenericAlias(dict, (str, kind.annotation))).adapter


_variants: dict[str, type[Variant]] = {}
_content_types: dict[str, ValueType] = {}


def message_type(name: str) -> Callable[[_Class], _Class]:
    """Declares a dataclass as the content of every Message of this type."""

    def declare(content: _Class) -> _Class:
        _content_types[name] = value_type(content)
        return content

    return declare


def message_content(type_name: str, content: Any) -> Any:
    """The content as it would come off the bus: plain data, or the dataclass declared for its type."""
    if declared := _content_types.get(type_name):
        return declared.conform(content)
    if type(content) in SCALARS:
        return content
    if dataclasses.is_dataclass(content):
        raise ModelError(f"to send a {type(content).__name__}, declare it with @message_type({type_name!r})")
    return plain(content)
