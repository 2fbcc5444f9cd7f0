"""What is due when. Adding and cancelling cost the same however much is waiting.

Invariant: an entry is due either at the first microstep of a later instant, or at the next microstep
of this one. So the heap holds bare nanoseconds, and a microstep needs no place in it.
"""

from collections.abc import Iterator
from heapq import heapify, heappop, heappush
from typing import Any, Final, TypeAlias

from cotick_protocol.time import Tag

Bucket: TypeAlias = dict[Any, None]  # the entries of one tag, in the order in which they were added

_LEAST_COMPACTED: Final = 1000


class EventList:
    """An entry is cancelled by deleting it from its bucket. The bucket stays until it comes first."""

    __slots__ = ("_compact_at", "_heap", "instants", "next_microstep")

    def __init__(self) -> None:
        self.instants: dict[int, Bucket] = {}
        self.next_microstep: Bucket = {}
        self._heap: list[int] = []  # the keys of `instants`
        self._compact_at = _LEAST_COMPACTED

    def bucket_at(self, time: int) -> Bucket:
        """For the first microstep of an instant."""
        if (bucket := self.instants.get(time)) is None:
            if len(self._heap) > self._compact_at:
                self._compact()
            bucket = self.instants[time] = {}
            heappush(self._heap, time)
        return bucket

    def _compact(self) -> None:
        """A watchdog that is put off again and again would otherwise fill the heap."""
        self.instants = {time: bucket for time, bucket in self.instants.items() if bucket}
        self._heap = list(self.instants)
        heapify(self._heap)
        self._compact_at = 2 * len(self._heap) + _LEAST_COMPACTED

    def first_instant(self) -> int | None:
        heap = self._heap
        while heap:
            if self.instants[heap[0]]:
                return heap[0]
            del self.instants[heappop(heap)]
        return None

    def first_instant_after(self, time: int) -> int | None:
        return min(
            (later for later, bucket in self.instants.items() if later > time and bucket), default=None
        )

    def take(self, time: int) -> Bucket:
        """Empties an instant's bucket, and returns what it held."""
        taken = self.instants.get(time) or {}
        if taken:
            self.instants[time] = {}
        return taken

    def first(self, now: Tag) -> Tag | None:
        if self.next_microstep:
            return now[0], now[1] + 1
        time = self.first_instant()
        return None if time is None else (time, 0)

    def due_at(self, tag: Tag) -> Bucket:
        """`tag` must not be later than the first."""
        return self.next_microstep or (not tag[1] and self.instants.get(tag[0])) or {}

    def retire(self, due: Bucket) -> None:
        """Takes out the first bucket, whose tag has come."""
        if due is self.next_microstep:
            self.next_microstep = {}
        elif due:
            while self.instants.pop(heappop(self._heap)) is not due:
                pass

    def instants_before(self, end: int) -> list[int]:
        """In order. It looks at no more of the heap than it must."""
        heap, indices, times = self._heap, [0], []
        for index in indices:  # it grows as it is walked
            if index < len(heap) and heap[index] < end:
                times.append(heap[index])
                indices += 2 * index + 1, 2 * index + 2
        return sorted(times)

    def entries(self, now: Tag) -> Iterator[tuple[Tag, Any]]:
        yield from (((now[0], now[1] + 1), entry) for entry in self.next_microstep)
        for time, bucket in self.instants.items():
            yield from (((time, 0), entry) for entry in bucket)
