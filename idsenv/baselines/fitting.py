"""Fitting and scoring a baseline with all the help that the agent gets: its split, encoder and class balancing."""

import random
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from idsenv.config import RunConfig
from idsenv.data import Split
from idsenv.data.encoder import Encoder
from idsenv.data.sampling import class_shares, class_weights, subsample
from idsenv.data.training_set import training_set
from idsenv.detector import Report
from idsenv.detector.evasion import Judge
from idsenv.detector.evasion_after_training import attacker_for, with_evasion_tests
from idsenv.detector.explain import roc_of
from idsenv.detector.metrics import Tally
from idsenv.detector.timing import microseconds_per_record
from idsenv.errors import UserError
from idsenv.methods import METHODS

_BLOCK_ROWS = 5000
_MOST_GROWTH = 3  # of a training set that is balanced by repeating records
_SCORES = ("decision_function", "predict_joint_log_proba", "predict_proba")
_RESAMPLED = (
    "The baseline {} takes no sample weights, so its training records were drawn again, with repeats, to give each "
    "class the same share that weights would."
)
_abandoned = threading.Event()


def fit_baseline(method: str, config: RunConfig, split: Split, should_stop: Callable[[], bool]) -> Report | None:
    """None if it was stopped. scikit-learn cannot be interrupted, so a fit runs in a thread that can be left behind."""
    future: Future[Report | None] = Future()
    stop = threading.Event()

    def fit() -> None:
        try:
            with METHODS[method].errors_explained():
                future.set_result(_fit(method, config, split, stop.is_set))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=fit, daemon=True).start()
    while not wait([future], timeout=0.1).done:
        if should_stop():
            stop.set()
            if not wait([future], timeout=0.3).done:
                _abandoned.set()
            return None
    return future.result()


def has_abandoned_fit() -> bool:
    return _abandoned.is_set()


def report_of(
    predict: Callable[[np.ndarray], np.ndarray],
    encoder: Encoder,
    config: RunConfig,
    split: Split,
    should_stop: Callable[[], bool] = lambda: False,
    **facts: Any,
) -> Report:
    """Score anything that turns encoded records into a score for each of the split's classes, or into their indices."""
    facts = {"parameters": None, "updates": 0, "train_seconds": 0, "stopped": False} | facts
    scores = {}
    for part, records in (("validation", split.validation), ("test", split.test)):
        blocks = np.array_split(records.rows, len(records) // _BLOCK_ROWS + 1)
        answers = np.concatenate([predict(encoder.transform(records.frame, rows)) for rows in blocks])
        scores[part] = Tally(split.classes, split.labels.normal).add(records.classes, _verdicts(answers)).score()
    if answers.ndim == 2:
        facts["test_roc"] = roc_of(answers, split.classes, split.labels.normal, split.test)
    facts["scores"] = {"model": scores}
    protocol, notes = split.described_for(encoder)
    kept = list(encoder.features) if config.top_features else []
    report = Report(config=config, protocol=protocol, kept_features=kept, notes=notes, **facts)
    judge = Judge(
        lambda frame: _verdicts(predict(encoder.transform(frame))),
        split.classes,
        split.labels.normal,
        list(encoder.features),
    )
    return with_evasion_tests(report, judge, attacker_for(config, split), split, should_stop)


def _verdicts(answers: np.ndarray) -> np.ndarray:
    return answers if answers.ndim == 1 else np.asarray(answers.argmax(axis=1))


def _fit(name: str, config: RunConfig, split: Split, should_stop: Callable[[], bool]) -> Report | None:
    method, encoder = METHODS[name], split.encoder(config)
    encoder = encoder.without_bins() if method.bins == "none" else encoder
    random.seed(config.seed)  # for a classifier that was not given the seed
    np.random.seed(config.seed)
    classifier = method.load_builder()(config.seed)
    if not (hasattr(classifier, "fit") and any(hasattr(classifier, answer) for answer in (*_SCORES, "predict"))):
        raise UserError(
            f"The baseline {name} must return a scikit-learn classifier, but it returned {type(classifier).__name__}."
        )
    made = training_set(split, config, encoder)
    inputs, truth = made.inputs, made.truth
    used = subsample(np.arange(len(truth)), truth, method.most_records)
    weights = None
    if config.class_balance != "none" or config.class_weights:  # each class weighs as much as it does for the agent
        shares = class_shares(np.bincount(truth), config.class_balance) * class_weights(config, split.classes)
        class_totals = len(used) * shares / shares.sum()
        weight_by_class = class_totals / np.bincount(truth[used])
        weights = weight_by_class[truth[used]]
    weight_option, notes = _weight_option(classifier), []
    if weights is not None and method.bins != "in batches" and not weight_option:
        used, weights = _resampled(used, truth[used], class_totals, config.seed), None
        notes = [_RESAMPLED.format(name)]
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        started = time.perf_counter()
        if method.bins == "in batches":
            classifier.fit(inputs, truth, np.ones(len(truth)) if weights is None else weights, should_stop)
        else:
            options = {} if weights is None else {weight_option: weights}
            classifier.fit(np.ascontiguousarray(inputs[used]), truth[used], **options)
        facts = {"train_seconds": time.perf_counter() - started, "records_seen": len(used)}
        if should_stop():
            return None
        predict = partial(_class_scores, classifier)
        facts["scoring_microseconds"] = microseconds_per_record(
            lambda frame, rows: predict(encoder.transform(frame, rows)), encoder, split
        )
        report = report_of(predict, encoder, config, split, should_stop, **facts)
        return report.model_copy(update={"notes": [*report.notes, *notes]})


def _weight_option(classifier: Any) -> str:
    """The keyword by which `fit` takes sample weights, or nothing. A pipeline passes them on to its last step."""
    if isinstance(classifier, Pipeline):
        name, last_step = classifier.steps[-1]
        keeps_its_rows = not any(hasattr(step, "fit_resample") for _, step in classifier.steps)
        return f"{name}__{option}" if keeps_its_rows and (option := _weight_option(last_step)) else ""
    return "sample_weight" if has_fit_parameter(classifier, "sample_weight") else ""


def _resampled(rows: np.ndarray, truth: np.ndarray, class_totals: np.ndarray, seed: int) -> np.ndarray:
    """Rows in the proportions of `class_totals`. No row comes twice before all of its class have come once."""
    rng = np.random.default_rng(seed)
    growth_that_loses_no_row = (np.bincount(truth) / class_totals).max()
    class_totals = class_totals * min(growth_that_loses_no_row, _MOST_GROWTH)
    drawn = [
        np.resize(rng.permutation(rows[truth == code]), max(round(total), 1)) for code, total in enumerate(class_totals)
    ]
    return rng.permutation(np.concatenate(drawn))


def _class_scores(classifier: Any, inputs: np.ndarray) -> np.ndarray:
    """Raw scores where there are any, since probabilities round to 0 and 1. Without any, the verdicts, and no ROC."""
    name = next((name for name in _SCORES if hasattr(classifier, name)), None)
    if name is None:
        return np.asarray(classifier.predict(inputs)).astype(int).ravel()
    scores = getattr(classifier, name)(inputs)
    if scores.ndim == 1:  # of two classes, it scores only the second against the first
        scores = np.column_stack([np.zeros(len(scores)), scores])
    return np.asarray(scores)
