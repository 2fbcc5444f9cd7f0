"""A host that `cotick run` has started has no terminal. A model that wants one is told how to get it."""

import io
import os
import sys
from typing import Any, NoReturn

from cotick.errors import ModelError


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise ModelError(
        "a debugger or a prompt needs the terminal, and a host has none; run this with --in-process"
    )


class _NoInput(io.TextIOBase):
    """For `input`, and for a debugger that is not started through `breakpoint`."""

    read = readline = _refuse


def explain_missing_terminal() -> None:
    sys.stdin = _NoInput()
    if not os.environ.get("PYTHONBREAKPOINT"):  # which may name a remote debugger, or none
        sys.breakpointhook = _refuse
