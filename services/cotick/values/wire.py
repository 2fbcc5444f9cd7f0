"""Encodes values as data for msgpack, and decodes them. A decoded value is the same as a copied one.

A scalar is its own encoding. Anything else is a tuple: its class's label, its header, then its parts.
"""

import re
import struct
from typing import Any, Final

from cotick.errors import ModelError
from cotick.values.codec import SCALARS, full_name, too_deep
from cotick.values.codecs import codecs
from cotick.values.copying import are_scalars, copied, identical
from cotick.values.names import directory
from cotick_protocol.codec import UNUSABLE_CONTENT

_CONSTANT: Final = 0  # in place of a label: the constant's name follows, and then its value


def encode(value: Any) -> Any:
    """The result refers to the memory of any large array. Pack it before that array changes."""
    if type(value) in SCALARS:
        return value
    directory.refresh()
    try:
        return _encode(value)
    except RecursionError:
        raise too_deep(value) from None


def _encode(value: Any) -> tuple[Any, ...]:
    kind = type(value)
    header, parts = codecs[kind].split(value)
    if callable(header):
        raise ModelError(f"a {full_name(kind)} cannot be sent with the factory {header!r}; make it a dict")
    if not are_scalars(map(type, parts)):
        parts = [part if type(part) in SCALARS else _encode(part) for part in parts]
    data = (directory.labels.get(kind) or directory.label(kind), header, *parts)
    if id(value) in directory.constants and copied(value) is value:
        return _CONSTANT, directory.constants[id(value)][0], data
    return data


def decode(data: Any) -> Any:
    if type(data) in SCALARS:
        return data
    directory.refresh()
    try:
        return _decode(data)
    except (*UNUSABLE_CONTENT, RecursionError, OSError, struct.error, re.error) as error:
        raise ModelError(f"this is not an encoded value: {error!r:.200}") from None


def _decode(data: Any) -> Any:
    if type(data) is not tuple:
        raise ValueError(f"a {type(data).__name__} stands where a value should")
    label, header, *parts = data
    if not are_scalars(map(type, parts)):
        parts = [part if type(part) in SCALARS else _decode(part) for part in parts]
    if label == _CONSTANT:
        same = (found for found in directory.constants_named(*header) if identical(found, parts[0]))
        return copied(next(same, parts[0]))
    return codecs[directory.classes.get(label) or directory.labelled(label)].join(header, parts)
