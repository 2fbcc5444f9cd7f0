"""The vehicles: one entity, whose cars move as platoons (`c`), one by one (`v`), or both ways at once.

The resolutions only steer. The entity handles arrivals, departures, the incident and the detectors, once a
second. So every mode gets the same demand, and is measured in the same way.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Final

from cotick import Entity, Input, Inputs, ModelError, Output, Outputs, Switch, resolution
from cotick.library.traffic.car import Car
from cotick.library.traffic.cooperative import Cooperative
from cotick.library.traffic.demand import Arrival, Demand, admit
from cotick.library.traffic.detectors import Detection, detect
from cotick.library.traffic.driver import Driver
from cotick.library.traffic.modes import ModeRule
from cotick.library.traffic.picture import scene_of, scenery_of
from cotick.library.traffic.platooning import Platooning
from cotick.library.traffic.radio import Radio, is_warning, last_name
from cotick.library.traffic.road import Lights, Road
from cotick.library.traffic.sight import Surroundings
from cotick.library.traffic.single import SingleVehicles
from cotick.library.traffic.state import Traffic
from cotick.scene import Drawable, Shape

_SURVEY_PERIOD_S: Final = 1.0


@dataclass(frozen=True)
class Incident:
    """A car meets a hazard, brakes as hard as it can, and drives on `lasts_s` later."""

    car: str  # its name
    at_s: float  # or at the first whole second after this at which the car is on the road
    lasts_s: float = 6.0


class Vehicles(Entity[Traffic], Drawable):
    """All cars on the two streets. They move as platoons (`c`), one by one (`v`), or both ways at once."""

    lights = Input[Lights]()
    arriving = Input[Arrival]()  # cars from another road
    leaving = Output[Arrival]()  # at the end of the main street
    detected = Output[Detection]()

    road: Final[Road] = Road()
    demand: Final[Demand] = Demand()
    driver: Final[Driver] = Driver()
    platooning: Final[Platooning] = Platooning()
    radio: Final[Radio] = Radio()
    incident: Incident | None = None  # it becomes None when it has happened
    mode_rule: ModeRule | None = ModeRule()  # it becomes None after a `Switch` from outside

    period: float = _SURVEY_PERIOD_S
    surveyed_s: float = 0.0  # when arrivals and departures were last handled
    switched_s: float = 0.0  # when the mode last changed
    last_number: int = 0  # in the name of the last random car

    listens = False

    def start(self) -> None:
        """Puts the demand's `cars_at_start` on the road."""
        self.surveyed_s = self.switched_s = self.now
        under_way = self.demand.under_way(self.road, self.driver, self.now, self._names(), self.random)
        self.public = self.public.with_cars([*self.public.cars, *under_way])

    @resolution(owns=("connected", "messages"))
    def c(self) -> Cooperative:
        """Connected cars drive in platoons."""
        return Cooperative(road=self.road, driver=self.driver, radio=self.radio, platooning=self.platooning)

    @resolution(owns="unconnected")
    def v(self) -> SingleVehicles:
        """Each car is a model of its own."""
        return SingleVehicles(road=self.road, driver=self.driver, radio=self.radio)

    def select(self, inputs: Inputs) -> Iterable[str] | None:
        """The mode follows the share of cars that have a cooperative link, until a `Switch` overrides it."""
        if commanded := super().select(inputs):
            if not any(isinstance(notice, Switch) and notice.is_held for notice in inputs[self.x_res]):
                self.mode_rule = None
            return commanded
        if self.mode_rule is None or self.now != self.surveyed_s:
            return None
        wanted = self.mode_rule(self.public, self.mode, held_s=self.now - self.switched_s)
        if wanted != self.mode:
            self.switched_s = self.now
        return wanted

    def perceive(self, inputs: Inputs) -> None:
        """Takes in the signals, cars from other roads, and warnings to cars in platoons."""
        for lights in inputs[self.lights]:
            self.public = replace(self.public, lights=lights)
        for arrival in inputs[self.arriving]:
            self._queue([replace(arrival, at_s=self.now)])
        # A car in a platoon has no agent, so the entity marks it as warned.
        if warned := {last_name(message.receiver) for message in inputs.messages if is_warning(message)}:
            cars = [car.warned(self.now) if car.name in warned else car for car in self.public.cars]
            self.public = self.public.with_cars(cars)

    def choose(self, view: None) -> bool | None:
        """True once a second, when the road is due to be surveyed. Input also starts a cycle."""
        return round(self.now - self.surveyed_s, 9) >= _SURVEY_PERIOD_S or None

    def act(self, action: bool, view: None) -> Outputs:
        """Surveys the road: cars leave and enter, the incident happens, and the detectors report."""
        cars = [self._with_alarm(car.at(self.now)) for car in self.public.cars]
        left = [car for car in cars if car.position_m >= self.road.exit_m]
        self._queue(self.demand.draw(self.road, self.surveyed_s, self.now, self._names(), self.random))
        staying = [car for car in cars if car.position_m < self.road.exit_m]
        real = [car.at(self.now) for car in self.public.real]
        admitted, waiting = admit(self.public.waiting, staying + real, self.driver, self.now)
        cars = staying + admitted
        self.public = replace(
            self.public.with_cars(cars),
            waiting=tuple(waiting),
            finished=self.public.finished.counting(left, self.road),
            linked_share=self._linked_share(cars),
        )
        self.surveyed_s = self.now
        yield self.detected(detect(cars + real))
        for car in left:
            if car.street == "main":
                yield self.leaving(Arrival.of(car, self.road))

    def scenery(self) -> Iterable[Shape]:
        """The streets and the signals."""
        return scenery_of(self.road)

    def scene(self) -> Iterable[Shape]:
        """The cars, their platoons and the signals' colours."""
        return scene_of(self.public, self.mode, self.road, self.platooning, self.now)

    def _queue(self, arrivals: list[Arrival]) -> None:
        for arrival in arrivals:
            if any(car.name == arrival.name for car in self.public.cars + self.public.waiting):
                raise ModelError(
                    f"{arrival.name} is on this road already; give each road its own name_prefix"
                )
            self.public = replace(self.public, waiting=(*self.public.waiting, arrival.at_entry(self.road)))

    def _names(self) -> Iterator[str]:
        while True:
            self.last_number += 1
            name = f"{self.demand.name_prefix}{self.last_number}"
            if all(name != booked.name for booked in self.demand.booked):
                yield name

    def _with_alarm(self, car: Car) -> Car:
        if self.incident and self.incident.car == car.name and self.incident.at_s <= self.now:
            until_s, self.incident = self.now + self.incident.lasts_s, None
            return replace(car, alarm="hazard", alarm_until_s=until_s)
        return replace(car, alarm=None) if car.alarm and car.alarm_until_s <= self.now else car

    def _linked_share(self, cars: list[Car]) -> float:
        lanes = Surroundings(self.road, self.public.lights, cars, self.now).lanes.values()
        sizes = [len(platoon) for lane in lanes for platoon in self.platooning.platoons(lane)]
        return sum(size for size in sizes if size > 1) / len(cars) if cars else 0.0
