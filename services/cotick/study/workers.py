"""Runs tasks on all cores, each in its own process, so that runs share no globals and no crash.

The standard pools cannot do this. When a worker dies, `ProcessPoolExecutor` fails every task, and
`multiprocessing.Pool` waits for ever.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable
from itertools import islice
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Final, TypeVar

Task = TypeVar("Task")

_ENDINGS: Final = (signal.SIGINT, signal.SIGTERM)
_GRACE_S: Final = 3.0


def outcomes(
    work: Callable[[Task], dict[str, Any]], tasks: Iterable[Task], jobs: int
) -> Generator[tuple[Task, dict[str, Any]], None, None]:
    """Yields outcomes as the tasks finish. A process that dies gives an `error`. Closing ends the rest."""
    context, waiting = multiprocessing.get_context("fork"), iter(tasks)
    running: dict[Connection, tuple[Task, BaseProcess]] = {}
    try:
        while True:
            for task in islice(waiting, jobs - len(running)):
                ours, theirs = context.Pipe(duplex=False)
                # A signal during a fork could be lost, or leave a process that is not in `running`.
                signal.pthread_sigmask(signal.SIG_BLOCK, _ENDINGS)
                try:
                    (process := context.Process(target=_serve, args=(work, task, theirs))).start()
                    running[ours] = task, process
                finally:
                    signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)
                theirs.close()
            if not running:
                return
            ready = wait(list(running))
            for pipe in [pipe for pipe in running if pipe in ready]:
                task, finished = running[pipe]
                outcome = _outcome(pipe, finished)
                del running[pipe]
                yield task, outcome
    finally:
        for _, unfinished in running.values():
            unfinished.terminate()
        for _, unfinished in running.values():
            unfinished.join(_GRACE_S)
            unfinished.kill()


def _outcome(pipe: Connection, process: BaseProcess) -> dict[str, Any]:
    with pipe:
        try:
            outcome: dict[str, Any] | None = pipe.recv()
        except EOFError:
            outcome = None
    process.join()
    return outcome or {"error": f"its process ended with status {process.exitcode}"}


def _serve(work: Callable[[Task], dict[str, Any]], task: Task, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the models are stopped
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ENDINGS)
        pipe.send(work(task))
    except (KeyboardInterrupt, BrokenPipeError):
        return


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
