"""What the page shows of a run, in a bounded number of bytes.

Invariant: each kind of entry has its own bounded store, a shelf. A full shelf is thinned evenly in simulated
time: it keeps the last entry of each series in each interval, and the interval doubles. So the latest entry
is always kept, and so is a rare type of message. The entries' numbers are stored separately, with every peak.
"""

from collections import deque
from collections.abc import Hashable
from typing import Any, Final, NamedTuple

from cotick.monitor.page.series import Numbers, contents_of
from cotick.runs.view import abridged, entry_line
from cotick_protocol.codec import to_json

_KIB: Final = 1024


class _Room(NamedTuple):
    size: int
    series: tuple[str, ...] = ("source",)  # the fields that tell one series from another
    longest: int = 16 * _KIB  # a longer entry is abridged
    tail: int = 0  # this many of the latest entries are also kept, unthinned


_ROOMS: Final = {
    "about": _Room(16 * _KIB),
    "layout": _Room(2048 * _KIB),
    "scenery": _Room(8192 * _KIB),
    "scene": _Room(4096 * _KIB),
    "state": _Room(3072 * _KIB, longest=256 * _KIB),
    "property": _Room(512 * _KIB, ("source", "name")),
    "built": _Room(512 * _KIB),
    "fields": _Room(1024 * _KIB),
    "array": _Room(3072 * _KIB, ("source", "name"), longest=64 * _KIB),
    "resolution": _Room(1536 * _KIB),
    "cause": _Room(1536 * _KIB),
    "steering": _Room(256 * _KIB, ("command",), tail=100),
    "message": _Room(1024 * _KIB, ("type",), 2 * _KIB, tail=100),
    "undeliverable": _Room(256 * _KIB, ("type",), 2 * _KIB, tail=20),
    "event": _Room(768 * _KIB, ("source", "port"), 2 * _KIB, tail=100),
}
# The field that has an entry's numbers, and the one that names them.
_VALUES: Final = {
    "state": ("public", ""),
    "fields": ("fields", ""),
    "property": ("value", "name"),
    "event": ("value", "port"),
    "array": ("measures", "name"),
}
# These may come twice: a resumed run repeats some time, and a watcher gets a frame before it is stored.
_REPEATED: Final = frozenset({"layout", "scenery", "scene", "built", "fields", "array", "cause"})
_MOST_REMEMBERED: Final = 100_000


class _Item(NamedTuple):
    number: int
    time: float
    series: Hashable
    line: bytes


class _Shelf:
    def __init__(self, room: _Room) -> None:
        self.room = room
        self.interval_s = 0.0
        self._items: dict[Hashable, _Item] = {}  # oldest first
        self._tail: deque[_Item] = deque(maxlen=room.tail)
        self._size = 0

    def add(self, item: _Item) -> None:
        self._tail.append(item)
        self._put(item)
        if self._size > self.room.size:
            self._thin(item.time)

    def _put(self, item: _Item) -> None:
        place = (item.series, -(-item.time // self.interval_s)) if self.interval_s else item.number
        if earlier := self._items.pop(place, None):
            self._size -= len(earlier.line)
        self._items[place] = item
        self._size += len(item.line)

    def _thin(self, now: float) -> None:
        goal = self.room.size * 3 // 4
        while self._size > goal and self.interval_s <= now:
            self.interval_s = 2 * self.interval_s or 2.0**-20
            items, self._items, self._size = self._items, {}, 0
            for item in items.values():
                self._put(item)
        for place in list(self._items)[:-1]:  # there are too many series for even one entry of each
            if self._size > goal:
                self._size -= len(self._items.pop(place).line)

    def since(self, number: int) -> set[_Item]:
        found = {item for item in self._tail if item.number > number}
        for item in reversed(self._items.values()):
            if item.number <= number:
                break
            found.add(item)
        return found


class History:
    def __init__(self) -> None:
        self.last = 0  # the number of the latest entry
        self.end_s = 0.0  # and the latest time
        self._shelves = {kind: _Shelf(room) for kind, room in _ROOMS.items()}
        self._numbers = Numbers()
        self._latest: dict[Hashable, tuple[tuple[float, int], int]] = {}  # each series' tag, and a hash

    def add(self, line: bytes, entry: dict[str, Any]) -> None:
        kind, time, source = entry["kind"], entry["time"], entry["source"]
        line, self.end_s = line.rstrip(), max(self.end_s, time)
        if kind not in _ROOMS or (kind in _REPEATED and self._is_repeat(line, entry)):
            return
        self._shelve(line, entry)
        if kind in _VALUES:
            field, naming = _VALUES[kind]
            name = str(entry.get(naming, ""))
            numbers, arrays = contents_of(name, entry.get(field))
            self._numbers.add(self.last, time, (kind, source, name), numbers)
            for name, values in arrays.items():
                array = {"time": time, "kind": "array", "source": source, "name": name}
                self._shelve(entry_line(**array, values=values), array)

    def _is_repeat(self, line: bytes, entry: dict[str, Any]) -> bool:
        series = entry["kind"], entry["source"], str(entry.get("name"))
        tag = entry["time"], entry.get("microstep", -1)
        if (latest := self._latest.get(series)) and (tag < latest[0] or hash(line) == latest[1]):
            return True
        if len(self._latest) >= _MOST_REMEMBERED:
            self._latest.clear()
        self._latest[series] = tag, hash(line)
        return False

    def _shelve(self, line: bytes, entry: dict[str, Any]) -> None:
        shelf = self._shelves[entry["kind"]]
        self.last += 1
        series = tuple(str(entry.get(field)) for field in shelf.room.series)
        shelf.add(
            _Item(
                self.last, entry["time"], series, abridged(entry) if len(line) > shelf.room.longest else line
            )
        )

    def series(self) -> list[dict[str, Any]]:
        return self._numbers.since(0)

    def as_json(self, since: int, **facts: Any) -> bytes:
        """The facts, the intervals to which kinds are `thinned`, the `series` and the `entries`."""
        items = sorted(item for shelf in self._shelves.values() for item in shelf.since(since))
        facts["thinned"] = {kind: one.interval_s for kind, one in self._shelves.items() if one.interval_s}
        facts |= {"has_every_series": self._numbers.is_complete, "series": self._numbers.since(since)}
        return b'%b,"entries":[%b]}' % (
            to_json(facts).removesuffix(b"}"),
            b",".join(one.line for one in items),
        )
