"""Testing every link, and every recorded pair, of a block of items. A pair is tested from its rarer item."""

import math
from typing import NamedTuple

import numpy as np

from stablegraph.baskets.counting.incidence import Incidence, Span
from stablegraph.baskets.counting.rows import empty_rows, trimmed
from stablegraph.baskets.evidence.chance import Chance, Terms, expect, set_own
from stablegraph.baskets.evidence.cooccurrences import Shared, count_customers, find_shared
from stablegraph.baskets.evidence.pair_test import (
    CAMPAIGN,
    EXPECTED,
    LEAST_BASKETS,
    MEAN,
    STATISTIC,
    TOGETHER,
    Profile,
    confirm_campaign,
    fill_profile,
    p_value,
)
from stablegraph.data.arrays import Array, SparseRows
from stablegraph.runtime.compiled import bare_kernel, inner, prefetch

_AHEAD, _PER_LINE = 2, 16

RESULT = np.dtype(
    [
        ("pair", np.int64),
        ("p", np.float64),  # in the direction of the excess
        ("whole_p", np.float32),  # with no environment or customer left out. Only for recorded and vetoed pairs
        ("expected", np.float32),
        ("together", np.int32),
        ("customers", np.int32),
        ("top_customer", np.int32),  # the baskets of the one who has most
        ("environments", np.int16),  # above chance, campaigns aside
        ("shared_environments", np.int16),
        ("sign", np.int8),  # of the excess
        ("link", np.int8),  # the sign of the weight
        ("recorded", np.bool_),
        ("campaign", np.bool_),
    ],
    align=True,
)


class Plan(NamedTuple):
    """Which pairs to test."""

    outgoing: SparseRows  # the weights
    incoming: SparseRows  # their transpose
    rank: Array  # of each item, rarest first
    recorded: SparseRows  # in the row of the rarer item. Their counts by environment are kept
    vetoed: SparseRows  # likewise: an entry for each veto, whose data is the environment
    item_counts: SparseRows  # items by environments
    environment_sizes: Array
    hopeless: float  # no link with a higher p-value can pass


class Customers(NamedTuple):
    total: int
    concentration: float  # the chance that two co-occurrences are one customer's
    top_shares: Array  # by item; empty without customers
    habits: Array  # likewise. The product of two is how much habits alone would widen the count of the pair


class Tested(NamedTuple):
    results: Array  # of RESULT
    together: SparseRows  # recorded pairs by environments
    expected: Array  # for each entry of `together`
    campaigns: Array  # rows of pair key, environment, together and expected


@inner
def _list_partners(plan: Plan, item: int, weight: Array, partners: Array, vetoed: Array) -> tuple[int, int]:
    """The recorded partners, then the vetoed, then the other links. Returns how many the first two and all are."""
    count, thorough = 0, 0
    for kind, rows in enumerate((plan.recorded, plan.vetoed, plan.outgoing, plan.incoming)):
        for at in range(rows.indptr[item], rows.indptr[item + 1]):
            partner = rows.indices[at]
            if plan.rank[partner] > plan.rank[item]:
                if weight[partner] != weight[partner]:  # NaN: not listed yet
                    weight[partner], partners[count] = 0, partner
                    count += 1
                if kind == 1:
                    vetoed[partner] = True
                elif kind > 1:
                    weight[partner] += rows.data[at]
        if kind == 1:
            thorough = count
    return thorough, count


@inner
def _test_pair(
    profile: Profile, rows: int, terms: Terms, multiple: bool, dispersion: float, discount: float, result: Array
) -> None:
    together, expected, excess, above = 0.0, 0.0, 0.0, 0
    for row in range(rows):
        figures = profile.figures
        expected += figures[row, EXPECTED]
        if not figures[row, CAMPAIGN]:
            together += figures[row, TOGETHER] - figures[row, EXPECTED]
            excess += figures[row, STATISTIC] - figures[row, MEAN]
            above += figures[row, TOGETHER] > figures[row, EXPECTED]
    sign = 1 if excess > 0 else -1
    result["expected"], result["environments"], result["shared_environments"] = expected, above, rows
    result["sign"], result["p"] = sign, 1
    if together * sign > 0:  # or the lift that people read would contradict the test
        result["p"] = p_value(profile, rows, terms, sign, multiple, dispersion, discount if sign < 0 else 1.0)


