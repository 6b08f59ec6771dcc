"""Training, validation and test records, held out so that none is a copy of a training record."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar, cast

import numpy as np
import pandas as pd

from idsenv.config import RunConfig, check_is_detection
from idsenv.data.dataset import Dataset
from idsenv.data.encoder import Encoder
from idsenv.data.frames import Frame, LazyFrame, in_memory_if_small, values_at, view
from idsenv.data.hiding import check_hidden
from idsenv.data.identity import Kind, record_keys
from idsenv.data.labels import Labels, class_counts, label_key, only_alarm_is_comparable
from idsenv.data.protocol import Protocol, describe_protocol, method_of, timestamp_of
from idsenv.data.reading.table import Part
from idsenv.data.sampling import (
    SMALLEST_SHARED_CLASS,
    common_records,
    hold_out,
    hold_out_fold,
    hold_out_latest,
    subsample,
)
from idsenv.data.selection import top_features
from idsenv.data.times import seconds_of
from idsenv.errors import UserError
from idsenv.memory import give_back_memory
from idsenv.settings import SPLIT_KEYS

T = TypeVar("T")

VALIDATION_SHARE = 0.1
MAX_VALIDATION = 20_000  # it is scored after every episode, and more would only slow the run


@dataclass(frozen=True)
class Records:
    """Some rows of a table, by number, with their classes and their labels' own names."""

    frame: Frame
    rows: np.ndarray
    classes: pd.Categorical
    names: pd.Categorical
    files: tuple[Part, ...]
    file_rows: np.ndarray | None = None  # where each row of the frame is in the files, if the frame is not just those

    def __len__(self) -> int:
        return len(self.rows)

    def codes(self, classes: list[str]) -> np.ndarray:
        return np.asarray(pd.Index(classes).get_indexer(self.classes.categories))[self.classes.codes]

    def where(self, keep: np.ndarray) -> "Records":
        return replace(self, rows=self.rows[keep], classes=self.classes[keep], names=self.names[keep])

    def alone(self, columns: Sequence[str] | None = None) -> "Records":
        """The same records with a table of their own, which is in memory if it is small."""
        frame = in_memory_if_small(view(self.frame, self.rows, columns))
        return replace(self, frame=frame, rows=np.arange(len(self)), file_rows=self.rows_in_files())

    def rows_in_files(self) -> np.ndarray:
        """Each record's position, from 0, in the files taken one after another."""
        return self.rows if self.file_rows is None else self.file_rows[self.rows]

    def places(self) -> pd.DataFrame:
        """Where the user finds each record: its file, and its number there, from 1."""
        starts, rows = np.cumsum([0, *(file.rows for file in self.files)]), self.rows_in_files()
        which = np.searchsorted(starts, rows, side="right") - 1
        names = [self.files[index].name for index in which]
        if any(file.sampled_from for file in self.files):  # a sample does not keep its records' numbers
            return pd.DataFrame({"file": names})
        return pd.DataFrame({"file": names, "record number": rows - starts[which] + 1})


