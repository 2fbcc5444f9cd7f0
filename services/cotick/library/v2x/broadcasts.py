"""The values that stand for V2X messages, whichever standard carried them.

Quantities are in SI units and degrees. Positions are in WGS 84, and headings are clockwise from north. What a
sender marks as unavailable is None. Times count from the moment of the message, so a value means the same in
a replay.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from math import isfinite
from typing import Final, Literal, Self

from cotick.library.v2x.geography import RoadFrame, is_on_earth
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
    """The base of all V2X messages. A port of this type carries any of them."""

    station_id: int | None  # the sender; None if the message does not say, as in a J2735 SPaT


@dataclass(frozen=True)
class PathPoint:
    """An earlier position of a road user."""

    latitude: float
    longitude: float
    age_s: float | None = None  # how long before the message the road user was there


@dataclass(frozen=True)
class VehicleState(Broadcast, kind="VehicleState"):
    """A vehicle's position and motion: an ETSI CAM, or an SAE or Chinese BSM."""

    latitude: float | None = None
    longitude: float | None = None
    speed_mps: float | None = None
    heading_deg: float | None = None
    acceleration_mps2: float | None = None  # along its heading
    length_m: float | None = None
    width_m: float | None = None
    altitude_m: float | None = None
    station_type: StationType | None = None  # the kind of vehicle
    yaw_rate_dps: float | None = None  # degrees a second, positive to the left
    reference: Literal["front", "centre"] = "front"  # the position is of the front (CAM) or centre (BSM)
    role: Role | None = None  # its special purpose, such as "emergency"
    lights: tuple[Light, ...] | None = None  # those that are on; None if not stated, as in most CAMs
    path: tuple[PathPoint, ...] = ()  # the path history, newest first

    def measured_at(self, reference: Literal["front", "centre"]) -> Self:
        """The same vehicle, with the position of its front or of its centre.

        It is unchanged if the position, the heading or the length is missing or invalid.
        """
        if reference == self.reference or self.latitude is None or self.longitude is None:
            return self
        if self.heading_deg is None or self.length_m is None:
            return self
        if not (is_on_earth(self.latitude, self.longitude) and isfinite(self.heading_deg + self.length_m)):
            return self
        ahead_m = self.length_m / 2 if reference == "front" else -self.length_m / 2
        there = RoadFrame(self.latitude, self.longitude, self.heading_deg).to_earth(ahead_m)
        return replace(self, latitude=there.latitude, longitude=there.longitude, reference=reference)


@dataclass(frozen=True)
class PersonState(VehicleState, kind="PersonState"):
    """A pedestrian's or rider's position and motion: an ETSI VAM or an SAE PSM.

    It is a `VehicleState`, so it fits the same ports.
    """

    reference: Literal["front", "centre"] = "centre"


class Cause(IntEnum):
    """The common cause codes of a DENM. `Hazard.cause` may also be any other number."""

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
    """A warning of an event on the road: an ETSI DENM, or one event of a Chinese RSI."""

    latitude: float | None = None
    longitude: float | None = None
    cause: int | None = None  # a DENM cause code; see `Cause`
    sub_cause: int = 0  # refines the cause; 0 means unavailable
    event_id: int = 0  # with `origin_id`, identifies the event through its updates and its end
    origin_id: int | None = None  # the station that detected it; None is sent as `station_id`
    valid_s: float | None = None  # how long it holds, counted from its detection
    ended: bool = False  # True in the message that cancels the event
    speed_mps: float | None = None
    heading_deg: float | None = None
    altitude_m: float | None = None
    station_type: StationType | None = None  # the kind of station that detected it
    event_type: int | None = None  # an RSI's own event code, which differs from a DENM's

    def outlasts(self, duration_s: float) -> bool:
        """Whether it holds for longer than this. With no `valid_s`, it holds until it is ended."""
        return not self.ended and (self.valid_s is None or self.valid_s > duration_s)


