"""What does this model say about new traffic, and how do I teach it where it is wrong?"""

import streamlit as st

from idsenv.store import Workspace
from idsenv.ui import actions, address
from idsenv.ui.detect import review, verdicts
from idsenv.ui.detect.improve import TrafficFile, improve
from idsenv.ui.frame import refusals, run_page
from idsenv.ui.server.uploads import uploader


def show(workspace: Workspace) -> None:
    if wanted := address.value(review.TRAFFIC):
        run, reviewed = workspace.runs.find(address.value(review.RUN)), workspace.datasets.find(wanted)
        if run and reviewed:
            review.show_review(workspace, run, reviewed)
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
    file = upload or sample
    traffic = None
    conclusion = st.container(gap="xsmall")  # filled last, since a recalibration below changes it
    with conclusion, refusals():
        if chosen and file:
            verdicts.check_not_held(workspace, upload)
            traffic = TrafficFile(file, verdicts.judged(chosen, file).prediction)
        else:
            st.info("Choose a model and a file of traffic. Each record gets a verdict, Q-values and a novelty score.")
            review.offer_to_go_on(workspace)
    if chosen is None:
        return
    improved = improve(workspace, chosen, traffic)
    if traffic:
        judged = verdicts.judged(improved, traffic.file)
        source = f"The records of {traffic.file.name}, judged by '{improved.name}'"
        with conclusion:
            verdicts.show_conclusion(chosen, judged, improved.model.detector, traffic.file, source)
        verdicts.show_verdicts(judged, source)


run_page("Detect", show)
