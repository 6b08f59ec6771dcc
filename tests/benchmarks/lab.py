"""The answers of the teacher's 90-minute lab, on the synthetic demo."""

import tempfile
from pathlib import Path

from idsenv import defend, demo_dataset, make_split, preset, train
from idsenv.analysis.comparison import compare
from idsenv.analysis.verdict import findings
from idsenv.detector.neurons import neurons_of
from idsenv.store import Store
from idsenv.store.plan import Plan
from tests.benchmarks.measure import row, spread
from tests.support import drain


def gamma_study(title, config, baselines=()):
    """The gamma step, with what Compare says of it."""
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder))
        workspace = store.workspace()
        study = workspace.studies.start(
            workspace.datasets.get("demo"), Plan.of(config, {"gamma": [0, 0.9]}, 3, baselines)
        )
        drain(store)
        [comparison] = compare(workspace.runs.of_study(study.id))
    for group in comparison.in_plan_order:
        row(title, group.label, spread(group.scores))
    row(title, " ".join(findings(comparison)))


def lab(_):
    configs = [preset("gradual", seed=seed, split_seed=seed) for seed in range(3)]
    repeats = [(config, make_split(demo_dataset(), config)) for config in configs]
    model = train(*repeats[0])
    report = model.report
    row("validation accuracy, before and after", report.untrained.validation.accuracy, report.validation.accuracy)
    for episode in (model.episodes[9], model.episodes[-1]):
        row(
            f"episode {episode.number}: epsilon, reward, greedy", episode.epsilon, episode.reward, episode.greedy_reward
        )
    test = report.test
    row("test accuracy, majority baseline, macro-F1", test.accuracy, test.largest_class_accuracy, test.macro_f1)
    row("unseen attacks caught", report.caught()["unseen"]["caught"])

    row("hidden size", "validation macro-F1", "useful neurons", "neurons that never fire")
    for size in ("3x3", "30x30", "300x300"):
        scores, neurons = [], []
        for config, split in repeats:
            sized = train(config.changed({"hidden": size}), split)
            scores.append(sized.report.validation.macro_f1)
            neurons.append(neurons_of(sized.detector, split.validation))
        row(size, spread(scores), spread([one.useful for one in neurons]), spread([one.silent for one in neurons]))
    gamma_study("quick", preset("quick"), ["gradient-boosting"])
    gamma_study("gradual", preset("gradual"))
    gamma_study("gradual, 400 episodes", preset("gradual", episodes=400))

    row("gamma", "policy", "test return", "innocent hosts blocked")
    for gamma in (0.9, 0):
        for policy, score in defend(model, repeats[0][1], {"gamma": gamma}).report.response.items():
            row(gamma, policy, score.mean_return, score.innocent_blocked)
