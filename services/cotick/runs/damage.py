"""Whether a run's record and input log are as the run wrote them.

The summary has their checksums, and so has the last checkpoint. What no checksum covers, such as the
end of a killed run or a folder that has none, is checked entry by entry. Its last entry may be torn.
"""

from collections import deque
from pathlib import Path
from typing import Any

from cotick.errors import InputError
from cotick.runs.checksums import Checksum
from cotick.runs.files import read_entries
from cotick.runs.folder import RunFolder, read_json
from cotick.runs.record import read_checked


def check_files(folder: RunFolder) -> None:
    check_record(folder)
    check_inputs(folder)


def check_record(folder: RunFolder) -> None:
    path = folder.record_file
    if not _is_proven_whole(folder, path):
        whole_bytes = sum(len(line) for line, _ in read_checked(path))
        _check_end(folder, path, whole_bytes)


def check_inputs(folder: RunFolder) -> None:
    path = folder.inputs_file
    if not _is_proven_whole(folder, path):
        _check_end(folder, path, max((end for _, end in read_entries(path)), default=0))


def check_resumable(folder: RunFolder) -> None:
    """Only what precedes the checkpoint counts, since a resumed run writes the rest again."""
    for path in (folder.record_file, folder.inputs_file):
        if checksum := _at_checkpoint(folder, path):
            _check_start(folder, path, checksum)


def check_taken_up(folder: RunFolder, record_length: int, inputs_length: int) -> None:
    """A kill can leave a checkpoint without checksums. Both files must then be whole up to these lengths."""
    if folder.checksums_file.exists() or not (record_length or inputs_length):
        return
    lines, end = read_checked(folder.record_file), 0
    while end < record_length and (line := next(lines, None)):
        end += len(line[0])
    if end != record_length:
        raise damaged(folder, folder.record_file, "it is not as long as at the last checkpoint")
    if inputs_length and inputs_length not in (end for _, end in read_entries(folder.inputs_file)):
        raise damaged(folder, folder.inputs_file, "it is not as long as at the last checkpoint")


def damaged(folder: RunFolder, path: Path, reason: str) -> InputError:
    remedy = "restore it from a copy"
    if path == folder.record_file:
        remedy += f", or delete it and make the run again with `cotick replay {folder.path}`"
    return InputError(f"{path} is damaged: {reason}; {remedy}")


def _is_proven_whole(folder: RunFolder, path: Path) -> bool:
    summary = folder.read_summary() or {}
    at_end = _listed(summary.get("checksums", {}), path, folder.summary_file)
    if not (checksum := at_end or _at_checkpoint(folder, path)):
        if summary and not path.exists():
            raise damaged(folder, path, "it is missing")
        return False
    _check_start(folder, path, checksum)
    if at_end and _size(path) > checksum.length:
        raise damaged(folder, path, f"it has {_size(path):,} bytes, and the run wrote {checksum.length:,}")
    return _size(path) == checksum.length


def _check_start(folder: RunFolder, path: Path, checksum: Checksum) -> None:
    if not checksum.length or (path.exists() and checksum.matches_start_of(path)):
        return
    if path == folder.record_file:
        deque(read_checked(path), maxlen=0)  # names the line, if one cannot be read
    if _size(path) < checksum.length:
        found = f"it has {_size(path):,} bytes" if path.exists() else "it is missing"
        raise damaged(folder, path, f"{found}, and the run wrote {checksum.length:,} bytes")
    raise damaged(folder, path, "its checksum is not the one that the run stored")


def _check_end(folder: RunFolder, path: Path, whole_bytes: int) -> None:
    if _size(path) > whole_bytes and _was_closed(folder):
        raise damaged(folder, path, "its last entry is cut short, although the run was not killed")


def _was_closed(folder: RunFolder) -> bool:
    summary = folder.read_summary() or {}
    if "checksums" in summary:  # the run was still going on when its file was read
        return False
    # A run that was rewound writes its files again.
    return summary.get("status") in ("completed", "interrupted") and not folder.earlier_inputs_file.exists()


def _at_checkpoint(folder: RunFolder, path: Path) -> Checksum | None:
    file = folder.checksums_file
    return _listed(read_json(file), path, file) if file.exists() else None


def _listed(checksums: Any, path: Path, source: Path) -> Checksum | None:
    if isinstance(checksums, dict):
        match checksums.get(path.name):
            case None:
                return None
            case {"length": int(length), "sha256": str(sha256)}:
                return Checksum(length, sha256)
    raise InputError(f"{source} is damaged: its checksum of {path.name} cannot be read")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
