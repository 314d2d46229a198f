"""Of the weights, a block's task reads only its own items' rows. So it is sent only those."""

from typing import Any

import numpy as np

from stablegraph.baskets.counting.incidence import Span
from stablegraph.baskets.evidence.plan import Plan
from stablegraph.data.arrays import SparseRows

_READ_BY_ROW: dict[type, tuple[str, ...]] = {Plan: ("outgoing", "incoming", "recorded")}
Rows = dict[tuple[int, str], SparseRows]  # by the argument's place and the field's name


def take_out_rows(shared: tuple[Any, ...]) -> tuple[tuple[Any, ...], Rows]:
    """What every block needs of a kernel's arguments, and the matrices of which each needs some rows."""
    rest, rows = list(shared), {}
    for at, argument in enumerate(shared):
        for name in _READ_BY_ROW.get(type(argument), ()):
            rest[at], rows[at, name] = rest[at]._replace(**{name: None}), getattr(argument, name)
    return tuple(rest), rows


def rows_within(rows: Rows, span: Span) -> Rows:
    def within(matrix: SparseRows) -> SparseRows:
        indptr = matrix.indptr[span[0] : span[1] + 1]
        entries = slice(indptr[0], indptr[-1])
        return SparseRows(indptr - indptr[0], matrix.indices[entries], matrix.data[entries])

    return {place: within(matrix) for place, matrix in rows.items()}


def put_back_rows(rest: tuple[Any, ...], rows: Rows, span: Span, item_total: int) -> list[Any]:
    """The kernel's arguments, in which the rows outside the span are empty."""
    shared = list(rest)
    for (at, name), (indptr, *entries) in rows.items():
        indptr = np.pad(indptr, (span[0], item_total - span[1]), "edge")
        matrix = SparseRows(indptr, *(np.require(array, None, "W") for array in entries))
        shared[at] = shared[at]._replace(**{name: matrix})
    return shared
