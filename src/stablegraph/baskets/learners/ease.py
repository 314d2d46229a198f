"""EASE (Steck, 2019): the dense regression of every item on all the others, as a peer to compare with."""

from dataclasses import dataclass

import numpy as np

from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.executor import Executor
from stablegraph.baskets.pipeline import PipelineLearner, Weighed
from stablegraph.data.arrays import Array, SparseRows, offsets
from stablegraph.data.baskets import Baskets
from stablegraph.data.errors import InputError
from stablegraph.runtime import progress
from stablegraph.runtime.threads import core_count, thread_count

MOST_ITEMS = 20_000
_ROWS_AT_ONCE = 256


def _inverse_gram(baskets: Baskets, ridge: float) -> Array:
    """The lower triangle of (XᵀX + ridge·I)⁻¹, computed in place."""
    from scipy.linalg import lapack
    from threadpoolctl import threadpool_limits

    matrix, size = baskets.to_scipy(), len(baskets.items)
    by_item, gram = matrix.T.tocsr(), np.empty((size, size))
    for first in range(0, size, _ROWS_AT_ONCE):
        gram[first : first + _ROWS_AT_ONCE] = (by_item[first : first + _ROWS_AT_ONCE] @ matrix).toarray()
    gram[np.diag_indices(size)] += ridge
    # Some builds of OpenBLAS crash when given more threads than cores.
    with threadpool_limits(min(thread_count(), core_count())):
        inverse: Array = lapack.dpotri(lapack.dpotrf(gram.T, overwrite_a=True)[0], overwrite_c=True)[0].T
    return inverse


@dataclass(frozen=True)
class EASE(PipelineLearner):
    """Ridge regression on the pooled baskets. Time grows with the cube of the items, so over 20,000 are refused.

    Parameters
    ----------
    neighbours : int
        How many of its largest weights each item keeps.
    ridge : float
        How much the weights shrink.
    """

    name = "ease"
    neighbours: int = 2000
    ridge: float = 100.0

    def __post_init__(self) -> None:
        self._check_at_least(neighbours=1, ridge=0.001)

    def weigh(self, executor: Executor, margins: Margins) -> Weighed:
        size = len(executor.items)
        if size > MOST_ITEMS:
            raise InputError(
                f"EASE needs a dense matrix of {8 * size**2 / 1e9:,.1f} GB for {size:,} items, and its limit is "
                f"{MOST_ITEMS:,} items. Use the stable method, which has no such matrix."
            )
        with progress.step("Inverting the item matrix"):
            inverse = _inverse_gram(executor.baskets, self.ridge)
        diagonal, blocks = inverse.diagonal(), []
        for first in range(0, size, _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            block = ((inverse[rows] + inverse[:, rows].T) / -diagonal).astype(np.float32)
            np.fill_diagonal(block[:, rows], 0)
            weakest = np.argpartition(-np.abs(block), min(self.neighbours, size - 1))[:, self.neighbours :]
            np.put_along_axis(block, weakest, 0, axis=1)
            kept = np.nonzero(block)
            blocks.append(SparseRows(offsets(np.count_nonzero(block, axis=1)), kept[1].astype(np.int32), block[kept]))
        return Weighed(SparseRows.stack(blocks))
