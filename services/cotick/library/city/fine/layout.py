"""Where the queue model's vehicles go in SUMO, so that none can collide.

Invariants: each vehicle lies wholly on one lane, and none is in a junction. Each keeps its gap, and is
slow enough to stop behind the one ahead, at its next stop, and at its stop line or, if it has the right
of way, before the next edge. Of a lane that is too full, the foremost goes on if it can; else the
hindmost goes back along its route, to the front of the lane before. So nobody is overtaken. A vehicle
waits only where nobody can drive up behind it: at a border, or at its origin.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Final

from libsumo import trafficlight, vehicletype

from cotick.library.city.engine import AT_ORIGIN, Place
from cotick.library.city.plan import Part
from cotick.library.city.reading.roads import Lane, Movement
from cotick.library.city.reading.signals import GO
from cotick.library.city.reading.vehicles import Vehicle

MARGIN_M: Final = 0.1
_LEADER_BRAKING_MPS2: Final = 4.5


def safe_speed_mps(vehicle: Vehicle, gap_m: float, leader_mps: float = 0.0) -> float:
    """From which it can react, and then stop behind a leader that brakes (Krauss's rule)."""
    braking_mps2 = vehicle.type.deceleration_mps2
    lag_mps: float = braking_mps2 * max(vehicletype.getTau(vehicle.type.id), 1.0)
    reach_m = max(gap_m, 0) + leader_mps**2 / (2 * max(braking_mps2, _LEADER_BRAKING_MPS2))
    return math.sqrt(lag_mps**2 + 2 * braking_mps2 * reach_m) - lag_mps


def fitted(place: Place, part: Part, ahead: Place | None) -> Place:
    """No further and no faster than is safe. Its position may come out negative."""
    vehicles = part.plan.vehicles
    vehicle = part.plan.vehicle_at(place)
    gap_m = vehicle.type.space_m - vehicle.type.length_m + MARGIN_M
    lane, onto = part.plan.roads.lanes[place.lane], vehicle.itinerary.legs[place.leg].onto
    line_m = lane.length_m - gap_m
    movement = lane.movements.get(onto) if onto else None
    # A queue that is leaving must not start again from a standstill, or each switch would cost it a vehicle.
    obstacles = [(line_m + (movement.length_m if movement and state_of(movement) in "GMO" else 0), 0.0)]
    if ahead:
        obstacles.append((ahead.position_m - vehicles[ahead.vehicle].type.length_m - gap_m, ahead.speed_mps))
    obstacles += [
        (stop.end_m, stop.speed_mps)
        for stop in vehicle.itinerary.stops[place.stop :]
        if stop.leg == place.leg
    ]
    position_m = min(place.position_m, line_m, *(at_m for at_m, _ in obstacles))
    speeds = (safe_speed_mps(vehicle, at_m - position_m, speed_mps) for at_m, speed_mps in obstacles)
    return place._replace(position_m=position_m, speed_mps=min(place.speed_mps, *speeds))


def driven_in(place: Place, part: Part, ahead: Place | None) -> Place:
    """One from a neighbour's SUMO has kept its gap, so it stays as it is if it can brake in time."""
    safe, plan = fitted(place, part, ahead), part.plan
    braking_mps = plan.vehicles[place.vehicle].type.deceleration_mps2 * plan.configuration.step_s
    is_safe = (
        place.position_m <= safe.position_m + MARGIN_M and place.speed_mps <= safe.speed_mps + braking_mps
    )
    return place if is_safe else safe


def state_of(movement: Movement) -> str:
    if not movement.signal:
        return movement.priority
    return str(trafficlight.getRedYellowGreenState(movement.signal)[movement.link])


def lay_out(places: Iterable[Place], part: Part) -> tuple[list[Place], list[Place]]:
    """Those on the road, and those that wait at a border or an origin."""
    wanted: dict[int, list[Place]] = defaultdict(list)
    for place in places:
        wanted[place.lane].append(place)
    while _move_one_on(wanted, part):
        pass
    laid: dict[int, list[Place]] = {}
    waiting: dict[int, list[Place]] = defaultdict(list)
    unsettled = dict.fromkeys(lane for lane in wanted if lane != AT_ORIGIN)
    while unsettled:
        lane, _ = unsettled.popitem()
        laid[lane] = _fill(wanted[lane], part)
        wanted[lane], surplus = wanted[lane][: len(laid[lane])], wanted[lane][len(laid[lane]) :]
        for place in reversed(surplus):
            if (back := _one_back(place, part)) is None:
                waiting[lane].insert(0, place._replace(position_m=0.0))
            else:
                wanted[back.lane].insert(0, back)
                if back.lane != AT_ORIGIN:
                    unsettled[back.lane] = None
    on_road = [place for lane in laid.values() for place in lane]
    return on_road, [*(place for lane in waiting.values() for place in lane), *wanted[AT_ORIGIN]]


def _free_m(lane: Lane, places: Iterable[Place], part: Part) -> float:
    return lane.length_m - sum(part.plan.vehicles[place.vehicle].type.space_m + MARGIN_M for place in places)


def _move_one_on(wanted: dict[int, list[Place]], part: Part) -> bool:
    """From each lane that is too full, if its foremost can go on. Returns whether any did."""
    moved = False
    for number, places in list(wanted.items()):
        is_too_full = number != AT_ORIGIN and _free_m(part.plan.roads.lanes[number], places, part) < 0
        if is_too_full and (place := _further(places[0], wanted, part)):
            del places[0]
            wanted[place.lane].append(place)
            moved = True
    return moved


def _further(place: Place, wanted: dict[int, list[Place]], part: Part) -> Place | None:
    """At the start of the next lane with room, unless that means passing a vehicle, a stop or a red light."""
    itinerary, lane = part.plan.vehicle_at(place).itinerary, part.plan.roads.lanes[place.lane]
    last_leg = min([len(itinerary.legs) - 1, *(stop.leg for stop in itinerary.stops[place.stop :])])
    for leg in range(place.leg + 1, last_leg + 1):
        movement = lane.movements[itinerary.legs[leg].edge]
        if not part.owns[movement.onto.number] or (movement.signal and state_of(movement) not in GO):
            break
        lane = max(itinerary.legs[leg].lanes, key=lambda other: _free_m(other, wanted[other.number], part))
        if _free_m(lane, [*wanted[lane.number], place], part) >= 0:
            return place._replace(leg=leg, lane=lane.number, position_m=0.0, speed_mps=movement.speed_mps)
        if wanted[lane.number]:
            break
    return None


def _fill(places: list[Place], part: Part) -> list[Place]:
    """As many as fit on their lane, each as near to where it was as the others allow."""
    if not places:
        return []
    kinds = [part.plan.vehicles[place.vehicle].type for place in places]
    free_m = _free_m(part.plan.roads.lanes[places[0].lane], places, part)
    while free_m < 0 and kinds:
        free_m += kinds.pop().space_m + MARGIN_M
    needed_m = sum(kind.space_m + MARGIN_M for kind in kinds)
    laid: list[Place] = []
    for place, kind in zip(places, kinds, strict=False):
        needed_m -= kind.space_m + MARGIN_M
        least_m = needed_m + kind.length_m  # that leaves room for those behind
        place = fitted(
            place._replace(position_m=max(place.position_m, least_m)), part, laid[-1] if laid else None
        )
        if place.position_m < kind.length_m - 1e-6:  # behind a vehicle at a stop
            break
        laid.append(place)
    return laid


def _one_back(place: Place, part: Part) -> Place | None:
    """At the stop line before, unless that is another district's."""
    if not place.leg:
        return place._replace(lane=AT_ORIGIN, dwelt_s=0.0)
    itinerary, lane = part.plan.vehicle_at(place).itinerary, part.plan.roads.lanes[place.lane]
    if not part.owns[itinerary.legs[place.leg - 1].edge.number]:
        return None
    before = max(
        itinerary.legs[place.leg - 1].lanes, key=lambda other: lane in other.movements[lane.edge].targets
    )
    return place._replace(leg=place.leg - 1, lane=before.number, position_m=before.length_m, dwelt_s=0.0)
