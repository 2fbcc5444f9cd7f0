"""A city's `lab` parameter."""

from dataclasses import dataclass, field
from typing import Final, Literal

from cotick.library.applications import Application, Radio

_STEPS_S: Final = (0.1, 0.2, 0.5, 1.0)
_UNIT_STATION_IDS: Final = 900_000


def _check(name: str, value: float | None, least: float, most: float) -> None:
    if value is not None and not least <= value <= most:
        raise ValueError(f"{name} must be from {least:.10g} to {most:.10g}, not {value}")


@dataclass(frozen=True)
class Origin:
    """Where on Earth a point of the network lies. The network's y axis points north."""

    latitude: float
    longitude: float
    x_m: float = 0.0
    y_m: float = 0.0

    def __post_init__(self) -> None:
        _check("latitude", self.latitude, -89, 89)
        _check("longitude", self.longitude, -180, 180)
        _check("x_m", self.x_m, -1e8, 1e8)
        _check("y_m", self.y_m, -1e8, 1e8)


@dataclass(frozen=True)
class Junction:
    """A traffic light, for where its id alone is not enough."""

    id: str
    intersection_id: int | None = None
    """In MAP and SPaT; by default the one that `cotick junctions` lists."""
    station_id: int | None = None
    """Of its roadside unit; by default 900,000 more than the intersection's id."""
    groups: dict[int, tuple[int, ...]] = field(default_factory=dict, hash=False)
    """SUMO's link indices in each signal group, for a controller that has its own numbers."""

    def __post_init__(self) -> None:
        _check("intersection_id", self.intersection_id, 0, 65_535)
        _check("station_id", self.station_id, 0, 2**32 - 1)
        for group_id in self.groups:
            _check("a signal group", group_id, 1, 254)

    def unit_station_id(self, intersection_id: int) -> int:
        return _UNIT_STATION_IDS + intersection_id if self.station_id is None else self.station_id


@dataclass(frozen=True)
class BenchUnit:
    """A real unit that rides in a simulated vehicle. The city's port `bench` tells it where that is."""

    vehicle: str
    station_id: int
    """The unit's."""

    def __post_init__(self) -> None:
        _check("station_id", self.station_id, 0, 2**32 - 1)


@dataclass(frozen=True)
class Lab:
    """Makes a city take part in V2X, with real devices or with applications."""

    junctions: tuple[str | Junction, ...] = ()
    """The traffic lights that have a roadside unit."""
    radius_m: float = 300.0
    """Within this distance of a junction or a real road user, traffic is in SUMO and sends CAMs."""
    origin: Origin | None = None
    """It takes the place of the network's projection."""
    bench: BenchUnit | None = None
    applications: dict[str, Application] = field(default_factory=dict)
    radio: Radio = field(default_factory=Radio)
    step_s: float = 0.1
    bsm: bool = False
    """Whether vehicles send BSMs: at every step, and always with role, lights and path."""
    first_station_id: int = 1_000_000
    """Of the simulated vehicles."""
    silence_s: float = 2.5
    """For how long a real road user's report holds, and a real controller's SPaT."""
    on_conflict: Literal["fail", "red"] = "fail"
    """What conflicting greens from a real controller lead to."""

    def __post_init__(self) -> None:
        _check("radius_m", self.radius_m, 1, 100_000)
        _check("first_station_id", self.first_station_id, 0, 2_000_000_000)
        _check("silence_s", self.silence_s, 0.1, 3600)
        if self.step_s not in _STEPS_S:
            raise ValueError(f"step_s must be 0.1, 0.2, 0.5 or 1, not {self.step_s}")

    @property
    def steps_a_second(self) -> int:
        return round(1 / self.step_s)
