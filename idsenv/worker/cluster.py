"""Forwards a study's jobs to a Dask cluster. The store's queue stays the only queue."""

import pickle
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

from distributed import Client, Event, Future, wait

from idsenv.data import Dataset, make_split
from idsenv.data.split import SplitFacts
from idsenv.detector.report import Observer, Point
from idsenv.errors import UserError
from idsenv.method_transport import pack_methods, unpack_methods
from idsenv.store import Claim, Run, Store
from idsenv.store.queue import Outcome
from idsenv.worker.jobs import dataset_of, perform, settle
from idsenv.worker.work_order import WorkOrder

_MOST_IN_FLIGHT = 256
_ONE_SET_OF_METHODS = threading.Lock()  # a Dask worker's threads share the tables of methods


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            self._client = Client(address, timeout=10)
        except (OSError, ValueError, TypeError) as error:
            raise UserError(f"No Dask scheduler answers at {address} ({error}).") from None
        self._datasets: dict[str, Future] = {}
        self._threads = ThreadPoolExecutor(_MOST_IN_FLIGHT)
        self._in_flight: set[str] = set()
        self._methods = pack_methods()

    def top_up(self, store: Store, study_id: str) -> None:
        """Claim as many jobs as the cluster has idle threads."""
        hashes = [method.source.hash for method in self._methods]
        while len(self._in_flight) < min(_MOST_IN_FLIGHT, self.size()) and (
            claim := store.queue.claim(study_id, hashes)
        ):
            self._in_flight.add(claim.run.id)
            self._threads.submit(self._forward, claim, self._dataset(store, claim.run))

    def size(self) -> int:
        return int(sum(self._client.nthreads().values()))

    def close(self) -> None:
        self._client.close()
        self._threads.shutdown()

    def _dataset(self, store: Store, run: Run) -> Future:
        # A task rather than a scatter: the scheduler keeps it, so it outlives any worker and is still sent once.
        if run.data.id not in self._datasets:
            packed = zlib.compress(pickle.dumps(dataset_of(store, run).in_memory()), 1)
            self._datasets[run.data.id] = self._client.submit(_unpack, packed, pure=False)
        return self._datasets[run.data.id]

    def _forward(self, claim: Claim, dataset: Future) -> None:
        def work() -> Outcome:
            methods = [method for method in self._methods if method.source.hash in claim.run.hashes]
            future = self._client.submit(_perform_there, claim.run, dataset, pickle.dumps(methods), pure=False)
            while not future.done():
                if claim.should_stop():
                    Event(f"stop-{claim.run.id}", self._client).set()
                with suppress(TimeoutError):
                    wait(future, timeout=0.2)
            facts, observer, episodes, outcome = future.result()
            claim.record_split(facts)
            if observer.untrained:
                claim.record_untrained(observer.untrained)
            for updates, frame in observer.frames.items():
                claim.record_frame(updates, frame)
            for episode in episodes:
                claim.record(episode)
            return Outcome(*outcome)

        try:
            settle(claim, work)
        finally:
            self._in_flight.discard(claim.run.id)


def _unpack(packed: bytes) -> Any:
    return pickle.loads(zlib.decompress(packed))  # our own bytes, on the channel that Dask itself pickles over


def _perform_there(run: Run, dataset: Dataset, methods: bytes) -> tuple[SplitFacts, Observer, list[Point], Outcome]:
    split = make_split(replace(dataset, choices=run.data.choices), run.config)
    episodes: list[Point] = []
    observer = Observer()
    with _ONE_SET_OF_METHODS if run.sources else nullcontext():
        unpack_methods(pickle.loads(methods), run.sources)
        outcome = perform(WorkOrder(run, split, episodes.append, Event(f"stop-{run.id}").is_set, observer))
    return split.facts, observer, episodes, outcome
