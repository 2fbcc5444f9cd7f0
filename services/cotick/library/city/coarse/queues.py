"""The queue model as an engine: vehicles depart, cross borders, arrive, and are handed over."""

import math
from collections.abc import Iterator
from itertools import compress
from typing import Final

from cotick.library.city.coarse.calibration import DAWDLING, Calibration
from cotick.library.city.coarse.driving import depart_speed_mps, free_speed_mps, lost_s
from cotick.library.city.coarse.halts import unhindered
from cotick.library.city.coarse.lanes import RETRY_S, Lanes
from cotick.library.city.coarse.traffic import (
    Books,
    Car,
    Origin,
    Queue,
    Saved,
    SavedCar,
    SavedOrigin,
    SavedQueue,
)
from cotick.library.city.engine import (
    AT_ORIGIN,
    HORIZON_M,
    Handover,
    Picture,
    Place,
    Request,
    Step,
    horizon_m,
)
from cotick.library.city.jumps import landing
from cotick.library.city.numerics import Floats, hundredths
from cotick.library.city.plan import Part
from cotick.library.city.reading.roads import Lane, Movement
from cotick.library.city.trips import Departure, Trip, trip_of

_QUEUED_AFTER_S: Final = 1.0
_FULL_FLOW_MPS: Final = 8.0  # the space of the vehicles that a lane can pass in a second, long ones too