@inner
def _excess(profile: Profile, rows: int) -> float:
    excess = 0.0
    for row in range(rows):
        excess += profile.figures[row, STATISTIC] - profile.figures[row, MEAN]
    return excess


@inner
def _count(
    shared: Shared, places: Array, terms: Terms, term_count: int, profile: Profile, customers: Customers, result: Array
) -> tuple[int, float, bool]:
    """Fill the profile. Returns its rows, the size of customers' clumps, and whether repeats were left out of it.

    A result whose `whole_p` is 1 gets the p-value with nothing left out.
    """
    people, top, most, squares = len(places), -1, 1, float(len(places))
    if len(customers.top_shares):
        people, top, most, squares = count_customers(places, shared.customer, profile.repeats)
    result["together"], result["customers"], result["top_customer"] = len(places), people, most
    counted = max(len(places) - most + 1, 1)
    dispersion = max((squares - most * most + 1) / counted - (counted - 1) * customers.concentration, 1.0)
    rows = fill_profile(terms, term_count, shared, places, -1, profile)
    sign = 1 if _excess(profile, rows) > 0 else -1
    if result["whole_p"]:
        result["whole_p"] = p_value(profile, rows, terms, sign, False, 1.0, 1.0)
    if top >= 0 and sign > 0:
        fill_profile(terms, term_count, shared, places, top, profile)
    return rows, dispersion, top >= 0 and sign > 0


@inner
def _prefetch_row(rows: SparseRows, row: int) -> None:
    start = rows.indptr[row]
    for at in range(start, min(rows.indptr[row + 1], start + 4 * _PER_LINE), _PER_LINE):
        prefetch(rows.indices, at)
        prefetch(rows.data, at)


@inner
def _set_shares(counts: SparseRows, environment_sizes: Array, item: int, shares: Array, scale: float) -> None:
    for at in range(counts.indptr[item], counts.indptr[item + 1]):
        shares[counts.indices[at]] = scale * counts.data[at] / environment_sizes[counts.indices[at]]


@inner
def _plain_chance(counts: SparseRows, partner: int, own_shares: Array) -> float:
    """Σ d_i·d_j / n over the environments, which ignores the sizes of baskets."""
    plain = 1e-9
    for at in range(counts.indptr[partner], counts.indptr[partner + 1]):
        plain += own_shares[counts.indices[at]] * counts.data[at]
    return plain


@inner
def _plain_p(together: int, plain: float, sign: int, dispersion: float) -> float:
    """A pair must differ from plain chance too.

    Among baskets of one size, two independent errands crowd each other out, and whatever fills the rest goes together.
    """
    return min(math.erfc((sign * (together - plain) - 0.5) / math.sqrt(2 * plain * dispersion)), 1.0)


