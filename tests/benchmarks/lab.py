"""The answers of the teacher's 90-minute lab, on the synthetic demo."""

from idsenv import defend, demo_dataset, make_split, preset, train
from idsenv.baselines.fitting import fit_baseline
from tests.benchmarks.measure import row, spread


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

    for changes in (*({"hidden": size} for size in ("3x3", "8x8", "30x30")), {"gamma": 0}, {"gamma": 0.9}):
        reports = [train(config.changed(changes), split).report for config, split in repeats]
        row(changes, spread([report.validation.macro_f1 for report in reports]))
    reports = [fit_baseline("gradient-boosting", config, split, lambda: False) for config, split in repeats]
    row("gradient boosting", spread([report.validation.macro_f1 for report in reports]))

    row("gamma", "policy", "test return", "innocent hosts blocked")
    for gamma in (0.9, 0):
        for policy, score in defend(model, repeats[0][1], {"gamma": gamma}).report.response.items():
            row(gamma, policy, score.mean_return, score.innocent_blocked)
