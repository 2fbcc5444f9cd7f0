"""Where on Earth the crossing is, what it is called on the air, and how often it speaks."""

import math
from dataclasses import dataclass
from typing import Final, Literal

from cotick import ModelError
from cotick.library.v2x import RealController
from cotick.library.v2x.awareness import STEP_S

STATION_IDS: Final = 1_000_000  # that the simulated cars take in turn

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
    """The origin is on the main street's stop line, in the middle of lane 0, which is the rightmost."""

    latitude: float
    longitude: float
    bearing_deg: float = 0.0  # in which the main street is driven, clockwise from north
    lane_width_m: float = 3.5

    intersection_id: int = 1
    main_group: int = 1  # the signal groups of the two streets
    cross_group: int = 2
    unit_station_id: int = 1
    first_station_id: int = 1_000_000

    cam_hz: float | None = 10.0  # None: by ETSI's generation rules
    spat_hz: float = 10.0
    map_hz: float = 1.0
    neighbour_range_m: float | None = 150.0  # None: every connected car sends CAMs, heard or not
    silence_s: float = 1.5  # for which a report holds; a standing car sends only one CAM a second

    bench_car: str | None = None  # the simulated car that a unit on the bench is told that it is in
    bench_station_id: int | None = None  # that unit's

    on_conflict: Literal["fail", "red"] = "fail"  # if a real controller lets both streets go
    bsm: bool = False  # whether each message has the car's role, lights and path

    def __post_init__(self) -> None:
        for name, (least, most) in _BOUNDS.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise ModelError(f"the site's {name} must be between {least} and {most}, not {value}")
        if self.main_group == self.cross_group:
            raise ModelError(f"main_group and cross_group are both {self.main_group}; give each its own")
        if self.bench_station_id is not None and self.bench_car is None:
            raise ModelError("bench_station_id needs bench_car, the name of the car that the unit is in")

    def real_controller(self) -> RealController:
        groups = self.main_group, self.cross_group
        return RealController(
            self.intersection_id, groups, (groups,), on_conflict=self.on_conflict, silence_s=self.silence_s
        )
