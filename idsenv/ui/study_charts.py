"""The charts that compare settings."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from idsenv.analysis.comparison import Comparison, Setting, margin, ranked_figure
from idsenv.store import Run, Workspace
from idsenv.store.studies import label_of
from idsenv.ui.chart import Chart, axes, colour, line_style
from idsenv.ui.run_charts import confusion_chart, heat_map, named_ticks, row_shares
from idsenv.ui.text import for_chart

MOST_DRAWN = 8
_MOST_POINTS = 100
_MOST_SEEDS_DRAWN = 10
_CURVES = {
    "reward": "Reward per record",
    "loss": "Loss",
    "macro_f1": "Validation macro-F1",
    "accuracy": "Validation accuracy",
}


def short(setting: Setting, comparison: Comparison) -> str:
    """Values alone once several keys would make the name too long for an axis."""
    if not setting.is_agent or len(comparison.keys) < 2:
        return setting.label.replace("hidden_ratio=", "ratio ")
    return " / ".join(part.partition("=")[2] for part in setting.label.split(", "))


def band_charts(workspace: Workspace, comparison: Comparison, names: Sequence[str] = tuple(_CURVES)) -> list[Chart]:
    """Each curve's mean over the seeds, in a band from the lowest seed to the highest."""
    settings = sorted(comparison.agents[:MOST_DRAWN], key=lambda setting: setting.style)
    curves = [[workspace.runs.curves(run, _MOST_POINTS) for run in own.runs[:_MOST_SEEDS_DRAWN]] for own in settings]
    has_few = max((setting.style for setting in settings), default=0) < MOST_DRAWN
    charts = []
    for name in names:
        traces: list[dict[str, Any]] = []
        table: dict[str, list[Any]] = {key: [] for key in ("setting", "episode", "mean", "lowest", "highest")}
        for place, (setting, seeds) in enumerate(zip(settings, curves, strict=True)):
            x, values = seeds[0]["episode"], np.array([seed[name] for seed in seeds]).round(5)
            mean, low, high = (summary(values, axis=0).round(5).tolist() for summary in (np.mean, np.min, np.max))
            style = setting.style if has_few else place
            group = {"legendgroup": str(place), "mode": "lines"}
            band = {
                "fill": "toself",
                "fillcolor": colour(style),
                "opacity": 0.18,
                "line": {"width": 0},
                "hoverinfo": "skip",
            }
            traces.append({"x": x + x[::-1], "y": high + low[::-1], "showlegend": False, **group, **band})
            line = {
                "x": x,
                "y": mean,
                "name": for_chart(short(setting, comparison) if len(comparison.keys) != 2 else setting.label, 50),
                **group,
                **line_style(style),
            }
            traces.append(line | ({"mode": "markers"} if len(x) == 1 else {}))
            for column, own in zip(table.values(), ([setting.label] * len(x), x, mean, low, high), strict=True):
                column += own
        title = f"{_CURVES[name]}{', agent alone' * comparison.has_guard}: mean, and range over seeds"
        charts.append(
            Chart(
                f"compare-{name}",
                title,
                traces,
                table,
                axes("episode", _CURVES[name].lower().replace("f1", "F1")),
                height=290,
            )
        )
    return charts


def width_charts(comparison: Comparison, part: str) -> list[Chart]:
    """Score, size and time against width; or against the settings themselves if they all have one width."""
    widths = sorted({setting.first.hidden[0] for setting in comparison.agents})
    by_width = len(widths) > 1
    settings = sorted(
        comparison.agents if by_width else comparison.settings[: 2 * MOST_DRAWN], key=lambda own: own.style
    )
    series: dict[str, list[tuple[Setting, float]]] = {}
    for place, setting in enumerate(settings):
        others = label_of(setting.config, [key for key in comparison.keys if key not in ("hidden", "hidden_ratio")])
        series.setdefault(others if by_width else "", []).append(
            (setting, setting.first.hidden[0] if by_width else place)
        )
    dodge = min(np.diff(widths).min() * 0.6, np.ptp(widths) * 0.12) / len(series) if by_width else 0
    ticks = {"tickvals": widths} if by_width else named_ticks([short(own, comparison) for own in settings], 26)

    def chart(name: str, title: str, y: str, value_of: Callable[[Run], float], **y_axis: Any) -> Chart:
        traces, rows = [], []
        for index, (label, members) in enumerate(series.items()):
            xs = [x + dodge * (index - (len(series) - 1) / 2) for _, x in members]
            values = [list(map(value_of, setting.runs)) for setting, _ in members]
            marker = line_style(index)["marker"]
            each_x, each_y = zip(
                *((x, value) for x, some in zip(xs, values, strict=True) for value in some), strict=True
            )
            seeds = {"marker": marker | {"symbol": "circle-open", "size": 6}, "showlegend": False}
            means = {
                "name": for_chart(label),
                "marker": marker | {"size": 11},
                "text": [for_chart(own.label) for own, _ in members],
            }
            means |= {"error_y": _intervals(values)} if name == "score" else {}
            traces += [{"x": each_x, "y": each_y, **seeds}, {"x": xs, "y": list(map(fmean, values)), **means}]
            rows += [
                (
                    own.label,
                    "x".join(map(str, run.hidden)),
                    run.config.seed,
                    value,
                    fmean(some),
                    margin(some) if len(some) > 1 else None,
                )
                for (own, _), some in zip(members, values, strict=True)
                for run, value in zip(own.runs, some, strict=True)
            ]
        table = dict(zip(["setting", "widths", "seed", y, "mean", "95% margin"], zip(*rows, strict=True), strict=True))
        layout = axes("neurons in the first hidden layer" * by_width, y, xaxis=ticks, yaxis=y_axis)
        layout["showlegend"] = name == "score" and 1 < len(series) <= MOST_DRAWN
        return Chart(
            name, title, [trace | {"mode": "markers"} for trace in traces], table, layout, 330, 1 + (name == "score")
        )

    figure = f"{part} {comparison.figure}"
    title = f"{figure[0].upper()}{figure[1:]} against {'width' if by_width else 'setting'}{comparison.judged}"
    return [
        chart(
            "score",
            f"{title}: each seed, mean and 95% interval",
            figure,
            lambda run: ranked_figure(getattr(run, part), run.config.task),
        ),
        chart("size", "Parameters", "parameters", lambda run: run.parameters or 0, rangemode="tozero"),
        chart("time", "Training time", "seconds", lambda run: run.train_seconds, rangemode="tozero"),
    ]


