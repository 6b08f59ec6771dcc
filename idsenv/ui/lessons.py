"""The guided lessons of the Learn page."""

from dataclasses import replace

import streamlit as st

from idsenv.analysis.comparison import compare
from idsenv.analysis.lessons import Lesson, lessons
from idsenv.store import Run, StoredDataset, Workspace
from idsenv.ui import learn
from idsenv.ui.chart import draw
from idsenv.ui.compare import follow
from idsenv.ui.frame import link
from idsenv.ui.pickers import pick
from idsenv.ui.study_charts import band_charts, matrix_charts
from idsenv.ui.study_form import cost
from idsenv.ui.text import plain


def show_lessons(workspace: Workspace, dataset: StoredDataset) -> None:
    known = lessons()
    studies = {key: lesson.study(workspace, dataset) for key, lesson in known.items()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        lesson = known[pick("lesson", "Question", {key: own.question for key, own in known.items()})]
        text = "Runs every lesson now, so that each opens at once in class."
        if workspace.role != "student" and not all(studies.values()) and st.button("Prepare all lessons", help=text):
            if workspace.runs.latest_trace(dataset) is None:
                learn.record(workspace, dataset)
            for key in (key for key, study in studies.items() if study is None):
                known[key].start(workspace, dataset)
            st.rerun()
    st.markdown(lesson.setup)
    if study := studies[lesson.id]:
        follow(workspace, study, lambda runs: _answer(workspace, lesson, runs))
        link("Compare", "Open these runs in Compare, or add repeats", study=study.id)
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Find out", type="primary", icon=":material/play_arrow:"):
            lesson.start(workspace, dataset)
            st.rerun()
        st.markdown(f"Guess first. {cost(workspace, dataset, lesson.plan)}.")


def _answer(workspace: Workspace, lesson: Lesson, runs: list[Run]) -> None:
    table, sentences = lesson.observe(workspace, runs)
    if not sentences:
        return
    comparisons = compare(runs)
    left, right = st.columns([6, 5], gap="medium")
    with left:
        st.dataframe(table, hide_index=True, key=f"lesson-{lesson.id}")
        data = "synthetic " * ("synthetic data" in comparisons[0].title)
        st.caption(f"Mean ± standard deviation over the seeds. Scores are on {data}{lesson.part} records.")
    right.markdown("**What your runs show**\n" + "".join(f"\n- {plain(sentence)}" for sentence in sentences))
    charts = band_charts(workspace, comparisons[0], lesson.curves)
    if not lesson.curves:
        matrices = (matrix_charts(own, own.settings, lesson.part)[0] for own in comparisons)
        charts = [
            replace(chart, title=f"Tested on {name}") for chart, name in zip(matrices, lesson.names, strict=False)
        ]
    draw("lesson-charts", charts, columns=2, view=lesson.id)
    st.markdown(f"**How it works.** {lesson.why}")
