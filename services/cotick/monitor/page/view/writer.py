"""Writes view.jsonl: the layout, the scenes, the steering, and what the kernel reports beside the record.

Invariants: memory is bounded. A state is kept as the bytes that it is, and is drawn only when a watcher asks
or a frame is due to be stored. Frames are stored ever further apart as simulated time grows, so that their
number, and the time spent on them, grow with its logarithm.
"""

import contextlib
import json
import logging
from collections import deque
from itertools import count
from typing import Any, Final

from cotick.kernel.atomic_node import AtomicNode
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.kernel.state import ARRAY, CAUSE, FIELDS
from cotick.monitor.page.view.drawing import Artist
from cotick.monitor.page.view.layout import MAX_MEMBERS, layout_of
from cotick.probes.sampling import large_arrays, reduced, sampled_fields
from cotick.runs.files import Appender
from cotick.runs.folder import RunFolder
from cotick.runs.record import read_lines
from cotick.runs.view import entry_line
from cotick.scene import Drawable
from cotick.simulation.observers import Observer
from cotick.simulation.simulation import Simulation
from cotick.simulation.status import Status
from cotick_protocol.frames import Record

log = logging.getLogger(__name__)

# The next frame is stored once time has grown by one part in so many: fewer, if frames are large.
_MOST_FRAMES: Final = 600
_FEWEST_FRAMES: Final = 10
_BYTES_OF_FRAMES: Final = 4 * 2**20  # as much as a report shows


