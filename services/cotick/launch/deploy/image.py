"""The recipe for a deployment's image: this very cotick, and the user's models and data."""

import base64
import hashlib
import io
import json
import os
import re
import sys
import zipfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Final, NamedTuple

import cotick_protocol
from cotick import version
from cotick.errors import InputError
from cotick.launch.deploy.confidential import secret_in
from cotick.launch.deploy.output import IMAGE_FOLDER, Files
from cotick.launch.deploy.project import HOME, Project
from cotick.launch.deploy.service import USER_ID
from cotick.version import __version__

DOCKERFILE: Final = Path(__file__).with_name("Dockerfile")

_CHECKOUT: Final = Path(version.__file__).resolve().parents[2]
_IN_CHECKOUT: Final = "docker/Dockerfile"
_IMAGE_NAME: Final = re.compile(r"[a-z0-9][\w.:/@-]*", re.ASCII)
# What SUMO's wheels link to and do not bring.
_SUMO_PACKAGES: Final = ("libatomic1", "libexpat1", "libgl1", "libx11-6", "libxext6", "libxrender1")
_PACKAGE_NAME: Final = re.compile(r"[a-z0-9][a-z0-9+.-]+")


class Recipe(NamedTuple):
    context: str  # relative to the deployment
    dockerfile: str  # relative to the context
    files: Files


def full_name(flag: str, name: str) -> str:
    """With the registry that Docker would assume, since CRI-O and Podman assume none."""
    if not _IMAGE_NAME.fullmatch(name):
        raise InputError(f"{flag}: {name!r:.80} is not an image's name, such as example.org/lab/tank:1")
    first, slash, _ = name.partition("/")
    if not slash:
        return f"docker.io/library/{name}"
    return name if first == "localhost" or "." in first or ":" in first else f"docker.io/{name}"


def is_local(image: str) -> bool:
    """Whether the full name of a user's image is one that cannot be pushed to."""
    return image.startswith(("localhost/", "docker.io/library/"))


def location(out: Path) -> str:
    """What tells a deployment's folder from all others. Within a checkout, it is the same in every clone."""
    folder = out.resolve()
    return str(folder.relative_to(_CHECKOUT) if _in_checkout(folder) else folder)


def _in_checkout(out: Path) -> bool:
    return out.resolve().is_relative_to(_CHECKOUT) and (_CHECKOUT / _IN_CHECKOUT).is_file()


def recipe_for(
    project: Project, out: Path, base: str | None, extras: Sequence[str], packages: Sequence[str]
) -> Recipe:
    for package in packages:
        if not _PACKAGE_NAME.fullmatch(package):
            raise InputError(f"--package: {package!r:.80} is not the name of a Debian package")
    if _in_checkout(out) and not (project.files or base or extras or packages):
        return Recipe(os.path.relpath(_CHECKOUT, out.resolve()), _IN_CHECKOUT, {})
    wheel = f"cotick-{__version__}-py3-none-any.whl"
    arguments = {
        # Another version of Python may round differently, and so give another digest.
        "BASE": full_name("--base-image", base or f"python:3.{sys.version_info.minor}-slim"),
        "COTICK": wheel,
        "EXTRAS": ",".join(extras),
        "PACKAGES": " ".join([*packages, *(_SUMO_PACKAGES if "sumo" in extras else ())]),
    }
    text = DOCKERFILE.read_text().partition("\n\n")[2]  # without the words on a checkout
    text = re.sub(r'(?m)^ARG (\w+)=".*"$', lambda line: f'ARG {line[1]}="{arguments[line[1]]}"', text)
    files: Files = {"Dockerfile": (text + _additions(project)).encode(), wheel: _wheel()}
    files |= {str(place).lstrip("/"): file for place, file in project.files.items()}
    return Recipe(
        f"./{IMAGE_FOLDER}", "Dockerfile", {f"{IMAGE_FOLDER}/{name}": files[name] for name in files}
    )


def _additions(project: Project) -> str:
    if not project.files:
        return ""
    lines = ["", "# The models and their data.", f"COPY --chown={USER_ID}:{USER_ID} {HOME.name} {HOME}"]
    if project.has_requirements:
        script = 'cd "$0" && pip install --no-cache-dir -r requirements.txt'
        install = ["sh", "-c", script, str(project.folder)]
        lines += ["USER 0", f"RUN {json.dumps(install)}", f"USER {USER_ID}:{USER_ID}"]
    return "\n".join(lines) + "\n"


def _wheel() -> bytes:
    """Made of the installed files, since an installed cotick has no source tree to build from."""
    contents = {}
    for folder in (Path(version.__file__).parent, Path(cotick_protocol.__path__[0])):
        for parent, inner, names in os.walk(folder):
            inner[:] = set(inner) - {"__pycache__", "node_modules"}
            for file in (Path(parent, name) for name in names):
                if file.suffix == ".py" or not secret_in(file):  # a key may lie beside an example
                    contents[file.relative_to(folder.parent).as_posix()] = file.read_bytes()
    installed, about = metadata.distribution("cotick"), f"cotick-{__version__}.dist-info"
    for name in ("METADATA", "WHEEL", "entry_points.txt"):
        contents[f"{about}/{name}"] = (installed.read_text(name) or "").encode()
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in sorted(contents.items())]
    contents[f"{about}/RECORD"] = "".join([*record, f"{about}/RECORD,,\n"]).encode()
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in sorted(contents.items()):
            # With no date, the same code is the same file, and the image's layer is not built again.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return wheel.getvalue()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
