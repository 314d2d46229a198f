"""Ranking carts in two stages."""

from collections.abc import Sequence

import numpy as np

from stablegraph.data.arrays import Array, take_runs
from stablegraph.data.vocabulary import Vocabulary
from stablegraph.model.ranker import ANONYMOUS, EMPTY, KNOWN, NEXT_ORDER, Ranker
from stablegraph.recommendation.ranker.features import CANDIDATES, Featuriser
from stablegraph.recommendation.ranker.signals import holds
from stablegraph.recommendation.scoring import Scorer, check_places
from stablegraph.runtime.threads import run_on_threads

_PLACES_PER_TASK = 256 * CANDIDATES


class Reranker:
    """It is safe to share between threads. A customer is an index into `customers`, or -1."""

    def __init__(self, scorer: Scorer, ranker: Ranker) -> None:
        self.customers: Vocabulary = ranker.history.customers
        self._scorer, self._weights = scorer, ranker.weights
        self._fitted = [bool(weights.any()) for weights in ranker.weights]
        self._featuriser = Featuriser(scorer, ranker.history)

    def top(
        self,
        indptr: Array,
        indices: Array,
        k: int,
        environment: int | None = None,
        excluded: Array | None = None,
        customers: Array | None = None,
    ) -> tuple[Array, Array]:
        """Like the plain graph's `top`. A score is the item's chance of being the next, among the candidates."""
        indptr, indices = np.array(indptr, np.int64), np.array(indices, np.int32)
        shape = len(indptr) - 1, min(k, self._scorer.size)
        check_places(*shape)
        numbers = self._featuriser.index.number_of[np.full(shape[0], -1) if customers is None else customers]
        empty = np.diff(indptr) == 0
        numbers[~np.where(empty, self._fitted[NEXT_ORDER], self._fitted[KNOWN])] = -1
        situations = np.where(numbers >= 0, np.where(empty, NEXT_ORDER, KNOWN), np.where(empty, EMPTY, ANONYMOUS))
        items, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
        pool, count = self._featuriser.pool(environment, excluded), max(CANDIDATES, shape[1])

        def rank(_: None, rows: Array) -> None:
            carts, positions = take_runs(indptr, rows)
            candidates = self._featuriser.candidates(carts, indices[positions], numbers[rows], pool, count)
            logits = candidates.scores(self._weights[situations[rows[0]]]).astype(np.float64)
            order = np.lexsort((candidates.items, -logits))[:, : shape[1]]
            odds = np.exp(logits - logits.max(axis=1, keepdims=True, initial=-1e30))
            items[rows] = np.take_along_axis(candidates.items, order, axis=1)
            scores[rows] = np.take_along_axis(odds, order, axis=1) / np.maximum(odds.sum(axis=1, keepdims=True), 1)

        tasks, step = [], max(_PLACES_PER_TASK // count, 1)
        for situation, fitted in enumerate(self._fitted):
            rows = np.flatnonzero(situations == situation)
            if fitted:
                tasks += [rows[first : first + step] for first in range(0, len(rows), step)]
            elif len(rows):
                carts, positions = take_runs(indptr, rows)
                items[rows], scores[rows] = self._scorer.top(carts, indices[positions], k, environment, excluded)
        if len(tasks) > 1:
            run_on_threads("Ranking baskets", rank, None, tasks)
        elif tasks:
            rank(None, tasks[0])
        return items, scores

    def customer_indices(self, ids: Sequence[str]) -> Array:
        """-1 for a customer with no history."""
        indices = self.customers.indices(ids)
        return np.where(self._featuriser.index.number_of[indices] >= 0, indices, -1)

    def bought_before(self, customers: Array, items: Array) -> Array:
        """For each pair of a customer and an item."""
        index = self._featuriser.index
        return holds(index.customers.by_item, np.array(items, np.int32), index.number_of[customers])
