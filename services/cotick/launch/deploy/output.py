"""A deployment's files: YAML that every reader takes the same way, and the folder that it goes in."""

import contextlib
import io
import os
import re
import shutil
from pathlib import Path
from typing import Any, Final, TypeAlias

from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import RoundTripRepresenter

from cotick.errors import InputError

# By relative path: the content, or the file to copy.
Files: TypeAlias = dict[str, bytes | Path]

IMAGE_FOLDER: Final = "image"

_LIST_FILE: Final = "cotick-files.txt"
_LIST_HEADER: Final = b"# Written by `cotick deploy`: the files that --force may replace.\n"
_PLATFORM_FILES: Final = {
    "compose": ["compose.yaml"],
    "kubernetes": ["run.yaml", "results.yaml", "fetch/pod.yaml"],
}

# Kubernetes reads YAML 1.1, in which `no` and `1:30` are not text.
_PLAINLY_TEXT: Final = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)(\.?/|--|[A-Za-z])[ -~]*")


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> ScalarNode:
        is_a_file = text.endswith("\n") and text.replace("\n", "").isprintable()
        style = "|" if is_a_file else None if _PLAINLY_TEXT.fullmatch(text) else '"'
        node: ScalarNode = self.represent_scalar("tag:yaml.org,2002:str", text, style)
        return node


_Representer.add_representer(str, _Representer.represent_text)


def to_yaml(*documents: Any) -> bytes:
    yaml, stream = YAML(), io.BytesIO()
    yaml.Representer, yaml.width = _Representer, 2**20
    yaml.dump_all(documents, stream)
    return stream.getvalue()


def escaped(value: Any) -> Any:
    """Compose, Kubernetes and Grafana all take `$` for the start of a variable, and `$$` for `$`."""
    match value:
        case str():
            return value.replace("$", "$$")
        case dict():
            return {key: escaped(item) for key, item in value.items()}
        case list():
            return [escaped(item) for item in value]
    return value


def without_blanks(entries: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value not in (None, "", [], {})}


def is_deployment(folder: Path) -> bool:
    return any((folder / IMAGE_FOLDER).glob("cotick-*.whl"))


def header(platform: str) -> bytes:
    return f"# Written by `cotick deploy {platform}`.\n".encode()


def write(files: Files, out: Path, *, overwrite: bool) -> None:
    """Only what an earlier deployment wrote is replaced. Other files, such as results, are left alone."""
    try:
        earlier = _written_earlier(out, files)
        taken = [name for name in (*files, _LIST_FILE) if os.path.lexists(out / name)]
        for name in (name for name in taken if name not in earlier or (out / name).is_symlink()):
            raise InputError(
                f"{out / name} exists, and `cotick deploy` did not write it; choose another --out"
            )
        if taken and not overwrite and taken[0] != _LIST_FILE:
            raise InputError(f"{out / taken[0]} exists; choose another --out, or replace it with --force")
        # A file that the scenario has lost would otherwise live on in the image.
        outdated = earlier & _names(out, f"{IMAGE_FOLDER}/**/*")
        _remove(out, outdated)
        listed = b"".join(
            os.fsencode(name) + b"\n" for name in sorted({*(earlier - outdated), *files} - {_LIST_FILE})
        )
        for name, content in {_LIST_FILE: _LIST_HEADER + listed, **files}.items():
            _put(out, name, content)
    except OSError as error:
        raise InputError(f"cannot write the deployment: {error.filename}: {error.strerror}") from None


def _written_earlier(out: Path, files: Files) -> set[str]:
    if _opens_with(out / _LIST_FILE, _LIST_HEADER):
        return {_LIST_FILE, *map(os.fsdecode, (out / _LIST_FILE).read_bytes().splitlines()[1:])}
    # A deployment that has no list is known by its headers, and by the places that it writes to.
    names = {
        name
        for platform, platform_files in _PLATFORM_FILES.items()
        for name in platform_files
        if _opens_with(out / name, header(platform))
    }
    if names:
        names |= {name for name in files if name.startswith("config/")}
    if is_deployment(out):
        for pattern in ("Dockerfile", "cotick-*.whl", "scenario/**/*"):
            names |= _names(out, f"{IMAGE_FOLDER}/{pattern}")
    return names


def _opens_with(file: Path, line: bytes) -> bool:
    return file.is_file() and file.read_bytes().startswith(line.rstrip())


def _names(out: Path, pattern: str) -> set[str]:
    return {file.relative_to(out).as_posix() for file in out.glob(pattern) if file.is_file()}


def _remove(out: Path, names: set[str]) -> None:
    """With the folders that this leaves empty."""
    for name in names:
        (out / name).unlink()
        with contextlib.suppress(OSError):
            for folder in Path(name).parents[:-1]:
                (out / folder).rmdir()


def _put(out: Path, name: str, content: bytes | Path) -> None:
    """Whatever the umask, containers can read it as other users."""
    out.mkdir(parents=True, exist_ok=True)
    for folder in (out / part for part in reversed(Path(name).parents)):
        if not folder.exists():
            folder.mkdir()
            folder.chmod(0o755)
    file = out / name
    if isinstance(content, Path):
        shutil.copyfile(content, file)
    else:
        file.write_bytes(content)
    file.chmod(0o755 if isinstance(content, Path) and content.stat().st_mode & 0o100 else 0o644)
