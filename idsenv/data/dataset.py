"""A dataset: its tables, and the choices that say what the agent may see of them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from idsenv.data.audit.find_label import find_labels
from idsenv.data.audit.leaks import columns_to_ignore
from idsenv.data.identity import Kind, kind_of
from idsenv.data.labels import MAX_CLASSES, Labels, label_key
from idsenv.data.reading.cells import as_numbers, looks_like_number
from idsenv.data.reading.layouts import UNSW, UNSW_TEST, UNSW_TRAINING_ROWS, layout_of
from idsenv.data.reading.table import File, Part, Table, match_names, quoted, read_table, table_of
from idsenv.data.separate import separate_test_file
from idsenv.errors import UserError

SplitMethod = Literal["distinct", "repeats", "by-file"]
BY_CHOICE = "left out by choice"


class Choices(BaseModel):
    """What was found or chosen about a dataset. A run keeps its own copy."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    labels: Labels | None
    ignored: dict[str, str]
    overruled: dict[str, str] = {}  # columns that the user kept, with why they had been left out
    kinds: dict[str, Kind] = {}  # where the user overruled a column's type
    sample: int | None = Field(None, ge=1)
    split: SplitMethod = "distinct"
    test_share: float = Field(0.2, gt=0, le=0.8)
    test_parts: list[int] = []  # for "by-file": which files are held out
    notes: list[str] = []  # what had to be assumed about the label


class Origin(BaseModel):
    """Where a dataset's tables came from."""

    parts: list[Part]
    test_parts: list[Part] = []
    notes: list[str] = []
    synthetic: bool = False
    may_hold_out_common_flows: bool = False  # true for datasets of store format 1, which keep their splits

    @property
    def files(self) -> tuple[list[Part], list[Part]]:
        return self.parts, self.test_parts

    @property
    def fingerprint(self) -> str:
        """Equal on any computer for the same files, whatever they are named."""
        contents = [[(part.sha256, part.rows) for part in parts] for parts in self.files]
        return hashlib.sha256(repr(contents).encode()).hexdigest()[:10]


@dataclass(frozen=True)
class Dataset:
    train: pd.DataFrame
    test: pd.DataFrame | None
    origin: Origin
    choices: Choices

    @property
    def features(self) -> dict[str, Kind]:
        labels, choices = self.choices.labels, self.choices
        kept = (name for name in self.train if name not in choices.ignored and not (labels and name == labels.column))
        return {name: choices.kinds.get(name) or kind_of(self.train[name]) for name in kept}

    def is_in_test_part(self) -> np.ndarray:
        """For a split by file: which rows of the training table come from the held-out files."""
        parts = self.origin.parts
        return np.repeat([number in self.choices.test_parts for number in range(len(parts))], [p.rows for p in parts])

    def with_label(self, column: str | None) -> Self:
        """The same tables under another label, with the leaks looked for again.

        The split, the subsample and the columns that the user chose stay. Merges and the normal class cannot.
        """
        old, found = self.choices, _first_choices(self.train, column)
        label = found.labels.column if found.labels else None
        overruled = {name: why for name, why in old.overruled.items() if found.ignored.get(name) == why}
        ignored = {name: why for name, why in old.ignored.items() if why == BY_CHOICE and name != label}
        ignored |= {name: why for name, why in found.ignored.items() if name not in overruled}
        return self.with_choices(labels=found.labels, ignored=ignored, overruled=overruled, notes=found.notes)

    def with_first_choices(self) -> Self:
        """With everything as it was found, but for the label column."""
        label = self.choices.labels.column if self.choices.labels else None
        return replace(self, choices=_first_choices(self.train, label))._checked()

    def with_columns(self, keep: Sequence[str] = (), ignore: Sequence[str] = ()) -> Self:
        """Overrule which columns are features."""
        found = match_names([*keep, *ignore], self.train.columns)
        if unknown := [name for name in [*keep, *ignore] if name not in found]:
            raise UserError(f"There is no column {quoted(unknown)}. The columns are {quoted(self.train.columns, 100)}.")
        if self.choices.labels and self.choices.labels.column in found.values():
            raise UserError(f"'{self.choices.labels.column}' is the label. Choose another label first.")
        kept = {found[name] for name in keep}
        ignored = {name: reason for name, reason in self.choices.ignored.items() if name not in kept}
        overruled = self.choices.overruled | {name: why for name, why in self.choices.ignored.items() if name in kept}
        for name in map(found.__getitem__, ignore):
            ignored.setdefault(name, overruled.pop(name, BY_CHOICE))
        return self.with_choices(
            ignored=ignored, overruled={name: why for name, why in overruled.items() if why != BY_CHOICE}
        )

    def with_classes(self, **changes: Any) -> Self:
        """Change the label rule's `normal`, `merged` or `left_out`."""
        if self.choices.labels is None:
            raise UserError("Choose the label column first.")
        labels = Labels(**{**dict(self.choices.labels), **changes})
        known = list(labels.model_copy(update={"merged": {}, "left_out": []}).classes(self.train).categories)
        if (normal := changes.get("normal")) and normal != self.choices.labels.normal:
            if (normal := {label_key(name): name for name in known}.get(label_key(normal))) is None:
                raise UserError(f"There is no class '{changes['normal']}'. The classes are {quoted(known, 100)}.")
            labels = labels.model_copy(update={"normal": normal})
        if labels.normal in labels.merged:
            raise UserError(
                f"The normal class, {labels.normal}, cannot be renamed or merged away. Merge others into it."
            )
        merged = _to_last_names(labels.merged)
        spelled = {label_key(name): name for name in [*merged.values(), *(set(known) - set(merged))]}
        labels = labels.model_copy(update={"merged": {old: spelled[label_key(new)] for old, new in merged.items()}})
        notes = self.choices.notes if labels.normal == self.choices.labels.normal else []
        return self.with_choices(labels=labels, notes=notes)

    def with_choices(self, **changes: Any) -> Self:
        return replace(self, choices=Choices(**{**dict(self.choices), **changes}))._checked()

    def _checked(self) -> Self:
        if self.choices.split == "by-file" and not set() < set(self.choices.test_parts) < set(
            range(len(self.origin.parts))
        ):
            raise UserError("To split by file, choose some of the files as test files, but not all.")
        check_kinds(self.train, self.features, "The training file")
        if self.test is None:
            return self
        file, labels = self.origin.test_parts[0].name, self.choices.labels
        if missing := [name for name in self.features if name not in self.test]:
            raise UserError(f"The test file {file} lacks {quoted(missing)}, which the training file has.")
        check_kinds(self.test, self.features, f"The test file {file}")
        if labels and (labels.column not in self.test or labels.classes(self.test).isna().all()):
            raise UserError(
                f"The test file {file} has no labels in a column '{labels.column}', so nothing can be scored on it. "
                "Train without it, then give it to the model for verdicts."
            )
        if labels:
            check_labels(labels, labels.classes(self.test).categories, f"The test file {file}")
        return self


