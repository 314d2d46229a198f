"""Building sparse rows inside kernels, one after another."""

import numpy as np

from stablegraph.core.arrays import Array, SparseRows
from stablegraph.core.compiled import kernel, move_largest_first, rank_key, ranked_index

FREQUENT_PARTNERS = 20
_LEAST_FREQUENT_COUNT = 3


def empty_rows(widths: Array) -> SparseRows:
    """Room for rows of at most these lengths."""
    room = int(widths.sum())
    return SparseRows(np.zeros(len(widths) + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32))


def trimmed(rows: SparseRows) -> SparseRows:
    return SparseRows(rows.starts, rows.columns[: rows.starts[-1]].copy(), rows.values[: rows.starts[-1]].copy())


@kernel
def append_strongest(rows: SparseRows, row: int, keys: Array, count: int, width: int, values: Array) -> None:
    """Fill the row with the columns of the largest `keys[:count]`, each with its entry of `values`."""
    start, kept = rows.starts[row], move_largest_first(keys, count, width)
    for at in range(kept):
        column = ranked_index(keys[at])
        rows.columns[start + at], rows.values[start + at] = column, values[column]
    rows.starts[row + 1] = start + kept


@kernel
def append_frequent(rows: SparseRows, row: int, partners: Array, totals: Array, scale: float, keys: Array) -> None:
    count = 0
    for partner in partners:
        if totals[partner] * scale >= _LEAST_FREQUENT_COUNT:
            keys[count] = rank_key(totals[partner], partner)
            count += 1
    append_strongest(rows, row, keys, count, min(FREQUENT_PARTNERS, count), totals)


@kernel
def transposed(rows: SparseRows) -> SparseRows:
    """The transpose of a square matrix, with rising columns in every row."""
    size = len(rows.starts) - 1
    starts = np.zeros(size + 2, np.int64)
    for column in rows.columns:
        starts[column + 2] += 1
    for row in range(size):
        starts[row + 2] += starts[row + 1]
    columns, values = np.empty(len(rows.columns), np.int32), np.empty(len(rows.columns), np.float32)
    for row in range(size):
        for at in range(rows.starts[row], rows.starts[row + 1]):
            place = starts[rows.columns[at] + 1]
            starts[rows.columns[at] + 1] = place + 1
            columns[place], values[place] = row, rows.values[at]
    return SparseRows(starts[:-1], columns, values)


def symmetric(rows: SparseRows) -> SparseRows:
    """Keep a non-negative weight in both directions if either end kept it."""
    matrix = rows.to_scipy(len(rows.starts) - 1)
    return SparseRows.from_scipy(matrix.maximum(matrix.T))
