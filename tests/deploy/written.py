"""Reads what `cotick deploy` has written."""

from tests.commands import MODELS
from tests.deploy.engines import read_yaml

TANK = MODELS / "tank.yaml"


def services_in(out):
    return read_yaml(out / "compose.yaml")[0]["services"]


def objects_in(out, kind):
    manifests = [each for file in out.glob("*.yaml") for each in read_yaml(file)]
    return {each["metadata"]["name"]: each for each in manifests if each["kind"] == kind}


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
