"""Steps 1 and 2 of `stable`: each pair's excess over chance inside the environments, less what the others veto."""

from typing import NamedTuple, Self

import numpy as np

from stablegraph.baskets.counting.incidence import Incidence, Span, count_by_environment, count_partners
from stablegraph.baskets.counting.margins import Margins
from stablegraph.baskets.counting.rows import TieOrder, append_strongest, empty_rows, item_key, keyed_item, trimmed
from stablegraph.baskets.counting.veto import LEAST_OUTLYING_COUNT, veto
from stablegraph.data.arrays import Array, SparseRows, row_indices
from stablegraph.runtime.compiled import inner, large_kernel, move_largest_first, prefetch

DAMPING = 10.0  # added to every variance, so that a handful of baskets can't make a strong link
# An item in at least this share of the environments gets a dense row, so those rows take at most twice the sparse ones.
_WIDESPREAD = 0.25
NEIGHBOURS = 100
_NEGLIGIBLE = 1e-5  # an excess under this share of the count is rounding error
# Weaker correlations may be left out of S_NN. Leaving out stronger ones makes it indefinite on data with long baskets.
_MATERIAL = 0.02
_SHORTLIST_AT_LEAST, _SHORTLIST_AT_MOST = 3, 10  # as multiples of the neighbours
_DEFICIT_SIGMAS = 3  # how far under chance a pair must fall to get a negative weight
_FREQUENT_PARTNERS, _LEAST_FREQUENT_COUNT = 20, 3  # the partners whose counts are kept so that `explain` has them
_USUAL_VETOES = 100_000  # a block with more is scanned again


class Moments(NamedTuple):
    """What `stable` needs to know of single items. All weights are scaled so that the mean basket weighs 1."""

    scale: float
    basket_total: int
    environment_weights: Array  # W_m
    indptr: Array  # with the next two, d_mi as sparse rows of items
    environments: Array
    weights: Array
    dense_row_of: Array  # -1 for an item with no dense row
    dense_rows: Array
    baskets: Array  # per item, unweighted
    pooled: Array  # Σ_m d_mi / √(Σ_m W_m), so that a product of two is the count by chance in the pooled data
    variance: Array  # S_ii
    norms: Array  # 1 / √(S_ii + DAMPING)
    order: TieOrder
    compared: bool  # as in `Margins`

    @classmethod
    def of(cls, margins: Margins) -> Self:
        indptr, environments, _ = margins.item_counts
        scale = float(margins.environment_sizes.sum() / margins.environment_weights.sum())
        totals = margins.environment_weights * scale
        weights = margins.item_weights * scale
        widespread = np.diff(indptr) >= _WIDESPREAD * len(totals)
        dense_row_of = np.where(widespread, np.cumsum(widespread) - 1, -1).astype(np.int32)
        dense_rows = np.zeros((widespread.sum(), len(totals)), np.float32)
        rows = dense_row_of[row_indices(indptr)]
        dense_rows[rows[rows >= 0], environments[rows >= 0]] = weights[rows >= 0]
        variance = np.maximum(margins.item_counts.row_sums(weights * (1 - weights / totals[environments])), 0)
        # Where no two environments share an item, as for local graphs, each pair has only its own one's chance.
        pooled_weight = totals[environments] if np.diff(indptr).max() == 1 else totals.sum()
        return cls(
            scale=scale,
            basket_total=int(margins.environment_sizes.sum()),
            environment_weights=totals,
            indptr=indptr.astype(np.uint64),
            environments=environments.astype(np.uint32),
            weights=weights.astype(np.float32),
            dense_row_of=dense_row_of,
            dense_rows=dense_rows,
            baskets=margins.item_baskets().astype(np.float32),
            pooled=margins.item_counts.row_sums(weights / np.sqrt(pooled_weight)).astype(np.float32),
            variance=variance.astype(np.float32),
            norms=((variance + DAMPING) ** -0.5).astype(np.float32),
            order=margins.tie_order(),
            compared=margins.compared,
        )


