"""A completed run, as a Python program or a notebook has it."""

import html
import os
import shutil
import tempfile
import weakref
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Final

from cotick.runs.folder import RunFolder
from cotick.runs.record import read_records
from cotick.runs.tables import StoredRun

_REPORT_HEIGHT_PX: Final = 720


class Scratch:
    """A temporary folder that lasts as long as anything holds this."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="cotick-"))
        weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked process has a copy of its parent's objects
        shutil.rmtree(path, ignore_errors=True)


def _table(kind: str, meaning: str) -> Any:
    def table(result: "Result") -> Any:
        return result.table(kind)

    table.__doc__ = meaning
    return cached_property(table)


class Result:
    """A completed run. `summary` is what `cotick run --json` prints; the attributes are its main parts.

    It has the tables of `cotick.load`, as DataFrames if pandas is installed. A notebook shows its report.
    """

    summary: dict[str, Any]
    digest: str
    end_time: float
    state: dict[str, dict[str, Any]]
    properties: dict[str, Any]  # at the end; `table("property")` has them over time

    events = _table("event", "What has left the entities' ports.")
    messages = _table("message", "The messages that were delivered.")
    undeliverable = _table("undeliverable", "The messages that had no receiver.")
    resolutions = _table("resolution", "The switches.")
    states = _table("state", "The entities' modes and public states over time.")
    fields = _table("fields", "The models' fields over time, if the run had `record='fields'`.")
    structure = _table("structure", "The changes of members and connections.")
    devices = _table("device", "The frames to and from devices.")

    def __init__(self, summary: dict[str, Any], scratch: Scratch | None) -> None:
        self.summary = summary
        self.digest, self.end_time = summary["digest"], summary["end_time"]
        self.state, self.properties = summary["state"], summary["properties"]
        self._folder, self._scratch = RunFolder(Path(summary["out"])), scratch

    def table(
        self, kind: str, *, source: str | None = None, start: float = 0.0, end: float = float("inf")
    ) -> Any:
        """One kind of entry, from a source or its parts, between two times in seconds, both included."""
        rows = StoredRun(self._folder).table(kind, source=source, start=start, end=end)
        if not find_spec("pandas"):
            return rows
        return import_module("pandas").DataFrame(rows, columns=None if rows else ["time", "source"])

    def trace(self, kind: str | None = None) -> list[dict[str, Any]]:
        """The record, or its entries of one kind, as `cotick trace` prints them."""
        return [record for record in read_records(self._folder.record_file) if kind in (None, record["kind"])]

    def _repr_html_(self) -> str:
        """In a frame of its own, so that the report and the notebook cannot reach each other."""
        from cotick.monitor.page.report import report_of

        report = html.escape(report_of(self._folder).decode())
        style = f"width: 100%; height: {_REPORT_HEIGHT_PX}px; border: 0"
        return f'<iframe title="Report" sandbox="allow-scripts" style="{style}" srcdoc="{report}"></iframe>'

    def __repr__(self) -> str:
        return f"<Result at {self.end_time:g} s, digest {self.digest[:12]}>"
