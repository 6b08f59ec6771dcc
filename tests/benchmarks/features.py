"""Each feature through each door, on a small, a usual and a large input. Medians of three, in seconds."""

import io
import itertools
import shutil
import sys
import time
from collections import defaultdict
from functools import partial
from statistics import median

from idsenv.agent import Review, defend, train
from idsenv.config import PUBLISHED_RATIOS, preset
from idsenv.data import demo_dataset, load_dataset, make_split, summarise
from idsenv.data.demo_capture import demo_capture
from idsenv.detector import predict_file
from idsenv.store import Store
from idsenv.store.plan import Plan
from idsenv.ui.frame import PAGES
from tests.benchmarks.measure import chromium_page, process, row, seconds, tenfold
from tests.browser.actions import button, downloaded, press, upload
from tests.support import DATA, IDSENV, KDD_TRAIN, command, dashboard, eventually, kill_workers, saved
from tests.visitor import Visitor

# The study is short, so that what is measured is mostly not training.
STUDY = {"episodes": 10}
RATIOS = {"hidden_ratio": PUBLISHED_RATIOS}


def in_python(file, _home, record):
    start = time.perf_counter()
    summarise(dataset := load_dataset(file))
    record("import", time.perf_counter() - start)
    models = []
    record("training", seconds(lambda: models.append(train(preset(), make_split(dataset)))))
    split, plan = make_split(dataset), Plan.of(preset(**STUDY), RATIOS, 1)
    record("study", seconds(lambda: [train(variant.config, split) for variant in plan.variants]))
    record("export", seconds(models[0].to_bytes))
    record("scoring", seconds(lambda: predict_file(models[0].detector, file, io.BytesIO())))
    record("start", process(sys.executable, "-c", "import idsenv.agent")[0])


def on_the_command_line(file, home, record):
    def timed(feature, *arguments):
        start = time.perf_counter()
        value = command(home, *arguments)
        record(feature, time.perf_counter() - start)
        return value

    record("start", process(*IDSENV, "--help")[0])
    timed("import", "import", file, "--name", "data")
    run = timed("training", "train", "data")
    timed(
        "study",
        "sweep",
        "data",
        "--grid",
        f"hidden_ratio={','.join(PUBLISHED_RATIOS)}",
        "--seeds",
        1,
        "--set",
        "episodes=10",
    )
    timed("page Results", "runs")
    timed("export", "export", run["id"], home / "model.zip")
    timed("scoring", "predict", home / "model.zip", file, "--out", home / "out.csv")


def in_the_browser(file, home, record):
    with chromium_page() as page:

        def timed(feature, action, text):
            record(feature, seconds(lambda: (action(), page.get_by_text(text).first.wait_for())))

        start = time.perf_counter()
        with dashboard(home) as server, Visitor(server) as visitor:
            page.goto(server.url)
            button(page, "Train on the demo data").wait_for()
            record("start", time.perf_counter() - start)
            page.goto(f"{server.url}/Data?add=true")
            upload(page, file)
            timed("import", button(page, "Add dataset").click, "Label: label. Normal: Normal. Test: random")
            press(page, "Train on it")
            timed("training", button(page, "Train").click, "See the results")
            page.get_by_role("link", name="See the results").click()
            press(page, "Download")
            record("export", seconds(lambda: downloaded(page, button(page, "Model bundle"))))
            page.goto(f"{server.url}/Detect")
            page.get_by_text("novelty guard is").wait_for()
            timed("scoring", lambda: page.locator("input[type=file]").first.set_input_files(file), "Verdicts as CSV")

            workspace = Store(home).workspace()
            dataset, start = workspace.datasets.all()[0], time.perf_counter()
            workspace.studies.start(dataset, Plan.of(preset(**STUDY), RATIOS, 1))
            page.goto(f"{server.url}/Compare")
            eventually(
                lambda: (
                    page.get_by_text("What is the best choice").count()
                    and not page.get_by_text("runs finished").count()
                ),
                300,
            )
            record("study", time.perf_counter() - start)
            for name in (name for name in PAGES if name != "Class"):
                visitor.open("" if name == "Home" else name)
                record(f"page {name}", visitor.open("" if name == "Home" else name))
            workspace.runs.submit(dataset, preset(episodes=9999))
            eventually(lambda: workspace.runs.curves(workspace.runs.all(1)[0])["episode"])
            visitor.open("Train")
            record("live refresh", median(visitor.refresh() for _ in range(9)))
    kill_workers(home)


