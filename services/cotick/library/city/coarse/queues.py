"""The queue model as an engine: vehicles depart, cross borders, arrive, and are handed over."""

import math
from collections.abc import Iterator, Sequence
from heapq import heappush
from typing import Final

import numpy as np

from cotick.library.city.coarse.calibration import DAWDLING, Calibration, Turn
from cotick.library.city.coarse.driving import depart_speed_mps, free_speed_mps, lost_s
from cotick.library.city.coarse.halts import unhindered
from cotick.library.city.coarse.lanes import RETRY_S, Lanes
from cotick.library.city.coarse.traffic import LONG_AGO_S, OFF_ROAD, Floats, Integers, Traffic
from cotick.library.city.engine import AT_ORIGIN, HORIZON_M, Census, Handover, Picture, Place, Request, Step
from cotick.library.city.jumps import landing
from cotick.library.city.plan import Part
from cotick.library.city.reading.roads import Lane
from cotick.library.city.trips import Departure, Log, Trip, trip_of

_QUEUED_AFTER_S: Final = 1.0


class QueueModel(Lanes):
    def __init__(self, part: Part, calibration: Calibration, traffic: Traffic | None = None) -> None:
        """With `traffic`, it goes on from a checkpoint."""
        super().__init__(part, calibration, traffic or Traffic.empty(part))
        self._exits = np.array(list(part.exits), np.int64)
        self._entries = np.array([lane.number for lane in part.entries], np.int64)
        self._own_lanes = np.array([lane.number for lane in part.lanes], np.int64)
        self._first_lanes = np.flatnonzero(
            [not lane.index for lane in part.lanes]
        )  # of each edge, among those
        self._limits_mps = np.array([1.0, *(lane.speed_mps for lane in self._lanes)])  # by lane, from 1
        self._departure_headways_s: dict[int, float] = {}
        for row, place in enumerate(self.traffic.places):
            if place:
                self._set_place(row, place)
                if self._lane[row] != OFF_ROAD:
                    self._choose_turn(row, self._leg[row], self._lanes[self._lane[row]])

    # The switch

    def take_over(self, time_s: int, handover: Handover) -> None:
        for signal, (phase, spent_s) in handover.phases.items():
            self.traffic.offsets_s[signal] = self._program(signal).offset_for(phase, spent_s, time_s)
        # Those that are parked come first, since they have their spaces already.
        places = sorted(handover.places, key=lambda place: not self._plan.is_parked(place))
        for row, place in self._admitted(places):
            lane, speed_mps = self._lanes[place.lane], max(place.speed_mps, 1)
            if lane not in self._vehicles[row].itinerary.legs[place.leg].lanes or place.position_m < 0:
                lane = self._roomiest(row, place.leg, time_s)[0]
            from_m = min(max(place.position_m, 0.0), lane.length_m)
            since_s = time_s + max(-place.position_m, 0) / speed_mps
            self._join(row, place.leg, lane, from_m, since_s, 1 - from_m / lane.length_m)

    def hand_over(self, time_s: int) -> Handover:
        places = [place for lane in self._part.lanes for place in self._places_on(lane, time_s)]
        places += [self._place(row) for rows in self.traffic.origins.values() for row in rows]
        return Handover(
            places, {signal: self._program(signal).phase_at(time_s) for signal in self._part.signals}
        )

    def _places_on(self, lane: Lane, time_s: int) -> Iterator[Place]:
        """Each is as far as it could drive, or else at the end of the queue; its speed is its wish."""
        tail_m = lane.length_m
        for row in self._queues[lane.number]:
            vehicle, halts = self._vehicles[row], self.traffic.halts.get(row, [])
            joined = self._place(row)._replace(leg=self._leg[row], lane=lane.number, log=self._log(row))
            joined = joined._replace(time_s=self._since_s[row], position_m=self._from_m[row])
            place = unhindered(vehicle, joined, lane, halts, time_s)
            if not self._plan.is_parked(place):
                place = place._replace(position_m=min(place.position_m, tail_m))
                tail_m = place.position_m - vehicle.type.space_m
            yield place

    # A step

    def step(self, request: Request) -> Step:
        traffic, self._end_s, self._teleports = self.traffic, request.end_s, 0
        self._leaving: list[Place] = []
        self._trips: list[Trip] = []
        traffic.room_m[self._exits], traffic.outflow_m[self._entries] = HORIZON_M, 0
        for lane, room_m in request.rooms.items():
            self._room_m[lane] = room_m
        for row, place in self._admitted(request.entering):
            # Its time on the lane counts from the border, which it may have crossed some seconds ago.
            since_s = place.time_s - place.position_m / max(place.speed_mps, 1)
            self._enter(row, place.leg, self._roomiest(row, place.leg, since_s)[0], 0.0, since_s)
        self._run_until(request.end_s)
        return Step(
            Census(traffic.waiting, traffic.driving, traffic.roll),
            *(tuple(self._leaving), tuple(self._trips), self._rooms(request), self._teleports),
            picture=self._picture() if request.wants_picture else None,
            slowness=self._slowness() if request.wants_slowness else None,
        )

    def _admitted(self, places: Sequence[Place]) -> Iterator[tuple[int, Place]]:
        """Gives each a row. Yields those that are on the road."""
        traffic = self.traffic
        if traffic.make_room_for(len(places)):
            self._view_arrays()
        for place in places:
            self._set_place(row := traffic.spare_rows.pop(), place)
            self._leg[row], self._waits[row], self._waiting_s[row] = place.leg, 0, 0.0
            traffic.roll += place.vehicle
            traffic.waiting += place.departure is None
            traffic.driving += place.departure is not None
            if place.lane != AT_ORIGIN:
                yield row, place
                continue
            origin = self._vehicles[row].itinerary.legs[0].lanes[0].number
            (rows := traffic.origins.setdefault(origin, [])).append(row)
            if len(rows) == 1:
                self._book_departure(origin, row)

    def _book_departure(self, origin: int, row: int) -> None:
        if origin not in self._departure_headways_s:
            self._departure_headways_s[origin] = self._calibration.departure_headway_s(self._lanes[origin])
        free_s = self.traffic.departed_s.get(origin, LONG_AGO_S) + self._departure_headways_s[origin]
        heappush(self._agenda, (max(self._place(row).time_s, free_s), ~origin))

    def _depart(self, origin: int, now_s: float) -> None:
        traffic, configuration = self.traffic, self._plan.configuration
        row = (rows := traffic.origins[origin])[0]
        lane, room_m = self._roomiest(row, 0, now_s)
        if room_m <= 0:
            heappush(self._agenda, (now_s + RETRY_S, ~origin))
            return
        vehicle, place = self._vehicles[row], self._place(row)
        free_mps, start_m = free_speed_mps(vehicle, lane, now_s), vehicle.start_m
        speed_mps = depart_speed_mps(vehicle, free_mps, configuration.depart_speed)
        if not place.departure:
            departure = Departure(
                configuration.step_at_s(now_s), lane.edge.id, lane.index, start_m, speed_mps
            )
            traffic.places[row] = place._replace(departure=departure)
            traffic.waiting -= 1
            traffic.driving += 1
        del rows[0]
        traffic.departed_s[origin] = now_s
        starting_s = configuration.step_s + lost_s(free_mps, speed_mps, vehicle.type.acceleration_mps2)
        self._enter(row, 0, lane, start_m, now_s + starting_s)
        if rows:
            self._book_departure(origin, rows[0])

    def _arrive(self, row: int, lane: Lane, now_s: float) -> None:
        vehicle, place, log = self._vehicles[row], self._place(row), self._log(row)
        assert place.departure
        if vehicle.itinerary.sequel:
            self._leaving.append(landing(vehicle, place.departure, log, now_s))
        else:
            time_s = max(self._plan.configuration.step_at_s(now_s), place.departure.time_s)
            speed_mps = free_speed_mps(vehicle, lane, now_s)
            self._trips.append(trip_of(vehicle, place.departure, log, time_s, lane, speed_mps))
        self._forget(row)

    def _leave(self, row: int, turn: Turn, target: Lane, now_s: float) -> None:
        vehicle, place, movement = self._vehicles[row], self._place(row), turn.movement
        # Empty lanes all look alike from here, and SUMO could not take two lanes' flow into one.
        for other in movement.targets:
            if (
                vehicle.type.vehicle_class in other.classes
                and self._room_m[other.number] > 0
                and not other.closures
            ):
                target = other
                break
        speed_mps = round(max(min(free_speed_mps(vehicle, target, now_s), movement.speed_mps), 1), 2)
        position_m = round((self._end_s - now_s - turn.crossing_s) * speed_mps, 2)
        where = self._end_s, self._leg[row], target.number, position_m, speed_mps
        self._leaving.append(Place(place.vehicle, *where, place.departure, self._log(row), *place[8:]))
        self._room_m[target.number] -= vehicle.type.space_m
        self._forget(row)

    def _log(self, row: int) -> Log:
        log = self._place(row).log
        return log.plus(self._waiting_s[row], self._waits[row]) if self._waits[row] else log

    def _forget(self, row: int) -> None:
        traffic = self.traffic
        traffic.driving -= 1
        traffic.roll -= self._vehicles.pop(row).number
        traffic.places[row], self._lane[row] = None, OFF_ROAD
        traffic.spare_rows.append(row)

    # All lanes at once

    def _rooms(self, request: Request) -> tuple[tuple[int, int], ...]:
        """Over a long step, about as many will make room as have just done so."""
        rooms_m = self.traffic.room_m[self._entries]
        if request.end_s - request.begin_s > 1:
            rooms_m += self.traffic.outflow_m[self._entries]
        told = zip(self._entries.tolist(), rooms_m.tolist(), strict=True)
        return tuple([(lane, math.ceil(room_m)) for lane, room_m in told if room_m <= HORIZON_M - 1])

    def _counts(self) -> tuple[Integers, Integers]:
        """The vehicles on each of its lanes, and those of them that stand in a queue."""
        traffic, time_s, size = self.traffic, self._end_s - _QUEUED_AFTER_S, len(self._lanes) + 1
        lanes, own = traffic.lane + 1, self._own_lanes + 1  # those off the road fall into bin 0
        # A vehicle stands before it is due at the stop line, by as long as it takes to drive the queue.
        queues_m = np.bincount(lanes, traffic.space_m * (traffic.ready_s < time_s), size)
        stands = traffic.ready_s < time_s + queues_m[lanes] / self._limits_mps[lanes]
        for row, halts in traffic.halts.items():
            stands[row] |= traffic.space_m[row] > 0 and any(
                one.reached_s < time_s < one.ended_s for one in halts
            )
        return np.bincount(lanes, minlength=size)[own], np.bincount(lanes[stands], minlength=size)[own]

    def _picture(self) -> Picture:
        loads, standing = self._counts()
        return Picture(int(standing.sum()), tuple(np.add.reduceat(loads, self._first_lanes).tolist()))

    def _slowness(self) -> Floats:
        """As in SUMO, an empty lane counts as one vehicle at the limit."""
        loads, standing = self._counts()
        lost = np.add.reduceat(standing + (loads - standing) * 2 * DAWDLING, self._first_lanes)
        slowness: Floats = lost / np.add.reduceat(np.maximum(loads, 1), self._first_lanes)
        return slowness
