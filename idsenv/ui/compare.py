"""The sections of the Compare page."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st

from idsenv.analysis.comparison import Comparison, compare
from idsenv.analysis.methods import methods
from idsenv.analysis.tables import comparison_table, readable
from idsenv.files import csv_bytes
from idsenv.store import Run, Study, Workspace
from idsenv.store.run import BASELINES
from idsenv.ui import study_charts
from idsenv.ui.chart import draw
from idsenv.ui.downloads import download
from idsenv.ui.frame import link, refusals, show_tabs
from idsenv.ui.report import study_report
from idsenv.ui.text import plain

_MORE_REPEATS = 3


def follow(workspace: Workspace, study: Study, show: Callable[[list[Run]], None]) -> None:
    """A study's progress and controls, then `show`, redrawn for as long as it has runs to do."""
    was_active = workspace.studies.jobs_left(study) > 0

    @st.fragment(run_every=1 + study.plan.size // 200 if was_active else None)
    def panel() -> None:
        runs = workspace.runs.of_study(study.id)
        if any(run.is_active for run in runs) != was_active:
            st.rerun()  # the whole page, which starts or ends the timer
        with st.container():
            _progress(workspace, study, runs, was_active)
        show(runs)

    panel()


def _progress(workspace: Workspace, study: Study, runs: list[Run], is_active: bool) -> None:
    counts = Counter(run.status for run in runs)
    if counts["finished"] == study.plan.size:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        others = "".join(f", {count} {status}" for status, count in counts.items() if status != "finished")
        place = next((workspace.runs.place(run) for run in runs if run.status == "queued"), None)
        others += f"; its next is number {place} in the queue" if place and not counts["running"] else ""
        st.progress(
            counts["finished"] / study.plan.size, f"{counts['finished']} of {study.plan.size} runs finished{others}"
        )
        label, icon, act = (
            ("Stop", "stop", workspace.studies.stop) if is_active else ("Resume", "resume", workspace.studies.resume)
        )
        if st.button(label, icon=f":material/{icon}:", help="Finished runs are kept, and never repeated."):
            with refusals():
                act(study)
                st.rerun()
    for error, count in Counter(run.error for run in runs if run.error).most_common(2):
        st.error(plain(f"{count} run(s) failed: {error}"), icon=":material/error:")


def pick_comparison(runs: list[Run]) -> Comparison | None:
    comparisons = compare(runs)
    with st.container():
        if not comparisons:
            st.info("The comparison fills in as runs finish.")
        elif len(comparisons) > 1:
            label = "These runs differ in their data or protocol, so each group is ranked alone"
            titles = [f"{number}. {own.title}" for number, own in enumerate(comparisons, 1)]
            return comparisons[titles.index(st.selectbox(label, titles))]
    return comparisons[0] if comparisons else None


def show_comparison(workspace: Workspace, runs: list[Run], study: Study | None) -> None:
    if (comparison := pick_comparison(runs)) is None:
        return
    st.info(
        plain(" ".join(filter(None, [comparison.verdict(), comparison.against_baselines()]))), icon=":material/balance:"
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        if study and study.workspace == workspace.id:
            _extend(workspace, study)
        if comparison.agents:
            best = comparison.agents[0].best_run
            download("Best model", f"idsenv-{best.id}.zip", lambda: workspace.runs.bundle(best))
            link("Results", "Its results", run=best.id)
        report = st.container(width="content")
        with_test = st.toggle("Show test scores", help="They are only reported. The ranking always uses validation.")
    with report:
        title = study.name if study else "Chosen runs"
        download("Report as HTML", "study.html", lambda: study_report(workspace, title, runs, with_test))
    part = "test" if with_test else "validation"
    views = {"Ranking": _ranking, "Curves": _curves, "Confusion matrices": _matrices, "Methods": _methods}
    show_tabs("compare", {name: partial(view, workspace, comparison, part) for name, view in views.items()})
    st.caption(plain(f"{comparison.title}. Each ± is a standard deviation over the repeats."))


def _extend(workspace: Workspace, study: Study) -> None:
    wants_repeats = st.button(
        f"Add {_MORE_REPEATS} repeats", icon=":material/add:", help="With fresh seeds and splits."
    )
    has_all = {variant.method for variant in study.plan.variants} >= BASELINES.keys()
    wants_baselines = not has_all and st.button(
        "Add baselines", icon=":material/add:", help=", ".join(BASELINES.values())
    )
    if wants_repeats or wants_baselines:
        with refusals():
            plan = (
                study.plan.with_repeats(_MORE_REPEATS) if wants_repeats else study.plan.with_baselines(list(BASELINES))
            )
            workspace.studies.resume(study, plan)
            st.rerun()


def _ranking(_: Workspace, comparison: Comparison, part: str) -> None:
    charts = study_charts.width_charts(comparison, part)
    if len(comparison.keys) > 1 and comparison.agents:
        charts.insert(0, replace(study_charts.grid_chart(comparison), span=4))
    draw("ranking", charts, columns=4, view=part)
    table = comparison_table(comparison, part == "test")
    st.dataframe(readable(table), hide_index=True, placeholder="", key=f"table-{table.shape}")
    download("Table as CSV", "comparison.csv", lambda: csv_bytes(table.assign(protocol=comparison.title)))


def _curves(workspace: Workspace, comparison: Comparison, _: str) -> None:
    draw("bands", study_charts.band_charts(workspace, comparison), columns=2)
    if len(comparison.agents) > study_charts.MOST_DRAWN:
        st.caption(f"The best {study_charts.MOST_DRAWN} settings on validation, as {' / '.join(comparison.keys)}.")


def _matrices(_: Workspace, comparison: Comparison, part: str) -> None:
    settings = {setting.label: setting for setting in sorted(comparison.settings, key=lambda own: own.style)}
    columns = 3 if len(comparison.classes(part)) <= 6 else 2 if len(comparison.classes(part)) <= 9 else 1
    st.caption(f"The mean over the repeats on {part} records, as shares of the true class, on one colour scale.")
    best = [setting.label for setting in sorted(comparison.settings, key=lambda own: not own.is_agent)[:6]]
    shown = st.multiselect("Settings to draw", settings, best, max_selections=12) if len(settings) > 6 else best
    draw("matrices", study_charts.matrix_charts(comparison, [settings[label] for label in shown], part), columns)
    charts = [study_charts.class_f1_chart(comparison, part)]
    if len(settings) > 1:
        left, right = st.columns(2)
        first, second = left.selectbox("Difference of", settings, 0), right.selectbox("and", settings, 1)
        charts.insert(0, study_charts.difference_chart(comparison, settings[first], settings[second], part))
    draw("differences", charts, columns=min(2, columns))


def _methods(workspace: Workspace, comparison: Comparison, _: str) -> None:
    runs = [run for setting in sorted(comparison.settings, key=lambda own: own.style) for run in setting.runs]
    st.code(methods(runs, workspace.datasets.get(runs[0].dataset_id)), None, wrap_lines=True)
