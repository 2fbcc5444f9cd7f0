"""A run as seen from the terminal: a progress bar, Ctrl-C, and the exit status."""

import contextlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, Final

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from cotick.cli.report import print_report
from cotick.coordinator.run_controller import RunController
from cotick.launch.launcher import Launcher
from cotick.monitor import logs
from cotick.monitor.monitor import Monitor
from cotick.monitor.page.times import readable
from cotick.runs.folder import summary_text
from cotick.simulation.commands import Stop
from cotick.simulation.status import State
from cotick_protocol.time import to_seconds

_STOP_GRACE_S: Final = 3.5
_REDRAW_S: Final = 0.1


class Watcher:
    """Made before any model is loaded, since it keeps standard output for the summary alone.

    From then on, what a model prints, or a library or a program that it starts, goes to standard error.
    """

    def __init__(self, began_at: float, monitor: Monitor, *, as_json: bool) -> None:
        self.began_at = began_at
        self._monitor = monitor
        self._as_json = as_json
        self._encoding = "utf-8" if as_json else sys.stdout.encoding
        self._stdout = os.dup(sys.stdout.fileno())
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        sys.stdout = sys.stderr

    def watch(self, launcher: Launcher, go: Callable[[], dict[str, Any]]) -> None:
        controller = launcher.controller
        self._monitor.watch_run(
            controller.manifest.name, launcher.simulation, controller.status, launcher.children
        )
        with _stopping_on_signals(launcher), _progress_bar(controller):
            summary = go()
        with (
            contextlib.suppress(BrokenPipeError),
            os.fdopen(self._stdout, "w", encoding=self._encoding, errors="backslashreplace") as stdout,
            contextlib.redirect_stdout(stdout),
        ):
            if self._as_json:
                stdout.write(summary_text(summary))
            else:
                print_report(summary, controller.folder)
        if isinstance(launcher.error, Exception):
            raise launcher.error
        if summary["status"] == "interrupted":
            raise typer.Exit(128 + signal.SIGTERM if launcher.handing_over else 130)


@contextlib.contextmanager
def _stopping_on_signals(launcher: Launcher) -> Iterator[None]:
    """The first signal lets a step, or the start of a process, end. A second, or a long wait, does not."""
    pid = os.getpid()
    impatience = threading.Timer(_STOP_GRACE_S, os.kill, (pid, signal.SIGINT))
    impatience.daemon = True
    simulation, signals_seen = launcher.simulation, 0

    def on_signal(number: int, frame: FrameType | None) -> None:
        nonlocal signals_seen
        if os.getpid() != pid:
            return  # a child that has been forked, and is not yet out of the terminal's reach
        signals_seen += 1
        is_first_stop = signals_seen == 1 and simulation.state is not State.STOPPING
        if number == signal.SIGTERM and launcher.where.restartable and is_first_stop:
            launcher.handing_over = True
        simulation.submit(Stop())
        if is_first_stop:
            launcher.controller.view.note_steering("stop", "Ctrl-C" if number == signal.SIGINT else "SIGTERM")
        if launcher.controller.is_closed:
            return  # the summary is being written
        if signals_seen > 1:
            raise KeyboardInterrupt
        impatience.start()

    earlier = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        impatience.cancel()
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _progress_bar(controller: RunController) -> Iterator[None]:
    """Drawn by a thread that only reads the time, so that a step pays nothing for it."""
    if logs.situation.format == "json" or not logging.getLogger("cotick").isEnabledFor(logging.INFO):
        yield
        return
    until_ns = controller.manifest.until_ns
    end = "" if until_ns is None else f" of {readable(to_seconds(until_ns))}"
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[time]}" + end),
        TimeElapsedColumn(),
        console=Console(file=sys.stderr),
        auto_refresh=False,
        redirect_stdout=False,
    )
    task = progress.add_task(controller.manifest.name, total=until_ns and to_seconds(until_ns), time="")
    done = threading.Event()

    def update(*, refresh: bool) -> None:
        time_s = controller.simulation.time
        shown = readable(round(time_s, 1 if time_s < 600 else 0))
        progress.update(task, completed=time_s, time=shown, refresh=refresh)

    def draw() -> None:
        while not done.wait(_REDRAW_S):
            update(refresh=True)

    def make_way() -> None:
        done.set()
        drawer.join()
        progress.stop()

    drawer = threading.Thread(target=draw, name="cotick-progress", daemon=True)
    with progress, _before_a_breakpoint(make_way):
        drawer.start()
        try:
            yield
        finally:
            done.set()
            drawer.join()
            update(refresh=False)
            if controller.first_tag_at is None:
                progress.remove_task(task)


@contextlib.contextmanager
def _before_a_breakpoint(make_way: Callable[[], None]) -> Iterator[None]:
    """Or the progress bar would be drawn over the debugger's prompt."""
    earlier = sys.breakpointhook

    def hook() -> None:
        import pdb

        make_way()
        pdb.Pdb(nosigint=True).set_trace(sys._getframe(1))

    if earlier is sys.__breakpointhook__ and not os.environ.get("PYTHONBREAKPOINT"):
        sys.breakpointhook = hook
    try:
        yield
    finally:
        sys.breakpointhook = earlier
