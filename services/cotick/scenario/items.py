"""What the user wrote in YAML, a CSV cell or a `--set`, with its file and line.

A scalar keeps both its text and its value, because only its reader knows whether `007` is a name or a number.
ruamel's nodes are not used, because they hold only YAML and cannot raise our errors.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final

from cotick.dates import Calendar, is_timestamp
from cotick.errors import InputError, suggestion
from cotick.scenario.durations import parse_duration, parse_time
from cotick.scenario.source import Where


@dataclass(slots=True)
class Item:
    """Each `as_` method reads the item as one type, or raises InputError. `what` names it in the error."""

    where: Where

    def describe(self) -> str:
        raise NotImplementedError

    def unexpected(self, what: str, expected: str) -> InputError:
        return self.where.error(f"{what} must be {expected}, not {self.describe()}")

    def as_text(self, what: str) -> str:
        raise self.unexpected(what, "text")

    def as_list(self, what: str) -> "Sequence[Item]":
        raise self.unexpected(what, "a list")

    def as_table(self, what: str) -> "Table":
        raise self.unexpected(what, "a mapping (`key: value`)")

    def as_duration(self, what: str) -> int:
        raise self.unexpected(what, "a duration")

    def as_time(self, what: str, calendar: Calendar | None) -> int:
        """A duration since the start, or a date."""
        return self.as_duration(what)

    def one_or_more(self) -> "Sequence[Item]":
        return [self]

    def scalars(self) -> "Iterator[Scalar]":
        """All the scalars in it, at any depth, except keys."""
        raise NotImplementedError


@dataclass(slots=True)
class Scalar(Item):
    text: str
    value: Any
    span: tuple[int, int] = (0, 0)  # in the text that it was parsed from

    def describe(self) -> str:
        return f"{self.text!r:.80}" if self.text else "empty"

    def scalars(self) -> "Iterator[Scalar]":
        yield self

    def as_text(self, what: str) -> str:
        return self.text or Item.as_text(self, what)

    def as_list(self, what: str) -> Sequence[Item]:
        return [] if self.value is None else Item.as_list(self, what)

    def as_table(self, what: str) -> "Table":
        return Table(self.where, {}, {}) if self.value is None else Item.as_table(self, what)

    def as_duration(self, what: str) -> int:
        # Prefer the text, which is exact. But `1_000` and a decimal comma are only correct as values.
        respelled = type(self.value) in (int, float) and not (
            _DECIMAL.fullmatch(self.text) and float(self.text) == self.value
        )
        try:
            return parse_duration(self.value if respelled else self.text)
        except InputError as error:
            raise self.where.error(f"{what}: {error}") from None

    def as_time(self, what: str, calendar: Calendar | None) -> int:
        if not is_timestamp(self.text):
            return self.as_duration(what)
        try:
            return parse_time(self.text, calendar)
        except InputError as error:
            raise self.where.error(f"{what}: {error}") from None


@dataclass(slots=True)
class Verbatim(Scalar):
    """A `--set` value or a CSV cell: text where text is wanted, and YAML anywhere else."""

    @property
    def needs_parsing(self) -> bool:
        """Whether it is a YAML collection or quoted. Any other text is one scalar, even with `:` or `#`."""
        return self.text.lstrip().startswith(("{", "[", '"', "'"))


@dataclass(slots=True)
class Cell(Verbatim):
    """A CSV cell. Where no type is declared, its column decides whether it is text."""

    in_text_column: bool = False
    fault: str = ""  # why it cannot be read as a number, though it looks like one

    def read(self, *, typed: bool) -> Scalar:
        if self.in_text_column and not typed:
            return Scalar(self.where, self.text, self.text)
        if self.fault:
            raise self.where.error(self.fault)
        if isinstance(self.value, str) and not typed:
            raise self.where.error(
                f"{self.describe()} is in a column of numbers; write it as a plain number, "
                "or declare the type of the port or message"
            )
        return self


@dataclass(slots=True)
class Listing(Item):
    items: list[Item]

    def describe(self) -> str:
        return "a list"

    def scalars(self) -> Iterator[Scalar]:
        return (scalar for item in self.items for scalar in item.scalars())

    def as_list(self, what: str) -> Sequence[Item]:
        return self.items

    def one_or_more(self) -> Sequence[Item]:
        return self.items


@dataclass(slots=True)
class Table(Item):
    entries: dict[str, Item]  # by the text of the key
    keys: dict[str, Scalar]

    @classmethod
    def of(cls, where: Where, entries: dict[str, Item]) -> "Table":
        """Builds a table from items that were written elsewhere."""
        return cls(where, entries, {key: Scalar(item.where, key, key) for key, item in entries.items()})

    def describe(self) -> str:
        return "a mapping"

    def scalars(self) -> Iterator[Scalar]:
        return (scalar for item in self.entries.values() for scalar in item.scalars())

    def as_table(self, what: str) -> "Table":
        return self

    def check_keys(
        self, what: str, known: Collection[str], required: Collection[str] = (), noun: str = "key"
    ) -> dict[str, Item]:
        """Returns the entries. Raises InputError if a key is unknown or missing."""
        for name, key in self.keys.items():
            if name not in known:
                raise key.where.error(f"{what} has no {noun} {name!r:.80}; {suggestion(name, known)}")
        for name in required:
            if name not in self.entries:
                raise self.where.error(f"{what} needs `{name}`")
        return self.entries


_WORDS: Final = {
    spelling: value
    for word, value in {"": None, "~": None, "null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
_DIGITS: Final = r"[0-9](?:_?[0-9]){0,999}"
_INTEGER: Final = re.compile(rf"[-+]?{_DIGITS}")
_OTHER_BASE: Final = re.compile(r"0x[0-9a-fA-F]{1,999}|0o[0-7]{1,999}")
_FLOAT: Final = re.compile(rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE: Final = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_DECIMAL: Final = re.compile(r"[-+]?[0-9]*\.?[0-9]*")


def unquoted_value(text: str) -> Any:
    """YAML 1.2's core schema, in which `no` and `2024-05-01` are text; and `1_000` is a number."""
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _OTHER_BASE.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text):
        return float(text)
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    return text
