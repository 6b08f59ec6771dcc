"""How much each feature moved one verdict."""

from itertools import accumulate
from typing import Any

from idsenv.detector.explanation import Explanation
from idsenv.detector.typical import value_text
from idsenv.ui.charts.chart import Chart, axes, colour
from idsenv.ui.text import for_chart
from idsenv.words import counted

_MOST_BARS, _ROW_HEIGHT = 6, 40
_GREY = "rgba(128,128,128,0.6)"


def contributions_chart(explanation: Explanation) -> Chart:
    """A waterfall from the typical record to this one. The largest contributions have a bar each."""
    contributions, typical = explanation.contributions, explanation.typical
    by_size = sorted(contributions, key=lambda name: -abs(contributions[name]))
    shown = [name for name in by_size[:_MOST_BARS] if contributions[name]]
    shown.sort(key=lambda name: -contributions[name])
    usual = "normal" if typical.traffic == "normal" else "typical"
    labels = [
        f"<b>{for_chart(name, 26)}</b><br>{for_chart(value_text(explanation.record[name]), 14)} "
        f"({usual}: {for_chart(value_text(typical.values[name]), 14)})"
        for name in shown
    ]
    steps = [contributions[name] for name in shown]
    if others := [name for name in contributions if name not in shown]:
        labels.append(counted(len(others), "other feature"))
        steps.append(sum(contributions[name] for name in others))
    start = "Typical normal record" if typical.traffic == "normal" else "Typical record"
    labels = [start, *labels, "This record"]
    texts = [f"{explanation.base:z.2f}", *(f"{step:+z.2f}" for step in steps), f"{explanation.value:z.2f}"]
    ends = list(accumulate(steps, initial=explanation.base))
    classes = list(explanation.q_values)
    up, down = (colour(classes.index(name)) for name in (explanation.verdict, explanation.alternative))
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": list(range(len(labels))),
        "base": [0, *ends[:-1], 0],
        "x": [explanation.base, *steps, explanation.value],
        "text": texts,
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": [_GREY, *(up if step > 0 else down for step in steps), _GREY]},
        "hovertext": [start, *map(for_chart, shown), *labels[len(shown) + 1 :]],
        "hoverinfo": "text",
    }
    low, high = min(0, explanation.needed, *ends), max(0, explanation.needed, *ends)
    room = 0.25 * (high - low) or 1  # for the numbers beside the bars
    title, measure = _title_and_measure(explanation)
    ticks = {"tickvals": bars["y"], "ticktext": labels, "autorange": "reversed", "fixedrange": True}
    ticks["ticklabelstandoff"] = 14  # on a phone, a number can reach beyond the plot
    layout = axes(measure, xaxis={"range": [low - room, high + room], "fixedrange": True}, yaxis=ticks)
    needed = {"x0": explanation.needed, "x1": explanation.needed, "yref": "paper", "y0": 0, "y1": 1}
    layout["shapes"] = [
        {"type": "line", "layer": "below", "line": {"color": "ink", "width": 1, "dash": "dot"}, **needed}
    ]
    table: dict[str, list[Any]] = {
        "feature": ["(base)", *contributions],
        "value": [None, *(explanation.record[name] for name in contributions)],
        "typical value": [None, *(typical.values[name] for name in contributions)],
        "contribution (Shapley value)": [explanation.base, *contributions.values()],
    }
    return Chart("contributions", title, [bars], table, layout, height=_ROW_HEIGHT * len(labels) + 50)


def _title_and_measure(explanation: Explanation) -> tuple[str, str]:
    if explanation.by_guard:
        return "What made it unfamiliar to the guard. Past the dotted line, that is an alarm", "novelty"
    verdict, alternative = explanation.verdict, explanation.alternative
    title = f"What each feature added. Past the dotted line, {verdict} wins over {alternative}"
    return title, f"Q({for_chart(verdict, 14)}) - Q({for_chart(alternative, 14)})"
