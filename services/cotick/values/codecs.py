"""Finds or compiles the codec of a class. Joining a value runs no user's constructor or validator."""

import dataclasses
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, Flag
from functools import cached_property
from operator import attrgetter
from pathlib import PurePath
from types import MemberDescriptorType
from typing import Any, Final, TypeVar

from pydantic import BaseModel

from cotick.errors import ModelError
from cotick.values.arrays import is_array_subclass, load_array, numpy, numpy_codec, public_name
from cotick.values.codec import (
    SCALARS,
    Codec,
    PerClass,
    UnkeepableError,
    always,
    full_name,
    never,
    registered,
)
from cotick.values.pandas_times import pandas_codec
from cotick.values.standard import STANDARD, of_text

_Value = TypeVar("_Value")

_TIMES: Final = (date, time, datetime, timedelta)
_IMMUTABLE_BASES: Final = (str, bytes, int, float, complex, Decimal, tuple, frozenset, *_TIMES)
# How to fill an instance of a subclass.
_MUTABLE_BASES: Final[dict[type, Callable[[Any, Any], Any]]] = {
    list: list.extend,
    set: set.update,
    dict: dict.update,
    Counter: dict.update,
    OrderedDict: OrderedDict.update,
    deque: lambda value, content: deque.__init__(value, content, content.maxlen),
    defaultdict: lambda value, content: defaultdict.__init__(value, content.default_factory, content),
}


def register_type(
    kind: type[_Value], to_data: Callable[[_Value], Any], from_data: Callable[[Any], _Value]
) -> None:
    """Lets cotick send and save the instances of a class. Call it before any model uses the class.

    `to_data` turns an instance into a value that cotick already supports. `from_data` makes an equal instance
    from that value. It also gets the value that a scenario file gives for the class.
    """
    if (
        not isinstance(kind, type)
        or kind in SCALARS
        or kind in STANDARD
        or public_name(kind) == "numpy:ndarray"
    ):
        raise ModelError(f"register_type takes a class that cotick cannot keep by itself, not {kind!r}")
    registered[kind] = Codec(
        lambda value: (None, [to_data(value)]), lambda _, parts: from_data(*parts), load=from_data
    )
    PerClass.forget(kind)


def _compile(kind: Any) -> Codec | None:
    if codec := registered.get(kind) or STANDARD.get(kind):
        return codec
    if not isinstance(kind.__module__, str):  # a function of an extension module
        return None
    if is_array_subclass(kind) and not hasattr(kind, "__del__"):
        return _subclass_codec(kind, numpy().ndarray)
    if public_name(kind):
        return numpy_codec(kind)
    if codec := pandas_codec(kind):
        return codec
    if kind in SCALARS or hasattr(kind, "__del__"):  # decoding must not be able to run a finaliser
        return None
    if issubclass(kind, Enum):
        return _enum_codec(kind)
    if issubclass(kind, BaseModel):
        return _pydantic_codec(kind)
    if hasattr(kind, "__dataclass_fields__"):
        return _dataclass_codec(kind) if _can_allocate(object, kind) else None
    if issubclass(kind, PurePath) or (kind.__module__.startswith("pydantic") and hasattr(kind, "scheme")):
        return of_text(kind)
    if kind.__module__.startswith("pydantic") and hasattr(kind, "get_secret_value"):
        return Codec(lambda secret: (None, [secret.get_secret_value()]), lambda _, p: kind(*p), always)
    if is_named_tuple(kind) and not kind.__dictoffset__:
        return Codec(lambda value: (None, value), lambda _, parts: _named_tuple(kind, parts), always)
    base = next((base for base in kind.__mro__ if base in _IMMUTABLE_BASES or base in _MUTABLE_BASES), None)
    return _subclass_codec(kind, base) if base and _can_allocate(base, kind) else None


def _required(kind: type) -> Codec:
    if codec := optional_codecs[kind]:
        return codec
    raise UnkeepableError(kind)


