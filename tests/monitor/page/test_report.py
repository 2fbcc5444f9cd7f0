"""The report as a file. test_report_page.py opens it."""

import json
import re

import pytest

import cotick
from cotick.monitor.page.report import report_of, write_report
from cotick.runs.folder import RunFolder
from tests.monitor.page.farm import Farm


@pytest.fixture
def folder(tmp_path):
    cotick.run(Farm(), until=5, out=tmp_path)
    return RunFolder(tmp_path)


def data_of(folder):
    return json.loads(re.search(rb'type="application/json">(.*?)</script>', report_of(folder))[1])


def test_a_run_that_was_killed_and_taken_up_again_is_shown_once(folder):
    whole = data_of(folder)["entries"]
    lines = folder.view_file.read_bytes().splitlines(keepends=True)
    folder.view_file.write_bytes(b"".join([*lines[:-1], *lines[-4:-2], lines[-1], lines[-1][:20]]))
    folder.summary_file.unlink()
    data = data_of(folder)
    assert (data["summary"]["status"], data["summary"]["end_time"]) == ("unfinished", 5)
    assert data["entries"] == whole


@pytest.mark.parametrize("line", [b"{", b"[1]", b'{"time": "soon", "kind": "state", "source": "a"}', b"\xff"])
def test_a_damaged_line_is_named(folder, line):
    folder.record_file.write_bytes(line + b"\n")
    with pytest.raises(cotick.InputError, match=r"record.jsonl:1: .* damaged"):
        report_of(folder)


@pytest.mark.parametrize(
    ("name", "complaint"), [("run.json", "ends in .html"), ("no/r.html", "cannot write")]
)
def test_a_place_that_will_not_do_is_refused(folder, name, complaint):
    with pytest.raises(cotick.InputError, match=complaint):
        write_report(folder, folder.path / name)
