"""Which model a thread is running, and on which line. It is read from the stack, so steps cost no more."""

import os
import sys
import threading
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from types import FrameType
from typing import Final, NamedTuple

from cotick.audit.ambient import OWN_CODE, is_installed
from cotick.kernel.node import Node
from cotick.kernel.partition import Partition
from cotick.model.base import Model, context_of

_FRAMEWORK: Final = tuple(f"{OWN_CODE}{name}{os.sep}" for name in ("kernel", "model", "probes"))
_DRIVERS: Final = tuple(f"{OWN_CODE}{name}{os.sep}" for name in ("simulation", "host", "launch"))


class Whereabouts(NamedTuple):
    model: str  # its path
    function: str
    line: str  # file:number
    time_s: float

    def __str__(self) -> str:
        return f"{self.model} in {self.function} ({self.line}) at {self.time_s:.12g} s"


def whereabouts_of(innermost: FrameType | None, partition: Partition | None = None) -> Whereabouts | None:
    """The line is the innermost one in the modeller's code, or else in an installed model's.

    With a partition, only its own models count: one thread may drive several runs.
    """
    frames = list(takewhile(lambda frame: not _is_in(frame, _DRIVERS), _outwards(innermost)))
    running = [(frame, node) for frame in frames if (node := _node_of(frame))]
    if not running or (partition and running[0][1].state is not partition.state):
        return None
    lines = (
        *(
            frame
            for frame in frames
            if not (is_installed(frame.f_code.co_filename) or _is_in(frame, OWN_CODE))
        ),
        *(frame for frame, _ in running if not _is_in(frame, _FRAMEWORK)),
        running[0][0],
    )
    code, node = lines[0].f_code, running[0][1]
    line = f"{Path(code.co_filename).name}:{lines[0].f_lineno}"
    return Whereabouts(node.path, code.co_qualname, line, node.state.now)


def _node_of(frame: FrameType) -> Node | None:
    """The node of the model or node whose method runs in this frame."""
    code = frame.f_code
    owner = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
    node = context_of(owner) if isinstance(owner, Model) else owner
    return node if isinstance(node, Node) else None


def running_node() -> Node | None:
    """The node whose model is running on this thread."""
    methods = (frame for frame in _outwards(sys._getframe()) if frame.f_code.co_varnames[:1] == ("self",))
    return next(filter(None, map(_node_of, methods)), None)


def _is_in(frame: FrameType, folders: str | tuple[str, ...]) -> bool:
    return frame.f_code.co_filename.startswith(folders)


def whereabouts_at(error: BaseException) -> Whereabouts | None:
    """Where the model was when a signal handler interrupted it by raising this error."""
    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    return whereabouts_of(entry and entry.tb_frame)


class LongCall(NamedTuple):
    whereabouts: Whereabouts
    since: float


class CallWatch:
    """Finds a long call. Create it on the thread that runs the models, and poll it from another."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._progress: object = None
        self._call: LongCall | None = None
        self._looked_at = 0.0

    def look(self, partition: Partition, now: float) -> LongCall | None:
        """The model that is running, if no transition has ended since the last look."""
        progress = partition.state.tag, partition.pending.transitions
        frame = sys._current_frames().get(self._thread) if progress == self._progress else None
        found = None if _is_in_debugger(frame) else whereabouts_of(frame, partition)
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
