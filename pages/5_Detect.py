"""What does this model say about new traffic?"""

import streamlit as st

from idsenv.store import Workspace
from idsenv.ui import detect
from idsenv.ui.frame import run_page
from idsenv.ui.server.uploads import uploader


def show(workspace: Workspace) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        chosen = detect.choose_model(workspace)
    with right:
        text = "With or without labels, in any format that the Data page reads."
        traffic = uploader("Traffic to judge", "traffic", help=text)
    if chosen:
        chosen = detect.offer_recalibration(chosen)
    if chosen and traffic:
        detect.show_verdicts(chosen, traffic)
    else:
        st.info("Choose a model and a file of traffic. Each record gets a verdict, its Q-values and a novelty score.")


run_page("Detect", show)
