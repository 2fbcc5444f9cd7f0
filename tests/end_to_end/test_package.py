"""What is installed works away from the checkout."""

import json
import os
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

import cotick
from cotick.scenario import examples
from tests.commands import output_of
from tests.system import require

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    output_of(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    [built] = folder.iterdir()
    return built


def test_the_wheel_has_everything_and_runs_the_demo_by_itself(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
        archive.extractall(tmp_path / "site")
    assert {name.split("/")[0] for name in names} == {
        "cotick",
        "cotick_protocol",
        f"cotick-{cotick.__version__}.dist-info",
    }
    shipped = {
        f"cotick/examples/{name}/{file.name}"
        for name, example in examples().items()
        for file in example.folder.iterdir()
        if file.is_file()
    }
    assert names >= {"cotick/py.typed", "cotick_protocol/py.typed", *shipped}

    # -S skips the .pth file of the editable install, so the checkout cannot stand in for the wheel.
    path = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    command = (sys.executable, "-S", "-m", "cotick", "run", "vehicle-road", "--until", "3", "--hosts", "1")
    printed = output_of(*command, "--json", cwd=tmp_path, env={**os.environ, "PYTHONPATH": path})
    assert json.loads(printed)["digest"] == cotick.run("vehicle-road", until=3).digest


@pytest.mark.soak
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_alone_is_enough_for_the_demo(source, wheel, tmp_path):
    """It needs a package index. The git URL gives what is committed."""
    if source == "git":
        require("git")
    tools = tmp_path / "venv/bin"
    output_of(sys.executable, "-m", "venv", tools.parent)
    output_of(tools / "pip", "install", "--quiet", wheel if source == "wheel" else f"git+{ROOT.as_uri()}")
    report = output_of(tools / "cotick", "run", "vehicle-road", cwd=tmp_path, env={"PATH": str(tools)})
    assert "emergency brake" in report and "Completed at" in report
