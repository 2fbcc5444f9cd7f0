"""A field's value from Python as the text of an override, so that every host gets that very value."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Final

from cotick.model.checks import parts_of
from cotick.model.files import DataFile
from cotick.scenario.classes import Classes
from cotick.scenario.items import Verbatim, unquoted_value
from cotick.scenario.values import LARGEST_INTEGER, options_of, refusing, wants_text
from cotick.values import ValueType, decode, encode, value_type
from cotick_protocol.codec import pack, to_json, unpack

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
    return f"{name}={MARK}{base64.b64encode(pack(encode(value))).decode()}"


def _is_simple(text: str) -> bool:
    """A text with a colon may be taken for a class's name, and a bracket begins YAML."""
    is_bare = text.isprintable() and not any(sign in text for sign in ":[{\"'")
    return is_bare and len(text) <= _LONGEST_TEXT and unquoted_value(text.strip()) is not None


def is_encoded(override: str) -> bool:
    """Such an override names no code, and may be too long for a command line. Hosts get it on the bus."""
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
