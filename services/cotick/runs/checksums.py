"""How long a file of a run was, and its hash, at a checkpoint or at the run's end."""

import hashlib
import threading
from pathlib import Path
from typing import Final, NamedTuple

from cotick.runs.files import Appender

_BLOCK_BYTES: Final = 1024 * 1024
_WORTH_A_THREAD_BYTES: Final = 512 * 1024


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
    """Hashes as it writes, so that a checkpoint need not read the file again.

    Large data is hashed on another thread, since hashlib releases the GIL. Writing is never put off, so a
    kill loses nothing that was written, and a full disk raises at once.
    """

    def __init__(self, path: Path, length: int) -> None:
        super().__init__(path, length)
        self.path = path
        with path.open("rb") as file:
            self._hash = hashlib.file_digest(file, "sha256")
        self._hashing: threading.Thread | None = None

    def write(self, data: bytes) -> None:
        super().write(data)
        update = self.hashed().update
        if len(data) < _WORTH_A_THREAD_BYTES:
            update(data)
        else:
            thread = threading.Thread(target=update, args=(data,), name="cotick-hash")
            thread.start()
            self._hashing = thread

    def hashed(self) -> "hashlib._Hash":
        """The hash of all that has been written."""
        if self._hashing:
            self._hashing.join()
            self._hashing = None
        return self._hash

    def checksum(self) -> Checksum:
        return Checksum(self.length, self.hashed().hexdigest())


def checksums_of(*files: HashedAppender) -> dict[str, dict[str, int | str]]:
    """By name. A file that a full disk has cut short gets none: it is torn, as after a kill."""
    return {
        file.path.name: file.checksum()._asdict()
        for file in files
        if file.path.exists() and file.path.stat().st_size >= file.length
    }
