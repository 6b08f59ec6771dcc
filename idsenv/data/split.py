"""Training, validation and test records, held out so that none is a copy of a training record."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, cast

import numpy as np
import pandas as pd

from idsenv.config import ENCODER_KEYS, SPLIT_KEYS, RunConfig, check_is_detection
from idsenv.data.bins import TreeEdges, quantile_edges
from idsenv.data.cutting import Cut, cut
from idsenv.data.dataset import Dataset
from idsenv.data.encoder import Encoder
from idsenv.data.hiding import check_hidden
from idsenv.data.identity import Kind, record_keys
from idsenv.data.labels import Labels, class_counts, label_key, only_alarm_is_comparable
from idsenv.data.protocol import Protocol, describe_protocol
from idsenv.data.reading.names import quoted
from idsenv.data.records import Records
from idsenv.data.sampling import SMALLEST_SHARED_CLASS
from idsenv.data.selection import left_out, top_features
from idsenv.errors import UserError
from idsenv.memory import give_back_memory


class SplitFacts(NamedTuple):
    """What a run keeps of its split."""

    protocol: Protocol
    classes: list[str]
    records: dict[str, int]  # in each part
    training_rows: int  # with the repeats of new traffic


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

    @property
    def facts(self) -> SplitFacts:
        trained = len(pd.unique(self.train.rows))
        records = {"train": trained, "validation": len(self.validation), "test": len(self.test)}
        return SplitFacts(self.protocol, self.classes, records, len(self.train))

    def check_is_held_out_from(self, trained_with: RunConfig) -> None:
        if self.checked(trained_with).split_seed != trained_with.split_seed:
            raise UserError("The split has another split_seed than the model, so its held-out records were trained on.")

    def checked(self, config: RunConfig) -> RunConfig:
        """The configuration with this split's seed. One that asks for other records than these is refused."""
        made_with = config.changed({key: getattr(self.config, key) for key in SPLIT_KEYS})
        check_is_detection(config)
        differs = {key: getattr(config, key) != getattr(made_with, key) for key in SPLIT_KEYS if config.applies(key)}
        differs["split_seed"] = False
        differs["hide"] = set(map(label_key, config.hidden_attacks)) != set(map(label_key, made_with.hidden_attacks))
        for key, is_different in differs.items():
            if is_different:
                raise UserError(
                    f"The split was made with {key}={getattr(self.config, key)!r}, but the configuration has "
                    f"{key}={getattr(config, key)!r}. Make the split with make_split(dataset, config)."
                )
        return made_with

    def with_classes_first(self, first: Sequence[str]) -> Split:
        """A model that goes on learning keeps its outputs in their order."""
        return replace(self, classes=list(dict.fromkeys([*first, *self.classes]))) if first else self

    def once[T](self, name: str, given: object, make: Callable[[], T]) -> T:
        """Keep the latest result under each name, since a study trains many agents on one split."""
        if name not in self._made or self._made[name][0] != given:
            self._made.pop(name, None)
            self._made[name] = given, make()
        return cast(T, self._made[name][1])

    def features_for(self, config: RunConfig) -> dict[str, Kind]:
        """All but those in `without`. They are left out only now, so that the split does not change."""
        unwanted = left_out(config, self.dataset.features) if config.without else []
        return {name: kind for name, kind in self.features.items() if name not in unwanted}

    def encoder(self, config: RunConfig) -> Encoder:
        def fit() -> Encoder:
            frame, rows = self.train.frame, self.train.rows
            features = top_features(
                frame, rows, self.train.classes.codes, self.features_for(config), config.top_features
            )
            is_by_tree = config.bins and config.bin_edges == "tree"
            choose_edges = TreeEdges(self.train.classes.codes) if is_by_tree else quantile_edges
            return Encoder.fit(frame, rows, features, config.scaling, config.bins, choose_edges)

        return self.once("encoder", [getattr(config, key) for key in ENCODER_KEYS], fit)

    def described_for(self, encoder: Encoder) -> tuple[Protocol, list[str]]:
        """The protocol and notes. Held-out records differ from training's, but perhaps not in the features kept."""
        if len(encoder.features) == len(self.features):
            return self.protocol, list(self.notes)
        trained, validated, tested = (
            pd.Series(record_keys(part.frame, encoder.features, part.rows))
            for part in (self.train, self.validation, self.test)
        )
        in_validation, in_test = validated.isin(trained).sum(), tested.isin(trained).sum()
        if not in_validation and not in_test:
            return self.protocol, list(self.notes)
        note = (
            f"On the {len(encoder.features)} features that are kept, {in_validation:,} of {len(validated):,} "
            f"validation records and {in_test:,} of {len(tested):,} test records equal a training record. "
            "The model can get those right by remembering."
        )
        text = f"{self.protocol.text}; on the features that are kept, some held-out records equal a training record"
        return self.protocol.model_copy(update={"text": text}), [*self.notes, note]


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
    left_out(config, features)  # which refuses a wrong name
    parts = cut(dataset, labels, features, config)
    train, validation, test, untested = parts
    protocol = describe_protocol(dataset, config)
    notes = _notes_on_the_test(parts, protocol, labels.normal)
    give_back_memory()
    hidden = _names_to_hide(config.hidden_attacks, train, test, labels)
    if hidden:
        train, validation = (part.where(~part.names.isin(hidden)) for part in (train, validation))
    if not len(validation) or not len(test):
        raise UserError(
            "There are too few distinct records to hold any out for validation and test: "
            f"some class needs at least {SMALLEST_SHARED_CLASS + 1}, besides very common ones, which stay in training."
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
    if len(untested):
        protocol.text += f"; {len(untested):,} rows of very common records stay in training, untested"
    if only_alarm_is_comparable(classes, class_counts(test.classes), labels.normal):
        protocol.text += ", scored as alarm or no alarm"
    return Split(train, validation, test, features, labels, classes, protocol, dataset, config, hidden, notes=notes)


def _notes_on_the_test(parts: Cut, protocol: Protocol, normal: str | None) -> tuple[str, ...]:
    """What a test that was held out of the data cannot show."""
    if protocol.name in ("official", "supplied"):
        return ()
    trained, tested = class_counts(parts.train.classes, normal), class_counts(parts.test.classes, normal)
    notes = []
    if common := class_counts(parts.untested.classes, normal):
        by_class = ", ".join(f"{count:,} of {name}" for name, count in common.items())
        notes.append(
            f"Very common records stay in training, so their {len(parts.untested):,} rows could not be tested "
            f"({by_class}). The scores are of the other records."
        )
    if missing := [name for name in trained if name not in tested]:
        notes.append(f"The test has no record of {quoted(missing, 20)}, so the scores say nothing about that traffic.")
    if normal in tested and normal not in trained:
        notes.append(
            "Training has no normal record, since all of them are in the test. So the model raises an alarm on "
            "everything. Choose another way to hold out test records."
        )
    elif unlearned := [name for name in tested if name not in trained]:
        notes.append(f"Training has no record of {quoted(unlearned, 20)}, so only an alarm can catch that traffic.")
    return tuple(notes)


def _as_alarms(classes: pd.Categorical, labels: Labels) -> pd.Categorical:
    names = [name if name == labels.normal else labels.attack for name in classes.categories]
    codes, distinct = pd.factorize(np.array(names, dtype=object), sort=True)
    return pd.Categorical.from_codes(codes[classes.codes], pd.Index(distinct, dtype="str"))


def _names_to_hide(wanted: list[str], train: Records, test: Records, labels: Labels) -> frozenset[str]:
    """A hidden class takes all its names with it, those that only the test has included."""
    if not wanted:
        return frozenset()
    trained, tested = _attacks_in(train, labels), _attacks_in(test, labels)
    check_hidden(wanted, [*trained["class"], *trained["name"]])
    keys = set(map(label_key, wanted))
    attacks = pd.concat([trained, tested]).to_numpy()
    return frozenset(name for attack_class, name in attacks if keys & {label_key(attack_class), label_key(name)})


def _attacks_in(records: Records, labels: Labels) -> pd.DataFrame:
    """Each attack's class and name, once."""
    table = pd.DataFrame({"class": records.classes, "name": records.names})
    return table[records.classes != labels.normal].drop_duplicates()
