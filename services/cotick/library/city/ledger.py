"""A district's books, which both resolutions keep in turn. They are the entity's, so a switch loses nothing.

A step is opened at its beginning, and closed at its end, when its news leaves.

Invariant: each vehicle that is due and has not arrived is in one district, and there in exactly one
of the inbox, the engine, the handover and the open step's news.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import sub

from cotick import ModelError
from cotick.errors import suggestion
from cotick.library.city.congestion import Congestion
from cotick.library.city.engine import Census, Handover, Picture, Place, Step, horizon_m
from cotick.library.city.lessons import Lesson
from cotick.library.city.plan import Part
from cotick.library.city.state import Border
from cotick.library.city.trips import seconds


@dataclass(slots=True)
class Ledger:
    next_step_s: int = 0  # on SUMO's clock; the end of the open step
    span_s: int = 0  # of the open step
    next_departure: int = 0  # in the district's list
    # The open one, if its resolution has left. Every district makes a first step, to learn what it holds.
    step: Step | None = field(default_factory=lambda: Step(Census(), expects_more=True))
    handover: Handover | None = None  # between two resolutions
    inbox: list[Place] = field(default_factory=list)
    rooms_beyond: dict[int, tuple[tuple[int, float], ...]] = field(default_factory=dict)  # by neighbour
    neighbours_in_sumo: tuple[int, ...] = ()
    ghosts: dict[int, str] = field(default_factory=dict)  # by neighbour
    congestion: Congestion = field(default_factory=Congestion)
    told: tuple[bool, tuple[tuple[int, float], ...]] = (False, ())  # whether it is in SUMO, and its rooms
    just_told: tuple[Lesson, ...] = ()  # until the entity has learned them
    phases: dict[str, int] | None = None  # in which signals are held; None until the first order

    # As of the open step's beginning
    census: Census = field(default_factory=Census)
    arrived: int = 0
    durations_s: int | float = 0
    depart_delays_s: float = 0.0
    travel_time_s: int = 0
    teleports: int = 0
    collisions: int = 0
    picture: Picture = field(default_factory=lambda: Picture(0, ()))
    chosen: tuple[int, ...] = ()  # the followed vehicles that are here
    tracked: tuple[int | None, ...] = ()  # the real ones that are near, by station

    def hear(self, part: Part, time_s: float, border: Border) -> None:
        self.inbox += border.vehicles_for(part.number)
        if border.district in part.neighbours:
            self.rooms_beyond[border.district] = border.rooms_by_lane()
            self.ghosts[border.district] = border.ghosts
            if border.is_in_sumo != (border.district in self.neighbours_in_sumo):
                self.neighbours_in_sumo = tuple(sorted({*self.neighbours_in_sumo} ^ {border.district}))
        if border.slowness is not None:
            self.congestion.hear(part, border.district, time_s, border.slowness)

    def set_phases(self, part: Part, phases: Mapping[str, int | None]) -> None:
        programs = part.plan.programs
        for signal, phase in phases.items():
            if signal not in programs:
                raise ModelError(
                    f"there is no running traffic light {signal!r}; {suggestion(signal, programs)}"
                )
            if phase is not None and not 0 <= phase < (count := len(programs[signal].states)):
                raise ModelError(f"traffic light {signal!r} has the phases 0 to {count - 1}, not {phase}")
            if signal in part.signals:
                others = {name: held for name, held in (self.phases or {}).items() if name != signal}
                self.phases = others if phase is None else others | {signal: phase}

    def next_entry_s(self, part: Part) -> float:
        """When the next vehicle departs or comes in."""
        times_s = part.departures_s[self.next_departure : self.next_departure + 1]
        return min([math.inf, *times_s, *(place.time_s for place in self.inbox)])

    def open_step(self, part: Part, begin_s: int, end_s: int) -> list[Place]:
        """Returns who enters in it."""
        self.next_step_s, self.span_s = end_s, end_s - begin_s
        entering = [place for place in self.inbox if place.time_s < end_s]
        self.inbox = [place for place in self.inbox if place.time_s >= end_s]
        self.census = self.census.with_also(entering)
        self.travel_time_s -= _driven_s(entering, begin_s)
        first = self.next_departure
        self.next_departure = last = bisect_left(part.departures_s, end_s, first)
        if not part.plan.files.has_trips:
            due = zip(part.departures[first:last], part.departures_s[first:last], strict=True)
            return entering + [Place(vehicle.number, time_s) for vehicle, time_s in due]
        return entering + self.congestion.routed(part, begin_s, part.departures[first:last])

    def shorten_step(self, part: Part, end_s: int, entering: Sequence[Place]) -> list[Place]:
        """Takes back those who would have entered after the open step's new end, and returns the others."""
        begin_s = self.next_step_s - self.span_s
        self.next_step_s, self.span_s = end_s, end_s - begin_s
        last = bisect_left(part.departures_s, end_s, hi=self.next_departure)
        entering, self.next_departure = entering[: len(entering) - (self.next_departure - last)], last
        later = [place for place in entering if place.time_s >= end_s]
        self.inbox[:0], self.census = later, Census(*map(sub, self.census, Census().with_also(later)))
        self.travel_time_s += _driven_s(later, begin_s)
        return [place for place in entering if place.time_s < end_s]

    def rooms(self, part: Part, just_left: Sequence[Place]) -> dict[int, float]:
        """Beyond the border, for the open step. The neighbours have not counted those that have just left."""
        far_m = horizon_m(self.span_s)
        rooms: dict[int, float] = {
            lane: room_m
            for told in self.rooms_beyond.values()
            for lane, room_m in told
            if lane in part.exits and room_m < far_m
        }
        for place in just_left:
            if place.lane in rooms:
                rooms[place.lane] -= part.plan.vehicles[place.vehicle].type.space_m
        return rooms

    def close_step(self, step: Step) -> None:
        self.step, self.census, self.just_told = None, step.census, step.lessons
        self.picture = step.picture or self.picture
        self.travel_time_s += step.census.driving * self.span_s
        self.travel_time_s += _driven_s(step.leaving, self.next_step_s - self.span_s)
        self.span_s = 0
        self.teleports += step.teleports
        self.collisions += step.collisions
        if step.trips:
            self.arrived += len(step.trips)
            self.durations_s = seconds(self.durations_s + sum([trip.duration_s for trip in step.trips]))
            self.depart_delays_s += sum([trip.depart_delay_s for trip in step.trips])

    def keep(self, part: Part, step: Step | None, handover: Handover) -> None:
        """From a resolution that leaves. One in the junction before a border goes on to the neighbour."""
        staying = [place for place in handover.places if part.plan.owner_of(place) == part.number]
        crossing = [place for place in handover.places if part.plan.owner_of(place) != part.number]
        self.handover, step = Handover(staying, handover.phases), step or Step(self.census)
        assert Census().with_also(handover.places) == step.census, "the engine has lost count of its vehicles"
        self.step = step._replace(
            census=Census().with_also(staying),
            leaving=(*step.leaving, *crossing),
            lessons=step.lessons + handover.lessons,
        )


def _driven_s(places: Sequence[Place], since_s: int) -> int:
    """Until they crossed a border. A step counts only those that it ends with, for its whole span."""
    return round(sum([place.time_s - since_s for place in places if place.departure]))
