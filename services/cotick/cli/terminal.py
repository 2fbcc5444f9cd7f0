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

from cotick.cli.report import print_report
from cotick.launch.launcher import Launcher
from cotick.monitor import logs
from cotick.monitor.monitor import Monitor
from cotick.runs.folder import summary_text
from cotick.simulation.commands import Stop
from cotick.simulation.status import State

_STOP_GRACE_S: Final = 3.5


class Terminal:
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
        with _stopping_on_signals(launcher), _progress_bar(launcher):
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


def _progress_bar(launcher: Launcher) -> contextlib.AbstractContextManager[None]:
    is_quiet = logs.situation.format == "json" or not logging.getLogger("cotick").isEnabledFor(logging.INFO)
    if is_quiet or not sys.stderr.isatty():
        return contextlib.nullcontext()
    from cotick.launch.progress import terminal_bar

    return terminal_bar(launcher.controller)


@contextlib.contextmanager
def _stopping_on_signals(launcher: Launcher) -> Iterator[None]:
    """The first signal waits for the current step to end. A second signal or a timeout interrupts it."""
    pid = os.getpid()
    timeout = threading.Timer(_STOP_GRACE_S, os.kill, (pid, signal.SIGINT))
    timeout.daemon = True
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
        timeout.start()

    earlier = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        timeout.cancel()
        for number, handler in earlier.items():
            signal.signal(number, handler)
