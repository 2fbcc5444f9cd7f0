"""SUMO's side of a border: vehicles come in when there is room, and a neighbour's queue stands in the way."""

import math
from collections.abc import Iterator, Mapping
from itertools import chain, count
from typing import Final

import libsumo
from libsumo import vehicle as sumo

from cotick.library.city.engine import HORIZON_M, Place
from cotick.library.city.fine.fleet import Fleet, Track
from cotick.library.city.fine.layout import fitted
from cotick.library.city.fine.loading import PHANTOM, PHANTOM_LENGTH_M
from cotick.library.city.fine.observing import STANDING_MPS
from cotick.library.city.plan import Part
from cotick.library.city.reading.roads import Lane

_APPROACH_M: Final = HORIZON_M + 15.0  # so that more than two who wait to come in count, on any lane
_LEADING_M: Final = 25.0  # beyond a border; further on, a vehicle hardly slows the next one before it
_SIGHT_M: Final = 40.0  # nobody further from a border needs to brake for it yet


class Entries:
    """Nothing drives up behind a lane that comes from a border, so a vehicle can wait before it."""

    def __init__(self, part: Part, fleet: Fleet) -> None:
        self._waiting: dict[int, list[Place]] = {}  # by lane
        self._part, self._fleet = part, fleet

    def add(self, place: Place) -> None:
        self._waiting.setdefault(place.lane, []).append(place)

    def places(self) -> Iterator[Place]:
        return chain.from_iterable(self._waiting.values())

    def admit(self) -> Iterator[tuple[Track, Place]]:
        for number, waiting in list(self._waiting.items()):
            ahead = self._hindmost(self._part.plan.roads.lanes[number])
            while waiting and (place := fitted(waiting[0], self._part, ahead)).position_m >= 0:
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

    def rooms(self) -> tuple[tuple[int, int], ...]:
        vehicles, rooms = self._part.plan.vehicles, []
        for lane in self._part.entries:
            room_m = min(self._room_m(lane), _APPROACH_M)
            for place in self._waiting.get(lane.number, ()):
                room_m -= vehicles[place.vehicle].type.space_m
            if room_m <= HORIZON_M - 1:
                rooms.append((lane.number, math.ceil(room_m)))
        return tuple(rooms)

    def _room_m(self, lane: Lane) -> float:
        """What is left when the moving vehicles have closed up to the last that stands."""
        moving_m = 0.0
        for name in libsumo.lane.getLastStepVehicleIDs(lane.id):  # the hindmost comes first
            if name not in self._fleet.driving:  # a real road user, whom the neighbour sees for itself
                continue
            kind = self._fleet.driving[name].vehicle.type
            if sumo.getSpeed(name) < STANDING_MPS:
                return float(sumo.getLanePosition(name)) - kind.length_m - moving_m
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


class Leaders:
    """The last vehicle to have crossed onto each lane drives on for a while, as a copy.

    Without it the next one would have no leader, and the junction would be free before its tail has left.
    A border would then carry more traffic than the same street does in one SUMO.
    """

    def __init__(self, part: Part) -> None:
        self._lanes = part.plan.roads.lanes
        self._by_lane: dict[int, Track] = {}

    def add(self, track: Track, lane: int) -> None:
        self._remove(lane)
        self._by_lane[lane] = track
        sumo.setLaneChangeMode(track.name, 0)

    def forget(self, name: str) -> None:
        """One that has arrived."""
        self._by_lane = {lane: track for lane, track in self._by_lane.items() if track.name != name}

    def clear(self) -> None:
        for lane in list(self._by_lane):
            self._remove(lane)

    def rooms_ahead(self, rooms: Mapping[int, float]) -> dict[int, float]:
        """The rooms without the copies. One is removed if it is far off, or no longer its queue's last."""
        ahead = dict(rooms)
        for lane, track in list(self._by_lane.items()):
            name, room_m = track.name, rooms.get(lane, math.inf) + track.vehicle.type.space_m
            if sumo.getLaneID(name) != self._lanes[lane].id or sumo.getLanePosition(name) > _LEADING_M:
                self._remove(lane)
            elif lane in rooms:
                if _needs_m(name) <= room_m:
                    ahead[lane] = room_m
                else:
                    self._remove(lane)
        return ahead

    def _remove(self, lane: int) -> None:
        if track := self._by_lane.pop(lane, None):
            sumo.remove(track.name)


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

    def show(self, rooms: Mapping[int, float]) -> None:
        for number in [number for number in self._at_m if number not in rooms]:
            del self._at_m[number]
            sumo.remove(self._names.pop(number))
        for number, room_m in rooms.items():
            lane, was_m = self._lanes[number], self._at_m.get(number)
            at_m = max(room_m, 0.0)
            if was_m is None or at_m < was_m:
                at_m = min(max(at_m, _overrun_m(lane)), math.inf if was_m is None else was_m)
            if at_m == was_m or at_m > lane.length_m - 1:
                continue
            if was_m is None:
                self._names[number] = f"{PHANTOM}:{next(self._serials)}"
                sumo.add(self._names[number], f"{PHANTOM}:{lane.edge.number}", PHANTOM)
            sumo.moveTo(name := self._names[number], lane.id, at_m + PHANTOM_LENGTH_M)
            if was_m is None:
                sumo.setSpeed(name, 0)
                sumo.setLaneChangeMode(name, 0)
            self._at_m[number] = at_m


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


def _needs_m(name: str) -> float:
    """How far along its lane a vehicle needs, to stop and keep its gap. SUMO's drivers react at once."""
    stopping_m = sumo.getSpeed(name) ** 2 / (2 * sumo.getDecel(name))
    return float(sumo.getLanePosition(name) + stopping_m + sumo.getMinGap(name))


def _overrun_m(lane: Lane, behind_m: float = 0.0) -> float:
    """How far onto the border's lane those who approach this lane need, to stop and keep their gap."""
    needs_m = [0.0]
    for movement in lane.feeders:
        line_m = behind_m + movement.length_m
        starts_m = {name: line_m - start_m for name, start_m in movement.inside.items()}
        starts_m[movement.lane.id] = line_m + movement.lane.length_m
        for lane_id, start_m in starts_m.items():
            needs_m += [_needs_m(name) - start_m for name in libsumo.lane.getLastStepVehicleIDs(lane_id)[-2:]]
        if starts_m[movement.lane.id] < _SIGHT_M:
            needs_m.append(_overrun_m(movement.lane, starts_m[movement.lane.id] + 1))
    return max(needs_m)
