"""Spreads the districts' work over the time between two of the lab's steps.

Input from a device waits for the instant that is under way, and for a free processor. So no instant holds
the work of many districts, and none begins while the lab and its gateways are busy with their own step.
"""

from typing import Final

from cotick.library.city.plan import Part

# Shares of a lab's step. SUMO works in the background from its turn until its report.
SUMO_TURNS: Final = 0.1, 0.4
QUEUE_TURNS: Final = 0.5, 0.8
SUMO_REPORT: Final = 0.85

_GOLDEN_RATIO: Final = 1.618034  # its multiples keep districts with near numbers, the neighbours, far apart


def turn_of(part: Part, turns: tuple[float, float]) -> float:
    """The share of a lab's step that has passed at this district's turn."""
    first, last = turns
    return round(first + (last - first) * (part.number * _GOLDEN_RATIO % 1), 3)
