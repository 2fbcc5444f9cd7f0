"""Ghosts: copies of a neighbour's vehicles near a border, so that drivers here react to them.

A leader has just passed a border, and those who come after it keep their distance. A follower is about to
pass one. Drivers beyond it wait for the follower before they depart, change lanes or cross its path.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Final

import libsumo
from libsumo import vehicle as sumo

from cotick.library.city.engine import Ghost
from cotick.library.city.fine.fleet import Fleet, Track
from cotick.library.city.fine.layout import state_of
from cotick.library.city.fine.loading import PHANTOM
from cotick.library.city.fine.observing import needs_m, overrun_m, sight_m, stopping_m
from cotick.library.city.plan import Part, Plan
from cotick.library.city.reading.roads import Lane, Movement

# SUMO's speed mode with all checks but that of red lights. Only the neighbour knows what its signals show.
_IGNORING_SIGNALS: Final = 0b01111
_GIVING_WAY: Final = "gso"  # of a signal's states
_LEADING_M: Final = 25.0  # beyond a border; further on, a vehicle hardly slows the next one before it


def yielding_to(major: Movement, plan: Plan) -> list[Movement]:
    """Without those that a signal keeps apart from it."""
    minors = [plan.roads.movements[number] for number in major.overrules]
    if not (program := plan.programs.get(major.signal)) or major.signal in plan.files.sumo_signals:
        return minors
    states = [state for state in program.states if state[major.link] != "r"]
    return [
        one for one in minors if not one.signal or any(state[one.link] in _GIVING_WAY for state in states)
    ]


class Ghosts:
    """Each is put where its vehicle is, and drives on until it is shown again.

    They are made afresh each time. If SUMO moves one along its lane, its tail goes on blocking the junction.
    """

    def __init__(self, part: Part, fleet: Fleet, role: str) -> None:
        self._plan, self._fleet = part.plan, fleet
        self._names: list[str] = []
        self._new_names = (f"{PHANTOM}:{role}:{serial}" for serial in count())

    def show(self, ghosts: Iterable[Ghost]) -> None:
        """These, and no others."""
        for name in self._names:
            sumo.remove(name)
        self._names = [self._add(ghost) for ghost in ghosts]

    def forget(self, name: str) -> None:
        """One that SUMO no longer has."""
        if name in self._names:
            self._names.remove(name)

    def _add(self, ghost: Ghost) -> str:
        name, vehicle = next(self._new_names), self._plan.vehicles[ghost.vehicle]
        edges = [self._plan.roads.edges[number].id for number in ghost.edges]
        sumo.add(name, self._fleet.route_over(edges), vehicle.type.id)
        sumo.setSpeedFactor(name, vehicle.speed_factor)
        sumo.setSpeedMode(name, _IGNORING_SIGNALS)
        sumo.setLaneChangeMode(name, 0)
        sumo.moveTo(name, ghost.lane, ghost.position_m)
        sumo.setPreviousSpeed(name, ghost.speed_mps, 0)
        if ghost.acceleration_mps2 is not None:
            sumo.setSpeed(name, max(ghost.speed_mps + ghost.acceleration_mps2, 0))
        return name


class Followers(Ghosts):
    """A ghost takes SUMO's time, so there is one only if someone here may have to wait for it."""

    def __init__(self, part: Part, fleet: Fleet) -> None:
        super().__init__(part, fleet, "follower")
        self._minor: dict[tuple[int, ...], set[Movement]] = defaultdict(set)  # by the turn that they yield to
        for lane in part.entries:
            for onto, movement in lane.movements.items():
                self._minor[lane.edge.number, onto.number].update(yielding_to(movement, part.plan))

    def show_needed(self, ghosts: Sequence[Ghost]) -> None:
        waiting = self._fleet.waiting.values() if ghosts else ()
        origins = {track.vehicle.itinerary.legs[track.leg].edge.number for track in waiting}
        self.show(
            ghost
            for ghost in ghosts
            if ghost.edges[1] in origins
            or any(map(self._has_one_near, self._minor.get(ghost.edges[1:], ())))
            or self._may_be_cut_off(ghost)
        )

    def _has_one_near(self, movement: Movement) -> bool:
        """Whether a vehicle is about to make it, or waits within the junction."""
        if any(map(libsumo.lane.getLastStepVehicleNumber, movement.inside)):
            return True
        if movement.signal and state_of(movement) not in _GIVING_WAY:
            return False
        for name in reversed(libsumo.lane.getLastStepVehicleIDs(movement.lane.id)):
            if track := self._fleet.driving.get(name):
                line_m = movement.lane.length_m - sumo.getLanePosition(name)
                if line_m > sight_m(track.vehicle.type, speed_mps := sumo.getSpeed(name)):
                    break
                if track.vehicle.itinerary.legs[track.leg].onto is movement.onto:
                    return True
                if not speed_mps:
                    break
        return False

    def _may_be_cut_off(self, ghost: Ghost) -> bool:
        """Whether a driver near the border could change onto the lane that it is about to enter."""
        roads = self._plan.roads
        onto = roads.edges[ghost.edges[1]]
        if movement := roads.inside.get(ghost.lane):
            border_m = movement.length_m - movement.inside[ghost.lane]
        else:
            movement = roads.lane_by_id[ghost.lane].movements[onto]
            border_m = movement.lane.length_m + movement.length_m
        kind = self._plan.vehicles[ghost.vehicle].type
        reach_m = ghost.position_m + sight_m(kind, ghost.speed_mps) - border_m
        beside = [lane for lane in onto.lanes if movement.targets != [lane]] if reach_m > 0 else []
        hindmost = (name for lane in beside for name in libsumo.lane.getLastStepVehicleIDs(lane.id)[:1])
        return any(sumo.getLanePosition(name) - kind.length_m < reach_m for name in hindmost)


