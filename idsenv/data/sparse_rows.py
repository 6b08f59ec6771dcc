"""A matrix that is mostly zeros, as the plain arrays of SciPy's CSR form."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class SparseRows(NamedTuple):
    """SciPy checks each new matrix, which takes longer than a product with one batch. So this is what is passed on."""

    values: np.ndarray  # one row after the other
    columns: np.ndarray  # of each value
    row_starts: np.ndarray  # the place of each row's first value, and then the number of values
    width: int

    def __matmul__(self, array: np.ndarray) -> np.ndarray:
        return np.asarray(self.matrix() @ array)

    def matrix(self) -> csr_array:
        from scipy.sparse import csr_array  # slow to import, and a model without bins does not need it

        return csr_array((self.values, self.columns, self.row_starts), shape=(len(self.row_starts) - 1, self.width))

    def transposed(self) -> SparseRows:
        by_column = self.matrix().tocsc()
        return SparseRows(by_column.data, by_column.indices, by_column.indptr, len(self.row_starts) - 1)
