"""The run folder. docs/reference/run-folder.md lists its files."""

import contextlib
import fcntl
import json
import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Final, Self

from pydantic import BaseModel, ValidationError

from cotick.dates import Calendar
from cotick.errors import InputError
from cotick.runs.files import framed, read_entries, replace_file
from cotick.working_folder import anchored
from cotick_protocol.frames import Settings
from cotick_protocol.time import LagPolicy

FORMAT: Final = 2  # format 2 only adds keys, files and kinds of input, so format 1 needs no conversion
DEFAULT_PARENT: Final = Path("runs")

_OWN_FILES: Final = ("summary.json", "broker.json", "record.jsonl", "view.jsonl", "inputs.bin", "run.json")
_RECOVERY_FILE: Final = re.compile(
    r"(checkpoint|checksums|journal-\d+|inputs\.bin|origin|reserve|status\.json)(\.new)?"
)
_KEPT_FILE: Final = re.compile(r"(\d+\.bin|changes\.jsonl)(\.new)?")
_MANIFEST_KEYS: Final = ("format", "id", "scenario", "fingerprint")  # other tools write a run.json too
_REPORT_MARK: Final = b'<span class="brand">cotick</span>'


class Parentage(BaseModel):
    """Of a branch: the run that it was forked from, when, and what was changed then."""

    folder: str
    id: str
    at_ns: int
    overrides: tuple[str, ...]
    seed: int | None


class Manifest(BaseModel):
    format: int = FORMAT
    id: str
    name: str
    scenario: str
    overrides: tuple[str, ...]
    until_ns: int | None
    seed: int
    record: bool
    state_period_ns: int
    max_microsteps: int
    fingerprint: dict[str, str]
    hash_seed: int | None = None  # None if it was random, or the run is older than this field
    fields: bool = False
    every_field: bool = False
    pace: float = 0.0  # simulated seconds to a second; 0 for as fast as it goes
    on_lag: LagPolicy = "catch-up"
    max_lag_s: float = 0.1
    placement: dict[str, str] | None = None  # None until the hosts have joined; empty for one process
    recorded: tuple[str, ...] = ()  # supplied entities that have no host, and repeat their recorded output
    broker: str | None = None  # its address, unless it was a private one
    start: str | None = None  # the date of time 0, in ISO 8601 with its offset
    zone: str | None = None  # where dates are shown, such as Europe/Berlin; None for the offset of `start`
    units: dict[str, dict[str, str]] = {}  # by path and output, for the models that existed at the start
    parent: Parentage | None = None

    @property
    def calendar(self) -> Calendar | None:
        return Calendar.restored(self.start, self.zone) if self.start else None

    @property
    def settings(self) -> Settings:
        return Settings(*(getattr(self, name) for name in Settings._fields))