def _intervals(scores: list[list[float]]) -> dict[str, Any]:
    """95% intervals, cut off where a score cannot go."""
    widths = [(fmean(some), margin(some)) if len(some) > 1 else None for some in scores]
    up, down = ([own and min(own[1], abs(end - own[0])) for own in widths] for end in (1, 0))
    return {"array": up, "arrayminus": down, "symmetric": False, "thickness": 1.5}


def matrix_charts(comparison: Comparison, settings: Sequence[Setting], part: str) -> list[Chart]:
    classes = comparison.classes(part)
    return [
        confusion_chart(
            own.confusion(part, classes).tolist(),
            classes,
            own.label + ", guard included" * bool(own.first.agent_validation),
            "Share of true",
            name=f"matrix-{own.style}",
        )
        for own in settings
    ]


def difference_chart(comparison: Comparison, first: Setting, second: Setting, part: str) -> Chart:
    classes = comparison.classes(part)
    change = row_shares(first.confusion(part, classes)) - row_shares(second.confusion(part, classes))
    texts = [[f"{100 * value:+.1f}" if value else "0" for value in row] for row in change.tolist()]
    reach = max(float(np.abs(change).max()), 0.05)
    title = f"{first.label} minus {second.label}, in points of the true class"
    return heat_map(
        "difference", title, change, ("true", classes), ("predicted", classes), texts, limits=(-reach, reach)
    )


def class_f1_chart(comparison: Comparison, part: str) -> Chart:
    classes, settings = comparison.classes(part), comparison.settings[: 2 * MOST_DRAWN]

    def mean_f1(setting: Setting, name: str) -> float:
        scores = (getattr(run, part).per_class.get(name) for run in setting.runs)
        return fmean([score.f1 for score in scores if score and score.support] or [np.nan])

    values = np.array([[mean_f1(setting, name) for name in classes] for setting in settings])
    names = [short(setting, comparison) for setting in settings]
    return heat_map(
        "class-f1",
        f"F1 of each class, on {part}{comparison.judged}",
        values,
        ("setting", names),
        ("class", classes),
        _texts(values, 2),
        value="F1",
    )


def grid_chart(comparison: Comparison) -> Chart:
    """A heat map for two axes, and parallel coordinates for more."""
    settings, keys = comparison.agents, comparison.keys
    in_order = sorted(settings, key=lambda setting: setting.style)
    levels = {key: list(dict.fromkeys(str(getattr(own.config, key)) for own in in_order)) for key in keys}
    places = [[levels[key].index(str(getattr(own.config, key))) for key in keys] for own in settings]
    scores = [comparison.mean(setting) for setting in settings]
    title, low, high = f"Validation {comparison.figure}{comparison.judged}", min(scores), max(scores) + 1e-9
    if len(keys) == 2:
        values = np.full([len(names) for names in levels.values()], np.nan)
        values[tuple(np.transpose(places))] = scores
        rows, columns = levels.items()
        return heat_map("grid", title, values, rows, columns, _texts(values, 3), limits=(low, high), value=title)

    # Plotly's own parallel coordinates need WebGL and export as a bitmap, so these are plain lines.
    scales = [*levels.values(), [f"{value:.3f}" for value in np.linspace(low, high, 5)]]
    traces = []
    for rank, (setting, own, score) in enumerate(zip(settings, places, scores, strict=True)):
        y = [place / max(len(names) - 1, 1) for place, names in zip(own, levels.values(), strict=True)]
        look = line_style(rank) if rank < 3 else {"line": {"color": "rgba(128,128,128,0.25)", "width": 1}}
        name = for_chart(f"{rank + 1}. {short(setting, comparison)}")
        traces.append(
            {"y": [*y, (score - low) / (high - low)], "mode": "lines", "name": name, "showlegend": rank < 3, **look}
        )
    marks = [
        (x, place / max(len(names) - 1, 1), name) for x, names in enumerate(scales) for place, name in enumerate(names)
    ]
    xs, ys, texts = zip(*marks, strict=True)
    ticks = {"x": xs, "y": ys, "text": list(map(for_chart, texts)), "mode": "markers+text", "textposition": "top right"}
    traces = [*traces[::-1], ticks | {"marker": {"color": "ink", "size": 5}, "showlegend": False, "hoverinfo": "skip"}]
    x_axis = named_ticks([*keys, comparison.figure], 30, showgrid=True, range=[-0.2, len(keys) + 0.3])
    table: dict[str, Any] = {
        **{key: [str(getattr(own.config, key)) for own in settings] for key in keys},
        comparison.figure: scores,
    }
    layout = {"xaxis": x_axis, "yaxis": {"visible": False}, "legend": {"traceorder": "reversed"}}
    return Chart(
        "grid", f"{title}: one line for each setting, the best three marked", traces, table, layout, height=420
    )


def _texts(values: np.ndarray, places: int) -> list[list[str]]:
    return [["" if np.isnan(value) else f"{value:.{places}f}" for value in row] for row in values.tolist()]
