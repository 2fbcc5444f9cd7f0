"""A junction's MAP, from the network."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Final

from cotick import InputError
from cotick.library.city.lab.extract import (
    EGRESS_M,
    NetworkExtract,
    crosses,
    outward_deg,
    shortened,
    starts_at_stop_line,
)
from cotick.library.city.lab.groups import Groups
from cotick.library.city.lab.projection import Projection
from cotick.library.v2x import Connection, Lane, LaneUse, LaneUser, Manoeuvre, Passage, RoadFrame
from cotick.library.v2x.geography import turn_deg
from cotick.scene import Point

_MANOEUVRES: Final[dict[str, Manoeuvre]] = {"s": "straight", "l": "left", "r": "right", "t": "u_turn"}
_USERS: Final[dict[str, LaneUser]] = {
    "passenger": "car",
    "bus": "bus",
    "taxi": "taxi",
    "pedestrian": "pedestrian",
    "bicycle": "cyclist",
    "tram": "tram",
}
_USES: Final[dict[LaneUser, LaneUse]] = {
    **dict.fromkeys(("car", "bus", "taxi"), "vehicle"),
    "tram": "tracked",
    "cyclist": "bike",
    "pedestrian": "sidewalk",
}
_ONE_ARM_DEG: Final = 30.0
# What the message has room for
_MOST_NODES: Final = 63
_MOST_APPROACHES: Final = 15
_MOST_IDS: Final = 254


class MapLanes:
    """Ingress lanes are numbered first, then crossings, then egress lanes. Each is named as in SUMO."""

    def __init__(
        self, extract: NetworkExtract, signal: str, groups: Groups, projection: Projection, frame: RoadFrame
    ) -> None:
        """`frame` runs east from the reference point."""
        self._extract, self._groups, self._projection, self._frame = extract, groups, projection, frame
        connections = extract.connections(signal)
        self._driven = [one for one in connections if starts_at_stop_line(one)]
        self._driven = [one for one in self._driven if not one.getTo().getID().startswith(":")]
        self._walked = {one.getToLane(): one for one in connections if crosses(one)}
        ingress = dict.fromkeys(one.getFromLane() for one in self._driven)
        egress = dict.fromkeys(one.getToLane() for one in self._driven)
        if len(ingress) + len(self._walked) + len(egress) > _MOST_IDS:
            raise InputError(f"junction {signal!r} has more lanes than a MAP can have")
        self._ingress_ids = {lane: number for number, lane in enumerate([*ingress, *self._walked], 1)}
        self._egress_ids = {lane: number for number, lane in enumerate(egress, len(self._ingress_ids) + 1)}
        outward = {(lane.getEdge(), True): outward_deg(lane.getShape()[::-1]) for lane in ingress}
        outward |= {(lane.getEdge(), False): outward_deg(lane.getShape()) for lane in egress}
        self._approaches = _arms(outward)
        self.lanes = (
            *map(self._ingress, ingress),
            *map(self._crossing, self._walked),
            *map(self._egress, egress),
        )
        self.passages = {
            one.getTLLinkIndex(): Passage(
                self._ingress_ids[one.getFromLane()], to_lane=self._egress_ids[one.getToLane()]
            )
            for one in self._driven
        }

    def _ingress(self, lane: Any) -> Lane:
        links = tuple(
            Connection(
                self._egress_ids[one.getToLane()],
                self._groups.group_of(one.getTLLinkIndex()),
                (_MANOEUVRES.get(one.getDirection().lower(), "straight"),),
                number if number <= _MOST_IDS else None,
            )
            for number, one in enumerate(self._driven, 1)
            if one.getFromLane() is lane
        )
        return replace(
            self._lane(self._ingress_ids[lane], lane, self._extract.ingress_shape(lane.getID())),
            ingress=True,
            connections=links,
            manoeuvres=tuple(
                one for one in _MANOEUVRES.values() if any(one in to.manoeuvres for to in links)
            ),
            ingress_approach=self._approaches[lane.getEdge(), True],
            stop_line=True,
        )

    def _crossing(self, lane: Any) -> Lane:
        number, group_id = self._ingress_ids[lane], self._groups.group_of(self._walked[lane].getTLLinkIndex())
        return replace(
            self._lane(number, lane, lane.getShape()),
            ingress=True,
            egress=True,
            connections=(Connection(number, group_id),),
            use="crosswalk",
            speed_limit_mps=None,
        )

    def _egress(self, lane: Any) -> Lane:
        plain = self._lane(self._egress_ids[lane], lane, shortened(lane.getShape(), EGRESS_M))
        return replace(plain, egress=True, egress_approach=self._approaches[lane.getEdge(), False])

    def _lane(self, number: int, lane: Any, shape: Sequence[Point]) -> Lane:
        users = tuple(user for name, user in _USERS.items() if lane.allows(name))
        poses = (self._frame.to_road(*self._projection.position(x, y)) for x, y in shape[:_MOST_NODES])
        return Lane(
            number,
            tuple((round(east_m, 2), round(north_m, 2)) for east_m, north_m, _ in poses),
            use=next((use for user, use in _USES.items() if user in users), "tracked"),
            speed_limit_mps=lane.getSpeed(),
            width_m=lane.getWidth(),
            shared_with=users,
            name=lane.getID(),
        )


def _arms(bearings_deg: dict[Any, float]) -> dict[Any, int | None]:
    """Numbers them clockwise from north. Edges that leave in about one direction are one arm."""
    arms: list[float] = []
    numbers: dict[Any, int | None] = {}
    for key, bearing_deg in sorted(bearings_deg.items(), key=lambda pair: (pair[1] + _ONE_ARM_DEG) % 360):
        if not arms or turn_deg(arms[-1], bearing_deg) > _ONE_ARM_DEG:
            arms.append(bearing_deg)
        numbers[key] = len(arms) if len(arms) <= _MOST_APPROACHES else None
    return numbers
