"""The page and the report in headless Chromium.

All are in this module, with one browser: Playwright holds the thread's event loop while it is open.
"""

import contextlib
import http.server
import json
import os
import re
import signal
import socket
import threading
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import cotick
from cotick.monitor.page.listener import HttpListener
from cotick.monitor.page.times import readable
from cotick.runs.folder import RunFolder
from tests import commands
from tests.monitor.page.browsing import (
    BLUE,
    GREEN,
    JSON,
    LINE,
    RED,
    button,
    chart,
    expect_text,
    expect_time,
    fetch,
    hide,
    open_report,
    pixels,
    series,
    time_of,
    type_time,
    url_of,
)
from tests.monitor.page.farm import MARKUP, ODD_NAME, Farm
from tests.system import require

FARM = f"{Path(__file__).with_name('farm.py')}:Farm"
DEPOT = Path(__file__).with_name("depot.yaml")

expect.set_options(timeout=1000 * commands.PATIENCE_S)


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
    program = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def page(browser):
    """Fails the test if a script raises, or the page tries what its own policy forbids."""
    with browser.new_page(viewport={"width": 1280, "height": 800}) as page:
        page.set_default_timeout(1000 * commands.PATIENCE_S)
        faults = []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        yield page
    assert faults == []


@contextlib.contextmanager
def watched(tmp_path, scenario, *flags):
    """A run with a page, which waits at its start."""
    arguments = "run", scenario, "--ui", "--paused", "--out", tmp_path / "out", *flags
    with commands.started(tmp_path / "logs", *arguments) as run:
        yield run, url_of(run)


def expect_state(page, text, tone):
    expect(page.locator(f"#state.{tone}")).to_have_text(text)


def assert_markup_is_text(page):
    expect(page.locator(".member .name", has_text=ODD_NAME)).to_have_text(ODD_NAME)
    for panel in ("#inspector", "#log", "#charts", "#scene .legend", "#description"):
        expect_text(page, panel, MARKUP)
    assert (page.locator("img, #odd").count(), "owned" in page.title()) == (0, False)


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


def test_a_live_run_is_steered_by_its_buttons(page, tmp_path):
    with watched(tmp_path, FARM, "--hosts", 1, "--until", 60, "--set", "grows_at=3") as (run, url):
        page.goto(url)
        expect(page.locator("#state")).to_have_text("paused")
        expect(page.locator("#diagram .heading")).to_contain_text("3 entities, 1 connection")
        expect(page.locator("#health")).to_contain_text("healthy")
        button(page, "Step").click()
        expect_time(page, "1 s")
        expect(page.locator("#inspector")).to_contain_text(re.compile(r"state at 1 slitres2.*SpillAbove"))
        assert_markup_is_text(page)
        assert (bool(pixels(page, BLUE)), pixels(page, RED)) == (True, [])

        button(page, "fine").click()
        expect(page.locator(".member[title=tank0] .note")).to_have_text("fine")
        expect(page.locator("#timeline")).to_contain_text("1 switch")
        commands.eventually(lambda: pixels(page, RED) and not pixels(page, BLUE))
        page.get_by_label("Several at once").check()
        button(page, "coarse").click()
        expect(page.locator(".member[title=tank0] .note")).to_have_text("coarse + fine")

        page.get_by_label("Pace").select_option("2")
        button(page, "Continue").click()
        expect(page.locator("#diagram .heading")).to_contain_text("4 entities, 2 connections")
        button(page, "Pause").click()
        expect(page.locator("#state")).to_have_text("paused")
        page.get_by_label("Pace").select_option("0")
        button(page, "Continue").click()
        run.wait()
    expect_state(page, "completed", "good")
    expect_time(page, "60 s")
    expect_text(page, "#outcome", "60 s of 60 s")
    stored = cotick.load(tmp_path / "out")
    assert [(row["time"], row["new"]) for row in stored.resolutions] == [(1, "fine"), (1, "coarse+fine")]
    paced = stored.summary["real_time"]  # though it began with no pace
    assert (paced["pace"], paced["steps"] > 0, stored.summary["wall_s"] > 0) == (2, True, True)


