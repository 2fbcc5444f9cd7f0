"""An FMU's variable: its type in Python, when it can be set, and which values fit it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Final

from cotick import ModelError
from cotick.errors import suggestion

# A value beyond these would wrap round on its way into C.
_INTEGERS: Final[dict[str, range]] = {
    "Integer": range(-(2**31), 2**31),
    **{f"Int{bits}": range(-(2 ** (bits - 1)), 2 ** (bits - 1)) for bits in (8, 16, 32, 64)},
    **{f"UInt{bits}": range(2**bits) for bits in (8, 16, 32, 64)},
}
_TYPES: Final[dict[str, type]] = {
    **dict.fromkeys(("Real", "Float32", "Float64"), float),
    **dict.fromkeys(_INTEGERS, int),
    "Boolean": bool,
    "String": str,
    "Binary": bytes,
}
_WANTED: Final[dict[type, str]] = {
    float: "a number",
    int: "a whole number",
    bool: "true or false",
    str: "a text",
    bytes: "bytes, or a text of hexadecimal digits",
}
_SINGLE_ERROR: Final = 2.0**-23
_SINGLE_LEAST: Final = 2.0**-149


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    reference: int
    type: str  # as in the names of FMI's getters and setters
    causality: str
    variability: str
    initial: str | None
    unit: str = ""
    is_alias: bool = False
    is_clocked: bool = False
    start: float | None = None  # its own start value, if that is one number
    least: float = -math.inf
    most: float = math.inf
    items: Mapping[str, int] = field(default_factory=dict)  # of an enumeration
    shape: tuple[int, ...] = ()
    sized_by: tuple[int | None, ...] = ()  # for each dimension, the reference of a structural parameter

    @property
    def annotation(self) -> Any:
        annotation: Any = _TYPES[self.type]
        for _ in self.shape:
            annotation = tuple[annotation, ...]
        return annotation

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_structural(self) -> bool:
        return self.causality == "structuralParameter"

    @property
    def takes_start_value(self) -> bool:
        return self.causality == "input" or (self.variability != "constant" and self.initial == "exact")

    @property
    def is_changeable(self) -> bool:
        """Whether it can be set between two steps."""
        return self.causality == "input" or (self.causality, self.variability) == ("parameter", "tunable")

    @property
    def role(self) -> str:
        if self.variability == "constant":
            return "a constant"
        if self.causality == "parameter":
            return f"a {self.variability} parameter"
        if self.is_structural:
            return "a structural parameter"
        if self.causality == "independent":
            return "the FMU's time"
        noun = "an output" if self.causality == "output" else "a variable"
        return noun if self.takes_start_value else f"{noun} that the FMU calculates"

    def fitted(self, value: Any) -> Any:
        """The value in this variable's type and shape."""
        return self._fitted(value, self.shape)

    def check_bounds(self, value: Any) -> None:
        for number in self.flat(value) if _TYPES[self.type] in (int, float) else ():
            if not self.least <= number <= self.most:
                raise ModelError(f"{self.name} must be from {self.least:g} to {self.most:g}, not {number}")

    def has_lost(self, given: Any, found: Any) -> bool:
        """Whether initialisation has dropped a start value. It may change a state, but not reset it."""
        if all(map(_is_same, self.flat(given), self.flat(found))):
            return False
        return self.causality in ("parameter", "structuralParameter", "input") or _is_same(self.start, found)

    def flat(self, value: Any) -> list[Any]:
        """Row by row, as FMI passes an array."""
        values = [value]
        for _ in self.shape:
            values = [item for row in values for item in row]
        return values

    def taken_from(self, flat: Iterator[Any], depth: int = 0) -> Any:
        if depth < len(self.shape):
            return tuple(self.taken_from(flat, depth + 1) for _ in range(self.shape[depth]))
        value, kind = next(flat), _TYPES[self.type]
        if kind is str and isinstance(value, bytes):  # FMPy decodes for FMI 3 alone
            return value.decode(errors="replace")
        return kind() if value is None else kind(value)

    def _fitted(self, value: Any, shape: tuple[int, ...]) -> Any:
        if hasattr(value, "tolist"):  # a numpy array or number
            value = value.tolist()
        if not shape:
            return self._scalar(value)
        if isinstance(value, str | bytes) or not isinstance(value, Sequence) or len(value) != shape[0]:
            raise ModelError(
                f"{self.name} is an array of {' by '.join(map(str, self.shape))}, not {value!r:.80}"
            )
        return tuple(self._fitted(item, shape[1:]) for item in value)

    def _scalar(self, given: Any) -> Any:
        kind = _TYPES[self.type]
        if self.items and isinstance(given, str):
            if given not in self.items:
                raise ModelError(f"{self.name} has no item {given!r:.80}; {suggestion(given, self.items)}")
            return self.items[given]
        value = _converted(given, kind)
        if value is None:
            raise ModelError(f"{self.name} takes {_WANTED[kind]}, not {given!r:.80}")
        if self.items and value not in self.items.values():
            known = ", ".join(f"{number} ({name})" for name, number in self.items.items())
            raise ModelError(f"{self.name} is one of {known:.200}, not {value}")
        span = _INTEGERS.get(self.type)
        if span is not None and value not in span:
            raise ModelError(f"{self.name} must be from {span[0]} to {span[-1]}, not {value}")
        return value


def _is_same(one: Any, other: Any) -> bool:
    """An FMU may keep a number in single precision, whatever its type says."""
    if isinstance(one, float) and isinstance(other, float):
        is_nan = math.isnan(one) and math.isnan(other)
        return is_nan or math.isclose(one, other, rel_tol=_SINGLE_ERROR, abs_tol=_SINGLE_LEAST)
    return bool(one == other)


def _converted(value: Any, kind: type) -> Any:
    """The value in this type, or None if the conversion would lose information."""
    try:
        if kind in (int, float) and isinstance(value, int | float) and not isinstance(value, bool):
            return kind(value) if kind is float or value == int(value) else None
        if kind is bytes and isinstance(value, str):
            return bytes.fromhex(value)
    except (ValueError, OverflowError):
        return None
    if isinstance(value, str) and "\0" in value:
        return None
    return value if type(value) is kind else None
