"""The counts behind filled pages. A pair of lines in a basket of s items weighs s^-1/2."""

from typing import Any

import numpy as np

from stablegraph.baskets.counting.incidence import Incidence, Span, count_partners
from stablegraph.baskets.counting.rows import TieOrder, append_strongest, empty_rows, item_key, trimmed
from stablegraph.data.arrays import Array, SparseRows
from stablegraph.runtime.compiled import bare_kernel

# Taken off each pair of items, in baskets of the pair's mean weight. Most pairs that met once did so by chance.
_DISCOUNT = 0.5


def _rows(incidence: Incidence, columns: Array, width: int) -> Any:
    indptr = incidence.indptr.view(np.int64).copy()  # SciPy may sum a row's repeats in place
    return SparseRows(indptr, columns.astype(np.int32), np.ones(len(columns))).to_scipy(width)


def companion_weights(incidence: Incidence) -> Array:
    """For each item, the weight of the other lines in its baskets."""
    by_basket = incidence.size_weights * (incidence.sizes - 1.0)
    return np.bincount(incidence.indices.view(np.int32), np.repeat(by_basket, incidence.sizes), incidence.item_total)


def category_pairs(incidence: Incidence, category_of: Array, category_total: int) -> Any:
    """The weight of the pairs of lines between each two categories, or within one, as a SciPy array."""
    from scipy.sparse import diags_array

    lines = _rows(incidence, category_of[incidence.indices], category_total)
    lines.sum_duplicates()
    weighted = diags_array(incidence.size_weights.astype(np.float64)) @ lines
    return (lines.T @ weighted - diags_array(weighted.sum(axis=0))).tocsr()  # a line is no partner of itself


@bare_kernel
def _partner_rows(
    incidence: Incidence,
    first: int,
    promise: tuple[Array, Array],
    width: int,
    order: TieOrder,
    scratch: tuple[Array, ...],
    rows: SparseRows,
) -> None:
    (prior, appeal), (ones, together, totals, partners, keys) = promise, scratch
    for row in range(len(rows.indptr) - 1):
        count_partners(incidence, ones, first + row, together, partners)
        met = count_partners(incidence, incidence.size_weights, first + row, totals, partners)
        for at, partner in enumerate(partners[:met]):
            totals[partner] *= 1 - _DISCOUNT / together[partner]
            keys[at] = item_key(order, (totals[partner] + prior[partner]) * appeal[partner], partner)
        append_strongest(rows, row, keys, met, width, totals, order)
        for partner in partners[:met]:
            together[partner] = totals[partner] = 0


def partner_rows(
    incidence: Incidence, span: Span, prior: Array, appeal: Array, width: int, order: TieOrder
) -> SparseRows:
    """Each item's weighted, discounted counts with the partners of the largest (count + prior) · appeal."""
    size, ones = len(prior), np.ones_like(incidence.size_weights)
    scratch = ones, np.zeros(size), np.zeros(size), np.empty(size + 1, np.uint32), np.empty(size + 1, np.int64)
    rows = empty_rows(np.full(span[1] - span[0], min(width, size)))
    _partner_rows(incidence, span[0], (prior, appeal), width, order, scratch, rows)
    return trimmed(rows)
