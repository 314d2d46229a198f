"""Array types, and a sparse matrix that kernels can take without importing SciPy."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def offsets(lengths: Array) -> Array:
    """Where each of several runs starts when they are laid end to end, and where the last one stops."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def owners(starts: Array) -> Array:
    """The run that each position belongs to."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def take_runs(starts: Array, chosen: Array) -> tuple[Array, Array]:
    """The offsets of the chosen runs laid end to end, and the positions that they come from."""
    lengths = starts[chosen + 1] - starts[chosen]
    taken = offsets(lengths)
    return taken, np.arange(taken[-1]) + np.repeat(starts[chosen] - taken[:-1], lengths)


class SparseRows(NamedTuple):
    """Compressed sparse rows: int64 starts, int32 columns and float32 values."""

    starts: Array
    columns: Array
    values: Array

    @classmethod
    def from_scipy(cls, matrix: Any) -> Self:
        rows = matrix.tocsr().sorted_indices()
        return cls(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data.astype(np.float32))

    @classmethod
    def stack(cls, blocks: Sequence["SparseRows"]) -> Self:
        starts = offsets(np.concatenate([np.diff(block.starts) for block in blocks]))
        columns = np.concatenate([block.columns for block in blocks])
        return cls(starts, columns, np.concatenate([block.values for block in blocks]))

    def to_scipy(self, width: int) -> Any:
        from scipy.sparse import csr_array

        starts = self.starts.astype(np.int32) if len(self.columns) < 2**31 else self.starts
        return csr_array((self.values, self.columns, starts), shape=(len(starts) - 1, width))

    def row(self, index: int) -> tuple[Array, Array]:
        span = slice(self.starts[index], self.starts[index + 1])
        return self.columns[span], self.values[span]

    def take(self, rows: Array) -> "SparseRows":
        starts, positions = take_runs(self.starts, rows)
        return SparseRows(starts, self.columns[positions], self.values[positions])

    def positions(self, rows: Array, columns: Array) -> Array:
        """Where each entry is stored, or -1. It searches all rows at once, and needs their columns to rise."""
        low, stop = self.starts[rows], self.starts[rows + 1]
        high, last = stop, len(self.columns) - 1
        if last < 0:
            return np.full(len(rows), -1)
        while (searching := low < high).any():
            middle = (low + high) // 2
            before = self.columns[np.minimum(middle, last)] < columns
            low, high = np.where(searching & before, middle + 1, low), np.where(searching & ~before, middle, high)
        return np.where((low < stop) & (self.columns[np.minimum(low, last)] == columns), low, -1)
