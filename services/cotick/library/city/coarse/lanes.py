"""The lanes of the queue model: each has a running time, a headway and a storage.

Only the foremost car of a lane is on the agenda, so the cost grows with the number of junctions
passed, and not with the time spent on the road or the size of the network. `_discharge`, `_line_up` and
`_book` run at every junction; they leave whatever is rare to other methods. A car before a full lane tries
again only when that lane can have room.

Invariant: a lane or origin with cars is on the agenda for the second in which its `due_s` lies, if it can
ever go. Its entries for other seconds are out of date, and are skipped.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from itertools import chain
from math import floor, inf
from operator import attrgetter
from typing import Final

from cotick.library.city.coarse.calibration import Calibration
from cotick.library.city.coarse.diversions import diverted
from cotick.library.city.coarse.driving import reached_s, storage_m, wave_s
from cotick.library.city.coarse.halts import after_halts, plan_halts
from cotick.library.city.coarse.traffic import LONG_AGO_S, Books, Car, Origin, Queue, Turn
from cotick.library.city.engine import HORIZON_M
from cotick.library.city.holds import changes, state_at
from cotick.library.city.plan import Part
from cotick.library.city.reading.roads import Edge, Lane, Movement
from cotick.library.city.reading.signals import Greens, Program
from cotick.library.city.reading.ways import Leg

RETRY_S: Final = 1.0  # while the road ahead is full
_LONGEST_PAUSE_S: Final = 10  # between two tries, since room may come sooner than was foreseen
_CRITICAL_GAP_S: Final = 3.0  # in the major stream, for one who gives way
_GIVES_WAY_FOR_S: Final = 30.0  # then it pushes in
_MORE_ROOM_M: Final = 0.01  # that a lane needs to be chosen over the one before it
_RING_SLACK_M: Final = 20.0  # only those within a roundabout may use it, so the ring cannot lock
_STANDS_AFTER_S: Final = 2.0  # a shorter delay is absorbed by slowing down

_due_s: Final = attrgetter("due_s")


class _Turns(dict[Leg, list[Turn]]):
    """For each leg, one for each lane on which it can be driven."""

    def __init__(self, make: Callable[[Leg], list[Turn]]) -> None:
        self._make = make

    def __missing__(self, leg: Leg) -> list[Turn]:
        self[leg] = self._make(leg)
        return self[leg]


class Lanes:
    """Moves cars from lane to lane. A subclass says what becomes of them at the ends of their ways."""

    def __init__(self, part: Part, calibration: Calibration, books: Books) -> None:
        self._part, self._plan, self._calibration = part, part.plan, calibration
        self._books = books
        self._agenda: dict[int, list[Queue | Origin]] = defaultdict(list)  # by second
        # The room that cars have left, by the second at whose end it has travelled back to its lane's start.
        self._gaps: dict[int, list[tuple[Queue, float]]] = defaultdict(list)
        self._second = self._end_s = 0  # the one that is being run, and the end of the step
        self._patience_s = float(part.plan.configuration.patience_s)
        self._diversions = part.plan.files.diversions
        space_m = part.plan.mean_space_m
        self._queues = {
            lane.number: Queue(
                lane, lane.number, True, wave_s(lane, space_m), storage_m(lane), lane.speed_mps
            )
            for lane in part.lanes
        } | {number: Queue(lane, number, False, 0, HORIZON_M) for number, lane in part.exits.items()}
        self._turns = _Turns(self._new_turns)
        self._programs: dict[str, Program] = {}
        self._greens = cache(Greens)
        self._teleports = 0

    def _depart(self, origin: Origin, now_s: float) -> None:
        raise NotImplementedError

    def _arrive(self, car: Car, lane: Lane, now_s: float) -> None:
        raise NotImplementedError

    def _leave(self, car: Car, movement: Movement, target: Queue, now_s: float) -> None:
        raise NotImplementedError

    def _run_until(self, end_s: int) -> None:
        """From the first second with something to do, which for a car that came in late is in the past."""
        agenda, gaps, self._end_s = self._agenda, self._gaps, end_s
        for second in range(min(chain(agenda, gaps), default=end_s), end_s):
            if second in agenda:
                self._second, next_s = second, second + 1.0
                (due := agenda[second]).sort(key=_due_s)
                for one in due:  # it grows meanwhile
                    now_s = one.due_s
                    if now_s < next_s:
                        if isinstance(one, Queue):
                            self._discharge(one, now_s)
                        else:
                            self._depart(one, now_s)
                del agenda[second]
            if second in gaps:
                for queue, metres in gaps.pop(second):
                    queue.room_m += metres
            elif not (agenda or gaps):
                break

    def _discharge(self, queue: Queue, now_s: float) -> None:
        cars = queue.cars
        car = cars[0]
        turn = car.turn
        late_s = now_s - car.ready_s
        if turn.movement is not None:
            turns = self._turns[car.legs[car.leg + 1]]
            room_m = -1e9
            for option in turns:  # the roomiest lane
                if option.queue.room_m > room_m:
                    onward = option
                    room_m = option.queue.room_m + _MORE_ROOM_M
            if room_m <= _MORE_ROOM_M or turn.is_conditional or late_s >= self._patience_s:
                onward = self._roomiest_of(turns, car, now_s) if self._diversions else onward
                if held_s := self._held_until_s(car, turn.movement, onward.queue, turns, now_s):
                    return self._book(queue, car, held_s, 0.0)
            for minor in turn.overrules:
                self._books.taken_until_s[minor] = now_s + _CRITICAL_GAP_S
            queue.left_s = now_s
        if late_s > _STANDS_AFTER_S:
            car.waits += 1
            car.waiting_s += late_s - _STANDS_AFTER_S
        del cars[0]
        queue.outflow_m += car.space_m
        if queue.wave_s > 0:
            self._gaps[self._second + queue.wave_s - 1].append((queue, car.space_m))
        else:
            queue.room_m += car.space_m
        if cars:
            self._book(queue, cars[0], now_s, cars[0].headways)
        else:
            queue.due_s = inf
        if car.halts:
            car.put(car.vehicle, after_halts(car.joined(queue.number), car.halts))
            car.halts, car.space_m = (), car.vehicle.type.space_m
        if turn.movement is None:
            return self._arrive(car, queue.lane, now_s)
        car.leg += 1
        since_s = now_s + turn.crossing_s
        if onward.limit_mps <= car.keeps_up_to_mps:  # as `_enter` would, for nearly all
            car.turn, car.from_m, car.since_s = onward, 0.0, since_s
            lane_s = onward.at_limit_s / car.speed_factor + onward.delay_s
            return self._line_up(car, onward.queue, since_s + lane_s if lane_s > 0.0 else since_s)
        if onward.queue.is_own:
            return self._enter(car, onward, 0.0, since_s)
        return self._leave(car, turn.movement, onward.queue, now_s)

    def _held_until_s(
        self, car: Car, movement: Movement, target: Queue, turns: list[Turn], now_s: float
    ) -> float | None:
        """None if it goes now, which after too long a wait it does by force."""
        stood_s = now_s - max(car.ready_s, car.turn.queue.left_s)
        if stood_s >= self._patience_s:
            self._teleports += 1
            return None
        if _is_closed(target, car, now_s):
            return now_s + RETRY_S
        slack_m = _RING_SLACK_M if movement.lane.edge.circulates and movement.onto.circulates else 0.0
        if target.room_m + slack_m <= 0.0:
            return now_s + self._full_for_s(turns, min(self._patience_s - stood_s, _LONGEST_PAUSE_S))
        taken_until_s = self._books.taken_until_s.get(movement.number, LONG_AGO_S)
        return taken_until_s if stood_s < _GIVES_WAY_FOR_S and taken_until_s > now_s else None

    def _full_for_s(self, turns: list[Turn], most_s: float) -> float:
        """The whole seconds for which none of these full lanes will have room, so that trying is useless."""
        second = self._second
        for turn in turns:
            queue = turn.queue
            if not queue.is_own:
                room_s: float = self._end_s
            elif queue.cars and queue.left_s + queue.wave_s < second + 1:  # no gap is on its way back
                room_s = queue.due_s + queue.wave_s
            else:
                return RETRY_S
            if room_s - second < most_s:
                most_s = room_s - second
        return most_s // 1 if most_s > RETRY_S else RETRY_S

    def _has_room(self, car: Car, queue: Queue, now_s: float) -> bool:
        return queue.room_m > 0 and not _is_closed(queue, car, now_s)

    def _roomiest(self, car: Car, leg: int, now_s: float) -> Turn:
        """Of the lanes on which it can drive this leg; one that is closed only if all are."""
        turns = self._turns[car.legs[leg]]
        return turns[0] if len(turns) == 1 else self._roomiest_of(turns, car, now_s)

    def _roomiest_of(self, turns: list[Turn], car: Car, now_s: float) -> Turn:
        if self._diversions:
            turns = [turn for turn in turns if not _is_closed(turn.queue, car, now_s)] or turns
        best, most_m = turns[0], -inf
        for turn in turns:
            if (room_m := turn.queue.room_m) > most_m:
                best, most_m = turn, room_m + _MORE_ROOM_M
        return best

    def _enter(self, car: Car, turn: Turn, from_m: float, since_s: float) -> None:
        """It comes onto an edge, where a rerouter may send it another way."""
        if self._diversions and (lane := turn.queue.lane).edge in self._diversions:
            place = diverted(self._plan, car.vehicle, car.at(since_s, lane.number, from_m))
            car.put(self._plan.vehicle_at(place), place)
            turn = self._turn_from(lane, car) or self._roomiest(car, car.leg, since_s)
        self._join(car, turn, from_m, since_s)

    def _join(self, car: Car, turn: Turn, from_m: float, since_s: float, share: float = 1.0) -> None:
        """`share` is how much of the lane's delay is still ahead of it."""
        queue, vehicle = turn.queue, car.vehicle
        lane = queue.lane
        car.turn, car.from_m, car.since_s = turn, from_m, since_s
        if car.has_stops:
            from_m, since_s = self._plan_halts(car, lane)
        to_m = lane.length_m if turn.movement else vehicle.arrival_m
        ready_s = reached_s(vehicle, lane, to_m - from_m, since_s) + turn.delay_s * share
        self._line_up(car, queue, ready_s if ready_s > since_s else since_s)  # a taught delay may be negative

    def _line_up(self, car: Car, queue: Queue, ready_s: float) -> None:
        car.ready_s = ready_s
        queue.room_m -= car.space_m
        if not (cars := queue.cars):
            cars.append(car)
        elif cars[-1].ready_s <= ready_s:
            return cars.append(car)
        else:
            cars.insert(rank := _rank(car, queue), car)
            if rank:
                return None
        return self._book(queue, car, ready_s, car.headways)

    def _plan_halts(self, car: Car, lane: Lane) -> tuple[float, float]:
        """Returns from where and when it drives freely."""
        car.halts = halts = plan_halts(self._books.spaces, car.vehicle, car.joined(lane.number), lane)
        if not halts:
            return car.from_m, car.since_s
        if car.parks_next and halts[0].begun_s == halts[0].reached_s:
            car.space_m = 0.0
        return halts[-1].position_m, halts[-1].free_s

    def _book(self, queue: Queue, car: Car, earliest_s: float, headways: float) -> None:
        """For the first moment from this time on at which the foremost car can go."""
        turn, ready_s = car.turn, car.ready_s
        time_s = earliest_s if earliest_s > ready_s else ready_s
        if turn.greens is not None:
            time_s = turn.greens.opens(time_s, queue.left_s, turn.headway_s * headways)
            if time_s >= ready_s + self._patience_s:
                time_s = max(min(time_s, max(ready_s, queue.left_s) + self._patience_s + 1), earliest_s)
                if time_s == inf:
                    queue.due_s = time_s
                    return
        elif time_s < (free_s := queue.left_s + turn.headway_s * headways) and turn.movement:
            time_s = free_s
        queue.due_s = time_s
        self._agenda[floor(time_s)].append(queue)

    # Turns are made when they are first driven.

    def _turn_from(self, lane: Lane, car: Car) -> Turn | None:
        """None if its leg cannot be driven on this lane."""
        return next((turn for turn in self._turns[car.legs[car.leg]] if turn.queue.lane is lane), None)

    def _new_turns(self, leg: Leg) -> list[Turn]:
        return [self._new_turn(self._queues[lane.number], leg.onto) for lane in leg.lanes]

    def _new_turn(self, queue: Queue, onto: Edge | None) -> Turn:
        calibration = self._calibration
        if not queue.is_own:
            return Turn(queue, None, 0.0)
        if not onto:
            return Turn(queue, None, calibration.arrival_delay_s(queue.lane))
        lane, movements = queue.lane, self._plan.roads.movements
        movement = lane.movements[onto]
        turn = Turn(queue, movement, *calibration.timing(movement))
        turn.overrules = [minor for minor in movement.overrules if calibration.gives_way(movements[minor])]
        turn.is_conditional = bool(calibration.gives_way(movement) or self._diversions)
        if movement.signal in self._plan.programs:
            turn.greens = self._greens(self._program(movement.signal), movement.link)
        if not (lane.signs or lane.class_speeds_mps or lane.edge in self._diversions):
            turn.limit_mps, turn.at_limit_s = lane.speed_mps, lane.length_m / lane.speed_mps
        return turn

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
                turn.greens = self._greens(self._program(turn.movement.signal), turn.movement.link)
                if turn.queue.cars and (car := turn.queue.cars[0]).turn is turn:
                    self._book(turn.queue, car, now_s, car.headways)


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
