"""The two plain baselines."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from stablegraph.baskets.assemble import check_at_least, graph_of
from stablegraph.baskets.evidence import gather_evidence
from stablegraph.baskets.incidence import Incidence
from stablegraph.baskets.rows import symmetric
from stablegraph.baskets.similarity import similarities
from stablegraph.baskets.tally import Tally
from stablegraph.core.arrays import Array, SparseRows
from stablegraph.core.baskets import Baskets
from stablegraph.core.graph import Graph


@dataclass(frozen=True)
class CountLearner:
    """Weighs a pair by its baskets over (d_i·d_j)^exponent. A link is kept if it is among either end's strongest."""

    name: ClassVar[str]
    exponent: ClassVar[float]
    neighbours: int = 100

    def __post_init__(self) -> None:
        check_at_least(self, neighbours=1)

    def norms(self, item_baskets: Array) -> Array:
        return np.maximum(item_baskets, 1.0) ** -self.exponent

    def weights(self, baskets: Baskets) -> SparseRows:
        incidence = Incidence.of(baskets)
        return symmetric(similarities(incidence, self.norms(np.diff(incidence.holder_starts)), self.neighbours)[0])

    def fit(self, baskets: Baskets) -> Graph:
        incidence = Incidence.of(baskets)
        tally = Tally.of(incidence, len(baskets.environments))
        similar, frequent = similarities(incidence, self.norms(tally.item_baskets()), self.neighbours)
        weights = symmetric(similar)
        evidence = gather_evidence(baskets.environments, incidence, tally, weights, frequent)
        return graph_of(self, baskets.items, baskets.account, weights, evidence)


@dataclass(frozen=True)
class Cooccurrence(CountLearner):
    """The number of baskets that hold both items, for each item's `neighbours` most frequent partners."""

    name: ClassVar[str] = "cooccurrence"
    exponent: ClassVar[float] = 0.0


@dataclass(frozen=True)
class Cosine(CountLearner):
    """The baskets that hold both items over √(d_i·d_j), for each item's `neighbours` closest partners."""

    name: ClassVar[str] = "cosine"
    exponent: ClassVar[float] = 0.5
