"""Choosing a dataset or a run. The choice is kept in the address, so that it survives a reload."""

from collections.abc import Iterable, Mapping
from typing import Any

import streamlit as st

from idsenv.store import Run, StoredDataset, Workspace
from idsenv.store.run import Listed
from idsenv.ui.text import shortened


def pick(kind: str, label: str, names: Mapping[str, str], default: str | None = None, **look: Any) -> str:
    """An id from `names`: the address's, else the last one chosen on any page, else the default or the first."""
    wanted = (st.query_params.get(kind), st.session_state.get(f"last-{kind}"), default, *names)
    key = f"pick-{kind}"
    st.session_state[key] = chosen = next(option for option in wanted if option in names)
    st.selectbox(
        label,
        list(names),
        format_func=names.__getitem__,
        key=key,
        on_change=lambda: remember(kind, st.session_state[key]),
        **look,
    )
    remember(kind, str(chosen))
    return str(chosen)


def remember(kind: str, identifier: str) -> None:
    st.session_state[f"last-{kind}"] = identifier
    if st.query_params.get(kind) != identifier:
        st.query_params[kind] = identifier


def pick_dataset(
    workspace: Workspace, default: str | None = None, has_label: bool = True, longest: int = 100
) -> StoredDataset:
    datasets = {dataset.id: dataset for dataset in workspace.datasets.all()}
    names = {
        key: shortened(own.name, longest) + " (synthetic)" * own.origin.synthetic + " (shared)" * own.shared
        for key, own in datasets.items()
    }
    # A dataset that is deleted, or no longer shared, can still be trained on again for as long as a run keeps it.
    if (
        (wanted := st.query_params.get("dataset"))
        and wanted not in datasets
        and (kept := workspace.datasets.find(wanted))
    ):
        datasets[kept.id] = kept
        names.setdefault(kept.id, f"{kept.name} (deleted or unshared)")
        remember("dataset", kept.id)
    look = {"help": "Add your own on the Data page."} if has_label else {"label_visibility": "collapsed"}
    return datasets[pick("dataset", "Dataset", names, default, **look)]


def run_names(runs: Iterable[Listed]) -> dict[str, str]:
    return {run.id: f"{run.owner}{': ' * bool(run.owner)}{run.name} · {run.id}" for run in runs}


def pick_run(workspace: Workspace, runs: list[Listed]) -> Run:
    latest = next((run.id for run in runs if run.kind != "trace"), None)
    if (run := workspace.runs.find(pick("run", "Run", run_names(runs), latest))) is None:
        st.rerun()  # it was deleted a moment ago
    return run
