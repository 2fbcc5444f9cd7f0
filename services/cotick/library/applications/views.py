"""What an application sees in one cycle."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any, Final, Literal, NamedTuple, TypeVar

from cotick import Message
from cotick.library.v2x import IntersectionMap, Passage, PriorityRequest, SignalGroup, VehicleState

T = TypeVar("T")

# What the views keep in an application's memory
_REQUESTED: Final = "priority requested"
_WAITING: Final = "priority queue"

_REQUEST_LAPSES_S: Final = 5.0  # after the vehicle's expected arrival


class Approach(NamedTuple):
    """The next signal on a vehicle's route, by the ids of its MAP."""

    intersection_id: int
    group_id: int
    passage: Passage
    distance_m: float  # to the stop line


class Drive(NamedTuple):
    """What a vehicle's own navigation knows. Edges have SUMO's ids."""

    edge: str  # empty within a junction
    lane_index: int
    position_m: float  # of its front, along the lane
    limit_mps: float
    route: tuple[str, ...]  # the edges after this one
    approach: Approach | None  # None unless the next signal is one of the lab's junctions
    is_at_stop: bool


@dataclass(frozen=True)
class View:
    now: float
    station_id: int
    messages: tuple[Message, ...]
    """The messages that have come since its last cycle, from simulated and real stations alike."""
    memory: dict[str, Any]
    """This application's state in this station. It lasts through borders and switches."""
    random: Random
    edge_at: Callable[[float | None, float | None, float | None], str | None]
    """The edge at a latitude, longitude and heading, if one is within 10 m."""

    def heard(self, kind: type[T]) -> list[tuple[T, float]]:
        """The contents of this class, oldest first, each with its age in seconds."""
        return [
            (one.content, self.now - one.send_time) for one in self.messages if isinstance(one.content, kind)
        ]


@dataclass(frozen=True)
class VehicleView(View):
    id: str  # in SUMO
    state: VehicleState  # what its CAM would say
    drive: Drive

    def priority_requests(self, approach: Approach | None) -> list[PriorityRequest]:
        """The SREMs that request or update priority there, and cancel what it has requested elsewhere.

        The vehicle expects to reach the stop line at the speed limit.
        """
        last, self.memory[_REQUESTED] = self.memory.get(_REQUESTED), approach
        if last and approach and last.intersection_id == approach.intersection_id:
            return [self._request(approach, "update")]
        cancelled = [self._request(last, "cancel")] if last else []
        return [*cancelled, self._request(approach, "request")] if approach else cancelled

    def _request(self, approach: Approach, action: Literal["request", "update", "cancel"]) -> PriorityRequest:
        return PriorityRequest(
            self.station_id,
            approach.intersection_id,
            approach.passage,
            action=action,
            eta_s=round(approach.distance_m / max(self.drive.limit_mps, 1), 1),
            role=self.state.role,
            latitude=self.state.latitude,
            longitude=self.state.longitude,
            speed_mps=self.state.speed_mps,
            heading_deg=self.state.heading_deg,
            sequence=round(10 * self.now) % 128,
        )


@dataclass(frozen=True)
class RoadsideView(View):
    map: IntersectionMap  # the junction's MAP
    groups: tuple[SignalGroup, ...]  # its signal groups, as they are now
    is_controlled: bool
    """A real controller drives the junction, so `Favour` does nothing."""

    def priority_requests(self) -> list[PriorityRequest]:
        """The SREMs since the last cycle that need an answer. A real controller answers for itself."""
        return [request for request in self._own_requests() if request.action != "cancel"]

    def priority_queue(self) -> dict[int | None, int]:
        """The signal group that each station waits for, in the order of their first requests.

        Call it in every cycle. A request ends when it is cancelled, or 5 s after the expected arrival.
        """
        waiting = {who: ask for who, ask in self.memory.get(_WAITING, {}).items() if ask[1] > self.now}
        for request in self._own_requests():
            if request.action == "cancel" or (group_id := self.group_of(request.passage)) is None:
                waiting.pop(request.station_id, None)
            else:
                waiting[request.station_id] = group_id, self.now + (request.eta_s or 0) + _REQUEST_LAPSES_S
        self.memory[_WAITING] = waiting
        return {who: group_id for who, (group_id, _) in waiting.items()}

    def _own_requests(self) -> list[PriorityRequest]:
        heard = () if self.is_controlled else self.heard(PriorityRequest)
        return [request for request, _ in heard if request.intersection_id == self.map.intersection_id]

    def group_of(self, passage: Passage) -> int | None:
        """The signal group of the first connection that fits."""
        for lane in self.map.lanes:
            if passage.lane in (None, lane.lane_id) and passage.approach in (None, lane.ingress_approach):
                for link in lane.connections:
                    is_named = passage.connection_id in (None, link.connection_id)
                    if is_named and passage.to_lane in (None, link.to_lane):
                        return link.signal_group
        return None
