"""A district of a city that has a lab. In SUMO it divides each of its steps into the lab's.

Invariant: `output` never waits for SUMO, since a partition asks for it as soon as the step before is over.
SUMO begins a lab's step at the district's turn. The result is fetched shortly before the step's end, and
leaves a microstep later. So the district's own step is closed early, and the next is opened at the turn.
"""

import math
from collections.abc import Iterable
from enum import Enum, auto
from threading import Thread
from typing import TYPE_CHECKING, Any, Final, cast

from cotick import Input, Inputs, Output, Outputs, resolution
from cotick.library.city.district import District
from cotick.library.city.engine import Handover, Request, Step
from cotick.library.city.fine.process import SumoProcess
from cotick.library.city.lab.exchange import Observation, Orders, Setup, TrafficLight, Wanted
from cotick.library.city.lab.queues import StaggeredQueues
from cotick.library.city.lab.settings import Lab
from cotick.library.city.lab.site import site_of
from cotick.library.city.lab.turns import SUMO_REPORT, SUMO_TURNS, turn_of
from cotick.library.city.plan import Part
from cotick.library.city.resolutions import Queues, Sumo


class LabProcess(SumoProcess):
    CHILD = f"{__package__}.in_sumo.child"

    def __init__(self, part: Part, setup: Setup) -> None:
        super().__init__(part)
        self._setup = setup
        self.steps_left = 0  # of the lab's in the open step, with the one that is under way
        self._is_stepping = False

    def take_over(self, time_s: int, handover: Handover, seed: int = 0) -> None:
        self.prepare()
        self._send("equip", self._setup)
        super().take_over(time_s, handover, seed)

    def dismiss(self) -> None:
        """Lets the child end in its own time, since the clock is running."""
        if self._child:
            child, self._child = self._child, None
            self._replies.close()
            Thread(target=child.communicate).start()

    def wait_until_loaded(self) -> None:
        self._send("is_loaded")
        self._receive()

    def begin(self, request: Request) -> None:
        super().begin(request)
        self.steps_left = round((request.end_s - request.begin_s) / self._setup.step_s)

    def give(self, orders: Orders) -> None:
        self._send("orders", orders)
        self._is_stepping = True

    def observation(self) -> Observation | None:
        """It waits for the lab's step that is under way, if one is."""
        if not self._is_stepping:
            return None
        self._is_stepping, self.steps_left = False, self.steps_left - 1
        observation: Observation = self._receive()
        return observation

    def open_step(self) -> Step | None:
        """A switch may come within a second, whose rest then passes without the lab."""
        self.observation()
        while self.steps_left:
            self.give(Orders())
            self.observation()
        return super().open_step()

    def close_step(self) -> None:
        super().close_step()
        self.steps_left, self._is_stepping = 0, False


class _Next(Enum):
    FETCH = auto()
    REPORT = auto()
    GIVE_ORDERS = auto()


