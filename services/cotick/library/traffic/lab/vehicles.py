"""The vehicles, with real ones among them.

Invariants: while a real road user is on the road, the mode is `v`. The resolutions see the real cars but
never steer them. Only the simulated cars are broadcast.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Final

from cotick import Input, Inputs, Output, Outputs, Switch
from cotick.library.traffic.car import LENGTH_M, Car
from cotick.library.traffic.driver import View
from cotick.library.traffic.lab.layout import Layout, layout_of
from cotick.library.traffic.lab.site import STATION_IDS, Site
from cotick.library.traffic.lab.tracks import RealCar, placed, pose_of
from cotick.library.traffic.sight import Surroundings
from cotick.library.traffic.vehicles import Vehicles
from cotick.library.v2x import (
    EMERGENCY_BRAKE,
    Broadcast,
    Cause,
    Hazard,
    Participants,
    Sender,
    Track,
    Tracker,
    VehicleState,
)
from cotick.library.v2x.awareness import STEP_S

_SINGLE: Final = ("v",)
_WIDTH_M: Final = 1.8


class LabVehicles(Vehicles):
    heard = Input[VehicleState | Participants]()
    broadcast = Output[tuple[Broadcast, ...]]()  # the neighbours' CAMs, and a DENM for an emergency brake
    bench = Output[VehicleState]()  # of the site's `bench_car`

    site: Site

    period: float = STEP_S
    stepped_s: float = 0.0
    tracker: Tracker = Tracker()
    real_cars: dict[str, RealCar] = {}  # the tracks that are on the road
    heard_senders: dict[str, str | None] = {}
    own_mode: tuple[str, ...] = ()  # to go back to, while real cars hold it in `v`
    station_ids: dict[str, int] = {}  # of the simulated cars on the road that have sent a message
    stations_named: int = 0
    senders: dict[str, Sender] = {}  # of the simulated cars that a real one can hear

    @property
    def layout(self) -> Layout:
        return layout_of(self.site, self.road)

    def start(self) -> None:
        super().start()
        self.stepped_s = self.now
        self.layout.frame.to_earth(0.0)  # loads the projection now, and not while the clock runs

    def select(self, inputs: Inputs) -> Iterable[str] | None:
        """While a real car is on the road, the mode is `v`, and a `Switch` to another mode is refused."""
        if self.real_cars or self._bench_car():
            if Switch(_SINGLE) in inputs[self.x_res]:
                self.own_mode, self.mode_rule = _SINGLE, None
            self.own_mode, self.switched_s = self.own_mode or self.mode, self.now
            return _SINGLE
        own_mode, self.own_mode = self.own_mode, ()
        return super().select(inputs) or (own_mode if own_mode and not self.mode_rule else None)

    def perceive(self, inputs: Inputs) -> None:
        super().perceive(inputs)
        for report in inputs[self.heard]:
            for track in self.tracker.hear(report, self.now):
                self._place(track)
        if self.heard in inputs:
            self._show_real_cars()

    def choose(self, view: None) -> bool | None:
        return round(self.now - self.stepped_s, 9) >= self.period or None

    def act(self, action: bool, view: None) -> Outputs:
        self.stepped_s = self.now
        self.real_cars = {
            name: kept for name, one in self.real_cars.items() if (kept := self._driven_on(one))
        }
        self.tracker.forget(self.now, keep=self.real_cars)
        self.heard_senders = self.tracker.senders()
        self._show_real_cars()
        messages: list[Broadcast] = []
        if super().choose(view):
            yield from super().act(action, view)
            known = self.station_ids
            self.station_ids = {
                car.name: known[car.name] for car in self.public.connected if car.name in known
            }
            messages += [self._hazard(car) for car in self.public.connected if car.in_emergency]
        messages += self._awareness()
        if messages:
            yield self.broadcast(tuple(messages))
        if car := self._bench_car():
            yield self.bench(self._state(car.at(self.now), self.site.bench_station_id))

    # The real cars

    def _place(self, track: Track) -> None:
        if track.name == f"station:{self.site.bench_station_id}":
            self.tracker.note_on_road(track)  # the bench unit reports a car that is already simulated
        elif real := placed(track, self.layout, self.real_cars.pop(track.name, None)):
            self.real_cars[track.name] = real
            self.tracker.note_on_road(track)
        else:
            self.tracker.note_off_road(track, self.layout.distance_m(pose_of(track, self.layout)))

    def _is_silent(self, real: RealCar) -> bool:
        return round(self.now - real.heard_s, 9) > self.site.silence_s

    def _driven_on(self, real: RealCar) -> RealCar | None:
        """The car one step later. None if it has left the road, or is silent and has no twin."""
        car = real.car.at(self.now)
        if not self._is_silent(real):
            return real
        if not real.has_twin or car.position_m >= self.road.exit_m:
            return None
        around = Surroundings(self.road, self.public.lights, self.public.cars + self.public.real, self.now)
        ahead = [other for other in around.lanes[car.street, car.lane] if other.position_m > car.position_m]
        sight = around.sight(car, ahead[-1] if ahead else None)
        acceleration, lane = self.driver(View(car, sight))
        return replace(real, car=car.steered(acceleration, lane, sight.ahead, self.period))

    def _show_real_cars(self) -> None:
        ordered = [one for _, one in sorted(self.real_cars.items())]
        real = tuple(one.car for one in ordered)
        twins = tuple(one.car.name for one in ordered if one.has_twin and self._is_silent(one))
        if (real, twins) != (self.public.real, self.public.twins):
            self.public = replace(self.public, real=real, twins=twins)

    def _bench_car(self) -> Car | None:
        return self.public.car(self.site.bench_car) if self.site.bench_car else None

    # Messages of the simulated cars

    def _awareness(self) -> list[VehicleState]:
        if self.site.cam_hz == 0:
            return []
        cars, known = list(self._neighbours()), self.senders
        self.senders = {
            car.name: known.get(car.name) or Sender(self.site.cam_hz, self.site.bsm) for car in cars
        }
        said = [self.senders[car.name].say(self._state(car, self._station_id(car)), self.now) for car in cars]
        return [message for message in said if message]

    def _neighbours(self) -> Iterator[Car]:
        """The connected cars in range of a real radio, except the one that the bench unit sends for."""
        radios = [one.car for one in self.real_cars.values() if one.has_radio]
        radios += filter(None, [self._bench_car()])
        point_of, range_m = self.layout.point_of, self.site.neighbour_range_m
        points = [point_of(radio.at(self.now)) for radio in radios]
        for car in self.public.connected:
            in_range = range_m is None or any(math.dist(point_of(car), point) <= range_m for point in points)
            if in_range and car.name != self.site.bench_car:
                yield car.at(self.now)

    def _station_id(self, car: Car) -> int:
        if car.name not in self.station_ids:
            self.station_ids[car.name] = self.site.first_station_id + self.stations_named % STATION_IDS
            self.stations_named += 1
        return self.station_ids[car.name]

    def _state(self, car: Car, station_id: int | None) -> VehicleState:
        latitude, longitude, heading_deg = self.layout.on_earth(car)
        acceleration = car.acceleration_mps2 if car.speed_mps else max(0.0, car.acceleration_mps2)
        return VehicleState(
            station_id,
            latitude,
            longitude,
            car.speed_mps,
            heading_deg,
            acceleration,
            LENGTH_M,
            _WIDTH_M,
            station_type="car",
            lights=("left", "right") if car.in_emergency else None,
        )

    def _hazard(self, car: Car) -> Hazard:
        latitude, longitude, heading_deg = self.layout.on_earth(car)
        return Hazard(
            self._station_id(car),
            latitude,
            longitude,
            Cause.DANGEROUS_SITUATION,
            EMERGENCY_BRAKE,
            valid_s=car.alarm_until_s - self.now,
            speed_mps=car.speed_mps,
            heading_deg=heading_deg,
            station_type="car",
        )
