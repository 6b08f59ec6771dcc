"""Which setting is better, and is that more than luck?"""

import streamlit as st

from idsenv.store import Workspace
from idsenv.ui import actions, address
from idsenv.ui.compare.comparison import follow, show_comparison
from idsenv.ui.compare.new_study import new_study
from idsenv.ui.frame import run_page
from idsenv.ui.homework import reminder
from idsenv.ui.pickers import pick, run_names

CHOSEN = "chosen"


def show(workspace: Workspace) -> None:
    reminder.show_task(workspace)
    names = workspace.studies.names()
    folded = st.expander("New study", key=address.kept("new", not names), icon=":material/add:", on_change="rerun")
    if folded.open:
        with folded:
            new_study(workspace)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        options = {key: f"{name} · {key}" for key, name in names.items()} | {CHOSEN: "Runs that I choose"}
        study = workspace.studies.find(pick("study", "Study", options, label_visibility="collapsed"))
        if study and study.workspace == workspace.id:
            loss = f"Its {study.plan.size} runs and their models are removed for good."
            actions.rename_and_delete(workspace.studies, study, "study", loss)
    if study:
        follow(workspace, study, lambda runs: show_comparison(workspace, runs, study))
    else:
        chosen_runs(workspace)


def chosen_runs(workspace: Workspace) -> None:
    listed = [run for run in workspace.runs.listing() if run.status == "finished"]
    finished, wanted = run_names(run for run in listed if run.can_be_ranked), address.value("runs", [])
    if gone := [run_id for run_id in wanted if run_id not in run_names(listed)]:
        actions.warn(f"These chosen runs have been deleted, or are not available here: {', '.join(gone)}.")
    for run in listed:
        if run.id in wanted and not run.can_be_ranked:
            actions.warn(f"'{run.name}' is {run.job.title}, so it has no figure to be ranked by.")
    if wanted:
        address.choose("study", CHOSEN)
        address.choose("runs", [run_id for run_id in wanted if run_id in finished])
    chosen = st.multiselect(
        "Runs",
        list(finished),
        format_func=finished.__getitem__,
        key=address.kept("runs", [], finished),
        placeholder="Choose finished runs" if finished else "No run has finished yet. Start a study above.",
        help="Runs that differ only in their seeds count as repeats of one setting.",
    )
    if runs := list(filter(None, map(workspace.runs.find, chosen))):
        show_comparison(workspace, runs, None)


run_page("Compare", show)