class Leaders:
    """The last vehicle to cross onto a lane drives on here, until the neighbour tells where it is.

    Queues never tell, so it then leads for a short way. Without a leader, a border would carry more traffic
    than the same street does in one SUMO.
    """

    def __init__(self, part: Part, fleet: Fleet) -> None:
        self._plan, self._fleet = part.plan, fleet
        self._ghosts = Ghosts(part, fleet, "leader")
        self._told: dict[Lane, Ghost] = {}
        self._unshown_m: dict[int, float] = {}  # by lane, the back of a leader that has no ghost
        self._crossed: dict[Lane, Track] = {}

    def add(self, track: Track, lane: int) -> None:
        self._remove(onto := self._plan.roads.lanes[lane])
        self._crossed[onto] = track
        sumo.setLaneChangeMode(track.name, 0)

    def show(self, ghosts: Iterable[Ghost], time_s: float) -> None:
        were_on = {ghost.vehicle: lane for lane, ghost in self._told.items()}
        were_on |= {track.vehicle.number: lane for lane, track in self._crossed.items()}
        self._told, self._unshown_m = {}, {}
        for told in ghosts:
            ghost = told._replace(position_m=told.position_m + told.speed_mps * (time_s - told.time_s))
            lane = self._plan.roads.lane_by_id[ghost.lane]
            if not self._fits(ghost, lane, is_new=were_on.get(ghost.vehicle) is not lane):
                self._unshown_m[lane.number] = self._back_m(ghost)
                continue
            self._told[lane] = ghost
            for onto, track in list(self._crossed.items()):
                is_passed = onto is lane and not self._is_behind(track.name, ghost)
                if is_passed or track.vehicle.number == ghost.vehicle:
                    self._remove(onto)
        self._ghosts.show(self._told.values())

    def forget(self, name: str) -> None:
        """One that SUMO no longer has."""
        if name.startswith(PHANTOM):
            self._ghosts.forget(name)
        else:
            self._crossed = {lane: track for lane, track in self._crossed.items() if track.name != name}

    def clear(self) -> None:
        self.show((), 0)
        for lane in list(self._crossed):
            self._remove(lane)

    def rooms_ahead(self, rooms: Mapping[int, float]) -> dict[int, float]:
        """The rooms without the leaders. One that crossed goes if it is far off or not its queue's last."""
        ahead = dict(rooms)
        for lane, track in list(self._crossed.items()):
            name, room_m = track.name, rooms.get(lane.number, math.inf) + track.vehicle.type.space_m
            is_near = sumo.getLaneID(name) == lane.id and sumo.getLanePosition(name) <= _LEADING_M
            if not is_near or (lane not in self._told and needs_m(name) > room_m):
                self._remove(lane)
            elif lane.number in rooms:
                ahead[lane.number] = room_m
        for lane, ghost in self._told.items():
            if lane.number in rooms:
                space_m = self._plan.vehicles[ghost.vehicle].type.space_m
                ahead[lane.number] = max(ahead[lane.number], self._back_m(ghost)) + space_m
        for number, back_m in self._unshown_m.items():
            ahead[number] = min(ahead.get(number, back_m), back_m)
        return ahead

    def _fits(self, ghost: Ghost, lane: Lane, *, is_new: bool) -> bool:
        """A switch or a teleport may have put a new one where drivers here could not stop for it."""
        braking_mps2 = self._plan.vehicles[ghost.vehicle].type.deceleration_mps2
        if (room_m := self._back_m(ghost)) >= 0:  # else it may be on top of one that stands in the junction
            room_m += stopping_m(ghost.speed_mps, braking_mps2)
        if ghost.position_m > lane.length_m or (is_new and overrun_m(lane) > room_m):
            return False
        # Until the second is over, those that have crossed are still this district's.
        names = libsumo.lane.getLastStepVehicleIDs(lane.id)
        return all(self._is_behind(name, ghost) for name in names if name in self._fleet.driving)

    def _is_behind(self, name: str, ghost: Ghost) -> bool:
        return float(sumo.getLanePosition(name)) < self._back_m(ghost)

    def _back_m(self, ghost: Ghost) -> float:
        return ghost.position_m - self._plan.vehicles[ghost.vehicle].type.length_m

    def _remove(self, lane: Lane) -> None:
        if track := self._crossed.pop(lane, None):
            sumo.remove(track.name)
