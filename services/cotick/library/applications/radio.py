"""The radio between stations."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from random import Random
from typing import Final

from cotick import Message, Variant

_MOST_BUSY: Final = 0.95
_RANGE_OVER_FADE: Final = 1.5  # so that 4% get through at the full range, and 76% at half of it


@dataclass(frozen=True)
class Radio(Variant):
    """Nakagami fading (m = 3) on one shared channel. Subclass this and override `carry` for another."""

    range_m: float = 500.0
    """`carry` is not asked about a receiver that is further away."""
    latency_s: float = 0.002
    airtime_s: float = 0.0005
    """How long one frame occupies the channel."""

    def __post_init__(self) -> None:
        if not (1 <= self.range_m < math.inf and self.latency_s >= 0 and self.airtime_s >= 0):
            raise ValueError("a radio needs a range of 1 m or more, and times of zero or more")

    def carry(self, message: Message, distance_m: float, load_hz: float, random: Random) -> Iterable[Message]:
        """Yields the message as one receiver will get it, or nothing if it is lost.

        `load_hz` counts the frames that were sent within range of the receiver in the last whole second.
        """
        fade = 3 * (_RANGE_OVER_FADE * distance_m / self.range_m) ** 2
        busy = load_hz * self.airtime_s
        if random.random() < math.exp(-fade - busy) * (1 + fade + fade**2 / 2):
            busy = min(busy, _MOST_BUSY)
            waiting_s = round(self.airtime_s * busy / (1 - busy), 3)  # as in a queue with one server
            yield message._replace(transit_time=self.latency_s + waiting_s)
