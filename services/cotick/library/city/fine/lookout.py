"""Finds the vehicles near a border that the SUMO on the other side needs ghosts of."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Final

import msgspec
from libsumo import lane as sumo_lane
from libsumo import vehicle as sumo

from cotick.library.city.engine import HORIZON_M, Ghost
from cotick.library.city.fine.borders import Entries
from cotick.library.city.fine.fleet import DIGITS, Fleet, Track
from cotick.library.city.fine.ghosts import yielding_to
from cotick.library.city.fine.layout import state_of
from cotick.library.city.fine.observing import sight_m, stopping_m
from cotick.library.city.plan import Part
from cotick.library.city.reading.roads import Lane, Movement
from cotick.library.city.reading.ways import Leg

_HOLDING: Final = "ruyY"  # of a signal's states
_decode: Final = msgspec.json.Decoder(tuple[list[Ghost], list[Ghost]]).decode


class Lookout:
    def __init__(self, part: Part, fleet: Fleet, entries: Entries) -> None:
        self._plan, self._driving, self._is_blocked = part.plan, fleet.driving, entries.is_blocked
        self._entries = [(part.plan.roads.lanes[lane], owner) for lane, owner in part.entries_from.items()]
        # The turns beyond a border that others give way to.
        self._major = {
            (lane.edge, onto)
            for lane in part.exits.values()
            for onto, movement in lane.movements.items()
            if yielding_to(movement, part.plan)
        }
        origins = {vehicle.itinerary.legs[0].edge for vehicle in part.plan.vehicles}
        self._watched = {edge for edge, _ in self._major} | {
            lane.edge for lane in part.exits.values() if lane.edge in origins or lane.index
        }
        self._crossings = [movement for movement in part.movements if movement.onto in self._watched]
        self._approaches = list(dict.fromkeys(movement.lane for movement in self._crossings))

    def report(self, time_s: int, districts: Sequence[int]) -> str:
        """As JSON, which the processes between two districts pass on at little cost."""
        if not districts:
            return ""
        leaders = [ghost for ghost in self.leaders(time_s, districts) if not self._ends_a_queue(ghost)]
        followers = []
        for track in self._followers():
            legs = track.vehicle.itinerary.legs[track.leg : track.leg + 3]
            if (district := self._plan.owners[legs[1].edge.number]) in districts:
                followers.append(_ghost(track, district, time_s, legs, track.seen_on, None))
        return msgspec.json.encode((leaders, followers)).decode() if leaders or followers else ""

    def leaders(self, time_s: float, districts: Container[int]) -> Iterator[Ghost]:
        """The hindmost on each lane from a border, if one who came at the speed limit would have to brake."""
        for lane, district in self._entries:
            if district not in districts or self._is_blocked(lane.number):
                continue
            for track in self._tracks(sumo_lane.getLastStepVehicleIDs(lane.id)):
                name, kind = track.name, track.vehicle.type
                braking_m = (lane.speed_mps**2 - sumo.getSpeed(name) ** 2) / (2 * kind.deceleration_mps2)
                if sumo.getLanePosition(name) - kind.space_m < lane.speed_mps + max(braking_m, 0):
                    legs = track.vehicle.itinerary.legs[max(track.leg - 1, 0) : track.leg + 1]
                    if legs[-1].edge is lane.edge:
                        acceleration_mps2 = round(sumo.getAcceleration(name), DIGITS)
                        yield _ghost(track, district, time_s, legs, lane.id, acceleration_mps2)
                break

    def _followers(self) -> Iterator[Track]:
        for movement in self._crossings:
            for lane_id in movement.inside:
                yield from self._tracks(sumo_lane.getLastStepVehicleIDs(lane_id))
        for lane in self._approaches:
            yield from self._approaching(lane)

    def _approaching(self, lane: Lane) -> Iterator[Track]:
        """The foremost for each turn beyond the border, unless it must stop before the border anyway.

        In SUMO a driver claims the right of way at the end of the next edge, however far off that is.
        """
        taken = set()
        for track in self._tracks(reversed(sumo_lane.getLastStepVehicleIDs(lane.id))):
            legs = track.vehicle.itinerary.legs[track.leg : track.leg + 2]
            onto, speed_mps = legs[0].onto, sumo.getSpeed(track.name)
            if onto and legs[0].edge is lane.edge and (movement := lane.movements.get(onto)):
                line_m = lane.length_m - sumo.getLanePosition(track.name)
                if _is_held(track, movement, line_m, speed_mps):
                    return
                is_near = line_m + movement.length_m <= sight_m(track.vehicle.type, speed_mps)
                turn = onto, legs[1].onto
                if onto in self._watched and turn not in taken and (is_near or turn in self._major):
                    taken.add(turn)
                    yield track
            if not speed_mps:
                return

    def _tracks(self, names: Iterable[str]) -> Iterator[Track]:
        """Without ghosts and real road users."""
        return filter(None, map(self._driving.get, names))

    def _ends_a_queue(self, ghost: Ghost) -> bool:
        """The neighbour has a phantom there anyway."""
        back_m = ghost.position_m - self._plan.vehicles[ghost.vehicle].type.length_m
        return not ghost.speed_mps and 0 <= back_m < HORIZON_M - 1


def ghosts_for(part: Part, time_s: int, reports: Iterable[str]) -> tuple[list[Ghost], list[Ghost]]:
    """The leaders and the followers in its neighbours' latest reports, unless those are out of date."""
    leaders: list[Ghost] = []
    followers: list[Ghost] = []
    for report in filter(None, reports):
        for ghosts, reported in zip((leaders, followers), _decode(report), strict=True):
            ghosts += [ghost for ghost in reported if (ghost.district, ghost.time_s) == (part.number, time_s)]
    leading = {ghost.vehicle for ghost in leaders}  # on a short edge between two borders, one can be both
    return leaders, [ghost for ghost in followers if ghost.vehicle not in leading]


def _is_held(track: Track, movement: Movement, line_m: float, speed_mps: float) -> bool:
    """By a signal, or by a stop of its own."""
    if movement.signal and state_of(movement) in _HOLDING:
        return stopping_m(speed_mps, track.vehicle.type.deceleration_mps2) <= line_m
    return bool(track.stops_end and sumo.isStopped(track.name))


def _ghost(
    track: Track,
    district: int,
    time_s: float,
    legs: Sequence[Leg],
    lane: str,
    acceleration_mps2: float | None,
) -> Ghost:
    motion = round(sumo.getLanePosition(track.name), DIGITS), round(sumo.getSpeed(track.name), DIGITS)
    edges = tuple([leg.edge.number for leg in legs])
    return Ghost(district, time_s, track.vehicle.number, edges, lane, *motion, acceleration_mps2)
