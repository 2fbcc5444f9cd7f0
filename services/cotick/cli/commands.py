"""All the commands. Each imports what it needs when it runs, so that `--help` is quick."""

import signal
import sys
from collections.abc import Callable, Container
from typing import Annotated, Final

import typer

from cotick.cli import (
    city,
    control,
    deploy,
    device_tools,
    devices,
    joining,
    page,
    running,
    scenarios,
    stored,
    studies,
)
from cotick.cli.dynamo import dynamo
from cotick.cli.groups import spelled_out
from cotick.cli.junctions import junctions
from cotick.version import __version__

_COMMANDS: Final[tuple[Callable[..., None], ...]] = (
    *(running.run, running.coordinator, running.entity, devices.gateway, running.resume, running.replay),
    running.fork,
    *(control.status, control.switch, control.release, control.pause, control.continue_, control.stop),
    *(control.step, control.pace, control.move, joining.join, joining.supply),
    *(page.ui, page.report, stored.trace, stored.diff, city.trips),
    *(studies.verify, studies.sweep, studies.rules),
    *(dynamo, junctions),
    *(scenarios.examples, scenarios.new, scenarios.check),
)
_GROUPS: Final = {"device": device_tools.app, "deploy": deploy.app, "import": city.app}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"cotick {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def application(only: Container[str] | None = None) -> typer.Typer:
    """Commands outside `only` are merely listed, since working out their options slows each start."""
    app = typer.Typer(
        help="Co-simulation of multi-resolution agent models, as separate processes on MQTT, on one clock.",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for command in _COMMANDS:
        name = command.__name__.rstrip("_")
        app.command(name, help=command.__doc__)(
            spelled_out(command) if only is None or name in only else _unused
        )
    for name, group in _GROUPS.items():
        if only is None or name in only:
            app.add_typer(group, name=name)
        else:
            app.command(name, help=group.info.help)(_unused)
    return app


def _unused() -> None:
    raise AssertionError("a command was run that is not on the command line")


def run_command() -> None:
    try:
        application(only=sys.argv[1:])(prog_name="cotick")
    finally:
        # A service takes SIGTERM as Ctrl-C, and is often sent one when it is ending already.
        if signal.getsignal(signal.SIGTERM) is signal.default_int_handler:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
