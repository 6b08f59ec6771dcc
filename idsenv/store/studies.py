"""Studies: sets of runs over settings and seeds."""

import secrets
import time
from collections.abc import Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any, cast

from pydantic import BaseModel

from idsenv.config import defender_config
from idsenv.data.dataset import Choices
from idsenv.errors import StoreError, UserError
from idsenv.kinds import LinkedJob
from idsenv.method_changes import change_sentence, changed_lines, changed_since, sources_now
from idsenv.methods import METHODS
from idsenv.results.metrics import Metric
from idsenv.store.database import OWN, VISIBLE, Database
from idsenv.store.datasets import StoredDataset
from idsenv.store.names import checked_name, unused_name
from idsenv.store.plan import Grid, Plan, Variant, kept_on_resume, without_trials
from idsenv.store.ranges import Range
from idsenv.store.run_record import Run, fair_metric
from idsenv.user_code import MethodSource

if TYPE_CHECKING:
    from idsenv.store import Workspace


class Study(BaseModel):
    id: str
    workspace: str
    name: str
    created: float
    dataset_id: str
    dataset: str
    choices: Choices
    plan: Plan
    purpose: str | None = None  # the paper experiment or lesson that it answers
    parent: str | None = None  # for a study of defenders: the run whose detector they all use
    rank_by: str = ""  # the key of a metric. Empty for the usual one

    @property
    def metric(self) -> Metric:
        first = self.plan.variants[0]
        return first.job.result_type.chosen_metric(self.rank_by, first.config)

    def metric_of_trials(self, runs: Sequence[Run]) -> Metric:
        return fair_metric(self.metric, (run for run in runs if run.is_trial))


