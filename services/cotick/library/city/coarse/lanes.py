"""The lanes of the queue model: each has a running time, a headway and a storage.

Only the foremost vehicle of a lane is on the agenda, so the cost grows with the number of junctions
passed, and not with the time spent on the road or the size of the network. The arrays are read
through memoryviews, which give plain numbers several times faster than numpy's indexing.
"""

import math
from dataclasses import replace
from heapq import heappop, heappush
from typing import Any, Final

from cotick.library.city.coarse.calibration import Calibration, Turn
from cotick.library.city.coarse.diversions import diverted
from cotick.library.city.coarse.driving import headways, reached_s, wave_s
from cotick.library.city.coarse.halts import after_halts, plan_halts
from cotick.library.city.coarse.traffic import Traffic
from cotick.library.city.engine import Place
from cotick.library.city.plan import Part
from cotick.library.city.reading.roads import Lane, Movement
from cotick.library.city.reading.signals import Program
from cotick.library.city.reading.vehicles import Vehicle

RETRY_S: Final = 1.0  # while the road ahead is full
_CRITICAL_GAP_S: Final = 3.0  # in the major stream, for one who gives way
_GIVES_WAY_FOR_S: Final = 30.0  # then it pushes in
_RING_SLACK_M: Final = 20.0  # only those within a roundabout may use it, so the ring cannot lock
_STANDS_AFTER_S: Final = 2.0  # a shorter delay is absorbed by slowing down


