"""The charts of a search: each trial's validation score against each searched setting."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from idsenv.analysis.comparison import data_title, value_of
from idsenv.analysis.prose import setting_title
from idsenv.analysis.trials import Trial
from idsenv.store import Study
from idsenv.store.search import Search, has_effect
from idsenv.ui.charts.chart import Chart, axes, colour
from idsenv.ui.text import for_chart

_MARKERS = {
    "trial": {"color": colour(7), "symbol": "circle-open", "size": 8},
    "finalist": {"color": colour(3), "symbol": "diamond", "size": 11},
}


def trials_source(trials: Sequence[Trial]) -> str:
    return f"Trials of one seed each, on {data_title(trials[0].run)}"


def trial_charts(study: Study, trials: Sequence[Trial]) -> list[Chart]:
    search, figure = study.plan.search, study.metric_of_trials([trial.run for trial in trials]).heading("validation")
    return [_chart(search, key, trials, figure) for key in search.keys] if search and trials else []


def _chart(search: Search, key: str, trials: Sequence[Trial], figure: str) -> Chart:
    shown = [trial for trial in trials if has_effect(key, trial.run.config)]
    values = [value_of(trial.run.config, key) for trial in shown]
    positions: list[Any] = list(map(for_chart, values))
    x_title = setting_title(key)
    x_axis: dict[str, Any] = {"type": "category", "categoryorder": "category ascending"}
    if its_range := search.ranges.get(key):
        positions = [float(Fraction(value)) for value in values]
        ticks = "D2" if its_range.high < 100 * its_range.low else 1  # at 1, 2 and 5, or only at powers of ten
        x_axis = {"type": "log", "dtick": ticks, "tickformat": "~g"} if its_range.is_log else {"type": "linear"}
        x_title += " (log scale)" if its_range.is_log else ""
    traces = []
    for role, marker in _MARKERS.items():
        places = [place for place, trial in enumerate(shown) if trial.role == role]
        traces.append(
            {
                "x": [positions[place] for place in places],
                "y": [shown[place].score for place in places],
                "text": [f"trial {shown[place].number}" for place in places],
                "name": role,
                "mode": "markers",
                "marker": marker,
                "hovertemplate": "%{text}: %{y:.4f} at %{x}<extra></extra>",
            }
        )
    table: dict[str, Sequence[Any]] = {
        "trial": [trial.number for trial in shown],
        key: values,
        figure: [trial.score for trial in shown],
        "role": [trial.role for trial in shown],
    }
    layout = axes(x_title, figure, xaxis=x_axis) | {"hovermode": "closest"}
    return Chart(f"trials-{key}", f"Trials by {setting_title(key)}", traces, table, layout, height=260)
