"""The charts that compare settings."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from idsenv.analysis.ablation import is_ablation
from idsenv.analysis.comparison import Comparison, RunGroup, value_of
from idsenv.analysis.tables import few_records_note
from idsenv.rates import decimal
from idsenv.results.metrics import Metric
from idsenv.results.noise import margin
from idsenv.results.score_tables import MATCHED_MEANING
from idsenv.store import Workspace
from idsenv.store.runs import from_untrained
from idsenv.ui.charts.chart import Chart, axes, colour, line_style
from idsenv.ui.charts.response import rule_lines
from idsenv.ui.charts.runs import confusion_chart, heat_map, named_ticks, row_shares, rows_height, with_small_counts
from idsenv.ui.text import for_chart
from idsenv.words import layer_sizes

MOST_DRAWN = 10
_MOST_RANKED = 24
_MOST_POINTS = 100
_MOST_SEEDS_DRAWN = 10
_KIND_SYMBOLS = {"agent": "circle", "could be best": "circle", "ruled out on validation": "x", "baseline": "square"}
_CURVES = {
    "reward": "Reward per training record",
    "loss": "Training loss",
    "macro_f1": "Validation macro-F1",
    "accuracy": "Validation accuracy",
    "greedy_reward": "Return on validation hosts",
}


def short(group: RunGroup, comparison: Comparison) -> str:
    """Values alone once several keys would make the name too long for an axis."""
    if not (group.is_agent and comparison.is_grid):
        return group.label
    return " / ".join(filter(None, (value_of(group.config, key) for key in comparison.keys)))


def comparison_source(comparison: Comparison) -> str:
    source = f"Runs on {comparison.title}"
    return f"{source}. Settings are {' / '.join(comparison.keys)}" if comparison.is_grid else source


def caveats(comparison: Comparison, with_test: bool) -> str:
    text = f"Each ± is a standard deviation over the repeats. {few_records_note(comparison, with_test)}".strip()
    if comparison.left_out and not comparison.is_by_name:
        text += (
            f" Finished runs that are left out, because not every setting has their repeat: {len(comparison.left_out)}."
        )
    return f"{text} {MATCHED_MEANING}" if comparison.has_guard else text


def band_charts(workspace: Workspace, comparison: Comparison, names: Sequence[str] = ()) -> list[Chart]:
    """Each curve's mean over the seeds, in a band from the lowest seed to the highest."""
    groups = sorted(comparison.agents[:MOST_DRAWN], key=lambda group: group.style)
    have_start = all(run.training.untrained for group in groups for run in group.runs)
    curves = [
        [
            from_untrained(workspace.runs.curves(run, _MOST_POINTS), run.training.untrained if have_start else None)
            for run in group.runs[:_MOST_SEEDS_DRAWN]
        ]
        for group in groups
    ]
    usual = comparison.result_type.compared_curves
    charts = []
    for name in names or usual:
        traces: list[dict[str, Any]] = []
        table: dict[str, list[Any]] = {key: [] for key in ("setting", "episode", "mean", "lowest", "highest")}
        for place, (group, seeds) in enumerate(zip(groups, curves, strict=True)):
            x, values = seeds[0]["episode"], np.array([seed[name] for seed in seeds]).round(5)
            mean = values.mean(axis=0).round(5).tolist()
            low = values.min(axis=0).tolist()
            high = values.max(axis=0).tolist()
            shared = {"legendgroup": str(place), "mode": "lines"}
            band = {
                "fill": "toself",
                "fillcolor": colour(group.style),
                "opacity": 0.18,
                "line": {"width": 0},
                "hoverinfo": "skip",
            }
            traces.append({"x": x + x[::-1], "y": high + low[::-1], "showlegend": False, **shared, **band})
            line = {
                "x": x,
                "y": mean,
                "name": for_chart(short(group, comparison) if len(comparison.keys) != 2 else group.label, 70),
                **shared,
                **line_style(group.style),
            }
            traces.append(line | ({"mode": "markers"} if len(x) == 1 else {}))
            columns: list[list[Any]] = [[group.label] * len(x), x, mean, low, high]
            for key, cells in zip(table, columns, strict=True):
                table[key].extend(cells)
        title = f"{_CURVES[name]}{', agent alone' if comparison.has_guard else ''}: mean, and range over seeds"
        if name == "loss" and len({group.config.algorithm for group in groups}) > 1:
            title = "Each algorithm's own loss. Compare their shapes, not their heights"
        if len(groups) < len(comparison.agents):
            title += f", for the best {len(groups)} settings"
        if any(len(group.runs) > _MOST_SEEDS_DRAWN for group in groups):
            title += f", from the first {_MOST_SEEDS_DRAWN} seeds"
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


