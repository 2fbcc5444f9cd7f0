"""Takes one run through the stages, from its cards to its program."""

from collections.abc import Collection
from functools import cache
from typing import Final

from cotick.errors import suggestion
from cotick.library.dynamo import checks, functions, grammar
from cotick.library.dynamo.cards import Card, read_cards
from cotick.library.dynamo.compiler import compile_system
from cotick.library.dynamo.declarations import Declarations, Scope
from cotick.library.dynamo.expansion import Expansion, Macros
from cotick.library.dynamo.faults import ListingError, Place
from cotick.library.dynamo.program import Program, plotted, printed
from cotick.library.dynamo.runs import Deck, Run, sort_cards
from cotick.library.dynamo.strict import check_rules
from cotick.library.dynamo.syntax import Equation, Macro, Name
from cotick.library.dynamo.terms import (
    DT,
    LATE,
    NOUNS,
    NOW,
    SYSTEM_VARIABLES,
    TIME,
    Key,
    System,
    Term,
    Use,
    Variable,
    apply,
)

_CARD_TYPES: Final = (*grammar.KINDS, "FOR", "PRINT", "PLOT", "RUN", "EDIT", "NOTE", "MACRO", "NOISE", "X")
_SET_ONCE: Final = ("TIME", "DT", "METHOD", "DTMAX", "DTMIN", "EMAX", "EMIN")


class NoStepError(ListingError):
    """A run has no DT. In the style of 1963, the first run may only define the model for the others."""


class Builder:
    """A card is parsed once, however many runs have it."""

    def __init__(self, deck: Deck, *, strict: bool) -> None:
        self.strict = strict
        cards = {card for run in deck.runs for card in run.layers[-1] if card.type == "B"}
        self._trains = {card.text.partition("=")[0].strip() for card in cards}
        self._parsed: dict[Card, list[Equation]] = {}
        self._macros = _macros(deck, self._trains, is_ours=False)

    def equations(self, cards: Collection[Card]) -> list[Equation]:
        for card in cards:
            if card.type in grammar.KINDS and card not in self._parsed:
                self._parsed[card] = list(grammar.equations_of(card, self._trains))
            elif card.type not in grammar.KINDS and card.type not in ("FOR", "NOISE"):
                raise card.head.error(_why_no_card(card))
        return [equation for card in cards for equation in self._parsed.get(card, ())]

    def build(self, run: Run, settings: list[Card]) -> Program:
        if run.fault:
            raise run.fault
        warnings: dict[str, None] = {}

        def lapse(place: Place, cause: str) -> None:
            if self.strict:
                raise place.error(cause)
            warnings[f"{place}: {cause}"] = None

        layers = [self.equations(layer) for layer in run.layers]
        in_macros = (
            e for forms in self._macros.values() for macro in forms.values() for e in macro.equations
        )
        checks.check_targets([*in_macros, *(e for layer in layers for e in layer)], lapse, strict=self.strict)
        declared = self._declare(run, layers, self.equations(settings))
        system = Expansion(declared, self._macros, _our_macros()).expand()
        _add_system_variables(system, run.place)
        if self.strict:
            check_rules(layers, system)
        checks.check_mentions(system, lapse, strict=self.strict)
        checks.check_specs(layers[-1], system, lapse)
        if len(layers) > 1:
            _check_changes(layers, system)
        prints, plots = (
            [grammar.output_of(card, self._trains) for card in run.outputs.get(kind, ())]
            for kind in ("PRINT", "PLOT")
        )
        code = compile_system(system)
        shown = printed(prints, system, declared), [plotted(plot, system, declared) for plot in plots]
        if DT not in declared:
            raise NoStepError(f"{run.place}: there is no DT; add a card such as SPEC DT=1/LENGTH=10")
        return Program(run.name, system, declared, code, *shown, _seed(run), list(warnings))

    def _declare(self, run: Run, layers: list[list[Equation]], settings: list[Equation]) -> Declarations:
        declared, outside = Declarations(), Scope()
        equations = [(number, equation) for number, layer in enumerate(layers) for equation in layer]
        for _, equation in equations:
            if equation.kind == "I":
                declared.add_number(equation)
        for card in (card for layer in run.layers for card in layer if card.type == "FOR"):
            for loop in grammar.ranges_of(card):
                declared.add_range(loop)
        # Levels first: a C card replaces any other equation of its variable, but starts a level.
        for number, equation in sorted(equations, key=lambda each: (each[0], each[1].kind != "L")):
            if equation.kind != "I":
                declared.add(equation, outside, number)
        for number, equation in enumerate(settings, len(layers)):
            _check_setting(equation, declared)
            declared.add(equation, outside, number)
        return declared


def _why_no_card(card: Card) -> str:
    if card.type in ("MEND", "INTRN"):
        return f"{card.type} belongs to a MACRO, and none is open"
    if "=" in card.type + card.text:
        return "an equation begins with its type (L, R, A, S, N, C, T or SPEC) and a space"
    if card.type.isascii() and card.type.isalpha():
        return f"{card.type!r:.40} is not a type of card; {suggestion(card.type, _CARD_TYPES)}"
    return f"{card.type!r:.40} is not a type of card; a comment begins with NOTE"


