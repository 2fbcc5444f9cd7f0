"""The way from a shipped example to a scenario of one's own."""

import pytest

import cotick as library
from cotick.scenario import examples
from tests.commands import cotick
from tests.end_to_end.scenarios import SELF_CONTAINED


def test_examples_lists_each_with_a_description():
    listed = dict(line.split(maxsplit=1) for line in cotick("examples").stdout.splitlines())
    assert set(listed) == set(examples()) >= {"vehicle-road", "drones"}


QUICK = ("battery-pack", "drones", "vehicle-road")  # with a data file, with a model file, and with neither


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.soak) for name in SELF_CONTAINED]
)
def test_a_copy_is_the_same_scenario(name, tmp_path):
    cotick("new", tmp_path, "--from", name)
    assert library.run(tmp_path / "scenario.yaml", until=1).digest == library.run(name, until=1).digest


def test_check_passes_a_copy_and_points_at_a_mistake(tmp_path):
    cotick("new", "mine", "--from", "drones", cwd=tmp_path)
    assert "is valid" in cotick("check", "mine/scenario.yaml", cwd=tmp_path).stdout

    file = tmp_path / "mine/scenario.yaml"
    edited = "sede: 1\n" + file.read_text(encoding="utf-8")
    file.write_text(edited, encoding="utf-8")
    refusal = cotick("check", "mine/scenario.yaml", cwd=tmp_path, status=2).stderr
    assert "scenario.yaml:1" in refusal and "did you mean 'seed'?" in refusal

    assert "is not empty" in cotick("new", "mine", cwd=tmp_path, status=2).stderr
    assert file.read_text(encoding="utf-8") == edited
    assert "'drones'?" in cotick("new", "other", "--from", "drone", cwd=tmp_path, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
