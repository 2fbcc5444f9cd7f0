"""An array in a condition, in the form that the record holds.

The record has only the summary of a large array. An operation that needs its values raises TypeError. So the
expectation is missed with that reason, and never passes because nothing could be read.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from cotick.values import plain, recorded
from cotick.values.arrays import LARGEST_RECORDED, array_part, items_of, load_array
from cotick_protocol.codec import number_restored


class SummaryOnlyError(TypeError):
    """The values of a large array are needed, and only its summary is there."""


class RecordedArray:
    def __init__(self, form: Mapping[str, Any]) -> None:
        self._form = form
        self._shape = list(form["shape"])

    def part(self, name: str) -> Any:
        """An element, a row, a field or a measure. None if there is none."""
        if name in ("shape", "size"):
            return self._shape if name == "shape" else math.prod(self._shape)
        if name in self._form and name != "values":
            return number_restored(self._form[name])
        part = array_part(self.array(), name)
        return RecordedArray(recorded(part)) if getattr(part, "ndim", 0) else plain(part)

    @property
    def has_values(self) -> bool:
        return "values" in self._form

    def known_numbers(self) -> list[Any]:
        """Its values, or else the mean of a large one."""
        return [self._form.get("values", self._form.get("mean"))]

    def array(self) -> Any:
        if not self.has_values:
            raise SummaryOnlyError(
                f"the record keeps only the shape, min, max and mean of an array of over {LARGEST_RECORDED} "
                "elements; publish or measure the number that is wanted"
            )
        try:
            return load_array(self._form)
        except ValueError as error:
            raise TypeError(str(error)) from None

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("an array of no dimensions has no length; write `.max` for its value")
        return int(self._shape[0])

    def __iter__(self) -> Iterator[Any]:
        yield from items_of(self.array().ravel())

    def __bool__(self) -> bool:
        raise TypeError("an array is neither true nor false; compare its min, max or mean")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, RecordedArray):
            if self._shape != other._shape:
                return False
            if "hash" in self._form and self._form["dtype"] == other._form["dtype"]:
                return bool(self._form["hash"] == other._form["hash"])
            other = items_of(other.array())
        if not isinstance(other, list) and other is not None:
            raise TypeError("an array is compared with a list; or compare its min, max or mean")
        return other is not None and bool(items_of(self.array()) == other)

    def __repr__(self) -> str:
        return repr(self._form.get("values", f"an array of shape {self._shape}")).strip("'")


def over_elements(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `min`, `max` or `sum`, so that a single array argument means all its elements."""

    def apply(*values: Any) -> Any:
        if len(values) == 1 and isinstance(values[0], RecordedArray) and values[0].part("size"):
            return values[0].part(function.__name__)
        return function(*values)

    return apply
