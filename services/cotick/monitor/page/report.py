"""`cotick report`: the page over a stored run. It reads the folder alone, and runs no model code."""

from pathlib import Path
from typing import Any, Final

from cotick.errors import InputError
from cotick.monitor.page.document import document
from cotick.monitor.page.history import History
from cotick.runs.damage import check_files
from cotick.runs.files import replace_file
from cotick.runs.folder import RunFolder
from cotick.runs.record import read_checked
from cotick_protocol.time import to_seconds

_FINAL_STATE_BYTES: Final = 512 * 1024


def report_of(folder: RunFolder) -> bytes:
    name, history = folder.read_manifest().name, History()
    check_files(folder)
    for path in (folder.view_file, folder.record_file):
        for line, entry in read_checked(path):
            history.add(line, entry)
    return document(
        name, history.as_json(0, summary=summary_of(folder, history), settings=settings_of(folder))
    )


def summary_of(folder: RunFolder, history: History) -> dict[str, Any]:
    summary = {"status": "unfinished", "end_time": history.end_s, **(folder.read_summary() or {})}
    return summary | {"state": _final_states(summary.get("state", {}))}


def settings_of(folder: RunFolder) -> dict[str, Any]:
    manifest = folder.read_manifest()
    return {
        "id": manifest.id,
        "run": manifest.name,
        "folder": folder.path.name,
        "scenario": "/".join(Path(manifest.scenario).parts[-2:]),
        "overrides": manifest.overrides,
        "seed": str(manifest.seed),  # a browser's numbers have 53 bits
        "record": manifest.record,
        "until": None if manifest.until_ns is None else to_seconds(manifest.until_ns),
        "fingerprint": manifest.fingerprint,
    }


def write_report(folder: RunFolder, out: Path) -> None:
    if out.suffix.lower() not in (".html", ".htm"):  # this also protects the run's own files
        raise InputError(f"a report is a file whose name ends in .html; not {out}")
    report = report_of(folder)
    try:
        replace_file(out, report)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}; choose another --out") from None


def _final_states(states: dict[str, Any]) -> dict[str, Any]:
    """The final fields, as far as there is room."""
    kept, room = {}, _FINAL_STATE_BYTES
    for path, fields in states.items():
        if (size := len(path) + len(str(fields))) <= room:
            kept[path], room = fields, room - size
    return kept
