"""What can be downloaded of a run."""

import streamlit as st

from idsenv.analysis import for_print
from idsenv.analysis.tables import curves_table, scores_table
from idsenv.csv_files import csv_bytes
from idsenv.detector.recalibration import REFITTED
from idsenv.store import Run, Workspace
from idsenv.ui.report import run_report
from idsenv.ui.server.downloads import download

_MODEL_FILES = {
    "bundle": ("Model bundle", "idsenv"),
    "network": ("Stable-Baselines3 model and encoder", "network"),
    "policy": ("Policy for Stable-Baselines3", "policy"),
}


def downloads(workspace: Workspace, run: Run) -> None:
    if run.has_result and run.held and run.is_detector:
        st.caption("The model's download holds its test scores, so it waits for the deadline.", width=260)
    elif run.has_result and run.model_file:
        label, stem = _MODEL_FILES[run.model_file]
        download(label, f"{stem}-{run.id}.zip", lambda: workspace.runs.model_file(run))
        if run.training.guard_can_hold_records:
            st.caption(REFITTED, width=260)
    if run.has_result:
        download("Report as HTML", f"report-{run.id}.html", lambda: run_report(workspace, run))
        download("Scores as CSV", f"scores-{run.id}.csv", lambda: csv_bytes(scores_table(run)))
        download("Results as LaTeX", f"results-{run.id}.tex", lambda: for_print.run_results(run))
        download("Settings as LaTeX", f"settings-{run.id}.tex", lambda: for_print.settings([run]))
        download("References as BibTeX", f"references-{run.id}.bib", lambda: for_print.bibtex([run]))
    if workspace.runs.curves(run, 1)["episode"]:
        download(
            "Curves as CSV", f"curves-{run.id}.csv", lambda: csv_bytes(curves_table(run, workspace.runs.curves(run)))
        )
    elif not run.has_result:
        st.caption("It has nothing to download.")
