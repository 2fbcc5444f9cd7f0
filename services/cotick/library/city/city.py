"""A city: its districts, the borders between them, and its totals."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, Final, Literal

from cotick import Input, Inputs, ModelError, Network, Output, Outputs, Switched, Switching, Threshold
from cotick.errors import suggestion
from cotick.library.city.cut import default_districts
from cotick.library.city.district import District
from cotick.library.city.lab.exchange import Detection
from cotick.library.city.lab.settings import Lab
from cotick.library.city.plan import Plan, Share, SumoConfiguration, plan_of
from cotick.library.city.steps import LAB_STEP_S, USUAL_STEP_S, longest_step_s, step_within
from cotick.library.city.store import files_of
from cotick.library.city.teaching.cache import lessons_of
from cotick.library.v2x import Broadcast, VehicleState

log = logging.getLogger("cotick.city")

_WHILE_FOLLOWED: Final = Threshold(field="followed", above=0.5, high="sumo", low="queues")


class City(Network):
    """Time 0 is the configuration's begin time. The run ends when the last vehicle has arrived.

    A lab's signals never stop, so a run with a lab goes on until its end time.
    """

    tracked = Input[VehicleState]()
    signals = Input[dict[str, int | None]]()  # the phase to hold each traffic light in; None lets it go
    heard = Input[Broadcast]()  # by the lab, from real stations
    broadcast = Output[tuple[Broadcast, ...]]()  # for them
    detected = Output[Detection]()  # for a real controller
    bench = Output[VehicleState]()  # of the vehicle in which a unit on the bench rides

    configuration: Final[SumoConfiguration]
    districts: Final[int | None] = None  # by default 4, or more for a lab in a large city
    # What every district starts in. By default `queues`; if those fail their check, one SUMO runs the city.
    resolution: Final[Literal["queues", "sumo"] | None] = None
    self_taught: Final[bool] = True
    follow: Final[str] = ""  # vehicles' ids, with blanks between them
    follow_tracked: Final[bool] = False  # the real vehicles whose states come in on `tracked`
    radius_m: Final[float] = 50.0  # a real vehicle is in each district that has a street this near
    switching: Final[Switching | None] = None  # for every district
    lab: Final[Lab | None] = None
    period: float | None = 10.0

    left_out: int = 0
    taking_orders: frozenset[str] = frozenset()  # the districts that the lab is connected to

    def build(self) -> None:
        if self.period is None or self.period % 1:
            raise ModelError(f"a city's period is a whole number of seconds, not {self.period}")
        seed = self.random.getrandbits(31)
        plan = plan_of(self.configuration.path, self._district_count(), seed)
        if self._needs_one_sumo(plan):
            plan = plan_of(self.configuration.path, None, seed)
        followed, self.left_out = self._followed(plan), plan.left_out
        if self.follow_tracked:
            plan.roads.point_of(0, 0)  # refuses a network that is nowhere
        resolution, follows = self.resolution or "queues", bool(followed or self.follow_tracked)
        switching = self.switching or (_WHILE_FOLLOWED if follows else None)
        step_s = step_within(int(self.period), self._longest_step_s(plan, follows=follows))
        in_sumo = {part.number for part in plan.parts if part.stays_in_sumo}
        new_district: Callable[..., District] = District
        if self.lab:  # a city without one need not import it
            from cotick.library.city.lab.coverage import districts_of
            from cotick.library.city.lab.district import LabDistrict

            in_sumo |= districts_of(self.lab, plan)
            new_district = partial(LabDistrict, lab=self.lab)
        districts = [
            new_district(
                share=Share(self.configuration, plan.districts, seed, part.number),
                mode=("sumo" if part.number in in_sumo else resolution,),
                switching=None if part.number in in_sumo else switching,
                followed=followed,
                radius_m=self.radius_m,
                sample_period_s=int(self.period),
                longest_step_s=step_s,
                self_taught=self.self_taught,
                stays_in_sumo=part.number in in_sumo,
            )
            for part in plan.parts
        ]
        for number, district in enumerate(districts):
            self.add(f"d{number}", district)
        for part, district in zip(plan.parts, districts, strict=True):
            self.connect(self.tracked, district.tracked)
            self.connect(self.signals, district.signals)
            self.connect(district.measured, district.taught)
            for listener in part.listeners:
                self.connect(district.border_out, districts[listener].border_in)
        if self.lab:
            self._add_lab(self.lab, districts[0].share)
        else:
            self.connect(self.heard, districts[0].tracked, translate=self.refuse_heard)

    def refuse_heard(self, value: Broadcast) -> None:
        raise ModelError("the city has no `lab`, so it can do nothing with what comes in on `heard`")

    def start(self) -> None:
        if self.self_taught and not self.resolution:
            files = files_of(self.configuration.path, as_first_read=True)
            if (taught := lessons_of(files, self.configuration.lessons_file)).has_failed:
                log.warning("%s", taught.report)

    def on_switch(self, notice: Switched) -> Outputs:
        if self.lab:
            yield self.send(f"/{self.path.strip('/')}", "switched", notice)

    def operate(self, inputs: Inputs) -> Outputs | None:
        """Only the districts in SUMO take the lab's orders, so that its steps do not wake the others."""
        if self.lab:
            districts = {name: one for name, one in self.members.items() if isinstance(one, District)}
            if not self.now:  # a scenario may have set a mode after `build`
                for name, district in districts.items():
                    self._wire_orders(name, district.mode)
            for notice in (one.content for one in inputs.messages if isinstance(one.content, Switched)):
                if (name := notice.entity.rpartition("/")[2]) in districts:
                    self._wire_orders(name, notice.new)
        return super().operate(inputs)

    def measure(self) -> dict[str, Any]:
        states = [district.public for district in self.members_of(District)]
        arrived = sum(state.arrived for state in states)
        return {
            "arrived": arrived,
            "mean_duration_s": sum(state.durations_s for state in states) / max(arrived, 1),
            "mean_depart_delay_s": sum(state.depart_delays_s for state in states) / max(arrived, 1),
            **{
                name: sum(getattr(state, name) for state in states)
                for name in ("waiting", "driving", "teleports", "collisions")
            },
            "left_out": self.left_out,
        }

    def _district_count(self) -> int:
        if self.districts is not None:
            return self.districts
        return default_districts(files_of(self.configuration.path), has_lab=bool(self.lab))

    def _longest_step_s(self, plan: Plan, *, follows: bool) -> int:
        """A controller sees a district's state only when a step ends, and detail must not come late."""
        if follows:
            return 1
        if self.lab:
            return LAB_STEP_S
        return USUAL_STEP_S if self.switching else longest_step_s(plan)

    def _add_lab(self, lab: Lab, share: Share) -> None:
        from cotick.library.city.lab.district import LabDistrict
        from cotick.library.city.lab.entity import V2x

        self.add("v2x", v2x := V2x(share=share, lab=lab))
        self.connect(self.heard, v2x.heard)
        self.connect(v2x.broadcast, self.broadcast)
        self.connect(v2x.detected, self.detected)
        self.connect(v2x.bench, self.bench)
        for number, district in enumerate(self.members_of(LabDistrict)):
            self.connect(district.observed, v2x.observed)
            self.connect(v2x.wanted, district.wanted)
            self._wire_orders(f"d{number}", district.mode)
            if lab.applications:
                self.connect(district.trips, v2x.trips)

    def _wire_orders(self, district: str, mode: tuple[str, ...]) -> None:
        if ("sumo" in mode) != (district in self.taking_orders):
            rewire = self.connect if "sumo" in mode else self.disconnect
            rewire(self.members["v2x"].orders, self.members[district].orders)
            self.taking_orders ^= {district}

    def _needs_one_sumo(self, plan: Plan) -> bool:
        """A city that the queues cannot follow has jams, and a border changes how those spread."""
        if self.resolution == "sumo" or not self.self_taught:
            return False
        return lessons_of(plan.files, self.configuration.lessons_file).has_failed and not self.resolution

    def _followed(self, plan: Plan) -> tuple[int, ...]:
        names = [] if plan.is_whole_sumo else self.follow.split()
        for name in names:
            if name not in plan.numbers:
                raise ModelError(f"there is no vehicle {name!r} to follow; {suggestion(name, plan.numbers)}")
        return tuple(plan.numbers[name] for name in names)
