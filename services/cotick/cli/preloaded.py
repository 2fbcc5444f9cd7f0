"""The fork server's program: it imports what every host needs, and each fork of it runs one command."""

import gc
import os
import sys
from multiprocessing.connection import Connection

import typer
from setproctitle import setproctitle

from cotick.bus.forks import serve
from cotick.cli import run_seeded
from cotick.collector import seldom_collecting

if __name__ == "__main__":
    setproctitle("cotick fork server")
    with seldom_collecting():
        from cotick.cli.commands import application
        from cotick.host import service  # noqa: F401
        from cotick.monitor import monitor  # noqa: F401

        typer.main.get_command(application(only=["entity"]))  # typer imports much of itself on first use
    gc.freeze()  # a collection would write to every object, and so copy the pages that the forks share
    arguments, environment = serve(Connection(int(sys.argv[1])))
    sys.argv = ["cotick", *arguments]
    setproctitle(" ".join(sys.argv))
    os.environ.clear()
    os.environ.update(environment)
    run_seeded()
