"""A score shows what the model will do: very common records, samples, clocks and kept features."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from idsenv import UserError, load_dataset, make_split, predict_file, preset, train
from idsenv.analysis.comparison import compare
from idsenv.analysis.methods import methods
from idsenv.analysis.verdict import findings
from idsenv.data import Encoder
from idsenv.data.times import seconds_of
from idsenv.data.training_set import training_set
from idsenv.detector.guard import fit_guard
from idsenv.results.score_tables import class_table
from idsenv.store.plan import Plan
from tests.support import QUICK, drain, flows, saved

BRIEF = preset("quick", episodes=5, steps_per_episode=30, batch_size=200)


def with_copies(frame, label, copies):
    """Two flows of one class, far from all others, each repeated."""
    far = pd.DataFrame({"seconds": [900, 0.0001], "bytes": [7, 9e6], "port": 9, "proto": "gre", "label": label})
    return pd.concat([frame, far.loc[far.index.repeat(copies)]], ignore_index=True)


@pytest.mark.parametrize("test_on", ["random", "k-fold"])
@pytest.mark.parametrize("label", ["normal", "flood", "worm"])
def test_a_very_common_record_of_any_class_stays_in_training(label, test_on):
    dataset = load_dataset(with_copies(flows(300), label, 400))
    for seed in range(10):
        split = make_split(dataset, preset(test_on=test_on, split_seed=seed))
        assert (split.train.rows >= 300).sum() == 800
    assert "800 rows of very common records stay in training" in split.protocol.text
    assert f"(800 of {label})" in split.notes[0].replace("Normal", "normal")
    assert ("The test has no record of 'worm'" in " ".join(split.notes)) == (label == "worm")


def test_evenly_repeated_records_are_still_held_out():
    frame = flows(240)
    split = make_split(load_dataset(frame.loc[frame.index.repeat(12)]))
    assert 44 <= len(split.test) <= 52 and not split.notes


@pytest.mark.parametrize("test_on", ["random", "k-fold"])
@pytest.mark.parametrize("name", ["common_attack.csv", "common_normal.csv"])
def test_a_model_knows_the_common_traffic_of_its_own_file(real_data, name, test_on):
    file = real_data / "cases" / name
    dataset = load_dataset(file)
    for seed in range(10):
        config = BRIEF.changed({"test_on": test_on, "split_seed": seed})
        alarm = predict_file(train(config, make_split(dataset, config)).detector, file, io.BytesIO()).test.alarm
        assert alarm.recall >= 0.95 if name == "common_attack.csv" else alarm.false_alarm_rate <= 0.02


def timed(frame, **options):
    return frame.assign(timestamp=pd.date_range("2024-03-01", periods=len(frame), freq="min", **options).astype(str))


def test_a_flood_that_only_comes_late_is_tested_with_all_its_copies():
    split = make_split(load_dataset(timed(with_copies(flows(900), "flood", 50))), preset(test_on="time"))
    assert (split.test.rows >= 900).sum() == 100 and split.train.rows.max() < 800


def test_a_split_by_time_says_when_training_has_no_normal_record():
    frame = pd.concat([flows(400, classes=("flood", "scan")), flows(50, 1, classes=("normal",))], ignore_index=True)
    assert "Training has no normal record" in " ".join(
        make_split(load_dataset(timed(frame)), preset(test_on="time")).notes
    )


@pytest.mark.parametrize("kind", ["prototypes", "gaussian"])
@pytest.mark.parametrize("share", [0.08, 0.25])
def test_a_heartbeat_leaves_the_guard_its_budget(kind, share):
    def normal_traffic(rows, seed):
        frame = flows(rows, seed, classes=("normal",)).drop(columns="label")
        frame.loc[np.random.default_rng(seed).random(rows) < share] = 900, 7, 9, "gre"
        return frame.astype({"bytes": float, "port": float, "proto": "category"})

    old, new = normal_traffic(8000, 1), normal_traffic(8000, 2)
    features = {"seconds": "number", "bytes": "number", "port": "number", "proto": "text"}
    encoder = Encoder.fit(old, None, features, "log-standard")
    guard = fit_guard(encoder, old, np.arange(len(old)), kind)
    assert 0.03 <= (guard.novelty(encoder.transform(new)) > guard.cutoff(0.05)).mean() <= 0.07
    assert guard.is_gaussian == (kind == "gaussian")
    assert guard.novelty(encoder.transform(old[old.proto == "gre"])).min() > 0.01  # no prototype is the flow itself


def test_a_sample_keeps_the_classes_in_proportion_and_not_the_attack_names(real_data):
    dataset = load_dataset(real_data / "nsl-kdd" / "KDDTrain+_20Percent.txt", sample=500)
    counts = pd.Series(dataset.choices.labels.classes(dataset.train)).value_counts()
    assert counts.sum() == 500 and 0.49 < counts["Normal"] / 500 < 0.54 and counts["U2R"] == 11


def test_a_sample_says_when_rare_classes_have_changed_its_proportions():
    frame = pd.concat([flows(2000, classes=("normal",)), flows(60, 1, classes=("flood", "scan"))], ignore_index=True)
    assert "shares differ" in load_dataset(frame, sample=60).origin.notes[-1]
    assert "shares differ" not in load_dataset(frame, sample=1500).origin.notes[-1]


def test_a_study_whose_validation_has_one_class_names_no_best(store, workspace):
    frame = with_copies(flows(300, classes=("normal",)), "flood", 200)
    plan = Plan.of(QUICK.changed({"episodes": 1, "task": "binary"}), {"gamma": [0, 0.9]}, 2, ["naive-bayes"])
    study = workspace.studies.start(workspace.datasets.add(load_dataset(frame)), plan)
    drain(store)
    [comparison] = compare(runs := workspace.runs.of_study(study.id))
    [said] = findings(comparison)
    assert "cannot be ranked" in said and len(comparison.contenders) == 2
    assert "400 rows could not be tested" in methods(runs)
    assert class_table(runs[0].result.test)["F1"].isna().tolist() == [False, True]


def test_a_shuffled_row_number_is_found_in_a_sample():
    frame = flows(20_000).assign(pos=np.random.default_rng(0).permutation(20_000))
    dataset = load_dataset(frame, sample=300)
    assert list(dataset.choices.ignored) == ["pos"]


def test_records_that_are_equal_on_the_kept_features_are_counted():
    frame = flows(600).assign(seconds=lambda frame: frame.seconds.round())
    config = QUICK.changed({"top_features": 1, "episodes": 1})
    report = train(config, make_split(load_dataset(frame), config)).report
    [note] = report.notes
    assert "equal a training record" in report.protocol.text
    assert "On the 1 features that are kept" in note and "equal a training record" in note


CIC = ["Flow Duration", "Flow Bytes/s", "Total Fwd Packets", "Total Backward Packets"]


@pytest.mark.parametrize(
    ("clock", "columns", "hours"),
    [
        (["9:00", "12:30", "1:00", "4:30"], [], [9, 12.5, 13, 16.5]),
        (["3:00", "9:00", "1:30"], CIC, [15, 9, 13.5]),  # CIC's files are not in order
        (["1:00", "7:30", "8:00", "12:30"], [], [1, 7.5, 8, 12.5]),  # a night and a morning
        (["1:00", "13:00", "2:00"], CIC, [1, 13, 2]),
        (["1:00 AM", "12:30 PM", "2:00 AM"], CIC, [1, 12.5, 2]),
    ],
)
def test_a_clock_of_twelve_hours_is_told_from_one_of_twenty_four(clock, columns, hours):
    seconds = seconds_of("t", pd.Categorical([f"14/02/2018 {time}" for time in clock]), columns)
    assert (seconds % 86400 / 3600).tolist() == hours


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ([f"14/02/2018 {hour}:00" for hour in (2, 12, 9, 1, 10, 3)], "night or in the afternoon"),
        ([f"14/02/2018 {hour}:00" for hour in (1, 2, 4, 9, 10, 12)], "night or in the afternoon"),  # sorted as text
        (["23:59:58.1", "00:00:03.5"], "without dates"),
    ],
)
def test_times_whose_order_is_unknown_are_refused(times, cause):
    with pytest.raises(UserError, match=cause):
        seconds_of("t", pd.Categorical(times))


def test_a_window_needs_dates(tmp_path):
    frame = flows(40).drop(columns="label").assign(StartTime=[f"10:00:{second:02}.5" for second in range(40)])
    today = pd.Timestamp.now().date()
    with pytest.raises(UserError, match="have no dates"):
        load_dataset(saved(frame, tmp_path / "argus.csv"), attack_times=[(f"{today} 10:00", f"{today} 10:00:20")])


def test_a_window_goes_by_when_a_flow_began_and_not_when_it_was_logged(tmp_path):
    def event(minute):
        flow = {"pkts_toserver": minute % 7, "start": f"2024-03-01T14:{minute:02}:00.000000+0000"}
        return {"timestamp": f"2024-03-01T15:{minute:02}:00.000000+0000", "event_type": "flow", "flow": flow}

    (tmp_path / "eve.json").write_text("\n".join(json.dumps(event(minute)) for minute in range(40)))
    dataset = load_dataset(tmp_path / "eve.json", attack_times=[("2024-03-01 14:10", "2024-03-01 14:19:30")])
    assert np.flatnonzero(dataset.train["label"] == "Attack").tolist() == list(range(10, 20))


@pytest.mark.parametrize("columns", [["seconds", "bytes", "proto"], ["seconds", "bytes"], ["proto", "service"]])
def test_smote_never_blends_categories(columns):
    frame = pd.concat([flows(400, classes=("normal",)), flows(150, 1, classes=("flood",))], ignore_index=True)
    frame["service"] = np.random.default_rng(0).choice([f"service {letter}" for letter in "abcdefghijklmnop"], 550)
    frame.loc[::9, "seconds"] = None
    config = preset(class_balance="smote")
    split = make_split(load_dataset(frame[[*columns, "label"]]).with_choices(split="repeats"), config)
    encoder = split.encoder(config)
    made = training_set(split, config, encoder)
    inputs, truth = made.inputs, made.truth
    assert len(set(np.bincount(truth))) == 1
    for name, span in encoder.spans.items():
        if encoder.features[name] == "text":
            assert (inputs.plain[:, span].max(axis=1) == 1).all() and (inputs.plain[:, span].sum(axis=1) == 1).all()
        elif name == "seconds":
            assert set(inputs.plain[:, span.start + 1]) == {0, 1}
