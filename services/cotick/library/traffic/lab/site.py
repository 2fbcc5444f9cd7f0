"""The crossing's position on Earth, its V2X ids, and its broadcast rates."""

import math
from dataclasses import dataclass
from typing import Final, Literal

from cotick import ModelError
from cotick.library.v2x import RealController
from cotick.library.v2x.awareness import STEP_S

STATION_IDS: Final = 1_000_000  # the simulated cars take this many ids in turn

_BOUNDS: Final = {
    "latitude": (-90, 90),
    "longitude": (-180, 180),
    "bearing_deg": (0, 360),
    "lane_width_m": (1, 10),
    "intersection_id": (0, 65_535),
    "main_group": (0, 255),
    "cross_group": (0, 255),
    "unit_station_id": (0, 2**32 - 1),
    "first_station_id": (0, 2**31 - STATION_IDS),  # some stacks keep an id in a signed integer
    "cam_hz": (0, 10),
    "spat_hz": (0, 10),
    "map_hz": (0, 10),
    "neighbour_range_m": (0, math.inf),
    "silence_s": (STEP_S, math.inf),
}


@dataclass(frozen=True)
class Site:
    """Places the crossing on Earth, so that real devices can take part.

    The position is on the main street's stop line, in the middle of lane 0, which is the rightmost.
    """

    latitude: float
    longitude: float
    bearing_deg: float = 0.0  # the main street's driving direction, clockwise from north
    lane_width_m: float = 3.5

    intersection_id: int = 1  # a SPaT of another intersection is ignored
    main_group: int = 1  # the signal groups of the two streets
    cross_group: int = 2
    unit_station_id: int = 1  # the roadside unit's
    first_station_id: int = 1_000_000  # the simulated cars count up from this

    cam_hz: float | None = 10.0  # None means ETSI's generation rules
    spat_hz: float = 10.0  # each rate is from 0, for never, to 10
    map_hz: float = 1.0
    neighbour_range_m: float | None = 150.0  # cars this near to a real radio send CAMs; None means all
    silence_s: float = 1.5  # how long a report stays valid; a standing car sends only one CAM a second

    bench_car: str | None = None  # the simulated car whose position is fed to a unit on the bench
    bench_station_id: int | None = None  # the station id of that unit

    on_conflict: Literal["fail", "red"] = "fail"  # what to do if a real controller lets both streets go
    bsm: bool = False  # each message has the car's role, lights and path, as a BSM does

    def __post_init__(self) -> None:
        for name, (least, most) in _BOUNDS.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise ModelError(f"the site's {name} must be between {least} and {most}, not {value}")
        if self.main_group == self.cross_group:
            raise ModelError(f"main_group and cross_group are both {self.main_group}; give each its own")
        if self.bench_station_id is not None and self.bench_car is None:
            raise ModelError("bench_station_id needs bench_car, the name of the car that the unit is in")

    def real_controller(self) -> RealController:
        """A receiver for the SPaTs of a real controller at this intersection."""
        groups = self.main_group, self.cross_group
        return RealController(
            self.intersection_id, groups, (groups,), on_conflict=self.on_conflict, silence_s=self.silence_s
        )
