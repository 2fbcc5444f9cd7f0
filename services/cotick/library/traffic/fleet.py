"""What the two resolutions of the vehicles share: the road, the radio, and a view of all cars."""

from collections.abc import Iterable

from cotick import Message, Network, Resolution
from cotick.library.traffic.car import Car
from cotick.library.traffic.driver import Driver
from cotick.library.traffic.radio import BEHIND, Radio, last_name
from cotick.library.traffic.road import Road
from cotick.library.traffic.sight import Surroundings
from cotick.library.traffic.state import Traffic


class Fleet(Network, Resolution[Traffic]):
    """A resolution that steers its own cars in `operate`, once a period, and sees all the others."""

    road: Road
    driver: Driver
    radio: Radio

    period: float = 1.0
    traffic: Traffic = Traffic()

    def adopt(self, public: Traffic) -> None:
        self.traffic = public

    def publish(self, public: Traffic) -> Traffic:
        return self.traffic

    def own_cars(self) -> dict[str, Car]:
        """A lone resolution steers all cars. If both are active, `c` steers the connected ones."""
        connected = self.traffic.connected if self.owns("connected") else ()
        unconnected = self.traffic.unconnected if self.owns("unconnected") else ()
        return {car.name: car for car in connected + unconnected}

    def surroundings(self) -> Surroundings:
        return Surroundings(self.road, self.traffic.lights, self.traffic.cars + self.traffic.real, self.now)

    def carry(self, message: Message) -> Iterable[Message]:
        """Copies a message to `cars-behind` for each car in range, and passes each through the channel."""
        if last_name(message.receiver) != BEHIND:
            yield message
            return
        cars = {car.name: car.at(self.now) for car in self.traffic.cars}
        for car, distance_m in self.radio.audience(cars[last_name(message.sender)], cars.values()):
            copy = message._replace(receiver=f"{self.path}/{car.name}")
            yield from self.radio.channel.carry(copy, distance_m, self.random)
