"""Support for models that call native code, which can crash a process without any message.

`cotick run` gives each host a folder. A model notes there which native call it is in, and keeps its temporary
files there. If the host dies, the launcher reads the note and deletes the folder.
"""

import faulthandler
import mmap
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, Final

FOLDER_VARIABLE: Final = "COTICK_SCRATCH"

_NOTE: Final = "note"
_NOTE_BYTES: Final = 1024
_STDERR: Final = 2


def scratch_folder(prefix: str) -> tempfile.TemporaryDirectory[str]:
    """A temporary folder. On a host of `cotick run`, it is deleted even if the host is killed."""
    return tempfile.TemporaryDirectory(prefix=prefix, dir=_lent_folder(), ignore_cleanup_errors=True)


def caller(whereabouts: str) -> Callable[..., Any]:
    """Makes a `call(function, *arguments)`. If the process dies within it, the error has `whereabouts`.

    `whereabouts` follows the word "while", as in "plant was in boiler.fmu".
    """
    note, text = _note(), whereabouts.encode(errors="replace")[: _NOTE_BYTES - 1] + b"\0"

    def call(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        note[: len(text)] = text
        try:
            return function(*arguments, **keywords)
        finally:
            note[0] = 0

    # Without a launcher, the fault handler prints the stack, which then shows this name.
    code = call.__code__.replace(co_name=f"native code, while {whereabouts}")
    return FunctionType(code, globals(), closure=call.__closure__)


def last_whereabouts(folder: Path) -> str:
    """The note of the dead process that had this folder. Empty if it was not in a native call."""
    with suppress(OSError):
        return (folder / _NOTE).read_bytes().partition(b"\0")[0].decode(errors="replace")
    return ""


def _lent_folder() -> Path | None:
    """It is made on first use, so most runs have none to leave behind."""
    if not (name := os.environ.get(FOLDER_VARIABLE)):
        return None
    Path(name).mkdir(mode=0o700, exist_ok=True)
    return Path(name)


@cache
def _note() -> mmap.mmap:
    """The note is memory-mapped, so that writing it needs no system call."""
    if lent := _lent_folder():
        with (lent / _NOTE).open("w+b") as file:
            file.truncate(_NOTE_BYTES)
            return mmap.mmap(file.fileno(), _NOTE_BYTES)
    if not faulthandler.is_enabled():
        faulthandler.enable(_STDERR, all_threads=False)
    return mmap.mmap(-1, _NOTE_BYTES)
