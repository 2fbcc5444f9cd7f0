"""A limit on the rate of input from outside."""

from collections.abc import Callable


class Allowance:
    """A token bucket that fills at `rate` a second, and holds one second's worth."""

    def __init__(self, rate: int, clock: Callable[[], float]) -> None:
        self._rate = rate
        self._clock = clock
        self.refill()

    def refill(self) -> None:
        self._left, self._counted_at = float(self._rate), self._clock()

    def spend(self, amount: int) -> bool:
        now = self._clock()
        self._left = min(self._rate, self._left + (now - self._counted_at) * self._rate)
        self._counted_at = now
        if allowed := self._left >= amount:
            self._left -= amount
        return allowed
