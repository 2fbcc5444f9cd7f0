"""Converts items to the values of fields, ports and messages.

pydantic does the validation. Before that, the item is walked together with its type, to handle what pydantic
cannot know or would accept: the text of a number, a duration, an unknown key, or `true` for a quantity.
"""

import dataclasses
from collections import abc
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from decimal import Decimal
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Final, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from pydantic import BaseModel, ValidationError

from cotick.errors import InputError, ModelError, suggestion
from cotick.scenario.classes import Classes
from cotick.scenario.document import parse_yaml
from cotick.scenario.durations import parse_duration
from cotick.scenario.items import Cell, Item, Listing, Scalar, Table, Verbatim
from cotick.scenario.source import Where
from cotick.values import Variant, value_type
from cotick.values.arrays import is_numpy
from cotick.values.codec import registered
from cotick.values.files import DataFile
from cotick.values.variant import subclass_named
from cotick_protocol.time import to_seconds

SECONDS_SUFFIXES: Final = ("_s", "_time", "period", "delay")
LARGEST_INTEGER: Final = 2**63 - 1  # that a frame can carry


def value_of(item: Item, annotation: Any, name: str, classes: Classes) -> Any:
    """A new value of the annotated type. `name` is that of its field or port."""
    if isinstance(item, Verbatim):  # parse it first, so that an error can point into it
        item = _interpreted(item, options_of(annotation))
    with refusing(item.where, name):
        data = _data(item, annotation, name, classes)
        try:
            return value_type(annotation).adapter.validate_python(
                data, context=lambda reference: classes.find(reference, item.where)
            )
        except ValidationError as error:
            raise _refusal(item, name, error) from None


def integer_of(item: Item, name: str, classes: Classes, least: int = -LARGEST_INTEGER) -> int:
    value: int = value_of(item, int, name, classes)
    if not least <= value <= LARGEST_INTEGER:
        raise item.unexpected(name, f"from {least} to {LARGEST_INTEGER}")
    return value


@contextmanager
def refusing(where: Where, name: str) -> Iterator[None]:
    """Turns any error into an InputError. A type may run the user's code, such as a `__post_init__`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = error if isinstance(error, ModelError | ValueError) else f"{type(error).__name__}: {error}"
        raise where.error(f"{name}: {reason}") from None


def options_of(annotation: Any) -> list[Any]:
    """The alternatives of a union, or else the type alone, without qualifiers and aliases."""
    origin = get_origin(annotation)
    if origin in (Union, UnionType):
        return [option for part in get_args(annotation) for option in options_of(part)]
    if origin in (Annotated, Final):
        return options_of(get_args(annotation)[0])
    for alias_of in ("__supertype__", "__value__"):  # NewType, and the `type` statement
        if hasattr(annotation, alias_of):
            return options_of(getattr(annotation, alias_of))
    return [annotation]


@cache
def record_fields(kind: type) -> dict[str, Any] | None:
    """The types of the fields of a dataclass, named tuple, typed dict or pydantic model; else None."""
    if issubclass(kind, BaseModel):
        return {name: field.rebuild_annotation() for name, field in kind.model_fields.items()}
    if dataclasses.is_dataclass(kind):
        hints = get_type_hints(kind, include_extras=True)
        return {field.name: hints[field.name] for field in dataclasses.fields(kind)}
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return dict.fromkeys(kind._fields, Any) | get_type_hints(kind, include_extras=True)
    if is_typeddict(kind) or hasattr(kind, "__required_keys__"):
        return get_type_hints(kind)
    return None


def fields_of(annotation: Any) -> dict[str, Any] | None:
    kind = get_origin(annotation) or annotation
    return record_fields(kind) if isinstance(kind, type) and kind not in registered else None


def is_a(annotation: Any, base: Any) -> bool:
    kind = get_origin(annotation) or annotation
    return isinstance(kind, type) and issubclass(kind, base)


def entry_types(options: list[Any]) -> tuple[Any, Any]:
    """The types of a mapping's keys and values."""
    mappings = [get_args(option) for option in options if is_a(option, abc.Mapping)]
    return mappings[0] if len(mappings) == 1 and len(mappings[0]) == 2 else (Any, Any)


def element_type(options: list[Any], index: int) -> Any:
    sequences = [option for option in options if is_a(option, abc.Iterable) and not is_a(option, str | dict)]
    if len(sequences) != 1 or is_numpy(get_origin(sequences[0]), "ndarray"):
        return Any
    fields = fields_of(sequences[0])
    parts = tuple(fields.values()) if fields else get_args(sequences[0])
    if is_a(sequences[0], tuple) and ... not in parts:
        return parts[index] if index < len(parts) else Any
    return parts[0] if parts else Any


def _data(item: Item, annotation: Any, name: str, classes: Classes) -> Any:
    options = options_of(annotation)
    if isinstance(item, Verbatim):
        item = _interpreted(item, options)
    if isinstance(item, Table):
        return _mapping(item, options, name, classes)
    if name == "mode" and annotation == tuple[str, ...]:
        return [part.as_text("a resolution's name") for part in item.one_or_more()]
    if isinstance(item, Listing):
        return [_data(part, element_type(options, at), name, classes) for at, part in enumerate(item.items)]
    assert isinstance(item, Scalar)
    if item.value is not None and (files := [option for option in options if is_a(option, DataFile)]):
        classes.note_data(files[0](item.text), item.where)
        return item.text
    return _scalar(item, options, name)


