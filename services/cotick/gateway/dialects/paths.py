"""A line of positions as the steps between them, which is how ETSI sends a path history or a zone."""

from collections.abc import Iterable, Iterator
from typing import Final

from cotick.gateway.dialects.asn1 import Notation, Tree
from cotick.gateway.dialects.base import FrameError
from cotick.gateway.dialects.units import DELTA_DEGREES, LATITUDE, LONGITUDE
from cotick.library.v2x import PathPoint, VehicleState

_MOST_POINTS: Final = 40
_LONGEST_INTERVAL: Final = 65_535  # hundredths of a second


def offset(from_degrees: float, to_degrees: float) -> int | None:
    """The difference in tenths of a microdegree, after rounding both. None if it does not fit its field."""
    steps = round(to_degrees * 1e7) - round(from_degrees * 1e7)
    return steps if abs(steps) <= DELTA_DEGREES.highest else None


def moved(degrees: float, steps: int) -> float:
    return (round(degrees * 1e7) + steps) / 1e7


def fix_of(vehicle: VehicleState) -> tuple[float, float] | None:
    latitude = LATITUDE.read(LATITUDE.write(vehicle.latitude))
    longitude = LONGITUDE.read(LONGITUDE.write(vehicle.longitude))
    return None if latitude is None or longitude is None else (latitude, longitude)


def path_steps(vehicle: VehicleState) -> Iterator[tuple[int, int, int | None]]:
    """North, east and hundredths of a second from the point before, as far as those fit their fields."""
    if not (vehicle.path and (fix := fix_of(vehicle))):
        return
    latitude, longitude = fix
    age = 0
    for point in vehicle.path[:_MOST_POINTS]:
        north, east = offset(latitude, point.latitude), offset(longitude, point.longitude)
        if north is None or east is None:
            return
        interval = None
        if point.age_s is not None:
            interval = min(max(round(point.age_s * 100) - age, 1), _LONGEST_INTERVAL)
            age += interval
        yield north, east, interval
        latitude, longitude = point.latitude, point.longitude


def read_line(
    latitude: float, longitude: float, deltas: Iterable[Tree], notation: Notation
) -> Iterator[tuple[float, float]]:
    """The points, up to the first step that is unavailable."""
    for delta in deltas:
        north, east = (
            notation.read_quantity(DELTA_DEGREES, delta[name]) for name in ("deltaLatitude", "deltaLongitude")
        )
        if north is None or east is None:
            return
        latitude, longitude = moved(latitude, round(north * 1e7)), moved(longitude, round(east * 1e7))
        yield latitude, longitude


def write_step(north: int, east: int, notation: Notation) -> Tree:
    return {
        "deltaLatitude": notation.quantity(DELTA_DEGREES, north / 1e7),
        "deltaLongitude": notation.quantity(DELTA_DEGREES, east / 1e7),
    }


def read_path(
    latitude: float, longitude: float, history: list[Tree], notation: Notation
) -> tuple[PathPoint, ...]:
    points, age = [], 0
    places = read_line(latitude, longitude, (point["pathPosition"] for point in history), notation)
    for place, point in zip(places, history, strict=False):
        interval = point.get("pathDeltaTime")
        if interval is not None and type(interval) is not int:
            raise FrameError(f"a pathDeltaTime is {interval!r:.40}, not a whole number")
        age += interval or 0
        points.append(PathPoint(*place, None if interval is None else age / 100))
    return tuple(points)