class QueueModel(Lanes):
    def __init__(self, part: Part, calibration: Calibration, saved: Saved | None = None) -> None:
        super().__init__(part, calibration, saved.books if saved else Books())
        self._own = [self._queues[lane.number] for lane in part.lanes]
        self._exits = [self._queues[number] for number in part.exits]
        self._entries = [self._queues[lane.number] for lane in part.entries]
        self._cars = [queue.cars for queue in self._own]
        for index, edge in enumerate(part.edges):
            for lane in edge.lanes:
                self._queues[lane.number].edge_index = index
        self._origins: dict[int, Origin] = {}  # by lane
        if saved:
            self._restore(saved)

    # Checkpoints

    def saved(self) -> Saved:
        def cars_of(queue: Queue) -> Iterator[SavedCar]:
            for car in queue.cars:
                yield SavedCar(car.joined(queue.number), car.ready_s, car.space_m, tuple(car.halts))

        queues = (
            SavedQueue(queue.number, queue.room_m, queue.left_s, queue.due_s, tuple(cars_of(queue)))
            for queue in self._own
        )
        origins = (
            SavedOrigin(one.number, one.left_s, one.due_s, tuple(car.joined() for car in one.cars))
            for one in self._origins.values()
        )
        agenda = {
            second: [(one.number, isinstance(one, Origin)) for one in due]
            for second, due in self._agenda.items()
        }
        gaps = {
            second: [(queue.number, metres) for queue, metres in opening]
            for second, opening in self._gaps.items()
        }
        return Saved(self._books, tuple(queues), tuple(origins), agenda, gaps)

    def _restore(self, saved: Saved) -> None:
        for lane, left_s, due_s, places in saved.origins:
            origin = self._origin_on(self._plan.roads.lanes[lane])
            origin.left_s, origin.due_s = left_s, due_s
            origin.cars += (Car(self._plan.vehicle_at(place), place) for place in places)
        for second, due in saved.agenda.items():
            self._agenda[second] = [
                self._origins[lane] if is_origin else self._queues[lane] for lane, is_origin in due
            ]
        for second, opening in saved.gaps.items():
            self._gaps[second] = [(self._queues[lane], metres) for lane, metres in opening]
        for state in saved.queues:
            queue = self._queues[state.lane]
            queue.room_m, queue.left_s, queue.due_s = state.room_m, state.left_s, state.due_s
            for place, ready_s, space_m, halts in state.cars:
                queue.cars.append(car := Car(self._plan.vehicle_at(place), place))
                turn = self._turn_from(queue.lane, car)
                assert turn
                car.turn, car.ready_s, car.space_m, car.halts = turn, ready_s, space_m, halts

    # The switch

    def take_over(self, time_s: int, handover: Handover) -> None:
        for signal, (phase, spent_s) in handover.phases.items():
            program = self._calibration.program(signal)
            self._books.offsets_s[signal] = program.offset_for(phase, spent_s, time_s)
        # Those that are parked come first, since they have their spaces already.
        for place in sorted(handover.places, key=lambda place: not self._plan.is_parked(place)):
            if car := self._admitted(place):
                turn = place.position_m >= 0 and self._turn_from(self._plan.roads.lanes[place.lane], car)
                turn = turn or self._roomiest(car, car.leg, time_s)
                from_m = min(max(place.position_m, 0.0), length_m := turn.queue.lane.length_m)
                since_s = time_s + max(-place.position_m, 0) / max(place.speed_mps, 1)
                self._join(car, turn, from_m, since_s, 1 - from_m / length_m)

    def hand_over(self, time_s: int) -> Handover:
        places = [place for queue in self._own for place in self._places_in(queue, time_s)]
        phases = {signal: self._program(signal).phase_at(time_s) for signal in self._part.signals}
        phases |= {signal: (hold.phase, 0.0) for signal, hold in self._books.holds.items()}
        return Handover([*places, *self._at_origins()], phases)

    def _places_in(self, queue: Queue, time_s: int) -> Iterator[Place]:
        """Each is as far as it could drive, or else at the end of the queue; its speed is its wish."""
        tail_m = queue.lane.length_m
        for car in queue.cars:
            place = unhindered(car.vehicle, car.joined(queue.number), queue.lane, car.halts, time_s)
            if not self._plan.is_parked(place):
                place = place._replace(position_m=min(place.position_m, tail_m))
                tail_m = place.position_m - car.vehicle.type.space_m
            yield place

    def _at_origins(self) -> Iterator[Place]:
        return (car.joined() for lane in sorted(self._origins) for car in self._origins[lane].cars)

    # A step

    def step(self, request: Request) -> Step:
        self._teleports, span_s = 0, request.end_s - request.begin_s
        self._leaving: list[Place] = []
        self._trips: list[Trip] = []
        far_m = max(_FULL_FLOW_MPS * span_s, float(HORIZON_M))  # a lane that is not reported limits no flow
        for queue in self._exits:
            queue.room_m = float(request.rooms.get(queue.number, far_m))
        for queue in self._entries:
            queue.outflow_m = 0.0
        if request.phases or self._books.holds:
            self._hold_signals(request.phases, request.begin_s)
        for place in request.entering:
            if car := self._admitted(place):
                # Its time on the lane counts from the border, which it may have crossed some seconds ago.
                since_s = place.time_s - place.position_m / max(place.speed_mps, 1)
                self._enter(car, self._roomiest(car, car.leg, since_s), 0.0, since_s)
        self._run_until(request.end_s)
        return Step(
            *(self._books.census, tuple(self._leaving), tuple(self._trips), self._rooms(span_s)),
            self._teleports,
            picture=self._picture() if request.wants_picture else None,
            slowness=self._slowness() if request.wants_slowness else None,
        )

    def _admitted(self, place: Place) -> Car | None:
        """None for one that is at its origin, where it now waits."""
        books, car = self._books, Car(self._plan.vehicle_at(place), place)
        books.roll += place.vehicle
        if car.departure is None:
            books.waiting += 1
        else:
            books.driving += 1
        if place.lane != AT_ORIGIN:
            return car
        origin = self._origin_on(car.legs[0].lanes[0])
        origin.cars.append(car)
        if len(origin.cars) == 1:
            self._book_departure(origin, car.since_s)
        return None

    def _origin_on(self, lane: Lane) -> Origin:
        if lane.number not in self._origins:
            self._origins[lane.number] = Origin(lane.number, self._calibration.departure_headway_s(lane))
        return self._origins[lane.number]

    def _book_departure(self, origin: Origin, time_s: float) -> None:
        free_s = origin.left_s + origin.headway_s
        origin.due_s = due_s = time_s if time_s > free_s else free_s
        self._agenda[math.floor(due_s)].append(origin)

    def _depart(self, origin: Origin, now_s: float) -> None:
        books, configuration, cars = self._books, self._plan.configuration, origin.cars
        turn = self._roomiest(car := cars[0], 0, now_s)
        if not self._has_room(car, turn.queue, now_s):
            self._book_departure(origin, now_s + RETRY_S)
            return
        vehicle, lane = car.vehicle, turn.queue.lane
        free_mps, start_m = free_speed_mps(vehicle, lane, now_s), vehicle.start_m
        speed_mps = depart_speed_mps(vehicle, free_mps, configuration.depart_speed)
        if not car.departure:
            time_s = configuration.step_at_s(now_s)
            car.departure = Departure(time_s, lane.edge.id, lane.index, start_m, speed_mps)
            books.waiting -= 1
            books.driving += 1
        cars.popleft()
        origin.left_s, origin.due_s = now_s, math.inf
        starting_s = configuration.step_s + lost_s(free_mps, speed_mps, vehicle.type.acceleration_mps2)
        self._enter(car, turn, start_m, now_s + starting_s)
        if cars:
            self._book_departure(origin, cars[0].since_s)

    def _arrive(self, car: Car, lane: Lane, now_s: float) -> None:
        vehicle, departure = car.vehicle, car.departure
        assert departure
        if vehicle.itinerary.sequel:
            self._leaving.append(landing(vehicle, departure, car.log, now_s))
        else:
            time_s = max(self._plan.configuration.step_at_s(now_s), departure.time_s)
            speed_mps = free_speed_mps(vehicle, lane, now_s)
            self._trips.append(trip_of(vehicle, departure, car.log, time_s, lane, speed_mps))
        self._forget(car)

    def _leave(self, car: Car, movement: Movement, target: Queue, now_s: float) -> None:
        vehicle = car.vehicle
        # Empty lanes all look alike from here, and SUMO could not take two lanes' flow into one.
        for lane in movement.targets:
            queue = self._queues[lane.number]
            if vehicle.type.vehicle_class in lane.classes and queue.room_m > 0 and not lane.closures:
                target = queue
                break
        speed_mps = min(free_speed_mps(vehicle, target.lane, now_s), movement.speed_mps)
        speed_mps = hundredths(speed_mps) if speed_mps > 1.0 else 1.0
        position_m = hundredths((self._end_s - now_s - car.turn.crossing_s) * speed_mps)
        self._leaving.append(car.at(self._end_s, target.number, position_m, speed_mps))
        target.room_m -= car.space_m
        self._forget(car)

    def _forget(self, car: Car) -> None:
        self._books.driving -= 1
        self._books.roll -= car.vehicle.number

    # All lanes at once

    def _rooms(self, span_s: int) -> tuple[tuple[int, int], ...]:
        """Over a long step, about as many will make room as have just done so."""
        rooms, far_m = [], horizon_m(span_s)
        for queue in self._entries:
            room_m = queue.room_m + queue.outflow_m if span_s > 1 else queue.room_m
            # A lane may be shorter than the horizon of a long step, and an empty one is no news.
            if room_m <= (far_m if queue.cars else HORIZON_M) - 1:
                rooms.append((queue.number, math.ceil(room_m)))
        return tuple(rooms)

    def _counts(self) -> tuple[list[int], list[int]]:
        """On each edge, how many cars there are, and how many of them stand."""
        time_s, with_stops = self._end_s - _QUEUED_AFTER_S, {lane for lane, _ in self._books.spaces}
        loads, standing = [0] * len(self._part.edges), [0] * len(self._part.edges)
        for queue in compress(self._own, self._cars):
            # A car stands before it is due at the stop line, by as long as it takes to drive the queue.
            count, tail_s, limit_mps = 0, time_s, queue.limit_mps
            for car in queue.cars:
                if car.ready_s < tail_s:
                    count += 1
                    tail_s += car.space_m / limit_mps
                elif queue.number not in with_stops:
                    break
                elif car.halts and car.space_m:
                    count += any(halt.reached_s < time_s < halt.ended_s for halt in car.halts)
            loads[queue.edge_index] += len(queue.cars)
            standing[queue.edge_index] += count
        return loads, standing

    def _picture(self) -> Picture:
        loads, standing = self._counts()
        return Picture(sum(standing), tuple(loads))

    def _slowness(self) -> Floats:
        """As in SUMO, an empty lane counts as one vehicle at the limit."""
        import numpy as np

        cars, standing = np.array(self._counts(), float)
        empty = np.bincount([queue.edge_index for queue in self._own if not queue.cars], minlength=len(cars))
        return np.asarray((standing + (cars - standing) * 2 * DAWDLING) / (cars + empty))