class LabSumo(Sumo):
    orders = Input[Orders]()
    observed = Output[Observation]()

    steps_a_second: Final[int]  # the lab's

    if TYPE_CHECKING:  # an annotation would make it a field
        _process: LabProcess

    def start(self) -> None:
        self._orders, self._next = Orders(), _Next.FETCH
        self._observation: Observation | None = None
        self._last: Step | None = None  # from when it is closed until the next is opened
        super().start()
        if not self.now:  # before the clock runs
            self._process.wait_until_loaded()

    def output(self) -> Outputs:
        if self._next is _Next.REPORT:
            if self._observation:
                yield self.observed(self._observation)
            if not self._process.steps_left:
                yield from super().output()

    def internal(self) -> None:
        process, turn = self._process, turn_of(self._part, SUMO_TURNS)
        match self._next:
            case _Next.FETCH:
                self._observation, self._next = process.observation(), _Next.REPORT
                self.hold(0)
            case _Next.REPORT:
                if not process.steps_left and (step := self._open_step()):
                    self._close(self._next_step_s(), step)
                    self._last = step
                self._next = _Next.GIVE_ORDERS
                self.hold((math.ceil(self.now * self.steps_a_second) + turn) / self.steps_a_second - self.now)
            case _Next.GIVE_ORDERS:
                if not process.steps_left:
                    self._open(self._part.plan.begin_s + math.floor(self.now), self._last)
                process.give(self._orders)
                self._orders, self._last, self._next = Orders(), None, _Next.FETCH
                self.hold((SUMO_REPORT - turn) / self.steps_a_second)

    def stop(self) -> None:
        """A second that has begun is driven to its end. The inbox is left to the next resolution."""
        if self._process.is_running:
            if self._last and self._ledger.next_step_s < (end_s := self._next_step_s()):
                self._begin(self._request(end_s - 1, end_s, [], self._last))
                self._ledger.next_step_s = end_s
            self._process.open_step()
        super().stop()

    def _is_idle(self) -> bool:
        """Its junctions send SPaT while it is empty too."""
        return False

    def _hear(self, inputs: Inputs) -> None:
        super()._hear(inputs)
        for orders in inputs[self.orders]:
            self._orders = orders


class LabDistrict(District):
    """A district. It stays in SUMO while it is near one of the lab's junctions or a real road user."""

    replay_only = True  # the lab's own districts are, and a checkpoint of the others would delay the devices
    # These are of single vehicles. How far the totals differ is for each scenario to declare.
    stray_limits = {"cars": 1.0, "trips": 1.0, "observed": 2.0, "border_out": 2.0}

    orders = Input[Orders]()
    wanted = Input[Wanted]()
    observed = Output[Observation]()

    lab: Final[Lab]
    is_wanted: bool = False  # for a real road user
    own_mode: tuple[str, ...] = ()  # to go back to after that

    @resolution(owns="driving", ignores="orders")
    def queues(self) -> Queues | Sumo:
        if self.stays_in_sumo:
            return self.sumo()
        if self.followed:  # the detail must know at once where those vehicles are
            return super().queues()
        return StaggeredQueues(**self._of_queues(), steps_a_second=self.lab.steps_a_second).keeping(
            self._ledger
        )

    @resolution(owns="driving")
    def sumo(self) -> Sumo:
        return (
            LabSumo(**self._common(), steps_a_second=self.lab.steps_a_second)
            .keeping(self._ledger)
            .using(self._process)
        )

    def _new_process(self) -> SumoProcess:
        part = self.share.part()
        if part.plan.files.has_trips or part.plan.files.diversions:
            part.plan.router("passenger")  # loads SciPy now, and not while the clock runs
        return LabProcess(part, _setup(part, self.lab))

    def select(self, inputs: Inputs) -> str | Iterable[str] | None:
        asked: Any = super().select(inputs)
        for wanted in inputs[self.wanted]:
            if self.share.district in wanted.soon:
                self._process.prepare()
            elif "sumo" not in self.mode:
                cast(LabProcess, self._process).dismiss()
            self.is_wanted = self.share.district in wanted.now
        if self.stays_in_sumo:
            return "sumo"
        if self.is_wanted:
            self.own_mode = ((asked,) if isinstance(asked, str) else asked) or self.own_mode or self.mode
            return "sumo"
        own_mode, self.own_mode = self.own_mode, ()
        return asked or own_mode or None


def _setup(part: Part, lab: Lab) -> Setup:
    intersections, lanes = site_of(part.plan.files, lab).intersections, part.plan.roads.lane_by_id
    return Setup(
        lab.step_s,
        tuple(one.centre for one in intersections.values()),
        lab.radius_m,
        bool(lab.applications),
        lab.bench.vehicle if lab.bench else None,
        tuple(
            TrafficLight(one.signal, number, one.groups, one.passages)
            for number, one in intersections.items()
        ),
        tuple(
            detector
            for one in intersections.values()
            for detector in one.detectors
            if part.owns[lanes[detector.lane].edge.number]
        ),
    )
