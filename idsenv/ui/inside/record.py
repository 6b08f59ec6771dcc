"""One record and the reasons for its verdict. It needs no stored run, so it opens wherever a record does."""

import weakref

import streamlit as st

from idsenv.data.records import Records
from idsenv.detector import Detector
from idsenv.detector.explanation import MODEL_NOT_ATTACK, Explainer, Explanation
from idsenv.detector.typical import Value, frame_of
from idsenv.ui.charts.contributions import contributions_chart
from idsenv.ui.draw import draw
from idsenv.ui.inside.what_if import what_if
from idsenv.ui.text import plain


def show_record(
    detector: Detector, values: dict[str, Value], nearby: Records | None, key: str, source: str, about: str = ""
) -> Explanation:
    """`key` is the choice in the address that names the record, so choices below it go when the record changes.

    `nearby` are real records to draw around it. `about` says which record it is, in plain text.
    """
    explanation = _explained(detector, values)
    with st.container(gap="xsmall"):
        st.markdown(f"**{plain(_verdict(explanation))}** {plain(explanation.sentence)}")
        st.caption(plain(f"{about} {MODEL_NOT_ATTACK}"))
    reasons, surface = st.columns(2, gap="medium")
    with reasons:
        draw(f"contributions-{key}", [contributions_chart(explanation)], source, view=about)
    with surface:
        what_if(detector, explanation, nearby, key, f"{source}. {about}")
    return explanation


def _explained(detector: Detector, values: dict[str, Value]) -> Explanation:
    """The last one is kept, since every click draws the page again. The weak reference lets the model be freed."""
    explanation: Explanation
    if last := st.session_state.get("explained"):
        last_detector, last_values, explanation = last
        if last_detector() is detector and last_values == values:
            return explanation
    explanation = Explainer(detector).explain(frame_of(detector.encoder, values))
    st.session_state["explained"] = weakref.ref(detector), values, explanation
    return explanation


def _verdict(explanation: Explanation) -> str:
    if explanation.by_guard:
        return f"The novelty guard raised an alarm. Its class, {explanation.verdict}, is a best guess."
    if explanation.is_alarm is None:
        return f"The verdict is {explanation.verdict}."
    effect = "which raises an alarm" if explanation.is_alarm else "so there is no alarm"
    return f"The verdict is {explanation.verdict}, {effect}."
