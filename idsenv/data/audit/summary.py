"""What is in a dataset, worked out once so that pages and `inspect` need not open its tables."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import BaseModel

from idsenv.config import RunConfig
from idsenv.data.audit.leaks import share_of_epoch_times, strong_features
from idsenv.data.bins import bins_for
from idsenv.data.dataset import Dataset
from idsenv.data.encoder import MAX_CATEGORIES
from idsenv.data.frames import Frame, holds_numbers, view
from idsenv.data.identity import Kind, official_test, record_keys
from idsenv.data.labels import Labels, class_counts, only_alarm_is_comparable
from idsenv.data.protocol import describe_protocol, overlap
from idsenv.data.reading.layouts import KDD_CONTENT_FEATURES, KDD_EXTRACTOR, layout_of
from idsenv.data.reading.names import quoted
from idsenv.data.sampling import SMALLEST_SHARED_CLASS
from idsenv.data.split import why_untrainable
from idsenv.memory import give_back_memory
from idsenv.rates import percent
from idsenv.words import counted

_USUAL_BINS = 24


class ColumnSummary(BaseModel):
    name: str
    kind: Kind
    gaps: int
    infinities: int
    inputs: int  # how many network inputs it fills, at most, without bins
    variety: float = 1  # about what share of its bins it has enough distinct values for


class Summary(BaseModel):
    rows: int
    label: str | None
    normal: str | None
    classes: dict[str, int] = {}
    features: list[str]
    ignored: dict[str, str]
    notes: list[str]
    columns: list[ColumnSummary]
    layout: str | None
    citation: str | None
    protocol: str
    untrainable: str | None = None
    attacks: list[str] = []  # the classes, then the finer names, that can be hidden from training
    distinct: dict[str, int] = {}
    best_accuracy: float | None = None  # the most that conflicting labels allow, on the training file
    official_test: str | None = None  # the test file's title, if it is a published one
    test_rows: int = 0
    test_classes: dict[str, int] = {}
    test_also_in_training: int = 0
    test_only_names: dict[str, int] = {}

    def __repr__(self) -> str:
        return f"<Summary: {self.rows:,} records, {len(self.features)} features, {len(self.classes)} classes>"

    @property
    def number_features(self) -> list[str]:
        return [column.name for column in self.columns if column.kind == "number" and column.name in self.features]

    @property
    def inputs(self) -> int:
        return sum(column.inputs for column in self.columns)

    def hats(self, bins: int) -> int:
        """About how many inputs the bins add."""
        numbers = [column for column in self.columns if column.kind == "number" and column.inputs]
        counts = (math.ceil(bins_for(bins, len(numbers)) * column.variety) for column in numbers)
        return sum(count + 1 for count in counts if count > 1)

    def why_untrainable(self, task: str) -> str | None:
        labels = Labels(column=self.label, normal=self.normal) if self.label else None
        return why_untrainable(self.classes, labels, len(self.features), task)


def summarise(dataset: Dataset) -> Summary:
    """Count what is in a dataset.

    Args:
        dataset: from `load_dataset`.

    Returns:
        Its `classes`, `features`, the columns that are `ignored` with their reasons, and `notes`.
    """
    protocol = describe_protocol(dataset, RunConfig())
    if protocol.name == "by-file":
        is_test = dataset.is_in_test_part()
        dataset = replace(
            dataset,
            train=view(dataset.train, np.flatnonzero(~is_test)),
            test=view(dataset.train, np.flatnonzero(is_test)),
        )
    frame, labels, features = dataset.train, dataset.choices.labels, dataset.features
    layout = layout_of(frame.columns)
    summary = Summary(
        rows=len(frame),
        label=labels.column if labels else None,
        normal=labels.normal if labels else None,
        features=list(features),
        ignored=dataset.choices.ignored,
        notes=dataset.origin.notes + dataset.choices.notes,
        columns=[_column(name, column, features.get(name)) for name, column in frame.items()],
        layout=layout.name if layout else None,
        citation=layout.citation if layout else None,
        protocol=protocol.text,
        test_rows=0 if dataset.test is None else len(dataset.test),
    )
    if labels:
        keys = record_keys(frame, features)
        _add_classes(summary, dataset, labels, keys)
        if dataset.test is not None:
            _add_test(summary, dataset, labels, keys)
    summary.notes += [
        f"'{name}' is a feature by choice, though it was found to be {why}. Scores may be inflated."
        for name, why in dataset.choices.overruled.items()
    ]
    if layout is KDD_EXTRACTOR:
        summary.notes.append(
            f"kdd99extractor does not write these features of NSL-KDD: {quoted(KDD_CONTENT_FEATURES, 13)}."
        )
    summary.notes += _notes_on_columns(summary, frame)
    summary.untrainable = summary.why_untrainable("multiclass")
    if problem := summary.why_untrainable("binary"):
        summary.notes.append(problem)
    give_back_memory()
    return summary


def _column(name: str, column: pd.Series, kind: Kind | None) -> ColumnSummary:
    is_clean = column.dtype == float and np.isfinite(column.to_numpy()).all()
    gaps = 0 if is_clean else int(column.isna().sum())
    inputs = 0
    if kind == "number":
        inputs = 2 if gaps else 1  # the second flags a gap
    elif kind:
        inputs = min(column.nunique(), MAX_CATEGORIES)
    return ColumnSummary(
        name=name,
        kind=kind or ("number" if column.dtype == float else "text"),
        gaps=gaps,
        inputs=inputs,
        variety=_variety(column.to_numpy()) if kind == "number" and column.dtype == float else 0,
        infinities=int(np.isinf(column).sum()) if column.dtype == float and not is_clean else 0,
    )


def _variety(numbers: np.ndarray) -> float:
    distinct = len(np.unique(numbers[:: len(numbers) // 2000 + 1]))
    return min(distinct / _USUAL_BINS, 1) if distinct > 2 else 0


def _add_classes(summary: Summary, dataset: Dataset, labels: Labels, keys: np.ndarray) -> None:
    frame, notes = dataset.train, summary.notes
    classes = labels.classes(frame)
    summary.classes = class_counts(classes, labels.normal)
    labelled = classes.codes >= 0
    names = class_counts(labels.names(frame)[labelled & (classes != labels.normal)])
    summary.attacks = [name for name in summary.classes | names if name != labels.normal]
    if not labelled.all():
        why = "no label, or one that is left out" if labels.left_out else "no label"
        notes.append(f"Neither trained on nor scored: {counted((~labelled).sum(), 'record')} with {why}.")
    if not labelled.any():
        return
    records, distinct_keys = pd.factorize(keys[labelled])
    pairs, copies = np.unique(records * len(classes.categories) + classes.codes[labelled], return_counts=True)
    record, code = np.divmod(pairs, len(classes.categories))
    distinct = dict(zip(classes.categories, np.bincount(code).tolist(), strict=True))
    summary.distinct = {name: distinct[name] for name in summary.classes}
    commonest = np.zeros(len(distinct_keys), dtype=np.int64)
    np.maximum.at(commonest, record, copies)
    summary.best_accuracy = float(commonest.sum() / len(records))

    if len(distinct_keys) < 0.99 * len(records):
        notes.append(f"Only {len(distinct_keys):,} of the {len(records):,} records are distinct.")
    if summary.best_accuracy < 0.999:
        notes.append(
            f"Equal records carry different labels, so no model can pass {percent(summary.best_accuracy)} accuracy."
        )
    small = [name for name, count in summary.distinct.items() if count < SMALLEST_SHARED_CLASS]
    if small and not summary.why_untrainable("multiclass"):
        notes.append(f"Too few distinct records to hold any out, so used for training only: {quoted(small)}.")
    if official := official_test(frame, labels):
        notes.append(f"The training file is an official test file ({official.title}), so its scores are not official.")
    notes += strong_features(
        frame, [name for name in summary.features if name not in dataset.choices.overruled], labels
    )


def _add_test(summary: Summary, dataset: Dataset, labels: Labels, keys: np.ndarray) -> None:
    assert dataset.test is not None
    classes = labels.classes(dataset.test)
    summary.test_classes = class_counts(classes, labels.normal)
    summary.test_also_in_training = overlap(dataset, keys)
    if official := official_test(dataset.test, labels):
        summary.official_test = official.title
    if unlabelled := int(classes.isna().sum()):
        summary.notes.append(
            f"Not scored: {counted(unlabelled, 'test record')} with no label, or one that is left out."
        )
    if summary.test_also_in_training:
        summary.notes.append(f"Training also has {counted(summary.test_also_in_training, 'record')} of the test file.")
    if only_alarm_is_comparable(summary.classes, summary.test_classes, labels.normal):
        summary.notes.append(
            "Only one of the training and test files names classes of attack, so the test scores the alarm alone."
        )
        return
    names = class_counts(labels.names(dataset.test)[(classes != labels.normal) & classes.notna()])
    trained = set(class_counts(labels.names(dataset.train)))
    summary.test_only_names = {name: count for name, count in names.items() if name not in trained}
    if unseen := [name for name in summary.test_classes if name not in summary.classes]:
        summary.notes.append(
            f"Only in the test file: {quoted(unseen)}. They are scored, though only an alarm can catch them."
        )


def _notes_on_columns(summary: Summary, frame: Frame) -> list[str]:
    kept = [column for column in summary.columns if column.name in summary.features]
    with_gaps = [column.name for column in kept if column.gaps and column.kind == "number"]
    with_infinities = [column.name for column in kept if column.infinities]
    at_the_limit = [column.name for column in kept if column.inputs == MAX_CATEGORIES]
    with_many_values = [name for name in at_the_limit if frame[name].nunique() > MAX_CATEGORIES]
    numbers = (column.name for column in kept if holds_numbers(frame, column.name))
    time_shares = {name: share_of_epoch_times(frame[name].to_numpy()) for name in numbers}
    notes = []
    if with_times := [name for name, share in time_shares.items() if share]:
        notes.append(
            f"Up to {percent(max(time_shares.values()))} of the values in {quoted(with_times)} look like times since "
            "1970. A model can learn from them when each attack was staged, so leave such a column out."
        )
    if with_gaps:
        notes.append(f"Missing values are filled with the training median and flagged in {quoted(with_gaps)}.")
    if with_infinities:
        notes.append(f"Infinities count as the most extreme finite training value in {quoted(with_infinities)}.")
    if with_many_values:
        notes.append(
            f"Only the {MAX_CATEGORIES} commonest values get an input of their own in {quoted(with_many_values)}."
        )
    return notes
