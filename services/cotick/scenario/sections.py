"""The sections of a scenario file. Each has one reader, which checks all that needs no running model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Final

from cotick.dates import Calendar
from cotick.errors import InputError
from cotick.model.checks import Tolerance, Tolerances
from cotick.model.coupled import Coupled
from cotick.model.network import Network
from cotick.scenario import script
from cotick.scenario.blueprint import (
    Blueprint,
    End,
    Placed,
    Recipe,
    Wire,
    WrittenLoop,
    member_path,
    split_port,
)
from cotick.scenario.classes import Classes
from cotick.scenario.document import MAX_YAML_BYTES, parse_yaml_file
from cotick.scenario.expectations import read_expectation
from cotick.scenario.fields import params_of
from cotick.scenario.file_model import kind_of
from cotick.scenario.foreign_entity import foreign_entity, is_foreign
from cotick.scenario.items import Item, Scalar, Table
from cotick.scenario.source import Where, read_text
from cotick.scenario.spreadsheet import Spreadsheet
from cotick.scenario.values import integer_of, value_of
from cotick.scenario.written_entity import Part, written_entity
from cotick_protocol.names import name_fault
from cotick_protocol.time import LagPolicy, to_seconds

_WRITTEN_KEYS: Final = ("resolutions", "public", "mode", "tolerances", "stray_limits", "switching")


def read_file(path: Path) -> Blueprint:
    start = Where(str(path))
    document = parse_yaml_file(read_text(path, start, MAX_YAML_BYTES), start.file).as_table("a scenario")
    if not document.entries:
        raise start.error("the file is empty; a scenario needs `entities` or `model`")
    classes = Classes(path.parent)
    with classes.project.entered():
        return _blueprint(path, start, document, classes)


def _blueprint(path: Path, start: Where, document: Table, classes: Classes) -> Blueprint:
    sections = document.check_keys("a scenario", ["model", "params", "start", *SECTIONS])
    blueprint = Blueprint(classes, Recipe(start, Network), data_files={path.resolve(): None})
    if start_date := sections.get("start"):  # first, since any time may be written as a date
        classes.project.calendar = _calendar(start_date)
    if "model" in sections:
        blueprint.top = _recipe(sections["model"].where, sections, classes)
    elif "params" in sections:
        raise document.keys["params"].where.error("`params` at the top needs a `model` beside it")
    for name, item in sections.items():
        if name in SECTIONS:
            SECTIONS[name](blueprint, item)
    if "model" not in sections and not blueprint.entities:
        raise start.error("there is nothing to run; a scenario needs `entities` or `model`")
    _check_params(blueprint)
    return blueprint


def _check_params(blueprint: Blueprint) -> None:
    # After every model file has run, since a value may name a class from any of them.
    for recipe in (blueprint.top, *blueprint.entities.values()):
        params_of(recipe, blueprint.classes)


def _recipe(where: Where, entries: dict[str, Item], classes: Classes) -> Recipe:
    model = entries["model"]
    kind = classes.model(model.as_text("`model`"), model.where)
    params = entries["params"].as_table("`params`") if "params" in entries else None
    for scalar in params.scalars() if params else ():
        classes.note_described_model(scalar.text, scalar.where)
    if kind_of(model.as_text("`model`")):
        params = Table.of(where, {"file": model, **(params.entries if params else {})})
    wrap = entries.get("as_entity")
    as_entity = wrap is not None and value_of(wrap, bool, "as_entity", classes)
    if wrap and as_entity and not issubclass(kind, Coupled):
        raise wrap.where.error(f"`as_entity` is for a Coupled model, which {kind.__name__} is not")
    return Recipe(where, kind, params, as_entity)


def _named(section: Item, what: str) -> list[tuple[str, Where, Item]]:
    table = section.as_table(what)
    for name, key in table.keys.items():
        if fault := name_fault(name):
            raise key.where.error(f"{name!r:.80} cannot be a name in {what}: {fault}")
    return [(name, table.keys[name].where, item) for name, item in table.entries.items()]


def _calendar(item: Item) -> Calendar:
    text = item.as_text("`start`")
    try:
        return Calendar.parse(text)
    except InputError as error:
        raise item.where.error(f"start: {error}") from None


def _until(blueprint: Blueprint, item: Item) -> None:
    blueprint.until_ns = item.as_time("until", blueprint.classes.project.calendar)


def _seed(blueprint: Blueprint, item: Item) -> None:
    blueprint.settings = blueprint.settings._replace(seed=integer_of(item, "seed", blueprint.classes))


def _state_period(blueprint: Blueprint, item: Item) -> None:
    if not (period_ns := item.as_duration("state_period")):
        raise item.unexpected("state_period", "at least 1 ns")
    blueprint.settings = blueprint.settings._replace(state_period_ns=period_ns)


def _max_microsteps(blueprint: Blueprint, item: Item) -> None:
    most = integer_of(item, "max_microsteps", blueprint.classes, least=1)
    blueprint.settings = blueprint.settings._replace(max_microsteps=most)


def _entities(blueprint: Blueprint, section: Item) -> None:
    for name, where, item in _named(section, "`entities`"):
        if isinstance(item, Table) and is_foreign(item):
            blueprint.entities[name] = foreign_entity(blueprint, name, where, item)
            continue
        if isinstance(item, Table) and "resolutions" in item.entries:
            blueprint.entities[name] = _written_entity(name, where, item, blueprint.classes)
            continue
        entries = _model_entries(item, f"entity {name!r}", "as_entity", "resolutions")
        blueprint.entities[name] = _recipe(where, entries, blueprint.classes)


def _model_entries(item: Item, what: str, *other_keys: str) -> dict[str, Item]:
    if isinstance(item, Scalar) and item.value is not None:
        return {"model": item}
    return item.as_table(what).check_keys(what, ("model", "params", *other_keys), ["model"])


def _written_entity(name: str, where: Where, table: Table, classes: Classes) -> Recipe:
    fields = dict(table.check_keys(f"entity {name!r}, with `resolutions`,", _WRITTEN_KEYS))
    parts = []
    for part, line, item in _named(fields.pop("resolutions"), "`resolutions`"):
        entries = _model_entries(item, f"resolution {part!r}", "owns")
        owns = entries["owns"].one_or_more() if "owns" in entries else ()
        claims = tuple(claim.as_text("a public field or a port") for claim in owns)
        parts.append(Part(part, _recipe(line, entries, classes), claims))
    if not parts:
        raise where.error(f"entity {name!r} has no resolutions")
    return written_entity(where, parts, fields, classes)


def _connections(blueprint: Blueprint, section: Item) -> None:
    for item in section.as_list("`connections`"):
        what = "a connection"
        entries = item.as_table(what).check_keys(what, ("from", "to", "delay"), ("from", "to"))
        delay_ns = entries["delay"].as_duration("delay") if "delay" in entries else 0
        source, target = _end(entries["from"], "`from`"), _end(entries["to"], "`to`")
        blueprint.wires.append(Wire(item.where, source, target, delay_ns))


def _end(item: Item, what: str) -> End:
    path, port = split_port(item.as_text(what))
    if path != "/" and "/" in path:
        raise item.where.error(
            f"a connection joins members of the top network, and {path} is deeper; "
            f"use a port of {path.partition('/')[0]!r}"
        )
    return End(item.where, path.strip("/"), port)


def _loops(blueprint: Blueprint, section: Item) -> None:
    types: dict[str, Any] = {"tolerance": Tolerance | float, "limit": int}
    for item in section.as_list("`loops`"):
        entries = item.as_table("a loop").check_keys("a loop", ("members", *types), ("members",))
        members = [name.as_text("a member's name") for name in entries["members"].one_or_more()]
        options = {
            key: value_of(entries[key], types[key], key, blueprint.classes) for key in types if key in entries
        }
        blueprint.loops.append(WrittenLoop(item.where, members, options))


def _switches(blueprint: Blueprint, section: Item) -> None:
    blueprint.script.append([script.switch_entry(item) for item in section.as_list("`switches`")])


def _inputs(blueprint: Blueprint, section: Item) -> None:
    characters = 0
    for item in section.as_list("`inputs`"):
        entry: Table = item.as_table("an input")
        for scalar in entry.scalars():
            blueprint.classes.note_file(scalar.text)
        if "csv" not in entry.entries:
            blueprint.script.append([script.input_entry(entry)])
            continue
        path = blueprint.classes.path_of(entry.entries["csv"].as_text("`csv`"))
        sheet = Spreadsheet(path, entry, characters)
        characters += len(sheet.text)
        blueprint.script.append(sheet)
        blueprint.data_files[path.resolve()] = None


def _placement(blueprint: Blueprint, section: Item) -> None:
    for host, where, item in _named(section, "`placement`"):
        if not item.one_or_more():
            raise where.error(f"host {host!r} has no entities")
        for member in item.one_or_more():
            path = member_path(member.as_text("an entity's path"))
            blueprint.placed.append(Placed(member.where, host, path))


def _open_to(blueprint: Blueprint, section: Item) -> None:
    for item in section.one_or_more():
        pattern = item.as_text("a name in `open_to`")
        if fault := name_fault(pattern.replace("*", "x")):
            raise item.where.error(f"{pattern!r:.80} cannot name a joiner: {fault}")
        blueprint.open_to.append(pattern)


def _joiner_timeout(blueprint: Blueprint, item: Item) -> None:
    blueprint.joiner_timeout_s = to_seconds(item.as_duration("joiner_timeout"))
    if not blueprint.joiner_timeout_s:
        raise item.unexpected("joiner_timeout", "more than 0")


def _pace(blueprint: Blueprint, item: Item) -> None:
    pace = blueprint.real_time["pace"] = value_of(item, float, "pace", blueprint.classes)
    if not (pace == 0 or 1e-9 <= pace <= 1e9):
        raise item.unexpected("pace", "simulated seconds per second, or 0 for full speed")


def _on_lag(blueprint: Blueprint, item: Item) -> None:
    blueprint.real_time["on_lag"] = value_of(item, LagPolicy, "on_lag", blueprint.classes)


def _max_lag(blueprint: Blueprint, item: Item) -> None:
    blueprint.real_time["max_lag_s"] = to_seconds(item.as_duration("max_lag"))


def _devices(blueprint: Blueprint, section: Item) -> None:
    blueprint.devices = section.as_table("`devices`")


def _expect(blueprint: Blueprint, section: Item) -> None:
    blueprint.expectations = [read_expectation(item) for item in section.as_list("`expect`")]


def _stray_limits(blueprint: Blueprint, section: Item) -> None:
    blueprint.stray_limits = value_of(section, dict[str, Tolerances], "stray_limits", blueprint.classes)


SECTIONS: Final[dict[str, Callable[[Blueprint, Item], None]]] = {
    "until": _until,
    "seed": _seed,
    "state_period": _state_period,
    "max_microsteps": _max_microsteps,
    "entities": _entities,
    "connections": _connections,
    "loops": _loops,
    "switches": _switches,
    "inputs": _inputs,
    "placement": _placement,
    "open_to": _open_to,
    "joiner_timeout": _joiner_timeout,
    "pace": _pace,
    "on_lag": _on_lag,
    "max_lag": _max_lag,
    "devices": _devices,
    "expect": _expect,
    "stray_limits": _stray_limits,
}
