"""The job queue. A claimed job is alive for exactly as long as its worker holds its file lock."""

import json
import math
import os
import threading
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from idsenv.data.split import SplitFacts
from idsenv.detector import Episode, Report
from idsenv.detector.report import Observer, Point
from idsenv.errors import StoreError
from idsenv.files import replacing
from idsenv.kinds import LinkedJob
from idsenv.methods import METHODS
from idsenv.results import Result
from idsenv.results.response import ResponseReport
from idsenv.store.database import Database
from idsenv.store.held_methods import held_hashes
from idsenv.store.run_record import Run, RunData, Training
from idsenv.trace import Trace

WORKER_DIED = (
    "Its process ended before the run did. It was killed, or the computer ran out of memory or disk space, or was "
    "shut down."
)
_SECONDS_TO_OFFER_METHODS = 30  # a program queues its jobs a moment before it starts its workers

# ?4 holds the hashes of the user's methods that a worker has. NULL stands for all of them.
_HAS_ITS_METHODS = """(
    ?4 IS NULL OR NOT EXISTS (SELECT 1 FROM json_each(needs) WHERE value NOT IN (SELECT value FROM json_each(?4)))
)"""
# Single runs go before studies. Within that, workspaces take turns, starting with whoever has waited longest.
# Students' baselines can take minutes, so they always leave a worker free for the others.
STUDENT_BASELINE = "student baseline"
_IN_ORDER = f"""
SELECT run FROM (
    SELECT *, row_number() OVER (PARTITION BY workspace ORDER BY priority DESC, id) AS turn FROM jobs
    WHERE NOT claimed AND (after IS NULL OR after NOT IN (SELECT run FROM jobs)) AND {_HAS_ITS_METHODS}
    AND (kind != '{STUDENT_BASELINE}' OR ?3 > (SELECT count(*) FROM jobs WHERE claimed AND kind = '{STUDENT_BASELINE}'))
) AS waiting JOIN workspaces ON workspaces.id = waiting.workspace
WHERE ?1 IS NULL OR ?1 IN (run, study) ORDER BY priority DESC, turn, served, waiting.id LIMIT ?2
"""


class Outcome(NamedTuple):
    """What a job leaves. One that was stopped before it learned anything leaves nothing."""

    report: Report | ResponseReport | None = None  # with the fields of `Training` that are known at the end
    result: Result | None = None
    model_file: bytes | None = None
    trace: Trace | None = None
    is_complete: bool = False

    @classmethod
    def of(cls, report: Report | ResponseReport, result_type: type[Result], model_file: bytes | None = None) -> Self:
        result = result_type(**_fields_of(report, result_type))
        return cls(report, result, model_file, is_complete=not report.stopped)


def _fields_of(report: BaseModel, record_type: type[BaseModel]) -> dict[str, Any]:
    return {name: value for name, value in report if name in record_type.model_fields}


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


RunUpdate = Callable[[Run], Run]


def with_fields(**fields: Any) -> RunUpdate:
    return lambda run: run.model_copy(update=fields)


def change_run(database: Database, run_id: str, change: RunUpdate) -> Run | None:
    """Change a run as it is now, unless it has been deleted."""
    with database.transaction():
        found = database.documents(Run, "SELECT document FROM runs WHERE id = ?", run_id)
        if not found:
            return None
        run = change(found[0])
        database.rows("UPDATE runs SET document = ? WHERE id = ?", run.model_dump_json(), run_id)
        return run


def end_run(database: Database, run_id: str, change: RunUpdate) -> Run | None:
    with database.transaction():
        was_told_to_stop = database.value("SELECT stop FROM jobs WHERE run = ?", run_id)
        database.rows("DELETE FROM jobs WHERE run = ?", run_id)
        last = database.rows(
            "SELECT updates, seconds FROM episodes WHERE run = ? ORDER BY episode DESC LIMIT 1", run_id
        )
        so_far = {"updates": last[0]["updates"], "train_seconds": last[0]["seconds"]} if last else {}
        run = change_run(database, run_id, lambda run: change(run.with_training(**so_far)))
        if run and run.is_trial and not was_told_to_stop:
            from idsenv.store import Workspace  # which is built on this module

            # In this transaction, so that it happens exactly once, and the search is never without a job.
            Workspace(database, run.workspace, is_worker=True).studies.after_trial(run)
    if run is None or not run.has_result:
        for leftover in database.model_path(run_id).parent.glob(f"{run_id}.*"):
            leftover.unlink(missing_ok=True)
    return run


