"""Doing one claimed job, and leaving its run in a true state whatever happens."""

import logging
import sqlite3
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import torch

from idsenv.agent import train
from idsenv.data import Dataset, Split, make_split
from idsenv.detector import Episode
from idsenv.errors import UserError
from idsenv.store import Claim, Run, Store
from idsenv.store.queue import Outcome
from idsenv.store.run import AGENT
from idsenv.worker.baselines import fit_baseline


def do_job(store: Store, claim: Claim, on_episode: Callable[[Episode], None] | None = None) -> Exception | None:
    """Do a job in this process. Returns what made its run fail, if anything did."""

    def record(episode: Episode) -> None:
        claim.record(episode)
        if on_episode:
            on_episode(episode)

    def work() -> Outcome:
        split = make_split(dataset_of(store, claim.run), claim.run.config)
        claim.describe(**plan_of(claim.run, split))
        return perform(claim.run, split, record, claim.should_stop)

    return settle(claim, work)


def settle(claim: Claim, work: Callable[[], Outcome]) -> Exception | None:
    with claim:
        try:
            claim.finish(work())
        except Exception as error:
            claim.end(status="failed", error=_reason(error))
            return error
    return None


def perform(run: Run, split: Split, on_episode: Callable[[Episode], None], should_stop: Callable[[], bool]) -> Outcome:
    """The part of a job that needs no store, and so can be done on another computer."""
    if run.method != AGENT:
        return Outcome(fit_baseline(run.method, run.config, split, should_stop))
    model = train(run.config, split, on_episode, should_stop)
    return Outcome(model.report, model.to_bytes())


def plan_of(run: Run, split: Split) -> dict[str, Any]:
    return {
        "protocol": split.protocol,
        "classes": split.classes,
        "planned_updates": run.config.episodes * run.config.steps(len(split.train)),
        "records": {"train": len(split.train), "validation": len(split.validation), "test": len(split.test)},
    }


def dataset_of(store: Store, run: Run) -> Dataset:
    return replace(_dataset(store, run.workspace, run.dataset_id), choices=run.choices)


def warm_up() -> None:
    """torch imports a large part of itself when the first optimiser is made."""
    torch.optim.Adam([torch.zeros(1, requires_grad=True)]).step()


def forget_data() -> None:
    _dataset.cache_clear()


@lru_cache(maxsize=1)
def _dataset(store: Store, workspace: str, dataset_id: str) -> Dataset:
    datasets = store.workspace(workspace).datasets
    return datasets.load(datasets.get(dataset_id))


def _reason(error: Exception) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The computer ran out of memory. Try a subsample of the data, or a smaller network or batch."
    if isinstance(error, OSError | sqlite3.OperationalError):
        return f"The store could not be read or written: {error}."
    logging.getLogger(__name__).exception("A run failed")
    return f"{type(error).__name__}: {error}"
