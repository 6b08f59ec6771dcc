"""One workspace's runs: submitting, reading, stopping and deleting."""

import json
import math
import secrets
import time
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from idsenv.config import RunConfig
from idsenv.detector import Episode, Model, Score
from idsenv.detector.bundle import load_stored_model
from idsenv.detector.model import NOT_DENSE
from idsenv.detector.recalibration import with_refitted_guard
from idsenv.detector.typical import Typical, typical_of
from idsenv.errors import UserError, damaged_file
from idsenv.kinds import Job, RecordTrace, Train
from idsenv.method_changes import changed_since, sources_now
from idsenv.store import caps
from idsenv.store.database import OWN, VISIBLE, Database
from idsenv.store.datasets import Datasets, StoredDataset
from idsenv.store.held_back import Holds
from idsenv.store.names import checked_name, unused_name
from idsenv.store.pool import complete_bundle
from idsenv.store.queue import STUDENT_BASELINE, WORKER_DIED, Queue, change_run, end_run, with_fields
from idsenv.store.run_record import LISTED_PATHS, Listed, Run, Training
from idsenv.trace import Trace

CURVES = ("episode", "updates", "seconds", "reward", "loss", "epsilon", "accuracy", "macro_f1", "greedy_reward")
Curves = dict[str, list[float]]
_WITHOUT_MODEL = {
    "queued": "is queued",
    "running": "is running",
    "stopped": "was stopped before it had learned anything",
    "failed": "failed",
}
_TYPICAL_OF_OLD_MODELS: dict[Path, Typical] = {}  # each is found once, since that reads the run's dataset


def from_untrained(curves: Curves, untrained: Episode | None) -> Curves:
    """With episode 0 in front, for a run that recorded it."""
    if untrained is None:
        return curves
    first = dict(untrained) | dict(untrained.validation) | {"episode": 0}
    return {name: [first[name], *values] for name, values in curves.items()}


