"""Keeps what a watcher may ask for, and stores the layout and the scenes for the report.

Invariants: memory is bounded. For a run that nobody can watch, it keeps only what it must store.
Records are kept as the bytes that they are; nothing is decoded or drawn
until it is asked for or due to be stored. Frames are stored ever further apart as simulated time grows,
so that their number, and the time spent on them, grow with its logarithm.
"""

import contextlib
import json
import platform
from collections import deque
from enum import Enum
from itertools import count
from operator import itemgetter
from pathlib import Path
from typing import Final, NamedTuple

from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.monitor.page.view.drawing import Artist
from cotick.monitor.page.view.layout import MAX_MEMBERS, layout_of
from cotick.runs.files import Appender
from cotick.runs.record import read_lines
from cotick.runs.view import abridged, entry_line
from cotick.scene import Drawable
from cotick.simulation.observers import Observer
from cotick.simulation.simulation import Simulation
from cotick.version import __version__
from cotick_protocol.frames import Record
from cotick_protocol.topics import VERSION

_KEPT: Final = {"resolution": 2000, "property": 5000}
_KEPT_WHILE_WATCHED: Final = {"message": 400, "undeliverable": 100, "event": 200}
_LONGEST_LINE: Final = 16 * 1024
_LONGEST_STATE: Final = 2**20

# The next frame is stored once time has grown by one part in so many: fewer, if frames are large.
_MOST_FRAMES: Final = 600
_FEWEST_FRAMES: Final = 10
_BYTES_OF_FRAMES: Final = 4 * 2**20  # as much as a report shows


class Audience(Enum):
    """Who may look, and the kinds of record that the view needs for them."""

    NONE = frozenset({"state", "structure"})  # the run is not on a bus
    POSSIBLE = frozenset({*NONE, *_KEPT})
    PRESENT = frozenset({*POSSIBLE, *_KEPT_WHILE_WATCHED})


class News(NamedTuple):
    lines: list[bytes]
    last: int  # the number of the latest entry
    thinned: list[str]  # the kinds of which some have been forgotten unseen


