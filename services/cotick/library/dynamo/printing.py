"""A run's rows, as a table to read or as CSV. Each row is written as it comes, so none is lost to a fault."""

import csv
import re
from collections.abc import Callable, Sequence
from typing import Final, TextIO

Rows = Callable[[Sequence[float]], object]  # takes TIME, and then the variables

_FORMULA: Final = re.compile(r"\s*[=+\-@]")
_WIDTH: Final = 12  # of -1.23457e+10


class Table:
    def __init__(self, out: TextIO, title: str) -> None:
        self._out, self._before = out, f"{_visible(title)}\n" if title else ""

    def begin(self, run: str, labels: list[str]) -> Rows:
        widths = [max(_WIDTH, len(label)) for label in ("TIME", *labels)]

        def write(cells: Sequence[str]) -> None:
            print(*map(str.rjust, cells, widths), file=self._out)

        print(f"{self._before}RUN {_visible(run)}", file=self._out)
        self._before = "\n"
        write(["TIME", *labels])
        return lambda row: write([f"{row[0]:.10g}", *(f"{value + 0.0:.6g}" for value in row[1:])])


class Csv:
    """One header for all runs. A run that lacks a variable leaves its cells empty."""

    def __init__(self, out: TextIO, labels: list[str]) -> None:
        self._writer = csv.DictWriter(out, ["RUN", "TIME", *map(_column, labels)], lineterminator="\n")
        self._writer.writeheader()

    def begin(self, run: str, labels: list[str]) -> Rows:
        columns = ["TIME", *map(_column, labels)]
        name = f"'{run}" if _FORMULA.match(run) else run  # a spreadsheet would take it for a formula
        return lambda row: self._writer.writerow(
            {"RUN": name, **dict(zip(columns, map(_exact, row), strict=True))}
        )


def _column(label: str) -> str:
    return "RUN.K" if label == "RUN" else label


def _exact(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")  # the sum turns -0.0 into 0.0


def _visible(text: str) -> str:
    """Replaces control characters, so that a listing's title cannot control a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
