"""The conservation check at every switch, and the ready-made controllers."""

import math
from dataclasses import dataclass, replace

import pytest

import cotick
from cotick import (
    Atomic,
    Entity,
    Follow,
    InputError,
    ModelError,
    Network,
    Threshold,
    Tolerance,
    resolution,
)
from cotick.kernel.outside import OutsideEvent
from cotick.kernel.partition import Partition
from cotick.model.checks import first_difference, leaves
from cotick.simulation.simulation import Simulation, run_alone
from cotick_protocol.frames import Settings
from cotick_protocol.time import SECOND
from tests.commands import MODELS
from tests.kernel.harness import everywhere, failure, net, switch
from tests.models.tank import Lumped, Tank, Water


class Seeping(Lumped):
    def adopt(self, public):
        self.litres = public.litres * 0.99


class Leaky(Tank):
    @resolution
    def row(self):
        return Seeping()


def test_a_switch_that_changes_the_public_state_fails_the_run():
    message = failure(net(tank=lambda: Leaky(public=Water(50))), 5, inputs=[switch(2, "tank", "row")])
    assert "tank failed at 2 s: the switch from lumped to row changes litres from 50 to 49.5" in message


@pytest.mark.parametrize("declared", [{"litres": 0.02}, {"*": Tolerance(absolute=0.6)}])
def test_a_declared_tolerance_allows_it(declared):
    class Allowed(Leaky):
        tolerances = declared

    outcome = everywhere(net(tank=lambda: Allowed(public=Water(50))), 5, inputs=[switch(2, "tank", "row")])
    assert outcome.state["tank"]["public"] == {"litres": 49.5}


class Deaf(Lumped):
    def external(self, elapsed, inputs):
        pass


def test_a_resolution_that_takes_over_a_field_agrees_with_it_first():
    class Uneven(Tank):
        @resolution
        def row(self):
            return Deaf()

    inputs = [pour(1, 5), switch(2, "tank", "lumped")]
    outcome = everywhere(net(tank=lambda: Uneven(mode=("lumped", "row"))), 5, inputs=inputs)
    assert outcome.state["tank"]["public"] == {"litres": 0}


def test_the_user_can_set_a_tolerance():
    made = Leaky(public=Water(50), switching=Threshold(field="litres", above=1, high="row", low="lumped"))
    result = cotick.run(made, until=1, overrides=["tolerances.litres={absolute: 0.6}"])
    assert result.state["leaky"]["public"] == {"litres": 49.5}


def test_a_tolerance_must_name_a_public_field():
    class Mistyped(Tank):
        tolerances = {"liters": 0.1}

    with pytest.raises(ModelError, match="did you mean 'litres'"):
        Mistyped()


@dataclass(frozen=True)
class Car:
    name: str
    speed: float = 10.0
    lane: int = 0


A, B = Car("a"), Car("b")


@pytest.mark.parametrize(
    ("after", "declared", "expected"),
    [
        ((B, A), {}, None),
        ((A,), {}, "cars.b.name 'b' absent"),
        ((A, replace(B, speed=10.1)), {}, "cars.b.speed 10.0 10.1"),
        ((A, replace(B, speed=10.1)), {"cars.speed": 0.02, "cars": 0}, None),
        ((A, replace(B, lane=1)), {"cars.speed": 0.02}, "cars.b.lane 0 1"),
        ((A, replace(B, speed=math.nan)), {"cars": 0.5}, "cars.b.speed 10.0 nan"),
        ((), {"cars": Tolerance(absolute=math.inf)}, None),
    ],
)
def test_records_are_compared_by_name(after, declared, expected):
    found = first_difference(leaves({"cars": (A, B)}), leaves({"cars": after}), declared)
    assert (found and f"{found.field} {found.one!r} {found.other!r}") == expected


def pour(at, litres, tank="tank"):
    return at, OutsideEvent(tank, "inflow", litres)


def level(**fields):
    return Threshold(field="litres", above=10, below=5, high="row", low="lumped", **fields)


