"""Car-to-car messages: the emergency warning, its receivers, and the channel that carries it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from random import Random
from typing import Final

from cotick import Atomic, Message, ModelError, Network, Variant
from cotick.library.traffic.car import Car

CAR_TO_CAR: Final = "car2car"
EMERGENCY_BRAKE: Final = "emergency brake"
BEHIND: Final = "cars-behind"  # an address that stands for a stretch of road


@dataclass(frozen=True)
class Channel(Variant):
    """A radio channel with a fixed latency and independent losses. Override `carry` for another model."""

    latency_s: float = 0.0
    loss: float = 0.0  # the probability that a message is lost

    def carry(self, message: Message, distance_m: float, random: Random) -> Iterable[Message]:
        """Yields the message as it will arrive, or nothing if it is lost."""
        if random.random() >= self.loss:
            yield message._replace(transit_time=message.transit_time + self.latency_s)


@dataclass(frozen=True)
class Radio:
    """How a car's emergency warning reaches the cars behind it."""

    warning_transit_s: float = 0.1  # the warning's transit time, before the channel's latency
    warning_range_m: float = 100.0
    warning_id: int | None = None  # the warning's message id; by default, the sender's next number
    channel: Channel = field(default_factory=Channel)

    def __post_init__(self) -> None:
        if not self.warning_transit_s >= 0:
            raise ModelError(f"warning_transit_s must be zero or more, not {self.warning_transit_s}")

    def warning_from(self, sender: Atomic | Network) -> Message:
        """Makes an emergency warning from this car to the cars behind it."""
        return sender.send(BEHIND, CAR_TO_CAR, EMERGENCY_BRAKE, self.warning_transit_s, id=self.warning_id)

    def audience(self, sender: Car, cars: Iterable[Car]) -> Iterator[tuple[Car, float]]:
        """The connected cars in range behind the sender, in any lane, each with its distance."""
        for car in sorted(cars, key=lambda car: -car.position_m):
            distance_m = sender.position_m - car.position_m
            if car.connected and car.street == sender.street and 0 < distance_m <= self.warning_range_m:
                yield car, distance_m


def is_warning(message: Message) -> bool:
    return (message.type, message.content) == (CAR_TO_CAR, EMERGENCY_BRAKE)


def last_name(path: str) -> str:
    return path.rpartition("/")[2]
