"""Route and additional files, to orders for vehicles.

Invariant: every vehicle that the files ask for is ordered, refused with its line, or named in a note.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Final, TypeVar

from cotick.library.city.reading.configuration import Configuration
from cotick.library.city.reading.elements import Element
from cotick.library.city.reading.flows import Departures, read_flow
from cotick.library.city.reading.itineraries import Itineraries
from cotick.library.city.reading.notes import Notes
from cotick.library.city.reading.roads import Roads
from cotick.library.city.reading.understood import STOPPING_PLACES
from cotick.library.city.reading.vehicle_types import BUILT_IN, Choice, VehicleType, read_type
from cotick.library.city.reading.vehicles import Manner, Order
from cotick.library.city.reading.ways import Itinerary, NoWayError

T = TypeVar("T")

MAX_VEHICLES: Final = 2_000_000
_DAY_S: Final = 24 * 3600
MAX_SPAN_S: Final = 366 * _DAY_S
_VEHICLES: Final = ("vehicle", "trip", "flow")
_WORDS: Final = {
    "departLane": ("first", "free", "allowed", "best", "best_prob", "random"),
    "departSpeed": ("max", "desired", "speedLimit", "last", "avg", "random"),
    "arrivalLane": ("current", "first", "random"),
    "arrivalSpeed": ("current",),
}
_POSITIONS: Final = ("default", "base", "max", "free", "random", "random_free", "center", "last", "stop")


class Demand:
    def __init__(
        self, elements: list[Element], configuration: Configuration, roads: Roads, notes: Notes
    ) -> None:
        self.orders: list[Order] = []
        self.unroutable = 0.0  # vehicles that are left out
        self.type_elements: dict[str, Element] = {}
        self.routes: dict[str, Choice[Element]] = {}
        self.itineraries = Itineraries(roads)
        self._configuration, self._notes = configuration, notes
        self._types: dict[str, Choice[VehicleType]] = {}
        self._manners: dict[Manner, Manner] = {}
        self._expected = 0.0
        for name, vehicle_class in BUILT_IN.items():
            usual = Element("vType", {"id": name, "vClass": vehicle_class}, [], configuration.network, 0)
            self._define_type(usual)
        for element in elements:
            self._define(element)
        ordered: dict[tuple[bool, str], Element] = {}
        for element, begin_s, end_s in self._wishes(elements):
            if (first := ordered.setdefault((element.tag == "flow", element["id"]), element)) is not element:
                raise element.error(f"this id is taken, at {first.file}:{first.line}")
            self._order(element, begin_s, end_s)

    def definitions(self) -> list[Element]:
        """The files' types, and then their distributions, as SUMO can load them."""
        types = [element for element in self.type_elements.values() if element.line]
        for name, choice in self._types.items():
            if name not in self.type_elements or choice.options[0].id != name:
                members, weights = (
                    " ".join(kind.id for kind in choice.options),
                    " ".join(map(str, choice.weights)),
                )
                attributes = {"id": name, "vTypes": members, "probabilities": weights}
                types.append(Element("vTypeDistribution", attributes, [], self._configuration.network, 0))
        return types

    def types_in(self, names: str) -> frozenset[str]:
        """These types, and the members of these distributions."""
        return frozenset(
            kind.id for name in names.split() for kind in self._types.get(name, Choice(())).options
        )

    def _define(self, element: Element) -> None:
        match element.tag:
            case "vType":
                self._define_type(element)
            case "vTypeDistribution":
                types = [_lone(element, name, self._types, "type") for name in element.get("vTypes").split()]
                types += map(self._define_type, element.all("vType"))
                self._types[element["id"]] = _choice(element, types, [kind.weight for kind in types])
            case "route":
                self.routes[element["id"]] = Choice((element,))
            case "routeDistribution":
                self.routes[element["id"]] = self._distribution(element)
            case tag if tag in (*STOPPING_PLACES, "taz"):
                self.itineraries.define(element)

    def _define_type(self, element: Element) -> VehicleType:
        if "refId" in element:
            base = element.look_up(element["refId"], self.type_elements, "type")
            element = replace(element, attributes=base.attributes | element.attributes)
            element.children = base.children + element.children
            del element.attributes["refId"]
        kind = read_type(element, self._configuration.speed_deviation)
        self.type_elements[kind.id], self._types[kind.id] = element, Choice((kind,))
        return kind

    def _distribution(self, element: Element) -> Choice[Element]:
        routes = [_lone(element, name, self.routes, "route") for name in element.get("routes").split()]
        weights = [route.number("probability", 1, least=0) for route in (*routes, *element.all("route"))]
        for route in element.all("route"):
            if "refId" in route:
                route = _lone(route, route["refId"], self.routes, "route")
            elif "id" in route:
                self.routes[route["id"]] = Choice((route,))
            routes.append(route)
        return _choice(element, routes, weights)

    def _wishes(self, elements: Iterable[Element]) -> Iterator[tuple[Element, float, float]]:
        """Each vehicle, trip and flow, with the span of a flow that gives none."""
        span = self._configuration.begin_s, self._configuration.end_s or self._configuration.begin_s + _DAY_S
        for element in elements:
            if element.tag in _VEHICLES:
                yield element, *span
            elif element.tag == "interval":
                for child in element.children:
                    if child.tag in _VEHICLES:
                        yield child, element.seconds("begin", span[0]), element.seconds("end", span[1])

    def _order(self, element: Element, begin_s: float, end_s: float) -> None:
        configuration, departures = self._configuration, Departures(begin_s)
        types = element.look_up(element.get("type", "DEFAULT_VEHTYPE"), self._types, "type")
        scale = configuration.scale * (1 if types.options[1:] else types.options[0].scale)
        if is_flow := element.tag == "flow":
            departures = read_flow(element, begin_s, end_s).scaled(scale)
        elif element.get("depart") not in ("begin", "now"):
            departures = Departures(element.seconds("depart"))
        self._expected += (expected := departures.expected if is_flow else scale)
        if self._expected > MAX_VEHICLES:
            raise element.error(f"a city can have at most {MAX_VEHICLES:,} vehicles")
        last_s = departures.begin_s + max(expected - 1, 0) * departures.period_s
        if last_s > configuration.begin_s + MAX_SPAN_S:
            raise element.error(f"it departs at {last_s:g} s, over a year after the begin")
        if departures.begin_s < configuration.begin_s:
            self._notes.add(element, "what departs before the begin time is left out, as in SUMO")
        if configuration.end_s and last_s > configuration.end_s:
            until_s = configuration.end_s - configuration.begin_s
            remark = f"what departs after the end time drives too; --until {until_s:g} stops where SUMO does"
            self._notes.add(element, remark)
        try:
            ways = self._ways(element, types)
        except NoWayError as error:
            if not configuration.ignores_route_errors:
                raise element.error(str(error)) from None
            self._notes.add(
                element, "what has no route is left out, since the configuration ignores route errors"
            )
            self.unroutable += expected
            return
        manner = _manner(element, ways)
        when = departures if is_flow else departures.begin_s
        self.orders.append(Order(element["id"], when, types, ways, self._manners.setdefault(manner, manner)))

    def _ways(self, element: Element, types: Choice[VehicleType]) -> dict[str, Choice[Itinerary]]:
        routes: Choice[Element] | Choice[None] = Choice((None,))
        if "route" in element:
            routes = element.look_up(element["route"], self.routes, "route")
        for child in element.children:
            if child.tag in ("route", "routeDistribution"):
                routes = Choice((child,)) if child.tag == "route" else self._distribution(child)
        return {
            name: Choice(
                tuple([self.itineraries.of(element, way, name) for way in routes.options]), routes.weights
            )
            for name in dict.fromkeys([kind.vehicle_class for kind in types.options])
        }


