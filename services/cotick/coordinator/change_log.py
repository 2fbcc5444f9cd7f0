"""The public fields that expectations read, after each step of their entities.

They are kept beside the record, so that the digest does not depend on what a scenario expects.
"""

from pathlib import Path

from cotick.kernel.state import CHANGE
from cotick.runs.files import Appender
from cotick.runs.folder import RunFolder
from cotick.simulation.observers import Observer
from cotick_protocol.frames import Record


def changes_file(folder: RunFolder) -> Path:
    """It is needed only until the run has completed and has been judged."""
    return folder.recovery / "changes.jsonl"


def kept_changes_file(folder: RunFolder) -> Path:
    """Where it goes then, if the run keeps checkpoints: a branch from one is judged from time 0 too."""
    return folder.checkpoints / "changes.jsonl"


def put_changes_away(folder: RunFolder) -> None:
    if folder.kept_checkpoints() and changes_file(folder).exists():
        changes_file(folder).replace(kept_changes_file(folder))
    changes_file(folder).unlink(missing_ok=True)


class ChangeLog(Appender, Observer):
    kinds = frozenset({CHANGE})

    def on_records(self, records: list[Record]) -> None:
        self.write(b"".join([record.line + b"\n" for record in records]))
