"""A vehicle's way through the network, in the form that both resolutions drive it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple

from cotick.library.city.reading.roads import Edge, Lane
from cotick.library.city.reading.routing import Waypoints
from cotick.library.city.reading.stops import Stop
from cotick.library.city.reading.vehicle_types import ANY_LANE


class NoWayError(Exception):
    """The network has no such way for the vehicle's class."""


@dataclass(eq=False, slots=True)
class Leg:
    """An edge, as one class drives it to reach the next. Itineraries share their legs."""

    edge: Edge
    onto: Edge | None
    lanes: list[Lane]  # from which it can go on
    length_m: float  # with the junction at its end
    limit_mps: float
    crossing_s: float  # of that junction, at its limit
    has_way_past: bool  # another lane is there to overtake on


class Totals(NamedTuple):
    """Over an itinerary's legs."""

    length_m: float
    edges_s: float  # at their limits
    crossings_s: float
    highest_limit_mps: float

    @classmethod
    def of(cls, legs: Sequence[Leg]) -> "Totals":
        return cls(
            sum([leg.length_m for leg in legs]),
            sum([leg.edge.length_m / leg.limit_mps for leg in legs]),
            sum([leg.crossing_s for leg in legs]),
            max([leg.limit_mps for leg in legs]),
        )


@dataclass(eq=False, slots=True)
class Itinerary:
    """Its legs are numbered from 0, one for each edge. One with a jump ends there, and has a sequel."""

    legs: tuple[Leg, ...]
    stops: tuple[Stop, ...]
    vehicle_class: str
    totals: Totals
    waypoints: Waypoints = ()  # of a trip, which is routed again by the traffic at its departure
    sequel: "Itinerary | None" = None

    @property
    def edges(self) -> list[Edge]:
        return [leg.edge for leg in self.legs]

    def __reduce__(self) -> tuple[Any, ...]:
        """It loads several times faster than the default."""
        return Itinerary, (
            self.legs,
            self.stops,
            self.vehicle_class,
            self.totals,
            self.waypoints,
            self.sequel,
        )


class Ways:
    """Makes itineraries, and each different leg once."""

    def __init__(self) -> None:
        self._legs: dict[str, dict[tuple[Edge, Edge | None], Leg]] = {}

    def along(self, edges: Sequence[Edge], stops: Sequence[Stop], vehicle_class: str) -> Itinerary:
        """The stops get their legs here."""
        stages = []
        while True:
            placed = _placed(edges, stops)
            last = placed[-1].leg if placed and placed[-1].jumps else len(edges) - 1
            legs = self._legs_of(edges[: last + 1], vehicle_class)
            stages.append(Itinerary(legs, _joined(placed), vehicle_class, Totals.of(legs)))
            edges, stops = edges[last + 1 :], stops[len(placed) :]
            if not edges:
                break
        if stops:
            raise NoWayError(f"its stop on lane {stops[0].lane.id!r} is not ahead of it on its route")
        for stage, sequel in pairwise(stages):
            stage.sequel = sequel
        return stages[0]

    def _legs_of(self, edges: Sequence[Edge], vehicle_class: str) -> tuple[Leg, ...]:
        known = self._legs.setdefault(vehicle_class, {})
        return tuple(
            [
                known.get(turn) or known.setdefault(turn, _leg(*turn, vehicle_class))
                for turn in zip_longest(edges, edges[1:])
            ]
        )


def _leg(edge: Edge, onto: Edge | None, vehicle_class: str) -> Leg:
    if not (allowed := [lane for lane in edge.lanes if vehicle_class in lane.classes]):
        raise NoWayError(f"a {vehicle_class} may not use edge {edge.id!r}")
    allowed = lanes = [lane for lane in allowed if lane.classes - {"pedestrian", ANY_LANE}] or allowed
    crossing_m = crossing_s = 0.0
    if onto:
        turns = (lane.movements.get(onto) for lane in allowed)
        if not (movements := [turn for turn in turns if turn and vehicle_class in turn.classes]):
            raise NoWayError(f"a {vehicle_class} cannot turn from edge {edge.id!r} into {onto.id!r}")
        lanes, crossing_m = [movement.lane for movement in movements], movements[0].length_m
        crossing_s = crossing_m / movements[0].speed_mps
    limit_mps = lanes[0].class_speeds_mps.get(vehicle_class, lanes[0].speed_mps)
    return Leg(edge, onto, lanes, edge.length_m + crossing_m, limit_mps, crossing_s, len(allowed) > 1)


def _placed(edges: Sequence[Edge], stops: Sequence[Stop]) -> list[Stop]:
    """As far as the first jump."""
    placed: list[Stop] = []
    for stop in stops:
        if (leg := _leg_of(stop, edges, placed)) is None:
            raise NoWayError(f"its stop on lane {stop.lane.id!r} is not ahead of it on its route")
        placed.append(stop._replace(leg=leg))
        if stop.jumps:
            break
    return placed


def still_served(stops: Sequence[Stop], edges: Sequence[Edge]) -> list[Stop]:
    """Those that lie on a new route, in their order."""
    served: list[Stop] = []
    for stop in stops:
        if (leg := _leg_of(stop, edges, served)) is not None:
            served.append(stop._replace(leg=leg))
    return served


def _leg_of(stop: Stop, edges: Sequence[Edge], earlier: Sequence[Stop]) -> int | None:
    """A stop at the very place of the last one is on the next lap, if there is one."""
    first, edge = earlier[-1].leg if earlier else 0, stop.lane.edge
    if earlier and edges[first] is edge and stop.end_m <= earlier[-1].end_m:
        first += stop.end_m < earlier[-1].end_m or edge in edges[first + 1 :]
    return edges.index(edge, first) if edge in edges[first:] else None


def _joined(stops: Sequence[Stop]) -> tuple[Stop, ...]:
    """Two in a row at one place are one halt. SUMO would take the second for a correction of the first."""
    joined: list[Stop] = []
    for stop in stops:
        if joined and (joined[-1].leg, joined[-1].end_m) == (stop.leg, stop.end_m):
            first = joined.pop().later(stop.duration_s)
            duration_s, until_s = first.duration_s + stop.duration_s, max(first.until_s, stop.until_s)
            stop = stop._replace(duration_s=duration_s, until_s=until_s)
        joined.append(stop)
    return tuple(joined)
