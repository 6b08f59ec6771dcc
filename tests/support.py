"""What many tests share: real data, small synthetic files, and the product's processes."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from idsenv.config import preset
from idsenv.store.pool import core_count, dashboard_is_open
from tests.forks import Forked, is_copy_that_prints_to

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("IDSENV_TEST_DATA", ROOT.parent / "shared" / "data"))
KDD_TRAIN, KDD_TEST = DATA / "nsl-kdd" / "KDDTrain+.txt", DATA / "nsl-kdd" / "KDDTest+.txt"
IDSENV = [sys.executable, "-m", "idsenv"]
APP = [*IDSENV, "app", "--port"]
CHROMIUM = shutil.which("chromium-headless-shell") or shutil.which("chromium")  # the first is faster
CHROMIUM_FLAGS = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",  # no other computer can be reached
]
QUICK = preset("quick", episodes=4, steps_per_episode=20, batch_size=100)
QUICK_FLAGS = ["--preset", "quick", "--set", "episodes=4", "--set", "steps_per_episode=20", "--set", "batch_size=100"]
ENDLESS = preset("quick", episodes=100_000)


def flows(rows=300, seed=0, classes=("normal", "flood", "scan")):
    """Synthetic flows whose classes overlap."""
    rng = np.random.default_rng(seed)
    code = rng.integers(len(classes), size=rows)
    return pd.DataFrame(
        {
            "seconds": rng.lognormal(code, 0.5).round(4),
            "bytes": rng.integers(40, 3000, rows) * (code + 1),
            "port": rng.choice([22, 53, 80, 443], rows),
            "proto": rng.choice(["tcp", "udp", "icmp"], rows),
            "label": np.array(classes)[code],
        }
    )


def saved(frame, path, **options):
    frame.to_csv(path, **{"index": False, **options})
    return path


def same_weights(first, second):
    pairs = zip(first.detector.layers, second.detector.layers, strict=True)
    return all(np.array_equal(a, b) for mine, theirs in pairs for a, b in zip(mine, theirs, strict=True))


def eventually(check, seconds=180):
    deadline, pause = time.monotonic() + seconds, 0.02
    while not (result := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(pause)
        pause = min(pause * 1.2, 0.15)
    return result


def environment(home):
    return os.environ | {"IDSENV_HOME": str(home), "STREAMLIT_SERVER_HEADLESS": "true"}


def command(home, *arguments):
    """Run the command line in a process of its own, and return what it prints with --json."""
    done = subprocess.run([*IDSENV, *map(str, arguments), "--json"], env=environment(home), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def workers(home):
    def is_worker(process):
        with suppress(psutil.Error):
            is_fresh = {"idsenv.worker", str(home)} <= set(process.info["cmdline"] or ())
            return is_fresh or is_copy_that_prints_to(process, home / "worker.log")

    return list(filter(is_worker, psutil.process_iter(["cmdline"])))


def kill_workers(home):
    for process in workers(home):
        with suppress(psutil.Error):
            process.kill()


@contextmanager
def paused_workers(store):
    """Holds runs as they are while a page is looked at, so that they need not be long."""
    paused = workers(store.database.home)
    with store.database.transaction():  # so that none is paused while it writes
        for process in paused:
            process.suspend()
    try:
        yield
    finally:
        for process in paused:
            process.resume()


@contextmanager
def no_new_workers(store):
    """Holds every worker's slot, so that a server starts none."""
    with ExitStack() as slots:
        for slot in range(core_count()):
            slots.enter_context(store.database.lock(f"slot-{slot}").acquire(timeout=180))
        yield


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def status_of(url, **headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=10) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return None


@contextmanager
def dashboard(home, *options, start=None, port=None, **popen):
    """A running server. It gains `url`, and `log` for what it printed.

    In a test, it and its workers are copies (see forks.py), unless `start` gives a command that ends before the port.
    """
    process = Forked if "PYTEST_VERSION" in os.environ and not start else subprocess.Popen
    port = port or free_port()
    home.mkdir(parents=True, exist_ok=True)
    log = home.parent / f"server-{port}.log"
    with log.open("w") as file:
        popen = {"env": environment(home), "stdout": file, "stderr": file, **popen}
        server = process([*map(str, start or APP), str(port), *options], **popen)
    server.url, server.port, server.log = f"http://127.0.0.1:{port}", port, log
    try:
        eventually(lambda: server.poll() is not None or status_of(f"{server.url}/_stcore/health"))
        assert server.poll() is None, log.read_text()
        yield server
    finally:
        server.kill()
        server.wait()


def drain(store):
    """Do every queued job: by an open dashboard's workers, which have imported torch already, or else here."""
    if dashboard_is_open(store.database):
        eventually(lambda: not any(store.queue.counts()))
    else:
        do_jobs_here(store)


def do_jobs_here(store):
    from idsenv.worker.jobs import do_job

    while claim := store.queue.claim():
        do_job(store, claim)


def in_layout(layout, rows):
    """A synthetic stand-in with a known dataset's columns."""
    numbers = np.random.default_rng(rows).integers(9, size=(rows, len(layout.columns)))
    frame = pd.DataFrame(numbers, columns=layout.columns)
    frame[list(layout.words)] = "word"
    is_attack = np.arange(rows) % 2
    answers = (np.where(is_attack, "smurf.", "normal."), 21)
    if layout.has_flag:
        answers = (np.where(is_attack, "Backdoors", ""), is_attack)
    return frame.assign(**dict(zip(layout.columns[-2:], answers, strict=True)))


@contextmanager
def classroom(home, *options, **more):
    """A classroom server on loopback. It gains `code` and `teacher`, the teacher's link."""
    with dashboard(home, "--classroom", "--address", "127.0.0.1", *options, **more) as server:
        printed = eventually(lambda: re.search(r"Join code: (\S+)\nTeacher .*: (\S+)", server.log.read_text()))
        server.code, server.teacher = printed.groups()
        yield server