optional_codecs: Final = PerClass(_compile)
codecs: Final = PerClass(_required)


def is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


def _named_tuple(kind: Any, parts: list[Any]) -> Any:
    if len(parts) != len(kind._fields):
        raise ValueError(f"a {full_name(kind)} does not have {len(parts)} fields")
    return tuple.__new__(kind, parts)


def _can_allocate(base: Any, kind: type) -> bool:
    """False for an abstract class, and for a class with native state of its own."""
    try:
        base.__new__(kind, *(1, 1, 1) if issubclass(base, date) else ())
    except TypeError:
        return False
    return True


def _enum_codec(kind: Any) -> Codec:
    if issubclass(kind, Flag):
        return Codec(lambda flags: (flags.value, ()), lambda bits, _: kind(bits), always)
    return Codec(lambda member: (member.name, ()), lambda name, _: kind.__members__[name], always)


def _slots_of(kind: type) -> dict[str, MemberDescriptorType]:
    bases = (base for base in reversed(kind.__mro__) if "__slots__" in vars(base))
    members = (member for base in bases for member in vars(base).items())
    return {name: member for name, member in members if isinstance(member, MemberDescriptorType)}


def _caches_of(kind: type) -> frozenset[str]:
    members = (member for base in kind.__mro__ for member in vars(base).items())
    return frozenset({"__orig_class__", *(n for n, member in members if isinstance(member, cached_property))})


_slots: Final = PerClass(_slots_of)
_caches: Final = PerClass(_caches_of)


def attributes_of(value: Any) -> dict[str, Any]:
    """What an instance holds, in its slots and in its dictionary."""
    slots = {name: getattr(value, name) for name in _slots[type(value)] if hasattr(value, name)}
    return slots | getattr(value, "__dict__", {})


def set_attributes(value: Any, attributes: dict[str, Any]) -> None:
    """Bypasses `__setattr__` and properties, so that no code of the class runs."""
    slots = _slots[type(value)]
    for name, item in attributes.items():
        if name in slots:
            slots[name].__set__(value, item)
        else:
            vars(value)[name] = item


def _state_of(value: Any, attributes: dict[str, Any]) -> tuple[tuple[str, ...], list[Any]]:
    """The names and values of the attributes, without cached properties."""
    names = tuple([name for name in attributes if name not in _caches[type(value)]])
    return names, [attributes[name] for name in names]


def with_fields(record: Any, fields: Mapping[str, Any]) -> Any:
    """A copy with other field values. Unlike `dataclasses.replace`, it runs no constructor."""
    merged = object.__new__(kind := type(record))
    kept = {name: value for name, value in attributes_of(record).items() if name not in _caches[kind]}
    set_attributes(merged, kept | dict(fields))
    return merged


def _dataclass_codec(kind: Any) -> Codec:
    """The header is None if an instance holds only its fields. Otherwise it lists the attributes."""
    fields = tuple(field.name for field in dataclasses.fields(kind))
    has_slots = bool(_slots[kind]) or not kind.__dictoffset__
    read: Callable[[Any], dict[str, Any]] = attributes_of if has_slots else vars

    def split(value: Any) -> tuple[Any, Any]:
        attributes = read(value)
        return (None, [*attributes.values()]) if tuple(attributes) == fields else _state_of(value, attributes)

    if len(fields) > 1 and not kind.__dictoffset__ and tuple(_slots[kind]) == fields:
        split_slowly, read_fields = split, attrgetter(*fields)

        def split(value: Any) -> tuple[Any, Any]:
            try:
                return None, read_fields(value)
            except AttributeError:  # a field that its constructor has not set
                return split_slowly(value)

    def join(names: Any, parts: list[Any]) -> Any:
        value = object.__new__(kind)
        attributes = zip(fields if names is None else names, parts, strict=True)
        if has_slots:
            set_attributes(value, dict(attributes))
        else:
            vars(value).update(attributes)
        return value

    return Codec(split, join, always if kind.__dataclass_params__.frozen else never)


