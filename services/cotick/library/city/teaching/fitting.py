"""Corrects measured lessons by letting the queues drive the stretch that SUMO drove.

A headway that is too long makes a queue grow without end, and one that is as much too short changes
little. So errors do not cancel, and each headway is taken one standard error short. Where the queues
still hold more vehicles than SUMO did, it is shortened further, and it is never lengthened. What is
left of the difference is spread over the kilometres driven.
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
from cotick.library.city.teaching.trial import Observation, Trial

_STEP_S: Final = 10  # as in a run
_ROUNDS: Final = 2
_SPREAD: Final = 0.3  # the standard deviation of single headways, as a share of their mean
_FEWEST_SAMPLES: Final = 25  # a headway with fewer leans on the others of its kind
_GAIN: Final = 0.45  # of a headway, for an edge's relative excess of vehicles
_LARGEST_CUT: Final = 0.25
_CHANCE_VEHICLES: Final = 3  # on an edge with fewer, an excess says little


class Fitter:
    def __init__(self, part: Part, begin_s: int, counted: Set[int]) -> None:
        """`part` is the whole city."""
        self._part, self._begin_s, self._counted = part, begin_s, counted

    def trial(self, lessons: Mapping[Subject, Lesson]) -> Trial:
        queues = QueueModel(self._part, Calibration(self._part.plan, lessons))
        return Trial(self._part, queues, self._begin_s, _STEP_S, self._counted)

    def fitted(self, sumo: Observation, since: Observation | None = None) -> dict[Subject, Lesson]:
        """The remainder is that of the time `since` an earlier observation, when the streets had filled."""
        cuts = np.zeros(len(self._part.edges))
        for _ in range(_ROUNDS):
            loads = self.trial(self._with_cuts(sumo.lessons, cuts)).run_until(sumo.until_s).mean_loads
            scale = np.maximum(loads, sumo.mean_loads) + _CHANCE_VEHICLES
            cuts = np.clip(cuts + _GAIN * np.subtract(loads, sumo.mean_loads) / scale, 0, _LARGEST_CUT)
        queues = self.trial(lessons := self._with_cuts(sumo.lessons, cuts))
        if since:
            ours, wanted = (
                queues.run_until(since.until_s).until(queues.run_until(sumo.until_s)),
                since.until(sumo),
            )
        else:
            ours, wanted = queues.run_until(sumo.until_s).progress, sumo.progress
        if ours.distance_m > 0 < wanted.distance_m:
            remainder_s = 1000 * (wanted.driving_s / wanted.distance_m - ours.driving_s / ours.distance_m)
            lessons[REMAINDER] = Lesson(*REMAINDER, round(remainder_s, 3), 1)
        return lessons

    def _with_cuts(
        self, lessons: Mapping[Subject, Lesson], cuts: NDArray[np.float64]
    ) -> dict[Subject, Lesson]:
        return {subject: self._cut(lesson, cuts) for subject, lesson in lessons.items()}

    def _cut(self, lesson: Lesson, cuts: NDArray[np.float64]) -> Lesson:
        if lesson.quantity != "headway" or not lesson.at:
            return lesson
        cut = float(cuts[self._part.plan.roads.lane_by_id[lesson.at].edge.number])
        error = _SPREAD / math.sqrt(max(lesson.samples, _FEWEST_SAMPLES))
        return lesson._replace(mean_s=round(lesson.mean_s * (1 - cut) * (1 - error), 3))
