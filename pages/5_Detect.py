"""What does this model say about new traffic, and how do I teach it where it is wrong?"""

import streamlit as st

from idsenv.store import Workspace
from idsenv.ui import actions, address
from idsenv.ui.detect import review, verdicts
from idsenv.ui.frame import run_page
from idsenv.ui.server.uploads import source_of, uploader


def show(workspace: Workspace) -> None:
    if wanted := address.value(review.TRAFFIC):
        run, traffic = workspace.runs.find(address.value(review.RUN)), workspace.datasets.find(wanted)
        if run and traffic:
            review.show_review(workspace, run, traffic)
            return
        actions.warn("The run or the file of that review has been deleted, or is not available here.")
        address.forget(review.TRAFFIC)
    left, right = st.columns(2, gap="medium")
    with left:
        chosen = verdicts.choose_model(workspace)
    sample = verdicts.sample_for(chosen.model) if chosen else None
    with right:
        text = "A table or a packet capture, with or without labels."
        upload = uploader("Traffic to judge", "traffic", help=text)
        if upload or not sample or not st.toggle("Use synthetic sample traffic", key=address.kept("sample", False)):
            sample = None
    if chosen:
        chosen = verdicts.offer_recalibration(chosen)
    if chosen is None or not (file := upload or sample):
        st.info("Choose a model and a file of traffic. Each record gets a verdict, its Q-values and a novelty score.")
        review.offer_to_go_on(workspace)
        return
    judged = verdicts.judged(chosen, file)
    if chosen.run and chosen.run.workspace == workspace.id:
        has_labels = judged.prediction.test is not None
        review.offer(workspace, chosen.run, lambda: sample or source_of(upload), has_labels, sample is not None)
    verdicts.show_verdicts(judged, f"The records of {file.name}, judged by '{chosen.name}'")


run_page("Detect", show)