@bare_kernel
def test_block(
    incidence: Incidence,
    span: Span,
    chance: Chance,
    plan: Plan,
    customers: Customers,
    room: tuple[Shared, Terms, Profile, Array, Array, Array, Array],
    tested: Tested,
) -> tuple[int, int]:
    """Returns the numbers of results and of campaigns."""
    shared, terms, profile, weight, vetoed, partners, own_shares = room
    size, multiple, figures = len(plan.rank), len(profile.figures) > 1, profile.figures
    item_counts, environment_sizes, strengths = plan.item_counts, plan.environment_sizes, chance.strengths
    kept, campaigns, recorded_row, cells = 0, 0, 0, 0
    for item in range(span[0], span[1]):
        thorough, count = _list_partners(plan, item, weight, partners, vetoed)
        if not count:
            continue
        recorded = plan.recorded.indptr[item + 1] - plan.recorded.indptr[item]
        find_shared(incidence, item, partners[:count], shared)
        set_own(chance, item, terms, True)
        _set_shares(item_counts, environment_sizes, item, own_shares, 1.0)
        for slot in range(count):
            ahead = min(slot + _AHEAD, count - 1)
            if ahead < thorough or shared.indptr[ahead + 1] - shared.indptr[ahead] > LEAST_BASKETS:
                _prefetch_row(item_counts, partners[ahead])
                _prefetch_row(strengths, partners[ahead])
            partner, together = partners[slot], shared.indptr[slot + 1] - shared.indptr[slot]
            link, is_vetoed = (weight[partner] > 0) - (weight[partner] < 0), vetoed[partner]
            weight[partner], vetoed[partner] = np.nan, False
            if slot >= thorough and (link == 0 or (link > 0 and together < LEAST_BASKETS + multiple)):
                continue
            plain = _plain_chance(item_counts, partner, own_shares)
            if slot >= thorough and _plain_p(together, plain, int(link), 1.0) > plan.hopeless:
                continue
            places, result = shared.places[shared.indptr[slot] : shared.indptr[slot + 1]], tested.results[kept]
            result["pair"], result["link"] = min(item, partner) * size + max(item, partner), link
            result["recorded"], result["whole_p"], result["campaign"] = slot < recorded, slot < thorough, False
            rows, dispersion, cut = _count(
                shared, places, terms, expect(chance, partner, terms), profile, customers, result
            )
            for at in range(plan.vetoed.indptr[item], plan.vetoed.indptr[item + is_vetoed]):
                for row in range(rows if plan.vetoed.indices[at] == partner else 0):
                    outlying = profile.environments[row] == plan.vetoed.data[at]
                    if outlying and confirm_campaign(profile, row, shared, places):
                        found = tested.campaigns[campaigns]
                        found[0], found[1] = result["pair"], profile.environments[row]
                        found[2], found[3] = figures[row, TOGETHER], figures[row, EXPECTED]
                        campaigns, result["campaign"] = campaigns + 1, True
            discount = 0.0 if cut else 1.0  # repeats that were left out must not pass for a deficit
            if len(customers.top_shares):
                discount *= (1 - customers.top_shares[item]) * (1 - customers.top_shares[partner])
                # A pair that no regular happens to share shows no clumps of its own, and is no pair of substitutes.
                if together < plain:
                    dispersion = max(dispersion, 1 + customers.habits[item] * customers.habits[partner])
            _test_pair(profile, rows, terms, multiple, dispersion, discount, result)
            result["p"] = max(result["p"], _plain_p(together, plain, int(result["sign"]), dispersion))
            kept += slot < thorough or (result["p"] <= plan.hopeless and result["sign"] == link)
            if slot < recorded:
                for row in range(rows):
                    tested.together.indices[cells] = profile.environments[row]
                    tested.together.data[cells], tested.expected[cells] = figures[row, TOGETHER], figures[row, EXPECTED]
                    cells += 1
                recorded_row += 1
                tested.together.indptr[recorded_row] = cells
        set_own(chance, item, terms, False)
        _set_shares(item_counts, environment_sizes, item, own_shares, 0.0)
    return kept, campaigns


def test_rows(incidence: Incidence, span: Span, chance: Chance, plan: Plan, customers: Customers) -> Tested:
    first, stop = span
    outgoing, incoming, recorded, vetoed = (
        int(rows.indptr[stop] - rows.indptr[first])
        for rows in (plan.outgoing, plan.incoming, plan.recorded, plan.vetoed)
    )
    together = empty_rows(
        np.repeat(np.diff(plan.item_counts.indptr[first : stop + 1]), np.diff(plan.recorded.indptr[first : stop + 1]))
    )
    results = np.empty(outgoing + incoming + recorded + vetoed + 1, RESULT)
    tested = Tested(results, together, np.empty_like(together.data), np.empty((vetoed, 4)))
    profile = Profile.room_for(len(chance.pools.indptr) - 1, customers.total)
    size = len(plan.rank)
    by_partner = np.full(size, np.nan, np.float32), np.zeros(size, bool), np.empty(size, np.uint32)
    room = (
        Shared.room_for(incidence, span),
        Terms.room_for(chance),
        profile,
        *by_partner,
        np.zeros(len(plan.environment_sizes)),
    )
    kept, campaigns = test_block(incidence, span, chance, plan, customers, room, tested)
    cells = together.indptr[-1]
    return Tested(
        results[:kept].copy(), trimmed(together), tested.expected[:cells].copy(), tested.campaigns[:campaigns]
    )
