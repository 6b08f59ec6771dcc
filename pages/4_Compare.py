"""Which setting is better, and is that more than luck?"""

from functools import partial

import streamlit as st

from idsenv.ui.compare import follow, show_comparison
from idsenv.ui.frame import open_page, rename_and_delete
from idsenv.ui.pickers import pick, run_names
from idsenv.ui.study_form import new_study

CHOSEN = "chosen"

workspace = open_page("Compare")
studies = workspace.studies
names = studies.names()

folded = st.expander(
    "New study", not names, key=f"new-{st.session_state.get('studies')}", icon=":material/add:", on_change="rerun"
)
if folded.open:
    with folded:
        new_study(workspace)

with st.container(horizontal=True, vertical_alignment="bottom"):
    options = {key: f"{name} · {key}" for key, name in names.items()} | {CHOSEN: "Runs that I choose"}
    if study := studies.find(pick("study", "Study", options)):
        rename_and_delete(
            study.name,
            partial(studies.rename, study),
            partial(studies.delete, study),
            "All its runs and their models are removed for good.",
        )

if study:
    follow(workspace, study, lambda runs: show_comparison(workspace, runs, study))
else:
    finished = run_names(run for run in workspace.runs.listing() if run.status == "finished")
    chosen = st.multiselect(
        "Runs",
        list(finished),
        format_func=finished.__getitem__,
        placeholder="Choose finished runs" if finished else "No run has finished yet. Start a study above.",
        help="Runs that differ only in their seeds count as repeats of one setting.",
    )
    if chosen:
        show_comparison(workspace, list(filter(None, map(workspace.runs.find, chosen))), None)
