"""The default learner. docs/methods/basket-graph.md gives its equations."""

from dataclasses import dataclass

import numpy as np

from stablegraph.baskets.counting.excess import excess_rows
from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.counting.moments import DAMPING, Moments
from stablegraph.baskets.counting.regression import regress
from stablegraph.baskets.counting.rows import transposed
from stablegraph.baskets.executor import Executor
from stablegraph.baskets.pipeline import PipelineLearner, Weighed
from stablegraph.data.arrays import Array, SparseRows
from stablegraph.data.errors import InputError, counted, listing, warn
from stablegraph.runtime import progress

_MOST_NEIGHBOURS = 2000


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
        neighbours, covariances, frequent, vetoes = zip(
            *executor.scan("Counting pairs", excess_rows, moments, self.neighbours), strict=True
        )
        diagonal = (moments.variance * (1 + self.ridge) + DAMPING).astype(np.float32)
        shared = SparseRows.stack(covariances), diagonal, self.neighbours
        del covariances
        coefficients, converged = zip(
            *executor.map("Keeping direct links", _regress_block, shared, neighbours), strict=True
        )
        del neighbours, shared
        with progress.step("Assembling the graph"):
            incoming = SparseRows.stack(coefficients)
            del coefficients
            weights = transposed(incoming)  # item i's coefficients are column i
        notes = []
        if len(rough := np.flatnonzero(~np.concatenate(converged))):
            notes.append(
                f"The regression stopped short for {counted(len(rough), 'item')}, whose weights are rough: "
                f"{listing(executor.items.id_column(rough), 3)}. A larger ridge, as in Stable(ridge=1), steadies it."
            )
            warn(*notes)
        return Weighed(weights, tuple(notes), SparseRows.stack(frequent), np.concatenate(vetoes), incoming)


def _regress_block(shared: tuple[SparseRows, Array, int], neighbours: SparseRows) -> tuple[SparseRows, Array]:
    return regress(neighbours, *shared)