def ranking_charts(comparison: Comparison, part: str) -> list[Chart]:
    """The ranked metric, and then those that are read with it. Test records may lack one."""
    return [
        ranking_chart(comparison, part, shown)
        for shown in (comparison.metric, *comparison.beside)
        if any(group.measured(shown, part) for group in comparison.groups)
    ]


def ranking_chart(comparison: Comparison, part: str, shown: Metric | None = None) -> Chart:
    """A row for each agent, smallest network first, then one for each baseline. By default, of the ranked metric."""
    shown = shown or comparison.metric
    agents = sorted(comparison.agents[:_MOST_RANKED], key=lambda group: (group.first.training.parameters, group.style))
    groups = agents + [group for group in comparison.groups if not group.is_agent]
    groups = [group for group in groups if group.measured(shown, part)]
    figure = shown.heading(part)
    scores = [group.measured(shown, part) for group in groups]
    kinds = [_kind(group, comparison) for group in groups]
    traces: list[dict[str, Any]] = []
    for row, (group, values, kind) in enumerate(zip(groups, scores, kinds, strict=True)):
        shade = colour(group.style)
        interval = _interval(group, values, shown.highest) | {"color": shade}
        seed_marker = {"color": shade, "symbol": "circle-open", "size": 6}
        mean_marker = {"color": shade, "symbol": _KIND_SYMBOLS[kind], "size": 11}
        hidden = {"name": for_chart(group.label), "showlegend": False}
        traces.append({"x": values, "y": [row] * len(values), "marker": seed_marker, **hidden})
        traces.append({"x": [fmean(values)], "y": [row], "error_x": interval, "marker": mean_marker, **hidden})
    for kind in dict.fromkeys(kinds):  # a colour belongs to a group, so the legend explains only the symbols
        marker = {"color": "ink", "symbol": _KIND_SYMBOLS[kind], "size": 11}
        traces.append({"x": [None], "y": [None], "name": kind, "marker": marker})
    traces = [trace | {"mode": "markers", "hovertemplate": "%{x:.4f}<extra></extra>"} for trace in traces]
    if shown is comparison.usual_metric and (rivals := comparison.rivals(part)):
        traces += rule_lines(rivals.values, [-0.5, len(groups) - 0.5], True)
    cells = [
        (
            group.label,
            layer_sizes(run.training.hidden),
            run.config.seed,
            run.measured(shown, part),
            fmean(values),
            margin(values, group.runs) if values[1:] else None,
        )
        for group, values in zip(groups, scores, strict=True)
        for run in group.runs
    ]
    headings = ["setting", "hidden layer sizes", "seed", figure, "mean", "95% margin"]
    columns = zip(*cells, strict=True)
    table = dict(zip(headings, columns, strict=True))
    names = [_row_name(group, comparison) for group in groups]
    layout = axes(
        figure if shown.higher_is_better else f"{figure} (lower is better)",
        " / ".join(comparison.keys) if comparison.is_grid else "",
        yaxis=named_ticks(names, 56, showgrid=True, range=[len(names) - 0.5, -0.5], fixedrange=True),
    )
    if len(cells) == 1 and shown.highest == 1:
        layout["xaxis"]["range"] = [0, 1]
    title = f"{figure[0].upper()}{figure[1:]}{_best_only(len(groups), comparison)}: each seed, mean and 95% interval"
    name = "score" if shown is comparison.metric else f"score-{shown.key}"
    return Chart(name, title, traces, table, layout, rows_height(len(names), 28, 240))


def _kind(group: RunGroup, comparison: Comparison) -> str:
    if not group.is_agent:
        return "baseline"
    if not comparison.can_measure_noise or is_ablation(comparison):  # which does not ask for the best
        return "agent"
    return "could be best" if group in comparison.contenders else "ruled out on validation"


def _row_name(group: RunGroup, comparison: Comparison) -> str:
    name = _with_guard(short(group, comparison), group)
    is_sized_by_ratio = group.is_agent and "hidden_ratio" in comparison.keys and group.config.hidden_ratio
    return (
        f"{name} ({layer_sizes(group.first.training.hidden)})"
        if is_sized_by_ratio and not comparison.is_by_name
        else name
    )


def _interval(group: RunGroup, scores: list[float], highest: float) -> dict[str, Any]:
    """The 95% interval as an error bar, cut off where a score cannot go."""
    if len(scores) < 2:
        return {"visible": False}
    mean, half_width = fmean(scores), margin(scores, group.runs)
    lowest = 0 if np.isfinite(highest) else -np.inf
    up, down = min(half_width, highest - mean), min(half_width, mean - lowest)
    return {"array": [up], "arrayminus": [down], "symmetric": False, "thickness": 1.5}