class Excess(NamedTuple):
    """Rows of S for a span of items."""

    neighbours: SparseRows  # the partners that each item is regressed on
    covariances: SparseRows  # each pair once, in the row of its rarer item
    frequent: SparseRows  # counts of the most frequent partners
    vetoes: Array  # rows of item, partner, environment
    doubted: Array  # for each veto, the excess that it took on thin evidence


class VetoWorkspace(NamedTuple):
    """For the vetoes of a block of items. All but the first and the last two have an entry for each environment."""

    table: Array  # the partners' counts in each of an item's environments
    counts: Array
    chance: Array
    scarcer: Array
    z_scores: Array
    shared: Array  # the environments that have both items
    outlying: Array
    vetoes: Array  # rows of item, partner and environment
    doubted: Array  # for each veto

    @classmethod
    def allocate(cls, partners: int, environments: int, vetoes: int) -> Self:
        counts, chance, scarcer, z_scores = np.empty((4, environments + 1))
        shared, outlying = np.empty((2, environments + 1), np.int64)
        table = np.empty(partners * environments, np.float32)
        found = np.empty((vetoes, 3), np.int64)
        return cls(table, counts, chance, scarcer, z_scores, shared, outlying, found, np.empty(vetoes, np.float32))


class _Scratch(NamedTuple):
    """For the partners of one item."""

    totals: Array  # by item: the weight of the shared baskets, and later the excess. All 0 between uses
    running: Array  # by item, for `count_by_environment`
    own_shares: Array  # by environment: the item's d_mi / W_m
    keys: Array
    partners: Array  # all that it met
    shortlist: Array  # followed by those that it avoids
    candidates: Array  # for a veto

    @classmethod
    def allocate(cls, items: int, environments: int) -> Self:
        return cls(
            totals=np.zeros(items + 1),
            running=np.zeros(items + 1),
            own_shares=np.zeros(environments),
            keys=np.empty(items + 1, np.int64),
            partners=np.empty(items + 1, np.uint32),
            shortlist=np.empty(items + 1, np.uint32),
            candidates=np.empty(items + 1, np.uint32),
        )


@inner
def _chance(moments: Moments, own: Array, own_shares: Array, partner: int) -> float:
    """E, summed over the item's `own` environments."""
    chance = 0.0
    row = moments.dense_row_of[partner]
    if row < 0:
        for at in range(moments.indptr[partner], moments.indptr[partner + 1]):
            chance += own_shares[moments.environments[at]] * moments.weights[at]
    else:
        for environment in own:
            chance += own_shares[environment] * moments.dense_rows[np.uint32(row), environment]
    return chance


@inner
def _list_avoided(moments: Moments, item: int, own: Array, own_shares: Array, totals: Array, avoided: Array) -> int:
    """List and count the items that it never met, though chance predicts many baskets. Their totals become −E.

    They may be its neighbours, but stay out of S_NN: some of the pairs that never met, without the rest, unsettle it.
    """
    enough = _DEFICIT_SIGMAS**2
    share = moments.baskets[item] / moments.basket_total
    count = 0
    for partner in moments.order.item_at:
        if share * moments.baskets[partner] <= enough:
            break  # the rest are rarer still
        if partner != item and totals[partner] == 0:
            chance = _chance(moments, own, own_shares, partner)
            if chance > enough:
                totals[partner] = -chance
                avoided[count] = partner
                count += 1
    return count


@inner
def _shortlist(moments: Moments, item: int, partners: Array, totals: Array, least: int, most: int, keys: Array) -> int:
    """Lead `keys` with the partners worth an exact treatment, by their excess in the pooled data. Return how many."""
    pooled = moments.pooled
    norms = moments.norms
    scale = moments.scale
    floor = _MATERIAL / norms[item]
    material = 0
    for at in range(len(partners)):
        partner = partners[at]
        size = abs(totals[partner] * scale - pooled[item] * pooled[partner]) * norms[partner]
        keys[at] = item_key(moments.order, size, partner)
        material += size >= floor
    return move_largest_first(keys, len(partners), min(max(material, least), most))


