"""The queue model's parameters: what the geometry suggests, corrected by what SUMO has taught.

A turn's own measurements count most. Where it has few, those of the city's other turns of its kind
say how far the geometry's guess is off.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Final, NamedTuple, TypeAlias

from cotick.library.city.coarse.driving import lost_s
from cotick.library.city.lessons import Lesson, Quantity, Subject
from cotick.library.city.plan import Plan
from cotick.library.city.reading.roads import Lane, Movement
from cotick.library.city.reading.signals import Program

SIGNAL_HEADWAY_S: Final = 2.0  # 1,800 vehicles an hour of green
ROLLING_HEADWAY_S: Final = 1.6
GIVING_WAY_HEADWAY_S: Final = 2.5
DEPARTURE_HEADWAY_S: Final = 2.0
ACCELERATION_MPS2: Final = 2.3
DECELERATION_MPS2: Final = 4.5
DAWDLING: Final = 0.05  # of the free-flow time
STARTING_S: Final = 1.5  # at a signal, where about every other vehicle starts from a standstill
PRIOR_WEIGHT: Final = 2  # a guess counts as this many measurements
REMAINDER: Final[Subject] = "remainder", "", ""
_LARGEST_REMAINDER: Final = 0.3  # of the free-flow time
_LARGEST_WEIGHT: Final = 10  # of one turn within its kind
_SLOWING_S: Final = {"m": 1.5, "=": 1.5, "o": 1.5, "s": 4.0, "w": 4.0}  # by SUMO's link state
_TIMED: Final[tuple[Quantity, ...]] = ("delay", "crossing", "headway")  # as in `Timing`

_Kind: TypeAlias = tuple[bool, bool, str]  # of a movement: it has a signal, it gives way, and its direction


class Timing(NamedTuple):
    delay_s: float
    crossing_s: float
    headway_s: float


class Calibration:
    def __init__(self, plan: Plan, lessons: Mapping[Subject, Lesson]) -> None:
        self._plan, self._lessons = plan, lessons
        self._ratios = self._ratios_by_kind()

    def program(self, signal: str) -> Program:
        program = self._plan.programs[signal]
        if program.is_fixed:
            return program
        durations_s = (
            self._blended(("phase", signal, str(phase)), lasts_s)
            for phase, lasts_s in enumerate(program.durations_s)
        )
        return replace(program, durations_s=tuple(durations_s))

    def timing(self, movement: Movement) -> Timing:
        at, onto, kind = movement.lane.id, movement.onto.id, self._kind(movement)
        delay_s, crossing_s, headway_s = (
            self._blended((quantity, at, onto), guess_s * self._ratios.get((quantity, kind), 1.0))
            for quantity, guess_s in zip(_TIMED, _guessed(movement, kind), strict=True)
        )
        return Timing(delay_s + self._remainder_s(movement.lane), crossing_s, headway_s)

    def gives_way(self, movement: Movement) -> bool:
        """A measured delay includes the waits for gaps, so only an untaught movement waits for them."""
        return self._is_minor(movement) and ("delay", movement.lane.id, movement.onto.id) not in self._lessons

    def arrival_delay_s(self, lane: Lane) -> float:
        return self._seconds(("delay", lane.id, "")) + self._remainder_s(lane)

    def departure_headway_s(self, lane: Lane) -> float:
        return self._seconds(("headway", "", lane.id))

    def _remainder_s(self, lane: Lane) -> float:
        lesson, most_s = self._lessons.get(REMAINDER), _LARGEST_REMAINDER * lane.length_m / lane.speed_mps
        return min(max(lesson.mean_s * lane.length_m / 1000, -most_s), most_s) if lesson else 0.0

    def _seconds(self, subject: Subject) -> float:
        kind, guess_s = self._guess(*subject)
        return self._blended(subject, guess_s * self._ratios.get(kind, 1.0))

    def _blended(self, subject: Subject, guess_s: float) -> float:
        """A few measurements move the guess a little, and many replace it."""
        if not (lesson := self._lessons.get(subject)):
            return guess_s
        return guess_s + (lesson.mean_s - guess_s) * lesson.samples / (lesson.samples + PRIOR_WEIGHT)

    def _ratios_by_kind(self) -> dict[Hashable, float]:
        measured_s: dict[Hashable, float] = defaultdict(float)
        guessed_s: dict[Hashable, float] = defaultdict(float)
        for subject, lesson in self._lessons.items():
            try:
                kind, guess_s = self._guess(*subject)
            except KeyError:  # it has no guess, or is from another network
                continue
            weight = min(lesson.samples, _LARGEST_WEIGHT)
            measured_s[kind] += weight * lesson.mean_s
            guessed_s[kind] += weight * guess_s
        return {
            kind: max(measured_s[kind] + PRIOR_WEIGHT, 0) / (total_s + PRIOR_WEIGHT)
            for kind, total_s in guessed_s.items()
        }

    def _guess(self, quantity: Quantity, at: str, onto: str) -> tuple[Hashable, float]:
        """The subject's kind, and its untaught value."""
        roads = self._plan.roads
        if quantity in ("phase", "remainder"):
            raise KeyError(quantity)
        if not at:
            lanes = sum("passenger" in lane.classes for lane in roads.lane_by_id[onto].edge.lanes)
            return "departure", DEPARTURE_HEADWAY_S / max(lanes, 1)
        lane = roads.lane_by_id[at]
        if not onto:
            return "arrival", _dawdling_s(lane)
        kind = self._kind(movement := lane.movements[roads.edge_by_id[onto]])
        return (quantity, kind), _guessed(movement, kind)[_TIMED.index(quantity)]

    def _kind(self, movement: Movement) -> _Kind:
        return movement.signal in self._plan.programs, self._is_minor(movement), movement.direction.lower()

    def _is_minor(self, movement: Movement) -> bool:
        if program := self._plan.programs.get(movement.signal):
            return movement.link in program.minor_links
        return movement.priority in _SLOWING_S


def _dawdling_s(lane: Lane) -> float:
    return DAWDLING * lane.length_m / lane.speed_mps


def _guessed(movement: Movement, kind: _Kind) -> Timing:
    lane, (has_signal, is_minor, _) = movement.lane, kind
    delay_s = _dawdling_s(lane) + lost_s(lane.speed_mps, movement.speed_mps, DECELERATION_MPS2)
    delay_s += 0 if has_signal else _SLOWING_S.get(movement.priority, 0.0)
    crossing_s = movement.length_m / movement.speed_mps + STARTING_S * has_signal
    crossing_s += lost_s(movement.onto.speed_mps, movement.speed_mps, ACCELERATION_MPS2)
    headway_s = SIGNAL_HEADWAY_S if has_signal else GIVING_WAY_HEADWAY_S if is_minor else ROLLING_HEADWAY_S
    return Timing(delay_s, crossing_s, headway_s)
