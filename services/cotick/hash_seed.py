"""One hash seed for all of cotick's processes, so that a set of strings has the same order in each.

Python reads its hash seed only as it starts. So children are given the seed, and the command restarts
itself if it has another. PYTHONHASHSEED is overridden, because a result must not depend on the shell.
"""

import os
import re
import sys
from typing import Final

from cotick.errors import InputError

VARIABLE: Final = "COTICK_HASH_SEED"

_DEFAULT: Final = "0"
_LARGEST: Final = 2**32 - 1
_SWITCHES: Final = re.compile(r"^-[bBdEiIOPqRsSuvx]+")  # Python's options that take no argument
# -E, -I and -R make Python ignore PYTHONHASHSEED. -I is short for -E, -P and -s.
_HEEDING_THE_SEED: Final = str.maketrans({"E": "", "I": "Ps", "R": ""})


def chosen() -> str:
    """The chosen seed, as a value of PYTHONHASHSEED."""
    seed = os.environ.get(VARIABLE) or _DEFAULT
    if seed == "random" or (re.fullmatch("[0-9]{1,10}", seed) and int(seed) <= _LARGEST):
        return seed
    raise InputError(f"{VARIABLE} is a whole number from 0 to {_LARGEST}, or `random`; not {seed!r:.80}")


def child_environment() -> dict[str, str]:
    return {"PYTHONHASHSEED": chosen()}


def of_run(*, in_this_process: bool) -> int | None:
    """The seed that a run's entities have. None if it is drawn at random."""
    own = "" if sys.flags.ignore_environment else os.environ.get("PYTHONHASHSEED", "")
    seed = own if in_this_process else chosen()
    return int(seed) if seed.isdecimal() else None


def adopt_stored(seed: int | None) -> None:
    """Like `adopt`, for a command that repeats or continues a run. The run's seed overrides any choice."""
    if seed is not None and str(seed) != chosen():
        os.environ[VARIABLE] = str(seed)
        adopt()


def is_inheritable() -> bool:
    """Whether a fork of this process is as good as a new `cotick` process with the chosen seed."""
    seed = of_run(in_this_process=True)
    return seed is not None and seed == of_run(in_this_process=False) and _is_the_main_program()


def container_environment() -> dict[str, str]:
    """In a container the command sets the default seed itself, so only another seed is passed on."""
    return {} if chosen() == _DEFAULT else {VARIABLE: chosen()}


def adopt() -> None:
    """Returns if this process has the chosen seed. Otherwise runs its command line again, with that seed.

    A debugger or profiler would lose its state in a restart, so under one there is only a warning.
    """
    arguments, environment = _seeded_arguments(), _seeded_environment()
    # Seeding them a second time changes neither, so there is at most one restart.
    if arguments == sys.orig_argv[1:] and environment == dict(os.environ):
        return
    if _is_the_main_program():
        os.execve(sys.executable, [sys.executable, *arguments], environment)
    print(
        "warning: cotick cannot set its hash seed inside another program, so the order of a set may differ "
        f"from other runs; start that program with PYTHONHASHSEED={chosen()}",
        file=sys.stderr,
    )


def _seeded_arguments() -> list[str]:
    end = len(sys.orig_argv) - len(sys.argv) + 1  # of Python's own arguments, the program's name included
    own = [
        _SWITCHES.sub(lambda switches: switches[0].translate(_HEEDING_THE_SEED), word)
        for word in sys.orig_argv[1:end]
    ]
    return [word for word in own if word != "-"] + sys.orig_argv[end:]


def _seeded_environment() -> dict[str, str]:
    """When -E is removed, the PYTHON variables that it hid are removed too."""
    hidden = ("PYTHON",) if sys.flags.ignore_environment else ()
    kept = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    return kept | child_environment()


def _is_the_main_program() -> bool:
    """Whether Python itself runs `-m cotick` or the `cotick` script, with no tool in between."""
    frame = sys._getframe()
    while frame.f_globals.get("__name__") != "__main__" and frame.f_back:
        frame = frame.f_back
    program = frame.f_globals.get("__package__") or frame.f_code.co_filename.rpartition(os.sep)[2]
    while frame.f_back:
        frame = frame.f_back
        if frame.f_globals.get("__name__") != "runpy":
            return False
    return program == "cotick"
