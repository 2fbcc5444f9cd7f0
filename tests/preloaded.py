"""The program of the tests' fork server. Each fork runs one command, as `python -P -m cotick` would."""

import atexit
import gc
import json
import os
import sys
import threading
from multiprocessing.connection import Connection

import typer
from setproctitle import setproctitle

from cotick import hash_seed
from cotick.bus.forks import serve
from cotick.cli import main
from cotick.collector import seldom_collecting


def read_at_the_start(environment):
    prefixes = ("PYTHON", "LANG", "LC_", "TZ")
    return {name: value for name, value in environment.items() if name.startswith(prefixes)}


def exit_without_freeing_objects(status):
    """Freeing them would copy every page that the fork shares, which is a quarter of a short run's work."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    setproctitle("cotick fork server of the tests")
    del sys.modules["setproctitle._setproctitle"]  # a sweep would take it for a model's native code
    with seldom_collecting():
        from cotick.cli import commands, terminal  # noqa: F401
        from cotick.coordinator import service  # noqa: F401
        from cotick.host import machine  # noqa: F401
        from cotick.launch import processes  # noqa: F401

        typer.main.get_command(commands.application(only=["run"]))
    gc.freeze()
    arguments, environment = serve(Connection(int(sys.argv[1])))

    folder, *outputs = json.loads(environment.pop("FOLDER_AND_OUTPUTS"))
    os.chdir(folder)
    for descriptor, file in enumerate(outputs, start=1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_APPEND), descriptor)
    sys.argv, sys.orig_argv = ["cotick", *arguments], [sys.executable, "-P", "-m", "cotick", *arguments]
    if read_at_the_start(environment) != read_at_the_start(os.environ):
        os.execve(sys.executable, sys.orig_argv, environment)
    os.environ.clear()
    os.environ.update(environment)
    setproctitle(" ".join(sys.argv))
    hash_seed._is_the_main_program = lambda: True
    try:
        main()
    except SystemExit as ending:
        exit_without_freeing_objects(ending.code or 0)
