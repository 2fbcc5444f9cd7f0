"""The files that a process reads, as Python's audit hooks report them.

A file's fingerprint is taken just before it is opened. Files that the process has made itself are not input.
The hooks do not see what native code and other programs open, so only their use is noted.
"""

import contextlib
import inspect
import os
import re
import site
import sys
import sysconfig
import threading
from collections.abc import Iterator
from functools import cache
from importlib.machinery import ExtensionFileLoader
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any, Final

from cotick.audit.ambient import OWN_CODE
from cotick.study import look_ups
from cotick.study.file_states import MISSING, PRESENCE, state_of

CHANGED: Final = "changed while it was read"

_PACKAGES: Final = tuple(folder + os.sep for folder in (*site.getsitepackages(), site.getusersitepackages()))
_NO_INPUT: Final = (
    *("/proc/", "/sys/", "/dev/null", "/dev/urandom", "/dev/tty"),
    sysconfig.get_path("stdlib") + os.sep,
)
_OPENS_THROUGH_PYTHON: Final = frozenset(
    ("numpy", "pydantic_core", "msgpack", "msgspec", "yaml", *sys.stdlib_module_names)
)
_NAMES_FILES: Final = frozenset(
    ("subprocess.Popen", "os.system", "os.posix_spawn", "os.exec", "sqlite3.connect", "ctypes.dlopen")
)
_HIDES_READS: Final = _NAMES_FILES - {"ctypes.dlopen"} | {"ctypes.dlsym", "os.fork"}
_EVENTS: Final = (
    _NAMES_FILES
    | _HIDES_READS
    | {
        "open",
        "os.listdir",
        "os.scandir",
        "os.rename",
        "tempfile.mkdtemp",
        "os.mkdir",
        "os.remove",
        look_ups.EVENT,
    }
)
_BETWEEN_WORDS: Final = re.compile(r"""[\s=,;:<>|?'"()]+""")


