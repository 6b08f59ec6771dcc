"""The guided lessons of the Learn page."""

from dataclasses import replace
from functools import partial

import streamlit as st

from idsenv.analysis import robustness
from idsenv.analysis.comparison import compare
from idsenv.analysis.lessons import Lesson, lessons
from idsenv.store import Run, StoredDataset, Workspace
from idsenv.ui import actions
from idsenv.ui.actions import Done, Press
from idsenv.ui.charts.robustness import robustness_charts
from idsenv.ui.charts.studies import band_charts, comparison_source, matrix_charts
from idsenv.ui.compare.comparison import follow
from idsenv.ui.compare.new_study import cost
from idsenv.ui.draw import draw
from idsenv.ui.frame import link
from idsenv.ui.held_back import show_held
from idsenv.ui.inside.sizes import show_sizes
from idsenv.ui.learn import replay
from idsenv.ui.pickers import pick
from idsenv.ui.results.scores import figures_table
from idsenv.ui.text import plain


def show_lessons(workspace: Workspace, dataset: StoredDataset) -> None:
    known = lessons()
    studies = {key: lesson.study(workspace, dataset) for key, lesson in known.items() if lesson.fits(dataset)}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        questions = {key: lesson.question for key, lesson in known.items()}
        lesson = known[pick("lesson", "Question", questions, label_visibility="collapsed")]
        text = "Runs every lesson now, so that each opens at once in class."
        if workspace.role != "student" and not all(studies.values()):
            actions.button(
                "Prepare all lessons", f"lessons-{dataset.id}", partial(_start_all, workspace, dataset), help=text
            )
    if lesson.part == "test" and (held := workspace.holds.on(dataset)):
        st.markdown(lesson.setup)
        show_held(held, "This lesson compares test scores, so it waits until then.")
        return
    parts = [part for part in (lesson, lesson.second_part(dataset)) if part]
    started = [part.study(workspace, dataset) for part in parts]
    for part, study in zip(parts, started, strict=True):
        st.markdown(part.setup)
        if study:
            follow(workspace, study, partial(_answer, workspace, part))
            link("Compare", "Open these runs in Compare, or add repeats", study=study.id)
    if all(started):
        return
    if reason := lesson.why_unfit(dataset):
        st.info(reason)
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        look = {"type": "primary", "icon": ":material/play_arrow:"}
        actions.button("Find out", f"{lesson.id}-{dataset.id}", partial(_start, workspace, dataset, lesson), **look)
        st.markdown(f"Guess first. {cost(workspace, dataset, *lesson.all_plans(dataset))}.")


def _start(workspace: Workspace, dataset: StoredDataset, lesson: Lesson, press: Press) -> Done:
    workspace.datasets.check_unchanged(dataset)
    return Done(press.started(lesson.start(workspace, dataset)))


def _start_all(workspace: Workspace, dataset: StoredDataset, press: Press) -> Done:
    workspace.datasets.check_unchanged(dataset)
    with workspace.all_or_nothing():
        if workspace.runs.latest_trace(dataset) is None:
            replay.record(workspace, dataset, press)
        studies = [lesson.start(workspace, dataset) for lesson in lessons().values() if lesson.fits(dataset)]
    if any(map(press.made, studies)):
        return Done(f"Started the lessons on '{dataset.name}'.")
    return Done(f"The lessons on '{dataset.name}' had already been started.")


def _answer(workspace: Workspace, lesson: Lesson, runs: list[Run]) -> None:
    table, sentences = lesson.observe(workspace, runs)
    if not sentences:
        return
    # Under the lesson's own names, and in its order.
    comparisons = [
        replace(
            comparison,
            keys=[],
            groups=[replace(group, label=lesson.names[group.first.variant]) for group in comparison.agents],
        )
        for comparison in compare(runs)
    ]
    left, right = st.columns(2, gap="medium")
    with left:
        st.markdown("".join(f"- **{plain(sentence)}**\n" for sentence in sentences))
        figures_table(table)
        data = "synthetic " if runs[0].data.origin.synthetic else ""
        hosts = "simulated hosts made of " if comparisons[0].rivals(lesson.part) else ""
        st.caption(
            f"Mean ± deviation over seeds, on {hosts}{data}{lesson.part} records. "
            "A change is clear if its 95% interval leaves out 0."
        )
        scores = comparisons[0].groups[0].detection_scores(lesson.part)
        if scores and (note := scores[0].few_records_note()):
            st.caption(plain(note))
        st.markdown(f"**How it works.** {lesson.why}")
    charts = [replace(chart, height=210) for chart in band_charts(workspace, comparisons[0], lesson.curves)]
    if attacked := robustness_charts(comparisons[0], lesson.part):
        charts = attacked
        left.caption(plain(f"{robustness.budget_text(comparisons[0])} {robustness.limits(comparisons[0])}"))
    elif not lesson.curves:
        matrices = [
            chart
            for comparison in comparisons
            for chart in matrix_charts(comparison, comparison.in_plan_order, lesson.part)
        ]
        charts = [replace(chart, height=chart.height - 20) for chart in (matrices[0], matrices[-1])]
    with right:
        source = comparison_source(comparisons[0]) if len(comparisons) == 1 else f"Runs on {data}{runs[0].data.name}"
        draw(f"lesson-charts-{len(charts)}", charts, source, view=lesson.id)
    if lesson.shows_surfaces and not any(run.is_active for run in runs):
        st.subheader("The same record in each network")
        show_sizes(workspace, compare(runs)[0], "lesson")
