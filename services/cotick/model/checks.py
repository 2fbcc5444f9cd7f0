"""Invariants and tolerances, and the comparison of two states.

Two states are compared leaf by leaf. A leaf's path is made of field names, keys and indices. If each record
in a collection has its own `name` or `id`, that replaces the index. An array of numbers is one leaf, and is
compared element by element.
"""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cache
from typing import Any, Final, NamedTuple, TypeAlias, TypeVar

from pydantic import BaseModel

from cotick.errors import ModelError
from cotick.model.declaration import marked
from cotick.values import SCALARS, Variant, plain
from cotick.values.arrays import is_array, numpy

Path: TypeAlias = tuple[str, ...]

EVERY_FIELD: Final = "*"
_IDENTIFIERS: Final = ("name", "id")

_Method = TypeVar("_Method", bound=Callable[[Any], bool])


def invariant(method: _Method) -> _Method:
    """Marks a model's method as a condition that must always return True.

    cotick checks it at the end of each instant in which the model acted, and fails the run if it is false.
    """
    method.is_invariant = True  # type: ignore[attr-defined]
    return method


@cache
def invariants_of(kind: type) -> tuple[str, ...]:
    return tuple(marked(kind, "is_invariant"))


@dataclasses.dataclass(frozen=True)
class Tolerance:
    """How far two numbers may differ. They agree if they are within either bound.

    With `absolute=math.inf`, any two values agree.
    """

    relative: float = 1e-9  # as a fraction of the larger number
    absolute: float = 1e-12  # for values near zero, where no relative bound is wide enough

    def __post_init__(self) -> None:
        if not (self.relative >= 0 and self.absolute >= 0):
            raise ModelError(f"a tolerance is zero or more, not {self}")

    def allows(self, one: Any, other: Any, scale: float | None = None) -> bool:
        """Whether two numbers agree. `relative` applies to `scale`, which by default is the larger number."""
        if one == other or (one != one and other != other) or self.absolute == math.inf:
            return True
        if not (is_finite_number(one) and is_finite_number(other)):
            return False
        scale = max(abs(one), abs(other)) if scale is None else scale
        return bool(abs(one - other) <= max(self.absolute, self.relative * scale))

    def first_beyond(self, one: Any, other: Any) -> tuple[int, ...] | None:
        """The first index at which two arrays of the same shape do not agree, or None."""
        np = numpy()
        with np.errstate(all="ignore"):
            agree = (one == other) | ((one != one) & (other != other)) | (self.absolute == math.inf)
            if agree.all():
                return None
            if one.dtype.kind in "iu" and one.dtype == other.dtype:
                # Unsigned, so that the difference neither overflows nor is rounded.
                gap = np.maximum(one, other).astype("u8") - np.minimum(one, other).astype("u8")
            else:
                gap = abs(one.astype(np.result_type(one, other, float)) - other)
            scale = np.maximum(abs(one * np.float64(1)), abs(other * np.float64(1)))
            agree |= np.isfinite(gap) & (gap <= np.maximum(self.absolute, self.relative * scale))
        return None if agree.all() else tuple(map(int, np.unravel_index(agree.argmin(), agree.shape)))


Tolerances: TypeAlias = Mapping[str, Tolerance | float]  # a bare number is relative


def tolerance_at(path: Path, declared: Tolerances) -> Tolerance | None:
    """The most specific tolerance for a leaf. Both `cars` and `cars.speed` cover `cars.car25.speed`."""
    covering = [name for name in declared if name == EVERY_FIELD or _covers(name.split("."), path)]
    if not covering:
        return None
    found = declared[max(covering, key=lambda name: (name != EVERY_FIELD, name.count(".")))]
    return found if isinstance(found, Tolerance) else Tolerance(found)


def _covers(names: list[str], path: Path) -> bool:
    steps = iter(path[1:])
    return path[:1] == (names[0],) and all(name in steps for name in names[1:])


def is_finite_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


class _Absent:
    def __repr__(self) -> str:
        return "absent"


ABSENT: Final = _Absent()


class Difference(NamedTuple):
    field: str
    one: Any
    other: Any


