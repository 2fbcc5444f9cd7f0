"""A vehicle's request for priority at an intersection, and the controller's answer."""

from dataclasses import dataclass
from typing import Literal

from cotick.library.v2x.broadcasts import Broadcast, Role

PriorityAnswer = Literal[
    "requested",
    "processing",
    "watch_other_traffic",
    "granted",
    "rejected",
    "max_presence",
    "reservice_locked",
]


@dataclass(frozen=True)
class Passage:
    """A way through an intersection, by the ids of its map. One of the first three must be given."""

    lane: int | None = None
    approach: int | None = None
    connection_id: int | None = None
    to_lane: int | None = None
    to_approach: int | None = None


@dataclass(frozen=True)
class PriorityRequest(Broadcast, kind="PriorityRequest"):
    """One request of an SREM or an SRM. The station, the position and the role are the vehicle's."""

    intersection_id: int
    passage: Passage
    request_id: int = 0
    action: Literal["request", "update", "cancel"] = "request"
    eta_s: float | None = None
    """Seconds from now until it reaches the stop line."""
    duration_s: float | None = None
    role: Role | None = None
    latitude: float | None = None
    longitude: float | None = None
    speed_mps: float | None = None
    heading_deg: float | None = None
    route: str | None = None
    ahead_of_schedule_s: float | None = None
    """Negative if it is late."""
    sequence: int = 0
    """From 0 to 127. It should change whenever the request does."""
    region: int | None = None

    def answered(self, station_id: int | None, answer: PriorityAnswer) -> "PriorityStatus":
        """What the controller with that station id says to this request."""
        return PriorityStatus(
            station_id,
            self.intersection_id,
            self.passage,
            answer,
            self.station_id,
            self.request_id,
            self.eta_s,
            self.duration_s,
            self.sequence,
            self.region,
        )


@dataclass(frozen=True)
class PriorityStatus(Broadcast, kind="PriorityStatus"):
    """One answer of an SSEM or an SSM. `request_id` and `sequence` are those of the request."""

    intersection_id: int
    passage: Passage
    answer: PriorityAnswer | None
    requester_id: int | None = None
    request_id: int = 0
    eta_s: float | None = None
    duration_s: float | None = None
    sequence: int = 0
    region: int | None = None
