"""The operators and functions that a condition may use."""

import ast
import operator
from collections.abc import Callable
from typing import Any, Final

from cotick.scenario.recorded_arrays import RecordedArray, over_elements

FUNCTIONS: Final[dict[str, Callable[..., Any]]] = {
    "abs": abs, "len": len, "round": round, **{one.__name__: over_elements(one) for one in (max, min, sum)},
}  # fmt: skip
ARITHMETIC: Final[dict[type, Callable[[Any, Any], Any]]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
}  # fmt: skip
COMPARISONS: Final[dict[type, Callable[[Any, Any], Any]]] = {
    ast.Eq: operator.eq, ast.NotEq: lambda one, other: not operator.eq(one, other),
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.In: lambda one, other: one in other, ast.NotIn: lambda one, other: one not in other,
}  # fmt: skip


def listed(*values: Any) -> list[Any]:
    return list(values)


OF_ANY_VALUE: Final = (len, operator.not_, listed)


def branch_taken(function: Callable[..., Any], values: list[Any], result: Any) -> Any:
    """The branch that an operation took. While it stays the same, the result is smooth in the values."""
    if function is abs:
        return values[0] < 0
    if function in (FUNCTIONS["max"], FUNCTIONS["min"]):
        choices = values if values[1:] else values[0]
        if isinstance(choices, RecordedArray) and choices.has_values:
            choices = list(choices)
        return choices.index(result) if type(choices) is list and result in choices else None
    return result if function is round or type(result) is bool else None
