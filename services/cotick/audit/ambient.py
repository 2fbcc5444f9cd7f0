"""Detects a model's use of the wall clock, or of randomness that is not the model's own.

A profile hook sees the call itself, so it does not matter how the function was imported.
"""

import datetime
import dis
import os
import random
import sys
import sysconfig
import time
from pathlib import Path
from types import FrameType
from typing import Any, Final, NamedTuple

_GLOBAL_STREAM: Final = random.random.__self__  # type: ignore[attr-defined]
_TIMERS: Final = (
    *(time.monotonic, time.monotonic_ns, time.perf_counter, time.perf_counter_ns),
    *(time.process_time, time.process_time_ns, time.thread_time, time.thread_time_ns),
)
_CLOCKS: Final = (
    *(time.time, time.time_ns, time.clock_gettime, time.clock_gettime_ns, datetime.date.today),
    *(datetime.datetime.now, datetime.datetime.utcnow, datetime.datetime.today),
)
_SOURCES: Final[dict[Any, str]] = {
    **dict.fromkeys((*_TIMERS, *_CLOCKS), "reads the wall clock"),
    os.urandom: "draws on the system's randomness",
}
# These functions read the present time if they get exactly this many arguments.
_CLOCKS_BY_DEFAULT: Final = {
    time.localtime: 0,
    time.gmtime: 0,
    time.ctime: 0,
    time.asctime: 0,
    time.strftime: 1,
}
_WRAPPER_MODULES: Final = ("random", "secrets", "uuid")
OWN_CODE: Final = f"{Path(__file__).parents[1]}{os.sep}"  # the folder of the cotick package
_INSTALLED: Final = ("<", *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")))


class Influence(NamedTuple):
    source: str
    action: str


def is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED)


class Tripwire:
    """A context manager around one call of a model's method. `found` is the first use that it detected."""

    def __init__(self, package: str, *, may_time_out: bool) -> None:
        """`may_time_out` allows timers, which a model needs if it waits for native code."""
        self.found: Influence | None = None
        self.events = 0
        self._package = package
        self._allowed = _TIMERS if may_time_out else ()

    def __enter__(self) -> None:
        self._numpy = numpy_position()
        self._earlier = sys.getprofile()
        sys.setprofile(self._on_event)

    def __exit__(self, *_: object) -> None:
        sys.setprofile(self._earlier)
        if self._numpy and self._numpy != numpy_position():
            self.found = Influence("numpy.random", "draws from numpy's global random stream")

    def _on_event(self, frame: FrameType, event: str, function: Any) -> None:
        self.events += 1
        if event != "c_call":
            return
        if getattr(function, "__self__", None) is _GLOBAL_STREAM:
            self._blame(frame, "random", "draws from the global random stream")
        elif function in _SOURCES and function not in self._allowed:
            self._blame(frame, function.__qualname__, _SOURCES[function])
        elif function in _CLOCKS_BY_DEFAULT and _arguments_given(frame) == _CLOCKS_BY_DEFAULT[function]:
            self._blame(frame, function.__qualname__, _SOURCES[time.time])

    def _blame(self, frame: FrameType, source: str, action: str) -> None:
        """Blames only the model's own code. A library may read the clock for itself, as logging does."""
        while frame.f_back and frame.f_globals.get("__name__") in _WRAPPER_MODULES:
            frame = frame.f_back
        file, package = frame.f_code.co_filename, frame.f_globals.get("__name__", "").partition(".")[0]
        if not self.found and (package == self._package or not is_installed(file)):
            self.found = Influence(source, f"{action} ({Path(file).name}:{frame.f_lineno})")


def _arguments_given(frame: FrameType) -> int | None:
    """The number of arguments in the frame's current call. A profile hook can get it only from bytecode."""
    operation, count = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    return count if dis.opname[operation] in ("CALL", "PRECALL") else None


def numpy_position() -> tuple[Any, ...] | None:
    """The state of numpy's global stream. A profile hook does not see numpy's compiled functions."""
    if numpy_random := sys.modules.get("numpy.random"):
        _, words, *rest = numpy_random.get_state()  # a normal draw may only use up a spare one
        return words.tobytes(), *rest
    return None
