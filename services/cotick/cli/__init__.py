"""The `cotick` command. It imports little before it has its hash seed, since that may restart Python."""

import io
import os
import signal
import sys
from collections.abc import Callable

from cotick import hash_seed
from cotick.collector import seldom_collecting
from cotick.errors import CotickError, InputError


def main() -> None:
    """Exit status: 0 done, 1 the run failed, 2 bad input, 130 interrupted."""
    run_seeded(hash_seed.adopt)


def run_seeded(adopt_seed: Callable[[], None] = lambda: None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the terminal's encoding
    try:
        adopt_seed()
        # A model's own forks must not inherit a command's handler: multiprocessing ends them with SIGTERM.
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
        with seldom_collecting():
            from cotick.cli.commands import run_command
            from cotick.working_folder import start_folder_kept

            with start_folder_kept():
                run_command()
    except KeyboardInterrupt:  # it came as the command was ending, when typer no longer catches it
        sys.exit(130)
    except CotickError as error:
        from cotick.monitor import logs

        failure = getattr(error, "failure", None)
        logs.write_final_error(str(error), failure.traceback if failure else "")
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        try:
            sys.stdout.flush()
        except BrokenPipeError:  # the reader has closed the pipe, as `| head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
