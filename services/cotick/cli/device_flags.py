"""Which device a command is about: one of a scenario's, or one that flags describe in the same words."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cotick.cli.options import flag
from cotick.errors import InputError, suggestion

if TYPE_CHECKING:
    from cotick.gateway.dialects import Dialect
    from cotick.gateway.reach import Reach
    from cotick.scenario.devices import Device, Endpoint
    from cotick.scenario.items import Table


DIALECT = flag(
    "--dialect", "json, vanetza, etsi-uper, j2735, cn-rsu, another package's, or FILE.py:Class.", "NAME"
)
Options = Annotated[list[str] | None, flag("--option", "An option of the dialect.", "NAME=VALUE")]


@dataclass(frozen=True)
class Subject:
    where: Annotated[
        str | None,
        typer.Argument(
            metavar="ADDRESS|SCENARIO", help="mqtt://, mqtts:// or udp://HOST:PORT; or a scenario."
        ),
    ] = None
    name: Annotated[str | None, typer.Argument(metavar="DEVICE", help="A device of the scenario.")] = None
    overrides: Annotated[
        list[str] | None, flag("--set", "Change the scenario, as for a run.", "PATH=VALUE")
    ] = None
    dialect: Annotated[str | None, DIALECT] = None
    options: Options = None
    listen: Annotated[
        str | None, flag("--listen", "Where cotick receives the device's datagrams.", "URL")
    ] = None
    username: Annotated[
        str | None, flag("--username", "For its broker; COTICK_DEVICE_PASSWORD has the password.", "NAME")
    ] = None
    password_file: Annotated[
        str | None, flag("--password-file", "A file that holds the password.", "FILE")
    ] = None
    ca_file: Annotated[str | None, flag("--ca-file", "For mqtts://: the authority to trust.", "FILE")] = None
    cert_file: Annotated[str | None, flag("--cert-file", "For mqtts://: a client certificate.", "FILE")] = (
        None
    )
    key_file: Annotated[str | None, flag("--key-file", "The client certificate's key.", "FILE")] = None

    def read(self) -> tuple["Device | None", "Dialect | None", "Reach | None"]:
        """Returns the scenario's device, the dialect and the connection. Each is None if not given."""
        from cotick.gateway.wiring import dialect_of, reach_of

        if device := self._device():
            return device, (spoken := dialect_of(device)), reach_of(device, spoken)
        if self.overrides:
            raise InputError("--set changes a scenario; name one, and its device")
        if self.options and not self.dialect:
            raise InputError("--option needs --dialect")
        dialect = dialect_from(self.dialect, self.options) if self.dialect else None
        reach = self._reach()
        if dialect and reach and ("mqtt" if reach.broker else "udp") not in dialect.transports:
            raise InputError(f"the dialect {dialect.name} works only over {' or '.join(dialect.transports)}")
        return None, dialect, reach

    def _device(self) -> "Device | None":
        from cotick.scenario import examples, load_scenario

        where = self.where
        if not where or "://" in where:
            if self.name:
                raise InputError(f"{self.name!r} names a scenario's device, but an address comes before it")
            return None
        if not (self.name or where.endswith((".yaml", ".yml")) or where in examples()):
            return None
        if self.dialect or self.options or self.listen or any(self._login().values()):
            raise InputError(
                "the scenario describes this device; change it with --set devices.DEVICE.KEY=VALUE"
            )
        known = load_scenario(where, self.overrides or ()).devices
        if not known:
            raise InputError(f"{where} has no `devices`")
        if self.name is None and len(known) == 1:
            return next(iter(known.values()))
        if self.name not in known:
            problem = f"has no device {self.name!r}" if self.name else "needs a device's name after it"
            raise InputError(f"{where} {problem}; {suggestion(self.name or '', known)}")
        return known[self.name]

    def _reach(self) -> "Reach | None":
        from cotick.bus.address import Broker
        from cotick.gateway.reach import Reach

        if self.where and not self.where.startswith("udp:"):
            if self.listen:
                raise InputError("--listen is for UDP, and this device is on a broker")
            wanted = (self.username or "@" in self.where) and not self.password_file
            password = os.environ.get("COTICK_DEVICE_PASSWORD") if wanted else None
            return Reach(Broker.parse(self.where, password=password, **self._login()))
        if self.where or self.listen:
            return Reach(None, _udp("ADDRESS", self.where), _udp("--listen", self.listen))
        return None

    def _login(self) -> dict[str, str | None]:
        keys = ("username", "password_file", "ca_file", "cert_file", "key_file")
        return {key: getattr(self, key) for key in keys}


def dialect_from(name: str, options: Iterable[str] | None) -> "Dialect":
    from cotick.gateway.dialects.registry import named_dialect
    from cotick.scenario.classes import Classes
    from cotick.scenario.source import Where
    from cotick.scenario.values import value_of

    classes = Classes(Path())
    kind = named_dialect(name, Where("--dialect", None), classes)
    dialect: Dialect = value_of(table_from("--option", options), kind, "options", classes)
    return dialect


def table_from(name: str, assignments: Iterable[str] | None) -> "Table":
    """A repeated flag, as the mapping that a scenario would have in its place."""
    from cotick.scenario.items import Item, Table, Verbatim, unquoted_value
    from cotick.scenario.source import Where

    entries: dict[str, Item] = {}
    for assignment in assignments or ():
        where = Where(f"{name} {assignment:.120}", None)
        key, equals, text = assignment.partition("=")
        if not (equals and (key := key.strip())):
            raise where.error("write NAME=VALUE")
        entries[key] = Verbatim(where, text, unquoted_value(text.strip()))
    return Table.of(Where(name, None), entries)


def _udp(name: str, url: str | None) -> "Endpoint | None":
    from cotick.scenario.devices import endpoint
    from cotick.scenario.items import Scalar
    from cotick.scenario.source import Where

    return endpoint(Scalar(Where(name, None), url, url), "udp") if url else None
