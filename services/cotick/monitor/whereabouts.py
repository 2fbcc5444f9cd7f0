"""Which model a thread is running, and on which line. It is read off the stack, so a step pays nothing."""

import inspect
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any, Final, NamedTuple

from cotick.audit.ambient import is_installed
from cotick.kernel.node import Node
from cotick.kernel.partition import Partition
from cotick.model.base import Model

_OWN_CODE: Final = f"{Path(__file__).parents[1]}{os.sep}"


class Whereabouts(NamedTuple):
    model: str  # its path
    function: str
    line: str  # file:number

    def __str__(self) -> str:
        return f"{self.model} in {self.function} ({self.line})"


def whereabouts_of(innermost: FrameType | None) -> Whereabouts | None:
    """The line is the innermost one of the modeller's, or else that of the model's method."""
    shown = None
    for frame in _outwards(innermost):
        code = frame.f_code
        if not (shown or is_installed(code.co_filename) or code.co_filename.startswith(_OWN_CODE)):
            shown = frame
        owner: Any = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
        node = inspect.getattr_static(owner, "_context", None) if isinstance(owner, Model) else owner
        if isinstance(node, Node):
            shown = shown or frame
            line = f"{Path(shown.f_code.co_filename).name}:{shown.f_lineno}"
            return Whereabouts(node.path, shown.f_code.co_qualname, line)
    return None


def whereabouts_at(error: BaseException) -> Whereabouts | None:
    """Of the model that a signal handler has cut off by raising this."""
    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    return whereabouts_of(entry and entry.tb_frame)


class LongCall(NamedTuple):
    whereabouts: Whereabouts
    since: float


class CallWatch:
    """Made on the thread that runs the models, and asked now and then from another."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._progress: object = None
        self._call: LongCall | None = None
        self._looked_at = 0.0

    def look(self, partition: Partition, now: float) -> LongCall | None:
        """The model that is at work, if no transition has ended since the last look."""
        progress = partition.state.tag, partition.pending.transitions
        frame = sys._current_frames().get(self._thread) if progress == self._progress else None
        found = None if _is_in_debugger(frame) else whereabouts_of(frame)
        earlier = self._call if found and self._call and self._call.whereabouts.model == found.model else None
        self._call = found and LongCall(found, earlier.since if earlier else self._looked_at)
        self._progress, self._looked_at = progress, now
        return self._call


def _is_in_debugger(innermost: FrameType | None) -> bool:
    return any(frame.f_globals.get("__name__") == "bdb" for frame in _outwards(innermost))


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back
