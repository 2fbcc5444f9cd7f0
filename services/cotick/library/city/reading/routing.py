"""The quickest way, by the costs that SUMO's router counts."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Final, TypeAlias

from cotick.extras import import_extra
from cotick.library.city.numerics import Floats
from cotick.library.city.reading.roads import Edge, Movement, Roads

Waypoints: TypeAlias = tuple[tuple[Edge, ...], ...]  # a route passes one edge of each, in turn

_GIVING_WAY_S: Final = 1.5  # for a junction where one has no priority
_TURNING_ROUND_S: Final = 5.0
_REMEMBERED_EDGES: Final = 20_000_000  # over all searches


def admits(edge: Edge, vehicle_class: str) -> bool:
    return any(vehicle_class in lane.classes for lane in edge.lanes)


class Router:
    """For one class of vehicle. Each edge is a node of its graph."""

    def __init__(self, roads: Roads, vehicle_class: str) -> None:
        import numpy as np

        self._edges, self._class = roads.edges, vehicle_class
        turns = {
            (movement.lane.edge.number, movement.onto.number): _crossing_s(movement)
            for movement in roads.movements
            if vehicle_class in movement.classes
        }
        starts, ends = np.array(list(turns), np.int32).reshape(-1, 2).T
        size = len(self._edges)
        self._graph = import_extra("scipy.sparse").csr_array(
            (list(turns.values()), (starts, ends)), (size, size)
        )
        self._dijkstra = import_extra("scipy.sparse.csgraph").dijkstra
        self._crossings_s = self._graph.data.astype(float)
        self._lengths_m = np.array([edge.length_m for edge in self._edges])
        self._usual_mps = np.array([edge.speed_mps for edge in self._edges])
        self._limits_mps = np.array(
            [edge.lanes[0].class_speeds_mps.get(vehicle_class, edge.speed_mps) for edge in self._edges]
        )
        self._search = lru_cache(max(_REMEMBERED_EDGES // size, 1))(self._new_search)
        self.weigh()

    def weigh(self, slowness: Floats | float = 0.0, closed: Iterable[Edge] = ()) -> None:
        """From now on each edge is slower by this share of its limit."""
        speeds_mps = (self._usual_mps * (1 - slowness)).clip(max=self._limits_mps)
        times_s = self._lengths_m / speeds_mps.clip(min=0.01)
        times_s[[edge.number for edge in closed]] = math.inf
        self._graph.data = self._crossings_s + times_s[self._graph.indices]
        self._search.cache_clear()

    def route(self, waypoints: Sequence[tuple[Edge, ...]]) -> list[Edge] | None:
        route: list[Edge] = []
        starts = tuple(edge.number for edge in waypoints[0] if admits(edge, self._class))
        for ends in waypoints[1:]:
            if not (stretch := self._way(starts, ends)):
                return None
            route[-1:] = stretch
            starts = (route[-1].number,)
        return route

    def way_round(self, edge: Edge) -> list[Edge] | None:
        """From an edge back to itself."""
        graph = self._graph
        way = self._way(
            tuple(graph.indices[graph.indptr[edge.number] : graph.indptr[edge.number + 1]]), (edge,)
        )
        return [edge, *way] if way else None

    def _way(self, starts: tuple[int, ...], ends: tuple[Edge, ...]) -> list[Edge]:
        if not starts:
            return []
        times_s, before = self._search(starts)
        way, number = [], min((edge.number for edge in ends), key=times_s.__getitem__)
        if times_s[number] < math.inf:
            while number >= 0:
                way.append(self._edges[number])
                number = before[number]
        return way[::-1]

    def _new_search(self, starts: tuple[int, ...]) -> tuple[Any, Any]:
        times_s, before, _ = self._dijkstra(
            self._graph, indices=starts, return_predecessors=True, min_only=True
        )
        return times_s.data, before.data


def _crossing_s(movement: Movement) -> float:
    penalty_s = _GIVING_WAY_S if not movement.signal and movement.priority != "M" else 0.0
    if movement.direction in "tT":
        penalty_s = _TURNING_ROUND_S
    return movement.length_m / movement.speed_mps + penalty_s + 1e-6  # a sparse graph has no zeros
