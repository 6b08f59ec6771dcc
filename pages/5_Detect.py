"""What does this model say about new traffic?"""

import streamlit as st

from idsenv.ui import detect
from idsenv.ui.frame import open_page, refusals

workspace = open_page("Detect")

left, right = st.columns(2, gap="medium")
with left:
    chosen = detect.choose_model(workspace)
traffic = right.file_uploader(
    "Traffic to judge", help="With or without labels, in any format that the Data page reads."
)

if chosen:
    chosen = detect.offer_recalibration(chosen)
if chosen and traffic:
    with refusals():
        detect.show_verdicts(chosen, traffic)
else:
    st.info("Choose a model and a file of traffic. Each record gets a verdict, its Q-values and a novelty score.")
