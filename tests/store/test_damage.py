"""With any one file of the store damaged, a message names it, nothing crashes, and the rest works."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from streamlit.testing.v1 import AppTest

from idsenv.cli import main
from idsenv.data import load_dataset
from idsenv.store import Store
from idsenv.store.backup import back_up
from idsenv.store.plan import Plan
from idsenv.ui.frame import PAGES
from idsenv.ui.opened import cached_run
from idsenv.ui.server import hosting
from tests.support import QUICK, QUICK_FLAGS, ROOT, drain, flows, saved

DAMAGES = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "emptied": lambda path: path.write_bytes(b""),
    "missing": lambda path: path.unlink(),
}
RESULTS_TABS = ("Scores", "Inside", "Alarms", "Evasion", "Methods")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    store = Store(folder / "home")
    workspace = store.workspace()
    files = [saved(flows(600, seed), folder / f"{seed}.csv") for seed in range(3)]
    other = workspace.runs.submit(workspace.datasets.add(load_dataset(files[2]), "other"), QUICK)
    lab = workspace.datasets.add(load_dataset(*files[:2]), "lab")
    study = workspace.studies.start(lab, Plan.of(QUICK, {}, 1))
    workspace.datasets.get("demo")
    drain(store)
    back_up(folder / "home")
    store.database.rows("PRAGMA wal_checkpoint(TRUNCATE)")  # so that store.db alone holds everything
    return folder, workspace.runs.of_study(study.id)[0], other


@pytest.fixture
def copy(original, home):
    shutil.copytree(original[0] / "home", home, ignore=shutil.ignore_patterns("store.db-*"))
    yield original
    hosting.the_store.cache_clear()


def errors_on(page, **query):
    hosting.the_store.cache_clear()
    cached_run.clear()
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=60).switch_page(PAGES[page][0])
    app.query_params.update(query)
    app.run()
    assert not app.exception, (page, query, app.exception)
    return [error.value.replace("\\", "").replace("\u2060", "") for error in app.error]


def errors_everywhere(run, tmp_path, capsys):
    errors = []
    for arguments in (
        ["runs"],
        ["export", run.id, tmp_path / "out.zip"],
        ["rule", run.id, "--set", "alarm_threshold=1"],
        ["continue", run.id, "--set", "episodes=1"],
        ["train", "lab", *QUICK_FLAGS],
        ["stop", run.id],
    ):
        code = main(list(map(str, arguments)))
        assert code in (0, 2), arguments
        printed = capsys.readouterr().err
        errors += [printed] if code else []
    for page in ("Home", "Train", "Compare", "Detect", "Learn", "Papers"):
        errors += errors_on(page, run=run.id)
    for tab in ("Preview", "One feature"):
        errors += errors_on("Data", dataset=run.data.id, tab=tab)
    for tab in RESULTS_TABS:
        errors += errors_on("Results", run=run.id, tab=tab)
    return errors


@pytest.mark.parametrize("damage", ["truncated", "zeroed", "missing"])
@pytest.mark.parametrize("name", ["models/{0.id}.zip", "datasets/{0.data.id}.{1}.parquet"])
def test_a_model_or_a_table(copy, home, tmp_path, capsys, cli, name, damage):
    folder, run, other = copy
    path = home / name.format(run, "test" if damage == "zeroed" else "train")
    DAMAGES[damage](path)
    errors = errors_everywhere(run, tmp_path, capsys)
    assert errors
    assert [error for error in errors if path.name not in error] == []
    assert cli("rule", other.id, "--set", "alarm_threshold=1")["status"] == "finished"
    assert errors_on("Results", run=other.id, tab="Alarms") == errors_on("Detect", run=other.id) == []
    if path.suffix == ".parquet":
        cli("import", folder / "0.csv", "--test", folder / "1.csv")
        assert errors_on("Results", run=run.id, tab="Alarms") == []


@pytest.mark.parametrize("damage", DAMAGES)
def test_the_database_is_named_and_can_be_restored(copy, home, tmp_path, capsys, cli, damage):
    _, run, other = copy
    DAMAGES[damage](home / "store.db")
    errors = errors_everywhere(run, tmp_path, capsys)
    assert len(errors) == 14 + len(RESULTS_TABS)
    assert [error for error in errors if "store.db" not in error or "idsenv restore" not in error] == []
    assert cli("restore")["runs"] == 2
    assert cli("rule", other.id, "--set", "alarm_threshold=1")["status"] == "finished"
    assert "not damaged" in cli("restore", fails=True)


def test_any_one_page_of_the_database(copy, home, tmp_path, capsys):
    run, content = copy[1], (home / "store.db").read_bytes()
    with closing(sqlite3.connect(home / "store.db")) as connection:
        [size] = connection.execute("PRAGMA page_size").fetchone()
    for start in range(0, len(content), size):
        folder = shutil.copytree(home, tmp_path / str(start))
        (folder / "store.db").write_bytes(content[:start] + bytes(size) + content[start + size :])
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("IDSENV_HOME", str(folder))
            for arguments in (["runs"], ["rule", run.id, "--set", "alarm_threshold=1"]):
                code, printed = main(arguments), capsys.readouterr().err
                assert code == 0 or (code == 2 and "store.db" in printed), printed
            assert all("store.db" in error for error in errors_on("Results", run=run.id))


@pytest.mark.parametrize("name", ["reserve", "store-backup.db"])
def test_the_other_files_are_not_needed(copy, home, cli, name):
    DAMAGES["truncated"](home / name)
    assert cli("rule", copy[1].id, "--set", "alarm_threshold=1")["status"] == "finished"
