"""The decision surface over two features, and the parts that any picture of such a grid shares."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from idsenv.data.frames import values_at
from idsenv.detector.model import Detector
from idsenv.detector.surface import LENGTH, Axis, FeatureGrid, NumberAxis, RealRecords
from idsenv.detector.typical import Value, value_text
from idsenv.ui.charts.chart import Chart, colour
from idsenv.ui.text import for_chart

GUARD_ONLY = "Only the guard alarms"
_DOTS = 120
_UNKNOWN_CLASS = "#8c8c8c"
_SUFFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))

type Trace = dict[str, Any]


def surface_chart(
    detector: Detector,
    grid: FeatureGrid,
    title: str,
    name: str = "surface",
    real: RealRecords | None = None,
    before: dict[str, Value] | None = None,
    **options: Any,
) -> Chart:
    """The verdict in each cell, by the detector's whole rule. `before` is the real record, if the grid's is changed."""
    verdicts, by_guard = detector.decide(detector.measure(grid.frame, novelty=detector.cutoff is not None))
    called = [detector.classes[verdict] for verdict in verdicts]
    shades = [colour(index) for index in range(len(detector.classes))]
    bands = [[(index + end) / len(shades), shade] for index, shade in enumerate(shades) for end in (0, 1)]
    said = [GUARD_ONLY if guard else for_chart(text, 30) for text, guard in zip(called, by_guard, strict=True)]
    regions = cells(grid, verdicts, said) | {"colorscale": bands, "zmin": -0.5, "zmax": len(shades) - 0.5}
    traces = [regions | {"showscale": False, "opacity": 0.45}]
    shown, marks = set(called), []
    if by_guard.any():
        traces.append(_stripes(grid, by_guard.reshape(grid.shape)))
        marks.append(("▨", "", GUARD_ONLY))
    if real:
        dots, their_classes = _dots(grid, real, dict(zip(detector.classes, shades, strict=True)))
        traces.append(dots)
        shown |= their_classes
    key = [("■", shade, text) for text, shade in zip(detector.classes, shades, strict=True) if text in shown]
    traces += [_in_legend(text, shade) for _, shade, text in key]
    star = "This record" if before is None else "Changed record"
    traces.append(record_mark(grid, star))
    marks.append(("☆", "", star))
    if before is not None:
        ring = {"symbol": "circle-open", "color": "ink", "size": 15, "line": {"width": 2.5}}
        traces.append(_mark(grid, before, "Real record", ring))
        marks.append(("○", "", "Real record"))
    columns = {"verdict": called} | ({"only the guard": by_guard.tolist()} if detector.cutoff is not None else {})
    layout = grid_layout(grid) | {"showlegend": False}
    return Chart(name, title, traces, grid_table(grid, columns), layout, key=[*key, *marks], **options)


def cells(grid: FeatureGrid, values: np.ndarray, said: Sequence[str]) -> Trace:
    """A heat map without its colours. `values`, and what is `said` under the pointer, follow `grid.frame`."""
    across, up = _edges(grid)
    x, *y = [[_label(value) for value in axis.values] for axis in grid.axes]
    places = [f"{first}, {second}" for second in y[0] for first in x] if y else x
    text = np.reshape([f"{words}: {place}" for words, place in zip(said, places, strict=True)], grid.shape)
    heat = {"type": "heatmap", "x": across, "y": up, "z": values.reshape(grid.shape).tolist()}
    return heat | {"text": text.tolist(), "hoverinfo": "text"}


def record_mark(grid: FeatureGrid, name: str = "This record") -> Trace:
    outline = {"color": "black", "width": 1.5}
    return _mark(grid, grid.record, name, {"symbol": "star", "color": "white", "size": 17, "line": outline})


def grid_layout(grid: FeatureGrid) -> dict[str, Any]:
    """The axes, in the features' own units."""
    layout: dict[str, Any] = {"yaxis": {"visible": False, "fixedrange": True, "range": [0, LENGTH]}}
    for key, axis, edges in zip(("xaxis", "yaxis"), grid.axes, _edges(grid), strict=False):
        ticks = axis.ticks()
        is_log = isinstance(axis, NumberAxis) and axis.is_log and np.ptp(axis.numbers) > 2
        layout[key] = {
            "title": {"text": for_chart(axis.name, 30) + (" (log scale)" if is_log else "")},
            "tickvals": axis.places_of(axis.column(ticks)).round(2).tolist(),
            "ticktext": [_tick(value) for value in ticks],
            "range": [min(edges[0], -4), max(edges[-1], axis.places[-1] + 4)],  # room for a mark at either end
            "ticks": "outside",
            "showgrid": False,
            "zeroline": False,
            "fixedrange": True,
        }
    return layout | {"hovermode": "closest", "legend": {"itemclick": False, "itemdoubleclick": False}}


