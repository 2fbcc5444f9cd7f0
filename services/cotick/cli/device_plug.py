"""`cotick device plug`: the gateway of a unit that a running scenario has not declared."""

import signal
from pathlib import Path
from typing import Annotated, Final

import typer

from cotick.cli import options as o
from cotick.cli.control import Target, contact
from cotick.cli.devices import Air, Into, admitting_device, plugged_unit, serve_devices
from cotick.cli.groups import Login
from cotick.errors import InputError

_PATIENCE_S: Final = 10.0
_OWN_KEYS: Final = (
    *("address", "listen", "dialect", "options", "station_id", "emulator"),
    *("username", "password_file", "ca_file", "cert_file", "key_file"),
)


def plug(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of the run.")],
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The unit's name in the record and the summary.")
    ],
    keys: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="Its `address`, and other keys as in `devices`."),
    ] = None,
    *,
    login: Login,
    into: Into = None,
    air: Air = None,
) -> None:
    """Connect a unit to a run whose scenario admits it, until the run ends or Ctrl-C."""
    from cotick.runs.folder import RunFolder
    from cotick.scenario import load_scenario

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    broker, topics = contact(Target(folder), login)
    manifest = RunFolder.existing(folder).read_manifest()
    into = admitting_device(load_scenario(manifest.scenario, manifest.overrides).devices, into)
    given = {key.partition("=")[0].partition(".")[0].strip() for key in keys or ()}
    if not given & {"address", "listen"}:
        raise InputError(f"say where {name} is, as in address=udp://HOST:PORT listen=udp://HOST:PORT")
    for key in sorted(given - set(_OWN_KEYS)):
        raise InputError(f"`{key}` can be set only in the scenario; a unit may set {', '.join(_OWN_KEYS)}")
    overrides = [*manifest.overrides, *(f"devices.{into}.{key}" for key in keys or ())]
    unit, plug_in = plugged_unit(load_scenario(manifest.scenario, overrides).devices, into, name)
    o.start_logging(o.LogLevel.INFO)
    serve_devices([unit], broker, topics, air, _PATIENCE_S, plug_in=plug_in)
