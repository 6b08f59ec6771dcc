"""Choosing a dataset, a run or a study by its id."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import streamlit as st

from idsenv.results.metrics import Metric
from idsenv.store import Run, StoredDataset, Workspace
from idsenv.store.run_record import Listed
from idsenv.ui import actions, address
from idsenv.ui.text import shortened

_STORED_KINDS = ("dataset", "run", "study")


def pick(kind: str, label: str, names: Mapping[str, str], default: str | None = None, **look: Any) -> str:
    """An id from `names`: the one that the user chose, else the default, else the first."""
    if (wanted := address.value(kind)) not in names:
        instead = default if default and default in names else next(iter(names))
        if wanted and kind in _STORED_KINDS:
            warn_gone(kind, wanted, names[instead])
        address.show_default(kind, instead)
    key = address.kept(kind, address.value(kind), names)
    return str(st.selectbox(label, list(names), format_func=names.__getitem__, key=key, **look))


def pick_metric(name: str, choices: Sequence[Metric], default: str, **look: Any) -> str:
    """The key of the metric to rank by. An empty `default` leaves the choice to the task."""
    titles = {} if default else {"": "the task's usual metric"}
    for choice in choices:
        titles[choice.key] = choice.title if choice.higher_is_better else f"{choice.title}, lowest first"
    text = "Scores rank on validation records, never on test. The usual metric is macro-F1, or alarm F1 if binary."
    key = address.kept(name, default, titles)
    return str(st.selectbox("Rank by", list(titles), format_func=titles.__getitem__, key=key, help=text, **look))


def run_to_show(workspace: Workspace, fits: Callable[[Run], bool], recent: Iterable[Run]) -> Run | None:
    """The run that the address names, if it fits the page, else the first recent one that does."""
    wanted = address.value("run")
    if (named := workspace.runs.find(wanted)) and fits(named):
        return named
    run = next(filter(fits, recent), None)
    if named:
        actions.warn(f"'{named.name}' is {named.job.title}, so this page cannot show it. Results can.")
    elif wanted:
        warn_gone("run", wanted, run.name if run else None)
    if wanted:
        address.forget("run")
    if run:
        address.show_default("run", run.id)
    return run


def warn_gone(kind: str, identifier: str, instead: str | None) -> None:
    text = f"The {kind} {shortened(identifier, 40)} has been deleted, or is not available here."
    actions.warn(f"{text} This page shows '{instead}' instead." if instead else text)


def pick_dataset(
    workspace: Workspace, default: str | None = None, has_label: bool = True, longest: int = 100
) -> StoredDataset:
    datasets = {dataset.id: dataset for dataset in workspace.datasets.all()}
    names = {key: _dataset_name(dataset, longest) for key, dataset in datasets.items()}
    # A dataset that is deleted, or no longer shared, can still be trained on again for as long as a run keeps it.
    wanted = address.value("dataset")
    if wanted and wanted not in datasets and (found := workspace.datasets.find(wanted)):
        datasets.setdefault(found.id, found)
        names.setdefault(found.id, f"{found.name} (deleted or unshared)")
        address.choose("dataset", found.id)
    look = {"help": "Add your own on the Data page."} if has_label else {"label_visibility": "collapsed"}
    return datasets[pick("dataset", "Dataset", names, default, **look)]


def run_names(runs: Iterable[Listed]) -> dict[str, str]:
    return {run.id: f"{run.owner}: {run.name} · {run.id}" if run.owner else f"{run.name} · {run.id}" for run in runs}


def pick_run(workspace: Workspace, runs: list[Listed], **look: Any) -> Run:
    if (run := workspace.runs.find(pick("run", "Run", run_names(runs), usual_run(runs), **look))) is None:
        st.rerun()  # it was deleted a moment ago
    return run


def usual_run(runs: list[Listed]) -> str | None:
    """The latest detector that was trained on its own, else the latest study's best: its last run may be its worst."""
    runs = [run for run in runs if not run.job.is_incidental]
    runs = [run for run in runs if run.status != "stopped" or run.has_scores]
    runs = [run for run in runs if not run.owner] or runs
    runs = [run for run in runs if run.is_detector] or runs
    if single := next((run for run in runs if run.study is None and run.purpose is None), None):
        return single.id
    of_latest_study = [run for run in runs if run.study == runs[0].study]
    return max(of_latest_study, key=lambda run: run.validation_macro_f1 or 0).id if runs else None


def _dataset_name(dataset: StoredDataset, longest: int) -> str:
    name = shortened(dataset.name, longest)
    if dataset.origin.synthetic:
        return f"{name} (synthetic)"
    return f"{name} (shared)" if dataset.shared else name
