"""A limit on the rate of what strangers may send."""

from collections.abc import Callable


class Allowance:
    """So much a second, of which one second's worth can be saved up."""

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
