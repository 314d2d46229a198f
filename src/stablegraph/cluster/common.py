"""Scanning an item whose baskets are too many for one task, such as a carrier bag.

No kernel needs those baskets whole. It gets a far smaller stand-in, on which it gives the same result.
"""

from typing import NamedTuple, Self

import numpy as np

from stablegraph.baskets.changes.scan import compare_pairs
from stablegraph.baskets.counting.excess import excess_rows, frequent_and_vetoed
from stablegraph.baskets.counting.incidence import Incidence, Span
from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.counting.similarity import similar_rows
from stablegraph.baskets.evidence.scan import scan_pairs
from stablegraph.baskets.evidence.tables import item_repeats
from stablegraph.cluster.shards import Shard
from stablegraph.data.arrays import Array, offsets, row_indices

# These read only the sums of `ones` and `size_weights`, for each partner and environment.
READ_SUMS = (excess_rows, frequent_and_vetoed, similar_rows)
# These treat a pair from its rarer item, so they read no partner that is rarer than the item.
READ_COMMONER = (scan_pairs, compare_pairs, item_repeats)
_ROUNDING = 0.999  # the pipeline ranks items by counts in single precision


def partner_sums(shards: list[Shard], item: int, item_total: int, environment_total: int) -> Margins:
    """The count and weight of the baskets that each item shares with this one, in each environment."""
    return Margins.of(Shard.joined([shard.holding(item) for shard in shards]).incidence(item_total), environment_total)


def summed_incidence(sums: Margins, item: int) -> Incidence:
    """One basket of the item for each partner and environment, which weighs as much as all those it stands for."""
    indptr, environments, counts = sums.item_counts
    none, sizes = np.zeros(0), np.ones(len(counts), np.uint16)
    partners = Shard(sizes, row_indices(indptr), environments, none, none, none).incidence(len(indptr) - 1, (0, 0))
    return partners._replace(
        item_indptr=np.where(np.arange(len(indptr)) > item, len(counts), 0),
        item_baskets=np.argsort(environments, kind="stable").astype(np.uint32),
        ones=counts.astype(np.float32),
        size_weights=sums.item_weights.astype(np.float32),
    )


class Trimmed(NamedTuple):
    """An item's baskets, less the items that are rarer."""

    shard: Shard
    full_sizes: Array

    @classmethod
    def of(cls, shard: Shard, item: int, item_baskets: Array) -> Self:
        whole = shard.holding(item)
        kept = (item_baskets >= _ROUNDING * item_baskets[item])[whole.indices]
        sizes = np.bincount(row_indices(whole.indptr)[kept], minlength=len(whole.sizes)).astype(np.uint16)
        # A basket with nothing else left matters only for the habits of the item's customers.
        wanted = (sizes > 1) | (len(whole.customer_of) > 0)
        wanted[:1] = True  # kernels expect some basket
        rows = np.flatnonzero(wanted)
        return cls(whole._replace(sizes=sizes, indices=whole.indices[kept]).picks([rows])[0], whole.sizes[rows])

    @classmethod
    def joined(cls, parts: list["Trimmed"]) -> Self:
        shards, sizes = zip(*parts, strict=True)
        return cls(Shard.joined(shards), np.concatenate(sizes))

    def incidence(self, item_total: int, span: Span) -> Incidence:
        """The test needs the size of a basket that a pair shares, so copies of the item fill the gaps in those."""
        short = self.shard.incidence(item_total, span)
        sizes = np.where(short.sizes > 1, self.full_sizes, short.sizes)
        indptr = offsets(sizes.astype(np.int64))
        indices = np.full(indptr[-1], span[0], np.uint32)
        shifts = indptr[:-1] - short.indptr[:-1].view(np.int64)
        indices[np.repeat(shifts, short.sizes) + np.arange(len(short.indices))] = short.indices
        return short._replace(indptr=indptr.view(np.uint64), indices=indices, sizes=sizes)
