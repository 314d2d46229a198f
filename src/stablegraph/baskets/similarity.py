"""The kernel of `cooccurrence` and `cosine`."""

import numpy as np

from stablegraph.baskets.incidence import Incidence, Span, count_partners, scan
from stablegraph.baskets.rows import FREQUENT_PARTNERS, append_frequent, append_strongest, empty_rows, trimmed
from stablegraph.core.arrays import Array, SparseRows
from stablegraph.core.compiled import kernel, rank_key


@kernel
def _similar_rows(
    incidence: Incidence, ones: Array, norms: Array, first: int, width: int, similar: SparseRows, frequent: SparseRows
) -> None:
    size = len(norms)
    totals, partners, keys = np.zeros(size), np.empty(size + 1, np.uint32), np.empty(size + 1, np.int64)
    for row in range(len(similar.starts) - 1):
        item = first + row
        met = count_partners(incidence, ones, item, totals, partners)
        append_frequent(frequent, row, partners[:met], totals, 1.0, keys)
        for at, partner in enumerate(partners[:met]):
            totals[partner] *= norms[item] * norms[partner]
            keys[at] = rank_key(totals[partner], partner)
        append_strongest(similar, row, keys, met, width, totals)
        for partner in partners[:met]:
            totals[partner] = 0


def similar_rows(shared: tuple[Incidence, Array, Array, int], span: Span) -> tuple[SparseRows, SparseRows]:
    """Each item's largest count·norm·norm, and its most frequent partners."""
    incidence, ones, norms, width = shared
    similar, frequent = (empty_rows(np.full(span[1] - span[0], min(n, len(norms)))) for n in (width, FREQUENT_PARTNERS))
    _similar_rows(incidence, ones, norms, span[0], width, similar, frequent)
    return trimmed(similar), trimmed(frequent)


def similarities(incidence: Incidence, norms: Array, width: int) -> tuple[SparseRows, SparseRows]:
    shared = incidence, incidence.unit_weights(), norms, width
    similar, frequent = zip(*scan("Counting pairs", similar_rows, shared, incidence), strict=True)
    return SparseRows.stack(similar), SparseRows.stack(frequent)
