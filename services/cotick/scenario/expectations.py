"""The `expect` section: the conditions that a run must meet to count as a success."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final

from cotick.errors import suggestion
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.model.base import overrides, ports_of
from cotick.model.description import describe
from cotick.model.network import Network
from cotick.model.ports import Output
from cotick.scenario.conditions import OCCURRENCES, Condition, Measure
from cotick.scenario.declared import Declared, may_grow, type_has
from cotick.scenario.items import Item
from cotick.scenario.premises import refuse_impossible
from cotick.scenario.queries import Names
from cotick.simulation.census import is_entity

_FORMS: Final = ("always", "never", "eventually", "at_end", "after")
_RESPONSE: Final = ("after", "then", "within")


@dataclass(frozen=True)
class Expectation:
    name: str
    form: str
    condition: Condition
    response: Condition | None = None  # to `after`
    within_ns: int = 0

    @property
    def conditions(self) -> list[Condition]:
        return [self.condition, *filter(None, [self.response])]

    @property
    def needs_devices(self) -> bool:
        return any("device" in condition.kinds for condition in self.conditions)


def read_expectation(item: Item) -> Expectation:
    what = "an expectation"
    table = item.as_table(what)
    entries = table.check_keys(what, ("name", *_FORMS, *_RESPONSE[1:]))
    if len(forms := [form for form in _FORMS if form in entries]) != 1:
        raise item.where.error(f"{what} needs exactly one of {', '.join(_FORMS)}")
    form = forms[0]
    keys = _RESPONSE if form == "after" else (form,)
    table.check_keys(f"`{form}`", ("name", *keys), keys)
    condition, *response = (
        Condition(entries[key].as_text(f"`{key}`"), entries[key].where) for key in keys[:2]
    )
    if form == "at_end" and condition.kinds:
        raise condition.where.error(
            f"no {min(condition.kinds)} occurs at the end; use `eventually` or `never`"
        )
    for measure in (measure for one in (condition, *response) for measure in one.measures):
        if form != "at_end":
            raise condition.where.error(
                f"{measure.text} is taken over the whole run, so it belongs in `at_end`"
            )
    wording = ", ".join(f"{key.replace('_', ' ')} {entries[key].as_text(key).strip()}" for key in keys)
    name = entries["name"].as_text("`name`") if "name" in entries else wording
    if not response:
        return Expectation(name, form, condition)
    return Expectation(name, form, condition, response[0], entries["within"].as_duration("within"))


def followed_fields(expectations: Iterable[Expectation]) -> dict[str, set[str]]:
    """By path, the public fields whose every change must be seen."""
    conditions = (condition for one in expectations if one.form != "at_end" for condition in one.conditions)
    return fields_named(names for condition in conditions for names in condition.names)


def traced_fields(measures: Iterable[Measure]) -> dict[str, set[str]]:
    return fields_named(
        names for one in measures for condition in one.conditions for names in condition.names
    )


def fields_named(dotted: Iterable[Names]) -> dict[str, set[str]]:
    """The public fields that conditions name.

    Members may be added later, so every split of a name is listed.
    """
    followed: dict[str, set[str]] = {}
    for names in dotted:
        for length in range(1, len(names)):
            is_qualified = names[length] == "public" and names[length + 1 :]
            followed.setdefault("/".join(names[:length]), set()).add(names[length + bool(is_qualified)])
    return followed


def check_names(condition: Condition, root: Node, *, at_end: bool, over_time: bool = False) -> None:
    """Refuses names that can never have a value. Properties, and members added later, are allowed."""
    for inner in (inner for measure in condition.measures for inner in measure.conditions):
        check_names(inner, root, at_end=True, over_time=True)
    for names in condition.names:
        if names != ("time",) and (fault := _fault_in(names, root, condition, at_end, over_time)):
            raise condition.where.error(fault)
    for names, mode in condition.modes:
        node, rest = _holder(names, root)
        if is_entity(node) and rest == ("mode",):
            with condition.where.blamed():
                describe(type(node.model)).checked_mode(mode.split("+"))
    if condition.queries:
        refuse_impossible(condition, Declared(root))


def undeclared_names(condition: Condition, root: Node) -> list[Names]:
    """The names that cannot be checked before the run: properties, later members, keys and named items."""
    undeclared = []
    for names in condition.names:
        node, rest = _holder(names, root)
        public_type = is_entity(node) and node.description.public_type
        inner = rest[1:] if rest[:1] == ("public",) else rest
        if not (public_type and type_has(public_type.annotation, inner)):
            undeclared.append(names)
    return undeclared


def _holder(names: Names, root: Node) -> tuple[Node, Names]:
    node = root
    while names and isinstance(node, NetworkNode) and names[0] in node.children:
        node, names = node.children[names[0]], names[1:]
    return node, names


def _fault_in(names: Names, root: Node, condition: Condition, at_end: bool, over_time: bool) -> str | None:
    node, rest = _holder(names, root)
    description = describe(type(node.model))
    if isinstance(node, NetworkNode):
        if rest and ((may_grow(node) and rest[1:]) or overrides(node.network, Network, "measure")):
            return None
        known = [*node.children, *(field for kind in condition.kinds for field in OCCURRENCES[kind])]
    elif is_entity(node):
        known = [*description.public_fields, "mode", "public"]
    else:
        known = []
    if not isinstance(node, NetworkNode) and rest and rest[0] in description.fields and rest[0] not in known:
        return None if at_end else f"{'.'.join(names)} is not a public field, so only `at_end` can read it"
    if not isinstance(node, NetworkNode) and at_end:
        known += description.fields
    if not isinstance(node, NetworkNode) and over_time:
        known += [name for name, port in ports_of(node.model).items() if isinstance(port, Output)]
    if not rest:
        return f"{node.path} is a model, not a value; {suggestion('', known)}"
    if rest[0] in known and not isinstance(node, NetworkNode):
        return None
    owner = node.path if node.parent else "the run"
    return f"{owner} has no {rest[0]!r}; {suggestion(rest[0], known)}" + (
        " (text goes in quotes)" if len(names) == 1 else ""
    )
