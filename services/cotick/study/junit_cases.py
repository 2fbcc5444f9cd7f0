"""A verification as JUnit's test cases: one for each entity, and one for each thing left out."""

from collections.abc import Iterator

from cotick.runs.junit import Case
from cotick.study.findings import Report


def cases_of(report: Report) -> Iterator[Case]:
    paths = [*(entity.path for entity in report.entities), *(fault.entity for fault in report.faults)]
    for path in dict.fromkeys(paths):
        faults = [f"{fault.check}: {fault}" for fault in report.faults if fault.entity == path]
        yield Case(path, "failure" if faults else "passed", "\n".join(faults))
    for number, text in enumerate(report.left_out, 1):
        yield Case(f"left out {number}", "error", text)
