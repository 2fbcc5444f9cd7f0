"""A run's model once its arrays and macros are expanded: scalar variables, each with one formula."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final, NamedTuple, TypeAlias

from cotick.library.dynamo.faults import Place

SYSTEM_VARIABLES: Final = (
    *("DT", "LENGTH", "TIME", "PRTPER", "PLTPER"),
    *("METHOD", "DTMAX", "DTMIN", "EMAX", "EMIN"),
)
NOUNS: Final = {"L": "a level", "A": "an auxiliary", "R": "a rate", "S": "a supplementary", "C": "a constant"}


class Key(NamedTuple):
    name: str  # of a macro's own variable, with `@` and the number of the call
    indices: tuple[int, ...] = ()


TIME: Final = Key("TIME")
DT: Final = Key("DT")
NOW: Final = Key("@NOW")  # TIME+DT/2: whatever is scheduled up to then is due
LATE: Final = Key("@LATE")  # how long after the listing's first TIME this simulation begins


class Use(NamedTuple):
    key: Key
    subscript: str
    place: Place


class Apply(NamedTuple):
    function: str  # or an operator; "," makes a list of a table's values
    arguments: "tuple[Term, ...]"
    place: Place
    size: int  # as if written out: a macro's argument is shared among its uses
    depth: int


Term: TypeAlias = float | Use | Apply


@dataclass(slots=True)
class Variable:
    """A constant has only an initial value. A level without a formula keeps its value."""

    kind: str  # L, A, R, S or C; or, for a random number, "uniform" or "normal"
    place: Place
    label: str
    formula: Term | None = None
    initial: Term | None = None


class Train(NamedTuple):
    cars: list[Key]
    is_cyclic: bool
    shifts: Key  # not zero when a shift is due


class Delay(NamedTuple):
    """One call of a delay or a smooth."""

    function: str
    order: int
    time: Key  # the variable that holds its delay time
    place: Place


@dataclass
class System:
    variables: dict[Key, Variable] = field(default_factory=dict)
    trains: list[Train] = field(default_factory=list)
    delays: list[Delay] = field(default_factory=list)
    # Each mention of a variable, with the type of its card, and whether it is in a macro's argument.
    mentions: list[tuple[Use, str, bool]] = field(default_factory=list)


def apply(function: str, place: Place, *arguments: Term) -> Apply:
    size, depth = 1 + len(arguments), 0
    for argument in arguments:
        if isinstance(argument, Apply):
            size, depth = size + argument.size - 1, max(depth, argument.depth)
    return Apply(function, arguments, place, size, depth + 1)


def uses_in(term: Term | None) -> Iterator[Use]:
    unread = [term]
    while unread:
        if isinstance(term := unread.pop(), Use):
            yield term
        elif isinstance(term, Apply):
            unread += reversed(term.arguments)


def addends(term: Term) -> list[tuple[int, Term]]:
    """The terms of a sum, each with its sign."""
    found: list[tuple[int, Term]] = []
    while isinstance(term, Apply) and term.function in ("+", "-"):
        found.append((-1 if term.function == "-" else 1, term.arguments[1]))
        term = term.arguments[0]
    return [(1, term), *reversed(found)]
