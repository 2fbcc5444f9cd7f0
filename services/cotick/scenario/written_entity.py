"""An entity that the scenario file alone describes: a public state, and a model for each resolution.

The class holds only the entity's shape. The resolutions' params are a field, so that they are
checked, overridden and saved like any other.
"""

import copy
import dataclasses
import hashlib
import keyword
import sys
import types
from collections.abc import Callable
from functools import cache
from types import NoneType
from typing import Any, Final, NamedTuple, get_args, get_origin

from typing_extensions import TypedDict  # pydantic takes typing's only from Python 3.12

from cotick.errors import suggestion
from cotick.model.base import Model, ports_of
from cotick.model.description import describe
from cotick.model.entity import Entity, Public, Resolution, resolution
from cotick.model.network import Composite
from cotick.model.ports import Input, Output
from cotick.scenario.blueprint import Recipe
from cotick.scenario.classes import Classes
from cotick.scenario.fields import params_of
from cotick.scenario.file_model import FileModel
from cotick.scenario.importing import package_of
from cotick.scenario.items import Item, Scalar, Table
from cotick.scenario.source import Where
from cotick.values.names import name_of

_PortShape = tuple[str, type, Any, str]  # name, Input or Output, the type of its values, their unit


class Part(NamedTuple):
    name: str
    recipe: Recipe
    owns: tuple[str, ...]


def written_entity(where: Where, parts: list[Part], fields: dict[str, Item], classes: Classes) -> Recipe:
    """`fields` are those that every entity has, such as `mode`, and `public` with its first values."""
    public = _public_type(parts, fields["public"].as_table("`public`") if "public" in fields else None)
    ports: dict[str, _PortShape] = {}
    for part in parts:
        for port in _port_shapes(part, public, classes):
            first = ports.setdefault(port[0], port)
            if first[:3] != port[:3]:
                raise part.recipe.where.error(
                    f"port {port[0]!r} has another type or direction in {part.name!r}"
                )
            ports[port[0]] = first if first[3] else port  # the first unit that is given
    for name, recipe, _ in parts:
        if name in ports or name.startswith("_") or name == "resolutions" or hasattr(Entity, name):
            raise recipe.where.error(f"a resolution cannot be called {name!r}: that name is taken")
    kinds: Any = tuple((name, recipe.kind, owns) for name, recipe, owns in parts)
    package = package_of(classes.folder.resolve())  # another scenario may have an entity of this shape
    with where.blamed():
        kind = _entity_class(package, public, kinds, tuple(ports.values()))
    for made in (kind, public):
        if made.__module__ in (package, __name__):
            setattr(sys.modules[made.__module__], made.__qualname__, made)  # where a checkpoint looks for it
    params = Table.of(where, {part.name: part.recipe.params or Table.of(where, {}) for part in parts})
    return Recipe(where, kind, Table.of(where, {**fields, "resolutions": params}))


def _public_type(parts: list[Part], values: Table | None) -> type:
    """The dataclass that the resolutions declare, or else one with the fields that are written."""
    declared = {public: part for part in parts if (public := _declared_public(part.recipe.kind))}
    if len(declared) > 1:
        names = " and ".join(public.__name__ for public in declared)
        raise [*declared.values()][1].recipe.where.error(
            f"the resolutions differ in their public state: {names}"
        )
    if declared:
        return next(iter(declared))
    if not (values and values.entries):
        return NoneType
    fields: list[Any] = []
    for name, item in values.entries.items():
        if not name.isidentifier() or keyword.iskeyword(name) or name.startswith("_"):
            raise values.keys[name].where.error(f"{name!r:.80} cannot be a field; use letters, digits and _")
        if not isinstance(item, Scalar) or item.value is None:
            raise item.unexpected(name, "a number, a text, true or false")
        fields.append((name, float if type(item.value) is int else type(item.value)))
    return _public_class(tuple(fields))


def _declared_public(kind: type) -> type | None:
    bases = (base for each in kind.__mro__ for base in vars(each).get("__orig_bases__", ()))
    declared = (get_args(base)[0] for base in bases if get_origin(base) is Resolution)
    return next((public for public in declared if dataclasses.is_dataclass(public)), None)  # type: ignore[return-value]


def _port_shapes(part: Part, public: type, classes: Classes) -> list[_PortShape]:
    """Builds the resolution once, so that any mistake in it is reported now."""
    where, kind = part.recipe.where, part.recipe.kind
    if issubclass(kind, Entity):
        raise where.error(f"a resolution is an Atomic, a Network or a Coupled; {kind.__name__} is an Entity")
    if public is not NoneType and not issubclass(kind, Resolution):
        raise where.error(f"{kind.__name__} must also be a Resolution, to share the public state")
    with where.blamed():
        model = kind(**params_of(part.recipe, classes))
    fields = [] if public is NoneType else [field.name for field in dataclasses.fields(public)]
    for name in model.mapping if isinstance(model, FileModel) else ():
        if name not in fields:
            raise where.error(
                f"`mapping` names {name!r}, which is not a public field; {suggestion(name, fields)}"
            )
    return [
        (name, Input if isinstance(port, Input) else Output, port.value_type.annotation, port.unit)
        for name, port in ports_of(model).items()
        if name not in describe(Composite).ports
    ]


def _name_for(stem: str, shape: object) -> str:
    return f"{stem}_{hashlib.sha256(repr(shape).encode()).hexdigest()[:8]}"


@cache
def _public_class(fields: tuple[tuple[str, type], ...]) -> type:
    made = dataclasses.make_dataclass("Public", fields, frozen=True)
    made.__module__, made.__qualname__ = __name__, _name_for("Public", fields)
    return made


@cache
def _entity_class(
    package: str,
    public: type,
    parts: tuple[tuple[str, type[Model], tuple[str, ...]], ...],
    ports: tuple[_PortShape, ...],
) -> type[Model]:
    params = {name: _params_type(kind) for name, kind, _ in parts}
    # The name must not depend on a folder, so leave out the module: its name comes from its folder.
    shape = (
        public.__qualname__,
        [(name, name_of(kind)[1:], owns) for name, kind, owns in parts],
        [(name, direction.__name__) for name, direction, *_ in ports],
    )
    namespace = {
        "__module__": package,
        "__qualname__": _name_for("Entity", shape),
        "__annotations__": {"resolutions": Final[_optional_keys("resolutions", params)]},
        **{name: direction[values](unit=unit) for name, direction, values, unit in ports},  # type: ignore[index]
        **{name: resolution(owns=owns)(_builder(name, kind)) for name, kind, owns in parts},
    }
    return types.new_class("Entity", (_WrittenEntity[public],), exec_body=lambda body: body.update(namespace))  # type: ignore[valid-type]


def _params_type(kind: type[Model]) -> Any:
    fields, field_type = describe(kind).fields, describe(kind).field_type
    return _optional_keys(kind.__name__, {name: field_type(name).annotation for name in fields})


def _optional_keys(name: str, keys: dict[str, Any]) -> Any:
    return TypedDict(name, keys, total=False)  # type: ignore[operator]


def _builder(name: str, kind: type[Model]) -> Callable[[Any], Model]:
    return lambda entity: kind(**copy.deepcopy(entity.resolutions.get(name, {})))


class _WrittenEntity(Entity[Public]):
    def _prepare(self) -> None:
        """Builds each resolution once, so that a wrong override fails before the run and not at a switch."""
        super()._prepare()
        for name in describe(type(self)).resolutions:
            getattr(self, name)()
