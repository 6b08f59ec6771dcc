"""A chart as plain data, and the component that draws a grid of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.components.v1 import declare_component

from idsenv.paths import asset
from idsenv.ui import address

# Okabe and Ito's colours, then Paul Tol's: both sets stay apart for colour-blind viewers.
_COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#b8a900", "#8c8c8c",
    "#7766cc", "#44aa99", "#aa4466", "#999933", "#cc6677", "#117733", "#aa4499",
)  # fmt: skip
DARK_COLOURS = frozenset(["#0072b2", "#7766cc", "#aa4466", "#117733", "#aa4499"])  # these take white text
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "star", "triangle-down")
PLOTLY_FOLDER = Path(str(getattr(find_spec("plotly"), "origin", ""))).parent / "package_data"

_MOUNT = """
export default function ({ data, parentElement, setTriggerValue }) {
  window.idsenvPlotly ??= new Promise((onload) => document.head.append(
    Object.assign(document.createElement("script"), { src: data.plotly, onload })));
  const grid = parentElement.querySelector(".idsenv-charts");
  drawCharts(grid, data, window.idsenvPlotly, (cell) => setTriggerValue("cell", cell));
}
"""


@dataclass(frozen=True)
class Chart:
    """Plotly traces and layout as dictionaries, which cost nothing to build, and the same data as a table."""

    id: str
    title: str
    traces: list[dict[str, Any]]
    table: Mapping[str, Sequence[Any]]
    layout: dict[str, Any] = field(default_factory=dict)
    height: int = 230
    span: int = 1
    clickable: bool = False


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def line_style(index: int) -> dict[str, Any]:
    """A colour, a dash and a symbol, so that a series is still known in greyscale."""
    return {
        "line": {"color": colour(index), "dash": _DASHES[index % len(_DASHES)], "width": 2.2},
        "marker": {"color": colour(index), "symbol": _SYMBOLS[index % len(_SYMBOLS)], "size": 7},
    }


def axes(x: str = "", y: str = "", **more: dict[str, Any]) -> dict[str, Any]:
    layout = {"xaxis": {"title": {"text": x}}, "yaxis": {"title": {"text": y}}}
    return layout | {name: layout.get(name, {}) | values for name, values in more.items()}


def as_data(charts: Sequence[Chart], source: str, columns: int, view: str = "") -> dict[str, Any]:
    drawn = [vars(chart) | {"layout": {"uirevision": chart.id + source + view, **chart.layout}} for chart in charts]
    return {"charts": drawn, "source": source, "columns": columns}


def draw(key: str, charts: Sequence[Chart], source: str, columns: int = 1, view: str = "") -> list[int] | None:
    """Draw in place. Returns a cell that was just clicked.

    `source` says what data the charts are of, and goes into each export. The zoom is kept for as long as it, `view`
    and the page's run or study stay the same.
    """
    view += address.value("run") + address.value("study")
    files = declare_component("plotly", path=PLOTLY_FOLDER)  # serves plotly.js from this computer
    grid = st.components.v2.component(
        "idsenv_charts",
        html='<div class="idsenv-charts"></div>',
        css=asset("charts.css"),
        js=asset("charts.js") + _MOUNT,
        isolate_styles=False,
    )
    data = as_data(charts, source, columns, view) | {"plotly": f"component/{files.name}/plotly.min.js"}
    cell: list[int] | None = grid(data=data, key=key, on_cell_change=lambda: None).cell
    return cell
