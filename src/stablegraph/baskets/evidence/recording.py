"""Choosing the pairs whose counts in every environment a model keeps."""

import numpy as np

from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.counting.rows import append_strongest, empty_rows, trimmed
from stablegraph.data.arrays import Array, SparseRows, row_indices
from stablegraph.data.pairs import distinct, pair_keys
from stablegraph.runtime.compiled import bare_kernel, rank_key

# Budgets in (pair, environment) counts, whatever the number of environments.
_LINK_COUNTS, _FREQUENT_COUNTS, _VETOED_COUNTS = 2_000_000, 1_000_000, 1_000_000
_LEAST_LINKS_PER_ITEM = 3


@bare_kernel
def _strongest_per_item(
    outgoing: SparseRows, incoming: SparseRows, width: int, sums: Array, keys: Array, kept: SparseRows
) -> None:
    for item in range(len(sums)):
        for rows in (outgoing, incoming):
            for at in range(rows.indptr[item], rows.indptr[item + 1]):
                sums[rows.indices[at]] += rows.data[at]
        count = 0
        for rows in (outgoing, incoming):
            for other in rows.indices[rows.indptr[item] : rows.indptr[item + 1]]:
                keys[count] = rank_key(abs(sums[other]), other)
                count += sums[other] != 0
                sums[other] = 0
        append_strongest(kept, item, keys, count, width, sums)


def _within_budget(keys: Array, priority: Array, spread: Array, budget: int) -> Array:
    costs, priority = np.minimum(*(spread[end] for end in np.divmod(keys, len(spread)))), priority.astype(np.float32)
    if costs.sum() <= budget:
        return keys
    # Sorting the two as one integer is several times faster than a stable argsort.
    order: Array = np.sort((-priority.view(np.int32).astype(np.int64) << 32) + np.arange(len(keys))) & 0xFFFFFFFF
    return keys[order[np.cumsum(costs[order]) <= budget]]


def choose_pairs(
    margins: Margins, outgoing: SparseRows, incoming: SparseRows, frequent: SparseRows, vetoed: Array
) -> Array:
    """The keys of each item's strongest links and most frequent partners, and of the vetoed pairs."""
    spread, baskets = np.diff(margins.item_counts.indptr), margins.item_baskets()
    size = len(spread)
    per_item = min(max(_LINK_COUNTS // max(int(spread.sum()), 1), _LEAST_LINKS_PER_ITEM), size)
    links = empty_rows(np.minimum(np.diff(outgoing.indptr) + np.diff(incoming.indptr), per_item))
    _strongest_per_item(outgoing, incoming, per_item, np.zeros(size), np.empty(size + 1, np.int64), links)
    frequent_keys = pair_keys(row_indices(frequent.indptr), frequent.indices, size)
    kinds = [
        pair_keys(row_indices(links.indptr), trimmed(links).indices, size),
        _within_budget(frequent_keys, frequent.data, spread, _FREQUENT_COUNTS),
        _within_budget(vetoed, np.minimum(baskets[vetoed // size], baskets[vetoed % size]), spread, _VETOED_COUNTS),
    ]
    return distinct(np.concatenate(kinds))
