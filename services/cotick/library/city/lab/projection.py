"""Between a network's metres and WGS 84. A bearing counts from the y axis, and a heading from north."""

import math
from typing import Any

import numpy as np

from cotick import InputError
from cotick.extras import import_extra
from cotick.library.city.lab.settings import Origin
from cotick.library.city.reading.roads import Roads
from cotick.library.v2x.geography import displaced
from cotick.scene import Point


class Projection:
    def __init__(self, roads: Roads, origin: Origin | None) -> None:
        pyproj = import_extra("pyproj")
        if origin:
            definition = f"+proj=tmerc +ellps=WGS84 +lat_0={origin.latitude} +lon_0={origin.longitude}"
            self._offset_m = origin.x_m, origin.y_m
        elif roads.projection:
            definition, self._offset_m = roads.projection
        else:
            raise InputError(
                "the network has no projection; say where it is with "
                "`lab: {origin: {latitude: 48.1, longitude: 11.6}}`"
            )
        self._project, self._ellipsoid = pyproj.Proj(definition), pyproj.Geod(ellps="WGS84")

    def point(self, latitude: float, longitude: float) -> Point:
        """Infinite for a place that the projection does not reach."""
        x, y = self._project(longitude, latitude)
        return x + self._offset_m[0], y + self._offset_m[1]

    def bearing_deg(self, latitude: float, longitude: float, heading_deg: float) -> float:
        angle = math.radians(heading_deg)
        x, y = self.point(latitude, longitude)
        ahead_x, ahead_y = self.point(*displaced(latitude, longitude, math.sin(angle), math.cos(angle)))
        return math.degrees(math.atan2(ahead_x - x, ahead_y - y)) % 360

    def position(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Latitude and longitude, of one point or of arrays."""
        longitude, latitude = self._project(x - self._offset_m[0], y - self._offset_m[1], inverse=True)
        return latitude, longitude

    def poses(self, x: Any, y: Any, bearing_deg: Any) -> tuple[Any, Any, Any]:
        """Arrays of latitudes, longitudes and headings."""
        angle = np.radians(bearing_deg)
        here, ahead = self.position(x, y), self.position(x + np.sin(angle), y + np.cos(angle))
        heading_deg, _, _ = self._ellipsoid.inv(*here[::-1], *ahead[::-1])
        return *here, heading_deg
