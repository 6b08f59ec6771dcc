import gc
import json
import os
from unittest import mock

import pytest
from hypothesis import settings

from idsenv.cli import main
from idsenv.data import demo_dataset, load_dataset, make_split
from idsenv.methods import TABLES
from idsenv.store import Store
from idsenv.store.pool import Pool
from tests.forks import PATCHES
from tests.support import DATA, KDD_TEST, KDD_TRAIN, QUICK, drain, kill_workers

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # tests run side by side
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of hundreds of processes compiles idsenv again
if hasattr(os, "nice"):
    os.nice(max(0, 18 - os.nice(0)))  # or a busy test would starve another's lowest-priority workers

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "lazy_charts: a page draws no chart until the browser test asks for one")
    config.addinivalue_line("markers", "fresh_processes: workers and flow meters start as they do for a user")


def pytest_collection_modifyitems(items):
    """The slow files go first, so that no core waits for one at the end."""
    order = {"browser": 0, "worker": 1, "tests": 2, "kinds": 3}
    items.sort(key=lambda item: order.get(item.path.parent.name, len(order)))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Or each collection of garbage would search through every imported library."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skips: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def real_data():
    if not DATA.is_dir():
        pytest.skip("the real datasets are absent; IDSENV_TEST_DATA names their folder")
    return DATA


@pytest.fixture(scope="session")
def nsl_kdd(real_data):
    return load_dataset(KDD_TRAIN, KDD_TEST)


@pytest.fixture(scope="session")
def demo():
    return demo_dataset()


@pytest.fixture(scope="session")
def demo_split(demo):
    return make_split(demo)


@pytest.fixture(scope="session")
def demo_model(demo_split):
    from idsenv.agent import train

    return train(QUICK.changed({"episodes": 15}), demo_split)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test touches the user's own store."""
    folder = (tmp_path / "home").resolve()
    monkeypatch.setenv("IDSENV_HOME", str(folder))
    yield folder
    if (folder / "worker.log").exists():
        kill_workers(folder)


@pytest.fixture(autouse=True)
def copies_for_fresh_processes(monkeypatch, request):
    if not request.node.get_closest_marker("fresh_processes"):
        for name, stand_in in PATCHES.items():
            monkeypatch.setattr(name, stand_in)


@pytest.fixture(autouse=True, scope="session")
def scoring_is_timed_once():
    """Each run would score again and again for 0.03 seconds."""
    with mock.patch("idsenv.detector.timing._LONG_ENOUGH", 1e-6):
        yield


@pytest.fixture(autouse=True)
def one_demo(demo, monkeypatch):
    """Each new store would make the same records again."""
    monkeypatch.setattr("idsenv.store.datasets.demo_dataset", lambda: demo)


@pytest.fixture(autouse=True)
def no_search_for_components(monkeypatch):
    """AppTest would read every installed package's metadata for each page, which takes longer than the page."""
    monkeypatch.setattr("streamlit.components.v2.manifest_scanner.scan_component_manifests", list)


@pytest.fixture(autouse=True)
def no_methods_left_behind():
    before = {kind: dict(table) for kind, table in TABLES.items()}
    yield
    for kind, table in TABLES.items():
        table.clear()
        table.update(before[kind])


@pytest.fixture
def store(home):
    return Store(home)


@pytest.fixture
def workspace(store):
    return store.workspace()


@pytest.fixture
def no_workers(store, monkeypatch):
    """A study's jobs are done in this process."""
    monkeypatch.setattr(Pool, "top_up", lambda *_: drain(store))


@pytest.fixture
def short_search(monkeypatch):
    monkeypatch.setattr("idsenv.detector.evasion.MOST_ATTACKS", 200)
    monkeypatch.setattr("idsenv.detector.evasion._MOST_ROUNDS", 1)
    monkeypatch.setattr("idsenv.detector.evasion_moves.RANDOM_TRIES", 20)


@pytest.fixture
def few_hosts(monkeypatch):
    """For a defender whose scores need not be exact."""
    monkeypatch.setattr("idsenv.agent.defending.TUNING_HOSTS", 200)
    monkeypatch.setattr("idsenv.agent.defending.SCORED_HOSTS", 1000)


@pytest.fixture
def cli(capsys):
    """Runs a command with --json. Gives its value, or its message when `fails` is true."""

    def run(*arguments, fails=False):
        code = main([*map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        assert code == (2 if fails else 0), err
        return err if fails else json.loads(out)

    return run
