"""A short run in SUMO teaches the queues, and checks them on a stretch that has not taught them.

Most cities need one check. A jam that builds up slowly hardly shows in so short a run, so SUMO goes on
while there is a sign of one, and each further stretch checks the lessons of all before it.
"""

import logging
import math
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Final

from cotick.library.city.lessons import Lesson, Subject
from cotick.library.city.plan import Plan
from cotick.library.city.reading.files import Files
from cotick.library.city.teaching.checked import TOLERANCE, CheckedLessons, Stretch
from cotick.library.city.teaching.fitting import Fitter
from cotick.library.city.teaching.stretch import best_s, choose_stretch
from cotick.library.city.teaching.trial import Progress, SumoTrial

log = logging.getLogger("cotick.city")

_NEAR_ENOUGH: Final = 0.07  # the mean error of the checks so far, that needs no further one
_MOST_CHECKS: Final = 4
_FAR_OFF: Final = 0.25  # an error that no further teaching will mend
_CHECKS_WITH_STALLS: Final = 3
_GROWTH: Final = 1.6  # of the stretch, from one check to the next
_NEARLY_ALL: Final = 0.85  # of the departures; the rest would make no fair check
_STALLED_SHARE: Final = 0.001  # of the vehicles' time
_LONGER_HEADWAYS: Final = 1.12
_MUCH_SLOWER: Final = 1.15
_CLEARING_S: Final = 1800  # after the last departure, since a jam is at its worst then
_SMALL_VEHICLE_S: Final = 500_000  # SUMO drives such a city in a few seconds
_GRIDLOCK_SHARE: Final = 0.005  # of the vehicles, that SUMO has to teleport
_GRIDLOCK_TELEPORTS: Final = 3
_GRIDLOCK_STALLS: Final = 0.1  # of the vehicles' time
_SEED: Final = 0


def teach(files: Files, sumo: SumoTrial) -> CheckedLessons:
    """The lessons that are kept come from the whole stretch, with the part that checked the others."""
    plan = Plan(files, 1, _SEED)
    if not (counted := _for_queues(plan)):
        return CheckedLessons()
    sumo.open(part := plan.parts[0])
    sumo.begin((stretch := choose_stretch(plan)).begin_s, counted)
    sumo.drive_until(stretch.check_s)
    sumo.drive_until(stretch.end_s)
    log.info("SUMO is teaching the queues, on the demand from %d s on", stretch.begin_s)
    fitter, last_s = Fitter(part, stretch.begin_s, counted), math.ceil(plan.vehicles[-1].depart_s)
    nearly_all_s = plan.vehicles[int(_NEARLY_ALL * len(plan.vehicles))].depart_s
    is_small = sum(map(best_s, plan.vehicles)) <= _SMALL_VEHICLE_S
    first = before = sumo.observation()
    lessons, errors = fitter.fitted(first), []
    for checks in range(1, _MOST_CHECKS + 1):
        queues = fitter.trial(lessons)
        ours = queues.run_until(stretch.check_s).until(queues.run_until(stretch.end_s))
        after = sumo.observation()
        lessons, sumos = fitter.fitted(after, since=first), before.until(after)
        taught = _checked(lessons.values(), stretch, ours, sumos)
        errors.append(error := taught.error or 0.0)
        if stretch.end_s >= nearly_all_s or taught.gridlocks or abs(error) > _FAR_OFF:
            break
        # Errors of either sign may be chance, but queues that have become too fast may be missing a jam.
        is_near = abs(fmean(errors)) <= _NEAR_ENOUGH and -_NEAR_ENOUGH <= error <= TOLERANCE
        has_stalls = sumos.stalled_s > _STALLED_SHARE * sumos.driving_s
        if is_small:  # any rush hour is near capacity, so only here is that worth SUMO's time
            may_jam = has_stalls or _is_near_capacity(fitter, lessons, sumos, last_s)
        else:
            may_jam = has_stalls and checks < _CHECKS_WITH_STALLS
        if is_near and not may_jam:
            break
        before, stretch = after, stretch.grown(_GROWTH)
        sumo.drive_until(stretch.end_s)
    log.info("%s", taught.report)
    return taught


def _checked(lessons: Iterable[Lesson], stretch: Stretch, ours: Progress, sumos: Progress) -> CheckedLessons:
    error = round(ours.pace / sumos.pace - 1, 4) if ours.pace and sumos.pace else None
    has_teleports = sumos.teleports - ours.teleports >= max(
        _GRIDLOCK_SHARE * sumos.departed, _GRIDLOCK_TELEPORTS
    )
    # Even if the queues lock too, the trips then depend on how SUMO's teleports clear the streets.
    gridlocks = has_teleports or sumos.stalled_s > _GRIDLOCK_STALLS * sumos.driving_s
    return CheckedLessons("\n".join(map(str, lessons)), stretch, error, gridlocks)


def _is_near_capacity(fitter: Fitter, lessons: Mapping[Subject, Lesson], sumo: Progress, last_s: int) -> bool:
    """Whether a little less capacity would make the whole run much slower than the check was."""
    reduced = {
        subject: lesson._replace(mean_s=lesson.mean_s * _LONGER_HEADWAYS)
        if lesson.quantity == "headway"
        else lesson
        for subject, lesson in lessons.items()
    }
    slower = fitter.trial(reduced).run_until(last_s + _CLEARING_S).progress
    return slower.driving_s * sumo.distance_m > _MUCH_SLOWER * sumo.driving_s * slower.distance_m


def _for_queues(plan: Plan) -> set[int]:
    """The vehicles that never come where only SUMO can drive them."""
    junctions = {junction for area in plan.files.sumo_areas for junction in area}
    return {
        vehicle.number
        for vehicle in plan.vehicles
        if not (junctions and any(leg.edge.end in junctions for leg in vehicle.itinerary.legs))
    }
