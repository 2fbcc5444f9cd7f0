"""Files of data that a model's fields name."""

import shutil

import pytest

import cotick
from cotick.scenario import load_scenario
from tests import commands

MODEL = """
from cotick import Atomic, DataFile

class Index(DataFile):
    def companions(self):
        return [self.path.with_name(name) for name in self.path.read_text().split()]

class Reader(Atomic):
    index: Index
    text: str = ""

    def start(self):
        self.text = "".join(file.read_text() for file in self.index.companions())
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    (folder / "data").mkdir(parents=True)
    (folder / "reader.py").write_text(MODEL)
    (folder / "data/index.txt").write_text("page.txt")
    (folder / "data/page.txt").write_text("words")
    (folder / "s.yaml").write_text("model: reader.py:Reader\nparams: {index: data/index.txt}\n")
    return folder


def test_a_data_file_and_those_that_it_names_are_the_scenarios(project):
    assert {project / "data/index.txt", project / "data/page.txt"} <= set(
        load_scenario(str(project / "s.yaml")).files
    )


def test_it_is_found_beside_the_scenario_and_its_place_is_not_in_the_digest(project, tmp_path):
    first = cotick.run(project / "s.yaml")
    shutil.move(project, tmp_path / "moved")
    assert first.state["reader"]["text"] == "words"
    assert cotick.run(tmp_path / "moved/s.yaml").digest == first.digest


def test_a_missing_one_is_refused_with_its_line(project):
    (project / "data/index.txt").rename(project / "data/indexes.txt")
    with pytest.raises(cotick.InputError, match=r"s\.yaml:2: there is no file .* 'indexes\.txt'"):
        load_scenario(str(project / "s.yaml"))


def test_one_that_an_override_names_must_not_change_before_a_resume(project, tmp_path):
    (project / "data/other.txt").write_text("page.txt")
    cotick.run(project / "s.yaml", overrides=["index=data/other.txt"], out=(out := tmp_path / "out"))
    (out / "summary.json").unlink()
    (project / "data/other.txt").write_text("page.txt page.txt")
    assert "other.txt has changed" in commands.cotick("resume", out, status=2).stderr