def first_difference(
    one: Mapping[Path, Any], other: Mapping[Path, Any], declared: Tolerances
) -> Difference | None:
    """Compares the `leaves` of two states, and returns the first pair that exceeds its tolerance."""
    for path in {**one, **other}:
        values = one.get(path, ABSENT), other.get(path, ABSENT)
        if is_array(values[0]) or is_array(values[1]):
            if difference := _array_difference(path, *values, tolerance_at(path, declared) or Tolerance()):
                return difference
        elif values[0] != values[1] and not (tolerance_at(path, declared) or Tolerance()).allows(*values):
            return Difference(".".join(path), *values)
    return None


def _array_difference(path: Path, one: Any, other: Any, tolerance: Tolerance) -> Difference | None:
    if tolerance.absolute == math.inf:
        return None
    if not (is_array(one) and is_array(other)):
        return Difference(".".join(path), one, other)
    if one.shape != other.shape:
        return Difference(".".join((*path, "shape")), one.shape, other.shape)
    if (index := tolerance.first_beyond(one, other)) is None:
        return None
    return Difference(".".join((*path, *map(str, index))), plain(one[index]), plain(other[index]))


def leaves(value: Any) -> dict[Path, Any]:
    return dict(_leaves(value, ()))


def first_loss(before: Any, after: Any, declared: Tolerances) -> Difference | None:
    """The first difference between two public states.

    Classes are compared too, because `Open(7)` and `Close(7)` have the same leaves.
    """
    return first_difference(leaves(before), leaves(after), declared) or first_difference(
        dict(_classes(before, ())), dict(_classes(after, ())), declared
    )


def _classes(value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if path and (dataclasses.is_dataclass(value) or isinstance(value, BaseModel | Enum)):
        yield path, type(value).__name__
    for name, part in (parts_of(value) or {}).items():
        if type(part) not in SCALARS:
            yield from _classes(part, (*path, name))


def _leaves(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if (parts := parts_of(value)) is not None:
        for name, part in parts.items():
            yield from _leaves(part, (*path, name))
    elif is_array(value) and value.ndim and value.dtype.kind in "biufc" and not hasattr(value, "mask"):
        yield path, value.copy()
    elif isinstance(value, Decimal | Fraction):
        yield path, float(value)
    elif isinstance(value, complex):
        yield from _leaves({"real": value.real, "imag": value.imag}, path)
    elif type(data := plain(value)) in SCALARS:
        yield path, data
    else:
        yield from _leaves(data, path)


def parts_of(value: Any) -> dict[str, Any] | None:
    """The items of a record or a collection, by name. None for any other value."""
    if type(value) in SCALARS or isinstance(value, str | bytes | Enum):
        return None
    if dataclasses.is_dataclass(value):
        kind = {"kind": value.kind} if isinstance(value, Variant) else {}
        return kind | {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, BaseModel):
        return dict(value)
    if is_array(value) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    if isinstance(value, Mapping):
        return {str(key): item for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if isinstance(value, Sequence):
        return by_identity(value) or {str(index): item for index, item in enumerate(value)}
    return None


def by_identity(items: Sequence[Any]) -> dict[str, Any] | None:
    """The records by their `name` or `id`, if each has its own."""
    for field in _IDENTIFIERS:
        keys = [item.get(field) if isinstance(item, dict) else getattr(item, field, None) for item in items]
        if all(type(key) in (str, int) for key in keys) and len(set(map(str, keys))) == len(items):
            return dict(zip(map(str, keys), items, strict=True))
    return None


def spelled(mode: Sequence[str]) -> str:
    return "+".join(mode)


class NotConservedError(ModelError):
    """A switch has changed the public state."""

    def __init__(self, old: tuple[str, ...], new: tuple[str, ...], difference: Difference) -> None:
        super().__init__(
            f"the switch from {spelled(old)} to {spelled(new)} changes {difference.field} "
            f"from {difference.one!r:.80} to {difference.other!r:.80}; "
            "fix `adopt` or `publish`, or allow it in the entity's `tolerances`"
        )
        self.old, self.new, self.difference = old, new, difference
