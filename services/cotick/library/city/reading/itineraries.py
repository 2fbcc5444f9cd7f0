"""Where a vehicle of the files goes and stops: its route as written, or the one found for its trip."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Final

from cotick.library.city.reading.elements import Element
from cotick.library.city.reading.roads import Edge, Roads
from cotick.library.city.reading.routing import Router, Waypoints
from cotick.library.city.reading.stops import Stop, read_stop
from cotick.library.city.reading.understood import STOPPING_PLACES
from cotick.library.city.reading.ways import Itinerary, NoWayError, Ways

_MAX_LEGS: Final = 100_000
_EDGE_WISHES: Final = ("departEdge", "arrivalEdge")
_WISHES: Final = (
    *(side + kind for side in ("from", "to") for kind in ("", "Junction", "Taz")),
    *("via", "departPos", "arrivalPos", *_EDGE_WISHES),
)


class Itineraries:
    """Makes each different itinerary once."""

    def __init__(self, roads: Roads) -> None:
        self._roads, self._ways = roads, Ways()
        self._router = cache(partial(Router, roads))
        self._places: dict[str, dict[str, Element]] = {tag: {} for tag in STOPPING_PLACES}
        self._zones: dict[str, Element] = {}
        self._made: dict[object, Itinerary] = {}
        self._at_junction: dict[str, dict[str, list[Edge]]] = {"from": {}, "to": {}}
        for edge in roads.edges:
            self._at_junction["from"].setdefault(edge.start, []).append(edge)
            self._at_junction["to"].setdefault(edge.end, []).append(edge)
        self._places["trainStop"] = self._places["busStop"]

    def define(self, element: Element) -> None:
        (self._zones if element.tag == "taz" else self._places[element.tag])[element["id"]] = element

    def of(self, vehicle: Element, route: Element | None, vehicle_class: str) -> Itinerary:
        def stops_of(holder: Element, is_relative: bool) -> list[Stop]:
            context = self._places, self._roads, vehicle_class
            return [read_stop(halt, is_relative, *context) for halt in holder.children if halt.tag == "stop"]

        own, shared = stops_of(vehicle, False), stops_of(route, "route" in vehicle) if route else []
        way = route and (route["edges"], route.get("repeat"), route.get("cycleTime"))
        wishes = tuple(map(vehicle.attributes.get, _EDGE_WISHES if route else _WISHES))
        if (key := (way, wishes, *shared, None, *own, vehicle_class)) not in self._made:
            if route:
                edges, shared = self._repeated(route, shared)
                self._made[key] = self._ways.along(_driven(edges, vehicle), shared + own, vehicle_class)
            else:
                self._made[key] = self._found(vehicle, own, vehicle_class)
        return self._made[key]

    def edges(self, element: Element, names: str) -> list[Edge]:
        known = self._roads.edge_by_id
        return [known.get(name) or element.look_up(name, known, "edge") for name in names.split()]

    def _repeated(self, route: Element, stops: list[Stop]) -> tuple[list[Edge], list[Stop]]:
        edges, times = self.edges(route, route["edges"]), int(route.number("repeat", 0, least=0)) + 1
        if (len(edges) + len(stops)) * times > _MAX_LEGS:
            raise route.error(f"a route can have at most {_MAX_LEGS:,} edges and stops")
        cycle_s = route.seconds("cycleTime", 0)
        return edges * times, [stop.later(lap * cycle_s) for lap in range(times) for stop in stops]

    def _found(self, trip: Element, stops: Sequence[Stop], vehicle_class: str) -> Itinerary:
        between = self.edges(trip, trip.get("via")) or [stop.lane.edge for stop in stops]
        ends = self._end(trip, "from", "tazSource"), self._end(trip, "to", "tazSink")
        if not (all(ends) or stops):
            raise trip.error("it needs a route, or `from` and `to`")
        waypoints = [point for point in (ends[0], *((edge,) for edge in between), ends[1]) if point]
        jumps = [(stop.lane.edge,) for stop in stops if stop.jumps]
        edges, rest = [], waypoints
        for jump in jumps:
            after = rest.index(jump, len(rest) > 1 and rest[0] == rest[1]) + 1 if jump in rest else len(rest)
            edges += self._route(tuple(rest[:after]), vehicle_class)
            rest = rest[after:]
        edges += self._route(tuple(rest), vehicle_class) if rest else []
        is_fixed = bool(jumps) or any(name in trip for name in _EDGE_WISHES)
        if not edges[1:] and _ends_behind_its_start(trip):
            if not (edges := self._router(vehicle_class).way_round(edges[0]) or []):
                raise NoWayError(f"a {vehicle_class} has no way back to edge {waypoints[0][0].id!r}")
            is_fixed = True
        itinerary = self._ways.along(_driven(edges, trip), stops, vehicle_class)
        itinerary.waypoints = () if is_fixed or not edges[1:] else tuple(waypoints)
        return itinerary

    def _route(self, waypoints: Waypoints, vehicle_class: str) -> list[Edge]:
        if edges := self._router(vehicle_class).route([waypoints[0], *waypoints[len(waypoints) > 1 :]]):
            return edges
        first, last = waypoints[0][0].id, waypoints[-1][0].id
        raise NoWayError(f"a {vehicle_class} has no way from edge {first!r} to {last!r}")

    def _end(self, trip: Element, side: str, zone_part: str) -> tuple[Edge, ...]:
        if side in trip:
            return (trip.look_up(trip[side], self._roads.edge_by_id, "edge"),)
        junctions = self._at_junction[side]
        if f"{side}Junction" in trip:
            return tuple(trip.look_up(trip[f"{side}Junction"], junctions, "junction"))
        if (name := trip.get(f"{side}Taz")) not in self._zones and name in junctions:  # as with junction-taz
            return tuple(junctions[name])
        if name:
            zone = trip.look_up(name, self._zones, "taz")
            names = [zone.get("edges"), *(part["id"] for part in zone.all(zone_part))]
            return tuple(self.edges(zone, " ".join(names)))
        return ()


def _driven(edges: list[Edge], vehicle: Element) -> list[Edge]:
    last = int(vehicle.number("arrivalEdge", len(edges), least=0))
    if not (edges := edges[int(vehicle.number("departEdge", 0, least=0)) : last + 1]):
        raise vehicle.error("its route has no edges")
    return edges


def _ends_behind_its_start(trip: Element) -> bool:
    try:
        return 0 <= float(trip.get("arrivalPos")) < float(trip.get("departPos"))
    except ValueError:
        return False
