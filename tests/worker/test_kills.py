"""`kill -9` of a command, a worker and the server, each in a state that the test has seen it in."""

import signal
import subprocess

import psutil
import pytest

from tests.support import (
    APP,
    QUICK,
    QUICK_FLAGS,
    dashboard,
    drain,
    environment,
    eventually,
    free_port,
    status_of,
    workers,
)
from tests.worker.aftermath import assert_all_is_well
from tests.worker.stepping import kill_when

# What becomes of a run whose process is killed in each state.
OUTCOMES = {
    "queued": "finished",
    "splitting": "failed",
    "training": "failed",
    "writing the model": "failed",
    "model written": "failed",
    "backing up": "finished",
}


def state_of(workspace, home, run):
    """As another process sees it."""
    if run is None or run.status == "queued":
        return "queued"
    if not run.is_active:
        return "backing up" if any(home.glob("*.part")) else "ended"
    if any(home.glob(f"models/{run.id}.*.part")):
        return "writing the model"
    if (home / "models" / f"{run.id}.zip").exists():
        return "model written"
    if workspace.runs.curves(run)["episode"]:
        return "training"
    return "split" if run.training.planned_updates else "splitting"


@pytest.mark.parametrize("state", OUTCOMES)
def test_kill_9_of_train(cli, workspace, home, state):
    kept = cli("train", "demo", *QUICK_FLAGS)

    def is_reached():
        run = next((run for run in workspace.runs.all() if run.id != kept["id"]), None)
        return state_of(workspace, home, run) == state

    kill_when(is_reached, home, "idsenv", "train", "demo", "--seed", 1, *QUICK_FLAGS)
    *killed, earlier = assert_all_is_well(home)
    # The command queues and claims its run in one transaction, so no queued run is left.
    assert [run.status for run in killed] == ([] if state == "queued" else [OUTCOMES[state]])
    assert earlier.as_json() == kept


@pytest.mark.parametrize("state", OUTCOMES)
def test_kill_9_of_a_worker(store, workspace, home, state):
    demo = workspace.datasets.get("demo")
    run = workspace.runs.submit(demo, QUICK)
    kill_when(lambda: state_of(workspace, home, workspace.runs.get(run.id)) == state, home, "idsenv.worker", home, 0)
    workspace.runs.submit(demo, QUICK.changed({"seed": 1}))
    drain(store)
    assert [run.status for run in assert_all_is_well(home)] == ["finished", OUTCOMES[state]]


def test_the_server_replaces_a_worker_that_is_killed_while_starting_or_idle(store, workspace, home):
    def kill_the_worker():
        [worker] = eventually(lambda: workers(home))
        worker.kill()
        eventually(lambda: worker not in workers(home))

    with dashboard(home, start=APP):
        eventually(lambda: store.database.is_held("slot-0"))  # it takes its slot, and then imports torch
        kill_the_worker()
        workspace.runs.submit(workspace.datasets.get("demo"), QUICK)
        drain(store)
        kill_the_worker()
        eventually(lambda: store.database.is_held("slot-0"))
    assert [run.status for run in assert_all_is_well(home)] == ["finished"]


def test_kill_9_of_the_server(store, workspace, home):
    demo, port = workspace.datasets.get("demo"), free_port()

    def kill(server):
        assert server.poll() is None
        server.kill()
        assert server.wait() == -signal.SIGKILL

    def kill_while_serving(server, run, state):
        eventually(lambda: workers(home) and state_of(workspace, home, workspace.runs.get(run.id)) == state)
        assert status_of(f"{server.url}/_stcore/health") == 200
        kill(server)
        assert status_of(f"{server.url}/_stcore/health") is None

    first = workspace.runs.submit(demo, QUICK)
    with dashboard(home, start=APP, port=port) as server:  # its worker takes seconds to start
        kill_while_serving(server, first, "queued")
        assert workspace.runs.get(first.id).status == "queued"
    with dashboard(home, port=port) as server:
        drain(store)
        second = workspace.runs.submit(demo, QUICK.changed({"episodes": 200}))
        kill_while_serving(server, second, "training")
        assert workspace.runs.get(second.id).status == "running"
    with dashboard(home, port=port) as server:
        kill_while_serving(server, second, "ended")
    workspace.runs.submit(demo, QUICK)
    with subprocess.Popen([*APP, str(port)], env=environment(home)) as starting:
        eventually(
            lambda: str(store.database.path) in [file.path for file in psutil.Process(starting.pid).open_files()]
        )
        kill(starting)
    drain(store)
    assert [run.status for run in assert_all_is_well(home)] == ["finished"] * 3