def test_a_late_page_has_the_record_and_the_miss_and_then_the_failure(page, tmp_path):
    with watched(tmp_path, DEPOT, "--in-process", "--set", "till.breaks_at=630") as (run, url):
        run.reaches(lambda: time_of(url, "step", seconds=620) == 0)
        run.reaches(lambda: time_of(url) == 620)
        page.goto(url)
        expect_state(page, "paused, 1 missed", "bad")
        expect_text(page, "#banner", "Missed: little power 7 s store.cold.power_kw is 90")
        expect_time(page, "10 min 20 s")
        power = series(page, "state", "store", "cold.power_kw")
        assert [time for time, value in power if value == 90] == list(range(7, 620, 20))
        assert series(page, "fields", "till", "waiting")[:4] == [(0, 0), (10, 3), (14, 0), (20, 3)]
        assert series(page, "state", "store", "oldest_s") == [(1, 1), (2, 2), (3, 3), (4, 4), (5, None)]
        expect_text(page, "#description", "A depot on the night")
        expect_text(page, ".modes", "shelvesCounted by the shelf.boxesBox by box.")

        button(page, "boxes").click()
        expect_text(page, "#inspector", "Held by hand since 10 min 20 s")
        type_time(page, "10min 28s")  # the controller asks for shelves at each peak
        expect_text(page, "#inspector", "Public state at 10 min 28 s")
        button(page, "Give back").click()
        expect_text(page, "#inspector", "Switched at 10 min 28 s by its controller")
        page.get_by_label("Entity", exact=True).select_option("vault")
        button(page, "boxes").click()
        expect_text(page, "#inspector", "boxes was refused: Vault.select keeps shelves, without reading")
        expect_text(page, "#inspector", "A vault is never opened.")
        button(page, "Continue").click()
        run.wait(1)
    recorded = [
        (row["time"], row["public.cold.power_kw"])
        for row in cotick.load(tmp_path / "out").table("state", source="store")
    ]
    changes = [
        now for before, now in zip([(0, None), *recorded], recorded, strict=False) if now[1] != before[1]
    ]
    for visit in (lambda: None, page.reload, lambda: open_report(page, RunFolder(tmp_path / "out"))):
        visit()
        expect_state(page, "failed, 1 missed", "bad")
        expect_text(page, "#banner", "till failed at 10 min 30 s: ValueError: out of change")
        expect_text(page, "#outcome", "10 min 30 s of 11 min 40 s")
        expect(page.locator(".member:has(.dot.bad) .name")).to_have_text(["till"])
        assert series(page, "state", "store", "cold.power_kw") == changes
        button(page, "Steering").click()
        steering = ["continue", "hold vault in boxes", "release store", "step 8 s", "hold store in boxes"]
        told = [f"{words}, by the page" for words in steering] + [
            "step 10 min 20 s, by a client",
            "pause, by the run's settings",
        ]
        expect(page.locator("#log td:last-child")).to_have_text(told)


def test_a_dead_host_is_named_to_a_hidden_page(page, tmp_path):
    with watched(tmp_path, FARM, "--hosts", 2, "--on-failure", "abort") as (run, url):
        page.goto(url)
        expect_state(page, "paused", "warn")
        hide(page)
        host = json.loads(fetch(url)[1])["status"]["hosts"][1]
        os.kill(host["pid"], signal.SIGKILL)
        run.wait(1)
    expect(page).to_have_title(re.compile("^failed"))
    expect_text(page, "#banner", re.compile(f"host {host['name']} .*died of signal 9"))
    expect(page.locator("#health tr:has(.dot.bad)")).to_contain_text(f"{host['name']}dead")
    expect(page.locator(".member:has(.dot.bad) .name")).to_have_text(host["entities"])


def test_a_hidden_page_is_told_that_the_whole_run_was_killed(page, tmp_path):
    with watched(tmp_path, FARM, "--in-process") as (run, url):
        with page.expect_request("**/last"):
            page.goto(url)
        button(page, "Step").click()
        expect_time(page, "1 s")
        hide(page)
        run.process.kill()
        expect(page).to_have_title(re.compile("^unfinished"))
        expect_text(page, "#banner", "it was killed. cotick resume out finishes")


