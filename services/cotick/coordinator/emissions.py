"""What has left on a port, read back from the record. So a driver need not say beforehand what it wants."""

import json
import os
from pathlib import Path
from typing import Any, Final, NamedTuple

from cotick.coordinator.run_controller import RunController
from cotick.errors import ModelError, suggestion
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.outside import find
from cotick.model.base import ports_of
from cotick.model.ports import Output
from cotick.runs.view import lines_from
from cotick_protocol.codec import to_json

RECORD_BYTES: Final = 2**22  # that a driver in this process reads at a time


class Emissions(NamedTuple):
    events: list[tuple[float, Any]]  # each one's time and value
    cursor: int  # the bytes of the record that have been read
    is_all: bool


def emissions(controller: RunController, path: str, port: str, cursor: int, most_bytes: int) -> Emissions:
    """From about so many bytes of the record, after a cursor. Raises ModelError if there is no such port."""
    if not controller.manifest.record:
        raise ModelError("a port's output is read from the record, and this run keeps none")
    if not controller.is_closed:
        controller.recovery.record.flush()
    record = controller.folder.record_file
    if not cursor:
        try:
            _check_port(controller, path, port)
        except ModelError:
            if not has_emitted(record, path, port):  # its model may have left the run
                raise
    elif not _ends_a_line(record, cursor):
        raise ModelError(f"{cursor} is not the cursor of an earlier answer")
    return recorded_emissions(record, path, port, cursor, most_bytes)


def recorded_emissions(record: Path, path: str, port: str, cursor: int, most_bytes: int) -> Emissions:
    lines, mark = lines_from(record, cursor, most_bytes), _mark(path, port)
    found = (json.loads(line) for line in lines if mark in line)
    events = [
        (one["time"], one["value"]) for one in found if (one["source"], one.get("port")) == (path, port)
    ]
    read = sum(map(len, lines))
    return Emissions(events, cursor + read, read < most_bytes)


def has_emitted(record: Path, path: str, port: str) -> bool:
    mark = _mark(path, port)
    with record.open("rb") as lines:
        return any(mark in line for line in lines)


def _mark(path: str, port: str) -> bytes:
    return to_json({"kind": "event", "source": path, "port": port})[1:-1]


def _ends_a_line(record: Path, cursor: int) -> bool:
    with record.open("rb") as file:
        return cursor <= record.stat().st_size and os.pread(file.fileno(), 1, cursor - 1) == b"\n"


def _check_port(controller: RunController, path: str, port: str) -> None:
    node = find(controller.simulation.partition.root, path)
    if isinstance(node.definition, NetworkNode):
        raise ModelError(f"{path} is a network; name the member's port that the events come from")
    outputs = [
        name for name, one in ports_of(node.model).items() if isinstance(one, Output) and name != "y_res"
    ]
    if port not in outputs:
        raise ModelError(f"{path} has no output {port!r}; {suggestion(port, outputs)}")
