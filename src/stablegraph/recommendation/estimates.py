"""How much more than by chance each item goes with another, when most pairs have too few baskets to say.

An item borrows from its finest category, and each category from the one above it. docs/methods/pages.md has the
method.
"""

import numpy as np

from stablegraph.data.arrays import Array, SparseRows, row_indices
from stablegraph.model.baskets import BasketModel, PageCounts
from stablegraph.model.local import LocalGraph

PRIOR_WEIGHT = 400.0  # the weight of companions at which an item's own counts and its category's count equally
_COMMON_LINES = 1000  # an item with many more lines than this is held back for its popularity


def appeal_of(item_baskets: Array, recency: Array) -> Array:
    """What a partner's excess is multiplied by. It favours what sells now, and keeps best sellers off most pages."""
    return np.asarray(np.sqrt(recency * item_baskets.sum() / (item_baskets + _COMMON_LINES)))


def local_popularity(model: BasketModel, environment: int) -> Array:
    """Each item's sales in one environment, over what its share of all sales would give."""
    counts = model.item_counts
    there = counts.indices == environment
    sold = np.bincount(row_indices(counts.indptr)[there], counts.data[there], len(model.vocabulary))
    expected = model.item_baskets * (sold.sum() / model.item_baskets.sum())
    # One sale is added to each, or a rare item's only sale would make it a small store's favourite.
    return np.asarray((sold + 1) / (expected + 1))


def _from_recorded_pairs(model: BasketModel) -> PageCounts:
    """For a model that kept no counts for pages. It has each item's strongest links and most frequent partners."""
    from scipy.sparse import coo_array

    tests = model.evidence
    baskets = model.item_baskets
    size = len(baskets)
    mean_size = baskets.sum() / model.environment_sizes.sum()
    weight = mean_size**-0.5
    companions = baskets * weight * max(mean_size - 1, 0)
    first, second = np.divmod(tests.pairs, size)
    # Chance by these rough companions is too low for items of large baskets. So each count is moved to lie as far above
    # it as the real one lies above the test's chance, where the model has that.
    rough = companions[first] * companions[second] / max(companions.sum(), 1)
    lasting = tests.together - model.summed_by_pair(tests.campaigns.together - tests.campaigns.expected)
    counts = weight * lasting + np.nan_to_num(rough - weight * tests.expected)
    met = (tests.together > 0) & (counts > 0)
    half = coo_array((counts[met], (first[met], second[met])), shape=(size, size))
    rows = SparseRows.from_scipy(half + half.T)
    return PageCounts(met=rows, baskets=np.zeros(0, np.uint8), companions=companions, recency=np.ones(size))


def _with_local_links(met: SparseRows, local: LocalGraph, model: BasketModel) -> SparseRows:
    """Adds the baskets that each positive local weight stands for, had its item always sold as it does there."""
    own = local.weights.where(local.weights.data > 0)
    basket_weight = (model.item_baskets.sum() / model.environment_sizes.sum()) ** -0.5
    baskets = own.data * model.item_baskets[row_indices(own.indptr)]
    return met.plus(own._replace(data=(local.share * basket_weight * baskets).astype(np.float32)))


class Estimates:
    def __init__(self, model: BasketModel, environment: int | None = None) -> None:
        counts = model.page_counts or _from_recorded_pairs(model)
        self.met = counts.met
        if (local := model.local_graph(environment)) is not None:
            self.met = _with_local_links(counts.met, local, model)
        self.companions = counts.companions.astype(np.float64)
        self.chance = self.companions / max(self.companions.sum(), 1)  # each item's share of all companions
        self.appeal = appeal_of(model.item_baskets, counts.recency.astype(np.float64))
        self._levels = model.categories.levels if model.categories else ()
        self._parents = []
        self._companions = []
        # Above the coarsest level, all items are one category.
        self.finest_of = np.zeros(len(self.chance), np.int32)
        for level in self._levels:
            category_of = level.category_of[: len(self.chance)]
            parent_of = np.zeros(len(level.named), np.int32)
            parent_of[category_of] = self.finest_of
            self._parents.append(parent_of)
            self._companions.append(np.bincount(category_of, self.companions, len(parent_of)))
            self.finest_of = category_of.copy()

    def category_lifts(self, path: Array) -> Array:
        """The lift of each finest category, beside an item whose category at each level is in `path`."""
        lifts = np.ones(1)
        for category, level, parent_of, companions in zip(
            path, self._levels, self._parents, self._companions, strict=True
        ):
            lifts = lifts[parent_of]
            if category >= 0 and level.named[category]:
                partners, counts = level.met.row(category)
                lifts *= PRIOR_WEIGHT
                lifts[partners] += counts * companions.sum() / np.maximum(companions[partners], 1e-9)
                lifts /= companions[category] + PRIOR_WEIGHT
        return lifts
