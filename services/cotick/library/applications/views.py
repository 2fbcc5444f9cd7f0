"""What an application sees in one cycle."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any, Literal, NamedTuple, TypeVar

from cotick import Message
from cotick.library.v2x import IntersectionMap, Passage, PriorityRequest, SignalGroup, VehicleState

T = TypeVar("T")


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
    """Those that have come since its last cycle, from simulated and real stations alike."""
    memory: dict[str, Any]
    """This application's own, in this station. It lasts through borders and switches."""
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
    id: str
    state: VehicleState
    drive: Drive

    def priority_request(
        self, approach: Approach, action: Literal["request", "update", "cancel"]
    ) -> PriorityRequest:
        """This vehicle's SREM. It expects to reach the stop line at the speed limit."""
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
    map: IntersectionMap
    groups: tuple[SignalGroup, ...]
    is_controlled: bool
    """A real controller drives the junction, so `Favour` does nothing."""

    def group_of(self, passage: Passage) -> int | None:
        """The signal group of the first connection that fits."""
        for lane in self.map.lanes:
            if passage.lane in (None, lane.lane_id) and passage.approach in (None, lane.ingress_approach):
                for link in lane.connections:
                    is_named = passage.connection_id in (None, link.connection_id)
                    if is_named and passage.to_lane in (None, link.to_lane):
                        return link.signal_group
        return None
