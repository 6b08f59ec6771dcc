"""A split with a few answered records of new traffic mixed in. None of them, and no copy of one, is ever scored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from idsenv.data.dataset import Dataset, check_kinds
from idsenv.data.extend import check_same_columns, check_same_timeouts, joined_records, without_copies
from idsenv.data.frames import Frame, in_memory, view
from idsenv.data.identity import Kind, record_keys
from idsenv.data.labels import ANY_ATTACK, MAX_CLASSES, Labels, label_key
from idsenv.data.protocol import Protocol
from idsenv.data.reading.names import quoted
from idsenv.data.split import Records, Split
from idsenv.errors import UserError

Answers = Mapping[int, str]  # a class for each row, counted from 0. An empty answer is a skip

MOST_ANSWERS = 5000
_OLD_PER_CLASS = 8000
_ANSWERS_PER_OLD_RECORD = 0.5  # so they are a third of the mix
_LONGEST_CLASS = 100


def features_of(traffic: Dataset, features: dict[str, Kind]) -> Frame:
    """New traffic's columns, under the names that the model knows."""
    frame = view(traffic.train, names=check_same_columns(list(features), list(traffic.train)))
    check_kinds(frame, features, "The new traffic")
    return frame


def as_classes(answers: Answers, rows: int, labels: Labels, classes: Sequence[str]) -> dict[int, str]:
    """Each answer as the model spells it. A name that it does not know is a new class."""
    known, rule = {label_key(name): name for name in classes}, labels.model_copy(update={"left_out": []})
    checked = {}
    for row, text in answers.items():
        if not 0 <= row < rows:
            raise UserError(f"There is an answer for row {row + 1:,}, but the file has rows 1 to {rows:,}.")
        text = " ".join(text.split())
        name = known.get(label_key(text)) or (rule.class_of(text) if text else None) or ""
        if label_key(name) not in known and (label_key(name) in ANY_ATTACK or len(name) > _LONGEST_CLASS):
            raise UserError(
                f"The answer '{text[:40]}' for row {row + 1:,} does not name a class. Give one of "
                f"{quoted(classes, 30)}, or a short name for a new one."
            )
        checked[int(row)] = name and known.setdefault(label_key(name), name)
    if len(checked) > MOST_ANSWERS or len(known) > MAX_CLASSES:
        raise UserError(f"A review may have {MOST_ANSWERS:,} answers, and a model {MAX_CLASSES} classes.")
    return checked


def with_answers(
    split: Split, answered: Iterable[tuple[Dataset, Answers]], features: dict[str, Kind], is_brief: bool = True
) -> Split:
    """`is_brief` keeps only some of a large class's old records, since a review trains for a short time."""
    new: Records | None = None
    for traffic, answers in answered:
        check_same_timeouts(split.dataset.origin.meter, traffic.origin.meter)
        rows = np.array([row for row, name in answers.items() if name], dtype=int)
        names = pd.Categorical([answers[row] for row in rows], pd.Index(sorted(set(answers.values())), dtype="str"))
        frame = in_memory(view(features_of(traffic, features), rows))
        records = Records(frame, np.arange(len(rows)), names, names, tuple(traffic.origin.parts), rows)
        new = joined_records(new, records, features) if new else records
    if not new:
        return split
    old = without_copies(split.train, [new], features)  # an answer overrules the old label
    if is_brief:
        order = np.random.default_rng(0).permutation(len(old))
        place_in_class = pd.Series(order).groupby(old.classes.codes[order]).cumcount().to_numpy()
        old = old.where(np.sort(order[place_in_class < _OLD_PER_CLASS]))
    classes = list(dict.fromkeys([*split.classes, *new.classes]))
    validation, test = (without_copies(part, [new], features) for part in (split.validation, split.test))
    if not len(validation) or not len(test):
        raise UserError("Every held-out record has been answered, so nothing would be left to score.")
    text = f"after {len(new):,} labels of new traffic, none of them scored; otherwise {split.protocol.text}"
    return replace(
        split,
        train=joined_records(old, new, features, max(1, round(len(old) * _ANSWERS_PER_OLD_RECORD / len(new)))),
        validation=validation,
        test=test,
        added_test=split.added_test and without_copies(split.added_test, [new], features),
        features=features,
        classes=classes,
        labels=split.labels.model_copy(
            update={"spellings": {label_key(n): n for n in classes} | split.labels.spellings}
        ),
        protocol=Protocol(name="reviewed", text=text),
        hidden_attacks=frozenset(),
        answered=tuple(record_keys(new.frame, features, new.rows).tolist()),
    )
