"""How good is this run, where does it fail, and how do I take it home?"""

import streamlit as st

from idsenv.ui import results, scores
from idsenv.ui.frame import go_to, link, open_page, rename_and_delete
from idsenv.ui.live import badge, live_panel
from idsenv.ui.pickers import pick_run
from idsenv.ui.text import duration, plain

workspace = open_page("Results")
runs = workspace.runs.all()
if not runs:
    st.info("There are no runs yet. Train an agent, and its scores appear here.")
    link("Train", "Go to Train")
    st.stop()

with st.container(horizontal=True, vertical_alignment="bottom"):
    run = pick_run(runs)
    if st.button("Train again", icon=":material/replay:", help="Opens Train with this run's dataset and settings."):
        go_to("Train", run=run.id, again=run.id)
    rename_and_delete(
        run.name,
        lambda name: workspace.runs.rename(run, name),
        lambda: workspace.runs.delete(run),
        "Its curves, scores and model are removed for good.",
    )
    with st.popover("Download", icon=":material/download:", type="primary"):
        results.downloads(workspace, run)

if run.test and run.protocol:
    st.markdown(
        f"{badge(run)} **Test scores: {plain(run.protocol.text)}**, {run.records['test']:,} records. "
        f"One seed; {run.updates:,} updates in {duration(run.train_seconds)} on {plain(run.dataset)}."
    )
    scores.headline(run.test)
    matrix, each_class, curves, settings = st.tabs(
        ["Confusion matrix", "Each class", "Curves", "Methods"], key="results-tab", on_change="rerun"
    )
    if matrix.open:
        with matrix:
            results.confusion(workspace, run, run.test)
    if each_class.open:
        with each_class:
            scores.each_class(run.test)
    if curves.open:
        with curves:
            results.curves(workspace, run)
    if settings.open:
        with settings:
            results.settings(workspace, run)
else:
    live_panel(workspace, run)

st.subheader("Every run")
results.every_run(runs)
