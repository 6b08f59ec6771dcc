"""Waiting for a study from a program that has no dashboard to start its workers."""

import time
from collections.abc import Callable

from idsenv.errors import UserError
from idsenv.store import Store, Study
from idsenv.store.backup import back_up
from idsenv.store.held_methods import holding
from idsenv.store.pool import Pool, core_count

_POLL_SECONDS = 0.05


def wait_for(
    store: Store,
    study: Study,
    on_change: Callable[[int], object],
    on_poll: Callable[[], object] | None = None,
    start_workers: bool = True,
) -> None:
    """`on_change` gets the number of runs that have ended."""
    studies, pool, ended = store.workspace().studies, Pool(store.database), 0
    with holding(store.database, pool.hashes):
        while studies.jobs_left(study):
            ended_now = studies.count_ended(study)
            store.queue.fail_orphans()
            if on_poll:
                on_poll()
            if start_workers:
                pool.top_up(core_count())
            if trouble := pool.trouble():
                raise UserError(trouble)
            if ended_now > ended:
                ended = ended_now
                on_change(ended)
            time.sleep(_POLL_SECONDS)
    back_up(store.database.home)
