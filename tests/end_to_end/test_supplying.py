"""An entity whose code only its host has: real processes on a real broker."""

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
from tests.commands import cotick, summary_of
from tests.end_to_end.scenarios import record_of, result, stored_summary
from tests.end_to_end.steering import ask, is_held, paused, status_of, step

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


@pytest.mark.slow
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
