"""Making and testing the table of every planned pair in a block of items. A pair is tested from its rarer item.

The statistics are all in `pair_test`. What is here only saves time, and changes no q-value.
"""

from typing import NamedTuple, Self

import numpy as np

from stablegraph.baskets.counting.incidence import Incidence, Span
from stablegraph.baskets.counting.rows import Record, empty_rows, record_type, trimmed
from stablegraph.baskets.evidence.chance import Chance
from stablegraph.baskets.evidence.pair_test import (
    CLASSES,
    LEAST_BASKETS,
    Buyers,
    PairTable,
    is_campaign,
    p_all_environments,
    p_ignoring_sizes,
    run_test,
    sum_by_environment,
)
from stablegraph.baskets.evidence.plan import Customers, Plan
from stablegraph.baskets.evidence.tables import (
    CustomerCounts,
    SharedBaskets,
    TableWorkspace,
    count_customers,
    fill_cells,
    find_shared,
    mark_repeats,
    set_shares,
    set_strengths,
)
from stablegraph.data.arrays import Array, SparseRows
from stablegraph.runtime.compiled import inner, large_kernel, prefetch

_PARTNERS_AHEAD = 2  # whose rows are fetched from memory before they are needed
_PER_CACHE_LINE = 16  # entries of a row

RESULT = record_type(
    pair=np.int64,
    p_value=np.float64,
    p_all_environments=np.float32,
    expected=np.float32,
    together=np.int32,
    customers=np.int32,
    anonymous=np.int32,  # baskets with no customer
    top_customer=np.int32,  # the baskets of the one who has most
    environments=np.int16,  # above chance, campaigns aside
    shared_environments=np.int16,  # in which the pair could have met
    direction=np.int8,
    link=np.int8,  # the sign of the weight
    recorded=np.bool_,
    campaign=np.bool_,
)
CAMPAIGN = record_type(
    pair=np.int64,
    environment=np.int32,
    together=np.int32,
    expected=np.float64,
    top_customer=np.int32,
)


class Scanned(NamedTuple):
    """What the scan of one block found."""

    results: Array  # of RESULT
    campaigns: Array  # of CAMPAIGN
    together: SparseRows  # recorded pairs by environments
    expected: Array  # for each entry of `together`


class Partners(NamedTuple):
    """A workspace for the partners of one item."""

    listed: Array
    weight: Array  # by item: the sum of the pair's two weights, or NaN if it is not listed
    vetoed: Array  # by item
    own_shares: Array  # by environment: the share of the baskets that hold the item

    @classmethod
    def allocate(cls, items: int, environments: int) -> Self:
        weight = np.full(items, np.nan, np.float32)
        return cls(np.empty(items, np.uint32), weight, np.zeros(items, bool), np.zeros(environments))


@inner
def _list_partners(plan: Plan, item: int, partners: Partners) -> tuple[int, int]:
    """List the recorded partners, then the vetoed, then the other links.

    Returns how many are always tested, which is the first two kinds, and how many there are in all.
    """
    count, always_tested = 0, 0
    for kind, rows in enumerate((plan.recorded, plan.vetoed, plan.outgoing, plan.incoming)):
        are_vetoes, are_weights = kind == 1, kind > 1
        for at in range(rows.indptr[item], rows.indptr[item + 1]):
            partner = rows.indices[at]
            if plan.rank[partner] > plan.rank[item]:
                if np.isnan(partners.weight[partner]):
                    partners.weight[partner], partners.listed[count] = 0, partner
                    count += 1
                if are_vetoes:
                    partners.vetoed[partner] = True
                elif are_weights:
                    partners.weight[partner] += rows.data[at]
        if are_vetoes:
            always_tested = count
    return always_tested, count


@inner
def _prefetch_row(rows: SparseRows, row: int) -> None:
    start = rows.indptr[row]
    for at in range(start, min(rows.indptr[row + 1], start + 4 * _PER_CACHE_LINE), _PER_CACHE_LINE):
        prefetch(rows.indices, at)
        prefetch(rows.data, at)


