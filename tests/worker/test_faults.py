"""Real processes under real faults. After each, nothing is lost, nothing lies and nothing is left running."""

import json
import random
import resource
import signal
import subprocess
import time
from contextlib import ExitStack

import pytest

from idsenv.data import load_dataset
from idsenv.store import Store
from idsenv.store.pool import Pool, core_count
from tests.support import (
    ENDLESS,
    IDSENV,
    QUICK,
    QUICK_FLAGS,
    command,
    dashboard,
    environment,
    eventually,
    flows,
    free_port,
    kill_workers,
    saved,
    workers,
)

SLOW_TO_SAVE = {"hidden": "900x900", "episodes": 1, "steps_per_episode": 1, "batch_size": 10}


def assert_all_is_well(home):
    eventually(lambda: not workers(home))
    store = Store(home)
    workspace = store.workspace()
    assert store.database.value("PRAGMA integrity_check") == "ok"
    for run in (runs := workspace.runs.all()):
        assert not run.is_active
        assert bool(run.error) == (run.status == "failed")
        if run.status == "finished":
            assert workspace.runs.model(run).report.test == run.test
            assert len(workspace.runs.curves(run)["episode"]) == run.config.episodes
    assert {path.stem for path in (home / "models").iterdir()} == {run.id for run in runs if run.has_model}
    return runs


def start(home, *arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*IDSENV, *map(str, arguments)], env=environment(home), **pipes, **options)


def flags(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def catch_saving(home, is_over):
    """Wait until a model is half-written, or the chance has passed."""
    while not any((home / "models").glob("*.part")):
        if is_over():
            return False
        time.sleep(0.002)  # or this would take the core from the worker that it waits for
    return True


def test_kill_9_of_train_15_times(store, workspace, home):
    kept, rng, mid_save = command(home, "train", "demo", *QUICK_FLAGS), random.Random(1), 0
    for turn in range(15):
        process = start(home, "train", "demo", *(flags(SLOW_TO_SAVE) if turn % 3 == 0 else []))
        if turn % 3 == 0:
            mid_save += catch_saving(home, lambda process=process: process.poll() is not None)
        else:
            time.sleep(rng.uniform(0.1, 3.5))
        process.kill()
        process.communicate()
        runs = assert_all_is_well(home)
    assert mid_save
    assert runs[-1].as_json() == kept


def test_kill_9_of_a_worker_20_times(store, workspace, home):
    demo, rng, mid_save = workspace.datasets.get("demo"), random.Random(2), 0
    with dashboard(home):
        for turn in range(20):
            settings = SLOW_TO_SAVE if turn % 4 == 0 else {"episodes": 20}
            run = workspace.runs.submit(demo, QUICK.changed(settings))
            if turn % 4 == 0:
                mid_save += catch_saving(
                    home, lambda run=run: not store.database.value("SELECT 1 FROM jobs WHERE run = ?", run.id)
                )
            else:
                eventually(lambda run=run, turn=turn: workers(home) and (turn % 2 or not workspace.runs.place(run)))
                time.sleep(rng.uniform(0, 0.3))
            kill_workers(home)
        last = workspace.runs.submit(demo, QUICK)
        eventually(lambda: not workspace.runs.active())
    runs = assert_all_is_well(home)
    assert mid_save
    assert (runs[0].id, runs[0].status) == (last.id, "finished")
    assert {run.status for run in runs} == {"finished", "failed"}


def test_kill_9_of_the_server_15_times(store, workspace, home):
    demo, rng = workspace.datasets.get("demo"), random.Random(3)
    for _ in range(15):
        workspace.runs.submit(demo, QUICK.changed({"episodes": 30}))
        process = start(home, "app", "--port", free_port())
        time.sleep(rng.uniform(0.2, 2))
        process.kill()
        process.communicate()
    with dashboard(home):
        eventually(lambda: not workspace.runs.active())
    assert [run.status for run in assert_all_is_well(home)] == ["finished"] * 15


@pytest.mark.parametrize("step", ["import", "curves", "model"])
def test_a_full_disk(home, tmp_path, step):
    """A limit on file size makes writes fail as a full disk does, and needs no root."""
    kept = command(home, "train", "demo", *QUICK_FLAGS)
    arguments = {
        "import": ["import", saved(flows(100_000), tmp_path / "large.csv")],
        "curves": ["train", "demo", *flags({"episodes": 2000, "steps_per_episode": 1})],
        "model": ["train", "demo", *flags(SLOW_TO_SAVE)],
    }[step]
    process = start(home, *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000)))
    error = process.communicate()[1]
    assert process.returncode
    assert "Traceback" not in error
    assert "disk is full" in error or "File too large" in error
    assert assert_all_is_well(home)[-1].as_json() == kept
    assert len(list((home / "datasets").iterdir())) == 2  # the demo's two tables