def load_dataset(
    train: File | Sequence[File] | pd.DataFrame,
    test: File | Sequence[File] | pd.DataFrame | None = None,
    *,
    label: str | None = None,
) -> Dataset:
    """Read a training file (or several, or a data frame) and an optional test file, and leave out what leaks."""
    first, second = separate_test_file(_table(train), label) if test is None else (_table(train), _table(test))
    notes = first.notes + (second.notes if second else [])
    sizes = len(first.frame), len(second.frame) if second else 0
    if second and layout_of(first.frame.columns) is UNSW and sizes == (UNSW_TEST.rows, UNSW_TRAINING_ROWS):
        first, second = second, first
        notes.append("UNSW-NB15's training and test files were under each other's names, and have been swapped back.")
    choices = _first_choices(first.frame, label)
    origin = Origin(parts=first.parts, test_parts=second.parts if second else [], notes=notes)
    if second:
        second.frame.columns = spellings_for(second.frame, list(first.frame), choices.labels)
    return Dataset(first.frame, second.frame if second else None, origin, choices)._checked()


def spellings_for(frame: pd.DataFrame, columns: Sequence[str], labels: Labels | None) -> list[str]:
    """Another file's column names, spelled as the training file spells them."""
    answers = [name for name in (labels.column, labels.flag) if name] if labels else []
    renamed = {own: name for name, own in match_names([*columns, *answers], frame.columns).items()}
    if labels and labels.column not in renamed.values():
        # NSL-KDD's label is `label`, `class`, `labels` or `attack`, depending on who added the header.
        own = find_labels(frame, None, [])
        if own and own.column not in renamed:
            renamed[own.column] = labels.column
    return [renamed.get(name, name) for name in frame]


def check_kinds(frame: pd.DataFrame, features: dict[str, Kind], what: str) -> dict[str, int]:
    """Count stray words where numbers were learned. Mostly words would give a wrong score in silence, so refuse."""
    counts = {}
    for name in (name for name, kind in features.items() if kind == "number" and frame[name].dtype != float):
        words = frame[name][frame[name].notna() & pd.isna(as_numbers(frame[name]))]
        if len(words) > max(1, len(frame) // 2):
            raise UserError(f"{what} has words such as '{words.iloc[0]}' in '{name}', which should be numbers.")
        counts[name] = len(words)
    return counts


def check_labels(labels: Labels, found: Sequence[str], what: str) -> None:
    """Refuse class codes where names were learned, or the reverse: every verdict would be counted wrong."""
    if len(found) > MAX_CLASSES:
        raise UserError(f"{what} has {len(found):,} classes; the limit is {MAX_CLASSES}.")
    trained = set(labels.spellings.values())
    new = set(found) - trained - set(labels.merged.values()) - {labels.normal, labels.attack}
    if len(new) > 1 and all(map(looks_like_number, new)) != all(map(looks_like_number, trained)):
        raise UserError(
            f"{what} has labels such as {quoted(sorted(new), 3)}, but training has {quoted(sorted(trained), 3)}."
        )


def _to_last_names(merged: dict[str, str]) -> dict[str, str]:
    """With A renamed to X and B merged into A, B counts as X too. Names that are swapped stay swapped."""
    renamed = {label_key(old): new for old, new in merged.items()}
    last_names = {}
    for old, new in merged.items():
        name, visited = new, {label_key(old)}
        while label_key(name) in renamed.keys() - visited:
            visited.add(label_key(name))
            name = renamed[label_key(name)]
        last_names[old] = new if label_key(name) == label_key(old) else name
    return last_names


def _table(given: File | Sequence[File] | pd.DataFrame) -> Table:
    if isinstance(given, pd.DataFrame):
        return table_of(given)
    if not isinstance(given, File | list | tuple) or not given:
        raise UserError("Give a file, a list of files or a pandas DataFrame.")
    return read_table([given] if isinstance(given, File) else given)


def _first_choices(frame: pd.DataFrame, label: str | None) -> Choices:
    notes: list[str] = []
    labels = find_labels(frame, label, notes)
    return Choices(labels=labels, ignored=columns_to_ignore(frame, labels), notes=notes)
