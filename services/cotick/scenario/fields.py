"""The values of a model's fields: its defaults, then its `params`, then the overrides in their order."""

from collections.abc import Sequence
from typing import Any, Final, TypeAlias

from cotick.errors import InputError, suggestion
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.model.base import Model, fields_of, twin_of
from cotick.model.coupled import Coupled
from cotick.model.declaration import REQUIRED
from cotick.model.description import describe
from cotick.model.entity import Entity
from cotick.model.foreign import Foreign
from cotick.model.network import Composite
from cotick.scenario.blueprint import Recipe
from cotick.scenario.classes import Classes
from cotick.scenario.overrides import Override, changed, has_part, parse_override
from cotick.scenario.source import Where
from cotick.scenario.values import refusing, value_of

Names: TypeAlias = tuple[str, ...]  # a path; the top model's is empty

_FLAGS: Final = ("until", "seed")  # users may try to --set these, but they are flags of the run


def params_of(recipe: Recipe, classes: Classes) -> dict[str, Any]:
    """New values for the fields that a recipe's `params` name."""
    if not recipe.params:
        return {}
    kind, values = recipe.kind, {}
    for name, item in recipe.params.check_keys(kind.__name__, describe(kind).fields, noun="field").items():
        value = value_of(item, _annotation(kind, name, item.where), name, classes)
        values[name] = _checked(kind, name, value, item.where)
    return values


def overridden(classes: Classes, model: Model, text: str, depth: int) -> Any:
    """The value that an override gives a field of a running model, to which `depth` of its names lead."""
    override, kind = parse_override(text, classes), type(model)
    path = override.names[depth:]
    if (name := path[0]) not in describe(kind).fields:
        raise _unknown(override, kind, path, list(model.members) if isinstance(model, Composite) else [])
    annotation = _annotation(kind, name, override.where)
    value = changed(getattr(model, name), annotation, path, override.value, classes)
    return _checked(kind, name, value, override.where)


class Overrides:
    """A scenario's overrides during one build, and the models that they have reached."""

    def __init__(self, overrides: Sequence[Override]) -> None:
        self.overrides = overrides
        self.reached: dict[str, Names] = {}  # by the override's text

    def unreached(self) -> list[Override]:
        return [override for override in self.overrides if override.text not in self.reached]

    def members_named(self, network: Names) -> list[str]:
        """The members of this network that the overrides' paths name."""
        depth = len(network)
        paths = [override.names for override in self.overrides if len(override.names) >= depth + 2]
        return list(dict.fromkeys(path[depth] for path in paths if path[:depth] == network))

    def construct(self, recipe: Recipe, values: dict[str, Any], names: Names) -> Model:
        last = self._apply(recipe.kind, values, names)
        fields = describe(recipe.kind).fields
        missing = any(field.required and name not in values for name, field in fields.items())
        with (last.where if last and not missing else recipe.where).blamed():
            return recipe.kind(**values)

    def adjust(self, model: Model, names: Names) -> None:
        """Applies the overrides to a model that Python code made.

        It works in place, since that code may keep it.
        """
        values = fields_of(model)
        if last := self._apply(type(model), values, names):
            with last.where.blamed():
                twin = twin_of(model, values)
            for name, value in fields_of(twin).items():
                setattr(model, name, value)
            derived = describe(type(twin)).derived & vars(twin).keys()
            vars(model).update((name, vars(twin)[name]) for name in derived)

    def _apply(self, kind: type[Model], values: dict[str, Any], names: Names) -> Override | None:
        """Changes `values`, and returns the last override that did."""
        last = None
        for override in self.overrides:
            path = override.within(names)
            if not path or self.reached.get(override.text, names) != names:
                continue
            name, may_have_members = path[0], issubclass(kind, Composite)
            if name not in describe(kind).fields:
                if may_have_members:
                    continue
                raise _unknown(override, kind, path, [])
            value = values[name] if name in values else _default(kind, name)
            annotation = _annotation(kind, name, override.where)
            # A network may have a field and a member of one name, and its members are not known yet.
            if path[1:] and may_have_members and not has_part(value, annotation, path[1]):
                continue
            value = changed(value, annotation, path, override.value, override.classes)
            values[name] = _checked(kind, name, value, override.where)
            self.reached[override.text] = names
            last = override
        return last


def why_unreached(override: Override, root: Node) -> InputError:
    node, path = root, override.names
    while path and isinstance(node, NetworkNode) and path[0] in node.children:
        node, path = node.children[path[0]], path[1:]
    kind = type(node.model)
    fields = describe(kind).fields
    if not path:
        return override.where.error(f"{node.path} is a member, not a field; {suggestion('', fields)}")
    if path[0] in fields and override.within(override.names[: -len(path)]):
        # The field lacks the part that is named. Trying it raises the error that says so.
        annotation = _annotation(kind, path[0], override.where)
        changed(getattr(node.model, path[0]), annotation, path, override.value, override.classes)
    return _unknown(override, kind, path, list(node.children) if isinstance(node, NetworkNode) else [])


def _unknown(override: Override, kind: type[Model], path: Names, members: list[str]) -> InputError:
    if issubclass(kind, Foreign):
        return override.where.error(
            "only the host of a supplied entity can set its fields; "
            f"add `--set {'.'.join(path)}=...` to its `cotick supply` command"
        )
    name, noun = path[0], "field or member" if members else "field"
    fields = describe(kind).fields
    hint = suggestion(name, [*members, *fields] if path[1:] else [*fields, *members])
    if name in _FLAGS:
        hint = f"for the run's, use --{name}"
    elif path[1:] and issubclass(kind, Entity):
        hint += " (an entity's resolutions are set through its own fields)"
    return override.where.error(f"{kind.__name__} has no {noun} {name!r}; {hint}")


def _default(kind: type[Model], name: str) -> Any:
    field = describe(kind).fields[name]
    if field.fresh:
        return field.fresh()
    return None if field.default is REQUIRED else field.default


def _annotation(kind: type[Model], name: str, where: Where) -> Any:
    with refusing(where, name):
        return describe(kind).field_type(name).annotation


def _checked(kind: type[Model], name: str, value: Any, where: Where) -> Any:
    """Checks values early. The constructor would refuse them too, but could not name their line."""
    if name == "mode" and issubclass(kind, Entity):
        with where.blamed():
            return describe(kind).checked_mode(value)
    if name == "selected" and issubclass(kind, Coupled):
        with where.blamed():
            return describe(kind).checked_network(value)
    return value
