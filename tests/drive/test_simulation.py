"""`cotick.Simulation`: a driven run is the run that `cotick.run` and `cotick replay` give."""

import asyncio
import gc
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy
import pytest

import cotick
from cotick import InputError, Network, RunError, Simulation
from cotick.launch.replay import Replayer
from cotick.runs.folder import RunFolder
from cotick.testing import Bench
from tests.commands import PATIENCE_S, summary_of
from tests.drive.plant import Cart, Close, Desk, Dice, Order, Plant


def replayed(folder):
    replayer = Replayer(RunFolder(folder), None, (), None, 0.0)
    summary = replayer.run(folder.with_name("replay"), overwrite=True)
    assert not replayer.error
    return summary


def test_a_program_drives_a_tank(tank, hosts, tmp_path):
    with Simulation(tank, seed=1, overrides={"tap.litres": 3}, hosts=hosts, out=tmp_path / "run") as sim:
        sim.advance("10s")
        assert (sim.now, sim.until, sim.state["tank"]["public"]["litres"]) == (10, 100, 80)
        sim.feed("tank.inflow", 5.0)
        sim.switch("tank", "row")
        assert (sim.state["tank"]["public"], sim.state["tank"]["mode"]) == ({"litres": 85}, ["row"])
        with sim.fork(overrides={"tap.litres": 0}) as dry:
            dry.advance("1min")
            assert (dry.now, dry.read("tank.litres")) == (70, 85)
        sim.advance(0.25)
        sim.feed("tank.inflow", 1.0)
        assert sim.wait_for("tank.litres > 100")
        assert sim.now == 15
        assert sim.timeline("tap.poured") == [(second, 3.0) for second in range(1, 16)]
        result = sim.finish()
        assert (sim.now, sim.state) == (100, result.state)
        assert len(sim.outputs("tap.poured")) == 100
    assert result.state["tank"]["public"]["litres"] == 356
    assert len(result.summary["hosts"]) == (hosts or 0)
    assert replayed(tmp_path / "run")["digest"] == result.digest


@pytest.mark.slow
def test_stepping_and_looking_leave_the_digest_alone(plant, hosts):
    with Simulation(plant, until=9, seed=3, hosts=hosts) as sim:
        while sim.now < 9:
            sim.advance(0.7)
            assert sim.state["cart0"]["position"] == pytest.approx(sim.now)
            assert sim.properties["made"] == int(sim.now)
        with pytest.raises(InputError, match="at its end time, 9 s"):
            sim.advance(1)
        assert sim.finish().digest == cotick.run(plant, until=9, seed=3).digest


def test_any_value_replays_as_it_was_given(plant, tmp_path):
    with Simulation(plant, until=3, out=tmp_path / "run") as sim:
        sim.feed({"desk.anything": [1, {2: numpy.float32(3)}], "desk.command": Close(7)})
        sim.send("desk", "order", Order(4), transit_time="500ms")
        result = sim.finish()
    seen = result.state["desk"]["seen"]
    assert seen == ["0.0 [1, {2: np.float32(3.0)}]", "0.0 Close(valve=7)", "0.5 Order(amount=4)"]
    assert replayed(tmp_path / "run")["state"]["desk"]["seen"] == seen


@pytest.mark.parametrize("until", [None, 20])
def test_a_run_that_is_closed_ends_where_it_was_taken_and_replays(plant, until, tmp_path):
    with Simulation(plant, until=until, out=tmp_path / "run") as sim:
        sim.advance(2.5)
    summary = cotick.load(tmp_path / "run").summary
    assert (summary["status"], summary["end_time"]) == ("interrupted", 2.5)
    assert sim.read("cart0.position") == 2.5
    assert replayed(tmp_path / "run")["digest"] == summary["digest"]
    with pytest.raises(RunError, match=r"has ended, at 2\.5 s"):
        sim.advance(1)
    if until:
        resumed = summary_of("resume", tmp_path / "run")
        assert resumed["digest"] == cotick.run(plant, until=until).digest


def test_with_no_end_time_samples_go_on_as_far_as_the_driver_does(tmp_path):
    (tmp_path / "quiet.py").write_text(
        "from cotick import Network\nfrom tests.drive.plant import Desk\n"
        "class Quiet(Network):\n"
        "    def build(self): self.add('desk', Desk())\n"
        "    def measure(self): return {'at': self.now}\n"
    )
    with Simulation(f"{tmp_path}/quiet.py:Quiet", out=tmp_path / "run") as sim:
        assert not sim.wait_for("at > 1")
        sim.advance(3)
        sim.feed("desk.anything", 1)
        sim.advance(2.5)
        result = sim.finish()
    assert (result.end_time, result.properties) == (5.5, {"at": 5.5})
    assert result.trace("property")[-1]["time"] == 5
    assert replayed(tmp_path / "run")["digest"] == result.digest


