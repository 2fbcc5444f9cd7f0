"""What the lab shows."""

from dataclasses import dataclass
from typing import NamedTuple

from cotick.library.city.lab.exchange import RealUser
from cotick.library.v2x import SignalState
from cotick.scene import Point


class Lights(NamedTuple):
    intersection_id: int
    is_controlled: bool  # by a real controller
    groups: tuple[tuple[int, SignalState | None], ...]


class Transmitter(NamedTuple):
    name: str
    point: Point
    is_equipped: bool  # with an application


@dataclass(frozen=True)
class LabState:
    """As of the last whole second."""

    real_users: tuple[RealUser, ...] = ()
    on_road: int = 0  # of those
    signals: tuple[Lights, ...] = ()
    transmitters: tuple[Transmitter, ...] = ()  # the vehicles that devices hear, and those with applications
    heard: int = 0  # messages from devices,
    sent: int = 0  # for them,
    delivered: int = 0  # and to applications
