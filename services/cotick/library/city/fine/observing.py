"""What a district's SUMO and a whole city's have in common."""

from collections.abc import Iterable, Iterator
from typing import Final

import libsumo
from libsumo import simulation
from libsumo import vehicle as sumo

from cotick.library.city.engine import Picture
from cotick.library.city.reading.roads import Edge

STANDING_MPS: Final = 0.1


def steps_until(end_s: int) -> Iterator[float]:
    """Makes SUMO's steps, of the configuration's length. Yields the time of each, once it is made."""
    while (time_s := simulation.getTime()) < end_s:
        libsumo.simulation.step()
        yield time_s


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
