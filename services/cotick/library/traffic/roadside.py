"""The roadside entity. Its mode is `whole` while all vehicles are in mode `c`, and `parts` otherwise."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Final

from cotick import Entity, Input, Inputs, Network, Output, Resolution, Rule, Switched, resolution
from cotick.library.traffic.control import Controller, Green, Learning
from cotick.library.traffic.detectors import Detection
from cotick.library.traffic.equipment import Centre, RoadsideUnit, Signals
from cotick.library.traffic.road import Lights, Street


@dataclass(frozen=True)
class Junction:
    """The roadside's public state. It has the centre's rules, so that a switch keeps what was learned."""

    lights: Lights = field(default_factory=Lights)
    rules: tuple[Rule, ...] = ()  # the signal rules
    feedback: Green | None = None  # the last green to end, if the centre has yet to learn from it


class Whole(Signals, Resolution[Junction]):
    """Signals that follow the centre's last rules by themselves, without learning."""

    detected = Input[Detection]()

    rules: tuple[Rule, ...] = ()

    def adopt(self, public: Junction) -> None:
        self.lights, self.rules = public.lights, public.rules

    def publish(self, public: Junction) -> Junction:
        return replace(public, lights=self.lights)

    def external(self, elapsed: float, inputs: Inputs) -> None:
        green = Green.of(self.lights, inputs[self.detected], self.now)
        verdicts = (rule(green) for rule in self.rules) if green else ()
        if self.is_overruled(inputs) or next((one for one in verdicts if one is not None), False):
            self.hold(0)


class Parts(Network, Resolution[Junction]):
    """A roadside unit, a control centre that learns, and the signals."""

    detected = Input[Detection]()
    serve = Input[Street]()
    shown = Output[Lights]()

    controller: Controller

    def build(self) -> None:
        unit = self.add("unit", RoadsideUnit())
        centre = self.add("centre", Centre(controller=self.controller))
        signals = self.add("signals", Signals())
        self.connect(self.detected, unit.detected)
        self.connect(unit.report, centre.report)
        self.connect(centre.end_green, signals.end_green)
        self.connect(signals.shown, unit.shown)
        self.connect(signals.shown, self.shown)
        self.connect(self.serve, signals.serve)

    def adopt(self, public: Junction) -> None:
        self.members["signals"].lights = self.members["unit"].lights = public.lights
        self.members["centre"].rules = public.rules
        self.members["centre"].feedback = public.feedback

    def publish(self, public: Junction) -> Junction:
        centre = self.members["centre"]
        return Junction(self.members["signals"].lights, centre.rules, centre.feedback)


class Roadside(Entity[Junction]):
    """The roadside of the crossing: the signals, a roadside unit and a control centre."""

    detected = Input[Detection]()  # the detectors' counts
    serve = Input[Street]()  # an action from outside: the street that is to have the green
    shown = Output[Lights]()  # each new state of the signals

    controller: Final[Controller] = Learning()
    in_detail: tuple[str, ...] = ()  # the paths of the vehicle entities that now have single cars

    def start(self) -> None:
        """Takes the controller's first rules, unless the public state has rules already."""
        self.public = replace(self.public, rules=self.public.rules or self.controller.first_rules())

    @resolution
    def whole(self) -> Whole:
        """Signals that follow the centre's last rules by themselves, without learning."""
        return Whole()

    @resolution
    def parts(self) -> Parts:
        """A roadside unit, a control centre that learns, and the signals."""
        return Parts(controller=self.controller)

    def select(self, inputs: Inputs) -> Iterable[str] | None:
        """The roadside runs in parts while any vehicles are single cars, and otherwise as a whole."""
        answer = self.answer(inputs)
        return super().select(inputs) or answer

    def answer(self, inputs: Inputs) -> tuple[str, ...] | None:
        """The mode that the vehicles' notices call for, or None if there is no such notice."""
        wanted = None
        for notice in inputs[self.x_res]:
            if isinstance(notice, Switched) and {"c", "v"}.issuperset(notice.new):
                others = tuple(entity for entity in self.in_detail if entity != notice.entity)
                self.in_detail = (*others, notice.entity) if "v" in notice.new else others
                wanted = ("parts",) if self.in_detail else ("whole",)
        return wanted
