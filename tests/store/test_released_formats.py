"""Stores and bundles of every released format open whole.

`python -m tests.store.test_released_formats` adds the present format's fixture, of synthetic flows. Once released, a
fixture is never made again.
"""

import hashlib
import io
import json
import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from stable_baselines3 import DQN

from idsenv.analysis.comparison import compare
from idsenv.data import load_dataset, make_split
from idsenv.detector import load_model, predict_file
from idsenv.kinds import Continue, Evade, RecordTrace, Rule
from idsenv.store import Store
from idsenv.store.plan import Plan
from idsenv.store.schema import FORMAT
from tests.support import QUICK, ROOT, drain, flows, saved

FIXTURES = ROOT / "tests" / "fixtures"
UNDOCUMENTED_AND_GONE = {"may_hold_out_common_flows", "ignores_balance"}


def assert_holds(now, then):
    """Later versions may add keys, and may change none."""
    if isinstance(then, dict):
        for key in then.keys() - UNDOCUMENTED_AND_GONE:
            assert_holds(now[key], then[key])
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


def as_its_baselines_were_trained(recorded):
    """Format 1 gave a baseline its study's `class_balance`, although it was fitted without any."""
    for entry in recorded.values():
        for holder in entry[:1] if isinstance(entry, list) else entry["plan"]["variants"]:
            if holder["method"] != "dqn":
                holder["config"]["class_balance"] = "none"


def contents(store):
    found = {}
    for workspace in map(store.workspace, ["local", *(student.id for student in store.classroom.students())]):
        for run in workspace.runs.all():
            trace = workspace.runs.trace(run)
            found[run.id] = [run.as_json(), workspace.runs.curves(run), trace and trace.decisions[-1].model_dump()]
        found |= {study.id: study.model_dump(mode="json") for study in workspace.studies.all()}
    return found


def test_the_present_format_has_a_fixture():
    assert (FIXTURES / f"format-{FORMAT}" / "store.zip").exists()


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("format-*")), ids=lambda path: path.name)
def test_it_opens_whole_and_keeps_working(fixture, home):
    shutil.unpack_archive(fixture / "store.zip", home)
    store = Store(home)
    workspace = store.workspace()
    then = json.loads((fixture / "contents.json").read_text())
    if fixture.name == "format-1":
        as_its_baselines_were_trained(then)
    assert_holds(contents(store), then)
    for run in (run for run in workspace.runs.all() if run.has_model):
        assert workspace.runs.model(run).detector.score(workspace.datasets.split(run).test) == run.result.test

    more = workspace.linked.start(Continue(), workspace.runs.singles()[0], {"episodes": 1})
    drain(store)
    assert workspace.runs.get(more.id).status == "finished"

    model = load_model(fixture / "bundle.zip")
    prediction = predict_file(model.detector, fixture / "traffic.csv", io.BytesIO())
    assert (prediction.test, prediction.agent_test) == (model.report.test, model.report.agent_test)


def opened(name, home):
    shutil.unpack_archive(FIXTURES / name / "store.zip", home)
    store = Store(home)
    return store, store.workspace()


def test_every_kind_of_format_2_keeps_its_records_and_can_go_on(home, cli):
    """idsenv 0.2.0 made this store. It has floods, a 12-hour clock, and chains of runs from which some were deleted."""
    name = "every-kind-of-format-2"
    store, workspace = opened(name, home)
    then, splits = (json.loads((FIXTURES / name / file).read_text()) for file in ("contents.json", "splits.json"))
    for described, *_ in then.values():
        if described["kind"] == "rule" and described["answered"]:  # which had counted its records wrongly
            described["records"] = then[described["weights_of"]][0]["records"]
        if described["kind"] in ("defend", "experiment"):  # which has no model that these describe
            del described["kept_features"]
    assert_holds({run.id: [run.as_json()] for run in workspace.runs.all()}, then)
    for run in workspace.runs.all():
        split = workspace.datasets.split(run)
        for part in ("train", "validation", "test"):
            rows = np.unique(getattr(split, part).rows_in_files()).astype("<i8")
            assert hashlib.sha256(rows.tobytes()).hexdigest()[:16] == splits[run.id][part], (run.name, part)
        assert split.classes == splits[run.id]["classes"]
        assert "References" in cli("print", run.id, "methods")["text"]
        if run.has_model:
            assert workspace.runs.model(run).detector.score(split.test) == run.result.test
            further = workspace.linked.start(Continue(), run, {"episodes": 1, "steps_per_episode": 2})
            drain(store)
            assert workspace.runs.get(further.id).status == "finished"
        elif run.job.model_file:
            again = workspace.linked.repeat(run)
            drain(store)
            assert workspace.runs.get(again.id).status == "finished"


