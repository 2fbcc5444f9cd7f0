"""How long a file of a run was, and its hash, at a checkpoint or at the run's end."""

import hashlib
from pathlib import Path
from typing import Final, NamedTuple

from cotick.runs.files import Appender

_BLOCK_BYTES: Final = 1024 * 1024


class Checksum(NamedTuple):
    length: int
    sha256: str

    def matches_start_of(self, path: Path) -> bool:
        found, left = hashlib.sha256(), self.length
        with path.open("rb") as file:
            while left > 0 and (block := file.read(min(left, _BLOCK_BYTES))):
                found.update(block)
                left -= len(block)
        return found.hexdigest() == self.sha256


class HashedAppender(Appender):
    """Hashes as it writes, so that a checkpoint need not read the file again."""

    def __init__(self, path: Path, length: int) -> None:
        super().__init__(path, length)
        self.path = path
        with path.open("rb") as file:
            self._hash = hashlib.file_digest(file, "sha256")

    def write(self, data: bytes) -> None:
        super().write(data)
        self._hash.update(data)

    def checksum(self) -> Checksum:
        return Checksum(self.length, self._hash.hexdigest())


def checksums_of(*files: HashedAppender) -> dict[str, dict[str, int | str]]:
    """By name. A file that a full disk has cut short gets none: it is torn, as after a kill."""
    return {
        file.path.name: file.checksum()._asdict()
        for file in files
        if file.path.exists() and file.path.stat().st_size >= file.length
    }
