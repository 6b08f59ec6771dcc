import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from idsenv.analysis import in_short
from idsenv.analysis.comparison import compare
from idsenv.analysis.lessons import lessons
from idsenv.analysis.methods import methods
from idsenv.analysis.tables import comparison_table, differences_on_test
from idsenv.analysis.verdict import against_baselines, findings, rare_class_warning, verdict
from idsenv.data import load_dataset
from idsenv.detector import Score
from idsenv.kinds import Baseline
from idsenv.results import DetectionResult
from idsenv.results.noise import fold_correction
from idsenv.store.plan import Plan
from tests.support import QUICK, drain, flows, saved

SCORE = Score.of(np.array([[8, 2], [1, 9]]), ["Normal", "Attack"], "Normal")


def result_of(validation, test):
    return DetectionResult(scores={"model": {"validation": validation, "test": test}})


@pytest.fixture
def runs_scoring(workspace):
    """Finished runs with made-up validation scores, a row for each gamma. Their test scores run the other way."""
    template = workspace.runs.submit(workspace.datasets.get("demo"), QUICK)

    def make(*rows, **changes):
        return [
            template.model_copy(
                update={
                    "status": "finished",
                    "study": "made up",
                    "repeat": seed,
                    "config": QUICK.changed({"gamma": number / 100, "seed": seed, "split_seed": seed, **changes}),
                    "result": result_of(*(SCORE.model_copy(update={"macro_f1": f1}) for f1 in (value, 1 - value))),
                }
            )
            for number, row in enumerate(rows)
            for seed, value in enumerate(row)
        ]

    return make


def interval_in(sentence):
    return [float(number) for number in re.findall(r"[+-]\d\.\d+", sentence)]


def as_baseline(runs, method):
    return [run.model_copy(update={"job": Baseline(baseline=method)}) for run in runs]


def test_a_steady_paired_lead_is_more_than_noise(runs_scoring):
    rows = [0.50, 0.68, 0.60], [0.58, 0.78, 0.685], [0.52, 0.72, 0.62]  # the pool is noisier than the best two
    [comparison] = compare(runs_scoring(*rows))
    assert [group.label for group in comparison.groups] == ["gamma=0.01", "gamma=0.02", "gamma=0"]
    assert "over gamma=0.02 is more than noise" in verdict(comparison)

    # The same interval, from least squares with an effect for each setting and each repeat.
    design = np.hstack([np.repeat(np.eye(3), 3, axis=0), np.tile(np.eye(3), (3, 1))[:, 1:]])
    effects, [squares], *_ = np.linalg.lstsq(design, np.ravel(rows))
    interval = stats.t.interval(0.95, 4, effects[1] - effects[2], np.sqrt(2 * squares / 4 / 3))
    assert interval_in(verdict(comparison)) == pytest.approx(interval, abs=6e-4)


@pytest.mark.parametrize(
    ("lead", "noise", "repeats", "least", "most"),
    [
        (0, 1, 3, 0, 0.05),
        (0, 4, 3, 0, 0.05),
        (3, 1, 3, 0.55, 1),
        (0, 1, 5, 0, 0.05),
        (0, 4, 5, 0, 0.05),
        (3, 1, 5, 0.9, 1),
    ],
)
def test_how_often_the_verdict_names_a_winner(runs_scoring, lead, noise, repeats, least, most):
    """The rates in docs/studies.md; `-s` prints them. The third of five settings has the lead, or the extra noise."""
    rng, named = np.random.default_rng(0), []
    runs = runs_scoring(*np.zeros((5, repeats)))
    [planned] = compare(runs)
    for _ in range(2000):
        scores = rng.normal(0, 0.02, (5, repeats))
        scores[2] = noise * scores[2] + lead * 0.02
        scores += rng.normal(0.7, 0.03, repeats)  # some splits are easier than others
        for run, score in zip(runs, scores.flat, strict=True):
            run.result.validation.macro_f1 = score
        groups = sorted(map(replace, planned.groups), key=lambda group: -group.mean)
        is_right = not lead or groups[0].label == "gamma=0.02"
        named.append("more than noise" in verdict(replace(planned, groups=groups)) and is_right)
    print(f"lead {lead}, noise {noise}, {repeats} repeats: {np.mean(named):.1%}")
    assert least <= np.mean(named) <= most


def test_a_setting_that_beat_the_winner_once_is_not_clearly_worse(runs_scoring):
    winner, unsteady = [0.872, 0.858, 0.898], [0.887, 0.713, 0.858]
    steady = ([score - gap for score in winner] for gap in (0.01, 0.02, 0.03))
    [comparison] = compare(runs_scoring(winner, unsteady, *steady))
    assert "Clearly worse" not in verdict(comparison)
    assert set(comparison_table(comparison)["could be best"]) == {"yes"}


