"""`cotick report`: the page over a stored run. It reads the folder alone, and runs no model code."""

from pathlib import Path
from typing import Any, Final

from cotick.errors import InputError
from cotick.monitor.page.document import document
from cotick.monitor.page.history import History
from cotick.runs.compare import final_differences, parent_of
from cotick.runs.damage import check_files
from cotick.runs.files import replace_file
from cotick.runs.folder import RunFolder
from cotick.runs.record import read_checked
from cotick_protocol.codec import to_json
from cotick_protocol.time import to_seconds

_FINAL_STATE_BYTES: Final = 512 * 1024
_MOST_DIFFERENCES: Final = 50
_LONGEST_VALUE: Final = 80


def report_of(folder: RunFolder) -> bytes:
    history = _history_of(folder)
    facts = {"summary": summary_of(folder, history), "settings": settings_of(folder)}
    return document(folder.read_manifest().name, history.as_json(0, **facts, parent=_parent(folder, history)))


def _history_of(folder: RunFolder) -> History:
    history = History()
    check_files(folder)
    for path in (folder.view_file, folder.record_file):
        for line, entry in read_checked(path):
            history.add(line, entry)
    return history


def _parent(branch: RunFolder, history: History) -> dict[str, Any] | None:
    """What a branch was forked from. If the parent is still there, also where the two differ."""
    if not (origin := branch.read_manifest().parent):
        return None
    seed = None if origin.seed is None else str(origin.seed)
    facts: dict[str, Any] = {"folder": Path(origin.folder).name, "at": to_seconds(origin.at_ns), "seed": seed}
    facts |= {"overrides": origin.overrides}
    if not (parent := parent_of(branch)):
        return facts
    theirs, own = _history_of(parent), {_name_of(one): one for one in history.series()}
    differences = final_differences(parent, branch)
    return facts | {
        "end": theirs.end_s,
        "series": [one for one in theirs.series() if own.get(_name_of(one), one) != one],
        "differences": [(name, *map(_short, values)) for name, *values in differences[:_MOST_DIFFERENCES]],
        "difference_count": len(differences),
    }


def _name_of(series: dict[str, Any]) -> tuple[str, str, str]:
    return series["kind"], series["source"], series["name"]


def _short(value: Any) -> Any:
    return value if len(str(value)) <= _LONGEST_VALUE else f"{to_json(value).decode()[:_LONGEST_VALUE]}…"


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
