"""An FMU's zip file: the checks before it is unpacked, and the folder that it is unpacked to."""

import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from cotick import ModelError
from cotick.native import scratch_folder

DESCRIPTION: Final = "modelDescription.xml"

_PREFIX: Final = "cotick-fmu-"
_MIB: Final = 2**20
_MOST_FILES: Final = 100_000
_MOST_BYTES: Final = 4096 * _MIB
_MOST_DESCRIPTION_BYTES: Final = 128 * _MIB
_MOST_GROWTH: Final = 200  # the ratio of unpacked to packed size; a zip bomb reaches 1,000
_HARMLESS_BYTES: Final = 16 * _MIB  # up to this size, any ratio is allowed


class Archive:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._shared: Unpacked | None = None

    def contents(self) -> tuple[list[str], bytes]:
        """The names of its files, and its description."""
        with self._opened() as archive:
            members = {member.filename: member for member in archive.infolist()}
            if DESCRIPTION not in members:
                nested = next((name for name in members if name.endswith(f"/{DESCRIPTION}")), None)
                hint = f", only {nested!r:.80}; zip the folder's contents, not the folder" if nested else ""
                raise self.refusal(f"is not an FMU: it has no {DESCRIPTION}{hint}")
            if members[DESCRIPTION].file_size > _MOST_DESCRIPTION_BYTES:
                raise self.refusal(f"has a {DESCRIPTION} of over {_MOST_DESCRIPTION_BYTES // _MIB} MiB")
            with archive.open(members[DESCRIPTION]) as description:
                return list(members), description.read(members[DESCRIPTION].file_size)

    def unpack(self, *, private: bool) -> "Unpacked":
        """Instances share one folder. A private folder gives a separate library, with its own globals."""
        if not private and self._shared and self._shared.users:
            self._shared.users += 1
            return self._shared
        unpacked = Unpacked()
        try:
            with self._opened() as archive:
                archive.extractall(unpacked.path, archive.infolist())
            # A zip file's modes are lost, and some FMUs start programs of their own.
            for file in unpacked.path.rglob("*"):
                file.chmod(0o700)
        except BaseException:
            unpacked.release()
            raise
        if not private:
            self._shared = unpacked
        return unpacked

    def refusal(self, cause: str) -> ModelError:
        return ModelError(f"{self.path.name} {cause}")

    @contextmanager
    def _opened(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self.path) as archive:
                for member in archive.infolist():  # as some Windows tools write them
                    member.filename = member.filename.replace("\\", "/").removeprefix("./") or "./"
                self._check(archive.infolist())
                yield archive
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise self.refusal(f"is not a zip file, or is a damaged one: {error}") from None
        except OSError as error:
            raise self.refusal(f"cannot be unpacked: {error.strerror}") from None

    def _check(self, members: list[zipfile.ZipInfo]) -> None:
        """The declared sizes can be trusted, because zipfile never unpacks more than a member declares."""
        if len(members) > _MOST_FILES:
            raise self.refusal(f"has over {_MOST_FILES:,} files")
        size, packed = sum(member.file_size for member in members), self.path.stat().st_size
        if size > min(_MOST_BYTES, max(_HARMLESS_BYTES, _MOST_GROWTH * packed)):
            raise self.refusal(
                f"would unpack from {packed:,} to {size:,} bytes; "
                f"the limits are {_MOST_GROWTH} times as much, and {_MOST_BYTES // _MIB:,} MiB"
            )
        for member in members:
            name = member.filename
            if name.startswith("/") or name[1:2] == ":" or ".." in name.split("/"):
                raise self.refusal(f"has a file outside its own folder: {name!r:.80}")
            if member.flag_bits & 1:
                raise self.refusal("is locked with a password")
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise self.refusal(f"packs {name!r:.80} by another method than deflate, which FMI requires")


class Unpacked:
    """A folder that lasts as long as an instance uses it."""

    def __init__(self) -> None:
        self._folder = scratch_folder(_PREFIX)
        self.path = Path(self._folder.name).absolute()
        self.users = 1

    def forget_others_modules(self) -> None:
        """Removes other FMUs' Python modules, so that two files called model.py do not collide."""
        for name, module in sys.modules.copy().items():
            file = str(getattr(module, "__dict__", {}).get("__file__"))
            if _PREFIX in file and self.path.name not in file:
                del sys.modules[name]

    def release(self) -> None:
        self.users -= 1
        if not self.users:
            sys.path[:] = [entry for entry in sys.path if self.path.name not in str(entry)]
            self._folder.cleanup()
