"""Speed signs and rerouters. Their timetables are known beforehand, so they have no state."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Final, NamedTuple

from cotick.library.city.reading.configuration import is_true
from cotick.library.city.reading.demand import Demand
from cotick.library.city.reading.elements import Element
from cotick.library.city.reading.roads import Closure, Edge, Roads
from cotick.library.city.reading.vehicle_types import Choice, permitted

KEEP_DESTINATION: Final = "keepDestination"
TERMINATE_ROUTE: Final = "terminateRoute"


class Diversion(NamedTuple):
    """One interval of a rerouter."""

    begin_s: float
    end_s: float
    probability: float
    types: frozenset[str] | None  # None: all
    closed: dict[Edge, frozenset[str]]  # with the classes that may still pass
    narrowed: frozenset[Edge]  # a lane of each is closed
    destinations: Choice[Edge | str]
    routes: Choice[list[Edge]]


def read_speed_signs(elements: Iterable[Element], roads: Roads) -> None:
    """Gives each lane its timetable."""
    for sign in (element for element in elements if element.tag == "variableSpeedSign"):
        steps = [(step.seconds("time"), step.number("speed", -1)) for step in sign.all("step")]
        for name in sign["lanes"].split():
            if not name.startswith(":"):
                lane = sign.look_up(name, roads.lane_by_id, "lane")
                shown = [(time_s, lane.speed_mps if speed < 0 else speed) for time_s, speed in steps]
                lane.signs = tuple(sorted([*lane.signs, *shown], key=lambda step: step[0]))


def read_rerouters(elements: Iterable[Element], roads: Roads, demand: Demand) -> dict[Edge, list[Diversion]]:
    """By the edge on which a vehicle learns of them. Lanes get their closures."""
    diversions: dict[Edge, list[Diversion]] = defaultdict(list)
    for rerouter in (element for element in elements if element.tag == "rerouter"):
        for interval in rerouter.all("interval"):
            diversion = _diversion(rerouter, interval, roads, demand)
            for edge in demand.itineraries.edges(rerouter, rerouter["edges"].replace(";", " ")):
                diversions[edge].append(diversion)
    return dict(diversions)


def _diversion(rerouter: Element, interval: Element, roads: Roads, demand: Demand) -> Diversion:
    span = interval.seconds("begin", -math.inf), interval.seconds("end", math.inf)
    closed, narrowed = {}, set()
    for closing in interval.all("closingReroute"):
        edge = closing.look_up(closing["id"], roads.edge_by_id, "edge")
        is_barred = "allow" in closing or "disallow" in closing  # else it is advice, and one may drive on
        closed[edge] = permitted(closing) if is_barred else frozenset()
        for lane in edge.lanes if is_barred else ():
            lane.closures += (Closure(*span, closed[edge]),)
    for closing in interval.all("closingLaneReroute"):
        lane = closing.look_up(closing["id"], roads.lane_by_id, "lane")
        lane.closures += (Closure(*span, permitted(closing, "authority")),)
        narrowed.add(lane.edge)
    ends: dict[str, Edge | str] = {KEEP_DESTINATION: KEEP_DESTINATION, TERMINATE_ROUTE: TERMINATE_ROUTE}
    destinations = {
        ends.get(end["id"]) or end.look_up(end["id"], roads.edge_by_id, "edge"): weight
        for end in interval.all("destProbReroute")
        if (weight := end.number("probability", 1, least=0))
    }
    routes = [
        (demand.itineraries.edges(route, route["edges"]), weight * share / sum(choice.weights))
        for way in interval.all("routeProbReroute")
        if (weight := way.number("probability", 1, least=0))
        for choice in [way.look_up(way["id"], demand.routes, "route")]
        for route, share in zip(*choice, strict=True)
    ]
    return Diversion(
        *span,
        0.0 if is_true(rerouter.get("off")) else rerouter.number("probability", 1, least=0),
        demand.types_in(rerouter["vTypes"]) if rerouter.get("vTypes") else None,
        closed,
        frozenset(narrowed),
        Choice(tuple(destinations), tuple(destinations.values())),
        Choice(tuple(edges for edges, _ in routes), tuple(weight for _, weight in routes)),
    )
