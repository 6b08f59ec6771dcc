"""The Inside tab, and the view of a record wherever it opens."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

from idsenv.data import load_dataset
from idsenv.data.demo import demo_traffic
from idsenv.data.reading.sources import Source
from idsenv.detector import predict_files
from idsenv.detector.explanation import MODEL_NOT_ATTACK, Explainer
from idsenv.detector.file_records import read_again
from idsenv.detector.typical import frame_of
from idsenv.ui.charts.contributions import contributions_chart
from idsenv.ui.charts.importance import importance_charts
from idsenv.ui.frame import PAGES
from idsenv.ui.inside.picker import Examples
from idsenv.ui.opened import Opened, open_run
from idsenv.ui.report import run_report
from idsenv.ui.server import hosting
from tests.support import QUICK, ROOT, drain


@pytest.fixture(scope="module")
def opened(demo_model, demo_split):
    return Opened(demo_model.detector, {"validation": demo_split.validation.alone()})


@pytest.fixture
def run(store, workspace, no_workers):
    run = workspace.runs.submit(workspace.datasets.get("demo"), QUICK)
    drain(store)
    hosting.the_store.cache_clear()
    yield workspace.runs.get(run.id)
    hosting.the_store.cache_clear()


def page(name, **query):
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=60).switch_page(PAGES[name][0])
    app.query_params.update(query)
    return app.run()


def words(app):
    assert not app.exception and not app.error
    return " ".join(text.value for text in [*app.markdown, *app.caption]).replace("\\", "").replace("\u2060", "")


def test_the_groups_of_records_are_the_cells_of_the_matrix(opened):
    examples, score = Examples(opened), opened.detector.score(opened.records["validation"])
    normal = opened.detector.normal
    for index, (name, row) in enumerate(zip(score.classes, score.confusion, strict=True)):
        wrong = sum(row) - row[index]
        expected = {"Caught": row[index], "Missed": row[normal], "Called another attack": wrong - row[normal]}
        if index == normal:
            expected = {"No alarm": row[index], "False alarm": wrong}
        assert examples.outcomes(name) == {outcome: count for outcome, count in expected.items() if count}
    assert examples.outcome_of(examples.telling()) == "Caught"


def test_the_bars_lead_from_the_base_to_the_value(opened):
    explanation = Explainer(opened.detector).explain(opened.records["validation"].frame, Examples(opened).telling())
    [bars] = contributions_chart(explanation).traces
    ends = np.add(bars["base"], bars["x"])
    assert ends[0] == explanation.base
    assert bars["base"][1:-1] == pytest.approx(ends[:-2])
    assert ends[-2:] == pytest.approx([explanation.value] * 2, abs=1e-4)


def test_importance_says_how_many_records_it_rests_on(opened):
    charts = importance_charts(opened.importance, opened.detector.classes)
    for chart, found in zip(charts, opened.importance.values(), strict=True):
        assert f"{found.records:,} validation record" in chart.title and f": {found.explained:,} " in chart.title


def test_the_tab_opens_on_an_alarm_and_goes_to_other_records(run):
    app = page("Results", run=run.id, tab="Inside", **{"run.record": "99999999"})
    first = words(app)
    assert "which raises an alarm" in first and first.count(MODEL_NOT_ATTACK) == 1
    next(button for button in app.button if button.label == "Next record").click().run()
    assert words(app) != first
    next(box for box in app.selectbox if box.label == "True class").select("Normal").run()
    assert "Its true class is Normal" in words(app)


def test_a_dot_and_a_row_of_a_cell_open_their_own_record(run):
    text = words(page("Results", run=run.id, tab="Learning", **{"run.dot": "7"}))
    true, verdict = re.search(r"record of \*\*(.+?)\*\*.*? it is \*\*(.+?)\*\*", text).groups()
    assert f"Its true class is {true}." in text and f"The verdict is {verdict}," in text
    opened = open_run(hosting.the_store().workspace(), run.id)
    position = np.flatnonzero(opened.records["test"].classes == "Normal")[0]
    called = opened.detector.classes[opened.detector.decide(opened.test).verdicts[position]]
    cell = {"run.cell": json.dumps(["Normal", called]), "run.cell.record": str(position)}
    text = words(page("Results", run=run.id, **cell))
    assert "a test record. Its true class is Normal" in text and f"The verdict is {called}," in text


@pytest.mark.parametrize("has_labels", [True, False])
def test_an_alert_leads_back_to_a_record_with_its_verdict(opened, has_labels):
    detector, alerts = opened.detector, []
    table = pd.read_csv(io.BytesIO(demo_traffic()), dtype=str).head(400)
    table = table if has_labels else table[list(detector.encoder.features)]
    file = Source.upload("flows.csv", table.to_csv(index=False).encode())
    rows = predict_files(detector, [file], on_alert=alerts.append).rows
    found = read_again(detector, file, [alert.record for alert in alerts], rows)
    assert alerts and (found.labelled is not None) == has_labels
    for alert in alerts:
        [verdict] = detector.verdicts(frame_of(detector.encoder, found.values[alert.record]))
        assert detector.classes[verdict] == alert.attack
    if has_labels:
        assert (detector.verdicts(found.labelled.frame) == detector.verdicts(load_dataset(file).train)).all()
    groups = found.labelled.classes if has_labels else np.array(detector.classes)[detector.verdicts(found.sample)]
    assert found.neurons.sample == pd.Series(groups).value_counts().clip(upper=200).to_dict()


def test_a_card_of_a_review_explains_its_verdict(workspace, run):
    table = b"\n".join(demo_traffic().splitlines()[:5])
    traffic = workspace.reviews.keep_traffic(run, Source.upload("new.csv", table))
    workspace.reviews.ask(run, traffic)
    app = page("Detect", review=traffic.id, **{"review.run": run.id})
    assert MODEL_NOT_ATTACK not in words(app)
    [button for button in app.button if button.label == "Why?"][1].click().run()
    question, _ = workspace.reviews.questions(run, traffic)[1]
    assert words(app).count(f"The verdict is {question.verdict},") == 1


def test_the_report_has_the_importance_and_no_record(workspace, run):
    report = run_report(workspace, run)
    assert "Called Normal: " in report and "typical value" not in report


def test_a_neuron_is_chosen_by_its_address_and_a_bad_one_is_passed_over(run):
    app = page("Results", run=run.id, tab="Inside", **{"run.layer": "2", "run.layer.group.neuron": "17"})
    assert "of 60 hidden neurons do the work" in words(app) and "Neuron 17 fires" in words(app)
    pages = next(box for box in app.selectbox if box.label == "Strongest first")
    assert pages.options == ["1 to 12", "13 to 24", "25 to 30"]
    pages.set_value(0 if pages.value else 12).run()
    assert "Neuron 17 fires" not in words(app)
    bad = {"run.layer": "9", "run.layer.group": "none", "run.layer.group.neuron": "31"}
    assert "Switching it off changes" in words(page("Results", run=run.id, tab="Inside", **bad))
