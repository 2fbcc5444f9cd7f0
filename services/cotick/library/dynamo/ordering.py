"""The order of evaluation, which follows from what each equation reads."""

from collections.abc import Callable, Iterable
from graphlib import CycleError, TopologicalSorter

from cotick.library.dynamo.terms import Key, System, Term, Use, Variable, uses_in


def first_value(variable: Variable) -> Term:
    if variable.initial is not None:
        return variable.initial
    return 0.0 if variable.kind == "L" or variable.formula is None else variable.formula


def is_previous(use: Use, system: System) -> bool:
    """Whether this use, outside an L equation, reads a rate of the previous interval."""
    return system.variables[use.key].kind == "R" and use.subscript != "KL"


def remembered_rates(system: System) -> list[Key]:
    formulas = (variable.formula for variable in system.variables.values() if variable.kind != "L")
    return list({use.key: None for term in formulas for use in uses_in(term) if is_previous(use, system)})


def initial_order(system: System) -> list[Key]:
    """Levels, constants and the first JK rates, with only those auxiliaries and rates that they need."""
    wanted = [key for key, variable in system.variables.items() if variable.kind in ("L", "C")]

    def needs(key: Key) -> list[Key]:
        return [use.key for use in uses_in(first_value(system.variables[key]))]

    advice = "initial values depend on one another; give one of them an N card of its own"
    return _sorted([*wanted, *remembered_rates(system)], needs, system, advice)


def step_order(system: System) -> list[Key]:
    """Auxiliaries, rates and supplementaries."""
    computed = {key: None for key, variable in system.variables.items() if variable.kind in ("A", "R", "S")}

    def needs(key: Key) -> list[Key]:
        uses = uses_in(system.variables[key].formula)
        return [use.key for use in uses if use.key in computed and not is_previous(use, system)]

    return _sorted(
        computed, needs, system, "auxiliaries depend on one another; a loop must pass through a level"
    )


def _sorted(
    wanted: Iterable[Key], needs: Callable[[Key], list[Key]], system: System, advice: str
) -> list[Key]:
    graph: dict[Key, list[Key]] = {}
    for key in (unread := list(wanted)):  # it grows as it is read
        if key not in graph:
            graph[key] = needs(key)
            unread += graph[key]
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        loop = [system.variables[key] for key in reversed(error.args[1][1:]) if not key.name.startswith("@")]
        loop = [variable for variable in loop if not variable.label.startswith("$")] or loop
        first = loop.index(min(loop, key=lambda variable: variable.place))
        labels = [variable.label for variable in loop[first:] + loop[: first + 1]]
        raise loop[first].place.error(f"a loop, {' -> '.join(labels)}: {advice}") from None
