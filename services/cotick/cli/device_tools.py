"""`cotick device`: the commands that deal with one device."""

import contextlib
import json
import os
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from cotick.cli import options as o
from cotick.cli.device_decode import decode
from cotick.cli.device_flags import Subject, table_from
from cotick.cli.device_plug import plug
from cotick.cli.devices import Air
from cotick.cli.groups import spelled_out
from cotick.cli.options import flag
from cotick.errors import InputError, printable


def doctor(
    subject: Subject,
    duration: Annotated[str, flag("--for", "How long to listen; Ctrl-C ends it sooner.", "TIME")] = "3s",
    as_json: o.Json = False,
) -> None:
    """Find out why a device is not heard, and show what it is really sending."""
    from cotick.gateway.doctor import Examination, Finding, Traffic, examine

    device, dialect, reach = subject.read()
    if device and not reach:
        raise InputError(
            f"{device.name} has no address of its own; give --set devices.{device.name}.address=URL"
        )
    if not reach:
        raise InputError("give the device's address, or --listen, or a scenario and one of its devices")
    if not (for_s := o.limit_s("--for", duration)):
        raise InputError("--for must be longer than 0")

    def show(found: Finding) -> None:
        if not as_json:
            print(printable(f"{found.verdict:<6} {found.check:<11} {found.text}"), flush=True)

    traffic = Traffic(
        dialect, device.station_id if device else None, for_s, must_speak=not device or bool(device.targets)
    )
    examine(reach, traffic, examination := Examination(show))
    if as_json:
        findings = [found._asdict() for found in examination.findings]
        print(json.dumps({"fault": examination.fault, "findings": findings, "sources": traffic.sources()}))
    else:
        for source in traffic.sources():
            print("", *map(printable, _lines_on(source)), sep="\n")
    raise typer.Exit(1 if examination.fault else 0)


def _lines_on(source: dict[str, Any]) -> Iterator[str]:
    ignored = "; a run does not subscribe to it" if source["subscribed"] is False else ""
    yield f"{source['source']:.200}: {source['frames']} frames, {source['rate_hz']:g} a second{ignored}"
    for message in source["messages"]:
        station = "" if message["station_id"] is None else f" of station {message['station_id']}"
        yield f"  {message['count']} x {message['kind']}{station}"
    if source["unread"]:
        yield f"  {source['unread']} unread: {source['cause']}"
    if source["value"]:
        yield f"  last read: {json.dumps(source['value']):.200}"
    else:
        yield f"  last frame: {source['sample']}"
        yield f"  dialects that read it: {', '.join(source['read_by']) or 'none, with their default options'}"


def emulate(
    subject: Subject,
    role: Annotated[str | None, flag("--role", "obu, rsu, or rig for plain values.", "ROLE")] = None,
    keys: Annotated[
        list[str] | None, flag("--script", "A key of a scenario's `emulator`.", "NAME=VALUE")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(
            min=1, max=65535, metavar="N", help="The port of its own broker, if no ADDRESS is given."
        ),
    ] = None,
    air: Air = None,
) -> None:
    """Emulate an on-board unit, a roadside unit or a rig, until interrupted."""
    import asyncio

    from cotick.bus.private import private_broker
    from cotick.gateway.emulator.script import read_script, script_of
    from cotick.gateway.emulator.unit import play
    from cotick.gateway.reach import Reach
    from cotick.scenario.classes import Classes

    device, dialect, reach = subject.read()
    if not dialect:
        raise InputError("give --dialect, or a scenario and one of its devices")
    if device and (role or keys):
        raise InputError(
            f"the scenario has this script; change it with --set devices.{device.name}.emulator.KEY=VALUE"
        )
    if reach and port:
        raise InputError("--port is for a broker of the emulator's own, and this device has an address")
    if not reach and "mqtt" not in dialect.transports:
        raise InputError(
            f"{dialect.name} works only over UDP; give its address, udp://HOST:PORT, and --listen"
        )
    table = table_from("--script", [*([f"role={role}"] if role else []), *(keys or ())])
    script = script_of(device, dialect) if device else read_script(table, dialect, Classes(Path()))
    o.start_logging(o.LogLevel.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as stack:
        login = ""
        if not reach:
            password = os.environ.get("COTICK_DEVICE_PASSWORD")
            own = stack.enter_context(private_broker(port=port, password=password)).broker
            reach, login = (
                Reach(own),
                f", user {own.username}, password {'as given' if password else own.password}",
            )
        ports = [f"udp://{at.host}:{at.port}" for at in (reach.send_to, reach.listen) if at]
        at = reach.broker.url if reach.broker else " and ".join(ports)
        ready = f"{script.role} {script.station_id} speaks {dialect.name} at {at}{login}"
        asyncio.run(play(script, dialect, reach, air or _usual_air(), lambda: print(ready, flush=True)))


def _usual_air() -> Path:
    """One for each user, so that emulators hear each other unless they are told otherwise."""
    folder = Path(tempfile.gettempdir(), f"cotick-air-of-{os.getuid()}")
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700)
    if not folder.exists() or folder.lstat().st_uid != os.getuid():
        raise InputError(f"{folder} cannot be used by this user; give --air")
    return folder


app = typer.Typer(
    help="Read a device's message, find out why it is not heard, emulate one, or plug one in.",
    no_args_is_help=True,
)
for command in (decode, doctor, emulate, plug):
    app.command(command.__name__)(spelled_out(command))
