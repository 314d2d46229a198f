"""Steps 1 and 2 of `stable`: each pair's excess over chance inside the environments, less what the others veto."""

from typing import NamedTuple

import numpy as np

from stablegraph.baskets.counting.incidence import Incidence, Span, count_by_environment, count_partners
from stablegraph.baskets.counting.moments import Moments
from stablegraph.baskets.counting.rows import FREQUENT_PARTNERS, append_frequent, append_strongest, empty_rows, trimmed
from stablegraph.baskets.counting.veto import LEAST_OUTLYING_COUNT, Room, apply_vetoes
from stablegraph.data.arrays import Array, SparseRows
from stablegraph.runtime.compiled import (
    bare_kernel,
    inner,
    move_largest_first,
    prefetch,
    rank_key,
    ranked_index,
)

NEIGHBOURS = 100
_NEGLIGIBLE = 1e-5  # an excess under this share of the count is rounding error
# Weaker correlations may be left out of S_NN. Leaving out stronger ones makes it indefinite on data with long baskets.
_MATERIAL = 0.02
_SHORTLIST_AT_LEAST, _SHORTLIST_AT_MOST = 3, 10  # as multiples of the neighbours
_DEFICIT_SIGMAS = 3  # how far under chance a pair must fall to count as substitutes
_ROOM_FOR_VETOES = 100_000


class Excess(NamedTuple):
    """Rows of S for a span of items."""

    neighbours: SparseRows  # the partners that each item is regressed on
    covariances: SparseRows  # each pair once, in the row of its rarer item
    frequent: SparseRows  # counts of the most frequent partners
    vetoes: Array  # rows of item, partner, environment


@inner
def _shortlist(moments: Moments, item: int, partners: Array, totals: Array, least: int, most: int, keys: Array) -> int:
    """Lead `keys` with the partners worth an exact treatment, by their excess in the pooled data. Return how many."""
    pooled, norms, scale = moments.pooled, moments.norms, moments.scale
    floor, material = _MATERIAL / norms[item], 0
    for at in range(len(partners)):
        partner = partners[at]
        size = abs(totals[partner] * scale - pooled[item] * pooled[partner]) * norms[partner]
        keys[at] = rank_key(size, partner)
        material += size >= floor
    return move_largest_first(keys, len(partners), min(max(material, least), most))


@inner
def _centre(moments: Moments, own: Array, own_shares: Array, listed: Array, totals: Array, candidates: Array) -> int:
    """Turn each listed partner's total into C − E. List and count the `candidates` that a veto could touch."""
    scale, _, indptr, environments, weights, dense_row_of, dense_rows = moments[:7]
    width, count = dense_rows.shape[1], 0
    for partner in listed:
        prefetch(dense_rows, dense_row_of[partner] * width)
        prefetch(dense_rows, dense_row_of[partner] * width + width - 1)
    for partner in listed:
        chance, row = 0.0, dense_row_of[partner]
        if row < 0:
            for at in range(indptr[partner], indptr[partner + 1]):
                chance += own_shares[environments[at]] * weights[at]
        else:
            for environment in own:
                chance += own_shares[environment] * dense_rows[np.uint32(row), environment]
        together = totals[partner] * scale
        totals[partner] = together - chance if abs(together - chance) > _NEGLIGIBLE * together else 0
        candidates[count] = partner
        count += together > LEAST_OUTLYING_COUNT
    return count


@inner
def _append_rows(
    moments: Moments, item: int, listed: Array, excess: Array, width: int, keys: Array, row: int, rows: Excess
) -> None:
    norms, baskets, pooled = moments.norms, moments.baskets, moments.pooled
    count = 0
    for partner in listed:
        keys[count] = rank_key(abs(excess[partner]) * norms[partner], partner)
        clear_deficit = excess[partner] ** 2 > _DEFICIT_SIGMAS**2 * pooled[item] * pooled[partner]
        count += (excess[partner] > 0) | clear_deficit
    append_strongest(rows.neighbours, row, keys, count, width, excess)
    floor, own_rank = _MATERIAL / norms[item], rank_key(baskets[item], item)
    count, material = 0, 0
    for partner in listed:
        size, commoner = abs(excess[partner]) * norms[partner], rank_key(baskets[partner], partner) > own_rank
        keys[count] = rank_key(size, partner)
        count += commoner
        material += commoner & (size >= floor)
    append_strongest(rows.covariances, row, keys, count, max(material, width), excess)


@bare_kernel
def _excess_rows(
    incidence: Incidence,
    moments: Moments,
    widths: Array,
    most: int,
    first: int,
    rows: Excess,
    scratch: tuple[Array, ...],
    room: Room,
) -> int:
    """Returns the number of vetoes."""
    totals, running, own_shares, keys, partners, shortlist, candidates = scratch
    weights, vetoes = incidence.size_weights, 0
    for row, width in enumerate(widths):
        item = first + row
        own = moments.environments[moments.indptr[item] : moments.indptr[item + 1]]
        for at in range(moments.indptr[item], moments.indptr[item + 1]):
            environment = moments.environments[at]
            own_shares[environment] = moments.weights[at] / moments.environment_weights[environment]

        met = partners[: count_partners(incidence, weights, item, totals, partners)]
        append_frequent(rows.frequent, row, met, totals, moments.scale, keys)
        listed = shortlist[: _shortlist(moments, item, met, totals, _SHORTLIST_AT_LEAST * width, most, keys)]
        for at in range(len(listed)):
            listed[at] = ranked_index(keys[at])
        tested = candidates[: _centre(moments, own, own_shares, listed, totals, candidates)]
        if len(tested) and len(own) > 1:
            count_by_environment(incidence, weights, item, tested, running, room.table)
            vetoes = apply_vetoes(moments, item, tested, own_shares, totals, room, vetoes)
        _append_rows(moments, item, listed, totals, width, keys, row, rows)

        for partner in met:
            totals[partner] = 0
        for environment in own:
            own_shares[environment] = 0
    return vetoes


def excess_rows(incidence: Incidence, span: Span, moments: Moments, neighbours: int) -> Excess:
    # A rare item's weaker partners are noise, so it keeps one per basket, and at least a third of the full number.
    widths = np.clip(moments.baskets[slice(*span)], (neighbours + 2) // 3, neighbours).astype(np.int64)
    most = min(_SHORTLIST_AT_MOST * neighbours, incidence.item_total)
    rooms = widths, np.full_like(widths, most), np.full_like(widths, FREQUENT_PARTNERS)
    kept, covariances, frequent = map(empty_rows, rooms)
    rows = Excess(kept, covariances, frequent, np.zeros((0, 3), np.int64))
    size, environments = incidence.item_total + 1, len(moments.environment_weights)
    scratch = *np.zeros((2, size)), np.zeros(environments), np.empty(size, np.int64), *np.empty((3, size), np.uint32)
    found = _ROOM_FOR_VETOES
    while True:  # at most twice
        room = Room.of(most, environments, found)
        found = _excess_rows(incidence, moments, widths, most, span[0], rows, scratch, room)
        if found <= len(room.vetoes):
            return Excess(trimmed(kept), trimmed(covariances), trimmed(frequent), room.vetoes[:found].copy())


def frequent_and_vetoed(incidence: Incidence, span: Span, moments: Moments) -> tuple[SparseRows, Array]:
    """For a learner that doesn't use S: every method's campaigns are found by the same veto."""
    rows = excess_rows(incidence, span, moments, NEIGHBOURS)
    return rows.frequent, rows.vetoes
