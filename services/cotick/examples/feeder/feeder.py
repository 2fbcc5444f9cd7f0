"""A village's line with solar roofs, whose inverters hold the voltage down with reactive power."""

import math
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cotick import Atomic, Input, Inputs, Network, Output, Outputs, Signal, TimeSeries, Tolerance

Floats: TypeAlias = NDArray[np.float64]

NOMINAL_V: Final = 400.0  # between phases, which carry equal loads
SPAN_OHMS: Final = 0.022 + 0.015j  # 50 m of overhead line, from one house to the next


class Answering(Atomic):
    """A model that sends its output at once whenever it gets input."""

    def external(self, elapsed: float, inputs: Inputs) -> None:
        self.hold(0)


class Household(Answering):
    profile = Signal[float](0.0, unit="W")
    power = Output[float](unit="W")

    size: Final[float] = 1.0  # relative to the household in the profile

    def output(self) -> Outputs:
        yield self.power(self.size * self.profile.value)


class Panels(Answering):
    sun = Signal[float](0.0, unit="W/m**2")
    power = Output[float](unit="kW")  # drawn, and so negative

    peak_kw: Final[float] = 10.0

    def output(self) -> Outputs:
        yield self.power(-self.peak_kw * self.sun.value / 1000)


class Line(Answering):
    """The power flow of a radial line, by the backward/forward sweep method."""

    drawn = Input[float](unit="W")
    absorbed = Signal[Floats](np.zeros(1), unit="var")  # at each house
    volts = Output[Floats](unit="V")  # at each house
    fed = Output[float](unit="W")  # by the transformer

    houses: Final[tuple[tuple[str, ...], ...]]  # who is connected at each, from the transformer on
    watts: dict[str, float] = {}  # by sender

    def external(self, elapsed: float, inputs: Inputs) -> None:
        self.watts.update(inputs.with_senders(self.drawn))
        super().external(elapsed, inputs)

    def output(self) -> Outputs:
        watts = np.array([sum(self.watts.get(name, 0.0) for name in house) for house in self.houses])
        volts = np.full(len(watts), complex(NOMINAL_V))
        for _ in range(100):
            amperes = np.conj((watts + 1j * self.absorbed.value) / volts)[::-1].cumsum()[::-1]
            before, volts = volts, NOMINAL_V - SPAN_OHMS * amperes.cumsum()
            if abs(volts - before).max() < 1e-9:
                yield self.volts(abs(volts))
                yield self.fed(NOMINAL_V * amperes[0].real)
                return
        raise ArithmeticError("the line cannot carry this load")


class VoltVar(Answering):
    """Each inverter absorbs reactive power in proportion to how far its own voltage is too high."""

    volts = Signal[Floats](np.zeros(1), unit="V")
    absorbed = Output[Floats](unit="kvar")

    from_v: Final[float] = 406.0
    full_v: Final[float] = 418.0
    most_kvar: Final[float] = 4.4

    def output(self) -> Outputs:
        yield self.absorbed(np.interp(self.volts.value, [self.from_v, self.full_v], [0.0, self.most_kvar]))


class Meter(Atomic):
    """The meter is outside the loop, so it gets only the converged reading of each step."""

    volts = Input[Floats](unit="V")
    fed = Signal[float](0.0, unit="kW")

    readings: int = 0
    highest_v: float = -math.inf
    most_exported_kw: float = 0.0

    def external(self, elapsed: float, inputs: Inputs) -> None:
        self.most_exported_kw = max(self.most_exported_kw, -self.fed.value)
        for volts in inputs[self.volts]:
            self.readings += 1
            self.highest_v = max(self.highest_v, float(volts.max()))


class Feeder(Network):
    sizes: tuple[float, ...] = (1.0, 0.6, 1.4, 0.8, 1.2, 1.0, 0.5, 1.5)  # of the households

    def build(self) -> None:
        houses = tuple((f"household{number}", f"panels{number}") for number in range(len(self.sizes)))
        profiles = self.add("profiles", TimeSeries(file="profiles.csv", interpolation="linear", period=900))
        line = self.add("line", Line(houses=houses))
        for (household_name, panels_name), size in zip(houses, self.sizes, strict=True):
            household, panels = (
                self.add(household_name, Household(size=size)),
                self.add(panels_name, Panels()),
            )
            self.connect(profiles.load, household.profile)
            self.connect(profiles.sun, panels.sun)
            self.connect(household.power, line.drawn)
            self.connect(panels.power, line.drawn)
        controller, meter = self.add("controller", VoltVar()), self.add("meter", Meter())
        self.connect(line.volts, controller.volts)
        self.connect(controller.absorbed, line.absorbed)
        self.connect(line.volts, meter.volts)
        self.connect(line.fed, meter.fed)
        self.loop(line, controller, tolerance=Tolerance(relative=0, absolute=1e-4))
