"""How quickly the dashboard answers: alone, while training, and with a class."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import urlencode

import numpy as np
import psutil

from idsenv.config import preset
from idsenv.data import load_dataset
from idsenv.store import Store
from idsenv.store.plan import Plan
from idsenv.store.pool import core_count
from tests import support
from tests.benchmarks.measure import chromium_page, process, row, side_by_side
from tests.browser.actions import button, settle
from tests.support import ENDLESS, KDD_TEST, KDD_TRAIN, dashboard, eventually, kill_workers, workers
from tests.visitor import Visitor

HAS_A_POINT = """run => {
    const plot = document.querySelector('[data-chart=reward] .js-plotly-plot');
    return plot?.data?.[0].x.length > 1 && !plot.layout.uirevision.includes(run);
}"""


def idle(workspace):
    eventually(lambda: not workspace.runs.active(), 600)


def first_point(_):
    store = Store()
    workspace = store.workspace()
    datasets = [workspace.datasets.get("demo"), workspace.datasets.add(load_dataset(KDD_TRAIN, KDD_TEST))]
    with dashboard(store.database.home) as server, chromium_page() as page:

        def press_train(dataset):
            # A new split each time, so that the worker cannot reuse the last one.
            last = workspace.runs.all(1)
            page.goto(f"{server.url}/Train?dataset={dataset.id}&split_seed={len(workspace.runs.listing())}")
            button(page, "Train").wait_for()
            page.wait_for_timeout(3000)
            start = time.perf_counter()
            button(page, "Train").click()
            page.wait_for_function(HAS_A_POINT, arg=last[0].id if last else "none")
            elapsed = time.perf_counter() - start
            idle(workspace)
            return elapsed

        *ours, (importing, _) = side_by_side(
            *(partial(press_train, dataset) for dataset in datasets),
            partial(process, sys.executable, "-c", "import stable_baselines3"),
            repeats=5,
        )
    row("data", "press to first point, s", "import stable_baselines3, s", "ratio")
    for dataset, elapsed in zip(datasets, ours, strict=True):
        row(dataset.name, elapsed, importing, elapsed / importing)


def watched(_):
    store = Store()
    workspace = store.workspace()
    dataset = workspace.datasets.add(load_dataset(KDD_TRAIN, KDD_TEST))
    with dashboard(store.database.home) as server, chromium_page() as page:

        def train(is_watched):
            page.goto(f"{server.url}/Train?dataset={dataset.id}&episodes=240" if is_watched else "about:blank")
            if is_watched:
                settle(page)
                page.wait_for_timeout(1500)
                button(page, "Train").click()
            else:
                workspace.runs.submit(dataset, preset(episodes=240))
            time.sleep(8)
            idle(workspace)
            return workspace.runs.all(1)[0].training.train_seconds

        alone, seen = side_by_side(partial(train, False), partial(train, True))
    row("unwatched, s", "watched, s", "ratio")
    row(alone, seen, seen / alone)


def refresh(_):
    from idsenv.worker.jobs import do_job

    store = Store()
    workspace, claims = store.workspace(), []
    for count in (100, 10_000):
        # Real curves, copied onto a run that is held open for as long as it is measured.
        episodes, config = [], preset(episodes=count, steps_per_episode=1)
        for is_held in (False, True):
            claim = store.queue.claim(workspace.runs.submit(workspace.datasets.get("demo"), config).id)
            if not is_held:
                do_job(store, done := claim, episodes.append)
        claim.record_split(workspace.datasets.split(done.run).facts)
        for episode in episodes:
            claim.record(episode)
        claims.append(claim)
    with dashboard(store.database.home) as server, Visitor(server) as short, Visitor(server) as long:
        for visitor, claim in zip((short, long), claims, strict=True):
            visitor.open("Train", f"run={claim.run.id}")
        time.sleep(4)
        few, many = side_by_side(short.refresh, long.refresh, repeats=101)
    row("refresh at 100 episodes, ms", "at 10,000", "ratio")
    row(1000 * few, 1000 * many, many / few)


def decision_map(_):
    """What the map adds to training through the store, and to a live refresh."""
    from idsenv.agent import train

    store = Store()
    workspace = store.workspace()
    demo, claims = workspace.datasets.get("demo"), {}

    def trained(config, has_map):
        claim = claims[has_map] = store.queue.claim(workspace.runs.submit(demo, config).id)  # it stays open
        split = workspace.datasets.split(claim.run)
        claim.record_split(split.facts)
        report = train(config, split, claim.record, observer=claim if has_map else None).report
        claim.record_untrained(report.untrained)
        return report.train_seconds

    row("what", "without the map", "with it", "ratio")
    without, with_map = side_by_side(*(partial(trained, preset(), has_map) for has_map in (False, True)), repeats=5)
    row("training the demo, s", without, with_map, with_map / without)
    with dashboard(store.database.home) as server, Visitor(server) as first, Visitor(server) as second:
        for visitor, claim in zip((first, second), claims.values(), strict=True):
            visitor.open("Train", f"run={claim.run.id}")
        time.sleep(4)
        without, with_map = side_by_side(first.refresh, second.refresh, repeats=151)
    row("a live refresh, ms", 1000 * without, 1000 * with_map, with_map / without)


def compare(_):
    store = Store()
    workspace, config = store.workspace(), preset(steps_per_episode=1)
    grids = ({"hidden": [4, 8, 16, 32, 64]}, 1), ({"hidden": [4, 8, 16, 32, 64], "gamma": np.arange(8) / 10}, 5)
    studies = [workspace.studies.start(workspace.datasets.get("demo"), Plan.of(config, *grid)) for grid in grids]
    with dashboard(store.database.home) as server, Visitor(server) as visitor, chromium_page() as page:

        def in_browser(study):
            start = time.perf_counter()
            page.goto(f"{server.url}/Compare?study={study.id}")
            page.locator("[data-chart=score] .point").first.wait_for()
            return time.perf_counter() - start

        idle(workspace)
        row("", "5 runs, s", "200 runs, s", "ratio")
        for door, act in (
            ("server", lambda study: visitor.open("Compare", f"study={study.id}")),
            ("browser", in_browser),
        ):
            few, many = side_by_side(*(partial(act, study) for study in studies), repeats=9)
            row(door, few, many, many / few)


def student(server, name, delay):
    """Starts a demo run in slow motion, as Home does, and watches it. Gives each response's seconds, and all it got."""
    time.sleep(delay)
    with Visitor(server, name) as visitor:
        visitor.open("Train", urlencode(preset("gradual").differences(preset()) | {"slow": "true"}))
        visitor.press("Train")
        responses = []
        while visitor.timer:
            time.sleep(1)
            responses.append(visitor.refresh())
        return responses, bytes(visitor.received)


