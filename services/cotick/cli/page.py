"""The commands that show a run in a browser."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cotick.cli import options as o
from cotick.cli.control import Target, contact
from cotick.cli.groups import Login

if TYPE_CHECKING:
    from cotick.monitor.page.listener import HttpListener


@dataclass(frozen=True)
class Address:
    ui_host: Annotated[str, o.option("--ui-host", "Where to serve the page.", "ADDRESS")] = "127.0.0.1"
    ui_port: Annotated[int, o.option("--ui-port", "The page's port; by default a free one.", "PORT")] = 0

    def open(self) -> "HttpListener":
        from cotick.monitor.page.listener import HttpListener

        return HttpListener.open(self.ui_host, self.ui_port)


Ui = Annotated[bool, o.option("--ui", "Serve a live page of the run.")]
Paused = Annotated[bool, o.option("--paused", "Hold time at the start, until the run is told to go on.")]


def ui(target: Target, address: Address, login: Login, log_level: o.Logging = o.LogLevel.INFO) -> None:
    """Serve the live page of a run that is going on, here or elsewhere, until Ctrl-C."""
    import asyncio

    from cotick.monitor.page.server import Server
    from cotick.monitor.page.watcher import Watcher

    o.start_logging(log_level)
    watcher, listener = Watcher(*contact(target, login)), address.open()
    listener.announce()
    asyncio.run(Server(watcher, listener).serve_until_told(patience_s=None))


def report(
    folder: o.Folder,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE", help="By default, report.html in the run's folder."),
    ] = None,
) -> None:
    """Write one HTML file that shows a stored run, and needs nothing else."""
    from cotick.monitor.page.report import write_report
    from cotick.runs.folder import RunFolder

    stored = RunFolder(folder)
    write_report(stored, out or stored.report_file)
    print(out or stored.report_file)
