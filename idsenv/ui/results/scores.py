"""A score as figures, a table and per-class matrices."""

from collections.abc import Mapping

import pandas as pd
import streamlit as st

from idsenv.detector import Score
from idsenv.detector.metrics import ClassScore
from idsenv.detector.report import ScoreVariant
from idsenv.paths import asset
from idsenv.rates import Rate, decimal, percent
from idsenv.results.metrics import metric
from idsenv.results.score_tables import class_table, guard_note, guard_table
from idsenv.ui import address
from idsenv.ui.charts.chart import Chart
from idsenv.ui.charts.runs import confusion_chart
from idsenv.ui.draw import draw
from idsenv.ui.html_table import html_table
from idsenv.ui.text import shortened

FOUR_PLACES = st.column_config.NumberColumn(format="%.4f")
_MOST_MATRICES = 16
Figures = dict[str, tuple[Rate | str, str]]  # each tile's value and tooltip, by its label


def run_tiles(score: Score) -> None:
    """Four tiles. Data without a normal class has no alarms, and shows two other figures in their place."""
    figures = _tiles(score, "accuracy", "macro_f1")
    if score.alarm:
        figures |= _tiles(score, "attacks_caught", "false_alarms")
    else:
        tested = [one for one in score.per_class.values() if one.support]
        weakest = min(tested, key=lambda one: one.recall)
        figures |= _tiles(score, "largest_class_accuracy")
        figures["Lowest recall"] = (weakest.rates["recall"], "The share found of the class that is missed most.")
    metrics(figures)


def file_tiles(score: Score) -> None:
    """The two figures that decide whether a model is of use are large, and the others are small."""
    if score.alarm is None:
        run_tiles(score)
        return
    large, small = st.columns(2, vertical_alignment="center")
    with large:
        metrics(_tiles(score, "attacks_caught", "false_alarms"))
    small.markdown(
        f"Accuracy is {score.rates['accuracy']}, where always answering the largest class gets "
        f"{score.rates['largest_class_accuracy']}. Macro-F1 is {decimal(score.macro_f1)}. {alarm_sentence(score.alarm)}"
    )


def alarm_sentence(alarm: ClassScore) -> str:
    return (
        f"Alarm F1 is {decimal(alarm.f1)}, where always alarming gets {decimal(alarm.always_f1)}. "
        f"Alarm precision is {alarm.rates['precision']}."
    )


def _tiles(score: Score, *keys: str) -> Figures:
    return {shown.title[0].upper() + shown.title[1:]: (shown.text(score), shown.tooltip) for shown in map(metric, keys)}


def metrics(figures: Mapping[str, tuple[Rate | str, str]]) -> None:
    """Each label's value and tooltip, in a row that wraps on a narrow screen."""
    with st.container(key=f"metrics-{next(iter(figures))}", horizontal=True, gap="xsmall"):
        for label, (value, meaning) in figures.items():
            if isinstance(value, Rate) and value.total:
                _rate_tile(label, value, meaning)
            else:
                st.metric(label, str(value), help=meaning, border=True, height="stretch")


def _rate_tile(label: str, rate: Rate, meaning: str) -> None:
    low, high = map(percent, rate.interval)
    st.metric(
        label,
        percent(rate.value),
        delta=rate.count if rate.is_small else None,
        delta_color="off",
        delta_arrow="off",
        help=f"{meaning} Here it is {rate.count}, with a 95% interval from {low} to {high}.",
        border=True,
        height="stretch",
    )


def figures_table(table: pd.DataFrame) -> None:
    st.html(f"<style>{asset('tables.css')}</style>{html_table(table)}")


def guard_comparison(scores: Mapping[ScoreVariant, Score]) -> None:
    if len(scores) > 1:
        figures_table(guard_table(scores))
        st.caption(guard_note(scores))


def class_matrices(score: Score, names: list[str], part: str) -> list[Chart]:
    return [
        confusion_chart(
            score.per_class[name].matrix, ["this", "rest"], f"{name}, on {part}", name=f"class-{number}", height=150
        )
        for number, name in enumerate(names)
    ]


def each_class(score: Score, part: str, source: str) -> None:
    table = class_table(score)
    table["class"] = [shortened(name, 44) for name in score.classes]
    figures_table(table)
    st.caption(
        f"Each class against the rest, on {part} records. That accuracy is high for any rare class, even one that is "
        "never caught. The false-positive rate is the share of other classes' records that were given this class."
    )
    folded = st.expander("A matrix for each class", key=address.kept("matrices", False), on_change="rerun")
    if folded.open:
        with folded:
            _show_class_matrices(score, part, source)


def _show_class_matrices(score: Score, part: str, source: str) -> None:
    names = score.classes
    if len(names) > _MOST_MATRICES:
        chosen = st.multiselect("Classes to draw", names, key=address.kept("run.classes", names[:8], names))
        names = chosen[:_MOST_MATRICES]
    columns = len(names)
    if columns <= 3 or columns == 6:  # six make two full rows
        columns = 3
    draw("class-matrices", class_matrices(score, names, part), source, columns=min(columns, 5))
