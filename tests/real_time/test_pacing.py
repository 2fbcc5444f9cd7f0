"""Simulated time against a made-up clock: nothing here waits, or is timed."""

import time
from itertools import cycle
from math import ceil

import pytest
from pytest import approx

from cotick.coordinator.real_time.figures import Delays, Trend
from tests.real_time.lab import COUNTER, RIG, Lab

LISTENER = {key: value for key, value in RIG.items() if key != "to"}


def stalling(lab, at_s, for_s):
    """One microstep takes long."""
    stalls = [for_s]
    lab.cost_s = lambda: stalls.pop() if stalls and lab.controller.simulation.time >= at_s else 0.0
    return lab


def detailed(**kinds):
    return COUNTER | {
        name: {"model": f"plant.py:{kind}", "params": {"mode": "fine"}} for name, kind in kinds.items()
    }


def switches(lab):
    return [(entry["source"], *entry["new"]) for entry in lab.record("resolution")]


@pytest.mark.parametrize("pace", [0.5, 1, 20])
def test_each_step_is_made_when_it_is_due(pace, tmp_path):
    lab, moments = Lab(tmp_path, until=2, pace=pace), []
    lab.cost_s = lambda: moments.append(lab.now) or 0.0
    figures = lab.finish()["real_time"]
    assert moments == approx([step / 10 / pace for step in range(1, 21)])
    assert (figures["steps"], figures["overruns"], figures["lateness_ms"]["max"]) == (20, 0, 0)


def test_a_run_with_nothing_to_do_lasts_until_its_end(tmp_path):
    lab = Lab(tmp_path, until=5, pace=1, entities={"idle": "plant.py:Idle"})
    assert lab.finish()["end_time"] == 5 == approx(lab.now)


def test_the_cost_of_steps_does_not_add_up(tmp_path):
    lab = Lab(tmp_path, until=30, pace=1)
    lab.cost_s = lambda: 0.09
    figures = lab.finish()["real_time"]
    assert lab.now == approx(30.09)
    assert figures["lateness_ms"]["max"] == figures["trend_ms_per_min"] == 0


def test_lag_that_grows_shows_as_a_trend(tmp_path):
    lab = Lab(tmp_path, until=20, pace=1)
    lab.cost_s = lambda: 0.101
    figures = lab.finish()["real_time"]
    assert figures["trend_ms_per_min"] == approx(60 / 0.101, rel=0.01)
    assert figures["lateness_ms"]["max"] == approx(199) and figures["overruns"] == approx(99, abs=1)


def test_catch_up_is_on_time_again(tmp_path, caplog):
    lab = stalling(Lab(tmp_path, until=3, pace=1), at_s=1, for_s=0.55)
    figures = lab.finish()["real_time"]
    assert (figures["overruns"], figures["slipped_s"], lab.now) == (4, 0, approx(3))
    assert caplog.messages == ["the run is 450 ms behind the clock at 1.1 s (--on-lag catch-up)"]


@pytest.mark.parametrize("on_lag", ["catch-up", "slip"])
def test_overruns_that_come_and_go_are_logged_once_in_ten_seconds(on_lag, tmp_path, caplog):
    lab, costs = Lab(tmp_path, until=20, pace=1, on_lag=on_lag), cycle([0.22, 0, 0, 0, 0])
    lab.cost_s = costs.__next__
    assert lab.finish()["real_time"]["overruns"] == 40
    assert len(caplog.messages) == ceil(lab.now / 10)


def test_slip_accepts_the_delay(tmp_path):
    lab = stalling(Lab(tmp_path, until=3, pace=1, on_lag="slip"), at_s=1, for_s=0.55)
    figures = lab.finish()["real_time"]
    assert (figures["overruns"], figures["slipped_s"], lab.now) == (1, 0.45, approx(3.45))


@pytest.mark.parametrize(("max_lag", "status"), [("100ms", "failed"), ("500ms", "completed")])
def test_abort_fails_beyond_the_greatest_lag(max_lag, status, tmp_path):
    summary = stalling(Lab(tmp_path, until=3, pace=1, on_lag="abort", max_lag=max_lag), 1, 0.55).finish()
    assert summary["status"] == status
    assert status == "completed" or "450 ms behind the clock at 1.1 s" in summary["error"]


