"""The road network. It never changes, so every district of a process shares one."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from cotick import ModelError
from cotick.extras import import_extra
from cotick.scene import Point


class Closure(NamedTuple):
    begin_s: float
    end_s: float
    classes: frozenset[str]  # that may still pass


@dataclass(eq=False, slots=True)
class Edge:
    number: int
    id: str
    start: str  # a junction
    end: str
    circulates: bool  # it is a part of a roundabout
    length_m: float = 0.0
    speed_mps: float = 0.0
    lanes: list["Lane"] = field(default_factory=list, repr=False)


@dataclass(eq=False, slots=True)
class Lane:
    number: int
    id: str
    index: int
    edge: Edge
    length_m: float
    speed_mps: float
    class_speeds_mps: dict[str, float]  # the limits that replace it for some classes
    classes: frozenset[str]
    outline: str  # as SUMO writes a shape
    signs: tuple[tuple[float, float], ...] = ()  # from when a speed sign shows which limit
    closures: tuple[Closure, ...] = ()
    movements: dict[Edge, "Movement"] = field(default_factory=dict, repr=False)
    feeders: list["Movement"] = field(default_factory=list, repr=False)

    @property
    def shape(self) -> list[Point]:
        points = (point.split(",") for point in self.outline.split())
        return [(float(x), float(y)) for x, y, *_ in points]

    def is_closed(self, vehicle_class: str, time_s: float) -> bool:
        return any(
            begin <= time_s < end and vehicle_class not in classes for begin, end, classes in self.closures
        )

    def __getstate__(self) -> tuple[Any, ...]:
        """Without the movements, through which a pickle would recurse over the whole network."""
        measures = self.length_m, self.speed_mps, self.class_speeds_mps, self.classes, self.outline
        return self.number, self.id, self.index, self.edge, *measures, self.signs, self.closures

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Lane.__init__(self, *state)


@dataclass(eq=False, slots=True)
class Movement:
    """The way over a junction, from one lane's stop line to the start of the next edge."""

    number: int
    lane: Lane
    onto: Edge
    length_m: float
    speed_mps: float
    direction: str  # SUMO's: s is straight on, l left, r right, t a U-turn, ...
    priority: str  # SUMO's link state: M has the right of way, m gives way, s stops, ...
    signal: str  # empty if there is none
    link: int  # its place in the signal's phases
    classes: frozenset[str] = frozenset()
    targets: list[Lane] = field(default_factory=list, repr=False)
    inside: dict[str, float] = field(default_factory=dict)  # SUMO's internal lanes, and where each starts
    overrules: list[int] = field(default_factory=list)  # the movements that give way to it

    def __reduce__(self) -> tuple[Any, ...]:
        """It loads several times faster than the default."""
        return Movement, tuple(getattr(self, name) for name in self.__slots__)


class Roads:
    def __init__(
        self, edges: list[Edge], movements: list[Movement], places: dict[str, Point], location: dict[str, str]
    ) -> None:
        self.edges, self.movements, self.places, self._location = edges, movements, places, location
        self.lanes = [lane for edge in edges for lane in edge.lanes]
        self.edge_by_id = {edge.id: edge for edge in edges}
        self.lane_by_id = {lane.id: lane for lane in self.lanes}
        self.inside = {name: movement for movement in movements for name in movement.inside}
        for movement in movements:
            movement.lane.movements[movement.onto] = movement
            for target in movement.targets:
                target.feeders.append(movement)

    def __reduce__(self) -> tuple[Any, ...]:
        return Roads, (self.edges, self.movements, self.places, self._location)

    @property
    def projection(self) -> tuple[str, Point] | None:
        """PROJ's definition, and what is added to its result."""
        if (definition := self._location.get("projParameter", "!")) in ("!", "-", "."):
            return None
        east_m, north_m, *_ = map(float, self._location["netOffset"].split(","))
        return definition, (east_m, north_m)

    def point_of(self, latitude: float, longitude: float) -> Point:
        if not self.projection:
            raise ModelError("the network has no projection, so it cannot place a latitude and longitude")
        definition, (east_m, north_m) = self.projection
        x, y = _projection(definition)(longitude, latitude)
        return x + east_m, y + north_m


@cache
def _projection(definition: str) -> Any:
    return import_extra("pyproj").Proj(definition)


def is_near(point: Point, edges: Iterable[Edge], radius_m: float) -> bool:
    distance_m = import_extra("sumolib").geomhelper.distancePointToPolygon
    return any(distance_m(point, edge.lanes[0].shape) < radius_m for edge in edges)
