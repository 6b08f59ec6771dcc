"""Studies: sets of runs over settings and seeds."""

import math
import secrets
import time
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from pydantic import BaseModel

from idsenv.config import RunConfig
from idsenv.data.dataset import Choices
from idsenv.errors import UserError
from idsenv.store.database import OWN, VISIBLE, Database
from idsenv.store.datasets import MAX_NAME, Datasets, StoredDataset, checked_name
from idsenv.store.run import AGENT, BASELINES, Run
from idsenv.store.runs import Runs, check_run

MAX_RUNS = 2000
# Settings that change which records are scored, or what counts as right. Runs that differ in one are never ranked.
PROTOCOL_KEYS = ("task", "test_on", "hide")

Grid = Mapping[str, Sequence[Any]]


class Variant(BaseModel):
    """One setting of a study, or one baseline."""

    config: RunConfig
    method: str = AGENT


class Plan(BaseModel):
    variants: list[Variant]
    repeats: int

    @classmethod
    def of(cls, base: RunConfig, grid: Grid, repeats: int = 3, baselines: Sequence[str] = ()) -> "Plan":
        """Every combination of the grid's values, and the baselines on each protocol among them."""
        if unknown := [name for name in baselines if name not in BASELINES]:
            raise UserError(f"There is no baseline '{unknown[0]}'. The baselines are: {', '.join(BASELINES)}.")
        if empty := [key for key, values in grid.items() if not len(values)]:
            raise UserError(f"Give at least one value for {empty[0]}.")
        if {"hidden", "hidden_ratio"} <= grid.keys():
            raise UserError("hidden and hidden_ratio replace each other, so only one of them can be an axis.")
        check_count(math.prod(map(len, grid.values())), repeats)
        combinations = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
        plan = cls(
            variants=[Variant(config=own) for own in dict.fromkeys(map(base.changed, combinations))], repeats=repeats
        )
        return plan.with_baselines(baselines)

    def with_baselines(self, baselines: Sequence[str]) -> "Plan":
        protocols: dict[tuple[Any, ...], RunConfig] = {}
        for variant in self.variants:
            protocols.setdefault(tuple(getattr(variant.config, key) for key in PROTOCOL_KEYS), variant.config)
        added = [
            Variant(config=config, method=name) for config in protocols.values() for name in dict.fromkeys(baselines)
        ]
        variants = self.variants + [variant for variant in added if variant not in self.variants]
        check_count(len(variants), self.repeats)
        return Plan(variants=variants, repeats=self.repeats)

    def with_repeats(self, more: int) -> "Plan":
        check_count(len(self.variants), self.repeats + more)
        return Plan(variants=self.variants, repeats=self.repeats + more)

    @property
    def size(self) -> int:
        return len(self.variants) * self.repeats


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


def check_count(settings: int, repeats: int) -> None:
    if repeats < 1:
        raise UserError("A study needs at least one seed.")
    if settings * repeats > MAX_RUNS:
        raise UserError(f"That is {settings * repeats:,} runs; the limit for a study is {MAX_RUNS:,}.")


def varying(configs: Sequence[RunConfig]) -> list[str]:
    """The keys that are not the same in all of these."""
    return [key for key in RunConfig.model_fields if len({getattr(config, key) for config in configs}) > 1]


def label_of(config: RunConfig, keys: Sequence[str], method: str = AGENT) -> str:
    parts = [f"{key}={value}" for key in keys if (value := getattr(config, key)) not in (None, "")]
    return BASELINES.get(method) or ", ".join(parts) or "the agent"


