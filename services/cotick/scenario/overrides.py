"""`--set PATH=VALUE`. The path has members, then a field, and then perhaps a part of the field's value."""

import dataclasses
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

from cotick.errors import InputError, suggestion
from cotick.scenario.classes import Classes, split_reference
from cotick.scenario.document import parse_yaml
from cotick.scenario.encoded import MARK, Encoded
from cotick.scenario.items import Item, Scalar, Table, Verbatim, unquoted_value
from cotick.scenario.source import Where
from cotick.scenario.values import element_type, entry_types, fields_of, options_of, refusing, value_of
from cotick.values.arrays import cast, is_array, numpy
from cotick.working_folder import start_folder


class Override(NamedTuple):
    text: str  # means the same in any working folder
    where: Where
    names: tuple[str, ...]
    members: int  # this many names are followed by a slash, and so cannot be fields
    value: Verbatim
    classes: Classes  # that the value may name

    def within(self, model: tuple[str, ...]) -> tuple[str, ...]:
        """The rest of the path below this model. It is empty if the override cannot be for its fields."""
        depth = len(model)
        return self.names[depth:] if self.names[:depth] == model and self.members <= depth else ()


def parse_override(text: str, classes: Classes) -> Override:
    where = Where(f"--set {text:.120}", None)
    path, equals, value = text.partition("=")
    path = path.strip().removeprefix("/")
    names = tuple(re.split(r"[./]", path))
    if not (equals and all(names)):
        raise where.error("write PATH=VALUE, such as size=8 or tank.cells=8")
    members = len(re.split(r"[./]", path.rpartition("/")[0])) if "/" in path else 0
    if value.startswith(MARK):
        return Override(text, where, names, members, Encoded(where, value, value), classes)
    value = _with_files_found(_verbatim(value, where), classes)
    return Override(f"{path}={value}", where, names, members, _verbatim(value, where), classes)


def _verbatim(text: str, where: Where) -> Verbatim:
    return Verbatim(where, text, unquoted_value(text.strip()))


def _with_files_found(value: Verbatim, classes: Classes) -> str:
    """Notes the model files that a value names, and makes absolute those in the working folder."""
    if not value.needs_parsing:
        classes.note_described_model(value.text, value.where)
        return _absolute(value.text, classes) or value.text
    try:
        scalars = {scalar.span: scalar.text for scalar in parse_yaml(value.text, value.where).scalars()}
    except InputError:
        return value.text  # it may be meant as text; if not, it is refused where it is used
    text = value.text
    for (start, end), reference in sorted(scalars.items(), reverse=True):
        classes.note_described_model(reference, value.where)
        if absolute := _absolute(reference, classes):
            text = text[:start] + json.dumps(absolute, ensure_ascii=False) + text[end:]
    return text


def _absolute(reference: str, classes: Classes) -> str | None:
    if classes.travels and classes.note_file(reference):
        return None
    source, name = split_reference(reference)
    absolute = f"{start_folder() / source}:{name}"
    return absolute if classes.note_file(absolute) else None


def has_part(value: Any, annotation: Any, name: str) -> bool:
    """Whether the field's value has a part of this name."""
    if isinstance(value, Mapping):
        return True
    if (fields := fields_of(type(value))) is not None:
        return name in fields
    if isinstance(value, tuple | list) or is_array(value):
        return name.isdecimal()
    return value is None and any(name in (fields_of(option) or ()) for option in options_of(annotation))


def changed(value: Any, annotation: Any, names: Sequence[str], item: Item, classes: Classes) -> Any:
    """A copy of the value of `names[0]`, with the item put at the path that the other names give.

    A value of None means that the field has no value yet.
    """
    name, *inner = names
    if not inner and isinstance(item, Encoded):
        return item.decoded(annotation, name, classes)
    if not inner or value is None:
        for key in reversed(inner):
            item = Table(item.where, {key: item}, {key: Scalar(item.where, key, unquoted_value(key))})
        return value_of(item, annotation, name, classes)
    part = inner[0]
    with refusing(item.where, name):
        if (fields := fields_of(type(value))) is not None:
            if part not in fields:
                kind = type(value).__name__
                raise item.where.error(f"{kind} has no field {part!r}; {suggestion(part, fields)}")
            return _replaced(value, part, changed(getattr(value, part), fields[part], inner, item, classes))
        if is_array(value):
            return _with_element(value, names, item, classes)
        options = options_of(annotation)
        if isinstance(value, Mapping):
            key_type, entry_type = entry_types(options)
            if declared := next(filter(None, map(fields_of, options)), None):
                if part not in declared:
                    raise item.where.error(f"{name} has no key {part!r}; {suggestion(part, declared)}")
                entry_type = declared[part]
            key = value_of(Scalar(item.where, part, unquoted_value(part)), key_type, name, classes)
            return {**value, key: changed(value.get(key), entry_type, inner, item, classes)}
        if not isinstance(value, tuple | list):
            raise item.where.error(f"{name} is {value!r:.80}, which has no part {part!r}")
        if not (part.isdecimal() and (index := int(part)) < len(value)):
            raise item.where.error(f"{name} has {len(value)} items, counted from 0, and no {part!r}")
        element = changed(value[index], element_type(options, index), [name, *inner[1:]], item, classes)
        return type(value)([*value[:index], element, *value[index + 1 :]])


def _with_element(array: Any, names: Sequence[str], item: Item, classes: Classes) -> Any:
    name, *steps = names
    within = all(
        step.isdecimal() and int(step) < size for step, size in zip(steps, array.shape, strict=False)
    )
    if not within or len(steps) > array.ndim:
        raise item.where.error(f"{name} has the shape {array.shape}, and no element {'.'.join(steps)}")
    array = array.copy("K")
    array[tuple(map(int, steps))] = cast(numpy().array(value_of(item, Any, name, classes)), array.dtype.type)
    return array


def _replaced(record: Any, name: str, value: Any) -> Any:
    if isinstance(record, BaseModel):
        return type(record)(**{**dict(record), name: value})
    if isinstance(record, tuple):
        return record._replace(**{name: value})  # type: ignore[attr-defined]
    return dataclasses.replace(record, **{name: value})
