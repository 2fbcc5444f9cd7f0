"""SUMO's side of a border: vehicles come in when there is room, and a neighbour's queue stands in the way."""

import math
from collections.abc import Container, Iterator, Mapping
from itertools import chain, count
from typing import Final

import libsumo
from libsumo import vehicle as sumo

from cotick.library.city.engine import HORIZON_M, Place
from cotick.library.city.fine.fleet import DIGITS, Fleet, Track
from cotick.library.city.fine.layout import driven_in, fitted
from cotick.library.city.fine.loading import PHANTOM, PHANTOM_LENGTH_M
from cotick.library.city.fine.observing import STANDING_MPS, overrun_m
from cotick.library.city.plan import Part
from cotick.library.city.reading.roads import Lane

_APPROACH_M: Final = HORIZON_M + 15.0  # so that more than two who wait to come in count, on any lane


class Entries:
    """Nothing drives up behind a lane that comes from a border, so a vehicle can wait before it."""

    def __init__(self, part: Part, fleet: Fleet) -> None:
        self._waiting: dict[int, list[Place]] = {}  # by lane
        self._part, self._fleet = part, fleet

    def add(self, place: Place) -> None:
        self._waiting.setdefault(place.lane, []).append(place)

    def places(self) -> Iterator[Place]:
        return chain.from_iterable(self._waiting.values())

    def admit(self, in_sumo: Container[int]) -> Iterator[tuple[Track, Place]]:
        for number, waiting in list(self._waiting.items()):
            ahead = self._hindmost(self._part.plan.roads.lanes[number])
            fit = driven_in if self._part.entries_from.get(number) in in_sumo else fitted
            while waiting and (place := fit(waiting[0], self._part, ahead)).position_m >= 0:
                del waiting[0]
                yield self._fleet.put(place), place
                ahead = place
            # Those that are still crossing the junction come nearer.
            waiting[:] = [
                place._replace(position_m=min(place.position_m, 0) + max(place.speed_mps, 1))
                for place in waiting
            ]
            if not waiting:
                del self._waiting[number]

    def is_blocked(self, lane: int) -> bool:
        return lane in self._waiting

    def rooms(self, in_sumo: Container[int]) -> tuple[tuple[int, float], ...]:
        vehicles, rooms = self._part.plan.vehicles, []
        for lane in self._part.entries:
            room_m = min(self._room_m(lane), _APPROACH_M)
            if self.is_blocked(lane.number) and self._part.entries_from[lane.number] in in_sumo:
                room_m = min(room_m, 0.0)  # else the next would drive into the one that waits
            for place in self._waiting.get(lane.number, ()):
                room_m -= vehicles[place.vehicle].type.space_m
            if room_m <= HORIZON_M - 1:
                rooms.append((lane.number, round(room_m, DIGITS)))
        return tuple(rooms)

    def _room_m(self, lane: Lane) -> float:
        """What is left when the moving vehicles have closed up to the last that stands."""
        moving_m = 0.0
        for name in libsumo.lane.getLastStepVehicleIDs(lane.id):  # the hindmost comes first
            if name not in self._fleet.driving:  # a ghost or a real road user; the neighbour sees those
                continue
            kind = self._fleet.driving[name].vehicle.type
            room_m: float = sumo.getLanePosition(name) - kind.length_m - moving_m
            # Those further ahead can only leave more room.
            if room_m >= _APPROACH_M or sumo.getSpeed(name) < STANDING_MPS:
                return room_m
            moving_m += kind.space_m
        return lane.length_m - moving_m

    def _hindmost(self, lane: Lane) -> Place | None:
        for name in libsumo.lane.getLastStepVehicleIDs(lane.id):
            motion = sumo.getLanePosition(name), sumo.getSpeed(name)
            if track := self._fleet.driving.get(name):
                return Place(track.vehicle.number, 0, 0, lane.number, *motion)
            # A real road user is given as the first vehicle, with its back where its own is.
            longer_m = self._part.plan.vehicles[0].type.length_m - sumo.getLength(name)
            return Place(0, 0, 0, lane.number, motion[0] + longer_m, motion[1])
        return None


class Phantoms:
    """A tiny vehicle stands for the end of each queue beyond the border.

    It is never put where an approaching vehicle could not stop for it. Who gets through for that
    reason waits at the neighbour's entry, and is counted in its next report.
    """

    def __init__(self, part: Part) -> None:
        self._lanes = part.plan.roads.lanes
        self._at_m: dict[int, float] = {}
        self._names: dict[int, str] = {}
        self._serials = count()
        for edge in dict.fromkeys(lane.edge for lane in part.exits.values()):
            libsumo.route.add(f"{PHANTOM}:{edge.number}", [edge.id])

    def forget(self, name: str) -> None:
        """One that SUMO no longer has."""
        for number in [number for number, other in self._names.items() if other == name]:
            del self._at_m[number], self._names[number]

    def show(self, rooms: Mapping[int, float]) -> None:
        rooms = {
            number: room_m for number, room_m in rooms.items() if room_m <= self._lanes[number].length_m - 1
        }
        for number in [number for number in self._at_m if number not in rooms]:
            del self._at_m[number]
            sumo.remove(self._names.pop(number))
        for number, room_m in rooms.items():
            lane, was_m = self._lanes[number], self._at_m.get(number)
            at_m = max(room_m, 0.0)
            if was_m is None or at_m < was_m:
                at_m = min(max(at_m, overrun_m(lane)), math.inf if was_m is None else was_m)
            if at_m == was_m or at_m > lane.length_m - 1:
                continue
            # SUMO keeps the order of a lane's vehicles when one is moved along it, even past another.
            if self._names.get(number) in libsumo.lane.getLastStepVehicleIDs(lane.id)[-1:]:
                sumo.moveTo(self._names[number], lane.id, at_m + PHANTOM_LENGTH_M)
            else:
                self._put(lane, at_m)
            self._at_m[number] = at_m

    def _put(self, lane: Lane, at_m: float) -> None:
        if lane.number in self._names:
            sumo.remove(self._names[lane.number])
        name = self._names[lane.number] = f"{PHANTOM}:{next(self._serials)}"
        sumo.add(name, f"{PHANTOM}:{lane.edge.number}", PHANTOM)
        sumo.moveTo(name, lane.id, at_m + PHANTOM_LENGTH_M)
        sumo.setSpeed(name, 0)
        sumo.setLaneChangeMode(name, 0)


def beside_queue(place: Place, part: Part, rooms: Mapping[int, float]) -> Place:
    """One that has changed lanes ahead of a phantom, where the queue really stands, goes back beside it."""
    if rooms.get(place.lane, math.inf) >= place.position_m:
        return place
    own, vehicle_class = part.exits[place.lane], part.plan.vehicles[place.vehicle].type.vehicle_class
    free = [
        lane
        for lane in own.edge.lanes
        if vehicle_class in lane.classes and rooms.get(lane.number, math.inf) >= place.position_m
    ]
    nearest = min(free, key=lambda lane: abs(lane.index - own.index), default=own)
    return place._replace(lane=nearest.number)
