"""What is due when. Adding and cancelling cost the same however much is waiting."""

from heapq import heapify, heappop, heappush
from typing import Generic, TypeVar

from cotick_protocol.time import Tag

Entry = TypeVar("Entry")


class EventList(Generic[Entry]):
    """Invariant: every bucket has an entry, and its tag is in the heap. The heap may hold stale tags too."""

    def __init__(self) -> None:
        self.buckets: dict[Tag, dict[Entry, None]] = {}
        self._heap: list[Tag] = []

    def add(self, tag: Tag, entry: Entry) -> None:
        if bucket := self.buckets.get(tag):
            bucket[entry] = None
        else:
            self.buckets[tag] = {entry: None}
            heappush(self._heap, tag)

    def cancel(self, tag: Tag, entry: Entry) -> None:
        bucket = self.buckets.get(tag)
        if bucket is None:
            return
        bucket.pop(entry, None)
        if not bucket:
            del self.buckets[tag]
            # A watchdog that is put off again and again would otherwise fill the heap.
            if len(self._heap) > 2 * len(self.buckets) + 1000:
                self._heap = list(self.buckets)
                heapify(self._heap)

    def first(self) -> Tag | None:
        heap = self._heap
        while heap:
            if heap[0] in self.buckets:
                return heap[0]
            heappop(heap)
        return None

    def tags_before(self, horizon: Tag) -> list[Tag]:
        """In order. It looks at no more of the heap than it must."""
        heap, indices = self._heap, [0]
        tags = set()
        for index in indices:  # it grows as it is walked
            if index < len(heap) and heap[index] < horizon:
                tags.add(heap[index])
                indices += 2 * index + 1, 2 * index + 2
        return sorted(tags & self.buckets.keys())
