"""A cart's candidates, and the features that the ranker weighs. docs/methods/ranker.md describes them."""

from collections.abc import Sequence
from threading import local
from typing import NamedTuple

import numpy as np

from stablegraph.data.arrays import Array, SparseRows, offsets
from stablegraph.model.ranker import CONTEXTS, FEATURES, History
from stablegraph.recommendation.ranker import signals as kernel
from stablegraph.recommendation.ranker.index import Index
from stablegraph.recommendation.scoring import Scorer

CANDIDATES = 64
# Weaker links are not followed twice. A best seller has one to nearly every item, which would be slow.
_STRONG = 0.005


class Pool(NamedTuple):
    """The items that may be recommended, and how likely a candidate each is before the cart is seen."""

    baseline: Array  # the graph's score for an empty cart
    prior: Array  # the baseline, plus a term for this week's sales
    by_prior: Array  # the items, by falling prior
    barred: Array  # a mask


class Candidates(NamedTuple):
    items: Array  # carts by candidates; a row that runs out ends in -1
    features: Array  # FEATURES by carts by candidates
    contexts: Array  # carts by CONTEXTS

    @staticmethod
    def stack(blocks: Sequence["Candidates"]) -> "Candidates":
        items, features, contexts = zip(*blocks, strict=True)
        return Candidates(np.concatenate(items), np.concatenate(features, axis=1), np.concatenate(contexts))

    def take(self, carts: Array) -> "Candidates":
        return Candidates(self.items[carts], self.features[:, carts], self.contexts[carts])

    def scores(self, weights: Array) -> Array:
        """With one situation's weights. An empty place scores -inf."""
        # einsum adds in one order, so a cart scores the same alone and in a batch.
        scores = np.einsum("fqc,qf->qc", self.features, np.einsum("qk,fk->qf", self.contexts, weights))
        return np.where(self.items >= 0, scores, -np.inf)


def _log(values: Array, floor: float) -> Array:
    logs: Array = np.log(1 + np.maximum(values, 0) / np.float32(floor))  # several times as fast as log1p
    return logs


class Featuriser:
    """Safe to share between threads."""

    def __init__(self, scorer: Scorer, history: History) -> None:
        self.index = Index.of(history, scorer.size)
        self._scorer, self._ones = scorer, np.ones(scorer.size, np.float32)
        indptr, indices, data = scorer.weights
        strong = data >= _STRONG
        self._strong = SparseRows(offsets(strong)[indptr], indices[strong], data[strong])
        self._pools: dict[int | None, Pool] = {}
        self._per_thread = local()

    def pool(self, environment: int | None, excluded: Array | None) -> Pool:
        if environment not in self._pools:
            baseline = self._scorer.baseline(environment)[0]
            prior = baseline + 3 * np.exp(self.index.log_shares[0])
            by_prior = np.argsort(-prior, kind="stable").astype(np.int32)
            self._pools[environment] = Pool(baseline, prior, by_prior, np.zeros(len(prior), bool))
        pool = self._pools[environment]
        if excluded is None or not len(excluded):
            return pool
        barred = pool.barred.copy()
        barred[excluded] = True
        return pool._replace(barred=barred)

    def candidates(self, indptr: Array, indices: Array, customers: Array, pool: Pool, count: int) -> Candidates:
        """`customers` are numbers in the index, or -1. A cart holds no item twice."""
        if not hasattr(self._per_thread, "scratch"):
            self._per_thread.scratch = kernel.Scratch.for_index(self.index)
        shape = len(customers), count
        items, signals = np.full(shape, -1, np.int32), np.zeros((kernel.SIGNALS, *shape), np.float32)
        facts = np.zeros((len(customers), 3), np.float32)
        kernel.measure(
            self._scorer.weights,
            self._strong,
            self.index,
            pool.prior,
            pool.by_prior,
            (indptr, indices, customers),
            pool.barred,
            self._ones,
            self._per_thread.scratch,
            (items, signals, facts),
        )
        links, baskets, habit, times, visits_like, strongest, customers_like, via_habits = signals
        closest, visits, familiar = facts.T
        score, (week, month, ever) = links + pool.baseline[items], self.index.log_shares
        features = {
            "score": score,
            "log_score": _log(score, 0.005),
            "links": links,
            "strongest_link": strongest,
            "similar_baskets": baskets,
            "log_similar_baskets": _log(baskets, 0.02),
            "log_similar_customers": _log(customers_like, 0.0001),
            "log_share_of_week": week[items],
            "log_share_of_month": month[items],
            "log_share": ever[items],
            "bought": np.sign(times),
            "log_times_bought": _log(times, 1),
            "share_of_visits": times / (visits[:, None] + 1),
            "habit": habit,
            "log_habit": _log(habit, 0.02),
            "similar_visits": visits_like,
            "log_similar_visits": _log(visits_like, 0.02),
            "linked_to_habits": via_habits,
            "log_linked_to_habits": _log(via_habits, 0.01),
        }
        contexts = {
            "always": np.ones(len(customers)),
            "log_cart_size": np.log(np.maximum(np.diff(indptr), 1)),
            "closest_customer": closest,
            "log_visits": np.log1p(visits),
            "familiar_share": familiar,
        }
        return Candidates(
            items,
            np.array([features[name] for name in FEATURES], np.float32),
            np.array([contexts[name] for name in CONTEXTS], np.float32).T,
        )
