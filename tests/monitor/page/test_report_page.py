"""The report of a stored run, in headless Chromium."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

import cotick
from cotick.monitor.page.times import readable
from cotick.runs.folder import RunFolder
from tests import commands
from tests.monitor.page.browsing import (
    DEPOT,
    FARM,
    GREEN,
    LINE,
    RED,
    assert_markup_is_text,
    button,
    chart,
    expect_state,
    expect_text,
    expect_time,
    open_report,
    pixels,
    series,
    type_time,
)
from tests.monitor.page.farm import MARKUP, Farm


def test_a_notebook_shows_a_branch_against_its_parent(page, tmp_path):
    with cotick.Simulation(commands.MODELS / "tank.yaml", until=10, out=tmp_path / "wet") as sim:
        sim.advance(4)
        with sim.fork(overrides={"tap.litres": 0}) as dry:
            sim.finish()
            page.set_content(dry.finish()._repr_html_())
    report = page.frames[1]
    expect_text(report, "#parent", "Forked from wet at 4 s with --set tap.litres=0")
    expect(report.locator("#parent tr", has_text="tank.public.litres").locator("td")).to_have_text(
        ["tank.public.litres", "70", "58", "-12"]
    )
    assert (
        report.evaluate("inParentRun(store.plottable.get(keyOf('state', 'tank', 'litres'))).values.at(-1)")
        == 70
    )


@pytest.mark.slow
def test_the_first_screen_has_a_map_to_follow_and_charts_to_work_with(page, tmp_path):
    commands.cotick(
        "run", DEPOT, "--in-process", "--until", 190, "--record", "fields", "--out", tmp_path, status=1
    )
    open_report(page, RunFolder(tmp_path))
    expect_state(page, "completed, 1 missed", "bad")
    for panel in ("#scene", "#timeline", "#inspector", ".charts figure >> nth=3"):
        expect(page.locator(panel)).to_be_in_viewport(ratio=1)
    expect_text(page, "#scene .legend", "runs as shelvesruns as boxes")

    page.get_by_label("Jump to").select_option("miss")
    button(page, "Previous").click()
    expect_time(page, "7 s")
    expect(chart(page, "edge").locator(".legend")).to_have_text("[0] 1.5[1] 7")
    expect(chart(page, "store · cold.power_kw").locator("b")).to_have_text("90 kW")
    expect(chart(page, "store · oldest_s").locator("b")).to_have_text("none")
    commands.eventually(
        lambda: pixels(page, "253,231,37", "canvas[aria-label='plate.heat']")
    )  # its hottest cell
    type_time(page, "soon")
    expect_text(page, "#notice", "is no time of this run")

    page.get_by_label("Follow").fill("truck")
    for time in ("50", "2:30"):  # in one store's scene, and then in the other's
        type_time(page, time)
        expect_time(page, f"{50 if time == '50' else 150} s")
        box = page.locator("#scene canvas").bounding_box()
        middle = np.mean(pixels(page, RED), axis=0)
        assert middle == pytest.approx([box["width"] / 2, box["height"] / 2], abs=2)

    page.get_by_label("Find a number", exact=True).fill("till · waiting")
    page.get_by_label("Enlarge and overlay: till · waiting").click()
    line = np.array(commands.eventually(lambda: pixels(page, LINE, "#enlarged canvas")))
    between = line[(line[:, 1] > line[:, 1].min() + 8) & (line[:, 1] < line[:, 1].max() - 8)]
    assert 0 < len(set(between[:, 0])) <= 2 * 37  # upright edges alone, where a ramp would fill every column
    page.get_by_role("checkbox", name="door · entered (output)").click()
    expect_text(page, "#enlarged .legend", "till · waiting 3door · entered (output) 3 people")
    page.reload()
    expect(page.locator(".charts .title").first).to_have_text("till · waiting, door · entered (output)")

    times = [0, 2.5e-7, 0.004, 0.25, 599.5, 600, 3725.125, 86400 * 3 + 7.4]
    assert page.evaluate("times => times.map(duration)", times) == list(map(readable, times))


def test_a_scenario_with_a_start_has_dates(page, tmp_path):
    (tmp_path / "s.yaml").write_text(f"model: {FARM}\nstart: 2026-03-29 01:59:55 Europe/Berlin\nuntil: 10")
    cotick.run(tmp_path / "s.yaml", out=tmp_path / "out")
    open_report(page, RunFolder(tmp_path / "out"))
    expect_time(page, "2026-03-29 03:00:05")  # the clocks have gone forward
    type_time(page, "1:59:57")
    expect(chart(page, "litres").locator("b")).to_have_text("4")


def test_each_file_brings_the_units_of_its_own_columns(page, tmp_path):
    for name, unit in ("a", "kW"), ("b", "m/s"):
        (tmp_path / f"{name}.csv").write_text(f"time,x ({unit})\n0,1\n1,2\n")
    (tmp_path / "s.yaml").write_text("until: 1\nentities: {a: a.csv, b: b.csv}")
    cotick.run(tmp_path / "s.yaml", out=tmp_path / "out")
    open_report(page, RunFolder(tmp_path / "out"))
    expect(page.locator(".charts figcaption b")).to_have_text(["2 kW", "2 m/s"])


def test_signals_and_arrays_have_their_ports_units_and_levels_can_be_told_apart(page, tmp_path):
    (tmp_path / "s.yaml").write_text(
        f"until: 3\nentities: {{rod: {DEPOT.with_suffix('.py')}:Rod}}\n"
        "inputs: [{at: 1.5, to: rod.heating, value: 40}]"
    )
    commands.cotick("run", tmp_path / "s.yaml", "--in-process", "--record", "fields", "--out", tmp_path / "o")
    open_report(page, RunFolder(tmp_path / "o"))
    assert series(page, "fields", "rod", "heating") == [(0, 5), (1.5, 40)]
    expect(chart(page, "rod · heating").locator("b")).to_have_text("40 W")
    expect(chart(page, "rod · along").locator("b")).to_have_text("K at 3 s")
    expect_text(page, "#inspector", "along.max311 K")

    labels = "range => valueAxis(make('canvas').getContext('2d'), range, 0, 100).labels"
    for ends, expected in [
        ([101324.999, 101325.001], ["101324.999", "101325", "101325.001"]),
        ([1.0001e-9, 1.0003e-9], ["1.0001e-9", "1.0002e-9", "1.0003e-9"]),
        ([-20_000, 20_000], ["-20k", "-10k", "0", "10k", "20k"]),
        ([0.3, 0.1 + 0.2], ["0.28", "0.3", "0.32"]),
    ]:
        assert page.evaluate(labels, ends) == expected


def test_among_many_members_those_alone_of_their_class_are_charted_at_first(page, tmp_path):
    cotick.run("feeder", until=3600, out=tmp_path)
    open_report(page, RunFolder(tmp_path))
    expect(chart(page, "line · fed (output)")).to_have_count(1)
    expect(page.locator(".charts .title", has_text="household")).to_have_count(0)


@pytest.mark.slow
def test_a_report_opens_with_its_verdicts_and_follows_its_slider(page, tmp_path):
    folder = RunFolder(tmp_path)
    summary = cotick.run(Farm(grows_at=5), until=10, seed=2**60 + 1, out=tmp_path).summary
    summary["expectations"] = [
        {"name": "fills", "held": True, "time": None, "detail": ""},
        {"name": MARKUP, "held": False, "time": 4.0, "detail": "8 > 7"},
    ]
    summary["real_time"] = {"pace": 1, "on_lag": "slip", "steps": 9, "overruns": 1, "slipped_s": 0.2}
    summary["real_time"] |= {"lateness_ms": {"p50": 0.5, "p99": 2, "max": 200}, "trend_ms_per_min": 0}
    folder.write_summary(summary)
    requests = open_report(page, folder)

    verdicts, outcome = page.locator("#verdicts"), page.locator("#outcome")
    expect_state(page, "completed, 1 missed", "bad")
    expect(verdicts).to_contain_text("1 missed, 1 held")
    expect(verdicts.locator("tbody tr").first).to_have_text(f"✗ missed{MARKUP}4 s8 > 7")
    for fact in ("completed", str(2**60 + 1), f"cotick {cotick.__version__}", "0.5 / 2 / 200 ms"):
        expect(outcome).to_contain_text(fact)
    expect(page.locator(".member")).to_have_count(4)
    assert_markup_is_text(page)
    assert pixels(page, GREEN)
    assert pixels(page, LINE, ".charts canvas")

    button(page, "4 s").first.click()
    expect(page.locator(".member")).to_have_count(3)
    expect(page.locator("#log tbody tr")).to_have_count(4)
    assert not pixels(page, GREEN)
    page.get_by_label("Simulated time").fill("2")
    expect(page.locator("figcaption").first).to_have_text("litres4")
    page.get_by_label("Speed").select_option("1")
    button(page, "Play").click()
    expect(page.locator("#log tbody tr")).not_to_have_count(2)
    assert requests == [folder.report_file.as_uri()]


@pytest.mark.slow
def test_three_hundred_entities_fit_a_narrow_window(page, tmp_path):
    cotick.run(Farm(pairs=150, switches=5), until=40, out=tmp_path)
    with (tmp_path / "record.jsonl").open("a") as record:  # as if it had much more to say
        event = {"time": 40, "kind": "event", "source": "tap0", "port": "poured", "value": "x" * 1000}
        record.write(1000 * f"{json.dumps(event)}\n")
    folder = RunFolder(tmp_path)
    folder.write_summary(folder.read_summary() | {"checksums": {}})
    page.set_viewport_size({"width": 380, "height": 700})
    open_report(page, RunFolder(tmp_path))
    expect(page.locator(".member")).to_have_count(301)
    expect(page.locator("#omissions")).to_contain_text("to the last in each microsecond")
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    page.get_by_label("Filter the entities").fill("tank149")
    page.locator(".member:only-child").click()
    expect(page.locator("#inspector")).to_contain_text("tap149.poured → inflow")
