"""Priority at signals: a vehicle's SREM, and a roadside unit that grants it."""

from dataclasses import dataclass

from cotick.library.applications.actions import Actions, Favour, Send
from cotick.library.applications.application import RoadsideApplication, VehicleApplication
from cotick.library.applications.views import RoadsideView, VehicleView
from cotick.library.v2x import PriorityRequest


@dataclass(frozen=True)
class AskForPriority(VehicleApplication):
    """Asks the next junction each second while it is near, and cancels when it has passed or stops."""

    hears = ()
    types: tuple[str, ...] = ("bus", "tram", "emergency")
    within_m: float = 250.0

    def act(self, view: VehicleView) -> Actions:
        ahead, last = view.drive.approach, view.memory.get("asked")
        ahead = ahead if ahead and ahead.distance_m < self.within_m and not view.drive.is_at_stop else None
        is_same = last and ahead and ahead.intersection_id == last.intersection_id
        if last and not is_same:
            yield Send(view.priority_request(last, "cancel"))
        if ahead:
            yield Send(view.priority_request(ahead, "update" if is_same else "request"))
        view.memory["asked"] = ahead


@dataclass(frozen=True)
class GrantPriority(RoadsideApplication):
    """Favours the signal group of the request that came first, and answers each."""

    hears = (PriorityRequest,)
    period_s: float = 0.1

    def act(self, view: RoadsideView) -> Actions:
        waiting = {who: ask for who, ask in view.memory.get("waiting", {}).items() if ask[1] > view.now}
        for request, _ in view.heard(PriorityRequest):
            if request.intersection_id == view.map.intersection_id and not view.is_controlled:
                if request.action == "cancel":
                    waiting.pop(request.station_id, None)
                elif (group_id := view.group_of(request.passage)) is None:
                    yield Send(request.answered(view.station_id, "rejected"))
                else:
                    waiting[request.station_id] = group_id, view.now + (request.eta_s or 0) + 5
                    is_first = next(iter(waiting)) == request.station_id
                    yield Send(request.answered(view.station_id, "granted" if is_first else "processing"))
        view.memory["waiting"] = waiting
        for group_id, _ in list(waiting.values())[:1]:
            yield Favour(group_id, for_s=1)
