"""Queueing a run that starts from another run: from its model, or to repeat it."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from idsenv.config import RunConfig
from idsenv.detector import Model
from idsenv.errors import UserError
from idsenv.kinds import LinkedJob
from idsenv.store.database import Database
from idsenv.store.queue import change_run
from idsenv.store.run_record import Run
from idsenv.store.runs import CURVES

if TYPE_CHECKING:
    from idsenv.store import Workspace


class Linked:
    def __init__(self, database: Database, workspace: Workspace) -> None:
        self._db, self._workspace, self._runs = database, workspace, workspace.runs

    def start(self, job: LinkedJob, seen: Run, changes: Mapping[str, Any] = {}, since: float = math.inf) -> Run:
        """Queue a job that starts from a run's detector. The same request is not queued twice: see `submit_once`."""
        dataset = self._workspace.datasets.as_it_was(self._runs.owned(seen).data.id, seen.data.choices)
        with self._db.transaction():
            config, fields = self.prepared(job, seen, changes)
            run = self._runs.submit_once(dataset, config, since, **fields)
            return self._with_weights_of(run, self._runs.current(seen)) if job.shares_weights else run

    def prepared(self, job: LinkedJob, seen: Run, changes: Mapping[str, Any]) -> tuple[RunConfig, dict[str, Any]]:
        """The settings of such a run, and its fields that come from its parent."""
        parent = self._runs.owned(seen)
        if not (job.waits_for_parent and parent.is_active and parent.is_detector):
            self._runs.model(parent)  # which says why, if there is none
        if parent.training.reward_function and job.trains_detector:
            raise UserError(
                f"Run {parent.id} cannot learn further here: its reward function {parent.training.reward_function} "
                "was given to train() in Python, and is not stored. Train it with a registered reward."
            )
        job, config = job.after(parent, changes, self._workspace)
        return config, {"job": job, "parent": parent.id, "lineage": parent.stages}

    def repeat(self, seen: Run, since: float = math.inf) -> Run:
        """Queue the work that made a run once more, with the same data, choices and starting weights."""
        run = self._runs.owned(seen)
        job, parent, lineage = run.job.again(run)
        if not job.worker:
            raise UserError(f"Its weights are those of {job.title}, so they cannot be trained again here.")
        if parent and not self.parent(parent).is_active:
            self._runs.model(self.parent(parent))
        # A run that starts from another model needs that model's split. Any other gets today's rules.
        choices = run.data.choices if parent else run.data.choices.for_new_runs()
        dataset = self._workspace.datasets.as_it_was(run.data.id, choices)
        with self._db.transaction():
            again = self._runs.submit_once(dataset, run.config, since, job=job, parent=parent, lineage=lineage)
            # Its rule is still the one that was picked from several, with their test scores in view.
            change_run(self._db, again.id, lambda new: new.with_training(rules_scored=run.training.rules_scored))
            return self._runs.current(again)

    def parent_model(self, run: Run) -> Model | None:
        return self._runs.model(self.parent(run.parent)) if run.parent else None

    def parent(self, parent_id: str) -> Run:
        if (parent := self._runs.find(parent_id)) is None:
            raise UserError(f"Run {parent_id}, which this one starts from, has been deleted.")
        return parent

    def _with_weights_of(self, run: Run, parent: Run) -> Run:
        """It gets its parent's training and curves, and counts against all runs that share those weights."""
        family = self._runs.sharing_weights(run.lineage[-1].run)
        count = max(relative.training.rules_scored for relative in family) + 1
        change_run(self._db, run.id, lambda run: run.model_copy(update={"training": parent.training}))
        for relative in family:
            change_run(self._db, relative.id, lambda run: run.with_training(rules_scored=count))
        columns = f"{', '.join(CURVES)}, confusion"
        query = f"INSERT INTO episodes (run, {columns}) SELECT ?, {columns} FROM episodes WHERE run = ?"
        self._db.rows(query, run.id, parent.id)
        self._db.rows("INSERT INTO frames SELECT ?, updates, frame FROM frames WHERE run = ?", run.id, parent.id)
        return self._runs.current(run)
