"""Run folders of format 1, as release 0.1.0 wrote them. They are never written again.

`stopped` ran on two hosts, and has a checkpoint, a journal, and a switch from outside on either side of
that checkpoint. `completed` is its resumption.
"""

import json
import shutil
from pathlib import Path

import pytest

from cotick import load
from cotick.runs.folder import RunFolder
from tests.commands import cotick, summary_of

STORED = Path(__file__).parent / "format-1"
DIGEST = json.loads((STORED / "completed/summary.json").read_bytes())["digest"]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))


def change_manifest(**fields):
    file = Path("stopped/run.json")
    file.write_text(json.dumps(json.loads(file.read_bytes()) | fields))


def as_if_of_another_release():
    change_manifest(fingerprint=RunFolder(Path("stopped")).read_manifest().fingerprint | {"cotick": "0.0.9"})
    Path("stopped/recovery/checkpoint").write_bytes(b"in a layout that this release does not know")


def assert_completes():
    done = cotick("resume", "stopped", "--json")
    assert json.loads(done.stdout)["digest"] == DIGEST
    assert Path("stopped/record.jsonl").read_bytes() == Path("completed/record.jsonl").read_bytes()
    return done.stderr


def test_it_is_read_whole():
    run = load("completed")
    tables = (run.events, run.messages, run.undeliverable, run.resolutions, run.states, run.properties)
    assert [len(table) for table in (*tables, run.structure)] == [21, 21, 27, 2, 18, 5, 1]
    assert run.messages[0]["content.boxes"] == 3
    assert cotick("trace", "completed").stdout == (STORED / "completed/record.jsonl").read_text()
    cotick("report", "completed")
    assert DIGEST in Path("completed/report.html").read_text(encoding="utf-8")


def test_it_is_replayed_with_its_outside_input():
    assert summary_of("replay", "completed", "--out", "again")["digest"] == DIGEST
    assert cotick("diff", "completed", "again").stdout == "the runs are the same\n"


def test_it_is_resumed():
    """If this fails for a change to what a checkpoint holds, raise cotick's version."""
    assert_completes()


def test_another_release_starts_it_over():
    as_if_of_another_release()
    assert "not 0.0.9, so the run starts over" in assert_completes()
    assert json.loads(Path("stopped/run.json").read_text())["format"] == 2


@pytest.mark.parametrize("kept", [0, 1])
def test_no_input_is_lost_if_that_is_cut_short_and_the_release_changes_again(kept):
    folder = RunFolder(Path("stopped"))
    folder.rewind()
    inputs = folder.inputs_file.read_bytes()
    folder.inputs_file.write_bytes(inputs[: kept * len(inputs) * 3 // 4])
    as_if_of_another_release()
    assert_completes()


def test_a_later_format_is_refused_by_name():
    change_manifest(format=3)
    assert "has format 3; this cotick reads up to format 2" in cotick("resume", "stopped", status=2).stderr
