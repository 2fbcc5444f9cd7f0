"""A text file of any size, read from its start as often as it is wanted."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Self

from cotick.scenario.source import MEBIBYTE, Where

MOST_CHARACTERS_IN_A_LINE: Final = MEBIBYTE

_BLOCK_CHARACTERS: Final = 32_768
_UNDECODED: Final = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class TextFile:
    """One version of a file. It is open only while a block is read, so a run may have thousands."""

    path: Path
    version: tuple[int, int]

    @classmethod
    def at(cls, path: Path) -> Self:
        return cls(path, _version(path.stat()))

    def lines(self) -> Iterator[str]:
        position = count = 0
        while True:
            block, position = self._block(position)
            if not block:
                return
            for line in block:
                count += 1
                if "\0" in line or not (line.isascii() or not _UNDECODED.search(line)):
                    raise Where(str(self.path), count).error("this is not UTF-8 text; save the file as UTF-8")
                if len(line) > MOST_CHARACTERS_IN_A_LINE:
                    raise Where(str(self.path), count).error(
                        f"a line has at most {MOST_CHARACTERS_IN_A_LINE:,} characters"
                    )
                yield line

    def _block(self, position: int) -> tuple[list[str], int]:
        where = Where(str(self.path), None)
        try:
            with self.path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
                if _version(os.fstat(file.fileno())) != self.version:
                    raise where.error("the file has changed while the run was reading it")
                file.seek(position)
                block, size = [], 0
                while size < _BLOCK_CHARACTERS and (line := file.readline(MOST_CHARACTERS_IN_A_LINE + 1)):
                    block.append(line)
                    size += len(line)
                return block, file.tell()
        except OSError as error:
            raise where.error(f"cannot read the file: {error.strerror}") from None


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns
