"""Recall against an attacker's budget, and the columns that the search used."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from idsenv.detector.evasion_report import Evasion
from idsenv.detector.typical import value_text
from idsenv.rates import SMALL_TOTAL, Rate, percent
from idsenv.ui.charts.chart import Chart, axes, colour, key_entry, line_style
from idsenv.ui.charts.runs import bar_chart, rows_height
from idsenv.ui.text import for_chart, shortened
from idsenv.words import counted

_MOST_UNITS_IN_A_HOVER = 4


class Curve(NamedTuple):
    name: str
    tests: Sequence[Evasion]  # one for each seed. Their mean is drawn, with a bar from the lowest to the highest
    style: int
    of_class: str | None = None
    at_random: bool = False  # under the random tries alone


def budget_chart(name: str, title: str, curves: Sequence[Curve], height: int = 260) -> Chart:
    """All the tests must have the same budgets."""
    budgets = curves[0].tests[0].budgets
    places = _places(budgets)
    traces, rows = [], []
    for curve in curves:
        rates = [[test.recall(budget, curve.of_class, curve.at_random) for test in curve.tests] for budget in budgets]
        points = [_point(curve, budget, seeds) for budget, seeds in zip(budgets, rates, strict=True)]
        trace = {
            "x": places,
            "y": [point["recall"] for point in points],
            "name": for_chart(curve.name, 50),
            "mode": "lines+markers",
            "hovertext": [_hover(curve, budget, seeds) for budget, seeds in zip(budgets, rates, strict=True)],
            "hoverinfo": "text",
            **line_style(curve.style),
        }
        if len(curve.tests) > 1:
            trace["error_y"] = {
                "array": [point["highest"] - point["recall"] for point in points],
                "arrayminus": [point["recall"] - point["lowest"] for point in points],
                "color": colour(curve.style),
                "thickness": 1,
            }
        traces.append(trace)
        rows += points
    x_axis = {"tickvals": places, "ticktext": [f"{budget:g}" for budget in budgets], "zeroline": False}
    y_axis = {"range": [-0.04, 1.04], "tickformat": ".0%"}
    layout = axes("attacker's budget (0, then a log scale)", "attacks caught", xaxis=x_axis, yaxis=y_axis)
    table = {heading: [row[heading] for row in rows] for heading in rows[0]}
    key = [key_entry(curve.style, shortened(curve.name, 50)) for curve in curves]
    return Chart(name, title, traces, table, layout | {"showlegend": False}, height, key=key)


def overall_chart(evasion: Evasion) -> Chart:
    curves = [Curve("random tries alone", [evasion], 7, at_random=True)]
    if not evasion.is_random_only:
        curves.append(Curve("whole search", [evasion], 0))
    return budget_chart("evasion", f"Recall against budget, on {_records(evasion)}", curves)


def class_chart(evasion: Evasion, classes: Sequence[str] = ()) -> Chart:
    """`classes` are the run's own, so that each one keeps the colour that it has in other charts."""
    order = list(dict.fromkeys([*classes, *evasion.classes]))
    curves = []
    for name, own in evasion.classes.items():
        label = f"{name} (of {own.sampled})" if own.sampled < SMALL_TOTAL else name
        curves.append(Curve(label, [evasion], order.index(name), of_class=name))
    return budget_chart("evasion-classes", "Recall of each class", curves)


def columns_chart(evasion: Evasion) -> Chart:
    needed = dict(sorted(evasion.needed.items(), key=lambda item: -item[1]))
    return bar_chart(
        "evasion-columns",
        f"Columns that the search used to hide {counted(evasion.evaded, 'attack')}, at any budget",
        needed,
        [f"{count:,}" for count in needed.values()],
        "hidden attacks that needed the column",
        [colour(0)] * len(needed),
        {"range": [0, max(evasion.evaded, 1)]},
        height=rows_height(len(needed), 26, 150),
    )


def _records(evasion: Evasion) -> str:
    attacks = counted(evasion.attacks, f"{evasion.part} attack")
    return f"{evasion.sampled:,} of {attacks}" if evasion.sampled < evasion.attacks else attacks


def _places(budgets: Sequence[float]) -> list[float]:
    """A log scale has no place for 0, so that stands one power of ten before the smallest other budget."""
    smallest = min(filter(None, budgets))
    return [math.log10(budget or smallest / 10) for budget in budgets]


def _point(curve: Curve, budget: float, seeds: Sequence[Rate]) -> dict[str, Any]:
    values = [rate.value for rate in seeds]
    return {
        "curve": curve.name,
        "budget": budget,
        "recall": fmean(values),
        "lowest": min(values),
        "highest": max(values),
        "seeds": len(seeds),
        "records": sum(rate.total for rate in seeds),
    }


def _hover(curve: Curve, budget: float, seeds: Sequence[Rate]) -> str:
    caught = f"{percent(fmean(rate.value for rate in seeds))} caught"
    basis = f"mean of {len(seeds)} seeds" if len(seeds) > 1 else f"on {counted(seeds[0].total, 'record')}"
    lines = [for_chart(curve.name, 50), f"Budget {budget:g}: {caught}, {basis}"]
    units = curve.tests[0].units
    if budget and all(test.units == units for test in curve.tests):  # each seed has its own training records
        added = [f"{for_chart(column, 30)}: up to +{value_text(budget * unit)}" for column, unit in units.items()]
        lines += added[:_MOST_UNITS_IN_A_HOVER]
        if others := added[_MOST_UNITS_IN_A_HOVER:]:
            lines.append(f"and {counted(len(others), 'more column')}")
    return "<br>".join(lines)
