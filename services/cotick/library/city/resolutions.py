"""A district's two resolutions. Both drive an engine through steps, and differ only in which.

A step's news leaves at its end, when the vehicles are where it says. So neighbours never wait for each
other within an instant, and the SUMOs of all districts work at the same time.
"""

import math
from functools import lru_cache
from typing import Any, ClassVar, Final, Self

from cotick import Atomic, Input, Inputs, Output, Outputs, Resolution
from cotick.library.city.coarse.calibration import Calibration
from cotick.library.city.coarse.queues import QueueModel
from cotick.library.city.congestion import REPORT_PERIOD_S
from cotick.library.city.engine import Handover, Picture, Place, Request, Step
from cotick.library.city.fine.process import SumoProcess
from cotick.library.city.ledger import Ledger
from cotick.library.city.lessons import Lesson, Lessons, merged
from cotick.library.city.plan import Plan, Share
from cotick.library.city.reading.roads import is_near
from cotick.library.city.state import Border, DistrictState
from cotick.library.city.teaching.cache import lessons_of
from cotick.library.city.teaching.checked import CheckedLessons
from cotick.library.city.trips import Trip
from cotick.library.v2x import VehicleState

LESSON_PERIOD_S: Final = 120


class Stepping(Atomic, Resolution[DistrictState]):
    IS_SUMO: ClassVar[bool]

    border_in = Input[Border]()
    tracked = Input[VehicleState]()
    signals = Input[dict[str, int | None]]()
    border_out = Output[Border]()
    trips = Output[Trip]()
    measured = Output[tuple[Lesson, ...]]()

    share: Final[Share]
    followed: Final[tuple[int, ...]]
    radius_m: Final[float]
    sample_period_s: Final[int]

    def keeping(self, ledger: Ledger) -> Self:
        self._ledger = ledger
        return self

    def start(self) -> None:
        self._part, ledger = self.share.part(), self._ledger
        handover, ledger.handover = ledger.handover or Handover((), {}), None
        self._take_over(self._next_step_s(), handover)
        self._wake_at(self._next_step_s())

    def output(self) -> Outputs:
        if step := self._open_step():
            has_news = step.leaving or step.ghosts or step.slowness is not None
            if has_news or (self.IS_SUMO, step.rooms) != self._ledger.told:
                yield self.border_out(self._border(step))
            for trip in step.trips:
                yield self.trips(trip)
            if step.lessons:
                yield self.measured(step.lessons)

    def internal(self) -> None:
        time_s = self._part.plan.begin_s + round(self.now)
        if step := self._open_step():
            self._close(time_s, step)
        if (begin_s := self._next_begin_s(time_s, step)) == time_s:
            self._go_on(self._opened(time_s, step))
        else:
            self._wake_at(begin_s)

    def confluent(self, inputs: Inputs) -> None:
        self._hear(inputs)
        self.internal()

    def external(self, elapsed: float, inputs: Inputs) -> None:
        self._hear(inputs)
        if self._ledger.inbox and self._is_idle():
            self._wake_at(self._next_step_s())

    def publish(self, public: DistrictState) -> DistrictState:
        ledger = self._ledger
        waiting, driving, roll = ledger.census.with_also(ledger.inbox)
        queued, loads, cars = ledger.picture
        fields: dict[str, Any] = {
            "waiting": waiting,
            "driving": driving,
            "roll": roll,
            "arrived": ledger.arrived,
            "durations_s": ledger.durations_s,
            "depart_delays_s": ledger.depart_delays_s,
            "teleports": ledger.teleports,
            "collisions": ledger.collisions,
            "followed": len(ledger.chosen) + len(ledger.tracked),
            "queued": queued,
            "loads": loads,
            "cars": cars,
            "travel_time_s": ledger.travel_time_s,
        }
        return public if vars(public) == fields else DistrictState(**fields)  # the same needs no new checks

    def _take_over(self, time_s: int, handover: Handover) -> None:
        raise NotImplementedError

    def _begin(self, request: Request) -> None:
        raise NotImplementedError

    def _open_step(self) -> Step | None:
        raise NotImplementedError

    def _is_idle(self) -> bool:
        raise NotImplementedError

    def _span_s(self) -> int:
        return 1

    def _next_step_s(self) -> int:
        return max(self._ledger.next_step_s, self._part.plan.begin_s + math.ceil(self.now))

    def _wake_at(self, time_s: float) -> None:
        self.hold(math.floor(time_s) - self._part.plan.begin_s - self.now if time_s < math.inf else math.inf)

    def _next_begin_s(self, time_s: int, last: Step | None) -> float:
        """The end of the last step, or later if the district is empty."""
        ledger, part = self._ledger, self._part
        is_busy = last and (any(last.census) or last.rooms or last.expects_more)
        if is_busy or (next_entry_s := ledger.next_entry_s(part)) < time_s + 1:
            return time_s
        # The run must not end before the city has sampled this state.
        until_sample_s = (part.plan.begin_s - time_s) % self.sample_period_s or math.inf
        ledger.picture = Picture(0, (0,) * len(part.edges))
        return min(next_entry_s, time_s + until_sample_s)

    def _go_on(self, request: Request) -> None:
        self._begin(request)
        self._wake_at(request.end_s)

    def _open(self, time_s: int, last: Step | None) -> None:
        self._begin(self._opened(time_s, last))

    def _opened(self, time_s: int, last: Step | None) -> Request:
        """Opens the step that begins then in the ledger."""
        ledger, part = self._ledger, self._part
        span_s, run_s = self._span_s(), math.floor(self.now)
        end_s = part.plan.begin_s + run_s + span_s - run_s % span_s
        entering = ledger.open_step(part, time_s, end_s)
        if self.followed:
            ledger.chosen += tuple(place.vehicle for place in entering if place.vehicle in self.followed)
        return self._request(time_s, end_s, entering, last)

    def _border(self, step: Step) -> Border:
        return Border.after(step, self._part, is_in_sumo=self.IS_SUMO)

    def _close(self, time_s: int, step: Step) -> None:
        ledger, part = self._ledger, self._part
        ledger.close_step(step)
        ledger.told = self.IS_SUMO, step.rooms
        if part.plan.files.has_trips or part.plan.files.has_jumps:  # its own news concerns it too
            ledger.hear(part, time_s, self._border(step))
        if ledger.chosen:
            gone = {place.vehicle for place in step.leaving} | {
                part.plan.numbers[trip.id] for trip in step.trips
            }
            ledger.chosen = tuple(number for number in ledger.chosen if number not in gone)

    def _request(self, begin_s: int, end_s: int, entering: list[Place], last: Step | None) -> Request:
        part = self._part
        run_s = end_s - part.plan.begin_s
        return Request(
            *(begin_s, end_s, entering, self._ledger.rooms(part, last.leaving if last else ())),
            wants_picture=run_s % self.sample_period_s == 0,
            wants_slowness=part.plan.files.has_trips and run_s % REPORT_PERIOD_S == 0,
            wants_lessons=run_s % LESSON_PERIOD_S == 0,
            phases=self._ledger.phases or {},
            neighbours_in_sumo=self._ledger.neighbours_in_sumo,
            ghosts=tuple(self._ledger.ghosts.values()),
        )

    def _hear(self, inputs: Inputs) -> None:
        ledger, part = self._ledger, self._part
        for border in inputs[self.border_in]:
            ledger.hear(part, part.plan.begin_s + self.now, border)
        for phases in inputs[self.signals]:
            ledger.set_phases(part, phases)
        for state in inputs[self.tracked]:
            if state.latitude is not None and state.longitude is not None:
                point = part.plan.roads.point_of(state.latitude, state.longitude)
                ledger.tracked = tuple(station for station in ledger.tracked if station != state.station_id)
                if is_near(point, part.edges, self.radius_m):
                    ledger.tracked += (state.station_id,)


