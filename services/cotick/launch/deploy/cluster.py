"""What a written Kubernetes deployment needs besides `kubectl apply`: its Secret, and its results."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from cotick.errors import InputError, RunError
from cotick.launch.deploy.kubernetes import FETCH_FILE, RUN_FILE, SOURCES_ANNOTATION, Manifest
from cotick.launch.deploy.service import RESULTS
from cotick.launch.deploy.setup import credentials
from cotick.runs.folder import RunFolder
from cotick.scenario.devices import SHARED_PASSWORD


def secret(deployment: Path) -> Manifest:
    """With just the keys that the manifests refer to: new passwords, those in the environment, and files."""
    manifests = _read(deployment / RUN_FILE)
    metadata = manifests[0]["metadata"]  # the first object is the whole run's, and named for it
    name = metadata["name"]
    volumes = [source for source in _found("secret", manifests) if source.get("secretName") == name]
    files = {
        key: Path(path)
        for text in _found(SOURCES_ANNOTATION, manifests)
        for key, path in json.loads(text).items()
    }
    keys = (item["key"] for volume in volumes for item in volume.get("items", ()))
    data = credentials((key for key in keys if key not in files), {})
    for key, file in files.items():
        try:
            data[key] = file.read_text(encoding="utf-8")
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"cannot read {file}, which a device's gateway needs: {error}") from None
    for variable in (source["key"] for source in _found("secretKeyRef", manifests) if source["name"] == name):
        shared = os.environ.get(SHARED_PASSWORD) if variable.startswith(SHARED_PASSWORD) else None
        if not (password := os.environ.get(variable) or shared):
            raise InputError(f"set {variable}: the deployment takes a password from it")
        data[variable] = password
    if not data:
        raise InputError(f"{deployment / RUN_FILE} takes no password from a Secret named {name}")
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}


def fetch(deployment: Path, out: Path) -> None:
    """Copies the run folder through a pod of its own, since a pod that has ended cannot be copied from."""
    file = deployment / FETCH_FILE
    metadata = _read(file)[0]["metadata"]
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise InputError(f"{out} is not empty; choose another --out")
    pod = "/".join(metadata[key] for key in ("namespace", "name") if key in metadata)
    _kubectl("apply", "-f", file)
    try:
        _kubectl("wait", "--for=condition=Ready", "--timeout=5m", "-f", file)
        _kubectl("cp", "--retries=5", f"{pod}:{RESULTS}", out)
    finally:
        _kubectl("delete", "-f", file)
    if not RunFolder(out).manifest_file.exists():  # kubectl copies a missing folder without complaint
        raise RunError("the volume holds no run; see whether the coordinator has started")


def _kubectl(*arguments: str | Path) -> None:
    try:
        subprocess.run(["kubectl", *arguments], check=True)
    except OSError as error:
        raise RunError(f"cannot run kubectl: {error.strerror}") from None
    except subprocess.CalledProcessError as error:
        raise RunError(f"`kubectl {arguments[0]}` has failed, with status {error.returncode}") from None


def _read(file: Path) -> list[Manifest]:
    try:
        manifests = [manifest for manifest in YAML(typ="safe").load_all(file) if manifest]
    except OSError as error:
        raise InputError(
            f"cannot read {file}: {error.strerror}; give the folder that `cotick deploy kubernetes` wrote"
        ) from None
    except YAMLError as error:
        raise InputError(f"{file} is damaged: {error}") from None
    if not (
        manifests
        and all(isinstance(each, dict) and "name" in (each.get("metadata") or ()) for each in manifests)
    ):
        raise InputError(f"{file} is damaged: it holds something other than manifests")
    return manifests


def _found(key: str, value: Any) -> list[Any]:
    """The values of a key, at any depth."""
    if isinstance(value, dict):
        return [value[key]] if key in value else _found(key, list(value.values()))
    return [found for item in value for found in _found(key, item)] if isinstance(value, list) else []
