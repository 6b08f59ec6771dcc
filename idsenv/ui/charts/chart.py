"""A chart as plain data, and the colours and styles that all charts share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from idsenv.paths import asset

# Okabe and Ito's colours, then Paul Tol's: both sets stay apart for colour-blind viewers.
_COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#b8a900", "#8c8c8c",
    "#7766cc", "#44aa99", "#aa4466", "#999933", "#cc6677", "#117733", "#aa4499",
)  # fmt: skip
DARK_COLOURS = frozenset(["#0072b2", "#7766cc", "#aa4466", "#117733", "#aa4499"])  # these take white text
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "star", "triangle-down")
_SYMBOLS_AS_TEXT = "●■◆▲✕★▼"
PLOTLY_FOLDER = Path(str(getattr(find_spec("plotly"), "origin", ""))).parent / "package_data"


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
    film: dict[str, Any] | None = None  # makes it play in time; see assets/films.js
    # Each entry is a symbol, its colour and its meaning. On a page it replaces the legend, which needs far more room.
    key: list[tuple[str, str, str]] = field(default_factory=list)


class ChartGroup(NamedTuple):
    heading: str
    charts: list[Chart]
    columns: int


def scripts() -> str:
    return asset("films.js") + asset("charts.js")


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def line_style(index: int) -> dict[str, Any]:
    """A colour, a dash and a symbol, so that a series is still known in greyscale."""
    return {
        "line": {"color": colour(index), "dash": _DASHES[index % len(_DASHES)], "width": 2.2},
        "marker": {"color": colour(index), "symbol": _SYMBOLS[index % len(_SYMBOLS)], "size": 7},
    }


def key_entry(index: int, meaning: str) -> tuple[str, str, str]:
    """For a series that is drawn in `line_style(index)`."""
    return _SYMBOLS_AS_TEXT[index % len(_SYMBOLS)], colour(index), meaning


def axes(x: str = "", y: str = "", **more: dict[str, Any]) -> dict[str, Any]:
    layout = {"xaxis": {"title": {"text": x}}, "yaxis": {"title": {"text": y}}}
    return layout | {name: layout.get(name, {}) | values for name, values in more.items()}


def full_layout(chart: Chart) -> dict[str, Any]:
    """The layout, in which each axis says how a tooltip writes its numbers. Plotly alone would show seven digits."""
    layout = dict(chart.layout)
    for letter in "xy":
        axis = layout.get(f"{letter}axis", {})
        if axis.get("type") == "date":
            continue
        values = (value for trace in chart.traces for value in trace.get(letter, ()))
        if "%" in axis.get("tickformat", ""):
            digits = ".1%"
        elif any(isinstance(value, float) and not value.is_integer() for value in values):
            digits = ",.4~r"  # four significant digits
        else:
            digits = ",d"
        layout[f"{letter}axis"] = {"hoverformat": digits, **axis}
    return layout


def as_data(charts: Sequence[Chart], source: str, columns: int, view: str = "") -> dict[str, Any]:
    drawn = [
        vars(chart) | {"layout": {"uirevision": chart.id + source + view, **full_layout(chart)}} for chart in charts
    ]
    return {"charts": drawn, "source": source, "columns": columns}