def test_waiting_ends_with_the_condition_or_the_time_allowed(plant):
    with Simulation(plant, until=10) as sim:
        assert (sim.wait_for(lambda sim: sim.outputs("dice.thrown")), sim.now) == (True, 1)
        assert (sim.wait_for("made > 5", within=1.5), sim.now) == (False, 2.5)
        assert (sim.wait_for("cart0.position >= 3.1", every="250ms"), sim.now) == (True, 3.25)
        assert (sim.wait_for("made < 0"), sim.now) == (False, 10)


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda sim: sim.feed("tank.inflo", 1), "did you mean 'inflow'"),
        (lambda sim: sim.feed({"tank.inflow": 1, "tnak.inflow": 1}), "did you mean 'tank'"),
        (lambda sim: sim.feed("tank.inflow", "much"), "much"),
        (lambda sim: sim.feed("tank.", 1), "member.port"),
        (
            lambda sim: sim.feed({"tank.x_res": {"mode": ["row"]}, "tank.inflow": "much"}),
            "^tank.inflow: 'much'",
        ),
        (lambda sim: sim.switch(3, "row"), "name an entity as text"),
        (lambda sim: sim.timeline(3), "name a port as text"),
        (lambda sim: sim.advance([1]), "not a duration"),
        (lambda sim: sim.wait_for(sim.now > 3), "an expression as text"),
        (lambda sim: sim.read("tank/cell1.litres"), "with dots"),
        (lambda sim: sim.feed(3), "name a port as text"),
        (lambda sim: sim.send("nobody", "hello"), "no member 'nobody'"),
        (lambda sim: sim.switch("tank", "rows"), "did you mean 'row'"),
        (lambda sim: sim.switch("tap", "row", hold=True), "no entity"),
        (lambda sim: sim.advance(-1), "negative"),
        (lambda sim: sim.advance("10 parsecs"), "unknown unit"),
        (lambda sim: sim.read("tank.liters"), "did you mean 'tank.litres'"),
        (lambda sim: sim.wait_for("tnak.litres > 3"), "did you mean 'tank.litres'"),
        (lambda sim: sim.wait_for("event(port == 'poured')"), "use `outputs`"),
        (lambda sim: sim.outputs("tap.pour"), "did you mean 'poured'"),
        (lambda sim: sim.fork(overrides={"tap.liters": 1}), "did you mean 'litres'"),
        (lambda sim: sim.fork(overrides={"tap.litres": "much"}), "much"),
        (lambda sim: sim.fork(until=1), "before it begins"),
    ],
)
def test_wrong_input_is_refused_and_changes_nothing(tank, act, words):
    with Simulation(tank, until=3) as sim:
        sim.advance(2)
        with pytest.raises(InputError, match=words):
            act(sim)
        assert sim.finish().state["tank"]["public"]["litres"] == 56


def test_a_failure_is_raised_by_the_call_that_meets_it(plant, hosts, tmp_path):
    with Simulation(plant, until=5, hosts=hosts, out=tmp_path / "run") as sim:
        for act in (lambda: sim.feed("desk.bomb", True), sim.finish):
            with pytest.raises(RunError, match=r"desk failed at 0 s.*boom"):
                act()
    assert cotick.load(tmp_path / "run").summary["status"] == "failed"


def test_an_interruption_ends_the_run_with_a_summary(tmp_path):
    class Interrupted(Dice):
        def internal(self):
            raise KeyboardInterrupt

    with Simulation(Interrupted(), out=tmp_path) as sim:
        with pytest.raises(KeyboardInterrupt):
            sim.advance(5)
        with pytest.raises(RunError, match="has ended, at 1 s"):
            sim.finish()
    assert cotick.load(tmp_path).summary["status"] == "interrupted"


@pytest.mark.slow
def test_hosts_work_within_an_event_loop_and_the_program_keeps_its_output(tank, capsys):
    async def cell():
        with Simulation(tank, until=2, hosts=1) as sim:
            print("between")
            return sim.finish().digest, cotick.run(tank, until=2, hosts=1).digest

    assert set(asyncio.run(cell())) == {cotick.run(tank, until=2).digest}
    assert capsys.readouterr().out == "between\n"


def test_one_that_is_dropped_leaves_no_thread_and_no_folder(tank):
    threads, sim = set(threading.enumerate()), Simulation(tank)
    folder = sim._run._scratch.path
    assert folder.exists()
    del sim
    gc.collect()
    assert not folder.exists()
    assert set(threading.enumerate()) <= threads


