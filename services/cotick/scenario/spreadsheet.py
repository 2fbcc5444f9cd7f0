"""A CSV file of inputs, as spreadsheets save one. Each row becomes the entry that YAML would give.

The header decides the delimiter, because `csv.Sniffer` gives up on a title
above the header and on rows of unequal length.
"""

import io
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Final, get_args

from cotick.dates import DateOrder, is_timestamp, order_shown_by, parse_timestamp
from cotick.errors import InputError, suggestion
from cotick.scenario.csv_text import DELIMITERS, REMARKS, depends_on_the_mark, rows_of, stray_cell, with_point
from cotick.scenario.items import Cell, Item, Scalar, Table, unquoted_value
from cotick.scenario.script import INPUT_KEYS, input_entry
from cotick.scenario.source import MEBIBYTE, Where, read_text

MAX_CSV_BYTES: Final = 32 * MEBIBYTE  # of all a scenario's CSV files together

_ALIASES: Final = dict.fromkeys(("time", "timestamp", "date", "datetime"), "at")
_TITLE_ROWS: Final = 20  # that may stand above the header
_QUANTITIES: Final = ("at", "value", "content", "transit_time", "valid_time", "id")
_IF_A_SERIES: Final = " (a time series, with a column for each signal, is an entity: `model: FILE.csv`)"
_PAYLOADS: Final = {"value": "to", "content": "type"}  # each with the key that decides its type

# Codes such as `007` or `1_2` stay text: no spreadsheet writes a number that way.
_CODE: Final = re.compile(r"[-+]?0[0-9xo]|.*_")
# How spreadsheets show negative numbers, thousands and errors. Among numbers, these are mistakes.
_FORMATTED: Final = re.compile(
    r"\([\d.,]+\)|[\d.,]+-|[-+]?[1-9]\d{0,2}(?:[\s']\d{3})+(?:[.,]\d+)?|#[A-Z][A-Z/0]+[!?]?"
)


