"""A card's statement as it was written. Each `at` is an offset in the card's text."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from cotick.library.dynamo.cards import Card


class Number(NamedTuple):
    at: int
    value: float


class Name(NamedTuple):
    """A variable, an element, a call, or a factor before a bracket: only the whole listing tells which."""

    at: int
    name: str
    subscript: str = ""
    arguments: "tuple[Node, ...] | None" = None


class Operation(NamedTuple):
    at: int
    operator: str  # or "()" for a pair of parentheses
    operands: "tuple[Node, ...]"


class Star(NamedTuple):
    """A `*`. As an index it means all indices. As the end of a scale it means an automatic end."""

    at: int


Node: TypeAlias = Number | Name | Operation | Star


@dataclass(frozen=True, eq=False)
class Equation:
    card: Card
    kind: str  # L, A, R, S, N, C, B or I; a table and a SPEC are constants
    target: Name
    value: Node | list[float]


class Range(NamedTuple):
    """A FOR card."""

    card: Card
    variable: Name
    bounds: tuple[Node, ...]  # none, if the elements' names say how many there are
    elements: tuple[Name, ...]


class Shown(NamedTuple):
    """An item of a PRINT or PLOT card."""

    variable: Name
    scale: tuple[Node, ...] | None


class Output(NamedTuple):
    card: Card
    groups: list[list[Shown]]  # on a PLOT card, each group shares a scale


class Macro(NamedTuple):
    card: Card
    name: str
    parameters: tuple[str, ...]
    equations: list[Equation]
    is_ours: bool  # built in, so its faults are reported at the call


def names_in(node: Node | list[float]) -> list[Name]:
    """From left to right."""
    found, unread = [], [node]
    while unread:
        match node := unread.pop():
            case Name():
                found.append(node)
                unread += reversed(node.arguments or ())
            case Operation():
                unread += reversed(node.operands)
    return found
