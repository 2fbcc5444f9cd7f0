"""The rows and numbers of a CSV file as spreadsheets save it: inputs, time series and GPS logs."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import Final

from cotick.scenario.source import Where

DELIMITERS: Final = "\t;|,"  # the comma last, since it may also be a decimal mark
REMARKS: Final = ("comment", "remark", "note")  # the headings of columns that are skipped

_TYPESET_MINUS: Final = re.compile(r"^\N{MINUS SIGN}(?=[\d.,]+$)")
_ONE_COMMA: Final = re.compile(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?")
_GROUPED: Final = {  # by the decimal mark: a number whose thousands are set off by the other mark
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?"),
}


def rows_of(
    lines: Iterable[str], file: str, delimiter: str, *, strict: bool = True, comments: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """The line on which each row begins, and its cells. Empty rows are left out."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            cells = [*map(str.strip, row)]
            if any(cells) and (comments or not cells[0].startswith("# ")):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise Where(file, line).error(
            f"this is not valid CSV: {error}; is a quotation mark left open?"
        ) from None


def stray_cell(cell: str, index: int, delimiter: str) -> str:
    return (
        f"{cell!r:.80} is in column {index + 1}, which has no heading; "
        f"a cell that holds {delimiter!r} needs quotation marks"
    )


def depends_on_the_mark(cell: str, *, may_group_by_points: bool) -> bool:
    cell = _TYPESET_MINUS.sub("-", cell)
    return bool(_GROUPED["."].fullmatch(cell) or (may_group_by_points and _GROUPED[","].fullmatch(cell)))


def with_point(cell: str, mark: str | None) -> str:
    """Converts a number with this decimal mark to one with a point. Any other text is unchanged."""
    cell = _TYPESET_MINUS.sub("-", cell)
    if mark == "." and _GROUPED["."].fullmatch(cell):
        return cell.replace(",", "")
    if (mark == "," and _GROUPED[","].fullmatch(cell)) or (mark != "." and _ONE_COMMA.fullmatch(cell)):
        return cell.replace(".", "").replace(",", ".")
    return cell
