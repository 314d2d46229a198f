"""Undirected links from directed weights."""

import numpy as np

from stablegraph.data.arrays import Array, SparseRows
from stablegraph.data.pairs import distinct, pair_keys

_FEW_ENTRIES = 20_000  # searched in less time than SciPy takes to import


def _weights_at(weights: SparseRows, rows: Array, columns: Array) -> Array:
    at = weights.positions(rows, columns)
    return np.where(at >= 0, weights.data[at], 0)


def _links_through(weights: SparseRows, entries: Array) -> tuple[Array, Array, Array]:
    """The links that the given entries belong to, strongest first and then by index."""
    rows = np.searchsorted(weights.indptr, entries, side="right") - 1
    columns, size = weights.indices[entries], len(weights.indptr) - 1
    lower, higher = np.divmod(distinct(pair_keys(rows, columns, size)), size)
    signed = (_weights_at(weights, lower, higher) + _weights_at(weights, higher, lower)) * np.float32(0.5)
    return _by_strength(lower, higher, signed)


def _by_strength(lower: Array, higher: Array, signed: Array) -> tuple[Array, Array, Array]:
    order = np.argsort(-np.abs(signed), kind="stable")[: np.count_nonzero(signed)]
    return lower[order], higher[order], signed[order]


def strongest_links(weights: SparseRows, top: int | None) -> tuple[Array, Array, Array]:
    """A link's weight is the mean of its two directions. Columns must rise within each row."""
    if top is not None:
        # No link outweighs its stronger direction, so the largest entries settle the top without a full transpose.
        sizes, sample = np.abs(weights.data), 64 * top
        while sample < len(sizes) // 4:
            floor = np.partition(sizes, -sample)[-sample]
            lower, higher, signed = _links_through(weights, np.flatnonzero(sizes >= floor))
            if len(signed) >= top and abs(signed[top - 1]) >= floor:
                return lower[:top], higher[:top], signed[:top]
            sample *= 8
    if len(weights.data) <= _FEW_ENTRIES:
        lower, higher, signed = _links_through(weights, np.arange(len(weights.data)))
    else:
        from scipy.sparse import triu

        directed = weights.to_scipy(len(weights.indptr) - 1)
        upper = triu(directed + directed.T, 1, format="csr").sorted_indices().tocoo()
        lower, higher, signed = _by_strength(upper.row, upper.col, upper.data * np.float32(0.5))
    return lower[:top], higher[:top], signed[:top]
