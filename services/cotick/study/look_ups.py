"""Raises audit events for `os.stat`, `os.lstat` and `os.access`, for which Python raises none.

`os.path.exists` and similar functions call these.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, Final

from cotick.audit.ambient import OWN_CODE, is_installed

EVENT: Final = "cotick.look_up"  # with the path, and whether only its presence was asked for

_WRAPPER_MODULES: Final = ("genericpath", "posixpath", "pathlib", "glob")
_ASK_FOR_CONTENT: Final = ("stat", "lstat", "getsize", "getmtime")


@contextlib.contextmanager
def look_ups_audited() -> Iterator[None]:
    """Audits only the modeller's own code, because libraries look for many files that are not input."""
    originals = {name: getattr(os, name) for name in ("stat", "lstat", "access")}
    for name, original in originals.items():
        setattr(os, name, audited := _audited(original))
        # shutil checks these sets before it passes an option to a function.
        for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            abilities.update([audited] if original in abilities else [])
    try:
        yield
    finally:
        for name, original in originals.items():
            setattr(os, name, original)


def _audited(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def audited(path: Any, *arguments: Any, **options: Any) -> Any:
        frame: FrameType = sys._getframe(1)
        asked = original.__name__
        while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _WRAPPER_MODULES:
            asked, frame = frame.f_code.co_name, frame.f_back
        file = frame.f_code.co_filename
        if not (is_installed(file) or file.startswith(OWN_CODE)):
            sys.audit(EVENT, path, asked not in _ASK_FOR_CONTENT)
        return original(path, *arguments, **options)

    return audited
