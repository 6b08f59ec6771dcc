"""The class board: each student's best validation score, among runs that can be compared."""

from typing import NamedTuple

import pandas as pd

from idsenv.analysis.comparison import data_title, figure_name, protocol_key, ranked_value
from idsenv.store import Run
from idsenv.store.names import layer_sizes


class Board(NamedTuple):
    title: str
    table: pd.DataFrame


def boards(runs: list[Run], students: dict[str, str]) -> dict[str, Board]:
    """A board for each dataset, protocol and split, the one with most students first. Test scores never show.

    A board's key stays the same as runs come in. Runs whose settings a lesson, a paper or Learn chose do not count.
    """
    groups: dict[str, dict[str, list[Run]]] = {}
    for run in runs:
        if (
            run.workspace in students
            and run.is_agent
            and run.has_result
            and run.kind != "trace"
            and not (run.purpose or run.answered)
        ):
            # Each student has a copy of the demo, and the copies are alike.
            data = (run.data.origin.fingerprint if run.data.origin.synthetic else run.dataset_id, *run.data_key[1:])
            groups.setdefault(protocol_key(data, run.config), {}).setdefault(run.workspace, []).append(run)
    return {key: _board(group, students) for key, group in sorted(groups.items(), key=_order)}


def _order(item: tuple[str, dict[str, list[Run]]]) -> tuple[int, int]:
    first, *_ = next(iter(item[1].values()))
    return -len(item[1]), first.config.split_seed


def _board(group: dict[str, list[Run]], students: dict[str, str]) -> Board:
    best = sorted((max(runs, key=ranked_value) for runs in group.values()), key=ranked_value, reverse=True)
    config = best[0].config
    table = pd.DataFrame(
        {
            "Student": students[run.workspace],
            f"Best validation {figure_name(config)}": ranked_value(run),
            "Runs tried": len(group[run.workspace]),
            "Hidden layer sizes": layer_sizes(run.hidden),
            "Gamma": str(run.config.gamma),
            "Epsilon decay": str(run.config.epsilon_decay),
            "Run": f"Results?run={run.id}",
        }
        for run in best
    )
    title = data_title(best[0].model_copy(update={"detector": f"each student's detector of {best[0].dataset}"}))
    return Board(f"{title}, split seed {config.split_seed}", table)