def test_a_model_with_ramps_keeps_its_q_values_and_its_description(home, tmp_path, cli):
    """idsenv 0.2.0 trained it, and wrote its Q-values, also for values that are missing or out of range."""
    _, workspace = opened("ramps-of-format-2", home)
    [run], then = workspace.runs.all(), pd.read_csv(FIXTURES / "ramps-of-format-2" / "q_values.csv")
    then["proto"] = then["proto"].astype("category")
    detector = workspace.runs.model(run).detector
    assert detector.measure(then).q == pytest.approx(then.filter(like="q_").to_numpy(), abs=1e-4)
    assert detector.score(workspace.datasets.split(run).test) == run.result.test
    ruled = cli("rule", run.id, "--set", "alarm_threshold=0.5")
    further = cli("continue", ruled["id"], "--set", "episodes=1")
    assert all("bins were quantiles" in cli("print", one, "methods")["text"] for one in (run.id, further["id"]))

    cli("export", ruled["id"], tmp_path / "model.zip")
    stock = DQN.load(io.BytesIO(zipfile.ZipFile(tmp_path / "model.zip").read("dqn.zip")))
    actions, _ = stock.predict(detector.encoder.transform(then), deterministic=True)
    assert (actions == then.filter(like="q_").to_numpy().argmax(axis=1)).all()


def test_an_old_run_is_not_paired_with_its_new_twin_but_an_old_study_stays_one(home):
    store, workspace = opened("format-2", home)
    old, [study] = workspace.runs.singles()[-1], workspace.studies.all()
    new = workspace.linked.repeat(old)
    workspace.studies.resume(study, repeats=2)
    drain(store)
    earlier, later = compare([old, workspace.runs.get(new.id)])
    assert "held out as in idsenv 0.2.0" in earlier.title and "held out as" not in later.title
    [whole] = compare(workspace.runs.of_study(study.id))
    assert whole.shared_repeats == 2


@pytest.mark.parametrize(("rules", "untested", "trained"), [("today", 400, 400), ("0.2.0", 0, 0), ("0.1.0", 0, 0)])
def test_a_run_keeps_the_rules_that_its_split_was_cut_by(rules, untested, trained):
    frame = flows(300)
    dataset = load_dataset(frame.loc[[*frame.index, *[frame.index[frame.label == "flood"][0]] * 400]])
    config = QUICK.changed({"test_on": "k-fold"})
    splits = [
        make_split(dataset.with_choices(held_out_as=rules), config.changed({"split_seed": fold})) for fold in range(5)
    ]
    assert min((split.train.rows >= 300).sum() for split in splits) == trained
    assert ("very common" in splits[0].protocol.text) == bool(untested)


def test_a_guard_that_can_hold_records_is_refitted_for_its_download(home, tmp_path, cli):
    _, workspace = opened("format-1", home)
    run = workspace.runs.singles()[-1]
    cli("export", run.id, tmp_path / "model.zip")
    shared, split = load_model(tmp_path / "model.zip"), workspace.datasets.split(run)

    def nearest_record(guard):
        return guard.novelty(guard.encoder.transform(split.train.frame, split.train.rows)).min()

    assert nearest_record(workspace.runs.model(run).detector.guard) < 0.002 < nearest_record(shared.detector.guard)
    assert shared.detector.score(split.test) == shared.report.test
    assert shared.report.agent_test == run.result.on("test").get("agent")
    assert len(workspace.runs.model_file(run)) == pytest.approx((tmp_path / "model.zip").stat().st_size, abs=50)


def make_fixture(folder, home):
    folder.mkdir(parents=True)
    store = Store(home)
    workspace, config = store.workspace(), QUICK.changed({"novelty_budget": 0.05})
    train = flows(1500).assign(id=range(1500))
    train.loc[::50, "seconds"] = None
    dataset = workspace.datasets.add(load_dataset(train, saved(flows(90, seed=1), folder / "traffic.csv")), "lab")
    first = workspace.runs.submit(dataset, config)
    workspace.runs.submit(dataset, QUICK, job=RecordTrace())
    workspace.studies.start(dataset, Plan.of(QUICK, {"gamma": [0.5]}, 1, ["naive-bayes"]))
    store.classroom.open()
    student = store.workspace(store.classroom.person(store.classroom.join("Student 1")).id)
    student.runs.stop(student.runs.submit(student.datasets.add(load_dataset(flows(60))), QUICK))
    drain(store)
    first = workspace.runs.get(first.id)
    workspace.linked.start(Rule(), first, {"alarm_threshold": 0.5})
    workspace.linked.start(Evade(), first, {"attacker_controls": "seconds; bytes"})
    added = workspace.datasets.add(load_dataset(flows(60, seed=2, classes=("normal", "worm"))))
    workspace.linked.start(Continue.with_traffic(added), first, {"episodes": 2})
    drain(store)
    (folder / "bundle.zip").write_bytes(workspace.runs.model_file(first))
    (folder / "contents.json").write_text(json.dumps(contents(store)))
    store.database.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    passing = shutil.ignore_patterns("reserve", "locks", "store.db-*")
    shutil.make_archive(folder / "store", "zip", shutil.copytree(home, home.with_name("copy"), ignore=passing))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make_fixture(FIXTURES / f"format-{FORMAT}", Path(scratch, "home"))
