"""Ranks, the measures made from them, and their uncertainty."""

import numpy as np

from stablegraph.data.arrays import Array, row_indices
from stablegraph.evaluation.splits import Queries

_RESAMPLES = 4000


def most_popular(counts: Array, queries: Queries, k: int) -> tuple[Array, Array]:
    """For each basket, the k most sold items that it lacks and their counts. A row that runs out ends in -1."""
    order = np.argsort(-counts, kind="stable")
    basket, places = row_indices(queries.indptr), np.argsort(order)[queries.indices]
    places = places[np.lexsort((places, basket))]
    # A given item with f free places ahead of it pushes back every recommendation from the f-th on.
    free_ahead = places - (np.arange(len(places)) - queries.indptr[basket])
    pushes = np.zeros((len(queries.hidden), k + 1), np.int64)
    np.add.at(pushes, (basket, np.minimum(free_ahead, k)), 1)
    items = np.append(order, -1)[np.minimum(np.arange(k) + pushes[:, :k].cumsum(axis=1), len(order))]
    return items, counts[items]


def ranks(items: Array, scores: Array, hidden: Array) -> Array:
    """Each hidden item's place, counted from 1, behind every listed item that ties with it. Infinite if not listed."""
    listed = items >= 0
    found = listed & (items == hidden[:, None])
    own = np.take_along_axis(scores, found.argmax(axis=1)[:, None], axis=1)
    return np.where(found.any(axis=1), (listed & (scores >= own)).sum(axis=1), np.inf)


def gains(rank: Array, k: int) -> Array:
    """NDCG@k when one item is relevant."""
    return np.where(rank <= k, 1 / np.log2(1 + rank), 0)


def coverage(items: Array, group: Array, catalogue: int) -> Array:
    """The share of the catalogue that was recommended at least once, in each group of baskets."""
    pairs = np.unique((group[:, None].astype(np.int64) * catalogue + items)[items >= 0])
    return np.bincount(pairs // catalogue, minlength=group.max() + 1) / catalogue


def paired_intervals(
    differences: Array, group: Array, counted: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """95% bootstrap intervals for the mean difference in hits: in each group, and over the `counted` groups.

    Baskets are resampled inside their group. A difference is -1, 0 or 1, so a resample is one multinomial draw.
    """
    tallies = np.bincount(3 * group + differences + 1, minlength=3 * len(counted)).reshape(-1, 3)
    each, total = np.empty((len(counted), 2)), np.zeros(_RESAMPLES)
    for at, tally in enumerate(tallies):
        means = random.multinomial(tally.sum(), tally / tally.sum(), _RESAMPLES) @ [-1, 0, 1] / tally.sum()
        each[at] = np.quantile(means, [0.025, 0.975])
        total += means * counted[at]
    return each, np.quantile(total / counted.sum(), [0.025, 0.975])
