"""Green-light speed advice."""

from dataclasses import dataclass

from cotick.library.applications.actions import Actions, Speed
from cotick.library.applications.application import VehicleApplication
from cotick.library.applications.views import VehicleView
from cotick.library.v2x import SignalStates


@dataclass(frozen=True)
class SpeedAdvice(VehicleApplication):
    """Slows down before a red light, so as to reach it when it has turned green."""

    hears = (SignalStates,)

    slowest_mps: float = 3.0
    margin_s: float = 3.0  # for the queue to move off

    def act(self, view: VehicleView) -> Actions:
        if not (approach := view.drive.approach):
            return
        for spat, age_s in view.heard(SignalStates):
            group = spat.intersection_id == approach.intersection_id and spat.group(approach.group_id)
            if group and group.green:
                yield Speed(None)
            elif group:
                red = group.upcoming[0] if group.upcoming and group.upcoming[0].state == "red" else group
                if (end_s := red.likely_end_s or red.min_end_s) is not None:
                    speed_mps = approach.distance_m / max(end_s - age_s + self.margin_s, 1)
                    yield Speed(
                        max(speed_mps, self.slowest_mps) if speed_mps < view.drive.limit_mps else None
                    )
