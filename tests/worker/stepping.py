"""Runs the product in a process that waits before each step of a job, so that no state is too brief to be caught."""

import signal
import subprocess
import sys
from functools import partial
from multiprocessing.connection import Client, Listener
from pkgutil import resolve_name
from unittest import mock

from tests.forks import Forked
from tests.support import environment

STEPS = (
    "idsenv.store.queue.Claim.__init__",
    "idsenv.store.datasets.Datasets.split",
    "idsenv.store.queue.Claim.record",
    "idsenv.store.queue.Claim.finish",
    "os.fsync",
)


def kill_when(is_reached, home, module, *arguments):
    """Run `python -m module arguments` step by step, and kill it at the first step where `is_reached()`."""
    with Listener() as listener:
        command, prepare = [sys.executable, "-m", module, *map(str, arguments)], partial(_step, listener.address)
        process = Forked(command, env=environment(home), stdin=subprocess.DEVNULL, preexec_fn=prepare)
        ours = listener.accept()
    try:
        while True:
            assert ours.poll(180), "the process hangs"
            ours.recv()  # EOFError if it has ended without reaching the state
            if is_reached():
                break
            ours.send("go on")
    finally:
        process.kill()
        process.wait()
    assert process.returncode == -signal.SIGKILL


def _step(address):
    test = Client(address)

    def waiting(step):
        def wait_first(*given, **named):
            test.send("waiting")
            test.recv()
            return step(*given, **named)

        return wait_first

    for name in STEPS:
        mock.patch(name, waiting(resolve_name(name))).start()