def plain_fields(kind: Any) -> list[str]:
    """The fields of a frozen record class whose instances hold nothing else. Empty for any other class.

    Most values are such records, and generated code for one is three times as fast as a loop.
    """
    if kind in registered:
        return []
    if is_named_tuple(kind) and not kind.__dictoffset__:
        return list(kind._fields)
    own = vars(kind).get("__dataclass_params__")
    if (
        own
        and own.frozen
        and own.init
        and not hasattr(kind, "__post_init__")
        and _is_generated(kind.__init__)
    ):
        fields = dataclasses.fields(kind)
        return [field.name for field in fields] if all(field.init for field in fields) else []
    return []


def compares_by_fields(kind: Any) -> bool:
    if is_named_tuple(kind):
        return bool(kind.__eq__ is tuple.__eq__)
    return _is_generated(vars(kind).get("__eq__")) and all(
        field.compare for field in dataclasses.fields(kind)
    )


def _is_generated(method: Any) -> bool:
    """Whether `dataclass` generated the method."""
    return getattr(getattr(method, "__code__", None), "co_filename", "") == "<string>"


def _pydantic_codec(kind: Any) -> Codec:
    def split(value: BaseModel) -> tuple[Any, list[Any]]:
        names, parts = _state_of(value, vars(value))
        given = tuple(sorted(value.model_fields_set))
        return (names, given), [value.__pydantic_extra__, value.__pydantic_private__, *parts]

    def join(header: Any, parts: list[Any]) -> Any:
        (names, given), (extra, private, *fields) = header, parts
        value = object.__new__(kind)
        vars(value).update(zip(names, fields, strict=True))
        own = {"fields_set": set(given), "extra": extra, "private": private}
        set_attributes(value, {f"__pydantic_{name}__": item for name, item in own.items()})
        return value

    return Codec(split, join, always if kind.model_config.get("frozen") else never)


def _subclass_codec(kind: Any, base: Any) -> Codec:
    """The first part is the value as the built-in type. The others are the instance's attributes."""

    allocate = base.__new__

    def split(value: Any) -> tuple[Any, list[Any]]:
        names, parts = _state_of(value, attributes_of(value))
        return names, [_as_base(base, value), *parts]

    def join(names: Any, parts: list[Any]) -> Any:
        if type(content := parts[0]) is not base:
            raise ValueError(f"a {full_name(kind)} is not made from a {type(content).__name__}")
        if base in _IMMUTABLE_BASES:
            value = allocate(kind, *_arguments(base, content))
        elif base in _MUTABLE_BASES:
            _MUTABLE_BASES[base](value := allocate(kind), content)
        else:
            value = content.view(kind)
        set_attributes(value, dict(zip(names, parts[1:], strict=True)))
        return value

    def is_frozen(value: Any) -> bool:
        return base in _IMMUTABLE_BASES and not attributes_of(value)

    if is_named_tuple(kind) or hasattr(kind, "__get_pydantic_core_schema__"):
        return Codec(split, join, is_frozen)
    if is_array_subclass(kind):
        return Codec(split, join, load=lambda data: load_array(data).view(kind))
    return Codec(split, join, is_frozen, getattr(kind, "fromisoformat", kind))


def _as_base(base: Any, value: Any) -> Any:
    if base in _IMMUTABLE_BASES:
        return base(*_arguments(base, value))
    if base in _MUTABLE_BASES:
        header, items = STANDARD[base].split(value)
        return STANDARD[base].join(header, [*items])
    return base.view(value, base)


def _arguments(base: Any, value: Any) -> Any:
    """The constructor's arguments for an immutable value, as its built-in type gives them to pickle."""
    if hasattr(base, "__getnewargs__"):
        return base.__getnewargs__(value)
    return (base.__reduce_ex__(value, 4) if base in (datetime, time) else base.__reduce__(value))[1]