def test_two_dashboards_share_the_workers_and_do_each_run_once(workspace, home):
    with ExitStack() as servers:
        first, _ = (servers.enter_context(dashboard(home)) for _ in range(2))
        runs = [workspace.runs.submit(workspace.datasets.get("demo"), QUICK.changed({"seed": n})) for n in range(8)]
        eventually(lambda: not workspace.runs.active())
        eventually(lambda: len(workers(home)) <= core_count())
        first.kill()
        runs.append(workspace.runs.submit(workspace.datasets.get("demo"), QUICK))
        eventually(lambda: not workspace.runs.active())
    assert [run.status for run in assert_all_is_well(home)] == ["finished"] * 9


def test_deleting_a_run_and_a_dataset_in_use(store, workspace, home):
    dataset = workspace.datasets.add(load_dataset(flows()))
    doomed, waiting = (workspace.runs.submit(dataset, config) for config in (ENDLESS, QUICK))
    Pool(store.database).top_up(most=1)
    eventually(lambda: workspace.runs.curves(doomed)["episode"])
    workspace.datasets.delete(dataset)
    workspace.runs.delete(doomed)
    assert [(run.id, run.status) for run in assert_all_is_well(home)] == [(waiting.id, "finished")]


@pytest.mark.parametrize(
    ("settings", "cause", "runs"),
    [({"learning_rate": 1e30}, "Lower the learning rate", 1), ({"hidden": "4096x4096"}, "too many for memory", 0)],
)
def test_a_run_that_cannot_work_says_why(home, settings, cause, runs):
    process = start(home, "train", "demo", *flags(settings))
    assert cause in process.communicate()[1]
    assert (process.returncode, len(assert_all_is_well(home))) == (2, runs)


@pytest.mark.parametrize("arguments", [["train"], ["sweep", "--grid", "gamma=0,0.5"]], ids=lambda own: own[0])
def test_ctrl_c_stops_and_keeps_the_model(workspace, home, arguments):
    process = start(home, *arguments, "demo", "--set", "episodes=99999", "--json", preexec_fn=hear_ctrl_c)
    eventually(lambda: any(workspace.runs.curves(run)["episode"] for run in workspace.runs.all()))
    process.send_signal(signal.SIGINT)
    out, error = process.communicate()
    runs = assert_all_is_well(home)
    assert (process.returncode, "Traceback" in error, bool(json.loads(out))) == (130, False, True)
    assert {run.status for run in runs} == {"stopped"}
    assert any(run.has_model for run in runs)


def test_ctrl_c_as_the_run_begins(home):
    process = start(home, "train", "demo", preexec_fn=hear_ctrl_c)
    assert process.stderr.readline().startswith("Run ")
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert (process.returncode, [run.status for run in assert_all_is_well(home)]) == (130, ["stopped"])


def test_ctrl_c_closes_the_dashboard_and_its_run_goes_on(store, workspace, home):
    with dashboard(home, preexec_fn=hear_ctrl_c) as server:
        run = workspace.runs.submit(workspace.datasets.get("demo"), QUICK.changed({"episodes": 300}))
        eventually(lambda: workspace.runs.curves(run)["episode"])
        server.send_signal(signal.SIGINT)
        server.wait(60)
    assert "Traceback" not in server.log.read_text()
    assert [run.status for run in assert_all_is_well(home)] == ["finished"]


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs inherit it as ignored
