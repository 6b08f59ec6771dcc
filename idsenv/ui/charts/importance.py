"""Which features lead a model to each of its verdicts."""

from dataclasses import replace
from typing import Any

from idsenv.detector.explanation import ClassImportance
from idsenv.ui.charts.chart import Chart, colour
from idsenv.ui.charts.runs import bar_chart
from idsenv.words import counted

_MOST_FEATURES = 5


def importance_charts(importance: dict[str, ClassImportance], classes: list[str]) -> list[Chart]:
    """One for each verdict. It draws the first few features, and its table has them all."""
    charts = []
    for verdict, found in importance.items():
        index, means = classes.index(verdict), dict(list(found.mean.items())[:_MOST_FEATURES])
        records = counted(found.records, "validation record")
        if found.explained < found.records:
            records = f"{found.explained:,} of {records}"
        texts = [f"{mean:z.2f}" for mean in means.values()]
        shades = [colour(index)] * len(means)
        chart = bar_chart(
            f"importance-{index}", f"Called {verdict}: {records}", means, texts, "mean contribution", shades
        )
        table: dict[str, list[Any]] = {
            "feature": list(found.mean),
            "mean contribution": list(found.mean.values()),
            "records in which it is the largest": list(found.top.values()),
        }
        charts.append(replace(chart, table=table))
    return charts
