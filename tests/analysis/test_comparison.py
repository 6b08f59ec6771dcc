import re

import numpy as np
import pytest
from scipy import stats

from idsenv.analysis.comparison import compare
from idsenv.analysis.methods import methods
from idsenv.analysis.tables import comparison_table
from idsenv.data import load_dataset
from idsenv.detector import Score
from idsenv.store.studies import Plan
from tests.support import QUICK, drain, flows, saved

SCORE = Score.of(np.array([[8, 2], [1, 9]]), ["Normal", "Attack"], "Normal")


@pytest.fixture
def runs_scoring(workspace):
    """Finished runs with made-up validation scores, a row for each gamma. Their test scores run the other way."""
    template = workspace.runs.submit(workspace.datasets.get("demo"), QUICK)

    def make(*rows, **changes):
        return [
            template.model_copy(
                update={
                    "status": "finished",
                    "config": QUICK.changed({"gamma": number / 100, "seed": seed, "split_seed": seed, **changes}),
                    "validation": SCORE.model_copy(update={"macro_f1": value}),
                    "test": SCORE.model_copy(update={"macro_f1": 1 - value}),
                }
            )
            for number, row in enumerate(rows)
            for seed, value in enumerate(row)
        ]

    return make


def test_a_steady_paired_lead_is_more_than_noise(runs_scoring):
    low, middle, high = [0.50, 0.70, 0.60], [0.52, 0.71, 0.62], [0.58, 0.78, 0.685]
    [comparison] = compare(runs_scoring(low, high, middle))
    assert [setting.label for setting in comparison.settings] == ["gamma=0.01", "gamma=0.02", "gamma=0.0"]
    assert "over gamma=0.02 is more than noise" in comparison.verdict()
    interval = stats.ttest_rel(high, middle).confidence_interval(1 - 0.05 / 2)
    assert [float(n) for n in re.findall(r"[+-]\d\.\d+", comparison.verdict())] == pytest.approx(interval, abs=6e-4)


def test_equal_settings_seldom_get_a_winner(runs_scoring):
    rng = np.random.default_rng(0)
    verdicts = [compare(runs_scoring(*rng.normal(0.8, 0.02, (5, 3))))[0].verdict() for _ in range(100)]
    assert sum("more than noise" in verdict for verdict in verdicts) <= 5


def test_only_shared_repeats_rank(runs_scoring):
    [comparison] = compare(runs_scoring([0.5, 0.99], [0.6]))
    assert comparison.settings[0].label == "gamma=0.01"
    assert "nobody can say" in comparison.verdict()


def test_other_data_or_protocols_are_never_ranked_together(runs_scoring):
    runs = runs_scoring([0.5]) + runs_scoring([0.9], test_on="random") + runs_scoring([0.9], task="binary")
    runs.append(runs[0].model_copy(update={"dataset_id": "other"}))
    runs.append(runs[0].model_copy(update={"choices": runs[0].choices.model_copy(update={"sample": 100})}))
    comparisons = compare(runs)
    assert [len(comparison.settings) for comparison in comparisons] == [1] * 5
    assert (comparisons[2].figure, comparisons[2].mean(comparisons[2].settings[0])) == ("alarm F1", SCORE.alarm.f1)


def test_the_table_has_only_what_differs_and_test_on_request(runs_scoring):
    runs = runs_scoring([0.5, 0.7], [0.8, 0.9], [0.99])
    [comparison] = compare([*runs[:4], runs[4].model_copy(update={"status": "stopped"})])
    table = comparison_table(comparison)
    assert (list(table["gamma"]), list(table["validation macro-F1"])) == (["0.01", "0.0"], pytest.approx([0.85, 0.6]))
    assert not [name for name in table if "test" in name or "epsilon" in name]
    assert list(comparison_table(comparison, with_test=True)["test macro-F1"]) == pytest.approx([0.15, 0.4])


def test_the_methods_paragraph(store, workspace, tmp_path):
    dataset = workspace.datasets.add(load_dataset(saved(flows().assign(id=range(300)), tmp_path / "lab.csv")))
    study = workspace.studies.start(dataset, Plan.of(QUICK, {"gamma": [0, 0.5]}, 2, ["naive-bayes"]))
    drain(store)
    text = methods(workspace.runs.of_study(study.id), dataset)
    facts = [dataset.origin.parts[0].sha256, "id (a row number", "random split", "gamma in {0.0, 0.5}", "0/0, 1/1"]
    assert [fact for fact in [*facts, "batch_size=100", "naive Bayes", "Gülmez"] if fact not in text] == []
