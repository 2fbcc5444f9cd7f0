"""Names of members, runs and hosts. They become path segments and topic levels, in any script."""

import re
from typing import Final

MAX_NAME_LENGTH: Final = 200

# `/ + # $` mean something in a topic, `.` and `*` in a scenario or an address. MQTT lets a broker
# drop a client whose topic has control characters, surrogates or non-characters.
_RESERVED: Final = re.compile(r"[/+#$.*\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")


def name_fault(name: object) -> str | None:
    """Why this cannot be a name, or None if it can."""
    if not isinstance(name, str):
        return f"a name is text, not {type(name).__name__}"
    if reserved := _RESERVED.search(name):
        return f"a name cannot contain {reserved.group()!r}"
    if not name or name != name.strip():
        return "a name cannot be empty, or begin or end with a space"
    if len(name) > MAX_NAME_LENGTH:
        return f"a name has at most {MAX_NAME_LENGTH} characters"
    return None


def host_name_fault(name: str) -> str | None:
    """A host may be named for an entity, whose path is then written with dots."""
    return next(filter(None, map(name_fault, name.split("."))), None)