@inner
def _centre(moments: Moments, own: Array, own_shares: Array, listed: Array, totals: Array, candidates: Array) -> int:
    """Turn each listed partner's total into C − E. List and count the `candidates` that a veto could touch."""
    dense_row_of, dense_rows = moments.dense_row_of, moments.dense_rows
    width = dense_rows.shape[1]
    count = 0
    for partner in listed:
        prefetch(dense_rows, dense_row_of[partner] * width)
        prefetch(dense_rows, dense_row_of[partner] * width + width - 1)
    for partner in listed:
        chance = _chance(moments, own, own_shares, partner)
        together = totals[partner] * moments.scale
        totals[partner] = together - chance if abs(together - chance) > _NEGLIGIBLE * together else 0
        candidates[count] = partner
        count += together > LEAST_OUTLYING_COUNT
    return count


@inner
def _apply_vetoes(
    moments: Moments, item: int, partners: Array, own_shares: Array, excess: Array, workspace: VetoWorkspace, found: int
) -> int:
    """Lower each partner's `excess` by what is vetoed. `own_shares` has the item's d_mi / W_m in every environment.

    Vetoes are listed after the `found` ones while they fit, and the new number of them all is returned.
    """
    own = moments.environments[moments.indptr[item] : moments.indptr[item + 1]]
    for slot in range(len(partners)):
        partner = partners[slot]
        high = 0
        for place in range(len(own)):
            high += workspace.table[place * len(partners) + slot] * moments.scale > LEAST_OUTLYING_COUNT
        if not high:
            continue
        both, place = 0, 0
        for at in range(moments.indptr[partner], moments.indptr[partner + 1]):
            environment = moments.environments[at]
            share = own_shares[environment]
            if share > 0:
                while own[place] != environment:
                    place += 1
                workspace.shared[both] = environment
                workspace.counts[both] = workspace.table[place * len(partners) + slot] * moments.scale
                workspace.chance[both] = share * moments.weights[at]
                workspace.scarcer[both] = min(share * moments.environment_weights[environment], moments.weights[at])
                both += 1
        vetoed, lost, doubted = veto(
            workspace.counts, workspace.chance, workspace.scarcer, both, workspace.outlying, workspace.z_scores
        )
        excess[partner] -= lost
        for at in range(vetoed):
            if found < len(workspace.vetoes):
                workspace.vetoes[found, 0] = item
                workspace.vetoes[found, 1] = partner
                workspace.vetoes[found, 2] = workspace.shared[workspace.outlying[at]]
                workspace.doubted[found] = doubted / vetoed
            found += 1
    return found


@inner
def _append_frequent(moments: Moments, partners: Array, totals: Array, keys: Array, row: int, rows: SparseRows) -> None:
    count = 0
    for partner in partners:
        if totals[partner] * moments.scale >= _LEAST_FREQUENT_COUNT:
            keys[count] = item_key(moments.order, totals[partner], partner)
            count += 1
    append_strongest(rows, row, keys, count, _FREQUENT_PARTNERS, totals, moments.order)


@inner
def _append_neighbours(
    moments: Moments, item: int, listed: Array, excess: Array, width: int, keys: Array, row: int, rows: SparseRows
) -> None:
    norms = moments.norms
    pooled = moments.pooled
    order = moments.order
    count = 0
    for partner in listed:
        keys[count] = item_key(order, abs(excess[partner]) * norms[partner], partner)
        clear_deficit = excess[partner] ** 2 > _DEFICIT_SIGMAS**2 * pooled[item] * pooled[partner]
        count += (excess[partner] > 0) | clear_deficit
    append_strongest(rows, row, keys, count, width, excess, order)


