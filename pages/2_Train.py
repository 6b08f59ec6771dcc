"""What do the settings mean, and is it learning?"""

import streamlit as st

from idsenv.analysis.repeat import command_for
from idsenv.config import preset
from idsenv.ui import form
from idsenv.ui.frame import open_page, refusals
from idsenv.ui.live import live_panel, wait_for_first_point
from idsenv.ui.pickers import pick_dataset, remember
from idsenv.ui.share import follow_link, share_link

workspace = open_page("Train")
runs = workspace.runs

run = runs.find(st.query_params.get("run")) or next((own for own in runs.singles(5) if own.kind != "trace"), None)
if repeated := runs.find(st.query_params.pop("again", None)):
    form.fill(repeated.config)
    remember("dataset", repeated.dataset_id)
elif not form.is_filled():
    form.fill(run.config if run else preset())
with st.container():
    follow_link(workspace)

controls, watch = st.columns([1, 2.1], gap="medium")
with controls:
    left, right = st.columns(2)
    with left:
        dataset = pick_dataset(workspace, run.dataset_id if run else None, longest=20)
    config, problems = form.read(dataset)
    with right:
        form.preset_picker(config)
    with st.container():
        is_pressed = st.button(
            "Train", type="primary", icon=":material/play_arrow:", width="stretch", disabled=not config, key="train"
        )
        if problems:
            st.caption(form.summary_of(problems))
        if is_pressed and config:
            with refusals():
                run = runs.submit_once(dataset, config)
                st.query_params.from_dict({"dataset": dataset.id, "run": run.id})
                remember("run", run.id)
                wait_for_first_point(workspace, run)
    form.settings(dataset, config, problems)
    if config:
        with st.expander("Share these settings", icon=":material/link:"):
            share_link(dataset, config)

with watch:
    if run:
        live_panel(workspace, run)
        st.code(command_for(workspace, run), None, wrap_lines=True)
    else:
        st.info(
            "Choose the settings and press **Train**. Reward, loss and the confusion matrix appear here as it learns."
        )
