"""The `cotick` command, in a process of its own.

Imports are most of a short command's work, so each command is a fork of a server that has done them.
To test how a process starts, or its pipes or terminal, run `COTICK` instead.
"""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from cotick.bus.children import stop
from cotick.bus.forks import ForkServer

MODELS = Path(__file__).parent / "models"
COTICK = (sys.executable, "-P", "-m", "cotick")

# Only a hang ever waits this long; nothing asserts how long something took.
PATIENCE_S = 90


class Commands(ForkServer):
    program = (str(Path(__file__).with_name("preloaded.py")),)


FORKS = Commands()


def cotick(*arguments, cwd=None, env=None, status=0, patience_s=PATIENCE_S):
    """Runs a command to its end, and checks its exit status unless that is None."""
    with TemporaryDirectory() as folder, started(Path(folder, "logs"), *arguments, cwd=cwd, env=env) as run:
        run.wait(status, patience_s)
        return subprocess.CompletedProcess(arguments, run.process.returncode, run.stdout, run.stderr)


def summary_of(*arguments, **options):
    return json.loads(cotick(*arguments, "--json", **options).stdout)


def output_of(*command, **options):
    """What any program prints. It must succeed, and may take as long as an installation does."""
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


class Started:
    """A command in the background. What it has printed so far can be read at any time."""

    def __init__(self, process, folder):
        self.process = process
        self._folder = folder

    @property
    def stdout(self):
        return (self._folder / "stdout").read_text()

    @property
    def stderr(self):
        return (self._folder / "stderr").read_text()

    def reaches(self, condition):
        """Like `eventually`, but fails at once if the command ends first."""
        value = eventually(lambda: condition() or self.process.poll() is not None)
        assert self.process.poll() is None, f"exit status {self.process.returncode}\n{self.stderr}"
        return value

    def wait(self, status=0, patience_s=PATIENCE_S):
        returned = self.process.wait(patience_s)
        assert status in (None, returned), f"exit status {returned}\n{self.stdout}\n{self.stderr}"
        return self


@contextlib.contextmanager
def started(logs: Path, *arguments, cwd=None, env=None):
    """Starts a command with its output in the new folder `logs`, and ends it if the test has not."""
    logs.mkdir(parents=True)
    outputs = [logs.absolute() / name for name in ("stdout", "stderr")]
    for file in outputs:
        file.touch()
    places = json.dumps([Path(cwd or ".").absolute(), *outputs], default=str)
    process = FORKS.fork([*map(str, arguments)], {**(env or {}), "FOLDER_AND_OUTPUTS": places})
    try:
        yield Started(process, logs)
    finally:
        stop([process], grace_s=0)


def eventually(condition):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value