def test_a_threshold_has_hysteresis():
    pours = [pour(1, 8), pour(2, 4), pour(3, -4), pour(4, 4), pour(5, -8), pour(6, 4)]
    outcome = everywhere(net(tank=lambda: Tank(switching=level())), 9, inputs=pours)
    assert outcome.trace("resolution", "time", "new") == [(2, ["row"]), (5, ["lumped"])]


def test_a_wish_waits_out_the_dwell_time_unless_it_is_withdrawn():
    pours = [pour(1, -10), pour(5, 10), pour(6, -10)]
    tank = net(tank=lambda: Tank(public=Water(12), switching=level(least_dwell_s=4)))
    outcome = everywhere(tank, 20, inputs=pours)
    assert outcome.trace("resolution", "time", "new") == [(0, ["row"]), (4, ["lumped"])]


class Lamp(Entity[None]):
    @resolution
    def dim(self):
        return Atomic()

    @resolution
    def bright(self):
        return Atomic()


def test_followers_take_the_leaders_first_mode_and_each_change():
    model = net(
        tank=lambda: Tank(mode=("row",)),
        other=Tank,
        twin=lambda: Tank(switching=Follow(entity="tank")),
        lamp=lambda: Lamp(switching=Follow(entity="tank", modes={"lumped": "dim", "row": "bright"})),
    )
    switches = [switch(1, "tank", "lumped"), switch(2, "other", "row"), switch(3, "tank", "lumped", "row")]
    changes = everywhere(model, 5, inputs=switches).trace("resolution", "source", "time", "new")
    assert [change[1:] for change in changes if change[0] == "twin"] == [
        (0, ["row"]),
        (1, ["lumped"]),
        (3, ["lumped", "row"]),
    ]
    assert [change[1:] for change in changes if change[0] == "lamp"] == [
        (0, ["bright"]),
        (1, ["dim"]),
        (3, ["bright"]),
    ]


def scenario_with(controller, tmp_path):
    (tmp_path / "s.yaml").write_text(
        f"until: 20\nentities:\n  tap: {MODELS}/tank.py:Tap\n  other: {MODELS}/tank.py:Tank\n"
        f"  tank:\n    model: {MODELS}/tank.py:Tank\n    params:\n      switching: {controller}\n"
        "connections:\n  - {from: tap.poured, to: tank.inflow}\n"
    )
    return tmp_path / "s.yaml"


def test_a_scenario_file_gives_any_entity_a_controller(tmp_path):
    written = "{kind: Threshold, field: litres, above: 7, high: lumped+row, low: [lumped], least_dwell_s: 1s}"
    changes = cotick.run(scenario_with(written, tmp_path)).trace("resolution")
    assert [(change["time"], change["new"]) for change in changes] == [(8, ["lumped", "row"])]


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ("{kind: Treshold}", "did you mean 'Threshold'"),
        ("{kind: Threshold, field: liters, above: 7, high: row, low: lumped}", "did you mean 'litres'"),
        ("{kind: Threshold, field: litres, above: 7, high: rows, low: lumped}", "did you mean 'row'"),
        ("{kind: Threshold, field: litres, above: 7, below: 8, high: row, low: lumped}", "cannot be more"),
        ("{kind: Follow, entity: others}", "did you mean 'other'"),
        ("{kind: Follow, entity: tap}", "tap is no entity"),
        ("{kind: Follow, entity: other, modes: {rows: row}}", "did you mean 'row'"),
    ],
)
def test_a_wrong_controller_is_refused_before_the_run(written, reason, tmp_path):
    with pytest.raises(InputError, match=rf"s\.yaml:\d+: .*{reason}"):
        cotick.run(scenario_with(written, tmp_path))


def test_a_requested_mode_outlives_a_checkpoint():
    (top := Network()).add("tank", Tank(public=Water(12), switching=level(least_dwell_s=4)))
    first, second = (Simulation(Partition(model, Settings())) for model in (top, Network()))
    run_alone(first.start([(SECOND, pour(1, -10.0)[1])]))
    first.run_to(2 * SECOND)
    second.restore(first.snapshot())
    records = []
    second.time_manager.on_records = records.extend
    second.run_to(9 * SECOND)
    assert [record.key[0] for record in records if record.kind == "resolution"] == [4 * SECOND]
