"""From the baskets to a pair's table: what was seen, and what chance gives, in each environment and class of size.

The tables of one item's pairs are made together. `find_shared` and `set_strengths` prepare the item, and `fill_cells`
then gives the cells of each partner in turn.
"""

from typing import NamedTuple, Self

import numpy as np

from stablegraph.baskets.counting.incidence import Incidence, Span
from stablegraph.baskets.evidence.chance import POOL, Chance, pooled_strength
from stablegraph.baskets.evidence.pair_test import CELL, CLASS_OF, CLASSES, ROW, Buyers
from stablegraph.data.arrays import Array, SparseRows
from stablegraph.runtime.compiled import bare_kernel, inner, prefetch

_AHEAD = 8  # baskets that are fetched from memory before they are needed


class SharedBaskets(NamedTuple):
    """The baskets that one item shares with each of some partners. A place is a position among the item's baskets."""

    stratum: Array  # by place
    customer: Array  # by place; -1 if unknown
    slot_of: Array  # by item: its number among the partners, counted from 1, or 0
    indptr: Array  # by partner: where the places that it shares start, in `places`
    places: Array  # partner after partner, and for each in order of environment
    hits: Array  # rows of slot and place, as they are found

    @classmethod
    def allocate(cls, incidence: Incidence, span: Span) -> Self:
        places = int(np.diff(incidence.item_indptr[span[0] : span[1] + 1]).max())
        lines = min(places * int(incidence.sizes.max()), len(incidence.indices)) + 1  # most are never touched
        return cls(
            stratum=np.empty(places, np.uint32),
            customer=np.full(places, -1, np.int32),
            slot_of=np.zeros(incidence.item_total, np.uint32),
            indptr=np.zeros(incidence.item_total + 3, np.int64),
            places=np.empty(lines, np.uint32),
            hits=np.empty((lines, 2), np.uint32),
        )


class TableWorkspace(NamedTuple):
    """The arrays in which one pair's table is made."""

    cells: Array
    rows: Array
    cell_of: Array  # by stratum
    own_strengths: Array  # by stratum: those of the item whose pairs are being tested
    by_customer: Array  # counts of baskets, which are all 0 between uses

    @classmethod
    def allocate(cls, environments: int, customers: int) -> Self:
        strata = environments * CLASSES
        return cls(
            cells=np.zeros(strata + 1, CELL),
            rows=np.zeros(environments, ROW),
            cell_of=np.zeros(strata, np.uint32),
            own_strengths=np.zeros(strata, np.float32),
            by_customer=np.zeros(customers + 1, np.int32),
        )


@inner
def find_shared(incidence: Incidence, item: int, partners: Array, shared: SharedBaskets) -> None:
    """Fill in the places that each partner shares with the item."""
    indptr, indices, environment_of, item_indptr, item_baskets = incidence[:5]
    baskets = item_baskets[item_indptr[item] : item_indptr[item + 1]]
    for place, basket in enumerate(baskets):
        ahead = baskets[min(place + 2 * _AHEAD, len(baskets) - 1)]
        prefetch(indptr, ahead)
        prefetch(environment_of, ahead)
        prefetch(indices, indptr[basket])
        size = indptr[basket + 1] - indptr[basket]
        shared.stratum[place] = environment_of[basket] * CLASSES + CLASS_OF[size]
        if len(incidence.customer_of):
            shared.customer[place] = incidence.customer_of[basket]
    for slot, partner in enumerate(partners):
        shared.slot_of[partner] = slot + 1
    hits, count = shared.hits, np.uint64(0)
    for place, basket in enumerate(baskets):
        ahead = baskets[min(place + _AHEAD, len(baskets) - 1)]
        prefetch(indices, indptr[ahead])
        prefetch(indices, indptr[ahead + 1])
        for at in range(indptr[basket], indptr[basket + 1]):
            slot = shared.slot_of[indices[at]]
            hits[count, 0], hits[count, 1] = slot, place
            count += np.uint64(slot > 0)
    for partner in partners:
        shared.slot_of[partner] = 0

    # A counting sort of the hits by slot.
    starts, places = shared.indptr, shared.places
    for slot in range(len(partners) + 2):
        starts[slot] = 0
    for at in range(count):
        starts[hits[at, 0] + 1] += 1
    for slot in range(len(partners)):
        starts[slot + 2] += starts[slot + 1]
    for at in range(count):
        places[starts[hits[at, 0]]] = hits[at, 1]
        starts[hits[at, 0]] += 1


