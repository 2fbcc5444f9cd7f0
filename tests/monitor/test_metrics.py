"""What a run exports, read in the process that runs it."""

import re
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import cotick
from cotick import Atomic, Coupled, Network, network
from cotick.coordinator.membership import Policy
from cotick.launch.hosting import Hosting
from cotick.launch.launcher import Launcher
from cotick.launch.manifests import new_manifest
from cotick.model import metrics
from cotick.monitor.catalogue import CATALOGUE
from cotick.monitor.exposition import Exposition
from cotick.monitor.run_metrics import RunSource
from cotick.monitor.scrape import MAX_MODEL_METRICS, MAX_SERIES, Durations, History, Scrape
from cotick.runs.folder import RunFolder
from cotick.scenario import load_scenario, scenario_of
from cotick.simulation.commands import Stop
from cotick.simulation.observers import Observer
from cotick_protocol.codec import pack
from cotick_protocol.envelope import CHUNK_BYTES
from cotick_protocol.frames import Presence
from tests.guards.bench import Bench
from tests.monitor.scraping import WORKS, samples
from tests.monitor.works import Basin, Pump

ALONE = Hosting(in_process=True)
SECOND = 10**9


def watched(scenario, until_s, where=ALONE, manifest=None, **settings):
    """A launcher, and a function that scrapes it."""
    manifest = manifest or new_manifest(scenario, where, None, until_s * SECOND, **settings)
    launcher, exposition = Launcher(scenario, manifest, where, time.monotonic()), Exposition("run", "run")
    exposition.source = RunSource(launcher.simulation, launcher.controller.status)
    return launcher, lambda: samples(exposition.text().decode())


@pytest.mark.parametrize("record", [True, False])
def test_the_figures_are_the_runs_own(tmp_path, record):
    launcher, scrape = watched(load_scenario(str(WORKS)), 10, record=record)
    assert scrape()["run_state", "joining"] == 1
    summary = launcher.run(tmp_path)
    expected = {
        ("run_state", "ended"): 1,
        ("simulated_time_seconds",): 10,
        ("transitions_total",): summary["transitions"],
        ("events_total",): 11,  # the pump's, and one notice
        ("messages_total", "undeliverable"): 10,
        ("entity_resolution_active", "basin", "coarse"): 0,
        ("entity_resolution_active", "basin", "fine"): 1,
        ("entity_switches_total", "basin"): 1,
        ("entities", "fine"): 1,
        ("network_property", "/", "age_s"): 10,
        ("network_property", "/", "pressure.north"): 2.5,
        ("model_strokes_total", "pump"): 10,
        ("model_inflow_litres_total", "basin"): 20,  # through the switch
        ("model_filled_at_seconds", "basin"): 10,
    }
    found = scrape()
    assert {key: found.get(key) for key in expected} == expected
    assert found["step_duration_seconds_count",] >= 20
    assert 0 < found["step_duration_seconds_sum",] <= summary["wall_s"]


class Unbuildable(Coupled):
    @network
    def only(self):
        raise ValueError("no plan")


class Overreaching(Network):
    kinds = (Unbuildable,)

    def build(self):
        self.add("pump", Pump())

    def operate(self, inputs):
        if self.now == 2:
            self.add("annex", Unbuildable())


def test_a_member_that_fails_while_it_is_built_is_named_in_a_watched_run(tmp_path):
    launcher, scrape = watched(scenario_of(Overreaching(), ()), 5)
    assert launcher.run(tmp_path)["error"] == "annex failed at 2 s: ValueError: no plan"
    assert scrape()["run_state", "ended"] == 1


def test_a_models_metrics_are_no_part_of_the_digest(monkeypatch):
    counting = cotick.run(Pump(), until=5).digest
    monkeypatch.setattr(Pump, "add_metric", lambda *_: None)
    assert cotick.run(Pump(), until=5).digest == counting


@pytest.mark.parametrize("checkpoint_every_s", [None, 1e-9])
def test_a_resumed_run_counts_nothing_twice(tmp_path, checkpoint_every_s):
    where = replace(ALONE, policy=Policy(checkpoint_every_s=checkpoint_every_s))
    first, _ = watched(load_scenario(str(WORKS)), 10, where)

    class Stopper(Observer):
        def on_instant(self):
            if first.simulation.time >= 6:
                first.simulation.submit(Stop())

    first.simulation.observers.add(Stopper())
    assert first.run(tmp_path)["status"] == "interrupted"
    folder = RunFolder(tmp_path)
    second, scrape = watched(load_scenario(str(WORKS)), 10, where, folder.read_manifest())
    second.resume(folder)
    found = scrape()
    assert (found["model_strokes_total", "pump"], found["model_builds_total", "/"]) == (10, 1)
    assert (found["entity_switches_total", "basin"], found["events_total",]) == (1, 11)


