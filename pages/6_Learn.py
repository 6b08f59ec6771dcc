"""How does deep Q-learning work?"""

from functools import partial

import streamlit as st

from idsenv.data.demo import DEMO
from idsenv.ui import learn
from idsenv.ui.frame import open_page, show_tabs
from idsenv.ui.lessons import show_lessons
from idsenv.ui.pickers import pick_dataset

workspace = open_page("Learn")

title, data = st.columns([3, 1], vertical_alignment="center")
title.header("Deep Q-learning, one step at a time")
with data:
    dataset = pick_dataset(workspace, workspace.datasets.get(DEMO).id, has_label=False)

show_tabs(
    "learn",
    {
        "One decision": partial(learn.with_trace, workspace, dataset, learn.replay),
        "You be the agent": partial(learn.with_trace, workspace, dataset, learn.be_the_agent),
        "Lessons": partial(show_lessons, workspace, dataset),
    },
    default="Lessons" if "lesson" in st.query_params else None,
)
