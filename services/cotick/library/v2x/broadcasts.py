"""The values that stand for V2X messages, whichever standard carried them.

Invariants: quantities are in SI units and degrees (WGS 84; headings clockwise from north). What a
sender marks unavailable is None, never a number. No value holds a clock time: times count from the
moment of the message, so a value means the same in a replay.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Final, Literal, Self

from cotick.library.v2x.geography import RoadFrame
from cotick.values import Variant

StationType = Literal[
    "pedestrian",
    "cyclist",
    "moped",
    "motorcycle",
    "car",
    "bus",
    "light_truck",
    "heavy_truck",
    "trailer",
    "special",
    "tram",
    "roadside_unit",
]
SignalState = Literal[
    "dark",
    "stop_then_proceed",
    "red",
    "red_amber",
    "permissive_green",
    "green",
    "permissive_amber",
    "amber",
    "caution",
]
"""Plain `green` and `amber` are protected: no conflicting traffic moves."""
LaneUse = Literal["vehicle", "crosswalk", "bike", "sidewalk", "median", "striping", "tracked", "parking"]
ParticipantType = Literal["motor", "non_motor", "pedestrian", "roadside_unit"]
Role = Literal[
    "default",
    "public_transport",
    "special_transport",
    "dangerous_goods",
    "road_work",
    "rescue",
    "emergency",
    "safety_car",
    "agriculture",
    "commercial",
    "military",
    "road_operator",
    "taxi",
    "police",
    "fire",
    "ambulance",
]
Light = Literal[
    "low_beam", "high_beam", "left", "right", "daytime", "reverse", "fog", "parking", "light_bar", "siren"
]
"""`left` and `right` are the indicators; both together are the hazard lights."""
Manoeuvre = Literal[
    "straight",
    "left",
    "right",
    "u_turn",
    "left_on_red",
    "right_on_red",
    "lane_change",
    "no_stopping",
    "yield",
    "halt_first",
    "caution",
]
LaneUser = Literal["car", "bus", "taxi", "pedestrian", "cyclist", "tram"]


@dataclass(frozen=True)
class Broadcast(Variant):
    """Any V2X message. A port of this type carries all of them."""

    station_id: int | None
    """Who speaks. None where the message does not say, as in a J2735 SPaT."""


@dataclass(frozen=True)
class PathPoint:
    """Where a road user was, `age_s` before its message."""

    latitude: float
    longitude: float
    age_s: float | None = None


@dataclass(frozen=True)
class VehicleState(Broadcast, kind="VehicleState"):
    """A CAM or a BSM."""

    latitude: float | None = None
    longitude: float | None = None
    speed_mps: float | None = None
    heading_deg: float | None = None
    acceleration_mps2: float | None = None
    length_m: float | None = None
    width_m: float | None = None
    altitude_m: float | None = None
    station_type: StationType | None = None
    yaw_rate_dps: float | None = None
    """Degrees a second, positive to the left."""
    reference: Literal["front", "centre"] = "front"
    """What the position is of: the middle of the front edge (CAM), or of the vehicle (BSM)."""
    role: Role | None = None
    lights: tuple[Light, ...] | None = None
    """Those that are on. None if the message does not say, as most CAMs do not."""
    path: tuple[PathPoint, ...] = ()
    """The path history, newest first."""

    def measured_at(self, reference: Literal["front", "centre"]) -> Self:
        """The same vehicle, positioned by that point. Unchanged without position, heading or length."""
        if reference == self.reference or self.latitude is None or self.longitude is None:
            return self
        if self.heading_deg is None or self.length_m is None:
            return self
        ahead_m = self.length_m / 2 if reference == "front" else -self.length_m / 2
        there = RoadFrame(self.latitude, self.longitude, self.heading_deg).to_earth(ahead_m)
        return replace(self, latitude=there.latitude, longitude=there.longitude, reference=reference)


@dataclass(frozen=True)
class PersonState(VehicleState, kind="PersonState"):
    """A VAM or a PSM: someone on foot or on two wheels. Whatever takes a `VehicleState` takes this too."""

    reference: Literal["front", "centre"] = "centre"


class Cause(IntEnum):
    """The commoner cause codes of a DENM. `Hazard.cause` may be any other too."""

    TRAFFIC_CONDITION = 1
    ACCIDENT = 2
    ROADWORKS = 3
    SLIPPERY_ROAD = 6
    OBSTACLE = 10
    PEOPLE_ON_ROAD = 12
    WRONG_WAY_DRIVING = 14
    SLOW_VEHICLE = 26
    END_OF_QUEUE = 27
    BREAKDOWN = 91
    STATIONARY_VEHICLE = 94
    EMERGENCY_VEHICLE = 95
    COLLISION_RISK = 97
    SIGNAL_VIOLATION = 98
    DANGEROUS_SITUATION = 99


EMERGENCY_BRAKE: Final = 1
"""A `sub_cause` of `Cause.DANGEROUS_SITUATION`."""


@dataclass(frozen=True)
class Hazard(Broadcast, kind="Hazard"):
    """A DENM, or one event of an RSI."""

    latitude: float | None = None
    longitude: float | None = None
    cause: int | None = None
    sub_cause: int = 0
    event_id: int = 0
    """With `origin_id`, names the event through its updates and its end."""
    origin_id: int | None = None
    """The station that detected it. None is sent as `station_id`."""
    valid_s: float | None = None
    """How long it holds, from its detection."""
    ended: bool = False
    speed_mps: float | None = None
    heading_deg: float | None = None
    altitude_m: float | None = None
    station_type: StationType | None = None
    event_type: int | None = None
    """An RSI's own code, which is not a DENM's."""


@dataclass(frozen=True)
class Phase:
    """A state that a signal group will show, and when that will end, in seconds from now."""

    state: SignalState | None
    min_end_s: float | None = None
    likely_end_s: float | None = None
    max_end_s: float | None = None


@dataclass(frozen=True)
class SignalGroup:
    """What a signal group shows, and when that ends, in seconds from now. A time passed is negative."""

    group_id: int
    state: SignalState | None
    min_end_s: float | None = None
    likely_end_s: float | None = None
    max_end_s: float | None = None
    upcoming: tuple[Phase, ...] = ()

    @property
    def green(self) -> bool:
        return self.state in ("green", "permissive_green")


@dataclass(frozen=True)
class SignalStates(Broadcast, kind="SignalStates"):
    """One intersection of a SPATEM or a SPaT."""

    intersection_id: int
    groups: tuple[SignalGroup, ...]
    region: int | None = None
    revision: int = 0

    def group(self, group_id: int) -> SignalGroup | None:
        return next((group for group in self.groups if group.group_id == group_id), None)


@dataclass(frozen=True)
class Connection:
    to_lane: int
    signal_group: int | None = None
    manoeuvres: tuple[Manoeuvre, ...] = ()
    connection_id: int | None = None


@dataclass(frozen=True)
class Lane:
    lane_id: int
    nodes: tuple[tuple[float, float], ...]
    """The centre line, from the intersection outwards: metres east and north of the reference point."""
    ingress: bool = False
    egress: bool = False
    connections: tuple[Connection, ...] = ()
    use: LaneUse = "vehicle"
    manoeuvres: tuple[Manoeuvre, ...] = ()
    ingress_approach: int | None = None
    """The arm of the intersection, from 1 to 15, by which it leads in."""
    egress_approach: int | None = None
    stop_line: bool = False
    """Whether its first node is marked as a stop line."""
    speed_limit_mps: float | None = None
    """None where the intersection's holds."""
    width_m: float | None = None
    """None where the intersection's `lane_width_m` holds."""
    shared_with: tuple[LaneUser, ...] = ()
    name: str | None = None


@dataclass(frozen=True)
class IntersectionMap(Broadcast, kind="IntersectionMap"):
    """One intersection of a MAPEM or a MAP. The position is its reference point."""

    intersection_id: int
    latitude: float | None
    longitude: float | None
    lanes: tuple[Lane, ...]
    lane_width_m: float | None = None
    altitude_m: float | None = None
    region: int | None = None
    revision: int = 0
    speed_limit_mps: float | None = None
    name: str | None = None


@dataclass(frozen=True)
class Participant:
    """A road user that a station has detected. The position is of its middle."""

    participant_id: int
    latitude: float | None = None
    longitude: float | None = None
    speed_mps: float | None = None
    heading_deg: float | None = None
    length_m: float | None = None
    width_m: float | None = None
    height_m: float | None = None
    participant_type: ParticipantType | None = None


@dataclass(frozen=True)
class Participants(Broadcast, kind="Participants"):
    """An RSM or a CPM. The position is that of the station that has detected them."""

    participants: tuple[Participant, ...]
    latitude: float | None = None
    longitude: float | None = None
