"""From a device's entry in a scenario to its dialect and its addresses."""

import os
from collections.abc import Iterable

from cotick.bus.address import Broker
from cotick.errors import InputError
from cotick.gateway.dialects import Dialect
from cotick.gateway.dialects.registry import find_dialect
from cotick.gateway.emulator.script import script_of
from cotick.gateway.reach import Reach
from cotick.scenario.devices import EMULATOR, Device, endpoint
from cotick.scenario.items import Table
from cotick.scenario.values import value_of


def dialect_of(device: Device) -> Dialect:
    named = device.entries["dialect"]
    try:
        kind = find_dialect(named.as_text("`dialect`"))
    except InputError as error:
        raise named.where.error(str(error)) from None
    options = device.entries.get("options", Table(named.where, {}, {}))
    dialect: Dialect = value_of(options.as_table("`options`"), kind, "options", device.classes)
    return dialect


def reach_of(device: Device, dialect: Dialect) -> Reach | None:
    """None for a device that is emulated."""
    if device.address == EMULATOR:
        return None
    address = device.entries.get("address") or device.entries["listen"]
    by_udp = device.address is None or device.address.startswith("udp:")
    if ("udp" if by_udp else "mqtt") not in dialect.transports:
        raise address.where.error(
            f"the dialect {dialect.name} is spoken over {' or '.join(dialect.transports)}"
        )
    if by_udp and device.lockstep:
        raise address.where.error("a device in lockstep needs MQTT")
    if by_udp and device.targets and not device.listen:
        raise address.where.error("to hear a device over UDP, give `listen: udp://HOST:PORT`")
    if by_udp:
        return Reach(send_to=endpoint(address, "udp") if device.address else None, listen=device.listen)
    if device.listen:
        raise device.entries["listen"].where.error("`listen` is for UDP, and this device is on a broker")
    has_user = "username" in device.login and "password_file" not in device.login
    password = os.environ.get("COTICK_DEVICE_PASSWORD") if has_user else None
    try:
        return Reach(broker=Broker.parse(device.address or "", password=password, **device.login))
    except InputError as error:
        raise address.where.error(str(error)) from None


def check_devices(devices: Iterable[Device]) -> None:
    """Refuses now what a gateway would refuse later."""
    for device in devices:
        if not reach_of(device, dialect := dialect_of(device)):
            script_of(device, dialect)