class Lanes:
    """Moves vehicles from lane to lane. A subclass says what becomes of them at the ends of their ways."""

    def __init__(self, part: Part, calibration: Calibration, traffic: Traffic) -> None:
        self.traffic, self._part, self._plan, self._calibration = traffic, part, part.plan, calibration
        self._lanes, self._queues, self._agenda = part.plan.roads.lanes, traffic.queues, traffic.agenda
        self._patience_s, self._diversions = part.plan.configuration.patience_s, part.plan.files.diversions
        self._wave_s = {lane.number: wave_s(lane) for lane in part.lanes}
        self._turns: dict[Movement, Turn] = {}
        self._arrival_delays_s: dict[Lane, float] = {}
        self._teleports = 0
        # By row, what follows from its place
        self._vehicles: dict[int, Vehicle] = {}
        self._headways: dict[int, float] = {}
        self._next_turns: dict[int, Turn | None] = {}
        self._view_arrays()

    def _depart(self, origin: int, now_s: float) -> None:
        raise NotImplementedError

    def _arrive(self, row: int, lane: Lane, now_s: float) -> None:
        raise NotImplementedError

    def _leave(self, row: int, turn: Turn, target: Lane, now_s: float) -> None:
        raise NotImplementedError

    def _view_arrays(self) -> None:
        def views(names: str) -> list[Any]:
            return [getattr(self.traffic, name).data for name in names.split()]

        self._room_m, self._left_s, self._outflow_m, self._due_s = views("room_m left_s outflow_m due_s")
        self._lane, self._leg, self._waits, self._waiting_s = views("lane leg waits waiting_s")
        self._from_m, self._since_s, self._ready_s, self._space_m = views("from_m since_s ready_s space_m")
        (self._taken_until_s,) = views("taken_until_s")

    def _program(self, signal: str) -> Program:
        program = self._calibration.program(signal)
        return replace(program, offset_s=self.traffic.offsets_s.get(signal, program.offset_s))

    def _new_turn(self, movement: Movement) -> Turn:
        program = self._program(movement.signal) if movement.signal in self._plan.programs else None
        return self._turns.setdefault(movement, self._calibration.turn(movement, program))

    def _place(self, row: int) -> Place:
        place = self.traffic.places[row]
        assert place
        return place

    def _set_place(self, row: int, place: Place) -> None:
        self.traffic.places[row] = place
        self._vehicles[row] = vehicle = self._plan.vehicle_at(place)
        self._headways[row] = headways(vehicle)

    def _run_until(self, end_s: float) -> None:
        agenda, gaps, room_m, due = self._agenda, self.traffic.gaps, self._room_m, self._due_s
        while True:
            now_s = agenda[0][0] if agenda and agenda[0][0] < end_s else end_s
            while gaps and gaps[0][0] <= now_s:
                _, lane, metres = heappop(gaps)
                room_m[lane] += metres
            if now_s == end_s:
                return
            if (lane := heappop(agenda)[1]) < 0:
                self._depart(~lane, now_s)
            elif due[lane] == now_s:  # else another vehicle has become the foremost since
                self._discharge(lane, now_s)

    def _discharge(self, number: int, now_s: float) -> None:
        lane, queue = self._lanes[number], self._queues[number]
        row, last_s = queue[0], self._left_s[number]
        ready_s, turn = self._ready_s[row], self._next_turns[row]
        if turn:
            movement, leg = turn.movement, self._leg[row] + 1
            target, room_m = self._roomiest(row, leg, now_s)
            stood_s = now_s - (ready_s if ready_s > last_s else last_s)
            if stood_s >= self._patience_s:
                self._teleports += 1
            elif room_m <= 0 and not (
                room_m > -_RING_SLACK_M and lane.edge.circulates and target.edge.circulates
            ):
                return self._book(number, row, turn, now_s + RETRY_S)
            elif (
                turn.gives_way and stood_s < _GIVES_WAY_FOR_S and self._taken_until_s[movement.number] > now_s
            ):
                return self._book(number, row, turn, self._taken_until_s[movement.number])
            for minor in movement.overrules:
                self._taken_until_s[minor] = now_s + _CRITICAL_GAP_S
            self._left_s[number] = now_s
        if now_s - ready_s > _STANDS_AFTER_S:
            self._waits[row] += 1
            self._waiting_s[row] += now_s - ready_s - _STANDS_AFTER_S
        if row in self.traffic.halts:
            self.traffic.places[row] = after_halts(self._place(row), self.traffic.halts.pop(row))
        del queue[0]
        space_m = self._space_m[row]
        heappush(self.traffic.gaps, (now_s + self._wave_s[number], number, space_m))
        self._outflow_m[number] += space_m
        if queue:
            self._book_foremost(number, queue[0], now_s)
        else:
            self._due_s[number] = math.inf
        if not turn:
            return self._arrive(row, lane, now_s)
        self._leg[row] = leg
        if target.number not in self._queues:
            return self._leave(row, turn, target, now_s)
        enter = self._enter if self._diversions else self._join
        return enter(row, leg, target, 0.0, now_s + turn.crossing_s)

    def _roomiest(self, row: int, leg: int, now_s: float) -> tuple[Lane, float]:
        """Of the lanes on which it can drive this leg. One that is closed has no room."""
        itinerary = self._vehicles[row].itinerary
        lanes = itinerary.legs[leg].lanes
        best, most_m = lanes[0], -math.inf
        for lane in lanes:
            room_m = self._room_m[lane.number]
            if room_m > most_m + 0.01 and not (
                lane.closures and lane.is_closed(itinerary.vehicle_class, now_s)
            ):
                best, most_m = lane, room_m
        return best, most_m

    def _enter(self, row: int, leg: int, lane: Lane, from_m: float, since_s: float) -> None:
        """It comes onto an edge, where a rerouter may send it another way."""
        if lane.edge in self._diversions:
            place = self._place(row)._replace(leg=leg, time_s=since_s)
            self._set_place(row, diverted(self._plan, self._vehicles[row], place))
            if lane not in self._vehicles[row].itinerary.legs[leg].lanes:
                lane = self._roomiest(row, leg, since_s)[0]
        self._join(row, leg, lane, from_m, since_s)

    def _join(
        self, row: int, leg: int, lane: Lane, from_m: float, since_s: float, share: float = 1.0
    ) -> None:
        """`share` is how much of the lane's delay is still ahead of it."""
        vehicle, number = self._vehicles[row], lane.number
        itinerary, space_m = vehicle.itinerary, vehicle.type.space_m
        self._lane[row], self._from_m[row], self._since_s[row] = number, from_m, since_s
        if turn := self._choose_turn(row, leg, lane):
            to_m, delay_s = lane.length_m, turn.delay_s
        else:
            to_m, delay_s = vehicle.arrival_m, self._arrival_delay_s(lane)
        if itinerary.stops:
            place = self._place(row)._replace(leg=leg, position_m=from_m, time_s=since_s)
            if halts := plan_halts(self.traffic, vehicle, place, lane):
                self.traffic.halts[row] = halts
                from_m, since_s = halts[-1].position_m, halts[-1].free_s
                if self._parks(row) and halts[0].begun_s == halts[0].reached_s:
                    space_m = 0.0
        ready_s = reached_s(vehicle, lane, to_m - from_m, since_s) + delay_s * share
        if ready_s < since_s:  # a taught delay may be negative
            ready_s = since_s
        self._space_m[row] = space_m
        self._room_m[number] -= space_m
        queue = self._queues[number]
        if queue and self._ready_s[queue[-1]] > ready_s:
            rank, ready_s = self._rank(row, queue, ready_s, itinerary.legs[leg].has_way_past)
        else:
            rank = len(queue)
        self._ready_s[row] = ready_s
        queue.insert(rank, row)
        if not rank:
            self._book_foremost(number, row, ready_s)

    def _choose_turn(self, row: int, leg: int, lane: Lane) -> Turn | None:
        turn = None
        if onto := self._vehicles[row].itinerary.legs[leg].onto:
            movement = lane.movements[onto]
            turn = self._turns.get(movement) or self._new_turn(movement)
        self._next_turns[row] = turn
        return turn

    def _arrival_delay_s(self, lane: Lane) -> float:
        if lane not in self._arrival_delays_s:
            self._arrival_delays_s[lane] = self._calibration.arrival_delay_s(lane)
        return self._arrival_delays_s[lane]

    def _parks(self, row: int) -> bool:
        return self._vehicles[row].itinerary.stops[self._place(row).stop].parks

    def _rank(self, row: int, queue: list[int], ready_s: float, has_way_past: bool) -> tuple[int, float]:
        """It overtakes where there is a second lane, and passes who has parked. Returns when it is ready."""
        rank, halts = len(queue), self.traffic.halts
        while rank and self._ready_s[ahead := queue[rank - 1]] > ready_s:
            if not has_way_past:
                if ahead not in halts:  # it drives slowly, and does not stand
                    return rank, self._ready_s[ahead]
                if not self._parks(ahead):
                    break
                halt, lane = halts[ahead][0], self._lanes[self._lane[row]]
                if halt.begun_s > halt.reached_s:  # it blocks the lane until it gets a space
                    rest_m = lane.length_m - halt.position_m
                    ready_s = max(ready_s, reached_s(self._vehicles[row], lane, rest_m, halt.begun_s))
            rank -= 1
        return rank, ready_s

    def _book_foremost(self, lane: int, row: int, now_s: float) -> None:
        if (time_s := self._ready_s[row]) < now_s:
            time_s = now_s
        turn = self._next_turns[row]
        self._book(lane, row, turn, time_s, turn.headway_s * self._headways[row] if turn else 0.0)

    def _book(self, lane: int, row: int, turn: Turn | None, time_s: float, headway_s: float = 0.0) -> None:
        """For the first moment from this time on at which its signal and its headway let it go."""
        if turn:
            last_s = self._left_s[lane]
            if turn.greens:
                time_s = turn.greens.opens(time_s, last_s, headway_s)
            elif time_s < last_s + headway_s:
                time_s = last_s + headway_s
            if time_s > (ready_s := self._ready_s[row]) + self._patience_s:
                time_s = min(time_s, max(ready_s, last_s) + self._patience_s + 1)
        self._due_s[lane] = time_s
        heappush(self._agenda, (time_s, lane))
