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
    manifest, history = folder.read_manifest(), History()
    check_files(folder)
    latest: dict[tuple[str, str], float] = {}
    for line, entry in read_checked(folder.view_file):
        series = entry["kind"], entry["source"]
        if entry["time"] >= latest.get(series, 0.0):  # a resumed run goes over some of its time again
            latest[series] = entry["time"]
            history.add(line, entry)
    end_s = max(latest.values(), default=0.0)
    for line, entry in read_checked(folder.record_file):
        history.add(line, entry)
        end_s = max(end_s, entry["time"])
    summary = {"status": "unfinished", "end_time": end_s, **(folder.read_summary() or {})}
    summary["state"] = _final_states(summary.get("state", {}))
    settings = {
        "run": manifest.name,
        "scenario": "/".join(Path(manifest.scenario).parts[-2:]),
        "overrides": manifest.overrides,
        "seed": str(manifest.seed),  # a browser's numbers have 53 bits
        "record": manifest.record,
        "until": None if manifest.until_ns is None else to_seconds(manifest.until_ns),
        "fingerprint": manifest.fingerprint,
    }
    return document(manifest.name, history.as_json(0, summary=summary, settings=settings))


def write_report(folder: RunFolder, out: Path) -> None:
    if out.suffix.lower() not in (".html", ".htm"):  # nor can it then replace a file of the run
        raise InputError(f"a report is a file whose name ends in .html; not {out}")
    report = report_of(folder)
    try:
        replace_file(out, report)
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}; choose another --out") from None


def _final_states(states: dict[str, Any]) -> dict[str, Any]:
    """The final fields, as far as there is room. They are all that is known of a bare atomic."""
    kept, room = {}, _FINAL_STATE_BYTES
    for path, fields in states.items():
        if (size := len(path) + len(str(fields))) <= room:
            kept[path], room = fields, room - size
    return kept