class View(Observer):
    def __init__(self, simulation: Simulation, about: dict[str, Any]) -> None:
        self._settings = settings = simulation.partition.state.settings
        self.kinds = {"state", "structure", CAUSE, FIELDS, ARRAY, *(["property"] if settings.fields else [])}
        self._simulation = simulation
        self._about = about
        self._artist = Artist()
        self._numbers = count(1)
        self._nodes: dict[str, Node] = {}
        self._drawable: set[str] = set()
        self._layout: object = None
        self._changed_at: float | None = None  # when the structure did, if the layout does not show it yet
        self._undrawn: dict[str, bytes] = {}
        self._unstored: dict[tuple[str, str], tuple[int, bytes]] = {}  # numbered, by kind and source
        self._steering = deque[bytes]()
        self._store_at = self._noted_at = self._spacing = 0.0
        self._file: Appender | None = None

    def open(self, folder: RunFolder) -> None:
        """The initial pace and pause count as the run's first steering."""
        self._path, simulation = folder.view_file, self._simulation
        simulation.obey()
        self._first_steering: list[dict[str, Any]] = [
            *([{"command": "pace", "pace": simulation.pace}] if simulation.pace else []),
            *([{"command": "pause"}] if simulation.pause else []),
        ]

    def on_start(self) -> None:
        """A resumed run adds to the file. What it repeats is the same again, and readers skip it."""
        self._file, time = Appender(self._path, sum(map(len, read_lines(self._path)))), self._simulation.time
        self._put("about", "/", entry_line(time, "about", "/", **self._about))
        self._changed_at = time
        for steering in () if self._file.length else self._first_steering:
            self._write(entry_line(time, "steering", "/", by="the run's settings", **steering))
        self._store(time)

    def note_steering(self, command: str, by: str, **details: Any) -> None:
        """A signal handler may call this."""
        line = entry_line(self._simulation.time, "steering", "/", command=command, by=by, **details)
        self._steering.append(line)

    def renew_layout(self) -> None:
        """Entities have moved to other hosts."""
        self._changed_at = self._simulation.time

    def on_records(self, records: list[Record]) -> None:
        if (time := self._simulation.time) > self._noted_at:
            if self._is_due():  # there has been no idle time, and the last frame is about to be replaced
                self._store(self._noted_at)
            self._noted_at = time
        for record in records:
            kind = record.kind
            if kind == "state":
                self._note_state(record.entity, record.line)
            elif kind == "structure":
                if (node := self._nodes.get(record.entity)) and isinstance(node.definition, NetworkNode):
                    self._changed_at = time
            elif kind == "property":
                self._note_property(record)
            else:
                self._write(record.line)
                if kind == CAUSE and b'"refused"' in record.line:
                    self._explain(json.loads(record.line))
        if self._is_due() and not self._simulation.has_slack:
            self._store(time)

    def on_idle(self) -> None:
        """A paced run draws one scene at a time, so that input from a device does not wait for them all."""
        if not self._is_due():
            return
        if self._simulation.pace and self._changed_at is None and len(self._undrawn) > 1:
            self._draw(next(iter(self._undrawn)))
        else:
            self._store(self._noted_at)

    def on_status(self, status: Status) -> None:
        if not status.state.has_ended:
            self.flush()

    def _is_due(self) -> bool:
        return self._noted_at >= self._store_at and (bool(self._undrawn) or self._changed_at is not None)

    def _note_state(self, entity: str, line: bytes) -> None:
        # It may be a new member, which the layout does not show yet.
        may_be_new = entity not in self._nodes and self._changed_at is not None
        if entity in self._drawable or (may_be_new and len(self._undrawn) < 4 * MAX_MEMBERS):
            self._undrawn[entity] = line

    def _note_property(self, record: Record) -> None:
        """The networks above the entities run in this process, so their large arrays are at hand."""
        node = self._nodes.get(record.entity)
        if b'"hash"' in record.line and isinstance(node, NetworkNode):
            measured = json.loads(record.line)["name"]
            for name, array in large_arrays(node.network.properties.get(measured), str(measured)):
                self._write(entry_line(self._simulation.time, ARRAY, node.path, **reduced(name, array)))

    def _explain(self, cause: dict[str, Any]) -> None:
        if "refused" in cause and cause.get("asked_by") == "hand":
            mode = "+".join(cause["refused"])
            log.warning(
                "%s is not held in %s at %.12g s: %s", cause["source"], mode, cause["time"], cause["reason"]
            )

    def present(self, since: int) -> tuple[list[bytes], int]:
        """The frames that are newer than the file and than this number, and the number of the last."""
        self._catch_up()
        frames = sorted(frame for frame in self._unstored.values() if frame[0] > since)
        return [line for _, line in frames], frames[-1][0] if frames else since

    def _catch_up(self) -> None:
        if self._file is None:
            return
        if not self._settings.record:  # then no record announces a change
            self._changed_at = self._simulation.time
        if self._changed_at is not None:
            self._lay_out(self._changed_at)
            self._changed_at = None
        for path in list(self._undrawn):
            self._draw(path)

    def _draw(self, path: str) -> None:
        state = self._undrawn.pop(path)
        if path in self._drawable:
            self._put("scene", path, self._artist.scene(self._nodes[path], state))

    def _lay_out(self, time: float) -> None:
        nodes, layout = layout_of(self._simulation.partition.root, self._simulation.census.mode)
        before, self._nodes = self._nodes, {node.path: node for node in nodes}
        self._drawable = {node.path for node in nodes if isinstance(node.model, Drawable)}
        if layout != self._layout:
            self._layout = layout
            self._put("layout", "/", entry_line(time, "layout", "/", **layout))
        for node in (node for node in nodes if before.get(node.path) is not node):
            if node.path in self._drawable:
                self._put("scenery", node.path, self._artist.scenery(node, time))
            if self._settings.fields and isinstance(node.definition, AtomicNode):
                fields = sampled_fields(node, final=True)
                self._put("built", node.path, entry_line(time, "built", node.path, fields=fields))

    def _put(self, kind: str, source: str, line: bytes | None) -> None:
        if line:
            self._unstored[kind, source] = (next(self._numbers), line)

    def _write(self, line: bytes) -> None:
        assert self._file
        self._file.write(line + b"\n")

    def _store(self, time: float) -> None:
        self._catch_up()
        if self._unstored:
            lines = b"\n".join(line for _, line in self._unstored.values())
            self._unstored.clear()
            self._write(lines)
            self.flush()
            self._spacing = 1 / min(_MOST_FRAMES, max(_FEWEST_FRAMES, _BYTES_OF_FRAMES // len(lines)))
        # Also if there was nothing: a layout that is cut short stays the same as the network grows.
        self._store_at = time * (1 + self._spacing)

    def flush(self) -> None:
        """A run that is going on, or is killed, has a report too."""
        if self._file:
            while self._steering:
                self._write(self._steering.popleft())
            self._file.flush()

    def on_end(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):  # the record's writer reports a full disk
                self._store(self._simulation.time)
                self.flush()
            self._file.close()
            self._file = None
