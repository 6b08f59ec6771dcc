"""One workspace's runs: submitting, reading, stopping and deleting."""

import json
import secrets
import time
import zipfile
import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from idsenv.config import RunConfig
from idsenv.data.split import check_hidden
from idsenv.detector import Model, Score, load_model
from idsenv.detector.network import parameter_count
from idsenv.detector.trace import Trace
from idsenv.errors import UserError
from idsenv.limits import check_size
from idsenv.store import caps
from idsenv.store.database import OWN, VISIBLE, Database
from idsenv.store.datasets import Datasets, StoredDataset, checked_name
from idsenv.store.queue import WORKER_DIED, Queue, change_run, end_run
from idsenv.store.run import AGENT, Listed, Run

CURVES = ("episode", "updates", "seconds", "reward", "loss", "epsilon", "accuracy", "macro_f1")
Curves = dict[str, list[float]]


def check_run(dataset: StoredDataset, config: RunConfig) -> None:
    """Refuse what is already known not to work, before it is queued."""
    summary = dataset.summary
    if problem := summary.why_untrainable(config.task):
        raise UserError(problem)
    check_hidden(config.hidden_attacks, summary.attacks)
    check_size(config, dataset.rows_used, len(summary.features), summary.inputs, len(summary.classes))


class Runs:
    def __init__(self, database: Database, workspace: str) -> None:
        self._db, self._workspace, self._queue = database, workspace, Queue(database)

    def submit(self, dataset: StoredDataset, config: RunConfig, **details: Any) -> Run:
        """Queue a run. `details` are further fields of `Run`."""
        if "parent" not in details:  # a linked run has its parent's choices, whatever the dataset's are now
            check_run(dataset, config)
        hidden = details.get("hidden") or config.widths(len(dataset.summary.features))
        fields = {
            "id": secrets.token_hex(4),
            "workspace": self._workspace,
            "name": f"{dataset.name[:60]} {'x'.join(map(str, hidden))}",
            "created": time.time(),
            "dataset_id": dataset.id,
            "dataset": dataset.name,
            "choices": dataset.choices,
            "config": config,
            "hidden": hidden,
        }
        run = Run(**(fields | details))
        with self._db.transaction():
            if caps.is_student(self._db, self._workspace):
                self._check_caps(dataset, run)
            self._db.rows(
                "INSERT INTO runs (id, workspace, study, document) VALUES (?, ?, ?, ?)",
                *(run.id, run.workspace, run.study, run.model_dump_json()),
            )
            for dataset_id in {run.dataset_id, *(addition.dataset_id for addition in run.additions)}:
                keep = "INSERT INTO run_datasets SELECT ?, id FROM datasets WHERE id = ? RETURNING 1"
                if not self._db.value(keep, run.id, dataset_id):
                    raise UserError("Its dataset has just been deleted.")
            self._db.rows(
                "INSERT INTO jobs (kind, workspace, study, priority, run) VALUES (?, ?, ?, ?, ?)",
                *(run.kind, run.workspace, run.study, run.study is None, run.id),
            )
        return run

    def submit_once(self, dataset: StoredDataset, config: RunConfig, **details: Any) -> Run:
        """As `submit`, but a double click gets the run that its first click started."""
        with self._db.transaction():
            for run in self.singles(limit=1):
                is_same = (run.dataset_id, run.choices, run.config) == (dataset.id, dataset.choices, config)
                if is_same and run.is_active and time.time() - run.created < 3:
                    return run
            return self.submit(dataset, config, **details)

    def all(self, limit: int = -1) -> list[Run]:
        """Newest first."""
        return self._select("1 ORDER BY rowid DESC LIMIT ?", limit)

    def listing(self) -> list[Listed]:
        """Newest first."""
        dead = self._queue.fail_orphans()
        fields = (
            "id name status method kind created config.task config.seed validation.macro_f1 test.accuracy protocol.text"
        )
        paths = ", ".join(f"'$.{field}'" for field in fields.split())
        owner = "SELECT name FROM workspaces WHERE id = workspace AND id != ?1"
        query = f"SELECT json_extract(document, {paths}), ({owner}) FROM runs WHERE {VISIBLE} ORDER BY rowid DESC"
        runs = (Listed._make([*json.loads(row[0]), row[1] or ""]) for row in self._db.rows(query, self._workspace))
        return [run._replace(status="failed") if run.id in dead else run for run in runs]

    def singles(self, limit: int = -1) -> list[Run]:
        """One's own runs that are not part of a study, newest first."""
        return self._select(f"{OWN} AND study IS NULL ORDER BY rowid DESC LIMIT ?", limit)

    def of_study(self, study_id: str) -> list[Run]:
        return sorted(self._select("study = ?", study_id), key=lambda run: (run.repeat, run.variant))

    def active(self) -> list[Run]:
        """Running first, then oldest first."""
        return sorted(
            self._select("id IN (SELECT run FROM jobs) ORDER BY rowid"), key=lambda run: run.status != "running"
        )

    def latest_trace(self, dataset: StoredDataset) -> Run | None:
        condition = "json_extract(document, '$.kind') = 'trace' AND json_extract(document, '$.dataset_id') = ?"
        found = self._select(f"{OWN} AND {condition} ORDER BY rowid DESC", dataset.id)
        return next((run for run in found if run.choices == dataset.choices), None)

    def trace(self, run: Run) -> Trace | None:
        document = self._db.value("SELECT document FROM traces WHERE run = ?", self.get(run.id).id)
        return Trace.model_validate_json(document) if document else None

    def sharing_weights(self, run_id: str) -> list[Run]:
        return self._select("? IN (id, json_extract(document, '$.weights_of'))", run_id)

    def find(self, run_id: str | None) -> Run | None:
        return next(iter(self._select("id = ?", run_id)), None)

    def get(self, run_id: str) -> Run:
        if (run := self.find(run_id)) is None:
            raise UserError(f"There is no run '{run_id}'. `idsenv runs` lists them.")
        return run

    def own(self, run: Run) -> Run:
        """A teacher sees and stops students' runs, but changes none."""
        if (found := self.get(run.id)).workspace != self._workspace:
            raise UserError("Only its owner can do that with a run.")
        return found

    def owner_name(self, run: Run) -> str:
        return str(self._db.value("SELECT name FROM workspaces WHERE id = ?", run.workspace))

    def place(self, run: Run) -> int | None:
        return self._queue.place(run.id)

    def curves(self, run: Run, most: int | None = None) -> Curves:
        """A value of each curve for every episode, or for at most `most` evenly spaced ones, the last included."""
        last = self._db.value("SELECT max(episode) FROM episodes WHERE run = ?", run.id) or 0
        wanted = [*range(1, last, -(-last // (most or last or 1)) or 1), last]
        rows = self._db.rows(
            f"SELECT {', '.join(CURVES)} FROM episodes WHERE run = ? AND episode IN (SELECT value FROM json_each(?))"
            " ORDER BY episode",
            *(run.id, json.dumps(wanted)),
        )
        return {name: [row[position] for row in rows] for position, name in enumerate(CURVES)}

    def validation_at(self, run: Run, episode: int) -> Score | None:
        packed = self._db.value("SELECT confusion FROM episodes WHERE run = ? AND episode = ?", run.id, episode)
        if packed is None or not run.classes:
            return None
        confusion = np.frombuffer(zlib.decompress(packed), "<i4").reshape(len(run.classes), -1)
        return Score.of(confusion, run.classes, run.normal)

    def bundle(self, run: Run) -> bytes:
        return self.model(run).to_bytes()

    def model(self, run: Run) -> Model:
        path = self._db.model_path(self.get(run.id).id)
        if not run.has_model or not path.exists():
            why = run.status if run.method == AGENT else "a baseline, kept for its scores alone"
            raise UserError(f"Run {run.id} has no model: it is {why}.")
        with zipfile.ZipFile(path) as archive:
            return replace(load_model(path), dqn_zip=archive.read("dqn.zip"))  # our own file, and only passed on

    def rename(self, run: Run, name: str) -> None:
        change_run(self._db, self.own(run).id, name=checked_name(name))

    def stop(self, run: Run) -> None:
        """A running run keeps its model so far; a queued one just leaves the queue."""
        with self._db.transaction():
            if (now := self.get(run.id)).is_active and now.workspace != self._workspace:
                change_run(self._db, run.id, stopped_by_teacher=True)
            if self._db.value("UPDATE jobs SET stop = 1 WHERE run = ? RETURNING claimed", self.get(run.id).id) == 0:
                end_run(self._db, run.id, status="stopped")

    def delete(self, run: Run) -> None:
        """Its worker, if it has one, sees that it is gone and drops it."""
        self._db.rows("DELETE FROM runs WHERE id = ?", self.own(run).id)
        self._db.model_path(run.id).unlink(missing_ok=True)
        Datasets(self._db, self._workspace).drop_unused()

    def _check_caps(self, dataset: StoredDataset, run: Run) -> None:
        summary = dataset.summary
        caps.check_queue(self._db, self._workspace)
        caps.check_storage(self._db, self._workspace)
        parameters = parameter_count([summary.inputs, *run.hidden, len(summary.classes)])
        caps.check_run_size(run.config, dataset.rows_used, summary.inputs, max(parameters, 1))

    def _select(self, condition: str, *values: Any) -> list[Run]:
        dead = self._queue.fail_orphans()
        rows = self._db.rows(f"SELECT document FROM runs WHERE {VISIBLE} AND {condition}", self._workspace, *values)
        runs = (Run.model_validate_json(row["document"]) for row in rows)
        return [
            run.model_copy(update={"status": "failed", "error": WORKER_DIED}) if run.id in dead else run for run in runs
        ]