class Claim(Observer):
    """A job in hand, and everything that its worker may write."""

    def __init__(self, database: Database, job: int, run: Run) -> None:
        self._db, self.run = database, run
        self.interrupted = threading.Event()  # a stop from within this process
        self._lock = database.lock(f"job-{job}")
        self._lock.acquire()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._lock.release()
        with suppress(OSError):
            Path(self._lock.lock_file).unlink()

    def record_parent(self, parent: Run) -> None:
        if isinstance(job := self.run.job, LinkedJob):
            self._change(lambda run: job.started(run, parent))

    def record_split(self, facts: SplitFacts) -> None:
        run = self.run
        steps = run.config.episodes * run.config.steps(facts.training_rows)
        rollouts = math.ceil(steps / run.config.rollout_steps)
        planned = run.training.planned_updates or rollouts * METHODS[run.method].updates_per_step
        known = {"protocol": facts.protocol, "classes": facts.classes, "records": facts.records}
        self._change(lambda run: run.with_data(**known).with_training(planned_updates=planned))

    def record_untrained(self, episode: Episode) -> None:
        self._change(lambda run: run.with_training(untrained=episode))

    def record_result(self, so_far: Result) -> None:
        self._change(with_fields(result=so_far))

    def should_stop(self) -> bool:
        """True as well when the run has been deleted."""
        return self.interrupted.is_set() or self._db.value("SELECT stop FROM jobs WHERE run = ?", self.run.id) != 0

    def record(self, point: Point) -> None:
        accuracy, macro_f1, confusion = 0.0, 0.0, b""  # a response run has no classes
        if isinstance(point, Episode):
            accuracy, macro_f1 = point.validation.accuracy, point.validation.macro_f1
            confusion = zlib.compress(np.array(point.validation.confusion, "<i4").tobytes(), 1)
        self._db.rows(
            "INSERT OR REPLACE INTO episodes SELECT id, ?, ?, ?, ?, ?, ?, ?, ?, ?, ? FROM runs WHERE id = ?",
            point.number,
            point.updates,
            point.seconds,
            point.reward,
            point.loss,
            point.epsilon,
            accuracy,
            macro_f1,
            confusion,
            point.greedy_reward,
            self.run.id,
        )

    def record_frame(self, updates: int, frame: bytes) -> None:
        self._db.rows(
            "INSERT OR REPLACE INTO frames SELECT id, ?, ? FROM runs WHERE id = ?", updates, frame, self.run.id
        )

    def finish(self, outcome: Outcome) -> None:
        """The model is whole on disk before the run says that it has one."""
        if outcome.model_file:
            with replacing(self._db.model_path(self.run.id)) as file:
                file.write(outcome.model_file)
        if outcome.trace:
            self._db.rows(
                "INSERT INTO traces SELECT id, ? FROM runs WHERE id = ?", outcome.trace.model_dump_json(), self.run.id
            )

        def finished(run: Run) -> Run:
            if outcome.report:
                run = run.with_training(**_fields_of(outcome.report, Training))
                if outcome.report.as_built:
                    run = run.with_training(**dict(outcome.report.as_built))
                run = run.with_data(**_fields_of(outcome.report, RunData))  # a protocol can gain a warning
            status = "finished" if outcome.is_complete else "stopped"
            return run.model_copy(update={"status": status, "result": outcome.result or run.result})

        self._end(finished)

    def fail(self, reason: str) -> None:
        self._end(with_fields(status="failed", error=reason))

    def _end(self, change: RunUpdate) -> None:
        self.run = self._db.retrying(lambda: end_run(self._db, self.run.id, change)) or change(self.run)

    def _change(self, change: RunUpdate) -> None:
        self.run = change_run(self._db, self.run.id, change) or self.run