@dataclass(frozen=True)
class Split:
    """A dataset's training, validation and test records. Make one with `make_split`."""

    train: Records
    validation: Records
    test: Records
    features: dict[str, Kind]
    labels: Labels
    classes: list[str]  # the agent's actions: the classes of the training records, normal first
    protocol: Protocol
    dataset: Dataset
    config: RunConfig  # the one that it was made with
    hidden_attacks: frozenset[str] = frozenset()  # the attack names kept out of training on purpose
    added_test: Records | None = None  # held out of the traffic that a continued run was given
    notes: tuple[str, ...] = ()
    answered: tuple[int, ...] = ()  # the keys of the records that a review has labelled
    _made: dict[str, tuple[object, Any]] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __repr__(self) -> str:
        sizes = f"{len(self.train):,} training, {len(self.validation):,} validation and {len(self.test):,} test records"
        return f"<Split: {sizes}; {self.protocol.text}>"

    def arrays(
        self, part: Literal["train", "validation", "test"] = "train", config: RunConfig | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """One part as the agent sees it, for a model of your own.

        Args:
            part: which records.
            config: gives the encoder's settings, such as `scaling`. The default is the split's own.
                The encoder is fitted on training records alone.

        Returns:
            The inputs, with a row for each record, and each record's class as an index into `classes`.
            A class that only the test has is -1.

        Examples:
            >>> from idsenv import demo_dataset, make_split
            >>> inputs, classes = make_split(demo_dataset()).arrays("validation")
            >>> len(inputs), len(classes)
            (2000, 2000)
        """
        if part not in ("train", "validation", "test"):
            raise UserError(f"The part must be train, validation or test, not {part!r}.")
        records: Records = getattr(self, part)
        inputs = self.encoder(config or self.config).transform(records.frame, records.rows)
        return inputs, records.codes(self.classes)

    def checked(self, config: RunConfig) -> RunConfig:
        """The configuration with this split's seed. One that asks for other records than these is refused."""
        made_with = config.changed({key: getattr(self.config, key) for key in SPLIT_KEYS})
        check_is_detection(config)
        differs = {
            "task": config.task != made_with.task,
            "test_on": config.test_on != made_with.test_on,
            "folds": config.test_on == "k-fold" and config.folds != made_with.folds,
            "hide": set(map(label_key, config.hidden_attacks)) != set(map(label_key, made_with.hidden_attacks)),
        }
        for key, is_different in differs.items():
            if is_different:
                raise UserError(
                    f"The split was made with {key}={getattr(self.config, key)!r}, but the configuration has "
                    f"{key}={getattr(config, key)!r}. Make the split with make_split(dataset, config)."
                )
        return made_with

    def with_classes_first(self, first: Sequence[str]) -> "Split":
        """A model that goes on learning keeps its outputs in their order."""
        return replace(self, classes=list(dict.fromkeys([*first, *self.classes]))) if first else self

    def once(self, name: str, given: object, make: Callable[[], T]) -> T:
        """Keep the latest result under each name, since a study trains many agents on one split."""
        if name not in self._made or self._made[name][0] != given:
            self._made.pop(name, None)
            self._made[name] = given, make()
        return cast(T, self._made[name][1])

    def encoder(self, config: RunConfig) -> Encoder:
        def fit() -> Encoder:
            frame, rows = self.train.frame, self.train.rows
            features = top_features(frame, rows, self.train.classes.codes, self.features, config.top_features)
            return Encoder.fit(frame, rows, features, config.scaling, config.bins)

        return self.once("encoder", (config.scaling, config.bins, config.top_features), fit)


def why_untrainable(counts: dict[str, int], labels: Labels | None, n_features: int, task: str) -> str | None:
    if labels is None:
        return "No label column is chosen, so there is nothing to learn from. A trained model can still score it."
    if len(counts) < 2:
        what = f"only one class ({next(iter(counts))})" if counts else "no labelled records"
        return f"The training data has {what}. Training needs at least two classes to tell apart."
    if not n_features:
        return "Every column is left out, so the agent would have no features to see."
    if task == "binary" and labels.normal not in counts:
        return "The data has no normal class, so there is no alarm to raise. Use multiclass, or name the normal class."
    return None


def make_split(dataset: Dataset, config: RunConfig | None = None) -> Split:
    """Hold out validation and test records, so that none of them has a copy in training.

    Args:
        dataset: its own choices give the method and the test share.
        config: gives `task`, `test_on`, `hide` and `split_seed`.

    Returns:
        The split, to train with the same configuration.

    Examples:
        >>> from idsenv import demo_dataset
        >>> make_split(demo_dataset()).classes
        ['Normal', 'Flood', 'Port scan', 'Password guess', 'Data theft']
    """
    config = config or RunConfig()
    labels, features = dataset.choices.labels, dataset.features
    counts = class_counts(labels.classes(dataset.train)) if labels else {}
    if problem := why_untrainable(counts, labels, len(features), config.task):
        raise UserError(problem)
    assert labels is not None
    train, validation, test = cut(dataset, labels, features, config)
    give_back_memory()
    hidden = _names_to_hide(config.hidden_attacks, train, test, labels)
    if hidden:
        train, validation = (part.where(~part.names.isin(hidden)) for part in (train, validation))
    if not len(validation) or not len(test):
        raise UserError(
            "There are too few distinct records to hold any out for validation and test: "
            f"some class needs at least {SMALLEST_SHARED_CLASS + 1}."
        )
    trained = class_counts(train.classes, labels.normal)
    if problem := why_untrainable(trained, labels, len(features), config.task):
        raise UserError(problem)
    if config.task == "binary":
        attacks = [name for name in counts if name != labels.normal]
        labels = labels.for_alarms(attacks[0] if len(attacks) == 1 else "Attack")
        train, validation, test = (
            replace(part, classes=_as_alarms(part.classes, labels)) for part in (train, validation, test)
        )
    classes = list(class_counts(train.classes, labels.normal))
    protocol = describe_protocol(dataset, config)
    if only_alarm_is_comparable(classes, class_counts(test.classes), labels.normal):
        protocol.text += ", scored as alarm or no alarm"
    return Split(train, validation, test, features, labels, classes, protocol, dataset, config, hidden)


def cut(
    dataset: Dataset, labels: Labels, features: dict[str, Kind], config: RunConfig
) -> tuple[Records, Records, Records]:
    """Training, validation and test records."""
    choices, method = dataset.choices, method_of(dataset, config.test_on)
    rng = np.random.default_rng(config.split_seed)

    def loaded(records: Records) -> Records:
        """Of a table on disk, only the rows and columns that are used."""
        return records.alone([*features, labels.column]) if isinstance(records.frame, LazyFrame) else records

    whole = _all_records(dataset.train, labels, dataset.origin.parts)
    is_test = dataset.is_in_test_part() if method == "by-file" else np.zeros(len(whole), dtype=bool)
    usable = np.flatnonzero((whole.classes.codes >= 0) & ~is_test)
    pool = loaded(whole.where(subsample(usable, whole.classes.codes, choices.sample)))

    rows, classes = np.arange(len(pool)), pool.classes.codes
    keys = (
        rows
        if choices.split == "repeats" and method not in ("k-fold", "time")
        else record_keys(pool.frame, features, pool.rows)
    )
    # A held-out record loses all its copies. If it was much of the normal traffic, the model would not know that.
    common = keys[:0]
    if not dataset.origin.may_hold_out_common_flows:
        common = common_records(keys[np.asarray(pool.classes == labels.normal)])
    if method == "random":
        rows, test_rows = hold_out(rows, keys, classes, choices.test_share, rng, common)
        test = pool.where(test_rows)
    elif method == "k-fold":
        rows, test_rows = hold_out_fold(rows, keys, classes, config.folds, config.split_seed)
        test = pool.where(test_rows)
    elif method == "time":
        name = timestamp_of(dataset)
        times = seconds_of(name, values_at(dataset.train, name, pool.rows_in_files()))
        if len(np.unique(times[~np.isnan(times)])) < 2:
            raise UserError(f"Column '{name}' does not hold two different times, so the data cannot be split by it.")
        rows, test_rows = hold_out_latest(rows, keys, times, choices.test_share)
        if not len(test := pool.where(test_rows)):
            raise UserError(
                f"Every late record by '{name}' repeats an earlier one, so a split by time has none to test."
            )
    elif method == "supplied" and dataset.test is not None:
        test = _all_records(dataset.test, labels, dataset.origin.test_parts)
    else:
        test = whole.where(is_test)
    share = min(VALIDATION_SHARE, MAX_VALIDATION / max(1, len(pd.unique(keys[rows]))))
    rows, validation_rows = hold_out(rows, keys, classes, share, rng, common)
    return pool.where(rows), loaded(pool.where(validation_rows)), loaded(test.where(test.classes.codes >= 0))


def _all_records(frame: Frame, labels: Labels, files: list[Part]) -> Records:
    return Records(frame, np.arange(len(frame)), labels.classes(frame), labels.names(frame), tuple(files))


def _as_alarms(classes: pd.Categorical, labels: Labels) -> pd.Categorical:
    names = [name if name == labels.normal else labels.attack for name in classes.categories]
    codes, distinct = pd.factorize(np.array(names, dtype=object), sort=True)
    return pd.Categorical.from_codes(codes[classes.codes], pd.Index(distinct, dtype="str"))


def _names_to_hide(wanted: list[str], train: Records, test: Records, labels: Labels) -> frozenset[str]:
    """A hidden class takes all its names with it, those that only the test has included."""
    if not wanted:
        return frozenset()
    trained, tested = (
        pd.DataFrame({"class": part.classes, "name": part.names})[part.classes != labels.normal]
        .drop_duplicates()
        .to_numpy()
        for part in (train, test)
    )
    check_hidden(wanted, trained.T.ravel())
    keys = set(map(label_key, wanted))
    return frozenset(
        name for attack_class, name in [*trained, *tested] if keys & {label_key(attack_class), label_key(name)}
    )
