"""A small language of conditions on a run. It uses Python's syntax, but never runs the text as Python.

The text is parsed into a tree, and each allowed kind of node is compiled to a closure. A value that does not
exist yet is UNKNOWN, and so is whatever depends on it. Every comparison with a NaN is false, so a condition
notes when it has met one.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, Final, NamedTuple, Protocol, TypeAlias

from cotick.errors import suggestion
from cotick.model.checks import parts_of
from cotick.scenario.operators import ARITHMETIC, COMPARISONS, FUNCTIONS, OF_ANY_VALUE, branch_taken, listed
from cotick.scenario.queries import Names, Query, query_of, texts_in
from cotick.scenario.recorded_arrays import RecordedArray
from cotick.scenario.source import Where
from cotick.values.arrays import is_recorded_array
from cotick_protocol.codec import number_restored

MAX_CHARACTERS: Final = 500
UNKNOWN: Final[Any] = object()

_MESSAGE: Final = ("id", "sender", "receiver", "type", "content", "send_time", "valid_time", "transit_time")
# The kinds of record that a condition can ask for, and their fields besides `source`.
OCCURRENCES: Final = {
    "event": ("port", "value"),
    "message": _MESSAGE,
    "undeliverable": _MESSAGE,
    "resolution": ("old", "new"),
    "structure": ("change", "member", "model", "forward_to", "network", "from", "to"),
    "device": ("direction", "utc", "topic", "bytes", "value", "receipt", "wire_time"),
}
# The most arguments of each measure. A second argument is a condition: only the time when it holds counts.
OVER_TIME: Final = {"peak": 2, "least": 2, "mean": 2, "integral": 2, "time_in": 1}
_NUMERAL: Final = re.compile(r"-?(0|[1-9]\d{0,99})(/[1-9]\d{0,99}|(\.\d+)?(E[-+]\d+)?)", re.ASCII)
_WORDS: Final = {"true": True, "false": False, "null": None}


class Scene(Protocol):
    """A run at one tag."""

    def value(self, names: Names) -> Any: ...
    def records(self, kind: str) -> list[dict[str, Any]]: ...


class Mode(tuple[str, ...]):
    """A mode in a condition. `mode == "coarse+fine"` and `"fine" in mode` both work."""

    __slots__ = ()
    __hash__ = tuple.__hash__

    def __eq__(self, other: object) -> bool:
        names = other.split("+") if isinstance(other, str) else other
        return isinstance(names, list | tuple) and set(self) == set(names)

    def __repr__(self) -> str:
        return "+".join(self)


def part_at(value: Any, names: Names) -> Any:
    """A field of a list of records gives a list. Raises TypeError for values that the record lacks."""
    for name in names:
        if isinstance(value := _restored(value), RecordedArray):
            if (value := value.part(name)) is None:
                return UNKNOWN
        elif name in (parts := value if isinstance(value, dict) else parts_of(value) or {}):
            value = parts[name]
        elif parts and isinstance(value, list) and _is_index(name, len(value)):
            value = value[int(name)]
        elif parts and all(isinstance(item, dict) and name in item for item in parts.values()):
            value = [_restored(item[name]) for item in parts.values()]
        else:
            return UNKNOWN
    return _restored(value)


def _restored(value: Any) -> Any:
    return RecordedArray(value) if is_recorded_array(value) else number_restored(value)


def as_number(value: Any) -> Any:
    """Restores a Decimal, Fraction, infinity or NaN that the record holds as text. Others are unchanged."""
    if type(value) is list:
        return [*map(as_number, value)]
    if type(value) is not str or not _NUMERAL.fullmatch(value):
        return number_restored(value)
    return int(value) if value.lstrip("-").isdecimal() else float(Fraction(value) if "/" in value else value)


def _has_nan(value: Any) -> bool:
    """Also looks inside lists and arrays, because `max([1, nan])` is 1."""
    if isinstance(value, RecordedArray):
        return _has_nan(value.known_numbers())
    if type(value) is list:
        return any(_has_nan(_restored(item)) for item in value)
    return isinstance(value, float) and math.isnan(value)


def _is_quoted(node: ast.expr) -> bool:
    if isinstance(node, ast.List | ast.Tuple):
        return any(map(_is_quoted, node.elts))
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _is_index(name: str, length: int) -> bool:
    return name.removeprefix("-").isdecimal() and -length <= int(name) < length


_Term: TypeAlias = Callable[[Scene, Mapping[str, Any]], Any]  # also given the record that is asked about


class Measure(NamedTuple):
    """A call such as `peak(tank.litres)`. It has a value once the run has ended."""

    text: str
    function: str
    conditions: list["Condition"]  # the quantity, and perhaps when it counts


class Condition:
    def __init__(self, text: str, where: Where) -> None:
        self.text, self.where = " ".join(text.splitlines()).strip(), where
        self.names: dict[Names, None] = {}  # what it reads of the run
        self.kinds: set[str] = set()  # the records that it asks for
        self.modes: list[tuple[Names, str]] = []  # each `mode` that it compares with a text, and that text
        self.queries: list[Query] = []  # one for each call such as `event(...)`
        self.measures: list[Measure] = []
        self.branches: list[Any] = []  # the branch that each comparison took in the last evaluation
        self.met_nan = False  # in the last evaluation
        self.witnesses: dict[str, Any] = {}  # the values that the last evaluation read
        if len(self.text) > MAX_CHARACTERS:
            raise where.error(f"a condition has at most {MAX_CHARACTERS} characters")
        try:
            self._term = self._compile(ast.parse(self.text, mode="eval").body, "")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise where.error(
                f"cannot read {self.text!r:.80}; compare with == and <, join with `and` and `or`, "
                "put text in quotes, and give times as bare seconds"
            ) from None

    def __call__(self, scene: Scene) -> Any:
        """Raises TypeError or ArithmeticError if the values do not suit the operators."""
        self.witnesses, self.branches, self.met_nan = {}, [], False
        return self._term(scene, {})

    def _compile(self, node: ast.expr, kind: str) -> _Term:
        """`kind` is the kind of record within a call such as `event(...)`, if there is one."""
        match node:
            case ast.Constant(value=bool() | int() | float() | str() | None as constant):
                return lambda scene, record: constant
            case ast.Name(id=word) if word in _WORDS:
                return lambda scene, record: _WORDS[word]
            case ast.Name() | ast.Attribute() | ast.Subscript() | ast.Call(func=ast.Name(id="value")):
                return self._reading(self._names_in(node), kind)
            case ast.BoolOp(op=joint, values=parts):
                return _joined([self._compile(part, kind) for part in parts], isinstance(joint, ast.Or))
            case ast.UnaryOp(op=ast.Not() | ast.USub() as sign, operand=operand):
                return self._applying(
                    operator.not_ if isinstance(sign, ast.Not) else operator.neg, [operand], kind
                )
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in ARITHMETIC:
                operation = ARITHMETIC[type(sign)]  # `+` refuses a text, which `*` would repeat
                return self._applying(lambda one, other: operation(+one, +other), [left, right], kind)
            case ast.Compare(left=left, ops=signs, comparators=others) if set(map(type, signs)) <= {
                *COMPARISONS
            }:
                sides = [left, *others]
                self._note_modes(sides)
                pairs = zip(signs, sides, others, strict=False)
                return _joined(
                    [self._applying(COMPARISONS[type(s)], both, kind) for s, *both in pairs], False
                )
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return self._applying(listed, items, kind)
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return self._call(name, arguments, kind)
            case ast.Call(keywords=[_, *_]):
                raise self.where.error(f"compare with ==, not =, in {ast.unparse(node)!r:.80}")
        raise self.where.error(f"a condition cannot contain {ast.unparse(node)!r:.80}")

    def _names_in(self, node: ast.expr) -> Names:
        match node:
            case ast.Name(id=name):
                return (name,)
            case ast.Attribute(value=holder, attr=name):
                return (*self._names_in(holder), name)
            case ast.Subscript(value=holder, slice=ast.Constant(value=str() | int() as key)):
                return (*self._names_in(holder), str(key))
            case ast.Subscript(value=holder, slice=ast.UnaryOp(ast.USub(), ast.Constant(int() as back))):
                return (*self._names_in(holder), str(-back))
            case ast.Subscript(value=holder, slice=ast.Tuple(elts=[*earlier, last])):
                for index in earlier:
                    holder = ast.Subscript(holder, index)
                return self._names_in(ast.Subscript(holder, last))
            case ast.Call(func=ast.Name(id="value"), args=[ast.Constant(value=str() as path)], keywords=[]):
                return tuple(path.strip("/").replace("/", ".").split("."))
        raise self.where.error(f"{ast.unparse(node)!r:.80} is not a name, such as tank.litres")

    def _reading(self, names: Names, kind: str) -> _Term:
        if kind and names[0] in ("source", *OCCURRENCES[kind]):
            self.queries[-1].keys += [names] if names[1:] else []
            return lambda scene, record: self._checked(part_at(record, names), kind)
        self.names[names] = None
        label = ".".join(names)

        def read(scene: Scene, record: Mapping[str, Any]) -> Any:
            self.witnesses[label] = value = scene.value(names)
            return self._checked(value, kind)

        return read

    def _note_modes(self, sides: list[ast.expr]) -> None:
        texts = [text for side in sides for text in texts_in(side)]
        for side in sides:
            if isinstance(side, ast.Attribute) and side.attr == "mode":
                self.modes += [(self._names_in(side), text) for text in texts]

    def _checked(self, value: Any, kind: str) -> Any:
        """Within `event(...)` and the like a NaN is UNKNOWN, so that another test can rule the record out."""
        if isinstance(value, float) and math.isnan(value):
            self.met_nan = True
            return UNKNOWN if kind else value
        return value

    def _call(self, name: str, arguments: list[ast.expr], kind: str) -> _Term:
        if name in FUNCTIONS and arguments:
            return self._applying(FUNCTIONS[name], arguments, kind)
        if 0 < len(arguments) <= OVER_TIME.get(name, 0) and not kind:
            return self._measuring(name, arguments)
        if name not in OCCURRENCES:
            known = [*OCCURRENCES, *FUNCTIONS, *OVER_TIME, "value"]
            raise self.where.error(
                f"there is no function {name!r} with that many arguments; {suggestion(name, known)}"
            )
        if kind:
            raise self.where.error(f"{name}(...) cannot be used within {kind}(...)")
        self.kinds.add(name)
        self.queries.append(query := query_of(name, arguments))
        query.texts = [text for text in query.texts if text.field in ("source", *OCCURRENCES[name])]
        fits = _joined([self._compile(argument, name) for argument in arguments], False)

        def occurs(scene: Scene, record: Mapping[str, Any]) -> bool:
            found, met_nan = False, self.met_nan
            for one in scene.records(name):
                self.met_nan = False
                outcome = fits(scene, one)
                is_nan = self.met_nan and outcome is not False
                if is_nan or (outcome is True and not found):
                    self.witnesses[name] = {
                        key: one[key] for key in ("source", *OCCURRENCES[name]) if key in one
                    }
                found = found or outcome is True
                if met_nan := met_nan or is_nan:
                    break
            self.met_nan = met_nan
            return found

        return occurs

    def _measuring(self, function: str, arguments: list[ast.expr]) -> _Term:
        conditions = [Condition(ast.unparse(argument), self.where) for argument in arguments]
        text = f"{function}({', '.join(condition.text for condition in conditions)})"
        if any(condition.kinds or condition.measures for condition in conditions):
            raise self.where.error(
                f"{function}(...) takes fields, outputs or properties, not records or other measures"
            )
        self.measures.append(Measure(text, function, conditions))

        def read(scene: Scene, record: Mapping[str, Any]) -> Any:
            if isinstance(value := scene.value((text,)), str):
                raise TypeError(f"{text}: {value}")
            self.witnesses[text] = value
            return value

        return read

    def _applying(self, function: Callable[..., Any], operands: list[ast.expr], kind: str) -> _Term:
        terms = [self._compile(operand, kind) for operand in operands]
        takes_numbers = function not in OF_ANY_VALUE and not any(map(_is_quoted, operands))

        def apply(scene: Scene, record: Mapping[str, Any]) -> Any:
            values = [term(scene, record) for term in terms]
            # Compared with a text or a mapping's keys, a numeral stays text.
            if takes_numbers and not any(isinstance(v, str | dict) for v in as_number(values)):
                values = as_number(values)
            if takes_numbers and any(map(_has_nan, values)):
                self.met_nan = True
                if kind:
                    return UNKNOWN
            try:
                if any(value is UNKNOWN for value in values):
                    return UNKNOWN
                self.branches.append(branch_taken(function, values, result := function(*values)))
                return self._checked(result, kind)
            except (ValueError, ZeroDivisionError):  # the maximum of an empty list, or a division by zero
                return UNKNOWN

        return apply


def _joined(terms: list[_Term], decisive: bool) -> _Term:
    """Compiles `or` if `decisive` is True, and `and` if it is False."""

    def join(scene: Scene, record: Mapping[str, Any]) -> Any:
        outcome: Any = not decisive
        for term in terms:
            if (value := term(scene, record)) is UNKNOWN:
                outcome = UNKNOWN
            elif bool(value) is decisive:
                return decisive
        return outcome

    return join
