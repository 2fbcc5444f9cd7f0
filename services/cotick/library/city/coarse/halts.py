"""Stops in the queue model, and where on its lane a vehicle of it is."""

import math
from collections.abc import Sequence
from heapq import heappop, heappush

from cotick.library.city.coarse.driving import free_speed_mps, lost_s, reached_s
from cotick.library.city.coarse.traffic import Halt, Spaces
from cotick.library.city.engine import Place
from cotick.library.city.reading.roads import Lane
from cotick.library.city.reading.stops import Stop
from cotick.library.city.reading.vehicles import Vehicle


def plan_halts(spaces: Spaces, vehicle: Vehicle, place: Place, lane: Lane) -> list[Halt]:
    """Its stops on this leg, for each of which it takes the space that is free first."""
    halts, kind = [], vehicle.type
    position_m, time_s, dwelt_s = place.position_m, place.time_s, place.dwelt_s
    for stop in vehicle.itinerary.stops[place.stop :]:
        if stop.leg != place.leg:
            break
        speed_mps = free_speed_mps(vehicle, lane, time_s)
        slow_mps, distance_m = min(stop.speed_mps, speed_mps), max(stop.end_m - position_m, 0)
        begun_s = there_s = reached_s(vehicle, lane, distance_m, time_s) - dwelt_s
        if distance_m and not dwelt_s:
            begun_s = there_s = there_s + lost_s(speed_mps, slow_mps, kind.deceleration_mps2)
        until_s = vehicle.on_clock_s(stop, stop.until_s)
        if slow_mps:
            slowed_s = min(stop.end_m - stop.start_m, distance_m) * (1 / slow_mps - 1 / speed_mps)
            begun_s = ended_s = max(there_s + slowed_s, until_s)
        else:
            free_from_s = spaces.setdefault((stop.lane.number, stop.end_m), [])
            if len(free_from_s) >= _spaces(stop, vehicle) and (free_s := heappop(free_from_s)) > there_s:
                begun_s = there_s if dwelt_s else free_s + lost_s(speed_mps, 0, kind.acceleration_mps2)
            ended_s = max(begun_s + stop.duration_s, until_s)
            heappush(free_from_s, ended_s)
        is_last = stop.leg + 1 == len(vehicle.itinerary.legs) and stop.end_m >= vehicle.arrival_m - 1
        time_s = ended_s + (0 if is_last else lost_s(speed_mps, slow_mps, kind.acceleration_mps2))
        position_m, dwelt_s = stop.end_m, 0.0
        halts.append(Halt(position_m, there_s, begun_s, ended_s, time_s))
    return halts


def _spaces(stop: Stop, vehicle: Vehicle) -> float:
    if stop.spaces is not None:
        return max(stop.spaces, 1)
    if stop.parks and not any(stop.place):
        return math.inf
    return max((stop.end_m - stop.start_m - vehicle.type.length_m) // vehicle.type.space_m + 1, 1)


def unhindered(vehicle: Vehicle, joined: Place, lane: Lane, halts: Sequence[Halt], time_s: float) -> Place:
    """Where it would be on an empty lane. `joined` is where and when it began to drive this one."""
    speed_mps, place = free_speed_mps(vehicle, lane, time_s), joined
    for halt in halts:
        if time_s < halt.begun_s:
            position_m = min(place.position_m + speed_mps * (time_s - place.time_s), halt.position_m)
            if halt.begun_s > halt.reached_s:  # it waits for a space, before the stop
                position_m = min(position_m, vehicle.itinerary.stops[place.stop].start_m)
            return place._replace(time_s=time_s, position_m=position_m, speed_mps=speed_mps, dwelt_s=0.0)
        if time_s < halt.ended_s:
            dwelt_s = max(math.floor(time_s - halt.begun_s), 1)
            return place._replace(time_s=time_s, position_m=halt.position_m, speed_mps=0.0, dwelt_s=dwelt_s)
        place = after_halts(place, [halt])._replace(
            time_s=min(halt.free_s, time_s), position_m=halt.position_m
        )
    position_m = place.position_m + speed_mps * (time_s - place.time_s)
    return place._replace(time_s=time_s, position_m=position_m, speed_mps=speed_mps)


def after_halts(place: Place, halts: Sequence[Halt]) -> Place:
    waits_s = [
        halt.begun_s - halt.reached_s for halt in halts if halt.reached_s < halt.begun_s < halt.ended_s
    ]
    log = place.log.plus(sum(waits_s), len(waits_s), sum(halt.ended_s - halt.begun_s for halt in halts))
    return place._replace(stop=place.stop + len(halts), dwelt_s=0.0, log=log)
