"""A study is ranked by the metric that the user chose."""

import numpy as np
import pytest

from idsenv.analysis import for_print, in_short
from idsenv.analysis.comparison import compare
from idsenv.analysis.methods import methods
from idsenv.analysis.tables import comparison_table, readable
from idsenv.analysis.verdict import against_baselines, findings, verdict
from idsenv.data.protocol import Protocol
from idsenv.detector import Score
from idsenv.errors import UserError
from idsenv.kinds import Baseline
from idsenv.results import DetectionResult
from idsenv.store.plan import Plan
from idsenv.ui.charts.studies import ranking_charts
from tests.support import QUICK, drain

# Attacks caught and false alarms, of 1,000 each, in three repeats.
EAGER = [(990, 400), (980, 410), (995, 405)]
BALANCED = [(900, 100), (905, 95), (910, 102)]
QUIET = [(500, 10), (510, 12), (505, 8)]


def score(caught, false_alarms):
    confusion = np.array([[1000 - false_alarms, false_alarms], [1000 - caught, caught]])
    return Score.of(confusion, ["Normal", "Attack"], "Normal")


@pytest.fixture
def study_of(workspace):
    """Made-up runs, with a row for each value of the axis. On test, what was good on validation is bad."""
    template = workspace.runs.submit(workspace.datasets.get("demo"), QUICK)

    def make(*rows, axis="gamma", **fields):
        runs = []
        for number, row in enumerate(rows):
            for seed, (caught, false_alarms) in enumerate(row):
                parts = {"validation": score(caught, false_alarms), "test": score(1000 - caught, 1000 - false_alarms)}
                made_up = {"name": f"run {number}.{seed}", "status": "finished", "study": "made up", "repeat": seed}
                made_up["config"] = QUICK.changed({axis: number / 10, "seed": seed, "split_seed": seed})
                made_up["result"] = DetectionResult(scores={"model": parts})
                runs.append(template.model_copy(update=made_up | fields))
        return runs

    return make


@pytest.mark.parametrize(("rank_by", "best"), [("", "0.1"), ("recall", "0"), ("False alarms", "0.2")])
def test_the_chosen_metric_decides_on_validation(study_of, rank_by, best):
    [comparison] = compare(study_of(EAGER, BALANCED, QUIET), rank_by=rank_by)
    assert [group.label for group in comparison.contenders] == [f"gamma={best}"]
    assert f"Best on validation is gamma={best} ({comparison.figure}" in verdict(comparison)
    assert comparison_table(comparison).columns[2] == f"validation {comparison.figure}"
    assert f"by the mean validation {comparison.figure}" in methods(with_protocol(comparison.runs), comparison.metric)


def with_protocol(runs):
    return [run.with_data(protocol=Protocol(name="random", text="a random split")) for run in runs]


def test_lower_is_better_for_the_lead_the_best_run_and_the_baselines(study_of):
    baseline = study_of(QUIET, job=Baseline(baseline="svm"))
    [comparison] = compare(study_of(EAGER, BALANCED) + baseline, rank_by="false_alarms")
    assert "its lead of 0.306 over DQN, gamma=0 is more than noise" in verdict(comparison)
    assert "is 0.089 better than the best agent on validation, a clear difference" in against_baselines(comparison)
    assert "is clearly better than the best agent" in in_short.answer(comparison)
    assert comparison.agents[0].best_run.name == "run 1.1"


@pytest.mark.parametrize(
    "asked", [{"rank_by": "recall"}, {"rank_by": "false_alarms"}, {"axis": "reward_missed_attack"}], ids=str
)
def test_recall_and_false_alarms_are_shown_together(study_of, asked):
    runs = study_of(EAGER, QUIET, axis=asked.get("axis", "gamma"))
    [comparison] = compare(runs, rank_by=asked.get("rank_by", ""))
    for title in ("attacks caught", "false alarms"):
        assert f"validation {title}" in comparison_table(comparison)
        assert f"{title} 0." in " ".join(in_short.warnings(comparison))
        assert any(title in chart.title for chart in ranking_charts(comparison, "validation"))
        assert f"{{validation\\\\{title}}}" in for_print.study_results(comparison, with_test=False)
        assert f"{{test\\\\{title}}}" in for_print.study_results(comparison, with_test=True)


def test_a_tie_names_no_winner(study_of):
    [comparison] = compare(study_of([(1000, 900)] * 3, [(1000, 200)] * 3, QUIET), rank_by="recall")
    assert verdict(comparison).startswith("2 settings tie for first place on validation (attacks caught 1.000)")
    assert "gamma=0.1; gamma=0. They are listed by macro-F1. Clearly worse: gamma=0.2." in verdict(comparison)
    assert "ties with" in in_short.answer(comparison)


def test_runs_that_lack_the_metric_are_named_and_never_win(study_of):
    runs = study_of(EAGER, BALANCED, QUIET)
    [untimed] = compare(runs, rank_by="scoring_time")
    assert untimed.figure == "macro-F1" and "None of these runs has a figure for scoring time" in findings(untimed)[1]
    assert set(readable(comparison_table(untimed))["µs per record"]) == {"–"}

    runs[3:] = [run.with_training(scoring_microseconds=20 - place) for place, run in enumerate(runs[3:])]
    [comparison] = compare(runs, rank_by="scoring_time")
    assert list(comparison_table(comparison)["µs per record"]) == [16, 19]
    assert "Left out" in findings(comparison)[1] and "run 0.2" in findings(comparison)[1]
    assert "validation" not in verdict(comparison)


def test_a_study_keeps_its_metric_and_refuses_an_unknown_one(workspace):
    demo, plan = workspace.datasets.get("demo"), Plan.of(QUICK, {"gamma": [0, 0.5]}, 1)
    with pytest.raises(UserError, match=r"cannot be ranked by 'mean_return'\. Choose one of: accuracy, macro_f1"):
        workspace.studies.start(demo, plan, rank_by="mean_return")
    assert not workspace.runs.all()
    study = workspace.studies.start(demo, plan, rank_by="recall")
    assert workspace.studies.get(study.id).rank_by == "attacks_caught"


def test_agents_and_baselines_are_timed_as_they_score(store, workspace):
    plan = Plan.of(QUICK.changed({"episodes": 1}), {}, 1, ["naive-bayes"])
    study = workspace.studies.start(workspace.datasets.get("demo"), plan, rank_by="scoring_time")
    drain(store)
    [comparison] = compare(workspace.runs.of_study(study.id), rank_by=study.rank_by)
    assert comparison.metric.key == "scoring_microseconds" and not comparison.metric_note
    assert [time > 0 for time in comparison_table(comparison)["µs per record"]] == [True, True]
