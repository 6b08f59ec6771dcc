"""The view of an evasion test, as a run of its own."""

import streamlit as st

from idsenv.results import EvasionResult
from idsenv.store import Run, Workspace
from idsenv.store.runs import Curves
from idsenv.ui.charts.chart import Chart, ChartGroup
from idsenv.ui.charts.evasion import class_chart, columns_chart, overall_chart
from idsenv.ui.charts.runs import run_source
from idsenv.ui.draw import draw
from idsenv.ui.text import plain


def show_test(workspace: Workspace, run: Run, curves: Curves, until: float) -> None:
    if run.result and run.has_result:
        st.markdown(plain(run.result.conclusion(run)))
        draw("evasion", _charts(run), run_source(run), columns=2)
        st.caption(plain(" ".join(run.result.remarks(run))))


def report_charts(workspace: Workspace, run: Run) -> list[ChartGroup]:
    return [ChartGroup("Recall against the attacker's budget", _charts(run), 2)]


def _charts(run: Run) -> list[Chart]:
    found = EvasionResult.of(run).found
    return [overall_chart(found), class_chart(found, run.data.classes), columns_chart(found)]
