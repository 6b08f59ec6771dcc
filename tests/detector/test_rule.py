"""The decision rule, the novelty guard, and what is built on them."""

import io
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn import metrics

from idsenv.agent import train
from idsenv.config import SettingsError
from idsenv.data import Encoder, load_dataset, make_split
from idsenv.data.reading.sources import Source
from idsenv.detector import load_model, predict_file, recalibrate
from idsenv.detector.explain import alarm_curve
from idsenv.detector.guard import fit_guard
from idsenv.detector.portable import onnx_bytes
from idsenv.errors import UserError
from tests.support import QUICK, flows, same_weights, saved

GUARDED = QUICK.changed({"episodes": 15, "novelty_budget": 0.05})


@pytest.fixture(scope="module")
def guarded(demo_split):
    return train(GUARDED, demo_split)


def test_the_guard_is_off_by_default_and_never_credited_to_the_agent(guarded, demo_model):
    assert (demo_model.detector.cutoff, demo_model.report.agent_test) == (None, None)
    assert same_weights(guarded, demo_model)
    assert guarded.report.agent_test == demo_model.report.test
    unseen = guarded.report.caught()["unseen"]
    assert unseen["records"] == 300
    assert unseen["caught"] > unseen["caught_by_agent"] + 0.1


@pytest.mark.parametrize("budget", [0.01, 0.05, 0.2])
def test_the_guard_keeps_to_its_budget_on_new_normal_records(guarded, demo, budget):
    detector = guarded.detector.with_rule(np.inf, budget)
    verdicts, unfamiliar = detector.decide(detector.measure(demo.test[demo.test["label"] == "Normal"]))
    assert unfamiliar.mean() == pytest.approx(budget, abs=0.005 + budget / 5)
    assert ((verdicts != 0) == unfamiliar).all()


def test_no_shown_record_fits_or_calibrates_the_guard(guarded, demo, demo_split):
    altered = demo.train.copy()
    altered.loc[demo_split.validation.rows, "seconds"] *= 1000
    train_part, validation = (replace(part, frame=altered) for part in (demo_split.train, demo_split.validation))
    other = train(GUARDED, replace(demo_split, train=train_part, validation=validation, test=validation))
    np.testing.assert_array_equal(other.detector.guard.calibration, guarded.detector.guard.calibration)


def test_too_few_normal_records_leave_it_off_and_say_so():
    model = train(GUARDED, make_split(load_dataset(flows())))
    assert (model.detector.cutoff, model.report.agent_test) == (None, None)
    assert "too few normal records" in model.report.notes[0]


def test_a_lower_threshold_raises_more_alarms(demo_model, demo_split):
    alarms = [demo_model.detector.with_rule(value, 0).score(demo_split.validation).alarm for value in (-1.5, 0, 1.5)]
    assert alarms[0].recall > alarms[1].recall > alarms[2].recall
    assert alarms[0].false_alarm_rate > alarms[1].false_alarm_rate > alarms[2].false_alarm_rate


@given(st.lists(st.tuples(st.integers(-5, 5), st.booleans())))
def test_the_alarm_curve_agrees_with_scikit_learn(pairs):
    margins, is_attack = (np.array(column) for column in zip((0, True), (1, False), *pairs, strict=True))
    curve = alarm_curve(margins, is_attack)
    assert curve.auc == pytest.approx(metrics.roc_auc_score(is_attack, margins))
    assert curve.average_precision == pytest.approx(metrics.average_precision_score(is_attack, margins))


@pytest.mark.parametrize("task", ["multiclass", "binary"])
def test_hidden_attacks_are_only_in_test(nsl_kdd, task):
    config = QUICK.changed({"hide": "probe; Smurf", "task": task})
    split = make_split(nsl_kdd, config)
    assert split.hidden_attacks == {"ipsweep", "mscan", "nmap", "portsweep", "saint", "satan", "smurf"}
    assert not split.hidden_attacks & {*split.train.names, *split.validation.names}
    assert len(split.test) == 22_544
    assert train(config, split).report.caught()["hidden"]["records"] == 2421 + 665
    with pytest.raises(SettingsError, match="no attack 'Normal'"):
        make_split(nsl_kdd, config.changed({"hide": "Normal"}))


def onnx_verdicts(detector, frame):
    session = onnxruntime.InferenceSession(onnx_bytes(detector))
    kinds = detector.encoder.features
    columns = {
        name: frame[name].to_numpy(float)
        if kinds[name] == "number"
        else frame[name].astype("str").fillna("").to_numpy(object)
        for name in kinds
    }
    return session.run(None, columns)[0]


@pytest.mark.parametrize("settings", [{}, {"scaling": "minmax", "task": "binary", "alarm_threshold": -0.5}])
def test_onnx_gives_the_same_verdicts_on_all_of_kddtest(nsl_kdd, settings):
    config = GUARDED.changed(settings)
    detector = load_model(Source.upload("m", train(config, make_split(nsl_kdd, config)).to_bytes())).detector
    measures = detector.measure(nsl_kdd.test)
    differs = onnx_verdicts(detector, nsl_kdd.test) != np.array(detector.classes)[detector.decide(measures).verdicts]
    gaps = np.diff(np.sort(measures.q), axis=1).min(axis=1), detector.margins(measures.q)[1] - config.alarm_threshold
    is_tie = np.abs([*gaps, measures.novelty - detector.cutoff]).min(axis=0) < 1e-4
    assert detector.decide(measures).unfamiliar.sum() > 100
    assert not (differs & ~is_tie).any()


