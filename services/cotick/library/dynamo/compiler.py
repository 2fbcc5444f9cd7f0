"""Turns a checked system into three Python functions over one list of numbers.

Invariant: no text of a listing reaches Python's compiler. The tree is built from numbers, from the
fixed names `v`, `given`, `start`, `compute` and `levels`, and from `f0`, `f1`... for our own functions.
A node's line number is an index into `sites`, which is how a fault finds its place in the listing.
"""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType
from typing import Any, Final, NamedTuple, TypeVar

from cotick.library.dynamo import ordering
from cotick.library.dynamo.faults import Place
from cotick.library.dynamo.functions import FUNCTIONS, ArgumentError, check_table
from cotick.library.dynamo.terms import DT, NOW, TIME, Apply, Key, System, Term, Use, addends, uses_in

FILE_NAME: Final = "<dynamo>"

_Node = TypeVar("_Node", bound=ast.AST)

_ARITHMETIC: Final = {"+": ast.Add(), "-": ast.Sub(), "*": ast.Mult(), "/": ast.Div()}
_COMPARISONS: Final = {
    "==": ast.Eq(),
    "!=": ast.NotEq(),
    "<": ast.Lt(),
    "<=": ast.LtE(),
    ">": ast.Gt(),
    ">=": ast.GtE(),
}
_LOAD, _STORE = ast.Load(), ast.Store()


class Site(NamedTuple):
    place: Place
    operation: str
    variable: str


@dataclass(frozen=True)
class Code:
    """`start(v, given)` sets the initial values, except in the slots that are `given`.

    `compute(v)` sets the auxiliaries and rates. `levels(v)` returns the levels one Euler step later.
    """

    module: CodeType
    functions: dict[str, str]  # DYNAMO's name for each `f0`, `f1`...
    sites: list[Site]
    slots: dict[Key, int]
    numbers: list[float]  # `v` before `start`
    level_slots: list[int]
    smooth_levels: int  # this many come first: they are integrals, which a method may take in smaller steps
    remembered: list[tuple[int, int]]  # the slots of a rate for KL and for JK
    order: list[Key]  # the order in which values are computed


def compile_system(system: System) -> Code:
    return _Compiler(system).code()