def matrix_charts(comparison: Comparison, groups: Sequence[RunGroup], part: str) -> list[Chart]:
    classes = comparison.classes(part)
    return [
        confusion_chart(
            group.confusion(part, classes).tolist(),
            classes,
            f"{_with_guard(group.label, group)}, on {part}",
            "Share of true",
            name=f"matrix-{group.first.id}",
        )
        for group in groups
    ]


def difference_chart(comparison: Comparison, first: RunGroup, second: RunGroup, part: str) -> Chart:
    classes = comparison.classes(part)
    change = row_shares(first.confusion(part, classes)) - row_shares(second.confusion(part, classes))
    texts = [[f"{100 * value:+z.1f}" if value else "0" for value in row] for row in change.tolist()]
    reach = max(float(np.abs(change).max()), 0.05)
    title = f"{first.label} minus {second.label}, on {part}, in points of the true class"
    chart = heat_map(
        "difference", title, change, ("true", classes), ("predicted", classes), texts, limits=(-reach, reach)
    )
    return with_small_counts(chart, "yaxis", first.confusion(part, classes).sum(axis=1).tolist())


def class_f1_chart(comparison: Comparison, part: str) -> Chart:
    classes, groups = comparison.classes(part), comparison.groups[: 2 * MOST_DRAWN]

    def mean_f1(group: RunGroup, name: str) -> float:
        scores = (score.per_class.get(name) for score in group.detection_scores(part))
        return fmean([score.f1 for score in scores if score and score.support] or [np.nan])

    values = np.array([[mean_f1(group, name) for name in classes] for group in groups])
    names = [_with_guard(short(group, comparison), group) for group in groups]
    chart = heat_map(
        "class-f1",
        f"F1 of each class, on {part}" + _best_only(len(groups), comparison),
        values,
        ("setting", names),
        ("class", classes),
        _texts(values, 2),
        value="F1",
    )
    return with_small_counts(chart, "xaxis", groups[0].confusion(part, classes).sum(axis=1).tolist())


def grid_chart(comparison: Comparison) -> Chart:
    """A heat map for two axes, and parallel coordinates for more."""
    groups, keys = comparison.agents, comparison.keys
    in_order = sorted(groups, key=lambda group: group.style)
    levels = {key: list(dict.fromkeys(value_of(group.config, key) for group in in_order)) for key in keys}
    places = [[levels[key].index(value_of(group.config, key)) for key in keys] for group in groups]
    scores = [group.mean for group in groups]
    heading, low, high = comparison.metric.heading("validation"), min(scores), max(scores) + 1e-9
    title = f"{heading[0].upper()}{heading[1:]}{'' if comparison.metric.higher_is_better else ' (lower is better)'}"
    if comparison.has_guard:
        title += ", with the guard where it is on"
    if len(keys) == 2:
        values = np.full([len(names) for names in levels.values()], np.nan)
        values[tuple(np.transpose(places))] = scores
        rows, columns = levels.items()
        return heat_map("grid", title, values, rows, columns, _texts(values, 3), limits=(low, high), value=title)

    # Plotly's own parallel coordinates need WebGL and export as a bitmap, so these are plain lines.
    scales = [*levels.values(), [f"{value:.3f}" for value in np.linspace(low, high, 5)]]
    traces = []
    for rank, (group, its_places, score) in enumerate(zip(groups, places, scores, strict=True)):
        y = [place / max(len(names) - 1, 1) for place, names in zip(its_places, levels.values(), strict=True)]
        look = line_style(group.style) if rank < 3 else {"line": {"color": "rgba(128,128,128,0.25)", "width": 1}}
        name = for_chart(f"{rank + 1}. {short(group, comparison)}")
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
        **{key: [value_of(group.config, key) for group in groups] for key in keys},
        comparison.figure: scores,
    }
    layout = {"xaxis": x_axis, "yaxis": {"visible": False}, "legend": {"traceorder": "reversed"}}
    return Chart(
        "grid", f"{title}: one line for each setting, the best three marked", traces, table, layout, height=420
    )


def _with_guard(label: str, group: RunGroup) -> str:
    return f"{label}, guard included" if group.has_guard else label


def _best_only(drawn: int, comparison: Comparison) -> str:
    return f", for the best {drawn} of {len(comparison.groups)}" if drawn < len(comparison.groups) else ""


def _texts(values: np.ndarray, places: int) -> list[list[str]]:
    return [["" if np.isnan(value) else decimal(value, places) for value in row] for row in values.tolist()]
