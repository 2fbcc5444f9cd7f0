"""What the coordinator lists and keeps, while members come and go and large posts pass."""

import json
from pathlib import Path

import pytest

from cotick.coordinator import run_controller
from cotick.errors import RunError
from cotick.host import machine
from cotick.kernel.checkpoint import Checkpointer
from cotick.runs.journal import Journal
from cotick.scenario import load_scenario
from cotick.simulation.commands import Advance, Request
from cotick_protocol.codec import pack, unpack
from cotick_protocol.frames import Grant, Order, Phase, as_history, position_after
from tests.coordinator.turnover import LOAD
from tests.guards.bench import Bench

MODELS = Path(__file__).with_name("turnover.py")
FREIGHT = {"mill": "mill", "store": "store"}


def turnover(folder, until_s, *overrides, **settings):
    scenario = load_scenario(f"{MODELS}:Turnover", overrides)
    return Bench(folder, scenario=scenario, plan={"tank0": "mill"}, until_ns=until_s * 10**9, **settings)


def freight(folder, *overrides, **settings):
    scenario = load_scenario(f"{MODELS}:Freight", overrides)
    return Bench(folder, scenario=scenario, plan=FREIGHT, until_ns=10 * 10**9, record=False, **settings)


def run_to(bench, time):
    while bench.controller.simulation.time < time:
        bench.step() if bench.queue else bench.coordinator.advance()


def status_at(bench, time):
    run_to(bench, time)
    bench.coordinator.tick(connected=True)
    return json.loads(bench.coordinator.status())


@pytest.mark.parametrize("record", [True, False])
def test_the_status_and_the_summary_list_the_living(tmp_path, record):
    with turnover(tmp_path, 20, record=record) as bench:
        status = status_at(bench, 9)
        assert (status["hosts"][0]["entities"], status["modes"]) == (["tank4"], {"tank4": ["fine"]})
        bench.digest()
        assert [host["entities"] for host in bench.coordinator.hosts()] == [["tank10"]]


def test_a_member_does_not_inherit_the_mode_of_its_namesake(tmp_path):
    with turnover(tmp_path, 20, "names=1") as bench:
        modes = [status_at(bench, time)["modes"]["tank0"] for time in (1, 2, 3, 4)]
        assert modes == [["fine"], ["coarse"], ["fine"], ["coarse"]]


def test_only_the_living_are_kept_and_every_switch_is_counted(tmp_path):
    with turnover(tmp_path, 400) as bench:
        census = bench.controller.simulation.census
        run_to(bench, 399)
        assert len(census._switched) < 70
        assert census.save() == ({"tank199": (("fine",), 1)}, 199)


def test_a_heartbeat_reads_the_last_status_and_names_a_coordinator_that_is_held_up(tmp_path):
    with turnover(tmp_path, 20) as bench:
        status_at(bench, 3)
        run_to(bench, 6)
        bench.now += 5
        beat = json.loads(bench.coordinator.heartbeat()[1][1])
        assert (beat["time"], beat["modes"]) == (6, {"tank1": ["fine"]})
        assert beat["waiting_for"] == [{"host": "the coordinator", "reason": "busy", "for_s": 5}]


@pytest.mark.parametrize(("packs", "time"), [("false", 8), ("true", 9)])
def test_a_large_post_is_journalled_once_and_reaches_a_successor(tmp_path, monkeypatch, packs, time):
    monkeypatch.setattr(machine, "_TAGS_LIVED_PER_TAG_AHEAD", 1)
    with freight(tmp_path, f"packs={packs}") as bench:
        run_to(bench, time)
        assert 8 * len(LOAD) < (tmp_path / "recovery/journal-0").stat().st_size < 10 * len(LOAD)
        bench.publish(*bench.hosts["store"].farewell())
        bench.hosts["store"] = bench.new_host("store", "successor")
        bench.publish(*bench.hosts["store"].heartbeat())
        bench.digest()
        assert bench.coordinator.hosts()[1]["restarts"] == 1
        endings = bench.controller.results()["state"]["store"]["endings"]
        assert endings == [f"{second}.0" for second in range(1, 11)]


@pytest.mark.parametrize(("every_s", "is_brought_forward"), [(1000, True), (None, False)])
def test_a_long_journal_brings_the_checkpoint_forward(tmp_path, monkeypatch, every_s, is_brought_forward):
    monkeypatch.setattr(run_controller, "_LONG_JOURNAL_BYTES", 3 * len(LOAD))
    monkeypatch.setattr(run_controller, "_JOURNAL_CHECK_S", 0.001)
    with freight(tmp_path, checkpoint_every_s=every_s) as bench:
        bench.digest(lambda: setattr(bench, "now", bench.now + 0.001))
    journal = Journal(tmp_path / "recovery")
    assert (journal.saved("store").state is not None) == is_brought_forward
    journal.close()


def test_a_checkpoint_is_taken_although_a_host_never_stops_between_two_instants(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_TAGS_LIVED_PER_TAG_AHEAD", 1)
    scenario, plan = load_scenario(f"{MODELS}:Watched"), {"mill": "mill"}
    with Bench(tmp_path, scenario=scenario, plan=plan, until_ns=30 * 10**9, checkpoint_every_s=5) as bench:
        run_to(bench, 10)
        bench.now += 6
        run_to(bench, 20)
        assert (tmp_path / "recovery/checkpoint").exists()


def test_a_request_does_not_wait_for_the_end_of_a_long_advance(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_TAGS_LIVED_PER_TAG_AHEAD", 1)
    scenario, plan, served_at = load_scenario(f"{MODELS}:Watched"), {"mill": "mill"}, []
    with Bench(tmp_path, scenario=scenario, plan=plan, until_ns=30 * 10**9) as bench:
        simulation = bench.controller.simulation
        simulation.submit(Advance(29 * 10**9))
        run_to(bench, 10)
        simulation.submit(Request(lambda: served_at.append(simulation.time)))
        run_to(bench, 20)
        assert served_at in ([10], [11])


def test_a_host_says_so_if_it_cannot_read_its_checkpoint(tmp_path, monkeypatch):
    with freight(tmp_path, checkpoint_every_s=1) as bench:
        save = Checkpointer.save
        monkeypatch.setattr(Checkpointer, "save", lambda self: pack(unpack(save(self))[1:]))
        run_to(bench, 2)
        bench.now += 2
        run_to(bench, 5)
        bench.publish(*bench.hosts["store"].farewell())
        bench.hosts["store"] = bench.new_host("store", "successor")
        bench.publish(*bench.hosts["store"].heartbeat())
        with pytest.raises(RunError, match=r"host store.*cannot read its checkpoint.*`cotick replay`"):
            bench.digest()


@pytest.mark.parametrize("size", [10, *range(4070, 4085), 9000])
@pytest.mark.parametrize("ahead", [0, 192, 70_000])
def test_a_position_is_the_same_in_a_history_and_tells_any_byte_of_a_post(size, ahead):
    def order(post):
        return pack(Order(7, Grant(Phase.STEP, (1, 0), posts=(post,))))

    position = position_after(order(bytes(size)), ahead)
    assert position == position_after(as_history(order(bytes(size)), ahead))
    assert position != position_after(order(bytes(size)), ahead + 1)
    assert position != position_after(order(bytes(size - 1) + b"\1"), ahead)
