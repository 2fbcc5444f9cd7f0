"""Priority at signals: a vehicle's SREM, and a roadside unit that grants it."""

from dataclasses import dataclass

from cotick.library.applications.actions import Actions, Favour, Send
from cotick.library.applications.application import RoadsideApplication, VehicleApplication
from cotick.library.applications.views import RoadsideView, VehicleView
from cotick.library.v2x import PriorityAnswer, PriorityRequest


@dataclass(frozen=True)
class AskForPriority(VehicleApplication):
    """Asks the next junction each second while it is near, and cancels when it has passed or stops."""

    hears = ()
    types: tuple[str, ...] = ("bus", "tram", "emergency")
    within_m: float = 250.0

    def act(self, view: VehicleView) -> Actions:
        ahead = view.drive.approach
        is_near = ahead and ahead.distance_m < self.within_m and not view.drive.is_at_stop
        yield from map(Send, view.priority_requests(ahead if is_near else None))


@dataclass(frozen=True)
class GrantPriority(RoadsideApplication):
    """Favours the signal group of the request that came first, and answers each."""

    hears = (PriorityRequest,)
    period_s: float = 0.1

    def act(self, view: RoadsideView) -> Actions:
        waiting = view.priority_queue()
        for request in view.priority_requests():
            is_first = request.station_id in list(waiting)[:1]
            answer: PriorityAnswer = "processing" if request.station_id in waiting else "rejected"
            yield Send(request.answered(view.station_id, "granted" if is_first else answer))
        yield from (Favour(group_id, for_s=1) for group_id in list(waiting.values())[:1])
