"""Makes a device's dialect and addresses from its entry in a scenario."""

import os
from collections.abc import Iterable

from cotick.bus.address import Broker
from cotick.errors import InputError
from cotick.gateway.dialects import Dialect
from cotick.gateway.dialects.registry import named_dialect
from cotick.gateway.emulator.script import script_of
from cotick.gateway.reach import Reach
from cotick.gateway.recordings.player import recording_of
from cotick.scenario.devices import EMULATOR, SHARED_PASSWORD, Device, endpoint
from cotick.scenario.items import Table
from cotick.scenario.values import value_of


def dialect_of(device: Device) -> Dialect:
    named = device.entries["dialect"]
    kind = named_dialect(named.as_text("`dialect`"), named.where, device.classes)
    options = device.entries.get("options", Table(named.where, {}, {}))
    dialect: Dialect = value_of(options.as_table("`options`"), kind, "options", device.classes)
    return dialect


def reach_of(device: Device, dialect: Dialect, *, with_login: bool = True) -> Reach | None:
    """The device's addresses and login. None if it is emulated, played or vacant.

    Only the device's gateway is sure to have the login.
    """
    if device.address == EMULATOR or device.plays or device.is_vacant:
        return None
    address = device.entries.get("address") or device.entries["listen"]
    by_udp = device.address is None or device.address.startswith("udp:")
    if ("udp" if by_udp else "mqtt") not in dialect.transports:
        raise address.where.error(
            f"the dialect {dialect.name} works only over {' or '.join(dialect.transports)}"
        )
    if by_udp and device.lockstep:
        raise address.where.error("a device in lockstep needs MQTT")
    if by_udp and device.targets and not device.listen:
        raise address.where.error("to hear a device over UDP, give `listen: udp://HOST:PORT`")
    if by_udp:
        return Reach(send_to=endpoint(address, "udp") if device.address else None, listen=device.listen)
    if device.listen:
        raise device.entries["listen"].where.error("`listen` is for UDP, and this device is on a broker")
    login = dict(device.login) if with_login else {}
    if with_login and device.has_user and "password_file" not in login:
        login["password"] = os.environ.get(device.password_variable) or os.environ.get(SHARED_PASSWORD, "")
    try:
        return Reach(broker=Broker.parse(device.address or "", **login))
    except InputError as error:
        raise address.where.error(str(error)) from None


def check_devices(devices: Iterable[Device], *, with_logins: bool = True) -> None:
    """Reports before the run any mistake that would stop a gateway later."""
    for device in devices:
        for key in sorted(device.entries.keys() & {"address", "listen", "plays"} if device.is_vacant else ()):
            raise device.entries[key].where.error(
                f"{device.name} admits units that bring their own `{key}`; declare this one separately"
            )
        reach_of(device, dialect := dialect_of(device), with_login=with_logins)
        if device.plays:
            recording_of(device, dialect)
        elif device.is_emulated:
            script_of(device, dialect)
