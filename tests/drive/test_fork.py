"""A branch has its parent's past, and the same future from any checkpoint, or none, in any placement."""

import json
import logging
from typing import Final
from unittest.mock import patch

import pytest

import cotick
from cotick import Atomic, Entity, InputError, Network, Resolution, RunError, Simulation, resolution
from cotick.drive.runs import LaunchedRun
from cotick.drive.simulation import simulation_of
from cotick.launch.branch import Brancher, Fork
from cotick.launch.hosting import Hosting
from cotick.launch.manifests import unchanged_scenario
from cotick.runs import branch_points
from cotick.runs.compare import final_differences
from cotick.runs.folder import RunFolder
from cotick.scenario import load_scenario
from cotick_protocol.time import to_nanoseconds
from tests import commands
from tests.commands import summary_of
from tests.drive.plant import Cart, Stock
from tests.drive.test_simulation import replayed

ALONE = Hosting(in_process=True)


def checkpointed(reference, out, until):
    """A run that has offered a checkpoint for keeping each second. Its own come by the wall clock."""
    with patch("os.fsync", id), Simulation(reference, until=until, out=out) as sim:
        for _ in range(until - 1):
            sim.advance(1)
            _, fork = sim._run.fork()
            branch_points.keep(fork.parent, fork.point)
        return sim.finish().summary


def forked(parent, out, at, where=ALONE, **changes):
    folder = RunFolder(parent)
    fork = Fork(folder, to_nanoseconds(at), **changes)
    brancher = Brancher(unchanged_scenario(folder.read_manifest(), None), fork, where, 0.0)
    summary = brancher.run(out, overwrite=True)
    assert not brancher.error
    return summary


