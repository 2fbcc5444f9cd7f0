"""A district's picture: its streets, and on them either flows or cars."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Final

from cotick.library.city.coarse.driving import CAR_SPACE_M, storage_m
from cotick.library.city.plan import Part
from cotick.library.city.reading.roads import Lane
from cotick.library.city.state import DistrictState
from cotick.scene import Box, Circle, Legend, Line, Outline, Point, Shape, Tint

_LANE_WIDTH_M: Final = 3.2
_CAR_LENGTH_M: Final = 5.0
_STREET: Final = "#c9ced4"
_DETAILED_STREET: Final = "#dbe7f3"
_FLOWS: Final = ((0.25, "#4caf7d", "flowing"), (0.6, "#f0b53c", "dense"), (math.inf, "#d9483b", "jammed"))
_MOVING, _STANDING, _FOLLOWED = "#1f5fae", "#5b2a86", "#ff00aa"


def streets(part: Part) -> Iterator[Shape]:
    shapes = {lane: lane.shape for lane in (*part.lanes, *part.exits.values())}
    yield Outline.around(_ground(part, shapes))
    for movement in part.movements:
        yield Line([shapes[movement.lane][-1], shapes[movement.targets[0]][0]], _LANE_WIDTH_M, _STREET)
    for lane in part.lanes:
        yield Line(shapes[lane], _LANE_WIDTH_M, _STREET, lane.edge.id)
    if not part.number:
        yield from (Legend(colour, f"queues: {text}") for _, colour, text in _FLOWS)
        yield from (Legend(_MOVING, "sumo: moving"), Legend(_STANDING, "sumo: standing"))
        yield from (Legend(_STREET, "queues: empty"), Legend(_FOLLOWED, "sumo: followed vehicle"))


def _ground(part: Part, shapes: Mapping[Lane, list[Point]]) -> Iterator[Point]:
    """Two districts share the street between them, so each outline ends at its middle."""
    foreign = {edge.end for edge in part.plan.roads.edges} - part.junctions
    for lane in part.lanes:
        if lane.edge.start in foreign:
            (x0, y0), *_, (x1, y1) = shapes[lane]
            yield from (((x0 + x1) / 2, (y0 + y1) / 2), (x1, y1))
        else:
            yield from shapes[lane]


def flows(part: Part, state: DistrictState, followed: Sequence[int]) -> Iterator[Shape]:
    """Each street in the colour of how full it is."""
    for (most_loads, tints), load in zip(_scales(part), state.loads, strict=False):
        if load:
            yield tints[bisect_left(most_loads, load)]


@lru_cache(maxsize=64)
def _scales(part: Part) -> list[tuple[list[float], list[Tint]]]:
    """For each edge, up to how many vehicles it has which colour."""
    return [
        (
            [most * sum(map(storage_m, edge.lanes)) / CAR_SPACE_M for most, _, _ in _FLOWS],
            [Tint(edge.id, colour) for _, colour, _ in _FLOWS],
        )
        for edge in part.edges
    ]


def cars(part: Part, state: DistrictState, followed: Sequence[int]) -> Iterator[Shape]:
    yield from (Tint(edge.id, _DETAILED_STREET) for edge in part.edges)
    for number, x, y, bearing_deg, stands in state.cars:
        # A SUMO that reads the demand itself has vehicles that the plan does not know.
        vehicle = part.plan.vehicles[number] if part.plan.vehicles else None
        name, length_m = (vehicle.id, vehicle.type.length_m) if vehicle else (str(number), _CAR_LENGTH_M)
        angle = math.radians(90 - bearing_deg)  # SUMO gives the front
        centre = x - math.cos(angle) * length_m / 2, y - math.sin(angle) * length_m / 2
        if number in followed:
            yield Circle(centre, length_m + 2, _FOLLOWED, f"following {name}")
        yield Box(centre, length_m, 2.2, 90 - bearing_deg, _STANDING if stands else _MOVING, name)
