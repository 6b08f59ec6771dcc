import numpy as np
import pandas as pd
import pytest

from idsenv import Review, load_dataset
from idsenv.analysis.comparison import compare
from idsenv.data.identity import record_keys
from idsenv.detector.review_outcome import outcome_of
from tests.support import QUICK_FLAGS, drain, saved


@pytest.fixture
def traffic(demo, tmp_path):
    """The demo's own test records, some of them twice, so that answers fall on records that the run is tested on."""
    frame = pd.concat([demo.test, demo.test.iloc[:3000]], ignore_index=True)
    return frame, saved(frame.drop(columns="label"), tmp_path / "new.csv")


def answer(path, frame):
    asked = pd.read_csv(path)
    assert asked["answer"].isna().all()
    assert asked["seconds"].tolist() == frame["seconds"][asked["row"] - 1].tolist()
    asked.assign(answer=frame["label"][asked["row"] - 1].str.lower().to_numpy()).to_csv(path, index=False, sep=";")
    return set(asked["row"])


def test_rounds_through_a_csv(cli, traffic, tmp_path, store, workspace):
    (frame, file), ask = traffic, tmp_path / "ask.csv"
    first = cli("train", "demo", *QUICK_FLAGS, "--set", "episodes=15")
    assert cli("review", first["id"], file, "--count", 25, "--out", ask)["rows"] == 25
    rows = answer(ask, frame)
    assert "will not overwrite" in cli("review", first["id"], file, "--out", ask, fails=True)
    assert "another file" in cli(
        "review", first["id"], saved(frame[:9000], tmp_path / "b.csv"), "--answers", ask, fails=True
    )
    second = cli("review", first["id"], file, "--answers", ask)
    assert (second["parent"], second["protocol"], second["classes"][-1]) == (first["id"], "reviewed", "dns tunnel")
    assert second["validation"]["accuracy"] > first["validation"]["accuracy"] - 0.02

    cli("review", second["id"], file, "--out", ask)
    rows |= answer(ask, frame)
    third = cli("review", second["id"], file, "--answers", ask)
    assert len(rows) == 50 and "after 50 labels" in third["protocol_text"]
    assert third["records"]["test"] == first["records"]["test"] - 50
    assert len(compare([workspace.runs.get(run["id"]) for run in (first, second, third)])) == 3

    cli("export", third["id"], tmp_path / "model.zip")
    scored = cli("predict", tmp_path / "model.zip", saved(frame, tmp_path / "b.csv"), "--out", tmp_path / "out.csv")
    copies = len(frame.merge(frame.iloc[[row - 1 for row in rows]]))
    assert (np.sum(scored["test"]["confusion"]), scored["labels_used"]) == (len(frame) - copies, 50)

    run = workspace.runs.get(third["id"])
    later = [
        workspace.linked.keep_learning(run, {"episodes": 1}),
        workspace.linked.apply_rule(run, {"alarm_threshold": 1}),
    ]
    again = workspace.linked.repeat(run)
    drain(store)
    assert [workspace.runs.get(one.id).records["test"] for one in later] == [run.records["test"]] * 2
    assert workspace.runs.get(again.id).test == run.test
    split = workspace.datasets.split(run)
    trained, tested = (record_keys(part.frame, split.features, part.rows) for part in (split.train, split.test))
    assert not np.isin(tested, trained).any()


def test_answers_are_saved_and_can_be_changed_later(store, workspace, traffic, cli):
    run = workspace.runs.get(cli("train", "demo", *QUICK_FLAGS)["id"])
    stored, reviews = workspace.reviews.keep_traffic(run, traffic[1]), workspace.reviews
    reviews.ask(run, stored)
    (first, _), (second, _), *_ = reviews.questions(run, stored)
    reviews.answer(run, stored, first.row, " FLOOD ")
    reviews.ask(run, stored)
    assert [given for _, given in reviews.questions(run, stored)] == ["Flood", *[None] * 24]
    learning = reviews.learn(run, stored, {first.row: "Wrom", second.row: ""})
    drain(store)
    reviews.ask(run := workspace.runs.get(learning.id), stored)
    assert [given for _, given in reviews.questions(run, stored)][25:] == ["Wrom", ""]
    mended = reviews.learn(run, stored, {first.row: "Worm"})
    drain(store)
    assert workspace.runs.model(workspace.runs.get(mended.id)).detector.verdicts(traffic[0].iloc[[first.row]]) == [6]


def test_the_experiment_shows_what_answers_are_worth(demo, demo_model, demo_split):
    curve = Review(demo_model, demo_split, load_dataset(demo.test)).experiment(50).set_index(["picked", "answers"])
    assert curve.loc["chosen", 0].equals(curve.loc["random", 0])
    assert curve["macro_f1"]["chosen", 50] > curve["macro_f1"]["chosen", 0] + 0.05


def test_a_round_is_scored_before_and_after_on_what_was_not_answered(demo, demo_model, demo_split):
    traffic = load_dataset(demo.test)
    attacks = np.flatnonzero(demo.test["label"] == "Flood")[:40]
    misled = Review(demo_model, demo_split, traffic).learn(dict.fromkeys((attacks + 1).tolist(), "Normal"))
    moves, (before, after) = outcome_of(demo_model.detector, misled.detector, traffic)
    assert moves.sum() == len(demo.test)
    assert np.sum(before.confusion) == np.sum(after.confusion) == len(demo.test) - 40
    assert after.alarm.recall < before.alarm.recall
    assert "Recall on validation records fell: Flood from" in misled.report.notes[-1]
    assert not outcome_of(demo_model.detector, misled.detector, load_dataset(demo.test.drop(columns="label"))).scores
