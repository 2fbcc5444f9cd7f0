"""The simulated stations, and the applications that run in them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Final
from urllib.parse import quote

from cotick import Message, ModelError
from cotick.library.applications import (
    Application,
    Avoid,
    ChangeLane,
    Favour,
    Send,
    Speed,
    VehicleApplication,
)
from cotick.library.city.lab.exchange import VehicleInfo
from cotick.library.v2x import Light, Role, Sender, StationType, VehicleState
from cotick.scene import Point

_STATION_TYPES: Final[dict[str, StationType]] = {
    **dict.fromkeys(("bus", "coach"), "bus"),
    **dict.fromkeys(("truck", "trailer"), "heavy_truck"),
    **dict.fromkeys(("emergency", "authority", "army"), "special"),
    **dict.fromkeys(("bicycle", "scooter"), "cyclist"),
    **dict.fromkeys(("tram", "rail_urban"), "tram"),
    "delivery": "light_truck",
    "motorcycle": "motorcycle",
    "moped": "moped",
}
_ROLES: Final[dict[str, Role]] = {
    **dict.fromkeys(("bus", "tram"), "public_transport"),
    "emergency": "emergency",
    "authority": "police",
    "army": "military",
    "taxi": "taxi",
}
_LIGHT_BITS: Final[dict[Light, int]] = {"left": 0b110, "right": 0b101, "light_bar": 1 << 11}  # SUMO's signals


@dataclass(slots=True)
class Running:
    """An application in one station."""

    application: Application
    steps: int  # of the lab, between its cycles
    inbox: list[Message] = field(default_factory=list)
    memory: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Station:
    name: str  # the last part of its address
    station_id: int
    running: list[Running]
    point: Point = (0.0, 0.0)
    commands: dict[Any, tuple[Any, float]] = field(default_factory=dict)  # by kind: each, and when it ends
    repeats: dict[tuple[str, str], int] = field(default_factory=dict)  # until which step each is not wanted

    def hears(self, kind: type) -> bool:
        return any(issubclass(kind, one.application.hears) for one in self.running)

    def take(self, message: Message) -> None:
        for one in self.running:
            if isinstance(message.content, one.application.hears):
                one.inbox.append(message)

    def is_due(self, step: int) -> bool:
        return any(step % one.steps == 0 for one in self.running)

    def cycle(self, step: int, now: float, view: Callable[..., Any]) -> Iterator[Send]:
        """Runs the applications that are due, and keeps their commands."""
        for one in self.running:
            if step % one.steps:
                continue
            application: Any = one.application
            allowed = (Speed, ChangeLane, Avoid) if isinstance(application, VehicleApplication) else (Favour,)
            messages, one.inbox = tuple(one.inbox), []
            for action in application.act(view(now, self.station_id, messages, one.memory)) or ():
                if isinstance(action, Send):
                    yield action
                elif isinstance(action, allowed):
                    kind = action.edge if isinstance(action, Avoid) else type(action)
                    self.commands[kind] = action, now + action.for_s
                else:
                    names = ", ".join(kind.__name__ for kind in (Send, *allowed))
                    raise ModelError(f"{type(application).__name__} may yield {names}, not {action!r:.80}")

    def skip_cycle(self, step: int) -> None:
        """A vehicle that is parked or teleports is not driven, and what it hears meanwhile is lost."""
        for one in self.running:
            if step % one.steps == 0:
                one.inbox.clear()

    def standing(self, now: float) -> Iterable[Any]:
        """The commands for the step that begins now. However short, each holds for one."""
        commands = [command for command, _ in self.commands.values()]
        self.commands = {kind: pair for kind, pair in self.commands.items() if pair[1] > now + 1e-6}
        return commands


class VehicleStation(Station):
    def __init__(self, vehicle: VehicleInfo, station_id: int, running: list[Running], *, bsm: bool) -> None:
        super().__init__(address_of(vehicle.id), station_id, running)
        self.vehicle, self.sender = vehicle, Sender(bsm=bsm)
        self.state, self.observed_step = VehicleState(station_id), 0
        self._type: StationType = _STATION_TYPES.get(vehicle.vehicle_class, "car")
        self._role = _ROLES.get(vehicle.vehicle_class)

    def move(
        self, pose: Iterable[float], speed_mps: float, acceleration_mps2: float, signal_bits: int
    ) -> None:
        latitude, longitude, heading_deg = pose
        self.state = VehicleState(
            *(self.station_id, latitude, longitude, speed_mps, heading_deg, acceleration_mps2),
            *(self.vehicle.length_m, self.vehicle.width_m),
            station_type=self._type,
            role=self._role,
            lights=tuple([light for light, bits in _LIGHT_BITS.items() if signal_bits & bits]),
        )


def address_of(name: str) -> str:
    """An id may have characters that mean something in a path."""
    return quote(name, safe=":#")
