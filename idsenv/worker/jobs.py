"""Doing one claimed job, and leaving its run in a true state whatever happens."""

import logging
from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any

from idsenv.config import SPLIT_KEYS
from idsenv.data import Dataset, Split
from idsenv.detector.report import Point
from idsenv.errors import UserError
from idsenv.method_transport import PackedMethod, unpack_methods
from idsenv.store import Claim, Run, Store
from idsenv.store.queue import Outcome
from idsenv.worker.work_order import WorkOrder

_last_split: dict[tuple[Any, ...], Split] = {}


def do_job(
    store: Store, claim: Claim, on_episode: Callable[[Point], None] | None = None, methods: Sequence[PackedMethod] = ()
) -> Exception | None:
    """Do a job in this process. Returns what made its run fail, if anything did. `methods` were sent to a worker."""

    def record(episode: Point) -> None:
        claim.record(episode)
        if on_episode:
            on_episode(episode)

    def work() -> Outcome:
        unpack_methods(methods, claim.run.sources)
        workspace = store.workspace(claim.run.workspace, is_worker=True)
        parent = workspace.linked.parent_model(claim.run)
        if claim.run.parent:
            claim.record_parent(workspace.linked.parent(claim.run.parent))
        run, split = claim.run, _split(store, claim.run)
        claim.record_split(split.facts)
        if claim.should_stop():
            return Outcome()

        def load(dataset_id: str) -> Dataset:
            return workspace.datasets.load(workspace.datasets.get(dataset_id))

        return perform(WorkOrder(run, split, record, claim.should_stop, claim, parent, load))

    return settle(claim, work)


def settle(claim: Claim, work: Callable[[], Outcome]) -> Exception | None:
    with claim:
        try:
            claim.finish(work())
        except Exception as error:
            claim.fail(_reason(error))
            return error
    return None


def perform(order: WorkOrder) -> Outcome:
    module, name = order.run.job.worker.split(":")
    outcome: Outcome = getattr(import_module(f"idsenv.{module}"), name)(order)
    return outcome


def dataset_of(store: Store, run: Run) -> Dataset:
    return _dataset(store, run.workspace, run.data.id)


def forget_data() -> None:
    _dataset.cache_clear()
    _last_split.clear()


def _split(store: Store, run: Run) -> Split:
    """A study's runs come repeat by repeat, so the next one usually has the same split."""
    key = (
        store,
        *run.data_key,
        repr(run.lineage),
        *(stage.job.is_brief for stage in run.stages),
        *(getattr(run.config, name) for name in SPLIT_KEYS),
    )
    if key not in _last_split:
        _last_split.clear()
        datasets = store.workspace(run.workspace, is_worker=True).datasets
        _last_split[key] = datasets.split(run, dataset_of(store, run))
    return _last_split[key]


@lru_cache(maxsize=1)
def _dataset(store: Store, workspace: str, dataset_id: str) -> Dataset:
    datasets = store.workspace(workspace, is_worker=True).datasets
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