def test_a_noisy_rival_is_judged_by_its_own_noise(runs_scoring):
    winner, noisy = [0.90, 0.90, 0.90], [0.91, 0.73, 0.82]
    [comparison] = compare(runs_scoring(winner, noisy, *[[0.825] * 3] * 5))
    sentence = verdict(comparison)
    assert "its lead of 0.080 over gamma=0.01 is within noise" in sentence
    assert "Clearly worse: gamma=0.02; " in sentence
    assert sentence.endswith("as best: gamma=0; gamma=0.01.")
    assert interval_in(sentence) == pytest.approx(stats.t.interval(0.95, 12, 0.08, stats.sem(noisy)), abs=6e-4)


def test_every_interval_over_five_folds_is_one_and_a_half_times_as_wide(runs_scoring):
    def widths(**changes):
        agents = runs_scoring([0.5, 0.6, 0.55, 0.58, 0.52], [0.6, 0.62, 0.65, 0.6, 0.61], **changes)
        baseline = as_baseline(runs_scoring([0.7, 0.64, 0.66, 0.7, 0.62], **changes), "svm")
        [comparison] = compare(agents + baseline)
        on_test = differences_on_test(comparison, comparison.groups[0])
        return np.array(
            [
                *np.diff(interval_in(verdict(comparison))),
                *np.diff(interval_in(against_baselines(comparison))),
                *(on_test["95% to"] - on_test["95% from"]),
            ]
        )

    assert widths(test_on="k-fold") / widths(test_on="random") == pytest.approx([1.5] * 4, abs=0.03)
    one_fold = runs_scoring([0.5, 0.6], test_on="k-fold", split_seed=0)  # as a defender's repeats are
    assert fold_correction(one_fold) == 0


def test_the_verdict_lists_what_cannot_be_ruled_out(runs_scoring):
    [comparison] = compare(runs_scoring([0.80, 0.83, 0.81], [0.5, 0.52, 0.51], [0.82, 0.81, 0.82]))
    assert verdict(comparison).endswith("These cannot be ruled out as best: gamma=0.02; gamma=0.")
    assert list(comparison_table(comparison)["could be best"]) == ["yes", "yes", "no"]


def test_the_baseline_gets_a_paired_interval(runs_scoring):
    agent, boosting = [0.50, 0.70, 0.60], [0.55, 0.76, 0.64]
    baselines = as_baseline(runs_scoring(boosting), "gradient-boosting")
    sentence = against_baselines(compare(runs_scoring(agent) + baselines)[0])
    assert "is 0.050 above the best agent on validation, a clear difference" in sentence
    interval = stats.ttest_rel(boosting, agent).confidence_interval()
    assert interval_in(sentence) == pytest.approx(interval, abs=6e-4)


def test_beside_baselines_the_best_agent_is_an_agent_and_all_that_are_clearly_ahead_are_named(runs_scoring):
    runs = runs_scoring([0.50, 0.70, 0.60], [0.40, 0.61, 0.50])
    baselines = {
        "mlp": [0.99, 0.65, 0.95],  # the highest mean, but unsteady
        "random-forest": [0.60, 0.81, 0.70],
        "svm": [0.55, 0.76, 0.65],
        "adaboost": [0.55, 0.68, 0.62],
        "naive-bayes": [0.30, 0.50, 0.41],
    }
    for method, scores in baselines.items():
        runs += as_baseline(runs_scoring(scores), method)
    first, *_, second = findings(compare(runs)[0])
    assert first.startswith("The best agent on validation is DQN, gamma=0 ")
    assert first.endswith("Every other agent is ruled out.")
    assert "MLP, is 0.263 above the best agent on validation, which could be luck" in second
    ahead = second.partition("clearly ahead of that agent: ")[2]
    assert re.findall(r"(?:^|; )(\w+ \w+)", ahead) == ["random forest", "RBF SVM"]
    assert in_short.answer(compare(runs)[0]) == (
        "On synthetic validation data, “DQN, discount factor 0” is clearly the best agent; random forest and RBF SVM "
        "(on at most 10,000 records) are clearly better than the best agent; MLP scores higher than the best agent, "
        "which could be luck."
    )


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([[0.5, 0.7, 0.6], [0.6, 0.81, 0.7]], "“discount factor 0.01” is clearly the best choice."),
        ([[0.5, 0.7, 0.6], [0.7, 0.6, 0.6]], "is ahead, but its lead over “discount factor 0” could be luck."),
        ([[0.5], [0.9]], "is ahead, but it takes two repeats of each to tell that from luck."),
    ],
)
def test_the_short_answer_claims_no_more_than_the_figures(runs_scoring, rows, said):
    [comparison] = compare(runs_scoring(*rows))
    assert in_short.question(comparison) == "What is the best choice of discount factor?"
    assert in_short.answer(comparison).endswith(said)


