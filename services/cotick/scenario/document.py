"""Parses YAML text into items.

The tree is built from the parser's events, without recursion, and measured as it grows. So a document that is
too deep, or whose aliases expand too much, is refused early. ruamel's own nodes are slower, need twice the
memory, and cannot name the line where a document gets too deep.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from cotick.errors import suggestion
from cotick.scenario.items import Item, Listing, Scalar, Table, unquoted_value
from cotick.scenario.source import MEBIBYTE, Where

MAX_YAML_BYTES: Final = 8 * MEBIBYTE
MAX_NESTING: Final = 50
MAX_VALUES: Final = 2_000_000  # with every alias expanded
_CHARACTERS_A_VALUE: Final = 100  # a long text counts as several values

_MERGE: Final = "<<"
_TEXT_TAG: Final = "tag:yaml.org,2002:str"


class _Measured(NamedTuple):
    item: Item
    values: int
    height: int


@dataclass
class _Open:
    """A list or a mapping that is still being parsed."""

    where: Where
    anchor: str | None
    values_before: int
    height: int = 1
    items: list[Item] = field(default_factory=list)


def parse_yaml(text: str, origin: Where) -> Item:
    """Parses one YAML document. If the text is a whole file, each item gets its line number."""
    return _Composer(text, origin, whole_file=False).compose()


def parse_yaml_file(text: str, file: str) -> Item:
    return _Composer(text, Where(file), whole_file=True).compose()


class _Composer:
    def __init__(self, text: str, origin: Where, *, whole_file: bool) -> None:
        self.text = text
        self.origin = origin
        self.whole_file = whole_file
        self.where = origin  # of the last event
        self.anchors: dict[str, _Measured] = {}
        self.values = 0
        self.stack = [_Open(origin, None, 0)]

    def compose(self) -> Item:
        documents = self.stack[0].items
        for event in self._events():
            self.where = self._at(event.start_mark.line)
            if isinstance(event, events.ScalarEvent):
                self._scalar(event)
            elif isinstance(event, events.AliasEvent):
                self._alias(event.anchor)
            elif isinstance(event, events.CollectionStartEvent):
                self._refuse_tag(event.tag)
                self.stack.append(_Open(self.where, event.anchor, self.values))
                self._count(1, 0)
            elif isinstance(event, events.CollectionEndEvent):
                self._close(is_mapping=isinstance(event, events.MappingEndEvent))
            elif isinstance(event, events.DocumentStartEvent) and documents:
                raise self.where.error("a second YAML document starts here; a scenario may have only one")
        return documents[0] if documents else Scalar(self.origin, "", None)

    def _events(self) -> Iterator[Any]:
        try:
            yield from YAML(typ="safe", pure=True).parse(self.text)
        except MarkedYAMLError as error:
            raise self._at(error.problem_mark.line).error(self._explain(error)) from None
        except ReaderError as error:
            where = self._at(self.text.count("\n", 0, error.position))
            raise where.error(f"YAML does not allow the character U+{error.character:04X}") from None
        except (AssertionError, ValueError, OverflowError) as error:  # a wrong %YAML version, or \U escape
            raise self.where.error(f"this is not valid YAML: {error}") from None

    def _at(self, index: int) -> Where:
        return Where(self.origin.file, index + 1) if self.whole_file else self.origin

    def _explain(self, error: MarkedYAMLError) -> str:
        if self.text[error.problem_mark.index :].startswith("\t"):
            return "YAML does not allow a tab here; use spaces"
        before = self.text.find(":\N{NO-BREAK SPACE}", 0, error.problem_mark.index)
        if self.whole_file and before >= 0:
            line = self.text.count("\n", 0, before) + 1
            return (
                f"this is not valid YAML; line {line} has a no-break space after a colon; use a plain space"
            )
        reason = f"this is not valid YAML: {error.problem}"
        if self.whole_file and error.context and error.context_mark:
            reason += f" ({error.context} from line {error.context_mark.line + 1})"
        return reason

    def _refuse_tag(self, tag: str | None) -> None:
        if tag:
            raise self.where.error(f"a scenario cannot have the YAML tag {tag!r:.80}; remove or quote it")

    def _scalar(self, event: events.ScalarEvent) -> None:
        if event.tag != _TEXT_TAG:
            self._refuse_tag(event.tag)
        value = event.value if event.style or event.tag else unquoted_value(event.value)
        scalar = Scalar(self.where, event.value, value, (event.start_mark.index, event.end_mark.index))
        values = 1 + len(event.value) // _CHARACTERS_A_VALUE
        self._count(values, 0)
        self._add(_Measured(scalar, values, 0), event.anchor)

    def _alias(self, anchor: str) -> None:
        if any(holder.anchor == anchor for holder in self.stack):
            raise self.where.error(f"the alias *{anchor} is inside the value that it stands for")
        if anchor not in self.anchors:
            raise self.where.error(
                f"no anchor &{anchor} comes before this; {suggestion(anchor, self.anchors)}"
            )
        measured = self.anchors[anchor]
        self._count(measured.values, measured.height)
        self._add(measured, None)

    def _close(self, *, is_mapping: bool) -> None:
        done = self.stack.pop()
        item = _table(done.where, done.items) if is_mapping else Listing(done.where, done.items)
        self._add(_Measured(item, self.values - done.values_before, done.height), done.anchor)

    def _count(self, values: int, height: int) -> None:
        self.values += values
        if self.values > MAX_VALUES:
            raise self.where.error(
                f"with its aliases expanded this exceeds the limit of {MAX_VALUES:,} values"
            )
        if len(self.stack) - 1 + height > MAX_NESTING:
            raise self.where.error(f"this is nested deeper than the limit of {MAX_NESTING} levels")

    def _add(self, measured: _Measured, anchor: str | None) -> None:
        if anchor:
            self.anchors[anchor] = measured
        holder = self.stack[-1]
        holder.items.append(measured.item)
        holder.height = max(holder.height, measured.height + 1)


def _table(where: Where, items: list[Item]) -> Table:
    table = Table(where, {}, {})
    for key, value in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key, Scalar):
            raise key.unexpected("a key", "text")
        if first := table.keys.get(key.text):
            earlier = "" if first.where == key.where else f"; it is on line {first.where.line} already"
            raise key.where.error(f"the key {key.text!r:.80} is repeated{earlier}")
        if isinstance(value, Scalar) and value.value is None and not value.text:
            value = Scalar(key.where, "", None)  # the parser puts it wherever the next token is
        table.keys[key.text], table.entries[key.text] = key, value
    if table.keys.pop(_MERGE, None):
        for source in table.entries.pop(_MERGE).one_or_more():
            merged = source.as_table(f"what `{_MERGE}` merges")
            for name in merged.keys:
                table.keys.setdefault(name, merged.keys[name])
                table.entries.setdefault(name, merged.entries[name])
    return table