@dataclass(frozen=True)
class Phase:
    """A later state of a signal group. Its end times are in seconds from now."""

    state: SignalState | None
    min_end_s: float | None = None  # the earliest that it can end
    likely_end_s: float | None = None
    max_end_s: float | None = None  # the latest that it can end


@dataclass(frozen=True)
class SignalGroup:
    """The state of a group of signals that always show the same colour.

    Its end times are in seconds from now. A time that has passed is negative.
    """

    group_id: int  # as in `Connection.signal_group`
    state: SignalState | None
    min_end_s: float | None = None  # the earliest that this state can end
    likely_end_s: float | None = None
    max_end_s: float | None = None  # the latest that this state can end
    upcoming: tuple[Phase, ...] = ()  # the states that follow, in order

    @property
    def green(self) -> bool:
        """Whether traffic may go, on a protected or a permissive green."""
        return self.state in ("green", "permissive_green")


@dataclass(frozen=True)
class SignalStates(Broadcast, kind="SignalStates"):
    """The signal phases and timing of one intersection: from an ETSI SPATEM or a SPaT."""

    intersection_id: int
    groups: tuple[SignalGroup, ...]
    region: int | None = None  # the road operator, within which `intersection_id` is unique
    revision: int = 0  # a counter that the sender raises when the content changes

    def group(self, group_id: int) -> SignalGroup | None:
        """The signal group with this id, or None."""
        return next((group for group in self.groups if group.group_id == group_id), None)


@dataclass(frozen=True)
class Connection:
    """A way from a lane through the intersection to another lane."""

    to_lane: int  # the `lane_id` that it leads to
    signal_group: int | None = None  # the `group_id` of the signals that control it
    manoeuvres: tuple[Manoeuvre, ...] = ()  # those that are allowed on it
    connection_id: int | None = None  # for a priority request to refer to


@dataclass(frozen=True)
class Lane:
    """One lane of an intersection's map.

    `nodes` is its centre line, from the intersection outwards.
    """

    lane_id: int
    nodes: tuple[tuple[float, float], ...]  # metres east and north of the map's reference point
    ingress: bool = False  # traffic enters the intersection on it
    egress: bool = False  # traffic leaves the intersection on it
    connections: tuple[Connection, ...] = ()
    use: LaneUse = "vehicle"
    manoeuvres: tuple[Manoeuvre, ...] = ()  # those that are allowed from it
    ingress_approach: int | None = None  # the arm of the intersection by which it enters, from 1 to 15
    egress_approach: int | None = None  # the arm by which it leaves
    stop_line: bool = False  # its first node is marked as a stop line
    speed_limit_mps: float | None = None  # None if the intersection's limit applies
    width_m: float | None = None  # None if the intersection's `lane_width_m` applies
    shared_with: tuple[LaneUser, ...] = ()  # the kinds of road user that share it
    name: str | None = None


@dataclass(frozen=True)
class IntersectionMap(Broadcast, kind="IntersectionMap"):
    """The lanes of one intersection: from an ETSI MAPEM or a MAP. The position is its reference point."""

    intersection_id: int
    latitude: float | None
    longitude: float | None
    lanes: tuple[Lane, ...]
    lane_width_m: float | None = None  # for lanes without a width of their own
    altitude_m: float | None = None
    region: int | None = None  # the road operator, within which `intersection_id` is unique
    revision: int = 0  # a counter that the sender raises when the map changes
    speed_limit_mps: float | None = None
    name: str | None = None


@dataclass(frozen=True)
class Participant:
    """A road user that a station has detected. The position is that of its centre."""

    participant_id: int  # the number that the detecting station has given it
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
    """The road users that a station has detected: an ETSI CPM or a Chinese RSM.

    The position is that of the station.
    """

    participants: tuple[Participant, ...]
    latitude: float | None = None
    longitude: float | None = None
