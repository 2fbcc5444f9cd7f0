"""What passes between the lab and the districts. Positions and bearings are the network's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final, Literal, NamedTuple

from cotick.library.applications import Drive
from cotick.library.city.engine import Ghost
from cotick.library.city.lab.groups import Groups
from cotick.library.city.numerics import Floats
from cotick.library.v2x import Passage, SignalGroup
from cotick.scene import Point

MOTION: Final = ("number", "x", "y", "bearing_deg", "speed_mps", "acceleration_mps2", "signal_bits")


class Detector(NamedTuple):
    intersection_id: int
    name: str
    lane: str
    from_m: float
    to_m: float


@dataclass(frozen=True)
class Detection:
    """What a detector shows. It is sent at the start, and whenever it changes."""

    intersection_id: int
    detector: str
    """`lane N` before the stop line of that lane of the MAP, or the id of one of the city's own."""
    occupied: bool
    count: int
    """Of the vehicles that have come onto it since the run began."""


class TrafficLight(NamedTuple):
    """A junction's signals."""

    signal: str
    intersection_id: int
    groups: Groups
    passages: Mapping[int, Passage]  # by link


class Setup(NamedTuple):
    """What a district's SUMO must know of the lab."""

    step_s: float
    centres: tuple[Point, ...]  # of the junctions
    radius_m: float  # around those and the real road users, vehicles are observed
    has_applications: bool  # then all vehicles are
    bench_vehicle: str | None  # it always is
    lights: tuple[TrafficLight, ...]
    detectors: tuple[Detector, ...]


class Wanted(NamedTuple):
    """The districts that real road users are near."""

    soon: tuple[int, ...]  # these start their SUMO's process
    now: tuple[int, ...]


class RealUser(NamedTuple):
    name: str
    kind: Literal["vehicle", "cyclist", "pedestrian"]
    point: Point  # of its front; of its middle if it is on foot
    bearing_deg: float | None
    speed_mps: float
    length_m: float
    width_m: float
    direction: str = "s"  # SUMO's letter for the turn that it indicates


class Orders(NamedTuple):
    """For one step. Vehicles are given by their numbers, and junctions by their ids in V2X messages."""

    real_users: tuple[RealUser, ...] = ()  # as of the step's end
    controlled: tuple[tuple[int, str], ...] = ()  # SUMO's state, where a real controller gives it
    favoured: tuple[tuple[int, int], ...] = ()  # the signal group
    speeds_mps: tuple[tuple[int, float], ...] = ()
    lanes: tuple[tuple[int, int], ...] = ()
    avoided: tuple[tuple[int, str], ...] = ()
    asked: tuple[int, ...] = ()  # whose `Drive` an application needs after the step
    leaders: tuple[Ghost, ...] = ()  # as the districts observed them, two steps before this one's end
    bench: Point | None = None  # where the bench unit's vehicle is


class VehicleInfo(NamedTuple):
    """A vehicle that this district did not observe a step ago."""

    number: int
    id: str
    type: str
    vehicle_class: str
    length_m: float
    width_m: float


class Observation(NamedTuple):
    """As of a step's end."""

    motions: Floats  # a row for each vehicle, with the columns of MOTION
    new_vehicles: tuple[VehicleInfo, ...]
    drives: tuple[tuple[int, Drive], ...]
    signals: tuple[tuple[int, tuple[SignalGroup, ...]], ...]
    detections: tuple[Detection, ...]
    on_road: tuple[str, ...]  # of the real road users
    leaders: tuple[Ghost, ...]
