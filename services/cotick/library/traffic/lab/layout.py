"""The streets' geometry: conversion between lane positions and WGS 84, and the intersection's map.

The cross street comes from the main street's right. Each stop line is set back from the other street.
"""

import math
from functools import cache
from typing import Final, NamedTuple

from cotick.library.traffic.car import Car
from cotick.library.traffic.lab.site import Site
from cotick.library.traffic.road import STREETS, Road, Street
from cotick.library.v2x import Connection, GeoPose, IntersectionMap, Lane, RoadFrame, RoadPose

_SETBACK_M: Final = 3.0
_LANE_HELD_WITHIN: Final = 0.7  # of a lane's width from its middle, so that a noisy position does not flicker
_NODE_SPACING_M: Final = 300.0  # a map's offsets reach 327 m
_MOST_NODES: Final = 63


class Place(NamedTuple):
    street: Street
    lane: int
    position_m: float
    alignment: float  # the cosine of the heading from the street's: 1 along it, -1 the wrong way


class Layout:
    def __init__(self, site: Site, road: Road) -> None:
        self.site = site
        self.road = road
        self.frame = RoadFrame(site.latitude, site.longitude, site.bearing_deg)
        self._corner_m = _SETBACK_M + site.lane_width_m / 2  # from a stop line to the first lane that crosses
        self.map = self._map()

    def point(self, street: Street, lane: int, position_m: float) -> tuple[float, float]:
        """Metres along the main street from the origin, and to its left."""
        if street == "main":
            return position_m, lane * self.site.lane_width_m
        return self._corner_m, position_m - self._corner_m

    def point_of(self, car: Car) -> tuple[float, float]:
        return self.point(car.street, car.lane, car.position_m)

    def on_earth(self, car: Car) -> GeoPose:
        return self.frame.to_earth(*self.point_of(car), 0.0 if car.street == "main" else 90.0)

    def place(self, pose: RoadPose, margin_m: float, before: Car | None) -> Place | None:
        """The lane of a pose, or None if it is off the road.

        Where the streets overlap, the heading decides. Without a heading, the car stays on its previous
        street.
        """
        places = [place for street in STREETS if (place := self._place_on(street, pose, margin_m, before))]
        past = before.street if before else "main"
        return max(places, key=lambda place: (abs(place.alignment), place.street == past), default=None)

    def distance_m(self, pose: RoadPose) -> float:
        """The distance from the nearest edge of the road."""
        distances = []
        for street in STREETS:
            (position_m, left_m, _), half_m = self._on(street, pose), self.site.lane_width_m / 2
            leftmost_m = self.road.lanes_of(street)[-1] * self.site.lane_width_m
            beyond_m = max(0.0, self.road.entry_m(street) - position_m, position_m - self.road.exit_m)
            distances.append(math.hypot(beyond_m, max(0.0, -half_m - left_m, left_m - leftmost_m - half_m)))
        return min(distances)

    def _on(self, street: Street, pose: RoadPose) -> tuple[float, float, float]:
        """Metres along that street and to its left, and the street's direction from the main street's."""
        if street == "main":
            return pose.along_m, pose.left_m, 0
        return pose.left_m + self._corner_m, self._corner_m - pose.along_m, 90

    def _place_on(self, street: Street, pose: RoadPose, margin_m: float, before: Car | None) -> Place | None:
        position_m, left_m, direction_deg = self._on(street, pose)
        width_m, lanes = self.site.lane_width_m, self.road.lanes_of(street)
        lane = min(lanes, key=lambda lane: abs(left_m - lane * width_m))
        is_beside = abs(left_m - lane * width_m) > width_m / 2 + margin_m
        if is_beside or not self.road.entry_m(street) <= position_m < self.road.exit_m:
            return None
        if before and before.street == street and abs(left_m / width_m - before.lane) < _LANE_HELD_WITHIN:
            lane = before.lane
        askew_deg = 0 if pose.heading_deg is None else pose.heading_deg - direction_deg
        return Place(street, lane, position_m, math.cos(math.radians(askew_deg)))

    def _map(self) -> IntersectionMap:
        """Each lane leads straight on to the one with the next id."""
        site, road = self.site, self.road
        lanes: list[Lane] = []
        for arm, street in enumerate(STREETS, 1):
            group, crossed = (site.main_group, 1) if street == "main" else (site.cross_group, road.lanes)
            far_side_m = 2 * _SETBACK_M + crossed * site.lane_width_m
            for lane in road.lanes_of(street):
                way_in, way_out = len(lanes) + 1, len(lanes) + 2
                approach = self._nodes(street, lane, 0.0, road.entry_m(street))
                lanes += [
                    Lane(
                        way_in,
                        approach,
                        ingress=True,
                        connections=(Connection(way_out, group, ("straight",)),),
                        manoeuvres=("straight",),
                        ingress_approach=arm,
                        stop_line=True,
                    ),
                    Lane(
                        way_out,
                        self._nodes(street, lane, far_side_m, road.exit_m),
                        egress=True,
                        egress_approach=arm + len(STREETS),
                    ),
                ]
        return IntersectionMap(
            site.unit_station_id,
            site.intersection_id,
            site.latitude,
            site.longitude,
            tuple(lanes),
            site.lane_width_m,
            speed_limit_mps=road.speed_limit_mps,
        )

    def _nodes(
        self, street: Street, lane: int, from_m: float, to_m: float
    ) -> tuple[tuple[float, float], ...]:
        steps = max(1, math.ceil(abs(to_m - from_m) / _NODE_SPACING_M))
        positions = [from_m + (to_m - from_m) * step / steps for step in range(min(steps + 1, _MOST_NODES))]
        bearing = math.radians(self.site.bearing_deg)
        east, north = math.sin(bearing), math.cos(bearing)
        return tuple(
            (round(along * east - left * north, 2), round(along * north + left * east, 2))
            for along, left in (self.point(street, lane, position_m) for position_m in positions)
        )


layout_of = cache(Layout)
