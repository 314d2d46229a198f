"""The two plain baselines."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.counting.rows import symmetric
from stablegraph.baskets.counting.similarity import similar_rows
from stablegraph.baskets.executor import Executor
from stablegraph.baskets.pipeline import PipelineLearner, Weighed
from stablegraph.data.arrays import SparseRows


@dataclass(frozen=True)
class CountLearner(PipelineLearner):
    """Weighs a pair by its baskets over (d_i·d_j)^exponent. A link is kept if it is among either end's strongest."""

    on_cluster = True
    exponent: ClassVar[float]
    neighbours: int = 100

    def __post_init__(self) -> None:
        self._check_at_least(neighbours=1)

    def weigh(self, executor: Executor, margins: Margins) -> Weighed:
        norms = np.maximum(margins.item_baskets(), 1.0) ** -self.exponent
        blocks = executor.scan("Counting pairs", similar_rows, norms, self.neighbours, margins.tie_order())
        return Weighed(symmetric(SparseRows.stack(blocks)))


@dataclass(frozen=True)
class Cooccurrence(CountLearner):
    """The number of baskets that hold both items.

    Parameters
    ----------
    neighbours : int
        How many of its most frequent partners each item keeps.
    """

    name = "cooccurrence"
    exponent = 0.0


@dataclass(frozen=True)
class Cosine(CountLearner):
    """The baskets that hold both items, over √(d_i·d_j).

    Parameters
    ----------
    neighbours : int
        How many of its closest partners each item keeps.
    """

    name = "cosine"
    exponent = 0.5
