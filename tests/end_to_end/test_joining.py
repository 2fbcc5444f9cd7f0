"""Entities that are supplied, that join and that move: real processes on a real broker."""

import json
import os
import shutil
import signal
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import cotick as library
import cotick_protocol
from cotick.cli import control
from cotick.cli.groups import Login
from tests.commands import MODELS, cotick, eventually, started, summary_of
from tests.end_to_end.scenarios import TANK, living, record_of, stored_summary, write_scenario

PUMP = """
from dataclasses import dataclass

import trade_secret
from cotick import Atomic, Entity, Input, Output, Resolution, resolution


@dataclass(frozen=True)
class Order:
    litres: float
    stages: list[int]


@dataclass(frozen=True)
class Totals:
    pumped: float = 0.0
    hours: float = 0.0


class Ports:
    order = Input[Order]()
    flow = Output[float](unit="m3")


class Steady(Ports, Atomic, Resolution[Totals]):
    pumped: float = 0.0
    due: float = 0.0

    def external(self, elapsed, inputs):
        for order in inputs[self.order]:
            self.due = order.litres * len(order.stages) / 1000 * self.efficiency()
            self.hold(0.25)

    def efficiency(self):
        return trade_secret.EFFICIENCY

    def output(self):
        yield self.flow(self.due)
        yield self.send("panel", "done", {"m3": self.due}, transit_time=0.5)

    def internal(self):
        self.pumped += self.due

    def publish(self, public):
        return Totals(self.pumped, self.now / 3600)

    def adopt(self, public):
        self.pumped = public.pumped


class Worn(Steady):
    def efficiency(self):
        return self.random.uniform(0.5, trade_secret.EFFICIENCY)


class Pump(Ports, Entity[Totals]):
    @resolution
    def steady(self):
        return Steady()

    @resolution
    def worn(self):
        return Worn()
"""
WORKS = """
from dataclasses import dataclass

from cotick import Atomic, Entity, Input, Network, Output, Switched, resolution


@dataclass(frozen=True)
class Request:
    litres: float
    stages: tuple[int, ...]


class Panel(Atomic):
    request = Output[Request]()
    flow = Input[float](unit="L")

    litres: float = 0.0
    receipts: int = 0

    def start(self):
        self.hold(1)

    def output(self):
        yield self.request(Request(100, (1, 2)))

    def internal(self):
        self.hold(1)

    def external(self, elapsed, inputs):
        self.litres += sum(inputs[self.flow])
        self.receipts += len(inputs.messages)


class Works(Network):
    heard: list[str] = []

    def on_switch(self, notice: Switched):
        self.heard.append(notice.entity)

    def measure(self):
        return {"hours": self.members["pump"].public.hours, "heard": len(self.heard)}
"""
SCENARIO = """
until: 12
model: works.py:Works
entities:
  panel: works.py:Panel
  pump:
{pump}
connections:
  - {{from: panel.request, to: pump.order}}
  - {{from: pump.flow, to: panel.flow}}
switches: [{{at: 5.5, entity: pump, mode: worn}}]
expect:
  - always: pump.pumped < 3
  - eventually: pump.mode == "worn"
  - at_end: peak(pump.pumped) > 1
"""
DECLARED = """\
    inputs: {order: {litres: float, stages: [int]}}
    outputs: {flow: float}
    units: {flow: m3}
    resolutions: [steady, worn]
    public: {pumped: float, hours: float}
"""
TAPS = """
import time

from cotick import Atomic, Input
from tank import Tap


class Stuck(Tap):
    def internal(self):
        time.sleep(600)


class Broken(Tap):
    def internal(self):
        raise OSError("the washer has gone")


class Caller(Atomic):
    inflow = Input[float]()

    news: list[str] = []

    def start(self):
        self.hold(1)

    def output(self):
        yield self.send("tap2", "hello", transit_time=0.5)

    def internal(self):
        self.hold(1)

    def external(self, elapsed, inputs):
        self.news += [f"{one.sender} {one.type}" for one in inputs.messages]
"""
OPEN = """
until: 20
open_to: ["tap*"]
joiner_timeout: 2s
entities: {tank: "tank.py:Tank", caller: "taps.py:Caller"}
"""


