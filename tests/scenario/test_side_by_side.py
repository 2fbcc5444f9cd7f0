"""Two scenarios in one process, in which every name is the same and means something else."""

import gc
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from itertools import count, zip_longest

import pytest

import cotick
from cotick.coordinator.run_controller import RunController
from cotick.launch.hosting import Hosting
from cotick.launch.manifests import new_manifest
from cotick.runs.folder import RunFolder
from cotick.scenario import load_scenario
from cotick.simulation.simulation import Simulation, run_alone
from cotick.testing import Bench
from cotick_protocol.time import SECOND
from tests.scenario.helpers import write

HELPER = """
    from dataclasses import dataclass
    from cotick import Variant, message_type

    @dataclass(frozen=True)
    class Style(Variant):
        size: int = {size}

    @dataclass(frozen=True)
    class Note:
        size: int = {size}
        style: Style = Style()

    message_type("sized note")(Note)
    message_type("only {size}")(Note)
    """

MODEL = """
    from cotick import Atomic, DataFile
    from helper import Note, Style

    class Reader(Atomic):
        data: DataFile = DataFile("data.txt")
        style: Style = Style()
        seen: list[str] = []

        def start(self):
            self.hold(1)

        def output(self):
            yield self.send(self.path, "sized note", {{"style": "helper.Style"}} if self.now % 2 else Note())
            yield self.send(self.path, "only {other}", "undeclared here")

        def internal(self):
            self.seen.append(self.data.path.read_text())
            self.hold(1)

        def external(self, elapsed, inputs):
            self.seen += [repr(message.content) for message in inputs.messages]
    """

SCENARIO = """
    until: 4
    entities:
      reader: {model: model.py:Reader, params: {style: Style, data: data.txt}}
      pond:
        public: {level: 0}
        resolutions:
          coarse: {model: pond.dyn, params: {mapping: {level: X}}}
          fine: {model: pond.dyn, params: {mapping: {level: X}}}
      sign:
        resolutions: {only: model.py:Reader}
    switches: [{at: 2, entity: pond, mode: fine}]
    inputs: [{at: 2.5, receiver: reader, type: sized note, content: {style: helper.Style}}]
    """

SIZES = (1, 2)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    made = {size: tmp_path_factory.mktemp("project") for size in SIZES}
    for size, folder in made.items():
        write(folder, "helper.py", HELPER.format(size=size))
        write(folder, "model.py", MODEL.format(other=3 - size))
        write(folder, "data.txt", f"data {size}")
        write(folder, "pond.dyn", f"L X.K=X.J+DT*{size}\nN X=0\nC DT=1")
        write(folder, "s.yaml", SCENARIO)
    return made


@pytest.fixture(scope="module")
def alone(folders):
    """The summary of each in a process of its own."""
    command = [sys.executable, "-m", "cotick", "run", "s.yaml", "--in-process", "--json", "--out", "alone"]
    summaries = {size: json.loads(subprocess.check_output(command, cwd=folders[size])) for size in SIZES}
    for size, summary in summaries.items():
        assert summary["state"]["pond"]["public"] == {"level": 4 * size}
        assert set(summary["state"]["reader"]["seen"]) == expected(size)
    return summaries


def expected(size):
    return {f"data {size}", f"Note(size={size}, style=Style(size={size}))", "'undeclared here'"}


@pytest.mark.slow
def test_runs_that_take_turns_give_the_digests_that_they_give_alone(folders, alone, tmp_path):
    controllers = {}
    for size in SIZES:
        scenario = load_scenario(str(folders[size] / "s.yaml"))
        manifest = new_manifest(scenario, Hosting(in_process=True))
        controllers[size] = controller = RunController(scenario, manifest, count().__next__, None)
        (folder := RunFolder(tmp_path / str(size))).path.mkdir()
        folder.make_room(overwrite=False)
        controller.open(folder)
        controller.place({})
    # This clock ends a time slice at every move.
    turns = list(zip_longest(*(controller.run() for controller in controllers.values())))
    assert len(turns) > 10
    for size, controller in controllers.items():
        controller.close()
        assert controller.results()["digest"] == alone[size]["digest"]


def test_simulations_that_take_turns_are_saved_and_restored(folders, alone):
    scenarios = {size: load_scenario(str(folders[size] / "s.yaml")) for size in SIZES}
    simulations = {}
    for size, scenario in scenarios.items():
        partition, script = scenario.build(scenario.settings)
        simulations[size] = Simulation(partition, project=scenario.project)
        run_alone(simulations[size].start(script))
    for second in range(1, 5):
        for size, scenario in scenarios.items():
            simulations[size].run_to(second * SECOND)
            snapshot = simulations[size].snapshot()
            simulations[size] = Simulation(
                scenario.build(scenario.settings).partition, project=scenario.project
            )
            simulations[size].restore(snapshot)
    for size, simulation in simulations.items():
        members = simulation.partition.root.children
        assert members["reader"].model.seen == alone[size]["state"]["reader"]["seen"]
        assert set(members["sign"].model.active["only"].seen) == expected(size)


def test_runs_in_two_threads_give_the_digests_that_they_give_alone(folders, alone, monkeypatch):
    """Each waits for the other whenever it opens its data file."""
    meeting, path = threading.Barrier(2, timeout=30), cotick.DataFile.path.fget
    monkeypatch.setattr(cotick.DataFile, "path", property(lambda file: (meeting.wait(), path(file))[1]))
    before = sys.stdout, gc.get_threshold()
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda size: cotick.run(folders[size] / "s.yaml"), SIZES))
    assert [result.digest for result in results] == [alone[size]["digest"] for size in SIZES]
    assert (sys.stdout, gc.get_threshold()) == before


def test_benches_of_imported_classes_take_turns(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for size in SIZES:
        write(tmp_path, f"benched{size}/helper.py", HELPER.format(size=size).replace("only", "unused"))
        write(
            tmp_path, f"benched{size}/model.py", MODEL.format(other=0).replace("from helper", "from .helper")
        )
        write(tmp_path, f"benched{size}/data.txt", f"data {size}")
    benches = {size: Bench(import_module(f"benched{size}.model").Reader()) for size in SIZES}
    for _ in range(2):
        for bench in benches.values():
            bench.advance(1)
            bench.send("sized note", {"style": "Style"})
    for size, bench in benches.items():
        assert set(bench.model.seen) == expected(size)


def test_a_thread_that_a_model_starts_finds_its_data_file(tmp_path):
    source = """
        from concurrent.futures import ThreadPoolExecutor
        from cotick import Atomic, DataFile
        class Top(Atomic):
            text: str = ""
            def start(self):
                with ThreadPoolExecutor() as pool:
                    self.text = pool.submit(lambda: DataFile("data.txt").path.read_text()).result()
        """
    write(tmp_path, "data.txt", "found")
    assert cotick.run(f"{write(tmp_path, 'top.py', source)}:Top").state["top"]["text"] == "found"


def test_a_file_imported_by_a_computed_name_declares_for_every_load(tmp_path):
    source = """
        from cotick import Atomic
        Style = __import__("hel" + "per").Style
        class Top(Atomic):
            style: Style | None = None
        """
    write(tmp_path, "helper.py", HELPER.format(size=7))
    top = write(tmp_path, "top.py", source)
    for _ in range(2):
        assert cotick.run(f"{top}:Top", overrides=["style=Style"]).state["top"]["style"]["size"] == 7
