"""The default learner. docs/methods/basket-graph.md gives its equations.

`counting.excess` takes steps 1 and 2. Step 3 keeps the direct links, by `counting.regression`.
"""

from dataclasses import dataclass

import numpy as np

from stablegraph.baskets.counting.excess import DAMPING, Excess, Moments, excess_rows
from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.counting.regression import regress_block
from stablegraph.baskets.counting.rows import transposed
from stablegraph.baskets.executor import Executor
from stablegraph.baskets.pipeline import PipelineLearner, Weighed
from stablegraph.data.arrays import Array, SparseRows, row_indices
from stablegraph.data.errors import InputError
from stablegraph.runtime import progress

_MOST_NEIGHBOURS = 2000
_LEAST_RESTORED = 1e-3  # a smaller change to a weight moves no list, and is not stored


@dataclass(frozen=True)
class Stable(PipelineLearner):
    """Links that hold inside the environments and across them, and that no third item accounts for.

    Parameters
    ----------
    neighbours : int
        The most items that predict one item, up to 2,000.
    ridge : float
        How much links shrink, relative to each item's variance.
    """

    name = "stable"
    on_cluster = centred = True
    neighbours: int = 100
    ridge: float = 0.4

    def __post_init__(self) -> None:
        self._check_at_least(neighbours=1, ridge=0)
        if self.neighbours > _MOST_NEIGHBOURS:
            raise InputError(
                f"neighbours can be at most {_MOST_NEIGHBOURS:,}, as each item's solve grows with its square."
            )

    def weigh(self, executor: Executor, margins: Margins) -> Weighed:
        moments = Moments.of(margins)
        blocks = executor.scan("Counting pairs", excess_rows, moments, self.neighbours)
        neighbours = [block.neighbours for block in blocks]
        covariances = SparseRows.stack([block.covariances for block in blocks])
        frequent = [block.frequent for block in blocks]
        vetoes = [block.vetoes for block in blocks]
        doubted_items, doubted = _doubted_rows(blocks)
        del blocks

        diagonal = (moments.variance * (1 + self.ridge) + DAMPING).astype(np.float32)
        shared = covariances, diagonal
        solved = executor.map("Keeping direct links", regress_block, shared, neighbours + doubted)
        coefficients = solved[: len(neighbours)]
        restored = _restored(doubted_items, solved[len(neighbours) :], len(diagonal))
        del neighbours, covariances, shared, solved
        with progress.step("Assembling the graph"):
            incoming = SparseRows.stack(coefficients)
            del coefficients
            weights = transposed(incoming)  # item i's coefficients are column i
        return Weighed(weights, (), SparseRows.stack(frequent), np.concatenate(vetoes), incoming, restored)


def _doubted_rows(blocks: list[Excess]) -> tuple[Array, list[SparseRows]]:
    """The items that lost excess to a veto on thin evidence, and for each block their second right-hand sides.

    Such a side has that excess, and 0 for the item's other neighbours.
    """
    items = []
    sides = []
    first = 0
    for block in blocks:
        doubted = np.flatnonzero(block.doubted)
        own, row_of = np.unique(block.vetoes[doubted, 0], return_inverse=True)
        neighbours = block.neighbours.take(own - first)
        rows = np.concatenate([row_of, row_indices(neighbours.indptr)])
        partners = np.concatenate([block.vetoes[doubted, 1], neighbours.indices])
        excess = np.pad(block.doubted[doubted], (0, len(neighbours.data)))
        items.append(own)
        if len(own):
            sides.append(SparseRows.from_entries(rows, partners, excess, len(own)))
        first += len(block.neighbours.indptr) - 1
    return np.concatenate(items), sides


def _restored(items: Array, solutions: list[SparseRows], item_total: int) -> SparseRows | None:
    """What those solutions add to the weights."""
    if not solutions:
        return None
    added = SparseRows.stack(solutions)
    added = added.where(np.abs(added.data) >= _LEAST_RESTORED)
    return SparseRows.from_entries(added.indices, items[row_indices(added.indptr)], added.data, item_total)
