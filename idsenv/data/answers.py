"""What an answer may be, and a split with answered records mixed in. None of them, or its copies, is ever scored."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from idsenv.data.attacker import columns_of_interest
from idsenv.data.dataset import Dataset, check_kinds
from idsenv.data.extend import check_same_columns, check_same_timeouts, joined_records, without_copies
from idsenv.data.frames import Frame, in_memory, view
from idsenv.data.identity import Kind, record_keys
from idsenv.data.labels import ANY_ATTACK, MAX_CLASSES, NO, NORMAL_WORDS, PLACEHOLDERS, Labels, label_key
from idsenv.data.protocol import Protocol
from idsenv.data.reading.names import quoted
from idsenv.data.records import Records
from idsenv.data.split import Split
from idsenv.errors import UserError

Answers = Mapping[int, str]  # a class for each row, counted from 0. An empty answer is a skip

MOST_ANSWERS = 5000
_OLD_PER_CLASS = 8000
_ANSWERS_PER_OLD_RECORD = 0.5  # so they are a third of the mix
_ANSWERS_PER_SMALL_CLASS = 2
_MOST_SHARE_PER_SMALL_CLASS = 0.25  # of all answers, or one answer could teach nothing
_LONGEST_CLASS = 100
_MOST_LISTED = 8
_NOT_A_CLASS = NORMAL_WORDS | NO | ANY_ATTACK | PLACEHOLDERS  # in a file's labels, these mean something else


class UnknownAnswerError(UserError):
    """An answer names no class of the model. `may_be_new` says whether the user could confirm it as a new one."""

    def __init__(self, message: str, may_be_new: bool = False) -> None:
        super().__init__(message, "Do that with --new-class NAME." if may_be_new else "")
        self.may_be_new = may_be_new


def features_of(traffic: Dataset, features: dict[str, Kind]) -> Frame:
    """New traffic's columns, under the names that the model knows."""
    frame = view(traffic.train, names=check_same_columns(list(features), list(traffic.train)))
    check_kinds(frame, features, "The new traffic")
    return frame


def as_classes(
    answers: Answers, rows: int, labels: Labels, classes: Sequence[str], new_classes: Iterable[str] = ()
) -> dict[int, str]:
    """Each answer as the model spells it. It must be a class, a known attack name, or one of `new_classes`.

    The label rule does not read answers. It takes `ok` for normal, which is the opposite of `ok` beside an attack.
    """
    attack_names = _attack_names(labels)
    confirmed = {label_key(name): name for name in map(_tidied, new_classes) if _may_be_new(name, labels)}
    meanings = confirmed | attack_names | {label_key(name): name for name in classes}
    checked, refused = {}, {}
    for row, text in answers.items():
        if not 0 <= row < rows:
            raise UserError(f"There is an answer for row {row + 1:,}, but the file has rows 1 to {rows:,}.")
        text = _tidied(text)
        if not text:
            checked[int(row)] = ""
        elif label_key(text) in meanings:
            checked[int(row)] = meanings[label_key(text)]
        else:
            refused[row] = text
    if refused:
        raise _refusal(refused, labels, classes)
    if len(checked) > MOST_ANSWERS or len({*classes, *checked.values()} - {""}) > MAX_CLASSES:
        raise UserError(f"A review may have {MOST_ANSWERS:,} answers, and a model {MAX_CLASSES} classes.")
    return checked


def answer_counts(answers: Answers) -> dict[str, int]:
    """How many answers name each class, the most frequent first."""
    return dict(Counter(name for name in answers.values() if name).most_common())


def counts_text(answers: Answers) -> str:
    """Such as "12 of 'Normal', 3 of 'Flood'"."""
    return ", ".join(f"{count:,} of '{name}'" for name, count in answer_counts(answers).items())


def _tidied(text: str) -> str:
    return " ".join(text.split())


def _attack_names(labels: Labels) -> dict[str, str]:
    """The class of each attack that the training data names, such as DoS for `neptune`."""
    classes = {key: labels.class_of(key) for key in labels.spellings if key not in _NOT_A_CLASS}
    return {key: name for key, name in classes.items() if name and name != labels.normal}


def _may_be_new(name: str, labels: Labels) -> bool:
    is_binary = labels.attack is not None
    return not is_binary and 0 < len(name) <= _LONGEST_CLASS and label_key(name) not in _NOT_A_CLASS


def _refusal(refused: Answers, labels: Labels, classes: Sequence[str]) -> UserError:
    cases = [f"'{text[:40]}' for row {row + 1}" for row, text in refused.items()]
    more = f", and {len(cases) - _MOST_LISTED:,} more" if len(cases) > _MOST_LISTED else ""
    message = (
        f"This model has no such class: {', '.join(cases[:_MOST_LISTED])}{more}. Give one of {quoted(classes, 30)}"
    )
    if attacks := sorted(_attack_names(labels).keys() - set(map(label_key, classes))):
        message += f", or a known attack name ({quoted(attacks)})"
    message += ". A record without an answer is skipped."
    if any(_may_be_new(text, labels) for text in refused.values()):
        return UnknownAnswerError(f"{message} A new class must be confirmed as new.", may_be_new=True)
    return UnknownAnswerError(f"{message} A binary model cannot learn a new class." if labels.attack else message)


def with_answers(
    split: Split,
    answered: Iterable[tuple[Dataset, Answers]],
    features: dict[str, Kind],
    is_brief: bool = True,
    repeats_small_classes: bool = True,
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
    copies = max(1, round(len(old) * _ANSWERS_PER_OLD_RECORD / len(new)))
    train = joined_records(old, new, [*features, *columns_of_interest(split)], copies)
    if repeats_small_classes:
        train = train.where(np.concatenate([np.arange(len(train)), _further_copies(old, len(new), copies)]))
    classes = list(dict.fromkeys([*split.classes, *new.classes]))
    validation = without_copies(split.validation, [new], features)
    test = without_copies(split.test, [new], features)
    if not len(validation) or not len(test):
        raise UserError("Every held-out record has been answered, so nothing would be left to score.")
    text = f"after {len(new):,} labels of new traffic, none of them scored; otherwise {split.protocol.text}"
    spellings = {label_key(name): name for name in classes} | split.labels.spellings
    return replace(
        split,
        train=train,
        validation=validation,
        test=test,
        added_test=split.added_test and without_copies(split.added_test, [new], features),
        features=features,
        classes=classes,
        labels=split.labels.model_copy(update={"spellings": spellings}),
        protocol=Protocol(name="reviewed", text=text),
        hidden_attacks=frozenset(),
        answered=tuple(record_keys(new.frame, features, new.rows).tolist()),
    )


def _further_copies(old: Records, answers: int, copies_per_answer: int) -> np.ndarray:
    """The places of old records to repeat, so that a small class weighs as much as two answers.

    Each answer is repeated hundreds of times, and would otherwise overrule a whole rare class that looks like it.
    """
    least_size = copies_per_answer * min(_ANSWERS_PER_SMALL_CLASS, _MOST_SHARE_PER_SMALL_CLASS * answers)
    class_sizes = np.bincount(old.classes.codes)[old.classes.codes]
    copies = np.maximum(1, np.round(least_size / class_sizes)).astype(int)
    return np.repeat(np.arange(len(old)), copies - 1)
