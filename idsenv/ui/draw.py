"""The component that draws a grid of charts on a page."""

from collections.abc import Sequence

import streamlit as st

from idsenv.paths import asset
from idsenv.ui import address
from idsenv.ui.charts.chart import Chart, as_data, scripts
from idsenv.ui.server.hosting import mode

_MOUNT = """
export default function ({ data, parentElement, setTriggerValue }) {
  window.idsenvPlotly ??= new Promise((onload) => document.head.append(
    Object.assign(document.createElement("script"), { src: data.plotly, onload })));
  const grid = parentElement.querySelector(".idsenv-charts");
  drawCharts(grid, data, window.idsenvPlotly, (cell) => setTriggerValue("cell", cell));
}
"""


def draw(key: str, charts: Sequence[Chart], source: str, columns: int = 1, view: str = "") -> list[int] | None:
    """Draw in place. Returns a cell that was just clicked.

    `source` says what data the charts are of, and goes into each export. The zoom is kept for as long as it, `view`
    and the page's run or study stay the same.
    """
    view += address.value("run") + address.value("study")
    grid = st.components.v2.component(
        "idsenv_charts",
        html='<div class="idsenv-charts"></div>',
        css=asset("charts.css"),
        js=scripts() + _MOUNT,
        isolate_styles=False,
    )
    data = as_data(charts, source, columns, view) | {"plotly": f"{mode.base}/plotly/plotly.min.js"}
    cell: list[int] | None = grid(data=data, key=key, on_cell_change=lambda: None).cell
    return cell


def clicked(key: str) -> list[float] | None:
    """What `draw` is about to return, for a chart that must already show the click."""
    cell: list[float] | None = st.session_state.get(key, {}).get("cell")
    return cell
