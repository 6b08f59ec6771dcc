"""The sections of the Compare page."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from idsenv.analysis import for_print, in_short, robustness
from idsenv.analysis.comparison import Comparison, compare
from idsenv.analysis.methods import methods
from idsenv.analysis.tables import (
    WHAT_THE_INTERVAL_COVERS,
    comparison_table,
    differences_on_test,
    differences_title,
    few_records_note,
    readable,
    reference_model,
)
from idsenv.analysis.trials import search_prose
from idsenv.analysis.verdict import findings
from idsenv.csv_files import csv_bytes
from idsenv.methods import baseline_titles, quick_baselines
from idsenv.store import Run, Study, Workspace
from idsenv.store.plan import kept_on_resume
from idsenv.ui import actions, address
from idsenv.ui.actions import Done, Press
from idsenv.ui.charts import studies as study_charts
from idsenv.ui.charts.on_test import roc_charts
from idsenv.ui.charts.robustness import robustness_charts
from idsenv.ui.charts.studies import comparison_source
from idsenv.ui.compare import search
from idsenv.ui.draw import draw
from idsenv.ui.frame import fragment, link, show_tabs
from idsenv.ui.held_back import ICON, held_line
from idsenv.ui.own_methods import show_sources
from idsenv.ui.pickers import pick, pick_metric
from idsenv.ui.report import study_report
from idsenv.ui.results.maps import side_by_side
from idsenv.ui.results.scores import figures_table
from idsenv.ui.server.downloads import download
from idsenv.ui.text import plain
from idsenv.words import counted

MAPS = "Decision maps"
_MORE_REPEATS = 3
_FEW_MATRICES, _MOST_MATRICES = 6, 12


def follow(workspace: Workspace, study: Study, show: Callable[[list[Run]], None]) -> None:
    """A study's progress and controls, then `show`, redrawn for as long as it has runs to do."""
    was_active = workspace.studies.jobs_left(study) > 0

    def panel() -> None:
        runs = workspace.runs.of_study(study.id)
        if workspace.studies.find(study.id) != study or any(run.is_active for run in runs) != was_active:
            st.rerun()  # the whole page, which starts or ends the timer
        with st.container():
            _progress(workspace, study, runs, was_active)
        show(runs)

    fragment(panel, 1 + study.plan.size // 200 if was_active else None)


def show_comparison(workspace: Workspace, runs: list[Run], study: Study | None) -> None:
    if study and study.plan.search and not compare(runs):
        search.show_first_round(study, runs)
        return
    if (comparison := _pick_comparison(runs, by_name=study is None)) is None:
        return
    asked = study.rank_by if study and study.rank_by else comparison.usual_metric.key
    can_offer_evasion = any(run.config.evasion_test for run in runs)
    choices = [one for one in comparison.result_type.ranking_choices() if one.subject != "evasion" or can_offer_evasion]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("Rank by", width="content")
        rank_by = pick_metric("study.rank", choices, asked, label_visibility="collapsed", width=300)
    runs_shown = [run for run in runs if run.job.result_type is comparison.result_type]
    if rank_by != comparison.metric.key:
        comparison = next(found for found in compare(runs_shown, not study, rank_by) if found.key == comparison.key)
    _conclusion(comparison)
    held = next((run.held for run in runs if run.held), None)
    with st.container(horizontal=True, vertical_alignment="center"):
        if study and study.workspace == workspace.id:
            _extend(workspace, study, runs)
        if comparison.agents:
            best = comparison.agents[0].best_run
            if not (best.held and best.is_detector):  # its download holds its test scores
                download("Best model", f"idsenv-{best.id}.zip", lambda: workspace.runs.model_file(best))
            link("Results", "Its results", run=best.id)
        if comparison.is_search:
            search.link_to_train(comparison)
        report = st.container(width="content")
        text = "They are only reported. The ranking always uses validation."
        with_test = not held and st.toggle("Show test scores", help=text, key=address.kept("study.test", False))
    if held:
        st.caption(f"{ICON} {held_line(held)} These scores are on validation.")
    with report:
        title = study.name if study else "Chosen runs"
        against, is_usual = address.value("study.against"), rank_by == comparison.usual_metric.key
        reported, ranked = (runs, "") if is_usual else (runs_shown, rank_by)
        page = partial(study_report, workspace, title, reported, with_test, not study, against, ranked)
        download("Report as HTML", "study.html", page)
    part = "test" if with_test else "validation"
    views: dict[str, Callable[[Workspace, Comparison, str], None]] = {
        "Ranking": _ranking,
        MAPS: side_by_side,
        "Curves": _curves,
        "Confusion matrices": _matrices,
        "Methods": partial(_methods, search_prose(study, runs)),
    }
    if study and study.plan.search:
        views["Trials"] = lambda *_: search.show_trials(study, runs)
    if with_test:
        views["Test statistics"] = _statistics
    if not comparison.classes(part):
        del views["Confusion matrices"], views[MAPS]
    show_tabs({name: partial(view, workspace, comparison, part) for name, view in views.items()})
    st.caption(plain(f"{comparison.title}. {study_charts.caveats(comparison, with_test)}"))


def _conclusion(comparison: Comparison) -> None:
    answer = " ".join([in_short.answer(comparison), *in_short.warnings(comparison)])
    paragraphs = "\n\n".join(map(plain, in_short.with_evasion(comparison, answer)))
    st.info(f"**{plain(in_short.question(comparison))}**  \n{paragraphs}", icon=":material/balance:")
    with st.expander("The figures behind this answer"):
        st.markdown("\n\n".join(map(plain, findings(comparison))))


def _progress(workspace: Workspace, study: Study, runs: list[Run], is_active: bool) -> None:
    counts = Counter(run.status for run in runs)
    if not study.plan.count_missing([run for run in runs if run.status == "finished"]):
        return
    text = f"{counts['finished']} of {study.plan.size} runs finished"
    text += "".join(f", {count} {status}" for status, count in counts.items() if status != "finished")
    if not counts["running"] and (place := workspace.runs.place(*runs)):
        text += f"; its next is number {place} in the queue"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.progress(counts["finished"] / study.plan.size, text)
        label, icon, act = ("Stop", "stop", _stop) if is_active else ("Resume", "resume", _resume)
        look = {"icon": f":material/{icon}:", "help": "Finished runs are kept, and never repeated."}
        actions.button(label, f"{icon}-{study.id}", partial(act, workspace, study), **look)
    for error, count in Counter(run.error for run in runs if run.error).most_common(2):
        st.error(plain(f"{counted(count, 'run')} failed: {error}"), icon=":material/error:")


def _stop(workspace: Workspace, study: Study, _: Press) -> Done:
    if workspace.studies.stop(study):
        return Done(f"Stopped '{study.name}'. Its finished runs are kept.")
    return Done(f"'{study.name}' had already ended or been stopped.")


def _resume(workspace: Workspace, study: Study, _: Press, repeats: int = 0, baselines: Sequence[str] = ()) -> Done:
    if queued := workspace.studies.resume(study, repeats, baselines):
        return Done(f"Queued {counted(queued, 'more run')} of '{study.name}'.")
    return Done(f"'{study.name}' already has those runs, so none were added.")


def _pick_comparison(runs: list[Run], by_name: bool) -> Comparison | None:
    comparisons = compare(runs, by_name)
    with st.container():
        if not comparisons:
            st.info("The comparison fills in as runs finish.")
        elif len(comparisons) > 1:
            by_key = {comparison.key: comparison for comparison in comparisons}
            titles = {key: f"{number}. {by_key[key].title}" for number, key in enumerate(by_key, 1)}
            label = "These runs differ in their data or protocol, so each group is ranked alone"
            return by_key[pick("study.group", label, titles)]
    return comparisons[0] if comparisons else None


def _extend(workspace: Workspace, study: Study, runs: list[Run]) -> None:
    add = partial(actions.button, icon=":material/add:")
    verb = "Resume and add" if study.plan.count_missing(kept_on_resume(runs)) else "Add"
    # The number to reach, and not the number to add, so that a second press adds nothing.
    repeats = study.plan.repeats_for(study.plan.repeats + _MORE_REPEATS)
    add(
        f"{verb} {repeats - study.plan.repeats} repeats",
        f"repeats-{study.id}",
        partial(_resume, workspace, study, repeats=repeats),
        help="With fresh seeds and splits. Cross-validation gets whole rounds of its folds.",
    )
    if study.plan.missing_baselines(quick_baselines()):
        baselines = partial(_resume, workspace, study, baselines=quick_baselines())
        text = f"With the study's class balancing: {', '.join(map(baseline_titles().__getitem__, quick_baselines()))}."
        add(f"{verb} baselines", f"baselines-{study.id}", baselines, help=text)


def _ranking(_: Workspace, comparison: Comparison, part: str) -> None:
    _robustness(comparison, part)
    charts = study_charts.ranking_charts(comparison, part)
    if comparison.is_grid:
        charts.insert(0, study_charts.grid_chart(comparison))
    draw("ranking", charts, comparison_source(comparison), view=part)
    table = comparison_table(comparison, part == "test")
    figures_table(readable(table.drop(columns="hidden layer sizes") if comparison.keys == ["hidden"] else table))
    about = {"protocol": comparison.title, "note": few_records_note(comparison, part == "test")}
    download("Table as CSV", "comparison.csv", lambda: csv_bytes(table.assign(**about)))
    if rivals := comparison.rivals(part):
        st.markdown(f"**{rivals.table.caption}, for the best setting**")
        figures_table(readable(rivals.table.rows))


def _robustness(comparison: Comparison, part: str) -> None:
    if not (charts := robustness_charts(comparison, part)):
        return
    draw("robustness", charts, comparison_source(comparison), columns=min(2, len(charts)), view=part)
    st.caption(plain(f"{robustness.budget_text(comparison)} {robustness.limits(comparison)}"))
    with st.expander("Recall at each budget, with false alarms"):
        for contest in robustness.contests(comparison, part):
            table = contest.table(part)
            st.markdown(f"**{plain(table.caption)}**")
            figures_table(readable(table.rows))
        download("Evasion as CSV", "evasion.csv", lambda: csv_bytes(robustness.spreadsheet(comparison, part)))


def _curves(workspace: Workspace, comparison: Comparison, _: str) -> None:
    draw("bands", study_charts.band_charts(workspace, comparison), comparison_source(comparison), columns=2)


def _matrices(_: Workspace, comparison: Comparison, part: str) -> None:
    groups = {group.label: group for group in comparison.in_plan_order}
    labels, source = list(groups), comparison_source(comparison)
    columns = _matrices_in_a_row(len(comparison.classes(part)))
    st.caption(f"The mean over the repeats on {part} records, as shares of the true class, on one colour scale.")
    shown = [group.label for group in sorted(comparison.groups, key=lambda group: not group.is_agent)[:_FEW_MATRICES]]
    if len(groups) > _FEW_MATRICES:
        key = address.kept("study.matrices", shown, labels)
        shown = st.multiselect(f"Settings to draw, up to {_MOST_MATRICES}", labels, key=key)[:_MOST_MATRICES]
    draw("matrices", study_charts.matrix_charts(comparison, [groups[label] for label in shown], part), source, columns)
    charts = [study_charts.class_f1_chart(comparison, part)]
    if len(groups) > 1:
        left, right = st.columns(2)
        first = left.selectbox("Difference of", labels, key=address.kept("study.first", labels[0], labels))
        second = right.selectbox("and", labels, key=address.kept("study.second", labels[1], labels))
        charts.insert(0, study_charts.difference_chart(comparison, groups[first], groups[second], part))
    draw("differences", charts, source, columns=min(2, columns))


def _matrices_in_a_row(classes: int) -> int:
    if classes <= 6:
        return 3
    return 2 if classes <= 9 else 1


def _statistics(_: Workspace, comparison: Comparison, part: str) -> None:
    if charts := roc_charts(comparison):
        draw("test-curves", charts, comparison_source(comparison), columns=2)
    if comparison.classes(part) and not all(all(group.test_rocs) for group in comparison.groups):
        st.caption("A curve needs a normal class, a score for each record, and a run from idsenv 0.2.0 or later.")
    labels = [group.label for group in comparison.in_plan_order]
    if len(labels) > 1:
        key = address.kept("study.against", comparison.ranked[0].label, labels)
        label = st.selectbox(f"Difference in {comparison.metric.heading('test')} from", labels, key=key)
        chosen = reference_model(comparison, label)
        table = differences_on_test(comparison, chosen)
        figures_table(table)
        st.caption(WHAT_THE_INTERVAL_COVERS)
        source = f"{differences_title(comparison, chosen)}. Data: {comparison.title}."
        with st.container(horizontal=True):
            download("Differences as CSV", "differences.csv", lambda: csv_bytes(table.assign(source=source)))
            download("Differences as LaTeX", "differences.tex", lambda: for_print.latex_table(table, source, 5))


def _methods(of_search: list[str], _: Workspace, comparison: Comparison, part: str) -> None:
    with st.container(horizontal=True):
        download("Results as LaTeX", "results.tex", lambda: for_print.study_results(comparison, part == "test"))
        download("Settings as LaTeX", "settings.tex", lambda: for_print.settings(comparison.runs))
        download("References as BibTeX", "references.bib", lambda: for_print.bibtex(comparison.runs))
    st.code(methods(comparison.runs, comparison.metric, of_search), None, wrap_lines=True)
    show_sources(comparison.runs)
