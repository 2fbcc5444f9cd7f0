"""Inputs that hold their last value, and the senders of input."""

from dataclasses import dataclass

import pytest

from cotick import (
    Agent,
    Atomic,
    Entity,
    Input,
    ModelError,
    Network,
    Output,
    Resolution,
    Signal,
    Stepped,
    resolution,
)
from cotick.kernel.outside import OutsideEvent
from cotick.testing import Bench
from tests.kernel.harness import EACH, Run, assert_same, everywhere, net, switch
from tests.kernel.parts import Box, Clock, Ports, emits


@dataclass(frozen=True)
class Water:
    litres: float = 0.0


class Filling(Atomic, Resolution[Water]):
    litres: float = 0.0

    def adopt(self, public):
        self.litres = public.litres

    def publish(self, public):
        return Water(self.litres)

    def start(self):
        self.hold(1)

    def internal(self):
        self.litres += self.flow()
        self.hold(1)


class Held(Filling):
    rate = Signal[float](0.0)

    def flow(self):
        return self.rate.value


class Remembering(Filling):
    rate = Input[float]()

    last: float = 0.0

    def external(self, elapsed, inputs):
        self.last = inputs[self.rate][-1]

    def flow(self):
        return self.last


class Closed(Filling):
    def flow(self):
        return 0.0


class Pipes(Network, Resolution[Water]):
    """Its member comes only with `adopt`, and is behind a translation and a delay."""

    rate = Input[float]()
    kinds = (Held,)

    def adopt(self, public):
        self.connect(self.rate, self.add("pipe", Held(litres=public.litres)).rate, 0.25, self.doubled)

    def doubled(self, rate):
        return 2 * rate

    def publish(self, public):
        return Water(self.members["pipe"].litres)


class Tank(Entity[Water]):
    rate = Signal[float](0.0)

    @resolution
    def a(self):
        return Held()

    @resolution
    def b(self):
        return Held()

    @resolution
    def plain(self):
        return Remembering()

    @resolution
    def closed(self):
        return Closed()

    @resolution
    def pipes(self):
        return Pipes()

    @resolution
    def nested(self):
        return Yard()


class PlainTank(Tank):
    rate = Input[float]()


class Yard(Network, Resolution[Water]):
    rate = Input[float]()

    def build(self):
        self.connect(self.rate, self.add("tank", PlainTank()).rate)

    def adopt(self, public):
        self.members["tank"].public = public

    def publish(self, public):
        return self.members["tank"].public


def rate(at, value):
    return at, OutsideEvent("tank", "rate", value)


@pytest.mark.parametrize(
    ("kind", "mode", "litres"),
    [
        (Tank, "b", 20),
        (PlainTank, "b", 20),
        (Tank, "plain", 20),
        (Tank, "pipes", 30),
        (PlainTank, "pipes", 30),
        (PlainTank, "nested", 20),
    ],
)
def test_a_value_sent_once_outlives_a_switch(kind, mode, litres):
    outcome = everywhere(net(tank=kind), 20, inputs=[rate(0, 1.0), switch(10, "tank", mode)])
    assert outcome.state["tank"]["public"] == {"litres": litres}


def test_an_entity_holds_what_its_resolution_has_no_port_for():
    inputs = [rate(1, 5.0), rate(2, 3.0), switch(10, "tank", "a")]
    outcome = everywhere(net(tank=lambda: Tank(mode="closed")), 12, inputs=inputs)
    assert outcome.state["tank"]["public"] == {"litres": 6}


def test_input_that_comes_with_the_switch_wins():
    inputs = [
        rate(0, 1.0),
        switch(10, "tank", "plain"),
        rate(10, 7.0),
        rate(10, 4.0),
        switch(11, "tank", "b"),
    ]
    assert everywhere(net(tank=Tank), 12, inputs=inputs).state["tank"]["public"] == {"litres": 18}


class Farm(Network):
    is_plain: bool

    def build(self):
        self.add("tank", PlainTank() if self.is_plain else Tank())
        self.add("clock", Clock())


@pytest.mark.parametrize("is_plain", [False, True])
def test_a_checkpoint_keeps_signals(is_plain):
    make, inputs = lambda: Farm(is_plain=is_plain), [rate(0, 1.0), switch(10, "tank", "b")]
    moved = Run(make, 20, inputs=inputs).advance(5).move_to(EACH).advance(15).move_to(None).finish()
    assert moved.state["tank"]["public"] == {"litres": 20}
    assert_same(moved, Run(make, 20, inputs=inputs).finish())


def test_the_entity_gives_the_initial_value_and_reads_its_own_signal():
    class Dripping(Tank):
        rate = Signal[float](0.5)

        def select(self, inputs):
            return "closed" if self.rate.value > 9 else None

    bench = Bench(Dripping())
    bench.advance(4)
    bench.feed(rate=10)
    assert (bench.public, bench.model.mode) == (Water(2), ("closed",))


def test_internal_sees_the_old_value_and_an_agent_the_new():
    bench = Bench(Held())
    bench.feed(rate=1)
    both = everywhere(net("s.out tank.rate", s=emits(1, 5.0), tank=Held), 2)
    assert (bench.model.rate.value, both.state["tank"]["litres"]) == (1.0, 5.0)

    class Reader(Agent):
        rate = Signal[float](0.0)
        period = 1.0
        seen: tuple[float, ...] = ()

        def perceive(self, inputs):
            self.seen += (self.rate.value,)

    outcome = everywhere(net("s.out reader.rate", s=emits(2, 5.0), reader=Reader), 3)
    assert outcome.state["reader"]["seen"] == [0, 5, 5]


def test_instances_share_no_initial_value():
    class Lister(Stepped):
        names = Signal[list[int]]([])

        def step(self, dt):
            self.names.value.append(1)

    for bench in (Bench(Lister()), Bench(Lister())):
        bench.advance(2)
        assert bench.model.names.value == [1, 1]


def test_a_signal_is_refused_where_it_has_no_value():
    with pytest.raises(ModelError, match="has a value only in the basic model or entity that runs"):
        _ = Held().rate.value

    class Wrong(Atomic):
        rate = Signal[float]("fast")

    with pytest.raises(Exception, match=r"the initial value of Wrong\.rate"):
        Bench(Wrong())


class Meter(Ports, Atomic):
    heard: tuple[tuple[str, int], ...] = ()

    def external(self, elapsed, inputs):
        self.heard += inputs.with_senders(self.into)


class Street(Box):
    def build(self):
        meter, house = self.add("meter", Meter()), self.add("house", Clock(says=3))
        self.connect(house.out, meter.into)
        self.connect(house.out, self.out)


class Town(Entity[None]):
    out = Output[int]()

    @resolution
    def whole(self):
        return Clock(says=2)

    @resolution
    def streets(self):
        return Street()


def test_each_value_names_its_sender_alike_in_every_mode():
    make = net(
        "town.out meter.into",
        "box.out meter.into 0.5",
        town=Town,
        box=net("a.out out", base=Box, a=emits(0.5, 1)),
        meter=Meter,
    )
    outcome = everywhere(
        make, 2.5, inputs=[(0, OutsideEvent("meter", "into", 0)), switch(1.5, "town", "streets")]
    )
    assert outcome.state["meter"]["heard"] == [["outside", 0], ["box/a", 1], ["town", 2], ["town", 3]]
    assert any(b'"heard":[["town/house",3]]' in fields for _, fields in outcome.final)
