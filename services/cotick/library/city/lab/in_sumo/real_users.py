"""Real road users in SUMO.

One who drives along a lane is a vehicle on it, which is put in its place before each step. Anyone else is
an obstacle on each lane that they stand on. Every district whose SUMO has that lane shows them, so a driver
sees them across a border too.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import count
from typing import Final, NamedTuple

import libsumo
from libsumo import vehicle as sumo

from cotick.library.city.fine.loading import PHANTOM
from cotick.library.city.lab.exchange import RealUser
from cotick.library.city.lab.lines import Foot, Lines
from cotick.library.v2x.geography import turn_deg
from cotick.scene import Point

REAL: Final = f"{PHANTOM}:real"  # how their names begin
_MARGINS_M: Final = {"vehicle": 1.5, "cyclist": 0.5, "pedestrian": 0.3}  # so far beside a lane is on it
_SEARCH_M: Final = 8.0
_ASKEW_DEG: Final = 60.0
_METRES_A_DEGREE: Final = 0.05  # in the choice of a lane, a wrong heading counts as so much distance,
_CONTINUITY_M: Final = 0.5  # and the lane that it was on, or that this leads to, as so much nearer
_OBSTACLE_M: Final = 0.5
_PREDICTED_S: Final = (1.0, 2.0)  # drivers stop for someone who is about to walk into their lane
_ROUTE_EDGES: Final = 3


class _Body(NamedTuple):
    foot: Foot
    speed_mps: float
    length_m: float
    direction: str | None  # None for an obstacle


class RealUsers:
    def __init__(self) -> None:
        self.on_road: tuple[str, ...] = ()
        self._names: dict[tuple[str, int | None], str] = {}  # SUMO's, by user, and for an obstacle by lane
        self._last_lanes: dict[str, str] = {}
        self._serials = count()
        self._lanes: list[str] = list(libsumo.lane.getIDList())
        self._lines = Lines(map(libsumo.lane.getShape, self._lanes))

    def place(self, users: Iterable[RealUser]) -> None:
        bodies: dict[tuple[str, int | None], _Body] = {}
        on_road, last_lanes = [], {}
        for user in users:
            if feet := self._under(user.point, user):
                on_road.append(user.name)
            if foot := self._lane_driven(user, feet):
                bodies[user.name, None] = _Body(foot, user.speed_mps, user.length_m, user.direction)
                last_lanes[user.name] = self._lanes[foot.line]
            else:
                for foot in self._lanes_blocked(user):
                    bodies.setdefault((user.name, foot.line), _Body(foot, 0.0, _OBSTACLE_M, None))
        self.on_road, self._last_lanes = tuple(on_road), last_lanes
        for key in [key for key in self._names if key not in bodies]:
            sumo.remove(self._names.pop(key))
        for key, body in bodies.items():
            self._show(key, body)

    def _under(self, point: Point, user: RealUser) -> list[Foot]:
        return [
            foot
            for foot in self._lines.near(point, _SEARCH_M)
            if foot.distance_m <= libsumo.lane.getWidth(self._lanes[foot.line]) / 2 + _MARGINS_M[user.kind]
        ]

    def _is_for_vehicles(self, foot: Foot) -> bool:
        return tuple(libsumo.lane.getAllowed(self._lanes[foot.line])) != ("pedestrian",)

    def _lane_driven(self, user: RealUser, feet: list[Foot]) -> Foot | None:
        def askew_deg(foot: Foot) -> float:
            return 0.0 if user.bearing_deg is None else turn_deg(foot.bearing_deg, user.bearing_deg)

        def misfit_m(foot: Foot) -> float:
            is_likely = self._lanes[foot.line] in likely
            return foot.distance_m + _METRES_A_DEGREE * askew_deg(foot) - _CONTINUITY_M * is_likely

        last = self._last_lanes.get(user.name)
        likely = [last, *(link[4] or link[0] for link in libsumo.lane.getLinks(last))] if last else []
        best = min(filter(self._is_for_vehicles, feet), key=misfit_m, default=None)
        # An overtaking car is nearest to the oncoming lane, and must block that, not its own.
        if user.kind == "pedestrian" or not best or askew_deg(best) > _ASKEW_DEG:
            return None
        return best if best.distance_m - feet[0].distance_m < 2 * _MARGINS_M["vehicle"] - 1 else None

    def _lanes_blocked(self, user: RealUser) -> Iterator[Foot]:
        angle = math.radians(user.bearing_deg or 0.0)

        def under(ahead_m: float) -> Iterator[Foot]:
            point = user.point[0] + ahead_m * math.sin(angle), user.point[1] + ahead_m * math.cos(angle)
            return filter(self._is_for_vehicles, self._under(point, user._replace(kind="pedestrian")))

        yield from under(0.0)
        if user.bearing_deg is not None and user.kind != "pedestrian":
            yield from (
                foot for behind_m in range(1, math.ceil(user.length_m), 2) for foot in under(-behind_m)
            )
        elif user.bearing_deg is not None:
            predicted = (foot for time_s in _PREDICTED_S for foot in under(user.speed_mps * time_s))
            yield from (
                one for one in predicted if (user.name, one.line) in self._names or self._can_stop(one)
            )

    def _can_stop(self, foot: Foot) -> bool:
        """Whether no vehicle of its lane is at this point, or too near to brake for it."""
        for name in libsumo.lane.getLastStepVehicleIDs(self._lanes[foot.line]):
            needs_m = sumo.getSpeed(name) ** 2 / (2 * sumo.getDecel(name)) + sumo.getMinGap(name)
            if (
                math.dist(sumo.getPosition(name), foot.point)
                < max(needs_m, sumo.getLength(name)) + _OBSTACLE_M
            ):
                return False
        return True

    def _show(self, key: tuple[str, int | None], body: _Body) -> None:
        if not (name := self._names.get(key)):
            name = self._names[key] = f"{REAL}:{next(self._serials)}"
            sumo.add(name, self._any_route, PHANTOM)
            sumo.setSpeedMode(name, 0)
            sumo.setLaneChangeMode(name, 0)
        elif body.direction:
            _guess_route(name, body.direction)
        if sumo.getLength(name) != body.length_m:
            sumo.setLength(name, body.length_m)
        edge, _, index = self._lanes[body.foot.line].rpartition("_")
        sumo.setSpeed(name, body.speed_mps)
        sumo.moveToXY(name, edge, int(index), *body.foot.point, body.foot.bearing_deg, 0)

    @cached_property
    def _any_route(self) -> str:
        """SUMO replaces it by the edge to which a vehicle is moved."""
        libsumo.route.add(REAL, [next(edge for edge in libsumo.edge.getIDList() if not edge.startswith(":"))])
        return REAL


def _guess_route(name: str, direction: str) -> None:
    """Others give way only to a vehicle that has a route. It goes as it indicates, and then straight on."""
    lane = sumo.getLaneID(name)
    if not lane or lane.startswith(":"):
        return
    edges = [libsumo.lane.getEdgeID(lane)]
    while len(edges) < _ROUTE_EDGES and (links := libsumo.lane.getLinks(lane)):
        lane = max(links, key=lambda link: (link[6].lower() == direction, link[6] == "s", link[6] != "t"))[0]
        if lane.startswith(":"):
            break
        edges.append(libsumo.lane.getEdgeID(lane))
        direction = "s"
    if tuple(edges) != sumo.getRoute(name)[sumo.getRouteIndex(name) :]:
        sumo.setRoute(name, edges)
