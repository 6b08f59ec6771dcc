"""The decision map on a page: one run's, with the record behind a dot, and several runs' in step."""

from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st

from idsenv.analysis.comparison import Comparison
from idsenv.data.frames import in_memory, view
from idsenv.detector.decision_map import MapFrame, dots_of
from idsenv.store import Run, Workspace
from idsenv.ui import address
from idsenv.ui.charts.chart import Chart
from idsenv.ui.charts.decision_map import HOW_TO_READ, map_film
from idsenv.ui.charts.studies import comparison_source, short
from idsenv.ui.draw import draw
from idsenv.ui.inside.run_records import show_run_record
from idsenv.ui.inside.sizes import show_sizes
from idsenv.ui.opened import ONE_SPLIT_AT_A_TIME, open_run
from idsenv.ui.text import plain
from idsenv.words import layer_sizes

_MOST_MAPS, _STEPS = 9, 31


def dot_record(
    workspace: Workspace, run: Run, clicked: list[int] | None, frame: MapFrame, is_last: bool = True
) -> None:
    """Below a map: how to read it, or the record of the dot that was clicked last.

    Only the last weights are kept, so only the last frame's verdicts can be explained.
    """
    if clicked:
        address.choose("run.dot", clicked[0])
    with st.container():
        if run.held and run.held.hides_records:
            st.caption(HOW_TO_READ)
            return
        dot = address.value("run.dot", -1)
        if dot not in range(len(frame.truth)):
            st.caption(f"{HOW_TO_READ} Click a dot to open its record.")
            return
        true = plain(run.data.classes[frame.truth[dot]])
        verdict = plain(run.data.classes[frame.verdicts[dot]])
        st.markdown(f"That dot is a record of **{true}**. The agent's latest verdict on it is **{verdict}**.")
        st.dataframe(_dot_records(workspace, run.id).iloc[[dot]], hide_index=True, placeholder="")
        if run.has_model and is_last:
            opened = open_run(workspace, run.id)
            dots = dots_of(opened.records["validation"].codes(run.data.classes))
            show_run_record(opened, run, "validation", dots[dot], "run.dot")


@st.cache_resource(max_entries=40, ttl=900, show_spinner="Opening the run's records")
def _dot_records(_workspace: Workspace, run_id: str) -> pd.DataFrame:
    with ONE_SPLIT_AT_A_TIME:
        split = _workspace.datasets.split(_workspace.runs.get(run_id))
    records = split.validation.where(dots_of(split.validation.codes(split.classes)))
    return records.places().join(in_memory(view(records.frame, records.rows)), suffixes=("", " (in the file)"))


def side_by_side(workspace: Workspace, comparison: Comparison, _: str) -> None:
    with st.container():
        if show_sizes(workspace, comparison):
            st.markdown("**How each network learned**")
    _films(workspace, comparison)


def _films(workspace: Workspace, comparison: Comparison) -> None:
    """The first repeat of each setting, from the smallest network to the largest."""
    charts = []
    groups = sorted(comparison.agents[:_MOST_MAPS], key=lambda group: (group.first.training.parameters, group.style))
    for group in groups:
        run = group.first
        if frames := workspace.runs.frames(run):
            # The same shares of each run, so that runs of different lengths play in step.
            places = np.linspace(0, len(frames) - 1, min(_STEPS, len(frames))).round().astype(int)
            kept = np.array(list(frames))[places]
            title = short(group, comparison)
            if "hidden_ratio" in comparison.keys:
                title += f" ({layer_sizes(run.training.hidden)})"
            shown = {updates: frames[updates] for updates in kept.tolist()}
            charts.append(map_film(shown, run.data.classes, title, f"map-{run.id}", loops=True, height=240))
    if len({group.first.training.updates for group in groups}) > 1:
        charts = [_in_steps(chart) for chart in charts]
    draw("maps", charts, comparison_source(comparison), columns=2 if len(charts) in (2, 4) else 3)
    st.caption(f"{HOW_TO_READ} Each map is one seed." if charts else "These runs have no recording. Train them again.")
    if len(groups) < len(comparison.agents):
        st.caption(f"Only the best {len(groups)} of {len(comparison.agents)} settings on validation are drawn.")


def _in_steps(chart: Chart) -> Chart:
    """For runs with different numbers of updates."""
    assert chart.film is not None
    count = len(chart.film["labels"])
    return replace(chart, film=chart.film | {"labels": [f"Picture {step + 1} of {count}" for step in range(count)]})
