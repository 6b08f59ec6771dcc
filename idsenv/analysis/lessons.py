"""Guided lessons. The text gives the mechanism; what happened is always read off the runs."""

import tomllib
from functools import cache
from statistics import fmean
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict

from idsenv.analysis.comparison import margin
from idsenv.analysis.figures import figures_of
from idsenv.analysis.tables import deviation, spread
from idsenv.config import preset
from idsenv.paths import asset
from idsenv.store import Run, StoredDataset, Study, Workspace
from idsenv.store.studies import Plan


class Lesson(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str
    question: str
    setup: str
    why: str
    key: str
    values: list[Any]
    names: list[str]
    settings: dict[str, Any] = {}
    part: Literal["validation", "test"] = "validation"
    figures: list[str]
    curves: list[str] = []

    @property
    def plan(self) -> Plan:
        return Plan.of(preset(**self.settings), {self.key: self.values})

    def start(self, workspace: Workspace, dataset: StoredDataset) -> Study:
        return workspace.studies.start(dataset, self.plan, f"Lesson: {self.question}", f"lesson:{self.id}")

    def study(self, workspace: Workspace, dataset: StoredDataset) -> Study | None:
        """The runs that answer it, however long ago they were made."""
        return workspace.studies.latest_for(f"lesson:{self.id}", dataset)

    def observe(self, workspace: Workspace, runs: list[Run]) -> tuple[pd.DataFrame, list[str]]:
        """A table of the figures, and a sentence on each, from the repeats that every setting has finished."""
        done = [
            {run.repeat: run for run in runs if run.status == "finished" and run.variant == number}
            for number in range(len(self.names))
        ]
        shared = sorted(set.intersection(*map(set, done)))
        table, sentences = {"": self.names}, []
        for figure in self.figures if shared else []:
            values = [figures_of(workspace, [own[repeat] for repeat in shared], figure, self.part) for own in done]
            if all(len(own) == len(shared) for own in values):
                table[figure] = [spread(fmean(own), deviation(own)) for own in values]
                sentences.append(_sentence(figure, dict(zip(self.names, values, strict=True))))
        return pd.DataFrame(table), sentences


@cache
def lessons() -> dict[str, Lesson]:
    return {key: Lesson(id=key, **values) for key, values in tomllib.loads(asset("lessons.toml")).items()}


def _sentence(figure: str, values: dict[str, list[float]]) -> str:
    means = {name: fmean(own) for name, own in values.items()}
    high, low = max(means, key=means.__getitem__), min(means, key=means.__getitem__)
    opening = figure[0].upper() + figure[1:]
    if f"{means[high]:.3f}" == f"{means[low]:.3f}":
        return f"{opening} was {means[high]:.3f} throughout."
    gaps = [first - second for first, second in zip(values[high], values[low], strict=True)]
    pairs = len(values) * (len(values) - 1) // 2  # the two ends were picked after looking
    judgement = (
        "that gap is more than noise"
        if fmean(gaps) > margin(gaps, pairs)
        else f"with {len(gaps)} repeat(s), that could be noise"
    )
    return (
        f"{opening} was highest with {high} ({means[high]:.3f}) and lowest with {low} ({means[low]:.3f}); {judgement}."
    )
