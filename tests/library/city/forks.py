"""Starts SUMO's processes as forks of a server that has done their imports, which are most of their work.

The fixture `forked_sumo` puts this module in the place of `subprocess`, for cities in the tests' own process.
A city that a command runs starts new programs, as a user's does.
"""

import multiprocessing
import os
import runpy
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from subprocess import DEVNULL, PIPE, TimeoutExpired  # noqa: F401

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["cotick.library.city.lab.in_sumo.child"])


class Popen:
    def __init__(self, command, pass_fds, **_):
        *_, module, _ = command
        reading, writing = os.pipe()
        self.stdin = os.fdopen(writing, "wb")
        with Connection(reading) as requests, Connection(os.dup(*pass_fds)) as replies:
            arguments = module, requests, replies, dict(os.environ)
            self._process = FORKS.Process(target=_run, args=arguments, daemon=True)
            self._process.start()
        self.kill = self._process.kill

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self._process.exitcode is None:
            raise TimeoutExpired(self._process.name, timeout)
        return self._process.exitcode

    def communicate(self, timeout=None):
        with suppress(BrokenPipeError):
            self.stdin.close()
        self.wait(timeout)


def _run(module, requests, replies, environment):
    os.environ.clear()
    os.environ.update(environment)
    sys.stdin = os.fdopen(requests.fileno())
    sys.argv[1:] = [str(replies.fileno())]
    sys.modules.pop(module, None)
    runpy.run_module(module, run_name="__main__")
