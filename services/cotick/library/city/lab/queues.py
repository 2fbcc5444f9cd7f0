"""The queues of a city that has a lab. Each district moves at its own turn, between the lab's steps.

A step is opened at the turn, which lies within that step, and is closed a microstep later. So its news is
early and never late, and at a sample every district is exactly at that time.
"""

import math
from typing import Final

from cotick.library.city.engine import Step
from cotick.library.city.lab.turns import QUEUE_TURNS, turn_of
from cotick.library.city.resolutions import Queues


class StaggeredQueues(Queues):
    replay_only = True  # as its district is

    steps_a_second: Final[int]  # the lab's

    def start(self) -> None:
        self._begin_s = math.inf  # of the step whose turn it waits for
        self._last: Step | None = None
        super().start()

    def internal(self) -> None:
        if step := self._open_step():
            self._close(end_s := self._next_step_s(), step)
            self._last = step
            self._wake_at(end_s)
            return
        begin_s = self._next_begin_s(int(self._begin_s), self._last)
        if begin_s < self._part.plan.begin_s + math.floor(self.now) + 1:
            self._take_turn(int(begin_s))
            self.hold(0)
        else:
            self._wake_at(begin_s)

    def stop(self) -> None:
        """SUMO takes over at the end of a step, so one that has begun is made before its turn."""
        if hasattr(self, "_model") and not self._open_step() and self._begin_s < self._next_step_s():
            self._take_turn(int(self._begin_s))
        super().stop()

    def _take_turn(self, begin_s: int) -> None:
        """After a long step every neighbour has had a turn, so its rooms count those who have just left."""
        self._open(begin_s, self._last if self._span_s() == 1 else None)

    def _is_idle(self) -> bool:
        return super()._is_idle() and self._begin_s > self._next_step_s()

    def _wake_at(self, time_s: float) -> None:
        if self._open_step() or time_s == math.inf:
            self._begin_s = math.inf
            super()._wake_at(time_s)
            return
        self._begin_s, part, span_s = math.floor(time_s), self._part, self._span_s()
        run_s = self._begin_s - part.plan.begin_s
        whole_steps = part.number % ((span_s - run_s % span_s) * self.steps_a_second)
        self.hold(run_s + (whole_steps + turn_of(part, QUEUE_TURNS)) / self.steps_a_second - self.now)
