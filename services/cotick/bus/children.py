"""Child processes that stop when their parent says so, and never outlive it."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Protocol

from cotick import hash_seed
from cotick.working_folder import start_folder

_PR_SET_PDEATHSIG = 1


class Child(Protocol):
    pid: int

    def poll(self) -> int | None: ...
    def wait(self, timeout: float | None = None) -> int: ...
    def terminate(self) -> None: ...
    def kill(self) -> None: ...


def spawn(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    death_signal: int = signal.SIGKILL,
    **popen_kwargs: Any,
) -> subprocess.Popen[Any]:
    """Starts a child, with cotick's hash seed and `env` added to this process's environment.

    The child has its own session, so a terminal's Ctrl-C reaches only the parent, which can then stop its
    children in order. On Linux the child gets `death_signal` when the parent dies in any way.
    """
    environment = {**os.environ, **hash_seed.child_environment(), **(env or {})}
    if not popen_kwargs.get("cwd"):
        popen_kwargs["cwd"] = start_folder()
    started: Future[subprocess.Popen[Any]] = Future()

    def start_and_stay() -> None:
        try:
            process = subprocess.Popen(
                argv,
                env=environment,
                start_new_session=True,
                preexec_fn=dying_with_parent(death_signal),
                **popen_kwargs,
            )
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(process)
        if sys.platform == "linux":
            with contextlib.suppress(ChildProcessError):
                os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)

    # To Linux the parent is the thread that forked, so that thread must last as long as the child.
    threading.Thread(target=start_and_stay, name="cotick-child", daemon=True).start()
    return started.result()


def stop(processes: Iterable[Child], grace_s: float) -> None:
    """Ask all to end, kill those still there after `grace_s` with their own children, and reap them."""
    processes = list(processes)
    deadline = time.monotonic() + grace_s
    try:
        for process in processes:
            process.terminate()
        for process in processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(max(0.0, deadline - time.monotonic()))
    finally:  # a second Ctrl-C cuts the grace short, but leaves nothing behind
        for process in processes:
            if process.poll() is None:
                kill_group(process.pid)
                process.kill()
        for process in processes:
            process.wait()


def kill_group(leader: int) -> None:
    """Kills a child's process group: the child, if it is still there, and its own children."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def dying_with_parent(death_signal: int = signal.SIGKILL) -> Callable[[], None] | None:
    """What the child runs after the fork. libc is loaded first, because the child could deadlock."""
    if sys.platform != "linux":
        return None
    prctl, parent, kill = ctypes.CDLL(None).prctl, os.getpid(), ctypes.c_ulong(death_signal)

    def arrange() -> None:
        prctl(_PR_SET_PDEATHSIG, kill)
        if os.getppid() != parent:  # the parent died before prctl took effect
            os._exit(1)

    return arrange
