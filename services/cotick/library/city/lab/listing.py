"""A city's traffic lights as a lab would announce them, for whoever sets up a real unit."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, starmap
from typing import Final

from cotick.library.city.lab.extract import shortened
from cotick.library.city.lab.settings import Junction, Lab, Origin
from cotick.library.city.lab.site import Intersection, Site, ids_of
from cotick.library.city.reading.files import Files
from cotick.library.v2x import IntersectionMap, RoadFrame

_BEFORE_STOP_LINE_M: Final = 100.0
_LANE_COLUMNS: Final = ("lane", "in SUMO", "before the stop line", "latitude", "longitude", "heading_deg")
_NO_POSITIONS: Final = (
    "the network has no projection; for the lanes' positions, list a scenario whose lab has an origin"
)


class Listing:
    """The lab's own junctions have the ids and groups that it gives them."""

    def __init__(self, files: Files, lab: Lab) -> None:
        self._files, self._lab = files, lab
        self._own = {
            one.id: one for one in (Junction(it) if isinstance(it, str) else it for it in lab.junctions)
        }
        self._is_placed = bool(lab.origin or files.roads.projection)

    def overview(self) -> list[str]:
        usual_ids = ids_of(self._files)
        # The lab may have given the usual id of one junction to another, so the two kinds are built apart.
        found = self._intersections(*self._own), self._intersections(*(usual_ids.keys() - self._own.keys()))
        rows: list[tuple[str, ...]] = [
            ("junction", "intersection", "groups", "lanes", "latitude", "longitude", "")
        ]
        for one in sorted((*found[0], *found[1]), key=lambda one: one.signal):
            numbers = one.map.intersection_id, len(one.groups.members), len(one.map.lanes)
            place = (
                f"{part:.7f}" if self._is_placed else "-" for part in (one.map.latitude, one.map.longitude)
            )
            rows.append((one.signal, *map(str, numbers), *place, "in the lab" * (one.signal in self._own)))
        return _aligned(rows) if usual_ids else ["the city has no running traffic lights"]

    def details(self, signal: str) -> list[str]:
        [one] = self._intersections(signal)
        rows: list[tuple[str, ...]] = [
            ("group", "links", "lanes of the MAP", "from", "manoeuvres", "never with", "gives way with")
        ]
        rules = one.groups.rules(self._files.programs[signal].states)
        for group_id, links in one.groups.members.items():
            ways = [
                (lane, to) for lane in one.map.lanes for to in lane.connections if to.signal_group == group_id
            ]
            cells = (
                links,
                [lane.lane_id for lane, _ in ways],
                [(lane.name or "").rpartition("_")[0] for lane, _ in ways],
                [manoeuvre for _, to in ways for manoeuvre in to.manoeuvres or ("crossing",)],
                *([sum(pair) - group_id for pair in pairs if group_id in pair] for pairs in rules),
            )
            rows.append((str(group_id), *(",".join(map(str, dict.fromkeys(cell))) or "-" for cell in cells)))
        return [
            f"junction {signal} is intersection {one.map.intersection_id}, and station {one.map.station_id}",
            *_aligned(rows),
            "detectors: " + ", ".join(detector.name for detector in one.detectors),
            "",
            *(_aligned([_LANE_COLUMNS, *_lane_positions(one.map)]) if self._is_placed else [_NO_POSITIONS]),
        ]

    def map_of(self, signal: str) -> IntersectionMap:
        [one] = Site(self._files, (self._own.get(signal, signal),), self._lab.origin).intersections.values()
        return one.map

    def _intersections(self, *signals: str) -> Iterator[Intersection]:
        origin = self._lab.origin if self._is_placed else Origin(0.0, 0.0)
        junctions = tuple(self._own.get(signal, signal) for signal in signals)
        return iter(Site(self._files, junctions, origin).intersections.values())


def _lane_positions(value: IntersectionMap) -> Iterator[tuple[str, ...]]:
    """Each ingress lane at its stop line, and some way before it, in the terms of an emulator."""
    frame = RoadFrame(value.latitude or 0.0, value.longitude or 0.0, 90)
    for lane in value.lanes:
        for before_m in (0.0, _BEFORE_STOP_LINE_M) if lane.stop_line else ():
            line = shortened(lane.nodes, before_m or 1.0)  # from the stop line outwards
            (ahead_x, ahead_y), (x, y) = line[-2:] if before_m else line[:2]
            direction_deg = math.degrees(math.atan2(ahead_y - y, ahead_x - x))
            latitude, longitude, heading_deg = frame.to_earth(*line[-1 if before_m else 0], direction_deg)
            distance_m = sum(starmap(math.dist, pairwise(line))) if before_m else 0.0
            pose = f"{latitude:.7f}", f"{longitude:.7f}", f"{round(heading_deg or 0.0, 1) % 360:.1f}"
            yield str(lane.lane_id), lane.name or "", f"{distance_m:.0f} m", *pose


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
