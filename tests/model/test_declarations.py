"""Declaring and constructing models, as someone new to cotick would."""

from __future__ import annotations

import dataclasses
import math
from collections import deque
from dataclasses import dataclass
from typing import ClassVar, Final

import numpy as np
import pytest

from cotick import (
    Agent,
    Atomic,
    Coupled,
    Entity,
    Input,
    ModelError,
    Network,
    Output,
    Switch,
    message_type,
    resolution,
)
from tests.kernel.harness import everywhere, net
from tests.models.tank import Tank, Tap, Volume, Water


@message_type("family tree")
@dataclass(frozen=True)
class Tree:
    name: str
    branches: tuple[Tree, ...] = ()


class Gardener(Atomic):
    """Its annotations are text, as are all in this file."""

    grown = Output[Tree]()

    tree: Tree
    licence: Final[int] = 1
    badge: Final = "green"
    tools: list[str] = []
    notes: dict[str, int] = dataclasses.field(default_factory=dict)
    season: ClassVar[str] = "spring"

    def start(self):
        self.hold(1)

    def output(self):
        yield self.grown(self.tree)


def declare(base, annotations=None, /, **attributes):
    return type("Odd", (base,), {"__annotations__": annotations or {}, **attributes})


def test_annotated_fields_are_the_keywords_and_the_whole_state_even_of_a_member_added_later():
    class Garden(Network):
        kinds: tuple = (Gardener,)  # annotated, and still a setting of the class

        def operate(self, inputs):
            if self.now == 0:
                self.add("new", Gardener(tree=Tree("oak", (Tree("twig"),)), licence=2, tools=["rake"]))

    outcome = everywhere(net(base=Garden, tap=Volume), 1)
    tree = {"name": "oak", "branches": [{"name": "twig", "branches": []}]}
    assert outcome.state["new"] == {
        "tree": tree,
        "licence": 2,
        "badge": "green",
        "tools": ["rake"],
        "notes": {},
    }
    assert outcome.trace("event", "value") == [tree]


def test_each_instance_has_its_own_copy_of_a_mutable_default():
    first = Gardener(tree=Tree("ash"))
    first.tools.append("hoe")
    first.notes["frost"] = 1
    second = Gardener(tree=Tree("elm"))
    assert (second.tools, second.notes) == ([], {})


def test_an_array_that_is_no_field_can_be_read_but_not_changed():
    model = declare(Atomic, weights=np.ones(2))()
    assert model.weights.sum() == 2
    with pytest.raises(ValueError, match="read-only"):
        model.weights[0] = 5


def test_a_subclass_may_change_a_default_with_or_without_annotating_it():
    assert declare(Tap, litres=3.0)().litres == declare(Tap, {"litres": "float"}, litres=3.0)().litres == 3
    assert declare(Tap, litres=3.0)(litres=4).litres == 4


def test_defaults_follow_the_method_resolution_order():
    class Both(declare(Agent), declare(Agent, period=2)):
        pass

    class Fixed(declare(Agent, {"period": "ClassVar[float]"}, period=3)):
        pass

    assert (Both().period, Fixed().period) == (2, 3)


@pytest.mark.parametrize(
    "name", ["path", "now", "elapsed", "random", "name", "type", "mode", "rules", "send"]
)
def test_a_field_of_an_atomic_may_take_the_name_of_something_that_it_does_not_use(name):
    kind = declare(Tap, {name: "str"})
    outcome = everywhere(net(a=lambda: kind(**{name: "mine"})), 1)
    assert outcome.state["a"][name] == "mine"
    assert outcome.trace("event", "source", "time") == [("a", 1)]


@pytest.mark.parametrize("mode", ["row", ["row"], {"row"}, ("row", "row")])
def test_a_mode_may_be_spelled_in_any_way(mode):
    assert Tank(mode=mode).mode == declare(Tank, mode=mode)().mode == ("row",)


def test_a_mode_is_kept_coarse_to_fine_and_is_by_default_the_first():
    assert (Tank(mode=["row", "lumped"]).mode, Tank().mode) == (("lumped", "row"), ("lumped",))
    assert Switch("row") == Switch(["row"])


def test_the_public_state_may_be_left_out_or_given_as_a_mapping():
    assert (Tank().public, Tank(public={"litres": 2}).public) == (Water(), Water(2.0))


