"""The lab's picture: signals, real road users, and the stations that they hear."""

import math
from collections.abc import Iterator
from typing import Final

from cotick.library.city.lab.site import Site
from cotick.library.city.lab.state import LabState
from cotick.library.city.lab.stations import address_of
from cotick.library.city.reading.roads import Roads
from cotick.scene import Box, Circle, Focus, Label, Legend, Line, Point, Shape, Tint

_REAL, _MESSAGE, _EQUIPPED, _UNIT, _DARK = "#ff00aa", "#17a2b8", "#ff8c00", "#333c48", "#8a929c"
_GREEN, _AMBER, _RED = "#1faa4b", "#f5b800", "#e02b20"
_COLOURS: Final = {
    **dict.fromkeys(("green", "permissive_green"), _GREEN),
    **dict.fromkeys(("amber", "permissive_amber", "red_amber", "caution"), _AMBER),
    **dict.fromkeys(("red", "stop_then_proceed"), _RED),
}
_ARROW_M: Final = 5.0
_MOST_RAYS: Final = 12  # from the nearest vehicles to a real one
_MOST_FOCUS_M: Final = 65.0


def unit_name(signal: str) -> str:
    return address_of(f"unit:{signal}")


def signal_heads(site: Site, roads: Roads, radius_m: float) -> Iterator[Shape]:
    """A short line from each stop line in each direction, which `moving` gives its group's colour."""
    by_signal = {one.signal: (number, one) for number, one in site.intersections.items()}
    for movement in roads.movements:
        if movement.signal in by_signal:
            number, intersection = by_signal[movement.signal]
            (x, y), (to_x, to_y) = movement.lane.shape[-1], movement.targets[0].shape[0]
            share = min(_ARROW_M / max(math.dist((x, y), (to_x, to_y)), 0.1), 1.0)
            tip = x + (to_x - x) * share, y + (to_y - y) * share
            yield Line([(x, y), tip], 1.4, _DARK, _head(number, intersection.groups.group_of(movement.link)))
    for intersection in site.intersections.values():
        yield Circle(_mast(intersection.centre), 2.0, _UNIT, unit_name(intersection.signal))
    if centres := [one.centre for one in site.intersections.values()]:
        (xs, ys), margin_m = zip(*centres, strict=True), min(radius_m, _MOST_FOCUS_M)
        yield Focus((min(xs) - margin_m, min(ys) - margin_m), (max(xs) + margin_m, max(ys) + margin_m))
    yield Legend(_REAL, "real road user")
    yield Legend(_MESSAGE, "V2X messages")
    yield Legend(_EQUIPPED, "runs an application")


def moving(site: Site, state: LabState, radius_m: float) -> Iterator[Shape]:
    for lights in state.signals:
        for group_id, shown in lights.groups:
            yield Tint(_head(lights.intersection_id, group_id), _COLOURS.get(shown or "", _DARK))
        x, y = _mast(site.intersections[lights.intersection_id].centre)
        text = "real controller" if lights.is_controlled else "MAP, SPaT"
        yield Label((x + 14, y + 7), text, _REAL if lights.is_controlled else _UNIT)
    for user in state.real_users:
        senders = sorted((math.dist(one.point, user.point), one.point) for one in state.transmitters)[
            :_MOST_RAYS
        ]
        masts = [_mast(one.centre) for one in site.intersections.values()]
        for point in (*(point for _, point in senders), *masts):
            if math.dist(point, user.point) <= radius_m:
                yield Line([point, user.point], 0.0, _MESSAGE, dashed=True)
    for one in state.transmitters:
        if one.is_equipped:
            yield Circle(one.point, 1.3, _EQUIPPED, one.name)
    for user in state.real_users:
        (x, y), angle = user.point, math.radians(user.bearing_deg or 0.0)
        if user.kind == "pedestrian":
            yield Circle((x, y), 1.0, _REAL, address_of(user.name))
        else:
            centre = x - math.sin(angle) * user.length_m / 2, y - math.cos(angle) * user.length_m / 2
            size_m = user.length_m, user.width_m + 0.6
            yield Box(centre, *size_m, 90 - (user.bearing_deg or 0.0), _REAL, address_of(user.name))
        yield Label((x - 6, y - 9), user.name, _REAL, f"label of {user.name}")


def _head(intersection_id: int, group_id: int) -> str:
    return f"intersection {intersection_id}, group {group_id}"


def _mast(centre: Point) -> Point:
    return centre[0] + 14, centre[1] + 14