class Queue:
    def __init__(self, database: Database) -> None:
        self._db = database

    def claim(self, only: str | None = None, hashes: Sequence[str] | None = None) -> Claim | None:
        """The next job, or the next of one run or study. With `hashes`, it needs no method of the user's but those."""
        if not self._db.value("SELECT 1 FROM jobs WHERE claimed = 0 LIMIT 1"):  # idle polls take no write lock
            return None
        self._db.keep_reserve()
        with self._db.transaction():
            run_id = self._db.value(
                _IN_ORDER, only, 1, max(1, core_count() - 1), None if hashes is None else json.dumps(hashes)
            )
            if run_id is None:
                return None
            run = change_run(self._db, run_id, with_fields(status="running"))
            if run is None:
                return None
            self._db.rows("UPDATE jobs SET claimed = 1 WHERE run = ?", run_id)
            job = self._db.value("SELECT id FROM jobs WHERE run = ?", run_id)
            self._db.rows("UPDATE workspaces SET served = ? WHERE id = ?", time.time(), run.workspace)
            return Claim(self._db, job, run)  # locked before anyone can see it claimed

    def place(self, *run_ids: str) -> int | None:
        """1 if one of these runs is next."""
        wanted, waiting = set(run_ids), self._db.rows(_IN_ORDER, None, -1, math.inf, None)
        return next((place for place, row in enumerate(waiting, 1) if row["run"] in wanted), None)

    def counts(self) -> tuple[int, int]:
        """How many jobs are waiting, and how many are being done."""
        [(total, claimed)] = self._db.rows("SELECT count(*), coalesce(sum(claimed), 0) FROM jobs")
        return total - claimed, claimed

    def count_needing_other_methods(self, hashes: Sequence[str]) -> int:
        """How many waiting jobs cannot be done with these methods of the user's."""
        return len(self._needing_other_methods(hashes))

    def fail_orphans(self) -> set[str]:
        """Mark as failed every run whose worker has died, or whose methods no running program has.

        Gives those of the first sort that a full disk kept it from marking.
        """
        with suppress(StoreError):
            self._fail_stranded()
        unrecorded = set()
        for job in self._db.rows("SELECT id, run FROM jobs WHERE claimed = 1"):
            if not self._db.is_held(f"job-{job['id']}"):
                try:
                    self._db.retrying(partial(self._fail, job["id"], job["run"]))
                except StoreError:
                    unrecorded.add(job["run"])
                with suppress(OSError):
                    Path(self._db.lock(f"job-{job['id']}").lock_file).unlink()
        return unrecorded

    def _needing_other_methods(self, hashes: Sequence[str]) -> list[str]:
        query = f"SELECT run FROM jobs WHERE NOT claimed AND needs != '[]' AND NOT {_HAS_ITS_METHODS}"
        return [row["run"] for row in self._db.rows(query, None, None, None, json.dumps(hashes))]

    def _fail_stranded(self) -> None:
        if not self._needing_other_methods([]):  # the usual case, which needs no look at the locks
            return
        held = held_hashes(self._db)
        query = """SELECT document FROM runs JOIN jobs ON jobs.run = runs.id
            WHERE runs.id = ? AND NOT claimed AND json_extract(document, '$.created') < ?"""
        for run_id in self._needing_other_methods(sorted(held)):
            values = run_id, time.time() - _SECONDS_TO_OFFER_METHODS
            if not self._db.value(query, *values):
                continue
            with self._db.transaction():
                for run in self._db.documents(Run, query, *values):  # again, since it may have just been claimed
                    missing = next(source for source in run.sources if source.hash not in held)
                    reason = (
                        f"It needs the {missing.kind} {missing.name} with the hash {missing.hash}, which no running "
                        f"idsenv had. Start idsenv with --methods {missing.file}, and train it again."
                    )
                    end_run(self._db, run_id, with_fields(status="failed", error=reason))

    def _fail(self, job: int, run_id: str) -> None:
        with self._db.transaction():
            if self._db.value("SELECT 1 FROM jobs WHERE id = ?", job):  # it may have just finished
                end_run(self._db, run_id, with_fields(status="failed", error=WORKER_DIED))