def test_a_ranking_that_one_record_decides_says_so(runs_scoring):
    def scored(run, false_alarms, rare_hits):
        confusion = [[1000 - false_alarms, false_alarms, 0], [0, 900, 0], [2 - rare_hits, 0, rare_hits]]
        return run.model_copy(
            update={"result": result_of(Score.of(np.array(confusion), ["N", "DoS", "U2R"], "N"), SCORE)}
        )

    first, second = runs_scoring([0], [0])
    warning = rare_class_warning(compare([scored(first, 50, 2), scored(second, 0, 1)])[0])
    assert (
        "very few validation records" in in_short.warnings(compare([scored(first, 50, 2), scored(second, 0, 1)])[0])[0]
    )
    assert "U2R has only 2 validation records" in warning
    assert "Without that class, gamma=0.01 is first" in warning
    assert rare_class_warning(compare([scored(first, 900, 1), scored(second, 0, 1)])[0]) is None


def test_chosen_runs_go_by_their_names(runs_scoring):
    runs = [
        run.model_copy(update={"study": None, "name": f"try {n}"}) for n, run in enumerate(runs_scoring([0.5, 0.6]))
    ]
    assert [group.label for group in compare(runs)[0].groups] == ["try 0 (2 seeds)"]
    other = runs[0].model_copy(update={"name": "other", "config": QUICK.changed({"novelty_budget": 0.05})})
    said = findings(compare([*runs, other, runs[0].model_copy(update={"name": "again"})])[0])
    assert "'try 1', 'again'" in said[-1]


def test_only_shared_repeats_rank(runs_scoring):
    [comparison] = compare(runs_scoring([0.5, 0.99], [0.6]))
    assert comparison.groups[0].label == "gamma=0.01"
    assert "nobody can say" in verdict(comparison)
    table = comparison_table(comparison, with_test=True)
    assert (list(table["test macro-F1"]), len(comparison.left_out)) == (pytest.approx([0.4, 0.5]), 1)


def test_other_data_or_protocols_are_never_ranked_together(runs_scoring):
    runs = runs_scoring([0.5]) + runs_scoring([0.9], test_on="random") + runs_scoring([0.9], task="binary")
    runs.append(runs[0].with_data(id="other"))
    runs.append(runs[0].with_data(choices=runs[0].data.choices.model_copy(update={"sample": 100})))
    comparisons = compare(runs)
    assert [len(comparison.groups) for comparison in comparisons] == [1] * 5
    assert (comparisons[2].figure, comparisons[2].groups[0].mean) == ("alarm F1", SCORE.alarm.f1)


def test_the_table_has_only_what_differs_and_test_on_request(runs_scoring):
    runs = runs_scoring([0.5, 0.7], [0.8, 0.9], [0.99])
    [comparison] = compare([*runs[:4], runs[4].model_copy(update={"status": "stopped"})])
    table = comparison_table(comparison)
    assert (list(table["gamma"]), list(table["validation macro-F1"])) == (["0.01", "0"], pytest.approx([0.85, 0.6]))
    assert not [name for name in table if "test" in name or "epsilon" in name]
    assert list(comparison_table(comparison, with_test=True)["test macro-F1"]) == pytest.approx([0.15, 0.4])


def test_the_methods_paragraph(store, workspace, tmp_path):
    dataset = workspace.datasets.add(load_dataset(saved(flows().assign(id=range(300)), tmp_path / "lab.csv")))
    study = workspace.studies.start(dataset, Plan.of(QUICK, {"gamma": [0, 0.5]}, 2, ["naive-bayes"]))
    drain(store)
    text = methods(workspace.runs.of_study(study.id))
    facts = [
        dataset.origin.parts[0].sha256,
        "id (a row number",
        "random split",
        "the discount factor (0, 0.5)",
        "0/0 and 1/1",
    ]
    assert [
        fact
        for fact in [*facts, "in batches of 100", "naive Bayes", "class balancing (sqrt)", "Gülmez"]
        if fact not in text
    ] == []


def test_no_setting_is_dropped_from_the_pool(runs_scoring):
    steady = [0.80, 0.81, 0.79, 0.80], [0.84, 0.84, 0.83, 0.85], [0.84, 0.85, 0.83, 0.84]
    assert "Clearly worse: gamma=0." in verdict(compare(runs_scoring(*steady))[0])
    assert "Clearly worse: gamma=0.03." in verdict(compare(runs_scoring(*steady, [0.1, 0.5, 0.2, 0.45]))[0])
    assert len(compare(runs_scoring(*steady, [0.6, 0.99, 0.7, 0.95]))[0].contenders) == 4


def test_a_lesson_and_compare_judge_a_lead_alike(runs_scoring, workspace):
    rng, lesson, clear = np.random.default_rng(0), lessons()["width"], []
    for _ in range(30):
        runs = runs_scoring(*rng.normal([[0.3], [0.85], [0.86]], [[0.015], [0.01], [0.01]], (3, 6)))
        runs = [run.model_copy(update={"variant": number // 6}) for number, run in enumerate(runs)]
        clear.append("more than noise" in verdict(compare(runs)[0]))
        assert ("no clear change" in lesson.observe(workspace, runs)[1][1]) != clear[-1]
    assert 0 < sum(clear) < 30