class Reads:
    def __init__(self) -> None:
        self.files: dict[str, str] = {}  # the state of each, by its absolute name
        self.has_unseen = False
        self._named: dict[str, str] = {}  # files whose names were passed to native code or a program
        self._states: dict[str, tuple[tuple[int, ...], str]] = {}
        self._made: set[str] = set()
        self._written: set[str] = set()
        self._scratch: tuple[str, ...] = ()

    def note(self, event: str, arguments: tuple[Any, ...], caller: str) -> None:
        self.has_unseen |= event in _HIDES_READS
        if event in _NAMES_FILES:
            self._note_named(event, arguments)
        elif event == "os.rename":
            self._note_made(_absolute(arguments[1]))
        elif event == "tempfile.mkdtemp":
            self._scratch += (_absolute(arguments[0]) + os.sep,)
        elif event in _HIDES_READS or isinstance(arguments[0], int):
            return
        elif event in ("os.mkdir", "os.remove"):
            self._note_written(_absolute(arguments[0]))
        elif event == look_ups.EVENT:
            self._note_looked_up(_absolute(arguments[0]), only_presence=arguments[1])
        elif event == "open":
            self._note_opened(_absolute(arguments[0]), arguments[1], arguments[2], caller)
        elif "importlib" not in caller:  # importlib lists every folder that a module might be in
            self._note_read(_absolute(arguments[0] or ".") + os.sep)

    def finish(self) -> None:
        self.has_unseen |= _has_native_code()
        inputs = {name: state for name, state in self._named.items() if state_of(name) == state}
        self.files = inputs | self.files

    def _note_opened(self, name: str, mode: str | None, flags: int, caller: str) -> None:
        if flags & os.O_ACCMODE != os.O_RDONLY:
            self._note_written(name)
        if flags & (os.O_TRUNC | os.O_EXCL) or (flags & os.O_CREAT and not os.path.lexists(name)):
            self._note_made(name)
        elif flags & os.O_ACCMODE != os.O_WRONLY and (mode or caller != "shutil"):  # `rmtree` reads nothing
            with contextlib.suppress(ValueError):
                name = source_from_cache(name) if name.endswith(".pyc") else name
            if name.endswith(".py") and _is_installed(name):
                # The listing of site-packages has the version of each package.
                name = next(folder for folder in _PACKAGES if name.startswith(folder))
                if name in self.files:
                    return
            self._note_read(name)

    def _note_made(self, name: str) -> None:
        self._made.add(name)
        self._note_written(name)
        if self.files.get(name) == MISSING:  # a cache that is filled on its first use
            del self.files[name]

    def _note_written(self, name: str) -> None:
        """A model may check for its own log or output folder before making it. That is not input."""
        self._written.add(name)
        self.files.pop(name + PRESENCE, None)

    def _note_looked_up(self, name: str, *, only_presence: bool) -> None:
        if name in self._written or not self._is_input(name):
            return
        if only_presence:
            self.files.setdefault(name + PRESENCE, state_of(name + PRESENCE))
        else:
            self._note_read(name)

    def _note_read(self, name: str) -> None:
        if self._is_input(name) and self.files.setdefault(name, state := self._state(name)) != state:
            self.files[name] = CHANGED

    def _note_named(self, event: str, arguments: tuple[Any, ...]) -> None:
        folder = arguments[2] if event == "subprocess.Popen" else None
        for part in arguments[:2]:
            for argument in part if isinstance(part, list | tuple) else [part]:
                if isinstance(argument, str | bytes | os.PathLike):
                    text = os.fsdecode(argument)
                    for word in (text, *_BETWEEN_WORDS.split(text)):
                        self._note_word(str(Path(_absolute(folder or "."), word)))

    def _note_word(self, name: str) -> None:
        with contextlib.suppress(OSError):  # it may be too long for a name
            if Path(name).is_file() and self._is_input(name) and name not in self._named:
                self._named[name] = state_of(name)

    def _state(self, name: str) -> str:
        """A model may open its file at every step, so the file is hashed again only if it was written to."""
        try:
            status = Path(name).stat()
        except OSError:
            return MISSING
        stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if name not in self._states or self._states[name][0] != stamp:
            self._states[name] = stamp, state_of(name)
        return self._states[name][1]

    def _is_input(self, name: str) -> bool:
        if name in self._made or (name + os.sep).startswith(self._scratch):
            return False
        if name.startswith(OWN_CODE) and name.endswith(".py"):
            return False
        return not _is_of_the_system(name)


_watching: Final[list[Reads]] = []
_in_hook: Final = threading.local()


@contextlib.contextmanager
def watched_reads() -> Iterator[Reads]:
    """Watches every thread. The result is complete when the block has ended."""
    _add_hook()
    _watching.append(reads := Reads())
    try:
        with look_ups.look_ups_audited():
            yield reads
    finally:
        _watching.remove(reads)
        reads.finish()


@cache
def _add_hook() -> None:
    """Adds the hook only once, because a hook cannot be removed."""
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS and _watching and not getattr(_in_hook, "is_set", False):
        _in_hook.is_set = True
        try:
            # The call that was given a wrong argument raises its own error.
            with contextlib.suppress(OSError, TypeError, ValueError):
                _watching[-1].note(event, arguments, sys._getframe(1).f_globals.get("__name__", ""))
        finally:
            _in_hook.is_set = False


def _has_native_code() -> bool:
    for name, module in list(sys.modules.items()):
        # `getattr` would load a lazy module.
        loader = inspect.getattr_static(module, "__loader__", None)
        is_known = name.partition(".")[0] in _OPENS_THROUGH_PYTHON
        if isinstance(loader, ExtensionFileLoader) and not is_known and not _is_of_the_system(loader.path):
            return True
    return False


def _is_installed(name: str) -> bool:
    return name.startswith(_PACKAGES)


def _is_of_the_system(name: str) -> bool:
    return name.startswith(_NO_INPUT) and not _is_installed(name)


def _absolute(name: Any) -> str:
    """Keeps each `..`, because it may follow a symbolic link."""
    return str(Path(os.fsdecode(name)).absolute())
