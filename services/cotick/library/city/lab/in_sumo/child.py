"""The process that holds a lab district's SUMO. It answers each of the lab's orders with an observation."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Final

from libsumo import simulation

from cotick.library.city.engine import Handover, Request, Step
from cotick.library.city.fine.child import Server, main
from cotick.library.city.fine.loading import PHANTOM
from cotick.library.city.fine.observing import SumoStep, make_step
from cotick.library.city.lab.exchange import Observation, Orders, Setup
from cotick.library.city.lab.in_sumo.detectors import Detectors
from cotick.library.city.lab.in_sumo.engines import LabDistrictEngine, LabWholeCity
from cotick.library.city.lab.in_sumo.real_users import REAL, RealUsers
from cotick.library.city.lab.in_sumo.signals import Signals
from cotick.library.city.lab.in_sumo.vehicles import Vehicles

_LONGEST_RELAY_STEP_S: Final = 0.2  # with longer ones, a relayed leader is hardly newer than a district's own


class LabServer(Server):
    def equip(self, setup: Setup) -> None:
        """SUMO keeps a step length of its own that divides the lab's."""
        self._setup, plan = setup, self._part.plan
        if round(setup.step_s * 1000) % round(plan.configuration.step_s * 1000):
            options = plan.configuration.driving_options | {"step-length": str(setup.step_s)}
            plan.configuration = replace(plan.configuration, step_s=setup.step_s, driving_options=options)
            plan.files.configuration = plan.configuration
        if setup.has_applications:
            plan.router("passenger")  # loads SciPy now, and not at the first new route

    def take_over(self, time_s: int, handover: Handover, seed: int) -> None:
        part, setup = self._part, self._setup
        engine = (LabWholeCity if part.plan.is_whole_sumo else LabDistrictEngine)(part, seed)
        engine.steps_until = self._steps_until
        engine.take_over(time_s, handover)
        self._engine, self._vehicles = engine, Vehicles(engine, setup)
        self._real_users, self._detectors = RealUsers(), Detectors(setup.detectors)
        # Districts tell each other of their leaders once a second. A driver would speed up into the gap
        # meanwhile, and real units would hear of two vehicles in one place. So the lab passes them on too.
        is_quick = setup.step_s <= _LONGEST_RELAY_STEP_S
        self._relayed = engine if is_quick and isinstance(engine, LabDistrictEngine) else None
        self._signals = [Signals(head) for head in setup.lights if head.signal in part.signals]

    def is_loaded(self) -> bool:
        return True

    def step(self, request: Request) -> Step:
        """Traffic that real cars and applications disturb teaches the queues nothing."""
        self._collisions = 0
        return super().step(request)._replace(lessons=(), collisions=self._collisions)

    def hand_over(self, time_s: int) -> Handover:
        return super().hand_over(time_s)._replace(lessons=())

    def _steps_until(self, end_s: int) -> Iterator[SumoStep]:
        is_first = True
        while (begin_s := simulation.getTime()) < end_s:
            _, (orders,) = self.receive()
            self._vehicles.steer(orders, may_reroute=is_first)
            if self._relayed and not is_first:
                own = (ghost for ghost in orders.leaders if ghost.district == self._part.number)
                self._relayed.leaders.show(own, begin_s)
            for signals in self._signals:
                signals.obey(orders)
            while simulation.getTime() < begin_s + self._setup.step_s - 1e-4:
                self._real_users.place(orders.real_users)
                step = make_step()
                self._collisions = max(self._collisions, sum(map(_counts, simulation.getCollisions())))
                yield step
            self.reply(self._observation(orders))
            is_first = False

    def _observation(self, orders: Orders) -> Observation:
        return Observation(
            *self._vehicles.observe(orders),
            tuple((one.intersection_id, one.groups()) for one in self._signals if not one.is_controlled),
            self._detectors.changes(),
            self._real_users.on_road,
            tuple(self._relayed.lookout.leaders(simulation.getTime(), self._part.neighbours))
            if self._relayed
            else (),
        )


def _counts(collision: Any) -> bool:
    """What only stands for a neighbour's vehicles cannot be hit."""
    phantoms = [name for name in (collision.collider, collision.victim) if name.startswith(PHANTOM)]
    return len(phantoms) < 2 and all(name.startswith(REAL) for name in phantoms)


if __name__ == "__main__":
    main(LabServer)