@inner
def _append_covariances(
    moments: Moments, item: int, listed: Array, excess: Array, width: int, keys: Array, row: int, rows: SparseRows
) -> None:
    """Those with the commoner items."""
    norms = moments.norms
    order = moments.order
    floor = _MATERIAL / norms[item]
    count, material = 0, 0
    for partner in listed:
        size = abs(excess[partner]) * norms[partner]
        commoner = order.place[partner] < order.place[item]
        keys[count] = item_key(order, size, partner)
        count += commoner
        material += commoner & (size >= floor)
    append_strongest(rows, row, keys, count, max(material, width), excess, order)


@large_kernel
def _excess_rows(
    incidence: Incidence,
    moments: Moments,
    widths: Array,
    most: int,
    first: int,
    rows: Excess,
    scratch: _Scratch,
    workspace: VetoWorkspace,
) -> int:
    """Returns the number of vetoes."""
    totals = scratch.totals
    own_shares = scratch.own_shares
    keys = scratch.keys
    weights = incidence.size_weights
    vetoes = 0
    for row, width in enumerate(widths):
        item = first + row
        own = moments.environments[moments.indptr[item] : moments.indptr[item + 1]]
        for at in range(moments.indptr[item], moments.indptr[item + 1]):
            environment = moments.environments[at]
            own_shares[environment] = moments.weights[at] / moments.environment_weights[environment]

        met = scratch.partners[: count_partners(incidence, weights, item, totals, scratch.partners)]
        _append_frequent(moments, met, totals, keys, row, rows.frequent)
        listed = scratch.shortlist[: _shortlist(moments, item, met, totals, _SHORTLIST_AT_LEAST * width, most, keys)]
        for at in range(len(listed)):
            listed[at] = keyed_item(moments.order, keys[at])
        avoided = _list_avoided(moments, item, own, own_shares, totals, scratch.shortlist[len(listed) :])
        predictors = scratch.shortlist[: len(listed) + avoided]
        tested = scratch.candidates[: _centre(moments, own, own_shares, listed, totals, scratch.candidates)]
        if moments.compared and len(tested) and len(own) > 1:
            count_by_environment(incidence, weights, item, tested, scratch.running, workspace.table)
            vetoes = _apply_vetoes(moments, item, tested, own_shares, totals, workspace, vetoes)
        _append_neighbours(moments, item, predictors, totals, width, keys, row, rows.neighbours)
        _append_covariances(moments, item, listed, totals, width, keys, row, rows.covariances)

        for partner in met:
            totals[partner] = 0
        for partner in predictors:
            totals[partner] = 0
        for environment in own:
            own_shares[environment] = 0
    return vetoes


def excess_rows(incidence: Incidence, span: Span, moments: Moments, neighbours: int) -> Excess:
    # A rare item's weaker partners are noise, so it keeps one per basket, and at least a third of the full number.
    widths = np.clip(moments.baskets[slice(*span)], (neighbours + 2) // 3, neighbours).astype(np.int64)
    most = min(_SHORTLIST_AT_MOST * neighbours, incidence.item_total)
    kept = empty_rows(widths)
    covariances = empty_rows(np.full_like(widths, most))
    frequent = empty_rows(np.full_like(widths, _FREQUENT_PARTNERS))
    rows = Excess(kept, covariances, frequent, np.zeros((0, 3), np.int64), np.zeros(0, np.float32))
    environments = len(moments.environment_weights)
    scratch = _Scratch.allocate(incidence.item_total, environments)
    found = _USUAL_VETOES
    while True:  # at most twice
        workspace = VetoWorkspace.allocate(most, environments, found)
        found = _excess_rows(incidence, moments, widths, most, span[0], rows, scratch, workspace)
        if found <= len(workspace.vetoes):
            vetoes = workspace.vetoes[:found].copy()
            doubted = workspace.doubted[:found].copy()
            return Excess(trimmed(kept), trimmed(covariances), trimmed(frequent), vetoes, doubted)


def frequent_and_vetoed(incidence: Incidence, span: Span, moments: Moments) -> tuple[SparseRows, Array]:
    """For a learner that doesn't use S: every method's campaigns are found by the same veto."""
    rows = excess_rows(incidence, span, moments, NEIGHBOURS)
    return rows.frequent, rows.vetoes
