"""What joins the runs of the fault simulation. It takes any input, and folds it into all that it does."""

from dataclasses import dataclass
from typing import Any
from zlib import crc32

from cotick import Atomic, Entity, Input, Network, Output, Resolution, resolution


@dataclass(frozen=True)
class Notes:
    checksum: int = 0


class Ports:
    into = Input[Any]()
    out = Output[int]()


class Caller(Ports, Atomic, Resolution[Notes]):
    checksum: int = 0
    fuel: int = 3

    def start(self):
        self.hold(self.random.choice((0, 0.125, 0.25)))

    def output(self):
        yield self.out(self.checksum % 7)
        if self.checksum % 2:
            yield self.send(("a", "b", "nobody")[self.checksum % 3], "hello", self.checksum, transit_time=0.5)

    def internal(self):
        self.checksum = crc32(repr((self.now, self.random.random())).encode(), self.checksum)
        self.hold(0.25)

    def external(self, elapsed, inputs):
        self.checksum = crc32(repr((len(inputs[self.into]), len(inputs.messages))).encode(), self.checksum)
        if self.fuel and self.checksum % 3 == 0:
            self.fuel -= 1
            self.hold(0)

    def publish(self, public):
        return Notes(self.checksum)

    def adopt(self, public):
        self.checksum = public.checksum


class Party(Ports, Network, Resolution[Notes]):
    """It needs instants to settle, and emits then."""

    period = 0.2

    def build(self):
        caller = self.add("caller", Caller())
        self.connect(self.into, caller.into)
        self.connect(caller.out, self.out)

    def operate(self, inputs):
        yield self.out(1)

    def publish(self, public):
        return Notes(self.members["caller"].checksum)

    def adopt(self, public):
        self.members["caller"].checksum = public.checksum


class Visitor(Ports, Entity[Notes]):
    @resolution
    def coarse(self):
        return Caller()

    @resolution
    def fine(self):
        return Party()

    def select(self, inputs):
        return super().select(inputs) or {0: "coarse", 1: "fine"}.get(self.public.checksum % 5)
