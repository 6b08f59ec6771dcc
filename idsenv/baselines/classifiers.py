"""scikit-learn's classifiers on the agent's own split, encoder and class balancing."""

import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future, wait
from importlib import import_module
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from idsenv.data import Split
from idsenv.data.sampling import class_shares, subsample
from idsenv.data.split import Records
from idsenv.detector import Report, Score
from idsenv.detector.metrics import Tally
from idsenv.store.run_record import SVM_RECORDS, Run

# Defaults, except where a default fails: these need more iterations, or break on a class with a few records.
_CLASSIFIERS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "logistic-regression": ("linear_model", "LogisticRegression", {"max_iter": 500}),
    "svm": ("svm", "SVC", {}),
    "random-forest": ("ensemble", "RandomForestClassifier", {}),
    "gradient-boosting": (
        "ensemble",
        "HistGradientBoostingClassifier",
        {"early_stopping": False, "l2_regularization": 1},
    ),
    "adaboost": ("ensemble", "AdaBoostClassifier", {}),
    "naive-bayes": ("naive_bayes", "GaussianNB", {}),
    "mlp": ("neural_network", "MLPClassifier", {}),
}
_abandoned = threading.Event()


def fit_baseline(run: Run, split: Split, should_stop: Callable[[], bool]) -> Report | None:
    """None if it was stopped. A fit cannot be interrupted, so it runs in a thread that is then left behind."""
    future: Future[Report] = Future()

    def fit() -> None:
        try:
            future.set_result(_fit(run, split))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=fit, daemon=True).start()
    while not wait([future], timeout=0.1).done:
        if should_stop():
            _abandoned.set()
            return None
    return future.result()


def has_abandoned_fit() -> bool:
    return _abandoned.is_set()


def _fit(run: Run, split: Split) -> Report:
    name, config = run.method, run.config
    module, kind, options = _CLASSIFIERS[name]
    classifier = getattr(import_module(f"sklearn.{module}"), kind)(**options)
    if "random_state" in classifier.get_params():
        classifier.set_params(random_state=config.seed)
    train, truth = split.train, split.train.codes(split.classes)
    encoder = split.encoder(config.scaling)
    used = subsample(np.arange(len(train)), truth, SVM_RECORDS if name == "svm" else None)
    inputs = encoder.transform(train.frame, train.rows[used])
    weights = None
    if run.class_balance != "none":  # each class weighs as much as the agent sees of it
        shares = class_shares(np.bincount(truth), run.class_balance)
        weights = (len(used) * shares / np.bincount(truth[used]))[truth[used]]

    def score(records: Records) -> Score:
        verdicts = classifier.predict(encoder.transform(records.frame, records.rows))
        return Tally(split.classes, split.labels.normal).add(records.classes, verdicts).score()

    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        started = time.perf_counter()
        classifier.fit(inputs, truth[used], sample_weight=weights)
        return Report(
            config=config,
            protocol=split.protocol,
            parameters=None,
            updates=0,
            train_seconds=time.perf_counter() - started,
            stopped=False,
            validation=score(split.validation),
            test=score(split.test),
        )