def test_onnx_reads_gaps_infinities_and_odd_words_as_we_do():
    frame = flows(classes=("a", "b", "c")).rename(columns={"port": "prediction"}).replace("udp", "U.d(p)é")
    frame.loc[::7, "seconds"], frame.loc[::11, "seconds"], frame.loc[::5, "proto"] = np.nan, np.inf, None
    dataset = load_dataset(frame).with_choices(kinds={"prediction": "text"})
    detector = train(QUICK, make_split(dataset)).detector
    expected = np.array(detector.classes)[detector.verdicts(dataset.train)]
    assert list(onnx_verdicts(detector, frame.assign(proto=" " + frame["proto"].str.upper()))) == list(expected)


def test_another_network_is_noticed_and_recalibration_mends_the_false_alarms(guarded, demo, tmp_path):
    def judged(model, frame):
        return predict_file(model.detector, saved(frame, tmp_path / "in.csv"), io.BytesIO())

    assert judged(guarded, demo.test[demo.test["label"] != "DNS tunnel"]).unlike_training is None
    away = demo.test.assign(packets_received=demo.test["packets_received"] * 300)
    before = judged(guarded, away[1000:])
    refitted = recalibrate(guarded, saved(away[:1000], tmp_path / "local.csv"))
    after = judged(load_model(Source.upload("m", refitted.to_bytes())), away[1000:])
    assert "unlike the training data" in before.unlike_training
    assert before.test.alarm.false_alarm_rate > 0.5
    assert after.test.alarm.false_alarm_rate < after.agent_test.alarm.false_alarm_rate + 0.08
    assert after.agent_test == before.agent_test
    with pytest.raises(UserError, match="not normal traffic"):
        recalibrate(
            guarded, saved(demo.test[demo.test["label"] == "Flood"].drop(columns="label"), tmp_path / "bad.csv")
        )
    with pytest.raises(UserError, match="too few normal records"):
        recalibrate(guarded, saved(away[:90], tmp_path / "few.csv"))


def test_the_output_marks_unfamiliar_traffic(guarded, demo, tmp_path):
    out = io.BytesIO()
    prediction = predict_file(guarded.detector, saved(demo.test, tmp_path / "in.csv"), out)
    written = pd.read_csv(io.BytesIO(out.getvalue()))
    unfamiliar = written[written["unfamiliar"]]
    assert (prediction.test, prediction.agent_test) == (guarded.report.test, guarded.report.agent_test)
    assert len(unfamiliar) == prediction.unfamiliar > 0
    assert (unfamiliar["novelty"] > guarded.detector.cutoff).all()
    assert (unfamiliar["prediction"] != "Normal").all()


@pytest.mark.parametrize("seed", range(4))
def test_the_budget_is_a_share_of_rows_when_one_flow_is_a_quarter_of_them(seed):
    def traffic(rows, seed):
        frame = flows(rows, seed)
        repeated = (frame["label"] == "normal") & (np.random.default_rng(seed + 99).random(rows) < 0.25)
        frame.loc[repeated, ["seconds", "bytes", "port", "proto"]] = 0.0001, 7, 9999, "icmp"
        return frame

    config = QUICK.changed({"novelty_budget": 0.05, "split_seed": seed})
    detector = train(config, make_split(load_dataset(traffic(12_000, seed)), config)).detector
    new = load_dataset(traffic(12_000, seed + 10)).train
    normal = new[new["label"] == "normal"]
    assert (detector.measure(normal).novelty > detector.cutoff).mean() <= 0.07
    assert (detector.measure(normal.assign(bytes=1e8)).novelty > detector.cutoff).mean() > 0.9


def test_no_prototype_is_a_training_record():
    frame = flows(400, classes=("normal",))
    frame.loc[::2, ["seconds", "bytes"]] = 0.5, 100
    frame.loc[[51, 151, 251, 351], "bytes"] = 10**9, 10**11, 10**13, 10**15
    dataset = load_dataset(frame)
    encoder = Encoder.fit(dataset.train, None, dataset.features, "log-standard")
    guard = fit_guard(encoder, dataset.train, np.arange(400))
    records = (encoder.transform(dataset.train) - guard.centre) @ guard.whitening
    assert np.linalg.norm(records[:, None] - guard.prototypes, axis=2).min() > 1e-3


def test_the_agent_is_also_scored_at_the_guards_false_alarms(guarded, demo, tmp_path):
    report = guarded.report
    alone, matched, whole = (
        score.alarm.false_alarm_rate
        for score in (report.scores[variant]["validation"] for variant in ("agent", "matched", "model"))
    )
    assert alone < matched == whole
    assert report.matched_threshold < 0
    unseen = report.caught()["unseen"]
    assert unseen["caught_by_matched"] > unseen["caught_by_agent"]
    detector = load_model(Source.upload("m", guarded.to_bytes())).detector
    assert (
        predict_file(detector, saved(demo.test, tmp_path / "in.csv"), io.BytesIO()).matched_test == report.matched_test
    )


@pytest.mark.parametrize("words", [("normal", "anomaly"), (0, 1)])
def test_labels_that_only_say_attack_score_the_alarm_alone(demo, demo_model, tmp_path, words):
    vague = demo.test.assign(label=np.where(demo.test["label"] == "Normal", *words))
    run = train(demo_model.report.config, make_split(load_dataset(demo.train, vague))).report
    predicted = predict_file(demo_model.detector, saved(vague, tmp_path / "in.csv"), io.BytesIO())
    assert run.test == predicted.test
    assert (run.test.classes, run.test.accuracy) == (
        ["Normal", "Any attack"],
        demo_model.report.test.alarm.accuracy,
    )
    assert (run.attacks, "alarm or no alarm" in run.protocol.text) == ([], True)
