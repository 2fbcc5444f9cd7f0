"""Turns each definition's tree into a term, and each call of a macro into variables of its own."""

import math
from collections.abc import Mapping
from typing import Final

from cotick.errors import suggestion
from cotick.library.dynamo import functions
from cotick.library.dynamo.declarations import Declarations, Definition, Scope
from cotick.library.dynamo.faults import (
    MAX_MACRO_DEPTH,
    MAX_OPERATORS,
    MAX_TERMS,
    MAX_VARIABLES,
    ListingError,
    Place,
)
from cotick.library.dynamo.functions import DELAY_ORDERS, FUNCTIONS, TRAIN_FUNCTIONS
from cotick.library.dynamo.syntax import Macro, Name, Node, Number, Operation, Star
from cotick.library.dynamo.terms import (
    DT,
    LATE,
    NOW,
    TIME,
    Apply,
    Delay,
    Key,
    System,
    Term,
    Train,
    Use,
    Variable,
    apply,
)

Macros = Mapping[str, Mapping[int, Macro]]  # by name and number of parameters

_TOO_LONG: Final = f"with arrays and macros written out, a run's equations may have {MAX_TERMS:,} terms"


class Expansion:
    def __init__(self, declared: Declarations, macros: Macros, our_macros: Macros) -> None:
        self.declared, self.macros, self.our_macros = declared, macros, our_macros
        self.system = System()
        self._waiting: list[tuple[Key, Definition]] = []
        self._calls = 0
        self._terms = 0

    def expand(self) -> System:
        declared = self.declared
        loads = {name: declared.initials.pop(Key(name), None) for name in declared.trains}
        trains = {name: self._cars(name, train) for name, train in declared.trains.items()}
        for definitions in (declared.formulas, declared.initials, declared.constants):
            self._waiting += definitions.items()
        for name, cars in trains.items():
            self._add_train(cars, declared.trains[name], loads[name])
        for key, definition in self._waiting:  # it grows with each call of a macro
            self._add(key, definition)
        return self.system

    def variable(self, key: Key, kind: str, place: Place) -> Variable:
        variables = self.system.variables
        if key not in variables:
            if len(variables) >= MAX_VARIABLES:
                raise place.error(
                    f"a run may have {MAX_VARIABLES:,} variables, counting elements and macros' own"
                )
            variables[key] = Variable(kind, place, self.declared.label(key))
        return variables[key]

    def spend(self, terms: int, place: Place) -> None:
        self._terms += terms
        if self._terms > MAX_TERMS:
            raise place.error(_TOO_LONG)

    def _add(self, key: Key, definition: Definition) -> None:
        value, place = definition.value, definition.place
        term = value if isinstance(value, float) else _Formula(self, key, definition).scalar(value)
        if isinstance(term, Apply):
            self.spend(term.size, place)
            if term.depth > MAX_OPERATORS + 10:
                raise place.error(
                    f"with its macros written out, this has over {MAX_OPERATORS} operators in a row"
                )
        variable = self.variable(key, "C" if definition.kind == "N" else definition.kind, place)
        if definition.kind in "NC":
            variable.initial = term
        else:
            variable.kind, variable.place, variable.formula = definition.kind, place, term

    def call(self, macro: Macro, arguments: list[Term], caller: Scope, place: Place) -> Use:
        if caller.depth >= MAX_MACRO_DEPTH:
            raise place.error(
                f"macros call one another more than {MAX_MACRO_DEPTH} deep; does one call itself?"
            )
        self._calls += 1
        own = {equation.target.name for equation in macro.equations} - set(macro.parameters)
        scope = Scope(
            {name: f"{name}@{self._calls}" for name in own},
            dict(zip(macro.parameters, arguments, strict=True)),
            caller.depth + 1,
            place if macro.is_ours else None,
        )
        declared = self.declared
        for equation in macro.equations:
            home = {"C": declared.constants, "N": declared.initials}.get(equation.kind, declared.formulas)
            self._waiting += [(key, home[key]) for key in declared.add(equation, scope, layer=0)]
        if macro.is_ours and macro.name in DELAY_ORDERS and not caller.call:
            self._add_delay(macro.name, arguments[1], place)
        return Use(Key(scope.own[macro.name]), "", place)

    def _add_delay(self, function: str, time: Term, place: Place) -> None:
        """The delay time gets a variable, so that DT can be checked against it at every step."""
        self.variable(key := Key(f"$DEL@{self._calls}"), "A", place).formula = time
        self.system.delays.append(Delay(function, DELAY_ORDERS[function], key, place))

    def random(self, distribution: str, place: Place) -> Use:
        self._calls += 1
        self.variable(key := Key(f"NOISE@{self._calls}"), distribution, place)
        return Use(key, "", place)

    def _cars(self, name: str, train: Definition) -> list[Key]:
        count, _ = _arguments_of(train, "BOXLIN", "BOXCYC")
        length = self.declared.index(count, train.equation.card, {})
        if length < 1:
            raise train.place.error("a train has at least one car")
        self.declared.count(2 * length, train.place)
        cars = [Key(name, (at + 1,)) for at in range(length)]
        elements = self.declared.arrays.setdefault(name, {})
        if Key(name) in self.declared or elements.keys() - {car.indices for car in cars}:
            raise train.place.error(f"{name} has the cars 1 to {length}, but another card defines more of it")
        elements.update(dict.fromkeys(car.indices for car in cars))
        return cars

    def _add_train(self, cars: list[Key], train: Definition, load: Definition | None) -> None:
        place, initial = train.place, None
        if load:
            factors = map(_Formula(self, cars[0], load).scalar, _arguments_of(load, "BOXLOAD"))
            initial = apply("*", load.place, *factors)
            self.spend(initial.size * len(cars), place)
        for car in cars:
            self.variable(car, "L", place).initial = initial
        _, interval = _arguments_of(train, "BOXLIN", "BOXCYC")
        first = Key(f"{cars[0].name}@FIRST")
        self.variable(first, "C", place).initial = apply(
            "-", place, Use(TIME, "", place), Use(LATE, "", place)
        )
        every = _Formula(self, cars[0], train._replace(kind="A")).scalar(interval)
        shifts = self.call(self.our_macros["PULSE"][3], [1.0, Use(first, "", place), every], Scope(), place)
        assert isinstance(train.value, Name)
        self.system.trains.append(Train(cars, train.value.name == "BOXCYC", shifts.key))