def grid_table(grid: FeatureGrid, columns: dict[str, Any]) -> dict[str, Any]:
    """A row for each cell: its place, then these columns."""
    rows, across = np.indices(grid.shape).reshape(2, -1).tolist()
    table = {}
    for axis, indices in zip(grid.axes, (across, rows), strict=False):
        values = [str(value) if value in (np.inf, -np.inf) else value for value in axis.values]  # JSON has no infinity
        table[f"{axis.name} (feature)" if axis.name in columns else axis.name] = [values[index] for index in indices]
    return table | columns


def _edges(grid: FeatureGrid) -> list[list[float]]:
    """Of the cells, across and up."""
    edges = []
    for axis in grid.axes:
        places = axis.places
        gaps = np.diff(places) if len(places) > 1 else np.array([LENGTH])
        edges.append(
            np.concatenate([places[:1] - gaps[0] / 2, places + np.append(gaps, gaps[-1]) / 2]).round(3).tolist()
        )
    return edges if len(edges) == 2 else [*edges, [0, LENGTH]]


def _point(grid: FeatureGrid, places: list[np.ndarray]) -> Trace:
    across, up = places if len(grid.axes) == 2 else (places[0], np.full(len(places[0]), LENGTH / 2))
    is_drawn = np.isfinite(across + up)
    return {"x": across[is_drawn].round(2).tolist(), "y": up[is_drawn].round(2).tolist()}


def _mark(grid: FeatureGrid, record: dict[str, Value], name: str, marker: dict[str, Any]) -> Trace:
    point = _point(grid, [axis.places_of(axis.column([record[axis.name]])) for axis in grid.axes])
    return point | {"name": name, "mode": "markers", "marker": marker, "hoverinfo": "skip", "showlegend": True}


def _dots(grid: FeatureGrid, real: RealRecords, shades: dict[str, str]) -> tuple[Trace, set[str]]:
    """The nearest real records, and the classes among them."""
    rows = real.nearest(grid, _DOTS)
    places = [axis.places_of(values_at(real.frame, axis.name, rows)) for axis in grid.axes]
    places = [
        along + _jitter(axis, along, seed) for seed, (axis, along) in enumerate(zip(grid.axes, places, strict=True))
    ]
    drawn = rows[np.isfinite(sum(places))]
    classes = [real.classes[row] if real.classes else "" for row in drawn]
    marker = {"color": [shades.get(name, _UNKNOWN_CLASS) for name in classes], "size": 7}
    marker["line"] = {"color": "ink", "width": 0.6}
    dots = {"mode": "markers", "marker": marker, "hoverinfo": "skip", "showlegend": False}
    return _point(grid, places) | dots, set(classes)


def _jitter(axis: Axis, places: np.ndarray, seed: int) -> np.ndarray:
    """Spreads equal values inside their cell, so that the dots do not hide each other."""
    if (isinstance(axis, NumberAxis) and not axis.is_whole) or len(axis.values) < 2:
        return np.zeros(len(places))
    widths = np.interp(places, axis.places, np.gradient(axis.places))
    return np.asarray(np.random.default_rng(seed).uniform(-0.25, 0.25, len(places)) * widths)


def _stripes(grid: FeatureGrid, is_striped: np.ndarray) -> Trace:
    """One rectangle for each stretch of striped cells in a row."""
    across, up = _edges(grid)
    x: list[float | None] = []
    y: list[float | None] = []
    for row, flags in enumerate(is_striped.tolist()):
        for flag, stretch in groupby(range(len(flags)), flags.__getitem__):
            if flag:
                columns = list(stretch)
                left, right = across[columns[0]], across[columns[-1] + 1]
                x += [left, right, right, left, left, None]
                y += [up[row], up[row], up[row + 1], up[row + 1], up[row], None]
    pattern = {"shape": "/", "size": 7, "solidity": 0.18, "fgcolor": "#808080", "fgopacity": 1}
    area = {"fill": "toself", "fillcolor": "rgba(0,0,0,0)", "fillpattern": pattern, "mode": "none"}
    return area | {"x": x, "y": y, "name": GUARD_ONLY, "hoverinfo": "skip", "legendrank": 1001}


def _in_legend(name: str, shade: str) -> Trace:
    """A class in the legend of an export, which a heat map does not fill."""
    marker = {"color": shade, "symbol": "square", "size": 12}
    return {"x": [None], "y": [None], "name": for_chart(name, 24), "mode": "markers", "marker": marker}


def _label(value: Value) -> str:
    return for_chart(value_text(value), 16)


def _tick(value: Value) -> str:
    """Such as 10k, where that loses nothing."""
    if isinstance(value, float):
        for size, suffix in _SUFFIXES:
            if size <= abs(value) < 1000 * size and value % size == 0:
                return f"{value / size:g}{suffix}"
    return _label(value)