@pytest.fixture(scope="module")
def parent(plant, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parent") / "run"
    return folder, checkpointed(plant, folder, 60)


def test_a_completed_run_keeps_a_few_checkpoints_spread_over_its_time(parent):
    times = [time_ns / 1e9 for time_ns in RunFolder(parent[0]).kept_checkpoints()]
    assert len(times) == branch_points.MOST_KEPT
    assert max(later - earlier for earlier, later in zip([0, *times], [*times, 60], strict=True)) <= 12


def test_their_size_is_bounded_and_a_new_run_removes_them(plant, tmp_path):
    with patch.object(branch_points, "MOST_BYTES", 1):
        checkpointed(plant, tmp_path, 9)
    assert len(RunFolder(tmp_path).kept_checkpoints()) == 1
    cotick.run(plant, until=1, out=tmp_path, force=True)
    assert not (tmp_path / "checkpoints").exists()


@pytest.mark.parametrize("at", [0, 0.5, 33.3, 60])
def test_with_nothing_changed_it_ends_as_its_parent(parent, at, tmp_path, caplog):
    caplog.set_level(logging.INFO, "cotick")
    summary = forked(parent[0], tmp_path, at)
    assert [summary[key] for key in ("digest", "transitions")] == [
        parent[1][key] for key in ("digest", "transitions")
    ]
    assert at < 30 or "going on from the checkpoint" in caplog.text


def test_changes_hold_from_the_fork_on_from_any_checkpoint_and_in_any_placement(parent, tmp_path):
    changes = {"overrides": ["batch=10", "cart0.speed=-1", "dice.every=2"], "seed": 5}
    summary = forked(parent[0], tmp_path / "branch", 30.5, Hosting(hosts=3), **changes)
    assert summary["properties"] == {"made": 30 + 30 * 10, "batch": 10}
    assert summary["state"]["cart0"]["position"] == 1
    theirs, ours = (
        [row["value"] for row in cotick.load(run).events] for run in (parent[0], tmp_path / "branch")
    )
    assert ours[:31] == theirs[:31]
    assert len(ours) == 45
    assert not set(ours[31:]) & set(theirs)
    assert (
        summary["state"]["dice"]["noise"]
        != forked(parent[0], tmp_path / "b", 30.5, overrides=["dice.every=2"])["state"]["dice"]["noise"]
    )
    assert replayed(tmp_path / "branch")["digest"] == summary["digest"]
    assert forked(parent[0], tmp_path / "alone", 30.5, **changes)["digest"] == summary["digest"]
    assert forked(tmp_path / "branch", tmp_path / "twig", 10)["digest"] == summary["digest"]


def test_a_new_seed_outlives_a_checkpoint_and_the_present_one_changes_nothing(tank):
    class Late(Atomic):
        drawn: float = 0.0

        def start(self):
            self.hold(5)

        def internal(self):
            self.drawn = self.random.random()

    with Simulation("vehicle-road", until=12) as sim:
        sim.advance(2)
        with sim.fork(seed=1) as same, sim.fork(seed=2) as other:
            other.advance(2)
            with other.fork() as twig:
                assert (
                    twig.finish().digest
                    == other.finish().digest
                    != sim.finish().digest
                    == same.finish().digest
                )
    with Simulation(Late(), until=6) as sim:  # no checkpoint can name this class
        sim.advance(2)
        with sim.fork(seed=2) as other:
            assert other.finish().state == cotick.run(Late(), until=6, seed=2).state


def test_a_field_of_the_top_model_reaches_the_resolutions_that_are_running():
    with Simulation(
        "vehicle-road", until=100, overrides={"booked": [], "incident": None, "fixed_mode": "c"}
    ) as sim:
        sim.advance(1)
        with sim.fork(overrides={"demand_vph": 0, "cross_demand_vph": 0}) as empty:
            assert (
                empty.finish().properties["throughput_vph"] < 150 < sim.finish().properties["throughput_vph"]
            )


def test_a_resolution_whose_structure_changes_is_entered_anew(tank):
    with Simulation(tank, until=30) as sim:
        sim.advance(25)
        with sim.fork(overrides={"tank.cells": 8, "tank.public.litres": 8}) as branch:
            result = branch.finish()
    assert result.state["tank"]["public"]["litres"] == 18
    assert [(row["time"], row["new"]) for row in result.trace("resolution")] == [(20, ["row"]), (25, ["row"])]


def test_the_structure_above_the_entities_cannot_change(parent, tmp_path):
    with pytest.raises(InputError, match="carts=2: with this value the top network would have other members"):
        forked(parent[0], tmp_path / "branch", 5, overrides=["carts=2"])
    assert not (tmp_path / "branch").exists()


def test_a_damaged_checkpoint_is_passed_over(plant, tmp_path, caplog):
    summary = checkpointed(plant, tmp_path / "run", 5)
    *_, last = RunFolder(tmp_path / "run").kept_checkpoints().values()
    last.write_bytes(last.read_bytes().replace(b"dice", b"mice"))
    assert forked(tmp_path / "run", tmp_path / "branch", 5)["digest"] == summary["digest"]
    assert "starts from an earlier point" in caplog.text


def test_expectations_are_judged_from_time_0(tank, tmp_path):
    models = tank.removesuffix("yaml") + "py"
    (tmp_path / "s.yaml").write_text(
        f"entities: {{tap: {{model: '{models}:Tap'}}, tank: {{model: '{models}:Tank'}}}}\n"
        "connections: [{from: tap.poured, to: tank.inflow}]\n"
        "expect: [{at_end: integral(tank.litres) > 0}, {eventually: tank.litres == 2}]\n"
    )
    checkpointed(str(tmp_path / "s.yaml"), tmp_path / "run", 20)
    summary = forked(tmp_path / "run", tmp_path / "branch", 10.5, overrides=["tank.public.litres=0"])
    assert summary["measures"] == {"integral(tank.litres)": pytest.approx(45 + 5 + 45)}
    assert summary["expectations"][1]["time"] == 2


@pytest.mark.soak
def test_the_command_forks_a_driven_run_with_its_later_input_and_compares(tank, tmp_path):
    with Simulation(tank, out=tmp_path / "run") as sim:
        sim.advance(70.5)
        sim.feed("tank.inflow", 1000)
        digest = sim.finish().digest
    here = {"cwd": tmp_path}
    assert (
        summary_of("fork", "run", "--at", "1min", "--hosts", 2, "--out", "same", **here)["digest"] == digest
    )
    dry = summary_of(
        "fork", "run", "--at", 60, "--set", "tap.litres=0", "--until", "2min", "--out", "dry", **here
    )
    assert (dry["end_time"], dry["state"]["tank"]["public"]["litres"]) == (120, 1170)
    assert dry["parent"] == {
        "folder": str(tmp_path / "run"),
        "at": 60,
        "overrides": ["tap.litres=0"],
        "seed": None,
    }
    assert json.loads((tmp_path / "dry/run.json").read_text())["overrides"] == []
    (tmp_path / "moved").mkdir()
    for name in ("run", "dry"):
        (tmp_path / name).rename(tmp_path / "moved" / name)
    printed = commands.cotick("diff", "moved/dry", status=1, **here).stdout
    assert "Forked at 60 s --set tap.litres=0" in printed
    assert ["tank.public.litres", "1250", "1170", "-80"] in [line.split() for line in printed.splitlines()]
    assert "its parent is no longer in" in commands.cotick("diff", "same", status=2, **here).stderr


@pytest.mark.parametrize(
    ("at", "out", "words"),
    [(61, "branch", "ends at 60 s, before 61 s"), (5, None, "cannot replace its parent")],
)
def test_a_wrong_fork_is_refused(parent, tmp_path, at, out, words):
    with pytest.raises(InputError, match=words):
        forked(parent[0], tmp_path / out if out else parent[0], at)


def test_a_parent_that_does_not_repeat_is_reported(tmp_path):
    (tmp_path / "m.py").write_text(
        "import os\nfrom tests.drive.plant import Dice\n"
        "class Wild(Dice):\n    def internal(self):\n"
        "        self.last = int.from_bytes(os.urandom(7))\n        self.hold(1)\n"
    )
    cotick.run(f"{tmp_path}/m.py:Wild", until=5, out=tmp_path / "run")
    for changes, words in (({}, "nothing was changed"), ({"seed": 3}, "before the fork")):
        folder = RunFolder(tmp_path / "run")
        brancher = Brancher(
            unchanged_scenario(folder.read_manifest(), None), Fork(folder, 4 * 10**9, **changes), ALONE, 0
        )
        brancher.run(tmp_path / "branch", overwrite=True)
        assert words in str(brancher.error)


class Timer(Atomic, Resolution[Stock]):
    first_s: float = 1.0
    rings: int = 0
    by_callback: int = 0

    def start(self):
        self.hold(self._delay())
        self.later = lambda: self.by_callback

    def _delay(self):
        return self.first_s

    def internal(self):
        self.rings += 1 + self.later()

    def publish(self, public):
        return Stock(self.rings)

    def adopt(self, public):
        self.rings = int(public.made)


class Timed(Entity[Stock]):
    first_s: float = 1.0

    @resolution
    def timer(self):
        return Timer(first_s=self.first_s)


def test_a_value_that_is_read_only_at_the_start_is_refused_or_starts_the_resolution_anew():
    with Simulation(Timer(), until=9) as sim:
        with pytest.raises(InputError, match="timer reads 'first_s' only when it starts"):
            sim.fork(overrides={"first_s": 3})
        with sim.fork(overrides={"by_callback": 2, "first_s": 1}) as branch:
            assert branch.finish().state["timer"]["rings"] == 3
    with Simulation(Timed(), until=9) as sim, sim.fork(overrides={"first_s": 3}) as branch:
        assert (branch.wait_for("timed.made == 1"), branch.now) == (True, 3)


class Counter(Atomic, Resolution[Stock]):
    rate: float = 1.0
    made: float = 0.0

    def start(self):
        self.hold(1)

    def internal(self):
        _count(self)
        self.hold(1)

    def publish(self, public):
        return Stock(self.made)


def _count(counter):
    counter.made += counter.rate


class Crowd(Counter):
    rates: list[float] = []

    def internal(self):
        self.made += sum(self.rates)
        self.hold(1)

    def adopt(self, public):
        self.made = public.made


class Gang(Network, Resolution[Stock]):
    kinds = (Cart,)
    rate: float = 1.0

    def adopt(self, public):
        self.add("cart", Cart(period=1, speed=self.rate, position=public.made))

    def publish(self, public):
        return Stock(self.members["cart"].position)


class Mill(Entity[Stock]):
    rate: float = 1.0

    @resolution
    def drawn(self):
        return Counter(rate=self.rate * self.random.uniform(0.99, 1.01), made=self.rate - 1)

    @resolution
    def from_the_state(self):
        return Counter(rate=self.rate + self.public.made / 1000, made=self.rate - 1)

    @resolution
    def drawn_into_a_list(self):
        return Crowd(rates=[self.rate * self.random.uniform(0.495, 0.505) for _ in range(2)])

    @resolution
    def added_in_adopt(self):
        return Gang(rate=self.rate)


@pytest.mark.parametrize("mode", ["drawn", "from_the_state", "drawn_into_a_list", "added_in_adopt"])
def test_a_new_value_reaches_a_resolution_however_that_was_made(mode):
    with Simulation(Mill(mode=(mode,)), until=9) as sim:
        sim.advance(5)
        with sim.fork(overrides={"rate": 10}) as branch:
            assert branch.finish().state["mill"]["public"]["made"] == pytest.approx(45, rel=0.01)


class Indirect(Atomic, Resolution[Stock]):
    rate: float = 1.0
    made: float = 0.0

    def start(self):
        self.hold(1)

    def internal(self):
        vars(self).update(made=self.made + self.rate)
        self.hold(1)

    def publish(self, public):
        return Stock(self.made)


class Declared(Indirect):
    rate: Final[float] = 1.0


class Works(Entity[Stock]):
    rate: float = 1.0

    @resolution
    def exact(self):
        return Indirect(rate=self.rate)

    @resolution
    def declared(self):
        return Declared(rate=self.rate * self.random.uniform(0.99, 1.01))

    @resolution
    def drawn(self):
        return Indirect(rate=self.rate * self.random.uniform(0.99, 1.01))


class Tuned(Mill):
    """It assigns to a field that has the name of its part's parameter."""

    def act(self, action, view):
        self.rate = action


@pytest.mark.parametrize("mode", ["exact", "declared"])
def test_a_new_value_reaches_a_parameter_of_a_model_that_uses_vars(mode):
    with Simulation(Works(mode=(mode,)), until=9) as sim:
        sim.advance(5)
        with sim.fork(overrides={"rate": 10}) as branch:
            assert branch.finish().state["works"]["public"]["made"] == pytest.approx(45, rel=0.01)


@pytest.mark.parametrize("kind", [Works, Tuned])
def test_a_drawn_field_that_may_be_state_or_a_parameter_is_refused(kind):
    with Simulation(kind(mode=("drawn",)), until=9) as sim:
        sim.advance(5)
        with pytest.raises(RunError, match="is state or a parameter: declare a parameter Final"):
            sim.fork(overrides={"rate": 10})


class Depot(Network):
    speed: float = 1.0

    def build(self):
        self.add("cart", Cart(speed=self.speed * self.random.uniform(1, 2)))


def test_a_new_value_reaches_members_that_were_drawn_with_an_earlier_seed():
    with Simulation(Depot(), until=9) as sim, sim.fork(seed=2) as other:
        other.advance(1)
        with other.fork(overrides={"speed": 8}) as twig:
            assert twig.read("cart.speed") == 8 * sim.read("cart.speed")


def test_the_comparison_has_nested_properties_and_the_first_item_of_a_list_that_differs(tmp_path):
    folders = [RunFolder(tmp_path / name) for name in "ab"]
    for folder, (load, log) in zip(folders, [(1, [1, 2, 3, 4]), (2, [1, 2, 0, 0, 0])], strict=True):
        summary = {"member_properties": {"west/yard": {"load": load}}, "state": {"clerk": {"log": log}}}
        folder.read_summary = summary.copy
    rows = [("west.yard.load", 1, 2), ("len(clerk.log)", 4, 5), ("clerk.log[2]", 3, 0)]
    assert final_differences(*folders) == rows


def test_a_held_branch_refuses_input_while_its_parents_is_still_to_come(tank, tmp_path):
    with Simulation(tank, until=9, out=tmp_path) as sim:
        sim.advance(5)
        sim.feed("tank.inflow", 1)
    run = LaunchedRun.of_branch(
        load_scenario(tank), Fork(RunFolder(tmp_path), 10**9), None, None, force=False
    )
    with simulation_of(run) as branch:
        with pytest.raises(InputError, match="no new input until"):
            branch.feed("tank.inflow", 1)
        assert branch.read("tank.litres") == 52
        assert branch.finish().state["tank"]["public"]["litres"] == 69