def page_loads(server, until):
    """Someone who keeps opening the Train page."""
    with Visitor(server, "visitor") as visitor:
        visitor.open("Train")
        loads = []
        while not until():
            time.sleep(0.4)
            loads.append(visitor.open("Train"))
        return loads


def classroom(folder):
    trials = [one_class(Store(folder / f"class-{number}" / "home")) for number in range(3)]
    row(
        "finished",
        "others' runs seen",
        "server MB",
        "with workers",
        "p95 page alone, ms",
        "in class",
        "ratio",
        "p95 refresh",
    )
    for figures in [*trials, np.median(trials, axis=0).tolist()]:
        row(*figures)


def one_class(store):
    home, host = store.database.home, store.workspace()
    with support.classroom(home) as server, ThreadPoolExecutor(32) as pool:
        busy = [host.runs.submit(host.datasets.get("demo"), ENDLESS) for _ in range(core_count())]
        eventually(lambda: all(host.runs.curves(run)["episode"] for run in busy))
        end = time.monotonic() + 15
        lone_loads = page_loads(server, lambda: time.monotonic() > end)
        for run in busy:
            host.runs.stop(run)

        students = [pool.submit(student, server, f"S{number}", number) for number in range(30)]
        loads = pool.submit(page_loads, server, lambda: all(own.done() for own in students))
        server_peak = total_peak = 0
        while not loads.done():
            own = psutil.Process(server.pid).memory_info().rss
            server_peak, total_peak = (
                max(server_peak, own),
                max(total_peak, own + sum(w.memory_info().rss for w in workers(home))),
            )
            time.sleep(0.5)
    kill_workers(home)
    runs = {store.workspace(run.workspace).name: run for run in store.workspace("teacher").runs.all()}
    seen = {f"S{number}": own.result()[1] for number, own in enumerate(students)}
    assert all(runs[name].id.encode() in received for name, received in seen.items())
    glimpses = sum(run.id.encode() in seen[name] for name in seen for owner, run in runs.items() if owner != name)
    lone, crowded, refreshes = (
        1000 * np.percentile(times, 95)
        for times in (lone_loads, loads.result(), [t for own in students for t in own.result()[0]])
    )
    finished = sum(run.status == "finished" for run in runs.values())
    return finished, glimpses, server_peak // 10**6, total_peak // 10**6, lone, crowded, crowded / lone, refreshes
