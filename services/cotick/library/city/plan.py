"""Everything about a city that a run does not change. All its processes have the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from cotick import DataFile
from cotick.library.city.cut import cut
from cotick.library.city.engine import AT_ORIGIN, Place
from cotick.library.city.reading.files import Files
from cotick.library.city.reading.roads import Edge, Lane
from cotick.library.city.reading.routing import Router
from cotick.library.city.reading.vehicles import Vehicle, draw
from cotick.library.city.reading.ways import Ways, still_served
from cotick.library.city.store import files_of


class SumoConfiguration(DataFile):
    """A `.sumocfg`."""

    def companions(self) -> Iterator[Path]:
        return iter(files_of(self.path).names)

    @property
    def lessons_file(self) -> Path:
        """Beside the scenario."""
        return DataFile(lessons_name(self.path)).path


def lessons_name(configuration: Path) -> str:
    return f"{configuration.stem}.lessons.json"


@lru_cache(maxsize=1)
def _drawn(files: Files, seed: int) -> tuple[list[Vehicle], int]:
    """An import needs the same vehicles in its districts, and in the whole city that teaches them."""
    return draw(files.orders, seed, files.configuration.begin_s, files.configuration.scale)


class Plan:
    """A vehicle's number is its place in `vehicles`, in every district."""

    def __init__(self, files: Files, districts: int | None, seed: int) -> None:
        """With None for `districts`, one SUMO runs the files as they are, and draws its own vehicles."""
        self.files, self.districts, self.seed = files, districts, seed
        self.is_whole_sumo = files.is_whole_sumo or districts is None
        self.roads, self.programs, self.configuration = files.roads, files.programs, files.configuration
        self.begin_s = files.configuration.begin_s
        self.owners = [0] * len(files.roads.edges) if districts is None else cut(files, districts)  # by edge
        self.vehicles, early = _drawn(files, seed)
        if self.is_whole_sumo:
            self.vehicles = []
        self.left_out = early + files.unroutable
        self.parts = [Part(self, district) for district in range(max(self.owners) + 1)]
        self.router = cache(partial(Router, self.roads))  # by vehicle class
        self._ways = Ways()

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {vehicle.id: vehicle.number for vehicle in self.vehicles}

    @cached_property
    def mean_space_m(self) -> float:
        """That a vehicle takes in a queue."""
        return sum([vehicle.type.space_m for vehicle in self.vehicles]) / max(len(self.vehicles), 1)

    def vehicle_at(self, place: Place) -> Vehicle:
        """With the itinerary that it is on."""
        vehicle = self.vehicles[place.vehicle]
        if not (place.stage or place.detour):
            return vehicle
        itinerary = vehicle.itinerary
        for _ in range(place.stage):
            assert itinerary.sequel
            itinerary = itinerary.sequel
        if place.detour:
            edges = [self.roads.edges[number] for number in place.detour]
            stops, sequel = still_served(itinerary.stops, edges), itinerary.sequel
            itinerary = self._ways.along(edges, stops, itinerary.vehicle_class)
            itinerary.sequel = sequel if stops and stops[-1].jumps else None
        return replace(vehicle, itinerary=itinerary, stage=place.stage, detour=place.detour)

    def is_parked(self, place: Place) -> bool:
        return bool(place.dwelt_s) and self.vehicle_at(place).itinerary.stops[place.stop].parks

    def closed_edges(self, vehicle_class: str, time_s: float) -> list[Edge]:
        return [
            edge
            for edge in self._closable
            if all(
                vehicle_class not in lane.classes or lane.is_closed(vehicle_class, time_s)
                for lane in edge.lanes
            )
        ]

    @cached_property
    def _closable(self) -> list[Edge]:
        return list(dict.fromkeys(lane.edge for lane in self.roads.lanes if lane.closures))

    def owner_of(self, place: Place) -> int:
        if place.lane == AT_ORIGIN:
            return self.owners[self.vehicle_at(place).itinerary.legs[0].edge.number]
        return self.owners[self.roads.lanes[place.lane].edge.number]


def detour_over(edges: Sequence[Edge]) -> tuple[int, ...]:
    return tuple([edge.number for edge in edges])


class Part:
    """One district's share of the plan."""

    def __init__(self, plan: Plan, number: int) -> None:
        self.plan, self.number = plan, number
        self.owns = [owner == number for owner in plan.owners]  # by edge
        self.edges = [edge for edge in plan.roads.edges if self.owns[edge.number]]
        self.lanes = [lane for edge in self.edges for lane in edge.lanes]
        self.movements = [movement for lane in self.lanes for movement in lane.movements.values()]
        self.signals = sorted({movement.signal for movement in self.movements} & plan.programs.keys())
        self.junctions = {edge.end for edge in self.edges}
        self.entries = [
            lane
            for edge in self.edges
            if edge.start not in self.junctions and _feeding(edge)
            for lane in edge.lanes
        ]
        onward = dict.fromkeys(movement.onto for movement in self.movements)
        self.exits = {
            lane.number: lane for edge in onward if not self.owns[edge.number] for lane in edge.lanes
        }
        self.stays_in_sumo = plan.is_whole_sumo or any(
            not self.junctions.isdisjoint(area) for area in plan.files.sumo_areas
        )

    @cached_property
    def edge_numbers(self) -> Any:
        """As an index for arrays."""
        import numpy as np

        return np.flatnonzero(self.owns)

    @cached_property
    def departures(self) -> list[Vehicle]:
        return [one for one in self.plan.vehicles if self.owns[one.itinerary.legs[0].edge.number]]

    @cached_property
    def departures_s(self) -> list[float]:
        """For each of them, the first of SUMO's steps in which it may depart."""
        return [self.plan.configuration.first_step_s(vehicle.depart_s) for vehicle in self.departures]

    @cached_property
    def entries_from(self) -> dict[int, int]:
        """The district before each lane that comes from a border."""
        return {lane.number: self.plan.owners[_feeding(lane.edge)[0].edge.number] for lane in self.entries}

    @cached_property
    def neighbours(self) -> list[int]:
        lanes = [*self.exits.values(), *(other for lane in self.entries for other in _feeding(lane.edge))]
        return sorted({self.plan.owners[lane.edge.number] for lane in lanes} - {self.number})

    @property
    def listeners(self) -> list[int]:
        """The districts that need its news. Routing needs all the traffic, and a jump can land anywhere."""
        if self.plan.files.has_trips or self.plan.files.has_jumps:
            return [part.number for part in self.plan.parts if part is not self]
        return self.neighbours


def _feeding(edge: Edge) -> list[Lane]:
    return [movement.lane for lane in edge.lanes for movement in lane.feeders]


def plan_of(file: Path, districts: int | None, seed: int) -> Plan:
    return _plan(files_of(file), districts, seed)


_plan = lru_cache(maxsize=2)(Plan)


@dataclass(frozen=True)
class Share:
    """Names a district's part of a plan, in a form that can be saved."""

    configuration: SumoConfiguration
    districts: int | None
    seed: int
    district: int

    def part(self) -> Part:
        files = files_of(self.configuration.path, as_first_read=True)
        return _plan(files, self.districts, self.seed).parts[self.district]
