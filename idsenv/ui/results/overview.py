"""The sections of the Results page."""

from dataclasses import replace
from datetime import datetime
from typing import Any, get_args

import pandas as pd
import streamlit as st

from idsenv.analysis.methods import methods
from idsenv.analysis.standing import against_baselines, baselines_beside, why_test_differs
from idsenv.data.reading.names import quoted
from idsenv.detector.decision_map import MapFrame
from idsenv.results import DetectionResult
from idsenv.store import Run, Workspace
from idsenv.store.run_record import Listed
from idsenv.store.runs import from_untrained
from idsenv.ui import actions, address
from idsenv.ui.charts.decision_map import map_film
from idsenv.ui.charts.runs import Shown, confusion_chart, curve_charts, recall_chart, rows_height, run_source
from idsenv.ui.draw import draw
from idsenv.ui.held_back import ICON, held_line
from idsenv.ui.own_methods import show_sources
from idsenv.ui.results import attacks, model_views, scores
from idsenv.ui.results.maps import dot_record
from idsenv.ui.results.scores import FOUR_PLACES
from idsenv.ui.text import duration, plain
from idsenv.ui.train.live import badge
from idsenv.words import as_typed

RUN_LINK = st.column_config.LinkColumn("Run", display_text=r"run=(\w+)")
_MOST_POINTS = 2000


def headline(workspace: Workspace, run: Run, result: DetectionResult) -> None:
    assert run.data.protocol is not None
    score, guard = result.score_on(run.part), ", agent plus guard" if result.has_guard else ""
    work = f"{run.training.updates:,} updates" if run.is_agent else "fitted"
    baselines = baselines_beside(workspace, run)
    standing = against_baselines(run, baselines) if baselines or run.is_agent else ""
    with st.container(gap="xsmall"):
        st.markdown(f"**{plain(result.conclusion(run))}** {plain(standing)}")
        scores.run_tiles(score)
        st.markdown(f"{ICON} {held_line(run.held)}" if run.held else plain(why_test_differs(run)))
        source = "held out of training" if run.held else plain(run.data.protocol.text)
        if run.held and run.data.origin.synthetic:
            source = f"synthetic data, {source}"
        st.caption(
            f"{badge(run)} {run.part.capitalize()} scores{guard}: {source}, {run.data.records[run.part]:,} records. "
            f"One seed; {work} in {duration(run.training.train_seconds)} on {plain(run.data.name)}. "
            f"{plain(score.few_records_note())}"
        )
        scores.guard_comparison(result.on(run.part))
        if line := attacks.summary_line(run, result):
            st.markdown(line)
        elif not score.is_alarm_only and (unseen := [name for name in score.classes if name not in run.data.classes]):
            st.caption(plain(f"Training had no record of {quoted(unseen)}, so the model cannot give that verdict."))
        for note in result.notes:
            st.warning(plain(note))
        attacks.lineage(run, result)


def confusion(workspace: Workspace, run: Run, result: DetectionResult) -> None:
    final, at_end = result.score_on(run.part), run.part.capitalize()
    episodes = workspace.runs.curves(run, 1)["episode"]
    last = int(episodes[-1]) if episodes else 0
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        parts = [at_end, "Validation, by episode"] if last else [at_end]
        part = st.segmented_control(
            "Records", parts, required=True, label_visibility="collapsed", key=address.kept("records", at_end, parts)
        )
        views = get_args(Shown)
        shown: Any = st.segmented_control(
            "Show", views, required=True, label_visibility="collapsed", key=address.kept("show", "Counts", views)
        )
        episode = last
        if last > 1 and part != at_end:
            text = "Replays the validation matrix. The test records are scored only once, at the end."
            key = address.kept("run.episode", last, range(1, last + 1))
            episode = st.slider("Episode", 1, last, help=text, key=key)
    if part == at_end:
        score = final
        what = f"{at_end} records" + (", agent plus guard" if result.has_guard else "")
    else:
        score = workspace.runs.validation_at(run, episode) or final
        what = f"Validation records after episode {episode}" + (", agent alone" if result.has_guard else "")
    height = rows_height(len(score.classes), 26, 240)
    matrix_span, recall_span = (5, 5) if len(score.classes) > 9 else (3, 2)  # of five columns
    title = f"{what}: confusion matrix"
    charts = [
        confusion_chart(score.confusion, score.classes, title, shown, height=height, span=matrix_span),
        recall_chart(score, f"{what}: recall", height=height, span=recall_span),
    ]
    # Only the last weights are kept, and the replayed matrices are of the agent alone with no threshold.
    can_open = run.has_model and not (run.held and run.held.hides_records)
    can_list = can_open and (part == at_end or score == result.validation)
    charts[0] = replace(charts[0], clickable=can_list)
    if cell := draw("confusion", charts, run_source(run), columns=5):
        address.choose("run.cell", [score.classes[int(index)] for index in cell])
    chosen = address.value("run.cell", [])
    if can_list and len(chosen) == 2 and set(chosen) <= set(score.classes):
        with st.container(key="cell-records"):  # page.js scrolls to it
            model_views.cell_records(workspace, run, run.part if part == at_end else "validation", *chosen)
        actions.button("Hide these records", f"hide-{run.id}", lambda _: actions.Done(forget=("run.cell",)))
    elif can_list:
        st.caption("Click a cell of the matrix to list its records.")


def learning(workspace: Workspace, run: Run) -> None:
    if frames := workspace.runs.frames(run):
        film = map_film(frames, run.data.classes, "Decision map", "map", height=330, clickable=True)
        dot_record(workspace, run, draw("map-film", [film], run_source(run)), MapFrame.of(frames[max(frames)]))
    points = from_untrained(workspace.runs.curves(run, _MOST_POINTS), run.training.untrained)
    draw("curves", curve_charts(points, run.config, height=240), run_source(run), columns=3)


def settings(run: Run) -> None:
    st.code(methods([run]), None, wrap_lines=True)
    show_sources([run])
    fields = type(run.config).model_fields
    values = dict(run.config)
    keys = filter(run.uses, values)
    rows = [(fields[key].title, key, as_typed(values[key])) for key in keys if values[key] is not None]
    st.dataframe(pd.DataFrame(rows, columns=["Setting", "Key", "Value"]), hide_index=True)


def every_run(runs: list[Listed]) -> None:
    table = pd.DataFrame(
        {
            "Open": f"Results?run={run.id}",
            "Student": run.owner,
            "Name": run.name,
            "Status": run.status,
            "Started": datetime.fromtimestamp(run.created).strftime("%Y-%m-%d %H:%M"),
            "Task": run.task,
            "Seed": run.seed,
            "Validation macro-F1": run.validation_macro_f1,
            "Test accuracy": run.test_accuracy,
            "Protocol": run.protocol,
        }
        for run in runs
    )
    formats: dict[str, Any] = dict.fromkeys(["Validation macro-F1", "Test accuracy"], FOUR_PLACES)
    formats["Open"] = RUN_LINK
    if not any(run.owner for run in runs):
        formats["Student"] = None  # which hides the column
    if any(run.has_scores and run.test_accuracy is None for run in runs):
        st.caption(f"{ICON} A test accuracy that is missing from a finished run is held back until the deadline.")
    st.dataframe(table, hide_index=True, column_config=formats, placeholder="")
