"""JSON payloads."""

import json
from typing import Any

from pydantic_core import to_json

from cotick.gateway.dialects.base import FrameError


def parse(payload: bytes | str) -> Any:
    try:
        return json.loads(payload)
    except ValueError as error:
        raise FrameError(f"the payload is not JSON ({error}): {payload[:40]!r}") from error


def serialise(data: Any) -> bytes:
    # JSON has no literal for infinity, and a strict parser on a device would refuse the whole message.
    return to_json(data, inf_nan_mode="strings")


def outline(document: Any) -> str:
    """Describes an unexpected document, for an error message."""
    if isinstance(document, dict):
        return f"an object with the keys {list(document)[:8]!s:.160}"
    return f"{document!r:.60}"
