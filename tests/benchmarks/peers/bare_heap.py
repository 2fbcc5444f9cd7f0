"""What bounds PHOLD: cotick's own model of it, driven by a heap and nothing else.

python bare_heap.py NODES END_TIME

There is no exact time, no order of simultaneous input, no routing and nothing to recover from.
"""

import json
import runpy
import sys
from heapq import heappop, heappush
from pathlib import Path
from random import Random
from time import perf_counter
from types import SimpleNamespace

from cotick.collector import seldom_collecting
from cotick.model.base import bind

Node = runpy.run_path(str(Path(__file__).parents[2] / "models/phold.py"))["Node"]
clock, heap = SimpleNamespace(now=0.0), []


class Place:
    """All that a node asks of its run."""

    def __init__(self, path, model):
        self.path, self.model, self.stream, self.deadline = path, model, Random(path), None
        self.clock = clock
        bind(model, self)

    def random(self):
        return self.stream

    def hold(self, duration):
        if (deadline := clock.now + duration) != self.deadline:
            self.deadline = deadline
            heappush(heap, (deadline, self.path))


def phold(size, end_time):
    began_at = perf_counter()
    places = {f"n{i}": Place(f"n{i}", Node(size=size, transit=0.0, work=0)) for i in range(size)}
    for place in places.values():
        place.model.start()
    ready_at, inputs = perf_counter(), SimpleNamespace()
    while heap[0][0] <= end_time:
        clock.now, path = heappop(heap)
        if (place := places[path]).deadline == clock.now:
            [message] = inputs.messages = tuple(place.model.output())
            place.deadline = None
            place.model.internal()
            places[message.receiver].model.external(0.0, inputs)
    wall_s, hops = perf_counter() - ready_at, sum(place.model.hops for place in places.values())
    assert abs(hops / (size * end_time) - 1) < 0.05
    return {
        "name": "the model on a bare heap",
        "setup_s": ready_at - began_at,
        "wall_s": wall_s,
        "work": hops,
    }


if __name__ == "__main__":
    with seldom_collecting():
        print(json.dumps(phold(*map(int, sys.argv[1:]))))
