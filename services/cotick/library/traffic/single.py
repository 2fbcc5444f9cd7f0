"""The single-vehicle resolution, `v`: an agent for each car, which decides ten times a second."""

from dataclasses import replace
from itertools import pairwise

from cotick import Agent, Input, Inputs, Outputs
from cotick.library.traffic.car import Car
from cotick.library.traffic.driver import Manoeuvre, View, rules_of
from cotick.library.traffic.fleet import Fleet
from cotick.library.traffic.radio import Radio, is_warning
from cotick.library.traffic.sight import Sight
from cotick.library.traffic.state import Traffic


class CarAgent(Agent):
    sees = Input[Sight]()

    car: Car
    radio: Radio
    step_s: float

    def perceive(self, inputs: Inputs) -> View | None:
        if any(map(is_warning, inputs.messages)):
            self.car = self.car.warned(self.now)
        sights = inputs[self.sees]
        return View(self.car.at(self.now), sights[-1]) if sights else None

    def choose(self, view: View | None) -> Manoeuvre | None:
        """A message that comes between two steps takes effect at the next."""
        return super().choose(view) if view else None

    def act(self, action: Manoeuvre, view: View) -> Outputs:
        self.car = view.car.steered(action.acceleration_mps2, action.lane, view.sight.ahead, self.step_s)
        if self.car.alarm == "hazard":
            self.car = replace(self.car, alarm="stopping")
            if self.car.connected:
                yield self.radio.warning_from(self)


class SingleVehicles(Fleet):
    kinds = (CarAgent,)

    period: float = 0.1

    def adopt(self, public: Traffic) -> None:
        super().adopt(public)
        self._match_agents_to_cars()

    def publish(self, public: Traffic) -> Traffic:
        agents = self.members
        return self.traffic.with_cars(
            [agents[car.name].car if car.name in agents else car for car in self.traffic.cars]
        )

    def operate(self, inputs: Inputs) -> Outputs:
        self.traffic = self.publish(self.traffic)
        self._match_agents_to_cars()
        around = self.surroundings()
        for lane in around.lanes.values():
            for ahead, car in pairwise([None, *lane]):
                if car and (agent := self.members.get(car.name)):
                    agent.car = car  # already advanced to now, so the agent need not do it
                    yield agent.sees(around.sight(car, ahead))

    def _match_agents_to_cars(self) -> None:
        """Cars enter and leave the road, and the connected ones pass to `c` and back."""
        own = self.own_cars()
        for name in [name for name in self.members if name not in own]:
            self.remove(name)
        for name, car in own.items():
            if agent := self.members.get(name):
                agent.car = car
            else:
                self.add(
                    name, CarAgent(car=car, rules=rules_of(self.driver), radio=self.radio, step_s=self.period)
                )
