"""Notices a model's use of what lies outside the run: the wall clock, and randomness that is not its own.

A profile hook sees the call itself, so it does not matter how the function was imported.
"""

import datetime
import dis
import os
import random
import sys
import sysconfig
import time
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
# With just so many arguments, these are given no time, and take the present.
_CLOCKS_BY_DEFAULT: Final = {
    time.localtime: 0,
    time.gmtime: 0,
    time.ctime: 0,
    time.asctime: 0,
    time.strftime: 1,
}
_GO_BETWEENS: Final = ("random", "secrets", "uuid")
_INSTALLED: Final = ("<", *(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")))


class Influence(NamedTuple):
    source: str
    deed: str


def is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED)


class Tripwire:
    """Set around one call of a model's method."""

    def __init__(self, package: str, *, may_time_out: bool) -> None:
        """`may_time_out`: the model waits for something native, for which it needs a timer."""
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
            self.found = Influence("numpy.random", "draws on numpy's global random stream")

    def _on_event(self, frame: FrameType, event: str, function: Any) -> None:
        self.events += 1
        if event != "c_call":
            return
        if getattr(function, "__self__", None) is _GLOBAL_STREAM:
            self._blame(frame, "random", "draws on the global random stream")
        elif function in _SOURCES and function not in self._allowed:
            self._blame(frame, function.__qualname__, _SOURCES[function])
        elif function in _CLOCKS_BY_DEFAULT and _arguments_given(frame) == _CLOCKS_BY_DEFAULT[function]:
            self._blame(frame, function.__qualname__, _SOURCES[time.time])

    def _blame(self, frame: FrameType, source: str, deed: str) -> None:
        """A library may read the clock for its own ends, as logging does."""
        while frame.f_back and frame.f_globals.get("__name__") in _GO_BETWEENS:
            frame = frame.f_back
        file, package = frame.f_code.co_filename, frame.f_globals.get("__name__", "").partition(".")[0]
        if not self.found and (package == self._package or not is_installed(file)):
            self.found = Influence(source, f"{deed} ({os.path.basename(file)}:{frame.f_lineno})")  # noqa: PTH119


def _arguments_given(frame: FrameType) -> int | None:
    """How many, in the call that this frame is making. A hook is not told, but the instruction says."""
    operation, count = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    return count if dis.opname[operation] in ("CALL", "PRECALL") else None


def numpy_position() -> tuple[Any, ...] | None:
    """Its functions are compiled in a way that no profile hook sees."""
    if numpy_random := sys.modules.get("numpy.random"):
        _, words, *rest = numpy_random.get_state()  # a normal draw may only use up a spare one
        return words.tobytes(), *rest
    return None
