"""Corrects measured lessons by letting the queues drive the stretch that SUMO drove.

A headway that is too long makes a queue grow without end, and one that is as much too short changes
little. So errors do not cancel, and each headway is taken one standard error short. Where the queues
still hold more vehicles than SUMO did, it is shortened further. At a bottleneck whose headway was right,
that makes the queues far too fast. The shortening is then taken back as far as needed, but no headway
becomes longer than was measured. What is left of the difference is spread over the kilometres driven.

Where edges are compared, each trip takes the way that it took in SUMO. For the remainder the queues
route the trips themselves, as in a run.
"""

import math
from collections.abc import Mapping, Set
from typing import Final

import numpy as np
from numpy.typing import NDArray

from cotick.library.city.coarse.calibration import REMAINDER, Calibration
from cotick.library.city.coarse.queues import QueueModel
from cotick.library.city.lessons import Lesson, Subject
from cotick.library.city.plan import Part
from cotick.library.city.steps import USUAL_STEP_S
from cotick.library.city.teaching.trial import Detours, Observation, Progress, Trial

_ROUNDS: Final = 2
_SPREAD: Final = 0.3  # the standard deviation of single headways, as a share of their mean
_FEWEST_SAMPLES: Final = 25  # a headway with fewer leans on the others of its kind
_GAIN: Final = 0.45  # of a headway, for an edge's relative excess of vehicles
_LARGEST_CUT: Final = 0.25
_CHANCE_VEHICLES: Final = 3  # on an edge with fewer, an excess says little
_FAR_TOO_FAST: Final = 0.1  # of SUMO's time for a kilometre


class Fitter:
    def __init__(self, part: Part, begin_s: int, counted: Set[int]) -> None:
        """`part` is the whole city."""
        self._part, self._begin_s, self._counted = part, begin_s, counted

    def trial(self, lessons: Mapping[Subject, Lesson], detours: Detours | None = None) -> Trial:
        queues = QueueModel(self._part, Calibration(self._part.plan, lessons))
        return Trial(self._part, queues, self._begin_s, USUAL_STEP_S, self._counted, detours)

    def fitted(self, sumo: Observation, since: Observation | None = None) -> dict[Subject, Lesson]:
        """The remainder is that of the time `since` an earlier observation, when the streets had filled."""
        cuts = np.zeros(len(self._part.edges))
        for _ in range(_ROUNDS):
            loads = self.trial(self._shortened(sumo, cuts), sumo.detours).run_until(sumo.until_s).mean_loads
            scale = np.maximum(loads, sumo.mean_loads) + _CHANCE_VEHICLES
            cuts = np.clip(cuts + _GAIN * np.subtract(loads, sumo.mean_loads) / scale, 0, _LARGEST_CUT)
        lessons, wanted = self._shortened(sumo, cuts), since.until(sumo) if since else sumo.progress
        if (remainder_s := self._remainder_s(lessons, sumo, since)) is None:
            return lessons
        if remainder_s > _FAR_TOO_FAST * _seconds_per_km(wanted):
            as_measured_s = self._remainder_s(sumo.lessons, sumo, since)
            if as_measured_s is not None and as_measured_s < remainder_s:
                share = max(-as_measured_s, 0) / (remainder_s - as_measured_s)
                lessons, remainder_s = self._shortened(sumo, cuts, share), max(as_measured_s, 0.0)
        return lessons | {REMAINDER: Lesson(*REMAINDER, round(remainder_s, 3), 1)}

    def _remainder_s(
        self, lessons: Mapping[Subject, Lesson], sumo: Observation, since: Observation | None
    ) -> float | None:
        """What a kilometre takes longer in SUMO than in the queues. None if nobody drove."""
        queues = self.trial(lessons)
        if since:
            ours = queues.run_until(since.until_s).until(queues.run_until(sumo.until_s))
            wanted = since.until(sumo)
        else:
            ours, wanted = queues.run_until(sumo.until_s).progress, sumo.progress
        return (
            _seconds_per_km(wanted) - _seconds_per_km(ours)
            if ours.distance_m > 0 < wanted.distance_m
            else None
        )

    def _shortened(
        self, sumo: Observation, cuts: NDArray[np.float64], share: float = 1.0
    ) -> dict[Subject, Lesson]:
        """Each headway loses this share of its standard error and of its edge's cut."""
        lessons, lanes = dict(sumo.lessons), self._part.plan.roads.lane_by_id
        for subject, lesson in sumo.lessons.items():
            if lesson.quantity == "headway" and lesson.at:
                error = _SPREAD / math.sqrt(max(lesson.samples, _FEWEST_SAMPLES))
                lost = 1 - (1 - float(cuts[lanes[lesson.at].edge.number])) * (1 - error)
                lessons[subject] = lesson._replace(mean_s=round(lesson.mean_s * (1 - share * lost), 3))
        return lessons


def _seconds_per_km(progress: Progress) -> float:
    return 1000 * progress.driving_s / progress.distance_m
