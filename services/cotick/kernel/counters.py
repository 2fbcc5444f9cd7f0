"""The counts that keep an address from repeating its message ids and its random draws.

They outlive the model, since a resolution is built again and a removed name may come back. So that memory
stays flat while members come and go, a scope remembers only the latest to have left. One that is forgotten
starts its ids afresh, and gets streams that are marked with the tag of its return.

Invariant: what a scope remembers follows from the order of its members' comings and goings alone, which is
the same in every placement.
"""

from __future__ import annotations

import re
from random import Random
from typing import Any, Final, TypeAlias
from zlib import crc32

from cotick_protocol.time import Tag

_LEAST_REMEMBERED: Final = 32
_REMEMBERED_PER_MEMBER: Final = 8  # times the most that a scope has held at once
_SERIES: Final = 64  # of names that differ only in their digits, such as car1 and car2
_DIGITS: Final = re.compile(r"\d+")

Saved: TypeAlias = tuple[Any, ...]


class Counters:
    """Of one address."""

    __slots__ = ("holders", "host", "last_id", "mark", "scope", "streams")

    def __init__(self, mark: tuple[int, ...] = ()) -> None:
        self.last_id = 0
        self.streams: dict[str, int] | None = None  # how many each rank at this address has had
        self.mark = mark
        self.host: str | None = None  # where these counts are kept, if the address is an entity's
        self.holders = 0  # two active resolutions may both have a part of this name
        self.scope: Scope | None = None  # for the addresses below this one

    def next_stream(self, rank: str) -> tuple[int, ...]:
        self.streams = streams = self.streams or {}
        streams[rank] = streams.get(rank, 0) + 1
        return streams[rank], *self.mark

    def below(self) -> Scope:
        self.scope = self.scope or Scope(self.mark)
        return self.scope

    def saved(self) -> Saved:
        return self.last_id, self.streams, self.mark, self.host, self.scope and self.scope.saved()

    @classmethod
    def restored(cls, by_host: dict[str, Saved]) -> Counters:
        """From what each host has saved. Only the host that keeps an address knows its counts."""
        some = next(iter(by_host.values()))
        if (owner := some[3]) in by_host:
            by_host = {owner: (some := by_host[owner])}
        counters = cls()
        counters.last_id, counters.streams, counters.mark, counters.host, scope = some
        if scope:
            counters.below().restore({host: saved[4] for host, saved in by_host.items()})
        return counters


class Scope:
    """The members of one network above the entities, or all the parts of one entity."""

    def __init__(self, mark: tuple[int, ...]) -> None:
        self.present: dict[str, Counters] = {}
        self.departed: dict[str, Counters] = {}  # the earliest first
        self._mark = mark
        self._most_present = 0
        self._last_forgotten: dict[int, tuple[Any, ...]] = {}  # by series, the name's length and the name

    def enter(self, name: str, tag: Tag) -> Counters:
        forgotten = self._last_forgotten
        counters = self.present.get(name) or self.departed.pop(name, None)
        if counters is None:
            # Names mostly count up, so one that is beyond all the forgotten of its series is new.
            may_be_back = forgotten and (len(name), name) <= forgotten.get(_series(name), ())
            counters = Counters(tag if may_be_back else self._mark)
        self.present[name] = counters
        self._most_present = max(self._most_present, len(self.present))
        counters.holders += 1
        return counters

    def leave(self, name: str) -> None:
        self.present[name].holders -= 1
        if self.present[name].holders:
            return
        self.departed[name] = self.present.pop(name)
        if len(self.departed) > _LEAST_REMEMBERED + _REMEMBERED_PER_MEMBER * self._most_present:
            del self.departed[earliest := next(iter(self.departed))]
            forgotten, series = self._last_forgotten, _series(earliest)
            forgotten[series] = max(forgotten.get(series, ()), (len(earliest), earliest))

    def saved(self) -> Saved:
        present, departed = (
            {name: counters.saved() for name, counters in group.items()}
            for group in (self.present, self.departed)
        )
        return present, departed, self._most_present, self._last_forgotten

    def restore(self, by_host: dict[str, Saved]) -> None:
        """The members that are present enter again when their nodes are made."""
        some = next(iter(by_host.values()))
        self.present, self.departed = (
            {
                name: Counters.restored({host: saved[group][name] for host, saved in by_host.items()})
                for name in some[group]
            }
            for group in (0, 1)
        )
        self._most_present, self._last_forgotten = some[2:]


def _series(name: str) -> int:
    return crc32(_DIGITS.sub("", name).encode(errors="replace")) % _SERIES


class Streams:
    """A model's two generators, each made when it is first used."""

    __slots__ = ("key", "numpy", "python")

    def __init__(self, key: str, python: Random | None = None, numpy: Any = None) -> None:
        self.key, self.python, self.numpy = key, python, numpy

    def random(self) -> Random:
        # Text seeds are hashed with SHA-512, the same in every process and on every platform.
        self.python = self.python or Random(self.key)
        return self.python

    def reseed(self, key: str) -> None:
        """In place, since a model may have handed its generator to something that it wraps."""
        self.key = key
        if self.python:
            self.python.seed(key)
        if self.numpy is not None:
            self.numpy.bit_generator.state = Streams(key).rng().bit_generator.state

    def rng(self) -> Any:
        if self.numpy is None:
            from numpy.random import default_rng  # most runs never need numpy

            self.numpy = default_rng(Random(f"numpy {self.key}").getrandbits(256))
        return self.numpy
