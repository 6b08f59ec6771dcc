"""Several models' curves on test records, laid over each other."""

from typing import Any

import numpy as np

from idsenv.analysis.comparison import Comparison
from idsenv.detector.report import FALSE_ALARM_STEPS, RECALL_STEPS
from idsenv.rates import decimal
from idsenv.ui.charts.chart import Chart, axes, line_style
from idsenv.ui.charts.studies import MOST_DRAWN
from idsenv.ui.text import for_chart

_CURVES = [
    ("ROC curves", "false-alarm rate", FALSE_ALARM_STEPS, "recall", "auc", "AUC"),
    ("Precision and recall", "recall", RECALL_STEPS, "precision", "average_precision", "average precision"),
]


def roc_charts(comparison: Comparison) -> list[Chart]:
    """The models that are best on validation are drawn, and the table has them all. Empty if none has such curves."""
    known = [group for group in comparison.groups if all(group.test_rocs)]
    if not known:
        return []
    drawn = [group.label for group in known[:MOST_DRAWN]]
    left_out = ""
    if len(drawn) < len(known):
        left_out += f". The best {len(drawn)} of {len(known)} on validation are drawn, and the CSV has all"
    if len(known) < len(comparison.groups):
        left_out += f". Models that have no curve: {len(comparison.groups) - len(known)}"
    charts = []
    for title, x, steps, y, area, area_name in _CURVES:
        traces: list[dict[str, Any]] = []
        table: dict[str, list[Any]] = {"model": [], x: [], y: [], area_name: []}
        for group in sorted(known, key=lambda group: group.style):
            mean = np.mean([getattr(roc, y) for roc in group.test_rocs], axis=0).round(4).tolist()
            size = float(np.mean([getattr(roc, area) for roc in group.test_rocs]))
            if group.label in drawn:
                name = f"{for_chart(group.label, 50)}: {decimal(size, 4)}"
                traces.append({"x": steps, "y": mean, "name": name, "mode": "lines", **line_style(group.style)})
            columns: list[list[Any]] = [[group.label] * len(steps), steps, mean, [size] * len(steps)]
            for key, cells in zip(table, columns, strict=True):
                table[key].extend(cells)
        of_repeats = ": mean over the repeats" if any(group.runs[1:] for group in known) else ""
        title = f"{title} on test, without any guard{of_repeats}, with {area_name}{left_out}"
        charts.append(Chart(f"test-{area}", title, traces, table, axes(x, y) | {"showlegend": True}, 420))
    return charts
