"""The textbook's rules (DYNAMO/C), which published listings break. `checks` has those for subscripts."""

import re
from collections.abc import Iterator

from cotick.errors import suggestion
from cotick.library.dynamo import functions
from cotick.library.dynamo.syntax import Equation, Name, Node, Number, Operation, names_in
from cotick.library.dynamo.terms import SYSTEM_VARIABLES, System

Breaches = Iterator[tuple[int, str]]  # where on the card, and what


def check_rules(layers: list[list[Equation]], system: System) -> None:
    kinds = {key.name: variable.kind for key, variable in system.variables.items()}
    computed = {equation.target.name for equation in layers[0] if equation.kind == "N"}
    for number, layer in enumerate(layers):
        for equation in layer:
            breaches = [*_of_the_name(equation), *_of_the_form(equation, kinds)]
            if number and (
                equation.kind == "N" or (equation.kind == "C" and equation.target.name in computed)
            ):
                breaches.append(
                    (0, "what an N card defines cannot change in a rerun; write N X=X0 and C X0=...")
                )
            for at, cause in breaches:
                raise equation.card.place(at).error(cause)


def _of_the_name(equation: Equation) -> Breaches:
    at, name, _, _ = equation.target
    if equation.card.type == "SPEC":
        if name not in SYSTEM_VARIABLES:
            yield at, f"SPEC sets only system variables, not {name}; {suggestion(name, SYSTEM_VARIABLES)}"
    elif name in SYSTEM_VARIABLES:
        yield at, f"{name} is a system variable, which only a SPEC card sets"
    elif name in functions.NAMES:
        yield at, f"{name} is a function, and cannot be a variable"
    elif not re.fullmatch("[A-Z][A-Z0-9]{0,5}", name):
        yield at, f"a name is a letter and up to five letters or digits; {name} is not"


def _of_the_form(equation: Equation, kinds: dict[str, str]) -> Breaches:
    card, kind, name, value = equation.card, equation.kind, equation.target.name, equation.value
    if other := re.search(r"\*\*|\^|<>|[≤≥≠]", card.text):
        yield other.start(), f"{other[0]} is not an operator; there are + - * / == != < <= > >="
    if card.type == "SPEC" and (other := re.search(r",|(?<=[0-9.])[ \t]+[A-Z]", card.text)):
        yield other.start(), "the items of a SPEC card are separated by / or ;"
    if kind == "C" and kinds.get(name) == "L" and not isinstance(value, list):
        yield equation.target.at, f"{name} is a level, which only an N card can start"
    if kind == "C" and not isinstance(value, Number | list):
        yield value.at, f"a {card.type} card gives a number; use an N card to compute one"
    for used in names_in(value):
        if used.name == "DT" and kind != "L":
            yield used.at, "DT may appear only in L equations"
        if kind == "R" and kinds.get(used.name) == "R":
            yield used.at, f"an R equation cannot use a rate, such as {used.name}"
    if kind == "L" and not isinstance(value, list):
        first, *others = _addends(value)
        if not (isinstance(first, Name) and first.name == name):
            yield card.text.index("=") + 1, f"the right side of an L equation begins with {name}.J"
        elif not any(kinds.get(used.name) == "R" for other in others[:1] for used in names_in(other)):
            yield others[0].at if others else first.at, "the second term of an L equation must contain a rate"


def _addends(node: Node) -> list[Node]:
    if isinstance(node, Operation) and node.operator in ("+", "-"):
        return [*_addends(node.operands[0]), node.operands[1]]
    return [node]