def result(summary):
    return {key: summary[key] for key in ("status", "state", "transitions", "messages", "digest")}


def ask(out, command, **fields):
    """What a control command does, without a process for it."""
    return control._ask(control.Target(out), Login(), command=command, **fields)


def status_of(out):
    return ask(out, "status")


def paused(tmp_path, scenario, *flags):
    return started(tmp_path / "run", "run", scenario, "--paused", "--out", tmp_path / "out", *flags)


def is_held(run, out):
    run.reaches(lambda: (out / "view.jsonl").exists() and (out / "broker.json").exists())
    eventually(lambda: status_of(out)["state"] == "paused" and not status_of(out)["waiting_for"])


def step(out, by):
    to = ask(out, "step", seconds=by)["time"] + by
    eventually(lambda: status_of(out)["time"] >= to and not status_of(out)["waiting_for"])


# An entity whose code only its host has


@pytest.fixture(scope="module")
def supplier(tmp_path_factory):
    """A folder with a virtual environment of its own, which has cotick and one package more."""
    folder = tmp_path_factory.mktemp("supplier")
    venv.create(folder / "env", symlinks=True)
    [packages] = (folder / "env").glob("lib/*/site-packages")
    sources = [Path(package.__file__).parents[1] for package in (library, cotick_protocol)]
    (packages / "cotick.pth").write_text("\n".join(map(str, [*sources, *site.getsitepackages()])))
    (packages / "trade_secret.py").write_text("EFFICIENCY = 0.9")
    (folder / "pump.py").write_text(PUMP)
    return folder


def works(folder, pump):
    folder.mkdir()
    (folder / "works.py").write_text(WORKS)
    (folder / "scenario.yaml").write_text(SCENARIO.format(pump=pump))
    return folder / "scenario.yaml"


def supplied(folder, supplier, declared=DECLARED):
    command = [f"{supplier}/env/bin/python", "-m", "cotick", "supply", f"{supplier}/pump.py:Pump"]
    return works(folder, f"{declared}    command: {json.dumps(command)}")


def test_a_supplied_entity_does_what_it_would_in_the_scenario_and_survives_its_death(supplier, tmp_path):
    python, out = supplier / "env/bin/python", tmp_path / "out"
    unseen = subprocess.run([sys.executable, supplier / "pump.py"], capture_output=True, text=True)
    assert "No module named 'trade_secret'" in unseen.stderr
    twin = works(tmp_path / "twin", f"    model: {supplier}/pump.py:Pump")
    shared = WORKS.replace("class Panel", "from pump import Order as Request\n\n\nclass Panel")
    twin.with_name("works.py").write_text(shared)
    shutil.copy(supplier / "pump.py", twin.parent)
    twin.write_text(twin.read_text().replace(f"{supplier}/", ""))
    subprocess.run(
        [python, "-m", "cotick", "run", twin, "--in-process", "--out", twin.parent / "out"], check=True
    )

    with paused(tmp_path, supplied(tmp_path / "works", supplier), "--checkpoint-every", "50ms") as run:
        is_held(run, out)
        step(out, 7)
        os.kill(
            next(host["pid"] for host in status_of(out)["hosts"] if host["name"] == "pump"), signal.SIGKILL
        )
        ask(out, "continue")
        run.wait()
    summary, expected = stored_summary(out), stored_summary(twin.parent / "out")
    assert record_of(out) == record_of(twin.parent / "out")
    assert [summary[key] for key in ("state", "transitions")] == [expected["state"], expected["transitions"]]
    assert summary["properties"] == {"hours": 12 / 3600, "heard": 1}
    assert {host["name"]: host["restarts"] for host in summary["hosts"]} == {"panel": 0, "pump": 1}

    (supplier / "pump.py").rename(supplier / "gone")
    try:
        assert result(summary_of("replay", out, "--out", tmp_path / "again")) == result(summary)
    finally:
        (supplier / "gone").rename(supplier / "pump.py")
    changed = cotick("replay", out, "--set", "until=3s", "--out", tmp_path / "changed", status=2)
    assert "pump must answer the change" in changed.stderr