class Queues(Stepping):
    """A long step is driven only in its last second.

    Until then a switch, an order for a signal or a neighbour's going into SUMO can end it early.
    """

    IS_SUMO = False

    longest_step_s: Final[int]
    self_taught: Final[bool]
    lessons: Final[Lessons]  # what the district had learned in this run when this began

    def internal(self) -> None:
        if self._undriven:
            self._begin(self._undriven)
            self._wake_at(self._ledger.next_step_s)
        else:
            super().internal()

    def external(self, elapsed: float, inputs: Inputs) -> None:
        super().external(elapsed, inputs)
        if self._undriven and self._span_s() == 1:
            self._begin(self._ending_now(self._undriven))
            self._wake_at(self._ledger.next_step_s)

    def stop(self) -> None:
        if hasattr(self, "_model"):
            if self._undriven:
                self._begin(self._ending_now(self._undriven))
            self._ledger.keep(self._part, self._open_step(), self._model.hand_over(self._next_step_s()))

    def saved_state(self) -> Any:
        return self._model.saved(), self._step, self._ledger, self._undriven

    def restore_state(self, state: Any) -> None:
        self._part, saved, self._ledger = self.share.part(), state[0], state[2]
        self._step: Step | None = state[1]  # the open one; as a field, each transition would check it
        self._undriven: Request | None = state[3]
        self._model = QueueModel(self._part, self._calibration(), saved)

    def _calibration(self) -> Calibration:
        files, stored = self._part.plan.files, self.share.configuration.lessons_file
        taught = lessons_of(files, stored) if self.self_taught else CheckedLessons()
        return _calibration(self._part.plan, taught, self.lessons)

    def _take_over(self, time_s: int, handover: Handover) -> None:
        self._model = QueueModel(self._part, self._calibration())
        self._model.take_over(time_s, handover)
        self._step = self._undriven = None

    def _go_on(self, request: Request) -> None:
        if request.end_s - request.begin_s > 1:
            self._undriven = request
            self._wake_at(request.end_s - 1)
        else:
            super()._go_on(request)

    def _begin(self, request: Request) -> None:
        self._step, self._undriven = self._model.step(request), None

    def _ending_now(self, request: Request) -> Request:
        """With the second that is under way. No sample and no report falls within a step."""
        end_s = max(self._part.plan.begin_s + math.ceil(self.now), request.begin_s + 1)
        entering = self._ledger.shorten_step(self._part, end_s, request.entering)
        return request._replace(end_s=end_s, entering=entering, wants_picture=False, wants_slowness=False)

    def _open_step(self) -> Step | None:
        return self._ledger.step or self._step

    def _is_idle(self) -> bool:
        return not (self._open_step() or self._undriven)

    def _close(self, time_s: int, step: Step) -> None:
        super()._close(time_s, step)
        self._step = None

    def _span_s(self) -> int:
        """Queues can take a vehicle in late and count its time from the border. SUMO cannot."""
        return (
            1 if self._ledger.neighbours_in_sumo or self._ledger.phases is not None else self.longest_step_s
        )


@lru_cache(maxsize=1)
def _calibration(plan: Plan, taught: CheckedLessons, learned: Lessons) -> Calibration:
    """At the start, all districts share one."""
    return Calibration(plan, merged(taught.lessons, learned))


class Sumo(Stepping):
    IS_SUMO = True
    replay_only = True  # SUMO's own saved states do not go on exactly as the run would have

    def using(self, process: SumoProcess) -> "Sumo":
        self._process = process
        return self

    def stop(self) -> None:
        if self._process.is_running and not self._part.stays_in_sumo:
            step = self._open_step()
            self._ledger.keep(self._part, step, self._process.hand_over(self._next_step_s()))

    def _take_over(self, time_s: int, handover: Handover) -> None:
        if not (self._part.stays_in_sumo and self._process.is_running):
            self._process.take_over(time_s, handover, self.random.getrandbits(31))

    def _begin(self, request: Request) -> None:
        self._process.begin(request)

    def _open_step(self) -> Step | None:
        return self._ledger.step or self._process.open_step()

    def _is_idle(self) -> bool:
        return self._ledger.step is None and not self._process.has_open_step

    def _close(self, time_s: int, step: Step) -> None:
        super()._close(time_s, step)
        self._process.close_step()
