"""A model with numbers of every shape, a controller, and a `select` that takes no orders."""

from dataclasses import dataclass, field
from typing import Final

import numpy as np

from cotick import Atomic, Entity, Input, Network, Output, Resolution, Signal, Stepped, Threshold, resolution
from cotick.scene import Box, Drawable, Outline


class Door(Atomic):
    entered = Output[int](unit="people")

    def start(self):
        self.hold(10)

    def output(self):
        yield self.entered(3)

    def internal(self):
        self.hold(10)


class Till(Atomic):
    """Serves three customers in four seconds."""

    joined = Input[int](unit="people")

    breaks_at: Final[float] = 1e9
    waiting: int = 0
    queue: list[int] = field(default_factory=lambda: list(range(1000)))

    def external(self, elapsed, inputs):
        if self.now >= self.breaks_at:
            raise ValueError("out of change")
        self.waiting += sum(inputs[self.joined])
        self.hold(4)

    def internal(self):
        self.waiting = 0


class Rod(Stepped):
    heating = Signal[float](5.0, unit="W")
    along = Output[np.ndarray](unit="K")

    def output(self):
        yield self.along(300.0 + np.arange(12))


@dataclass(frozen=True)
class Cold:
    power_kw: float = 0.0


@dataclass(frozen=True)
class Stock:
    cold: Cold = Cold()
    oldest_s: float | None = None


class Shelves(Atomic, Resolution[Stock]):
    """Counted by the shelf."""

    stock: Stock = Stock()

    def start(self):
        self.hold(1 - self.now % 1)

    def internal(self):
        self.stock = Stock(Cold(90.0 if self.now % 20 == 7 else 1.0), self.now if self.now < 5 else None)
        self.hold(1)

    def publish(self, public):
        return self.stock

    def adopt(self, public):
        self.stock = public


class Store(Entity[Stock], Drawable):
    x: Final[float] = 0.0

    @resolution
    def shelves(self):
        return Shelves()

    @resolution
    def boxes(self):
        """Box by box."""
        return Shelves()

    def scenery(self):
        yield Outline.around([(self.x + x, y) for x in (0, 40, 90) for y in (0, 30, 150)])

    def scene(self):
        if self.x <= self.now < self.x + 100:
            yield Box((self.now, 20), 1, 1, colour="#ff0000", name="truck")


class Vault(Store):
    def select(self, inputs):
        """A vault is never opened."""
        return "shelves"


class Depot(Network):
    """A till and two stores."""

    def build(self):
        self.connect(self.add("door", Door()).entered, self.add("till", Till()).joined)
        switching = Threshold(field="cold.power_kw", above=100, high="boxes", low="shelves")
        self.add("store", Store(switching=switching))
        self.add("vault", Vault(x=100))

    def measure(self):
        rows = np.arange(20 * 30.0).reshape(20, 30)
        return {"edge": np.array([1.5, self.now]), "rod": np.arange(12) * self.now, "plate": {"heat": rows}}
