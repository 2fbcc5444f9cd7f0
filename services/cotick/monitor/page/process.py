"""Starts and ends the page's server for `cotick run --ui`."""

import contextlib
import signal
import subprocess
import sys
from collections.abc import Iterator
from typing import Final

from cotick.bus.address import Broker
from cotick.bus.children import spawn, stop
from cotick.monitor.page.listener import LAST_NEWS_S, TOKEN_VARIABLE, HttpListener
from cotick.runs.folder import RunFolder

_STDERR: Final = 2


@contextlib.contextmanager
def page_process(listener: HttpListener, broker: Broker, folder: RunFolder) -> Iterator[None]:
    """It is not supervised: the run does not need it, and `cotick ui` can take its place.

    End it after the summary is written, so that the open pages get the outcome.
    """
    with listener.socket as listening:
        # -P: a model file in the working folder must not stand in for a module.
        command = [sys.executable, "-P", "-m", "cotick.monitor.page", str(listening.fileno())]
        process = spawn(
            [*command, folder.manifest_file.parent],
            env=broker.environment() | {TOKEN_VARIABLE: listener.token},
            death_signal=signal.SIGTERM,  # so that it can tell the open pages that the run was killed
            pass_fds=[listening.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=_STDERR,
        )
        listener.announce()
    try:
        yield
    finally:
        stop([process], LAST_NEWS_S + 1)
