"""Doing one claimed job, and leaving its run in a true state whatever happens."""

import logging
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from idsenv.agent import defend, train
from idsenv.agent.reviewing import experiment_points
from idsenv.agent.trace import record_trace
from idsenv.baselines.fitting import fit_baseline
from idsenv.data import Dataset, Split
from idsenv.detector import Model
from idsenv.detector.evaluation import evaluate
from idsenv.detector.report import Observer, Point
from idsenv.errors import UserError
from idsenv.methods import METHODS
from idsenv.settings import SPLIT_KEYS
from idsenv.store import Claim, Run, Store
from idsenv.store.queue import Outcome

_last_split: dict[tuple[Any, ...], Split] = {}


def do_job(store: Store, claim: Claim, on_episode: Callable[[Point], None] | None = None) -> Exception | None:
    """Do a job in this process. Returns what made its run fail, if anything did."""

    def record(episode: Point) -> None:
        claim.record(episode)
        if on_episode:
            on_episode(episode)

    def work() -> Outcome:
        run, split = claim.run, _split(store, claim.run)
        parent = store.workspace(run.workspace).linked.parent_model(run)
        claim.describe(**plan_of(run, split))
        if run.traffic and parent:
            datasets = store.workspace(run.workspace).datasets
            traffic = datasets.load(datasets.get(run.traffic.dataset_id))
            for point in experiment_points(parent, split, traffic, run.most_answers, claim.should_stop):
                claim.describe(review_curve=[*claim.run.review_curve, point], protocol=None)
            return Outcome(None, is_complete=not claim.should_stop())
        return Outcome(None) if claim.should_stop() else perform(run, split, record, claim.should_stop, claim, parent)

    return settle(claim, work)


def settle(claim: Claim, work: Callable[[], Outcome]) -> Exception | None:
    with claim:
        try:
            claim.finish(work())
        except Exception as error:
            claim.end(status="failed", error=_reason(error))
            return error
    return None


def perform(
    run: Run,
    split: Split,
    on_episode: Callable[[Point], None],
    should_stop: Callable[[], bool],
    observer: Observer,
    parent: Model | None = None,
) -> Outcome:
    """The part of a job that needs no store, and so can be done on another computer."""
    if not run.is_agent:
        config = run.config.changed({"class_balance": run.class_balance})
        report = fit_baseline(run.method, config, split, should_stop)
        return Outcome(report and report.model_copy(update={"config": run.config}))
    if run.kind == "defend":
        if parent is None:
            raise UserError("A defender needs its detector, so it cannot train on a cluster.")
        defender = defend(parent, split, run.config.model_dump(), on_episode, should_stop, observer=observer)
        return Outcome(defender.report, defender.dqn_zip) if defender.report.updates else Outcome(None)
    if parent and run.kind == "rule":
        ruled = parent.detector.with_rule(run.config.alarm_threshold, run.config.novelty_budget)
        detector, scores = evaluate(ruled, split)
        report = parent.report.model_copy(update={"config": run.config, "change": None, **scores})
        model = Model(detector, report, parent.dqn_zip)
    else:
        model = train(run.config, split, on_episode, should_stop, parent, observer=observer)
    if not model.report.updates:
        return Outcome(None)
    trace = (
        record_trace(run.config, split, model.detector) if run.kind == "trace" and not model.report.stopped else None
    )
    return Outcome(model.report, model.to_bytes(portable=False), trace)


def plan_of(run: Run, split: Split) -> dict[str, Any]:
    return {
        "protocol": split.protocol,
        "classes": split.classes,
        "planned_updates": run.config.episodes
        * run.config.steps(len(split.train))
        * METHODS[run.method].updates_per_step,
        "records": {
            "train": len(set(split.train.rows)) if run.additions or run.answered else len(split.train),
            "validation": len(split.validation),
            "test": len(split.test),
        },
    }


def dataset_of(store: Store, run: Run) -> Dataset:
    return _dataset(store, run.workspace, run.dataset_id)


def forget_data() -> None:
    _dataset.cache_clear()
    _last_split.clear()


def _split(store: Store, run: Run) -> Split:
    """A study's runs come repeat by repeat, so the next one usually has the same split."""
    key = (
        store,
        *run.data_key,
        run.kind == "review",
        *run.first_classes,
        *(getattr(run.config, name) for name in SPLIT_KEYS),
    )
    if key not in _last_split:
        _last_split.clear()
        _last_split[key] = store.workspace(run.workspace).datasets.split(run, dataset_of(store, run))
    return _last_split[key]


@lru_cache(maxsize=1)
def _dataset(store: Store, workspace: str, dataset_id: str) -> Dataset:
    datasets = store.workspace(workspace).datasets
    return datasets.load(datasets.get(dataset_id))


def _reason(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The computer ran out of memory. Try a subsample of the data, or a smaller network or batch."
    if isinstance(error, OSError):
        return f"The store could not be read or written: {error}."
    logging.getLogger(__name__).exception("A run failed")
    return f"{type(error).__name__}: {error}"
