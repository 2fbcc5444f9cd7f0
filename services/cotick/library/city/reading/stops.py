"""A vehicle's stops, and the places where it makes them."""

from collections.abc import Mapping
from typing import Final, NamedTuple

from cotick.library.city.reading.configuration import is_true
from cotick.library.city.reading.elements import Element
from cotick.library.city.reading.roads import Edge, Lane, Roads
from cotick.library.city.reading.understood import STOPPING_PLACES

_SHORTEST_M: Final = 0.2
_FOR_SUMO: Final = ("posLat", "speed", "extension", "actType", "tripId", "line")


class Stop(NamedTuple):
    """A time that is not given is negative."""

    leg: int
    lane: Lane
    start_m: float
    end_m: float
    duration_s: float
    until_s: float  # as written, which `Vehicle.on_clock_s` converts
    is_relative: bool  # it belongs to a named route, whose times count from each departure
    parks: bool  # off the road
    speed_mps: float  # above 0 it is a waypoint, which is passed at this speed
    jump_s: float  # after it the vehicle leaves the road, and comes back so much later on its next edge
    jump_until_s: float
    place: tuple[str, str]  # the tag and the id of its stopping place; empty texts if it has none
    spaces: int | None  # of a parking area. Elsewhere, as many stop at once as fit in its length.
    details: tuple[tuple[str, str], ...]  # further attributes, for SUMO

    @property
    def jumps(self) -> bool:
        return self.jump_s >= 0 or self.jump_until_s >= 0

    def later(self, seconds: float) -> "Stop":
        return self._replace(until_s=self.until_s + seconds) if self.until_s >= 0 else self


def read_stop(
    halt: Element,
    is_relative: bool,
    places: Mapping[str, Mapping[str, Element]],
    roads: Roads,
    vehicle_class: str,
) -> Stop:
    """Its leg is not known yet."""
    if not any(name in halt for name in ("duration", "until", "speed")):
        raise halt.error("it needs a duration, an until or a speed")
    tag = next((tag for tag in STOPPING_PLACES if tag in halt), "")
    place = halt.look_up(halt[tag], places[tag], tag) if tag else halt
    if "edge" in place:
        lanes = place.look_up(place["edge"], roads.edge_by_id, "edge").lanes
    else:
        lanes = [place.look_up(place["lane"], roads.lane_by_id, "lane")]
    lane = next((lane for lane in lanes if vehicle_class in lane.classes), lanes[0])
    end_m = max(on_edge(place.number("endPos", lane.length_m), lane.edge), min(_SHORTEST_M, lane.length_m))
    start_m = on_edge(place.number("startPos", 0 if tag else max(end_m - _SHORTEST_M, 0)), lane.edge)
    parks, spaces = is_true(halt.get("parking")), None
    if tag == "parkingArea":
        parks, spaces = not is_true(place.get("onRoad")), len(place.all("space"))
        spaces += int(place.number("roadsideCapacity", 0 if spaces else 1, least=0))
    return Stop(
        0,
        lane,
        max(min(start_m, end_m - _SHORTEST_M), 0),
        end_m,
        halt.seconds("duration", 0),
        halt.seconds("until", -1),
        is_relative,
        parks,
        halt.number("speed", 0, least=0),
        halt.seconds("jump", -1),
        halt.seconds("jumpUntil", -1),
        (tag, halt.get(tag)),
        spaces,
        tuple((name, halt[name]) for name in _FOR_SUMO if name in halt),
    )


def on_edge(position_m: float, edge: Edge) -> float:
    """A negative position counts back from the end."""
    return min(max(position_m + edge.length_m * (position_m < 0), 0.0), edge.length_m)
