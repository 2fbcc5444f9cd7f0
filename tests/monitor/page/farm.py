"""Taps, and tanks that draw themselves, with text that a careless page would take for markup."""

from dataclasses import dataclass
from typing import Final

from cotick import Atomic, Entity, Input, Network, Output, Resolution, Rule, resolution
from cotick.scene import Box, Drawable, Label, Legend, Line, Tint

MARKUP = "</script><!--<img src=x onerror=document.title='owned'>"
ODD_NAME = "<i id=odd>&amp;"


@dataclass(frozen=True)
class Water:
    litres: float = 0.0
    note: str = MARKUP


@dataclass(frozen=True)
class SpillAbove(Rule):
    litres: float = 900.0


class Tap(Atomic):
    poured = Output[float]()

    tells: str = ""

    def start(self):
        self.hold(1)

    def output(self):
        yield self.poured(2.0)
        if self.tells:
            yield self.send(self.tells, "rare" if self.now == 2 else "usual", MARKUP)

    def internal(self):
        self.hold(1)


class Volume(Atomic, Resolution[Water]):
    inflow = Input[float]()

    litres: float = 0.0

    def external(self, elapsed, inputs):
        self.litres += sum(inputs[self.inflow])

    def publish(self, public):
        return Water(self.litres)

    def adopt(self, public):
        self.litres = public.litres


class Tank(Entity[Water], Drawable):
    inflow = Input[float]()

    x: Final[float] = 0.0
    rules: tuple[Rule, ...] = (SpillAbove(),)

    @resolution
    def coarse(self):
        return Volume()

    @resolution
    def fine(self):
        return Volume()

    def scenery(self):
        yield Line([(self.x, 0), (self.x, 20)], 8, "#cccccc", f"wall {self.x}")
        yield Legend("#0000ff", MARKUP)

    def scene(self):
        yield Box((self.x, 5), 4, 4, colour="#ff0000" if "fine" in self.mode else "#0000ff", name=".")
        yield Label((self.x, 15), f"{self.public.litres:g} at {self.now:g}")
        if self.public.litres > 10:
            yield Tint(f"wall {self.x}", "#00ff00")


class Farm(Network):
    __doc__ = f"Three entities, or two more for each further pair. Another tank comes at `grows_at`. {MARKUP}"

    pairs: int = 1
    grows_at: float | None = None
    switches: int = 0  # a second, at random

    kinds = (Tank,)

    def build(self):
        for i in range(self.pairs):
            tap = self.add(f"tap{i}", Tap(tells="" if i else ODD_NAME))
            self.connect(tap.poured, self.add(f"tank{i}", Tank(x=10.0 * i)).inflow)
        self.add(ODD_NAME, Volume())

    def measure(self):
        return {
            "litres": sum(tank.public.litres for tank in self.members_of(Tank)),
            MARKUP: 1,
            "note": MARKUP,
        }

    def operate(self, inputs):
        if self.now == self.grows_at:
            self.connect(self.members["tap0"].poured, self.add("late", Tank(x=-10.0)).inflow, delay=0.5)
        for _ in range(self.switches):
            yield self.switch(
                f"tank{self.random.randrange(self.pairs)}", self.random.choice(["coarse", "fine"])
            )
