"""Values without their classes: for devices, for hosts in other languages, and for the record."""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from random import Random
from types import SimpleNamespace
from typing import Any, Final

from pydantic import BaseModel, RootModel
from pydantic_core import PydanticSerializationError, to_jsonable_python

from cotick.errors import ModelError
from cotick.values import arrays
from cotick.values.codec import SCALARS, PerClass, registered, too_deep
from cotick.values.codecs import codecs
from cotick.values.pandas_times import has_nanoseconds, pandas_codec
from cotick.values.registries import VariantBase
from cotick_protocol.codec import to_json

_keeps_whole_arrays: Final = ContextVar("keeps_whole_arrays", default=False)


@contextmanager
def whole_arrays_kept(is_kept: bool = True) -> Iterator[None]:
    """Within this, `recorded` summarises no array. It is for a driver's questions, never for the record."""
    token = _keeps_whole_arrays.set(is_kept)
    try:
        yield
    finally:
        _keeps_whole_arrays.reset(token)


class _Flattener:
    def __init__(self, *, for_record: bool) -> None:
        self._for_record = for_record
        self._by_class = PerClass(self._compile)

    def flatten(self, value: Any) -> Any:
        if type(value) in SCALARS:
            return value
        try:
            return self._by_class[type(value)](value)
        except RecursionError:
            raise too_deep(value) from None

    def _compile(self, kind: Any) -> Callable[[Any], Any]:
        if kind in registered:
            return lambda value: self.flatten(registered[kind].split(value)[1][0])
        if issubclass(kind, tuple | list):
            return self._sequence
        if dataclasses.is_dataclass(kind):
            return self._dataclass(kind)
        if issubclass(kind, Mapping):
            return self._mapping
        if issubclass(kind, set | frozenset):
            return self._set
        if issubclass(kind, Enum):
            return lambda member: self.flatten(member.value)
        if arrays.is_array_subclass(kind):
            return lambda array: self.flatten(arrays.numpy().asarray(array))
        if pandas_codec(kind):
            return self._pandas_time
        if arrays.is_numpy(kind, "ndarray") and self._for_record:
            return self._array
        if arrays.is_numpy(kind, "ndarray", "generic"):
            return lambda value: self.flatten(arrays.items_of(value))
        return next((base for base in kind.__mro__ if base in SCALARS), self._other)

    def _sequence(self, value: Any) -> tuple[Any, ...]:
        by_class = self._by_class
        return tuple([item if type(item) in SCALARS else by_class[type(item)](item) for item in value])

    def _dataclass(self, kind: Any) -> Callable[[Any], Any]:
        """Generates a dict literal, which is twice as fast as a loop over the fields."""
        entries = ["'kind': value.kind"] if issubclass(kind, VariantBase) else []
        entries += [
            f"{field.name!r}: x if type(x := value.{field.name}) in SCALARS else by_class[type(x)](x)"
            for field in dataclasses.fields(kind)
        ]
        scope = {"SCALARS": SCALARS, "by_class": self._by_class}
        return eval(f"lambda value: {{{', '.join(entries)}}}", scope)  # type: ignore[no-any-return]

    def _mapping(self, value: Any) -> dict[Any, Any]:
        by_class = self._by_class
        return {
            key if type(key) in SCALARS else self._key(key): x if type(x) in SCALARS else by_class[type(x)](x)
            for key, x in value.items()
        }

    def _key(self, key: Any) -> Any:
        data = self.flatten(key)
        try:
            hash(data)
        except TypeError:
            if self._for_record:
                return to_json(data).decode()
            raise ModelError(
                f"{key!r:.80} cannot be a key; use numbers, text, enums or tuples of them"
            ) from None
        return data

    def _set(self, value: Any) -> tuple[Any, ...]:
        return _sorted(self._sequence(value))

    def _array(self, array: Any) -> dict[str, Any]:
        form = {"dtype": arrays.dtype_name(array.dtype), "shape": array.shape}
        if array.size <= arrays.LARGEST_RECORDED or _keeps_whole_arrays.get():
            items = array.astype("i8") if array.dtype.kind == "m" else array  # the dtype states the unit
            values = plain(array) if array.dtype.names else self.flatten(arrays.items_of(items))
            return form | {"values": values}
        if array.dtype.hasobject or hasattr(array, "mask"):
            return form | {"hash": arrays.short_hash(to_json(self.flatten(array.tolist())))}
        return form | arrays.statistics(array) | {"hash": arrays.content_hash(array)}

    def _pandas_time(self, value: Any) -> Any:
        if value != value:
            return None
        return value.isoformat() if has_nanoseconds(value) else to_jsonable_python(value)

    def _other(self, value: Any) -> Any:
        """As pydantic writes it, or else by its parts."""
        try:
            data = self.flatten(to_jsonable_python(value, fallback=self._parts, serialize_as_any=True))
        except (PydanticSerializationError, UnicodeError, TypeError):
            if isinstance(value, deque):
                return self._sequence(value)
            return self._mapping(dict(value)) if isinstance(value, BaseModel) else self._parts(value)
        return _with_sets_sorted(value, data)

    def _parts(self, value: Any) -> Any:
        if self._by_class[type(value)] != self._other:
            return self.flatten(value)
        header, parts = codecs[type(value)].split(value)
        if isinstance(value, SimpleNamespace):
            return self._mapping(vars(value))
        if isinstance(value, Random) and self._for_record:
            return arrays.short_hash(to_json(header))
        return self.flatten(header if not parts else parts if header is None else (header, *parts))


def _sorted(items: tuple[Any, ...]) -> tuple[Any, ...]:
    try:
        return tuple(sorted(items))
    except TypeError:
        return tuple(sorted(items, key=repr))


def _with_sets_sorted(value: Any, data: Any) -> Any:
    """`data` is pydantic's form of the value. It lists a set in an order that depends on the hash seed."""
    if type(data) in SCALARS:
        return data
    if isinstance(value, RootModel):
        return _with_sets_sorted(value.root, data)
    if isinstance(data, tuple):
        if not isinstance(value, tuple | list | deque | set | frozenset) or len(value) != len(data):
            return data
        items = tuple(map(_with_sets_sorted, value, data))
        return _sorted(items) if isinstance(value, set | frozenset) else items
    if isinstance(value, Mapping) and len(value) == len(data):
        return dict(zip(data, map(_with_sets_sorted, value.values(), data.values()), strict=True))
    fields = type(value).model_fields if isinstance(value, BaseModel) else {}
    names = {field.serialization_alias: name for name, field in fields.items()}
    return {
        key: _with_sets_sorted(getattr(value, names.get(key, str(key)), None), item)
        for key, item in data.items()
    }


plain: Final = _Flattener(for_record=False).flatten
"""A copy of a value that is made of scalars, tuples and dicts alone."""

recorded: Final = _Flattener(for_record=True).flatten
"""The same, except that an array states its dtype and shape, and a large one is summarised."""
