"""Places in the user's files, so that every error can begin with `FILE:LINE:`."""

import codecs
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final, NamedTuple

from cotick.audit.ambient import OWN_CODE, is_installed
from cotick.errors import InputError, ModelError, suggestion

MEBIBYTE: Final = 2**20

_NOT_A_MODEL: Final = (
    "<",
    *(f"{OWN_CODE}{name}{os.sep}" for name in ("kernel", "model", "probes", "scenario", "library", "values")),
)


class Where(NamedTuple):
    file: str
    line: int | None = 1  # None for what has no lines, such as a `--set`

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"

    def error(self, reason: str) -> InputError:
        return InputError(f"{self}: {reason}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turns a ModelError within the block into an InputError at this line."""
        try:
            yield
        except ModelError as error:
            raise self.error(str(error)) from None


def modellers_line(error: BaseException) -> Where | None:
    """The innermost line of a traceback in the modeller's code, or else in an installed model's."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [Where(frame.filename, frame.lineno) for frame in reversed(frames)]
    lines = [line for line in lines if not line.file.startswith(_NOT_A_MODEL)]
    return min(lines, key=lambda line: is_installed(line.file), default=None)


def is_file(path: Path) -> bool:
    """Unlike `Path.is_file`, this does not raise for a text that is too long to be a name."""
    return os.path.isfile(path)  # noqa: PTH113


def existing_file(path: Path, where: Where) -> Path:
    """The file's one absolute path."""
    try:
        if path.is_file():
            return path.resolve()
        if path.is_dir():
            raise where.error(f"{path} is a folder, not a file")
        if path.exists():
            raise where.error(f"{path} is not a regular file, which every process of a run could read")
    except OSError as error:
        raise where.error(f"cannot read {path!s:.200}: {error.strerror}") from None
    alike = files_like(path)
    raise where.error(f"there is no file {path}" + (f"; {suggestion(path.name, alike)}" if alike else ""))


def files_like(path: Path) -> list[str]:
    """Suggestions for a mistyped name: the files in its folder with the same suffix or stem."""
    with suppress(OSError, ValueError):
        others = sorted(other for other in path.parent.iterdir() if other.suffix)
        return [other.name for other in others if other.suffix == path.suffix or other.stem == path.stem]
    return []


def read_text(path: Path, where: Where, max_bytes: int) -> str:
    """A UTF-8 file's text, without a byte-order mark. `where` is the line that names the file."""
    try:
        with existing_file(path, where).open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise where.error(f"cannot read {path}: {error.strerror}") from None
    if len(data) > max_bytes:
        raise where.error(f"{path} is larger than the limit of {max_bytes // MEBIBYTE} MiB")
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        text = data.decode()
        offset = data.find(b"\0")  # UTF-16 without a byte-order mark decodes, but to nonsense
    except UnicodeDecodeError as error:
        text, offset = "", error.start
    if offset >= 0:
        line = Where(str(path), data.count(b"\n", 0, offset) + 1)
        raise line.error(f"this is not UTF-8 text (byte {data[offset]:#04x}); save the file as UTF-8")
    return text