class Runs:
    def __init__(self, database: Database, workspace: str, holds: Holds) -> None:
        self._db, self._workspace, self._queue, self._holds = database, workspace, Queue(database), holds
        self._datasets = Datasets(database, workspace, holds)

    def submit(self, dataset: StoredDataset, config: RunConfig, axes: Sequence[str] = (), **fields: Any) -> Run:
        """Queue a run. `axes` are the settings that its study varies. `fields` are those of `Run`, such as `job`."""
        job: Job = fields.setdefault("job", Train())
        job.check(config, dataset)
        if "sources" not in fields:
            fields["sources"] = sources_now(job.methods_used(config))
        run = Run(
            id=secrets.token_hex(4),
            workspace=self._workspace,
            name="",
            created=time.time(),
            data=dataset.facts,
            config=config,
            training=Training(hidden=job.hidden_sizes(config, dataset)),
            **fields,
        )
        with self._db.transaction():
            self._holds.check_new(run)
            lane = "any"
            if caps.is_student(self._db, self._workspace):
                caps.check_run(self._db, dataset, run)
                if not run.is_agent:
                    lane = STUDENT_BASELINE
            trial = f"trial {run.variant + 1}: " if run.is_trial else ""
            run.name = unused_name(trial + job.name(run, axes), self._has_run_named)
            self._db.rows(
                "INSERT INTO runs (id, workspace, study, document) VALUES (?, ?, ?, ?)",
                run.id,
                run.workspace,
                run.study,
                run.model_dump_json(),
            )
            for dataset_id in run.dataset_ids:
                if not self._db.value("SELECT 1 FROM datasets WHERE id = ?", dataset_id):
                    raise UserError(f"A dataset that '{run.name}' needs has been deleted.")
                self._db.rows("INSERT INTO run_datasets VALUES (?, ?)", run.id, dataset_id)
            self._db.rows(
                "INSERT INTO jobs (kind, workspace, study, priority, run, after, needs) VALUES (?, ?, ?, ?, ?, ?, ?)",
                lane,
                run.workspace,
                run.study,
                run.study is None,  # a single run has priority
                run.id,
                run.parent,
                json.dumps(run.hashes),
            )
        return run

    def submit_once(self, dataset: StoredDataset, config: RunConfig, since: float, **fields: Any) -> Run:
        """As `submit`, but gives the same run again if it is still active, or was queued after the time `since`."""
        wanted = {"config": config, "job": Train(), "parent": None} | fields
        wanted.pop("lineage", None)  # it follows from the parent
        recent = "(id IN (SELECT run FROM jobs WHERE NOT stop) OR json_extract(document, '$.created') > ?)"
        with self._db.transaction():
            for run in self._select(f"{OWN} AND study IS NULL AND {recent}", since):
                has_same_data = (run.data.id, run.data.choices) == (dataset.id, dataset.choices)
                has_same_work = all(getattr(run, field) == value for field, value in wanted.items())
                if has_same_data and has_same_work and not changed_since(run.sources):
                    return run
            return self.submit(dataset, config, **fields)

    def all(self, limit: int = -1) -> list[Run]:
        """Newest first."""
        return self._select("1 ORDER BY rowid DESC LIMIT ?", limit)

    def listing(self) -> list[Listed]:
        """Newest first."""
        dead = self._queue.fail_orphans()
        paths = ", ".join(f"'$.{path}'" for path in LISTED_PATHS)
        owner = "SELECT name FROM workspaces WHERE id = workspace AND id != ?1"
        query = f"SELECT json_extract(document, {paths}), ({owner}) FROM runs WHERE {VISIBLE} ORDER BY rowid DESC"
        rows = self._db.rows(query, self._workspace)
        runs = [Listed._make([*json.loads(fields), owner_name or ""]) for fields, owner_name in rows]
        runs = [run._replace(status="failed", error=WORKER_DIED) if run.id in dead else run for run in runs]
        return self._holds.listed(runs)

    def singles(self, limit: int = -1) -> list[Run]:
        """One's own runs that are not part of a study or a lesson, newest first."""
        alone = "study IS NULL AND json_extract(document, '$.purpose') IS NULL"
        return self._select(f"{OWN} AND {alone} ORDER BY rowid DESC LIMIT ?", limit)

    def of_study(self, study_id: str) -> list[Run]:
        return sorted(self._select("study = ?", study_id), key=lambda run: (run.repeat, run.variant))

    def active(self) -> list[Run]:
        """Running first, then oldest first."""
        return sorted(
            self._select("id IN (SELECT run FROM jobs) ORDER BY rowid"), key=lambda run: run.status != "running"
        )

    def latest_trace(self, dataset: StoredDataset) -> Run | None:
        condition = "json_extract(document, '$.job') = json(?) AND json_extract(document, '$.data.id') = ?"
        found = self._select(f"{OWN} AND {condition} ORDER BY rowid DESC", RecordTrace().model_dump_json(), dataset.id)
        return next((run for run in found if run.data.choices.for_new_runs() == dataset.choices), None)

    def trace(self, run: Run) -> Trace | None:
        if held := self.current(run).held:
            held.check_records()
        traces = self._db.documents(Trace, "SELECT document FROM traces WHERE run = ?", run.id)
        return traces[0] if traces else None

    def sharing_weights(self, run_id: str) -> list[Run]:
        return self._select("? IN (id, json_extract(document, '$.job.weights_of'))", run_id)

    def started_from(self, run: Run, job_type: type[Job]) -> list[Run]:
        """Newest first."""
        linked = self._select("json_extract(document, '$.parent') = ? ORDER BY rowid DESC", run.id)
        return [other for other in linked if isinstance(other.job, job_type)]

    def trained_alike(self, run: Run, config: RunConfig) -> list[Run]:
        """Its owner's runs that were trained from the start on the same data, with these settings."""
        same = "workspace = ? AND json_extract(document, '$.config') = json(?)"
        found = self._select(same, run.workspace, config.model_dump_json())
        return [other for other in found if other.job == Train() and other.data_key == run.data_key]

    def count_linked(self, run: Run) -> int:
        query = f"SELECT count(*) FROM runs WHERE {OWN} AND json_extract(document, '$.parent') = ?2"
        return int(self._db.value(query, self._workspace, run.id))

    def find(self, run_id: str | None) -> Run | None:
        return next(iter(self._select("id = ?", run_id)), None)

    def get(self, run_id: str) -> Run:
        if (run := self.find(run_id)) is None:
            raise UserError(f"There is no run '{run_id}'.", "`idsenv runs` lists them.")
        return run

    def current(self, seen: Run) -> Run:
        """A run as it is now, for an action on it."""
        if (run := self.find(seen.id)) is None:
            raise UserError(f"The run '{seen.name}' has been deleted.")
        return run

    def owned(self, seen: Run) -> Run:
        """A teacher sees and stops students' runs, but changes none."""
        if (run := self.current(seen)).workspace != self._workspace:
            raise UserError("Only its owner can do that with a run.")
        return run

    def owner_name(self, run: Run) -> str:
        return str(self._db.value("SELECT name FROM workspaces WHERE id = ?", run.workspace))

    def place(self, *runs: Run) -> int | None:
        """The place in the queue of whichever of these runs starts first."""
        return self._queue.place(*(run.id for run in runs))

    def curves(self, run: Run, most: int | None = None, until: float = math.inf) -> Curves:
        """A value of each curve for every episode, or for at most `most` evenly spaced ones, the last included.

        `until` is a number of updates.
        """
        query = "SELECT episode FROM episodes WHERE run = ? AND updates <= ? ORDER BY episode DESC LIMIT 1"
        last = self._db.value(query, run.id, until) or 0
        stride = math.ceil(last / most) if most and last else 1
        wanted = [*range(1, last, stride), last]
        rows = self._db.rows(
            f"SELECT {', '.join(CURVES)} FROM episodes WHERE run = ? AND episode IN (SELECT value FROM json_each(?))"
            " ORDER BY episode",
            run.id,
            json.dumps(wanted),
        )
        return {name: [row[position] for row in rows] for position, name in enumerate(CURVES)}

    def frames(self, run: Run, most: int = -1, until: float = math.inf) -> dict[int, bytes]:
        """The latest pictures of the agent, oldest first, by the number of updates that it had made."""
        if not run.data.classes:  # it was read before its worker began, and a picture means nothing without them
            return {}
        query = "SELECT updates, frame FROM frames WHERE run = ? AND updates <= ? ORDER BY updates DESC LIMIT ?"
        return {row["updates"]: row["frame"] for row in reversed(self._db.rows(query, run.id, until, most))}

    def validation_at(self, run: Run, episode: int) -> Score | None:
        if episode == 0:
            return run.training.untrained.validation if run.training.untrained else None
        packed = self._db.value("SELECT confusion FROM episodes WHERE run = ? AND episode = ?", run.id, episode)
        if packed is None or not run.data.classes:
            return None
        try:
            confusion = np.frombuffer(zlib.decompress(packed), "<i4").reshape(len(run.data.classes), -1)
        except zlib.error:
            raise self._db.damaged() from None
        return Score.of(confusion, run.data.classes, run.data.normal)

    def model_file(self, seen: Run) -> bytes:
        """What the user downloads: a detector's bundle, or else a file of Stable-Baselines3's, as it was stored."""
        run = self.current(seen)
        if run.held and run.is_detector:
            raise UserError(f"{run.held.why} A model's download holds its test scores.")
        if run.model_file in ("bundle", None) or not run.has_result:
            return complete_bundle(self.model_to_share(run))
        path, what = self._db.model_path(run.id), run.model_file
        if not zipfile.is_zipfile(path):
            raise damaged_file(path, f"the {what} of '{run.name}'", f"Train it again to get the same {what}.")
        return path.read_bytes()

    def model_to_share(self, run: Run) -> Model:
        """The stored model, unless its guard could give training records away."""
        if not run.training.guard_can_hold_records:
            return self.model(run)
        return with_refitted_guard(self.model(run), self._datasets.split(run))

    def model(self, seen: Run) -> Model:
        run = self.current(seen)
        if run.job.model_file and not run.has_result:
            raise UserError(f"Run {run.id} has no model: it {_WITHOUT_MODEL[run.status]}.")
        if not run.is_detector:
            instead = f" Its detector is run {run.parent}." if run.parent else ""
            raise UserError(f"Run {run.id} has no detector of its own: it is {run.job.title}.{instead}")
        if not run.has_model:
            raise UserError(
                f"Run {run.id} has no model bundle: {NOT_DENSE}. Its download has a README on how to use it."
            )
        path = self._db.model_path(run.id)
        try:
            model = load_stored_model(path)
        except UserError, OSError:
            advice = "Its scores and curves are kept. Train it again to get the same model."
            raise damaged_file(path, f"the model of '{run.name}'", advice) from None
        if run.held:
            model = replace(model, report=model.report.without_test(run.held.why))
        return model if model.detector.typical.is_from_records else self._with_typical(model, run)

    def _with_typical(self, model: Model, run: Run) -> Model:
        """An older release kept no typical record, so it is found from the run's training records."""
        detector, path = model.detector, self._db.model_path(run.id)
        if path not in _TYPICAL_OF_OLD_MODELS:
            with suppress(UserError):  # a model must still give verdicts when its dataset cannot be read
                split = self._datasets.split(run)
                _TYPICAL_OF_OLD_MODELS[path] = typical_of(detector.encoder, split.train, split.labels.normal)
        return replace(model, detector=replace(detector, typical=_TYPICAL_OF_OLD_MODELS.get(path, detector.typical)))

    def rename(self, run: Run, name: str) -> Run:
        with self._db.transaction():
            change_run(self._db, self.owned(run).id, with_fields(name=checked_name(name)))
            return self.current(run)

    def stop(self, seen: Run) -> bool:
        """A running run keeps its model so far, and a queued one leaves the queue. False if it had been stopped."""
        with self._db.transaction():
            run = self.current(seen)
            jobs = self._db.rows("SELECT claimed FROM jobs WHERE run = ? AND NOT stop", run.id)
            if not jobs:
                return False
            change_run(self._db, run.id, with_fields(stopped_by_teacher=run.workspace != self._workspace))
            if jobs[0]["claimed"]:
                self._db.rows("UPDATE jobs SET stop = 1 WHERE run = ?", run.id)
            else:
                end_run(self._db, run.id, with_fields(status="stopped"))
            return True

    def delete(self, run: Run) -> None:
        """Its worker, if it has one, sees that it is gone and drops it."""
        with self._db.transaction():
            self._db.rows("DELETE FROM runs WHERE id = ?", self.owned(run).id)
            self._db.remove_after_commit(self._db.model_path(run.id))
            self._datasets.drop_unused()

    def _has_run_named(self, name: str) -> bool:
        query = f"SELECT 1 FROM runs WHERE {OWN} AND json_extract(document, '$.name') = ?2"
        return bool(self._db.value(query, self._workspace, name))

    def _select(self, condition: str, *values: Any) -> list[Run]:
        dead = self._queue.fail_orphans()
        query = f"SELECT document FROM runs WHERE {VISIBLE} AND {condition}"
        runs = self._holds.shown(self._db.documents(Run, query, self._workspace, *values))
        return [
            run.model_copy(update={"status": "failed", "error": WORKER_DIED}) if run.id in dead else run for run in runs
        ]
