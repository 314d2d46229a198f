"""What a cell probably held, if it is empty or only known to lie below a detection limit.

A variable that is held fixed needs a value in every row. All arrays are columns by rows.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from stablegraph.bridges.preprocessing.design import Design
from stablegraph.data.arrays import Array

_LIMIT_ROUNDS, _EM_ROUNDS, _PCA_ROUNDS = 3, 12, 6  # further rounds change next to nothing
_PRIOR_ROWS = 5  # of unrelated columns. They keep equal columns invertible, and EM from fitting its own guesses
_SLAB = 2**21


def amounts_below_limits(columns: Array, design: Design, limits: Mapping[int, Array]) -> Array:
    """The columns with each cell below a detection limit at its expectation, given that and the rest of its group.

    `limits` has, for each such column, its limit in the rows that are below it, and NaN elsewhere. For a normal amount
    with mean μ and deviation σ given the others, the expectation below a limit L is μ − σ·φ(a) / Φ(a), a = (L − μ) / σ.
    """
    from scipy.special import log_ndtr

    columns, rows = columns.copy() if limits else columns, columns.shape[1]
    group_of = np.repeat(design.group_of, design.widths)
    for group in np.unique(group_of[list(limits)]):
        own = np.flatnonzero(group_of == group)
        if 2 * len(own) > design.free:
            continue
        values = columns[own].astype(float)
        limit = np.array([limits.get(column, np.full(rows, np.nan)) for column in own.tolist()])
        below, lost = ~np.isnan(limit), np.zeros(len(own))
        # The fewer rows a column is known in, the less its covariances are trusted.
        ridge = len(own) / np.maximum((~below).sum(axis=1), 1)
        for _ in range(_LIMIT_ROUNDS):
            centred = values - values.mean(axis=1, keepdims=True)
            gram = centred @ centred.T + np.diag(lost)
            precision = np.linalg.inv(gram + np.diag(ridge * gram.diagonal()))
            residuals = precision @ centred / precision.diagonal()[:, None]
            spread = np.sqrt((np.vecdot(residuals, residuals) + lost) / rows)[:, None]
            deviate = np.where(below, (limit - values + residuals) / spread, 30)
            hazard = np.exp(-(deviate**2) / 2 - log_ndtr(deviate)) / np.sqrt(2 * np.pi)
            values = np.where(below, values - residuals - spread * hazard, values)
            lost = (spread**2 * below * (1 - hazard * (deviate + hazard))).sum(axis=1)
        columns[own] = values - values.mean(axis=1, keepdims=True)
    return columns


def expected_cells(columns: Array, design: Design) -> tuple[Array, Array]:
    """The columns with each empty cell at its expectation, and made-up rows with the covariance that this leaves out.

    This is the EM algorithm for normal variables (Dempster, Laird and Rubin 1977).
    """
    width, rows = columns.shape
    if design.empty is None:
        return columns, np.zeros((width, 0), np.float32)
    empty = design.empty_columns.T
    known = np.where(empty, 0, columns.T.astype(float))
    values, batches = known.copy(), list(_alike_rows(empty))
    lost = np.diag(empty.sum(axis=0) / (~empty).sum(axis=0))
    for _ in range(_EM_ROUNDS):
        means = values.mean(axis=0)
        gram = values.T @ values - rows * np.outer(means, means) + lost
        precision = np.linalg.inv(gram + np.eye(width) * _PRIOR_ROWS / rows)
        pull, lost = (means - known) @ precision, np.zeros_like(lost)
        for at, cells in batches:
            covariance = np.linalg.inv(precision[cells[:, :, None], cells[:, None]])
            values[at, cells] = np.vecdot(covariance, pull[at, cells][:, None])
            places = cells[:, :, None] * width + cells[:, None]
            lost += np.bincount(places.ravel(), covariance.ravel(), lost.size).reshape(lost.shape) / rows
    variances, directions = np.linalg.eigh(lost)
    made_up = directions * np.sqrt(np.maximum(variances, 0))
    return (values - values.mean(axis=0)).T.astype(np.float32), made_up.astype(np.float32)


def _alike_rows(unknown: Array) -> Iterator[tuple[Array, Array]]:
    """Batches of the rows that have equally many unknown cells, each with the columns of those cells."""
    counts = unknown.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        for batch in np.array_split(rows, 1 + len(rows) * count**2 // _SLAB):
            yield batch[:, None], np.nonzero(unknown[batch])[1].reshape(-1, count)


def rough_cells(columns: Array, design: Design) -> Array:
    """The columns with each empty cell at a shrunken fit of its group, where the full covariance is out of reach.

    This is regularised iterative PCA (Josse and Husson 2012). It asks no other group, so it makes no link between them.
    """
    if design.empty is None:
        return columns
    columns = columns.copy()
    for group in np.unique(design.group_of[design.empty.any(axis=1)]):
        own = design.features_of(np.flatnonzero(design.group_of == group))
        values, empty = columns[own], design.empty_columns[own]
        ridge = 1 + values.shape[0] / values.shape[1]  # about the variance that noise gives a principal axis
        short = values if len(values) <= values.shape[1] else values.T  # a view, with the shorter side first
        for _ in range(_PCA_ROUNDS):
            gram = short @ short.T
            fitted = np.linalg.solve(gram + ridge * np.eye(len(gram), dtype=gram.dtype), gram) @ short
            values[empty] = (fitted if short is values else fitted.T)[empty]
        columns[own] = values
    return columns
