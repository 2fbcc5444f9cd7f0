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
    """A way through an intersection, by the ids in its map.

    Give one of `lane`, `approach` and `connection_id`.
    """

    lane: int | None = None  # the lane on which the vehicle enters
    approach: int | None = None  # the arm by which it enters
    connection_id: int | None = None
    to_lane: int | None = None  # the lane on which it leaves
    to_approach: int | None = None  # the arm by which it leaves


@dataclass(frozen=True)
class PriorityRequest(Broadcast, kind="PriorityRequest"):
    """A vehicle's request for a green: one request of an ETSI SREM or an SAE SRM.

    The station id, the position and the role are the vehicle's.
    """

    intersection_id: int
    passage: Passage
    request_id: int = 0  # chosen by the vehicle, and the same in updates and the cancellation
    action: Literal["request", "update", "cancel"] = "request"
    eta_s: float | None = None  # seconds from now until the vehicle reaches the stop line
    duration_s: float | None = None  # how much later than `eta_s` it may arrive
    role: Role | None = None
    latitude: float | None = None
    longitude: float | None = None
    speed_mps: float | None = None
    heading_deg: float | None = None
    route: str | None = None  # the name of its route, such as a bus line
    ahead_of_schedule_s: float | None = None  # negative if it is late
    sequence: int = 0  # from 0 to 127; change it whenever the request changes
    region: int | None = None  # the road operator, within which `intersection_id` is unique

    def answered(self, station_id: int | None, answer: PriorityAnswer) -> "PriorityStatus":
        """Makes the answer to this request, from the controller with that station id."""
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
    """A controller's answer to a request: one entry of an ETSI SSEM or an SAE SSM."""

    intersection_id: int
    passage: Passage
    answer: PriorityAnswer | None
    requester_id: int | None = None  # the vehicle's station id
    request_id: int = 0  # that of the request
    eta_s: float | None = None
    duration_s: float | None = None
    sequence: int = 0  # that of the request
    region: int | None = None
