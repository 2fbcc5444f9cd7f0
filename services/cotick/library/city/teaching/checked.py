"""What teaching leaves for a run: the lessons, and how they did in their check."""

from dataclasses import dataclass
from functools import cached_property
from typing import Final, NamedTuple

from cotick.library.city.lessons import Lesson, Lessons, Subject, merged

TOLERANCE: Final = 0.15  # the aim is 10%, and so short a check is off by several more by chance


class Stretch(NamedTuple):
    """On SUMO's clock. The streets are empty at its beginning."""

    begin_s: int
    check_s: int  # the queues are checked from here on, with what they were taught before
    end_s: int

    def grown(self, factor: float) -> "Stretch":
        """All of this one teaches, and what is added checks."""
        return Stretch(self.begin_s, self.end_s, self.begin_s + int((self.end_s - self.begin_s) * factor) + 1)


@dataclass(frozen=True)
class CheckedLessons:
    table: str = ""  # as in `Lessons`
    stretch: Stretch | None = None  # None if no vehicle drives where the queues would
    error: float | None = None  # of the queues' time for each metre, against SUMO's; None if nobody drove
    gridlocks: bool = False  # it gridlocks in SUMO

    @cached_property
    def lessons(self) -> dict[Subject, Lesson]:
        return merged({}, Lessons(self.table))

    @property
    def has_failed(self) -> bool:
        return self.gridlocks or abs(self.error or 0) > TOLERANCE

    @property
    def report(self) -> str:
        if not self.stretch:
            return ""
        begin_s, check_s, end_s = self.stretch
        if self.error is None:
            return f"SUMO has taught the queues from {begin_s} s to {end_s} s; too few drove to check them"
        return (
            f"taught by SUMO from {begin_s} s to {check_s} s, the queues' travel times differ from SUMO's"
            f" by {self.error:+.1%} from then to {end_s} s"
            + ", and the city gridlocks in SUMO" * self.gridlocks
            + "; so the city runs in one SUMO, as the district d0, unless you set its resolution"
            * self.has_failed
        )
