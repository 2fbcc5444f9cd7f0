"""What the browser's tests ask of a page and of its server."""

import contextlib
import http.client
import json
import re
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect

from cotick.monitor.page.report import write_report
from tests import commands
from tests.monitor.page.farm import MARKUP, ODD_NAME

FARM = f"{Path(__file__).with_name('farm.py')}:Farm"
DEPOT = Path(__file__).with_name("depot.yaml")
STEP = '{"command": "step"}'
BLUE, RED, GREEN, LINE = "0,0,255", "255,0,0", "0,255,0", "37,99,201"
JSON = {"Content_Type": "application/json"}
_PIXELS = """([canvas, colour]) => {
    const [r, g, b] = colour.split(",").map(Number), found = [];
    const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const near = (at, channel) => Math.abs(data[at] - channel) < 4;
    for (let at = 0; at < data.length; at += 4)
        if (near(at, r) && near(at + 1, g) && near(at + 2, b) && data[at + 3] > 150)
            found.push([(at / 4) % width, Math.floor(at / 4 / width)]);
    return found;
}"""


def pixels(page, colour, selector="#scene canvas"):
    return page.evaluate(_PIXELS, [page.locator(selector).first.element_handle(), colour])


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def expect_text(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text)


def expect_state(page, text, tone):
    expect(page.locator(f"#state.{tone}")).to_have_text(text)


def assert_markup_is_text(page):
    expect(page.locator(".member .name", has_text=ODD_NAME)).to_have_text(ODD_NAME)
    for panel in ("#inspector", "#log", "#charts", "#scene .legend", "#description"):
        expect_text(page, panel, MARKUP)
    assert (page.locator("img, #odd").count(), "owned" in page.title()) == (0, False)


def type_time(page, text):
    page.get_by_label("Time", exact=True).fill(text)
    page.keyboard.press("Enter")


def expect_time(page, text):
    expect(page.get_by_label("Time", exact=True)).to_have_value(text)


def chart(page, title):
    return page.locator(".charts figure", has=page.get_by_title(title, exact=True))


def hide(page):
    """Headless Chromium hides no tab, so the page is only told that it is hidden."""
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true})")


def series(page, *key):
    """The points that the page charts."""
    found = page.evaluate("key => store.plottable.get(keyOf(...key))", key)
    return list(zip(found["times"], found["values"], strict=True))


def open_report(page, folder):
    """Returns the addresses that it asks for."""
    write_report(folder, folder.report_file)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(folder.report_file.as_uri())
    return requests


def url_of(command):
    return command.reaches(lambda: re.search(r"The live page is at (\S+)\n", command.stderr))[1]


def fetch(url, path="/news", body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=commands.PATIENCE_S)
    with contextlib.closing(connection):
        headers = {"Authorization": f"Bearer {urlsplit(url).query.removeprefix('token=')}", **headers}
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request("POST" if body else "GET", path, body, named)
        response = connection.getresponse()
        return response.status, response.read()


def time_of(url, command="status", **fields):
    """By way of the coordinator, so after any command that has been passed on."""
    status, reply = fetch(url, "/command", json.dumps({"command": command, **fields}), **JSON)
    return json.loads(reply)["time"] if status == 200 else None
