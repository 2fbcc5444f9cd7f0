"""When the vehicles change resolution: as cooperative links form and are lost."""

from dataclasses import dataclass

from cotick import Variant
from cotick.library.traffic.state import Traffic


@dataclass(frozen=True)
class ModeRule(Variant):
    """Chooses the vehicles' mode from the share of cars that have a cooperative link.

    With no links the mode is `v`. With most cars linked it is `c`. In between, both are active.
    """

    platoons_from_share: float = 0.6  # the linked share at which the mode becomes `c`
    platoons_down_to_share: float = 0.45  # the share below which it leaves `c`; lower, for hysteresis
    least_dwell_s: float = 5.0  # the least time between switches, except in an emergency

    def __call__(self, traffic: Traffic, mode: tuple[str, ...], held_s: float) -> tuple[str, ...]:
        if any(car.alarm for car in traffic.cars):
            return ("v",)  # an emergency breaks links, and needs shorter steps than platoons take
        if held_s < self.least_dwell_s or not traffic.cars:
            return mode
        if not traffic.linked_share:
            return ("v",)
        enough = self.platoons_down_to_share if mode == ("c",) else self.platoons_from_share
        return ("c",) if traffic.linked_share >= enough else ("c", "v")
