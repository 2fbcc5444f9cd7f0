"""What a city's files say, before any seed or cut."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from cotick.library.city.reading.configuration import read_configuration
from cotick.library.city.reading.controls import Diversion, read_rerouters, read_speed_signs
from cotick.library.city.reading.demand import Demand
from cotick.library.city.reading.elements import Element, read_root, read_with_includes
from cotick.library.city.reading.extracts import NetworkIndex
from cotick.library.city.reading.flows import Departures
from cotick.library.city.reading.network import (
    RAIL_CLASSES,
    keep_railways_in_sumo,
    keep_shared_lanes_in_sumo,
    read_network,
)
from cotick.library.city.reading.notes import Notes
from cotick.library.city.reading.roads import Edge
from cotick.library.city.reading.signals import read_programs, runs_in_turn
from cotick.library.city.reading.understood import DECORATIONS, WALKERS, survey
from cotick.library.city.reading.vehicles import Order
from cotick.library.city.reading.ways import Itinerary

_DEMAND = ("vehicle", "trip", "flow", "interval", "vType", "vTypeDistribution", *WALKERS)


class Files:
    def __init__(self, file: Path) -> None:
        notes = Notes()
        self.file = file
        self.configuration = configuration = read_configuration(file, notes)
        self.names = [file, *configuration.additional, *chain.from_iterable(configuration.inputs.values())]
        network = read_root(configuration.network)
        self.roads = read_network(network, notes)
        self.index = NetworkIndex(network, self.roads)
        additional = [
            part for name in configuration.additional for part in read_with_includes(name, self.names)
        ]
        elements = additional + [
            part
            for name in configuration.inputs["route-files"]
            for part in read_with_includes(name, self.names)
        ]
        survey(elements, notes)
        self._read_signals(network, elements, notes)

        self.orders: list[Order] = []
        self.unroutable = 0
        self.diversions: dict[Edge, list[Diversion]] = {}
        self.walkers: list[Element] = []
        self.is_whole_sumo = notes.needs_whole_sumo
        self.definitions: list[Element] = []  # what a district's SUMO loads, besides the network
        if not self.is_whole_sumo:
            self._read_demand(network, elements, notes)
        self.traffic = self._traffic()
        self.sumo_areas, self.notes = notes.sumo_areas, notes.lines()
        self.fingerprint = fingerprint(self.names)

    def _read_signals(self, network: Element, elements: list[Element], notes: Notes) -> None:
        own = {logic["id"]: logic for logic in network.all("tlLogic")}
        logics = [element for element in (*network.children, *elements) if element.tag == "tlLogic"]
        for logic in logics:
            logic.look_up(logic["id"], own | self.index.signals if logic["id"] not in own else own, "signal")
        configuration = self.configuration
        self.programs = read_programs(
            () if configuration.are_signals_off else logics, self.roads, configuration.begin_s
        )
        # The detectors that these name are needed in SUMO.
        self.adaptive_logics = "".join(
            logic.xml() for logic in logics if logic.get("type", "static") != "static"
        )
        self.sumo_signals: set[str] = set()  # that the queues cannot run
        if notes.needs_whole_sumo:
            return
        for signal, logic in {logic["id"]: logic for logic in logics if logic.all("phase")}.items():
            if signal in self.programs and not runs_in_turn(logic):
                self.sumo_signals.add(signal)
                cause = "a signal that chooses its next phase"
                notes.keep_district_in_sumo(logic, cause, self.index.signals.get(signal, ()))
        for switched in (element for element in elements if element.tag == "wautJunction"):
            junctions = switched.look_up(switched["junctionID"], self.index.signals, "signal")
            self.sumo_signals.add(switched["junctionID"])
            notes.keep_district_in_sumo(switched, "a signal that changes its program", junctions)

    def _read_demand(self, network: Element, elements: list[Element], notes: Notes) -> None:
        demand = Demand([*network.all("taz"), *elements], self.configuration, self.roads, notes)
        self.orders, self.unroutable = demand.orders, round(demand.unroutable)
        read_speed_signs(elements, self.roads)
        self.diversions = read_rerouters(elements, self.roads, demand)
        self.walkers = [element for element in elements if element.tag in WALKERS]
        unneeded: tuple[str, ...] = (*_DEMAND, *DECORATIONS, "taz")
        if not (self.walkers or self.diversions):  # only those refer to routes
            unneeded += ("route", "routeDistribution")
        self.definitions = demand.definitions() + [part for part in elements if part.tag not in unneeded]
        ways = [way for way, _ in self.itineraries()]
        tracks = dict.fromkeys(
            edge for way in ways if way.vehicle_class in RAIL_CLASSES for edge in way.edges
        )
        keep_railways_in_sumo(network, tracks, notes)
        used = {edge for way in set(ways) for edge in way.edges}
        keep_shared_lanes_in_sumo(network, self.roads, used, notes)

    def itineraries(self) -> Iterator[tuple[Itinerary, float]]:
        """Each, with how many vehicles are expected to drive it."""
        for order in self.orders:
            vehicles = order.departures.expected if isinstance(order.departures, Departures) else 1
            for ways in order.itineraries.values():
                for way, weight in zip(*ways, strict=True):
                    stage: Itinerary | None = way
                    while stage:
                        yield stage, vehicles * weight / sum(ways.weights) / len(order.itineraries)
                        stage = stage.sequel

    def _traffic(self) -> list[float]:
        """The vehicle-metres on each edge."""
        uses: dict[Itinerary, float] = defaultdict(float)
        for itinerary, vehicles in self.itineraries():
            uses[itinerary] += vehicles
        self.has_trips = any(itinerary.waypoints for itinerary in uses)
        self.has_jumps = any(itinerary.sequel for itinerary in uses)
        traffic = [0.0] * len(self.roads.edges)
        for itinerary, vehicles in uses.items():
            for leg in itinerary.legs:
                traffic[leg.edge.number] += vehicles * leg.edge.length_m
        return traffic


def fingerprint(files: list[Path]) -> str:
    """Of their content alone, so that a project can be moved."""
    return hashlib.sha256(b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files)).hexdigest()
