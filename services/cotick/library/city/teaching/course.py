"""A short run in SUMO teaches the queues, and checks them on a stretch that has not taught them."""

import logging
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Final

from cotick.library.city.engine import Handover
from cotick.library.city.fine.process import SumoProcess
from cotick.library.city.lessons import Lesson, Lessons, Subject, merged
from cotick.library.city.plan import Plan
from cotick.library.city.reading.files import Files
from cotick.library.city.teaching.fitting import Fitter, Observation
from cotick.library.city.teaching.rehearsal import Progress, Rehearsal
from cotick.library.city.teaching.stretch import Stretch, choose_stretch

log = logging.getLogger("cotick.city")

TOLERANCE: Final = 0.15  # the aim is 10%, and so short a check is off by several more by chance
_SEED: Final = 0


@dataclass(frozen=True)
class Course:
    table: str = ""  # as in `Lessons`
    stretch: Stretch | None = None  # None if no vehicle drives where the queues would
    error: float | None = None  # of the queues' time for each metre, against SUMO's; None if nobody drove

    @cached_property
    def lessons(self) -> dict[Subject, Lesson]:
        return merged({}, Lessons(self.table))

    @property
    def has_failed(self) -> bool:
        return abs(self.error or 0) > TOLERANCE

    @property
    def report(self) -> str:
        if not self.stretch:
            return ""
        begin_s, check_s, end_s = self.stretch
        if self.error is None:
            return f"SUMO has taught the queues from {begin_s} s to {end_s} s; too few drove to check them"
        report = (
            f"taught by SUMO from {begin_s} s to {check_s} s, the queues' travel times differ from SUMO's"
            f" by {self.error:+.1%} from then to {end_s} s"
        )
        return report + "; so the city runs in SUMO, unless you set resolution=queues" * self.has_failed


def teach(files: Files) -> Course:
    """The check is of the first part's lessons. Those that are kept come from the whole stretch."""
    plan = Plan(files, 1, _SEED)
    if not (counted := _for_queues(plan)):
        return Course()
    (part,), (begin_s, check_s, end_s) = plan.parts, (stretch := choose_stretch(plan))
    log.info("SUMO is teaching the queues, on the demand from %d s to %d s", begin_s, end_s)
    with closing(SumoProcess(part)) as process:
        process.take_over(begin_s, Handover((), {}))
        sumo = Rehearsal(part, process, begin_s, 1, counted)
        first, whole = (_observed(sumo, time_s) for time_s in (check_s, end_s))
    queues = (fitter := Fitter(part, begin_s, counted)).rehearsal(fitter.fitted(first))
    ours, sumos = (
        _pace(queues.run_until(check_s), queues.run_until(end_s)),
        _pace(first.progress, whole.progress),
    )
    table = "\n".join(map(str, fitter.fitted(whole).values()))
    course = Course(table, stretch, round(ours / sumos - 1, 4) if ours and sumos else None)
    log.info("%s", course.report)
    return course


def _observed(sumo: Rehearsal, until_s: int) -> Observation:
    progress = sumo.run_until(until_s)
    return Observation(until_s, merged({}, sumo.lessons), sumo.mean_loads, progress)


def _for_queues(plan: Plan) -> set[int]:
    """The vehicles that never come where only SUMO can drive them."""
    junctions = {junction for area in plan.files.sumo_areas for junction in area}
    return {
        vehicle.number
        for vehicle in plan.vehicles
        if not (junctions and any(leg.edge.end in junctions for leg in vehicle.itinerary.legs))
    }


def _pace(before: Progress, after: Progress) -> float | None:
    """The seconds spent, with those before departure, for each metre driven between two moments."""
    driving_s, waiting_s, distance_m = (later - earlier for earlier, later in zip(before, after, strict=True))
    return (driving_s + waiting_s) / distance_m if distance_m >= 1 else None
