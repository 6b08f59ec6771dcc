"""Starting worker processes. Each holds a numbered slot, so there is never more than one for each core."""

import logging
import math
import os
import pickle
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil

from idsenv.detector import Model
from idsenv.errors import COULD_NOT_START, StoreError, UserError
from idsenv.method_transport import PackedMethod, pack_methods
from idsenv.paths import PACKAGE
from idsenv.store.backup import back_up
from idsenv.store.database import Database
from idsenv.store.held_methods import holding
from idsenv.store.queue import Queue, core_count

_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)
_YIELDS_BY = 5  # nice levels: enough for pages to go first, while a run still gets its share of a busy computer
_BACKUP_SECONDS = {"idle": 2, "busy": 120}
_MOST_TIME_ON_BACKUPS = 0.05  # as a share. A large store is copied less often
_FAILED_BACKUP_SECONDS = 30
_ONE_BUNDLE_AT_A_TIME = threading.Lock()
_TICK_SECONDS = 0.2
_RESTART_SECONDS = 5  # after a worker that could not start, so that a broken install does not spin


def dashboard_is_open(database: Database) -> bool:
    return any(database.is_held(path.stem) for path in (database.home / "locks").glob("dashboard-*.lock"))


def complete_bundle(model: Model) -> bytes:
    """A model's bundle with its `dqn.zip`. Making one needs torch, so a process of its own does that."""
    if model.dqn_zip:
        return model.to_bytes()
    with _ONE_BUNDLE_AT_A_TIME:
        command = [sys.executable, "-m", "idsenv.worker.complete_bundle"]
        given = model.to_bytes(portable=False)
        done = subprocess.run(
            command, input=given, capture_output=True, cwd=PACKAGE.parent, env=os.environ | _ONE_THREAD
        )
    if done.returncode:
        raise UserError("The bundle could not be made. The computer may be short of memory. Try again.")
    return done.stdout


class Pool:
    def __init__(self, database: Database, methods: Sequence[PackedMethod] | None = None) -> None:
        """Its workers get these methods of the user's, or else those that are registered in this process."""
        self._db, self._queue, self._given_methods = database, Queue(database), methods
        self._held_by_dashboard = ExitStack()
        self._started: dict[int, tuple[subprocess.Popen[bytes], float]] = {}
        self.backup_problem: str | None = None  # why the latest backup failed
        self._backup_ended, self._backup_rest = -math.inf, 0.0
        self._closing = threading.Event()
        self._dashboard = database.lock(f"dashboard-{secrets.token_hex(4)}")
        self._thread = threading.Thread(target=self._supervise, name="idsenv-pool", daemon=True)

    @cached_property
    def methods(self) -> Sequence[PackedMethod]:
        return pack_methods() if self._given_methods is None else self._given_methods

    @property
    def hashes(self) -> list[str]:
        return [method.source.hash for method in self.methods]

    def top_up(self, most: int, least: int = 0) -> None:
        """Start as many workers as the jobs need, within these bounds."""
        self._queue.fail_orphans()
        waiting, busy = self._queue.counts()
        if for_others := self._queue.count_needing_other_methods(self.hashes):
            # A worker that is only kept warm would take a slot from the program that has those methods.
            waiting, least = max(0, waiting - for_others), 0
        free = [slot for slot in range(core_count()) if not self._is_filled(slot)]
        needed = waiting + busy if waiting else 0
        wanted = max(least, min(most, needed))
        running = core_count() - len(free)
        missing = max(0, wanted - running)
        for slot in free[:missing]:
            self._started[slot] = self._start(slot), time.monotonic()

    def open_dashboard(self) -> None:
        """Keep one worker warm, and the queue moving, until `close_dashboard` or this process's end."""
        self._dashboard.acquire()
        self._held_by_dashboard.enter_context(holding(self._db, self.hashes))
        self._thread.start()

    def close_dashboard(self) -> None:
        self._closing.set()
        self._thread.join()
        back_up(self._db.home)
        self._held_by_dashboard.close()
        self._dashboard.release()
        with suppress(OSError):
            Path(self._dashboard.lock_file).unlink()

    def has_workers(self) -> bool:
        return any(map(self._is_filled, range(core_count())))

    def trouble(self) -> str | None:
        """Why queued runs are not starting, if workers are crashing."""
        if any(process.poll() == COULD_NOT_START for process, _ in list(self._started.values())):
            return f"A worker could not start. The reason is in {self._db.home / 'worker.log'}."
        return None

    def _supervise(self) -> None:
        while not self._closing.is_set():
            try:
                self.top_up(core_count(), least=1)
                self._back_up_if_due()
            except StoreError as error:
                logging.getLogger(__name__).error("%s", error)
                self._closing.wait(_RESTART_SECONDS)
            except Exception:  # nothing may end supervision for good
                logging.getLogger(__name__).exception("Workers could not be started")
                self._closing.wait(_RESTART_SECONDS)
            self._closing.wait(_TICK_SECONDS)

    def _back_up_if_due(self) -> None:
        started = time.monotonic()
        usual_rest = _BACKUP_SECONDS["busy" if any(self._queue.counts()) else "idle"]
        if started - self._backup_ended < max(usual_rest, self._backup_rest):
            return
        self.backup_problem = back_up(self._db.home)
        self._backup_ended = time.monotonic()
        self._backup_rest = (self._backup_ended - started) / _MOST_TIME_ON_BACKUPS
        if self.backup_problem:
            self._backup_rest += _FAILED_BACKUP_SECONDS

    def _is_filled(self, slot: int) -> bool:
        if slot in self._started:
            process, started = self._started[slot]
            has_just_failed = process.poll() == COULD_NOT_START and time.monotonic() - started < _RESTART_SECONDS
            if process.returncode is None or has_just_failed:
                return True
        return self._db.is_held(f"slot-{slot}")

    def _start(self, slot: int) -> subprocess.Popen[bytes]:
        # Its own process group keeps Ctrl-C away from it. A new session would too, but would cancel its low priority.
        apart: dict[str, Any]
        if sys.platform == "win32":
            apart = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
            priority = psutil.BELOW_NORMAL_PRIORITY_CLASS
        else:
            apart, priority = {"process_group": 0}, min(psutil.Process().nice() + _YIELDS_BY, 19)
        with (self._db.home / "worker.log").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "idsenv.worker", str(self._db.home), str(slot)],
                cwd=PACKAGE.parent,  # finds this very package, installed or not, and nothing in the user's folder
                env=os.environ | _ONE_THREAD,
                stdin=subprocess.PIPE if self.methods else subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **apart,
            )
        with suppress(psutil.Error):
            psutil.Process(process.pid).nice(priority)
        if process.stdin:
            with suppress(OSError), process.stdin as pipe:  # a worker that could not start is reported by `trouble`
                pipe.write(pickle.dumps(self.methods))
        return process
