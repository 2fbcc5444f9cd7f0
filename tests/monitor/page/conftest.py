import pytest
from playwright.sync_api import expect, sync_playwright

from tests import commands
from tests.monitor.page.browsing import FARM, time_of, url_of
from tests.system import require

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"),
    # Even when it is headless, Chromium renders its address bar for each window, and starts a spare renderer.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton,"
    "PreloadTopChromeWebUI,SpareRendererForSitePerProcess",
]

expect.set_options(timeout=1000 * commands.PATIENCE_S)


@pytest.fixture(scope="package")
def browser():
    """It lasts for this package only, because Playwright holds the thread's event loop while it is open."""
    program = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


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
