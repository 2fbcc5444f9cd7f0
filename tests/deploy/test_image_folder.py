"""What goes into a deployment's image."""

import zipfile
from pathlib import Path

import pytest

import cotick
from cotick.errors import InputError
from cotick.launch.deploy import image
from tests.deploy.projects import BENCH, deploy, write_files
from tests.deploy.written import files_in, services_in

pytestmark = pytest.mark.usefixtures("empty_wheel")


@pytest.mark.parametrize(
    ("name", "full"),
    [
        ("tank:1", "docker.io/library/tank:1"),
        ("lab/tank", "docker.io/lab/tank"),
        *((name, name) for name in ("localhost/tank", "hub:5000/tank", "example.org/lab/tank:1")),
    ],
)
def test_an_image_has_its_full_name(name, full):
    assert image.full_name("--image", name) == full


def test_the_image_gets_the_scenarios_folder_and_what_it_names(plant, monkeypatch):
    folder = plant.parent
    clutter = ["runs/one/record.jsonl", "env/pyvenv.cfg", "tls.key", "old/image/cotick-0.whl", "big/a.bin"]
    write_files(folder, dict.fromkeys([*clutter, "requirements.txt", "../maps/city.osm"], ""))
    (folder / "loop").symlink_to(folder.parent)
    monkeypatch.chdir(folder)
    arguments = ("compose", plant.name, "--out", "out", "--exclude", "big", "--include", "../maps")
    deploy(*arguments)
    own = ("plant.yaml", "models.py", "data/rain.csv", "data/factor.txt", "requirements.txt")
    expected = {"common/vessel.py", "maps/city.osm", *(f"my $lab/{name}" for name in own)}
    assert files_in(folder / "out/image/scenario").keys() == expected
    assert '-r requirements.txt", "/scenario/my $lab"]' in (folder / "out/image/Dockerfile").read_text()

    with pytest.raises(InputError, match="--force"):
        deploy(*arguments)
    (folder / "data/factor.txt").unlink()
    write_files(folder, {"out/results/summary.json": "kept"})
    deploy(*arguments, "--force")
    assert files_in(folder / "out/image/scenario").keys() == expected - {"my $lab/data/factor.txt"}
    assert (folder / "out/results/summary.json").read_text() == "kept"


def test_a_class_that_a_flag_names_goes_along_with_a_shipped_example(tmp_path, out, monkeypatch):
    calm = "from cotick.library.traffic import Driver\nclass Calm(Driver): pass\n"
    monkeypatch.chdir(write_files(tmp_path / "project", {"mine.py": calm, "other.txt": ""}).parent)
    deploy("compose", "vehicle-road", "--out", out, "--set", "driver=mine.py:Calm")
    assert files_in(out / "image/scenario").keys() == {"mine.py"}
    ending = ["--set=driver=/scenario/mine.py:Calm", "--", "vehicle-road", "vehicles"]
    assert services_in(out)["vehicles"]["command"][-4:] == ending


def test_the_wheel_is_this_very_cotick_with_the_extras_that_the_scenario_needs(out, monkeypatch):
    monkeypatch.undo()  # of the empty wheel
    deploy("compose", "vehicle-road-lab", "--out", out, "--extra", "plot", "--package", "libgl1")
    [wheel] = (out / "image").glob("*.whl")
    recipe = (out / "image/Dockerfile").read_text()
    assert f'ARG COTICK="{wheel.name}"' in recipe and 'ARG PACKAGES="libgl1"' in recipe
    assert 'ARG EXTRAS="plot,v2x"' in recipe
    with zipfile.ZipFile(wheel) as archive:
        assert archive.read("cotick/__init__.py") == Path(cotick.__file__).read_bytes()
        assert {"cotick_protocol/frames.py", "cotick/launch/deploy/supervise.sh"} < set(archive.namelist())
        assert not [name for name in archive.namelist() if "__pycache__" in name]


@pytest.mark.parametrize(
    ("scenario", "extras"),
    [
        (["vehicle-road"], ""),
        (["vehicle-road", "--set", "site={latitude: 48, longitude: 11, bearing_deg: 0}"], "v2x"),
        (["tally.py:Tally"], "v2x"),
    ],
)
def test_extras_follow_from_the_models_that_are_used(scenario, extras, tmp_path, out, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path / "project", BENCH).parent)
    deploy("compose", *scenario, "--out", out)
    assert f'ARG EXTRAS="{extras}"' in (out / "image/Dockerfile").read_text()