def _arguments_of(definition: Definition, *wanted: str) -> tuple[Node, ...]:
    match definition.value:
        case Name(_, name, "", (_, _) as arguments) if name in wanted and arguments:
            return arguments
    forms = " or ".join(f"{name}({'P,Q' if name == 'BOXLOAD' else 'CARS,INTERVAL'})" for name in wanted)
    raise definition.place.error(f"a boxcar train's {definition.kind} card takes {forms}")


class _Formula:
    """The right side of one definition."""

    def __init__(self, expansion: Expansion, key: Key, definition: Definition) -> None:
        self.expansion, self.declared = expansion, expansion.declared
        self.key, self.definition = key, definition
        self.card, self.scope = definition.equation.card, definition.scope
        self.macro_calls_open = 0

    def place(self, node: Node) -> Place:
        return self.scope.call or self.card.place(node.at)

    def scalar(self, node: Node) -> Term:
        match node:
            case Number(_, value):
                return float(value)
            case Name():
                term = self.named(node)
                if isinstance(term, Apply) and term.function == ",":
                    raise self.place(node).error(
                        f"{node.name} is a table or an array, where one value is needed"
                    )
                return term
            case Operation(_, "()", (inside,)):
                return self.scalar(inside)
            case Operation(_, "*", (Number(_, 2), Name(_, "PI", "", None))) if Key("PI") not in self.declared:
                return math.tau  # the 2PI of 1963
            case Operation(at, "/", (left, Name(_, _, _, (factor,)) as right)) if self.is_factor(right):
                quotient = Operation(at, "/", (left, right._replace(arguments=None)))
                return apply("*", self.place(factor), self.scalar(quotient), self.scalar(factor))
            case Operation(at, "**", (Name(_, _, _, (base,)) as left, right)) if self.is_factor(left):
                power = self.scalar(Operation(at, "**", (base, right)))
                return apply("*", self.place(base), self.scalar(left._replace(arguments=None)), power)
            case Operation(_, operator, operands):
                return apply(operator, self.place(node), *map(self.scalar, operands))
        raise self.place(node).error("* stands for all indices only where a table or an array is wanted")

    def is_function(self, node: Name) -> bool:
        if self.scope.call:  # in built-in macros, the listing's names do not hide functions
            return node.arguments is not None
        if node.subscript or node.name in self.scope.arguments or node.name in self.declared.arrays:
            return False
        if node.arguments is None:
            return node.name == "NOISE" and Key("NOISE") not in self.declared
        return node.name in functions.NAMES or node.name in self.expansion.macros

    def is_factor(self, node: Name) -> bool:
        """Whether the name multiplies its bracket, as DT does in `DT(IN.JK-OUT.JK)`."""
        key = Key(self.scope.own.get(node.name, node.name))
        is_scalar = key in self.declared or key in (TIME, DT) or node.name in self.scope.arguments
        return is_scalar and len(node.arguments or ()) == 1 and not self.is_function(node)

    def named(self, node: Name) -> Term:
        place, name, indices = (
            self.place(node),
            self.scope.own.get(node.name, node.name),
            self.definition.indices,
        )
        if self.is_function(node):
            return self.called(node, place)
        if node.arguments and self.is_factor(node):
            return apply(
                "*", place, self.scalar(node._replace(arguments=None)), self.scalar(node.arguments[0])
            )
        if node.arguments is None:
            if node.name in self.scope.arguments:
                return self.scope.arguments[node.name]
            if self.scope.call and name == "$NOW":
                return Use(NOW, "", place)
            is_index = name in self.declared.ranges or name in self.declared.numbers
            if is_index and not node.subscript and Key(name) not in self.declared:
                return float(self.declared.index(node, self.card, indices))
        if name in self.declared.arrays and (not node.arguments or Star in map(type, node.arguments)):
            keys = self.declared.elements(name, node.arguments, self.card, indices)
            self.expansion.spend(len(keys), place)
            return apply(",", place, *(self.use(key, node, place) for key in keys))
        try:
            index = tuple(self.declared.index(part, self.card, indices) for part in node.arguments or ())
        except ListingError:
            if name in self.declared.arrays:
                raise
            hint = suggestion(
                node.name, sorted({*functions.NAMES, *self.expansion.macros, *self.declared.arrays})
            )
            raise place.error(f"there is no function or array {node.name}; {hint}") from None
        return self.use(Key(name, index), node, place)

    def use(self, key: Key, node: Name, place: Place) -> Use:
        use = Use(key, node.subscript, place)
        kind = "" if self.scope.call else self.definition.kind
        self.expansion.system.mentions.append((use, kind, self.macro_calls_open > 0))
        return use

    def called(self, node: Name, place: Place) -> Term:
        name, given = node.name, node.arguments or ()
        self.expansion.spend(1, place)
        if name == "SAMPLE" and len(given) == 2 and name not in self.expansion.macros:
            is_started = node is self.definition.value and self.key in self.declared.initials
            first = Use(self.key, "", place) if is_started else 0.0
            return self.macro_called(self.expansion.our_macros[name][3], given, place, first)
        ours, theirs = self.expansion.our_macros, {} if self.scope.call else self.expansion.macros
        if forms := theirs.get(name) or ours.get(name):
            if len(given) not in forms:
                counts = " or ".join(map(str, [2, 3] if forms is ours["SAMPLE"] else forms))
                raise place.error(f"{name} takes {counts} arguments, not {len(given)}")
            return self.macro_called(forms[len(given)], given, place)
        if name in TRAIN_FUNCTIONS:
            card = "a boxcar train's N card" if name == "BOXLOAD" else "a B card"
            raise place.error(f"{name} stands alone on the right side of {card}")
        if name == "NOISE" and len(given) <= 1:  # some dialects want an argument, and ignore it
            return self.expansion.random("uniform", place)
        parameters = FUNCTIONS[name].parameters
        if len(given) != len(parameters):
            raise place.error(f"{name} takes {len(parameters)} argument(s), not {len(given)}")
        arguments = [
            self.table(part, name) if parameter == "t" else self.scalar(part)
            for parameter, part in zip(parameters, given, strict=True)
        ]
        if name == "NORMRN":
            deviation = apply("*", place, arguments[1], self.expansion.random("normal", place))
            return apply("+", place, arguments[0], deviation)
        return apply(name, place, *arguments)

    def macro_called(self, macro: Macro, given: tuple[Node, ...], place: Place, *more: Term) -> Term:
        self.macro_calls_open += 1
        arguments = [  # a listing's own macro may be given a table
            self.named(part) if isinstance(part, Name) and not macro.is_ours else self.scalar(part)
            for part in given
        ]
        self.macro_calls_open -= 1
        return self.expansion.call(macro, [*arguments, *more], self.scope, place)

    def table(self, node: Node, function: str) -> Term:
        term = self.named(node) if isinstance(node, Name) else None
        if isinstance(term, Apply) and term.function == "," and term.arguments:
            return term
        if isinstance(term, Use) and term.key not in self.declared:
            hint = suggestion(term.key.name, self.declared.arrays)
            raise self.place(node).error(f"there is no table {self.declared.label(term.key)}; {hint}")
        raise self.place(node).error(f"{function} needs a table here, which a T card defines")
