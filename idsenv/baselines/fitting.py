"""Fitting and scoring a baseline with all the help that the agent gets: its split, encoder and class balancing."""

import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from idsenv.config import RunConfig
from idsenv.data import Split
from idsenv.data.sampling import class_shares, class_weights, subsample
from idsenv.data.split import Records
from idsenv.detector import Report, Score
from idsenv.detector.metrics import Tally
from idsenv.methods import METHODS

_BLOCK_ROWS = 20_000
_abandoned = threading.Event()


def fit_baseline(method: str, config: RunConfig, split: Split, should_stop: Callable[[], bool]) -> Report | None:
    """None if it was stopped. A fit cannot be interrupted, so it runs in a thread that is then left behind."""
    future: Future[Report] = Future()

    def fit() -> None:
        try:
            future.set_result(_fit(method, config, split))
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


def report_of(predict: Callable[[np.ndarray], np.ndarray], config: RunConfig, split: Split, **facts: Any) -> Report:
    """Score anything that turns encoded records into indices of the split's classes."""
    encoder = split.encoder(config)

    def score(records: Records) -> Score:
        blocks = np.array_split(records.rows, len(records) // _BLOCK_ROWS + 1)
        verdicts = np.concatenate([predict(encoder.transform(records.frame, rows)) for rows in blocks])
        return Tally(split.classes, split.labels.normal).add(records.classes, verdicts).score()

    facts = {"parameters": None, "updates": 0, "train_seconds": 0, "stopped": False} | facts
    return Report(
        config=config, protocol=split.protocol, validation=score(split.validation), test=score(split.test), **facts
    )


def _fit(method: str, config: RunConfig, split: Split) -> Report:
    classifier = METHODS[method].load_builder()(config.seed)
    train, truth = split.train, split.train.codes(split.classes)
    used = subsample(np.arange(len(train)), truth, METHODS[method].most_records)
    inputs = split.encoder(config).transform(train.frame, train.rows[used])
    weights = None
    if config.class_balance != "none" or config.class_weights:  # each class weighs as much as it does for the agent
        shares = class_shares(np.bincount(truth), config.class_balance) * class_weights(config, split.classes)
        weights = (len(used) * shares / shares.sum() / np.bincount(truth[used]))[truth[used]]
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        started = time.perf_counter()
        classifier.fit(inputs, truth[used], sample_weight=weights)
        seconds = time.perf_counter() - started
        return report_of(classifier.predict, config, split, train_seconds=seconds, records_seen=len(used))
