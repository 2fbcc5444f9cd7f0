"""The image recipes, built by buildah. No registry is needed: the base is made with debootstrap."""

import json
import os
import sys
from pathlib import Path

import pytest

import cotick
from tests.commands import output_of
from tests.deploy.engines import Compose
from tests.deploy.machines import ROOT, Machines
from tests.deploy.projects import deploy, write_files, write_plant
from tests.system import require

pytestmark = pytest.mark.soak


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    """Its store has `base`: Debian with Python, whose pip looks in a folder of wheels."""
    require("buildah")
    if os.getuid():
        pytest.skip("debootstrap needs root")
    folder = tmp_path_factory.mktemp("image")
    store = ("--root", folder / "store", "--runroot", folder / "run", "--storage-driver", "vfs")

    def buildah(*arguments):
        return output_of("buildah", *store, *arguments)

    root = buildah("mount", container := buildah("from", "scratch"))
    if made := os.environ.get("COTICK_DEBIAN_ROOT"):
        output_of("cp", "-a", f"{made}/.", root)
    else:
        output_of(
            require("debootstrap"), "--variant=minbase", "--include=python3,python3-venv", "bookworm", root
        )
    wanted = (f"{ROOT}[v2x]", "hatchling", "inflection")
    output_of(sys.executable, "-m", "pip", "wheel", "--quiet", "--wheel-dir", f"{root}/wheels", *wanted)
    output_of("find", f"{root}/wheels", "-name", "cotick-*", "-delete")  # a recipe must bring its own
    settings = ("PIP_NO_INDEX=1", "PIP_FIND_LINKS=/wheels", "PATH=/usr/sbin:/usr/bin")
    buildah("config", *(f"--env={setting}" for setting in settings), container)
    buildah("commit", "--quiet", "--rm", container, "base")
    yield buildah
    buildah("rm", "--all")
    buildah("rmi", "--all", "--force")


def built(buildah, name, *arguments):
    buildah("bud", "--isolation=chroot", "--pull-never", "--tag", name, *arguments)
    return buildah("from", "--pull-never", name)


def test_the_checkouts_image_runs_the_demo_as_a_plain_user(buildah):
    arguments = ("--build-arg=BASE=localhost/base", "--build-arg=EXTRAS=v2x")
    container = built(buildah, "checkout", *arguments, "-f", ROOT / "docker/Dockerfile", ROOT)

    def run(*command):
        return buildah("run", "--isolation=chroot", container, "--", *command)

    assert run("id", "-un") == "cotick"
    assert run("python3", "-c", "import pyproj; print(pyproj.__name__)") == "pyproj"
    summary = json.loads(run("cotick", "run", "vehicle-road", "--until", "20", "--json"))
    assert summary["digest"] == cotick.run("vehicle-road", until=20).digest


def test_a_deployments_image_runs_its_services(buildah, tmp_path):
    plant, out = write_plant(tmp_path / "project"), tmp_path / "out"
    write_files(plant.parent, {"requirements.txt": "inflection\n"})
    deploy("compose", plant, "--out", out, "--base-image", "localhost/base", "--prometheus", "none")
    root = Path(buildah("mount", built(buildah, "plant", out / "image")))
    with Machines(tmp_path / "machines", image_root=root) as machines:
        (machines.folder / "gate/open").touch()
        engine = Compose(machines, out, scenario_folder=root / "scenario")
        engine.up()
        assert engine.finish()["outcome"] == [0]
        where = engine.execute("no", "python3", "-c", "import cotick, inflection; print(cotick.__file__)")
    assert where.stdout.startswith("/opt/cotick/")
    assert json.loads((engine.results / "summary.json").read_text())["digest"] == cotick.run(plant).digest
