"""Several models' curves on test records, laid over each other."""

from typing import Any

import numpy as np

from idsenv.analysis.comparison import Comparison
from idsenv.detector.report import FALSE_ALARM_STEPS, RECALL_STEPS
from idsenv.ui.charts.chart import Chart, axes, line_style
from idsenv.ui.charts.studies import MOST_DRAWN
from idsenv.ui.text import for_chart

_CURVES = [
    ("ROC curves", "false-alarm rate", FALSE_ALARM_STEPS, "recall", "auc", "AUC"),
    ("Precision and recall", "recall", RECALL_STEPS, "precision", "average_precision", "average precision"),
]


def roc_charts(comparison: Comparison) -> list[Chart]:
    """For the models that are best on validation. Empty if none has such curves."""
    known = [setting for setting in comparison.settings if all(run.test_roc for run in setting.runs)]
    settings = sorted(known[:MOST_DRAWN], key=lambda setting: setting.style)
    charts = []
    for title, x, steps, y, area, area_name in _CURVES if settings else ():
        traces = []
        table: dict[str, list[Any]] = {"model": [], x: [], y: []}
        for number, setting in enumerate(settings):
            mean = np.mean([getattr(run.test_roc, y) for run in setting.runs], axis=0).round(4).tolist()
            size = np.mean([getattr(run.test_roc, area) for run in setting.runs])
            name = f"{for_chart(setting.label, 50)}: {size:.4f}"
            traces.append({"x": steps, "y": mean, "name": name, "mode": "lines", **line_style(number)})
            for key, cells in (("model", [setting.label] * len(steps)), (x, steps), (y, mean)):
                table[key].extend(cells)
        title = f"{title} on test, without any guard: mean over the repeats, with {area_name}"
        charts.append(Chart(f"test-{area}", title, traces, table, axes(x, y) | {"showlegend": True}, 420))
    return charts
