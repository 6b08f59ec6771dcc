"""Doing one claimed job, and leaving its run in a true state whatever happens."""

import logging
import sqlite3
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import torch

from idsenv.agent import train
from idsenv.data import Dataset, Split, make_split
from idsenv.detector import Episode
from idsenv.errors import UserError
from idsenv.store import Claim, Run, Store


def do_job(store: Store, claim: Claim, on_episode: Callable[[Episode], None] | None = None) -> Exception | None:
    """Returns what made the run fail, if anything did."""

    def record(episode: Episode) -> None:
        claim.record(episode)
        if on_episode:
            on_episode(episode)

    with claim:
        try:
            split, config = split_of(store, claim.run), claim.run.config
            claim.describe(
                protocol=split.protocol,
                classes=split.classes,
                planned_updates=config.episodes * config.steps(len(split.train)),
                records={"train": len(split.train), "validation": len(split.validation), "test": len(split.test)},
            )
            claim.finish(train(config, split, record, claim.should_stop))
        except Exception as error:
            claim.end(status="failed", error=_reason(error))
            return error
    return None


def split_of(store: Store, run: Run) -> Split:
    return make_split(replace(_dataset(store, run.workspace, run.dataset_id), choices=run.choices), run.config)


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
