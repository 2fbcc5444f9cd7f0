"""Who may read and write which topics, as an access list for Mosquitto.

Every rule stands under one user. Mosquitto's `pattern` lines would be shorter, but they hold for all
users: an observer who happened to be called like a host would have that host's rights.
"""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Final, NamedTuple

from cotick.errors import InputError
from cotick_protocol.envelope import MAX_PACKET_BYTES
from cotick_protocol.names import host_name_fault, name_fault
from cotick_protocol.outside import MAX_TOPIC_LENGTH
from cotick_protocol.topics import INPUT_LEAVES, VERSION

# For `max_packet_size`, which counts MQTT's own header and the topic, at up to four bytes a character.
BROKER_PACKET_BYTES: Final = MAX_PACKET_BYTES + 4 * MAX_TOPIC_LENGTH + 16

# For `max_queued_messages`. Its 0 should mean no limit, but several releases of Mosquitto take it literally.
BROKER_QUEUE_PACKETS: Final = 100_000

# MQTT has no wildcard for "any number of levels, then this one", so each depth takes a line.
PATH_DEPTH: Final = 6

_OUTPUT_LEAVES: Final = ("y_res", "y_nres", "messages")
_USER: Final = re.compile(r"[^\s:]+")  # a colon ends the name in a password file


class Role(StrEnum):
    COORDINATOR = "coordinator"
    HOST = "host"
    JOINER = "joiner"
    DEVICE = "device"
    OPERATOR = "operator"
    OBSERVER = "observer"


class Permit(NamedTuple):
    """One role of one user, who may have several."""

    user: str
    role: Role
    name: str = ""  # of the host, joiner or device


def access_list(permits: Iterable[Permit], run: str | None = None) -> str:
    """The text of an `acl_file`, for one run or else for all. Whatever it does not allow is refused."""
    if run is not None and (fault := name_fault(run)):
        raise InputError(f"{run!r:.80} cannot name a run: {fault}")
    sections: dict[str, list[str]] = {}
    for permit in permits:
        _check(permit)
        lines = sections.setdefault(permit.user, [f"user {permit.user}"])
        lines.append(f"# as {permit.role} {permit.name}".rstrip())
        lines += (f"topic {rule}" for rule in _rules(permit, run or "+"))
    return "\n".join("\n".join(lines) + "\n" for lines in sections.values())


def _check(permit: Permit) -> None:
    """A name must stay a name: not a second line, a wildcard or another level of a topic."""
    user, role, name = permit
    if not (_USER.fullmatch(user) and user.isprintable()):
        raise InputError(f"{user!r:.80} cannot name a user: write printable text without spaces or colons")
    if role in (Role.HOST, Role.JOINER, Role.DEVICE):
        if fault := host_name_fault(name):
            raise InputError(f"{name!r:.80} cannot name a {role}: {fault}")
    elif name:
        raise InputError(
            f"only a host, a joiner or a device has a name; the {role} {user} is given {name!r:.80}"
        )


def _rules(permit: Permit, run: str) -> Iterator[str]:
    base = f"cotick/v{VERSION}/{run}"
    hosts = f"cotick/+/{run}/host"  # of any version, so that a host of the wrong one can be told so
    match permit.role:
        case Role.COORDINATOR:
            yield from (f"read {hosts}/+/up", f"write {hosts}/+/down", f"readwrite {base}/coordinator")
            yield from (f"read {base}/device/+/up", f"write {base}/device/+/down", f"write {base}/hosts")
            yield from (f"read {base}/control", f"write {base}/status", f"write {base}/reply/+")
            yield from (f"read {base}/look", f"write {base}/view/#")
            yield from _on_entities("read", base, INPUT_LEAVES)
            yield from (f"write {base}/{below}" for below in ("entity/#", *_OUTPUT_LEAVES))
        case Role.HOST:
            yield from (f"write {hosts}/{permit.name}/up", f"read {hosts}/{permit.name}/down")
            yield from (f"read {base}/hosts", f"read {base}/coordinator")
        case Role.JOINER:  # it cannot read the bundles, which hold other hosts' input
            yield from (f"write {hosts}/{permit.name}/up", f"read {hosts}/{permit.name}/down")
            yield f"read {base}/coordinator"
        case Role.DEVICE:
            yield from (f"write {base}/device/{permit.name}/up", f"read {base}/device/{permit.name}/down")
        case Role.OPERATOR:
            yield from (f"write {base}/control", f"read {base}/status", f"read {base}/reply/+")
            yield from (f"write {base}/look", f"read {base}/view/#")
            yield from _on_entities("write", base, INPUT_LEAVES)
        case Role.OBSERVER:
            yield from (f"read {base}/status", f"write {base}/look", f"read {base}/view/#")
            yield from _on_entities("read", base, _OUTPUT_LEAVES)


def _on_entities(access: str, base: str, leaves: Iterable[str]) -> Iterator[str]:
    for leaf in leaves:
        yield f"{access} {base}/{leaf}"
        for depth in range(1, PATH_DEPTH + 1):
            yield f"{access} {base}/entity/{'+/' * depth}{leaf}"