@inner
def set_strengths(chance: Chance, item: int, own_strengths: Array, factor: float) -> None:
    """Write the item's strength in each of its strata, with a `factor` of 1, or clear them away with 0."""
    strengths, pools = chance
    for at in range(strengths.indptr[item], strengths.indptr[item + 1]):
        stratum = strengths.indices[at]
        own_strengths[stratum] = strengths.data[at] * factor
        if stratum % CLASSES == POOL:
            odds = np.float64(strengths.data[at])
            for thin in range(pools.indptr[stratum // CLASSES], pools.indptr[stratum // CLASSES + 1]):
                own_strengths[pools.strata[thin]] = pooled_strength(pools, thin, item, odds) * factor


@inner
def set_shares(counts: SparseRows, environment_sizes: Array, item: int, shares: Array, factor: float) -> None:
    """Write the item's share of each environment's baskets, with a `factor` of 1, or clear them away with 0."""
    for at in range(counts.indptr[item], counts.indptr[item + 1]):
        shares[counts.indices[at]] = factor * counts.data[at] / environment_sizes[counts.indices[at]]


@inner
def _append_cell(cells: Array, cell_of: Array, count: np.uint64, stratum: np.uint32, expected: float) -> np.uint64:
    """Returns the new count. A cell that chance gives nothing is overwritten by the next, which spares a branch."""
    cell = cells[count]
    cell.environment, cell.size_class = stratum // np.uint32(CLASSES), stratum % np.uint32(CLASSES)
    cell.together, cell.repeats, cell.expected = 0, 0, expected
    cell_of[stratum] = count
    return count + np.uint64(expected > 0)


@inner
def fill_cells(chance: Chance, partner: int, shared: SharedBaskets, places: Array, workspace: TableWorkspace) -> int:
    """Fill a cell for each stratum that has both the item and this partner, and return their number."""
    strengths, pools = chance
    cells, _, cell_of, own_strengths, _ = workspace
    count = np.uint64(0)
    for at in range(np.uint64(strengths.indptr[partner]), np.uint64(strengths.indptr[partner + 1])):
        stratum = np.uint32(strengths.indices[at])
        if stratum % np.uint32(CLASSES) != POOL:
            count = _append_cell(cells, cell_of, count, stratum, own_strengths[stratum] * strengths.data[at])
        elif own_strengths[stratum] > 0:
            odds = np.float64(strengths.data[at])
            for thin in range(pools.indptr[stratum // CLASSES], pools.indptr[stratum // CLASSES + 1]):
                pooled = np.uint32(pools.strata[thin])
                expected = own_strengths[pooled] * pooled_strength(pools, thin, partner, odds)
                count = _append_cell(cells, cell_of, count, pooled, expected)
    for place in places:
        cells[cell_of[shared.stratum[place]]].together += 1
    return int(np.int64(count))


class CustomerCounts(NamedTuple):
    """Of some baskets. Each basket of an unknown customer is another person's."""

    customers: int
    anonymous: int  # the baskets of unknown customers
    most: int  # the baskets of the customer who has most
    tied: int  # how many customers have that many, if it is more than one basket
    same_buyer_pairs: float  # Σ n·(n − 1) over the customers, where n is their baskets


@inner
def count_customers(places: Array, customer: Array, by_customer: Array) -> CustomerCounts:
    anonymous = len(places)
    for place in places:
        if customer[place] >= 0:
            by_customer[customer[place]] += 1
            anonymous -= 1
    customers, most, tied, same_buyer_pairs = len(places), 1, 0, 0.0
    for place in places:
        if customer[place] >= 0:
            baskets = by_customer[customer[place]]
            by_customer[customer[place]] = 0  # so that each customer is counted once
            if baskets > 1:
                customers -= baskets - 1
                same_buyer_pairs += baskets * (baskets - 1.0)
                if baskets > most:
                    most, tied = baskets, 0
                tied += baskets == most
    return CustomerCounts(customers, anonymous, most, tied, same_buyer_pairs)


@inner
def mark_repeats(shared: SharedBaskets, places: Array, counts: CustomerCounts, workspace: TableWorkspace) -> None:
    """Fill in the cells' repeats, so that the most frequent buyer counts as one basket.

    The repeats are spread evenly over that buyer's baskets, and over buyers who tie, so that no id decides which go.
    """
    cells, _, cell_of, _, by_customer = workspace
    customer, share = shared.customer, (counts.most - 1) / (counts.most * counts.tied)
    for place in places:
        if customer[place] >= 0:
            by_customer[customer[place]] += 1
    for place in places:
        if customer[place] >= 0 and by_customer[customer[place]] == counts.most:
            cells[cell_of[shared.stratum[place]]].repeats += share
    for place in places:
        if customer[place] >= 0:
            by_customer[customer[place]] = 0


@inner
def allow_for_customers(
    shared: SharedBaskets, places: Array, concentration: float, workspace: TableWorkspace
) -> Buyers:
    """Fill in the cells' repeats, and give what the test of a positive link needs to know of these baskets' buyers."""
    counts = count_customers(places, shared.customer, workspace.by_customer)
    if counts.most > 1:
        mark_repeats(shared, places, counts, workspace)
    return Buyers(counts.same_buyer_pairs - counts.most * (counts.most - 1.0), concentration, (0.0, 0.0), (0.0, 0.0))


@bare_kernel
def _count_item_repeats(incidence: Incidence, first: int, by_customer: Array, repeats: Array) -> None:
    for row in range(len(repeats)):
        baskets = incidence.item_baskets[incidence.item_indptr[first + row] : incidence.item_indptr[first + row + 1]]
        counts = count_customers(baskets, incidence.customer_of, by_customer)
        repeats[row, 0], repeats[row, 1] = counts.most - 1, counts.same_buyer_pairs


def item_repeats(incidence: Incidence, span: Span, customers: int) -> Array:
    """A row for each item: the repeats of its most frequent buyer, and Σ n·(n − 1) over all its buyers."""
    repeats = np.zeros((span[1] - span[0], 2))
    _count_item_repeats(incidence, span[0], np.zeros(customers + 1, np.int32), repeats)
    return repeats