def _lone(element: Element, name: str, known: dict[str, Choice[T]], noun: str) -> T:
    first, *others = element.look_up(name, known, noun).options
    if others:
        raise element.error(f"{name!r} is a distribution itself; name its members instead")
    return first


def _choice(element: Element, options: list[T], weights: list[float]) -> Choice[T]:
    with suppress(ValueError):
        weights = [float(weight) for weight in element.get("probabilities").split()] or weights
        if len(weights) == len(options) and 0 < sum(weights) < float("inf") and min(weights) >= 0:
            return Choice(tuple(options), tuple(weights))
    raise element.error("it needs members, each with a probability, and not all of them 0")


def _manner(element: Element, ways: dict[str, Choice[Itinerary]]) -> Manner:
    """Only SUMO uses most of it, but a mistake must not wait for a switch to show."""
    given = {name: element[name] for name in (*_WORDS, "line") if name in element}
    for name, text in given.items():
        if name.endswith("Speed") and text not in _WORDS[name]:
            element.number(name, least=0)
        elif name.endswith("Lane") and text not in _WORDS[name]:
            for itinerary in (option for choice in ways.values() for option in choice.options):
                lanes = itinerary.legs[0 if name == "departLane" else -1].edge.lanes
                usable = [str(lane.index) for lane in lanes if itinerary.vehicle_class in lane.classes]
                if text not in usable:
                    choices = ", ".join([*usable, *_WORDS[name]])
                    raise element.error(f"{name} cannot be {text!r:.80}; choose from {choices}")
    factor = element.number("speedFactor", least=0.01) if "speedFactor" in element else None
    return Manner(
        _position(element, "departPos"), _position(element, "arrivalPos"), factor, tuple(given.items())
    )


def _position(element: Element, name: str) -> float | str:
    return text if (text := element.get(name, "default")) in _POSITIONS else element.number(name)
