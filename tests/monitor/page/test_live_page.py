"""The page of a run that is going on, in headless Chromium."""

import contextlib
import http.server
import json
import os
import re
import signal
import threading
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import cotick
from cotick.runs.folder import RunFolder
from tests import commands
from tests.monitor.page.browsing import (
    BLUE,
    DEPOT,
    FARM,
    JSON,
    RED,
    STEP,
    assert_markup_is_text,
    button,
    expect_state,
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


@contextlib.contextmanager
def watched(tmp_path, scenario, *flags):
    """A run with a page, which waits at its start."""
    arguments = "run", scenario, "--ui", "--paused", "--out", tmp_path / "out", *flags
    with commands.started(tmp_path / "logs", *arguments) as run:
        yield run, url_of(run)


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


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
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
