"""What is settled before the scan: which pairs to test and record, what chance predicts, and who the regulars are."""

import math
from typing import NamedTuple

import numpy as np

from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.counting.rows import TieOrder, append_strongest, empty_rows, item_key, trimmed
from stablegraph.baskets.evidence.chance import Chance, Strata
from stablegraph.baskets.evidence.pair_test import LEAST_BASKETS, habit
from stablegraph.baskets.evidence.tables import item_repeats
from stablegraph.baskets.executor import Executor
from stablegraph.data.arrays import Array, SparseRows, offsets, row_indices
from stablegraph.data.pairs import distinct, pair_keys
from stablegraph.runtime import progress
from stablegraph.runtime.compiled import bare_kernel
from stablegraph.runtime.threads import side_by_side

# A model keeps some pairs' counts in every environment. These are the budgets for the three kinds of pair, in counts.
_LINK_COUNTS, _FREQUENT_COUNTS, _VETOED_COUNTS = 2_000_000, 1_000_000, 1_000_000
_FOUND_COUNTS = 4_000_000  # for the pairs that turn out to pass or to be campaigns, and are of none of those kinds
_LEAST_LINKS_PER_ITEM = 3


class Plan(NamedTuple):
    """Which pairs the scan tests: the recorded and the vetoed ones always, and the links if they could pass."""

    outgoing: SparseRows  # the weights
    incoming: SparseRows  # their transpose
    rank: Array  # of each item, rarest first
    recorded: SparseRows  # in the row of the rarer item. Their counts by environment are kept
    vetoed: SparseRows  # likewise: an entry for each veto, whose data is the environment
    item_counts: SparseRows  # items by environments
    environment_sizes: Array
    p_cutoff: float  # a link with a higher p-value has a q-value of 1
    only_recording: bool = False  # the pairs have been tested before


class Customers(NamedTuple):
    """The parts of `pair_test.Buyers` that are not particular to a pair."""

    total: int
    concentration: float
    top_shares: Array  # by item; empty without customers
    habits: Array  # likewise


class Background(NamedTuple):
    """What the tests that follow the scan need to make tables of their own."""

    chance: Chance
    total_strengths: Array  # by stratum: Σa, taken as the root of its pairs
    customers: Customers
    rank: Array  # of each item, rarest first
    item_counts: SparseRows  # items by environments
    environment_sizes: Array


class Chosen(NamedTuple):
    """What planning the tests settles, and judging them needs again."""

    testable: Array  # a mask of the items
    test_count: int
    background: Background


@bare_kernel
def _strongest_per_item(
    outgoing: SparseRows, incoming: SparseRows, width: int, order: TieOrder, sums: Array, keys: Array, kept: SparseRows
) -> None:
    for item in range(len(sums)):
        for rows in (outgoing, incoming):
            for at in range(rows.indptr[item], rows.indptr[item + 1]):
                sums[rows.indices[at]] += rows.data[at]
        count = 0
        for rows in (outgoing, incoming):
            for other in rows.indices[rows.indptr[item] : rows.indptr[item + 1]]:
                keys[count] = item_key(order, abs(sums[other]), other)
                count += sums[other] != 0
                sums[other] = 0
        append_strongest(kept, item, keys, count, width, sums, order)


def _within_budget(keys: Array, priority: Array, spread: Array, budget: int) -> Array:
    """The pairs of highest priority whose counts fit. `spread` has the number of environments that each item is in."""
    costs, priority = np.minimum(*(spread[end] for end in np.divmod(keys, len(spread)))), priority.astype(np.float32)
    if costs.sum() <= budget:
        return keys
    # Sorting the two as one integer is several times faster than a stable argsort.
    order: Array = np.sort((-priority.view(np.int32).astype(np.int64) << 32) + np.arange(len(keys))) & 0xFFFFFFFF
    return keys[order[np.cumsum(costs[order]) <= budget]]


