"""The class board: each student's best validation score, among runs that can be compared."""

from typing import NamedTuple

import pandas as pd

from idsenv.analysis.comparison import data_title, protocol_key
from idsenv.store import Run
from idsenv.store.run_record import data_identity
from idsenv.words import layer_sizes


class Board(NamedTuple):
    title: str
    table: pd.DataFrame


def boards(runs: list[Run], students: dict[str, str]) -> dict[str, Board]:
    """A board for each dataset, protocol and split, the one with most students first. Test scores never show.

    A board's key stays the same as runs come in. Runs whose settings a lesson, a paper or Learn chose do not count.
    """
    groups: dict[str, dict[str, list[Run]]] = {}
    for run in runs:
        is_own_choice = not (run.purpose or run.job.is_incidental or run.taught.answered)
        if run.workspace in students and run.is_agent and run.has_result and run.ranked_name and is_own_choice:
            data = (data_identity(run.data.id, run.data.origin), *run.data_key[1:])
            groups.setdefault(protocol_key(data, run.config), {}).setdefault(run.workspace, []).append(run)
    return {key: _board(group, students) for key, group in sorted(groups.items(), key=_order)}


def _order(item: tuple[str, dict[str, list[Run]]]) -> tuple[int, int]:
    """Most students first, and then by split seed."""
    _, runs_by_student = item
    some_runs = next(iter(runs_by_student.values()))
    return -len(runs_by_student), some_runs[0].config.split_seed


def _board(group: dict[str, list[Run]], students: dict[str, str]) -> Board:
    best = sorted((max(runs, key=Run.ranked_value) for runs in group.values()), key=Run.ranked_value, reverse=True)
    config = best[0].config
    table = pd.DataFrame(
        {
            "Student": students[run.workspace],
            f"Best validation {run.ranked_name}": run.ranked_value(),
            "Runs tried": len(group[run.workspace]),
            "Hidden layer sizes": layer_sizes(run.training.hidden),
            "Gamma": str(run.config.gamma),
            "Epsilon decay": str(run.config.epsilon_decay),
            "Run": f"Results?run={run.id}",
        }
        for run in best
    )
    # A defender's title names its detector, and here each student has their own.
    job = best[0].job.model_copy(update={"detector": "their own detector"})
    title = data_title(best[0].model_copy(update={"job": job}))
    return Board(f"{title}, split seed {config.split_seed}", table)
