"""A worker process: `python -m idsenv.worker HOME SLOT`. The app starts these by itself."""

import gc
import os
import sys
import time

from filelock import Timeout

from idsenv.store import Store
from idsenv.store.pool import Pool, dashboard_is_open
from idsenv.worker import warm_up

_POLL_SECONDS = 0.05
_SPARE_IDLE_SECONDS = 60  # only slot 0 stays warm for longer


def work(store: Store, slot: int) -> None:
    warm_up()  # slow, so only once the slot is ours
    from idsenv.worker.baselines import has_abandoned_fit
    from idsenv.worker.jobs import do_job, forget_data

    idle_since = time.monotonic()
    while (store.database.home / "store.db").exists():
        if claim := store.queue.claim():
            do_job(store, claim)
            gc.collect()  # an agent and its callback refer to each other, and hold the encoded records
            if has_abandoned_fit():
                return
            idle_since = time.monotonic()
            continue
        store.queue.fail_orphans()
        is_spare = time.monotonic() - idle_since > _SPARE_IDLE_SECONDS
        if (is_spare and slot) or not dashboard_is_open(store.database):
            return
        if is_spare:
            forget_data()
        time.sleep(_POLL_SECONDS)


def main() -> None:
    store, slot = Store(sys.argv[1]), int(sys.argv[2])
    try:
        held = store.database.lock(f"slot-{slot}").acquire(timeout=0.5)
    except Timeout:
        return
    with held:
        work(store, slot)
    if (store.database.home / "store.db").exists():
        Pool(store.database).top_up(most=1)  # a job may have come in as this worker left
    os._exit(0)  # at once: a stopped baseline's fit cannot be ended any other way


if __name__ == "__main__":
    main()