def test_a_paced_run_takes_its_time_only_while_it_advances(tmp_path, tank):
    models = Path(tank).with_suffix(".py")
    (tmp_path / "paced.yaml").write_text(f"model: {models}:Tap\nuntil: 9\npace: 10\n")
    with Simulation(tmp_path / "paced.yaml") as sim:
        time.sleep(0.3)
        began_at = time.monotonic()
        sim.advance(2.5)
        assert time.monotonic() - began_at > 0.24


class Yard(cotick.Network):
    period = 2

    def build(self):
        self.add("dice", Dice())

    def measure(self):
        return {"measured_at": self.now}


class Estate(cotick.Network):
    def build(self):
        self.add("yard", Yard())


@pytest.mark.parametrize("until", [4, 5])
def test_the_property_of_a_network_within_is_read_after_the_end(until):
    with Simulation(Estate(), until=until) as simulation:
        simulation.advance(3)
        assert simulation.read("yard.measured_at") == 2
        simulation.finish()
        assert simulation.read("yard.measured_at") == until


def test_a_model_given_as_an_object_is_driven_and_forked():
    plant = Plant(carts=0)
    plant.add("extra", Cart(speed=2))
    with Simulation(plant, until=6) as sim:
        sim.advance(3)
        with sim.fork(overrides={"extra.speed": 0}) as halted, sim.fork() as same:
            assert halted.finish().state["extra"]["position"] == 6
            assert same.finish().digest == sim.finish().digest


def printed_with_another_hash_seed(program, folder):
    command, environment = [sys.executable, "-c", program], os.environ | {"PYTHONHASHSEED": "6"}
    return subprocess.check_output(command, cwd=folder, env=environment, timeout=PATIENCE_S)


@pytest.mark.slow
def test_the_order_of_a_set_is_the_commands_on_hosts_and_is_kept_for_a_replay(tmp_path):
    (tmp_path / "speller.py").write_text(
        "from cotick import Atomic\nclass Speller(Atomic):\n    spelt: str = ''\n"
        "    def start(self): self.spelt = ''.join(set('abcdefghijklmnop'))\n"
    )
    program = (
        "import cotick, json\n"
        "ways = {'hosts': 1}, {'out': 'own'}\n"
        "runs = [cotick.Simulation('speller.py:Speller', until=1, **way) for way in ways]\n"
        "print(json.dumps([sim.finish().digest for sim in runs]))"
    )
    printed = printed_with_another_hash_seed(program, tmp_path)
    commands = (("run", "speller.py:Speller", "--until", 1, "--in-process"), ("replay", "own"))
    assert json.loads(printed) == [summary_of(*command, cwd=tmp_path)["digest"] for command in commands]


@pytest.mark.slow
def test_a_set_of_text_is_forked_between_hash_seeds(tmp_path):
    (tmp_path / "speller.py").write_text(
        "from cotick import Atomic\nclass Speller(Atomic):\n    letters: set[str] = set()\n"
        "    def start(self): self.letters = set('abcdefghijklmnop')\n"
    )
    program = (
        "import cotick\n"
        "sim = cotick.Simulation('speller.py:Speller', until=1, hosts=1)\n"
        "print(*(one.finish().digest for one in (sim.fork(), sim.fork(hosts=None), sim)))"
    )
    digests = printed_with_another_hash_seed(program, tmp_path).split()
    assert digests == [digests[0]] * 3


class Casino(Network):
    def build(self):
        self.add("dice", Dice())

    def operate(self, inputs):
        if self.now == 2:
            self.remove(self.members["dice"])


def test_a_port_is_read_after_its_model_has_left_and_waiting_ends_with_the_run():
    with Simulation(Casino(), until=5) as sim:
        sim.advance(4)
        assert [time for time, _ in sim.timeline("dice.thrown")] == [1, 2]
        with pytest.raises(InputError, match="no member 'dice'"):
            sim.timeline("dice.rolled")
        sim.finish()
        assert not sim.wait_for("time > 5")


def test_waiting_by_the_clock_ends_when_nothing_more_is_due():
    bench = Bench(Desk())
    bench.feed({"anything": 1})
    assert not bench.wait_for("len(model.seen) > 1", every=1)
    assert (bench.now, bench.wait_for("time > 2", every=1, within=9), bench.now) == (0, True, 3)


def test_a_bench_waits_and_reads_as_a_simulation_does():
    bench = Bench(Dice(every=0.75))
    assert bench.wait_for("model.last > 0")
    assert (bench.now, list(bench.state)) == (0.75, ["model"])
    assert not Bench(Desk()).wait_for(lambda bench: bench.model.seen)
