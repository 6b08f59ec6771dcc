"""Curves, scores and comparisons as plain tables."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from idsenv.analysis import ablation
from idsenv.analysis.comparison import Comparison, RunGroup, lacks_balance, value_of
from idsenv.config import BASELINE_KEYS
from idsenv.rates import decimal
from idsenv.results.metrics import metric, metrics_of
from idsenv.results.noise import deviation, margin
from idsenv.results.result import ComparedColumn
from idsenv.store.run_record import Run
from idsenv.store.runs import Curves
from idsenv.words import layer_sizes

# The columns of a comparison for training time and scoring time.
TIMES = {str(time.short_title): time for time in map(metric, ("seconds", "scoring_microseconds"))}
NOT_MEASURED = "–"
WHAT_THE_INTERVAL_COVERS = (
    "The interval covers the luck of seeds, and of splits where the repeats have different ones. It does not cover "
    "other networks or other attacks. With a fixed test file, it does not cover the choice of its records either. "
    "Repeats share most of their training records. With k-fold it is widened for that (Nadeau and Bengio, 2003), and "
    "otherwise it is somewhat too narrow. It is not corrected for making several comparisons. Never choose a model by "
    "it: that would use the test records."
)


def curves_table(run: Run, curves: Curves) -> pd.DataFrame:
    names = run.job.result_type.curve_names
    table = pd.DataFrame(curves)[["episode", "updates", "seconds", *names]].rename(columns=dict(names))
    return table.assign(run=run.name, dataset=run.data.name)


def scores_table(run: Run) -> pd.DataFrame:
    assert run.result is not None
    return run.result.all_figures(run).assign(run=run.name, dataset=run.data.name)


def runs_table(runs: Sequence[Run], keys: Sequence[str]) -> pd.DataFrame:
    """A row for each run, with the settings in `keys` and its main figures."""
    rows = []
    for run in runs:
        row: dict[str, Any] = {"run": run.id, "model": run.learner, "status": run.status, "seed": run.config.seed}
        row |= {key: getattr(run.config, key) if run.is_agent or key in BASELINE_KEYS else None for key in keys}
        scores = run.detection.scores["model"] if run.detection else {}
        for part, score in scores.items():
            values = {f"{part}_{shown.key}": shown.number(score) for shown in metrics_of("score", "runs")}
            values |= {f"{part}_{shown.key}": run.measured(shown, part) for shown in metrics_of("evasion", "runs")}
            row |= {name: value for name, value in values.items() if value is not None}
        protocol = run.data.protocol.text if run.data.protocol else None
        row |= {"records_seen": run.training.records_seen, "seconds": run.training.train_seconds}
        rows.append(row | {"scoring_microseconds": run.training.scoring_microseconds, "protocol": protocol})
    return pd.DataFrame(rows)


def comparison_table(comparison: Comparison, with_test: bool = False) -> pd.DataFrame:
    """One row for each group, best first: what differs, then means and standard deviations over the repeats."""
    rows = []
    contenders = {group.label for group in comparison.contenders}
    effects = {effect.group: effect for effect in ablation.effects(comparison)}
    asks_which_is_best = comparison.can_measure_noise and not ablation.is_ablation(comparison)
    for group in comparison.groups:
        run = group.first
        row: dict[str, Any] = {"name": group.label} if comparison.is_by_name else {}
        row["model"] = f"{run.learner} + guard" if group.has_guard else run.learner
        if lacks_balance(group, comparison.agents):
            row["model"] += ", not balanced"
        if comparison.is_search and run.in_search == "base":
            row["model"] += ", base settings"
        for key in comparison.keys:
            if key != "algorithm":
                row[key] = value_of(group.config, key) if group.is_agent or key in BASELINE_KEYS else ""
        for column, values in compared_figures(comparison, group, with_test).items():
            row |= {column.heading: fmean(values), f"{column.heading} sd": deviation(values)}
        if effect := effects.get(group):
            row |= {"loss against all features": effect.loss, "reading": effect.reading}
        if asks_which_is_best and (group.is_agent or not comparison.agents):
            row["could be best"] = "yes" if group.label in contenders else "no"
        row |= {
            "repeats": len(group.runs),
            "hidden layer sizes": layer_sizes(run.training.hidden),
            "parameters": run.training.parameters,
        }
        row["records seen"] = run.training.records_seen
        for heading, time in TIMES.items():
            measured = group.measured(time) or [np.nan]
            row |= {heading: fmean(measured), f"{heading} sd": deviation(measured)}
        rows.append(row)
    columns = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    return pd.DataFrame(rows, columns=list(columns)).astype({"parameters": "Int64", "records seen": "Int64"})


def _time_text(mean: float, sd: float | None) -> str:
    if pd.isna(mean):
        return NOT_MEASURED
    return decimal(mean, 1) if sd is None or pd.isna(sd) else f"{decimal(mean, 1)} ± {decimal(sd, 1)}"


def compared_figures(comparison: Comparison, group: RunGroup, with_test: bool) -> dict[ComparedColumn, list[float]]:
    """The values of each repeat, for the ranked metric first. Times have columns of their own."""
    wanted = comparison.metric, *comparison.beside, *comparison.evasion_metrics, comparison.usual_metric
    first = [shown for shown in dict.fromkeys(wanted) if not shown.is_time]
    figures: dict[ComparedColumn, list[float]] = {}
    for run in group.runs:
        assert run.result is not None
        for column, value in run.result.compared_figures(first, with_test).items():
            figures.setdefault(column, []).append(value)
    return figures


def few_records_note(comparison: Comparison, with_test: bool) -> str:
    """The small classes behind a comparison's means, as its first repeat has them. Often empty."""
    parts = ("validation", "test") if with_test else ("validation",)
    scores = [(part, score) for part in parts for score in comparison.groups[0].detection_scores(part)[:1]]
    notes = (score.few_records_note(f"{part} records in a repeat") for part, score in scores)
    return " ".join(filter(None, notes))


