"""A worker's life: hold a slot, do jobs as they come, and leave when nobody needs it."""

import gc
import time
from collections.abc import Sequence

import psutil
from filelock import Timeout

from idsenv.method_transport import PackedMethod
from idsenv.store import Store
from idsenv.store.backup import back_up
from idsenv.store.held_methods import holding
from idsenv.store.pool import Pool, dashboard_is_open
from idsenv.worker import warm_up

_POLL_SECONDS = 0.05
_LOOK_AROUND_SECONDS = 0.5  # the other checks of an idle worker cost many times more than asking for a job
_MOST_IDLE_DATA_BYTES = 400 * 1000**2
_SPARE_IDLE_SECONDS = 60  # only slot 0 stays warm for longer


def _work(store: Store, slot: int, pool: Pool) -> None:
    warm_up()  # slow, so only once the slot is ours
    from idsenv.baselines.fitting import has_abandoned_fit
    from idsenv.worker.jobs import do_job, forget_data

    most_idle_bytes = psutil.Process().memory_info().rss + _MOST_IDLE_DATA_BYTES
    idle_since = next_look = time.monotonic()
    while store.database.path.exists():
        if claim := store.queue.claim(hashes=pool.hashes):
            do_job(store, claim, methods=pool.methods)
            gc.collect()  # an agent and its callback refer to each other, and hold the encoded records
            if has_abandoned_fit():
                return
            idle_since = next_look = time.monotonic()
            continue
        if time.monotonic() < next_look:
            time.sleep(_POLL_SECONDS)
            continue
        next_look = time.monotonic() + _LOOK_AROUND_SECONDS
        store.queue.fail_orphans()
        if store.queue.count_needing_other_methods(pool.hashes):
            return  # which frees the slot for a worker that has them
        if time.monotonic() - idle_since > 1 and psutil.Process().memory_info().rss > most_idle_bytes:
            return  # the only sure way to give memory back. A dashboard starts a fresh worker
        is_spare = time.monotonic() - idle_since > _SPARE_IDLE_SECONDS
        if (is_spare and slot != 0) or not dashboard_is_open(store.database):
            return
        if is_spare:
            forget_data()


def serve(home: str, slot: int, methods: Sequence[PackedMethod]) -> None:
    store = Store(home)
    pool = Pool(store.database, methods)
    try:
        held = store.database.lock(f"slot-{slot}").acquire(timeout=0.5)
    except Timeout:
        return
    with holding(store.database, pool.hashes):
        with held:
            _work(store, slot, pool)
        if store.database.path.exists():
            pool.top_up(most=1)  # a job may have come in as this worker left
            back_up(store.database.home)
