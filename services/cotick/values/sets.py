"""Restores a set exactly.

The order in which a set iterates and pops, now and after later changes, depends on its hash table:
the table's size, each member's slot, the slots of removed members, and where the last `pop` ended.
Python does not show these, so they are read from CPython's own structure. Nothing is written there.
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import is_
from typing import Any, Final, NamedTuple

from cotick.values.standard import in_order

_LEAST_SIZE: Final = 8
_SLOWER_GROWTH: Final = 50_000  # members; from here on a table doubles, and below it quadruples
_REMOVED: Final = -1  # the hash in the slot of a removed member


class Layout(NamedTuple):
    size: int
    finger: int  # the slot where the next `pop` begins to look
    members: tuple[int, ...]  # their slots, in the order of iteration
    removed: tuple[int, ...]


def layout_of(members: set[Any] | frozenset[Any]) -> Layout | None:
    """None if this interpreter's sets are not built as expected."""
    import ctypes

    if sys.implementation.name != "cpython":
        return None
    header = (ctypes.c_ssize_t * 6).from_address(id(members) + object.__basicsize__)
    fill, used, mask, table, _, finger = header
    if not (len(members) == used <= fill <= mask and mask & (mask + 1) == 0):
        return None
    entries = (ctypes.c_ssize_t * (2 * mask + 2)).from_address(table)[:]
    taken = [slot for slot, key in enumerate(entries[::2]) if key]
    live = tuple(slot for slot in taken if entries[2 * slot + 1] != _REMOVED)
    removed = tuple(slot for slot in taken if entries[2 * slot + 1] == _REMOVED)
    return Layout(mask + 1, finger, live, removed)


def rebuilt(kind: type, members: Sequence[Any], layout: Layout) -> Any:
    """A set or frozenset with these members in this layout, or None if none could be made."""
    for attempt in _attempts(kind, members, layout):
        if layout_of(attempt) == layout and all(map(is_, attempt, members)):
            return attempt
    return None


def _attempts(kind: type, members: Sequence[Any], layout: Layout) -> Iterator[Any]:
    yield kind(members)
    if kind is set:
        yield _placed(members, layout)
    else:
        yield from map(kind, (in_order(members), dict.fromkeys(members), _placed(members, layout)))


class _Filler:
    def __init__(self, slot: int) -> None:
        self._slot = slot

    def __hash__(self) -> int:
        return self._slot

    def __eq__(self, other: object) -> bool:
        return self is other


def _placed(members: Sequence[Any], layout: Layout) -> set[Any]:
    """Fills every used slot, then frees one at a time for its member, which has nowhere else to go."""
    fillers = {slot: _Filler(slot) for slot in layout.members + layout.removed}
    result: set[Any] = set(range(layout.finger))
    while result:
        result.pop()
    result.clear()
    if layout.size > _LEAST_SIZE:
        # After a mass removal, a table shrinks to a size that follows from the number of members left.
        left = layout.size // (8 if layout.size // 8 <= _SLOWER_GROWTH else 4)
        padding = range(layout.size - 1 - left)
        result.update(dict.fromkeys([*islice(fillers.values(), left), *padding]))
        result.difference_update(padding)
    for filler in fillers.values():
        result.add(filler)
    for slot, member in zip(layout.members, members, strict=True):
        result.remove(fillers[slot])
        result.add(member)
    for slot in layout.removed:
        result.remove(fillers[slot])
    return result
