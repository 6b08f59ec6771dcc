"""The two papers' experiments as ready studies, and their published figures beside measured ones."""

import tomllib
from dataclasses import replace
from functools import cache
from statistics import fmean
from typing import Any

import pandas as pd
from pydantic import BaseModel, ConfigDict

from idsenv.analysis.comparison import Setting, compare
from idsenv.analysis.figures import figures_of
from idsenv.analysis.tables import deviation, spread
from idsenv.config import preset
from idsenv.data.dataset import Origin
from idsenv.data.layouts import KDD, UNSW, UNSW_TRAINING_ROWS
from idsenv.data.table import stacked
from idsenv.errors import UserError
from idsenv.paths import asset
from idsenv.store import Run, StoredDataset, Study, Workspace
from idsenv.store.run import AGENT, BASELINES
from idsenv.store.studies import Plan

CLOSE = 0.03
NOT_MEASURED = "not measured"
# Each dataset's layout, training rows and official test file.
_DATA = {"NSL-KDD": (KDD.name, 125_973, "(KDDTest+)"), "UNSW-NB15": (UNSW.name, UNSW_TRAINING_ROWS, "(UNSW-NB15")}
_POOLED = {"split": "repeats", "sample": 200_000, "test_share": 0.5}


class Row(BaseModel):
    """One line of a published table. With `quoted`, it is a model that we do not train."""

    model_config = ConfigDict(extra="forbid")

    label: str = ""
    settings: dict[str, Any] = {}
    method: str = AGENT
    quoted: bool = False
    best: bool = False  # stands for whichever setting is best on validation
    published: dict[str, float] = {}


