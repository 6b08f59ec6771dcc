"""How good is this run, where does it fail, and how do I take it home?"""

from functools import partial

import streamlit as st

from idsenv.ui import inside, results, scores, zero_day
from idsenv.ui.frame import go_to, link, open_page, rename_and_delete, show_tabs
from idsenv.ui.live import live_panel
from idsenv.ui.pickers import pick_run
from idsenv.ui.share import share_run

workspace = open_page("Results")
runs = workspace.runs.listing()
if not runs:
    st.info("There are no runs yet. Train an agent, and its scores appear here.")
    link("Train", "Go to Train")
    st.stop()

with st.container(horizontal=True, vertical_alignment="bottom"):
    run = pick_run(workspace, runs)
    if st.button("Train again", icon=":material/replay:", help="Opens Train with this run's dataset and settings."):
        go_to("Train", run=run.id, again=run.id)
    if run.workspace == workspace.id:
        rename_and_delete(
            run.name,
            partial(workspace.runs.rename, run),
            partial(workspace.runs.delete, run),
            "Its curves, scores and model are removed for good.",
        )
    with st.popover("Share", icon=":material/link:"):
        share_run(workspace, run)
    with st.popover("Download", icon=":material/download:", type="primary"):
        results.downloads(workspace, run)

if run.test:
    results.headline(run, run.test)
    tabs = {
        "Confusion matrix": partial(results.confusion, workspace, run, run.test),
        "Each class": partial(scores.each_class, run.test),
    }
    if run.has_model:
        tabs |= {
            "Each attack": partial(zero_day.attacks, run),
            "Decision rule": partial(inside.decision_rule, workspace, run),
            "Features": partial(inside.features, workspace, run),
            "Curves": partial(results.curves, workspace, run),
            "Keep learning": partial(zero_day.keep_learning, workspace, run),
        }
    show_tabs("results", tabs | {"Methods": partial(results.settings, workspace, run)})
else:
    live_panel(workspace, run)

st.subheader("Every run")
results.every_run(runs)
