"""The `devices` section: which devices are attached, their addresses, and their ports."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final, NamedTuple
from urllib.parse import urlsplit

from cotick.errors import suggestion
from cotick.kernel.node import Node
from cotick.kernel.outside import find
from cotick.kernel.structure import ParentNode
from cotick.model.base import ports_of
from cotick.model.network import Composite, Network
from cotick.model.ports import Input, Output
from cotick.model.topology import BOUNDARY
from cotick.scenario.blueprint import member_path, split_port
from cotick.scenario.classes import Classes
from cotick.scenario.document import parse_yaml
from cotick.scenario.items import Item, Scalar, Table
from cotick.scenario.overrides import Override
from cotick.scenario.source import Where, existing_file
from cotick.scenario.values import value_of
from cotick_protocol.names import name_fault
from cotick_protocol.time import SECOND

EMULATOR: Final = "emulator"  # in place of an address

LOGIN_FILES: Final = ("password_file", "ca_file", "cert_file", "key_file")
_KEYS: Final = (
    *("dialect", "options", "address", "listen", "emulator", "station_id", "to", "from"),
    *("required", "silence", "on_silence", "twin", "lockstep", "nmea", "max_rate", "max_unreadable"),
    *("plays", "plays_from", "admits"),
    *("username", *LOGIN_FILES),
)
SHARED_PASSWORD: Final = "COTICK_DEVICE_PASSWORD"  # the variable for devices with none of their own


class PortName(NamedTuple):
    path: str
    port: str
    where: Where


class Endpoint(NamedTuple):
    host: str
    port: int


class Twin(NamedTuple):
    """The mode in which an entity stands in for a silent device."""

    path: str
    mode: tuple[str, ...]
    where: Where


class Lockstep(NamedTuple):
    period_ns: int
    deadline_ns: int  # of wall time, for each step; 0 for none
    topic: str


class Nmea(NamedTuple):
    listen: Endpoint
    source: PortName
    station_id: int | None


class Recording(NamedTuple):
    file: Path
    from_ns: int  # of the recording, at the run's time 0


@dataclass(frozen=True)
class Device:
    name: str
    # As written. The gateway reads the dialect, its options and the emulator's script from here.
    entries: dict[str, Item]
    address: str | None  # mqtt://, mqtts://, udp://, or EMULATOR
    listen: Endpoint | None
    login: dict[str, str]
    station_id: int | None
    targets: tuple[PortName, ...]
    sources: tuple[PortName, ...]
    required: bool
    silence_ns: int  # of wall time; 0 for never
    on_silence: str  # fail or twin
    twin: Twin | None
    lockstep: Lockstep | None
    nmea: Nmea | None
    max_rate: int  # frames a second from the device
    max_unreadable: float  # the share of its frames
    plays: Recording | None  # in place of the address
    admits: int  # how many undeclared units may join at one time
    classes: Classes

    @property
    def is_vacant(self) -> bool:
        """Whether this entry only admits undeclared units, and is not a device itself."""
        return self.admits > 0

    @property
    def is_emulated(self) -> bool:
        return self.address == EMULATOR and not self.plays

    @property
    def has_user(self) -> bool:
        return "username" in self.login or "@" in (self.address or "")

    @property
    def password_variable(self) -> str:
        own = re.sub(
            "[^A-Za-z0-9]", lambda mark: "_" if mark[0].isascii() else f"{ord(mark[0]):X}", self.name
        )
        return f"{SHARED_PASSWORD}_{own.upper()}"

    def as_unit(self, name: str) -> "Device":
        """The device for a unit that this entry admits. It may join and leave without failing the run."""
        return replace(self, name=name, required=False, twin=None, on_silence="fail", plays=None, admits=0)

    @property
    def watched_ports(self) -> list[PortName]:
        return [*self.sources, *([self.nmea.source] if self.nmea else [])]


def read_devices(section: Table, overrides: Iterable[Override], classes: Classes) -> dict[str, Device]:
    for override in overrides:
        if override.names[1] not in section.entries:
            hint = suggestion(override.names[1], section.entries)
            raise override.where.error(f"there is no device {override.names[1]!r}; {hint}")
        section = _with(section, override.names[1:], _value_in(override))
    for name, key in section.keys.items():
        if fault := name_fault(name):
            raise key.where.error(f"{name!r:.80} cannot name a device: {fault}")
    return {
        name: _device(name, item.as_table(f"device {name!r}"), classes)
        for name, item in section.entries.items()
    }


def _value_in(override: Override) -> Item:
    """A login is text as typed. An option or a key of a script is parsed later, when its type is known."""
    keys, value = override.names[2:], override.value
    is_text = keys and keys[0] in ("username", *LOGIN_FILES)
    is_typed = keys[1:] and keys[0] in ("options", "emulator")
    return parse_yaml(value.text, value.where) if value.needs_parsing and not (is_text or is_typed) else value


def _with(table: Table, names: Sequence[str], value: Item) -> Table:
    name, *inner = names
    if inner:
        holder = table.entries.get(name, Table(value.where, {}, {}))
        value = _with(holder.as_table(f"`{name}`"), inner, value)
    return Table(
        table.where, {**table.entries, name: value}, {**table.keys, name: Scalar(value.where, name, name)}
    )


def _device(name: str, table: Table, classes: Classes) -> Device:
    what = f"device {name!r}"
    entries = dict(table.check_keys(what, _KEYS, [] if "plays" in table.entries else ["dialect"]))
    entries.setdefault("dialect", Scalar(table.where, "etsi-uper", "etsi-uper"))
    classes.note_file(entries["dialect"].as_text("`dialect`"))
    admits = _number(entries, "admits", classes, least=0) or 0
    for key in ("plays", "admits"):
        if key in entries and "lockstep" in entries:
            raise entries[key].where.error(f"a device in lockstep cannot have `{key}`")
    if "plays" in entries and not entries.get("to"):
        raise entries["plays"].where.error(f"{what} needs `to`, the input port that its recording feeds")
    targets, sources = (_ports(entries[key]) if key in entries else () for key in ("to", "from"))
    if not (targets or sources or "nmea" in entries):
        raise table.where.error(
            f"{what} needs `to`, an input port that it feeds, or `from`, an output that it is sent"
        )
    if not (admits or entries.keys() & {"address", "plays"}) and (sources or "listen" not in entries):
        raise table.where.error(
            f"{what} needs `address`: mqtt://HOST:PORT, udp://HOST:PORT or {EMULATOR}; or `plays`, a file"
        )
    usual_silence_ns = 0 if "plays" in entries else 3 * SECOND  # a recording has gaps, and an end
    on_silence = _choice(entries, "on_silence", ("twin", "fail") if "twin" in entries else ("fail", "twin"))
    if "twin" in entries and on_silence == "fail":
        _twin(entries.pop("twin"))  # still checked, although `--set` has disabled it
    login: dict[str, str] = {
        key: str(classes.path_of(entries[key].as_text(key))) for key in LOGIN_FILES if key in entries
    }
    if "username" in entries:
        login["username"] = entries["username"].as_text("username")
    return Device(
        name=name,
        entries=entries,
        address=entries["address"].as_text("address") if "address" in entries else None,
        listen=endpoint(entries["listen"], "udp") if "listen" in entries else None,
        login=login,
        station_id=_number(entries, "station_id", classes, least=0),
        targets=targets,
        sources=sources,
        required=value_of(entries["required"], bool, "required", classes)
        if "required" in entries
        else bool(targets),
        silence_ns=entries["silence"].as_duration("silence") if "silence" in entries else usual_silence_ns,
        on_silence=on_silence,
        twin=_twin(entries["twin"]) if "twin" in entries else None,
        lockstep=_lockstep(entries["lockstep"]) if "lockstep" in entries else None,
        nmea=_nmea(entries["nmea"], classes) if "nmea" in entries else None,
        max_rate=_number(entries, "max_rate", classes, least=1) or 2000,
        max_unreadable=_share(entries, "max_unreadable", classes, default=0.5),
        plays=_recording(entries, classes) if "plays" in entries else None,
        admits=admits,
        classes=classes,
    )


def _share(entries: dict[str, Item], key: str, classes: Classes, *, default: float) -> float:
    share: float = value_of(entries[key], float, key, classes) if key in entries else default
    if not 0 <= share <= 1:
        raise entries[key].unexpected(key, "a share from 0 to 1")
    return share


def _recording(entries: dict[str, Item], classes: Classes) -> Recording:
    file = existing_file(classes.path_of(entries["plays"].as_text("`plays`")), entries["plays"].where)
    classes.data_files[file] = None
    return Recording(file, entries["plays_from"].as_duration("plays_from") if "plays_from" in entries else 0)


def _choice(entries: dict[str, Item], key: str, choices: Sequence[str]) -> str:
    """The first choice is the default."""
    chosen = entries[key].as_text(key) if key in entries else choices[0]
    if chosen not in choices:
        raise entries[key].where.error(f"`{key}` cannot be {chosen!r:.80}; {suggestion(chosen, choices)}")
    return chosen


def _number(entries: dict[str, Item], key: str, classes: Classes, *, least: int) -> int | None:
    if key not in entries:
        return None
    number: int = value_of(entries[key], int, key, classes)
    if not least <= number < 2**32:
        raise entries[key].unexpected(key, f"from {least} to {2**32 - 1}")
    return number


def _ports(item: Item) -> tuple[PortName, ...]:
    return tuple(PortName(*split_port(one.as_text("a port")), one.where) for one in item.one_or_more())


def endpoint(item: Item, scheme: str) -> Endpoint:
    text = item.as_text("an address")
    try:
        parts = urlsplit(text)
        if parts.scheme == scheme and parts.hostname and parts.port and not parts.path.strip("/"):
            return Endpoint(parts.hostname, parts.port)
    except ValueError:
        pass
    raise item.unexpected("this address", f"{scheme}://HOST:PORT")


def _twin(item: Item) -> Twin:
    entries = item.as_table("`twin`").check_keys("`twin`", ("entity", "mode"), ("entity", "mode"))
    mode = tuple(name.as_text("a resolution") for name in entries["mode"].one_or_more())
    return Twin(member_path(entries["entity"].as_text("`entity`")), mode, item.where)


def _lockstep(item: Item) -> Lockstep:
    entries = item.as_table("`lockstep`").check_keys(
        "`lockstep`", ("period", "deadline", "topic"), ["period"]
    )
    if not (period_ns := entries["period"].as_duration("period")):
        raise entries["period"].unexpected("period", "at least 1 ns")
    topic = entries["topic"].as_text("topic") if "topic" in entries else "cotick/step"
    if set(topic) & set("+#\0"):
        raise entries["topic"].unexpected("topic", "a topic with no wildcard")
    deadline_ns = entries["deadline"].as_duration("deadline") if "deadline" in entries else 10 * SECOND
    return Lockstep(period_ns, deadline_ns, topic)


def _nmea(item: Item, classes: Classes) -> Nmea:
    entries = item.as_table("`nmea`").check_keys(
        "`nmea`", ("listen", "from", "station_id"), ("listen", "from")
    )
    source = PortName(*split_port(entries["from"].as_text("`from`")), entries["from"].where)
    return Nmea(endpoint(entries["listen"], "tcp"), source, _number(entries, "station_id", classes, least=0))


def emitters(ports: Iterable[PortName], root: Node) -> set[tuple[str, str]]:
    """The entities' outputs that these ports stand for. A network's stands for those that lead to it."""
    found = set()
    for path, port, where in ports:
        node = find(root, path)
        if not isinstance(node.model, Composite):
            found |= set() if port == "y_res" else {(path, port)}
        elif isinstance(node, ParentNode) and node.places_members and isinstance(node.model, Network):
            joined = [one for one in node.topology.couplings() if one.target == (BOUNDARY, port)]
            if not any(one.delay_ns or one.translate for one in joined):
                inner = (PortName(node.children[one.source[0]].path, one.source[1], where) for one in joined)
                found |= emitters(inner, root)
    return found


def check_ports(device: Device, root: Node) -> None:
    for names, direction in ((device.targets, Input), (device.watched_ports, Output)):
        for path, port, where in names:
            with where.blamed():
                model = find(root, path).model
            known = [name for name, declared in ports_of(model).items() if isinstance(declared, direction)]
            if port not in known:
                raise where.error(
                    f"{path} has no {direction.__name__.lower()} {port!r}; {suggestion(port, known)}"
                )
            if direction is Output and not emitters([PortName(path, port, where)], root):
                raise where.error(
                    f"{path}.{port} is not an entity's output; a device needs one, or a network's output "
                    "that is connected to one with no delay and no `translate`"
                )
    if twin := device.twin:
        with twin.where.blamed():
            node = find(root, twin.path)
            if isinstance(node.model, Composite):
                raise twin.where.error(f"a twin is a mode of an entity, and {twin.path} is a network")
            node.check_switch(twin.mode)