@pytest.mark.soak
def test_a_changed_branch_asks_the_supplier_again_even_if_its_parent_is_a_replay(supplier, tmp_path):
    out, again = tmp_path / "out", tmp_path / "again"
    summary_of("run", supplied(tmp_path / "works", supplier), "--out", out)
    summary_of("replay", out, "--out", again)
    fork = ("fork", again, "--at", "2s", "--seed", 5, "--out", tmp_path / "branch")
    assert "pump must answer the change" in cotick(*fork, "--in-process", status=2).stderr
    assert "pump" in [host["name"] for host in summary_of(*fork)["hosts"]]


def test_a_supplier_prints_its_declaration(supplier):
    command = [supplier / "env/bin/python", "-m", "cotick", "supply", "pump.py:Pump", "--describe"]
    printed = subprocess.run(command, cwd=supplier, capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == [line.strip() for line in DECLARED.splitlines()]


@pytest.mark.soak
def test_a_supplier_that_differs_from_its_declaration_is_refused(supplier, tmp_path):
    scenario = supplied(tmp_path / "works", supplier, DECLARED.replace("hours: float", "hours: int"))
    said = cotick("run", scenario, "--out", tmp_path / "out", status=1).stderr
    assert "its 'hours' is float, and the scenario declares int" in said


# Moving


def test_moved_entities_give_the_same_digest_through_a_killed_coordinator(tmp_path):
    out = tmp_path / "out"
    with paused(tmp_path, TANK) as run:
        is_held(run, out)
        step(out, 30)
        before = {host["name"]: host["pid"] for host in status_of(out)["hosts"]}
        assert "tank is on host second from 30 s" in cotick("move", "tank", "second", out).stdout
        eventually(lambda: not living([before["tank"]]))
        assert "did you mean 'tank'" in cotick("move", "tnak", "second", out, status=2).stderr
        step(out, 15)
        os.kill(run.process.pid, signal.SIGKILL)
        run.wait(None)
    summary = summary_of("resume", out)
    assert {host["name"]: host["entities"] for host in summary["hosts"]} == {
        "tap": ["tap"],
        "second": ["tank"],
    }
    assert summary["digest"] == library.run(TANK, out=tmp_path / "calm").digest


@pytest.mark.soak
def test_a_host_is_drained_into_a_spare_one_that_was_started_by_hand(tmp_path):
    out = tmp_path / "out"
    with paused(tmp_path, TANK, "--hosts", 1) as run:
        is_held(run, out)
        contact = json.loads((out / "broker.json").read_text())
        flags = ("--broker", contact["url"], "--run", contact["run"], "--username", contact["username"])
        env = {"COTICK_PASSWORD": contact["password"]}
        with started(tmp_path / "spare", "entity", TANK, "--name", "spare", *flags, env=env) as spare:
            eventually(lambda: len(status_of(out)["hosts"]) == 2)
            cotick("move", "host0", "spare", out)
            ask(out, "continue")
            spare.wait()
        run.wait()
    summary = stored_summary(out)
    assert [(host["pid"], host["entities"]) for host in summary["hosts"]] == [
        (spare.process.pid, ["tap", "tank"])
    ]
    assert summary["digest"] == library.run(TANK, out=tmp_path / "calm").digest


# Joining


@pytest.fixture
def open_scenario(tmp_path):
    (tmp_path / "taps.py").write_text(TAPS)
    return write_scenario(tmp_path, OPEN)


def joining(tmp_path, model, name, *flags):
    wires = ("--connect", f"{name}.poured=tank.inflow", "--connect", f"{name}.poured=caller.inflow")
    return started(tmp_path / name, "join", model, name, tmp_path / "out", *wires, *flags, cwd=tmp_path)


def test_an_entity_joins_and_leaves_and_the_run_replays(open_scenario, tmp_path):
    out = tmp_path / "out"
    with paused(tmp_path, open_scenario, "--hosts", 1) as run:
        is_held(run, out)
        step(out, 5)
        with joining(tmp_path, f"{MODELS}/tank.py:Tap", "tap2", "--set", "litres=3") as tap:
            run.reaches(lambda: "tap2 has joined, at 5 s" in run.stderr)
            step(out, 4)
            tap.process.send_signal(signal.SIGINT)
            assert "tap2 has left the run" in tap.wait().stdout
        ask(out, "continue")
        run.wait()
    summary = stored_summary(out)
    assert summary["state"]["tank"]["public"] == {"litres": 12}
    assert summary["state"]["caller"]["news"] == ["tap2 joined", "tap2 left"]
    taken = [one["time"] for one in record_of(out, "message") if one["receiver"] == "tap2"]
    assert taken == [5.5, 6.5, 7.5, 8.5] and summary["messages"]["undeliverable"] == 19 - 4
    assert result(summary_of("replay", out, "--out", tmp_path / "again")) == result(summary)


@pytest.mark.soak
def test_joiners_that_are_refused_or_fail_or_hang_or_die_leave_the_run_unharmed(open_scenario, tmp_path):
    out = tmp_path / "out"
    with paused(tmp_path, open_scenario, "--hosts", 1) as run:
        is_held(run, out)
        for name, wire, reason in [
            ("pipe", "pipe.poured=tank.inflow", "the run is open only to tap*"),
            ("tap1", "tap1.poured=tank.inflw", "tank has no input 'inflw'; did you mean 'inflow'"),
            ("tap1", "tap1.poured=tank.x_res", "float does not fit"),
        ]:
            said = cotick("join", "tank.py:Tap", name, out, "--connect", wire, cwd=tmp_path, status=2).stderr
            assert reason in said
        with (
            joining(tmp_path, "taps.py:Stuck", "tap3"),
            joining(tmp_path, "taps.py:Broken", "tap4") as broken,
            joining(tmp_path, "tank.py:Tap", "tap5") as killed,
        ):
            run.reaches(lambda: run.stderr.count("has joined") == 3)
            killed.process.kill()
            run.reaches(lambda: "tap5 has left" in run.stderr)
            ask(out, "continue")
            run.wait()
            assert "the washer has gone" in broken.wait(1).stderr
    summary = stored_summary(out)
    reasons = {one["sender"]: one["content"] for one in record_of(out, "message") if one["type"] == "left"}
    assert reasons["tap3"] == "it has not answered in 2 s" and "has died" in reasons["tap5"]
    assert result(summary_of("replay", out, "--out", tmp_path / "again")) == result(summary)


@pytest.mark.soak
def test_a_joiner_that_is_started_again_goes_on_in_a_resumed_run(open_scenario, tmp_path):
    out = tmp_path / "out"
    open_scenario.write_text(OPEN.replace("2s", "60s"))
    with paused(tmp_path, open_scenario, "--hosts", 1) as run:
        is_held(run, out)
        with joining(tmp_path, "tank.py:Tap", "tap2"):
            run.reaches(lambda: "tap2 has joined" in run.stderr)
            step(out, 4)
            os.kill(run.process.pid, signal.SIGKILL)
            run.wait(None)
    shutil.rmtree(tmp_path / "tap2")
    (out / "broker.json").unlink()
    with started(tmp_path / "resume", "resume", out) as run:
        run.reaches((out / "broker.json").exists)
        with joining(tmp_path, "tank.py:Tap", "tap2") as tap:
            tap.wait()
        run.wait()
    summary = stored_summary(out)
    assert summary["state"]["tank"]["public"] == {"litres": 20}
    assert result(summary_of("replay", out, "--out", tmp_path / "again")) == result(summary)
