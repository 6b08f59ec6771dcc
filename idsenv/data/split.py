"""Training, validation and test records, held out so that none is a copy of a training record."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from idsenv.config import RunConfig
from idsenv.data.dataset import Dataset
from idsenv.data.identity import Kind, official_test, record_keys
from idsenv.data.labels import Labels, class_counts
from idsenv.errors import UserError

VALIDATION_SHARE = 0.1
MAX_VALIDATION = 20_000  # it is scored after every episode, and more would only slow the run
SMALLEST_SHARED_CLASS = 5
_NAME_IT = "name the normal class (--normal, or Columns on the Data page)"


class Protocol(BaseModel):
    """How the test records were made. It stands beside every test score."""

    name: Literal["official", "supplied", "random", "random-with-repeats", "by-file"]
    text: str


@dataclass(frozen=True)
class Records:
    """Some rows of a table, by number, with their classes."""

    frame: pd.DataFrame
    rows: np.ndarray
    classes: pd.Categorical

    def __len__(self) -> int:
        return len(self.rows)

    def codes(self, classes: list[str]) -> np.ndarray:
        return np.asarray(pd.Index(classes).get_indexer(self.classes.categories))[self.classes.codes]


@dataclass(frozen=True)
class Split:
    train: Records
    validation: Records
    test: Records
    features: dict[str, Kind]
    labels: Labels
    classes: list[str]  # the agent's actions: the classes of the training records, normal first
    protocol: Protocol


def why_untrainable(counts: dict[str, int], labels: Labels | None, n_features: int, task: str) -> str | None:
    if labels is None:
        return "No label column is chosen, so there is nothing to learn from. A trained model can still score it."
    if len(counts) < 2:
        what = f"only one class ({next(iter(counts))})" if counts else "no labelled records"
        return f"The training data has {what}. Training needs at least two classes to tell apart."
    if not n_features:
        return "Every column is left out, so the agent would have no features to see."
    if task == "binary" and labels.normal not in counts:
        return f"The data has no normal class, so there is no alarm to raise. Use multiclass, or {_NAME_IT}."
    return None


def make_split(dataset: Dataset, config: RunConfig | None = None) -> Split:
    """Cut a dataset by its own choices and the configuration's `task`, `test_on` and `split_seed`."""
    config = config or RunConfig()
    frame, choices, labels, features = dataset.train, dataset.choices, dataset.choices.labels, dataset.features
    classes = labels.classes(frame) if labels else pd.Categorical([])
    problem = why_untrainable(class_counts(classes), labels, len(features), config.task)
    if problem or labels is None:
        raise UserError(problem)

    rng = np.random.default_rng(config.split_seed)
    method = _method(dataset, config.test_on)
    keys = np.arange(len(frame)) if choices.split == "repeats" else record_keys(frame, features)
    rows = test_rows = np.flatnonzero(classes.codes >= 0)
    test_frame = frame
    if method == "by-file":
        is_test = dataset.is_in_test_part()
        rows, test_rows = rows[~is_test[rows]], rows[is_test[rows]]
    elif method == "supplied" and dataset.test is not None:
        test_frame, test_rows = dataset.test, np.flatnonzero(labels.classes(dataset.test).codes >= 0)
    rows = subsample(rows, classes.codes, choices.sample)
    if method == "random":
        rows, test_rows = hold_out(rows, keys, classes.codes, choices.test_share, rng)
    share = min(VALIDATION_SHARE, MAX_VALIDATION / max(1, len(pd.unique(keys[rows]))))
    rows, validation_rows = hold_out(rows, keys, classes.codes, share, rng)
    if not len(validation_rows) or not len(test_rows):
        raise UserError(
            "There are too few distinct records to hold any out for validation and test: "
            f"some class needs at least {SMALLEST_SHARED_CLASS + 1}."
        )

    trained = class_counts(classes[rows], labels.normal)
    if problem := why_untrainable(trained, labels, len(features), config.task):
        raise UserError(problem)
    if config.task == "binary":
        attacks = [name for name in trained if name != labels.normal]
        labels = labels.for_alarms(attacks[0] if len(attacks) == 1 else "Attack")
        classes = labels.classes(frame)
    test_classes = classes if test_frame is frame else labels.classes(test_frame)
    train, test = Records(frame, rows, classes[rows]), Records(test_frame, test_rows, test_classes[test_rows])
    return Split(
        train=train,
        validation=Records(frame, validation_rows, classes[validation_rows]),
        test=test,
        features=features,
        labels=labels,
        classes=list(class_counts(train.classes, labels.normal)),
        protocol=describe_protocol(dataset, config.test_on),
    )


