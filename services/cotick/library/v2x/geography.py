"""Converts between WGS 84 and metres along a straight road.

A road's plane is the azimuthal equidistant projection around its origin, so the road itself is a
geodesic and distances along it are exact at any length.
"""

from dataclasses import dataclass
from functools import cache
from math import atan2, cos, degrees, hypot, isfinite, radians, sin, sqrt
from typing import Any, Final, NamedTuple

from cotick.extras import import_extra

_EQUATOR_M: Final = 6_378_137.0
_ECCENTRICITY_SQUARED: Final = 0.006_694_379_990_14


class RoadPose(NamedTuple):
    along_m: float
    left_m: float
    heading_deg: float | None
    """From the road's direction, positive to the left, from -180 to 180."""


class GeoPose(NamedTuple):
    latitude: float
    longitude: float
    heading_deg: float | None
    """Clockwise from north, from 0 to 360."""


@dataclass(frozen=True)
class RoadFrame:
    """A road that starts at a point and leaves it on a bearing, clockwise from north."""

    latitude: float
    longitude: float
    bearing_deg: float = 0.0

    def __post_init__(self) -> None:
        if not (is_on_earth(self.latitude, self.longitude) and isfinite(self.bearing_deg)):
            raise ValueError(
                f"{self} is not on Earth; give latitude from -90 to 90 and longitude from -180 to 180, "
                "and the bearing, in degrees"
            )

    def to_road(self, latitude: float, longitude: float, heading_deg: float | None = None) -> RoadPose:
        outward, back, distance = _ellipsoid().inv(self.longitude, self.latitude, longitude, latitude)
        angle = radians(self.bearing_deg - outward)
        if heading_deg is not None:
            heading_deg = (self._bearing_there(outward, back) - heading_deg + 180) % 360 - 180
        return RoadPose(distance * cos(angle), distance * sin(angle), heading_deg)

    def to_earth(self, along_m: float, left_m: float = 0.0, heading_deg: float | None = 0.0) -> GeoPose:
        outward = self.bearing_deg - degrees(atan2(left_m, along_m))
        longitude, latitude, back = _ellipsoid().fwd(
            self.longitude, self.latitude, outward, hypot(along_m, left_m)
        )
        if heading_deg is not None:
            heading_deg = (self._bearing_there(outward, back) - heading_deg) % 360
        return GeoPose(latitude, longitude, heading_deg)

    def _bearing_there(self, outward: float, back: float) -> float:
        """Meridians converge, so the road's bearing turns by as much as the line to the point does."""
        return self.bearing_deg + (back + 180 - outward)


def is_on_earth(latitude: float, longitude: float) -> bool:
    return abs(latitude) <= 90 and abs(longitude) <= 180


def offset_m(
    latitude: float, longitude: float, to_latitude: float, to_longitude: float
) -> tuple[float, float]:
    """Metres east and north to a place nearby. The Earth is taken as flat, an error of 1 cm at 300 m."""
    east_m, north_m = _metres_in_a_degree(latitude)
    return ((to_longitude - longitude + 180) % 360 - 180) * east_m, (to_latitude - latitude) * north_m


def displaced(latitude: float, longitude: float, east_m: float, north_m: float) -> tuple[float, float]:
    """The inverse of `offset_m`."""
    east_scale, north_scale = _metres_in_a_degree(latitude)
    return latitude + north_m / north_scale, (longitude + east_m / east_scale + 180) % 360 - 180


def turn_deg(heading_deg: float, to_heading_deg: float) -> float:
    """The size of the shorter turn."""
    return abs((to_heading_deg - heading_deg + 180) % 360 - 180)


def _metres_in_a_degree(latitude: float) -> tuple[float, float]:
    flattening = 1 - _ECCENTRICITY_SQUARED * sin(radians(latitude)) ** 2
    across_m = radians(_EQUATOR_M) / sqrt(flattening)
    return across_m * cos(radians(latitude)), across_m * (1 - _ECCENTRICITY_SQUARED) / flattening


@cache
def _ellipsoid() -> Any:
    return import_extra("pyproj").Geod(ellps="WGS84")
