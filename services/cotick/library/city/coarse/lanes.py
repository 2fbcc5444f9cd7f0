"""The lanes of the queue model: each has a running time, a headway and a storage.

Only the foremost car of a lane is on the agenda, so the cost grows with the number of junctions
passed, and not with the time spent on the road or the size of the network. `_discharge`, `_join` and
`_book` run at every junction; they leave whatever is rare to other methods.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from heapq import heappop, heappush
from itertools import chain
from typing import Final

from cotick.library.city.coarse.calibration import Calibration
from cotick.library.city.coarse.diversions import diverted
from cotick.library.city.coarse.driving import reached_s, storage_m, wave_s
from cotick.library.city.coarse.halts import after_halts, plan_halts
from cotick.library.city.coarse.traffic import LONG_AGO_S, Books, Car, Queue, Turn
from cotick.library.city.engine import HORIZON_M
from cotick.library.city.holds import changes, state_at
from cotick.library.city.plan import Part
from cotick.library.city.reading.roads import Edge, Lane, Movement
from cotick.library.city.reading.signals import Greens, Program
from cotick.library.city.reading.ways import Leg

RETRY_S: Final = 1.0  # while the road ahead is full
_CRITICAL_GAP_S: Final = 3.0  # in the major stream, for one who gives way
_GIVES_WAY_FOR_S: Final = 30.0  # then it pushes in
_RING_SLACK_M: Final = 20.0  # only those within a roundabout may use it, so the ring cannot lock
_STANDS_AFTER_S: Final = 2.0  # a shorter delay is absorbed by slowing down


class Lanes:
    """Moves cars from lane to lane. A subclass says what becomes of them at the ends of their ways."""

    def __init__(self, part: Part, calibration: Calibration, books: Books) -> None:
        self._part, self._plan, self._calibration = part, part.plan, calibration
        self._books, self._agenda, self._gaps = books, books.agenda, books.gaps
        self._patience_s, self._diversions = part.plan.configuration.patience_s, part.plan.files.diversions
        self._queues = {
            lane.number: Queue(lane, lane.number, True, wave_s(lane), storage_m(lane)) for lane in part.lanes
        } | {number: Queue(lane, number, False, 0.0, HORIZON_M) for number, lane in part.exits.items()}
        self._turns: dict[Leg, list[Turn]] = {}
        self._programs: dict[str, Program] = {}
        self._teleports = 0

    def _depart(self, origin: int, now_s: float) -> None:
        raise NotImplementedError

    def _arrive(self, car: Car, lane: Lane, now_s: float) -> None:
        raise NotImplementedError

    def _leave(self, car: Car, movement: Movement, target: Queue, now_s: float) -> None:
        raise NotImplementedError

    def _run_until(self, end_s: float) -> None:
        agenda, books, queues = self._agenda, self._books, self._queues
        while agenda and agenda[0][0] < end_s:
            now_s, lane = heappop(agenda)
            if now_s - 1 >= books.gaps_opened_s:
                self._open_gaps(int(now_s))
            if lane < 0:
                self._depart(~lane, now_s)
            elif (queue := queues[lane]).due_s == now_s:  # else another car has become the foremost since
                self._discharge(queue, now_s)
        self._open_gaps(int(end_s))

    def _open_gaps(self, now_s: int) -> None:
        """Those that have travelled back to the starts of their lanes become room."""
        gaps, queues = self._gaps, self._queues
        for second in range(self._books.gaps_opened_s + 1, now_s + 1):
            if not gaps:
                break
            for lane, metres in gaps.pop(second, ()):
                queues[lane].room_m += metres
        self._books.gaps_opened_s = now_s

    def _discharge(self, queue: Queue, now_s: float) -> None:
        cars = queue.cars
        car = cars[0]
        turn, late_s = car.turn, now_s - car.ready_s
        if movement := turn.movement:
            onward = self._roomiest(car, car.leg + 1, now_s)
            target = onward.queue
            is_doubtful = (
                target.room_m <= 0 or turn.gives_way or target.lane.closures or late_s >= self._patience_s
            )
            if is_doubtful and (held_s := self._held_until_s(car, movement, target, now_s)):
                return self._book(queue, car, held_s, False)
            for minor in turn.overrules:
                self._books.taken_until_s[minor] = now_s + _CRITICAL_GAP_S
            queue.left_s = now_s
        if late_s > _STANDS_AFTER_S:
            car.waits += 1
            car.waiting_s += late_s - _STANDS_AFTER_S
        del cars[0]
        queue.outflow_m += (space_m := car.space_m)
        if (second := int(now_s + queue.wave_s + 0.5)) <= self._books.gaps_opened_s:
            queue.room_m += space_m
        elif second in self._gaps:
            self._gaps[second].append((queue.number, space_m))
        else:
            self._gaps[second] = [(queue.number, space_m)]
        if cars:
            self._book(queue, cars[0], now_s)
        else:
            queue.due_s = math.inf
        if car.halts:
            car.put(car.vehicle, after_halts(car.joined(queue.number), car.halts))
            car.halts, car.space_m = (), car.vehicle.type.space_m
        if not movement:
            return self._arrive(car, queue.lane, now_s)
        car.leg += 1
        if not target.is_own:
            return self._leave(car, movement, target, now_s)
        if self._diversions:
            return self._enter(car, onward, 0.0, now_s + turn.crossing_s)
        return self._join(car, onward, 0.0, now_s + turn.crossing_s)

    def _held_until_s(self, car: Car, movement: Movement, target: Queue, now_s: float) -> float | None:
        """None if it goes now, which after too long a wait it does by force."""
        stood_s = now_s - max(car.ready_s, car.turn.queue.left_s)
        if stood_s >= self._patience_s:
            self._teleports += 1
            return None
        slack_m = _RING_SLACK_M if movement.lane.edge.circulates and movement.onto.circulates else 0.0
        if target.room_m + slack_m <= 0 or _is_closed(target, car, now_s):
            return now_s + RETRY_S
        taken_until_s = self._books.taken_until_s.get(movement.number, LONG_AGO_S)
        return taken_until_s if stood_s < _GIVES_WAY_FOR_S and taken_until_s > now_s else None

    def _has_room(self, car: Car, queue: Queue, now_s: float) -> bool:
        return queue.room_m > 0 and not _is_closed(queue, car, now_s)

    def _roomiest(self, car: Car, leg: int, now_s: float) -> Turn:
        """Of the lanes on which it can drive this leg; one that is closed only if all are."""
        turns = self._turns.get(car.legs[leg]) or self._turns_of(car.legs[leg])
        if len(turns) == 1:
            return turns[0]
        if self._diversions:
            turns = [turn for turn in turns if not _is_closed(turn.queue, car, now_s)] or turns
        best = turns[0]
        for turn in turns:
            if turn.queue.room_m > best.queue.room_m + 0.01:
                best = turn
        return best

    def _enter(self, car: Car, turn: Turn, from_m: float, since_s: float) -> None:
        """It comes onto an edge, where a rerouter may send it another way."""
        lane = turn.queue.lane
        if lane.edge in self._diversions:
            place = diverted(self._plan, car.vehicle, car.at(since_s, lane.number, from_m))
            car.put(self._plan.vehicle_at(place), place)
            turn = self._turn_from(lane, car) or self._roomiest(car, car.leg, since_s)
        self._join(car, turn, from_m, since_s)

    def _join(self, car: Car, turn: Turn, from_m: float, since_s: float, share: float = 1.0) -> None:
        """`share` is how much of the lane's delay is still ahead of it."""
        queue, vehicle = turn.queue, car.vehicle
        lane, cars = queue.lane, queue.cars
        car.turn, car.from_m, car.since_s = turn, from_m, since_s
        if car.has_stops:
            from_m, since_s = self._plan_halts(car, lane)
        to_m = lane.length_m if turn.movement else vehicle.arrival_m
        ready_s = reached_s(vehicle, lane, to_m - from_m, since_s) + turn.delay_s * share
        if ready_s < since_s:  # a taught delay may be negative
            ready_s = since_s
        car.ready_s = ready_s
        queue.room_m -= car.space_m
        if cars and cars[-1].ready_s > ready_s:
            cars.insert(_rank(car, queue), car)
        else:
            cars.append(car)
        if cars[0] is car:
            self._book(queue, car, ready_s)

    def _plan_halts(self, car: Car, lane: Lane) -> tuple[float, float]:
        """Returns from where and when it drives freely."""
        car.halts = halts = plan_halts(self._books.spaces, car.vehicle, car.joined(lane.number), lane)
        if not halts:
            return car.from_m, car.since_s
        if car.parks_next and halts[0].begun_s == halts[0].reached_s:
            car.space_m = 0.0
        return halts[-1].position_m, halts[-1].free_s

    def _book(self, queue: Queue, car: Car, time_s: float, keeps_headway: bool = True) -> None:
        """For the first moment from this time on at which the foremost car can go."""
        turn, ready_s = car.turn, car.ready_s
        if time_s < ready_s:
            time_s = ready_s
        if turn.movement:
            last_s, headway_s = queue.left_s, turn.headway_s * car.headways if keeps_headway else 0.0
            if turn.greens:
                time_s = turn.greens.opens(time_s, last_s, headway_s)
            elif time_s < last_s + headway_s:
                time_s = last_s + headway_s
            if time_s > ready_s + self._patience_s:
                time_s = min(time_s, max(ready_s, last_s) + self._patience_s + 1)
        queue.due_s = time_s
        heappush(self._agenda, (time_s, queue.number))

    # Turns are made when they are first driven.

    def _turn_from(self, lane: Lane, car: Car) -> Turn | None:
        """None if its leg cannot be driven on this lane."""
        return next((turn for turn in self._turns_of(car.legs[car.leg]) if turn.queue.lane is lane), None)

    def _turns_of(self, leg: Leg) -> list[Turn]:
        if leg not in self._turns:
            self._turns[leg] = [self._new_turn(self._queues[lane.number], leg.onto) for lane in leg.lanes]
        return self._turns[leg]

    def _new_turn(self, queue: Queue, onto: Edge | None) -> Turn:
        calibration = self._calibration
        if not queue.is_own:
            return Turn(queue, None, 0.0)
        if not onto:
            return Turn(queue, None, calibration.arrival_delay_s(queue.lane))
        movement = queue.lane.movements[onto]
        has_signal, movements = movement.signal in self._plan.programs, self._plan.roads.movements
        return Turn(
            queue,
            movement,
            *calibration.timing(movement),
            Greens(self._program(movement.signal), movement.link) if has_signal else None,
            calibration.gives_way(movement),
            [minor for minor in movement.overrules if calibration.gives_way(movements[minor])],
        )

    def _program(self, signal: str) -> Program:
        if signal not in self._programs:
            program = self._calibration.program(signal)
            offset_s = self._books.offsets_s.get(signal, program.offset_s)
            self._programs[signal] = replace(program, offset_s=offset_s)
            if hold := self._books.holds.get(signal):
                self._programs[signal] = hold.as_program(self._plan.programs[signal])
        return self._programs[signal]

    def _hold_signals(self, phases: Mapping[str, int], now_s: int) -> None:
        def state_of(signal: str) -> str:
            return state_at(self._program(signal), now_s)

        books, changed = self._books, set()
        for signal, old in changes(books.holds, phases, self._plan.programs, now_s, state_of):
            if old and signal not in books.holds:
                books.offsets_s[signal] = self._calibration.program(signal).offset_for(old.phase, 0, now_s)
            self._programs.pop(signal, None)
            changed.add(signal)
        for turn in chain.from_iterable(self._turns.values()) if changed else ():
            if turn.movement and turn.movement.signal in changed:
                turn.greens = Greens(self._program(turn.movement.signal), turn.movement.link)
                if turn.queue.cars and turn.queue.cars[0].turn is turn:
                    self._book(turn.queue, turn.queue.cars[0], now_s)


def _is_closed(queue: Queue, car: Car, now_s: float) -> bool:
    return bool(queue.lane.closures) and queue.lane.is_closed(car.vehicle.type.vehicle_class, now_s)


def _rank(car: Car, queue: Queue) -> int:
    """It overtakes where there is a second lane, and passes who has parked. Else it is ready later."""
    rank, has_way_past = len(queue.cars), car.legs[car.leg].has_way_past
    while rank and (ahead := queue.cars[rank - 1]).ready_s > car.ready_s:
        if not has_way_past:
            if not ahead.halts:  # it drives slowly, and does not stand
                car.ready_s = ahead.ready_s
                break
            if not ahead.parks_next:
                break
            if (halt := ahead.halts[0]).begun_s > halt.reached_s:  # it blocks the lane until it gets a space
                rest_m = queue.lane.length_m - halt.position_m
                car.ready_s = max(car.ready_s, reached_s(car.vehicle, queue.lane, rest_m, halt.begun_s))
        rank -= 1
    return rank
