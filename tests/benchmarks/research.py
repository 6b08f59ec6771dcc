"""Alerts, explanations, evasion and searches through each door. One measurement each, in seconds.

No setting or code was tuned on the two real tables.
"""

import io
import secrets
import struct
import sys
import time
from collections import defaultdict
from functools import partial

import numpy as np

import idsenv
from idsenv.config import preset
from idsenv.data.demo_capture import demo_capture
from idsenv.detector.neurons import neurons_of
from idsenv.store import Store
from idsenv.store.plan import Plan
from tests.benchmarks.measure import chromium_page, process, row, seconds, tenfold
from tests.browser.actions import button, upload
from tests.support import DATA, IDSENV, KDD_TEST, KDD_TRAIN, command, dashboard, eventually, kill_workers, saved
from tests.visitor import Visitor

SHORT = {"episodes": 10}  # so that a search is mostly not training
RANGE = {"learning_rate": ["0.0001..0.01"]}
TRIALS, SEEDS = 6, 2
EXPLAINED = 20_000  # records at most, since each takes about a millisecond


def research_features(folder):
    inputs = {
        "CIC-DDoS2019 sample": DATA / "wild" / "cicddos2019_sample.csv",
        "KDD Cup 99 sample": DATA / "wild" / "kddcup.data_10_percent.gz",
        "tenfold": tenfold(folder),
    }
    times, doors = defaultdict(dict), (_in_the_browser, _on_the_command_line, _in_python)
    for name, file in inputs.items():
        home = folder / "research" / name
        command(home, "import", file, "--name", "data")
        table = idsenv.load_dataset(file).train
        saved(table.sample(min(EXPLAINED, len(table)), random_state=0), home / "some.csv")
        for door in doors:
            for feature, action in door(file, home):
                times[feature][name, door] = f"{seconds(action):.1f}"
                print(name, door.__name__, feature, times[feature][name, door], file=sys.stderr, flush=True)
    row("browser / command line / Python", *inputs)
    for feature, own in times.items():
        row(feature, *(" / ".join(own.get((name, door), "-") for door in doors) for name in inputs))


def _in_the_browser(file, home):
    store = Store(home)
    workspace = store.workspace()
    dataset = workspace.datasets.get("data")
    with dashboard(home) as server, chromium_page() as page:

        def until(text, action):
            def act_and_wait():
                action()
                page.get_by_text(text).first.wait_for()

            return act_and_wait

        def until_idle(action):
            action()
            eventually(lambda: any(store.queue.counts()))
            eventually(lambda: not any(store.queue.counts()), 900)

        page.goto(f"{server.url}/Train?dataset={dataset.id}")
        page.wait_for_timeout(10_000)  # for the workers to warm up
        yield "training", until("See the results", button(page, "Train").click)
        page.get_by_role("link", name="See the results").click()
        page.get_by_text("Each class").first.wait_for()
        yield "one explanation", until("The verdict is", page.get_by_role("tab", name="Inside").click)
        yield "the neurons", page.get_by_text("Click a row to see its neuron").wait_for
        page.get_by_role("tab", name="Evasion").click()
        button(page, "Run the evasion test").wait_for()
        yield "evasion test", until("A hardened twin has", button(page, "Run the evasion test").click)
        yield "hardened training", partial(until_idle, lambda: workspace.runs.submit(dataset, preset(harden=10)))
        plan = Plan.of(preset(**SHORT), RANGE, SEEDS, trials=TRIALS)
        yield "search", partial(until_idle, lambda: workspace.studies.start(dataset, plan))
        page.goto(f"{server.url}/Detect")
        page.get_by_text("novelty guard is").wait_for()
        chooser = page.locator("input[type=file]").first
        yield "verdicts and alerts", until("Verdicts as CSV", partial(chooser.set_input_files, file))
    kill_workers(home)


def _on_the_command_line(file, home):
    run, model = partial(command, home), home / "model.zip"
    yield "training", partial(run, "train", "data", "--seed", 1)
    [latest] = Store(home).workspace().runs.all(1)
    run("export", latest.id, model)
    yield "one explanation", partial(run, "explain", model, file, "--row", 1000)
    yield "evasion test", partial(run, "evade", latest.id)
    yield "hardened training", partial(run, "train", "data", "--seed", 1, "--set", "harden=10")
    search = ["--grid", "learning_rate=0.0001..0.01", "--trials", TRIALS, "--seeds", SEEDS, "--set", "episodes=10"]
    yield "search", partial(run, "sweep", "data", *search)
    outputs = ["--out", home / "out.csv", "--alerts", home / "alerts.jsonl"]
    yield "verdicts and alerts", partial(run, "predict", model, file, *outputs)
    yield "reasons", partial(run, "predict", model, home / "some.csv", *outputs, "--reasons", 3)


