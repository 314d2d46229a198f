"""The bounded counts that a basket graph keeps, so that it can explain itself without its input."""

from dataclasses import dataclass

import numpy as np

from stablegraph.core.arrays import Array, SparseRows, owners, take_runs
from stablegraph.core.pairs import locate, pair_keys

# Environments count equally towards popularity, except that a few baskets must not count as much as a whole store.
_BASKETS_FOR_A_FULL_SAY = 500


@dataclass(frozen=True, eq=False)
class BasketEvidence:
    """Counts are of baskets. The recorded pairs are each item's strongest links and most frequent partners."""

    environments: tuple[str, ...]
    environment_sizes: Array  # baskets in each environment
    item_counts: SparseRows  # items by environments
    item_shares: Array  # for each entry of item_counts, its weighted share; empty unless scores use popularity
    pairs: Array  # int64 and rising: lower index × items + higher index
    pair_counts: SparseRows  # pairs by environments
    set_aside: Array  # for each entry of pair_counts, whether the other environments vetoed it

    @property
    def item_total(self) -> int:
        return len(self.item_counts.starts) - 1

    def ends(self) -> tuple[Array, Array]:
        """The lower and the higher item of every recorded pair."""
        return np.divmod(self.pairs, self.item_total)

    def locate(self, first: Array, second: Array) -> Array:
        """Where each pair is recorded, or -1."""
        return locate(self.pairs, pair_keys(first, second, self.item_total))

    def counts_of(self, item: int) -> Array:
        """The item's baskets in every environment."""
        counts = np.zeros(len(self.environments))
        present, values = self.item_counts.row(item)
        counts[present] = values
        return counts

    def link_columns(self, source: Array, target: Array) -> dict[str, Array]:
        """Each pair's baskets, and the environments in which it was above chance with no veto."""
        at = self.locate(source, target)
        recorded = np.flatnonzero(at >= 0)
        starts, cells = take_runs(self.pair_counts.starts, at[recorded])
        link, environment, met = (
            recorded[owners(starts)],
            self.pair_counts.columns[cells],
            self.pair_counts.values[cells],
        )
        first, second = (self._counts_at(end[link], environment) for end in (source, target))
        above = (met > first * second / self.environment_sizes[environment]) & ~self.set_aside[cells]
        return {
            name: np.ma.masked_array(np.bincount(link, values, len(at)).astype(np.int64), at < 0)
            for name, values in {"environments": above, "together": met}.items()
        }

    def _counts_at(self, items: Array, environments: Array) -> Array:
        counts: Array = self.item_counts.values[self.item_counts.positions(items, environments)]
        return counts.astype(np.float64)

    def popularity(self, environment: int | None) -> Array:
        """Each item's share of one environment's baskets, or its mean share over all environments."""
        shares = self.item_shares.astype(np.float64)
        if environment is None:
            say = np.minimum(self.environment_sizes, _BASKETS_FOR_A_FULL_SAY)
            shares *= (say / say.sum())[self.item_counts.columns]
        else:
            shares *= self.item_counts.columns == environment
        return np.bincount(owners(self.item_counts.starts), shares, self.item_total)
