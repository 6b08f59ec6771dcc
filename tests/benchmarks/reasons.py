"""Whether an explanation's top features matter to the verdict, and how long explaining takes."""

import io
from statistics import median

import numpy as np

from idsenv.agent import train
from idsenv.config import preset
from idsenv.data import load_dataset, make_split
from idsenv.data.frames import in_memory, view
from idsenv.detector import predict_files
from idsenv.detector.explanation import Explainer
from idsenv.detector.typical import frame_of
from tests.benchmarks.measure import row, seconds, spread
from tests.benchmarks.quality import OTHERS
from tests.support import KDD_TEST, KDD_TRAIN

SEEDS = range(3)
ALARMS, DRAWS, TOP = 200, 10, 3


def reasons(_):
    """Default settings. Each seed has its own split, model and sample of test alarms."""
    row("data", "top three", "three at random", "three that differ", "same first reason", "same three reasons")
    for name, files in {"NSL-KDD": (KDD_TRAIN, KDD_TEST), "CIC-IDS2017": [OTHERS["CIC-IDS2017"]]}.items():
        dataset, figures = load_dataset(*files), []
        for seed in SEEDS:
            config = preset(seed=seed, split_seed=seed)
            split = make_split(dataset, config)
            figures.append(shares(train(config, split).detector, split.test, np.random.default_rng(seed)))
        row(name, *map(spread, zip(*figures, strict=True)))


def shares(detector, records, rng):
    names, explainer = list(detector.encoder.features), Explainer(detector)
    is_alarm = detector.verdicts(records.frame, records.rows) != detector.normal
    alarms = in_memory(view(records.frame, rng.choice(records.rows[is_alarm], ALARMS, replace=False), names))
    explanations = [explainer.explain(alarms, at) for at in range(ALARMS)]
    top = [list(why.contributions)[:TOP] for why in explanations]
    differing = [[name for name in names if why.record[name] != why.typical.values[name]] for why in explanations]

    def ended_at_random(choices):
        draws = [[rng.permutation(among)[:TOP] for among in choices] for _ in range(DRAWS)]
        return np.mean([ended(detector, alarms, drawn) for drawn in draws])

    measures = detector.measure(alarms)
    quick = explainer.contributions(alarms, np.arange(ALARMS), measures.q, detector.decide(measures))
    quick_top = np.array(names)[np.argsort(-quick, axis=1, kind="stable")[:, :TOP]]
    return (
        ended(detector, alarms, top),
        ended_at_random([names] * ALARMS),
        ended_at_random(differing),
        np.mean(quick_top[:, 0] == np.array(top)[:, 0]),
        np.mean([set(one) == set(other) for one, other in zip(quick_top, top, strict=True)]),
    )


def ended(detector, alarms, chosen):
    """The share of alarms that end when each one's chosen features get their typical values."""
    changed = alarms.copy()
    for name, typical in frame_of(detector.encoder, detector.typical.values).items():
        cells = changed[name].astype(object).mask([name in features for features in chosen], typical[0])
        changed[name] = cells.astype(float if typical.dtype == float else "category")
    return np.mean(detector.verdicts(changed) == detector.normal)


def reasons_time(folder):
    """CIC-IDS2017 and the default network."""
    split = make_split(load_dataset(OTHERS["CIC-IDS2017"]))
    detector, test = train(preset(), split).detector, split.test
    times = [seconds(lambda at=at: Explainer(detector).explain(test.frame, at)) for at in test.rows[:50]]
    row("features", "one explanation, median seconds", "the slowest of 50")
    row(len(detector.encoder.features), median(times), max(times))
    test.to_frame().to_csv(file := folder / "reasons.csv", index=False)
    row("reasons", "records a second")
    for count in (0, TOP):
        elapsed = seconds(lambda count=count: predict_files(detector, file, io.BytesIO(), reasons=count))
        row(count, round(len(test) / elapsed))
