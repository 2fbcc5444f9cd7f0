from xml.etree import ElementTree

import pytest

from cotick import InputError
from cotick.runs.junit import Case, junit_report, write_junit
from tests.commands import MODELS, cotick

TANK = (MODELS / "tank.yaml").read_text().replace("tank.py", f"{MODELS}/tank.py")


def results(file):
    return {
        case.get("name"): [(one.tag, one.get("message")) for one in case if one.tag != "system-out"]
        for case in ElementTree.parse(file).iter("testcase")
    }


def test_any_text_gives_xml_that_parses_with_the_right_totals(tmp_path):
    cases = [
        Case("a < b"),
        Case("ü\0", "failure", "\x1b & \udc80\nmore"),
        Case("c", "error"),
        Case("d", "skipped"),
    ]
    write_junit(file := tmp_path / "new/r.xml", "suite", cases)
    assert results(file)["ü\\x00"] == [("failure", "\\x1b & \\udc80")]
    suite = ElementTree.parse(file).find("testsuite")
    assert [suite.get(total) for total in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]


def test_the_file_holds_an_error_until_the_command_has_finished(tmp_path):
    write_junit(file := tmp_path / "r.xml", "suite", [Case("earlier")])
    with junit_report(file, "suite") as cases:
        assert results(file) == {"finishes": [("error", "the command did not finish")]}
        cases.append(Case("now"))
    assert results(file) == {"now": []}


def test_a_file_that_cannot_be_written_is_refused_at_the_start(tmp_path):
    with pytest.raises(InputError, match="--junit: cannot write"), junit_report(tmp_path, "suite"):
        pytest.fail("the command has started")


def test_a_run_has_a_case_for_itself_and_for_each_expectation(tmp_path):
    expect = "\nexpect:\n  - always: tank.litres > 0\n  - {name: low, at_end: tank.litres < 9}\n"
    (scenario := tmp_path / "s.yaml").write_text(TANK + expect)
    command = ("run", scenario, "--in-process", "--out", tmp_path / "run", "--junit", tmp_path / "r.xml")
    cotick(*command, status=1)
    assert results(tmp_path / "r.xml") == {
        "the run completes": [],
        "always tank.litres > 0": [],
        "low": [("failure", "at 100 s, tank.litres is 250")],
    }
    cotick(*command, status=2)
    [(outcome, reason)] = results(tmp_path / "r.xml")["finishes"]
    assert outcome == "error" and "holds an earlier run" in reason


def test_a_model_that_fails_is_an_error(tmp_path):
    (tmp_path / "m.py").write_text("import cotick\nclass M(cotick.Atomic):\n    def start(self): 1 / 0\n")
    options = ("--in-process", "--out", tmp_path / "run", "--junit", tmp_path / "r.xml")
    cotick("run", f"{tmp_path}/m.py:M", *options, status=1)
    [(outcome, reason)] = results(tmp_path / "r.xml")["the run completes"]
    assert outcome == "error" and "ZeroDivisionError" in reason
