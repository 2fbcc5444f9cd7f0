"""A plate whose arrays, and even their rows, are larger than those that the record keeps."""

from dataclasses import dataclass, field

import numpy as np

from cotick import Entity, Input, Resolution, Stepped, resolution

SHAPE = (3, 300)


@dataclass(frozen=True)
class Heat:
    heat: np.ndarray = field(default_factory=lambda: np.zeros(SHAPE))


class Warming(Stepped, Resolution[Heat]):
    pulse = Input[np.ndarray]()

    period = 1
    heat: np.ndarray = np.zeros(SHAPE)

    def step(self, dt):
        self.heat += dt

    def external(self, elapsed, inputs):
        self.heat += sum(inputs[self.pulse])

    def publish(self, public):
        return Heat(self.heat.copy())

    def adopt(self, public):
        self.heat = public.heat.copy()


class Plate(Entity[Heat]):
    pulse = Input[np.ndarray]()

    @resolution
    def warming(self):
        return Warming()
