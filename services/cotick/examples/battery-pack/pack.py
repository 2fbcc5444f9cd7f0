"""A car's battery of 96 cells in series: as one lumped cell, as 8 modules, or cell by cell."""

import math
from dataclasses import dataclass, field
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cotick import (
    Agent,
    Entity,
    Inputs,
    Output,
    Outputs,
    Resolution,
    Rule,
    Signal,
    Switching,
    invariant,
    resolution,
)
from cotick.library.continuous import Continuous

Floats: TypeAlias = NDArray[np.float64]

CELLS: Final = 96
CAPACITY_AS: Final = 60 * 3600.0
HEAT_CAPACITY_J_PER_K: Final = 500.0  # of a cell
COOLING_W_PER_K: Final = 1.0  # from a cell to the coolant
CONDUCTION_W_PER_K: Final = 0.5  # from a cell to the next
COOLANT_DEGREES: Final = np.linspace(24.0, 27.0, CELLS)  # it warms on its way along the cells
OHMS: Final = np.where(np.arange(CELLS) == 70, 0.003, 0.0015)  # one cell has aged


@dataclass(frozen=True)
class PackState:
    charge: float = 0.9  # as a share of the capacity
    degrees: Floats = field(default_factory=lambda: np.full(CELLS, 25.0))


class Groups(Continuous, Resolution[PackState]):
    """The cells in equal groups, each of which has one temperature."""

    demand = Signal[float](0.0, unit="W")
    limit = Signal[float](math.inf, unit="W")
    hottest = Output[float](unit="degC")

    count: Final[int]
    charge: float = 0.0
    degrees: Floats = np.zeros(0)  # of each group
    spread: Floats = np.zeros(0)  # each cell's offset from its group's temperature, at `adopt`
    spread_left: float = 1.0  # the fraction of that offset which has not yet decayed

    def means(self, of_cells: Floats) -> Floats:
        return np.asarray(of_cells.reshape(self.count, -1).mean(axis=1))

    def adopt(self, public: PackState) -> None:
        self.charge, self.degrees = public.charge, self.means(public.degrees)
        self.spread, self.spread_left = public.degrees - self.degrees.repeat(CELLS // self.count), 1.0

    def publish(self, public: PackState) -> PackState:
        return PackState(self.charge, self.cell_degrees())

    def cell_degrees(self) -> Floats:
        return self.degrees.repeat(CELLS // self.count) + self.spread * self.spread_left

    def amperes(self) -> float:
        """The current that gives the demanded power at the terminals, after the cells' voltage drop."""
        watts, volts, ohms = (
            min(self.demand.value, self.limit.value),
            CELLS * (3.3 + 0.9 * self.charge),
            OHMS.sum(),
        )
        return float(volts - math.sqrt(volts**2 - 4 * ohms * watts)) / float(2 * ohms)

    def derivative(self) -> dict[str, float | Floats]:
        amperes, degrees = self.amperes(), self.degrees
        watts = amperes**2 * self.means(OHMS) - COOLING_W_PER_K * (degrees - self.means(COOLANT_DEGREES))
        conducted = CONDUCTION_W_PER_K * (self.count / CELLS) ** 2 * (degrees[1:] - degrees[:-1])
        watts[:-1] += conducted
        watts[1:] -= conducted
        return {
            "charge": -amperes / CAPACITY_AS,
            "degrees": watts / HEAT_CAPACITY_J_PER_K,
            "spread_left": -self.spread_left * COOLING_W_PER_K / HEAT_CAPACITY_J_PER_K,
        }

    def output(self) -> Outputs:
        yield self.hottest(self.cell_degrees().max())


@dataclass(frozen=True, kw_only=True)
class FollowHeat(Switching):
    """Chooses the mode by the hottest cell, with one degree of hysteresis below each level."""

    warm: float = 30.0
    hot: float = 35.0

    def on_public(self, public: PackState) -> str | None:
        hottest = public.degrees.max()
        if hottest > self.hot:
            return "cells"
        if self.warm < hottest < self.hot - 1:
            return "modules"
        return "lumped" if hottest < self.warm - 1 else None


class Pack(Entity[PackState]):
    demand = Signal[float](0.0, unit="W")
    limit = Signal[float](math.inf, unit="W")
    hottest = Output[float](unit="degC")

    switching = FollowHeat()
    # A group cannot show its aged cell getting hotter than the others. The charge is the same in every mode.
    stray_limits = {"degrees": 0.3, "hottest": 0.3, "charge": 1e-6}

    @resolution(owns="charge")
    def lumped(self) -> Groups:
        """All cells have one temperature."""
        return Groups(count=1, period=60)

    @resolution(owns="charge")
    def modules(self) -> Groups:
        """Each of the 8 modules has a temperature."""
        return Groups(count=8, period=30)

    @resolution(owns="charge")
    def cells(self) -> Groups:
        """Each of the 96 cells has a temperature."""
        return Groups(count=CELLS, period=5)

    @invariant
    def is_neither_flat_nor_overfull(self) -> bool:
        return 0 <= self.public.charge <= 1


@dataclass(frozen=True)
class Allow(Rule):
    """Allows this much power while the hottest cell is within a range."""

    kilowatts: float
    above: float = -math.inf
    below: float = math.inf

    def __call__(self, view: float) -> float | None:
        return self.kilowatts if self.above < view < self.below else None


class Management(Agent):
    """Cuts the power while a cell is too hot. It sends the limit only when that changes."""

    hottest = Signal[float](25.0, unit="degC")
    limit = Output[float](unit="kW")

    rules = (Allow(20.0, above=45.0), Allow(100.0, below=42.0))
    allowed_kw: float | None = None

    def perceive(self, inputs: Inputs) -> float:
        return self.hottest.value

    def act(self, action: float, view: float) -> Outputs:
        if action != self.allowed_kw:
            self.allowed_kw = action
            yield self.limit(action)
