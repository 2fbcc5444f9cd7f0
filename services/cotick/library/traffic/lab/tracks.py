"""From the track of a real road user to a car that the simulated ones can see.

Invariant: whatever a report says, the car is in a lane, and moves forwards or stands.
"""

from dataclasses import dataclass
from typing import Final

from cotick.library.traffic.car import LENGTH_M, Car
from cotick.library.traffic.lab.layout import Layout, Place
from cotick.library.v2x import RoadPose, Track

_VERGE_M: Final = 1.5  # a vehicle this far beside the road counts as on it; a pedestrian does not


@dataclass(frozen=True)
class RealCar:
    car: Car
    heard_s: float
    has_radio: bool
    has_twin: bool  # a simulated driver can take over if it falls silent


def pose_of(track: Track, layout: Layout) -> RoadPose:
    state = track.state
    assert state.latitude is not None and state.longitude is not None
    return layout.frame.to_road(state.latitude, state.longitude, state.heading_deg)


def placed(track: Track, layout: Layout, before: RealCar | None) -> RealCar | None:
    """None if it is off the road."""
    margin_m = _VERGE_M if track.is_vehicle else 0.0
    if not (place := layout.place(pose_of(track, layout), margin_m, before.car if before else None)):
        return None
    has_twin = track.has_radio and track.is_vehicle and place.alignment > 0.5
    return RealCar(_car(track, place, layout), track.heard_s, track.has_radio, has_twin)


def _car(track: Track, place: Place, layout: Layout) -> Car:
    """A road user that goes the wrong way, or across the lane, stands where it was last seen."""
    state = track.state
    length_m = state.length_m or LENGTH_M
    to_front_m = 0.0 if state.reference == "front" else length_m / 2
    forwards = max(0.0, place.alignment)
    return Car(
        track.name,
        place.street,
        place.lane,
        # All simulated cars have one length. Place a longer one by its rear, which others follow.
        place.position_m + to_front_m - max(0.0, length_m - LENGTH_M),
        speed_mps=forwards * (state.speed_mps or 0.0),
        acceleration_mps2=forwards * (state.acceleration_mps2 or 0.0),
        time_s=track.heard_s,
        desired_speed_mps=layout.road.speed_limit_mps,
    )
