"""One engine drives a stretch of the whole city, outside any run."""

from bisect import bisect_left
from collections.abc import Set
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cotick.library.city.congestion import REPORT_PERIOD_S
from cotick.library.city.engine import AT_ORIGIN, Engine, Place, Request
from cotick.library.city.ledger import Ledger
from cotick.library.city.lessons import Lesson
from cotick.library.city.plan import Part
from cotick.library.city.state import Border
from cotick.library.city.trips import Trip


class Progress(NamedTuple):
    """Of one vehicle, or summed over many."""

    driving_s: float
    waiting_s: float  # to depart
    distance_m: float


class Rehearsal:
    def __init__(self, part: Part, engine: Engine, begin_s: int, span_s: int, counted: Set[int]) -> None:
        """The engine has taken over empty streets at `begin_s`. It makes steps of `span_s`."""
        self._counted = counted
        self.lessons: list[Lesson] = []
        self._loads, self._begin_s = np.zeros(len(part.edges)), begin_s
        self._part, self._engine, self._span_s = part, engine, span_s
        first = bisect_left(part.departures, float(begin_s), key=lambda vehicle: vehicle.depart_s)
        self._ledger = Ledger(begin_s, first)
        self._trips: list[Trip] = []

    @property
    def mean_loads(self) -> NDArray[np.float64]:
        """The vehicles on each edge so far."""
        return self._loads * REPORT_PERIOD_S / max(self._ledger.next_step_s - self._begin_s, 1)

    def run_until(self, time_s: int) -> Progress:
        """Returns how far the counted vehicles have come."""
        part, ledger = self._part, self._ledger
        while (begin_s := ledger.next_step_s) < time_s:
            if not any(ledger.census):
                begin_s = int(min(max(ledger.next_entry_s(part), begin_s), time_s - 1))
            end_s = min(begin_s + self._span_s - begin_s % self._span_s, time_s)
            entering = ledger.open_step(part, begin_s, end_s)
            is_sampled = end_s % REPORT_PERIOD_S == 0
            wants = is_sampled, is_sampled and part.plan.files.has_trips
            step = self._engine.step(Request(begin_s, end_s, entering, {}, *wants))
            if step.picture:
                self._loads += step.picture.loads
            ledger.close_step(step)
            ledger.hear(part, end_s, Border(part.number, False, step.leaving, (), step.slowness))
            self._trips += step.trips
            self.lessons += step.lessons
        handover = self._engine.hand_over(time_s)
        self.lessons += handover.lessons
        places = (place for place in (*handover.places, *ledger.inbox) if place.vehicle in self._counted)
        each = [
            Progress(trip.duration_s, trip.depart_delay_s, trip.route_length_m)
            for trip in self._trips
            if part.plan.numbers[trip.id] in self._counted
        ]
        each += [self._progress(place, time_s) for place in places]
        return Progress(*(sum(one[index] for one in each) for index in range(len(Progress._fields))))

    def _progress(self, place: Place, time_s: int) -> Progress:
        vehicle = self._part.plan.vehicle_at(place)
        if not place.departure:
            return Progress(0.0, time_s - vehicle.depart_s, 0.0)
        distance_m = place.log.earlier_m
        if place.lane != AT_ORIGIN:
            distance_m += sum(leg.length_m for leg in vehicle.itinerary.legs[: place.leg]) + place.position_m
            distance_m -= vehicle.start_m if place.stage else place.departure.position_m
        return Progress(
            time_s - place.departure.time_s, place.departure.time_s - vehicle.depart_s, distance_m
        )