def test_what_a_host_counts_on_its_way_back_is_not_taken(tmp_path):
    with Bench(tmp_path) as bench:
        bench.steps(30)
        handle = bench.coordinator.membership.handles["mill"]
        counting = handle.presence._replace(metrics=(("sacks_total", "mill", 1.0),))
        bench.publish(*bench.hosts["mill"].farewell())
        bench.hosts["mill"] = bench.new_host("mill", "successor")
        bench.publish(*bench.hosts["mill"].heartbeat())
        while not handle.catching_up:
            bench.step()
        handle.hear(counting)
        assert handle.presence.metrics == ()
        while handle.catching_up:
            bench.step()
        handle.hear(counting)
        assert handle.presence == counting


def exported(history, *readings):
    scrape = Scrape(history)
    for reading in readings:
        scrape.add_from_model(*reading)
    return {name: list(values.values()) for name, _, values in scrape.finish()}


def test_a_counter_never_falls_and_a_gauge_may():
    history = History()
    exported(history, ("a_total", "x", 5), ("b", "x", 5))
    later = exported(history, ("a_total", "x", 2), ("b", "x", 2))
    assert (later["model_a_total"], later["model_b"]) == ([5], [2])


def test_the_processor_time_of_a_restarted_host_starts_afresh():
    history = History()
    for used_s in (50, 1):
        (scrape := Scrape(history)).add("process_cpu_seconds_total", used_s, role="entity", process="pump")
        [(_, _, values), _] = scrape.finish()
    assert list(values.values()) == [1]


def test_names_off_the_bus_are_checked_and_limited():
    found = exported(
        History(), ("a 1\nup", "x", 1), *((f"m{i}", "x", 1) for i in range(MAX_MODEL_METRICS + 9))
    )
    assert found.pop("series_over_limit") == [10]
    assert list(found) == [f"model_m{i}" for i in range(MAX_MODEL_METRICS)]


def test_entities_that_come_and_go_do_not_add_series_for_ever():
    history = History()
    for wave in range(3):
        found = exported(history, *(("a_total", f"car{wave}-{i}", 1) for i in range(MAX_SERIES)))
    assert len(found["model_a_total"]) == MAX_SERIES + 1


class Town(Network):
    size: int

    def build(self):
        pump = self.add("pump", Pump())
        for number in range(self.size):
            self.connect(pump.poured, self.add(f"basin{number}", Basin()).inflow)


@pytest.mark.parametrize("size", [1100, pytest.param(100_000, marks=pytest.mark.soak)])
def test_labels_are_bounded_and_totals_are_still_whole(tmp_path, size):
    launcher, scrape = watched(scenario_of(Town(size=size), ()), 1, record=False)
    launcher.run(tmp_path)
    found = scrape()
    assert max(Counter(name for name, *_ in found).values()) <= MAX_SERIES + 1
    assert found["entities", "coarse"] == size
    assert sum(value for key, value in found.items() if key[0] == "model_inflow_litres_total") == 2 * size


def test_the_most_that_a_host_keeps_fits_in_its_heartbeat():
    readings = {}
    for number in range(2 * metrics.MAX_READINGS):
        metrics.add(readings, f"m{number:057}", "\N{DROPLET}" * 300, 1)
    presence = Presence(1, (), {}, metrics=tuple((*series, value) for series, value in readings.items()))
    assert len(pack(presence)) < 0.8 * CHUNK_BYTES


def test_any_name_stays_a_label():
    class Awkward:
        def read(self, scrape):
            scrape.add("network_property", 1, network='"}\\\n北', property="\ud800")

    exposition = Exposition("run", "run")
    exposition.source = Awkward()
    assert samples(exposition.text().decode())["network_property", '"}\\\n北', "?"] == 1


@pytest.mark.parametrize(
    ("hook", "call", "complaint"),
    [
        ("internal", ("add_metric", "Cars passed"), "cannot name a metric"),
        ("internal", ("add_metric", "x" * 59), "cannot name a metric"),
        ("internal", ("add_metric", "cars", -1), "a counter only rises"),
        ("internal", ("add_metric", "cars", float("nan")), "a counter only rises"),
        ("internal", ("set_metric", "speed", "fast"), "takes a number"),
        ("internal", ("set_metric", "cars_total", 1), "use `add_metric`"),
        ("output", ("add_metric", "cars"), "cannot change a metric in `output`"),
    ],
)
def test_a_mistake_is_named(hook, call, complaint):
    methods = {"start": lambda self: self.hold(1), hook: lambda self: getattr(self, call[0])(*call[1:])}
    with pytest.raises(cotick.RunError, match=complaint):
        cotick.run(type("Careless", (Atomic,), methods)(), until=2)


def test_the_manual_lists_every_metric():
    page = (Path(__file__).parents[2] / "docs/reference/metrics.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `cotick_([a-z_]+)`", page, re.MULTILINE)
    assert sorted(listed) == sorted([*CATALOGUE, "step_duration_seconds"])


def test_the_histogram_is_the_same_however_its_steps_are_batched():
    durations_s = [0.00001, 0.002, 0.002, 100.0] * 400
    together, singly = Durations(), Durations()
    together.extend(durations_s)
    for duration_s in durations_s:
        singly.extend([duration_s])
    assert together.histogram().at_most == singly.histogram().at_most == (*[400] * 5, *[1200] * 9, 1600)
    assert singly.histogram().sum_s == pytest.approx(sum(durations_s))
