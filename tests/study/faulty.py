"""Variations on the tank: each is wrong in one way, or right in an unusual one."""

import random
import time
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from typing import ClassVar, Final

from cotick import (
    Atomic,
    Coupled,
    Entity,
    Input,
    Network,
    Output,
    Resolution,
    Tolerance,
    invariant,
    network,
    resolution,
)
from tests.models.tank import Lumped, Row, Tank, Tap, Water


class Plant(Network):
    """A tap that pours into each of some tanks."""

    def join(self, tap, *tanks):
        self.add("tap", tap)
        for index, tank in enumerate(tanks):
            self.connect(tap.poured, self.add(f"tank{index or ''}", tank).inflow)
        return self


class Fifty(Entity[Water]):
    """Its fine resolution is the class that a subclass names."""

    inflow = Input[float]()
    poured = Output[float]()

    public: Water = Water(50.0)
    detail: ClassVar[type] = Lumped

    @resolution
    def coarse(self):
        return Lumped()

    @resolution
    def fine(self):
        return self.detail()


class Leaking(Lumped):
    def adopt(self, public):
        self.litres = public.litres * 0.99


class Leaky(Fifty):
    detail = Leaking


class LeakingWhenLow(Lumped):
    def adopt(self, public):
        self.litres = public.litres * (0.99 if public.litres == 50 else 1)


class LeakyAtFirst(Fifty):
    detail = LeakingWhenLow


class Seeping(Lumped):
    def adopt(self, public):
        self.litres = public.litres * (1 - 1e-10)


class Drifty(Fifty):
    detail = Seeping


class Rounding(Lumped):
    def adopt(self, public):
        self.litres = round(public.litres, 1)


class Rounder(Fifty):
    detail = Rounding
    tolerances = {"litres": Tolerance(absolute=0.05)}


class Spilling(Lumped):
    def external(self, elapsed, inputs):
        self.litres += 0.5 * sum(inputs[self.inflow])


class Straying(Fifty):
    detail = Spilling


class Limited(Straying):
    stray_limits = {"litres": 0.05}


class Piped(Lumped):
    """What is in its pipe is not in the public state."""

    pipe: float = 0.0

    def external(self, elapsed, inputs):
        self.litres, self.pipe = self.litres + self.pipe, sum(inputs[self.inflow])


class Forgetful(Fifty):
    detail = Piped
    stray_limits = {"litres": Tolerance(absolute=1.5)}


class Draining(Lumped):
    def external(self, elapsed, inputs):
        self.litres -= 10


class Overdrawn(Fifty):
    detail = Draining

    @invariant
    def never_below_empty(self):
        return self.public.litres >= 0


class Bursting(Lumped):
    def external(self, elapsed, inputs):
        self.litres /= 3 - self.now


class Crashing(Fifty):
    detail = Bursting


class Tallying(Row):
    cells: int = 2

    def publish(self, public):
        self.members["cell1"].litres += 1e-13
        return super().publish(public)


class ImpurePublish(Fifty):
    detail = Tallying


class Dicing(Lumped):
    def external(self, elapsed, inputs):
        self.litres += self.random.uniform(0, 2)


class Stochastic(Fifty):
    detail = Dicing


class Cheating(Lumped):
    def external(self, elapsed, inputs):
        self.litres += random.uniform(0, 2)


class Cheat(Fifty):
    detail = Cheating


class Stubborn(Leaky):
    def select(self, inputs):
        return None


class Handle:
    """Stands for something native, of which no snapshot can be taken."""

    open: ClassVar[int] = 0

    def __init__(self, litres, pipe=0.0):
        Handle.open += 1
        self.litres, self.pipe = litres, pipe


class Wrapping(Atomic, Resolution[Water]):
    inflow = Input[float]()

    def adopt(self, public):
        if not hasattr(self, "handle"):
            self.handle = Handle(public.litres)
        self.handle.litres = public.litres

    def publish(self, public):
        return Water(self.handle.litres)

    def external(self, elapsed, inputs):
        handle = self.handle
        handle.litres, handle.pipe = handle.litres + handle.pipe, sum(inputs[self.inflow])
        time.monotonic()  # as for a timeout

    def stop(self):
        Handle.open -= 1