def test_stop_ends_the_run_and_its_folder_can_be_served_afterwards(page, tmp_path):
    with watched(tmp_path, FARM, "--in-process") as (run, url):
        page.goto(url)
        button(page, "Stop").click()
        run.wait(130)
    expect_state(page, "interrupted", "warn")
    expect_text(page, "#banner", "Stopped at 0 s by the page. cotick resume out finishes it.")
    RunFolder(tmp_path / "out").summary_file.unlink()  # as after a kill
    with commands.started(tmp_path / "ui", "ui", tmp_path / "out") as server:
        page.goto(url_of(server))
        expect_state(page, "unfinished", "warn")
        expect_text(page, "#banner", "it was killed")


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


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    """A paused run in one process: its folder, and its page's address."""
    folder = tmp_path_factory.mktemp("held")
    with commands.started(
        folder / "logs", "run", FARM, "--ui", "--paused", "--in-process", "--out", folder
    ) as run:
        url = url_of(run)
        run.reaches(lambda: time_of(url) == 0)
        yield folder, url
        run.process.terminate()
        run.wait(130)


STEP = '{"command": "step"}'


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/news", None, {"Host": "localhost:1234"}, 200),  # through a tunnel
        ("/news?since=junk", None, {}, 200),
        ("/", None, {"Host": "rebound.example", "Authorization": ""}, 401),
        ("/news", None, {"Authorization": ""}, 401),
        ("/last", None, {"Authorization": ""}, 401),
        ("/command", STEP, {**JSON, "Authorization": ""}, 401),
        ("/news", None, {"Sec_Fetch_Site": "same-site"}, 403),
        ("/command", STEP, {**JSON, "Origin": "http://elsewhere.example"}, 403),
        ("/command", STEP, {**JSON, "Origin": "null"}, 403),
        ("/command", STEP, {"Content_Type": "text/plain"}, 415),
        ("/command", None, {}, 405),
        ("/command", '{"command": "jump"}', JSON, 400),
        pytest.param("/command", " " * 300_000 + STEP, JSON, 413, id="too long"),
    ],
)
def test_the_server_refuses_strangers_and_nonsense(held, path, body, headers, status):
    _, url = held
    assert (fetch(url, path, body, **headers)[0], time_of(url)) == (status, 0)


def test_another_site_can_neither_press_nor_read_nor_frame(browser, held):
    _, url = held
    site = http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
    threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
    with site, browser.new_page() as page:
        page.goto(f"http://127.0.0.1:{site.server_port}/")  # its error page is origin enough
        site.shutdown()
        outcomes = page.evaluate(
            """async ([url, body]) => {
                const frame = Object.assign(document.createElement("iframe"), { src: url });
                await new Promise((loaded) => document.body.append(Object.assign(frame, { onload: loaded })));
                const headers = { "Content-Type": "application/json" };
                const tries = await Promise.allSettled([
                    fetch(url.replace("?", "command?"), { method: "POST", mode: "no-cors", body }),
                    fetch(url.replace("?", "command?"), { method: "POST", headers, body }),
                    fetch(url.replace("?", "news?")),
                ]);
                return tries.map((one) => one.status);
            }""",
            [url, STEP],
        )
        assert (outcomes, page.frames[1].locator("#pause").count()) == (["rejected"] * 3, 0)
    assert time_of(url) == 0


def test_the_page_needs_its_token(page, held, tmp_path):
    folder, _ = held
    with commands.started(tmp_path / "logs", "ui", folder) as server:
        url = urlsplit(url_of(server))
        paths = ("/", "/news", "/?token=%C3%A9")
        assert [fetch(url.geturl(), path, Authorization="")[0] for path in paths] == [401] * 3
        assert fetch(url.geturl(), "/command", STEP, Authorization="Bearer guess", **JSON)[0] == 401
        page.goto(f"http://127.0.0.1:{url.port}/?{url.query}")
        button(page, "fine").click()
        expect(page.locator(".member[title=tank0] .note")).to_have_text("fine")
        server.process.terminate()
        server.wait()
    expect(page.locator("#state")).to_have_text("out of touch")


def test_a_port_that_is_taken_and_a_weak_token_are_bad_input(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(cotick.InputError, match="--ui-port"):
        HttpListener.open(*taken.getsockname())
    monkeypatch.setenv("COTICK_UI_TOKEN", "short")
    with pytest.raises(cotick.InputError, match="at least 16"):
        HttpListener.open("127.0.0.1", 0)
