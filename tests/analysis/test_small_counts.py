"""Whatever shows or exports a figure says when it rests on few records, and what it leaves out."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from idsenv.analysis import for_print, tables
from idsenv.analysis.comparison import compare
from idsenv.cli.runs import describe_score
from idsenv.config import preset
from idsenv.data import load_dataset
from idsenv.detector.decision_map import MapFrame
from idsenv.store import Store
from idsenv.store.plan import Plan
from idsenv.ui.charts import on_test, studies as study_charts
from idsenv.ui.charts.chart import colour
from idsenv.ui.charts.decision_map import map_film
from idsenv.ui.charts.runs import recall_chart
from idsenv.ui.html_table import html_table
from idsenv.ui.report import run_report, study_report
from tests.support import QUICK, drain, flows


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A workspace, and the runs of a study whose test file has two normal flows."""
    store = Store(tmp_path_factory.mktemp("small"))
    workspace, test = store.workspace(), flows(600, seed=1)
    test = pd.concat([test[test.label == "normal"].head(2), test[test.label != "normal"]])
    dataset = workspace.datasets.add(load_dataset(flows(600), test))
    study = workspace.studies.start(dataset, Plan.of(QUICK, {"gamma": [0, 0.3, 0.6]}, 2))
    drain(store)
    return workspace, workspace.runs.of_study(study.id)


def test_two_normal_flows_are_counted_in_every_output_of_a_run(small):
    workspace, [run, *_] = small
    false_alarms = run.result.test.alarm.matrix[1][0]
    for text in ("\n".join(describe_score(run.result.test)), for_print.run_results(run), run_report(workspace, run)):
        assert f"({false_alarms} of 2)" in text
        assert "normal (2)" in text
    with zipfile.ZipFile(io.BytesIO(workspace.runs.model(run).to_bytes())) as bundle:
        assert "normal (2)" in bundle.read("README.md").decode()
    assert 2 in recall_chart(run.result.test, "").table["records"]
    exported = tables.scores_table(run).set_index(["records", "scope", "metric"])
    row = exported.loc["test", "alarm", "false_alarm_rate"]
    assert (row["count"], row["out of"]) == (false_alarms, 2)
    assert row["95% to"] - row["95% from"] > 0.6
    rates = exported[exported["out of"] > 0]
    assert (rates["count"] / rates["out of"]).tolist() == pytest.approx(rates["value"].tolist())


def test_the_means_of_a_study_name_their_small_classes(small):
    [comparison] = compare(small[1])
    assert "normal (2)" in for_print.study_results(comparison, with_test=True)
    assert "normal (2)" in study_charts.caveats(comparison, with_test=True)
    assert "test records" not in study_charts.caveats(comparison, with_test=False)
    [matrix] = study_charts.matrix_charts(comparison, comparison.groups[:1], "test")
    assert "normal (of 2)" in matrix.layout["yaxis"]["ticktext"]
    assert "normal (of 2)" in study_charts.class_f1_chart(comparison, "test").layout["xaxis"]["ticktext"]


def test_the_report_measures_from_the_chosen_model(small):
    workspace, runs = small
    [comparison] = compare(runs)
    best, *_, worst = (group.label for group in comparison.ranked)
    assert f"less that of {worst}<" in study_report(workspace, "Study", runs, True, False, against=worst)
    assert f"less that of {best}<" in study_report(workspace, "Study", runs, True, False, against="a deleted model")


def test_a_roc_export_has_every_model_and_its_auc(small, monkeypatch):
    monkeypatch.setattr(on_test, "MOST_DRAWN", 2)
    [comparison] = compare(small[1])
    roc, _ = on_test.roc_charts(comparison)
    assert len(roc.traces) == 2
    assert "The best 2 of 3 on validation are drawn" in roc.title
    expected = {group.label: np.mean([run.result.test_roc.auc for run in group.runs]) for group in comparison.groups}
    assert dict(zip(roc.table["model"], roc.table["AUC"], strict=True)) == pytest.approx(expected)


def test_a_group_has_one_colour_in_every_chart(small):
    workspace, runs = small
    [comparison] = compare(runs)
    colours = {group.label: colour(group.style) for group in comparison.groups}
    ranking = study_charts.ranking_chart(comparison, "validation")
    assert {trace["name"]: trace["marker"]["color"] for trace in ranking.traces if "error_x" in trace} == colours
    for chart in (on_test.roc_charts(comparison)[0], study_charts.band_charts(workspace, comparison)[0]):
        lines = {trace["name"].partition(": ")[0]: trace["line"]["color"] for trace in chart.traces if "name" in trace}
        assert len(lines) > 1
        assert lines.items() <= colours.items()


def test_latex_keeps_a_small_difference_and_a_last_mistake():
    latex = for_print.latex_table(pd.DataFrame({"model": ["a"], "gap": [-0.0004], "F1": [0.9996]}), "", 2)
    assert r"a & -0.0004 & 0.9996 \\" in latex


def test_names_stay_text_in_a_table():
    assert "<b" not in html_table(pd.DataFrame({'"><b>': ["<b>class</b>"]}))


def test_one_wrong_dot_is_not_called_100_percent():
    truth = np.zeros(350, int)
    frames = {0: MapFrame(truth, truth, truth, truth + 1), 9: MapFrame(truth, truth, truth, np.arange(350) == 0)}
    film = map_film({updates: frame.to_bytes() for updates, frame in frames.items()}, ["a", "b"], "Map", "map")
    assert film.title == "Map: 99.7% of the dots end right"
    assert film.film["frames"][0]["title"] == "Map. At the start: 0.0% of the dots are right"


@pytest.mark.parametrize("algorithm", ["ppo", "a2c", "supervised"])
def test_a_name_lists_no_setting_that_the_run_does_not_use(workspace, algorithm):
    config = preset("gradual", algorithm=algorithm, epsilon_start=0.5)
    demo = workspace.datasets.get("demo")
    workspace.runs.submit(demo, config)
    workspace.studies.start(demo, Plan.of(config, {"hidden": [4]}, 1))
    assert [run.name for run in workspace.runs.all() if "epsilon" in run.name or "more changes" in run.name] == []
