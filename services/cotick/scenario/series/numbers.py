"""The numbers of one file, which all have one decimal mark."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Final

from cotick.errors import InputError
from cotick.scenario.csv_text import depends_on_the_mark, with_point

_BLANK_BETWEEN_THOUSANDS: Final = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_DECIMAL_MARK: Final = re.compile(r"([.,])\d+(?:[eE][-+]?\d+)?$")
_WHOLE_IN_GROUPS: Final = re.compile(r"[-+\N{MINUS SIGN}]?[1-9]\d{0,2}(?:[.,]\d{3})+")


class Numbers:
    def __init__(self, mark: str | None, delimiter: str, cells: Callable[[], Iterable[str]]) -> None:
        """`cells` yields all the file's numbers. It is read only if the decimal mark is needed."""
        self._given_mark, self._delimiter, self._cells = mark, delimiter, cells

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The given mark, or else that of the first unambiguous number."""
        return self._given_mark or next(filter(None, map(_mark_shown_by, self._cells())), None)

    @cached_property
    def _points_are_decimal(self) -> bool:
        """Spreadsheets that separate by semicolons have decimal commas, and then 1.234 is a thousand."""
        return self._decimal_mark == "." or (not self._decimal_mark and self._delimiter != ";")

    def plain(self, cells: tuple[str, ...]) -> list[float] | None:
        """The fast path, which works for nearly every row."""
        text = "\n".join(cells)
        if "," in text and "." not in text and self._decimal_mark == ",":
            cells = tuple(cell.replace(",", ".") for cell in cells)
        elif "_" in text or ("." in text and not self._points_are_decimal):
            return None
        with suppress(ValueError):
            numbers = [*map(float, cells)]
            return numbers if math.isfinite(sum(numbers)) else None
        return None

    def read(self, cell: str) -> float:
        if plain := self.plain((cell,)):
            return plain[0]
        mark, text = self._decimal_mark, _BLANK_BETWEEN_THOUSANDS.sub("", cell)
        if not mark and depends_on_the_mark(text, may_group_by_points=not self._points_are_decimal):
            raise InputError(f'{cell} depends on the decimal mark; give `decimal: "."` or `decimal: ","`')
        spelled = with_point(text, mark)
        if mark and _mark_shown_by(text) not in (mark, None):
            raise InputError(f"{cell!r:.80} does not have the file's decimal mark, {mark!r}")
        with suppress(ValueError):
            if "_" not in spelled and math.isfinite(number := float(spelled)):
                return number
        raise InputError(f"{cell!r:.80} is not a number")


def _mark_shown_by(cell: str) -> str | None:
    """None for 1,234 and 1.234, which may be whole numbers."""
    found = _DECIMAL_MARK.search(cell[-500:])
    return found[1] if found and not _WHOLE_IN_GROUPS.fullmatch(cell) else None
