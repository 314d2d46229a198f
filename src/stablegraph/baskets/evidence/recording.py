"""Choosing the pairs whose counts a model keeps, and counting them in every environment."""

from typing import NamedTuple

import numpy as np

from stablegraph.baskets.counting.incidence import Incidence, Span, count_by_environment
from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.counting.rows import append_strongest, empty_rows, transposed, trimmed
from stablegraph.baskets.executor import Executor
from stablegraph.data.arrays import Array, SparseRows, offsets, row_indices
from stablegraph.data.pairs import distinct, locate, pair_keys
from stablegraph.runtime.compiled import kernel, rank_key

# Budgets in (pair, environment) counts, whatever the number of environments.
_LINK_COUNTS, _FREQUENT_COUNTS, _VETOED_COUNTS = 2_000_000, 1_000_000, 1_000_000
_LEAST_LINKS_PER_ITEM = 3


class Wanted(NamedTuple):
    """The pairs to record. Each is counted from the end that is in fewer baskets."""

    pairs: Array
    indptr: Array  # with partners, the pairs as sparse rows of the counting ends
    partners: Array
    order: Array  # where each pair is among the partners


@kernel
def _strongest_per_item(outgoing: SparseRows, incoming: SparseRows, width: int, kept: SparseRows) -> None:
    size = len(outgoing.indptr) - 1
    sums, keys = np.zeros(size), np.empty(size + 1, np.int64)
    for item in range(size):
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
    costs = np.minimum(*(spread[end] for end in np.divmod(keys, len(spread))))
    if costs.sum() <= budget:
        return keys
    order = np.argsort(-priority, kind="stable")
    return keys[order[np.cumsum(costs[order]) <= budget]]


def choose_pairs(margins: Margins, weights: SparseRows, frequent: SparseRows, vetoes: Array) -> Wanted:
    spread = np.diff(margins.item_counts.indptr)
    size = len(spread)
    per_item = min(max(_LINK_COUNTS // max(int(spread.sum()), 1), _LEAST_LINKS_PER_ITEM), size)
    incoming = transposed(weights)
    links = empty_rows(np.minimum(np.diff(weights.indptr) + np.diff(incoming.indptr), per_item))
    _strongest_per_item(weights, incoming, per_item, links)
    vetoed = distinct(pair_keys(vetoes[:, 0], vetoes[:, 1], size))
    baskets = margins.item_baskets()
    kinds = [
        pair_keys(row_indices(links.indptr), trimmed(links).indices, size),
        _within_budget(
            pair_keys(row_indices(frequent.indptr), frequent.indices, size), frequent.data, spread, _FREQUENT_COUNTS
        ),
        _within_budget(vetoed, np.minimum(baskets[vetoed // size], baskets[vetoed % size]), spread, _VETOED_COUNTS),
    ]
    pairs = distinct(np.concatenate(kinds))
    lower, higher = np.divmod(pairs, size)
    counting = np.where(baskets[higher] < baskets[lower], higher, lower)
    by_counting_end = np.argsort(counting * len(pairs) + np.arange(len(pairs)))
    order = np.empty(len(pairs), np.int64)
    order[by_counting_end] = np.arange(len(pairs))
    partners = (lower + higher - counting)[by_counting_end].astype(np.uint32)
    return Wanted(pairs, offsets(np.bincount(counting, minlength=size)), partners, order)


@kernel
def _count_pairs(
    incidence: Incidence,
    ones: Array,
    item_counts: SparseRows,
    indptr: Array,
    partners: Array,
    span: Span,
    rows: SparseRows,
) -> None:
    running = np.zeros(len(indptr) - 1)
    row, filled = 0, 0
    for item in range(span[0], span[1]):
        if indptr[item] < indptr[item + 1]:
            environments = item_counts.indices[item_counts.indptr[item] : item_counts.indptr[item + 1]]
            own = partners[indptr[item] : indptr[item + 1]]
            table = count_by_environment(incidence, ones, item, own, running, len(environments))
            for slot in range(len(own)):
                for place, environment in enumerate(environments):
                    if table[slot, place] > 0:
                        rows.indices[filled], rows.data[filled] = environment, table[slot, place]
                        filled += 1
                row += 1
                rows.indptr[row] = filled


def count_pairs(incidence: Incidence, span: Span, item_counts: SparseRows, wanted: Wanted) -> SparseRows:
    """A row of counts by environment for each wanted pair whose counting end is in the span."""
    bounds = slice(span[0], span[1] + 1)
    rows = empty_rows(np.repeat(np.diff(item_counts.indptr[bounds]), np.diff(wanted.indptr[bounds])))
    _count_pairs(incidence, incidence.ones, item_counts, wanted.indptr, wanted.partners, span, rows)
    return trimmed(rows)


def record_pairs(
    executor: Executor, margins: Margins, weights: SparseRows, frequent: SparseRows, vetoes: Array | None
) -> tuple[Array, SparseRows, Array]:
    """The recorded pairs, their counts by environment, and which of those were vetoed."""
    vetoes = np.zeros((0, 3), np.int64) if vetoes is None else vetoes
    wanted = choose_pairs(margins, weights, frequent, vetoes)
    blocks = executor.scan("Recording evidence", count_pairs, margins.item_counts, wanted)
    counts = SparseRows.stack(blocks).take(wanted.order)
    vetoed = np.zeros(len(counts.data), bool)
    at = locate(wanted.pairs, pair_keys(vetoes[:, 0], vetoes[:, 1], len(executor.items)))
    vetoed[counts.positions(at[at >= 0], vetoes[at >= 0, 2])] = True
    return wanted.pairs, counts, vetoed
