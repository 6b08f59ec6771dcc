import socket
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from idsenv.store import Store
from tests.browser.actions import LAZY_CHARTS, NO_EFFECTS, WATCH_SOCKET
from tests.support import CHROMIUM, CHROMIUM_FLAGS, classroom, dashboard, eventually, kill_workers

expect.set_options(timeout=180_000)

QUICK_OPTIMISING = "--no-turbofan"  # no page lives long enough for the thorough compiler to repay its cost
LESS_GARBAGE_COLLECTION = "--single-threaded-gc --no-incremental-marking --no-memory-reducer --no-flush-bytecode"
LESS_WORK = [
    "--process-per-site",  # tabs share one process and its compiled scripts
    f"--js-flags={QUICK_OPTIMISING} {LESS_GARBAGE_COLLECTION} --min-semi-space-size=64 --initial-old-space-size=500",
    "--disable-gpu",
]


@pytest.fixture(scope="package")
def browser():
    if CHROMIUM is None:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*CHROMIUM_FLAGS, *LESS_WORK])


def watched_context(browser):
    """It gains `faults`: each error that a page throws, and each call to another computer."""

    def only_loopback(request):
        if request.url.startswith("http") and not request.url.startswith("http://127.0.0.1:"):
            context.faults.append(f"asked for {request.url}")

    context = browser.new_context(viewport={"width": 1280, "height": 900}, reduced_motion="reduce")
    context.faults = []
    context.on("request", only_loopback)  # a route would turn the browser's cache off
    context.add_init_script(WATCH_SOCKET)
    context.add_init_script(NO_EFFECTS)
    context.set_default_timeout(180_000)
    context.on("weberror", lambda error: context.faults.append(str(error.error)))
    return context


@pytest.fixture(scope="package")
def profile(browser, port):
    """Gives the browser context of a number. Each is kept, since its first page costs three times the usual."""

    @cache
    def numbered(_):
        context = watched_context(browser)
        keeper = context.new_page()  # while a tab of the site is open, the browser keeps the compiled scripts
        keeper.route("**", lambda route: route.fulfill(body=""))
        keeper.goto(f"http://127.0.0.1:{port}/")
        return context

    return numbered


@pytest.fixture
def visitor(profile, request):
    """Makes pages. For the shared server they are tabs of one profile. For any other, each has its own cookies."""
    contexts = []

    def new_page():
        contexts.append(profile(0 if "url" in request.fixturenames else len(contexts)))
        opened = contexts[-1].new_page()
        if request.node.get_closest_marker("lazy_charts"):
            opened.add_init_script(LAZY_CHARTS)
        return opened

    yield new_page
    faults = []
    for context in set(contexts):
        for opened in context.pages[1:]:
            opened.close()
        context.clear_cookies()
        faults += context.faults
        context.faults.clear()
    assert faults == []


@pytest.fixture
def page(visitor):
    return visitor()


@pytest.fixture(scope="package")
def port():
    """For a test's own server. A profile keeps scripts by their address, so the port is always the same."""
    with socket.socket() as reserved:  # it never listens, so a server can, but the system gives the port to no other
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def shared(start, tmp_path_factory):
    """Starting a server and its workers costs more than most tests do."""
    folder = (tmp_path_factory.mktemp("shared") / "home").resolve()
    with start(folder) as server, server.log.open() as log:
        server.home, server.new_output = folder, log.read
        yield server
    kill_workers(folder)


@pytest.fixture(scope="package")
def shared_server(tmp_path_factory):
    yield from shared(dashboard, tmp_path_factory)


@pytest.fixture(scope="module")
def class_server(tmp_path_factory):
    yield from shared(classroom, tmp_path_factory)


@pytest.fixture(autouse=True)
def home(home, request, monkeypatch):
    """A test that asks for `url` or `class_server` gets that server's store, empty. Any other has its own."""
    if "url" in request.fixturenames:
        server = request.getfixturevalue("shared_server")
    elif "class_server" in request.fixturenames:
        server = request.getfixturevalue("class_server")
    else:
        yield home
        return
    monkeypatch.setenv("IDSENV_HOME", str(server.home))
    yield server.home
    empty(Store(server.home).database)
    assert "Traceback" not in server.new_output()


@pytest.fixture
def url(shared_server):
    return shared_server.url


def empty(database):
    """A run whose job has gone stops by itself, and leaves its worker warm."""
    database.rows("PRAGMA foreign_keys = OFF")
    with database.transaction():
        for [table] in database.rows("SELECT name FROM sqlite_master WHERE type = 'table'"):
            if table not in ("workspaces", "secrets", "checksum", "sqlite_sequence"):
                database.rows(f"DELETE FROM {table}")
        database.rows("DELETE FROM workspaces WHERE role = 'student'")
    eventually(lambda: not any(database.is_held(lock.stem) for lock in database.home.glob("locks/job-*.lock")))
