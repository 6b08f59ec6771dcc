"""Opening what the dashboard or the command line has stored. Nothing here changes a run or a dataset."""

import difflib
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from idsenv.analysis.tables import curves_table, scores_table
from idsenv.data import Dataset, Split
from idsenv.detector import Model
from idsenv.errors import UserError
from idsenv.results import Result
from idsenv.store import Run, Store, Workspace


class OpenedRun:
    """A stored run, as it was when `open_run` opened it. Its split and its model are read on first use."""

    def __init__(self, workspace: Workspace, run: Run) -> None:
        self._workspace, self._run = workspace, run
        self.id, self.name, self.status, self.config = run.id, run.name, run.status, run.config

    def __repr__(self) -> str:
        return f"<Run {self.id}, {self.status}: {self.name}>"

    @cached_property
    def split(self) -> Split:
        """The records that it was trained and scored on, whatever has been chosen for the dataset since."""
        return self._workspace.datasets.split(self._run)

    @cached_property
    def model(self) -> Model:
        """Its detector and report. A baseline keeps no model."""
        return self._workspace.runs.model_to_share(self._run)

    @property
    def validation(self) -> Any:
        """Its `Score` on validation records. For a defender, its score on validation hosts."""
        return self._result().score_on("validation")

    @property
    def test(self) -> Any:
        """The same on test."""
        return self._result().score_on("test")

    @property
    def scores(self) -> pd.DataFrame:
        """Every figure, as in the run's spreadsheet."""
        self._result()
        return scores_table(self._run)

    @property
    def curves(self) -> pd.DataFrame:
        """A row for each episode so far. A baseline has none."""
        return curves_table(self._run, self._workspace.runs.curves(self._run))

    def _result(self) -> Result:
        if self._run.result is None or not self._run.has_result:
            raise UserError(f"Run {self.id} has no scores. Its status is: {self.status}.")
        return self._run.result


def open_run(name: str) -> OpenedRun:
    """A run that the dashboard, the command line or `run_study` made.

    Args:
        name: its id or its whole name. `idsenv runs` lists both.

    Returns:
        The run, with its `config`, `split`, `model`, `validation`, `test`, `scores` and `curves`.
    """
    workspace = Store().workspace()
    names = {run.id: run.name for run in workspace.runs.listing()}
    return OpenedRun(workspace, workspace.runs.get(_id_of(name, names, "run")))


def open_dataset(name: str) -> Dataset:
    """A stored dataset, with the label, columns and split that are chosen for it now.

    Args:
        name: its id or its whole name.

    Returns:
        The dataset, for `make_split`. A large table stays on disk.

    Examples:
        >>> from idsenv import make_split
        >>> len(make_split(open_dataset("demo")).validation.to_frame())
        2000
    """
    datasets = Store().workspace().datasets
    names = {stored.id: stored.name for stored in datasets.all()}
    return datasets.load(datasets.get(_id_of(name, names, "dataset")))


def _id_of(wanted: str, names: Mapping[str, str], noun: str) -> str:
    """`names` are by id."""
    if wanted in names:
        return wanted
    found = [identifier for identifier, name in names.items() if name == wanted]
    if len(found) > 1:
        raise UserError(f"{len(found)} {noun}s are named '{wanted}'. Give one of their ids: {', '.join(found)}.")
    if not found:
        nearest = difflib.get_close_matches(str(wanted), [*names.values(), *names], n=1)
        hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
        raise UserError(f"There is no stored {noun} with the id or name '{wanted}'.{hint}")
    return found[0]
