"""Encoded records, kept small: the hats of the bins are made only for the rows that are asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from idsenv.data.bins import Hats
from idsenv.data.sparse_rows import SparseRows


@dataclass(frozen=True)
class Inputs:
    """Any number of encoded records. Their memory does not grow with the number of bins."""

    plain: np.ndarray
    hats: Hats

    def __len__(self) -> int:
        return len(self.plain)

    def __getitem__(self, rows: Any) -> np.ndarray:
        """As for an array: a slice, a row number, or an array of row numbers."""
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        inputs = np.asarray(self.at(rows.ravel()))
        return inputs.reshape(*rows.shape, inputs.shape[1])

    def at(self, rows: np.ndarray) -> InputRows:
        return InputRows(self, rows)

    @cached_property
    def bins(self) -> np.ndarray:
        return self.hats.bins_of(self.plain)


class InputRows:
    """One batch of records. `np.asarray` gives their inputs, and `parts` gives the same in a form that is quicker.

    Nothing is made until it is used.
    """

    def __init__(self, inputs: Inputs, rows: np.ndarray) -> None:
        self._inputs, self._rows = inputs, rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, chosen: np.ndarray) -> InputRows:
        return InputRows(self._inputs, self._rows[chosen])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        plain, hats = self.parts
        return plain if hats is None else np.hstack([plain, hats.matrix().toarray()])

    @cached_property
    def parts(self) -> tuple[np.ndarray, SparseRows | None]:
        """The plain inputs, and the hats if there are any."""
        inputs, rows = self._inputs, self._rows
        plain = inputs.plain.take(rows, axis=0)
        if not len(inputs.hats):
            return plain, None
        return plain, inputs.hats.of(plain, inputs.bins.take(rows, axis=0))
