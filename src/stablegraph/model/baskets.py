"""An item graph, with the bounded counts by which it explains itself without its input."""

from dataclasses import dataclass

import numpy as np

from stablegraph.data.arrays import Array, SparseRows, row_indices, take_runs
from stablegraph.model.base import Model

# Environments count equally towards popularity, except that a few baskets must not count as much as a whole store.
_BASKETS_FOR_A_FULL_SAY = 500


@dataclass(frozen=True, eq=False, kw_only=True)
class BasketModel(Model):
    """Counts are of baskets. The recorded pairs are each item's strongest links and most frequent partners."""

    noun = "item"

    item_counts: SparseRows  # items by environments
    item_shares: Array  # for each entry of item_counts, its weighted share; empty unless scores use popularity
    pair_counts: SparseRows  # pairs by environments
    vetoed: Array  # for each entry of pair_counts, whether the other environments vetoed it

    def link_columns(self, source: Array, target: Array) -> dict[str, Array]:
        """Each pair's baskets, and the environments in which it was above chance with no veto."""
        at = self.locate(source, target)
        recorded = np.flatnonzero(at >= 0)
        indptr, cells = take_runs(self.pair_counts.indptr, at[recorded])
        link, environment = recorded[row_indices(indptr)], self.pair_counts.indices[cells]
        together = self.pair_counts.data[cells]
        first, second = (self._counts_at(end[link], environment) for end in (source, target))
        above = (together > first * second / self.environment_sizes[environment]) & ~self.vetoed[cells]
        return {
            name: np.ma.masked_array(np.bincount(link, values, len(at)).astype(np.int64), at < 0)
            for name, values in {"environments": above, "together": together}.items()
        }

    def _counts_at(self, items: Array, environments: Array) -> Array:
        counts: Array = self.item_counts.data[self.item_counts.positions(items, environments)]
        return counts.astype(np.float64)

    def popularity(self, environment: int | None) -> Array:
        """Each item's share of one environment's baskets, or its mean share over all environments."""
        shares = self.item_shares.astype(np.float64)
        if environment is None:
            say = np.minimum(self.environment_sizes, _BASKETS_FOR_A_FULL_SAY)
            shares *= (say / say.sum())[self.item_counts.indices]
        else:
            shares *= self.item_counts.indices == environment
        return self.item_counts.row_sums(shares)
