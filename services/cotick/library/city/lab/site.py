"""What never changes about a lab: its place on Earth, its streets and its intersections."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import fmean
from typing import Final

from cotick import InputError
from cotick.errors import suggestion
from cotick.library.city.lab.exchange import Detector
from cotick.library.city.lab.extract import NetworkExtract
from cotick.library.city.lab.groups import Groups
from cotick.library.city.lab.lines import Lines
from cotick.library.city.lab.maps import MapLanes
from cotick.library.city.lab.projection import Projection
from cotick.library.city.lab.settings import Junction, Lab, Origin
from cotick.library.city.reading.files import Files
from cotick.library.city.reading.roads import Lane
from cotick.library.city.reading.understood import DETECTORS
from cotick.library.v2x import IntersectionMap, Passage, RoadFrame
from cotick.library.v2x.geography import turn_deg
from cotick.scene import Point

_STOP_LINE_LOOP_M: Final = 10.0
_EDGE_WITHIN_M: Final = 10.0
_METRES_A_DEGREE: Final = 0.05  # in the choice of an edge, a wrong heading counts as so much distance


@dataclass(frozen=True)
class Intersection:
    signal: str  # SUMO's id
    centre: Point
    groups: Groups
    map: IntersectionMap
    passages: Mapping[int, Passage]  # by link
    detectors: tuple[Detector, ...]


class Site:
    def __init__(self, files: Files, junctions: tuple[str | Junction, ...], origin: Origin | None) -> None:
        self._files, self.projection = files, Projection(files.roads, origin)
        chosen, usual_ids = (
            [Junction(one) if isinstance(one, str) else one for one in junctions],
            ids_of(files),
        )
        for junction in chosen:
            if junction.id not in usual_ids:
                hint = suggestion(junction.id, usual_ids)
                raise InputError(f"the city has no running traffic light {junction.id!r:.80}; {hint}")
        extract = NetworkExtract(files, [junction.id for junction in chosen]) if chosen else None
        self.intersections: dict[int, Intersection] = {}  # by their ids in V2X messages
        for junction in chosen:
            number = usual_ids[junction.id] if junction.intersection_id is None else junction.intersection_id
            for other_number, other in self.intersections.items():
                if other.signal == junction.id:
                    raise InputError(f"the lab lists junction {junction.id!r} twice")
                if other_number == number:
                    raise InputError(
                        f"junctions {other.signal!r} and {junction.id!r} are both intersection {number}"
                    )
            assert extract
            self.intersections[number] = self._intersection(extract, junction, number)

    @cached_property
    def lanes(self) -> Lines:
        """By lane number."""
        return Lines(lane.shape for lane in self._files.roads.lanes)

    def edges_near(self, point: Point, radius_m: float) -> set[int]:
        return {self._files.roads.lanes[number].edge.number for number in self.lanes.within(point, radius_m)}

    def edge_at(
        self, latitude: float | None, longitude: float | None, heading_deg: float | None
    ) -> str | None:
        if latitude is None or longitude is None:
            return None
        feet = self.lanes.near(self.projection.point(latitude, longitude), _EDGE_WITHIN_M)
        if feet and heading_deg is not None:
            bearing_deg = self.projection.bearing_deg(latitude, longitude, heading_deg)
            feet.sort(
                key=lambda foot: foot.distance_m + _METRES_A_DEGREE * turn_deg(foot.bearing_deg, bearing_deg)
            )
        return self._files.roads.lanes[feet[0].line].edge.id if feet else None

    def _intersection(self, extract: NetworkExtract, junction: Junction, number: int) -> Intersection:
        files, signal = self._files, junction.id
        links, states = extract.links(signal), files.programs[signal].states
        if junction.groups:
            groups = Groups.as_given(signal, links, len(states[0]), junction.groups)
        else:
            groups = Groups.by_program(signal, links, states)
        xs, ys = zip(*(files.roads.places[name] for name in files.index.signals[signal]), strict=True)
        centre = fmean(xs), fmean(ys)
        latitude, longitude = (round(degrees, 7) for degrees in self.projection.position(*centre))
        drawn = MapLanes(extract, signal, groups, self.projection, RoadFrame(latitude, longitude, 90))
        value = IntersectionMap(
            *(junction.unit_station_id(number), number, latitude, longitude, drawn.lanes),
            lane_width_m=drawn.lanes[0].width_m,
            speed_limit_mps=max(lane.speed_limit_mps or 0.0 for lane in drawn.lanes),
            name=signal,
        )
        return Intersection(
            signal, centre, groups, value, drawn.passages, tuple(self._detectors(extract, value))
        )

    def _detectors(self, extract: NetworkExtract, value: IntersectionMap) -> Iterator[Detector]:
        """A loop before each stop line, and the city's own detectors on the ingress lanes."""
        lanes: dict[str, Lane] = {}
        for drawn in value.lanes:
            if drawn.stop_line and drawn.name:
                lane, *_ = upstream = extract.ingress_lanes(drawn.name)
                lanes |= {one.id: one for one in upstream}
                ends_m = lane.length_m - _STOP_LINE_LOOP_M, lane.length_m
                yield Detector(value.intersection_id, f"lane {drawn.lane_id}", lane.id, *ends_m)
        for element in self._files.definitions:
            if element.tag in DETECTORS and (on := lanes.get(element.get("lane"))):
                if (from_m := element.number("pos", 0)) < 0:
                    from_m += on.length_m
                from_m = min(from_m, on.length_m - 1)
                if (to_m := element.number("endPos", from_m + element.number("length", 0))) < 0:
                    to_m += on.length_m
                yield Detector(value.intersection_id, element["id"], on.id, from_m, to_m)


def ids_of(files: Files) -> dict[str, int]:
    """Each traffic light's id in V2X messages: its own if all are small numbers, and else its rank from 1."""
    signals = sorted(files.programs.keys() & files.index.signals.keys())
    if all(re.fullmatch("0|[1-9][0-9]{0,4}", signal) and int(signal) < 2**16 for signal in signals):
        return {signal: int(signal) for signal in signals}
    return {signal: rank for rank, signal in enumerate(signals, 1)}


def site_of(files: Files, lab: Lab) -> Site:
    return _site(files, lab.junctions, lab.origin)


_site = lru_cache(maxsize=2)(Site)
