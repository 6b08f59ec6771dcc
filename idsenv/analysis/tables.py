"""Curves, scores and comparisons as plain tables."""

from collections.abc import Mapping, Sequence
from functools import partial
from operator import attrgetter
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from idsenv.analysis.comparison import Comparison, ranked_figure
from idsenv.detector import Score
from idsenv.store.run import BASELINES, Run
from idsenv.store.runs import Curves

_ACCURACY = attrgetter("accuracy")


def curves_table(curves: Curves) -> pd.DataFrame:
    return pd.DataFrame(curves).rename(columns={"accuracy": "validation_accuracy", "macro_f1": "validation_macro_f1"})


def scores_table(run: Run) -> pd.DataFrame:
    """One row for each figure, with the records it was measured on."""
    rows = []
    protocol = run.protocol.text if run.protocol else ""
    scores = {
        "validation": run.validation,
        "test": run.test,
        "validation, agent alone": run.agent_validation,
        "test, agent alone": run.agent_test,
    }
    for part, score in scores.items():
        how = protocol if part.startswith("test") else "held out of training"
        if score is None:
            continue
        scopes = [("all classes", score.model_dump(include={"accuracy", "macro_f1", "largest_class_accuracy"}))]
        each = [("alarm", score.alarm), *((f"class {name}", own) for name, own in score.per_class.items())]
        scopes += [(scope, own.model_dump(exclude={"matrix"})) for scope, own in each if own]
        rows += [(part, how, scope, metric, value) for scope, values in scopes for metric, value in values.items()]
    return pd.DataFrame(rows, columns=["records", "protocol", "scope", "metric", "value"])


def comparison_table(comparison: Comparison, with_test: bool = False) -> pd.DataFrame:
    """One row for each setting, best first: what differs, then means and standard deviations over the repeats."""
    rows = []
    for setting in comparison.settings:
        run = setting.first
        scores = comparison.ranked_scores(setting)
        figures = {
            f"validation {comparison.figure}": scores,
            "validation accuracy": setting.values("validation", _ACCURACY),
        }
        alone = [own.agent_validation for own in setting.runs if own.agent_validation]
        if alone:
            figures[f"validation {comparison.figure}, agent alone"] = [
                ranked_figure(score, run.config.task) for score in alone
            ]
        if with_test:
            figures[f"test {comparison.figure}"] = setting.values("test", partial(ranked_figure, task=run.config.task))
            figures["test accuracy"] = setting.values("test", _ACCURACY)
            figures["test false alarms"] = setting.values("test", lambda own: own.alarm and own.alarm.false_alarm_rate)
            caught = [own["unseen"] for own in map(Run.caught, setting.runs) if "unseen" in own]
            if caught:
                figures["unseen attacks caught"] = [own["caught"] for own in caught]
            if alone:
                figures["test accuracy, agent alone"] = [
                    own.agent_test.accuracy for own in setting.runs if own.agent_test
                ]
            if caught and alone:
                figures["unseen attacks caught, agent alone"] = [own["caught_by_agent"] for own in caught]
        row: dict[str, Any] = {"model": BASELINES.get(run.method, "DQN + guard" if alone else "DQN")}
        row |= {key: _text(getattr(setting.config, key)) if setting.is_agent else "" for key in comparison.keys}
        for name, values in figures.items():
            row |= {name: fmean(values) if values else None, f"{name} sd": deviation(values)}
        row |= {"repeats": len(scores), "widths": "x".join(map(str, run.hidden)), "parameters": run.parameters}
        rows.append(row | {"seconds": fmean(run.train_seconds for run in setting.runs)})
    return pd.DataFrame(rows).astype({"parameters": "Int64"})


def side_by_side(scores: Mapping[str, Score | None]) -> pd.DataFrame:
    """The main figures of several scores, a row for each."""
    rows = []
    for name, score in scores.items():
        if score:
            alarm = score.alarm.model_dump(include={"accuracy", "recall", "false_alarm_rate"}) if score.alarm else {}
            titles = {"accuracy": "alarm accuracy", "recall": "attacks caught", "false_alarm_rate": "false alarms"}
            figures = {titles[key]: value for key, value in alarm.items()}
            rows.append({"": name, "accuracy": score.accuracy, "macro-F1": score.macro_f1, **figures})
    return pd.DataFrame(rows)


def with_and_without_guard(agent: Score | None, whole: Score | None) -> pd.DataFrame:
    return side_by_side({"Agent alone": agent, "Agent plus guard": whole})


def before_and_after(run: Run) -> pd.DataFrame:
    assert run.change is not None
    old = {"Old test records, before": run.change.old_before, "Old test records, after": run.test}
    return side_by_side(
        old | {"New test records, before": run.change.new_before, "New test records, after": run.change.new_after}
    )


def deviation(values: Sequence[float]) -> float | None:
    return float(np.std(values, ddof=1)) if len(values) > 1 else None


def spread(mean: float | None, deviation: float | None, places: int = 3) -> str:
    if mean is None or pd.isna(mean):
        return ""
    return f"{mean:,.{places}f}" + ("" if pd.isna(deviation) else f" ± {deviation:,.{places}f}")


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Each mean and its deviation as one cell."""
    table = table.copy()
    for name in [name for name in table if f"{name} sd" in table]:
        table[name] = list(map(spread, table[name], table.pop(f"{name} sd")))
    return table.round({"seconds": 1})


def _text(value: object) -> str:
    return "" if value is None else str(value)
