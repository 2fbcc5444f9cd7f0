"""What SUMO has taught the queue model. It is a rule, so it outlives a switch and can be saved."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Final, Literal, NamedTuple, TypeAlias, cast, get_args

from cotick import Rule

Quantity: TypeAlias = Literal["headway", "delay", "crossing", "phase", "remainder"]
Subject: TypeAlias = tuple[Quantity, str, str]

_MAX_BYTES: Final = 90_000
_QUANTITIES: Final = get_args(Quantity)


class Lesson(NamedTuple):
    """The mean of one quantity, on the way from the lane `at` `onto` an edge.

    - headway: the green time between two that leave a queue; with nothing `at`, that depart `onto` a lane.
    - delay: what the way to the stop line takes beyond free flow; with no `onto`, the way to a trip's end.
    - crossing: from the stop line to the next edge.
    - phase: how long the actuated signal `at` stays in the phase numbered `onto`.
    - remainder: what the others leave unexplained, for each kilometre driven anywhere in the city.
    """

    quantity: Quantity
    at: str
    onto: str
    mean_s: float
    samples: int

    @property
    def subject(self) -> Subject:
        return self.quantity, self.at, self.onto

    def __str__(self) -> str:
        return ",".join(map(str, self))


@dataclass(frozen=True)
class Lessons(Rule):
    """One text, because each `state` record repeats an entity's rules, and there are thousands of lessons."""

    table: str = ""  # a line for each lesson, with commas between its fields; SUMO's ids have none

    def __post_init__(self) -> None:
        _read(self.table)

    @classmethod
    def among(cls, rules: Iterable[Rule]) -> "Lessons":
        return next((rule for rule in rules if isinstance(rule, cls)), cls())

    def __call__(self, view: Subject) -> Lesson | None:
        return _read(self.table).get(view)

    def and_also(self, measured: Iterable[Lesson]) -> "Lessons":
        """It keeps the best measured, so that `--rules` can always carry them."""
        known = merged(_read(self.table), measured).values()
        lines = [str(lesson) for lesson in sorted(known, key=lambda lesson: -lesson.samples)]
        sizes = accumulate(len(line.encode()) + 2 for line in lines)
        return Lessons("\n".join(lines[: sum(size < _MAX_BYTES for size in sizes)]))

    def __iter__(self) -> Iterator[Lesson]:
        return iter(_read(self.table).values())


def merged(known: Mapping[Subject, Lesson], measured: Iterable[Lesson]) -> dict[Subject, Lesson]:
    known = dict(known)
    for new in measured:
        if old := known.get(new.subject):
            samples = old.samples + new.samples
            mean_s = (old.mean_s * old.samples + new.mean_s * new.samples) / samples
            new = new._replace(mean_s=round(mean_s, 3), samples=samples)
        known[new.subject] = new
    return known


@lru_cache(maxsize=64)
def _read(table: str) -> dict[Subject, Lesson]:
    lessons = (_lesson(line) for line in table.splitlines() if line.strip())
    return {lesson.subject: lesson for lesson in lessons}


def _lesson(line: str) -> Lesson:
    refusal = f"{line!r:.80} is no lesson; write one such as headway,LANE,EDGE,2.1,30"
    try:
        quantity, at, onto, mean, samples = map(str.strip, line.split(","))
        lesson = Lesson(cast(Quantity, quantity), at, onto, float(mean), int(samples))
    except ValueError:
        raise ValueError(refusal) from None
    if quantity not in _QUANTITIES or lesson.samples < 1 or not math.isfinite(lesson.mean_s):
        raise ValueError(refusal)
    return lesson