class Experiment(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str
    paper: str
    title: str
    about: str
    data: str
    settings: dict[str, Any] = {}
    grid: dict[str, list[Any]] = {}
    both_protocols: bool = True
    pooled: bool = False
    charts: bool = False
    figures: list[str]
    rows: list[Row]

    def plan(self, repeats: int = 3) -> Plan:
        protocols = {"test_on": ["dataset", "random"]} if self.both_protocols else {}
        baselines = [row.method for row in self.rows if row.method != AGENT]
        return Plan.of(preset(self.paper, **self.settings), protocols | self.grid, repeats, baselines)

    def fits(self, dataset: StoredDataset) -> bool:
        return dataset.summary.layout == _DATA[self.data][0] and not _is_pooled(dataset)

    def is_papers_data(self, dataset: StoredDataset) -> bool:
        """Anything else in the same layout is a stand-in."""
        _, rows, test = _DATA[self.data]
        summary, choices = dataset.summary, dataset.choices
        is_untouched = not (choices.sample or choices.overruled or choices.split != "distinct")
        return (
            self.fits(dataset)
            and summary.rows == rows
            and is_untouched
            and f"official test file {test}" in summary.protocol
        )


@cache
def _published() -> dict[str, Any]:
    return tomllib.loads(asset("papers.toml"))


def assumptions(paper: str) -> list[str]:
    return list(_published()["assumed"][paper])


def experiments() -> dict[str, Experiment]:
    return {key: Experiment(id=key, **values) for key, values in _published()["experiments"].items()}


def start_experiment(workspace: Workspace, experiment: Experiment, dataset: StoredDataset, repeats: int = 3) -> Study:
    if not experiment.fits(dataset):
        raise UserError(f"This experiment needs {experiment.data}, and '{dataset.name}' has other columns.")
    if experiment.pooled:
        dataset = _pool(workspace, dataset)
    return workspace.studies.start(dataset, experiment.plan(repeats), experiment.title, f"paper:{experiment.id}")


def study_of(workspace: Workspace, experiment: Experiment, dataset: StoredDataset) -> Study | None:
    parts = dataset.origin.parts + dataset.origin.test_parts
    pools = (own for own in workspace.datasets.all() if _is_pooled(own) and own.origin.parts == parts)
    used = next(pools, None) if experiment.pooled else dataset
    return workspace.studies.latest_for(f"paper:{experiment.id}", used) if used else None


def reproduction_table(
    workspace: Workspace, experiment: Experiment, dataset: StoredDataset | None, runs: list[Run]
) -> pd.DataFrame:
    """Published figures beside test means and deviations. A cell is filled only by runs finished in this store."""
    is_real = dataset is not None and experiment.is_papers_data(dataset)
    own = "pooled random split" if experiment.pooled else "official split"
    columns = {"dataset": own, "random": "random split"} if experiment.both_protocols else {"dataset": own}
    if dataset and not is_real:
        columns = {key: f"stand-in, {'random split' if key == 'random' else 'own test'}" for key in columns}
    ranked = {comparison.settings[0].config.test_on: comparison.settings for comparison in compare(runs)}
    lines = []
    for row in experiment.rows:
        found = {key: _setting_of(row, experiment, ranked.get(key, [])) for key in columns}  # type: ignore[call-overload]
        label = row.label or BASELINES.get(row.method, "")
        if row.best and found["dataset"]:
            label += f": {found['dataset'].label}"
        for figure in row.published if row.quoted else experiment.figures:
            values = {
                key: figures_of(workspace, setting.runs if setting else [], figure) for key, setting in found.items()
            }
            places = 3 if figure.split()[-1] not in ("seconds", "right", "false", "missed") else 0
            published = row.published.get(figure)
            line = {"setting": label, "figure": figure, "published": "" if published is None else f"{published:g}"}
            for key, title in columns.items():
                own_values = values[key]
                line[title] = (
                    spread(fmean(own_values), deviation(own_values), places)
                    if own_values
                    else ""
                    if row.quoted
                    else NOT_MEASURED
                )
            lines.append(line | {"reading": _reading(row, figure, values if is_real else {})})
    return pd.DataFrame(lines)


def tally(table: pd.DataFrame) -> str:
    """What reproduced and what did not, in one line."""
    readings = table["reading"]
    counts = {
        "reproduced": (readings == "reproduced").sum(),
        "came out lower here": readings.str.contains("lower").sum(),
        "came out higher here": readings.str.contains("higher").sum(),
        "have not been measured here on the paper's data": (readings == NOT_MEASURED).sum(),
    }
    said = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    return f"Of the published figures, {said}." if said else "The paper gives no score to set these beside."


def _is_pooled(dataset: StoredDataset) -> bool:
    return all(getattr(dataset.choices, key) == value for key, value in _POOLED.items())


def _pool(workspace: Workspace, stored: StoredDataset) -> StoredDataset:
    """Both files as one, from which 100,000 rows train and 100,000 test."""
    dataset = workspace.datasets.load(stored)
    frame = stacked([own for own in (dataset.train, dataset.test) if own is not None]).reset_index(drop=True)
    origin = Origin(parts=stored.origin.parts + stored.origin.test_parts)
    return workspace.datasets.add(replace(dataset, train=frame, test=None, origin=origin).with_choices(**_POOLED))


def _setting_of(row: Row, experiment: Experiment, settings: list[Setting]) -> Setting | None:
    wanted = preset(experiment.paper, **(experiment.settings | row.settings))
    alike = (own for own in settings if own.first.method == row.method and not row.quoted)
    return next(
        (own for own in alike if all(getattr(own.config, key) == getattr(wanted, key) for key in row.settings)), None
    )


def _reading(row: Row, figure: str, values: dict[str, list[float]]) -> str:
    if row.quoted:
        return "quoted; not trained here"
    if figure not in row.published or figure in ("seconds", "worst loss"):
        return ""
    if not values.get("dataset"):
        return NOT_MEASURED
    gaps = {key: fmean(own) - row.published[figure] for key, own in values.items() if own}
    if abs(gaps["dataset"]) <= CLOSE:
        return "reproduced"
    elsewhere = "; reached on the random split" if gaps["dataset"] < 0 and gaps.get("random", -1) >= -CLOSE else ""
    return f"{abs(gaps['dataset']):.2f} {'higher' if gaps['dataset'] > 0 else 'lower'} here{elsewhere}"
