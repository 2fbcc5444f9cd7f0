"""An entity whose code only its host has, as the scenario file declares it."""

import io
from typing import Final

from ruamel.yaml import YAML

from cotick.model.foreign import foreign_class
from cotick.scenario.blueprint import Blueprint, Recipe
from cotick.scenario.items import Item, Listing, Table
from cotick.scenario.source import Where
from cotick.scenario.values import value_of
from cotick.values.shapes import Shape, annotation_of
from cotick_protocol.frames import Declaration

_OWN_KEYS: Final = ("command", "image", "inputs", "outputs")
_KEYS: Final = (*_OWN_KEYS, "units", "resolutions", "public", "listens")


def is_foreign(table: Table) -> bool:
    return "model" not in table.entries and not table.entries.keys().isdisjoint(_OWN_KEYS)


def foreign_entity(blueprint: Blueprint, name: str, where: Where, table: Table) -> Recipe:
    entries = table.check_keys(f"entity {name!r}", _KEYS)

    def items(key: str) -> dict[str, Item]:
        return entries[key].as_table(f"`{key}`").entries if key in entries else {}

    def texts(key: str, what: str) -> tuple[str, ...]:
        return tuple(
            item.as_text(what) for item in (entries[key].as_list(f"`{key}`") if key in entries else ())
        )

    blueprint.commands[name] = texts("command", "a word of the command")
    if "image" in entries:
        blueprint.images[name] = entries["image"].as_text("`image`")
    inputs, outputs, public = (
        {part: _shape(item) for part, item in items(key).items()} for key in ("inputs", "outputs", "public")
    )
    units = {port: item.as_text("a unit") for port, item in items("units").items()}
    listens = "listens" in entries and value_of(entries["listens"], bool, "listens", blueprint.classes)
    declared = Declaration(
        inputs, outputs, units, texts("resolutions", "a resolution's name"), public, listens
    )
    with where.blamed():
        return Recipe(where, foreign_class(declared))


def _shape(item: Item) -> Shape:
    shape: Shape
    if isinstance(item, Table):
        shape = {name: _shape(part) for name, part in item.entries.items()}
    elif isinstance(item, Listing):
        shape = [_shape(part) for part in item.items]
    else:
        shape = item.as_text("a type")
    with item.where.blamed():
        annotation_of(shape)
    return shape


def as_yaml(declaration: Declaration) -> str:
    """The keys of an entity that has this declaration, one to a line."""
    yaml, lines = YAML(typ="safe", pure=True), []
    yaml.default_flow_style, yaml.width = True, 2**20
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.ignore_aliases = lambda _: True
    for key, value in declaration._asdict().items():
        if value or key == "inputs":
            yaml.dump({key: value}, text := io.StringIO())
            lines.append(text.getvalue().strip()[1:-1] + "\n")
    return "".join(lines)