@inner
def _plain_expected(counts: SparseRows, partner: int, own_shares: Array) -> float:
    """Σ d_i·d_j / n over the environments, for items in d_i and d_j of an environment's n baskets."""
    expected = 0.0
    for at in range(counts.indptr[partner], counts.indptr[partner + 1]):
        expected += own_shares[counts.indices[at]] * counts.data[at]
    return expected


@inner
def _buyers(customers: Customers, item: int, partner: int, counts: CustomerCounts) -> Buyers:
    if not customers.total:
        return Buyers(0.0, 0.0, (0.0, 0.0), (0.0, 0.0))
    return Buyers(
        counts.same_buyer_pairs - counts.most * (counts.most - 1.0),
        customers.concentration,
        (customers.top_shares[item], customers.top_shares[partner]),
        (customers.habits[item], customers.habits[partner]),
    )


@inner
def _key(item: int, partner: int, item_total: int) -> int:
    return min(item, partner) * item_total + max(item, partner)


@inner
def _mark_campaigns(
    plan: Plan, item: int, partner: int, rows: Array, places: Array, customer: Array, by_customer: Array, listed: Array
) -> int:
    """Mark the rows that are campaigns, and put them at the start of `listed`. Returns their number."""
    vetoed, found = plan.vetoed, 0
    for at in range(vetoed.indptr[item], vetoed.indptr[item + 1]):
        if vetoed.indices[at] == partner:
            first = 0  # the places come in order of environment, as the rows do
            for row in rows:
                stop = first + int(row.together)
                if row.environment == vetoed.data[at]:
                    counts = count_customers(places[first:stop], customer, by_customer)
                    row.campaign = is_campaign(row.together, counts.customers, row.expected)
                    campaign = listed[found]
                    campaign.pair, campaign.environment = _key(item, partner, len(plan.rank)), row.environment
                    campaign.together, campaign.expected = row.together, row.expected
                    campaign.top_customer = counts.most
                    found += row.campaign
                first = stop
    return found


@inner
def _summarise(rows: Array, result: Record) -> None:
    expected, above_chance, has_campaign = 0.0, 0, False
    for row in rows:
        expected += row.expected
        if row.campaign:
            has_campaign = True
        else:
            above_chance += row.together > row.expected
    result.expected, result.campaign = expected, has_campaign
    result.environments, result.shared_environments = above_chance, len(rows)


@inner
def _record(rows: Array, number: int, together: SparseRows, expected: Array) -> None:
    at = together.indptr[number]
    for row in rows:
        together.indices[at], together.data[at], expected[at] = row.environment, row.together, row.expected
        at += 1
    together.indptr[number + 1] = at


