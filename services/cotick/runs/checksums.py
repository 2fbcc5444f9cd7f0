"""How long a file of a run was, and its hash, at a checkpoint or at the run's end."""

import hashlib
import queue
import threading
from pathlib import Path
from typing import Final, NamedTuple

from cotick.runs.files import Appender

_BLOCK_BYTES: Final = 1024 * 1024
_WORTH_A_THREAD_BYTES: Final = 512 * 1024
_MOST_UNHASHED_WRITES: Final = 16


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
        self._unhashed = queue.Queue[bytes | None](_MOST_UNHASHED_WRITES)
        self._hasher: threading.Thread | None = None  # an executor would refuse work once `main` has returned

    def write(self, data: bytes) -> None:
        super().write(data)
        if len(data) < _WORTH_A_THREAD_BYTES and not self._unhashed.unfinished_tasks:
            self._hash.update(data)
            return
        if not self._hasher:
            hasher = threading.Thread(target=self._hash_until_closed, name="cotick-hash", daemon=True)
            hasher.start()
            self._hasher = hasher
        self._unhashed.put(data)

    def _hash_until_closed(self) -> None:
        while (data := self._unhashed.get()) is not None:
            self._hash.update(data)
            self._unhashed.task_done()
        self._unhashed.task_done()

    def hashed(self) -> "hashlib._Hash":
        """The hash of all that has been written."""
        self._unhashed.join()
        return self._hash

    def close(self) -> None:
        if self._hasher:
            self._unhashed.put(None)
            self._hasher.join()
            self._hasher = None
        super().close()

    def checksum(self) -> Checksum:
        return Checksum(self.length, self.hashed().hexdigest())


def checksums_of(*files: HashedAppender) -> dict[str, dict[str, int | str]]:
    """By file name. A file that a full disk has cut short gets no checksum, as after a kill."""
    return {
        file.path.name: file.checksum()._asdict()
        for file in files
        if file.path.exists() and file.path.stat().st_size >= file.length
    }
