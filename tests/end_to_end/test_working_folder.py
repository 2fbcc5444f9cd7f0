"""A model that changes the working folder keeps its own, and the user's paths mean what they did."""

from pathlib import Path

import pytest

import cotick as package
from tests.commands import cotick, summary_of

MOVER = """\
import os
from cotick import Atomic, Input

os.chdir("project/data")

class Mover(Atomic):
    into = Input[float]()
    total: float = 0.0

    def external(self, elapsed, inputs):
        with open("rate.txt") as file:
            self.total += float(file.read()) * inputs[self.into][0]

class Wanderer(Atomic):
    def start(self): self.hold(2)
    def internal(self): os.chdir("../deeper" if os.path.exists("rate.txt") else "../data")
"""
SCENARIO = """\
until: 3
entities: {mover: mover.py:Mover, other: other.py:Other}
inputs: [{at: 1, to: mover.into, value: 2}]
"""


@pytest.fixture
def home(tmp_path):
    project = tmp_path / "project"
    (project / "data").mkdir(parents=True)
    (project / "deeper").mkdir()
    (project / "data/rate.txt").write_text("7")
    (project / "mover.py").write_text(MOVER)
    (project / "other.py").write_text("from cotick import Atomic\nclass Other(Atomic): pass")
    (project / "s.yaml").write_text(SCENARIO)
    yield tmp_path
    assert [file.name for file in project.glob("d*/*")] == ["rate.txt"]


def test_a_run_on_hosts_and_its_replay(home):
    summary = summary_of("run", "project/s.yaml", "--hosts=1", "--out", "out", cwd=home)
    assert summary["state"]["mover"]["total"] == 14 and (home / "out/summary.json").exists()
    assert summary_of("replay", "out", cwd=home)["digest"] == summary["digest"]
    assert len(list(home.glob("runs/*/summary.json"))) == 1


def test_a_move_within_a_step(home):
    cotick("run", "project/mover.py:Wanderer", "--in-process", "--out", "out", cwd=home)
    assert (home / "out/summary.json").exists() and not (home / "out/recovery").exists()


def test_the_studies(home):
    cotick("verify", "project/s.yaml", "--html", "page.html", cwd=home)
    assert summary_of("sweep", "project/s.yaml", "--seeds", 1, "--out", "swept", cwd=home)["failures"] == []
    assert (home / "page.html").exists() and (home / "swept/table.csv").exists()


def test_two_runs_from_python(home, monkeypatch):
    monkeypatch.chdir(home)
    for out in "first", "second":
        assert package.run("project/s.yaml", out=out).state["mover"]["total"] == 14
        assert Path.cwd() == home and (home / out / "summary.json").exists()
