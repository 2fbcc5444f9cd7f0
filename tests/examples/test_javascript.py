"""The example `javascript`, with the real Node and the packages that it names."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import cotick as library
from cotick.scenario import examples
from tests.brokers import mosquitto_with
from tests.commands import PATIENCE_S, cotick, started, summary_of
from tests.end_to_end.scenarios import record_of, result, stored_summary
from tests.processes import descendants_of
from tests.system import require

TWIN = """
from cotick import Atomic, Input, Output

class Thermostat(Atomic):
    temperature = Input[float]()
    heating = Output[bool]()

    target_c: int = 20
    closed: bool = False
    moving: bool = False
    moves: int = 0

    def output(self):
        yield self.heating(not self.closed)

    def internal(self):
        self.closed, self.moving, self.moves = not self.closed, False, self.moves + 1

    def external(self, elapsed, inputs):
        for message in inputs.messages:
            self.target_c = message.content
        for degrees in inputs[self.temperature]:
            wrong = degrees > self.target_c + 0.5 if self.closed else degrees < self.target_c - 0.5
            if wrong and not self.moving:
                self.moving = True
                self.hold(2)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    require("node")
    copy = tmp_path_factory.mktemp("javascript")
    shutil.copytree(examples()["javascript"].folder, copy, dirs_exist_ok=True)
    flags = ("--prefer-offline", "--no-audit", "--no-fund", "--ignore-scripts", "--fetch-retries=0")
    npm = subprocess.run(
        [require("npm"), "install", *flags], cwd=copy, capture_output=True, text=True, timeout=PATIENCE_S
    )
    if npm.returncode and os.environ.get("COTICK_REQUIRE_SYSTEM_PACKAGES") != "1":
        pytest.skip("npm cannot install the example's packages")
    assert npm.returncode == 0, npm.stderr
    return copy


@pytest.mark.soak
def test_a_program_reads_it_and_forks_the_run(folder):
    with library.Simulation(folder / "scenario.yaml", hosts=1) as sim:
        sim.advance(sim.until / 3)
        assert sim.read("thermostat.moves") > 0
        with pytest.raises(library.InputError, match="thermostat cannot run in this process"):
            sim.fork(hosts=None)
        with sim.fork() as branch:
            assert branch.finish().digest == sim.finish().digest


@pytest.fixture(scope="module")
def twin(folder):
    """The summary of the same scenario with the thermostat in Python."""
    (folder / "twin.py").write_text(TWIN)
    head, _, rest = (folder / "scenario.yaml").read_text().partition("  thermostat:\n")
    (folder / "twin.yaml").write_text(f"{head}  thermostat: twin.py:Thermostat\n{rest[rest.index('conn') :]}")
    library.run(folder / "twin.yaml", out=folder / "twin")
    return stored_summary(folder / "twin")


def node_of(run):
    commands = {pid: Path(f"/proc/{pid}/cmdline").read_bytes() for pid in descendants_of(run.process.pid)}
    return next(pid for pid, command in commands.items() if b"thermostat.js" in command)


def test_it_gives_what_a_python_twin_gives(folder, twin, tmp_path):
    summary = summary_of("run", folder / "scenario.yaml", "--out", tmp_path / "out")
    assert record_of(tmp_path / "out") == record_of(folder / "twin")
    assert result(summary) == result(twin)
    assert summary["state"]["thermostat"]["moves"] > 10 and not summary["refused"]


def test_it_cuts_its_reports_to_the_size_that_the_broker_takes(folder, tmp_path):
    model = (folder / "thermostat.js").read_text().replace("moves: 0", 'moves: 0, notes: "x".repeat(200000)')
    (folder / "wordy.js").write_text(model)
    scenario = (folder / "scenario.yaml").read_text().replace("thermostat.js", "wordy.js")
    (folder / "wordy.yaml").write_text(scenario)
    with mosquitto_with("max_packet_size 131072") as broker:
        flags = ("--until", 1, "--broker", broker.url, "--out", tmp_path / "out")
        summary = summary_of("run", folder / "wordy.yaml", *flags, env=broker.environment())
    assert summary["status"] == "completed"


@pytest.mark.slow
def test_it_comes_back_from_its_death(folder, twin, tmp_path):
    out, flags = tmp_path / "out", ("--pace", 1500, "--checkpoint-every", "100ms")
    with started(tmp_path / "logs", "run", folder / "scenario.yaml", "--out", out, *flags) as run:
        record = out / "record.jsonl"
        run.reaches(lambda: record.exists() and b'"heating"' in record.read_bytes())
        os.kill(node_of(run), signal.SIGKILL)
        run.wait()
    summary = stored_summary(out)
    assert {host["name"]: host["restarts"] for host in summary["hosts"]} == {"room": 0, "thermostat": 1}
    assert result(summary) == result(twin)


GAUGE = """
import { host } from "./host.js";

host({
  start: () => ({ mode: ["rough"], last: null }),
  output: (state) => [["reading", state.last]],
  internal() {},
  external(state, { events }, hold) {
    for (const [port, value] of events) {
      if (port === "x_res") state.mode = value.mode;
      else [state.last] = [{ degrees: state.mode[0] === "rough" ? Math.round(value) : value }, hold(0)];
    }
  },
  sample: (state, now) => [state.mode, { age_s: now }],
});
"""
GAUGED = """
until: 100
entities:
  room: room.py:Room
  gauge:
    command: [node, gauge.js]
    inputs: {temperature: float}
    outputs: {reading: {degrees: float}}
    resolutions: [rough, exact]
    public: {age_s: float}
connections: [{from: room.temperature, to: gauge.temperature}]
switches: [{at: 70.5, entity: gauge, mode: exact}]
"""


def test_it_can_be_an_entity_which_is_replayed_without_node(folder, tmp_path):
    (folder / "gauge.js").write_text(GAUGE)
    (folder / "gauged.yaml").write_text(GAUGED)
    summary = summary_of("run", folder / "gauged.yaml", "--out", out := tmp_path / "out")
    readings = [one["value"]["degrees"] for one in record_of(out, "event") if one["source"] == "gauge"]
    assert readings == [17, 17, pytest.approx(16.7612)]
    assert [(one["time"], one["new"]) for one in record_of(out, "resolution")] == [(70.5, ["exact"])]
    assert [one["public"]["age_s"] for one in record_of(out, "state")] == [0, 30, 60, 71, 90]
    replayed = summary_of("replay", out, "--out", tmp_path / "again", env={"PATH": ""})
    assert result(replayed) == result(summary)


@pytest.mark.soak
def test_an_exception_in_the_model_fails_the_run_with_its_stack(folder, tmp_path):
    model = (folder / "thermostat.js").read_text().replace("state.moves += 1", "state.relay.wear += 1")
    (folder / "broken.js").write_text(model)
    scenario = (folder / "scenario.yaml").read_text().replace("thermostat.js", "broken.js")
    (folder / "broken.yaml").write_text(scenario)
    summary = summary_of("run", folder / "broken.yaml", "--out", tmp_path / "out", status=1)
    assert "thermostat" in summary["error"] and "32 s" in summary["error"]
    assert "broken.js" in summary["traceback"]


@pytest.mark.soak
def test_without_its_packages_it_says_what_to_do(tmp_path):
    require("node")
    cotick("new", tmp_path / "copy", "--from", "javascript")
    assert "npm install" in cotick("run", "copy/scenario.yaml", cwd=tmp_path, status=1).stderr


def test_it_cannot_run_in_one_process():
    with pytest.raises(library.InputError, match="thermostat is written in another language"):
        library.run("javascript")
