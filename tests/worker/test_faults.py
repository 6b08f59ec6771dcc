"""Real processes under real faults."""

import json
import resource
import signal
import subprocess
from contextlib import ExitStack

import pytest

from idsenv.data import load_dataset
from idsenv.store.pool import Pool, core_count
from tests.forks import Forked
from tests.support import (
    ENDLESS,
    IDSENV,
    QUICK,
    QUICK_FLAGS,
    dashboard,
    environment,
    eventually,
    flows,
    saved,
    workers,
)
from tests.worker.aftermath import assert_all_is_well

LARGE_MODEL = {"hidden": "900x900", "episodes": 1, "steps_per_episode": 1, "batch_size": 10}


def start(home, *arguments, popen=Forked, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return popen([*IDSENV, *map(str, arguments)], env=environment(home), **pipes, **options)


def flags(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


@pytest.mark.parametrize("step", ["import", "curves", "model"])
def test_a_full_disk(cli, home, tmp_path, step):
    """A limit on file size makes writes fail as a full disk does, and needs no root."""
    kept = cli("train", "demo", *QUICK_FLAGS)
    arguments = {
        "import": ["import", saved(flows(100_000), tmp_path / "large.csv")],
        "curves": ["train", "demo", *flags({"episodes": 2000, "steps_per_episode": 1})],
        "model": ["train", "demo", *flags(LARGE_MODEL)],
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
def test_a_run_that_cannot_work_says_why(cli, home, settings, cause, runs):
    assert cause in cli("train", "demo", *flags(settings), fails=True)
    assert len(assert_all_is_well(home)) == runs


@pytest.mark.parametrize("arguments", [["train"], ["sweep", "--grid", "gamma=0,0.5"]], ids=lambda own: own[0])
def test_ctrl_c_stops_and_keeps_the_model(workspace, home, arguments):
    process = start(home, *arguments, "demo", "--set", "episodes=99999", "--json")
    eventually(lambda: any(workspace.runs.curves(run)["episode"] for run in workspace.runs.all()))
    process.send_signal(signal.SIGINT)
    out, error = process.communicate()
    runs = assert_all_is_well(home)
    assert (process.returncode, "Traceback" in error, bool(json.loads(out))) == (130, False, True)
    assert {run.status for run in runs} == {"stopped"}
    assert any(run.has_model for run in runs)


def test_ctrl_c_as_the_run_begins(home):
    process = start(home, "train", "demo", popen=subprocess.Popen, preexec_fn=hear_ctrl_c)  # it imports torch then
    assert process.stderr.readline().startswith("Run ")
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert (process.returncode, [run.status for run in assert_all_is_well(home)]) == (130, ["stopped"])


def test_ctrl_c_closes_the_dashboard_and_its_run_goes_on(store, workspace, home):
    with dashboard(home) as server:
        run = workspace.runs.submit(workspace.datasets.get("demo"), QUICK.changed({"episodes": 200}))
        eventually(lambda: workspace.runs.curves(run)["episode"])
        server.send_signal(signal.SIGINT)
        server.wait(60)
    assert "Traceback" not in server.log.read_text()
    assert [run.status for run in assert_all_is_well(home)] == ["finished"]


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs inherit it as ignored
