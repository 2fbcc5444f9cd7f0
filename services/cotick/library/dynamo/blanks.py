"""Finds where a statement ends and its comment begins.

On punched cards the first blank ended it: `C DEL=3 (WKS)`. People now type `P.J + DT (BR.JK - DR.JK)`. So a
blank ends a statement unless the statement is incomplete there, or clearly continues.
"""

import re
from collections.abc import Collection
from typing import Final

from cotick.library.dynamo.terms import SYSTEM_VARIABLES

NAME: Final = r"[A-Z$][A-Z0-9$_]{0,79}+"

_SUBSCRIPTED: Final = rf"{NAME} ?\. ?(?:JK|KL|J|K)\b"
_CHUNK: Final = re.compile(r"([^ \t]+)([ \t]*)")
_WANTS_MORE: Final = re.compile(r"(?:[-+*/^(,;=<>!≤≥≠]|(?<![0-9.])[A-Z$][A-Z0-9$_]* ?\.)$")
_LAST_NAME: Final = re.compile(rf"({NAME})(\)?)$")
_BELONGS: Final = re.compile(r"\)|\. ?(?:JK|KL|J|K)\b")
_OPERATION: Final = re.compile(
    rf"(?:\*\*|[<>!=] ?=|[-+*/^,;<>=≤≥≠])[-+( \t]*"
    rf"(?:(?P<sure>{_SUBSCRIPTED}|{NAME} ?=)|(?P<name>{NAME})|\.?[0-9]|$)"
)
_SETTING: Final = re.compile(rf"(?:{'|'.join(SYSTEM_VARIABLES)}) ?=")
_BRACKET: Final = re.compile(r"\([^)]{0,200}")
_PROSE: Final = re.compile(r"[^\x00-\x7f]|[-+*/ ]*[A-Z]+ +[A-Z]")

_LISTS: Final = frozenset({"PRINT", "PLOT", "MACRO", "INTRN", "NOISE"})
_FORMULAS: Final = frozenset("LARSN")


class Statement:
    """Gathers one statement from its cards."""

    def __init__(self, card_type: str, names: Collection[str], functions: Collection[str]) -> None:
        self.length = 0
        self._type, self._names, self._functions = card_type, names, functions
        self._parts: list[str] = []
        self._tail = ""
        self._open = 0  # parentheses
        self._has_body = card_type in _LISTS  # an equation has one from its `=` on
        self._is_spaced = False  # its author puts blanks into equations

    @property
    def text(self) -> str:
        return "".join(self._parts)

    @property
    def is_complete(self) -> bool:
        ends_in_symbol = self._type == "PLOT" and self._tail[-2:-1] == "="
        return self._has_body and self._open <= 0 and (ends_in_symbol or not _WANTS_MORE.search(self._tail))

    def take(self, line: str, *, is_continued: bool) -> bool:
        """Adds a card's part of the statement. Returns whether a comment follows it."""
        for chunk in _CHUNK.finditer(line):
            self._add(chunk[1])
            if gap := chunk[2]:
                rest, is_near = line[chunk.end() : chunk.end() + 300], len(gap.expandtabs()) <= 2
                if is_near and self._prints_more(rest):
                    gap = f",{gap[1:]}"
                elif not self._goes_on(rest, is_near, is_continued):
                    return True
                self._add(gap)
                self._is_spaced = True
        return False

    def _add(self, text: str) -> None:
        self._parts.append(text)
        self.length += len(text)
        self._tail = (self._tail + text)[-24:]
        self._open += text.count("(") - text.count(")")
        self._has_body |= "=" in text

    def _prints_more(self, rest: str) -> bool:
        """`PRINT A B C` has no comment."""
        words = re.split(r"[ ,]+", rest)
        return self._type == "PRINT" and self.is_complete and all(word in self._names for word in words)

    def _goes_on(self, rest: str, is_near: bool, is_continued: bool) -> bool:
        if not self.is_complete:
            is_comment = not is_near or (not self._is_spaced and _PROSE.match(rest))
            return not (is_continued and self._has_body and is_comment)
        if _BELONGS.match(rest) or (self._type == "SPEC" and _SETTING.match(rest)):
            return True
        if rest[0] == "(":
            return self._takes_bracket(rest, is_near)
        if not (operation := _OPERATION.match(rest)):
            return False
        if operation["sure"]:
            return True
        if not (name := operation["name"]) or name in self._names or name in self._functions:
            return is_near or (self._is_spaced and self._type in _FORMULAS)
        # Perhaps a misspelt name, which must be refused and not dropped.
        return is_near and self._type in _FORMULAS and (self._is_spaced or not _PROSE.match(rest))

    def _takes_bracket(self, rest: str, is_near: bool) -> bool:
        """Whether a bracket holds arguments, a factor or a scale, and not a unit such as `(WKS)`."""
        inside = _BRACKET.match(rest)[0]  # type: ignore[index]
        if self._type in _LISTS:
            return self._type == "MACRO" or (is_near and not re.search("[A-DF-Z]", inside))
        if self._type not in _FORMULAS or not is_near:
            return False
        last = _LAST_NAME.search(self._tail)
        if last and last[1] in self._functions and not last[2] and last[1] not in self._names:
            return True
        names = re.findall(rf"\b{NAME}", inside)
        is_factor = self._is_spaced or self._tail.endswith((")", "DT"))
        are_known = bool(names) and all(name in self._names for name in names)
        return bool(re.search(_SUBSCRIPTED, inside)) or (is_factor and are_known)
