"""A part of the record: by kind, source and time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Final

from cotick.errors import InputError, suggestion
from cotick.runs.record import read_checked

KINDS: Final = ("event", "message", "undeliverable", "resolution", "state", "property", "structure", "device")

_REMEMBERED_SOURCES: Final = 10_000


class Selection:
    """No kinds, or no sources, means all. A source stands for its parts too. Both times are included."""

    def __init__(self, kinds: Sequence[str], sources: Sequence[str], start_s: float, end_s: float) -> None:
        for kind in kinds:
            if kind not in KINDS:
                raise InputError(f"the record has no kind {kind!r:.80}; {suggestion(kind, KINDS)}")
        if start_s > end_s:
            raise InputError(f"the start, {start_s:g} s, is after the end, {end_s:g} s")
        self._sources = sources
        self._passed_over: set[str] = set()
        self._found = False
        self.kinds = frozenset(kinds or KINDS)
        self._prefixes = tuple(f"{source.strip('/') or '/'}/" for source in sources) or ("",)
        self._start_s, self._end_s = start_s, end_s

    def of(self, record: Path) -> Iterator[tuple[bytes, dict[str, Any]]]:
        for line, entry in read_checked(record):
            if entry["time"] > self._end_s:
                return
            if entry["time"] >= self._start_s and entry["kind"] in self.kinds:
                if self._has_source(entry):
                    self._found = True
                    yield line, entry
                elif len(self._passed_over) < _REMEMBERED_SOURCES:
                    self._passed_over.add(entry["source"])

    def takes(self, entry: dict[str, Any]) -> bool:
        """Whether the entry's time and source are selected. Its kind is ignored."""
        return self._start_s <= entry["time"] <= self._end_s and self._has_source(entry)

    def _has_source(self, entry: dict[str, Any]) -> bool:
        return f"{entry['source']}/".startswith(self._prefixes)

    def hint(self) -> str:
        """Call this after `of`. It explains an empty result, if a source is the cause."""
        if self._found or not self._passed_over:
            return ""
        source = self._sources[0]
        return (
            f"none of these entries is from {source!r:.200}; {suggestion(source, sorted(self._passed_over))}"
        )
