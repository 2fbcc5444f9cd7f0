import json

import pytest

import cotick
from cotick.errors import InputError
from cotick.monitor.page.report import write_report
from cotick.runs.folder import RunFolder
from tests.commands import MODELS


def finished_run(path):
    cotick.run(MODELS / "tank.yaml", until=1, out=path)
    return RunFolder(path)


def test_fresh_folders_never_collide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = {RunFolder.fresh("tank").path for _ in range(3)}
    assert len(paths) == 3 and all(path.is_dir() and path.parent.name == "runs" for path in paths)


def test_a_folder_holds_one_run_at_a_time(tmp_path):
    with RunFolder(tmp_path).locked(), pytest.raises(InputError, match="a run is going on"):
        finished_run(tmp_path)
    assert not finished_run(tmp_path).unfinished()


def test_even_force_spares_what_is_not_a_run(tmp_path):
    photo = tmp_path / "recovery/photo.jpg"
    photo.parent.mkdir()
    photo.touch()
    with pytest.raises(InputError, match="recovery was not written by a run"):
        RunFolder(tmp_path).make_room(overwrite=True)
    assert photo.exists()


@pytest.mark.parametrize("text", ['{"id": 7, "format": 1}', "[]", "notes"])
def test_another_tools_run_json_does_not_make_a_run(text, tmp_path):
    files = [tmp_path / "run.json", tmp_path / "summary.json"]
    for file in files:
        file.write_text(text)
    with pytest.raises(InputError, match=r"run\.json was not written by a run"):
        RunFolder(tmp_path).make_room(overwrite=True)
    assert [file.read_text() for file in files] == [text, text]


def test_force_spares_what_the_user_has_added_to_a_run(tmp_path):
    folder = finished_run(tmp_path)
    folder.recovery.mkdir()
    mine = {folder.report_file, folder.recovery / "photo.jpg"}
    for file in (*mine, folder.recovery / "journal-3", folder.recovery / "checkpoint"):
        file.write_text("text")
    folder.make_room(overwrite=True)
    assert set(tmp_path.rglob("*")) == {*mine, folder.recovery}


def test_a_report_goes_with_the_run_that_it_shows(tmp_path):
    folder = RunFolder(tmp_path)
    folder.report_file.touch()
    assert finished_run(tmp_path).report_file.exists()
    write_report(folder, folder.report_file)
    folder.make_room(overwrite=True)
    assert list(tmp_path.iterdir()) == []


def test_a_file_cannot_be_a_run_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot make the run folder"):
        finished_run(tmp_path / "file")


def test_the_running_one_is_the_one_that_holds_its_lock(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (finished_run(tmp_path / "runs" / name) for name in "ab")
    for folder in (first, second):
        folder.broker_file.write_text("{}")  # as a killed run leaves it
    with pytest.raises(InputError, match="no run is going on"):
        RunFolder.the_running_one(None)
    with second.locked():
        assert RunFolder.the_running_one(None).path.name == "b"
        with pytest.raises(InputError, match="no run is going on"):
            RunFolder.the_running_one("another")
        with first.locked(), pytest.raises(InputError, match="give one: runs/a, runs/b"):
            RunFolder.the_running_one(None)


@pytest.mark.parametrize(
    ("damage", "error"),
    [
        (lambda manifest: "{", "cannot read"),
        (lambda manifest: "[]", "holds no JSON object"),
        (lambda manifest: json.dumps({**manifest, "format": 3}), "has format 3"),
        (lambda manifest: json.dumps({**manifest, "seed": "x"}), "is damaged.*seed"),
    ],
)
def test_a_damaged_manifest_is_named(damage, error, tmp_path):
    folder = finished_run(tmp_path)
    folder.manifest_file.write_text(damage(json.loads(folder.manifest_file.read_text())))
    with pytest.raises(InputError, match=error):
        folder.read_manifest()
