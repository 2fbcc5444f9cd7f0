"""The road network, read with sumolib. It never changes, so every district of a process shares one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

from cotick import InputError, ModelError
from cotick.library.city.reading.elements import Element
from cotick.library.extras import import_extra
from cotick.scene import Point

ANY_LANE: Final = "ignoring"  # the vehicle class that no permission binds


@dataclass(eq=False, slots=True)
class Edge:
    number: int
    id: str
    start: str  # a junction
    end: str
    length_m: float
    speed_mps: float
    circulates: bool  # it is a part of a roundabout
    lanes: list["Lane"] = field(default_factory=list, repr=False)


@dataclass(eq=False, slots=True)
class Lane:
    number: int
    id: str
    index: int
    edge: Edge
    length_m: float
    speed_mps: float
    classes: frozenset[str]
    shape: list[Point]
    movements: dict[Edge, "Movement"] = field(default_factory=dict, repr=False)
    feeders: list["Movement"] = field(default_factory=list, repr=False)


@dataclass(eq=False, slots=True)
class Movement:
    """The way over a junction, from one lane's stop line to the start of the next edge."""

    number: int
    lane: Lane
    onto: Edge
    length_m: float
    speed_mps: float
    priority: str  # SUMO's link state: M has the right of way, m gives way, s stops, ...
    signal: str  # empty if there is none
    link: int  # its place in the signal's phases
    classes: frozenset[str] = frozenset()
    targets: list[Lane] = field(default_factory=list, repr=False)
    inside: dict[str, float] = field(default_factory=dict)  # SUMO's internal lanes, and where each starts
    overrules: list[int] = field(default_factory=list)  # the movements that give way to it


class Roads:
    def __init__(self, file: Path, junctions: Iterable[Element]) -> None:
        """`junctions` are the file's own: sumolib's question who gives way takes cubic time."""
        try:
            self._net = import_extra("sumolib").net.readNet(
                str(file.absolute()), withInternal=True, withPedestrianConnections=True, withFoes=False
            )
        except (KeyError, ValueError, IndexError, AttributeError) as error:
            raise InputError(f"{file} is not a network that netconvert wrote: {error!r}") from None
        self.edges: dict[str, Edge] = {}
        self.lanes: list[Lane] = []
        self.movements: list[Movement] = []
        self._class_sets: dict[frozenset[str], frozenset[str]] = {}
        circulating = {edge for ring in self._net.getRoundabouts() for edge in ring.getEdges()}
        for edge in self._net.getEdges():
            if edge.getFunction() in ("", "normal", "connector"):
                self._add_edge(edge, edge.getID() in circulating)
        if not self.edges:
            raise InputError(f"{file} has no roads")
        self.lane_by_id = {lane.id: lane for lane in self.lanes}
        self.places: dict[str, Point] = {node.getID(): node.getCoord() for node in self._net.getNodes()}
        of_connection = dict(self._add_movements())
        for junction in junctions:
            self._note_right_of_way(junction, of_connection)
        self.inside = {name: movement for movement in self.movements for name in movement.inside}

    @property
    def is_on_earth(self) -> bool:
        return bool(self._net.hasGeoProj())

    def point_of(self, latitude: float, longitude: float) -> Point:
        if not self.is_on_earth:
            raise ModelError("the network has no projection, so it cannot place a latitude and longitude")
        x, y = self._net.convertLonLat2XY(longitude, latitude)
        return x, y

    def _add_edge(self, read: Any, circulates: bool) -> None:
        ends = read.getFromNode().getID(), read.getToNode().getID()
        speed_mps = max(lane.getSpeed() for lane in read.getLanes())
        edge = Edge(len(self.edges), read.getID(), *ends, read.getLength(), speed_mps, circulates)
        self.edges[edge.id] = edge
        for index, lane in enumerate(read.getLanes()):
            classes = self._shared({*lane.getPermissions(), ANY_LANE})
            measures = lane.getLength(), max(lane.getSpeed(), 0.1), classes, lane.getShape()
            edge.lanes.append(Lane(len(self.lanes), lane.getID(), index, edge, *measures))
            self.lanes.append(edge.lanes[-1])

    def _shared(self, classes: Iterable[str]) -> frozenset[str]:
        return self._class_sets.setdefault(frozen := frozenset(classes), frozen)

    def _add_movements(self) -> Iterator[tuple[Any, Movement]]:
        for lane in self.lanes:
            for connection in self._net.getLane(lane.id).getOutgoing():
                if target := self.lane_by_id.get(connection.getToLane().getID()):
                    yield connection, self._add_connection(lane, target, connection)

    def _add_connection(self, lane: Lane, target: Lane, connection: Any) -> Movement:
        inside, length_m, speed_mps = {}, 0.0, min(lane.speed_mps, target.speed_mps)
        via = connection.getViaLaneID()
        while via and via not in inside:
            internal = self._net.getLane(via)
            inside[via] = length_m
            length_m, speed_mps = length_m + internal.getLength(), max(internal.getSpeed(), 0.1)
            via = next((onward.getViaLaneID() for onward in internal.getOutgoing()), "")
        if not (movement := lane.movements.get(target.edge)):
            link = connection.getTLLinkIndex()
            control = connection.getState(), connection.getTLSID() if link >= 0 else "", link
            movement = Movement(len(self.movements), lane, target.edge, length_m, speed_mps, *control)
            lane.movements[target.edge] = movement
            self.movements.append(movement)
        allowed = filter(connection.allows, lane.classes & target.classes)
        movement.classes = self._shared({*movement.classes, *allowed})
        movement.inside |= inside
        movement.targets.append(target)
        target.feeders.append(movement)
        return movement

    def _note_right_of_way(self, junction: Element, of_connection: dict[Any, Movement]) -> None:
        if not (requests := junction.all("request")):
            return
        # A request's index counts the incoming lanes' connections, but not those of the pavements.
        links = [
            of_connection[connection]
            for name in junction.get("incLanes").split()
            if name in self.lane_by_id
            for connection in self._net.getLane(name).getOutgoing()
            if connection in of_connection
        ]
        for minor, request in zip(links, requests, strict=False):
            for major, bit in zip(links, reversed(request["response"]), strict=False):
                if bit == "1" and major.lane.edge is not minor.lane.edge:
                    major.overrules.append(minor.number)


def is_near(point: Point, edges: Iterable[Edge], radius_m: float) -> bool:
    distance_m = import_extra("sumolib").geomhelper.distancePointToPolygon
    return any(distance_m(point, edge.lanes[0].shape) < radius_m for edge in edges)
