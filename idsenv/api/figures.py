"""The dashboard's charts as Plotly figures."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd
import plotly.graph_objects as go

from idsenv.analysis.comparison import compare
from idsenv.analysis.trials import finished_trials
from idsenv.detector import Model, Report
from idsenv.errors import UserError
from idsenv.store import Store
from idsenv.store.runs import CURVES, from_untrained
from idsenv.ui.charts import runs, studies
from idsenv.ui.charts.chart import Chart, full_layout
from idsenv.ui.charts.on_test import roc_charts
from idsenv.ui.charts.search import trial_charts, trials_source
from idsenv.ui.text import for_chart

Charts = dict[str, Callable[[], Chart]]

_SCALES = {"sequential": "Blues", "diverging": "RdBu", "blocking": "Oranges"}


def figure(of: Model | Report | pd.DataFrame, name: str | None = None, title: bool = True) -> go.Figure:
    """One of the dashboard's charts.

    Args:
        of: a model, a report from `score`, or the data frame that `run_study` gave.
        name: for a model: `confusion` (the default) and `recall` on test, or the curves `reward`, `loss` and
            `validation`. For a study: `ranking` (the default), `class-f1`, `roc` and `precision-recall` on test,
            or the curves `reward`, `loss`,
            `macro_f1` and `accuracy`. A search also has `trials-KEY` for each setting that it searched.
        title: False leaves out the title and the source, for a figure that gets a caption of its own.

    Returns:
        A Plotly figure, to show, change or save.

    Examples:
        >>> from idsenv import demo_dataset, make_split, preset, train
        >>> model = train(preset(episodes=3), make_split(demo_dataset()))
        >>> figure(model, "reward").data[0].x
        (0, 1, 2, 3)
    """
    charts, source = _of_study(of, name or "") if isinstance(of, pd.DataFrame) else _of_model(of)
    name = name or next(iter(charts))
    if name not in charts:
        raise UserError(f"There is no chart '{name}' here. There are: {', '.join(charts)}.")
    chart = charts[name]()
    # The page fills these in from its theme.
    traces = json.loads(json.dumps(chart.traces).replace('"color": "ink"', '"color": "black"'))
    for trace in traces:
        if "colorscale" in trace:
            trace["colorscale"] = _SCALES[trace["colorscale"]]
    heading = {"text": for_chart(chart.title), "subtitle": {"text": for_chart(source)}} if title else None
    layout = full_layout(chart) | {"title": heading, "template": "plotly_white", "height": chart.height + 200}
    return go.Figure(traces, layout, skip_invalid=True)


def _of_model(model: Model | Report) -> tuple[Charts, str]:
    report = model.report if isinstance(model, Model) else model
    charts: Charts = {
        "confusion": partial(runs.confusion_chart, report.test.confusion, report.test.classes, "Test confusion matrix"),
        "recall": partial(runs.recall_chart, report.test, "Test recall"),
    }
    if isinstance(model, Model) and model.episodes:
        points = [dict(point) | dict(point.validation) | {"episode": point.number} for point in model.episodes]
        curves = from_untrained({key: [point[key] for point in points] for key in CURVES}, report.untrained)
        charts |= {chart.id: partial(replace, chart) for chart in runs.curve_charts(curves, report.config, 250)}
    return charts, f"One seed; {report.protocol.text}"


def _of_study(table: pd.DataFrame, wanted_chart: str) -> tuple[Charts, str]:
    if "study" not in table.attrs:
        raise UserError("That data frame did not come from run_study.")
    workspace, wanted = Store().workspace(), set(table["run"])
    study = workspace.studies.get(table.attrs["study"])
    all_runs = workspace.runs.of_study(study.id)
    comparisons = compare([run for run in all_runs if run.id in wanted], rank_by=study.rank_by)
    if len(comparisons) != 1:
        raise UserError("Give rows of finished runs that share one protocol. Only those can be drawn together.")
    [comparison] = comparisons
    charts: Charts = {
        "ranking": partial(studies.ranking_chart, comparison, "validation"),
        "class-f1": partial(studies.class_f1_chart, comparison, "validation"),
    }

    def band(name: str) -> Chart:
        return studies.band_charts(workspace, comparison, [name])[0]

    charts |= {
        name: partial(replace, chart)
        for name, chart in zip(("roc", "precision-recall"), roc_charts(comparison), strict=False)
    }
    charts |= {name: partial(band, name) for name in ("reward", "loss", "macro_f1", "accuracy")}
    trials = finished_trials(study, all_runs)
    of_trials: Charts = {chart.id: partial(replace, chart) for chart in trial_charts(study, trials)}
    source = trials_source(trials) if wanted_chart in of_trials else studies.comparison_source(comparison)
    return charts | of_trials, source
