"""Which equation defines each variable: FOR cards are unrolled, and later layers replace earlier ones."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Final, NamedTuple

from cotick.errors import suggestion
from cotick.library.dynamo.cards import Card
from cotick.library.dynamo.faults import MAX_VARIABLES, Place
from cotick.library.dynamo.syntax import Equation, Name, Node, Number, Operation, Range, Star, names_in
from cotick.library.dynamo.terms import Key, Term, Use

_TOO_MANY: Final = f"a run may have {MAX_VARIABLES:,} variables, counting each element of an array or table"


@dataclass(frozen=True)
class Scope:
    """What names mean in one call of a macro; by default, outside any."""

    own: Mapping[str, str] = field(default_factory=dict)  # the macro's variables, renamed for this call
    arguments: Mapping[str, Term] = field(default_factory=dict)
    depth: int = 0
    call: Place | None = None  # where faults are shown, if the macro is not the listing's own


class Definition(NamedTuple):
    kind: str
    equation: Equation
    value: Node | float
    scope: Scope
    indices: Mapping[str, int]  # the values of the FOR variables
    layer: int

    @property
    def place(self) -> Place:
        return self.scope.call or self.equation.card.place(self.equation.target.at)


class Declarations:
    def __init__(self) -> None:
        self.formulas: dict[Key, Definition] = {}
        self.constants: dict[Key, Definition] = {}
        self.initials: dict[Key, Definition] = {}
        self.trains: dict[str, Definition] = {}
        self.arrays: dict[str, dict[tuple[int, ...], None]] = {}
        self.numbers: dict[str, int] = {}  # the I cards, and the names of elements
        self.ranges: dict[str, range] = {}
        self._elements: dict[str, dict[int, str]] = {}  # by FOR variable
        self._labels: dict[tuple[str, int, int], str] = {}  # by array, dimension and index
        self._rows: dict[tuple[object, ...], dict[tuple[int, ...], list[Key]]] = {}
        self._declared = 0

    def __contains__(self, key: Key) -> bool:
        return key in self.formulas or key in self.constants or key in self.initials

    def add_number(self, equation: Equation) -> None:
        assert not isinstance(equation.value, list)
        self.numbers[equation.target.name] = self.index(equation.value, equation.card, {})

    def add_range(self, loop: Range) -> None:
        first, last = [self.index(end, loop.card, {}) for end in loop.bounds] or (1, len(loop.elements))
        place = loop.card.place(loop.variable.at)
        if not 0 <= last - first < MAX_VARIABLES:
            raise place.error(_TOO_MANY if last > first else f"there is no index from {first} up to {last}")
        span = self.ranges[loop.variable.name] = range(first, last + 1)
        if loop.elements and len(loop.elements) != len(span):
            raise place.error(f"there are {len(span)} indices, but {len(loop.elements)} names for them")
        self._elements[loop.variable.name] = {at: e.name for at, e in zip(span, loop.elements, strict=False)}
        for at, element in zip(span, loop.elements, strict=False):
            if self.numbers.setdefault(element.name, at) != at:
                raise loop.card.place(element.at).error(f"{element.name} stands for another index already")

    def add(self, equation: Equation, scope: Scope, layer: int) -> list[Key]:
        """Returns the variables that the equation defines."""
        kind = "R" if (equation.kind, equation.target.subscript) == ("A", "KL") else equation.kind
        keys = []
        for key, value, indices in self._unrolled(equation, scope, layer):
            self._define(key, Definition(kind, equation, value, scope, indices, layer))
            keys.append(key)
        return keys

    def count(self, variables: int, place: Place) -> None:
        self._declared += variables
        if self._declared > 2 * MAX_VARIABLES:  # each may have an initial value besides
            raise place.error(_TOO_MANY)

    def _define(self, key: Key, new: Definition) -> None:
        if new.kind == "B":
            self.trains[key.name] = new
            return
        home = {"C": self.constants, "N": self.initials}.get(new.kind, self.formulas)
        formula = self.formulas.get(key)
        is_level = new.kind == "L" or (new.kind == "C" and formula is not None and formula.kind == "L")
        rivals = [home]
        if new.kind == "C":
            rivals += [self.initials] if is_level else [self.initials, self.formulas]
        elif not is_level:
            rivals.append(self.constants)
        for rival in rivals:
            if (old := rival.pop(key, None)) and old.layer == new.layer:
                raise new.place.error(f"{self.label(key)} is defined twice; see also line {old.place.line}")
        home[key] = new
        if key.indices:
            elements = self.arrays.setdefault(key.name, {})
            if len(next(iter(elements), key.indices)) != len(key.indices):
                raise new.place.error(f"{key.name} has another number of indices elsewhere")
            elements[key.indices] = None

    def _unrolled(
        self, equation: Equation, scope: Scope, layer: int
    ) -> Iterator[tuple[Key, Node | float, dict[str, int]]]:
        card, target, value = equation.card, equation.target, equation.value
        place = scope.call or card.place(target.at)
        name, pattern = scope.own.get(target.name, target.name), list(target.arguments or ())
        if target.name in scope.arguments:  # as DELAYP defines its third argument
            if not isinstance(given := scope.arguments[target.name], Use):
                raise place.error(f"the argument {target.name} is given a value, so it must be a name")
            name, pattern = given.key.name, [Number(0, at) for at in given.key.indices]
        along = self._filled_dimension(pattern, place) if isinstance(value, list) else None
        fixed = [node for dimension, node in enumerate(pattern) if dimension != along]
        loops = list(dict.fromkeys(n.name for node in fixed for n in names_in(node) if n.name in self.ranges))
        values = len(value) if isinstance(value, list) else 1
        self.count(values * math.prod(len(self.ranges[loop]) for loop in loops), place)
        for combination in product(*(self.ranges[loop] for loop in loops)):
            indices = dict(zip(loops, combination, strict=True))
            index = [self.index(node, card, indices) for node in fixed]
            if along is None:
                assert not isinstance(value, list)
                self._note_labels(name, pattern, index)
                yield Key(name, tuple(index)), value, indices
                continue
            assert isinstance(value, list)
            first = self._first_index(pattern[along], card)
            keys = (Key(name, (*index[:along], at, *index[along:])) for at in range(first, 2**62))
            for number, key in zip(value, keys, strict=False):
                self._note_labels(name, pattern, key.indices)
                yield key, number, indices
            for key in keys:  # what is left of a longer table that this one replaces
                if key not in self.constants or self.constants[key].layer == layer:
                    break
                del self.constants[key], self.arrays[name][key.indices]

    def _filled_dimension(self, pattern: list[Node], place: Place) -> int:
        """The dimension that a table's values run along. A plain table has only one."""
        if not pattern:
            pattern.append(Star(0))
        stars = [at for at, node in enumerate(pattern) if isinstance(node, Star)]
        loops = [at for at, node in enumerate(pattern) if isinstance(node, Name) and node.name in self.ranges]
        if len(stars) > 1:
            raise place.error("a T card fills one dimension, so it has one *")
        return (stars or loops or [0])[0]

    def _first_index(self, node: Node, card: Card) -> int:
        if isinstance(node, Name) and node.name in self.ranges:
            return self.ranges[node.name].start
        return 1 if isinstance(node, Star) else self.index(node, card, {})

    def _note_labels(self, array: str, pattern: list[Node], index: list[int] | tuple[int, ...]) -> None:
        for dimension, (node, at) in enumerate(zip(pattern, index, strict=True)):
            if isinstance(node, Name) and (name := self._elements.get(node.name, {}).get(at)):
                self._labels[array, dimension, at] = name
            elif isinstance(node, Name) and self.numbers.get(node.name) == at:
                self._labels.setdefault((array, dimension, at), node.name)

    def label(self, key: Key) -> str:
        name = key.name.partition("@")[0] or key.name
        if not key.indices:
            return name
        if key.name in self.trains:
            return f"{name}*{key.indices[0]}"
        parts = (self._labels.get((key.name, *each), str(each[1])) for each in enumerate(key.indices))
        return f"{name}({','.join(parts)})"

    def index(self, node: Node, card: Card, indices: Mapping[str, int]) -> int:
        match node:
            case Number(_, value) if value == int(value) and abs(value) < 2**31:
                return int(value)
            case Name(_, name, "", None) if name in indices or name in self.numbers:
                return indices[name] if name in indices else self.numbers[name]
            case Name(_, name, "", None) if name in self.ranges:
                cause = f"{name} is a FOR variable, and the left side does not have it"
            case Name(_, name, "", None):
                constant = self.constants.get(Key(name))
                if constant and isinstance(constant.value, Number):
                    return self.index(constant.value, constant.equation.card, {})
                cause = f"{name} is not an index; {suggestion(name, [*self.ranges, *self.numbers])}"
            case Operation(_, "()", (inside,)):
                return self.index(inside, card, indices)
            case Operation(_, "+" | "-" as operator, (left, right)):
                offset = self.index(right, card, indices)
                return self.index(left, card, indices) + (offset if operator == "+" else -offset)
            case _:
                cause = "an index is a whole number, a FOR variable or an element's name, or a sum of these"
        raise card.place(node.at).error(cause)

    def elements(
        self, name: str, pattern: tuple[Node, ...] | None, card: Card, indices: Mapping[str, int]
    ) -> list[Key]:
        """The elements that `X`, `X(*)` or `X(*,2)` stands for, with the first index running fastest."""
        known = self.arrays[name]
        if pattern is not None and len(pattern) != len(next(iter(known))):
            at = pattern[0].at if pattern else 0
            raise card.place(at).error(f"{name} takes {len(next(iter(known)))} indices, not {len(pattern)}")
        wanted = {
            at: self.index(node, card, indices)
            for at, node in enumerate(pattern or ())
            if not isinstance(node, Star)
        }
        # All rows at once, since an equation with a FOR variable will ask for each.
        if (rows := self._rows.get((name, len(known), *wanted))) is None:
            rows = self._rows[name, len(known), *wanted] = {}
            for index in sorted(known, key=lambda index: index[::-1]):
                rows.setdefault(tuple(index[at] for at in wanted), []).append(Key(name, index))
        return list(rows.get(tuple(wanted.values()), ()))
