"""The folder that a command or a run was started in. A model may leave it, with `os.chdir`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Final

_start: Final[ContextVar[Path | None]] = ContextVar("start", default=None)


@contextmanager
def start_folder_kept() -> Iterator[None]:
    """Within this block, the user's relative paths keep their meaning. It restores the working folder."""
    folder = None
    with suppress(FileNotFoundError):  # it has been deleted, and only absolute paths will work
        folder = start_folder()
    token = _start.set(folder)
    try:
        yield
    finally:
        _start.reset(token)
        with suppress(OSError):
            os.chdir(folder or ".")


def start_folder() -> Path:
    return _start.get() or Path.cwd()


def anchored(path: Path) -> Path:
    """A path that the user gave, made absolute."""
    return path if path.is_absolute() else start_folder() / path


def reachable(path: Path) -> Path:
    """A path that the user gave: as typed if the working folder is unchanged, and otherwise absolute."""
    return path if path.absolute() == anchored(path) else anchored(path)
