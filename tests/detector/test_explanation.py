import csv
import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import idsenv
from idsenv.data.encoder import Encoder
from idsenv.data.labels import Labels
from idsenv.detector import Detector, load_model, predict_files, recalibrate
from idsenv.detector.explanation import Explainer, class_importance
from idsenv.detector.guard import fit_guard
from idsenv.detector.typical import Typical, frame_of, typical_of, typical_of_rows, value_text
from idsenv.errors import UserError
from idsenv.store import Store
from tests.support import ROOT

LABELS = Labels(column="label", normal="normal")


def random_detector(features):
    """Random weights on synthetic records, with bins, gaps and a text feature."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({f"x{at}": rng.lognormal(size=400) for at in range(features - 1)})
    frame.loc[::9, "x0"] = np.nan
    kinds = dict.fromkeys(frame, "number") | {"proto": "text"}
    frame["proto"] = pd.Categorical(rng.choice(["tcp", "udp", "icmp"], 400))
    encoder, rows = Encoder.fit(frame, None, kinds, "log-standard", bins=4), np.arange(400)
    layers = [
        (rng.normal(0, inputs**-0.5, (outputs, inputs)).astype("f"), rng.normal(0, 0.1, outputs).astype("f"))
        for inputs, outputs in [(encoder.width, 16), (16, 16), (16, 3)]
    ]
    typical, guard = typical_of_rows(encoder, frame, rows, "normal"), fit_guard(encoder.without_bins(), frame, rows)
    return Detector(encoder, layers, ["normal", "scan", "flood"], LABELS, typical, guard), frame


@pytest.fixture(scope="module")
def wide():
    return random_detector(14)[0]


@given(
    numbers=st.lists(st.none() | st.floats(allow_nan=False) | st.floats(0, 9), min_size=13, max_size=13),
    proto=st.sampled_from(["tcp", "UDP", "new", None]),
    threshold=st.sampled_from([0.0, -0.5, 0.5, 50.0]),
    budget=st.sampled_from([0.0, 0.1]),
)
def test_contributions_add_up_to_the_value_less_its_base(wide, numbers, proto, threshold, budget):
    detector = wide.with_rule(threshold, budget)
    frame = frame_of(detector.encoder, dict(zip(detector.encoder.features, [*numbers, proto], strict=True)))
    why = Explainer(detector).explain(frame)
    assert sum(why.contributions.values()) == pytest.approx(why.value - why.base, abs=1e-3)
    assert why.verdict == detector.classes[detector.verdicts(frame)[0]]
    assert why.value >= why.needed and why.sentence.endswith(".")


def test_exact_and_sampled_values_agree_with_the_shap_library(monkeypatch):
    import shap  # slow to import

    detector, frame = random_detector(8)
    names, typical = list(frame), frame_of(detector.encoder, detector.typical.values)
    for row in range(3):
        exact = Explainer(detector).explain(frame, row)
        with monkeypatch.context() as patch:
            patch.setattr("idsenv.detector.shapley._is_exact_cheaper", lambda *_: False)
            sampled = Explainer(detector).explain(frame, row)

        def lead(is_own, row=row, why=exact):
            mixed = {name: np.where(is_own[:, at], frame[name][row], typical[name][0]) for at, name in enumerate(names)}
            q = detector.measure(pd.DataFrame(mixed).astype({"proto": "category"})).q
            return q[:, detector.classes.index(why.verdict)] - q[:, detector.classes.index(why.alternative)]

        # With all 256 sets and no selection of features, the kernel method is exact, and compiles nothing.
        expected = shap.KernelExplainer(lead, np.zeros((1, 8))).shap_values(np.ones(8), nsamples=256, l1_reg=False)
        assert [exact.contributions[name] for name in names] == pytest.approx(expected, abs=1e-4)
        assert [sampled.contributions[name] for name in names] == pytest.approx(expected, abs=0.05 * max(abs(expected)))
        assert sampled.contributions != exact.contributions


def linear_detector(bias=-1.0, features=2):
    """The Q-value of scan is `bias` plus the sum of the numbers, and 2 less for tcp. That of normal is 0."""
    numbers = ["ports", "bytes", *map(str, range(features - 2))]
    frame = pd.DataFrame(dict.fromkeys(numbers, (0.0, 1.0)) | {"proto": pd.Categorical(["tcp", "udp"])})
    encoder = Encoder.fit(frame, None, dict.fromkeys(numbers, "number") | {"proto": "text"}, "minmax")
    layers = [(np.array([[0] * (features + 2), [1] * features + [-2, 0]], "f"), np.array([0, bias + 2], "f"))]
    typical = Typical(values=dict.fromkeys(numbers, 0.0) | {"proto": "tcp"}, traffic="normal")
    return Detector(encoder, layers, ["normal", "scan"], LABELS, typical)


def sentence(detector, **changes):
    return Explainer(detector).explain(frame_of(detector.encoder, detector.typical.values | changes)).sentence


def test_the_sentence_claims_only_what_the_contributions_show():
    plain, ports = linear_detector(), "ports is 3, where normal traffic has 0."
    assert sentence(plain, ports=3) == f"Mostly because {ports}"
    assert sentence(plain) == "To the model, this record is the same as the typical normal record."
    assert "bytes is 3 (normal traffic has 0)" in sentence(plain, ports=3, bytes=3)
    assert sentence(linear_detector(features=9), **dict.fromkeys("0123456", 1)).startswith("For many small reasons")
    assert "not enough for an alarm, and what points most to scan is that ports" in sentence(plain, ports=0.5)
    assert 'proto is the unknown category "gre", where normal traffic has tcp' in sentence(plain, proto="gre")
    assert "because proto is missing" in sentence(plain, proto=None)
    assert "prefers scan, but by less than the alarm threshold" in sentence(plain.with_rule(5, 0), ports=3)
    assert "prefers normal, but by too little" in sentence(plain.with_rule(-0.6, 0), ports=0.5)
    assert "an alarm even for the typical normal record" in sentence(linear_detector(bias=1), ports=3)
    assert "but not for this one" in sentence(linear_detector(bias=1), ports=-3)
    from_mean = replace(plain, typical=plain.typical.model_copy(update={"statistic": "mean"}))
    assert sentence(from_mean, ports=3).endswith("has about 0.")
    of_all = plain.typical.model_copy(update={"traffic": "all"})
    without_normal = replace(plain, classes=["flood", "scan"], typical=of_all)
    assert sentence(without_normal, ports=3) == "Mostly because ports is 3, where the typical record has 0."
    assert sentence(without_normal, ports=-3).startswith("The model prefers flood to scan even for the typical record")


def test_the_guards_alarm_is_explained_by_the_novelty(wide):
    said = sentence(wide.with_rule(1000, 0.1), x3=1e6)
    assert said.startswith("The guard finds it unfamiliar, mostly because x3 is 1,000,000, where normal traffic has")


def test_a_value_is_written_as_people_write_it():
    values = [None, "tcp", 8080.0, 1234567.0, 0.123456, -0.0, np.inf, 3e20]
    assert list(map(value_text, values)) == ["missing", "tcp", "8080", "1,234,567", "0.1235", "0", "infinite", "3e+20"]


def test_importance_is_for_each_verdict_and_has_its_counts(demo_model, demo_split):
    detector, records = demo_model.detector, demo_split.validation
    importance = class_importance(detector, records)
    verdicts = detector.agent_alone().verdicts(records.frame, records.rows)
    for name, of_class in importance.items():
        assert of_class.records == (verdicts == detector.classes.index(name)).sum()
        assert sum(of_class.top.values()) <= of_class.explained == min(of_class.records, 100)
    assert sum(of_class.records for of_class in importance.values()) == len(records)
    assert sum(importance["Port scan"].mean.values()) > 0


def test_explain_numbers_rows_as_the_verdicts_do(demo_model, demo_split, tmp_path, cli):
    bundle, file, out = tmp_path / "model.zip", tmp_path / "traffic.csv", tmp_path / "verdicts.jsonl"
    bundle.write_bytes(demo_model.to_bytes(portable=False))
    traffic = demo_split.validation.to_frame().sample(30, random_state=0)
    traffic.to_csv(file, index=False)
    cli("predict", bundle, file, "--out", out, "--reasons", 3)
    verdicts = [json.loads(line) for line in out.read_text().splitlines()]
    place, verdict = next((at, one) for at, one in enumerate(verdicts, 1) if one["prediction"] != "Normal")
    why = cli("explain", bundle, file, "--row", place)
    assert (why["verdict"], next(iter(why["contributions"]))) == (verdict["prediction"], verdict["reason_1"])
    assert why["q_values"]["Normal"] == pytest.approx(verdict["q_Normal"], abs=1e-4)
    assert idsenv.explain(demo_model.detector, traffic, place).sentence == why["sentence"]
    assert "the file has 30 records" in cli("explain", bundle, file, "--row", 31, fails=True)
    assert "the first record is row 1" in cli("explain", bundle, file, "--row", 0, fails=True)
    assert "negative" in cli("predict", bundle, file, "--out", out, "--reasons", -1, fails=True)


@pytest.mark.parametrize("is_pipe", [False, True])
def test_reasons_reach_verdicts_and_alerts_and_stay_text(tmp_path, is_pipe):
    content = b"ports,bytes,proto\n3,1,tcp\n0,0,tcp\n3,1,tcp\n0,1,=cmd\n"
    (file := tmp_path / "traffic.csv").write_bytes(content)
    out, alerts, alone = io.BytesIO(), [], []
    with file.open("rb") as stream:
        predict_files(linear_detector(), stream if is_pipe else file, out, on_alert=alerts.append, reasons=2)
    rows = csv.DictReader(io.StringIO(out.getvalue().decode()))
    keys = ["reason_1", "reason_1_value", "reason_1_typical", "reason_1_contribution", "reason_2"]
    scan = ["ports", "3", "0", "3", "bytes"]
    assert [[row[key] for key in keys] for row in rows] == [
        scan,
        [""] * 5,
        scan,
        ["proto", "'=cmd", "tcp", "2", "bytes"],
    ]
    assert alerts[0].eve()["idsenv"]["reasons"] == [{"feature": "bytes", "count": 3}, {"feature": "ports", "count": 2}]
    predict_files(linear_detector(), file, on_alert=alone.append, reasons=2)
    assert alone[0].reasons == alerts[0].reasons


def test_alerts_alone_need_no_alarm():
    traffic = io.BytesIO(b"ports,bytes,proto\n0,0,tcp\n")
    assert predict_files(linear_detector(), traffic, on_alert=print, reasons=9).alerts == 0


def test_a_network_that_is_not_dense_is_refused():
    with pytest.raises(UserError, match="dense ReLU"):
        idsenv.explain(replace(linear_detector(), layers=[], own_network=np.zeros_like), "traffic.csv", 1)


def test_recalibrating_takes_the_typical_record_from_the_new_traffic(demo_model, demo_split, tmp_path):
    traffic = demo_split.validation.to_frame().query("true_class == 'Normal'")
    traffic.to_csv(file := tmp_path / "normal.csv", index=False)
    detector = recalibrate(demo_model, file).detector
    assert detector.typical == typical_of(detector.encoder, demo_split.validation, "Normal")
    assert detector.typical != demo_model.detector.typical


def test_an_old_run_gets_its_typical_record_from_its_training_records(home):
    fixture = ROOT / "tests" / "fixtures" / "format-2"
    assert not load_model(fixture / "bundle.zip").detector.typical.is_from_records
    zipfile.ZipFile(fixture / "store.zip").extractall(home)
    workspace = Store(home).workspace()
    run = next(run for one in workspace.runs.listing() if (run := workspace.runs.get(one.id)).has_model)
    detector, split = workspace.runs.model(run).detector, workspace.datasets.split(run)
    assert detector.typical == typical_of(detector.encoder, split.train, split.labels.normal)
