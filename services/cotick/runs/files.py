"""Two ways of writing that a kill cannot corrupt: replacing a whole file, and appending checked entries."""

import contextlib
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, Final

import msgpack

from cotick.errors import InputError
from cotick_protocol.codec import pack, pack_frame, unpack

_HEADER: Final = struct.Struct(">II")  # length, CRC-32
_WORTH_A_SECOND_WRITE_BYTES: Final = 64 * 1024


def replace_file(path: Path, content: bytes, mode: int = 0o666) -> None:
    draft = path.with_name(path.name + ".new")
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def framed(entry: Any) -> bytes:
    packed = pack(entry)
    return _HEADER.pack(len(packed), zlib.crc32(packed)) + packed


def read_entries(path: Path, remedy: str = "restore it from a copy") -> Iterator[tuple[Any, int]]:
    """Each whole entry, and where it ends. A torn last entry was never committed."""
    if not path.exists():
        return
    with path.open("rb") as file:
        while len(header := file.read(_HEADER.size)) == _HEADER.size:
            length, checksum = _HEADER.unpack(header)
            start = file.tell()
            packed = file.read(min(length, os.fstat(file.fileno()).st_size - start))
            if 0 < length == len(packed) and zlib.crc32(packed) == checksum:
                yield unpack(packed), file.tell()
            elif _is_torn(length, packed, file):
                return
            else:
                raise InputError(
                    f"{path} is damaged: the entry at byte {start - _HEADER.size:,} fails its check; {remedy}"
                )


def _is_torn(length: int, packed: bytes, rest: BinaryIO) -> bool:
    """A kill leaves the start of an entry. A power cut may leave zeros in place of the file's end."""
    if len(packed) < length:
        return not _begins_with_a_value(packed.rstrip(b"\0"))  # if it does, the length is what is wrong
    return not any(packed[-1:]) and not rest.read().strip(b"\0")


def _begins_with_a_value(packed: bytes) -> bool:
    unpacker = msgpack.Unpacker(max_buffer_size=0)
    unpacker.feed(packed)
    try:
        unpacker.skip()
    except (msgpack.OutOfData, ValueError):
        return False
    return True


class Appender:
    """A file that is only ever added to, from a length that is known to be good."""

    def __init__(self, path: Path, length: int) -> None:
        if length > (path.stat().st_size if path.exists() else 0):
            raise InputError(
                f"{path} is shorter than at the last checkpoint; `cotick replay` can make it again"
            )
        self._file = path.open("ab")
        self._file.truncate(length)
        self.length = length

    def write(self, data: bytes) -> None:
        self._file.write(data)
        self.length += len(data)

    def write_entry(self, entry: Any) -> None:
        """What `framed` gives, with one copy of a large entry rather than three. It must be plain data."""
        packed = pack_frame(entry)
        header = _HEADER.pack(len(packed), zlib.crc32(packed))
        if len(packed) < _WORTH_A_SECOND_WRITE_BYTES:
            self.write(header + packed)
        else:
            self.write(header)
            self.write(packed)

    def flush(self) -> None:
        """Afterwards, the entries survive a crash of this process."""
        self._file.flush()

    def sync(self) -> None:
        """Afterwards, the entries survive a power loss."""
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        """Call `sync` first if the last bytes matter. If the disk is full, recovery writes them again."""
        with contextlib.suppress(OSError):
            self._file.close()