class Spreadsheet:
    """Rows are parsed on each iteration, because the text is far smaller than the parsed entries."""

    def __init__(self, path: Path, entry: Table, characters_before: int = 0) -> None:
        entries = dict(entry.check_keys("an input", ("csv", "decimal", "date_order", *INPUT_KEYS)))
        named_at = entries.pop("csv").where
        self.file = str(path)
        self.text = read_text(path, named_at, MAX_CSV_BYTES)
        if characters_before + len(self.text) > MAX_CSV_BYTES:
            raise named_at.error(
                f"the CSV files exceed their limit of {MAX_CSV_BYTES // MEBIBYTE} MiB together"
            )
        self.decimal = _choice(entries.pop("decimal", None), "`decimal`", (".", ","))
        self.date_order = _choice(entries.pop("date_order", None), "`date_order`", get_args(DateOrder))
        self.defaults = Table(entry.where, entries, {name: entry.keys[name] for name in entries})
        self.delimiter, self.header_line, titles = self._find_header()
        self.columns = self._columns(titles)
        # Where the comma is the decimal mark, spreadsheets separate by semicolons, and 1.234 is a thousand.
        comma = r'"[-+]?\d+,\d+"' if self.delimiter == "," else r"\d,\d"
        self.may_group_by_points = self.delimiter == ";" or bool(re.search(comma, self.text))

    def __iter__(self) -> Iterator[Table]:
        for entry in self._entries():
            for column, cell in _payloads(entry):
                cell.in_text_column = column in self._text_columns
            yield input_entry(entry)

    def _entries(self) -> Iterator[Table]:
        for where, cells in self._rows(self.delimiter):
            if where.line and where.line > self.header_line:
                yield self._entry(where, cells)

    @cached_property
    def _text_columns(self) -> set[tuple[str, str]]:
        """The columns that are neither all numbers nor all truth values."""
        kinds = defaultdict(set)
        for entry in self._entries():
            for column, cell in _payloads(entry):
                if cell.value is not None and not cell.needs_parsing:
                    kinds[column].add(_kind(cell))
        return {
            column
            for column, found in kinds.items()
            if found not in ({"number"}, {"number", "formatted"}, {"truth"})
        }

    def _rows(self, delimiter: str, *, strict: bool = True) -> Iterator[tuple[Where, list[str]]]:
        """Without empty rows and comments."""
        for line, cells in rows_of(io.StringIO(self.text, newline=""), self.file, delimiter, strict=strict):
            yield Where(self.file, line), cells

    def _find_header(self) -> tuple[str, int, list[str]]:
        """The first row that names the most known columns, and the delimiter that splits it so."""
        rows = [
            (sum(_column_name(cell) in INPUT_KEYS for cell in cells), delimiter, where.line or 1, cells)
            for delimiter in reversed(DELIMITERS)
            for where, cells in islice(self._rows(delimiter, strict=False), _TITLE_ROWS + 1)
        ]
        if not rows:
            raise Where(self.file).error("the file is empty; it needs a header, such as `at,to,value`")
        known, delimiter, line, cells = max(rows, key=lambda row: (row[0], -row[2]))
        if not known:
            raise Where(self.file, line).error(
                f"a header must name the columns; {suggestion('', INPUT_KEYS)}"
            )
        return delimiter, line, cells

    def _columns(self, titles: list[str]) -> list[str]:
        where = Where(self.file, self.header_line)
        names = [_column_name(title) for title in titles]
        for index, name in enumerate(names):
            if name and name not in (*INPUT_KEYS, REMARKS[0]):
                hint = suggestion(name, (*INPUT_KEYS, *_ALIASES, REMARKS[0]))
                raise where.error(f"an input has no column {titles[index]!r:.80}; {hint}{_IF_A_SERIES}")
            if name in INPUT_KEYS and names.index(name) < index:
                raise where.error(f"the column {name!r} is repeated")
        given = {*names, *self.defaults.entries}
        if "at" not in given:
            raise where.error("there is no column `at` or `time`")
        if given.isdisjoint(("to", "receiver")):
            raise where.error("there is no column `to` or `receiver`; add one, or give it beside `csv`")
        return names

    def _entry(self, where: Where, cells: list[str]) -> Table:
        entry = Table(where, dict(self.defaults.entries), dict(self.defaults.keys))
        for index, cell in enumerate(cells):
            name = self.columns[index] if index < len(self.columns) else ""
            if cell and not name:
                raise where.error(stray_cell(cell, index, self.delimiter))
            if cell and name in INPUT_KEYS:
                entry.entries[name] = self._cell(name, cell, where)
                entry.keys[name] = Scalar(where, name, name)
        return entry

    def _cell(self, name: str, text: str, where: Where) -> Cell:
        try:
            if name == "at" and is_timestamp(text):
                text = self._year_first(text)
            return Cell(where, text, unquoted_value(self._with_point(text) if name in _QUANTITIES else text))
        except InputError as error:
            if name not in _PAYLOADS:
                raise where.error(str(error)) from None
            return Cell(where, text, text, fault=str(error))  # the cell is still valid as text

    def _with_point(self, cell: str) -> str:
        """A number in YAML's spelling; anything else as it is."""
        if cell in ("NaN", "nan"):
            raise InputError(f"{cell} marks a missing value; fill it in, or remove the row")
        if not self.decimal and depends_on_the_mark(cell, may_group_by_points=self.may_group_by_points):
            raise InputError(
                f'{cell} depends on the decimal mark; beside `csv`, write `decimal: "."` or `decimal: ","`'
            )
        return with_point(cell, self.decimal)

    @cached_property
    def _order_of_dates(self) -> DateOrder | None:
        column = self.columns.index("at")
        rows = (cells for _, cells in self._rows(self.delimiter))
        return self.date_order or order_shown_by(cells[column] for cells in rows if cells[column:])

    def _year_first(self, cell: str) -> str:
        wall, zone = parse_timestamp(cell, self._order_of_dates)
        return f"{wall.isoformat(' ')} {zone}".strip()


def _choice(item: Item | None, what: str, choices: tuple[str, ...]) -> Any:
    if item and item.as_text(what) not in choices:
        raise item.unexpected(what, " or ".join(f'"{choice}"' for choice in choices))
    return item.as_text(what) if item else None


def _payloads(entry: Table) -> Iterator[tuple[tuple[str, str], Cell]]:
    """A row's value or content, with its column. Each port name and message type has a column of its own."""
    for name, key in _PAYLOADS.items():
        cell, decider = entry.entries.get(name), entry.entries.get(key)
        if isinstance(cell, Cell) and isinstance(decider, Scalar):
            yield (name, decider.text.rpartition(".")[2] if key == "to" else decider.text), cell


def _kind(cell: Cell) -> str:
    if isinstance(cell.value, bool):
        return "truth"
    if _FORMATTED.fullmatch(cell.text):
        return "formatted"
    overflows = cell.value in (math.inf, -math.inf) and cell.text[-1].isdigit()  # as 1E999 does
    is_text = isinstance(cell.value, str) and not cell.fault
    return "text" if is_text or overflows or _CODE.match(cell.text) else "number"


def _column_name(title: str) -> str:
    name = title.lower().replace(" ", "_")
    return REMARKS[0] if name.removesuffix("s") in REMARKS else _ALIASES.get(name, name)
