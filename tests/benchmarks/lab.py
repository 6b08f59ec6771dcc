"""The answers of the 90-minute lab on the synthetic demo, and of the ready assignments on the demo and on NSL-KDD."""

import tempfile
import tomllib
from collections import defaultdict
from pathlib import Path

import numpy as np

from idsenv import defend, demo_dataset, load_dataset, make_split, preset, train
from idsenv.analysis import in_short, robustness
from idsenv.analysis.comparison import compare
from idsenv.analysis.verdict import findings
from idsenv.detector.neurons import neurons_of
from idsenv.paths import asset
from idsenv.results.metrics import metric
from idsenv.store import Store
from idsenv.store.plan import Plan
from tests.benchmarks.measure import row, spread
from tests.support import KDD_TEST, KDD_TRAIN, drain

SEEDS = 3
# The network of the assignment on costly misses.
DAILY_ATTACKS, DAILY_NORMAL, COST_OF_A_MISS = 100, 99_900, 20


def lab(_):
    configs = [preset("gradual", seed=seed, split_seed=seed) for seed in range(SEEDS)]
    repeats = [(config, make_split(demo_dataset(), config)) for config in configs]
    models = [(train(config, split), split) for config, split in repeats]
    first_run(models)
    neurons(repeats)
    hidden_sizes(study("Home's hidden sizes", preset("gradual"), {"hidden": ["3x3", "30x30", "300x300"]}))
    study("quick", preset("quick"), {"gamma": [0, 0.9]}, ["gradient-boosting"])
    study("gradual", preset("gradual"), {"gamma": [0, 0.9]})
    study("gradual, 400 episodes", preset("gradual", episodes=400), {"gamma": [0, 0.9]})
    defenders(models)
    assignments("demo", None)
    if KDD_TRAIN.exists():
        assignments("NSL-KDD", load_dataset(KDD_TRAIN, KDD_TEST))


def show(figures):
    """Seed 0 is what a student's first run gets."""
    row("figure", "seed 0", "all seeds")
    for name, values in figures.items():
        row(name, f"{values[0]:.3f}", spread(values))


def first_run(models):
    figures = defaultdict(list)
    for model, _ in models:
        report, test = model.report, model.report.test
        found = {
            "validation accuracy before training": report.untrained.validation.accuracy,
            "validation accuracy": report.validation.accuracy,
            "test accuracy": test.accuracy,
            "majority baseline": test.largest_class_accuracy,
            "test macro-F1": test.macro_f1,
            "unseen attacks caught": report.caught()["unseen"]["caught"],
        }
        for episode in (model.episodes[9], model.episodes[-1]):
            for name in ("epsilon", "reward", "greedy_reward"):
                found[f"episode {episode.number}: {name}"] = getattr(episode, name)
        for name, value in found.items():
            figures[name].append(value)
    show(figures)


def neurons(repeats):
    row("hidden size", "useful neurons", "neurons that never fire")
    for size in ("30x30", "300x300"):
        found = [
            neurons_of(train(config.changed({"hidden": size}), split).detector, split.validation)
            for config, split in repeats
        ]
        row(size, spread([one.useful for one in found], 0), spread([one.silent for one in found], 0))


def defenders(models):
    figures = defaultdict(list)
    for seed, (model, split) in enumerate(models):
        for gamma in (0.9, 0):
            for policy, score in defend(model, split, {"gamma": gamma, "seed": seed}).report.response.items():
                figures[f"gamma {gamma}, {policy}: test return"].append(score.mean_return)
                figures[f"gamma {gamma}, {policy}: innocent hosts blocked"].append(score.innocent_blocked)
    show(figures)


def study(title, config, grid, baselines=(), dataset=None):
    """Prints each setting's validation macro-F1, and what Compare says. Without a dataset it takes the demo."""
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder))
        workspace = store.workspace()
        stored = workspace.datasets.add(dataset) if dataset else workspace.datasets.get("demo")
        started = workspace.studies.start(stored, Plan.of(config, grid, SEEDS, baselines))
        drain(store)
        [comparison] = compare(workspace.runs.of_study(started.id))
    for group in comparison.in_plan_order:
        row(title, group.label, spread(group.scores))
    row(title, " ".join(findings(comparison)))
    return comparison


def assignments(name, dataset):
    answers = {"hidden-sizes": hidden_sizes, "costly-misses": costly_misses, "evasion": evasion}
    for key, ready in tomllib.loads(asset("assignments.toml")).items():
        answers[key](study(f"{key} on {name}", preset(**ready["fixed"]), ready["grid"], dataset=dataset))


def hidden_sizes(comparison):
    smallest, classes = comparison.in_plan_order[0], comparison.classes("validation")
    row(f"{smallest.label}: true class", "validation records", "recall", "most often mistaken for")
    recalls = [
        np.diag(score.confusion) / np.sum(score.confusion, 1) for score in smallest.detection_scores("validation")
    ]
    for place, counts in enumerate(smallest.confusion("validation", classes)):
        mistakes = np.where(np.arange(len(classes)) == place, 0, counts)
        recall = spread([repeat[place] for repeat in recalls], 2)
        row(classes[place], round(counts.sum()), recall, classes[mistakes.argmax()])


def costly_misses(comparison):
    row("setting", "attacks caught", "false alarms", "misses a day", "false alarms a day", "cost a day")
    for group in comparison.in_plan_order:
        caught, false_alarms = (np.array(group.measured(metric(key))) for key in ("attacks_caught", "false_alarms"))
        misses, alarms = DAILY_ATTACKS * (1 - caught), DAILY_NORMAL * false_alarms
        a_day = spread(misses, 1), spread(alarms, 0), spread(COST_OF_A_MISS * misses + alarms, 0)
        row(group.label, spread(caught, 4), spread(false_alarms, 4), *a_day)


def evasion(comparison):
    [contest] = robustness.contests(comparison)
    budgets = (0, 10, 100)
    row("setting", *(f"recall at budget {budget}" for budget in budgets), "false alarms")
    for group in comparison.in_plan_order:
        tests = contest.tests(group, "validation")
        recalls = (spread([test.recall(budget).value for test in tests]) for budget in budgets)
        row(group.label, *recalls, spread(contest.false_alarms(group, "validation"), 4))
    row(" ".join(in_short.under_evasion(comparison)))
    row(" ".join(findings(comparison.among(comparison.in_plan_order, metric("false_alarms")))))
