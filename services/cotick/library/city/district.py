"""A district: one entity, as queues or in SUMO."""

import math
from collections.abc import Iterable
from itertools import chain
from typing import Any, Final

from cotick import Entity, Input, Inputs, Output, Rule, Tolerance, invariant, resolution
from cotick.library.city import scene
from cotick.library.city.fine.process import SumoProcess
from cotick.library.city.ledger import Ledger
from cotick.library.city.lessons import Lesson, Lessons
from cotick.library.city.plan import Share
from cotick.library.city.resolutions import Queues, Sumo
from cotick.library.city.state import Border, DistrictState
from cotick.library.city.trips import Trip
from cotick.library.v2x import VehicleState
from cotick.scene import Drawable, Shape


class District(Entity[DistrictState], Drawable):
    """A part of the city's streets, with the vehicles that are on them.

    Its rules are the lessons that SUMO has taught it in this run.
    """

    # Each absolute bound is what a few vehicles make, which is all that a quiet district may have.
    stray_limits = {
        "travel_time_s": Tolerance(0.1, absolute=200),
        "durations_s": Tolerance(0.1, absolute=1000),
        "depart_delays_s": Tolerance(0.15, absolute=10),
        **dict.fromkeys(("arrived", "trips.count"), Tolerance(0.05, absolute=8)),
        **dict.fromkeys(("driving", "waiting", "followed"), Tolerance(0.15, absolute=10)),
        # A platoon may catch a green light in one mode, and just miss it in the other.
        **dict.fromkeys(("queued", "loads"), Tolerance(0.3, absolute=12)),
        # These tell of the last single vehicles, which differ even between two of SUMO's seeds. The counts
        # above cover them: whoever has neither arrived nor stayed has gone out over a border.
        **dict.fromkeys(("roll", "trips", "border_out"), Tolerance(absolute=math.inf)),
        **dict.fromkeys(("cars", "measured"), Tolerance(absolute=math.inf)),  # only SUMO has them
    }

    listens = False

    border_in = Input[Border]()
    tracked = Input[VehicleState]()
    signals = Input[dict[str, int | None]]()
    taught = Input[tuple[Lesson, ...]]()
    border_out = Output[Border]()
    trips = Output[Trip]()
    measured = Output[tuple[Lesson, ...]]()

    share: Final[Share]
    followed: Final[tuple[int, ...]] = ()
    radius_m: Final[float] = 50.0
    sample_period_s: Final[int] = 1
    longest_step_s: Final[int] = 1  # of its queues
    self_taught: Final[bool] = True
    stays_in_sumo: Final[bool] = False  # it has something that the queues cannot model

    # Both claim the vehicles, so they cannot run together.
    @resolution(owns="driving")
    def queues(self) -> Queues | Sumo:
        """Each street is a queue. It is fast, and vehicles have no positions."""
        if self.stays_in_sumo:
            return self.sumo()
        return Queues(**self._of_queues()).keeping(self._ledger)

    @resolution(owns="driving")
    def sumo(self) -> Sumo:
        """SUMO drives each vehicle, lane by lane."""
        return Sumo(**self._common()).keeping(self._ledger).using(self._process)

    def _common(self) -> dict[str, Any]:
        names = "share", "followed", "radius_m", "sample_period_s"
        return {name: getattr(self, name) for name in names}

    def _of_queues(self) -> dict[str, Any]:
        ledger, lessons = self._ledger, Lessons.among(self.rules)
        if latest := ledger.just_told + (ledger.step.lessons if ledger.step else ()):
            lessons = lessons.and_also(latest)
        own = {"longest_step_s": self.longest_step_s, "self_taught": self.self_taught, "lessons": lessons}
        return self._common() | own

    def start(self) -> None:
        self._ledger = Ledger()  # as a field, each transition would check it
        self._process = self._new_process()

    def _new_process(self) -> SumoProcess:
        return SumoProcess(self.share.part())

    def stop(self) -> None:
        if hasattr(self, "_process"):
            self._process.close()

    def saved_state(self) -> Ledger:
        """While the queues run, SUMO's process holds nothing."""
        return self._ledger

    def restore_state(self, state: Any) -> None:
        self._ledger, self._process = state, self._new_process()

    def select(self, inputs: Inputs) -> str | Iterable[str] | None:
        return "sumo" if self.stays_in_sumo else super().select(inputs)

    def generate(self, view: Inputs, feedback: Any) -> Iterable[Rule] | None:
        if self.taught not in view:
            return None
        self._ledger.just_told = ()
        lessons = Lessons.among(self.rules).and_also(chain.from_iterable(view[self.taught]))
        return lessons, *(rule for rule in self.rules if not isinstance(rule, Lessons))

    @invariant
    def counts_are_possible(self) -> bool:
        public = self.public
        return min(public.waiting, public.driving) >= 0 and bool(
            public.waiting + public.driving or not public.roll
        )

    def scenery(self) -> Iterable[Shape]:
        return scene.streets(self.share.part())

    def scene(self) -> Iterable[Shape]:
        draw = scene.cars if "sumo" in self.mode else scene.flows
        return draw(self.share.part(), self.public, self.followed)
