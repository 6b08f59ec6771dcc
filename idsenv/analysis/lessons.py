"""Guided lessons. The text gives the mechanism; what happened is always read off the runs."""

import math
import tomllib
from functools import cache
from statistics import fmean
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from idsenv.analysis.figures import Figure
from idsenv.analysis.tables import deviation, spread
from idsenv.config import defender_config, preset
from idsenv.data.attacker import default_controls
from idsenv.paths import asset
from idsenv.rates import decimal
from idsenv.results.noise import lead_margin, margin
from idsenv.store import Run, StoredDataset, Study, Workspace
from idsenv.store.plan import Plan

_REPEATS = 6
_DETECTOR = preset("quick")


class Lesson(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str
    edition: int = 1  # raise it when `values` change, or stored runs of the old values would get the new names
    question: str
    setup: str
    why: str
    key: str
    values: list[Any]
    names: list[str]
    settings: dict[str, Any] = {}
    part: Literal["validation", "test"] = "validation"
    contrasts: list[tuple[str, int, int]]  # a figure's key and two settings, fixed before any run is seen
    needs_test_file: bool = False
    curves: list[str] = []
    shows_surfaces: bool = False  # one record's decision surface in each size of network
    in_response_game: Lesson | None = None  # the same question, asked of defenders

    @property
    def purpose(self) -> str:
        """By which the store finds its study."""
        return f"lesson:{self.id}" if self.edition == 1 else f"lesson:{self.id}-{self.edition}"

    @property
    def plan(self) -> Plan:
        return Plan.of(preset("quick", **self.settings), {self.key: self.values}, _REPEATS)

    def all_plans(self, dataset: StoredDataset) -> list[Plan]:
        """All that `start` trains."""
        if not (second := self.second_part(dataset)):
            return [self.plan]
        defenders = Plan.of(defender_config(second.settings), {second.key: second.values}, _REPEATS)
        return [self.plan, Plan.of(_DETECTOR, {}, 1), defenders]

    def second_part(self, dataset: StoredDataset) -> Lesson | None:
        """Without a normal class there are no innocent hosts to simulate."""
        return self.in_response_game if dataset.summary.normal else None

    def fits(self, dataset: StoredDataset) -> bool:
        return self.why_unfit(dataset) is None

    def why_unfit(self, dataset: StoredDataset) -> str | None:
        summary = dataset.summary
        if self.needs_test_file and not summary.test_rows:
            return "This lesson needs a dataset with a test file of its own, such as the demo or NSL-KDD."
        usual = default_controls(column.name for column in summary.columns)
        if self.settings.get("evasion_test") and not (summary.normal and set(usual) & set(summary.features)):
            return (
                "This lesson needs a normal class, and a layout in which idsenv knows what an attacker can raise, "
                "such as the demo or NSL-KDD. For other data, choose the columns in a study on Compare."
            )
        return None

    def start(self, workspace: Workspace, dataset: StoredDataset) -> Study:
        """A lesson is run once for each dataset: asking again gives the same study."""
        name, purpose = f"Lesson: {self.question}", self.purpose
        with workspace.all_or_nothing():
            study = workspace.studies.start(dataset, self.plan, name, purpose, since=0)
            if (second := self.second_part(dataset)) and not second.study(workspace, dataset):
                detector = workspace.runs.submit_once(dataset, _DETECTOR, math.inf, purpose=purpose)
                options = {"name": f"Lesson: {second.question}", "purpose": second.purpose, "since": 0}
                workspace.studies.of_defenders(
                    detector, second.settings, {second.key: second.values}, _REPEATS, trials=None, **options
                )
        return study

    def study(self, workspace: Workspace, dataset: StoredDataset) -> Study | None:
        """The runs that answer it, however long ago they were made."""
        return workspace.studies.latest_for(self.purpose, dataset)

    def observe(self, workspace: Workspace, runs: list[Run]) -> tuple[pd.DataFrame, list[str]]:
        """A table of the figures, and a sentence on each contrast, from the repeats that every setting has finished."""
        finished = [run for run in runs if run.status == "finished"]
        done = [{run.repeat: run for run in finished if run.variant == number} for number in range(len(self.names))]
        shared = sorted(set.intersection(*map(set, done)))
        table, sentences = {"": self.names}, []
        for key in dict.fromkeys(key for key, _, _ in self.contrasts if shared):
            figure = Figure.of(key)
            values = [
                figure.values(workspace, [by_repeat[repeat] for repeat in shared], self.part) for by_repeat in done
            ]
            if all(len(seeds) == len(shared) for seeds in values):
                title = figure.title(finished[0], self.part)
                table[title] = [spread(fmean(seeds), deviation(seeds)) for seeds in values]
                pairs = (pair for contrasted, *pair in self.contrasts if contrasted == key)
                sentences += [self._sentence(figure, values, list(done[0].values()), *pair) for pair in pairs]
        return pd.DataFrame(table), sentences

    def _sentence(self, figure: Figure, values: list[list[float]], runs: list[Run], first: int, second: int) -> str:
        scores = np.array(values)
        gaps, means = scores[second] - scores[first], scores.mean(axis=1)
        noise = margin(gaps.tolist(), runs)
        is_ranked = figure.metric is runs[0].job.result_type.ranked_metric(runs[0].config) and self.part == "validation"
        if is_ranked and means.argmax() in (first, second) and len(gaps) > 1:
            noise = lead_margin(scores, first, second, runs)  # Compare judges this same lead, and must agree
        judgement = "showed no clear change" if len(gaps) >= _REPEATS else "needs more seeds to be judged"
        if abs(gaps.mean()) > noise:
            judgement = "rose" if gaps.mean() > 0 else "fell"
        before, after = (decimal(fmean(values[setting])) for setting in (first, second))
        title = figure.title(runs[0], self.part)
        return f"From {self.names[first]} to {self.names[second]}, {title} {judgement}: {before} to {after}."


@cache
def lessons() -> dict[str, Lesson]:
    return {key: Lesson(id=key, **values) for key, values in tomllib.loads(asset("lessons.toml")).items()}