def _seed(run: Run) -> int:
    cards = [card for layer in run.layers for card in layer if card.type == "NOISE"]
    if cards and not (cards[-1].text.isascii() and cards[-1].text.isdecimal() and len(cards[-1].text) < 20):
        raise cards[-1].place().error("a NOISE card gives the seed, a whole number")
    return int(cards[-1].text) if cards else 0


@cache
def _our_macros() -> Macros:
    deck = sort_cards(read_cards(functions.MACROS, "cotick", functions.NAMES), "cotick")
    return _macros(deck, (), is_ours=True)


def _macros(deck: Deck, trains: Collection[str], *, is_ours: bool) -> Macros:
    macros: dict[str, dict[int, Macro]] = {}
    for head, *body in deck.macros:
        _, name, _, given = grammar.name_of(head)
        parameters = tuple(each.name for each in given or () if isinstance(each, Name) and not each.arguments)
        if len({name, *parameters}) != len(given or ()) + 1:
            raise head.place().error("write MACRO NAME(A,B), with different names for all")
        for card in body:
            if card.type not in ("INTRN", "L", "A", "R", "S", "N", "C", "T"):
                raise card.head.error("a macro holds L, A, R, S, N, C and T cards, up to its MEND")
        equations = [e for card in body if card.type != "INTRN" for e in grammar.equations_of(card, trains)]
        if not any(
            e.target.name == name and not e.target.arguments and not isinstance(e.value, list)
            for e in equations
        ):
            raise head.place().error(f"the macro has no equation for its result, {name}")
        macro = Macro(head, name, parameters, equations, is_ours)
        if macros.setdefault(name, {}).setdefault(len(parameters), macro) is not macro:
            raise head.place().error(f"the macro {name} is defined twice")
    return macros


def _check_setting(setting: Equation, declared: Declarations) -> None:
    name, place = setting.target.name, setting.card.head
    if name in SYSTEM_VARIABLES:
        return
    if found := next((each for key, each in declared.formulas.items() if key.name == name), None):
        raise place.error(f"{name} is {NOUNS[found.kind]}, not a constant")
    keys = (key for key in (*declared.constants, *declared.initials) if key not in declared.formulas)
    names = dict.fromkeys([*(key.name for key in keys), *SYSTEM_VARIABLES])
    if name not in names:
        raise place.error(f"there is no constant {name}; {suggestion(name, names)}")
    is_list = isinstance(setting.value, list)
    if (name in declared.arrays) != (is_list or bool(setting.target.arguments)):
        raise place.error(
            f"{name} takes " + ("one number" if Key(name) in declared else "a table, as in 0/1/4")
        )
    if setting.target.arguments and not declared.elements(name, setting.target.arguments, setting.card, {}):
        raise place.error(f"{name} has no such element")


def _check_changes(layers: list[list[Equation]], system: System) -> None:
    """Refuses a change to an unused constant. If misspelt, it would silently leave the rerun unchanged."""
    known = {equation.target.name for layer in layers[:-1] for equation in layer} | set(SYSTEM_VARIABLES)
    known |= {use.key.name for use, _, _ in system.mentions}
    known |= {equation.target.name for equation in layers[-1] if equation.kind != "C"}
    for equation in layers[-1]:
        if (name := equation.target.name) not in known and equation.card.type != "SPEC":
            hint = suggestion(name, sorted(name for name in known if "@" not in name))
            raise equation.card.place(equation.target.at).error(
                f"no equation of this run uses {name}; {hint}"
            )


def _add_system_variables(system: System, place: Place) -> None:
    variables = system.variables

    def use(name: str) -> Use:
        return Use(Key(name), "", place)

    for (name, index), variable in variables.items():
        if (index and name in SYSTEM_VARIABLES) or (variable.kind != "C" and name in _SET_ONCE):
            raise variable.place.error(f"{name} takes one value, from a SPEC, C or N card")
    defaults: dict[Key, Term] = {
        TIME: 0.0,
        DT: 1.0,  # a placeholder, so that other faults are reported before a missing DT
        LATE: 0.0,
        NOW: apply("+", place, use("TIME"), apply("*", place, use("DT"), 0.5 + 1e-9)),
        Key("LENGTH"): functions.NEVER,
        Key("PRTPER"): use("DT"),
        Key("PLTPER"): use("DT"),
        Key("METHOD"): 1.0,
        Key("DTMAX"): use("DT"),
        Key("DTMIN"): apply("/", place, apply("MIN", place, use("DT"), use("DTMAX")), 1024.0),
        Key("EMAX"): 1e-6,
        Key("EMIN"): apply("/", place, use("EMAX"), 100.0),
    }
    for key, value in defaults.items():
        variables.setdefault(key, Variable("C", place, key.name, initial=value))
    time = variables[TIME]
    time.kind, time.initial = "L", apply("+", place, time.initial or 0.0, Use(LATE, "", place))
