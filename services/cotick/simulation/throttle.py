"""Keeps work that grows with the model to a share of the wall time."""

import math
from collections.abc import Callable


class Throttle:
    def __init__(self, work: Callable[[], None], share: float, clock: Callable[[], float]) -> None:
        self._work = work
        self._share = share
        self._clock = clock
        self._due_at = -math.inf

    def run_if_due(self, now: float) -> None:
        if now >= self._due_at:
            began_at = self._clock()
            self._work()
            self._due_at = began_at + (self._clock() - began_at) / self._share
