"""Starts `cotick` commands as forks of one process that has imported cotick, and none of the user's code.

Imports take most of a host's start-up, and this way a run does them once. multiprocessing's fork server does
not fit: its children import the caller's main script, and it has the caller's hash seed.

Invariant: if a fork, its server or the launcher is killed, the fork's own children are killed too.
"""

import contextlib
import gc
import importlib
import os
import runpy
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection, Pipe
from typing import ClassVar, Final, NamedTuple, NoReturn

from cotick import hash_seed
from cotick.bus.children import dying_with_parent, kill_group, spawn, stop
from cotick.errors import RunError

_STDIN, _STDOUT, _STDERR = 0, 1, 2
_MODULE: Final = "cotick.cli.preloaded"
_HANDLED: Final = (signal.SIGCHLD, signal.SIGTERM)  # by the server


class Request(NamedTuple):
    arguments: Sequence[str]
    environment: Mapping[str, str]


class Preload(NamedTuple):
    modules: Sequence[str]


class Fork:
    """The part of `subprocess.Popen` that is needed to watch and stop a process."""

    def __init__(self, server: "ForkServer", pid: int) -> None:
        self.pid = pid
        self.returncode: int | None = None
        self._server = server

    def poll(self) -> int | None:
        while self.returncode is None and self._server.listen(0):
            pass
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        began_at = time.monotonic()
        while self.returncode is None:
            if not self._server.listen(timeout and max(0, began_at + timeout - time.monotonic())):
                raise subprocess.TimeoutExpired(str(self.pid), timeout or 0)
        return self.returncode

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)


class ForkServer:
    """The parent's end. The server sends (pid, None) for each new fork, and (pid, status) when one ends."""

    program: ClassVar[Sequence[str]] = ("-m", _MODULE)  # Python's arguments

    def __init__(self) -> None:
        self._stop_server: Callable[[], None] | None = None  # while there is one
        self._living: dict[int, Fork] = {}
        self._newest: Fork | None = None

    def start(self) -> None:
        """Starts the server as a new program, unless there is one."""
        if self._stop_server is None:
            self._connection, theirs = Pipe()
            with theirs:
                process = spawn(
                    # -P: a model file in the working folder must not stand in for a module.
                    [sys.executable, "-P", *self.program, str(theirs.fileno())],
                    death_signal=signal.SIGTERM,
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=_STDERR,
                )
            self._stop_server = lambda: stop([process], grace_s=0)

    def start_as_fork(self) -> None:
        """Starts the server as a fork of this process, which spares it the imports.

        This process must have its children's hash seed, one thread, and none of the user's code.
        """
        self._connection, theirs = Pipe()
        arrange_death = dying_with_parent(signal.SIGTERM)
        if pid := os.fork():
            theirs.close()
            self._stop_server = lambda: _kill_and_reap(pid)
            return
        self._connection.close()
        os.setsid()
        if arrange_death:
            arrange_death()
        os.dup2(os.open(os.devnull, os.O_RDWR), _STDIN)
        os.dup2(_STDERR, _STDOUT)
        sys.stdout = sys.stderr
        sys.argv[1:] = [str(os.dup(theirs.fileno()))]
        theirs.close()
        runpy.run_module(_MODULE, run_name="__main__")
        sys.exit()

    def preload(self, package: str) -> None:
        """Has a running server import what this process has imported of one of cotick's packages."""
        if self._stop_server:
            modules = [name for name in sys.modules.copy() if name.startswith(package)]
            with contextlib.suppress(ConnectionError):
                self._connection.send(Preload(modules))

    def fork(self, arguments: Sequence[str], env: Mapping[str, str]) -> Fork:
        """Runs `cotick` with these arguments, and with `env` laid over this process's environment."""
        while self._stop_server and self.listen(0):  # it may have died
            pass
        self.start()
        self._newest = None
        with contextlib.suppress(ConnectionError):
            self._connection.send(Request(arguments, {**os.environ, **hash_seed.child_environment(), **env}))
        while self._stop_server and not self._newest:
            self.listen(None)
        if not self._newest:
            raise RunError(f"cannot start `cotick {arguments[0]}`: the process that forks it has ended")
        return self._newest

    def listen(self, timeout_s: float | None) -> bool:
        """Handles one message from the server. Returns False if none came in time."""
        try:
            if not self._connection.poll(timeout_s):
                return False
            pid, status = self._connection.recv()
        except (EOFError, ConnectionError):
            self.close()
            return True
        if status is None:
            self._newest = self._living[pid] = Fork(self, pid)
        else:
            self._living.pop(pid).returncode = status
        return True

    def close(self) -> None:
        """Stops the server, and kills the remaining forks."""
        while self._living:
            pid, fork = self._living.popitem()
            fork.returncode = -signal.SIGKILL
            kill_group(pid)
        if self._stop_server:
            self._connection.close()
            self._stop_server()
            self._stop_server = None


def _kill_and_reap(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, ChildProcessError):
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def serve(connection: Connection) -> Request:
    """The server's end. It returns only in a fork, with the request that the fork must run."""
    living: set[int] = set()

    def report_ends(*_: object) -> None:
        with contextlib.suppress(ChildProcessError, ConnectionError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = ended[0], os.waitstatus_to_exitcode(ended[1])
                living.discard(pid)
                if status < 0:
                    kill_group(pid)
                connection.send((pid, status))

    def end(*_: object) -> NoReturn:
        for pid in living.copy():
            kill_group(pid)
        os._exit(0)

    arrange_death = dying_with_parent()
    signal.signal(signal.SIGCHLD, report_ends)
    signal.signal(signal.SIGTERM, end)
    try:
        while True:
            request: Request | Preload = connection.recv()
            if isinstance(request, Preload):
                for name in request.modules:
                    importlib.import_module(name)
                gc.freeze()
                continue
            signal.pthread_sigmask(signal.SIG_BLOCK, _HANDLED)  # report a fork's start before its end
            if not (pid := os.fork()):
                break
            living.add(pid)
            connection.send((pid, None))
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _HANDLED)
    except (EOFError, ConnectionError):
        end()
    connection.close()
    os.setsid()
    for number in _HANDLED:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _HANDLED)
    if arrange_death:
        arrange_death()
    return request
