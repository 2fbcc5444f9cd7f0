"""The commands that bring a model of one's own to a run."""

import logging
import signal
from typing import TYPE_CHECKING, Annotated

import typer

from cotick.cli import options as o
from cotick.cli.control import Target, contact
from cotick.cli.groups import Login, Monitoring
from cotick.cli.hosting import HostProcess
from cotick.cli.running import end_with_failed_run
from cotick.errors import InputError, RunError

if TYPE_CHECKING:
    from cotick.bus.link import Link
    from cotick.host.machine import Host

log = logging.getLogger(__name__)

ModelClass = Annotated[str, typer.Argument(metavar="MODEL", help="An Atomic or an Entity: file.py:Class.")]
Fields = Annotated[list[str] | None, o.flag("--set", "Set a field of the model: litres=3.", "FIELD=VALUE")]


def supply(
    model: ModelClass,
    target: Target,
    login: Login,
    monitoring: Monitoring,
    name: Annotated[str | None, o.option("--name", "The entity's name in the scenario.", "NAME")] = None,
    overrides: Fields = None,
    describe: Annotated[bool, o.flag("--describe", "Only print its declaration, for a scenario.")] = False,
    patience: o.Patience = "10min",
) -> None:
    """Host an entity that the scenario only declares. Nobody else needs its code."""
    from cotick.host.service import supplying
    from cotick.host.supplied import declaration_of
    from cotick.scenario import load_scenario
    from cotick.scenario.foreign_entity import as_yaml

    if describe:
        loaded = load_scenario(model, overrides or ())
        print(as_yaml(declaration_of(loaded, name or loaded.name)), end="")
        return
    if not name:
        raise InputError("give the entity's name in the scenario, with --name")
    process = HostProcess(name, *contact(target, login), o.limit_s("--patience", patience), monitoring)
    status, reason = process.serve(supplying(load_scenario(model, overrides or ()), name))
    if status == "failed":
        end_with_failed_run(reason)


def join(
    model: ModelClass,
    name: Annotated[str, typer.Argument(help="Its name in the run, which `open_to` must allow.")],
    target: Target,
    login: Login,
    monitoring: Monitoring,
    connections: Annotated[
        list[str] | None, o.flag("--connect", "An output and an input: tap2.poured=tank.inflow.", "FROM=TO")
    ] = None,
    overrides: Fields = None,
    patience: o.Patience = "1min",
) -> None:
    """Add an entity to a run in progress. Ctrl-C removes it."""
    from cotick.host.service import supplying
    from cotick.scenario import load_scenario

    pairs = [_connection(text) for text in connections or ()]
    process = HostProcess(name, *contact(target, login), o.limit_s("--patience", patience), monitoring)
    work = supplying(load_scenario(model, overrides or ()), name, pairs)
    log.info("joining as %s; Ctrl-C takes it out", name)
    status, reason = process.serve(work, _leave_on_signal)
    if status == "failed":
        raise RunError(f"{name} is out of the run: {reason}")
    print(f"{name} has left the run" if reason else f"the run is {status}")


def _connection(text: str) -> tuple[str, str]:
    source, _, target = (part.strip() for part in text.partition("="))
    if "." not in source or "." not in target:
        raise InputError(f"--connect is MEMBER.OUTPUT=MEMBER.INPUT; not {text!r:.80}")
    return source, target


def _leave_on_signal(host: "Host", link: "Link") -> None:
    """On a signal, the joiner keeps answering until it is dismissed. A second signal ends it at once."""
    import asyncio

    loop = asyncio.get_running_loop()

    def ask_to_leave(*_: object) -> None:
        if host.time() is None:
            raise KeyboardInterrupt
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        host.presence = host.presence._replace(leaving=True)
        loop.call_soon_threadsafe(lambda: link.publish(*host.heartbeat()))

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, ask_to_leave)
