"""The parts of the roadside: the signals, the roadside unit and the traffic control centre."""

import math
from typing import Final

from cotick import Agent, Atomic, Input, Inputs, Output, Outputs, Rule
from cotick.library.traffic.control import Controller, Green
from cotick.library.traffic.detectors import Detection
from cotick.library.traffic.road import Lights, Street

LASTS_S: Final = {"green": math.inf, "amber": 3.0, "red": 2.0}


class Signals(Atomic):
    """The traffic lights. They end a green on command, and time the amber and the all-red themselves."""

    end_green = Input[bool]()
    serve = Input[Street]()  # ends the other street's green
    shown = Output[Lights]()

    lights: Lights = Lights()

    def start(self) -> None:
        self.hold(max(0.0, self.lights.since_s + LASTS_S[self.lights.colour] - self.now))

    def external(self, elapsed: float, inputs: Inputs) -> None:
        if self.lights.colour == "green" and (inputs[self.end_green] or self.is_overruled(inputs)):
            self.hold(0)

    def is_overruled(self, inputs: Inputs) -> bool:
        """Whether there is a green, and the other street is wanted."""
        wanted = inputs[self.serve]
        return self.lights.colour == "green" and bool(wanted) and wanted[-1] != self.lights.turn

    def output(self) -> Outputs:
        yield self.shown(self.lights.following(self.now))

    def internal(self) -> None:
        self.lights = self.lights.following(self.now)
        self.hold(LASTS_S[self.lights.colour])


class RoadsideUnit(Agent):
    """Reads the detectors and the signals, and reports to the centre during a green."""

    detected = Input[Detection]()
    shown = Input[Lights]()
    report = Output[Green]()

    lights: Lights = Lights()

    def perceive(self, inputs: Inputs) -> Green | None:
        for lights in inputs[self.shown]:
            self.lights = lights
        return Green.of(self.lights, inputs[self.detected], self.now)

    def choose(self, view: Green | None) -> Green | None:
        return view

    def act(self, action: Green, view: Green) -> Outputs:
        yield self.report(action)


class Centre(Agent):
    """The control centre. It ends a green when one of its rules says so, and then improves the rules."""

    report = Input[Green]()
    end_green = Output[bool]()

    controller: Controller
    feedback: Green | None = None

    def perceive(self, inputs: Inputs) -> Green:
        return inputs[self.report][-1]

    def generate(self, view: Green, feedback: Green | None) -> tuple[Rule, ...] | None:
        return self.controller.improve(self.rules, feedback) if feedback else None

    def act(self, action: bool, view: Green) -> Outputs:
        if action:
            self.feedback = view
            yield self.end_green(True)
