"""Choosing the pairs whose counts a model keeps, and counting them in every environment."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stablegraph.baskets.incidence import Incidence, Span, count_by_environment, scan
from stablegraph.baskets.rows import append_strongest, empty_rows, transposed, trimmed
from stablegraph.baskets.tally import Tally
from stablegraph.core.arrays import Array, SparseRows, offsets, owners
from stablegraph.core.basket_evidence import BasketEvidence
from stablegraph.core.compiled import kernel, rank_key
from stablegraph.core.pairs import distinct, locate, pair_keys
from stablegraph.core.vocabulary import Vocabulary

# Budgets in (pair, environment) counts, whatever the number of environments.
_LINK_COUNTS, _FREQUENT_COUNTS, _VETOED_COUNTS = 2_000_000, 1_000_000, 1_000_000
_LEAST_LINKS_PER_ITEM = 3


class Wanted(NamedTuple):
    """The pairs to record. Each is counted from the end that is in fewer baskets."""

    pairs: Array
    starts: Array  # with partners, the pairs as sparse rows of the counting ends
    partners: Array
    order: Array  # where each pair is among the partners


@kernel
def _strongest_per_item(outgoing: SparseRows, incoming: SparseRows, width: int, kept: SparseRows) -> None:
    size = len(outgoing.starts) - 1
    sums, keys = np.zeros(size), np.empty(size + 1, np.int64)
    for item in range(size):
        for rows in (outgoing, incoming):
            for at in range(rows.starts[item], rows.starts[item + 1]):
                sums[rows.columns[at]] += rows.values[at]
        count = 0
        for rows in (outgoing, incoming):
            for other in rows.columns[rows.starts[item] : rows.starts[item + 1]]:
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


def choose_pairs(tally: Tally, weights: SparseRows, frequent: SparseRows, vetoes: Array | None) -> Wanted:
    vetoes = np.zeros((0, 3), np.int64) if vetoes is None else vetoes
    spread = np.diff(tally.item_counts.starts)
    size = len(spread)
    per_item = min(max(_LINK_COUNTS // max(int(spread.sum()), 1), _LEAST_LINKS_PER_ITEM), size)
    incoming = transposed(weights)
    links = empty_rows(np.minimum(np.diff(weights.starts) + np.diff(incoming.starts), per_item))
    _strongest_per_item(weights, incoming, per_item, links)
    vetoed = distinct(pair_keys(vetoes[:, 0], vetoes[:, 1], size))
    baskets = tally.item_baskets()
    kinds = [
        pair_keys(owners(links.starts), trimmed(links).columns, size),
        _within_budget(
            pair_keys(owners(frequent.starts), frequent.columns, size), frequent.values, spread, _FREQUENT_COUNTS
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
    starts: Array,
    partners: Array,
    span: Span,
    rows: SparseRows,
) -> None:
    running = np.zeros(len(starts) - 1)
    row, filled = 0, 0
    for item in range(span[0], span[1]):
        if starts[item] < starts[item + 1]:
            environments = item_counts.columns[item_counts.starts[item] : item_counts.starts[item + 1]]
            own = partners[starts[item] : starts[item + 1]]
            table = count_by_environment(incidence, ones, item, own, running, len(environments))
            for slot in range(len(own)):
                for place, environment in enumerate(environments):
                    if table[slot, place] > 0:
                        rows.columns[filled], rows.values[filled] = environment, table[slot, place]
                        filled += 1
                row += 1
                rows.starts[row] = filled


def count_pairs(shared: tuple[Incidence, Array, SparseRows, Wanted], span: Span) -> SparseRows:
    """A row of counts by environment for each wanted pair whose counting end is in the span."""
    incidence, ones, item_counts, wanted = shared
    bounds = slice(span[0], span[1] + 1)
    rows = empty_rows(np.repeat(np.diff(item_counts.starts[bounds]), np.diff(wanted.starts[bounds])))
    _count_pairs(incidence, ones, item_counts, wanted.starts, wanted.partners, span, rows)
    return trimmed(rows)


def evidence_from(
    environments: Vocabulary, tally: Tally, wanted: Wanted, counted: Sequence[SparseRows], vetoes: Array | None
) -> BasketEvidence:
    """`vetoes` is None for a learner that neither vetoes nor scores by popularity."""
    counts = SparseRows.stack(counted).take(wanted.order)
    set_aside, shares = np.zeros(len(counts.columns), bool), np.zeros(0, np.float32)
    if vetoes is not None:
        shares = (tally.item_weights / tally.environment_weights[tally.item_counts.columns]).astype(np.float32)
        keys = pair_keys(vetoes[:, 0], vetoes[:, 1], len(wanted.starts) - 1)
        at = locate(wanted.pairs, keys)
        set_aside[counts.positions(at[at >= 0], vetoes[at >= 0, 2])] = True
    return BasketEvidence(
        environments.ids, tally.environment_sizes, tally.item_counts, shares, wanted.pairs, counts, set_aside
    )


def gather_evidence(
    environments: Vocabulary,
    incidence: Incidence,
    tally: Tally,
    weights: SparseRows,
    frequent: SparseRows,
    vetoes: Array | None = None,
) -> BasketEvidence:
    wanted = choose_pairs(tally, weights, frequent, vetoes)
    shared = incidence, incidence.unit_weights(), tally.item_counts, wanted
    return evidence_from(
        environments, tally, wanted, scan("Recording evidence", count_pairs, shared, incidence), vetoes
    )
