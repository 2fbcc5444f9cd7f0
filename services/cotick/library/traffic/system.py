"""The vehicle-road system: the vehicles and the roadside, coupled, and measured as a whole."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

from cotick import Coupled, Input, Network, Output, network
from cotick.library.traffic.control import Controller, Learning
from cotick.library.traffic.demand import Arrival, Demand
from cotick.library.traffic.driver import Driver
from cotick.library.traffic.lab.roadside import LabRoadside
from cotick.library.traffic.lab.site import Site
from cotick.library.traffic.lab.vehicles import LabVehicles
from cotick.library.traffic.modes import ModeRule
from cotick.library.traffic.platooning import Platooning
from cotick.library.traffic.radio import Channel, Radio
from cotick.library.traffic.road import Road
from cotick.library.traffic.roadside import Roadside
from cotick.library.traffic.vehicles import Incident, Vehicles


class Crossing(Network):
    arriving = Input[Arrival]()
    leaving = Output[Arrival]()

    started_s: float = 0.0

    def start(self) -> None:
        self.started_s = self.now

    def measure(self) -> dict[str, float]:
        """Measures since the start. Delay includes unfinished trips, so that a starved street shows."""
        vehicles: Vehicles = self.members["vehicles"]
        traffic, finished = vehicles.public, vehicles.public.finished
        waiting = (replace(car, time_s=self.now) for car in traffic.waiting)
        everyone = finished.counting((*traffic.cars, *waiting), vehicles.road)
        return {
            "traffic_efficiency": _ratio(everyone.unhindered_s, everyone.travel_s, otherwise=1.0),
            "accident_risk_s2": everyone.risk_s2,
            "throughput_vph": _ratio(finished.cars * 3600, self.now - self.started_s),
            "mean_travel_time_s": _ratio(finished.travel_s, finished.cars),
            "mean_delay_s": _ratio(everyone.travel_s - everyone.unhindered_s, everyone.cars),
        }


class VehicleRoad(Coupled):
    """A signalised crossing with its traffic: the entities `vehicles` and `roadside`.

    The fields are passed on to `Road`, `Demand` and `Radio`, which describe them.
    """

    arriving = Input[Arrival]()  # cars from another road
    leaving = Output[Arrival]()  # cars at the end of the main street

    lanes: int = Road.lanes
    approach_m: float = Road.approach_m
    speed_limit_mps: float = Road.speed_limit_mps

    demand_vph: float = Demand.demand_vph
    cross_demand_vph: float = Demand.cross_demand_vph
    connected_share: float = Demand.connected_share
    booked: tuple[Arrival, ...] = ()
    name_prefix: str = Demand.name_prefix  # roads that pass cars to each other need different prefixes
    cars_at_start: int = 0

    incident: Incident | None = None  # a car that will brake for a hazard
    warning_transit_s: float = Radio.warning_transit_s
    warning_range_m: float = Radio.warning_range_m
    warning_id: int | None = None

    driver: Driver = Driver()
    platooning: Platooning = Platooning()
    controller: Controller = Learning()  # the policy for the signals
    channel: Channel = Channel()  # the car-to-car radio channel
    mode_rule: ModeRule = ModeRule()  # chooses the vehicles' mode, unless `fixed_mode` is set
    fixed_mode: Literal["c", "v", "c+v"] | None = None  # keeps the vehicles in one mode

    site: Site | None = None  # puts the crossing on the Earth, and gives both entities ports for devices

    @network
    def crossing(self) -> Crossing:
        """The vehicles and the roadside, connected by the detectors and the signals."""
        crossing = Crossing()
        vehicles = crossing.add("vehicles", self._vehicles())
        roadside = crossing.add("roadside", self._roadside(vehicles))
        crossing.connect(vehicles.detected, roadside.detected)
        crossing.connect(roadside.shown, vehicles.lights)
        crossing.connect(crossing.arriving, vehicles.arriving)
        crossing.connect(vehicles.leaving, crossing.leaving)
        return crossing

    def make_vehicles(self, **fields: Any) -> Vehicles:
        """Override this to put a subclass of `Vehicles` on the road."""
        return LabVehicles(site=self.site, **fields) if self.site else Vehicles(**fields)

    def _vehicles(self) -> Vehicles:
        return self.make_vehicles(
            road=Road(self.lanes, self.approach_m, speed_limit_mps=self.speed_limit_mps),
            demand=Demand(
                self.demand_vph,
                self.cross_demand_vph,
                self.connected_share,
                self.booked,
                self.name_prefix,
                self.cars_at_start,
            ),
            radio=Radio(self.warning_transit_s, self.warning_range_m, self.warning_id, self.channel),
            driver=self.driver,
            platooning=self.platooning,
            incident=self.incident,
            mode=tuple((self.fixed_mode or "c").split("+")),
            mode_rule=None if self.fixed_mode else self.mode_rule,
        )

    def _roadside(self, vehicles: Vehicles) -> Roadside:
        kind = partial(LabRoadside, site=self.site, road=vehicles.road) if self.site else Roadside
        return kind(controller=self.controller, mode=("parts",) if "v" in vehicles.mode else ("whole",))


def _ratio(amount: float, per: float, otherwise: float = 0.0) -> float:
    return amount / per if per else otherwise
