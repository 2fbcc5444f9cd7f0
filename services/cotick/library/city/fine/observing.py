"""What a district's SUMO and a whole city's have in common."""

import math
from collections.abc import Iterable, Iterator
from typing import Final, NamedTuple

import libsumo
from libsumo import simulation
from libsumo import vehicle as sumo

from cotick.library.city.engine import Picture
from cotick.library.city.fine.loading import PHANTOM
from cotick.library.city.reading.roads import Edge, Lane
from cotick.library.city.reading.vehicle_types import VehicleType

STANDING_MPS: Final = 0.1
_SIGHT_M: Final = 40.0  # nobody further from a border needs to brake for it yet


class SumoStep(NamedTuple):
    time_s: float
    arrived: tuple[str, ...]  # it may repeat those of the step before


def make_step() -> SumoStep:
    """A teleport that runs off its route's end arrives in the next step.

    If any vehicle is removed before then, it arrives at once, and that step would not list it.
    """
    time_s, early = simulation.getTime(), simulation.getArrivedIDList()
    simulation.step()
    return SumoStep(
        time_s, (*[name for name in early if not name.startswith(PHANTOM)], *simulation.getArrivedIDList())
    )


def steps_until(end_s: int) -> Iterator[SumoStep]:
    """Makes SUMO's steps, of the configuration's length."""
    while simulation.getTime() < end_s:
        yield make_step()


def stopping_m(speed_mps: float, deceleration_mps2: float) -> float:
    """SUMO's drivers react at once, and hold each lower speed for a whole step."""
    return max(speed_mps**2 / (2 * deceleration_mps2) - speed_mps * float(simulation.getDeltaT()) / 2, 0.0)


def sight_m(kind: VehicleType, speed_mps: float) -> float:
    """What a vehicle needs to speed up for a second, react for another, and stop."""
    speed_mps += kind.acceleration_mps2
    return 2 * speed_mps + speed_mps**2 / (2 * kind.deceleration_mps2)


def needs_m(name: str) -> float:
    """How far along its lane a vehicle needs, to stop and keep its gap."""
    ahead_m = stopping_m(sumo.getSpeed(name), sumo.getDecel(name)) + sumo.getMinGap(name)
    return float(sumo.getLanePosition(name) + ahead_m)


def overrun_m(lane: Lane, behind_m: float = 0.0) -> float:
    """How far onto the border's lane those who approach this lane need, to stop and keep their gap."""
    overruns_m = [-math.inf]
    for movement in lane.feeders:
        line_m = behind_m + movement.length_m
        starts_m = {name: line_m - start_m for name, start_m in movement.inside.items()}
        starts_m[movement.lane.id] = line_m + movement.lane.length_m
        for lane_id, start_m in starts_m.items():
            overruns_m += [
                needs_m(name) - start_m for name in libsumo.lane.getLastStepVehicleIDs(lane_id)[-2:]
            ]
        if starts_m[movement.lane.id] < _SIGHT_M:
            overruns_m.append(overrun_m(movement.lane, starts_m[movement.lane.id] + 1))
    return max(overruns_m)


def picture_of(edges: Iterable[Edge], vehicles: Iterable[tuple[str, int, Edge | None]]) -> Picture:
    """Each vehicle is given by SUMO's name for it, its number, and the edge on which it counts."""
    loads, cars = dict.fromkeys(edges, 0), []
    for name, number, edge in vehicles:
        if edge:
            loads[edge] += 1
        x, y = sumo.getPosition(name)
        cars.append(
            (number, round(x, 1), round(y, 1), round(sumo.getAngle(name)), sumo.getSpeed(name) < STANDING_MPS)
        )
    return Picture(sum(car[-1] for car in cars), tuple(loads.values()), tuple(cars))