def _method(dataset: Dataset, test_on: str = "dataset") -> Literal["supplied", "by-file", "random"]:
    if test_on == "random":
        return "random"
    if dataset.test is not None:
        return "supplied"
    return "by-file" if dataset.choices.split == "by-file" else "random"


def describe_protocol(dataset: Dataset, test_on: str = "dataset") -> Protocol:
    choices, origin, labels = dataset.choices, dataset.origin, dataset.choices.labels
    method = _method(dataset, test_on)
    data = "synthetic data, " if origin.synthetic else ""
    without = f", without {', '.join(labels.left_out)}" if labels and labels.left_out else ""
    if method == "by-file":
        files = ", ".join(part.name for number, part in enumerate(origin.parts) if number in choices.test_parts)
        return Protocol(name="by-file", text=f"{data}held-out files ({files}){without}")
    if method == "random":
        share = f"{data}random split, {choices.test_share:.0%} of"
        if choices.split == "repeats":
            return Protocol(name="random-with-repeats", text=f"{share} rows, copies left in training{without}")
        return Protocol(name="random", text=f"{share} distinct records{without}")
    official = official_test(dataset.test, labels) if labels and not without else None
    text = f"official test file ({official.title})" if official else f"supplied test file ({origin.test_parts[0].name})"
    share_seen = overlap(dataset) / sum(part.rows for part in origin.test_parts)
    seen = f"; {share_seen:.0%} of it also occurs in training" if share_seen >= 0.05 else ""
    return Protocol(name="official" if official else "supplied", text=f"{data}{text}{without}{seen}")


def overlap(dataset: Dataset, train_keys: np.ndarray | None = None) -> int:
    """How many records of the supplied test file also occur in the training file."""
    if train_keys is None:
        train_keys = record_keys(dataset.train, dataset.features)
    return int(pd.Series(record_keys(dataset.test, dataset.features)).isin(train_keys).sum())


def hold_out(
    rows: np.ndarray, keys: np.ndarray, classes: np.ndarray, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that stay and the rows held out: one row for each held-out record, and no copy of it stays."""
    shuffled = rng.permutation(rows)
    records = shuffled[~pd.Series(keys[shuffled]).duplicated().to_numpy()]
    # Copies may disagree on the class, so pin one record of each class, or its last row could leave as a copy.
    pinned = keys[shuffled[~pd.Series(classes[shuffled]).duplicated().to_numpy()]]
    held = [rows[:0]]
    for code in np.unique(classes[records]):
        own = records[classes[records] == code]
        if len(own) >= SMALLEST_SHARED_CLASS:
            free = rng.permutation(own[~np.isin(keys[own], pinned)])  # or much-copied records would come first
            held.append(free[: max(1, round(len(own) * share))])
    held_rows = np.sort(np.concatenate(held))
    return rows[~pd.Series(keys[rows]).isin(keys[held_rows]).to_numpy()], held_rows


def subsample(rows: np.ndarray, classes: np.ndarray, size: int | None) -> np.ndarray:
    """About `size` rows with the classes in proportion, except that a rare class keeps up to 20."""
    if size is None or size >= len(rows):
        return rows
    shuffled = np.random.default_rng(0).permutation(rows)
    by_class = pd.Series(shuffled).groupby(classes[shuffled])
    quota = np.maximum(20, np.round(by_class.transform("size") * size / len(rows)))
    return np.sort(shuffled[by_class.cumcount() < quota])