class Saving(Wrapping):
    def saved_state(self):
        return self.handle.litres, self.handle.pipe

    def restore_state(self, state):
        self.handle = Handle(*state)


class HalfSaving(Saving):
    def saved_state(self):
        return (self.handle.litres,)


class Replaying(Wrapping):
    replay_only = True


class Saved(Fifty):
    detail = Saving


class HalfSaved(Fifty):
    detail = HalfSaving


class Replayed(Fifty):
    detail = Replaying


class Twins(Coupled, Resolution[Water]):
    """A coupled model as a resolution, with an entity in it."""

    inflow = Input[float]()

    @network
    def both(self):
        row = Row(cells=2)
        row.add("inner", Tank(public=Water(3.0)))
        return row

    def adopt(self, public):
        self.members["cell0"].litres, self.members["cell1"].litres = public.litres, 0.0

    def publish(self, public):
        return Water(self.members["cell0"].litres)


class Nested(Fifty):
    detail = Twins


class Shapeless(Entity[None]):
    inflow = Input[float]()
    poured = Output[float]()

    stray_limits = {"poured": 0.6}

    @resolution(ignores="inflow")
    def trickle(self):
        return Tap(litres=1.0)

    @resolution(ignores="inflow")
    def gush(self):
        return Tap(litres=2.0)


@dataclass(frozen=True)
class Fish:
    name: str
    depth_m: float


@dataclass(frozen=True)
class Shoal:
    fish: tuple[Fish, ...] = (Fish("ann", 1.0), Fish("bob", 3.0))


class Swimming(Atomic, Resolution[Shoal]):
    shoal: Shoal = Shoal()
    sinking: bool = False

    def adopt(self, public):
        fish = (
            replace(one, depth_m=2.0) if self.sinking and one.name == "bob" else one for one in public.fish
        )
        self.shoal = Shoal(tuple(fish)[::-1])

    def publish(self, public):
        return self.shoal


class Pond(Entity[Shoal]):
    inflow = Input[float]()

    @resolution(ignores="inflow")
    def coarse(self):
        return Swimming()

    @resolution(ignores="inflow")
    def fine(self):
        return Swimming(sinking=True)


# Taps


class CountsInOutput(Tap):
    pours: int = 0

    def output(self):
        self.pours += 1
        yield self.poured(1.0)


next_ticket = count().__next__  # where no snapshot can see its state


class DiffersInOutput(Tap):
    def output(self):
        yield self.poured(next_ticket())


class KeepsAnAttribute(Tap):
    def start(self):
        super().start()
        self.history = []

    def internal(self):
        super().internal()
        self.history.append(self.now)


class CountsOnItsClass(Tap):
    pours: ClassVar[int] = 0

    def internal(self):
        super().internal()
        CountsOnItsClass.pours += 1


LOG = []


class KeepsAGlobal(Tap):
    def internal(self):
        super().internal()
        LOG.append(self.now)


class ChangesAFinal(Tap):
    bore: Final[float] = 1.0

    def internal(self):
        super().internal()
        self.bore += 1


class TakesTickets(Tap):
    def internal(self):
        super().internal()
        self.litres = float(next_ticket())


class ReadsTheClock(Tap):
    def internal(self):
        self.hold(1 if time.time() else 2)


class ReadsTheDate(Tap):
    def start(self):
        self.hold(1 if datetime.now() else 2)


class ReadsTheHour(Tap):
    def start(self):
        time.gmtime(self.now)  # this reads no clock
        self.hold(1 if time.strftime("%H") else 2)


class KeepsATable(Tap):
    def start(self):
        super().start()
        self.table = [1.0, 2.0]

    def internal(self):
        self.hold(self.table[0])
