"""Reads a city's files once, for every process and every later run.

What was read is kept in the user's cache folder, which is theirs alone, as Python's own is. An entry
counts only while the files' content and cotick's code are those that made it. Without a cache folder
each process reads for itself, with the same result.
"""

import fcntl
import gc
import hashlib
import os
import pickle
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Final

from cotick.extras import import_extra
from cotick.library.city.reading.files import Files, fingerprint

_KEPT_IN_MEMORY: Final = 2  # cities
_KEPT_ON_DISK: Final = 32  # entries
_WORTH_KEEPING_BYTES: Final = 100_000

_read: dict[Path, tuple[Files, tuple[tuple[int, int], ...]]] = {}


def files_of(file: Path, *, as_first_read: bool = False) -> Files:
    """A run that is under way asks for them `as_first_read`, so that an edit cannot reach it."""
    if as_first_read and (known := _read.get(file)):
        return known[0]
    known = _read.pop(file := file.absolute(), None)
    if not known or (not as_first_read and known[1] != _stamps(known[0])):
        with _without_collecting():
            files = _stored_or_read(file)
        known = files, _stamps(files)
    _read[file] = known
    for oldest in list(_read)[:-_KEPT_IN_MEMORY]:
        del _read[oldest]
    return known[0]


@cache
def code_version() -> str:
    return fingerprint(sorted(Path(__file__).parent.rglob("*.py")))


@contextmanager
def cache_entry(*key: str) -> Iterator[Path | None]:
    """The entry's file, which may not exist yet. Whoever else asks for it waits until this one is done."""
    name = hashlib.sha256(repr((code_version(), *key)).encode()).hexdigest()[:32]
    folder = import_extra("platformdirs").user_cache_path("cotick") / "cities"
    with ExitStack() as stack:
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            status = folder.stat()
            if is_private := status.st_uid == os.getuid() and not status.st_mode & 0o022:
                fcntl.flock(stack.enter_context((folder / f"{name}.lock").open("w")), fcntl.LOCK_EX)
                for lock in sorted(folder.glob("*.lock"), key=os.path.getmtime)[:-_KEPT_ON_DISK]:
                    lock.with_suffix("").unlink(missing_ok=True)
                    lock.unlink(missing_ok=True)
        except OSError:
            is_private = False
        yield folder / name if is_private else None


def keep(file: Path | None, content: bytes) -> bool:
    """Returns whether it could. Nobody ever sees a part of the content."""
    if file is None:
        return False
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        draft.write_bytes(content)
        draft.replace(file)
    except OSError:
        with suppress(OSError):
            draft.unlink()
        return False
    return True


def _stored_or_read(file: Path) -> Files:
    with cache_entry("files", str(file)) as entry:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            if (
                entry
                and fingerprint((stored := pickle.loads(entry.read_bytes())).names) == stored.fingerprint
            ):
                assert isinstance(stored, Files)
                return stored
        files = Files(file)
        if sum(size for _, size in _stamps(files)) > _WORTH_KEEPING_BYTES:
            keep(entry, pickle.dumps(files, pickle.HIGHEST_PROTOCOL))
        return files


def _stamps(files: Files) -> tuple[tuple[int, int], ...]:
    statuses = map(Path.stat, filter(Path.exists, files.names))
    return tuple((status.st_mtime_ns, status.st_size) for status in statuses)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Reading makes a great many objects and no garbage, so the collector would only triple its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # this makes them all old at once, so that no collection is due
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