def _in_python(file, home):
    dataset, models = idsenv.load_dataset(file), []
    split = idsenv.make_split(dataset)
    yield "training", lambda: models.append(idsenv.train(preset(), split))
    detector = models[0].detector
    yield "one explanation", partial(idsenv.explain, detector, file, 1000)
    yield "the neurons", partial(neurons_of, detector, split.validation)
    yield "evasion test", partial(idsenv.evade, models[0], split)
    yield "hardened training", partial(idsenv.train, preset(harden=10), split)
    yield "search", partial(idsenv.run_study, dataset, RANGE, SEEDS, preset(**SHORT), trials=TRIALS)
    yield "verdicts and alerts", partial(idsenv.predict_files, detector, file, io.BytesIO(), on_alert=repr)
    yield "reasons", partial(idsenv.predict_files, detector, home / "some.csv", io.BytesIO(), reasons=3)


def flow_features(folder):
    """Adding a dataset with common columns. The larger inputs are synthetic."""
    log = DATA / "wild" / "iot23_conn.log.labeled"
    inputs = {"IoT-23 log": log, "that log ten times over": _log_repeated(log, folder / "conn.log", 10)}
    inputs |= {f"{count:,} one-packet flows": _tiny_flows(folder / f"{count}.pcap", count) for count in (10**5, 10**6)}
    row("input", "browser", "command line", "Python")
    for name, file in inputs.items():
        home, is_capture = folder / "flow" / name, file.suffix == ".pcap"
        words = ["flows", file, "--out", folder / "flows.csv"] if is_capture else ["import", file, "--common-columns"]
        row(
            name,
            _added_in_the_browser(home / "browser", file),
            seconds(partial(command, home / "terminal", *words)),
            seconds(partial(idsenv.load_dataset, file, common_columns=True)),
        )


def _added_in_the_browser(home, file):
    with dashboard(home) as server, chromium_page() as page:
        page.goto(f"{server.url}/Data?add=true")
        upload(page, file)
        page.get_by_text("Common columns", exact=True).click()
        page.wait_for_timeout(5000)
        start = time.perf_counter()
        button(page, "Add dataset").click()
        page.get_by_text("Added '").first.wait_for()
        elapsed = time.perf_counter() - start
    kill_workers(home)
    return elapsed


def _log_repeated(log, path, times):
    lines = log.read_bytes().splitlines()
    header = [line for line in lines if line.startswith(b"#") and not line.startswith(b"#close")]
    path.write_bytes(b"\n".join(header + [line for line in lines if not line.startswith(b"#")] * times))
    return path


def _tiny_flows(path, count):
    """The demo capture's first packet, from a new address every millisecond."""
    content = demo_capture()
    packets = np.tile(np.frombuffer(content[24:80], "<u4"), (count, 1))
    numbers = np.arange(count, dtype="<u4")
    packets[:, 0] += numbers // 1000
    packets[:, 1] = numbers % 1000 * 1000
    [private_network] = struct.unpack("!I", bytes([10, 0, 0, 0]))
    packets[:, 7] = (private_network + numbers).byteswap()
    path.write_bytes(content[:24] + packets.tobytes())
    return path


def many_runs(folder):
    """Copies of one run on NSL-KDD."""
    home = folder / "many"
    command(home, "train", KDD_TRAIN, "--test", KDD_TEST, "--set", "episodes=2")
    store = Store(home)
    [run] = store.workspace().runs.all()
    row("runs", "Results", "idsenv runs", "open_run, by name")
    for count in (200, 2_000, 20_000):
        with store.database.transaction():
            for number in range(len(store.workspace().runs.listing()), count):
                copy = run.model_copy(update={"id": secrets.token_hex(4), "name": f"copy {number}"})
                query = "INSERT INTO runs (id, workspace, document) VALUES (?, ?, ?)"
                store.database.rows(query, copy.id, copy.workspace, copy.model_dump_json())
        with dashboard(home) as server, Visitor(server) as visitor:
            time.sleep(10)  # for the workers to warm up
            visitor.open("Results", f"run={run.id}")
            page = visitor.open("Results", f"run={run.id}")
        kill_workers(home)
        by_name = f"import idsenv; idsenv.open_run({run.name!r})"
        listed, opened = (
            process(*words, IDSENV_HOME=str(home))[0] for words in ([*IDSENV, "runs"], [sys.executable, "-c", by_name])
        )
        row(count, page, listed, opened)
