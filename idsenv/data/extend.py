"""A split with newly labelled traffic mixed in, for an agent that keeps learning."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from idsenv.config import RunConfig
from idsenv.data.attacker import columns_of_interest
from idsenv.data.cutting import cut
from idsenv.data.dataset import Dataset, check_has_features, check_kinds, check_labels
from idsenv.data.frames import in_memory_if_small, stacked, view
from idsenv.data.identity import Kind, record_keys
from idsenv.data.labels import ANY_ATTACK, Labels, class_counts, label_key
from idsenv.data.reading.meter import Meter
from idsenv.data.reading.names import check_same_meter, match_names, quoted
from idsenv.data.records import Records
from idsenv.data.split import Split
from idsenv.errors import UserError

_LEAST_NEW_SHARE = 1 / 3  # of the old records; fewer new ones are repeated up to it, or they would hardly be seen


def check_same_columns(features: Sequence[str], columns: Sequence[str]) -> dict[str, str]:
    check_same_meter(features, columns, "The new traffic")
    check_has_features(columns, features, "The new traffic")
    return match_names(features, columns)


def check_same_timeouts(old: Meter | None, new: Meter | None) -> None:
    if old and new and old != new:
        raise UserError(f"The model learned from {old}, but the new traffic has {new}. Add it with the same timeouts.")


def why_labels_are_too_vague(new_classes: Iterable[str], known: Sequence[str]) -> str | None:
    vague = [name for name in new_classes if label_key(name) in ANY_ATTACK and name not in known]
    if not vague:
        return None
    return (
        f"The new traffic's label '{vague[0]}' does not say which attack a record is, and this model names "
        f"classes ({quoted(known)}). Label the records with their class, or continue a binary model."
    )


def extend_split(old: Split, new: Dataset, config: RunConfig) -> Split:
    """The old test records stay as they were; the new traffic's own are kept apart, as `added_test`."""
    needed, present = old.features_for(config), match_names(old.features, list(new.train))
    old = replace(old, features={name: kind for name, kind in old.features.items() if name in needed | present})
    own_labels, found = new.choices.labels, check_same_columns(list(old.features), list(new.train))
    check_same_timeouts(old.dataset.origin.meter, new.origin.meter)
    if own_labels is None:
        raise UserError("The new traffic has no label column, so there is nothing to learn from it.")
    labels, renamed = _joint_labels(old, new, own_labels)
    if config.test_on in ("k-fold", "time"):
        config = config.changed({"test_on": "random"})
    parts = cut(new, own_labels, {found[name]: kind for name, kind in old.features.items()}, config)
    train = _as_model_knows_it(parts.train, found, renamed, old.features)
    validation = _as_model_knows_it(parts.validation, found, renamed, old.features)
    test = _as_model_knows_it(parts.test, found, renamed, old.features)
    untested = parts.untested

    # Nothing that either side holds out may be trained on through the other.
    held = [old.validation, old.test]
    if old.added_test:
        held.append(old.added_test)
    train = without_copies(train, held, old.features)
    validation, test = (without_copies(part, [old.train, *held], old.features) for part in (validation, test))
    if not len(train):
        raise UserError("Every labelled record of the new traffic is one that the model is validated or tested on.")
    copies = max(1, round(len(old.train) * _LEAST_NEW_SHARE / len(train)))
    classes = list(dict.fromkeys([*old.classes, *class_counts(train.classes)]))
    attacks = [name for name in own_labels.classes(new.train).categories if renamed[name] != labels.normal]
    notes = list(old.notes)
    if len(untested):
        notes.append(
            f"{len(untested):,} rows of the new traffic are copies of a few very common records. The model must "
            "learn those, so none of them was held out for testing."
        )
    if labels.normal and labels.normal not in renamed.values() and len(attacks) > 1:
        notes.append(
            f"The new traffic has no normal class, so all of it was learned as attacks: {quoted(attacks)}. If one of "
            "those is normal traffic, name it as the normal class and continue the parent again."
        )
    if not len(test):
        notes.append("The new traffic has too few distinct new records to hold any out, so it has no before and after.")
    notes.append(
        "A test attack counts as never seen if no training label names it. The new traffic may hold the same attack "
        "under another name."
    )
    columns = [*old.features, *columns_of_interest(old)]
    return replace(
        old,
        train=joined_records(old.train, train, columns, copies),
        validation=joined_records(old.validation, validation.where(validation.classes.isin(classes)), columns),
        added_test=joined_records(old.added_test, test, old.features) if old.added_test else test,
        hidden_attacks=frozenset(),  # the new traffic may hold them, under any name
        notes=tuple(dict.fromkeys(notes)),
        labels=labels,
        classes=classes,
    )


def _joint_labels(old: Split, new: Dataset, new_labels: Labels) -> tuple[Labels, dict[str, str]]:
    """The model's label rule widened to the new spellings, and each new class under the model's name for it."""
    frames = [frame for frame in (new.train, new.test) if frame is not None]
    names = {name for frame in frames for name in new_labels.classes(frame).categories}
    rule = old.labels.model_copy(update={"left_out": []})
    renamed = {
        name: str(rule.normal if name == new_labels.normal and rule.normal else rule.class_of(name)) for name in names
    }
    check_labels(rule, sorted(set(renamed.values()) - set(old.classes)), "The new traffic")
    if problem := why_labels_are_too_vague(renamed.values(), old.classes):
        raise UserError(problem)
    spellings = {
        key: renamed[own_class] for key in new_labels.spellings if (own_class := new_labels.class_of(key)) in renamed
    }
    learned = {label_key(name) for name in [*renamed, *renamed.values()]}
    left_out = [name for name in old.labels.left_out if label_key(name) not in learned]
    return old.labels.model_copy(update={"spellings": spellings | old.labels.spellings, "left_out": left_out}), renamed


def _as_model_knows_it(
    part: Records, found: dict[str, str], renamed: dict[str, str], features: dict[str, Kind]
) -> Records:
    frame = in_memory_if_small(view(part.frame, names=found))
    check_kinds(frame, features, "The new traffic")
    return replace(part, frame=frame, classes=pd.Categorical(pd.Series(part.classes, dtype="str").map(renamed)))


def without_copies(records: Records, others: Sequence[Records], features: dict[str, Kind]) -> Records:
    taken = np.concatenate([record_keys(other.frame, features, other.rows) for other in others])
    return records.where(~pd.Series(record_keys(records.frame, features, records.rows)).isin(taken).to_numpy())


def joined_records(old: Records, new: Records, columns: Iterable[str], copies: int = 1) -> Records:
    """A column that one of the two lacks is missing in its records."""
    wanted = list(columns)
    parts = [view(part.frame, part.rows, [name for name in wanted if name in part.frame]) for part in (old, new)]
    frame = in_memory_if_small(stacked(parts))
    rows = np.concatenate([np.arange(len(old)), len(old) + np.tile(np.arange(len(new)), copies)])
    classes = _one_after_another(old.classes, new.classes)[rows]
    names = _one_after_another(old.names, new.names)[rows]
    first_new = sum(file.rows for file in old.files)
    file_rows = np.concatenate([old.rows_in_files(), first_new + new.rows_in_files()])
    return Records(frame, rows, classes, names, old.files + new.files, file_rows)


def _one_after_another(first: pd.Categorical, second: pd.Categorical) -> pd.Categorical:
    return union_categoricals([part.set_categories(part.categories.astype("str")) for part in (first, second)])
