"""A study from Python."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from idsenv.analysis.comparison import compare
from idsenv.analysis.tables import runs_table
from idsenv.analysis.trials import trials_table
from idsenv.analysis.verdict import findings
from idsenv.config import RunConfig
from idsenv.data import Dataset
from idsenv.errors import UserError
from idsenv.store import Store
from idsenv.store.plan import Plan, without_trials
from idsenv.store.waiting import wait_for


def run_study(
    dataset: Dataset | str,
    grid: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Any]],
    seeds: int = 3,
    config: RunConfig | None = None,
    baselines: Sequence[str] = (),
    name: str | None = None,
    rank_by: str = "",
    trials: int | None = None,
    evasion_test: bool = False,
) -> pd.DataFrame:
    """Train several settings over seeds, on all cores. The study is stored, so it also shows on the Compare page.

    Args:
        dataset: a dataset, or the name of a stored one.
        grid: each setting's values, for every combination; or a list of dictionaries, one for each setting.
        seeds: repeats of each setting, each with its own seed and split.
        config: every setting that the grid does not give.
        baselines: names such as "gradient-boosting".
        name: for the Compare page.
        rank_by: the metric that ranks on validation, such as "accuracy", "recall" or "false_alarms".
            The default is macro-F1, or alarm F1 for a binary task.
        trials: makes it a search, which draws this many settings from ranges such as `"0.0001..0.01"`. The best few
            are trained again on fresh seeds, and only those runs are returned. `attrs["trials"]` lists the trials.
        evasion_test: switches on that setting, so that each run is attacked after its training. The study can then
            be ranked by "evasion_recall".

    Returns:
        A row for each run. `attrs["verdict"]` says which settings could be best, and `attrs["study"]` is its id.

    Examples:
        >>> from idsenv import preset
        >>> runs = run_study("demo", {"double": [False, True]}, seeds=2, config=preset(episodes=2))
        >>> sorted(runs["model"])
        ['DQN', 'DQN', 'Double DQN', 'Double DQN']
    """
    base, store = config or RunConfig(), Store()
    if evasion_test:
        base = base.changed({"evasion_test": True})
    if isinstance(grid, Mapping):
        values = {key: [given] if isinstance(given, str | int | float) else list(given) for key, given in grid.items()}
        plan = Plan.of(base, values, seeds, baselines, trials)
    elif trials is not None:
        raise UserError('Trials are drawn from ranges, so give a dictionary such as {"gamma": "0..0.9"}.')
    else:
        plan = Plan.of_settings(base, grid or [{}], seeds, baselines)
    workspace = store.workspace()
    stored = workspace.datasets.get(dataset) if isinstance(dataset, str) else workspace.datasets.stored_for(dataset)
    study = workspace.studies.start(stored, plan, name, rank_by=rank_by)
    try:
        wait_for(store, study, lambda ended: None)
    except KeyboardInterrupt:
        workspace.studies.stop(study)
        raise
    runs, study = workspace.runs.of_study(study.id), workspace.studies.current(study)
    if not (comparisons := compare(runs, rank_by=study.rank_by)):
        reasons = [*(run.error for run in runs), study.plan.search.problem if study.plan.search else None]
        raise UserError(next(filter(None, reasons), "The study was stopped before a run finished."))
    table = runs_table(without_trials(runs), plan.axes)
    table.attrs = {"study": study.id, "verdict": " ".join(" ".join(findings(found)) for found in comparisons)}
    if plan.search:
        table.attrs["trials"] = trials_table(study, runs).to_dict("records")
    return table
