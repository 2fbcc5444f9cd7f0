"""Copies, compares and checks values by their own classes, whatever was declared for them."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import is_dataclass
from enum import Enum
from itertools import chain, islice
from math import inf
from operator import attrgetter, is_
from typing import Any, Final

from pydantic import BaseModel

from cotick.values.arrays import copy_array, is_array, is_numpy, load_array
from cotick.values.codec import SCALARS, PerClass, always, registered, too_deep
from cotick.values.codecs import codecs, compares_by_fields, optional_codecs, plain_fields
from cotick.values.names import directory

_LONG: Final = 8  # checking a shorter tuple again is as fast as caching it
# The cache is cleared when it has reached both of these limits.
_REMEMBERED: Final = 16
_REMEMBERED_ITEMS: Final = 100_000

are_scalars: Final = SCALARS.issuperset

# The long tuples that were recently found immutable, by id. Holding each keeps its id from being reused.
_long_tuples: dict[int, tuple[float, Any]] = {}
_remembered_items = 0.0


def _size_of_tuple(value: tuple[Any, ...]) -> float:
    if known := _long_tuples.get(id(value)):
        return known[0]
    size: float = 1
    for item in value:
        size += 1 if type(item) in SCALARS else _immutable_sizes[type(item)](item)
    if len(value) >= _LONG and size < inf:
        _remember(value, size)
    return size


def _remember(value: tuple[Any, ...], size: float) -> None:
    global _remembered_items
    if len(_long_tuples) >= _REMEMBERED and _remembered_items >= _REMEMBERED_ITEMS:
        _long_tuples.clear()
        _remembered_items = 0
    _long_tuples[id(value)] = size, value
    _remembered_items += size


def _sizer(kind: Any) -> Callable[[Any], float]:
    if kind is tuple:
        return _size_of_tuple
    if issubclass(kind, Enum):
        return lambda member: 1
    if not (codec := optional_codecs[kind]) or sharing_test(kind) is not always:
        return lambda value: inf
    if not (names := plain_fields(kind)):
        return lambda value: _size_of_tuple(tuple(codec.split(value)[1]))
    terms = " + ".join(f"(type(x := value.{name}) not in SCALARS and sizes[type(x)](x))" for name in names)
    scope = {"SCALARS": SCALARS, "sizes": _immutable_sizes}
    return eval(f"lambda value: {len(names)} + {terms}", scope)  # type: ignore[no-any-return]


_immutable_sizes: Final[PerClass[Callable[[Any], float]]] = PerClass(_sizer)


def immutable_size(value: Any) -> float:
    """The approximate number of items in a deeply immutable value. Infinity for any other value."""
    try:
        return 1 if type(value) in SCALARS else _immutable_sizes[type(value)](value)
    except RecursionError:
        raise too_deep(value) from None


def copied(value: Any) -> Any:
    """A copy that shares nothing mutable with the value. Deeply immutable parts are not copied."""
    if type(value) in SCALARS:
        return value
    try:
        return value if _immutable_sizes[type(value)](value) < inf else _copiers[type(value)](value)
    except RecursionError:
        raise too_deep(value) from None


def _copy_all(items: Any) -> list[Any]:
    sizes = _immutable_sizes
    return [x if type(x) in SCALARS or sizes[type(x)](x) < inf else _copiers[type(x)](x) for x in items]


def _copy_tuple(value: tuple[Any, ...]) -> tuple[Any, ...]:
    items = _copy_all(value)
    return value if all(map(is_, items, value)) else tuple(items)


def _copy_dict(value: dict[Any, Any]) -> dict[Any, Any]:
    if are_scalars(map(type, value)) and are_scalars(map(type, value.values())):
        return value.copy()
    return dict(zip(_copy_all(value), _copy_all(value.values()), strict=True))


def sharing_test(kind: Any) -> Callable[[Any], bool]:
    """A value that is compared by identity is shared only if every process has it as a constant."""
    is_frozen = codecs[kind].is_frozen
    if kind.__eq__ is not object.__eq__ or issubclass(kind, Enum) or kind.__module__ == "zoneinfo":
        return is_frozen

    directory.include(kind)

    def is_constant(value: Any) -> bool:
        directory.refresh()
        return is_frozen(value) and id(value) in directory.constants

    return is_constant


def _copier(kind: Any) -> Callable[[Any], Any]:
    split, join, is_shared = codecs[kind].split, codecs[kind].join, sharing_test(kind)

    def copy(value: Any) -> Any:
        header, parts = split(value)
        copies = _copy_all(parts)
        return value if is_shared(value) and all(map(is_, copies, parts)) else join(header, copies)

    if special := {tuple: _copy_tuple, list: _copy_all, dict: _copy_dict}.get(kind):
        return special
    if is_numpy(kind, "ndarray") and kind.__name__ == "ndarray":
        return lambda array: copy(array) if array.dtype.hasobject else copy_array(array)
    if is_shared is always and (issubclass(kind, Enum) or is_numpy(kind, "generic")):
        return lambda value: value
    return copy


_copiers: Final = PerClass(_copier)


def weight(value: Any) -> int:
    """The approximate number of items in the value. Raises ModelError if it cannot be saved."""
    try:
        return _weigh_all((value,)) - 1
    except RecursionError:
        raise too_deep(value) from None


def _weigh_all(items: Any) -> int:
    total: Any = 1
    for item in items:
        if (kind := type(item)) in SCALARS:
            total += 1
        elif (size := _immutable_sizes[kind](item)) < inf:
            total += size
        elif kind is list or kind is set:
            total += _weigh_all(item)
        else:
            total += _weigh_all(_parts(item))
    return total  # type: ignore[no-any-return]


def _parts(value: Any) -> Sequence[Any]:
    """The value's parts. An array of numbers has none, and is not split, because that would copy it."""
    codec = codecs[type(value)]
    return () if codec.load is load_array and not value.dtype.hasobject else codec.split(value)[1]


