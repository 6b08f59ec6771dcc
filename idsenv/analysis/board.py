"""The class board: each student's best validation score, among runs that can be compared."""

from typing import Any

import pandas as pd

from idsenv.analysis.comparison import ranked_figure
from idsenv.data.demo import DEMO
from idsenv.store import Run
from idsenv.store.studies import PROTOCOL_KEYS


def boards(runs: list[Run], students: dict[str, str]) -> list[tuple[str, pd.DataFrame]]:
    """A titled table for each dataset and protocol, the one with most students first. Test scores never show."""
    groups: dict[tuple[Any, ...], dict[str, list[Run]]] = {}
    for run in runs:
        if run.workspace in students and run.has_model:
            # Each student has a copy of the demo, and the copies are alike.
            data = (DEMO if run.dataset == DEMO else run.dataset_id, *run.data_key[1:])
            key = (*data, *(getattr(run.config, name) for name in PROTOCOL_KEYS))
            groups.setdefault(key, {}).setdefault(run.workspace, []).append(run)
    return [_board(group, students) for group in sorted(groups.values(), key=len, reverse=True)]


def _score(run: Run) -> float:
    assert run.validation is not None
    return ranked_figure(run.validation, run.config.task)


def _board(group: dict[str, list[Run]], students: dict[str, str]) -> tuple[str, pd.DataFrame]:
    best = sorted((max(runs, key=_score) for runs in group.values()), key=_score, reverse=True)
    config = best[0].config
    table = pd.DataFrame(
        {
            "Student": students[run.workspace],
            f"Best validation {'alarm F1' if config.task == 'binary' else 'macro-F1'}": _score(run),
            "Runs tried": len(group[run.workspace]),
            "Widths": "x".join(map(str, run.hidden)),
            "Gamma": str(run.config.gamma),
            "Epsilon decay": str(run.config.epsilon_decay),
            "Run": f"Results?run={run.id}",
        }
        for run in best
    )
    title = f"{best[0].dataset}, {config.task}, {best[0].protocol.text if best[0].protocol else ''}"
    return title + f", hiding {config.hide}" * bool(config.hide), table
