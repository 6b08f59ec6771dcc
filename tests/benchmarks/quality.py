"""Scores over seeds. Test records are only reported."""

from idsenv.agent import train
from idsenv.config import preset
from idsenv.data import load_dataset, make_split
from tests.benchmarks.measure import row, spread
from tests.support import KDD_TEST, KDD_TRAIN


def papers(_):
    dataset = load_dataset(KDD_TRAIN, KDD_TEST)
    for name, test_on in (("alavizadeh-2022", "dataset"), ("gulmez-2021", "dataset"), ("gulmez-2021", "random")):
        configs = [preset(name, test_on=test_on, seed=seed, split_seed=seed) for seed in range(3)]
        tests = [train(config, make_split(dataset, config)).report.test for config in configs]
        recalls = [f"{own} {spread([test.per_class[own].recall for test in tests])}" for own in tests[0].classes]
        row(name, test_on, spread([test.accuracy for test in tests]), *recalls)
