"""The roadside with a real unit, which either broadcasts the simulated signals or replaces them.

Invariant: the mode is `real` exactly while a real unit's SPaT is fresh, whatever a `Switch` asks.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Final

from cotick import Atomic, Input, Inputs, Output, Outputs, Resolution, resolution
from cotick.library.traffic.lab.layout import layout_of
from cotick.library.traffic.lab.phases import announced, showing
from cotick.library.traffic.lab.site import Site
from cotick.library.traffic.road import Lights, Road
from cotick.library.traffic.roadside import Junction, Roadside
from cotick.library.v2x import Broadcast, RealController, SignalStates
from cotick.library.v2x.awareness import STEP_S, is_due

_REAL: Final = ("real",)


class RealSignals(Atomic, Resolution[Junction]):
    """Signals that show the state in a real controller's SPaT."""

    heard = Input[SignalStates]()
    shown = Output[Lights]()

    site: Site
    unit: RealController
    lights: Lights = Lights()

    def adopt(self, public: Junction) -> None:
        self.lights = public.lights

    def publish(self, public: Junction) -> Junction:
        return replace(public, lights=self.lights)

    def external(self, elapsed: float, inputs: Inputs) -> None:
        before = self.lights
        for states in inputs[self.heard]:
            if self.unit.hear(states, self.now):
                self.lights = showing(self.unit, self.site, self.lights, self.now)
        if self.lights != before:
            self.hold(0)

    def output(self) -> Outputs:
        yield self.shown(self.lights)


class LabRoadside(Roadside):
    heard = Input[SignalStates]()
    broadcast = Output[tuple[Broadcast, ...]]()  # MAPEM and SPATEM

    site: Site
    road: Road

    period: float = STEP_S
    stepped_s: float = 0.0
    unit: RealController | None = None  # from the first SPaT on
    heard_senders: dict[str, str | None] = {}
    own_mode: tuple[str, ...] = ()  # to go back to, when the real unit falls silent

    def start(self) -> None:
        super().start()
        self.stepped_s = self.now

    @resolution(ignores="detected")
    def real(self) -> RealSignals:
        return RealSignals(site=self.site, unit=self.site.real_controller())

    def select(self, inputs: Inputs) -> Iterable[str] | None:
        """The mode is `real` while a real unit's SPaT is fresh. Otherwise it follows the vehicles' mode."""
        # Silence is noticed at the next input, and the detectors send one each second.
        for states in inputs[self.heard]:
            self.unit = self.unit or self.site.real_controller()
            self.unit.hear(states, self.now)
            self.heard_senders = self.unit.senders()
        is_real = self.unit is not None and self.unit.is_in_control(self.now)
        if not is_real and self.mode != _REAL:
            wanted = super().select(inputs)
            return None if wanted and "real" in wanted else wanted
        self.own_mode = self.answer(inputs) or (self.own_mode if self.mode == _REAL else self.mode)
        return _REAL if is_real else self.own_mode

    def choose(self, view: Inputs) -> bool | None:
        return round(self.now - self.stepped_s, 9) >= self.period or None

    def act(self, action: bool, view: Inputs) -> Outputs:
        self.stepped_s = self.now
        messages: list[Broadcast] = []
        if is_due(self.site.map_hz, self.now):
            messages.append(layout_of(self.site, self.road).map)
        if is_due(self.site.spat_hz, self.now) and self.mode != _REAL:
            rules, lesson = self.public.rules, self.public.feedback
            plans = (rules, self.controller.improve(rules, lesson)) if lesson else (rules,)
            messages.append(announced(self.public.lights, plans, self.site, self.now))
        if messages:
            yield self.broadcast(tuple(messages))
