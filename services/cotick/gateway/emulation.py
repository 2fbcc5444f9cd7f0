"""Starts the emulator that a scenario has in place of a device, with the broker or ports that it needs."""

import contextlib
import dataclasses
import json
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Final

from cotick.bus.children import spawn, stop
from cotick.bus.private import private_broker
from cotick.errors import RunError
from cotick.gateway.dialects import Dialect
from cotick.gateway.emulator.script import script_of
from cotick.gateway.reach import Reach
from cotick.scenario.classes import split_reference
from cotick.scenario.devices import Device, Endpoint
from cotick.values import plain

_STOP_GRACE_S: Final = 1.0


@contextlib.contextmanager
def emulated(device: Device, dialect: Dialect, air: Path) -> Iterator[Reach]:
    """Starts the emulator. When this yields, the emulator is listening and can transmit."""
    name = device.entries["dialect"].as_text("`dialect`")
    if (source := split_reference(name)[0]).endswith(".py"):
        name = name.replace(source, str(device.classes.path_of(source).absolute()), 1)
    # -P: a model file in the working folder must not stand in for a module.
    command = [sys.executable, "-P", "-m", "cotick", "device", "emulate", f"--dialect={name}"]
    command += [*_flags("--option", dialect), *_flags("--script", script_of(device, dialect)), f"--air={air}"]
    with contextlib.ExitStack() as stack:
        if "mqtt" in dialect.transports and not (device.listen and "udp" in dialect.transports):
            broker = stack.enter_context(private_broker()).broker
            reach, login = Reach(broker), {"COTICK_DEVICE_PASSWORD": broker.password or ""}
            command += [broker.url, f"--username={broker.username}"]
        else:
            send_to, listen = _free_udp_ports()
            reach, login = Reach(None, send_to, listen), {}
            command += ["udp://{}:{}".format(*send_to), "--listen=udp://{}:{}".format(*listen)]
        process = stack.enter_context(
            spawn(command, env=login, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        )
        stack.callback(stop, [process], _STOP_GRACE_S)
        assert process.stdout
        if not process.stdout.readline():
            raise RunError(f"the emulator of device {device.name} exited with status {process.wait()}")
        yield reach


def _flags(flag: str, settings: Any) -> Iterator[str]:
    for field in dataclasses.fields(settings):
        if field.init and (value := getattr(settings, field.name)) != field.default:
            yield f"{flag}={field.name}={value if isinstance(value, str) else json.dumps(plain(value))}"


def _free_udp_ports() -> tuple[Endpoint, Endpoint]:
    with socket.socket(type=socket.SOCK_DGRAM) as first, socket.socket(type=socket.SOCK_DGRAM) as second:
        first.bind(("127.0.0.1", 0))
        second.bind(("127.0.0.1", 0))
        return Endpoint(*first.getsockname()), Endpoint(*second.getsockname())
