"""The default learner. docs/baskets.md gives its equations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from stablegraph.baskets.assemble import Learner, check_at_least, graph_of
from stablegraph.baskets.evidence import gather_evidence
from stablegraph.baskets.excess import excess_rows
from stablegraph.baskets.incidence import Incidence, scan
from stablegraph.baskets.moments import DAMPING, Moments
from stablegraph.baskets.regression import regress
from stablegraph.baskets.rows import transposed
from stablegraph.baskets.tally import Tally, basket_weights
from stablegraph.core import progress
from stablegraph.core.arrays import Array, SparseRows
from stablegraph.core.baskets import Baskets
from stablegraph.core.errors import InputError
from stablegraph.core.graph import Graph
from stablegraph.core.threads import run_on_threads

_MOST_NEIGHBOURS = 2000


@dataclass(frozen=True)
class Stable:
    """Links that hold inside the environments and across them, and that no third item accounts for.

    `neighbours` is the most items that predict one item. `ridge` shrinks links, relative to each item's variance.
    """

    name: ClassVar[str] = "stable"
    neighbours: int = 100
    ridge: float = 0.4

    def __post_init__(self) -> None:
        check_at_least(self, neighbours=1, ridge=0)
        if self.neighbours > _MOST_NEIGHBOURS:
            raise InputError(
                f"neighbours can be at most {_MOST_NEIGHBOURS:,}, as each item's solve grows with its square."
            )

    def fit(self, baskets: Baskets) -> Graph:
        incidence = Incidence.of(baskets)
        tally = Tally.of(incidence, len(baskets.environments))
        moments = Moments.of(tally)
        shared = incidence, basket_weights(incidence), moments, self.neighbours
        neighbours, covariances, frequent, vetoes = zip(
            *scan("Counting pairs", excess_rows, shared, incidence), strict=True
        )
        shared_rows = SparseRows.stack(covariances), ridge_diagonal(self, moments), self.neighbours
        del covariances
        coefficients = run_on_threads("Keeping direct links", regress_rows, shared_rows, neighbours)
        del neighbours, shared_rows
        weights = weights_from(coefficients)
        del coefficients
        evidence = gather_evidence(
            baskets.environments, incidence, tally, weights, SparseRows.stack(frequent), np.concatenate(vetoes)
        )
        return graph_of(self, baskets.items, baskets.account, weights, evidence)


def given_or_stable(learner: Learner | None) -> Learner:
    if isinstance(learner, type) or not hasattr(learner or Stable, "fit"):
        raise InputError(f"A learner is an object such as Stable() or Cosine(), with its brackets, not {learner!r}.")
    return learner or Stable()


def ridge_diagonal(learner: Stable, moments: Moments) -> Array:
    return (moments.variance * (1 + learner.ridge) + DAMPING).astype(np.float32)


def regress_rows(shared: tuple[SparseRows, Array, int], neighbours: SparseRows) -> SparseRows:
    return regress(neighbours, *shared)


def weights_from(coefficients: Sequence[SparseRows]) -> SparseRows:
    """Item i's coefficients are column i of the weights."""
    with progress.step("Assembling the graph"):
        return transposed(SparseRows.stack(coefficients))