class Studies:
    def __init__(self, database: Database, workspace: Workspace) -> None:
        self._db, self._workspace = database, workspace.id
        self._runs, self._datasets, self._linked = workspace.runs, workspace.datasets, workspace.linked

    def start(
        self,
        dataset: StoredDataset,
        plan: Plan,
        name: str | None = None,
        purpose: str | None = None,
        since: float | None = None,
        parent: str | None = None,
        rank_by: str = "",
    ) -> Study:
        """With `since`, a time, gives the same study again if it is still active, or was started after that time."""
        for variant in (*plan.variants, *plan.trials):
            variant.job.check(variant.config, dataset)
        rank_by = _checked_metric(rank_by, plan, dataset)
        name = name or f"{dataset.name[:40]}: {_subject(plan)}"
        name = " ".join(name.split())
        with self._db.transaction():
            twin = None if since is None else self._twin(dataset, plan, purpose, parent, since)
            if twin and (plan.search is None or twin.rank_by == rank_by):  # the metric chooses a search's finalists
                return self._change(twin, rank_by=rank_by)
            taken = set(self.names().values())
            study = Study(
                id=secrets.token_hex(4),
                workspace=self._workspace,
                name=unused_name(name, lambda candidate: candidate in taken),
                created=time.time(),
                dataset_id=dataset.id,
                dataset=dataset.name,
                choices=dataset.choices,
                plan=plan,
                purpose=purpose,
                parent=parent,
                rank_by=rank_by,
            )
            self._db.rows("INSERT INTO studies VALUES (?, ?, ?)", study.id, study.workspace, study.model_dump_json())
            self._queue_missing(study, dataset)
            return self.current(study)

    def of_defenders(
        self,
        parent: Run,
        changes: Mapping[str, Any],
        grid: Grid,
        repeats: int,
        trials: int | None = None,
        **options: Any,
    ) -> Study:
        """Defenders over settings and seeds, all behind one run's detector. `options` are those of `start`."""
        plan = Plan.of(defender_config(changes, parent.config), grid, repeats, trials=trials)
        for key, values in grid.items():
            its_range = Range.among(key, values)
            for value in its_range.ends if its_range else values:
                defender_config({key: value}, parent.config)  # refuses what a defender cannot change
        options = {"name": f"{parent.data.name[:40]} defenders: {_subject(plan)}"} | options
        return self.start(
            self._datasets.as_it_was(parent.data.id, parent.data.choices), plan, parent=parent.id, **options
        )

    def all(self) -> list[Study]:
        """Newest first."""
        return self._select("1 ORDER BY rowid DESC")

    def names(self) -> dict[str, str]:
        """By id, newest first, without reading their plans."""
        owner = "SELECT name || ': ' FROM workspaces WHERE id = workspace AND id != ?1"
        query = f"SELECT id, coalesce(({owner}), '') || json_extract(document, '$.name') FROM studies"
        query += f" WHERE {VISIBLE} ORDER BY rowid DESC"
        return {row[0]: row[1] for row in self._db.rows(query, self._workspace)}

    def latest_for(self, purpose: str, dataset: StoredDataset) -> Study | None:
        condition = "json_extract(document, '$.purpose') = ? AND json_extract(document, '$.dataset_id') = ?"
        found = self._select(f"{OWN} AND {condition} ORDER BY rowid DESC", purpose, dataset.id)
        return next((study for study in found if study.choices.for_new_runs() == dataset.choices), None)

    def find(self, study_id: str | None) -> Study | None:
        return next(iter(self._select("id = ?", study_id)), None)

    def get(self, study_id: str) -> Study:
        if (study := self.find(study_id)) is None:
            raise UserError(f"There is no study '{study_id}'.")
        return study

    def current(self, seen: Study) -> Study:
        """A study as it is now, for an action on it."""
        if (study := self.find(seen.id)) is None:
            raise UserError(f"The study '{seen.name}' has been deleted.")
        return study

    def jobs_left(self, study: Study) -> int:
        return int(self._db.value("SELECT count(*) FROM jobs WHERE study = ?", study.id))

    def count_ended(self, study: Study) -> int:
        query = "SELECT count(*) FROM runs WHERE study = ? AND id NOT IN (SELECT run FROM jobs)"
        return int(self._db.value(query, study.id))

    def stop(self, study: Study) -> int:
        """Gives the number of runs that it stopped."""
        with self._db.transaction():
            return sum(self._runs.stop(run) for run in self._runs.of_study(self.current(study).id) if run.is_active)

    def resume(self, study: Study, repeats: int = 0, baselines: Sequence[str] = ()) -> int:
        """Queue every run that has not finished, and give their number. Finished runs are never repeated.

        The plan first grows to at least `repeats` repeats, and by those `baselines` that it lacks.
        """
        dataset = self._datasets.as_it_was(self._own(study).dataset_id, study.choices)
        with self._db.transaction():
            plan = self._own(study).plan.with_repeats(repeats).with_baselines(baselines)
            return self._queue_missing(self._change(study, plan=plan), dataset)

    def after_trial(self, trial: Run) -> None:
        """Queue a search's second round if this was its last trial. A refusal is recorded, and loses no trial."""
        study = self.find(trial.study)
        if study is None or study.plan.search is None or self.jobs_left(study) or not study.plan.is_in_first_round:
            return
        runs = self._runs.of_study(study.id)
        if any(run.status == "stopped" for run in runs):
            return
        try:
            with self._db.savepoint():
                dataset = self._datasets.as_it_was(study.dataset_id, study.choices)
                self._queue_round(self._with_finalists(study, runs), dataset, runs)
        except StoreError:
            raise
        except UserError as error:
            self._change_search(study, problem=str(error))

    def rename(self, study: Study, name: str) -> Study:
        return self._change(study, name=checked_name(name))

    def delete(self, study: Study) -> None:
        with self._db.transaction():
            for run in self._runs.of_study(self._own(study).id):
                self._runs.delete(run)
            self._db.rows("DELETE FROM studies WHERE id = ?", study.id)

    def _twin(
        self, dataset: StoredDataset, plan: Plan, purpose: str | None, parent: str | None, since: float
    ) -> Study | None:
        recent = "(id IN (SELECT study FROM jobs WHERE NOT stop) OR json_extract(document, '$.created') > ?)"
        wanted = dataset.id, dataset.choices, purpose, parent
        for study in self._select(f"{OWN} AND {recent}", since):
            if (study.dataset_id, study.choices, study.purpose, study.parent) == wanted and study.plan.grew_from(plan):
                sources = [source for run in self._runs.of_study(study.id) for source in run.sources]
                if not changed_since(sources):
                    return study
        return None

    def _queue_missing(self, study: Study, dataset: StoredDataset) -> int:
        runs = self._runs.of_study(study.id)
        study = self.current(study)  # reading the runs can find a dead worker, and so end the first round
        if study.plan.search:
            variants = (*study.plan.variants, *study.plan.trials)
            used = dict.fromkeys(one for variant in variants for one in variant.job.methods_used(variant.config))
            study = self._change_search(study, sources=sources_now(used), problem=None)
        queued = self._queue_round(study, dataset, runs)
        if study.plan.is_in_first_round and not self.jobs_left(study):
            return self._queue_round(self._with_finalists(study, runs), dataset, runs)
        return queued

    def _with_finalists(self, study: Study, runs: Sequence[Run]) -> Study:
        assert study.plan.search is not None
        if not (finalists := study.plan.search.best(runs, study.metric_of_trials(runs))):
            raise UserError(f"No trial with new settings has a figure for {study.metric.heading('validation')}.")
        return self._change(study, plan=study.plan.with_finalists(finalists))

    def _change_search(self, study: Study, **changes: object) -> Study:
        assert study.plan.search is not None
        return self._change(study, plan=study.plan.with_search(study.plan.search.model_copy(update=changes)))

    def _queue_round(self, study: Study, dataset: StoredDataset, runs: Sequence[Run]) -> int:
        """Repeat by repeat, so that a study that is cut short still compares like with like."""
        plan, axes = study.plan, study.plan.axes
        if plan.is_in_first_round:
            planned, repeats, of_round = plan.trials, range(1), runs
        else:
            planned, repeats, of_round = plan.variants, plan.repeat_numbers, without_trials(runs)
        unfinished = [run for run in of_round if run.status in ("stopped", "failed")]
        present = {(run.variant, run.repeat) for run in kept_on_resume(of_round)}
        # The longest first, so that no core is left alone with a long one at the end.
        variants = sorted(
            enumerate(planned),
            key=lambda item: _longest_first(item[1], dataset),
        )
        for run in unfinished:
            self._runs.rename(run, "replaced")  # which frees its name for the run that replaces it
        fields = {number: self._fields_of(study, variant) for number, variant in variants}
        kept_sources = {source for run in kept_on_resume(runs) for source in run.sources}
        queued = 0
        for repeat, (number, variant) in product(repeats, variants):
            if (number, repeat) not in present:
                base = variant.config
                config = base.changed({key: getattr(base, key) + repeat for key in base.repeated_seeds})
                place = {"study": study.id, "purpose": study.purpose, "variant": number, "repeat": repeat}
                run = self._runs.submit(
                    dataset, config, axes, in_search=plan.role_of(number), **place, **fields[number]
                )
                _check_same_code(run, kept_sources)
                queued += 1
        for run in unfinished:  # only now, since the last run to go takes a deleted dataset with it
            self._runs.delete(run)
        return queued

    def _fields_of(self, study: Study, variant: Variant) -> dict[str, Any]:
        fields: dict[str, Any] = {"job": variant.job}
        if study.parent is not None:
            job = cast(LinkedJob, variant.job)
            _, fields = self._linked.prepared(job, self._linked.parent(study.parent), dict(variant.config))
        if search := study.plan.search:
            used = variant.job.methods_used(variant.config)
            fields["sources"] = [source for source in search.sources if (source.kind, source.name) in used]
        return fields

    def _own(self, seen: Study) -> Study:
        if (study := self.current(seen)).workspace != self._workspace:
            raise UserError("Only its owner can do that with a study.")
        return study

    def _change(self, study: Study, **changes: object) -> Study:
        with self._db.transaction():
            study = self._own(study).model_copy(update=changes)
            self._db.rows("UPDATE studies SET document = ? WHERE id = ?", study.model_dump_json(), study.id)
        return study

    def _select(self, condition: str, *values: Any) -> list[Study]:
        query = f"SELECT document FROM studies WHERE {VISIBLE} AND {condition}"
        return self._db.documents(Study, query, self._workspace, *values)


