"""The Inside tab of Results."""

import streamlit as st

from idsenv.detector.model import NOT_DENSE
from idsenv.store import Run, Workspace
from idsenv.store.run_record import OTHER_SPLIT
from idsenv.ui import address
from idsenv.ui.charts.importance import importance_charts
from idsenv.ui.charts.runs import run_source
from idsenv.ui.draw import draw
from idsenv.ui.held_back import show_held
from idsenv.ui.inside.neurons import show_neurons
from idsenv.ui.inside.picker import RECORD, pick_record
from idsenv.ui.inside.run_records import show_run_record
from idsenv.ui.inside.what_if import real_grid
from idsenv.ui.opened import Opened, open_run


def inside(workspace: Workspace, run: Run) -> None:
    if not run.has_model:
        st.info(_why_closed(run))
        return
    if run.held and run.held.hides_records:
        show_held(run.held, OTHER_SPLIT)
        return
    opened = open_run(workspace, run.id)
    record = pick_record(opened, run.id)
    explanation = show_run_record(opened, run, "validation", record, RECORD)
    _importance(opened, run)
    st.subheader("The neurons")
    with st.spinner("Switching the neurons off"):  # last, so that the record is already on show
        neurons = opened.neurons
    grid = real_grid(opened.detector, explanation, opened.records["validation"], RECORD)
    show_neurons(opened.detector, neurons, grid, "run", run_source(run), "validation records of each true class")


def _importance(opened: Opened, run: Run) -> None:
    title = "Which features matter for each class"
    folded = st.expander(title, key=address.kept("importance", False), on_change="rerun")
    if not folded.open:
        return
    with folded:
        with st.spinner("Explaining a sample of the validation records"):
            charts = importance_charts(opened.importance, opened.detector.classes)
        draw("importance", charts, run_source(run), columns=2 if len(charts) in (2, 4) else 3)
        st.caption(
            "The mean Shapley value over records to which the agent alone gave that verdict. The CSV has every "
            "feature. Features that repeat each other share their contribution, so each looks weaker."
        )


def _why_closed(run: Run) -> str:
    if run.training.has_own_network:
        return f"This model cannot be opened: {NOT_DENSE}."
    if run.is_agent:
        return "This run kept no model, so there is nothing to open."
    return "A baseline keeps its scores but not its model, so there is nothing to open. Choose an agent's run."
