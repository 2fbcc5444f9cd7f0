"""From a listing's text to cards: a type and a statement each, with continuations joined and no comments."""

import re
import string
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Final, NamedTuple

from cotick.library.dynamo.blanks import NAME, Statement
from cotick.library.dynamo.faults import Place

# Each character maps to one character, so that columns match the file.
_AS_PUNCHED: Final[dict[int, str]] = {
    **{ord(letter): letter.upper() for letter in string.ascii_lowercase},
    **{code + 0xFEE0: chr(code).upper() for code in range(0x21, 0x7F)},  # full-width forms
    **dict(zip(map(ord, "。·、−–—×÷"), "..,---*/", strict=True)),
    **dict.fromkeys(map(ord, "\u3000\u00a0\u202f\u200b\ufeff\f\x1a"), " "),
}
# An equation's number as books print it, a form number of 1963, and the type.
_HEAD: Final = re.compile(r"[ \t]*(?:[0-9][0-9.]*[ \t]+)?[0-9]*(\*|NOTE|[^ \t]+)[ \t]*")
_CONTINUATION: Final = re.compile(r"X[0-9]*")
_DEFINED: Final = re.compile(rf"\b({NAME})(?:[ *]*|\([^()=]{{0,80}}\)| ?\. ?[JKL]+ ?)=")
_WORDS: Final = re.compile(NAME)

# All but NOTE are options that cotick ignores.
_COMMENTS: Final = frozenset({"NOTE", "D", "OPT", "SAVE", "QUIT"})
_TEXTS: Final = frozenset({"*", "RUN", "EDIT", "MEND"})


@dataclass(frozen=True, eq=False)
class Card:
    type: str
    text: str  # in upper case, unless it is a title or a run's name
    head: Place
    pieces: tuple[tuple[int, Place], ...]  # where in `text` each line's part begins, and where in the file

    def place(self, offset: int = 0) -> Place:
        start, (file, line, column) = self.pieces[bisect_right(self.pieces, offset, key=_start) - 1]
        return Place(file, line, column + offset - start)


def _start(piece: tuple[int, Place]) -> int:
    return piece[0]


class _Line(NamedTuple):
    type: str
    written: str
    punched: str
    head: Place
    start: int  # of what follows the type

    @property
    def place(self) -> Place:
        return self.head._replace(column=self.start + 1)


def as_punched(text: str) -> str:
    return text.translate(_AS_PUNCHED)


def lone_card(type: str, text: str, origin: str) -> Card:
    """A card that is not from a file."""
    return Card(type, as_punched(text), Place(origin), ((0, Place(origin)),))


def read_cards(text: str, file: str, functions: frozenset[str]) -> Iterator[Card]:
    lines = list(_lines(text, file))
    names = _names_in(lines)
    firsts = [at for at, line in enumerate(lines) if not (at and _CONTINUATION.fullmatch(line.type))]
    for first, end in pairwise([*firsts, len(lines)]):
        line = lines[first]
        if line.type in _TEXTS:
            yield Card(line.type, line.written[line.start :].strip(" \t\x1a"), line.head, ((0, line.place),))
        elif line.type not in _COMMENTS:
            yield _joined(lines[first:end], Statement(line.type, names, functions))


def _lines(text: str, file: str) -> Iterator[_Line]:
    for number, written in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        punched = as_punched(written).rstrip(" \t")
        if head := _HEAD.match(punched):
            yield _Line(head[1], written, punched, Place(file, number, head.start(1) + 1), head.end())


def _names_in(lines: list[_Line]) -> set[str]:
    """An approximate list of the names that the listing defines, to tell an equation from its comment."""
    names = {"DT", "TIME"}
    for line in lines:
        if line.type not in _COMMENTS | _TEXTS:
            names.update((_WORDS if line.type == "MACRO" else _DEFINED).findall(line.punched, line.start))
    return names


def _joined(lines: list[_Line], statement: Statement) -> Card:
    pieces = []
    for line in lines:
        pieces.append((statement.length, line.place))
        commented = statement.take(line.punched[line.start :], is_continued=line is not lines[-1])
        if commented and statement.is_complete:
            break  # the other cards continue the comment
    return Card(lines[0].type, statement.text.removesuffix(";"), lines[0].head, tuple(pieces))
