"""From a card to its statement's tree."""

import math
import re
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any, Final

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from cotick.library.dynamo.blanks import NAME
from cotick.library.dynamo.cards import Card
from cotick.library.dynamo.faults import MAX_OPERATORS, MAX_PARENTHESES, MAX_VARIABLES
from cotick.library.dynamo.syntax import Equation, Name, Node, Number, Operation, Output, Range, Shown, Star

_GRAMMAR: Final = rf"""
    equation: reference "=" comparison
    table: reference [STAR] "=" signed (_separator signed)* _separator?
    range: reference "=" sum ("," sum)* [elements]
    elements: "=" reference ("," reference)*
    print: printed (_separator printed)* _separator?
    plot: curves ("/" curves)* "/"?
    one: reference

    ?comparison: sum | sum COMPARE sum -> binary
    ?sum: product | sum (PLUS | MINUS) product -> binary
    ?product: unary | product (STAR | SLASH) unary -> binary | product factor -> implied
    ?unary: factor | number | number POWER unary -> binary | (PLUS | MINUS) unary -> sign
    ?factor: primary | primary POWER unary -> binary
    ?primary: reference | OPEN comparison ")" -> group
    reference: NAME [CAR] [SUBSCRIPT] [arguments]
    arguments: OPEN (_argument ("," _argument)*)? ")"
    _argument: comparison | star
    star: STAR
    number: NUMBER
    signed: [PLUS | MINUS] NUMBER
    _separator: "/" | ","

    printed: arguments? shown | star
    curves: shown ("," shown)* ","?
    shown: reference "¤"? [arguments]

    NAME: /{NAME}/
    NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)(E[-+]?[0-9]+)?/
    SUBSCRIPT: /\.[ \t]*[A-Z][A-Z0-9]*/
    CAR: /§[0-9]{{1,9}}/
    COMPARE: /[<>!=] ?=|<>|[<>≤≥≠]/
    POWER: "**" | "^"
    STAR: "*"
    SLASH: "/"
    OPEN: "("
    PLUS: "+"
    MINUS: "-"
    %ignore /[ \t]+/
"""

KINDS: Final = {kind: kind for kind in "LARSNCBI"} | dict.fromkeys(("T", "TP", "CP", "SPEC"), "C")