def _recorded_pairs(
    margins: Margins, outgoing: SparseRows, incoming: SparseRows, frequent: SparseRows, vetoed: Array
) -> Array:
    """The keys of each item's strongest links and most frequent partners, and of the vetoed pairs."""
    spread, baskets = np.diff(margins.item_counts.indptr), margins.item_baskets()
    size = len(spread)
    per_item = min(max(_LINK_COUNTS // max(int(spread.sum()), 1), _LEAST_LINKS_PER_ITEM), size)
    links = empty_rows(np.minimum(np.diff(outgoing.indptr) + np.diff(incoming.indptr), per_item))
    _strongest_per_item(
        outgoing, incoming, per_item, margins.tie_order(), np.zeros(size), np.empty(size + 1, np.int64), links
    )
    frequent_keys = pair_keys(row_indices(frequent.indptr), frequent.indices, size)
    kinds = [
        pair_keys(row_indices(links.indptr), trimmed(links).indices, size),
        _within_budget(frequent_keys, frequent.data, spread, _FREQUENT_COUNTS),
        _within_budget(vetoed, np.minimum(baskets[vetoed // size], baskets[vetoed % size]), spread, _VETOED_COUNTS),
    ]
    return distinct(np.concatenate(kinds))


def by_rarer_item(keys: Array, data: Array, rank: Array) -> tuple[SparseRows, Array]:
    """Pairs as rows of their rarer item, and where each of them went."""
    lower, higher = np.divmod(keys, len(rank))
    rarer = np.where(rank[higher] < rank[lower], higher, lower)
    order = np.argsort(rarer * len(keys) + np.arange(len(keys)))
    places = np.empty_like(order)
    places[order] = np.arange(len(keys))
    indptr, partners = offsets(np.bincount(rarer, minlength=len(rank))), (lower + higher - rarer)[order]
    return SparseRows(indptr, partners.astype(np.int32), data[order].astype(np.float32)), places


def _testable_items(margins: Margins) -> Array:
    """A mask of the items that are in enough baskets, outside their best environment, for any link to pass.

    Their counts alone decide that, so the other items' pairs need not count as tests (Gilbert, 2005, after Tarone).
    """
    counts, baskets = margins.item_counts, margins.item_baskets()
    if len(margins.environment_sizes) > 1:
        present = np.diff(counts.indptr) > 0
        baskets[present] -= np.maximum.reduceat(counts.data, counts.indptr[:-1][present])
    return baskets >= LEAST_BASKETS


def _choose_pairs(
    margins: Margins, weights: SparseRows, incoming: SparseRows, frequent: SparseRows, vetoes: Array
) -> tuple[Plan, Array, int]:
    """The plan, the testable items and the number of tests."""
    rank, environments = margins.rarest_first(), len(margins.environment_sizes)
    cells = distinct(pair_keys(vetoes[:, 0], vetoes[:, 1], len(rank)) * environments + vetoes[:, 2])
    vetoed, vetoed_in = np.divmod(cells, environments)
    recorded = _recorded_pairs(margins, weights, incoming, frequent, distinct(vetoed))
    testable = _testable_items(margins)
    test_count = max(math.comb(int(testable.sum()), 2), 1)
    plan = Plan(
        outgoing=weights,
        incoming=incoming,
        rank=rank,
        recorded=by_rarer_item(recorded, np.zeros(len(recorded)), rank)[0],
        vetoed=by_rarer_item(vetoed, vetoed_in, rank)[0],
        item_counts=margins.item_counts,
        environment_sizes=margins.environment_sizes,
        p_cutoff=len(weights.data) / test_count,  # a q-value is at least p × tests / links
    )
    return plan, testable, test_count


def plan_recording(background: Background, links: Array, together: Array) -> Plan:
    """A plan that only records the commonest of these links that fit."""
    rank, counts = background.rank, background.item_counts
    links = _within_budget(links, together, np.diff(counts.indptr), _FOUND_COUNTS)
    recorded, none = (by_rarer_item(keys, np.zeros(len(keys)), rank)[0] for keys in (links, links[:0]))
    return Plan(none, none, rank, recorded, none, counts, background.environment_sizes, 0.0, only_recording=True)


def _customers(executor: Executor, margins: Margins, concentrations: tuple[float, float]) -> Customers:
    if executor.customers is None:
        return Customers(0, 0.0, np.zeros(0), np.zeros(0))
    (of_pairs, of_baskets), total, baskets = concentrations, len(executor.customers), margins.item_baskets()
    top_repeats, same_buyer_pairs = np.concatenate(executor.scan("Counting customers", item_repeats, total)).T
    habits = habit(baskets, same_buyer_pairs, of_baskets, int(margins.environment_sizes.sum()))
    return Customers(total, of_pairs, top_repeats / np.maximum(baskets, 1), habits)


def plan_tests(
    executor: Executor, margins: Margins, weights: SparseRows, incoming: SparseRows, frequent: SparseRows, vetoes: Array
) -> tuple[Chosen, tuple[Chance, Plan, Customers]]:
    """What was chosen, and what `scan_pairs` takes. `incoming` is the transpose of the weights."""

    def fit_chance() -> tuple[Chance, Array, tuple[float, float]]:
        strata = executor.total(Strata.of, Strata.total, len(executor.environments), len(executor.customers or ()))
        return Chance.of(strata), np.sqrt(strata.pairs), strata.concentrations()

    with progress.step("Working out what chance predicts"):
        (chance, total_strengths, concentrations), (plan, testable, test_count) = side_by_side(
            fit_chance, lambda: _choose_pairs(margins, weights, incoming, frequent, vetoes)
        )
    customers = _customers(executor, margins, concentrations)
    background = Background(chance, total_strengths, customers, plan.rank, plan.item_counts, plan.environment_sizes)
    return Chosen(testable, test_count, background), (chance, plan, customers)
