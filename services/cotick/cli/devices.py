"""The commands for real devices."""

import signal
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cotick.cli import options as o
from cotick.cli.groups import Login, Monitoring
from cotick.cli.running import end_with_failed_run
from cotick.errors import InputError, suggestion

if TYPE_CHECKING:
    from cotick.bus.address import Broker
    from cotick.gateway.service import Gateway
    from cotick.scenario.devices import Device
    from cotick_protocol.devices import PlugIn
    from cotick_protocol.topics import Topics

DeviceNames = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[DEVICE]...", envvar="COTICK_DEVICES", help="The devices; by default, all of the scenario's."
    ),
]
Air = Annotated[Path | None, o.option("--air", "The folder through which emulators hear each other.", "DIR")]
Into = Annotated[
    str | None, o.flag("--into", "For an undeclared unit: the scenario's device that admits it.", "DEVICE")
]


def gateway(
    scenario: o.Scenario,
    devices: DeviceNames = None,
    *,
    broker: o.RequiredBrokerUrl,
    run: o.RequiredRunName,
    overrides: o.Overrides = None,
    login: Login,
    air: Air = None,
    into: Into = None,
    patience: o.Patience = "10min",
    monitoring: Monitoring,
) -> None:
    """Run the gateways of devices. The coordinator may start before or after."""
    from cotick.scenario import load_scenario

    monitor = monitoring.start("gateway", run, " ".join(["gateway", *(devices or ())]))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    address, topics, patience_s = login.at(broker), o.topics_of(run), o.limit_s("--patience", patience)
    known = load_scenario(scenario, overrides or ()).devices
    if not known:
        raise InputError(f"{scenario} has no `devices`")
    if into:
        if len(devices or ()) != 1:
            raise InputError("--into needs one name, that of the unit to plug in")
        unit, plug_in = plugged_unit(known, into, (devices or [])[0])
        serve_devices([unit], address, topics, air, patience_s, monitor.watch_gateways, plug_in)
        return
    declared = {name: device for name, device in known.items() if not device.is_vacant}
    for name in devices or ():
        if name not in declared:
            raise InputError(f"there is no device {name!r} with an address; {suggestion(name, declared)}")
    if not declared:
        raise InputError(f"no device of {scenario} has an address; to plug one in, give its name and --into")
    chosen = [known[name] for name in dict.fromkeys(devices or declared)]
    serve_devices(chosen, address, topics, air, patience_s, monitor.watch_gateways)


def admitting_device(known: "Mapping[str, Device]", into: str | None) -> str:
    admitting = [name for name, device in known.items() if device.admits]
    if not admitting:
        raise InputError("the scenario admits no undeclared units; give it a device with `admits: 1`")
    if into not in admitting and (into or len(admitting) > 1):
        raise InputError(f"--into names a device that admits others; {suggestion(into or '', admitting)}")
    return into or admitting[0]


def plugged_unit(known: "Mapping[str, Device]", into: str, name: str) -> "tuple[Device, PlugIn]":
    from cotick_protocol.devices import PlugIn
    from cotick_protocol.names import name_fault

    entry = known[admitting_device(known, into)]
    if fault := name_fault(name):
        raise InputError(f"{name!r:.80} cannot name a device: {fault}")
    if not (entry.address or entry.listen):
        raise InputError(f"say where {name} is, with --set devices.{into}.address=URL")
    return entry.as_unit(name), PlugIn(into, entry.station_id)


def serve_devices(
    devices: "Sequence[Device]",
    broker: "Broker",
    topics: "Topics",
    air: Path | None,
    patience_s: float | None,
    watch: "Callable[[Sequence[Gateway]], None]" = lambda gateways: None,
    plug_in: "PlugIn | None" = None,
) -> None:
    import asyncio

    from cotick.gateway.service import serve

    with tempfile.TemporaryDirectory(prefix="cotick-air-") as own_air:
        status, reason = asyncio.run(
            serve(devices, broker, topics, air or Path(own_air), patience_s, watch, plug_in)
        )
    if status == "failed":
        end_with_failed_run(reason)