@large_kernel
def scan_kernel(
    incidence: Incidence,
    span: Span,
    chance: Chance,
    plan: Plan,
    customers: Customers,
    workspaces: tuple[Partners, SharedBaskets, TableWorkspace, Array],
    scanned: Scanned,
) -> tuple[int, int]:
    """Returns the numbers of results and of campaigns."""
    partners, shared, workspace, class_means = workspaces
    item_counts, several = plan.item_counts, len(plan.environment_sizes) > 1
    fewest = LEAST_BASKETS + 1 if several else LEAST_BASKETS  # the environment that is left out takes one at least
    results, campaigns, records = 0, 0, 0
    for item in range(span[0], span[1]):
        always_tested, count = _list_partners(plan, item, partners)
        if not count:
            continue
        recorded = plan.recorded.indptr[item + 1] - plan.recorded.indptr[item]
        find_shared(incidence, item, partners.listed[:count], shared)
        set_strengths(chance, item, workspace.own_strengths, 1.0)
        set_shares(item_counts, plan.environment_sizes, item, partners.own_shares, 1.0)
        for slot in range(count):
            ahead = min(slot + _PARTNERS_AHEAD, count - 1)
            if ahead < always_tested or shared.indptr[ahead + 1] - shared.indptr[ahead] >= fewest:
                _prefetch_row(item_counts, partners.listed[ahead])
                _prefetch_row(chance.strengths, partners.listed[ahead])
            partner, places = partners.listed[slot], shared.places[shared.indptr[slot] : shared.indptr[slot + 1]]
            link, vetoed = int(np.sign(partners.weight[partner])), partners.vetoed[partner]
            partners.weight[partner], partners.vetoed[partner] = np.nan, False

            # Most links fail on their count alone, and need no table.
            only_if_passing = slot >= always_tested
            if only_if_passing and (link == 0 or (link > 0 and len(places) < fewest)):
                continue
            plain = _plain_expected(item_counts, partner, partners.own_shares)
            if only_if_passing and p_ignoring_sizes(float(len(places)), plain, link, 1.0) > plan.p_cutoff:
                continue

            cells = workspace.cells[: fill_cells(chance, partner, shared, places, workspace)]
            counts = CustomerCounts(len(places), len(places), 1, 0, 0.0)
            if customers.total:
                counts = count_customers(places, shared.customer, workspace.by_customer)
            if counts.most > 1:
                mark_repeats(shared, places, counts, workspace)
            rows = workspace.rows[: sum_by_environment(cells, workspace.rows)]
            if slot < recorded:
                _record(rows, records, scanned.together, scanned.expected)
                records += 1
            if plan.only_recording:
                continue
            if vetoed:
                listed, customer = scanned.campaigns[campaigns:], shared.customer
                campaigns += _mark_campaigns(plan, item, partner, rows, places, customer, workspace.by_customer, listed)
            table = PairTable(cells, rows, plain, several, _buyers(customers, item, partner, counts), 1.0)
            tested = run_test(table, class_means)
            if only_if_passing and (tested.p_value > plan.p_cutoff or tested.direction != link):
                continue

            result = scanned.results[results]
            results += 1
            result.pair = _key(item, partner, len(plan.rank))
            result.p_value, result.direction, result.link = tested.p_value, tested.direction, link
            result.p_all_environments = p_all_environments(table, class_means)
            result.together, result.customers, result.top_customer = len(places), counts.customers, counts.most
            result.anonymous, result.recorded = counts.anonymous, slot < recorded
            _summarise(rows, result)
        set_strengths(chance, item, workspace.own_strengths, 0.0)
        set_shares(item_counts, plan.environment_sizes, item, partners.own_shares, 0.0)
    return results, campaigns


def scan_pairs(incidence: Incidence, span: Span, chance: Chance, plan: Plan, customers: Customers) -> Scanned:
    first, stop = span
    outgoing, incoming, recorded, vetoed = (
        np.diff(rows.indptr[first : stop + 1]) for rows in (plan.outgoing, plan.incoming, plan.recorded, plan.vetoed)
    )
    together = empty_rows(np.repeat(np.diff(plan.item_counts.indptr[first : stop + 1]), recorded))
    scanned = Scanned(
        results=np.empty((outgoing + incoming + recorded + vetoed).sum(), RESULT),
        campaigns=np.empty(vetoed.sum(), CAMPAIGN),
        together=together,
        expected=np.empty_like(together.data),
    )
    workspaces = (
        Partners.allocate(len(plan.rank), len(plan.environment_sizes)),
        SharedBaskets.allocate(incidence, span),
        TableWorkspace.allocate(chance.environment_total, customers.total),
        np.zeros(CLASSES),
    )
    results, campaigns = scan_kernel(incidence, span, chance, plan, customers, workspaces, scanned)
    return Scanned(
        scanned.results[:results].copy(),
        scanned.campaigns[:campaigns],
        trimmed(together),
        scanned.expected[: together.indptr[-1]].copy(),
    )
