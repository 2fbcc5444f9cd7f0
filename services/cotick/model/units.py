"""Units of measure, and the conversion between two of them. pint is loaded only when two units differ."""

import math
import re
from collections.abc import Mapping
from functools import cache
from numbers import Number
from typing import Any, Final, NamedTuple, Self

from cotick.errors import ModelError
from cotick.values.arrays import is_array

_MORE_UNITS: Final = ("var = volt_ampere = VAr = VAR", "@alias ohm = Ohm", "Nm = newton * meter")
_SYMBOLS: Final = {
    "kilogram": "kg",
    "meter": "m",
    "second": "s",
    "ampere": "A",
    "kelvin": "K",
    "mole": "mol",
    "candela": "cd",
    "radian": "rad",
}


class InSI(NamedTuple):
    """A value in this unit is `value * factor + offset` in the base units."""

    factor: float
    offset: float
    exponents: Mapping[str, float]  # by symbol, such as kg or rad; none is zero


class DefinedUnit(str):
    """A unit that a file defines: `value * factor + offset` is in SI base units with these `exponents`.

    Use it as a port's `unit`. The definition is used only if pint does not know the name.
    """

    meaning: InSI

    def __new__(cls, name: str, factor: float, offset: float, exponents: Mapping[str, float]) -> Self:
        unit = super().__new__(cls, name)
        unit.meaning = InSI(factor, offset, {base: power for base, power in exponents.items() if power})
        return unit


class Conversion(NamedTuple):
    multiplier: float
    divisor: float  # 9 / 1000 is 0.009, and 9 * 0.001 is not
    offset: float

    def __call__(self, value: Any) -> Any:
        if is_array(value) or (isinstance(value, Number) and not isinstance(value, bool)):
            return value * self.multiplier / self.divisor + self.offset
        if type(value) in (tuple, list):
            return type(value)(self(item) for item in value)
        if type(value) is dict:
            return {key: self(item) for key, item in value.items()}
        if value is None:
            return None
        raise ModelError(f"only numbers, and arrays or collections of them, change unit; not {value!r:.80}")


def conversion(source: str, target: str) -> Conversion | None:
    """None if the number stays as it is, as it does when either end has no unit."""
    if not source or not target or source == target:
        return None
    given, wanted = _in_si(source), _in_si(target)
    # An angle counts as a dimension here, or 1 Hz would arrive as 1 rad/s.
    is_difference = "delta_" in source + target
    if given.exponents != wanted.exponents or (is_difference and (given.offset or wanted.offset)):
        raise ModelError(f"{source} cannot be converted to {target}")
    factor, inverse = _rounded(given.factor / wanted.factor), _rounded(wanted.factor / given.factor)
    offset = _rounded((given.offset - wanted.offset) / wanted.factor)
    if factor == 1 and not offset:
        return None
    return Conversion(1.0, inverse, offset) if inverse.is_integer() else Conversion(factor, 1.0, offset)


def _rounded(number: float) -> float:
    """Removes the rounding error of converting through SI, if the number is that close to a short decimal."""
    short = float(f"{number:.10g}")
    return short if math.isclose(short, number, rel_tol=1e-13) else number


def _in_si(unit: str) -> InSI:
    if meaning := _by_name(str(unit)) or getattr(unit, "meaning", None):
        return meaning
    raise ModelError(f"{unit!r} is not a unit that pint knows, such as 'kW', 'm/s**2' or 'degC'")


@cache
def _by_name(name: str) -> InSI | None:
    registry = _registry()
    # Modelica, and so most FMUs, write N.m and m/s2.
    powers = re.sub(r"(?<=[a-zA-Z])(-?\d+)\b", r"**\1", name)
    try:
        unit = registry.parse_units(re.sub(r"\.(?=[a-zA-Z])", "*", powers))
        zero, one, far = (registry.Quantity(number, unit).to_base_units() for number in (0.0, 1.0, 100.0))
    except Exception:  # pint's parser raises whatever a wrong text happens to cause
        return None
    factor = (far.magnitude - zero.magnitude) / 100 if zero.magnitude else one.magnitude
    if not math.isclose(zero.magnitude + factor, one.magnitude):
        raise ModelError(f"{name} is a logarithmic unit, which is not converted; give both ports that unit")
    exponents = {_SYMBOLS.get(base, base): power for base, power in one.unit_items()}
    return InSI(factor, zero.magnitude, exponents)


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry(on_redefinition="ignore")
    for definition in _MORE_UNITS:
        registry.define(definition)
    return registry
