"""Every rule that a running model can break is refused with who, when and what to do."""

import math
import sys
from dataclasses import dataclass

import pytest

from cotick import Atomic, Coupled, Entity, Input, ModelError, Network, Output, Switch, network, resolution
from cotick.kernel.failure import ModelFailedError
from cotick.kernel.outside import OutsideEvent, OutsideMessage
from cotick.model.base import Model
from tests.kernel.harness import EACH, failure, net, simulate, switch
from tests.kernel.parts import Clock, Probe, emits, once, sends
from tests.models.tank import Lumped, Row, Tank, Tap, Volume


def variant(base, **attributes):
    return type("Odd", (base,), attributes)


class Plant(Coupled):
    @network
    def only(self):
        return net(tank=Tank)()


@pytest.mark.parametrize(
    ("outputs", "reason"),
    [
        (lambda self: self.random.random(), "cannot draw from `random` in `output`"),
        (lambda self: self.hold(1), "cannot set a deadline in `output`"),
        (lambda self: [5], "5 was yielded; yield `self.port(value)`"),
        (lambda self: self.into(1), "a model emits on its own outputs"),
        (lambda self: Clock().out(1), "a model emits on its own outputs"),
        (lambda self: self.out(object()), "port 'out': a value of type builtins.object cannot be sent"),
        (lambda self: self.send(self, "note"), "receiver and type are text"),
        (lambda self: self.send("a", "note", [print]), "builtins.builtin_function_or_method cannot be sent"),
        (lambda self: self.send("a", "note", transit_time=-1), "a transit time of zero or more"),
        (lambda self: self.send("a", "note", valid_time=math.inf), "a finite valid time"),
        (lambda self: sys.exit(3), "SystemExit: 3"),
    ],
)
def test_output(outputs, reason):
    message = failure(net(a=once(1.5, outputs)))
    assert message.startswith("a failed at 1.5 s: ")
    assert reason in message


@pytest.mark.parametrize("duration", [-1, math.nan])
def test_hold(duration):
    assert (
        failure(net(a=once(duration, None)))
        == f"a failed at 0 s: cannot hold for {duration} s: time runs forward"
    )


def test_a_value_that_does_not_fit_its_receiver():
    message = failure(net("a.out b.inflow", a=emits(1, "wet"), b=Volume))
    assert message.startswith("b failed at 1 s: port 'inflow': 'wet' is not a valid float")


def test_a_field_that_cannot_be_saved():
    assert "a failed at 0 s: field 'says': a value of type builtins.object" in failure(
        net(a=lambda: Clock(says=object())), 0
    )


def test_a_failure_carries_the_modellers_own_traceback_from_any_host():
    with pytest.raises(ModelFailedError) as caught:
        simulate(net(a=once(1, lambda self: 1 / 0)), hosts=EACH)
    assert "1 / 0" in caught.value.failure.traceback
    assert "shard.py" not in caught.value.failure.traceback


def row(**attributes):
    return {"row": lambda self: variant(Lumped, **attributes)()}


def linked(pair):
    return {"connect_resolutions": lambda self: [pair(self.active["row"])] if "row" in self.active else []}


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"select": lambda self, inputs: "rows"}, "no resolution 'rows'; did you mean 'row'?"),
        ({"select": lambda self, inputs: []}, "a mode needs at least one resolution"),
        (
            {"select": lambda self, inputs: setattr(self, "mode", "row")},
            "return the mode wanted from `select`",
        ),
        ({"perceive": lambda self, inputs: setattr(self, "mode", ())}, "`mode` cannot be assigned"),
        ({"row": lambda self: Lumped}, "'row' must return a new Atomic, Network or Coupled"),
        ({"row": lambda self: Volume()}, "Volume must also be a Resolution[Water]"),
        (row(publish=lambda self, public: 3), "`publish` of 'row' must return a Water, not 3"),
        (row(publish=lambda self, public: self.random), "cannot draw from `random` in `output`, `publish`"),
        (row(inflow=Input[str]()), "Input[str] 'inflow' of Odd cannot join Input[float] 'inflow'"),
        (linked(lambda row: (row.inflow, row.inflow)), "yields (output, input)"),
        (linked(lambda row: (Tap().poured, row.inflow)), "joins ports of the models in `self.active`"),
        (row(out=Output[str]()) | linked(lambda row: (row.out, row.inflow)), "the types differ"),
    ],
)
def test_entity(attributes, reason):
    message = failure(net(tank=variant(Tank, **attributes)), inputs=[switch(1, "tank", "row")])
    assert message.startswith("tank failed at 1 s: ")
    assert reason in message


