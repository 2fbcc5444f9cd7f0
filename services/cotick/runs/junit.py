"""Verdicts as JUnit XML, which CI servers show as test results."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Final, Literal, NamedTuple
from xml.etree import ElementTree

from cotick.errors import CotickError, InputError

_NOT_IN_XML: Final = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TOTALS: Final = {"failures": "failure", "errors": "error", "skipped": "skipped"}


class Case(NamedTuple):
    """A `failure` is a check that missed. An `error` is one that could not be finished."""

    name: str
    outcome: Literal["passed", "failure", "error", "skipped"] = "passed"
    detail: str = ""
    group: str = ""  # JUnit's `classname`; by default, the suite's name
    seconds: float = 0.0


@contextmanager
def junit_report(path: Path | None, suite: str) -> Iterator[list[Case]]:
    """Writes the cases that the block adds to the list. With no path, it writes nothing.

    The file holds an error until then, so a command that is killed never leaves an earlier pass behind.
    An exception that no case accounts for becomes an error, too.
    """
    cases: list[Case] = []
    if path is None:
        yield cases
        return
    path = path.absolute()  # a model may change the working directory
    unfinished = Case("finishes", "error", "the command did not finish")
    write_junit(path, suite, [unfinished])
    try:
        yield cases
    except BaseException as error:
        if all(case.outcome in ("passed", "skipped") for case in cases):
            cases.append(
                unfinished._replace(detail=str(error)) if isinstance(error, CotickError) else unfinished
            )
        raise
    finally:
        write_junit(path, suite, cases)


def write_junit(path: Path, suite: str, cases: Sequence[Case]) -> None:
    totals = {
        "name": _legal(suite),
        "tests": str(len(cases)),
        **{total: str(sum(case.outcome == one for case in cases)) for total, one in _TOTALS.items()},
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    ElementTree.SubElement(root, "testsuite", totals).extend([_element(case, suite) for case in cases])
    ElementTree.indent(root)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True) + b"\n")
    except OSError as error:
        raise InputError(f"--junit: cannot write {path}: {error.strerror}") from None


def _element(case: Case, suite: str) -> ElementTree.Element:
    names = {"classname": _legal(case.group or suite), "name": _legal(case.name)}
    element = ElementTree.Element("testcase", names, time=f"{case.seconds:.3f}")
    detail = _legal(case.detail)
    if case.outcome != "passed":
        ElementTree.SubElement(element, case.outcome, message=detail.partition("\n")[0]).text = detail
    elif detail:
        ElementTree.SubElement(element, "system-out").text = detail
    return element


def _legal(text: str) -> str:
    """XML has no way to write most control characters, and a parser refuses the whole file for one."""
    return _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text)
