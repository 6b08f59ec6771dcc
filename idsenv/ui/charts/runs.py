"""The charts of one run and of its settings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, product
from typing import Any, Literal

import numpy as np

from idsenv.analysis.comparison import data_title
from idsenv.config import RunConfig
from idsenv.detector import Score
from idsenv.detector.network import parameter_count
from idsenv.methods import METHODS
from idsenv.rates import SMALL_TOTAL, percent
from idsenv.store import Run
from idsenv.store.runs import Curves
from idsenv.ui.charts.chart import DARK_COLOURS, Chart, axes, colour, line_style
from idsenv.ui.text import for_chart

Shown = Literal["Counts", "Share of true", "Share of predicted"]
_MOST_NEURONS_DRAWN = 9
_MOST_CELLS_LABELLED = 16 * 16


def run_source(run: Run) -> str:
    return f"Run '{run.name}' ({run.id}), one seed, on {data_title(run)}"


def curve_charts(curves: Curves, config: RunConfig, height: int = 175) -> list[Chart]:
    episodes = config.episodes

    def chart(name: str, title: str, series: dict[str, str], y: str, **y_axis: Any) -> Chart:
        traces = [
            {"x": curves["episode"], "y": curves[key], "name": label, "mode": mode, **line_style(index)}
            for index, (key, label) in enumerate(series.items())
            if None not in curves[key]
        ]
        x_axis = {"range": [0, episodes * 1.02], **({"dtick": 1} if episodes < 6 else {})}
        layout = axes("episode", y, xaxis=x_axis, yaxis=y_axis) | {"hovermode": "x unified"}
        return Chart(name, title, traces, {key: curves[key] for key in ("episode", *series)}, layout, height)

    mode = "lines+markers" if len(curves["episode"]) < 8 else "lines"
    loss = _loss_name(config)
    return [
        chart(
            "reward",
            "Reward per record",
            {"reward": "with exploration", "greedy_reward": "greedy, on validation"},
            "reward",
        ),
        chart("loss", f"Training loss: {loss}", {"loss": "loss"}, "loss", rangemode="tozero"),
        chart("validation", "Validation score", {"accuracy": "accuracy", "macro_f1": "macro-F1"}, "score"),
    ]


def _loss_name(config: RunConfig) -> str:
    if not config.applies("loss"):
        return METHODS[config.algorithm].loss or "the algorithm's own"
    return "Huber Bellman error" if config.loss == "huber" else "mean squared Bellman error"


def named_ticks(names: Sequence[str], longest: int = 20, **more: Any) -> dict[str, Any]:
    """An axis of positions with names on them, so that a name is never taken for a number or a date."""
    texts = [for_chart(name, longest) for name in names]
    bare = {"showgrid": False, "zeroline": False, "ticklabeloverflow": "allow"}
    return {"tickvals": list(range(len(names))), "ticktext": texts, "wholenames": list(names), **bare, **more}


def rows_height(rows: int, each: int = 30, least: int = 250) -> int:
    return max(least, min(100 + each * rows, 900))


def heat_map(
    name: str,
    title: str,
    values: np.ndarray,
    rows: tuple[str, Sequence[str]],
    columns: tuple[str, Sequence[str]],
    texts: list[list[str]],
    shades: np.ndarray | None = None,
    limits: tuple[float, float] = (0, 1),
    value: str = "share",
    **options: Any,
) -> Chart:
    """`rows` and `columns` are each a title and names. A scale that starts below zero diverges."""
    (row_title, row_names), (column_title, column_names) = rows, columns
    shades = values if shades is None else shades
    hovers = [
        [
            f"{row_title} {for_chart(row)}<br>{column_title} {for_chart(column)}<br>{text}"
            for column, text in zip(column_names, line, strict=True)
        ]
        for row, line in zip(row_names, texts, strict=True)
    ]
    trace = {
        "type": "heatmap",
        "z": np.where(np.isnan(shades), None, shades.round(4)).tolist(),
        "zmin": limits[0],
        "zmax": limits[1],
        "colorscale": "diverging" if limits[0] < 0 else "sequential",
        "showscale": False,
        "xgap": 1,
        "ygap": 1,
        "text": texts,
        "texttemplate": "%{text}" if values.size <= _MOST_CELLS_LABELLED else "",
        "hovertext": hovers,
        "hoverinfo": "text",
    }
    layout = axes(
        column_title,
        row_title,
        xaxis=named_ticks(column_names, fixedrange=True),
        yaxis=named_ticks(row_names, 36 if len(row_names) > 9 else 20, autorange="reversed", fixedrange=True),
    )
    row_cells, column_cells = zip(*product(row_names, column_names), strict=True)
    cells = [None if np.isnan(cell) else cell for cell in values.ravel().tolist()]
    table = {row_title: row_cells, column_title: column_cells, value: cells}
    return Chart(name, title, [trace], table, layout, **{"height": rows_height(len(row_names)), **options})


def row_shares(counts: np.ndarray) -> np.ndarray:
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))


def confusion_chart(
    confusion: Sequence[Sequence[float]], classes: Sequence[str], title: str, shown: Shown = "Counts", **options: Any
) -> Chart:
    """Counts are shaded by their share of the true class, or a large class would bleach the rest."""
    counts = np.array(confusion)
    shares = row_shares(counts.T).T if shown == "Share of predicted" else row_shares(counts)
    values = counts if shown == "Counts" else shares

    def text(value: float) -> str:
        if shown == "Counts":
            return f"{value:,.0f}"
        return percent(value) if value else "0"

    texts = [list(map(text, row)) for row in values.tolist()]
    name = options.pop("name", "confusion")
    chart = heat_map(
        name, title, values, ("true", classes), ("predicted", classes), texts, shares, value=shown.lower(), **options
    )
    if shown == "Counts":
        return chart
    axis, totals = ("yaxis", counts.sum(axis=1)) if shown == "Share of true" else ("xaxis", counts.sum(axis=0))
    chart = with_small_counts(chart, axis, totals.tolist())
    return replace(chart, table={**chart.table, "records": counts.ravel().tolist()})


def with_small_counts(chart: Chart, axis: str, totals: Sequence[float]) -> Chart:
    """Each class on that axis that has few records gains their number, such as "U2R (of 3)"."""
    ends = [f" (of {round(total, 1):g})" if 0 < total < SMALL_TOTAL else "" for total in totals]
    ticks = dict(chart.layout[axis])
    for key in ("ticktext", "wholenames"):
        ticks[key] = [name + end for name, end in zip(ticks[key], ends, strict=True)]
    return replace(chart, layout=chart.layout | {axis: ticks})


def bar_chart(
    name: str,
    title: str,
    values: Mapping[str, float],
    texts: list[str],
    x: str,
    colours: list[str] | None = None,
    x_axis: dict[str, Any] | None = None,
    **options: Any,
) -> Chart:
    colours = colours or [colour(index) for index in range(len(values))]
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": list(values.values()),
        "y": list(range(len(values))),
        "text": texts,
        "textposition": [
            "outside" if value < 0.25 * max(values.values()) or not value else "auto" for value in values.values()
        ],
        "textangle": 0,
        "insidetextfont": {"color": ["#fff" if shade in DARK_COLOURS else "#000" for shade in colours]},
        "cliponaxis": False,
        "marker": {"color": colours},
        "hovertext": [f"{for_chart(key)}: {text}" for key, text in zip(values, texts, strict=True)],
        "hoverinfo": "text",
    }
    layout = axes(x, xaxis=x_axis or {}, yaxis=named_ticks(list(values), 28, autorange="reversed", fixedrange=True))
    table: dict[str, Sequence[Any]] = {"name": list(values), x: list(values.values())}
    return Chart(name, title, [trace], table, layout, **{"height": rows_height(len(values)), **options})


def recall_chart(score: Score, title: str, **options: Any) -> Chart:
    rates = [class_score.rates["recall"] for class_score in score.per_class.values()]
    texts = [str(rate) if rate.total else "no records" for rate in rates]
    recalls = {name: class_score.recall for name, class_score in score.per_class.items()}
    chart = bar_chart(
        "recall", title, recalls, texts, "recall", x_axis={"range": [0, 1], "tickformat": ".0%"}, **options
    )
    return replace(chart, table={**chart.table, "records": [rate.total for rate in rates]})


def network_chart(features: int, inputs: int, hidden: list[int], actions: int) -> Chart:
    sizes = [inputs, *hidden, actions]
    drawn = [_neurons_drawn(size) for size in sizes]
    layers = [[(depth, place - (count - 1) / 2) for place in range(count)] for depth, count in enumerate(drawn)]
    links: list[tuple[float | None, float | None]] = []
    for left, right in pairwise(layers):
        for start, end in product(left, right):
            links += [start, end, (None, None)]  # the gap keeps one line apart from the next
    neurons = [point for layer in layers for point in layer]
    colours = [colour(1 if 0 < depth <= len(hidden) else 0) for depth, _ in neurons]
    traces = [
        _trace_through(links, mode="lines", line={"color": "rgba(128,128,128,0.3)", "width": 0.6}),
        _trace_through(neurons, mode="markers", marker={"size": 7, "color": colours}),
    ]
    names = [f"{inputs} inputs", *map(str, hidden), f"{actions} verdicts"]
    ticks = named_ticks(names, fixedrange=True, range=[-0.45, len(sizes) - 0.55])
    layout = {"xaxis": ticks, "yaxis": {"visible": False, "fixedrange": True}, "showlegend": False, "margin": {"t": 0}}
    title = f"{features} features, about {parameter_count(sizes):,} parameters"
    return Chart("network", title, traces, {"layer": list(range(len(sizes))), "neurons": sizes}, layout, height=105)


def _neurons_drawn(size: int) -> int:
    """A wider layer gets a few more, but never many."""
    count = 1 + round(1.6 * size**0.35)
    if size <= 6:
        count += 2
    return min(count, size, _MOST_NEURONS_DRAWN)


def _trace_through(points: Sequence[tuple[float | None, float | None]], **style: Any) -> dict[str, Any]:
    return {"x": [x for x, _ in points], "y": [y for _, y in points], "hoverinfo": "skip", **style}


def epsilon_preview(config: RunConfig) -> Chart:
    early = range(1, min(config.episodes, 30) + 1)
    episodes = sorted({*early, *np.linspace(1, config.episodes, 100).round().astype(int).tolist()})
    values = [config.epsilon(episode - 1) for episode in episodes]
    trace = {"x": episodes, "y": values, "mode": "lines", "fill": "tozeroy", **line_style(0)}
    layout = axes(
        xaxis={"fixedrange": True}, yaxis={"range": [0, 1], "fixedrange": True, "tickformat": ".0%", "dtick": 0.5}
    )
    table = {"episode": episodes, "epsilon": values}
    return Chart("schedule", "Random verdicts, by episode", [trace], table, layout, height=90)