def wants_text(options: list[Any]) -> bool:
    return str in options and all(option in (str, NoneType) for option in options)


def _interpreted(item: Verbatim, options: list[Any]) -> Item:
    if wants_text(options):
        is_null = item.value is None and item.text and NoneType in options
        return item if is_null else Scalar(item.where, item.text, item.text)
    if isinstance(item, Cell) and not item.needs_parsing:
        return item.read(typed=Any not in options and object not in options)
    return parse_yaml(item.text, item.where) if item.needs_parsing else item


def _scalar(item: Scalar, options: list[Any], name: str) -> Any:
    value = item.value
    if value is None and (NoneType in options or not _choices(options)):
        return None
    if wants_text([option for option in options if fields_of(option) is None]):  # no record is a scalar
        return item.text
    if choices := _choices(options):
        if item.text in choices:
            return choices[item.text]
        if all(option is NoneType or _choices([option]) for option in options) and not any(
            value == getattr(choice, "value", choice) for choice in choices.values()
        ):
            raise item.where.error(f"{name} cannot be {item.describe()}; {suggestion(item.text, choices)}")
    if all(option in (int, float, NoneType) for option in options):
        if isinstance(value, bool):
            raise item.unexpected(name, "a number")
        if isinstance(value, str) and float in options:
            return _seconds(item, name)
    if Decimal in options and float not in options and isinstance(value, float):
        with suppress(ArithmeticError):  # YAML's `.inf`
            return value if Decimal(repr(value)) == Decimal(item.text) else item.text
    if timedelta in options and str not in options and isinstance(value, str):
        with suppress(InputError):  # then it may be ISO 8601, which pydantic reads
            return timedelta(microseconds=parse_duration(value) / 1000)
    return value


def _choices(options: list[Any]) -> dict[str, Any]:
    """What literals and enumerations allow, by its spelling."""
    choices: dict[str, Any] = {}
    for option in options:
        if get_origin(option) is Literal:
            choices |= {str(getattr(choice, "value", choice)): choice for choice in get_args(option)}
        elif is_a(option, Enum):
            choices |= {**option.__members__, **{str(member.value): member for member in option}}
    return choices


def _seconds(item: Scalar, name: str) -> float | str:
    """Reads text as a duration if the name implies seconds. Other text is left to pydantic."""
    if not item.value.strip()[-1:].isalpha() or item.value.lower().lstrip("+-") in ("inf", "infinity", "nan"):
        return str(item.value)
    if name.endswith(SECONDS_SUFFIXES):
        return to_seconds(item.as_duration(name))
    try:
        parse_duration(item.value)
    except InputError:
        raise item.unexpected(name, "a number") from None
    raise item.where.error(
        f"{name} must be a bare number, not {item.describe()}; "
        f"only a name that ends in {', '.join(SECONDS_SUFFIXES)} is known to mean seconds"
    )


def _mapping(table: Table, options: list[Any], name: str, classes: Classes) -> Any:
    records = [option for option in options if fields_of(option) is not None]
    takes_any_key = any(
        option in (Any, object) or is_a(option, abc.Mapping) for option in options if option not in records
    )
    if takes_any_key or not records:
        key_type, entry_type = entry_types(options)
        return {
            _data(table.keys[key], key_type, name, classes): _data(
                entry, entry_type, name if name.endswith(SECONDS_SUFFIXES) else key, classes
            )
            for key, entry in table.entries.items()
        }
    record = max(records, key=lambda option: _likeness(table, option))
    chosen: dict[str, Any] = {}
    if is_a(record, Variant) and (kind := table.entries.get("kind")):
        chosen["kind"] = reference = kind.as_text("kind")
        with refusing(kind.where, name):
            record = subclass_named(
                record, reference, lambda wanted: classes.find(wanted, kind.where, (record,))
            )
    fields = fields_of(record) or {}
    table.check_keys(record.__name__, [*fields, *chosen], noun="field")
    entries = {key: entry for key, entry in table.entries.items() if key in fields}
    return chosen | {key: _data(entry, fields[key], key, classes) for key, entry in entries.items()}


def _likeness(table: Table, record: Any) -> int:
    if is_a(record, Variant) and "kind" in table.entries:
        return len(table.entries)
    return len(table.entries.keys() & (fields_of(record) or {}))


def _refusal(item: Item, name: str, error: ValidationError) -> InputError:
    # Of a union's errors, the deepest is about the alternative that the user meant.
    fault = max(error.errors(), key=lambda fault: (len(fault["loc"]), fault["type"] == "value_error"))
    for step in fault["loc"]:
        if isinstance(item, Table) and str(step) in item.entries:
            item, name = item.entries[str(step)], f"{name}.{step}"
        elif isinstance(item, Listing) and isinstance(step, int) and step < len(item.items):
            item, name = item.items[step], f"{name}.{step}"
    if fault["type"].startswith("missing"):
        return item.where.error(f"{name} needs a value for {fault['loc'][-1]!r}")
    if fault["type"] == "value_error":
        return item.where.error(f"{name}: {fault['ctx']['error']}")
    reason = fault["msg"].partition(", unable to")[0].replace("Input should", "it should")
    return item.where.error(f"{name} cannot be {item.describe()}: {reason}")
