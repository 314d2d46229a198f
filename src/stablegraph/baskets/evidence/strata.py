"""Counts by stratum: the baskets of one environment that are of about one size. They add up over any split."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from stablegraph.baskets.counting.incidence import Incidence
from stablegraph.baskets.counting.margins import AHEAD
from stablegraph.baskets.counting.rows import empty_rows, trimmed
from stablegraph.data import limits
from stablegraph.data.arrays import Array, SparseRows
from stablegraph.runtime.compiled import bare_kernel, prefetch

_RATIO = 1.4  # between one class of basket sizes and the next
# The class of each size. Class 0 is the baskets of one item, in which no pair can meet.
CLASS_OF = np.maximum(np.log(np.arange(limits.ITEMS_PER_BASKET + 1).clip(1)) // np.log(_RATIO) - 1, 0).astype(np.uint8)
CLASSES = int(CLASS_OF[-1]) + 1
# Meeting in a small basket says more: a co-occurrence weighs about size^-1/2.
CLASS_WEIGHTS = _RATIO ** (-(np.arange(CLASSES) + 1.5) / 2)


@bare_kernel
def _companions(incidence: Incidence, by_class: Array, rows: SparseRows) -> None:
    filled = 0
    for item in range(len(rows.indptr) - 1):
        stop, largest = incidence.item_indptr[item + 1], 0
        for position in range(incidence.item_indptr[item], stop):
            basket = incidence.item_baskets[position]
            ahead = incidence.item_baskets[min(position + AHEAD, len(incidence.item_baskets) - 1)]
            prefetch(incidence.environment_of, ahead)
            prefetch(incidence.sizes, ahead)
            size, environment = incidence.sizes[basket], incidence.environment_of[basket]
            by_class[CLASS_OF[size]] += size - 1
            largest = max(largest, CLASS_OF[size])
            if position + 1 == stop or incidence.environment_of[incidence.item_baskets[position + 1]] != environment:
                for size_class in range(1, largest + 1):
                    rows.indices[filled], rows.data[filled] = environment * CLASSES + size_class, by_class[size_class]
                    filled += by_class[size_class] > 0
                    by_class[size_class] = 0
                largest = 0
        rows.indptr[item + 1] = filled


class Strata(NamedTuple):
    """A stratum's number is environment × CLASSES + class."""

    baskets: Array
    lines: Array
    pairs: Array  # Σ size·(size − 1)
    companions: SparseRows  # items by strata: Σ (size − 1) over the item's baskets
    by_customer: Array  # two rows, of weighted pairs and of baskets. All unknown customers come first, as one

    @classmethod
    def of(cls, incidence: Incidence, environment_total: int, customer_total: int) -> Self:
        sizes, total = incidence.sizes.astype(np.int64), environment_total * CLASSES
        stratum, pairs = incidence.environment_of * CLASSES + CLASS_OF[sizes], sizes * (sizes - 1)
        rows = empty_rows(np.minimum(np.diff(incidence.item_indptr), total) + 1)
        _companions(incidence, np.zeros(CLASSES), rows)
        weighted = (pairs * incidence.size_weights)[: len(incidence.customer_of)]
        baskets, lines, pair_totals = (np.bincount(stratum, values, total) for values in (incidence.ones, sizes, pairs))
        by_customer = np.array(
            [np.bincount(incidence.customer_of + 1, each, customer_total + 1) for each in (weighted, None)], float
        )
        return cls(baskets, lines, pair_totals, trimmed(rows), by_customer)

    @classmethod
    def total(cls, parts: Sequence["Strata"]) -> Self:
        baskets, lines, pairs, companions, by_customer = zip(*parts, strict=True)
        rows = SparseRows.from_scipy(sum(part.to_scipy(len(baskets[0])) for part in companions))
        return cls(sum(baskets), sum(lines), sum(pairs), rows, sum(by_customer))  # type: ignore[arg-type]