def reference_model(comparison: Comparison, label: str) -> RunGroup:
    """The model that differences are measured from: the one with that label, or else the best on validation."""
    return next((group for group in comparison.groups if group.label == label), comparison.ranked[0])


def differences_title(comparison: Comparison, chosen: RunGroup) -> str:
    heading = comparison.metric.heading("test")
    return f"{heading[0].upper()}{heading[1:]}, less that of {chosen.label}"


def differences_on_test(comparison: Comparison, chosen: RunGroup) -> pd.DataFrame:
    """Each model's test figure less the chosen one's, with a paired 95% t interval over the repeats that both have."""
    rows = []
    for group in comparison.in_plan_order:
        pairs = [
            (run.measured(comparison.metric, "test"), chosen.by_repeat[repeat].measured(comparison.metric, "test"))
            for repeat, run in group.by_repeat.items()
            if repeat in chosen.by_repeat
        ]
        gaps = [own - other for own, other in pairs if own is not None and other is not None]
        if group is not chosen and gaps:
            gap, half = fmean(gaps), margin(gaps, group.runs)
            if len(gaps) < 2:
                reading = "needs two repeats"
            elif abs(gap) > half:
                reading = "clearly higher" if gap > 0 else "clearly lower"
            else:
                reading = "could be luck"
            label = f"{group.label}, guard included" if group.has_guard else group.label
            most = comparison.metric.highest
            low, high = np.clip([gap - half, gap + half], -most, most)
            rows.append((label, gap, low, high, len(gaps), reading))
    return pd.DataFrame(rows, columns=["model", "difference", "95% from", "95% to", "repeats", "reading"])


def spread(mean: float | None, deviation: float | None, places: int = 3) -> str:
    if mean is None or pd.isna(mean):
        return ""
    if deviation is None or pd.isna(deviation):
        return decimal(mean, places)
    return f"{decimal(mean, places)} ± {decimal(deviation, places)}"


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Each mean and its deviation as one cell."""
    table = table.copy()
    for name in [name for name in table if f"{name} sd" in table]:
        as_text = _time_text if name in TIMES else spread
        table[name] = list(map(as_text, table[name], table.pop(f"{name} sd"), strict=True))
    return table
