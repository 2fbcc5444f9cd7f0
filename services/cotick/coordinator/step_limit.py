"""How far the `step` command lets a paused run go."""


class StepLimit:
    def __init__(self) -> None:
        self._reach_ns = 0
        self._pending = False  # a step goes to the next instant at least, however far off that is

    def allow(self, reach_ns: int) -> None:
        self._reach_ns, self._pending = reach_ns, True

    def cancel(self) -> None:
        self._reach_ns, self._pending = 0, False

    def permits(self, next_ns: int, now_ns: int) -> bool:
        if next_ns > now_ns and self._pending:
            self._reach_ns, self._pending = max(self._reach_ns, next_ns), False
        return next_ns <= max(now_ns, self._reach_ns)
