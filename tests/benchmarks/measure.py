"""Timing, memory and inputs for the benchmarks."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from statistics import mean, median, stdev

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from tests.support import CHROMIUM, CHROMIUM_FLAGS, KDD_TRAIN

# A child starts with its parent's peak memory, so a small go-between does the measuring.
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def spread(values, places=3):
    return f"{mean(values):.{places}f} ± {stdev(values):.{places}f}"


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def side_by_side(*actions, repeats=3):
    """The median of each action's results, taking turns so that a busy moment hits all alike."""
    rounds = [[action() for action in actions] for _ in range(repeats)]
    return [
        np.median(results, axis=0) if np.ndim(results[0]) else median(results) for results in zip(*rounds, strict=True)
    ]


def process(*command, **environment):
    """A whole process's seconds and peak megabytes."""
    done = subprocess.run(
        [sys.executable, "-c", _METER, *map(str, command)], capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    elapsed, peak = map(float, done.stdout.split())
    return elapsed, peak / (1e6 if sys.platform == "darwin" else 1e3)


@contextmanager
def chromium_page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(300_000)
        yield page


def read_csv(path):
    return process(sys.executable, "-c", f"import pandas; pandas.read_csv({str(path)!r}, header=None)")


def tenfold(folder):
    """Synthetic: ten copies of KDDTrain+, with durations and byte counts jittered so that the records differ."""
    path = folder / "tenfold.csv"
    if not path.exists():
        original, rng = pd.read_csv(KDD_TRAIN, header=None, dtype="str"), np.random.default_rng(0)
        for _ in range(10):
            copy = original.copy()
            for column in (0, 4, 5):
                jitter = rng.uniform(0.9, 1.1, len(copy))
                copy[column] = (copy[column].astype(int) * jitter).astype(int) + rng.integers(3, size=len(copy))
            copy.to_csv(path, mode="a", header=False, index=False)
    return path