def operate(deed):
    return {"operate": lambda self, inputs: deed(self), "kinds": (Network,)}


def prefilled():
    model = Network()
    model.add("a", Probe())
    return model


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"carry": lambda self, message: [1]}, "`carry` yields messages"),
        ({"measure": lambda self: 1}, "`measure` returns the properties by name"),
        ({"on_switch": lambda self, notice: self.remove("a")}, "only in `build`, `operate` and `adopt`"),
        (operate(lambda self: self.add("b", Probe())), "needs `kinds = (Probe,)`"),
        (operate(lambda self: self.add("b", prefilled()) and None), "give it them in its `build`"),
        (operate(lambda self: self.members["a"].out(1)), "no output of the network or input of a member"),
        (operate(lambda self: self.switch("a", "row")), "cannot switch 'a': it has no resolutions"),
        (operate(lambda self: self.switch("plant", "tank.rwo")), "did you mean 'tank.row'?"),
        (operate(lambda self: self.in_transit(self.members["a"].into)), "only a network inside an entity"),
    ],
)
def test_network(attributes, reason):
    model = net(base=variant(Network, **attributes), a=sends(1, "a"), tank=Tank, plant=Plant)
    assert reason in failure(model, 2, inputs=[switch(1, "tank", "row")])


def test_translate_is_pure_and_its_result_must_fit():
    def translating(translate):
        class Translating(Network):
            def build(self):
                self.connect(self.add("tap", Tap()).poured, self.add("tank", Tank()).inflow, 0, self.convert)

            def convert(self, value):
                return translate(self)

        return Translating

    assert "cannot draw from `random`" in failure(translating(lambda self: self.random), 1)
    assert "'wet' is not a valid float" in failure(translating(lambda self: "wet"), 1)


def test_coupled():
    assert "'only' must return a new Network" in failure(variant(Plant, only=lambda self: Tank()))
    odd = variant(Plant, select=lambda self, inputs: "onyl")
    assert "did you mean 'only'?" in failure(odd, inputs=[switch(1, "/", "only")])


def test_a_network_that_holds_itself():
    class Endless(Network):
        def build(self):
            self.add("a", Endless())

    assert "does a network add itself?" in failure(Endless)


def test_a_model_of_no_kind():
    assert "not an Atomic, Entity, Network or Coupled" in failure(net(a=Model))


def test_a_model_runs_once():
    model = net(a=Probe)()
    simulate(lambda: model)
    with pytest.raises(ModelError, match="has been run already"):
        simulate(lambda: model)


def test_a_constructor_that_skips_the_fields():
    class Handmade(Atomic):
        count: int = 0

        def __init__(self):
            self.total = 0

    @dataclass
    class Decorated(Entity):
        @resolution
        def only(self):
            return Row(cells=1)

    for kind in (Handmade, Decorated):
        assert f"{kind.__name__} needs no `__init__` or `@dataclass`" in failure(net(a=kind))


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (OutsideEvent("tnak", None, Switch("row")), "no member 'tnak'; did you mean 'tank'"),
        (OutsideEvent("tank", None, Switch("rows")), "did you mean 'row'"),
        (OutsideEvent("plant", None, Switch("tank.rows")), "did you mean 'tank.row'"),
        (OutsideEvent("tap", None, Switch("row")), "tap has no resolutions"),
        (OutsideEvent("tank", "inflw", 1), "did you mean 'inflow'"),
        (OutsideEvent("tank", "inflow", "wet"), "not a valid float"),
        (OutsideMessage("tank", "note", transit_time=-1), "a transit time of zero or more"),
    ],
)
def test_outside_input_is_refused_before_it_is_taken(given, reason):
    with pytest.raises(ModelError, match=reason):
        simulate(net(tank=Tank, tap=Tap, plant=Plant), 0, inputs=[(1, given)])