def test_a_slow_instant_that_ends_in_time_is_no_overrun(tmp_path):
    toggles = [{"at": 1, "entity": "a", "mode": "coarse"}]
    entities = {"a": detailed(a="Detail")["a"]}
    lab = Lab(tmp_path, until=3, pace=1, on_lag="abort", entities=entities, switches=toggles)
    lab.cost_s = lambda: 0.2
    assert lab.finish()["status"] == "completed" and switches(lab) == [("a", "coarse")]


def test_aggregate_gives_up_detail_and_takes_it_back_and_is_replayed(tmp_path):
    lab = Lab(tmp_path, until=15, pace=1, on_lag="aggregate", entities=detailed(a="Detail"))
    lab.cost_s = lambda: (
        0.15 if lab.controller.simulation.census.mode_at("a") == ("fine",) and lab.now < 4 else 0.01
    )
    summary = lab.finish()
    assert switches(lab) == [("a", "coarse"), ("a", "fine")]
    first, second = summary["real_time"]["switches"]
    assert first["time"] < 1 and 5 < second["time"] - first["time"] < 7
    assert lab.now == approx(15, abs=0.05)
    assert lab.replay()["digest"] == summary["digest"]


def test_aggregate_begins_with_the_entity_that_costs_most(tmp_path):
    lab = Lab(tmp_path, until=4, pace=1, on_lag="aggregate", entities=detailed(a="Detail", b="Detail"))
    lab.pacer.cost = {"a": 1.0, "b": 5.0}.get
    lab.cost_s = lambda: 0.15 if lab.controller.simulation.census.mode_at("b") == ("fine",) else 0.01
    lab.finish()
    assert switches(lab) == [("b", "coarse")]


def test_aggregate_passes_over_an_entity_that_refuses(tmp_path):
    lab = Lab(tmp_path, until=4, pace=1, on_lag="aggregate", entities=detailed(a="Stubborn", b="Detail"))
    lab.cost_s = lambda: 0.15 if lab.controller.simulation.census.mode_at("b") == ("fine",) else 0.01
    assert [switch["entity"] for switch in lab.finish()["real_time"]["switches"]] == ["a", "b"]
    assert switches(lab) == [("b", "coarse")]


def test_aggregate_waits_longer_after_each_relapse(tmp_path):
    lab = Lab(tmp_path, until=45, pace=1, on_lag="aggregate", entities=detailed(a="Detail"))
    lab.cost_s = lambda: 0.15 if lab.controller.simulation.census.mode_at("a") == ("fine",) else 0.01
    times = [switch["time"] for switch in lab.finish()["real_time"]["switches"]]
    assert [back - away for away, back in zip(times[::2], times[1::2], strict=False)] == approx(
        [5, 10, 20], abs=1
    )


def test_aggregate_spares_the_entity_that_a_device_stands_in(tmp_path):
    device = LISTENER | {"twin": {"entity": "a", "mode": "coarse"}}
    lab = Lab(tmp_path, until=3, on_lag="aggregate", entities=detailed(a="Detail"), devices={"rig": device})
    lab.cost_s = lambda: 0.12
    assert lab.finish()["real_time"]["overruns"] and not switches(lab)


def test_a_pause_is_no_lateness(tmp_path):
    lab = Lab(tmp_path, until=2, pace=1, on_lag="abort")
    lab.after(1.05, lab.command, "pause")
    lab.after(6.05, lab.command, "continue")
    assert lab.finish()["real_time"]["overruns"] == 0 and lab.now == approx(7)


def test_there_is_one_epoch_whatever_the_wall_clocks_say(tmp_path, monkeypatch):
    readings = iter([1e9, 5.0])  # the coordinator's, and a gateway's that was never set
    monkeypatch.setattr(time, "time", lambda: next(readings, 2e9))  # and then it jumps
    lab = Lab(tmp_path, until=2, devices={"rig": LISTENER})
    figures = lab.finish()["real_time"]
    assert figures["epoch_utc"] - 1e9 == approx(0, abs=0.1) and figures["overruns"] == 0
    frames = lab.record("device")
    assert [frame["utc"] - figures["epoch_utc"] for frame in frames] == approx(
        [step / 10 for step in range(1, 21)], abs=0.002
    )


def test_quantiles_are_never_understated():
    delays = Delays()
    for millisecond in range(1, 1001):
        delays.add(millisecond / 1000)
    found = delays.in_milliseconds()
    assert 500 <= found["p50"] <= 510 and 990 <= found["p99"] <= 1000 == found["max"]
    assert Delays().in_milliseconds() is None and Trend().slope == 0
