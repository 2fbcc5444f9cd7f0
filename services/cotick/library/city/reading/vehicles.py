"""Orders for vehicles, and the vehicles that a seed draws from them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from random import Random
from typing import Final, NamedTuple

from cotick.library.city.reading.flows import Departures
from cotick.library.city.reading.stops import Stop, on_edge
from cotick.library.city.reading.vehicle_types import Choice, VehicleType
from cotick.library.city.reading.ways import Itinerary

_QUOTA_STEPS: Final = 1000


class Manner(NamedTuple):
    """How a vehicle departs and arrives. A position is in metres, or one of SUMO's words."""

    depart_position: float | str
    arrival_position: float | str
    speed_factor: float | None
    for_sumo: tuple[tuple[str, str], ...]  # its attributes that `vehicle.add` takes


class Order(NamedTuple):
    """A `vehicle`, `trip` or `flow`."""

    id: str
    departures: Departures | float
    types: Choice[VehicleType]
    itineraries: dict[str, Choice[Itinerary]]  # by vehicle class
    manner: Manner


@dataclass(eq=False, slots=True)
class Vehicle:
    number: int
    id: str
    depart_s: float  # as wished, on SUMO's clock
    type: VehicleType
    speed_factor: float
    top_speed_mps: float
    itinerary: Itinerary
    manner: Manner
    lag_s: float  # behind the timetable of its flow
    shares: tuple[float, float]  # of the first and the last edge, for positions that are random
    stage: int = 0  # how many jumps are behind it
    detour: tuple[int, ...] = ()  # its edges, if they are not those of the plan
    arrival_m: float = field(init=False)  # where its front is when it arrives

    def __post_init__(self) -> None:
        self.arrival_m = self._arrival_m()

    def on_clock_s(self, stop: Stop, time_s: float) -> float:
        """One of a stop's times on SUMO's clock; negative if it is not given."""
        return time_s if time_s < 0 else time_s + (self.depart_s if stop.is_relative else self.lag_s)

    @property
    def depart_m(self) -> float | None:
        """None leaves it to SUMO."""
        stops, wish = self.itinerary.stops, "base" if self.stage else self.manner.depart_position
        position_m = self._position_m(wish, 0)
        if stops and not stops[0].leg and (wish == "stop" or (position_m or 0) > stops[0].end_m):
            return stops[0].end_m
        return position_m

    @property
    def start_m(self) -> float:
        """Where its front is when it departs; by default, its back is at the start of the edge."""
        wish, itinerary = self.manner.depart_position, self.itinerary
        if wish == "random_free" and itinerary.legs[1:] and not itinerary.stops:
            return self._position_m("random", 0) or 0.0
        if (wish == "default" and not itinerary.stops) or (position_m := self.depart_m) is None:
            return min(self.type.length_m, itinerary.legs[0].edge.length_m)
        return position_m

    def _arrival_m(self) -> float:
        legs, stops = self.itinerary.legs, self.itinerary.stops
        if self.itinerary.sequel:
            return stops[-1].end_m
        wish = self.manner.arrival_position
        if wish == "default" or (position_m := self._position_m(wish, -1)) is None:
            return legs[-1].edge.length_m
        if stops and stops[-1].leg == len(legs) - 1:
            return max(position_m, stops[-1].end_m)
        return position_m if legs[1:] else max(position_m, self.depart_m or 0)

    def _position_m(self, wish: float | str, end: int) -> float | None:
        edge = self.itinerary.legs[end].edge
        if not isinstance(wish, str):
            return on_edge(wish, edge)
        if wish in ("random", "center"):
            return round(edge.length_m * (self.shares[end] if wish == "random" else 0.5), 2)
        return None


def draw(orders: Iterable[Order], seed: int, begin_s: float, scale: float) -> tuple[list[Vehicle], int]:
    """The vehicles by their time of departure, and how many would have departed before the begin time."""
    vehicles: list[Vehicle] = []
    random, early, singles = Random(seed), 0, 0
    for order in orders:
        if isinstance(flow := order.departures, Departures):
            times = list(enumerate(flow.draw(random)))
            due = [(index, time_s) for index, time_s in times if time_s >= begin_s]
            early += len(times) - len(due)
            for count, (index, time_s) in enumerate(due):  # as in SUMO, the early ones take no number
                kind = order.types.draw(random)
                vehicles.append(
                    _vehicle(order, f"{order.id}.{count}", kind, time_s, flow.lag_s(index), random)
                )
        elif flow < begin_s:
            early += 1
        else:
            kind = order.types.draw(random)
            for copy in range(_quota(scale * kind.scale, singles)):
                name = f"{order.id}.{copy}" if copy else order.id
                vehicles.append(_vehicle(order, name, kind, flow, 0.0, random))
            singles += 1
    vehicles.sort(key=attrgetter("depart_s"))
    for number, vehicle in enumerate(vehicles):
        vehicle.number = number
    return vehicles, early


def _quota(scale: float, loaded: int) -> int:
    """How many copies of a vehicle there are. As in SUMO, a fraction is spread evenly."""
    if scale == 1:
        return 1
    fraction = round(scale % 1 * _QUOTA_STEPS)
    return int(scale) + (loaded * fraction % _QUOTA_STEPS < fraction)


def _vehicle(
    order: Order, name: str, kind: VehicleType, depart_s: float, lag_s: float, random: Random
) -> Vehicle:
    manner, itinerary = order.manner, order.itineraries[kind.vehicle_class].draw(random)
    factor = manner.speed_factor or kind.speed_factor.draw(random)
    top_speed_mps = min(kind.top_speed_mps, kind.desired_speed_mps * factor)
    shares = random.random(), random.random()
    return Vehicle(0, name, depart_s, kind, factor, top_speed_mps, itinerary, manner, lag_s, shares)