def check_newest(value: Any, count: int) -> None:
    """Raises ModelError if an item at either end of a collection cannot be saved.

    Nested collections are checked too, with a smaller `count`.
    """
    for part in _ends[type(value)](value, count):
        if type(part) not in SCALARS and id(part) not in _long_tuples:
            check_newest(part, count // 2 or 1)


def _ends_of(kind: Any) -> Callable[[Any, int], Iterable[Any]]:
    split = codecs[kind].split
    if len(names := plain_fields(kind)) > 1:
        read = attrgetter(*names)
        return lambda record, _: read(record)
    if kind not in registered:  # a registered class may be saved as something other than its attributes
        if is_dataclass(kind) or issubclass(kind, BaseModel):
            return lambda record, _: split(record)[1]
        if issubclass(kind, dict):
            return lambda mapping, count: chain.from_iterable(islice(reversed(mapping.items()), count))
        if issubclass(kind, list | tuple | deque):
            return lambda row, count: (row[0], *islice(reversed(row), count)) if len(row) > count else row
    return lambda value, _: ()


_ends: Final = PerClass(_ends_of)


def class_names(value: Any) -> Any:
    """The name of the value's class, and those of its parts. The recorded form leaves these out."""
    if type(value) in SCALARS:
        return type(value).__name__
    return type(value).__qualname__, *map(class_names, _parts(value))


def equal(one: Any, other: Any) -> bool:
    """Like `==`, except that a value always equals its copy. So NaN equals NaN."""
    if one is other:
        return True
    return _comparers[type(one)](one, other) if type(one) is type(other) else _equal_somehow(one, other)


def _comparer(kind: Any) -> Callable[[Any, Any], bool]:
    """For two values of one class."""
    if kind in SCALARS:
        return lambda one, other: one == other or (one != one and other != other)
    if kind is tuple:
        return lambda one, other: len(one) == len(other) and all(map(equal, one, other))
    if not ((names := plain_fields(kind)) and compares_by_fields(kind)):
        return _equal_somehow
    tests = (f"((x := one.{name}) is (y := other.{name}) or equal(x, y))" for name in names)
    return eval(f"lambda one, other: {' and '.join(tests)}", {"equal": equal})  # type: ignore[no-any-return]


_comparers: Final = PerClass(_comparer)


def _equal_somehow(one: Any, other: Any) -> bool:
    if is_array(one) or is_array(other):
        return is_array(one) and is_array(other) and _equal_arrays(one, other)
    try:
        if one == other:
            return True
    except (ValueError, TypeError, ArithmeticError):  # an array further in has no truth value
        pass
    if isinstance(one, float) or is_numpy(type(one), "number"):
        return bool(one != one and isinstance(other, type(one) | float) and other != other)
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(equal(item, other[key]) for key, item in one.items())
    return _alike(one, other, equal)


def _equal_arrays(one: Any, other: Any) -> bool:
    if one.shape != other.shape or one.dtype.names != other.dtype.names:
        return False
    if one.dtype.names:
        return all(_equal_arrays(one[name], other[name]) for name in one.dtype.names)
    if one.dtype.hasobject or other.dtype.hasobject or hasattr(one, "mask") or hasattr(other, "mask"):
        return all(map(equal, one.ravel().tolist(), other.ravel().tolist()))
    try:
        same = one == other
        return bool(same.all() or (same | ((one != one) & (other != other))).all())
    except (TypeError, AttributeError):  # their dtypes cannot be compared
        return False


def identical(one: Any, other: Any) -> bool:
    """Equal, and of the same class at every depth."""
    if type(one) in SCALARS:
        return type(one) is type(other) and equal(one, other)
    return one is other or _alike(one, other, identical)


def _alike(one: Any, other: Any, compare: Callable[[Any, Any], bool]) -> bool:
    if type(one) is not type(other) or not (codec := optional_codecs[type(one)]):
        return False
    (header, parts), (other_header, other_parts) = codec.split(one), codec.split(other)
    return header == other_header and len(parts) == len(other_parts) and all(map(compare, parts, other_parts))