class _Compiler:
    def __init__(self, system: System) -> None:
        self.system = system
        self.slots = {key: slot for slot, key in enumerate(system.variables)}
        self.previous = {
            key: len(self.slots) + at for at, key in enumerate(ordering.remembered_rates(system))
        }
        self.functions: dict[str, str] = {}
        self.sites: list[Site] = []
        self.label = ""
        self.reads_previous = False

    def code(self) -> Code:
        variables, slots = self.system.variables, self.slots
        order = ordering.step_order(self.system)
        numbers = [0.0] * (len(slots) + len(self.previous))
        start = []
        for key in (first_order := ordering.initial_order(self.system)):
            if isinstance(term := ordering.first_value(variables[key]), float):
                numbers[slots[key]] = term
            else:
                start.append(self.first_assignment(key, term))
        levels = [
            key
            for key, variable in variables.items()
            if variable.kind == "L" and variable.formula is not None
        ]
        smooth = {key: None for key in levels if _is_integral(key, variables[key].formula)}
        levels = [*smooth, *(key for key in levels if key not in smooth)]
        new_levels = self.node(ast.List([self.formula(key) for key in levels], _LOAD))
        self.reads_previous = True
        compute = [self.assignment(key, self.formula(key)) for key in order]
        bodies: dict[str, list[ast.stmt]] = {
            "start": start,
            "compute": compute,
            "levels": [self.node(ast.Return(new_levels))],
        }
        module = ast.parse("def start(v, given): pass\ndef compute(v): pass\ndef levels(v): pass")
        for function in module.body:
            assert isinstance(function, ast.FunctionDef)
            function.body += bodies[function.name]
        return Code(
            compile(module, FILE_NAME, "exec"),
            {identifier: name for name, identifier in self.functions.items()},
            self.sites,
            slots,
            numbers,
            [slots[key] for key in levels],
            len(smooth),
            [(slots[key], slot) for key, slot in self.previous.items()],
            [*(key for key in first_order if variables[key].kind in ("L", "C")), *order],
        )

    def node(self, node: _Node, line: int = 0) -> _Node:
        vars(node).update(lineno=line, col_offset=0)
        return node

    def slot(self, slot: int, context: ast.expr_context = _LOAD) -> ast.expr:
        return self.node(ast.Subscript(self.name("v"), self.number(slot), context))

    def name(self, identifier: str) -> ast.expr:
        return self.node(ast.Name(identifier, _LOAD))

    def number(self, value: float) -> ast.expr:
        return self.node(ast.Constant(value))

    def assignment(self, key: Key, value: ast.expr) -> ast.stmt:
        return self.node(ast.Assign([self.slot(self.slots[key], _STORE)], value))

    def first_assignment(self, key: Key, term: Term) -> ast.stmt:
        self.label = self.system.variables[key].label
        is_free = self.node(ast.Compare(self.number(self.slots[key]), [ast.NotIn()], [self.name("given")]))
        return self.node(ast.If(is_free, [self.assignment(key, self.expression(term))], []))

    def formula(self, key: Key) -> ast.expr:
        variable = self.system.variables[key]
        assert variable.formula is not None
        self.label = variable.label
        return self.expression(variable.formula)

    def slot_of(self, use: Use) -> int:
        is_previous = self.reads_previous and ordering.is_previous(use, self.system)
        return (self.previous if is_previous else self.slots)[use.key]

    def site(self, term: Apply) -> int:
        self.sites.append(Site(term.place, term.function, self.label))
        return len(self.sites)

    def expression(self, term: Term) -> ast.expr:
        if isinstance(term, float):
            return self.number(term)
        if isinstance(term, Use):
            return self.slot(self.slot_of(term))
        function = term.function
        if function == ",":
            return self.values([self.slot_of(use) for use in uses_in(term)])
        parts = list(map(self.expression, term.arguments))
        if function in _ARITHMETIC:
            return self.node(ast.BinOp(parts[0], _ARITHMETIC[function], parts[1]), self.site(term))
        if function in _COMPARISONS:
            return self.choice(self.number(1.0), self.number(0.0), parts[0], function, parts[1])
        match function:
            case "NEGATIVE":
                return self.node(ast.UnaryOp(ast.USub(), parts[0]))
            case "CLIP" | "FIFGE":
                return self.choice(parts[0], parts[1], parts[2], ">=", parts[3])
            case "SWITCH" | "FIFZE":
                return self.choice(parts[0], parts[1], parts[2], "==", self.number(0.0))
            case "STEP":
                return self.choice(parts[0], self.number(0.0), self.slot(self.slots[NOW]), ">=", parts[1])
            case "RAMP":
                since = self.node(ast.BinOp(self.slot(self.slots[TIME]), ast.Sub(), parts[1]))
                rise = self.call("MAX", [self.number(0.0), since], 0)
                return self.node(ast.BinOp(parts[0], ast.Mult(), rise))
        site = self.site(term)
        if function == "TABLE":
            parts.append(self.number(site))
        if function.startswith("TAB") and not _is_checked(term):
            function = f"CHECKED {function}"
        return self.call("POWER" if function == "**" else function, parts, site)

    def call(self, function: str, arguments: list[ast.expr], site: int) -> ast.expr:
        identifier = self.functions.setdefault(function, f"f{len(self.functions)}")
        return self.node(ast.Call(self.name(identifier), arguments, []), site)

    def choice(
        self, chosen: ast.expr, other: ast.expr, left: ast.expr, comparison: str, right: ast.expr
    ) -> ast.expr:
        test = self.node(ast.Compare(left, [_COMPARISONS[comparison]], [right]))
        return self.node(ast.IfExp(test, chosen, other))

    def values(self, slots: list[int]) -> ast.expr:
        if slots != list(range(slots[0], slots[0] + len(slots))):
            return self.node(ast.List([self.slot(slot) for slot in slots], _LOAD))
        stretch = self.node(ast.Slice(self.number(slots[0]), self.number(slots[-1] + 1)))
        return self.node(ast.Subscript(self.name("v"), stretch, _LOAD))


def _ranges(arguments: tuple[Any, ...]) -> list[Any]:
    """The low, high and step of each axis, from a table function's arguments after the table."""
    return [argument for at, argument in enumerate(arguments) if at % 4]


def _is_checked(lookup: Apply) -> bool:
    """Checks a table's length now if its range is constant, and returns whether it did."""
    table, ranges = lookup.arguments[0], _ranges(lookup.arguments[1:])
    assert isinstance(table, Apply)
    if not all(isinstance(end, float) for end in ranges):
        return False
    try:
        check_table(lookup.function, len(table.arguments), *ranges)
    except ArgumentError as error:
        raise table.place.error(f"{next(uses_in(table)).key.name.partition('@')[0]}: {error}") from None
    return True


def _is_integral(key: Key, formula: Term | None) -> bool:
    """Whether a level is its own last value, plus terms in DT."""
    terms = addends(formula or 0.0)
    own = [sign for sign, term in terms if isinstance(term, Use) and term.key == key]
    flows = [term for _, term in terms if any(use.key == DT for use in uses_in(term))]
    return own == [1] and len(flows) == len(terms) - 1


def bind(code: Code, table: Callable[..., float]) -> dict[str, Any]:
    """The code's three functions, by name. `table` is TABLE, which takes its site too, for warnings."""

    def implementation(name: str) -> Any:
        plain = name.removeprefix("CHECKED ")
        function: Any = table if plain == "TABLE" else FUNCTIONS[plain].python

        def checked(values: list[float], *arguments: float) -> Any:
            check_table(plain, len(values), *_ranges(arguments))
            return function(values, *arguments)

        return function if name == plain else checked

    namespace = {identifier: implementation(name) for identifier, name in code.functions.items()}
    namespace["__builtins__"] = {}
    exec(code.module, namespace)
    return namespace
