"""A real Dask cluster on loopback."""

import signal
import subprocess
import sys

import pytest
from distributed import LocalCluster, SchedulerPlugin

from idsenv.agent import train
from idsenv.data import make_split
from tests.forks import Forked
from tests.support import QUICK, QUICK_FLAGS, environment, eventually, same_weights, workers

ANY_LOCAL_PORT = "127.0.0.1:0"
METHODS_FILE = """\
import idsenv

@idsenv.register_reward
def never_negative(records, true_classes, verdicts):
    return (verdicts == true_classes) * 1.0
"""


class KillAtThirdRun(SchedulerPlugin):
    """Kills the worker that is given the third run. By then one run has ended, and others are still to come."""

    def __init__(self, scheduler, remote):
        self.scheduler, self.remote = scheduler, remote
        self.runs_given, self.killed = 0, None

    def transition(self, key, start, finish, *_, **__):
        if finish == "processing" and "perform_there" in key:
            self.runs_given += 1
            if self.runs_given == 3:
                self.killed = self.remote[self.scheduler.tasks[key].processing_on.name]
                self.killed.kill()


@pytest.fixture
def cluster(tmp_path):
    """The scheduler is in this process, and each worker has its own."""
    own = {"dashboard_address": ANY_LOCAL_PORT, "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=0, host="127.0.0.1", **own) as local:
        worker = [sys.executable, "-m", "dask", "worker", local.scheduler_address, "--nthreads", "1", "--no-nanny"]
        worker += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", ANY_LOCAL_PORT]
        # Another home and folder, so that nothing can reach the workers by disk.
        apart = {"env": environment(tmp_path / "elsewhere"), "cwd": tmp_path, "stderr": subprocess.DEVNULL}
        remote = {name: Forked([*worker, "--name", name], **apart) for name in "ab"}
        try:
            eventually(lambda: len(local.scheduler.running) == 2)
            yield local.scheduler, remote
        finally:
            for process in remote.values():
                process.kill()
                process.wait()


def test_a_worker_is_killed_midway_and_each_run_is_stored_once(
    cluster, cli, workspace, demo, home, tmp_path, tmp_path_factory, monkeypatch
):
    scheduler, remote = cluster
    monkeypatch.setattr(sys, "path", list(sys.path))
    file = tmp_path_factory.mktemp("only-here") / "rewards_for_dask.py"  # the workers cannot import it
    file.write_text(METHODS_FILE)
    options = ["--grid", "reward=table,never_negative", "--methods", str(file), *QUICK_FLAGS]
    scheduler.add_plugin(fault := KillAtThirdRun(scheduler, remote))
    printed = cli("sweep", "demo", *options, "--scheduler", scheduler.address)
    assert fault.killed.wait() == -signal.SIGKILL

    runs = workspace.runs.of_study(printed["study"])
    assert fault.runs_given > len(runs)  # the dead worker's run went to the other
    assert sorted((run.variant, run.repeat, run.status) for run in runs) == [
        (variant, repeat, "finished") for variant in range(2) for repeat in range(3)
    ]
    for run in runs:
        local = train(run.config, make_split(demo, run.config))
        assert same_weights(workspace.runs.model(run), local)
        assert run.result.test == local.report.test
        assert workspace.runs.curves(run)["episode"] == list(range(1, QUICK.episodes + 1))
    assert not workers(home)
    assert not (tmp_path / "elsewhere").exists()
