"""The names that a condition relies on. With a misspelt name, `never` would hold whatever the run did.

Invariant: each source, port, key and message type is either declared by a model, refused before the run, or
made a premise. An expectation is missed unless all its premises occur in the run.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Final

from cotick.errors import suggestion
from cotick.kernel.messages import segments
from cotick.scenario.conditions import UNKNOWN, Condition, part_at
from cotick.scenario.declared import Declared
from cotick.scenario.queries import Names, Query, Text

_MESSAGES: Final = ("message", "undeliverable")
_PATHS: Final = ("source", "sender", "receiver")
_CHOICES: Final = {"direction": ("in", "out"), "change": ("add", "remove", "connect", "disconnect", "select")}
_REMEMBERED: Final = 1000  # names from which to suggest one


class Premise:
    """Something that must occur in the record at least once."""

    def __init__(self, query: Query, known: Sequence[str] = ()) -> None:
        self.query = query
        self.kinds: tuple[str, ...] = _MESSAGES if query.kind in _MESSAGES else (query.kind,)
        self._seen = dict.fromkeys(known)

    def is_met_by(self, record: Mapping[str, Any]) -> bool:
        raise NotImplementedError

    def fault(self) -> str:
        raise NotImplementedError

    def _note(self, names: Sequence[str]) -> None:
        if len(self._seen) < _REMEMBERED:
            self._seen.update(dict.fromkeys(names))


class _TextOccurs(Premise):
    def __init__(self, query: Query, text: Text, known: Sequence[str]) -> None:
        super().__init__(query, known)
        self._text = text
        self._is_path = text.field in _PATHS and query.kind != "device"
        if self._is_path:  # any record of the model proves that it exists
            self.kinds = (*self.kinds, "state", "structure")

    def is_met_by(self, record: Mapping[str, Any]) -> bool:
        found = [record.get(name) for name in (_PATHS if self._is_path else [self._text.field])]
        if self._is_path and "member" in record:
            found.append("/".join((*segments(record["source"]), record["member"])))
        names = [name for one in found for name in (one if isinstance(one, tuple | list) else [one]) if name]
        self._note(names)
        return any(map(self._text.matches, names))

    def fault(self) -> str:
        field, text, _ = self._text
        declaring = "declares it with @message_type" if field == "type" else "declares it"
        hint = f"; {suggestion(text, self._seen)}" if self._seen else ""
        return f"no {self.query.kind} has the {field} {text!r}, and no model {declaring}{hint}"


class _KeyOccurs(Premise):
    def __init__(self, query: Query, key: Names, *, may_be_item: bool = False) -> None:
        """`may_be_item`: as in `"late" in content`, which names no key if the content is a text or a list."""
        super().__init__(query)
        self._key, self._may_be_item = key, may_be_item

    def is_met_by(self, record: Mapping[str, Any]) -> bool:
        if not self.query.is_about(record):
            return False
        with suppress(TypeError):  # an array without its values, which the condition itself reports
            if part_at(record, self._key) is not UNKNOWN:
                return True
            holder = part_at(record, self._key[:-1])
            self._note(list(holder) if isinstance(holder, dict) else ())
            return self._may_be_item and isinstance(holder, str | list)
        return True

    def fault(self) -> str:
        hint = suggestion(self._key[-1], self._seen) if self._seen else "give the port or the message a type"
        return f"no such {self.query.kind} has {'.'.join(self._key)}, and no model declares it; {hint}"


def refuse_impossible(condition: Condition, declared: Declared) -> None:
    """Refuses names that cannot occur. Messages and frames from outside may have any name, so they pass."""
    for query in condition.queries:
        is_closed = declared.is_fixed and query.kind in ("event", "resolution", "structure")
        for text in query.texts:
            if text.field in _CHOICES or (is_closed and text.field in ("source", "port", "old", "new")):
                for missing, known in _undeclared(query, text, declared, ()):
                    raise condition.where.error(
                        f"no such {query.kind} can have the {missing.field} {missing.text!r}; "
                        + suggestion(missing.text, known)
                    )


def premises_of(condition: Condition, declared: Declared, devices: Sequence[str]) -> Iterator[Premise]:
    for query in condition.queries:
        for text in query.texts:
            yield from (_TextOccurs(query, *one) for one in _undeclared(query, text, declared, devices))
            if text.is_part and text.field in ("content", "value") and not declared.has_key(query, text[:2]):
                yield _KeyOccurs(query, text[:2], may_be_item=True)
        yield from (_KeyOccurs(query, key) for key in query.keys if not declared.has_key(query, key))


def _undeclared(
    query: Query, text: Text, declared: Declared, devices: Sequence[str]
) -> Iterator[tuple[Text, Sequence[str]]]:
    """Each name in the text that nothing declares, paired with the declared names."""
    known: Sequence[str]
    texts = [text]
    match text.field:
        case "source" if query.kind == "device":
            known = devices
        case "source" | "sender" | "receiver":
            known = [*declared.sources(query.kind), *(["outside"] if query.kind in _MESSAGES else ())]
        case "port":
            known = [port.name for port in declared.outputs(query)]
        case "type":
            known = declared.message_types()
        case "old" | "new":
            known = declared.resolutions(query)
            texts = [Text(text.field, name) for name in text.text.split("+")]
        case "member" | "forward_to":
            known = [node.name for node in declared.nodes.values() if node.parent]
        case "model":
            known = [kind.__name__ for kind in declared.kinds]
        case "direction" | "change":
            known = _CHOICES[text.field]
        case _:
            return
    yield from ((one, list(dict.fromkeys(known))) for one in texts if not any(map(one.matches, known)))
