"""One engine drives a stretch of the whole city, outside any run."""

from bisect import bisect_left
from collections.abc import Mapping, Set
from operator import add
from typing import Final, NamedTuple, TypeAlias

from cotick.library.city.congestion import REPORT_PERIOD_S, Congestion
from cotick.library.city.engine import AT_ORIGIN, Engine, Picture, Place, Request, Step
from cotick.library.city.fine.process import Child
from cotick.library.city.ledger import Ledger
from cotick.library.city.lessons import Lesson, Subject, merged
from cotick.library.city.plan import Part
from cotick.library.city.reading.vehicles import Vehicle
from cotick.library.city.state import Border

_STALLED_AFTER_S: Final = 120  # on one spot, which is longer than a usual signal is red

Detours: TypeAlias = Mapping[int, tuple[int, ...]]  # by vehicle


class Progress(NamedTuple):
    """Summed over vehicles."""

    driving_s: float = 0.0
    waiting_s: float = 0.0  # to depart
    distance_m: float = 0.0
    departed: float = 0
    teleports: float = 0
    stalled_s: float = 0.0  # only SUMO tells

    @property
    def pace(self) -> float | None:
        """The seconds spent, with those before departure, for each metre driven."""
        return (self.driving_s + self.waiting_s) / self.distance_m if self.distance_m >= 1 else None


class Observation(NamedTuple):
    """Of an engine, from the beginning of its trial."""

    until_s: int
    progress: Progress
    mean_loads: list[float]  # the vehicles on each edge
    lessons: dict[Subject, Lesson]
    detours: Detours  # that its trips were given

    def until(self, later: "Observation") -> Progress:
        return Progress(*(then - now for now, then in zip(self.progress, later.progress, strict=True)))


class _AsBefore(Congestion):
    """Gives each trip the way that it had in another trial."""

    def __init__(self, detours: Detours) -> None:
        super().__init__()
        self._detours = detours

    def routed(self, part: Part, time_s: float, due: list[Vehicle]) -> list[Place]:
        first_step_s = part.plan.configuration.first_step_s
        return [
            Place(one.number, first_step_s(one.depart_s), detour=self._detours.get(one.number, ()))
            for one in due
        ]


class Trial:
    def __init__(
        self,
        part: Part,
        engine: Engine,
        begin_s: int,
        span_s: int,
        counted: Set[int],
        detours: Detours | None = None,
    ) -> None:
        """The engine has taken over empty streets at `begin_s`. It makes steps of `span_s`.

        Only the `counted` vehicles make its progress. Without `detours`, it routes the trips by its traffic.
        """
        self._part, self._engine, self._begin_s, self._span_s = part, engine, begin_s, span_s
        self._counted = counted
        first = bisect_left(part.departures, float(begin_s), key=lambda vehicle: vehicle.depart_s)
        self._ledger = Ledger(
            begin_s, first, congestion=Congestion() if detours is None else _AsBefore(detours)
        )
        self._routes_trips = part.plan.files.has_trips and detours is None
        self._detours: dict[int, tuple[int, ...]] = {}
        self._loads = [0] * len(part.edges)
        self._lessons: list[Lesson] = []
        self._finished: list[tuple[float, float, float]] = []
        self._standing_s: dict[tuple[int, float, float], int] = {}  # by vehicle and spot
        self._stalled_s = 0.0

    def run_until(self, time_s: int) -> Observation:
        part, ledger = self._part, self._ledger
        while (begin_s := ledger.next_step_s) < time_s:
            if not any(ledger.census):
                begin_s = int(min(max(ledger.next_entry_s(part), begin_s), time_s - 1))
            end_s = min(begin_s + self._span_s - begin_s % self._span_s, time_s)
            entering = ledger.open_step(part, begin_s, end_s)
            if self._routes_trips:
                self._detours |= {one.vehicle: one.detour for one in entering if not one.departure}
            is_sampled = end_s % REPORT_PERIOD_S == 0
            wants = is_sampled, is_sampled and self._routes_trips
            self._note(step := self._engine.step(Request(begin_s, end_s, entering, {}, *wants)))
            ledger.close_step(step)
            ledger.hear(part, end_s, Border.after(step, part, is_in_sumo=False))
        handover = self._engine.hand_over(time_s)
        self._lessons += handover.lessons
        places = [place for place in (*handover.places, *ledger.inbox) if place.vehicle in self._counted]
        each = [(0.0, 0.0, 0.0), *self._finished, *(self._so_far(place, time_s) for place in places)]
        driving_s, waiting_s, distance_m = map(sum, zip(*each, strict=True))
        departed = ledger.arrived + ledger.census.driving
        return Observation(
            time_s,
            Progress(driving_s, waiting_s, distance_m, departed, ledger.teleports, self._stalled_s),
            [load * REPORT_PERIOD_S / max(time_s - self._begin_s, 1) for load in self._loads],
            merged({}, self._lessons),
            dict(self._detours),
        )

    def _note(self, step: Step) -> None:
        numbers = self._part.plan.numbers
        self._lessons += step.lessons
        self._finished += [
            (trip.duration_s, trip.depart_delay_s, trip.route_length_m)
            for trip in step.trips
            if numbers[trip.id] in self._counted
        ]
        if step.picture:
            self._loads = list(map(add, self._loads, step.picture.loads))
            self._note_stalls(step.picture)

    def _note_stalls(self, picture: Picture) -> None:
        vehicles = self._part.plan.vehicles
        self._standing_s = {
            (number, x, y): self._standing_s.get((number, x, y), 0) + REPORT_PERIOD_S
            for number, x, y, _, stands in picture.cars
            if stands and number in self._counted and not vehicles[number].itinerary.stops
        }
        stalled = sum(stood_s > _STALLED_AFTER_S for stood_s in self._standing_s.values())
        self._stalled_s += stalled * REPORT_PERIOD_S

    def _so_far(self, place: Place, time_s: int) -> tuple[float, float, float]:
        """Its seconds of driving and of waiting to depart, and its metres."""
        vehicle = self._part.plan.vehicle_at(place)
        if not place.departure:
            return 0.0, time_s - vehicle.depart_s, 0.0
        distance_m = place.log.earlier_m
        if place.lane != AT_ORIGIN:
            distance_m += sum(leg.length_m for leg in vehicle.itinerary.legs[: place.leg]) + place.position_m
            distance_m -= vehicle.start_m if place.stage else place.departure.position_m
        return time_s - place.departure.time_s, place.departure.time_s - vehicle.depart_s, distance_m


class SumoTrial(Child):
    """A trial in SUMO's own process, so that SUMO drives on while the queues are fitted."""

    CHILD = f"{__package__}.child"

    def load(self) -> None:
        """Returns when SUMO has accepted the files, and made its first step."""
        self._send("load")
        self._receive()

    def begin(self, begin_s: int, counted: Set[int]) -> None:
        self._send("begin_trial", begin_s, counted)

    def drive_until(self, time_s: int) -> None:
        self._send("run_until", time_s)

    def observation(self) -> Observation:
        """It waits for the earliest that has been asked for."""
        observation: Observation = self._receive()
        return observation
