"""A network file, to roads."""

from collections import defaultdict
from collections.abc import Container, Iterable
from typing import Final

from cotick import InputError
from cotick.library.city.reading.elements import Element
from cotick.library.city.reading.notes import Notes
from cotick.library.city.reading.roads import Edge, Lane, Movement, Roads
from cotick.library.city.reading.vehicle_types import class_named, permitted

_UNDERSTOOD: Final = ("location", "type", "edge", "tlLogic", "junction", "connection", "roundabout", "taz")
_NOT_FOR_SUMO: Final = ("metadata", "param", "prohibition")  # netconvert has put these into the junctions
_RAIL_JUNCTIONS: Final = ("rail_signal", "rail_crossing")
RAIL_CLASSES: Final = frozenset(("rail", "rail_urban", "rail_electric", "rail_fast", "subway", "tram"))
_LEAST_SPEED_MPS: Final = 0.1


def read_network(root: Element, notes: Notes) -> Roads:
    parts: dict[str, list[Element]] = defaultdict(list)
    for element in root.children:
        parts[element.tag].append(element)
        if element.tag not in (*_UNDERSTOOD, *_NOT_FOR_SUMO):
            notes.keep_city_in_sumo(element, f"<{element.tag}>")
    try:
        reader = _Reader(parts)
    except (KeyError, ValueError, IndexError) as error:
        raise InputError(f"{root.file} is not a network that netconvert wrote: {error!r}") from None
    if not reader.roads.edges:
        raise InputError(f"{root.file} has no roads")
    return reader.roads


class _Reader:
    def __init__(self, parts: dict[str, list[Element]]) -> None:
        self._edges: list[Edge] = []
        self._lanes: dict[str, Lane] = {}
        self._internal: dict[str, Element] = {}
        self._movements: dict[tuple[Lane, Edge], Movement] = {}
        self._links: dict[str, list[Movement]] = defaultdict(list)  # by lane, one for each connection
        self._class_sets: dict[frozenset[str], frozenset[str]] = {}
        self._add_edges(parts)
        self._onward = {  # from an internal lane to the next
            f"{link['from']}_{link['fromLane']}": link.get("via")
            for link in parts["connection"]
            if link["from"].startswith(":")
        }
        for connection in parts["connection"]:
            self._add_connection(connection)
        junctions = [junction for junction in parts["junction"] if junction.get("type") != "internal"]
        for junction in junctions:
            self._note_right_of_way(junction)
        places = {junction["id"]: (junction.number("x"), junction.number("y")) for junction in junctions}
        location = parts["location"][0].attributes if parts["location"] else {}
        self.roads = Roads(self._edges, list(self._movements.values()), places, location)

    def _add_edges(self, parts: dict[str, list[Element]]) -> None:
        circulating = {name for ring in parts["roundabout"] for name in ring.get("edges").split()}
        limits = {
            kind["id"]: {
                class_named(rule["vClass"]): rule.number("speed") for rule in kind.all("restriction")
            }
            for kind in parts["type"]
        }
        for element in parts["edge"]:
            if element.get("function") not in ("", "normal", "connector"):
                self._internal |= {lane["id"]: lane for lane in element.all("lane")}
                continue
            name = element["id"]
            edge = Edge(len(self._edges), name, element["from"], element["to"], name in circulating)
            for index, read in enumerate(element.all("lane")):
                measures = read.number("length"), max(read.number("speed"), _LEAST_SPEED_MPS)
                rules = limits.get(element.get("type"), {}), permitted(read)
                lane = Lane(len(self._lanes), read["id"], index, edge, *measures, *rules, read["shape"])
                edge.lanes.append(lane)
                self._lanes[f"{name}_{index}"] = lane
            edge.length_m, edge.speed_mps = edge.lanes[0].length_m, max(lane.speed_mps for lane in edge.lanes)
            self._edges.append(edge)

    def _add_connection(self, element: Element) -> None:
        link = element.attributes
        lane = self._lanes.get(f"{link['from']}_{link['fromLane']}")
        if not lane or not (target := self._lanes.get(f"{link['to']}_{link['toLane']}")):
            return
        inside, length_m, speed_mps = {}, 0.0, min(lane.speed_mps, target.speed_mps)
        classes, via = lane.classes & target.classes & permitted(element), link.get("via", "")
        while via and via not in inside:
            internal = self._internal[via].attributes
            inside[via] = length_m
            length_m += float(internal["length"])
            speed_mps, via = max(float(internal["speed"]), _LEAST_SPEED_MPS), self._onward.get(via, "")
        if not (movement := self._movements.get((lane, target.edge))):
            index = int(link.get("linkIndex", -1))
            control = link["dir"], link["state"], link.get("tl", "") if index >= 0 else "", index
            movement = Movement(len(self._movements), lane, target.edge, length_m, speed_mps, *control)
            self._movements[lane, target.edge] = movement
        classes |= movement.classes
        movement.classes = self._class_sets.setdefault(classes, classes)
        movement.inside |= inside
        movement.targets.append(target)
        self._links[lane.id].append(movement)

    def _note_right_of_way(self, junction: Element) -> None:
        # A request's index counts the incoming lanes' connections, but not those of the pavements.
        links = [link for name in junction.get("incLanes").split() for link in self._links[name]]
        for minor, request in zip(links, junction.all("request"), strict=False):
            for major, bit in zip(links, reversed(request["response"]), strict=False):
                if bit == "1" and major.lane.edge is not minor.lane.edge:
                    major.overrules.append(minor.number)


def keep_railways_in_sumo(root: Element, used: Iterable[Edge], notes: Notes) -> None:
    """A signal reserves track as far as the next one, or further, so connected tracks stay together.

    `used` are the edges on which trains run. A railway without trains needs no SUMO.
    """
    beside = _beside(used)
    for junction in root.all("junction"):
        if junction.get("type") in _RAIL_JUNCTIONS and junction["id"] in beside:
            notes.keep_district_in_sumo(
                junction, "a railway with signals", _take_area(junction["id"], beside)
            )


def keep_shared_lanes_in_sumo(root: Element, roads: Roads, used: Container[Edge], notes: Notes) -> None:
    """Drivers on such a lane must see the oncoming traffic, so connected roads of this kind stay together.

    `used` are the edges on which anything drives.
    """
    shared: dict[Edge, Element] = {}
    for element in root.all("edge"):
        if edge := roads.edge_by_id.get(element["id"]):
            is_single_track = (
                "bidi" in element and edge in used and roads.edge_by_id.get(element["bidi"]) in used
            )
            if is_single_track or any(lane.all("neigh") for lane in element.children):
                shared[edge] = element
    beside = _beside(shared)
    for edge, element in shared.items():
        if edge.start in beside:
            notes.keep_district_in_sumo(
                element, "a lane that both directions use", _take_area(edge.start, beside)
            )


def _beside(edges: Iterable[Edge]) -> dict[str, list[str]]:
    """The junctions next to each."""
    beside = defaultdict(list)
    for edge in edges:
        beside[edge.start].append(edge.end)
        beside[edge.end].append(edge.start)
    return beside


def _take_area(junction: str, beside: dict[str, list[str]]) -> list[str]:
    """The junctions that are connected with this one. They are removed from `beside`."""
    area = [junction]
    for reached in area:
        area += beside.pop(reached, ())
    return list(dict.fromkeys(area))
