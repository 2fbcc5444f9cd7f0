"""How one vehicle drives a lane with nothing in its way. The teacher measures SUMO against the same."""

import math
from typing import Final

from cotick.library.city.reading.roads import Lane
from cotick.library.city.reading.vehicles import Vehicle

CAR_SPACE_M: Final = 7.0
WAVE_SPEED_MPS: Final = 5.0  # at which a gap travels back through a queue of cars
_REACTION_S: Final = 1.5  # in which a gap passes one vehicle, so it travels faster among long ones
ANTICIPATION_S: Final = 3.0  # one who enters a junction needs the room beyond it only this much later
LEAST_STORAGE_M: Final = 15.0  # so that an edge of a few centimetres does not limit the flow
_CREEPING_MPS: Final = 0.001  # under a sign that shows 0


def storage_m(lane: Lane) -> float:
    return max(lane.length_m, LEAST_STORAGE_M)


def wave_s(lane: Lane, mean_space_m: float) -> int:
    """From a vehicle's leaving to there being room for another at the lane's start."""
    wave_mps = max(mean_space_m / _REACTION_S, WAVE_SPEED_MPS)
    return max(math.ceil(lane.length_m / wave_mps - ANTICIPATION_S), 0)


def headways(vehicle: Vehicle) -> float:
    """How many of a car's headways it needs: half of one is reaction, and half is its own length."""
    return 0.5 + 0.5 * vehicle.type.space_m / CAR_SPACE_M


def free_speed_mps(vehicle: Vehicle, lane: Lane, time_s: float) -> float:
    limit_mps = _limit_mps(vehicle, lane, time_s) if lane.signs or lane.class_speeds_mps else lane.speed_mps
    wanted_mps, top_mps = limit_mps * vehicle.speed_factor, vehicle.top_speed_mps
    return wanted_mps if wanted_mps < top_mps else top_mps  # several times quicker than `min`


def _limit_mps(vehicle: Vehicle, lane: Lane, time_s: float) -> float:
    """A sign that shows another limit than the lane's own also binds the classes that have theirs."""
    shown_mps = next((mps for since_s, mps in reversed(lane.signs) if since_s <= time_s), lane.speed_mps)
    limit_mps = lane.class_speeds_mps.get(vehicle.type.vehicle_class, shown_mps)
    return limit_mps if shown_mps == lane.speed_mps else max(min(limit_mps, shown_mps), _CREEPING_MPS)


def reached_s(vehicle: Vehicle, lane: Lane, distance_m: float, time_s: float) -> float:
    """When it has come so much further."""
    if not (lane.signs or lane.class_speeds_mps):
        wanted_mps, top_mps = lane.speed_mps * vehicle.speed_factor, vehicle.top_speed_mps
        return time_s + distance_m / (wanted_mps if wanted_mps < top_mps else top_mps)
    for shown_s, _ in lane.signs:
        if shown_s > time_s:
            if (before_m := (shown_s - time_s) * free_speed_mps(vehicle, lane, time_s)) >= distance_m:
                break
            distance_m, time_s = distance_m - before_m, shown_s
    return time_s + distance_m / free_speed_mps(vehicle, lane, time_s)


def lost_s(fast_mps: float, slow_mps: float, rate_mps2: float) -> float:
    """By changing between two speeds, against keeping the faster."""
    return (fast_mps - slow_mps) ** 2 / (2 * rate_mps2 * fast_mps) if fast_mps > slow_mps else 0.0


def depart_speed_mps(vehicle: Vehicle, free_mps: float, usual: str) -> float:
    """`usual` is the configuration's departSpeed. All of SUMO's words but `random` mean a rolling start."""
    wish = usual
    for name, text in vehicle.manner.for_sumo:
        if name == "departSpeed":
            wish = text
    if wish[0].isalpha():
        return free_mps / 2 if wish == "random" else free_mps
    return min(float(wish), free_mps)
