import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.actions import WATCH_SOCKET
from tests.support import CHROMIUM, CHROMIUM_FLAGS, dashboard

expect.set_options(timeout=180_000)


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)


@pytest.fixture
def visitor(browser):
    """Makes pages with cookies of their own. None may throw an error or call another computer."""
    contexts, faults = [], []

    def only_loopback(request):
        if request.url.startswith("http") and not request.url.startswith("http://127.0.0.1:"):
            faults.append(f"asked for {request.url}")

    def new_page():
        contexts.append(browser.new_context(viewport={"width": 1280, "height": 900}, reduced_motion="reduce"))
        contexts[-1].on("request", only_loopback)  # a route would turn the browser's cache off
        contexts[-1].add_init_script(WATCH_SOCKET)
        contexts[-1].set_default_timeout(180_000)
        contexts[-1].on("weberror", lambda error: faults.append(str(error.error)))
        return contexts[-1].new_page()

    yield new_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(visitor):
    return visitor()


@pytest.fixture
def url(home):
    with dashboard(home) as server:
        yield server.url
    assert "Traceback" not in server.log.read_text()
