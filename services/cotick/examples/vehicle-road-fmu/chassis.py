"""The source of an FMU: how a car responds to its driver. It does not use cotick."""

import math
from typing import Any

from pythonfmu import Fmi2Causality, Fmi2Initial, Fmi2Slave, Fmi2Variability, Real

GRAVITY_MPS2 = 9.81


class Chassis(Fmi2Slave):  # type: ignore[misc]
    """The engine and the brakes build their force with a lag, within their power and the tyres' grip."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.mass_kg, self.power_w, self.grip = 1500.0, 60e3, 0.8
        self.engine_lag_s, self.brake_lag_s = 0.4, 0.15
        self.drag_kg_per_m, self.rolling = 0.4, 0.012
        self.wanted_mps2 = self.speed_mps = self.force_n = self.acceleration_mps2 = 0.0

        for name in ("mass_kg", "power_w", "grip", "engine_lag_s", "brake_lag_s", "drag_kg_per_m", "rolling"):
            self.declare(name, Fmi2Causality.parameter, variability=Fmi2Variability.fixed)
        self.declare("wanted_mps2", Fmi2Causality.input)
        self.declare("speed_mps", Fmi2Causality.input)
        self.declare("force_n", Fmi2Causality.local, initial=Fmi2Initial.exact)
        self.declare("acceleration_mps2", Fmi2Causality.output, initial=Fmi2Initial.exact)

    def declare(self, name: str, causality: Any, **traits: Any) -> None:
        self.register_variable(Real(name, causality=causality, **traits))

    def do_step(self, current_time: float, step_size: float) -> bool:
        weight_n = self.mass_kg * GRAVITY_MPS2
        resistance_n = self.drag_kg_per_m * self.speed_mps**2 + self.rolling * weight_n
        most_n = min(self.grip * weight_n, self.power_w / max(self.speed_mps, 1.0))
        asked_n = max(-self.grip * weight_n, min(self.mass_kg * self.wanted_mps2 + resistance_n, most_n))
        lag_s = self.engine_lag_s if asked_n > 0 else self.brake_lag_s
        self.force_n += (asked_n - self.force_n) * (1 - math.exp(-step_size / lag_s))
        self.acceleration_mps2 = (self.force_n - resistance_n) / self.mass_kg
        return True