def features(folder):
    inputs = {
        "demo": saved(demo_dataset().train, folder / "flows.csv"),
        "KDDTrain+": KDD_TRAIN,
        "tenfold": tenfold(folder),
    }
    ways, times = (in_the_browser, on_the_command_line, in_python), defaultdict(list)
    for _, name, way in itertools.product(range(3), inputs, ways):
        home = folder / "features" / "home"
        shutil.rmtree(home, ignore_errors=True)
        way(inputs[name], home, lambda feature, value, key=(name, way): times[feature, *key].append(value))
    row("browser / command line / Python", *inputs)
    for feature in dict.fromkeys(key[0] for key in list(times)):
        cells = (
            [f"{median(own):.2g}" if (own := times[feature, name, way]) else "-" for way in ways] for name in inputs
        )
        row(feature, *map(" / ".join, cells))


def more_features(folder):
    """A defender, a round of review and a capture. One measurement each."""
    small, large = folder / "small.pcap", DATA / "captures" / "cicddos2019_synflood.pcap"
    small.write_bytes(demo_capture())
    inputs = {"small": (saved(demo_dataset().train, folder / "flows.csv"), small), "large": (KDD_TRAIN, large)}
    row("browser / command line / Python", "defend", "review: pick", "review: learn", "read a capture")
    for name, (table, capture) in inputs.items():
        home, ask = folder / name / "home", folder / name / "ask.csv"
        run = command(home, "train", table, "--preset", "quick")["id"]
        split = make_split(dataset := load_dataset(table))
        model = train(preset("quick"), split)
        review = Review(model, split, dataset)
        python = [
            partial(defend, model, split),
            review.ask,
            partial(review.learn, {1: "Normal"}),
            partial(load_dataset, capture),
        ]
        (folder / "answers.csv").write_text("row,answer\n1,Normal\n")
        words = [
            ["defend", run],
            ["review", run, table, "--out", ask],
            ["review", run, table, "--answers", folder / "answers.csv"],
            ["import", capture, "--class-per-file"],
        ]
        times = [
            _more_in_the_browser(home, run, table, capture),
            [seconds(partial(command, home, *one)) for one in words],
            list(map(seconds, python)),
        ]
        row(name, *(" / ".join(f"{value:.2g}" for value in values) for values in zip(*times, strict=True)))


def _more_in_the_browser(home, run, table, capture):
    with dashboard(home) as server, chromium_page() as page:

        def timed(label, text):
            target = button(page, label)
            target.wait_for()
            page.wait_for_timeout(1500)
            return seconds(lambda: (target.click(), page.get_by_text(text).first.wait_for()))

        page.goto(f"{server.url}/Defend?detector={run}")
        page.wait_for_timeout(4000)  # for the worker to warm up
        times = [timed("Train a defender", "Blank: no host was there")]
        page.goto(f"{server.url}/Detect?run={run}&labels=few")
        page.get_by_text("novelty guard is").wait_for()
        upload(page, table)
        times.append(timed("Review 25 records", "0 of 25 answered"))
        press(page, "Confirm")
        times.append(timed("Learn from these answers", "changed its verdict"))
        page.goto(f"{server.url}/Data?add=true")
        upload(page, capture)
        times.append(timed("Add dataset", "Added '"))
    kill_workers(home)
    return times
