"""Reads a message that was saved in a file, and describes its values."""

import json
import re
from collections.abc import Sequence
from math import isfinite
from typing import Any, Final

from cotick.gateway.dialects.base import Frame, FrameError
from cotick.values import plain

_HEX_DECORATION: Final = re.compile(r"(?<![0-9a-f])0x|\\x|[\s,:]", re.IGNORECASE)
_HEX_DIGITS: Final = re.compile(r"[0-9a-f]+", re.IGNORECASE)
# A rig's "31" is a number, not a byte; no V2X message is that short.
_SHORT_NUMBER: Final = re.compile(r"0|[1-9]\d{0,14}(e\d\d?)?", re.IGNORECASE)


def read_sample(data: bytes) -> Frame:
    """The frame in a file of hex, JSON or raw bytes. JSON may wrap it as `{"topic", "payload"}`."""
    try:
        text = data.decode(json.detect_encoding(data)).strip()
    except UnicodeDecodeError:
        return Frame(None, data)
    if not text:
        raise FrameError("the sample is empty; give one message as hex, binary or JSON")
    digits = _HEX_DECORATION.sub("", text)
    if _HEX_DIGITS.fullmatch(digits) and not _SHORT_NUMBER.fullmatch(text):
        if len(digits) % 2:
            raise FrameError(f"the sample has {len(digits)} hex digits, an odd number; is it cut short?")
        return Frame(None, bytes.fromhex(digits))
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return Frame(None, data)
    match document:
        case {"topic": str(topic), "payload": str(payload)}:
            return Frame(topic, read_sample(payload.encode(errors="replace")).payload)
        case {"topic": str(topic), "payload": payload}:
            return Frame(topic, json.dumps(payload).encode())
    return Frame(None, text.encode())


def describe(values: Sequence[Any]) -> dict[str, Any]:
    """One JSON object for a frame's values: the fields of the first, and any others under `more`."""
    if not values:
        return {"kind": None}
    first, *others = map(_fields, values)
    return {**first, "more": others} if others else first


def _fields(value: Any) -> dict[str, Any]:
    data = _as_json(plain(value))
    return data if isinstance(data, dict) else {"value": data}


def _as_json(data: Any) -> Any:
    """JSON has no bytes, no NaN and no keys but text; msgpack has."""
    match data:
        case dict():
            return {str(_as_json(key)): _as_json(item) for key, item in data.items()}
        case tuple():
            return [_as_json(item) for item in data]
        case bytes():
            return data.hex()
        case float() if not isfinite(data):
            return None
    return data
