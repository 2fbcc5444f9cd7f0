"""A hazard warning, with rerouting."""

from dataclasses import dataclass

from cotick.library.applications.actions import Actions, Avoid, Send, Speed
from cotick.library.applications.application import VehicleApplication
from cotick.library.applications.views import VehicleView
from cotick.library.v2x import Cause, Hazard


@dataclass(frozen=True)
class Breakdown(VehicleApplication):
    """Stops on an edge for a time, and sends a DENM each second."""

    hears = ()
    edge: str
    lasts_s: float = 120.0
    position_m: float = 50.0

    def act(self, view: VehicleView) -> Actions:
        if view.drive.edge == self.edge and view.drive.position_m >= self.position_m:
            left_s, at = view.memory.setdefault("until_s", view.now + self.lasts_s) - view.now, view.state
            if left_s > 0:
                what = view.station_id, at.latitude, at.longitude, Cause.STATIONARY_VEHICLE
                yield from (Speed(0.0), Send(Hazard(*what, valid_s=left_s, heading_deg=at.heading_deg)))


@dataclass(frozen=True)
class AvoidHazards(VehicleApplication):
    """Takes another route if a DENM is about an edge of its own."""

    hears = (Hazard,)
    patience_s: float = 90.0  # a hazard that ends sooner is not worth a detour

    def act(self, view: VehicleView) -> Actions:
        for hazard, _ in view.heard(Hazard):
            edge = view.edge_at(hazard.latitude, hazard.longitude, hazard.heading_deg)
            if edge and edge in view.drive.route and hazard.outlasts(self.patience_s):
                yield Avoid(edge)