def _subject(plan: Plan) -> str:
    axes = ", ".join(plan.axes) or "seeds"
    return f"search of {axes}" if plan.search else axes


def _checked_metric(name: str, plan: Plan, dataset: StoredDataset) -> str:
    """The key of the metric with that name, if the plan's runs will have it."""
    if not name:
        return ""
    first = plan.variants[0]
    chosen = first.job.result_type.chosen_metric(name, first.config)
    if chosen.needs_normal_class and dataset.summary.normal is None:
        raise UserError(f"'{dataset.name}' has no normal class, so its runs cannot be ranked by {chosen.title}.")
    if chosen.subject == "evasion":
        configs = [variant.config for variant in (*plan.variants, *plan.trials)]
        if not all(config.evasion_test for config in configs):
            raise UserError(
                f"To rank by {chosen.title}, switch on the evasion test for every run.", "Add --evasion-test."
            )
        if len({config.attacker_controls for config in configs}) > 1:
            raise UserError(f"Runs that are attacked through different columns cannot be ranked by {chosen.title}.")
    return chosen.key


def _check_same_code(run: Run, kept: set[MethodSource]) -> None:
    """A method that has only failed may be mended and resumed, since its runs are all replaced."""
    for old, new in product(kept, run.sources):
        if (old.kind, old.name) == (new.kind, new.name) and old.hash != new.hash:
            raise UserError(
                f"{change_sentence(old, new)} New runs would not be repeats of this study's, so start a new study, or "
                f"put the code back.\n{changed_lines(old, new)}"
            )


def _longest_first(variant: Variant, dataset: StoredDataset) -> tuple[bool, float]:
    method, config = METHODS[variant.method], variant.config
    return not variant.is_agent, -method.cost * config.episodes * sum(variant.job.hidden_sizes(config, dataset))
