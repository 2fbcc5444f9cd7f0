"""Observes the simulated vehicles, and carries out what their applications command."""

import libsumo
import numpy as np
from libsumo import vehicle as sumo
from numpy.typing import NDArray

from cotick.library.applications import Approach, Drive
from cotick.library.city.lab.exchange import MOTION, Orders, Setup, VehicleInfo
from cotick.library.city.lab.in_sumo.engines import Fleet

_OFF_ROAD = -1e9  # SUMO's position for one that teleports is beyond this


class Vehicles:
    def __init__(self, fleet: Fleet, setup: Setup) -> None:
        self._fleet, self._setup = fleet, setup
        self._lights = {head.signal: head for head in setup.lights}
        self._observed: set[int] = set()
        self._paced: set[str] = set()
        self._avoided: dict[int, set[str]] = {}  # what each has tried to go round

    def steer(self, orders: Orders, *, may_reroute: bool) -> None:
        if not (orders.speeds_mps or orders.lanes or orders.avoided or self._paced):
            return
        if may_reroute:
            self._reroute(orders)
        names = self._names()
        speeds_mps = {names[number]: speed for number, speed in orders.speeds_mps if number in names}
        for name in self._paced.intersection(names.values()).difference(speeds_mps):
            sumo.setSpeed(name, -1)
        for name, speed_mps in speeds_mps.items():
            sumo.setSpeed(name, speed_mps)
        self._paced = set(speeds_mps)
        for number, index in orders.lanes:
            edge = number in names and _edge_of(names[number])
            if edge and 0 <= index < libsumo.edge.getLaneNumber(edge):
                sumo.changeLane(names[number], index, self._setup.step_s)

    def observe(
        self, orders: Orders
    ) -> tuple[NDArray[np.float64], tuple[VehicleInfo, ...], tuple[tuple[int, Drive], ...]]:
        numbers = self._fleet.numbers()
        names = list(numbers)
        points = np.array(list(map(sumo.getPosition, names))).reshape(-1, 2)
        is_near = np.full(len(names), self._setup.has_applications)
        if self._setup.bench_vehicle is not None:
            is_near |= np.array(
                [self._fleet.id_of(name) == self._setup.bench_vehicle for name in names], bool
            )
        moving = [user.point for user in orders.real_users] + ([orders.bench] if orders.bench else [])
        for centre in (*self._setup.centres, *moving):
            is_near |= np.hypot(*(points - centre).T) <= self._setup.radius_m
        rows = np.flatnonzero(is_near & (points[:, 0] > _OFF_ROAD)).tolist()
        near = {numbers[names[row]]: names[row] for row in rows}
        readers = sumo.getAngle, sumo.getSpeed, sumo.getAcceleration, sumo.getSignals
        columns = list(near), *points[rows].T, *(list(map(read, near.values())) for read in readers)
        new_vehicles = tuple(self._info(*pair) for pair in near.items() if pair[0] not in self._observed)
        self._observed = set(near)
        drives = tuple(
            (number, self._drive(near[number]))
            for number in orders.asked
            if number in near and sumo.getLaneID(near[number])
        )
        return np.array(columns, float).reshape(len(MOTION), -1).T.round(3), new_vehicles, drives

    def _names(self) -> dict[int, str]:
        return {number: name for name, number in self._fleet.numbers().items()}

    def _reroute(self, orders: Orders) -> None:
        """A driver who could no longer stop before the junction decides after it."""
        names = self._names()
        self._avoided = {number: edges for number, edges in self._avoided.items() if number in names}
        for number, edge in orders.avoided:
            name = names.get(number)
            if (
                not name
                or edge in self._avoided.get(number, ())
                or not _edge_of(name)
                or sumo.isStopped(name)
            ):
                continue
            left_m = libsumo.lane.getLength(sumo.getLaneID(name)) - sumo.getLanePosition(name)
            if left_m >= sumo.getSpeed(name) ** 2 / sumo.getDecel(name) and edge in self._fleet.route_of(
                name
            ):
                self._avoided.setdefault(number, set()).add(edge)
                self._fleet.avoid(name, self._avoided[number])

    def _info(self, number: int, name: str) -> VehicleInfo:
        kind = sumo.getTypeID(name).partition("@")[0]  # SUMO marks a type that one vehicle has changed
        size_m = sumo.getLength(name), sumo.getWidth(name)
        return VehicleInfo(number, self._fleet.id_of(name), kind, sumo.getVehicleClass(name), *size_m)

    def _drive(self, name: str) -> Drive:
        approach = None
        for signal, link, distance_m, _ in sumo.getNextTLS(name)[:1]:
            if (head := self._lights.get(signal)) and link in head.passages:
                way = head.groups.group_of(link), head.passages[link]
                approach = Approach(head.intersection_id, *way, round(distance_m, 2))
        return Drive(
            *(_edge_of(name), sumo.getLaneIndex(name), round(sumo.getLanePosition(name), 2)),
            *(libsumo.lane.getMaxSpeed(sumo.getLaneID(name)), self._fleet.route_of(name)),
            *(approach, sumo.isStopped(name)),
        )


def _edge_of(name: str) -> str:
    """Empty for a vehicle that is in a junction, is parked, or teleports."""
    edge: str = sumo.getRoadID(name)
    return edge if sumo.getLaneID(name) and not edge.startswith(":") else ""