def generator(self):
    yield


def claiming(claim):
    return resolution(owns=claim)(lambda self: None)


def declare_public(public):
    class Odd(Entity[public]):
        pass


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        (lambda: Tap(liters=1), "no field 'liters'; did you mean 'litres'?"),
        (lambda: Gardener(), "needs a value for its field 'tree'"),
        (lambda: Gardener(tre=1), "did you mean 'tree'?"),
        (lambda: Tap().now, "not running yet"),
        (lambda: declare(Atomic, {"start": "float"}), "called 'start', which hides that method"),
        (lambda: declare(Atomic, output=Output[int]()), "called 'output', which hides that method"),
        (lambda: declare(Agent, feedback=Input[int]()), "inherits a field called 'feedback'"),
        (lambda: declare(Agent, rules=lambda self: ()), "inherits a field called 'rules'"),
        (lambda: declare(Atomic, seen=[]), "shared by all instances; make it a field"),
        (lambda: declare(Atomic, seen=deque()), "shared by all instances; make it a field"),
        (lambda: declare(Atomic, external=generator), "Odd.external yields, but it cannot emit"),
        (lambda: declare(Network, start=generator), "Odd.start yields"),
        (lambda: Agent(period=0), "period must be positive or None"),
        (lambda: Network(period=math.nan), "period must be positive or None"),
        (lambda: Entity(), "no method marked @resolution"),
        (lambda: Coupled(), "no method marked @network"),
        (lambda: declare_public(dict), "must be a frozen dataclass"),
        (lambda: Tank(mode="rows"), "did you mean 'row'?"),
        (lambda: Tank(public=5), "5 is not a valid Water"),
        (lambda: declare(Tank, row=claiming("liters")), "not a public field or port; did you mean 'litres'?"),
        (
            lambda: declare(Tank, row=claiming("litres"), lumped=claiming("litres"))(mode=["row", "lumped"]),
            "lumped and row cannot be active together: both own 'litres'",
        ),
    ],
)
def test_a_mistake_in_a_declaration_is_refused_with_its_remedy(mistake, reason):
    with pytest.raises(ModelError) as caught:
        mistake()
    assert reason in str(caught.value)


class Pipework(Network):
    into = Input[float]()
    out = Output[float]()


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        (lambda n, tap, tank: n.add("a/b", Tap()), "a name cannot contain '/'"),
        (lambda n, tap, tank: n.add("tap", Tap()), "the name is taken"),
        (lambda n, tap, tank: n.add("other", tap), "a member already"),
        (lambda n, tap, tank: n.add("other", Tap), "not an instance of a model"),
        (lambda n, tap, tank: n.remove("tnak"), "did you mean 'tank'?"),
        (lambda n, tap, tank: n.remove(tap, forward_to="tap"), "cannot forward 'tap' to itself"),
        (lambda n, tap, tank: n.connect(tank.inflow, tap.poured), "cannot start at tank.inflow, an input"),
        (lambda n, tap, tank: n.connect(tap.poured, n.into), "cannot end at into, an input"),
        (lambda n, tap, tank: n.connect(Tap.poured, tank.inflow), "joins the ports of instances"),
        (lambda n, tap, tank: n.connect(Tap().poured, tank.inflow), "`add` it first"),
        (lambda n, tap, tank: n.connect(tap.poured, tank.x_res), "float does not fit"),
        (lambda n, tap, tank: n.connect(tap.poured, tank.inflow, -1), "a delay is zero or more seconds"),
        (lambda n, tap, tank: n.connect(tap.poured, tank.inflow, 0, abs), "a named method of the network"),
        (lambda n, tap, tank: n.connect(n.into, n.out), "only through a member or a delay"),
        (lambda n, tap, tank: [n.connect(tap.poured, tank.inflow) for _ in "12"], "tank.inflow twice"),
        (lambda n, tap, tank: n.disconnect(tap.poured, tank.inflow), "is not connected to"),
    ],
)
def test_a_mistake_in_a_structure_is_refused_at_its_line(mistake, reason):
    pipework = Pipework()
    with pytest.raises(ModelError) as caught:
        mistake(pipework, pipework.add("tap", Tap()), pipework.add("tank", Tank()))
    assert reason in str(caught.value)
