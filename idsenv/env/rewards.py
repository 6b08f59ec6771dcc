"""A reward function of the user's: the records that it is shown, and the check of its answers."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd

from idsenv.data.frames import Frame, Rows, columns_at, holds_numbers
from idsenv.errors import UserError

# From a data frame of records and two arrays of names, the true classes and the verdicts, to a reward for each record.
RewardFunction = Callable[..., Any]

_RECORDS_FOR_A_MEAN = 200  # of each class


def name_of(function: RewardFunction) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def for_batches(function: RewardFunction) -> RewardFunction:
    """A function of just two names, the true class and the verdict, is called for each record in turn."""
    try:
        inspect.signature(function).bind("true class", "verdict")
    except TypeError:
        return function

    @wraps(function)
    def each_in_turn(records: pd.DataFrame, true_classes: np.ndarray, verdicts: np.ndarray) -> list[float]:
        return list(map(function, true_classes.tolist(), verdicts.tolist(), strict=True))

    return each_in_turn


def source_table(frame: Frame, rows: Rows = None) -> pd.DataFrame:
    """Every column, in its own units. The numbers lie in one block, a record at a time, so rows are quick to take."""
    number_columns = [name for name in frame.columns if holds_numbers(frame, name)]
    numbers = np.empty((len(frame if rows is None else rows), len(number_columns)))
    for place, values in enumerate(columns_at(frame, number_columns, rows)):
        numbers[:, place] = values
    table = pd.DataFrame(numbers, columns=number_columns, copy=False)
    text_columns = [name for name in frame.columns if name not in number_columns]
    words = pd.DataFrame(dict(zip(text_columns, columns_at(frame, text_columns, rows), strict=True)))
    return pd.concat([table, words], axis=1)


class OwnReward:
    """Calls the function on rows of the training set. `source_rows` gives each one's row of `table`."""

    def __init__(
        self, function: RewardFunction, table: pd.DataFrame, source_rows: np.ndarray, classes: list[str]
    ) -> None:
        self._function, self._table, self._source_rows = function, table, source_rows
        self._names = np.array(classes)

    def __call__(self, rows: np.ndarray, truth: np.ndarray, verdicts: np.ndarray) -> np.ndarray:
        records = self._table.take(self._source_rows[rows])
        records.index = pd.RangeIndex(len(rows))
        answer = self._function(records, self._names[truth], self._names[verdicts.reshape(len(rows))])
        return self._checked(answer, len(rows))

    def means(self, rows_by_class: list[np.ndarray]) -> np.ndarray:
        """The mean reward for each true class (row) and verdict (column), over a sample of the training records."""
        rng, classes = np.random.default_rng(0), len(self._names)
        present = [code for code, rows in enumerate(rows_by_class) if len(rows)]
        rows = np.concatenate([rng.choice(rows_by_class[code], _RECORDS_FOR_A_MEAN) for code in present])
        truth = np.repeat(present, _RECORDS_FOR_A_MEAN)
        means = np.zeros((classes, classes), dtype=np.float32)
        for verdict in range(classes):
            rewards = self(rows, truth, np.full(len(rows), verdict))
            means[present, verdict] = rewards.reshape(len(present), -1).mean(axis=1, dtype=np.float64)
        return means

    def _checked(self, answer: Any, count: int) -> np.ndarray:
        must = f"The reward {name_of(self._function)} must give"
        try:
            rewards = np.asarray(answer, dtype=np.float32)
        except (TypeError, ValueError) as error:
            raise UserError(f"{must} numbers: {error}.") from None
        if rewards.shape != (count,):
            given = f"an array of shape {rewards.shape}" if rewards.ndim else repr(answer)
            raise UserError(f"{must} one number for each record. For {count:,} records, it gave {given}.")
        if not np.isfinite(rewards).all():
            raise UserError(
                f"{must} a finite number for every record, but it gave {rewards[~np.isfinite(rewards)][0]}. "
                "A record can have missing or infinite values, since its columns are as they were in the file."
            )
        return rewards
