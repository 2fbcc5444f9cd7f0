"""The commands that show a run in a browser."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cotick.cli import options as o
from cotick.cli.control import Target, contact, folder_of
from cotick.cli.groups import Login

if TYPE_CHECKING:
    from cotick.monitor.page.listener import HttpListener
    from cotick.runs.folder import Manifest


@dataclass(frozen=True)
class Address:
    ui_host: Annotated[str, o.option("--ui-host", "Where to serve the page.", "ADDRESS")] = "127.0.0.1"
    ui_port: Annotated[int, o.option("--ui-port", "The page's port; by default a free one.", "PORT")] = 0

    def open(self) -> "HttpListener":
        from cotick.monitor.page.listener import HttpListener

        return HttpListener.open(self.ui_host, self.ui_port)


Ui = Annotated[bool, o.option("--ui", "Serve a live page of the run.")]
Paused = Annotated[bool, o.option("--paused", "Start paused, until `cotick continue`.")]


def suit_watching(manifest: "Manifest", *, may_pace: bool) -> None:
    """Adapts a run to `--ui`. Without a pace, it could end before the user has opened the page."""
    from cotick.monitor.page.pace import pace_for_watching
    from cotick_protocol.time import to_seconds

    manifest.fields = manifest.record
    if may_pace and not manifest.pace and sys.stderr.isatty():
        until_s = None if manifest.until_ns is None else to_seconds(manifest.until_ns)
        manifest.pace = pace_for_watching(until_s, to_seconds(manifest.state_period_ns))


def ui(target: Target, address: Address, login: Login, log_level: o.Logging = o.LogLevel.INFO) -> None:
    """Serve the live page of a run until Ctrl-C. With a folder, it also shows a run that has ended."""
    import asyncio

    from cotick.monitor.page.feed import Feed
    from cotick.monitor.page.server import Server
    from cotick.monitor.page.watcher import Watcher
    from cotick.runs.folder import RunFolder

    o.start_logging(log_level)
    given = target.folder or target.out
    folder = RunFolder.existing(given) if given else folder_of(target)
    feed = Feed(folder.read_manifest().name if folder else str(target.run), folder)
    watcher = Watcher(*contact(target, login), feed) if feed.is_on_the_bus else None
    listener = address.open()
    listener.announce()
    asyncio.run(Server(feed, watcher, listener).serve())


def report(
    folder: o.Folder,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE", help="By default, report.html in the run's folder."),
    ] = None,
) -> None:
    """Write a self-contained HTML report of a stored run."""
    from cotick.monitor.page.report import write_report
    from cotick.runs.folder import RunFolder

    stored = RunFolder(folder)
    write_report(stored, out or stored.report_file)
    print(out or stored.report_file)