class Studies:
    def __init__(self, database: Database, workspace: str) -> None:
        self._db, self._workspace = database, workspace
        self._runs, self._datasets = Runs(database, workspace), Datasets(database, workspace)

    def start(self, dataset: StoredDataset, plan: Plan, name: str | None = None, purpose: str | None = None) -> Study:
        for variant in plan.variants:
            check_run(dataset, variant.config)
        axes = ", ".join(varying([variant.config for variant in plan.variants])) or "seeds"
        study = Study(
            id=secrets.token_hex(4),
            workspace=self._workspace,
            name=checked_name((name or f"{dataset.name[:40]}: {axes}")[:MAX_NAME]),
            created=time.time(),
            dataset_id=dataset.id,
            dataset=dataset.name,
            choices=dataset.choices,
            plan=plan,
            purpose=purpose,
        )
        with self._db.transaction():
            for last in self._select(f"{OWN} ORDER BY rowid DESC LIMIT 1"):  # a double click starts one study
                if (
                    (last.dataset_id, last.plan) == (dataset.id, plan)
                    and time.time() - last.created < 3
                    and self.jobs_left(last)
                ):
                    return last
            self._db.rows("INSERT INTO studies VALUES (?, ?, ?)", study.id, study.workspace, study.model_dump_json())
            self._fill(study, dataset, [])
        return study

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
        return next((study for study in found if study.choices == dataset.choices), None)

    def find(self, study_id: str | None) -> Study | None:
        return next(iter(self._select("id = ?", study_id)), None)

    def get(self, study_id: str) -> Study:
        if (study := self.find(study_id)) is None:
            raise UserError(f"There is no study '{study_id}'.")
        return study

    def jobs_left(self, study: Study) -> int:
        return int(self._db.value("SELECT count(*) FROM jobs WHERE study = ?", study.id))

    def stop(self, study: Study) -> None:
        with self._db.transaction():
            for run in self._runs.of_study(self.get(study.id).id):
                if run.is_active:
                    self._runs.stop(run)

    def resume(self, study: Study, plan: Plan | None = None) -> Study:
        """Queue whatever has not finished, under a larger plan if one is given. Finished runs are never repeated."""
        with self._db.transaction():
            study = self._change(study, plan=plan) if plan else self._own(study)
            runs = self._runs.of_study(study.id)
            self._fill(
                study, self._datasets.get(study.dataset_id), [r for r in runs if r.is_active or r.status == "finished"]
            )
        for run in runs:
            if run.status in ("stopped", "failed"):
                self._runs.delete(run)
        return study

    def rename(self, study: Study, name: str) -> None:
        self._change(study, name=checked_name(name))

    def delete(self, study: Study) -> None:
        self.stop(self._own(study))
        for run in self._runs.of_study(study.id):
            self._runs.delete(run)
        self._db.rows("DELETE FROM studies WHERE id = ?", study.id)

    def _fill(self, study: Study, dataset: StoredDataset, kept: list[Run]) -> None:
        """Repeat by repeat, so that a study cut short still compares like with like."""
        have = {(run.variant, run.repeat) for run in kept}
        keys = varying([variant.config for variant in study.plan.variants])
        features = len(dataset.summary.features)
        # The longest first, so that no core is left alone with a long one at the end.
        variants = sorted(
            enumerate(study.plan.variants),
            key=lambda item: (item[1].method != AGENT, -item[1].config.episodes * sum(item[1].config.widths(features))),
        )
        for repeat, (number, variant) in product(range(study.plan.repeats), variants):
            if (number, repeat) not in have:
                base = variant.config
                config = base.changed({"seed": base.seed + repeat, "split_seed": base.split_seed + repeat})
                name = f"{label_of(base, keys, variant.method)[:80]}, seed {config.seed}"
                details = {"study": study.id, "variant": number, "repeat": repeat, "choices": study.choices}
                baseline: dict[str, Any] = {} if variant.method == AGENT else {"hidden": []}
                self._runs.submit(dataset, config, name=name, method=variant.method, **details, **baseline)

    def _own(self, study: Study) -> Study:
        if (found := self.get(study.id)).workspace != self._workspace:
            raise UserError("Only its owner can do that with a study.")
        return found

    def _change(self, study: Study, **changes: object) -> Study:
        with self._db.transaction():
            study = self._own(study).model_copy(update=changes)
            self._db.rows("UPDATE studies SET document = ? WHERE id = ?", study.model_dump_json(), study.id)
        return study

    def _select(self, condition: str, *values: Any) -> list[Study]:
        rows = self._db.rows(f"SELECT document FROM studies WHERE {VISIBLE} AND {condition}", self._workspace, *values)
        return [Study.model_validate_json(row["document"]) for row in rows]
