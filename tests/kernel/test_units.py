"""Values are converted between the units of two ports, or the connection is refused."""

import math
import subprocess
import sys
from typing import Any

import numpy as np
import pytest

from cotick import Atomic, DefinedUnit, Entity, Input, ModelError, Network, Output, Signal, resolution
from cotick.kernel.outside import OutsideEvent
from cotick.model.units import conversion
from tests.kernel.harness import everywhere, failure, net, simulate, switch
from tests.kernel.parts import Probe, heard, once


def measuring(unit, base=Probe, values=Any):
    return type("Measuring", (base,), {"into": Input[values](unit=unit), "out": Output[values](unit=unit)})


def source(unit, value=5.0, at=1):
    return once(at, lambda self: self.out(value), measuring(unit))


@pytest.mark.parametrize(
    ("given", "wanted", "value", "arrives"),
    [
        ("kW", "MW", 9, 0.009),
        ("MW", "kW", 0.005, 5),
        ("degC", "K", 20, 293.15),
        ("degF", "degC", 212, 100),
        ("km/h", "m/s", 36, 10),
        ("kWh", "J", 1, 3.6e6),
        ("Ah", "C", 1, 3600),
        ("kvar", "Mvar", 5, 0.005),
        ("%", "1", 50, 0.5),
        ("kN.m", "Nm", 1, 1000),
        ("m/s2", "km/s**2", 5, 0.005),
        ("l/s", "m3.s-1", 5, 0.005),
        ("rpm", "rad/s", 30, math.pi),
        ("kOhm", "ohm", 1, 1000),
        (DefinedUnit("Kilowatts", 1000, 0, {"kg": 1, "m": 2, "s": -3, "A": 0}), "W", 2, 2000),
        ("kW", "W", {"a": (1, None), "b": [2]}, {"a": (1000, None), "b": [2000]}),
    ],
)
def test_conversions(given, wanted, value, arrives):
    found = conversion(given, wanted)(value)
    assert found == (arrives if isinstance(arrives, dict) else pytest.approx(arrives, rel=1e-14))


def test_decimal_factors_add_no_rounding_error():
    assert conversion("kW", "MW")(np.array([9, 5])).tolist() == [0.009, 0.005]
    assert conversion("W", "J/s") is None


@pytest.mark.parametrize(
    ("given", "wanted", "reason"),
    [
        ("kW", "m", "kW cannot be converted to m"),
        ("Hz", "rad/s", "Hz cannot be converted"),
        ("delta_degC", "degC", "cannot be converted"),
        ("kW", "kilowhat", "'kilowhat' is not a unit"),
        ("kW", "(((", "is not a unit"),
        ("dBm", "mW", "dBm is a logarithmic unit"),
    ],
)
def test_a_connection_is_refused(given, wanted, reason):
    make = net("a.out b.into", a=source(given), b=measuring(wanted))
    assert "cannot connect a.out to b.into" in (message := failure(make))
    assert reason in message


def test_an_integer_port_and_a_text_take_no_conversion():
    assert "is a float, not an int" in failure(
        net("a.out b.into", a=source("kW"), b=measuring("MW", values=int))
    )
    assert "only numbers" in failure(net("a.out b.into", a=source("kW", "five"), b=measuring("MW")))


@pytest.mark.parametrize("delay", ["", " 2"])
def test_each_receiver_gets_its_own_unit_through_networks(delay):
    inner = net("into probe.into" + delay, base=measuring("W", Network), probe=measuring("MW"))
    wires = "a.out box.into", "a.out plain.into", "a.out probe.into" + delay
    outcome = everywhere(net(*wires, a=source("kW"), box=inner, plain=Probe, probe=measuring("W")))
    values = [heard(outcome, path)[0][1] for path in ("box/probe", "plain", "probe")]
    assert (values, outcome.trace("event", "value")) == ([0.005, 5, 5000], [5])


def test_a_conversion_keeps_the_lookahead():
    class Promising(Network):
        min_transit_time = 2.0

    assert simulate(
        net("a.out b.into 2", base=Promising, a=source("kW"), b=source("W", at=1.5)), hosts=[0, 1]
    ).windows


class Echo(Atomic):
    into = Signal[float](0.0, unit="W")
    out = Output[float](unit="W")

    def start(self):
        self.hold(1)

    def output(self):
        yield self.out(self.into.value + 1)


class Plant(Entity[None]):
    into = Input[float](unit="kW")
    out = Output[float](unit="kW")

    @resolution
    def first(self):
        return Echo()


def test_an_entity_converts_for_its_resolutions_and_their_signals():
    class Switching(Plant):
        @resolution
        def second(self):
            return Echo()

    given = [(0, OutsideEvent("plant", "into", 2))]
    assert everywhere(net(plant=Plant), inputs=given).trace("event", "value") == [2.001]
    given.append(switch(5, "plant", "second"))
    assert everywhere(net(plant=Switching), inputs=given).trace("event", "value") == [2.001, 2.001]


def test_a_port_that_passes_values_on_cannot_hide_their_unit():
    class Bare(Plant):
        into = Input[float]()

    assert 'Bare.into passes on values in W, so it needs a unit too, such as `unit="W"`' in failure(
        net(a=Bare)
    )
    for wire in "into a.into", "a.out out":
        assert "needs a unit too" in failure(
            net(box=net(wire, base=measuring("", Network), a=measuring("W")))
        )


def test_an_heir_has_the_same_units():
    top = Network()
    top.add("a", measuring("kW")())
    top.add("b", measuring("W")())
    with pytest.raises(ModelError, match="cannot forward 'into' in kW to a port in W"):
        top.remove("a", forward_to="b")


def test_pint_is_loaded_only_when_two_units_differ():
    code = (
        "import sys; from tests.kernel import test_units as t\n"
        "t.simulate(t.net('a.out b.into', a=t.source('kW'), b=t.measuring('kW')))\n"
        "assert 'pint' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
