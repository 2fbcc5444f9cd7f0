"""Every name is defined, and every time subscript names a value that exists by then."""

from collections.abc import Callable, Iterable
from typing import Final

from cotick.errors import suggestion
from cotick.library.dynamo.faults import Place
from cotick.library.dynamo.syntax import Equation
from cotick.library.dynamo.terms import NOUNS, SYSTEM_VARIABLES, System, Use

Lapse = Callable[[Place, str], None]  # reports a breach of the rules whose meaning is still clear

_DEFINED_AS: Final = {"L": "K", "A": "K", "S": "K", "R": "KL"}

# (type of the card, kind of the variable): the right subscript, and the others that can mean only one thing.
_READ_AS: Final = {
    ("L", "L"): ("J", ()),
    ("L", "A"): ("J", ("K", "JK")),
    ("L", "R"): ("JK", ("J",)),
    **{(card, kind): ("K", ()) for card in "ARS" for kind in "LA"},
    **{(card, "R"): ("JK", ("KL",)) for card in "ARS"},
}
_SUBSCRIPTS: Final = ("J", "K", "JK", "KL")


def check_targets(equations: Iterable[Equation], lapse: Lapse, *, strict: bool) -> None:
    for equation in equations:
        kind, (at, name, written, _) = equation.kind, equation.target
        right = _DEFINED_AS.get(kind, "")
        if written == right or not (written or strict):
            continue
        place = equation.card.place(at)
        spellings = f"{_spelled(name, right)}, not {_spelled(name, written)}"
        cause = f"wrong subscript: {equation.card.type} cards define {spellings}"
        if written and written not in (("K", "KL") if kind in "ARNC" else ()):
            raise place.error(cause)
        lapse(
            place,
            cause + ("; it is taken for a rate" if (kind, written) == ("A", "KL") and not strict else ""),
        )


def check_mentions(system: System, lapse: Lapse, *, strict: bool) -> None:
    for use, card, is_argument in system.mentions:
        if not (variable := system.variables.get(use.key)):
            raise use.place.error(_undefined(use, system))
        if not card:
            continue
        kind, written = variable.kind, use.subscript
        if kind == "S" and card != "S":
            lapse(use.place, f"{variable.label} is {NOUNS[kind]}, which is for output only")
        right, tolerated = _READ_AS.get((card, "A" if kind == "S" else kind), ("", _SUBSCRIPTS))
        if written == right or not (written or strict):
            continue
        cause = (
            f"wrong subscript: {variable.label} is {NOUNS[kind]}, which {card} cards read as "
            f"{_spelled(variable.label, right)}, not {_spelled(variable.label, written)}"
        )
        if written and written not in (_SUBSCRIPTS if is_argument else tolerated):
            raise use.place.error(cause)
        if strict or (kind, written) != ("R", "KL"):  # later dialects allow a rate's KL subscript here
            lapse(use.place, cause)


def check_specs(equations: Iterable[Equation], system: System, lapse: Lapse) -> None:
    """A SPEC card may define a constant; one that nothing reads is a misspelt system variable."""
    known = {*SYSTEM_VARIABLES, *(use.key.name for use, _, _ in system.mentions)}
    for equation in equations:
        if equation.card.type == "SPEC" and (name := equation.target.name) not in known:
            cause = (
                f"{name} is not a system variable, and nothing uses it; {suggestion(name, SYSTEM_VARIABLES)}"
            )
            lapse(equation.card.place(equation.target.at), cause)


def _undefined(use: Use, system: System) -> str:
    name, index = use.key
    if alike := [variable.label for key, variable in system.variables.items() if key.name == name]:
        written = f"{name.partition('@')[0]}({','.join(map(str, index))})"
        return f"there is no {written}; {suggestion(written, alike)}"
    names = dict.fromkeys(key.name for key in system.variables if "@" not in key.name)
    return f"{name} is not defined; {suggestion(name, names)}"


def _spelled(name: str, subscript: str) -> str:
    return f"{name}.{subscript}" if subscript else name
