"""The commands for real devices."""

import signal
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from cotick.cli import options as o
from cotick.cli.groups import Login, Monitoring
from cotick.cli.running import end_with_failed_run
from cotick.errors import InputError, suggestion

DeviceNames = Annotated[
    list[str] | None,
    typer.Argument(metavar="[DEVICE]...", envvar="COTICK_DEVICES", help="By default, all of the scenario's."),
]
Air = Annotated[Path | None, o.option("--air", "The folder through which emulators hear each other.", "DIR")]


def gateway(
    scenario: o.Scenario,
    devices: DeviceNames = None,
    *,
    broker: o.RequiredBrokerUrl,
    run: o.RequiredRunName,
    overrides: o.Overrides = None,
    login: Login,
    air: Air = None,
    patience: o.Patience = "10min",
    monitoring: Monitoring,
) -> None:
    """Join devices to a coordinator, which may start before or after."""
    import asyncio

    from cotick.gateway.service import serve
    from cotick.scenario import load_scenario

    monitor = monitoring.start("gateway", run, " ".join(["gateway", *(devices or ())]))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    address, topics, patience_s = login.at(broker), o.topics_of(run), o.limit_s("--patience", patience)
    known = load_scenario(scenario, overrides or ()).devices
    if not known:
        raise InputError(f"{scenario} has no `devices`")
    for name in devices or ():
        if name not in known:
            raise InputError(f"there is no device {name!r}; {suggestion(name, known)}")
    chosen = [known[name] for name in dict.fromkeys(devices or known)]
    with tempfile.TemporaryDirectory(prefix="cotick-air-") as own_air:
        status, reason = asyncio.run(
            serve(chosen, address, topics, air or Path(own_air), patience_s, monitor.watch_gateways)
        )
    if status == "failed":
        end_with_failed_run(reason)
