"""The page and the report in headless Chromium.

All are in this module, with one browser: Playwright holds the thread's event loop while it is open.
"""

import contextlib
import http.client
import http.server
import json
import re
import socket
import threading
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import cotick
from cotick.monitor.page.listener import HttpListener
from cotick.monitor.page.report import write_report
from cotick.runs.folder import RunFolder
from tests import commands
from tests.monitor.page.farm import MARKUP, ODD_NAME, Farm
from tests.system import require

FARM = f"{Path(__file__).with_name('farm.py')}:Farm"
BLUE, RED, GREEN = "0,0,255", "255,0,0", "0,255,0"
HAS_COLOUR = """([selector, colour]) => {
    const canvas = document.querySelector(selector), [r, g, b] = colour.split(",").map(Number);
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return new Uint32Array(data.buffer).includes((255 << 24 | b << 16 | g << 8 | r) >>> 0);
}"""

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
    with browser.new_page(viewport={"width": 1100, "height": 800}) as page:
        page.set_default_timeout(1000 * commands.PATIENCE_S)
        faults = []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        yield page
    assert faults == []


def url_of(command):
    return command.reaches(lambda: re.search(r"The live page is at (\S+)\n", command.stderr))[1]


def shows(page, colour, selector="#scene canvas"):
    return page.evaluate(HAS_COLOUR, [selector, colour])


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def assert_markup_is_text(page):
    expect(page.locator(".member .name", has_text=ODD_NAME)).to_have_text(ODD_NAME)
    for panel in ("#inspector", "#log", "#charts", "#scene .legend"):
        expect(page.locator(panel)).to_contain_text(MARKUP)
    assert (page.locator("img, #odd").count(), "owned" in page.title()) == (0, False)


def test_a_live_run_is_steered_by_its_buttons(page, tmp_path):
    flags = (
        "--ui",
        "--paused",
        "--hosts",
        1,
        "--until",
        60,
        "--set",
        "grows_at=3",
        "--out",
        tmp_path / "out",
    )
    with commands.started(tmp_path / "logs", "run", FARM, *flags) as run:
        page.goto(url_of(run))
        expect(page.locator("#state")).to_have_text("paused")
        expect(page.locator("#diagram .heading")).to_contain_text("3 entities, 1 connection")
        expect(page.locator("#health")).to_contain_text("healthy")
        button(page, "Step").click()
        expect(page.locator("#clock")).to_have_text("1 s of 60 s")
        expect(page.locator("#inspector")).to_contain_text(re.compile(r"state at 1 slitres2.*SpillAbove"))
        assert_markup_is_text(page)
        assert (shows(page, BLUE), shows(page, RED)) == (True, False)

        button(page, "fine").click()
        expect(page.locator(".member[title=tank0] .note")).to_have_text("fine")
        expect(page.locator("#timeline")).to_contain_text("1 switch")
        commands.eventually(lambda: shows(page, RED) and not shows(page, BLUE))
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
    expect(page.locator("#state")).to_have_text("completed")
    expect(page.locator("#clock")).to_have_text("60 s of 60 s")
    stored = cotick.load(tmp_path / "out")
    assert [(row["time"], row["new"]) for row in stored.resolutions] == [(1, "fine"), (1, "coarse+fine")]
    paced = stored.summary["real_time"]  # though it began with no pace
    assert (paced["pace"], paced["steps"] > 0, stored.summary["wall_s"] > 0) == (2, True, True)


def open_report(page, folder):
    write_report(folder, folder.report_file)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(folder.report_file.as_uri())
    return requests


class Plate(cotick.Network):
    def measure(self):
        return {"edge": np.array([1.5, self.now]), "heat": {"all": np.arange(600).reshape(20, 30)}}


def test_arrays_are_charted_by_element_or_by_summary(page, tmp_path):
    cotick.run(Plate(), until=0, out=tmp_path)
    open_report(page, RunFolder(tmp_path))
    captions = [
        "edge[0]1.5",
        "edge[1]0",
        "heat · all · min0",
        "heat · all · mean299.5",
        "heat · all · max599",
    ]
    expect(page.locator("#charts figcaption")).to_have_text(captions)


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

    verdicts, outcome = page.locator("main > section").nth(0), page.locator("main > section").nth(1)
    expect(verdicts).to_contain_text("1 of 2 failed")
    expect(verdicts.locator("tbody tr").first).to_have_text(f"✗ failed{MARKUP}4 s8 > 7")
    for fact in ("completed", str(2**60 + 1), f"cotick {cotick.__version__}", "0.5 / 2 / 200 ms"):
        expect(outcome).to_contain_text(fact)
    expect(page.locator(".member")).to_have_count(4)
    assert_markup_is_text(page)
    assert shows(page, GREEN)
    assert shows(page, "37,99,201", ".charts canvas")

    button(page, "4 s").click()
    expect(page.locator(".member")).to_have_count(3)
    expect(page.locator("#log tbody tr")).to_have_count(4)
    assert not shows(page, GREEN)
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


def fetch(url, path="/news", body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=commands.PATIENCE_S)
    with contextlib.closing(connection):
        headers = {"Authorization": f"Bearer {urlsplit(url).query.removeprefix('token=')}", **headers}
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("POST" if body else "GET", path, body, named)
        response = connection.getresponse()
        return response.status, response.read()


def time_of(url):
    """By way of the coordinator, so after any command that has been passed on."""
    status, reply = fetch(url, "/command", '{"command": "status"}', Content_Type="application/json")
    return json.loads(reply)["time"] if status == 200 else None


STEP, JSON = '{"command": "step"}', {"Content_Type": "application/json"}


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/news", None, {"Host": "localhost:1234"}, 200),  # through a tunnel
        ("/news?since=junk", None, {}, 200),
        ("/", None, {"Host": "rebound.example", "Authorization": ""}, 401),
        ("/news", None, {"Authorization": ""}, 401),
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
