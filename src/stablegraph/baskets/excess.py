"""Steps 1 and 2 of `stable`: each pair's excess over chance inside the environments, less what the others veto."""

from typing import NamedTuple

import numpy as np

from stablegraph.baskets.incidence import Incidence, Span, count_by_environment, count_partners
from stablegraph.baskets.moments import Moments
from stablegraph.baskets.rows import append_frequent, append_strongest, empty_rows, trimmed
from stablegraph.baskets.veto import LEAST_SUSPECT_COUNT, veto
from stablegraph.core.arrays import Array, SparseRows
from stablegraph.core.compiled import kernel, move_largest_first, rank_key, ranked_index

DAMPING = 10.0  # added to every variance, so that a handful of baskets can't make a strong link
_NEGLIGIBLE = 1e-5  # an excess under this share of the count is rounding error


class Widths(NamedTuple):
    """How many partners each item keeps at each stage."""

    shortlist: Array
    neighbours: Array
    covariances: Array
    frequent: Array


class Excess(NamedTuple):
    """Rows of S for a span of items."""

    neighbours: SparseRows  # the partners that each item is regressed on
    covariances: SparseRows  # each pair once, in the row of its rarer item
    frequent: SparseRows  # counts of the most frequent partners
    vetoes: Array  # rows of item, partner, environment


@kernel
def _chance(moments: Moments, own_environments: Array, own_shares: Array, partner: int) -> float:
    """Σ_m d_mi·d_mj / W_m, by way of the partner's dense row if it has one."""
    chance, row = 0.0, moments.dense_row_of[partner]
    if row >= 0:
        for environment in own_environments:
            chance += own_shares[environment] * moments.dense_rows[np.uint32(row), environment]
    else:
        for at in range(moments.starts[partner], moments.starts[partner + 1]):
            chance += own_shares[moments.environments[at]] * moments.weights[at]
    return chance


@kernel
def _apply_vetoes(
    moments: Moments,
    item: int,
    partners: Array,
    table: Array,
    own_shares: Array,
    place_of: Array,
    excess: Array,
    vetoes: list[int],
) -> None:
    size = table.shape[1]
    counts, chance, scarcer, surprise = np.empty(size), np.empty(size), np.empty(size), np.empty(size + 1)
    shared, suspects = np.empty(size + 1, np.int64), np.empty(size + 1, np.int64)
    for slot, partner in enumerate(partners):
        high = 0
        for place in range(size):
            high += table[slot, place] * moments.scale > LEAST_SUSPECT_COUNT
        if not high:
            continue
        both = 0
        for at in range(moments.starts[partner], moments.starts[partner + 1]):
            environment = moments.environments[at]
            share = own_shares[environment]
            if share > 0:
                shared[both] = environment
                counts[both] = table[slot, place_of[environment]] * moments.scale
                chance[both] = share * moments.weights[at]
                scarcer[both] = min(share * moments.environment_weights[environment], moments.weights[at])
                both += 1
        accused, lost = veto(counts, chance, scarcer, both, suspects, surprise)
        excess[partner] -= lost
        for at in suspects[:accused]:
            vetoes.append(item)
            vetoes.append(np.int64(partner))  # type: ignore[arg-type]
            vetoes.append(shared[at])


@kernel
def _excess_rows(
    incidence: Incidence,
    weights: Array,
    moments: Moments,
    widths: Widths,
    first: int,
    neighbours: SparseRows,
    covariances: SparseRows,
    frequent: SparseRows,
) -> Array:
    item_total, environment_total = len(moments.pooled), len(moments.environment_weights)
    totals, running, excess = np.zeros(item_total), np.zeros(item_total), np.empty(item_total)
    partners, keys = np.empty(item_total + 1, np.uint32), np.empty(item_total + 1, np.int64)
    own_shares, place_of = np.zeros(environment_total), np.zeros(environment_total, np.uint32)
    norms = np.empty(item_total, np.float32)
    for item in range(item_total):
        norms[item] = 1 / np.sqrt(moments.variance[item] + DAMPING)
    vetoes = [0][:0]

    for row in range(len(neighbours.starts) - 1):
        item = first + row
        own_environments = moments.environments[moments.starts[item] : moments.starts[item + 1]]
        for place, environment in enumerate(own_environments):
            own_weight = moments.weights[np.int64(moments.starts[item]) + place]
            own_shares[environment] = own_weight / moments.environment_weights[environment]
            place_of[environment] = place

        met = count_partners(incidence, weights, item, totals, partners)
        append_frequent(frequent, row, partners[:met], totals, moments.scale, widths.frequent[item], keys)
        # Chance in the pooled data costs one product, and is close enough to pick whom to treat exactly.
        for at in range(met):
            partner = partners[at]
            count = excess[partner] = totals[partner] * moments.scale
            totals[partner] = 0
            keys[at] = rank_key(abs(count - moments.pooled[item] * moments.pooled[partner]) * norms[partner], partner)
        listed = move_largest_first(keys, met, widths.shortlist[item])

        suspects = 0
        for at in range(listed):
            partner = np.uint32(ranked_index(keys[at]))
            count = excess[partner]
            surplus = count - _chance(moments, own_environments, own_shares, partner)  # type: ignore[arg-type]
            excess[partner] = surplus if abs(surplus) > _NEGLIGIBLE * count else 0
            partners[suspects] = partner
            suspects += count > LEAST_SUSPECT_COUNT
        if suspects and len(own_environments) > 1:
            table = count_by_environment(incidence, weights, item, partners[:suspects], running, len(own_environments))
            _apply_vetoes(moments, item, partners[:suspects], table, own_shares, place_of, excess, vetoes)
        for environment in own_environments:
            own_shares[environment] = 0

        for at in range(listed):
            partners[at] = ranked_index(keys[at])
        count = 0
        for partner in partners[:listed]:
            keys[count] = rank_key(abs(excess[partner]) * norms[partner], partner)
            count += excess[partner] > 0
        append_strongest(neighbours, row, keys, count, widths.neighbours[item], excess)
        count = 0
        for partner in partners[:listed]:
            keys[count] = rank_key(abs(excess[partner]) * norms[partner], partner)
            count += rank_key(moments.baskets[partner], partner) > rank_key(moments.baskets[item], item)
        append_strongest(covariances, row, keys, count, widths.covariances[item], excess)
    return np.array(vetoes).reshape(-1, 3)


def excess_rows(shared: tuple[Incidence, Array, Moments, Widths], span: Span) -> Excess:
    incidence, weights, moments, widths = shared
    rows = [empty_rows(width[slice(*span)]) for width in (widths.neighbours, widths.covariances, widths.frequent)]
    vetoes = _excess_rows(incidence, weights, moments, widths, span[0], *rows)
    neighbours, covariances, frequent = map(trimmed, rows)
    return Excess(neighbours, covariances, frequent, vetoes)
