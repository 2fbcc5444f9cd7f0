"""The user's own files, and where they lie in the image."""

import logging
import os
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Final

from cotick import version
from cotick.errors import InputError
from cotick.launch.deploy.confidential import may_hold_password, refuse_secret, secret_in
from cotick.launch.deploy.output import IMAGE_FOLDER, is_deployment
from cotick.scenario import Scenario, examples
from cotick.scenario.classes import split_reference
from cotick.scenario.shipped import SCENARIO_FILE
from cotick.scenario.source import MEBIBYTE, Where, is_file

log = logging.getLogger(__name__)

HOME: Final = PurePosixPath("/scenario")
MOST_BYTES: Final = 1024 * MEBIBYTE
MOST_FILES: Final = 20_000

_LEFT_OUT: Final = (".*", "__pycache__", "*.key")
_PACKAGE: Final = Path(version.__file__).resolve().parent
_SITES: Final = [Path(sysconfig.get_path(name)).resolve() for name in ("purelib", "platlib")]


class Project:
    """The scenario's folder, and whatever else it names, keep their places relative to each other."""

    def __init__(
        self,
        scenario: Scenario,
        out: Path,
        included: Sequence[Path] = (),
        excluded: Sequence[str] = (),
        *,
        broker_login: bool = False,
    ) -> None:
        self._out, self._excluded = out.resolve(), (*_LEFT_OUT, *excluded)
        foreign = [file for file in scenario.files if not file.is_relative_to(_PACKAGE)]
        self.named = [file for file in foreign if not any(map(file.is_relative_to, _SITES))]
        installed_as, main_file, suffix = _origin(scenario, self.named)
        tops = [*([main_file.parent] if main_file else []), *map(_existing, included)]
        self._check_out(tops)
        asked_for = {*self.named, *([main_file] if main_file else []), *filter(Path.is_file, tops)}
        for file in sorted(asked_for):
            refuse_secret(file)
        login_in_use = broker_login or any(device.login for device in scenario.devices.values())
        logins = {
            Path(device.login[key]).resolve()
            for device in scenario.devices.values()
            for key in device.login.keys() & {"password_file", "cert_file", "key_file"}
        }
        for file in sorted(asked_for & logins):
            raise InputError(f"{file} is a device's login, which is never copied into an image")
        found = sorted(file for file in set(self._gathered(tops)) - asked_for if file.resolve() not in logins)
        own = {*asked_for, *_without_secrets(found, login_in_use=login_in_use)}
        self._root = Path(os.path.commonpath([file.parent for file in own] or [Path.cwd()]))
        self.files = {self._place(file): file for file in sorted(own)}
        self.reference = f"{self._place(main_file)}{suffix}" if main_file else installed_as
        self.overrides = [self._moved(override) for override in scenario.overrides]
        self.folder = self._place(main_file.parent) if main_file else HOME
        # A model that opens a file by a relative name finds it as it does here.
        here = Path.cwd()
        stays = here.is_relative_to(self._root) and any(file.is_relative_to(here) for file in own)
        self.working_folder = self._place(here) if stays else self.folder
        self.has_requirements = self.folder / "requirements.txt" in self.files
        if len(foreign) > len(self.named) and not self.has_requirements:
            log.warning("the scenario names installed models; list their packages in a requirements.txt")
        if main_file and main_file.suffix in (".yaml", ".yml"):
            _check_relative(main_file, self.named)

    def _place(self, path: Path) -> PurePosixPath:
        return HOME / path.relative_to(self._root)

    def _moved(self, override: str) -> str:
        if str(self._root) in override:
            for file in sorted(self.files.values(), key=lambda file: -len(str(file))):
                override = override.replace(str(file), str(self._place(file)))
        return override

    def _check_out(self, tops: Sequence[Path]) -> None:
        """The next deployment would otherwise copy this one into its image, or delete what it copies."""
        within = any(path.is_relative_to(self._out / IMAGE_FOLDER) for path in (*tops, *self.named))
        if within or self._out in tops:
            raise InputError(f"{self._out} holds the scenario; give the deployment a folder of its own")

    def _gathered(self, tops: Sequence[Path]) -> Iterator[Path]:
        count = size_bytes = 0
        for top in tops:
            for file in self._walk(top) if top.is_dir() else [top]:
                count, size_bytes = count + 1, size_bytes + file.stat().st_size
                if count > MOST_FILES or size_bytes > MOST_BYTES:
                    raise InputError(
                        f"{top} is too much for an image: over {MOST_FILES} files or "
                        f"{MOST_BYTES // MEBIBYTE} MiB; give the scenario a folder of its own, "
                        "or leave things out with --exclude"
                    )
                yield file

    def _walk(self, folder: Path, above: Sequence[Path] = ()) -> Iterator[Path]:
        """Links are followed, since what they point to is not in the image; but not back up."""
        real = folder.resolve()
        if any(seen.is_relative_to(real) for seen in above):
            return
        try:
            paths = [path for path in folder.iterdir() if not any(map(path.match, self._excluded))]
        except OSError as error:
            raise InputError(f"cannot read {folder}: {error.strerror}; leave it out with --exclude") from None
        except ValueError as error:
            raise InputError(f"--exclude: {error}") from None
        for path in paths:
            if path.is_file():
                yield path
            elif path.is_dir() and not self._is_made(path):
                yield from self._walk(path, [*above, real])

    def _is_made(self, folder: Path) -> bool:
        """A virtual environment, a run folder or a deployment."""
        signs = any(is_file(folder / name) for name in ("pyvenv.cfg", "record.jsonl"))
        return signs or folder == self._out or is_deployment(folder)


def _without_secrets(files: Iterable[Path], *, login_in_use: bool) -> Iterator[Path]:
    for file in files:
        if secret := secret_in(file):
            log.warning("%s holds %s, and is left out of the image", file, secret)
        elif may_hold_password(file, login_in_use=login_in_use):
            log.warning("%s may hold a password, and is left out of the image; if not, --include it", file)
        else:
            yield file


def _origin(scenario: Scenario, named: Sequence[Path]) -> tuple[str, Path | None, str]:
    """The name by which an installed scenario is known; or else its file, and `:Class` if it has one."""
    reference = scenario.reference
    source = reference if is_file(Path(reference)) else split_reference(reference)[0]
    file = Path(source)
    if not file.is_absolute():
        for module in (path for path in named if source.replace(".", "/") in str(path)):
            raise InputError(f"{source} is not in site-packages; name its file instead: {module}")
        return reference, None, ""
    # A program in another language needs its folder, with whatever has been installed there.
    if not scenario.commands:
        for name, _, folder in examples().values():
            if file == folder / SCENARIO_FILE:
                return name, None, ""
    return "", file, reference.removeprefix(source)


def _existing(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"--include: there is no {path}")
    return path.resolve()


def _check_relative(scenario_file: Path, named: Sequence[Path]) -> None:
    text = scenario_file.read_text(encoding="utf-8")
    for file in (file for file in named if str(file) in text):
        for number, line in enumerate(text.splitlines(), start=1):
            before, found, _ = line.partition(str(file))
            if found and not before.endswith(".") and "#" not in before:
                raise Where(str(scenario_file), number).error(
                    f"{file} will lie elsewhere in the image; "
                    f"write it as {os.path.relpath(file, scenario_file.parent)}"
                )
