"""Looking at a stored dataset."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import streamlit as st

from idsenv.data.labels import class_counts
from idsenv.data.reading.cells import as_words
from idsenv.data.reading.names import quoted
from idsenv.detector.metrics import confusion_matrix
from idsenv.rates import Rate, percent
from idsenv.store import StoredDataset, Workspace
from idsenv.ui import address
from idsenv.ui.charts.chart import Chart, axes, line_style
from idsenv.ui.charts.runs import bar_chart, heat_map, named_ticks, row_shares
from idsenv.ui.draw import draw
from idsenv.ui.results.scores import metrics
from idsenv.ui.text import for_chart, plain
from idsenv.words import counted

_MOST_VALUES = 15
_BINS = 30


def conclusion(dataset: StoredDataset) -> None:
    summary = dataset.summary
    if summary.untrainable:
        st.warning(plain(summary.untrainable), icon=":material/warning:")
    else:
        st.info(plain(" ".join(_what_it_holds(dataset))), icon=":material/table:")
    if summary.label:
        layout = f"{summary.layout} layout. " if summary.layout else ""
        normal = summary.normal or "none"
        st.caption(plain(f"{layout}Label: {summary.label}. Normal: {normal}. Test: {summary.protocol}."))


def _what_it_holds(dataset: StoredDataset) -> Iterator[str]:
    summary = dataset.summary
    records = counted(summary.rows, "synthetic record" if dataset.origin.synthetic else "record")
    features = counted(len(summary.features), "feature")
    yield f"This dataset is ready for training: it has {records} in {len(summary.classes)} classes, with {features}."
    largest = max(summary.classes, key=summary.classes.__getitem__)
    share = Rate(summary.classes[largest], sum(summary.classes.values()))
    yield f"Always answering {largest} has an accuracy of {share}, so a model must do better than that."
    if dataset.choices.sample:
        yield f"Runs use a subsample of about {dataset.rows_used:,} records. The Split tab can clear it."
    if overruled := dataset.choices.overruled:
        yield f"Scores may be inflated by what you chose to keep as a feature: {quoted(overruled)}."
    if summary.notes:
        yield "Before you trust a score, read the notes below the class chart."


def notes_and_figures(dataset: StoredDataset) -> None:
    summary = dataset.summary
    notes = [note for note in summary.notes if note != summary.untrainable]
    if summary.ignored:
        notes.append(f"Left out of the features: {', '.join(summary.ignored)}. The Columns tab says why.")
    st.markdown("\n".join(f"- {plain(note)}" for note in notes))
    distinct = f"{sum(summary.distinct.values()):,}" if summary.distinct else "n/a"
    best = "n/a" if summary.best_accuracy is None else percent(summary.best_accuracy)
    figures = {
        "Records": (f"{summary.rows:,}", "In the training file."),
        "Distinct": (distinct, "Labelled records that differ in a feature or in their class."),
        "Features": (str(len(summary.features)), "Columns that the agent sees. The hidden ratio counts these."),
        "Classes": (str(len(summary.classes)), "In the training file."),
        "Best possible": (best, "The accuracy that equal records with different labels allow."),
        "Test records": (f"{summary.test_rows:,}" if summary.test_rows else "held out", "Scored once for each run."),
    }
    metrics(figures)


def balance(dataset: StoredDataset) -> None:
    summary = dataset.summary
    order = list(summary.classes | summary.test_classes)
    parts = {"Training file": summary.classes, "Test file": summary.test_classes}
    charts = []
    for title, counts in parts.items():
        if total := sum(counts.values()):
            values: dict[str, float] = {name: counts.get(name, 0) for name in order}
            texts = [f"{count:,} ({percent(count / total)})" for count in values.values()]
            charts.append(bar_chart(title.lower().replace(" ", "-"), title, values, texts, "records"))
    if not summary.test_classes:
        texts = [f"{count:,}" for count in summary.distinct.values()]
        charts.append(bar_chart("distinct", "Distinct records", dict(summary.distinct), texts, "records"))
    draw("balance", charts, f"The records of {_name(dataset)}", columns=2)
    if names := summary.test_only_names:
        listed = ", ".join(f"{name} ({count:,})" for name, count in names.items())
        st.markdown(f"**Attack names found only in the test file**, {sum(names.values()):,} records: {plain(listed)}.")


def one_feature(workspace: Workspace, dataset: StoredDataset) -> None:
    labels, summary = dataset.choices.labels, dataset.summary
    if labels is None or not summary.classes:
        st.info("Choose the label first, under Columns.")
        return
    if not (names := [*summary.features, *summary.ignored]):
        return
    name = st.selectbox("Column", names, key=address.kept("dataset.column", names[0], names))
    frame = workspace.datasets.on_disk(dataset)
    order = list(summary.classes)[:_MOST_VALUES]
    classes = pd.Index(order).get_indexer(labels.classes(frame))
    column = frame[name]
    is_numeric = column.dtype == float and column[np.isfinite(column)].nunique() > _MOST_VALUES
    chart = _spread(column, classes, order) if is_numeric else _values(column, classes, order)
    draw("feature", [chart], f"Every record in the training file of {_name(dataset)}", view=name)


def _name(dataset: StoredDataset) -> str:
    return f"{dataset.name} (synthetic)" if dataset.origin.synthetic else dataset.name


def _tally(classes: np.ndarray, n_classes: int, bins: np.ndarray, n_bins: int) -> np.ndarray:
    known = classes >= 0
    return row_shares(confusion_matrix(classes[known], bins[known], n_classes, n_bins))


def _values(column: pd.Series, classes: np.ndarray, order: list[str]) -> Chart:
    words = as_words(column)
    names = list(class_counts(words))[:_MOST_VALUES]
    if column.dtype == float:
        names.sort(key=float)
    bins = pd.Index(names).get_indexer(words)
    if (bins < 0).any():
        names.append("(other, or missing)")
    shares = _tally(classes, len(order), bins % len(names), len(names))
    texts = [[percent(value) if value else "" for value in row] for row in shares.tolist()]
    title = f"{column.name}: the share of each class that has each value"
    return heat_map("feature", title, shares, ("class", order), ("value of the column", names), texts)


def _spread(column: pd.Series, classes: np.ndarray, order: list[str]) -> Chart:
    finite = np.isfinite(column.to_numpy())
    numbers = column.to_numpy()[finite]
    is_skewed = np.ptp(numbers) > 100 and np.median(numbers) - numbers.min() < np.ptp(numbers) / 20
    scaled = np.sign(numbers) * np.log1p(np.abs(numbers)) if is_skewed else numbers
    edges = np.linspace(scaled.min(), scaled.max(), _BINS + 1)
    shares = _tally(classes[finite], len(order), np.digitize(scaled, edges[1:-1]), _BINS)
    starts = (np.sign(edges) * np.expm1(np.abs(edges)) if is_skewed else edges)[:-1].tolist()
    traces = [
        {"y": row, "name": for_chart(name, 30), "mode": "lines", **line_style(index)}
        for index, (name, row) in enumerate(zip(order, shares.tolist(), strict=True))
    ]
    rounded = [float(f"{start:.3g}") for start in starts]  # so that 1736 reads 1,740, and not 1.74e+03
    ticks = named_ticks([f"{start:,.12g}" if place % 3 == 0 else "" for place, start in enumerate(rounded)])
    layout = axes(
        for_chart(str(column.name)) + (" (log scale)" if is_skewed else ""),
        "share of the class",
        xaxis=ticks,
        yaxis={"tickformat": ".0%"},
    )
    table = {
        "from value": starts,
        **{f"share of {name}": row for name, row in zip(order, shares.tolist(), strict=True)},
    }
    return Chart("feature", f"{column.name}: its spread within each class", traces, table, layout, height=330)