_METHODS: Final = {"EULER": 1.0, "RK4": 2.0, "VARIABLE": 3.0}
_COMPARISONS: Final = {"<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "^": "**"}
_NEXT_ASSIGNMENT: Final = re.compile(
    rf"(?:[/,;]|(?<=[0-9.])[ \t])[ \t]*+(?={NAME}[ *]*(?:\([^()=]{{0,80}}\))? *=(?! ?=)|$)"
)
_CAR: Final = re.compile(rf"\b({NAME})\*(?=[0-9])")
_MISSING_OPERATOR: Final = re.compile(r"[A-Z0-9][ \t]+([A-Z$])")
_COLUMN: Final = re.compile(r"(?<![^/ ])[0-9]{1,2}\)|(?<=,)[0-9]{1,2}\)(?= ?[A-Z])")  # PRINT 1)A/2)B
_SYMBOL: Final = re.compile(r"= ?[^ ]")  # PLOT A=*
_MARKS: Final = re.compile(r"[-+*/^<>=!≤≥≠()]")


@v_args(inline=True)
class _Tree(Transformer[Token, Any]):
    def reference(self, name: Any, car: Token | None, subscript: Token | None, arguments: Any) -> Name:
        if car:
            arguments = (Number(name.start_pos, int(car[1:])), *(arguments or ()))
        return Name(name.start_pos, str(name), subscript[1:].strip() if subscript else "", arguments)

    def binary(self, left: Node, operator: Any, right: Node) -> Node:
        spelling = operator.replace(" ", "")
        return Operation(operator.start_pos, _COMPARISONS.get(spelling, spelling), (left, right))

    def implied(self, left: Node, right: Node) -> Node:
        return Operation(right.at, "*", (left, right))

    def sign(self, sign: Any, operand: Node) -> Node:
        if isinstance(operand, Number):
            return Number(sign.start_pos, -operand.value if sign == "-" else operand.value)
        return Operation(sign.start_pos, "NEGATIVE" if sign == "-" else "()", (operand,))

    def group(self, bracket: Any, inside: Node) -> Node:
        return Operation(bracket.start_pos, "()", (inside,))

    def number(self, text: Any) -> Number:
        if math.isinf(value := float(text)):
            raise _TooLargeError(text.start_pos)
        return Number(text.start_pos, value)

    def signed(self, sign: Token | None, text: Token) -> float:
        return -self.number(text).value if sign == "-" else self.number(text).value

    def star(self, star: Any) -> Star:
        return Star(star.start_pos)

    def arguments(self, _: Token, *arguments: Node) -> tuple[Node, ...]:
        return arguments

    def shown(self, variable: Name, scale: tuple[Node, ...] | None) -> Shown:
        return Shown(variable, scale)

    def printed(self, *parts: Any) -> list[Shown]:
        """Ignores columns, scale factors and gaps, which were for a line printer."""
        return [part for part in parts if isinstance(part, Shown)]

    def _listed(self, *parts: Any) -> list[Any]:
        return list(parts)

    equation = table = range = elements = print = plot = curves = one = _listed


class _TooLargeError(Exception):
    pass


@cache
def _parser() -> Lark:
    starts = ["equation", "table", "range", "print", "plot", "one"]
    return Lark(_GRAMMAR, parser="lalr", start=starts, transformer=_Tree())


def equations_of(card: Card, trains: Collection[str]) -> Iterator[Equation]:
    """A C or SPEC card may hold several."""
    kind, start = KINDS[card.type], 0
    ends = list(_NEXT_ASSIGNMENT.finditer(card.text)) if kind in "CNI" else []
    if kind == "N":
        ends = [end for end in ends if end.end() < len(card.text)]
    for end, following in [*(end.span() for end in ends), (len(card.text), 0)]:
        text = card.text[start:end]
        if not text and start:
            return
        if card.type in ("T", "TP") or (kind == "C" and _is_table(text)):
            yield _table(card, start, end)
        else:
            target, value = _parse(card, "equation", trains, start, end)
            if target.name == "METHOD" and isinstance(value, Name) and value.name in _METHODS:
                value = Number(value.at, _METHODS[value.name])
            yield Equation(card, kind, target, value)
        start = following


def _is_table(text: str) -> bool:
    """`C Y*=0/1`, `C Y(I)=0/1` and `C Y=0/1/4` are tables. `C Y=1/4` is a quarter."""
    target, _, value = text.partition("=")
    if target.rstrip().endswith("*") or "(*" in target or "*)" in target:
        return True
    return value.count("/") > ("(" not in target) and not value.strip("+-0123456789.E/ \t")


def _table(card: Card, start: int, end: int) -> Equation:
    if sum(card.text.count(separator, start, end) for separator in "/,") > MAX_VARIABLES:
        raise card.place(start).error(f"a table may have {MAX_VARIABLES:,} values")
    target, _, *values = _parse(card, "table", (), start, end)
    numbers = card.text.index("=", start)
    if "/" in card.text[numbers:end] and (comma := card.text.find(",", numbers, end)) >= 0:
        raise card.place(comma).error("this table has both / and , between its values; write 0.5, not 0,5")
    return Equation(card, "C", target, values)


def ranges_of(card: Card) -> Iterator[Range]:
    for part in re.finditer(r"[^/;]+|^$", card.text):
        variable, *bounds, elements = _parse(card, "range", (), *part.span())
        if elements is None and len(bounds) != 2:
            bounds, elements = [], bounds
        if len(bounds) not in (0, 2) or not all(isinstance(element, Name) for element in elements or ()):
            raise card.place(part.start()).error("write FOR I=1,3 or FOR I=1,3=YOUNG,ADULT,OLD")
        yield Range(card, variable, tuple(bounds), tuple(elements or ()))


def output_of(card: Card, trains: Collection[str]) -> Output:
    return Output(card, _parse(card, card.type.lower(), trains, 0, len(card.text)))


def name_of(card: Card, trains: Collection[str] = ()) -> Name:
    name: Name = _parse(card, "one", trains, 0, len(card.text))[0]
    return name


def _parse(card: Card, rule: str, trains: Collection[str], start: int, end: int) -> Any:
    # Only the B cards tell car 2 of the train V from V times 2.
    text = _CAR.sub(lambda car: f"{car[1]}§" if car[1] in trains else car[0], card.text[start:end])
    if rule == "print":
        text = _COLUMN.sub(lambda column: " " * len(column[0]), text)
    if rule == "plot":
        text = _SYMBOL.sub(lambda symbol: "¤".ljust(len(symbol[0])), text)
    _check_form(card, text.partition("=")[0] if rule == "table" else text, start, rule in ("print", "plot"))
    try:
        return _shifted(_parser().parse(text, rule), start)
    except UnexpectedCharacters as error:
        hint = "; a space must come before a comment" if not error.char.isascii() else ""
        raise card.place(start + (error.pos_in_stream or 0)).error(
            f"{error.char!r} cannot stand here{hint}"
        ) from None
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise card.place(end).error(_why_unfinished(text)) from None
        cause = (
            "a table holds numbers, not" if rule == "table" and "NUMBER" in error.expected else "unexpected"
        )
        raise card.place(start + (error.token.start_pos or 0)).error(
            f"{cause} {error.token.value!r:.40}"
        ) from None
    except _TooLargeError as error:
        raise card.place(start + error.args[0]).error("this number is too large") from None


def _shifted(tree: Any, by: int) -> Any:
    """Offsets in a part of a card become offsets in the card."""
    if not by or not isinstance(tree, tuple | list):
        return tree
    parts = [_shifted(part, by) for part in tree]
    if isinstance(tree, Node):
        return type(tree)(tree.at + by, *parts[1:])
    return type(tree)(parts)


def _check_form(card: Card, text: str, start: int, is_list: bool) -> None:
    """Refuses a statement that is over the limits, before anything recurses over it."""
    if gap := _MISSING_OPERATOR.search(text):
        raise card.place(start + gap.start(1)).error("an operator is missing before this name")
    depth = operators = 0
    for mark in _MARKS.finditer(text):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if is_list and depth <= 0:
            depth = operators = 0  # each item of a list counts by itself
        operators += mark[0] not in ")="
        if depth > MAX_PARENTHESES:
            raise card.place(start + mark.start()).error(f"more than {MAX_PARENTHESES} parentheses are open")
        if operators > MAX_OPERATORS:
            cause = f"an equation may have {MAX_OPERATORS} operators and parentheses; split it"
            raise card.place(start + mark.start()).error(cause)


def _why_unfinished(text: str) -> str:
    if text.count("(") > text.count(")"):
        return "a ')' is missing"
    return "the statement ends too soon" if text.strip() else "the card is empty"