class View(Observer):
    def __init__(self, simulation: Simulation, path: Path, *, has_record: bool) -> None:
        self.audience = Audience.NONE
        self.kinds = self.audience.value
        self._simulation = simulation
        self._path = path
        self._has_record = has_record
        self._artist = Artist()
        self._numbers = count(1)
        self._recent = {
            kind: deque[tuple[int, bytes]](maxlen=most)
            for kind, most in (_KEPT | _KEPT_WHILE_WATCHED).items()
        }
        self._latest: dict[tuple[str, str], tuple[int, bytes]] = {}  # by kind and source
        self._nodes: dict[str, Node] = {}
        self._drawable: set[str] = set()
        self._layout: object = None
        self._changed_at: float | None = None  # when the structure did, if the layout does not show it yet
        self._undrawn: dict[str, bytes] = {}
        self._unstored: dict[tuple[str, str], bytes] = {}
        self._store_at = self._noted_at = self._spacing = 0.0
        self._file: Appender | None = None

    def set_audience(self, audience: Audience) -> None:
        if audience is not self.audience:
            self.audience, self.kinds = audience, audience.value
            self._simulation.observers.update()

    def on_start(self) -> None:
        """A resumed run adds to the file. What it repeats is the same again, and readers skip it."""
        self._file, time = Appender(self._path, sum(map(len, read_lines(self._path)))), self._simulation.time
        versions = {"cotick": __version__, "protocol": VERSION, "Python": platform.python_version()}
        self._put("about", "/", entry_line(time, "about", "/", versions=versions))
        self._changed_at = time
        self._store(time)

    def on_records(self, records: list[Record]) -> None:
        if (time := self._simulation.time) > self._noted_at:
            self.on_idle()  # if no time to spare has come, the last frame is stored before it is replaced
            self._noted_at = time
        for record in records:
            line, kind = record.line, record.kind
            if kind == "state":
                self._note_state(record.entity, line)
            elif kind == "structure":
                if (node := self._nodes.get(record.entity)) and isinstance(node.definition, NetworkNode):
                    self._changed_at = time
            elif len(line) <= _LONGEST_LINE:
                self._recent[kind].append((next(self._numbers), line))
            elif self.audience is Audience.PRESENT:
                self._recent[kind].append((next(self._numbers), abridged(json.loads(line))))
        if self._is_due() and not self._simulation.has_slack:
            self._store(time)

    def on_idle(self) -> None:
        if self._is_due():
            self._store(self._noted_at)

    def _is_due(self) -> bool:
        return self._noted_at >= self._store_at and (bool(self._undrawn) or self._changed_at is not None)

    def _note_state(self, entity: str, line: bytes) -> None:
        if entity in self._drawable:
            self._undrawn[entity] = line
        elif entity not in self._nodes:
            # It may be a new member, which the layout does not show yet.
            if self._changed_at is None or max(len(self._latest), len(self._undrawn)) >= 4 * MAX_MEMBERS:
                return
            self._undrawn[entity] = line
        if self.audience is not Audience.NONE:
            self._latest["state", entity] = (next(self._numbers), line)

    def since(self, number: int) -> News:
        self._catch_up()
        entries = [
            (seen, abridged(json.loads(line)) if kind == "state" and len(line) > _LONGEST_STATE else line)
            for (kind, _), (seen, line) in self._latest.items()
            if seen > number
        ]
        entries += [entry for recent in self._recent.values() for entry in recent if entry[0] > number]
        entries.sort(key=itemgetter(0))
        thinned = [
            kind for kind, kept in self._recent.items() if len(kept) == kept.maxlen and kept[0][0] > number
        ]
        return News([line for _, line in entries], entries[-1][0] if entries else number, thinned)

    def _catch_up(self) -> None:
        if self._file is None:
            return
        if not self._has_record:  # then nothing tells of a change
            self._changed_at = self._simulation.time
        if self._changed_at is not None:
            self._lay_out(self._changed_at)
            self._changed_at = None
        for path, state in self._undrawn.items():
            if path in self._drawable:
                self._put("scene", path, self._artist.scene(self._nodes[path], state))
        self._undrawn.clear()

    def _lay_out(self, time: float) -> None:
        nodes, layout = layout_of(self._simulation.partition.root, self._simulation.census.mode)
        before, self._nodes = self._nodes, {node.path: node for node in nodes}
        self._drawable = {node.path for node in nodes if isinstance(node.model, Drawable)}
        self._latest = {key: entry for key, entry in self._latest.items() if key[1] in self._nodes}
        if layout != self._layout:
            self._layout = layout
            self._put("layout", "/", entry_line(time, "layout", "/", **layout))
        for node in nodes:
            if node.path in self._drawable and before.get(node.path) is not node:
                self._put("scenery", node.path, self._artist.scenery(node, time))

    def _put(self, kind: str, source: str, line: bytes | None) -> None:
        if line:
            self._latest[kind, source] = (next(self._numbers), line)
            self._unstored[kind, source] = line

    def _store(self, time: float) -> None:
        self._catch_up()
        # A layout that is cut short stays the same as the network grows, and must not be made at every step.
        self._store_at = time * (1 + self._spacing)
        if self._file and self._unstored:
            lines = b"\n".join(self._unstored.values()) + b"\n"
            self._unstored.clear()
            self._file.write(lines)
            self._file.flush()  # a run that is going on, or is killed, has a report too
            frames = min(_MOST_FRAMES, max(_FEWEST_FRAMES, _BYTES_OF_FRAMES // len(lines)))
            self._spacing = 1 / frames
            self._store_at = time * (1 + self._spacing)

    def on_end(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):  # a full disk is the record's to report
                self._store(self._simulation.time)
            self._file.close()
