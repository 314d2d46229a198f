"""The kernel of `cooccurrence` and `cosine`."""

import numpy as np

from stablegraph.baskets.counting.incidence import Incidence, Span, count_partners
from stablegraph.baskets.counting.rows import append_strongest, empty_rows, trimmed
from stablegraph.data.arrays import Array, SparseRows
from stablegraph.runtime.compiled import kernel, rank_key


@kernel
def _similar_rows(incidence: Incidence, norms: Array, first: int, width: int, similar: SparseRows) -> None:
    size = len(norms)
    totals, partners, keys = np.zeros(size), np.empty(size + 1, np.uint32), np.empty(size + 1, np.int64)
    for row in range(len(similar.indptr) - 1):
        item = first + row
        met = count_partners(incidence, incidence.ones, item, totals, partners)
        for at, partner in enumerate(partners[:met]):
            totals[partner] *= norms[item] * norms[partner]
            keys[at] = rank_key(totals[partner], partner)
        append_strongest(similar, row, keys, met, width, totals)
        for partner in partners[:met]:
            totals[partner] = 0


def similar_rows(incidence: Incidence, span: Span, norms: Array, width: int) -> SparseRows:
    """Each item's largest count·norm·norm."""
    similar = empty_rows(np.full(span[1] - span[0], min(width, len(norms))))
    _similar_rows(incidence, norms, span[0], width, similar)
    return trimmed(similar)