class RunFolder:
    def __init__(self, path: Path) -> None:
        self._as_given = path
        self._absolute = path = anchored(path)
        self.manifest_file = path / "run.json"
        self.record_file = path / "record.jsonl"
        self.view_file = path / "view.jsonl"
        self.inputs_file = path / "inputs.bin"
        self.summary_file = path / "summary.json"
        self.report_file = path / "report.html"
        self.broker_file = path / "broker.json"
        self.checkpoints = path / "checkpoints"  # kept for branches
        self.recovery = path / "recovery"
        self.origin_file = self.recovery / "origin"  # the parent's checkpoint, at which a branch begins
        self.earlier_inputs_file = self.recovery / "inputs.bin"
        self.checksums_file = self.recovery / "checksums"
        self.status_file = self.recovery / "status.json"  # while it runs in one process, with no broker

    @property
    def path(self) -> Path:
        """The path as it was given. It is absolute if a model has changed the working folder."""
        return self._as_given if self._as_given.absolute() == self._absolute else self._absolute

    @classmethod
    def fresh(cls, name: str) -> Self:
        """A new folder under ./runs, named for the run and the time."""
        stem = f"{name[:50]}-{datetime.now():%Y%m%d-%H%M%S}"
        names = (stem if attempt == 1 else f"{stem}-{attempt}" for attempt in count(1))
        with _writable(DEFAULT_PARENT / stem):
            anchored(DEFAULT_PARENT).mkdir(exist_ok=True)
            while True:
                with contextlib.suppress(FileExistsError):
                    anchored(path := DEFAULT_PARENT / next(names)).mkdir()
                    return cls(path)

    @classmethod
    def existing(cls, path: Path) -> Self:
        folder = cls(path)
        folder.read_manifest()
        return folder

    @classmethod
    def the_running_one(cls, name: str | None) -> Self:
        """The only run in progress, in the working folder or under ./runs."""
        candidates = [cls(path) for path in (Path(), *sorted(DEFAULT_PARENT.glob("*")))]
        running = [
            folder
            for folder in candidates
            if folder.is_running() and name in (None, folder.read_manifest().name)
        ]
        if not running:
            raise InputError(
                f"no run is going on under ./{DEFAULT_PARENT}; give its folder, or --broker and --run"
            )
        if len(running) > 1:
            raise InputError(
                f"several runs are going on; give one: {', '.join(str(folder.path) for folder in running)}"
            )
        return running[0]

    def is_running(self) -> bool:
        """A run that was killed leaves its files behind, but not its lock."""
        return (self.broker_file.exists() or self.status_file.exists()) and self.is_in_use()

    def is_in_use(self) -> bool:
        """Whether a run holds the folder, as it does from its set-up until it has written its summary."""
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            return not _lock(descriptor, fcntl.LOCK_SH)  # shared, since others may be asking too
        finally:
            os.close(descriptor)

    def unfinished(self) -> bool:
        return self.manifest_file.exists() and (self.read_summary() or {}).get("status") != "completed"

    @contextlib.contextmanager
    def locked(self) -> Iterator[Self]:
        """Makes the folder if need be, and keeps any other run out of it. A kill releases it too."""
        with _writable(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.path, os.O_RDONLY)
        try:
            if not _lock(descriptor, fcntl.LOCK_EX):
                raise InputError(f"a run is going on in {self.path}; stop it, or choose another folder")
            yield self
        finally:
            os.close(descriptor)

    def make_room(self, *, overwrite: bool) -> None:
        """Replaces an earlier run only if asked. It never touches a file that no run wrote."""
        taken = [name for name in (*_OWN_FILES, self.recovery.name) if os.path.lexists(self.path / name)]
        if taken and not has_keys(self.manifest_file, _MANIFEST_KEYS):
            culprit = self.manifest_file if self.manifest_file.name in taken else self.path / taken[0]
            raise InputError(f"{culprit} was not written by a run; move it, or choose another --out")
        if taken and not overwrite:
            raise InputError(
                f"{self.path} holds an earlier run; choose another --out, or replace it with --force"
            )
        with _writable(self.path):
            self.discard_recovery()
            if taken:
                self._discard_checkpoints()
            if taken and self.report_file.is_file() and _REPORT_MARK in self.report_file.read_bytes():
                self.report_file.unlink()
            for name in _OWN_FILES:
                (self.path / name).unlink(missing_ok=True)

    def discard_recovery(self) -> None:
        for file in self._recovery_files():
            file.unlink()
        with contextlib.suppress(OSError):  # it is missing, or holds somebody else's files
            self.recovery.rmdir()

    def kept_checkpoints(self) -> dict[int, Path]:
        """By their times in nanoseconds, the earliest first."""
        files = (file for file in self.checkpoints.glob("*.bin") if _KEPT_FILE.fullmatch(file.name))
        return dict(sorted((int(file.stem), file) for file in files))

    def _discard_checkpoints(self) -> None:
        for file in self.checkpoints.glob("*"):
            if _KEPT_FILE.fullmatch(file.name):
                file.unlink()
        with contextlib.suppress(OSError):
            self.checkpoints.rmdir()

    def _recovery_files(self) -> set[Path]:
        return {file for file in self.recovery.glob("*") if _RECOVERY_FILE.fullmatch(file.name)}

    def queue_inputs(self, entries: Iterable[Any]) -> None:
        """The run will be given these before any other outside input."""
        with _writable(self.path):
            self.recovery.mkdir(exist_ok=True)
            replace_file(self.earlier_inputs_file, b"".join(map(framed, entries)))

    def rewind(self) -> None:
        """Takes the run back to its start, with the input that it has had. It is safe to repeat."""
        had, pending = (
            [entry for entry, _ in read_entries(file)]
            for file in (self.inputs_file, self.earlier_inputs_file)
        )
        self.queue_inputs(had + pending[len(had) :])
        self.checksums_file.unlink(missing_ok=True)  # first, since it must never outlive its checkpoint
        for file in self._recovery_files() - {self.earlier_inputs_file}:
            file.unlink()
        self._discard_checkpoints()

    def write_manifest(self, manifest: Manifest) -> None:
        with _writable(self.path):
            replace_file(self.manifest_file, manifest.model_dump_json(indent=2).encode() + b"\n")

    def read_manifest(self) -> Manifest:
        if not self.manifest_file.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no {self.manifest_file.name}")
        stored = read_json(self.manifest_file)
        if stored.get("format") not in range(1, FORMAT + 1):
            raise InputError(
                f"{self.path} has format {stored.get('format')}; this cotick reads up to format {FORMAT}"
            )
        try:
            return Manifest.model_validate(stored | {"format": FORMAT})  # as a resumed run stores it
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{self.manifest_file} is damaged: {first['loc']}: {first['msg']}") from None

    def write_summary(self, summary: dict[str, Any]) -> None:
        replace_file(self.summary_file, summary_text(summary).encode())

    def read_summary(self) -> dict[str, Any] | None:
        return read_json(self.summary_file) if self.summary_file.exists() else None


def _lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def summary_text(summary: dict[str, Any]) -> str:
    return json.dumps(summary, ensure_ascii=False, indent=2) + "\n"


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is damaged: it holds no JSON object")
    return content


def has_keys(path: Path, keys: Iterable[str]) -> bool:
    """Whether it is a JSON file with these keys, which tells one of ours from another of the same name."""
    try:
        return read_json(path).keys() >= set(keys)
    except InputError:
        return False


@contextlib.contextmanager
def _writable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot make the run folder {path}: {error.strerror}") from None
