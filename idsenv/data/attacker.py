"""The limits of an evasion test: which numbers of a record an attacker can raise, and what changes with them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from idsenv.config import SettingsError
from idsenv.data.audit.summary import Summary
from idsenv.data.controls import Controls, controls_of
from idsenv.data.formulas import Formula
from idsenv.data.frames import holds_numbers, values_at
from idsenv.data.reading.cells import as_numbers
from idsenv.data.selection import feature_named
from idsenv.data.split import Split

_KEY = "attacker_controls"


def default_controls(features: Iterable[str]) -> list[str]:
    """The columns that the sender of a flow can raise, as these features spell them. Empty for an unknown table."""
    return list(controls_of(features).usual)


def other_controls(features: Split | Iterable[str], used: Collection[str]) -> list[str]:
    """Further columns that a sender could plausibly raise, besides those `used`. Empty where none is known."""
    if isinstance(features, Split):
        known = _known(features)
        names = [name for name in (*known.usual, *known.others) if name in _numbers(features)]
    else:
        known = controls_of(features)
        names = [*known.usual, *known.others]
    return [name for name in names if name not in used]


def columns_of_interest(split: Split) -> list[str]:
    """The numbers that an attacker might raise or change, whether or not a model reads them."""
    wanted = {*split.dataset.features, *_known(split).names}
    return [name for name in _numbers(split) if name in wanted]


@dataclass(frozen=True, eq=False)
class Attacker:
    """It can only add to a few columns of its own flows. Make one with `fit`."""

    columns: list[str]
    # For each column, what a budget of 1 may add: the median of its positive values among normal training records.
    # Without any, it is the median of those of all training records, and without those it is 1.
    units: np.ndarray
    formulas: tuple[Formula, ...]
    whole: frozenset[str]  # the columns, derived ones too, that hold only whole numbers in training
    unset_is_zero: frozenset[str]

    @classmethod
    def fit(cls, split: Split, controls: str = "") -> Self:
        """From training records alone. `controls` has semicolons between names, and empty means the layout's."""
        frame, rows = split.train.frame, split.train.rows
        known, numbers = _known(split), columns_of_interest(split)
        columns = _chosen(controls, known, split.features, numbers, split.labels.normal in split.classes)
        formulas, changing = [], set(columns)
        for formula in known.formulas:
            is_usable = formula.column not in columns and set(formula.names) <= set(numbers)
            if is_usable and changing.intersection(formula.sources):
                formulas.append(formula)
                changing.add(formula.column)
        is_normal = np.asarray(split.train.classes == split.labels.normal)
        units, whole = {}, set()
        for name in changing:
            values = as_numbers(values_at(frame, name, rows))
            if np.all(values[np.isfinite(values)] % 1 == 0):
                whole.add(name)
            if name in columns:
                units[name] = _unit(values, is_normal)
        in_order = np.array([units[name] for name in columns])
        return cls(columns, in_order, tuple(formulas), frozenset(whole), frozenset(known.unset_is_zero))

    @property
    def derived(self) -> list[str]:
        """The other columns that change."""
        return list(dict.fromkeys(formula.column for formula in self.formulas))

    @property
    def needs(self) -> list[str]:
        """Every column that `raised` reads. A model may read fewer."""
        sources = (name for formula in self.formulas for name in formula.sources)
        return list(dict.fromkeys([*self.columns, *self.derived, *sources]))

    def allowed(self, additions: np.ndarray) -> np.ndarray:
        """What is really added: nothing below 0, and rounded down in a column of whole numbers."""
        additions = np.fmax(additions, 0.0)
        return np.where([name in self.whole for name in self.columns], np.floor(additions), additions)

    def raised(self, frame: pd.DataFrame, additions: np.ndarray) -> pd.DataFrame:
        """A copy of the records, with `additions` (records by `columns`, in the columns' own units) added.

        The frame must have the columns of `needs`. A missing value stays missing, unless its layout writes 0 so.
        """
        given = {name: frame[name].to_numpy(dtype=float) for name in self.needs}
        unset = {name: np.isnan(values) for name, values in given.items() if name in self.unset_is_zero}
        before = given | {name: np.where(is_unset, 0, given[name]) for name, is_unset in unset.items()}
        after = dict(before)
        for name, added in zip(self.columns, self.allowed(additions).T, strict=True):
            after[name] = before[name] + added
        for formula in self.formulas:
            after[formula.column] = formula.followed(before, after, formula.column in self.whole)
        for name, is_unset in unset.items():
            after[name] = np.where(is_unset & (after[name] == 0), np.nan, after[name])
        return frame.assign(**{name: after[name] for name in (*self.columns, *self.derived)})


def _known(split: Split) -> Controls:
    """By the dataset's own table, since a run that has learned from new traffic keeps fewer columns."""
    return controls_of(split.dataset.train.columns)


def _numbers(split: Split) -> list[str]:
    return [name for name in split.train.frame if holds_numbers(split.train.frame, name)]


def checked_controls(controls: str, summary: Summary) -> list[str]:
    """What `Attacker.fit` would choose or refuse, without records. A summary omits what an ignored column holds."""
    known = controls_of([*summary.features, *summary.ignored])
    numbers = [column.name for column in summary.columns if column.kind == "number"]
    return _chosen(controls, known, summary.features, [*numbers, *known.names], summary.normal in summary.classes)


def _chosen(controls: str, known: Controls, features: Iterable[str], numbers: list[str], has_normal: bool) -> list[str]:
    """The columns that the setting names, as the dataset spells them, or else the layout's."""
    if not has_normal:
        raise SettingsError({_KEY: "The training records have no normal class, so an attack has nothing to pass for."})
    names = [feature_named(name.strip(), [*features, *numbers], _KEY) for name in controls.split(";") if name.strip()]
    for name in names:
        if name not in numbers:
            raise SettingsError({_KEY: f"'{name}' holds text, and only a number can be raised."})
    usual = [name for name in known.usual if name in numbers]
    if names and set(names) != set(usual):
        return list(dict.fromkeys(names))
    if usual:  # in one order however they were named, since the random tries depend on it
        return usual
    problem = (
        "It is not known which columns of this table an attacker can raise. Name them, with semicolons between: "
        "such as the duration, and the bytes and packets that the attacker sends."
    )
    raise SettingsError({_KEY: problem})


def _unit(values: np.ndarray, is_normal: np.ndarray) -> float:
    is_positive = np.isfinite(values) & (values > 0)
    for chosen in (is_positive & is_normal, is_positive):
        if chosen.any():
            return float(np.median(values[chosen]))
    return 1.0
