"""Choosing the step of training whose graph recommends best."""

import numpy as np

from stablegraph.baskets.completion import gains, hold_out, ranks, standard_score
from stablegraph.data.arrays import Array, SparseRows
from stablegraph.data.baskets import Baskets
from stablegraph.recommendation.scoring import Scorer

_DRAWS, _K = 8, 10
# Two dozen steps are compared with the start, so one of them would often pass the usual 1.645 by luck.
_LEAST_STANDARD_SCORE = 2.5


class StepChoice:
    """The start stands until a step completes the held-out baskets clearly better."""

    def __init__(self, baskets: Baskets, held_out: Array, start: SparseRows, seed: int) -> None:
        self._rows = np.repeat(held_out, _DRAWS)
        self._queries = hold_out(baskets, self._rows, np.ones(len(baskets.items), bool), np.random.default_rng(seed))
        self._start = self._best = self._latest = self._gains(start)
        self.step = 0

    def _gains(self, weights: SparseRows) -> Array:
        indptr, indices, hidden = self._queries
        return gains(ranks(*Scorer(weights, None).top(indptr, indices, _K + 1), hidden), _K)

    def prefers(self, step: int, weights: SparseRows) -> bool:
        """Whether this step is now the choice."""
        self._latest = self._gains(weights)
        if self._latest.sum() <= self._best.sum():
            return False
        if standard_score(self._latest - self._start, self._rows) < _LEAST_STANDARD_SCORE:
            return False
        self.step, self._best = step, self._latest
        return True

    def note(self) -> str:
        if not len(self._rows):
            return "The graph is the one that training started from, as no basket could test a later one."
        start, best, latest = (f"{values.mean():.3f}" for values in (self._start, self._best, self._latest))
        if self.step:
            return f"The graph is that of step {self.step:,}, where held-out NDCG@{_K} rose from {start} to {best}."
        return (
            "The graph is the one that training started from, as no step completed held-out baskets clearly better: "
            f"NDCG@{_K} was {start} at the start and {latest} at the end."
        )
