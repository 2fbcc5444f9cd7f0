"""What is wrong with a file is said before any of its code runs."""

import random
import sys
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

import cotick
from cotick import InputError, ModelError, RunError
from cotick.cli.commands import application
from cotick.library.fmi import Fmu
from tests.library.fmi.fmus import binary_name, description, series, write_zip

XML, BINARY = "modelDescription.xml", binary_name(2)
TANK = description("tank", 2)
NO_CODE = {XML: TANK, BINARY: "not a library"}
FMI1 = """<fmiModelDescription fmiVersion="1.0" numberOfContinuousStates="0">
<ModelVariables/></fmiModelDescription>"""


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"readme.txt": ""}, "is not an FMU: it has no modelDescription.xml"),
        ({f"plant/{XML}": TANK}, "zip the folder's contents, not the folder"),
        ({XML: TANK[:200]}, "has a modelDescription.xml that cannot be read: .*line 3"),
        ({XML: TANK.replace('"2.0"', '"4.0"')}, "Unsupported FMI version: 4.0"),
        ({XML: FMI1}, "is an FMU of FMI 1.0; export it for FMI 2 or 3"),
        ({XML: TANK.replace("CoSimulation", "ModelExchange")}, "is for model exchange only; export it for"),
        ({XML: TANK, "binaries/win32/systems.dll": ""}, f"platform: {BINARY} is missing; it has win32"),
        ({XML: TANK, "sources/all.c": ""}, "`fmpy compile plant.fmu` may build one"),
        ({**NO_CODE, "../../evil": ""}, "has a file outside its own folder: '../../evil'"),
        ({**NO_CODE, "/evil": ""}, "has a file outside its own folder"),
        ({**NO_CODE, "resources/zeros": 17 * 2**20}, r"would unpack from [\d,]+ to 17,8[\d,]+ bytes"),
    ],
)
def test_a_refusal_names_the_cause(files, message, tmp_path, write):
    files = {name: bytes(content) if isinstance(content, int) else content for name, content in files.items()}
    write_zip(tmp_path / "plant.fmu", files, zipfile.ZIP_DEFLATED)
    with pytest.raises(InputError, match=f"scenario.yaml:1: .*plant.fmu .*{message}"):
        cotick.run(write("entities: {plant: plant.fmu}"), until=1)


def test_only_deflate_is_unpacked(tmp_path):
    with pytest.raises(ModelError, match="by another method than deflate"):
        Fmu(write_zip(tmp_path / "plant.fmu", NO_CODE, zipfile.ZIP_BZIP2))


def test_a_damaged_file_is_refused_and_never_crashes(tmp_path):
    whole = write_zip(tmp_path / "whole.fmu", NO_CODE, zipfile.ZIP_DEFLATED).read_bytes()
    (tmp_path / "cut.fmu").write_bytes(whole[:-30])
    with pytest.raises(ModelError, match=r"cut\.fmu is not a zip file, or is a damaged one"):
        Fmu(tmp_path / "cut.fmu")
    dice, refused = random.Random(1), 0
    for number in range(200):
        damaged = bytearray(whole)
        damaged[dice.randrange(len(whole))] = dice.randrange(256)
        (file := tmp_path / f"{number}.fmu").write_bytes(damaged)
        try:
            Fmu(file)
        except ModelError:
            refused += 1
    assert refused > 100


def test_an_fmu_zipped_on_windows_runs_alike(library, tmp_path):
    xml = "\ufeff" + description("Dahlquist", 2).replace("\n", "\r\n")
    file = write_zip(tmp_path / "Größe 1.FMU", {XML: xml, BINARY.replace("/", "\\"): library})
    assert series(cotick.run(file, until=0.1), "x") == [(0, 1), (0.1, 0.9)]


def test_files_of_one_name_in_two_folders_are_two_models(build, tmp_path, write):
    (tmp_path / "other").mkdir()
    build("Dahlquist").rename(tmp_path / "plant.fmu")
    build("VanDerPol").rename(tmp_path / "other/plant.fmu")
    state = cotick.run(write("entities: {near: plant.fmu, far: other/plant.fmu}"), until=0.1).state
    assert (list(state["near"]["values"]), list(state["far"]["values"])) == (["x"], ["x0", "x1"])


def test_an_input_for_a_top_model_is_told_the_models_name(tmp_path, write):
    write_zip(tmp_path / "plant.fmu", NO_CODE)
    with pytest.raises(InputError, match=r"as in `fmu\.inflow`"):
        cotick.run(write("{model: plant.fmu, inputs: [{at: 0, to: inflow, value: 1}]}"), until=1)


def test_check_runs_no_code_and_a_run_says_that_the_library_will_not_load(tmp_path, write):
    write_zip(tmp_path / "plant.fmu", NO_CODE)
    scenario, folder = write("entities: {plant: plant.fmu}"), Path.cwd()
    assert "is valid" in CliRunner().invoke(application(only=["check"]), ["check", str(scenario)]).stdout
    with pytest.raises(RunError, match=f"plant failed at 0 s: plant.fmu: Failed to load .* {BINARY}"):
        cotick.run(scenario, until=1)
    assert Path.cwd() == folder


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fmpy", None)
    with pytest.raises(InputError, match=r"fmpy is not installed; .*pip install .*\[fmi\]"):
        Fmu(write_zip(tmp_path / "plant.fmu", NO_CODE))
