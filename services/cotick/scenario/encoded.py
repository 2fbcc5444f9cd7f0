"""Writes a field's value from Python as the text of an override, so that every host gets the same value."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from types import NoneType
from typing import Any, Final, TypeAlias

from cotick.errors import InputError, ModelError
from cotick.model.checks import parts_of
from cotick.scenario.classes import Classes
from cotick.scenario.items import Verbatim, unquoted_value
from cotick.scenario.values import LARGEST_INTEGER, options_of, refusing, wants_text
from cotick.values import ValueType, decode, encode, value_type
from cotick.values.arrays import is_numpy
from cotick.values.files import DataFile
from cotick_protocol.codec import pack, to_json, unpack

Overrides: TypeAlias = Mapping[str, Any] | Sequence[str]

MARK: Final = "!encoded:"
_LONGEST_TEXT: Final = 1000


def as_override(name: str, value: Any, declared: ValueType) -> str:
    """A number or a simple text is written as a user would write it. Anything else is encoded."""
    value = declared.conform(value)
    kind = type(value)
    if kind in declared.scalars:
        if kind is str and wants_text(options_of(declared.annotation)) and _is_simple(value):
            return f"{name}={value}"
        if value is None or (kind in (bool, int, float) and abs(value) <= LARGEST_INTEGER):
            return f"{name}={to_json(value).decode()}"
    return _encoded(name, value)


def as_overrides(given: Overrides) -> list[str]:
    """In a mapping, a text is read as it is after `--set`, and any other value is itself."""
    if isinstance(given, str):
        return [given]
    if not isinstance(given, Mapping):
        if not all(isinstance(one, str) for one in given):
            raise InputError(f"overrides are a dict, or texts such as 'tank.cells=8'; not {given!r:.80}")
        return list(given)
    return [_override_of(str(path), value) for path, value in given.items()]


def _override_of(path: str, value: Any) -> str:
    if is_numpy(type(value), "generic"):
        value = value.item()
    if isinstance(value, str | PurePath):
        return f"{path}={value}"
    try:
        return f"{path}={to_json(value).decode()}" if _is_json(value) else _encoded(path, value)
    except ModelError as error:
        raise InputError(f"the override of {path}: {error}") from None


def _is_json(value: Any) -> bool:
    if type(value) is dict:
        return all(type(key) is str and _is_json(item) for key, item in value.items())
    if type(value) is list:
        return all(map(_is_json, value))
    return type(value) in (str, NoneType) or (
        type(value) in (bool, int, float) and abs(value) <= LARGEST_INTEGER
    )


def _encoded(name: str, value: Any) -> str:
    return f"{name}={MARK}{base64.b64encode(pack(encode(value))).decode()}"


def _is_simple(text: str) -> bool:
    """A text with a colon could be read as a class's name, and one with a bracket as YAML."""
    is_bare = text.isprintable() and not any(sign in text for sign in ":[{\"'")
    return is_bare and len(text) <= _LONGEST_TEXT and unquoted_value(text.strip()) is not None


def is_encoded(override: str) -> bool:
    """An encoded override names no code.

    It may be too long for a command line, so hosts get it on the bus.
    """
    return override.partition("=")[2].startswith(MARK)


@dataclass(slots=True)
class Encoded(Verbatim):
    def decoded(self, annotation: Any, name: str, classes: Classes) -> Any:
        with refusing(self.where, name):
            value = value_type(annotation).conform(decode(unpack(base64.b64decode(self.text[len(MARK) :]))))
            for file in _data_files(value):
                classes.note_data(file, self.where)
        return value


def _data_files(value: Any) -> Iterator[DataFile]:
    if isinstance(value, DataFile):
        yield value
    elif not isinstance(value, bytearray | range):
        for part in (parts_of(value) or {}).values():
            yield from _data_files(part)
